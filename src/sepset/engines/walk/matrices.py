"""The few operations that are spelt differently for a dense matrix and a sparse one."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints

Matrix: TypeAlias = Floats | sparse.csr_array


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


def row_of_each_entry(matrix: sparse.csr_array) -> Ints:
    """The row of each entry of `matrix.data`, as `matrix.indices` is its column."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def without_diagonal(matrix: sparse.csr_array) -> sparse.csr_array:
    """A copy with no entry on the diagonal."""
    copy = sparse.csr_array(matrix, copy=True)
    copy.data[copy.indices == row_of_each_entry(copy)] = 0
    copy.eliminate_zeros()
    return copy
