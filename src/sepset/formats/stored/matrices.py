"""The stored form of a square matrix that may be sparse."""

from typing import TYPE_CHECKING

import numpy as np

from sepset.core.errors import InputError
from sepset.formats.stored.common import Matrix, Record, Vector, read_numbers

if TYPE_CHECKING:
    from sepset.engines.walk import matrices


class SparseRecord(Record, kw_only=True):
    """A sparse square matrix. Entry e is `values[e]`, from state number `rows[e]` to state number `columns[e]`."""

    size: int
    rows: list[int]
    columns: list[int]
    values: Vector


def write_matrix(matrix: "matrices.Matrix") -> Matrix | SparseRecord:
    """A dense matrix as its rows, and a sparse one as its entries."""
    if isinstance(matrix, np.ndarray):
        rows: Matrix = matrix.tolist()
        return rows
    entries = matrix.tocoo()
    return SparseRecord(
        size=matrix.shape[0], rows=entries.row.tolist(), columns=entries.col.tolist(), values=entries.data.tolist()
    )


def read_matrix(record: Matrix | SparseRecord, what: str, most_states: int | None = None) -> "matrices.Matrix":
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
    values = read_numbers(record.values, what)
    from scipy import sparse  # A dense model loads without it.

    return sparse.csr_array((values, (record.rows, record.columns)), (record.size, record.size))
