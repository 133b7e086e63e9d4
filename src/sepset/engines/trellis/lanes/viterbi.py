"""Viterbi's recursion on one group of pieces: maxima going forward, and one argmax a step going back.

    delta_t(j) = max_i (delta_{t-1}(i) + log A(i, j)) + score_t(j)

Each delta is kept relative to its largest entry, so that one huge score costs later steps no precision.
Among equally good states the lowest wins.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lanes import LANES, Lanes, any_lane, load, maximum, minimum, spread, store, where
from sepset.engines.trellis.lanes.forward import or_zero
from sepset.engines.trellis.lanes.links import Links
from sepset.engines.trellis.lanes.products import max_sum
from sepset.engines.trellis.lanes.workspace import Workspace


@subroutine
def maximise(links: Links, scores: Floats, lengths: Lanes, start: int, stop: int, work: Workspace) -> Lanes:
    """`forward` with maxima for sums. The deltas go to `work.alpha`."""
    states, delta = scores.shape[1], work.alpha
    total = spread(0.0)
    for t in range(start, stop):
        if t > start:
            max_sum(links.best, delta[t - 1], work.current)
        largest = spread(-math.inf)
        for k in range(states):
            value = load(work.current, k) + load(scores, t, k) if t > start else load(work.law, k)
            store(value, delta, t, k)
            largest = maximum(largest, value)
        shift = or_zero(largest)
        for k in range(states):
            store(load(delta, t, k) - shift, delta, t, k)
        total += where(t < lengths, largest, 0.0)
        last = minimum(lengths, stop) == t + 1
        if any_lane(last):
            for k in range(states):
                store(where(last, load(delta, t, k), load(work.law, k)), work.law, k)
    return total


@inline
def best_state(first: Floats, second: Floats, states: int) -> tuple[Lanes, Lanes]:
    """The argmax and the max over k of first[k] + second[k]."""
    best, largest = spread(0.0), load(first, 0) + load(second, 0)
    for k in range(1, states):
        value = load(first, k) + load(second, k)
        best = where(value > largest, k, best)
        largest = maximum(largest, value)
    return best, largest


@subroutine
def backtrace(links: Links, lengths: Lanes, last: Lanes, path: Floats, work: Workspace) -> None:
    """Write the best states to `path[:, 0]`, given `last`, the state at each lane's last row."""
    states = len(links.log_weights)
    # `column` holds log A(., j) for the state j that each lane is in. Paths mostly stay, so it seldom changes.
    column, held = work.current, work.totals
    store(-1.0, held, 0)
    state = last
    for t in range(path.shape[0] - 1, -1, -1):
        state = where(t + 1 < lengths, state, last)
        store(state, path, t, 0)
        if t == 0:
            break
        before = load(held, 0)
        if any_lane(maximum(before - state, state - before) > 0.0):
            for lane in range(LANES):
                if held[0, lane] != path[t, 0, lane]:
                    j = int(path[t, 0, lane])
                    for i in range(states):
                        column[i, lane] = links.log_weights[i, j]
            store(state, held, 0)
        state = best_state(work.alpha[t - 1], column, states)[0]
