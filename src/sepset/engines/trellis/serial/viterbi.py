"""Viterbi's algorithm on a stretch. In logs,

    delta_t(j) = max_i (delta_{t-1}(i) + log A(i, j)) + score_t(j)

As in `lanes/viterbi.py`, the deltas are kept in place of back-pointers, each relative to its largest entry. The two
round alike, so a sequence has the same best path alone as in a batch, even where paths tie.
"""

import math

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import (
    LANES,
    any_lane,
    first_lane,
    lane_max,
    load,
    load_run,
    maximum,
    spread,
    store_run,
)
from sepset.engines.trellis.serial.products import max_sum
from sepset.engines.trellis.serial.steps import level_scores
from sepset.engines.trellis.serial.transitions import LOGS, TRANSPOSED
from sepset.engines.trellis.serial.workspace import SHIFTS, Workspace


@kernel
def viterbi(matrices: Floats, shift: float, start: Floats, offsets: Ints, work: Workspace, best_scores: Floats) -> None:
    """Write the deltas to `work.alpha`, and add each sequence's best score to `best_scores`. See `forward`."""
    delta = work.alpha
    level_scores(offsets[-1] - offsets[0], work, False)

    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        stop = offsets[sequence + 1] - offsets[0]
        if first == stop:
            continue
        for k in range(len(start)):
            delta[first, k] += start[k]

        best_score = shift * (stop - first - 1)
        for t in range(first, stop):
            by_lane = spread(-math.inf)
            for panel in range(matrices.shape[1]):
                value = load_run(delta, t, panel * LANES)
                if t > first:
                    value += max_sum(matrices[LOGS, panel], delta[t - 1])
                store_run(value, delta, t, panel * LANES)
                by_lane = maximum(by_lane, value)
            largest = lane_max(by_lane)
            best_score += work.by_step[SHIFTS, t] + largest
            if largest > -math.inf:
                for panel in range(matrices.shape[1]):
                    store_run(load_run(delta, t, panel * LANES) - largest, delta, t, panel * LANES)
        best_scores[sequence] += best_score


@kernel
def backtrace(matrices: Floats, offsets: Ints, delta: Floats, path: Ints) -> None:
    """Write the best states of the stretch to `path`, after `viterbi`. Among equally good states the lowest wins."""
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        last = offsets[sequence + 1] - offsets[0] - 1
        if last < first:
            continue
        state = 0
        for k in range(delta.shape[1]):
            if delta[last, k] > delta[last, state]:
                state = k
        path[last] = state
        for t in range(last - 1, first - 1, -1):
            state = _best_source(matrices[TRANSPOSED], state, delta[t])
            path[t] = state


@inline
def _best_source(transposed: Floats, target: int, delta: Floats) -> int:
    """The lowest i with the largest delta[i] + log A(i, target)."""
    by_lane = spread(-math.inf)
    for panel in range(len(transposed)):
        by_lane = maximum(load_run(delta, panel * LANES) + load(transposed, panel, target), by_lane)
    largest = lane_max(by_lane)
    for panel in range(len(transposed)):
        is_best = load_run(delta, panel * LANES) + load(transposed, panel, target) == largest
        if any_lane(is_best):
            return panel * LANES + first_lane(is_best)
    return 0
