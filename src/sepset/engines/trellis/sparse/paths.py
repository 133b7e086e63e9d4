"""Viterbi's path and drawn paths, on one segment.

    delta_t(j) = [max_i delta_{t-1}(i) + log A(i, j)] + score_t(j)

No back pointer is stored. The way back needs only one state's best source at each step, which is found from its few
links. A drawn path is traced in the same way, from log alpha, with a draw in place of each maximum.
"""

import math

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES, lane_max, load_run, maximum, spread, store_run
from sepset.engines.trellis.slots import Slots, other_ends
from sepset.engines.trellis.sparse.in_logs import LinkLists
from sepset.engines.trellis.sparse.rows import finite_peak
from sepset.engines.weights import pick

TAKE_THE_BEST = -1.0  # in place of a uniform number


@kernel
def maximise(
    incoming: Slots, log_weights: Floats, start: Floats, scores: Floats, is_first: Bools, delta: Floats, best: Floats
) -> None:
    """Go on from the last row of `delta` through `scores`, (T, W). `best`, (W,), is scratch space.

    `delta` is (T or more, W); or (1, W), and then each step overwrites the last.
    """
    previous = delta[len(delta) - 1]
    for t in range(len(scores)):
        entering = start
        if not is_first[t]:
            _best_ways_in(incoming, log_weights, previous, best)
            entering = best
        previous = delta[min(t, len(delta) - 1)]
        peak = finite_peak(scores[t])
        for first in range(0, len(best), LANES):
            store_run(load_run(entering, first) + (load_run(scores[t], first) - peak), previous, first)


@inline
def _best_ways_in(incoming: Slots, log_weights: Floats, delta: Floats, best: Floats) -> None:
    """best(j) = max_i delta(i) + log A(i, j)."""
    plain_groups = len(best) // LANES
    for group in range(plain_groups + len(incoming.hubs)):
        largest = spread(-math.inf)
        for slot in range(incoming.first_slot[group], incoming.first_slot[group + 1]):
            largest = maximum(largest, other_ends(delta, incoming, slot) + load_run(log_weights, slot * LANES))
        if group < plain_groups:
            store_run(largest, best, group * LANES)
        else:
            best[incoming.hubs[group - plain_groups]] = lane_max(largest)


@kernel
def trace_back(
    incoming: LinkLists,
    logs: Floats,
    scores: Floats,
    is_first: Bools,
    first_step: int,
    uniforms: Floats,
    paths: Ints,
    terms: Floats,
    choices: Floats,
) -> None:
    """Fill in the segment's steps of `paths`, (count, steps), whose later steps are known.

    `logs` is log delta or log alpha, as `scores` is (T, W). Each step is one draw, by its entry of `uniforms`.
    `terms` gets the score of each step's state, and of the transition out of it. Those two are shaped as `paths`.
    `choices`, (K,), is scratch space.
    """
    for path in range(len(paths)):
        for t in range(len(scores) - 1, -1, -1):
            step = first_step + t
            uniform = uniforms[path, step]
            if is_first[t + 1]:
                for k in range(len(choices)):
                    choices[k] = logs[t, k]
                state = pick(choices, True, uniform)
                transition = 0.0
            else:
                state, transition = _pick_source(incoming, paths[path, step + 1], logs[t], uniform, choices)
            paths[path, step] = state
            terms[path, step] = scores[t, state] + transition


@inline
def _pick_source(incoming: LinkLists, target: int, logs: Floats, uniform: float, choices: Floats) -> tuple[int, float]:
    """A state that leads to `target`, and the score of that transition."""
    first = incoming.first[target]
    count = incoming.first[target + 1] - first
    if count == 0:  # Only an impossible sequence comes to a state that nothing leads to.
        return 0, -math.inf
    for rank in range(count):
        choices[rank] = logs[incoming.others[first + rank]] + incoming.scores[first + rank]
    link = first + pick(choices[:count], True, uniform)
    return incoming.others[link], incoming.scores[link]
