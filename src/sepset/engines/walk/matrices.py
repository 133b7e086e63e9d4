"""The few operations that are spelt differently for a dense matrix and a sparse one.

Nothing that a dense chain needs imports SciPy, which takes longer than a small job does.
"""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "Floats | csr_array"


def as_dense(matrix: Matrix) -> Floats:
    """The matrix as a NumPy array. A dense one is not copied."""
    if isinstance(matrix, np.ndarray):
        return matrix
    return np.asarray(matrix.toarray())


def submatrix(matrix: Matrix, rows: Bools, columns: Bools) -> Matrix:
    """A copy of some rows and columns."""
    if isinstance(matrix, np.ndarray):
        return matrix.compress(rows, axis=0).compress(columns, axis=1)
    return matrix[rows][:, columns]


def one_row(matrix: Matrix, row: int) -> Floats:
    """A row as a dense vector."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix[row])
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    vector = np.zeros(matrix.shape[1])
    vector[matrix.indices[entries]] = matrix.data[entries]
    return vector


def row_of_each_entry(matrix: "csr_array") -> Ints:
    """The row of each entry of `matrix.data`, as `matrix.indices` is its column."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def without_diagonal(matrix: "csr_array") -> "csr_array":
    """A copy with no entry on the diagonal."""
    copy = matrix.tocsr(copy=True)
    copy.data[copy.indices == row_of_each_entry(copy)] = 0
    copy.eliminate_zeros()
    return copy
