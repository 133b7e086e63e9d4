"""The stored form of a Markov chain."""

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.walk import matrices
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Number, Record, Vector, read_numbers
from sepset.models.chain.model import MarkovChain


class SparseRecord(Record, kw_only=True):
    """A sparse square matrix. Entry e is `values[e]`, from state number `rows[e]` to state number `columns[e]`."""

    size: int
    rows: list[int]
    columns: list[int]
    values: Vector


class ChainRecord(Record, kw_only=True):
    """The arguments of `MarkovChain`. A file that is typed by hand needs only the transitions."""

    states: list[Name] | None = None
    initial: Vector | dict[str, Number] | Name | None = None
    transitions: Matrix | SparseRecord
    orientation: str = "rows"
    histories: list[list[Name]] | None = None
    counts: Matrix | SparseRecord | None = None
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None


RECORD = ChainRecord


def write(model: MarkovChain) -> ChainRecord:
    """The record of a chain."""
    return ChainRecord(
        states=list(model.states),
        initial=None if model.initial is None else model.initial.tolist(),
        transitions=_write_matrix(model.transitions),
        histories=None if model.histories is None else list(map(list, model.histories)),
        counts=None if model.counts is None else _write_matrix(model.counts),
        source=common.write_source(model.source),
        report=common.write_report(model.report),
    )


def read(record: ChainRecord) -> MarkovChain:
    """The chain that a record holds."""
    transitions = _read_matrix(record.transitions, "transitions")
    counts = None
    if record.counts is not None:
        counts = _read_matrix(record.counts, "counts", most_states=transitions.shape[0])
    return MarkovChain(
        transitions,
        record.states,
        common.read_initial(record.initial),
        orientation=record.orientation,
        histories=record.histories,
        counts=counts,
        source=common.read_source(record.source),
        report=common.read_report(record.report),
    )


def _write_matrix(matrix: matrices.Matrix) -> Matrix | SparseRecord:
    if isinstance(matrix, np.ndarray):
        rows: Matrix = matrix.tolist()
        return rows
    entries = matrix.tocoo()
    return SparseRecord(
        size=matrix.shape[0], rows=entries.row.tolist(), columns=entries.col.tolist(), values=entries.data.tolist()
    )


def _read_matrix(record: Matrix | SparseRecord, what: str, most_states: int | None = None) -> matrices.Matrix:
    """A dense or sparse matrix.

    A sparse record's size is held to `most_states`, so that a small file cannot ask for any amount of memory. By
    default that is its number of entries, since every row of a stochastic matrix has one.
    """
    if not isinstance(record, SparseRecord):
        return read_numbers(record, what)
    if most_states is None:
        most_states = len(record.values)
    lengths_agree = len(record.rows) == len(record.columns) == len(record.values)
    if not lengths_agree or not 0 < record.size <= most_states:
        raise InputError(f"{what} needs as many rows and columns as values, and an entry for each state")
    indices = record.rows + record.columns
    if indices and (min(indices) < 0 or max(indices) >= record.size):
        raise InputError(f"the rows and columns of {what} must be from 0 to {record.size - 1}")
    from scipy import sparse

    values = read_numbers(record.values, what)
    return sparse.csr_array((values, (record.rows, record.columns)), (record.size, record.size))
