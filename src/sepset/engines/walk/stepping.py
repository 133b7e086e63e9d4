"""A vector times a matrix, again and again."""

from collections.abc import Iterator

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.walk.matrices import Matrix

_CELLS_PER_BLOCK = 30_000
_MOST_COMPILED_STATES = 80  # of a dense matrix. Past that, BLAS makes up for the cost of calling it.


def step_blocks(matrix: Matrix, start: Floats, steps: int, kept: Floats | None = None) -> Iterator[Floats]:
    """x_1 .. x_steps as the rows of one block after another, for x_0 = `start` and x_{t+1} = x_t `matrix`.

    With `kept`, each x but the first is multiplied by that before its step. The matrix may be a transpose. Each
    block is written over the one before.
    """
    size = len(start)
    per_block = _CELLS_PER_BLOCK // size + 2
    weights = np.ones(size) if kept is None else kept
    vector = np.array(start)
    rows = np.empty((min(per_block, steps), size))
    for first in range(0, steps, per_block):
        block = rows[: steps - first]
        if not isinstance(matrix, np.ndarray):
            _step_sparse(matrix.indptr, matrix.indices, matrix.data, matrix.format == "csr", weights, vector, block)
        elif size <= _MOST_COMPILED_STATES:
            _step_dense(np.array(matrix, order="C"), weights, vector, block)
        else:
            for row in block:
                np.dot(vector, matrix, out=row)
                vector = row if kept is None else row * kept
        yield block


def stepped(matrix: Matrix, start: Floats, steps: int) -> Floats:
    """The start times the matrix to the power `steps`."""
    vector = start
    for block in step_blocks(matrix, start, steps):
        vector = block[-1]
    return vector


@interpretable(steps=lambda matrix, kept, vector, block: matrix.size * len(block))
@kernel
def _step_dense(matrix: Floats, kept: Floats, vector: Floats, block: Floats) -> None:
    """Fill the block, and leave `vector` ready for the next."""
    size = len(vector)
    for t in range(len(block)):
        for j in range(size):
            block[t, j] = 0.0
        for i in range(size):
            weight = vector[i]
            for j in range(size):
                block[t, j] += weight * matrix[i, j]
        for j in range(size):
            vector[j] = block[t, j] * kept[j]


@kernel
def _step_sparse(
    starts: Array, indices: Array, entries: Floats, by_rows: bool, kept: Floats, vector: Floats, block: Floats
) -> None:
    """The same, for a matrix in compressed rows or else columns. Unsigned indices spare a test for negative ones."""
    size = len(vector)
    for t in range(len(block)):
        row = block[t]
        for j in range(size):
            row[j] = 0.0
        for i in range(size):
            if by_rows:
                weight = vector[i]
                for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    row[np.uint64(indices[entry])] += weight * entries[entry]
            else:
                total = 0.0
                for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    total += vector[np.uint64(indices[entry])] * entries[entry]
                row[i] = total
        for j in range(size):
            vector[j] = row[j] * kept[j]
