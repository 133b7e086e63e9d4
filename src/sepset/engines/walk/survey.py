"""One pass over a matrix that tells whether it is stochastic as it stands, and whether it has a zero."""

import math

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, lane_max, lane_sum, load_run, minimum, spread
from sepset.engines.walk.matrices import Matrix


def least_entry(matrix: Matrix, tolerance: float) -> float:
    """The least entry that is stored, if each row sums to 1 within the tolerance; else NaN.

    A row with an entry that is not finite has no such sum.
    """
    if isinstance(matrix, np.ndarray):
        return _least_of_dense(matrix, tolerance)
    return _least_of_sparse(matrix.indptr, matrix.data, tolerance)


@interpretable(steps=lambda matrix, _: matrix.size)
@kernel
def _least_of_dense(matrix: Floats, tolerance: float) -> float:
    width = matrix.shape[1]
    in_whole_runs = width - width % LANES
    least_by_lane = spread(1.0)
    least = 1.0
    for i in range(len(matrix)):
        totals = spread(0.0)
        for j in range(0, in_whole_runs, LANES):
            run = load_run(matrix, i, j)
            totals += run
            least_by_lane = minimum(run, least_by_lane)
        total = lane_sum(totals)
        for j in range(in_whole_runs, width):
            total += matrix[i, j]
            least = min(least, matrix[i, j])
        if not abs(total - 1) <= tolerance:
            return math.nan
    return min(least, -lane_max(0.0 - least_by_lane))


@interpretable(steps=lambda starts, weights, _: len(weights))
@kernel
def _least_of_sparse(starts: Array, weights: Floats, tolerance: float) -> float:
    least = 1.0
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += weights[entry]
            if weights[entry] < least:
                least = weights[entry]
        if not abs(total - 1) <= tolerance:
            return math.nan
    return least
