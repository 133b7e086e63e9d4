"""The K^2 work of a step: a row times one panel of a matrix, in the form that `transitions.py` describes.

Registers cannot be indexed, which is why the partial results are written out as numbered variables.
"""

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, Lanes, load, load_run, maximum, spread, store_run
from sepset.engines.trellis.serial.transitions import ROWS_AT_ONCE, WEIGHTS

_STEPS_IN_CACHE = 128  # `add_pair_sums` reads each value many times, and so works on this many steps at once.


@inline
def sum_product(panel: Floats, row: Floats) -> Lanes:
    """sum_i row[i] A[i, j], for the columns j of a panel."""
    sum_0 = load(panel, 0) * row[0]
    sum_1 = load(panel, 1) * row[1]
    sum_2 = load(panel, 2) * row[2]
    sum_3 = load(panel, 3) * row[3]
    for turn in range(1, len(panel) // ROWS_AT_ONCE):
        i = turn * ROWS_AT_ONCE
        sum_0 += load(panel, i) * row[i]
        sum_1 += load(panel, i + 1) * row[i + 1]
        sum_2 += load(panel, i + 2) * row[i + 2]
        sum_3 += load(panel, i + 3) * row[i + 3]
    total: Lanes = (sum_0 + sum_1) + (sum_2 + sum_3)
    return total


@inline
def max_sum(panel: Floats, row: Floats) -> Lanes:
    """max_i (row[i] + A[i, j]), for the columns j of a panel."""
    max_0 = load(panel, 0) + row[0]
    max_1 = load(panel, 1) + row[1]
    max_2 = load(panel, 2) + row[2]
    max_3 = load(panel, 3) + row[3]
    for turn in range(1, len(panel) // ROWS_AT_ONCE):
        i = turn * ROWS_AT_ONCE
        max_0 = maximum(max_0, load(panel, i) + row[i])
        max_1 = maximum(max_1, load(panel, i + 1) + row[i + 1])
        max_2 = maximum(max_2, load(panel, i + 2) + row[i + 2])
        max_3 = maximum(max_3, load(panel, i + 3) + row[i + 3])
    return maximum(maximum(max_0, max_1), maximum(max_2, max_3))


@interpretable(steps=lambda matrices, alpha, ratios, steps, pairs: 5 * (steps + 5) * pairs.size / LANES)
@kernel
def add_pair_sums(matrices: Floats, alpha: Floats, ratios: Floats, steps: int, pairs: Floats) -> None:
    """pairs[i, j] += A[i, j] times the sum over t < steps - 1 of alpha[t, i] ratios[t + 1, j]. `pairs` is padded."""
    for start in range(0, steps - 1, _STEPS_IN_CACHE):
        stop = min(start + _STEPS_IN_CACHE, steps - 1)
        for panel in range(matrices.shape[1]):
            j = panel * LANES
            for i in range(0, len(pairs), ROWS_AT_ONCE):
                sum_0 = spread(0.0)
                sum_1 = spread(0.0)
                sum_2 = spread(0.0)
                sum_3 = spread(0.0)
                for t in range(start, stop):
                    ratio = load_run(ratios, t + 1, j)
                    sum_0 += ratio * alpha[t, i]
                    sum_1 += ratio * alpha[t, i + 1]
                    sum_2 += ratio * alpha[t, i + 2]
                    sum_3 += ratio * alpha[t, i + 3]
                weights = matrices[WEIGHTS, panel]
                store_run(load_run(pairs, i, j) + sum_0 * load(weights, i), pairs, i, j)
                store_run(load_run(pairs, i + 1, j) + sum_1 * load(weights, i + 1), pairs, i + 1, j)
                store_run(load_run(pairs, i + 2, j) + sum_2 * load(weights, i + 2), pairs, i + 2, j)
                store_run(load_run(pairs, i + 3, j) + sum_3 * load(weights, i + 3), pairs, i + 3, j)
