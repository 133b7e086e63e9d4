"""Viterbi's algorithm on a stretch. In logs,

    delta_t(j) = max_i (delta_{t-1}(i) + log A(i, j)) + score_t(j)

No back-pointers are kept, as they would cost K argmaxes a step. The deltas are kept instead, and the way back takes one
argmax a step. This rounds just as `lanes/viterbi.py` does, so a sequence has the same best path alone as in a batch,
even where paths tie.
"""

import math

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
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
from sepset.engines.trellis.lanes.viterbi import MOST_DRIFT
from sepset.engines.trellis.serial.products import max_sum
from sepset.engines.trellis.serial.step_panels import Matrices, panels_into
from sepset.engines.trellis.serial.steps import finite_shift, interpreted_steps, level_scores
from sepset.engines.trellis.serial.transitions import LOGS, TRANSPOSED
from sepset.engines.trellis.serial.workspace import SHIFTS, Arrays, Workspace


@interpretable(steps=lambda matrices, shift, start, offsets, *_: interpreted_steps(matrices, offsets))
@kernel
def viterbi(
    matrices: Matrices, shift: float, start: Floats, offsets: Ints, arrays: Arrays, best_scores: Floats
) -> float:
    """Write the deltas to `work.alpha`, and add each sequence's best score to `best_scores`. See `forward`."""
    work = Workspace(*arrays)
    delta = work.alpha
    level_scores(offsets[-1] - offsets[0], work, False)

    best_score = 0.0
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        stop = offsets[sequence + 1] - offsets[0]
        if first == stop:
            continue
        for k in range(len(start)):
            delta[first, k] += start[k]

        taken_out = shift * (stop - first - 1)
        by_lane = spread(-math.inf)
        for t in range(first, stop):
            by_lane = spread(-math.inf)
            panels = panels_into(matrices, LOGS, t)
            for panel in range(len(panels)):
                value = load_run(delta, t, panel * LANES)
                if t > first:
                    value += max_sum(panels[panel], delta[t - 1])
                store_run(value, delta, t, panel * LANES)
                by_lane = maximum(by_lane, value)
            taken_out += work.by_step[SHIFTS, t]
            if t == first or not any_lane(by_lane > -MOST_DRIFT):
                largest = finite_shift(lane_max(by_lane))
                for j in range(0, delta.shape[1], LANES):
                    store_run(load_run(delta, t, j) - largest, delta, t, j)
                by_lane -= largest
                taken_out += largest
        best_score = taken_out + lane_max(by_lane)
        best_scores[sequence] += best_score
    return best_score


@interpretable(steps=lambda matrices, offsets, *_: interpreted_steps(matrices, offsets) / 4)
@kernel
def backtrace(matrices: Matrices, offsets: Ints, delta: Floats, path: Ints) -> None:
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
        t = last
        while t > first:
            # Paths mostly stay in their state. Until this one leaves it, no step has to wait for the one before.
            stays_in = state
            while t > first and state == stays_in:
                transposed = panels_into(matrices, TRANSPOSED, t)
                t -= 1
                state = _best_source(transposed, stays_in, delta[t])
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
