"""What the recursions share."""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline
from sepset.core.jit.lane_math import exp
from sepset.core.jit.lanes import LANES, load, maximum, spread, store, store_run, where
from sepset.engines.trellis.serial.workspace import SHIFTS, Workspace

# What plain Python takes over a step, in the units of `core.allowance`: for each panel, and for each row of one.
_INTERPRETED_PANEL = 200
_INTERPRETED_ROW = 15


def interpreted_steps(matrices: object, offsets: Ints) -> float:
    """The cost of a recursion on a stretch, if it is not compiled."""
    if not isinstance(matrices, np.ndarray):  # Matrices that differ by step are made by compiled code.
        return math.inf
    _, panels, rows, _ = matrices.shape
    return float((offsets[-1] - offsets[0]) * panels * (_INTERPRETED_PANEL + _INTERPRETED_ROW * rows))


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


@inline
def enter(start: Floats, predicted: Floats) -> float:
    """Write the start scores, less their largest, as a first step's predicted logs. Returns what was subtracted."""
    largest = -math.inf
    for k in range(len(start)):
        if start[k] > largest:
            largest = start[k]
    shift = finite_shift(largest)
    for k in range(len(predicted)):
        predicted[k] = start[k] - shift if k < len(start) else -math.inf
    return shift
