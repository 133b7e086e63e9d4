"""The forward algorithm for a matrix with zeros, in plain arithmetic and with a proof that underflow did no harm.

In a left-to-right model, the states that were left long ago underflow at every step, and `forward.py` would take every
step in logs. They seldom matter again. So this pass lets them go to 0, and carries a second row that bounds all that
has been lost. A step loses less than `_LOST` in each state, and what was lost goes on as any other weight does:

    bound_t(j) = [sum_i bound_{t-1}(i) A(i, j)] exp(score_t(j)) + _LOST

The sum of the bound over that of alpha limits the relative error of Z, and the absolute error of every probability. It
is usually near 1e-295. If it ever passes 1e-200, the data may yet prove a lost state right: the pass gives up, and the
caller runs `forward` in its place.
"""

import math

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import exp
from sepset.core.jit.lanes import LANES, lane_max, lane_sum, load_run, maximum, spread, store_run, where
from sepset.engines.trellis.serial.products import sum_product
from sepset.engines.trellis.serial.steps import enter, interpreted_steps, level_scores
from sepset.engines.trellis.serial.transitions import WEIGHTS
from sepset.engines.trellis.serial.workspace import BOUNDS, PEAKS, SCALES, SHIFTS, Arrays, Workspace

_LOST = 1e-300  # A predicted weight under this becomes 0. The bound is held in units of it.
_LARGEST_BOUND = 1e100  # relative to the sum of alpha
# The sum of alpha is kept between these. The upper one keeps the loss from a score that underflows below `_LOST`.
_LEAST_SUM = 1e-5
_LARGEST_SUM = 1e3


@interpretable(steps=lambda matrices, shift, start, offsets, *_: interpreted_steps(matrices, offsets))
@kernel
def bounded_forward(
    matrices: Floats, shift: float, start: Floats, offsets: Ints, arrays: Arrays, log_z: Floats, goes_on: bool
) -> float:
    """As `forward`, but it returns NaN if it gives up, and `log_z` then means nothing.

    With `goes_on`, the stretch takes up a sequence where the last call on this workspace left it, and so its bound.
    """
    work = Workspace(*arrays)
    alpha = work.alpha
    by_step = work.by_step
    level_scores(offsets[-1] - offsets[0], work, True)

    latest = 0.0
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        stop = offsets[sequence + 1] - offsets[0]
        if first == stop:
            continue
        by_step[SHIFTS, first] += enter(start, work.predicted[first])
        taken_out = 0.0
        total = 1.0

        for t in range(first, stop):
            earlier_bound = work.vectors[BOUNDS + (t - first) % 2]
            bound = work.vectors[BOUNDS + (t - first + 1) % 2]
            totals = spread(0.0)
            bound_totals = spread(0.0)
            for panel in range(matrices.shape[1]):
                j = panel * LANES
                if t > first:
                    weight = sum_product(matrices[WEIGHTS, panel], alpha[t - 1])
                    lost = sum_product(matrices[WEIGHTS, panel], earlier_bound)
                else:
                    weight = exp(load_run(work.predicted, t, j))
                    lost = load_run(earlier_bound, j) if goes_on else spread(0.0)
                exp_scores = load_run(alpha, t, j)
                is_kept = weight > _LOST
                scored = where(is_kept, weight * exp_scores, 0.0)
                lost = lost * exp_scores + 1.0
                store_run(scored, alpha, t, j)
                store_run(lost, bound, j)
                store_run(where(is_kept, weight, -math.inf), work.predicted, t, j)  # -inf is the log of 0.
                totals += scored
                bound_totals += lost

            total = lane_sum(totals)
            if not lane_sum(bound_totals) < _LARGEST_BOUND * total:
                return math.nan
            if t > first:
                by_step[SHIFTS, t] += shift
            by_step[PEAKS, t] = 0.0
            by_step[SCALES, t] = 1.0
            taken_out += by_step[SHIFTS, t]
            if total < _LEAST_SUM or total > _LARGEST_SUM:
                for j in range(0, len(bound), LANES):
                    store_run(load_run(alpha, t, j) / total, alpha, t, j)
                    store_run(load_run(bound, j) / total, bound, j)
                by_step[SCALES, t] = total
                taken_out += math.log(total)
                total = 1.0

        _hand_on(work.vectors[BOUNDS + (stop - first) % 2], alpha[stop - 1], work.vectors[BOUNDS])
        latest = taken_out + math.log(total)
        log_z[sequence] += latest
    return latest


@inline
def _hand_on(bound: Floats, alpha: Floats, out: Floats) -> None:
    """Write the last bound relative to the largest alpha, as a stretch that `goes_on` will have its start."""
    by_lane = spread(0.0)
    for j in range(0, len(alpha), LANES):
        by_lane = maximum(by_lane, load_run(alpha, j))
    largest = lane_max(by_lane)
    for j in range(0, len(alpha), LANES):
        store_run(load_run(bound, j) / largest, out, j)
