"""Viterbi's algorithm on one group of pieces. In logs,

    delta_t(j) = max_i (delta_{t-1}(i) + log A(i, j)) + score_t(j)

The largest entry is taken out of delta whenever it has drifted far below 0, so that one huge score costs later steps no
precision. Among equally good states the lowest wins.

A lane holds floats, so states are numbered by floats here.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import subroutine
from sepset.core.jit.lanes import Lanes, any_lane, load, maximum, minimum, spread, store, where
from sepset.engines.trellis.lanes.steps import finite_shift
from sepset.engines.trellis.lanes.transitions import LaneTransitions
from sepset.engines.trellis.lanes.workspace import Workspace

MOST_DRIFT = 256.0  # `serial/` would take twice as long if it had to wait for the largest entry at every step.
NO_DRIFT = 0.0

_NO_STATE = -1.0


@subroutine
def viterbi(
    transitions: LaneTransitions, scores: Floats, lengths: Lanes, start: int, stop: int, work: Workspace, drift: float
) -> Lanes:
    """Carry `work.carried` from row `start`, whose score it already holds, to row `stop - 1` or a lane's end.

    The deltas go to `work.alpha`. Their largest may fall to -`drift`, but that of `work.carried` ends at 0. Returns the
    sum of what was taken out of it, which is the best score.
    """
    states = scores.shape[1]
    delta = work.alpha
    best_score = spread(0.0)
    for t in range(start, stop):
        if t > start:
            transitions.best_step(t, work)
        largest = spread(-math.inf)
        for k in range(states):
            value = load(work.current, k) + load(scores, t, k) if t > start else load(work.carried, k)
            store(value, delta, t, k)
            largest = maximum(largest, value)

        shift = finite_shift(largest)
        if t > start:
            shift = where(largest <= -drift, shift, 0.0)
        for k in range(states):
            store(load(delta, t, k) - shift, delta, t, k)
        best_score += where(t < lengths, shift, 0.0)

        ends_here = minimum(lengths, stop) == t + 1
        if any_lane(ends_here):
            rest = largest - shift
            best_score += where(ends_here, rest, 0.0)
            for k in range(states):
                store(where(ends_here, load(delta, t, k) - finite_shift(rest), load(work.carried, k)), work.carried, k)
    return best_score


@subroutine
def backtrace(transitions: LaneTransitions, lengths: Lanes, last_state: Lanes, path: Floats, work: Workspace) -> None:
    """Write the best states to `path[:, 0]` after `viterbi`, given the state at each lane's last row."""
    store(_NO_STATE, work.by_lane, 0)  # `best_source` may keep a state here from one row to the next.
    state = last_state
    for t in range(path.shape[0] - 1, -1, -1):
        store(where(t + 1 < lengths, state, last_state), path, t, 0)
        if t > 0:
            state = transitions.best_source(t, path, work)
