"""What the recursions share."""

import math

from sepset.core.jit import inline
from sepset.core.jit.lane_math import exp
from sepset.core.jit.lanes import LANES, load, maximum, spread, store, store_run, where
from sepset.engines.trellis.serial.workspace import SHIFTS, Workspace


@inline
def finite_shift(largest: float) -> float:
    """What to subtract from logs whose largest is `largest`: 0 where nothing is possible, as -inf - -inf is NaN."""
    return largest if largest > -math.inf else 0.0


@inline
def level_scores(steps: int, work: Workspace, for_sums: bool) -> None:
    """Subtract from each step's scores their largest, which starts its entry of `SHIFTS`, and copy them to rows.

    The rows are those of `work.alpha`, and the states past K are impossible there. `for_sums` copies the exponentials.
    """
    scores = work.scores
    alpha = work.alpha
    by_lane = work.vectors[0]
    for row in range((steps + LANES - 1) // LANES):
        first = row * LANES
        largest = spread(-math.inf)
        for k in range(scores.shape[1]):
            largest = maximum(load(scores, row, k), largest)
        shift = where(largest > -math.inf, largest, 0.0)
        store_run(shift, work.by_step, SHIFTS, first)

        rows = alpha[first:]
        for lane in range(LANES):
            store_run(0.0 if for_sums else -math.inf, rows, lane, alpha.shape[1] - LANES)
        for k in range(scores.shape[1]):
            score = load(scores, row, k) - shift
            store(score, scores, row, k)
            store_run(exp(score) if for_sums else score, by_lane, 0)
            for lane in range(LANES):
                rows[lane, k] = by_lane[lane]
