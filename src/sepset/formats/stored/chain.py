"""The stored form of a Markov chain."""

from typing import Any

from scipy import sparse

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Number, Record, Vector, read_numbers
from sepset.models.chain.model import MarkovChain


class SparseRecord(Record, kw_only=True):
    """Entry e is `values[e]`, from state number `rows[e]` to state number `columns[e]`."""

    size: int
    rows: list[int]
    columns: list[int]
    values: Vector


class ChainRecord(Record, kw_only=True):
    states: list[Name] | None = None
    initial: Vector | dict[str, Number] | Name | None = None
    transitions: Matrix | SparseRecord
    orientation: str = "rows"
    histories: list[list[Name]] | None = None
    counts: Matrix | SparseRecord | None = None
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None


RECORD = ChainRecord


def _write_matrix(matrix: Any) -> Any:
    if not sparse.issparse(matrix):
        return matrix.tolist()
    entries = matrix.tocoo()
    return SparseRecord(
        size=matrix.shape[0], rows=entries.row.tolist(), columns=entries.col.tolist(), values=entries.data.tolist()
    )


def _read_matrix(record: Matrix | SparseRecord, what: str, most_states: int) -> Any:
    if not isinstance(record, SparseRecord):
        return read_numbers(record, what)
    places = record.rows + record.columns
    if not len(record.rows) == len(record.columns) == len(record.values) or not 0 < record.size <= most_states:
        raise InputError(f"{what} needs as many rows and columns as values, and an entry for each state")
    if places and not 0 <= min(places) <= max(places) < record.size:
        raise InputError(f"the rows and columns of {what} must be from 0 to {record.size - 1}")
    return sparse.csr_array((read_numbers(record.values, what), (record.rows, record.columns)), (record.size,) * 2)


def write(model: MarkovChain) -> ChainRecord:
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
    given = record.transitions
    transitions = _read_matrix(given, "transitions", len(given.values) if isinstance(given, SparseRecord) else 0)
    return MarkovChain(
        transitions,
        record.states,
        common.read_law(record.initial),
        orientation=record.orientation,
        histories=record.histories,
        counts=None if record.counts is None else _read_matrix(record.counts, "counts", transitions.shape[0]),
        source=common.read_source(record.source),
        report=common.read_report(record.report),
    )
