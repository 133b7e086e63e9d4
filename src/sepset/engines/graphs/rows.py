"""A matrix in compressed rows, as plain arrays. Kernels take it whole, and it needs nothing of SciPy."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CompressedRows(NamedTuple):
    """The entries that are not 0, by row and then by column. As a graph, entry (i, j) is an edge from i to j."""

    starts: Ints  # (rows + 1,): where each row starts in the other two
    targets: Ints  # the column of each entry
    weights: Floats

    @classmethod
    def of(cls, matrix: "Floats | csr_array") -> "CompressedRows":
        """From a dense matrix, or from SciPy's with its entries sorted."""
        if not isinstance(matrix, np.ndarray):
            return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy())
        count = np.count_nonzero(matrix != 0)
        starts = np.empty(len(matrix) + 1, np.int64)
        targets = np.empty(count + 1, np.int64)
        weights = np.empty(count + 1)
        _compress(matrix, starts, targets, weights)
        return cls(starts, targets[:count], weights[:count])

    @classmethod
    def of_entries(cls, sources: Ints, targets: Ints, weights: Floats, n_rows: int) -> "CompressedRows":
        """From entries that are in order."""
        return cls(sources.searchsorted(np.arange(n_rows + 1)), targets, weights)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def sources(self) -> Ints:
        """The row of each entry."""
        return np.arange(self.n_rows).repeat(self.lengths)

    def row_sums(self) -> Floats:
        """The sum of each row."""
        return np.bincount(self.sources, self.weights, self.n_rows).astype(np.float64, copy=False)

    def take(self, rows: Ints) -> "CompressedRows":
        """The matrix of these rows."""
        lengths = self.lengths[rows]
        starts = offsets_of(lengths)
        entries = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(lengths)
        return CompressedRows(starts, self.targets[entries], self.weights[entries])

    def transposed(self) -> "CompressedRows":
        """The transpose of a square matrix."""
        result = CompressedRows(
            np.zeros(len(self.starts), np.int64), np.empty(len(self.targets), np.int64), np.empty(len(self.targets))
        )
        _transpose(self, result)
        return result

    def to_dense(self, n_columns: int) -> Array:
        """The matrix as a NumPy array."""
        matrix = np.zeros((self.n_rows, n_columns), self.weights.dtype)
        matrix[self.sources, self.targets] = self.weights
        return matrix

    def to_scipy(self) -> "csr_array":
        """A square matrix as SciPy's."""
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.targets, self.starts), (self.n_rows, self.n_rows))


@interpretable(steps=lambda matrix, *_: matrix.size)
@kernel
def _compress(matrix: Floats, starts: Ints, targets: Ints, weights: Floats) -> None:
    """Each cell is written, and kept only if it is not 0, which needs one slot to spare and no branch."""
    count = 0
    starts[0] = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            targets[count] = column
            weights[count] = matrix[row, column]
            count += 1 if matrix[row, column] != 0 else 0
        starts[row + 1] = count


@interpretable(steps=lambda matrix, _: 3 * len(matrix.targets))
@kernel
def _transpose(matrix: CompressedRows, result: CompressedRows) -> None:
    """A counting sort by column. `result.starts` comes in as zeros, and each row is filled from its end."""
    starts = result.starts
    for entry in range(len(matrix.targets)):
        starts[matrix.targets[entry]] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for row in range(len(starts) - 2, -1, -1):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            column = matrix.targets[entry]
            starts[column] -= 1
            result.targets[starts[column]] = row
            result.weights[starts[column]] = matrix.weights[entry]


@inline
def entry_at(matrix: CompressedRows, row: int, column: int) -> float:
    """One entry of a square matrix: at once if its row is full, and otherwise by bisection."""
    low = matrix.starts[row]
    count = matrix.starts[row + 1] - low
    if count == len(matrix.starts) - 1:
        return float(matrix.weights[low + column])
    while count > 1:
        half = count >> 1
        low += half if matrix.targets[low + half] <= column else 0
        count -= half
    if count and matrix.targets[low] == column:
        return float(matrix.weights[low])
    return 0.0
