"""The n best paths, by the list form of Viterbi's algorithm.

Each state keeps the scores of the n best paths that end in it, in falling order. Those of the next step come from
merging K such lists. Cost: n K^2 comparisons a step, and n K back pointers.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.trellis.log_steps import transition_into


@allocating_kernel
def n_best(start: Floats, transitions: Floats, scores: Floats, count: int) -> tuple[Ints, Floats]:
    """The paths, (count, T), best first; and their scores, (count,), which are -inf past the last possible path."""
    steps, states = scores.shape
    best = np.full((states, count), -math.inf)
    previous = np.empty((states, count))
    back = np.empty((steps, states, count), np.int64)  # state * count + rank, at the step before
    offsets = np.empty(states)
    heads = np.empty(states, np.int64)
    every_state = np.arange(states)

    for j in range(states):
        best[j, 0] = start[j] + scores[0, j]
    for t in range(1, steps):
        previous, best = best, previous
        transition = transition_into(t, transitions)
        for j in range(states):
            for i in range(states):
                offsets[i] = transition[i, j]
            merge(previous, every_state, offsets, heads, best[j], back[t, j])
            for rank in range(count):
                best[j, rank] += scores[t, j]

    path_scores = np.empty(count)
    ends = np.empty(count, np.int64)
    merge(best, every_state, np.zeros(states), heads, path_scores, ends)

    paths = np.empty((count, steps), np.int64)
    for number in range(count):
        state, rank = divmod(ends[number], count)
        for t in range(steps - 1, 0, -1):
            paths[number, t] = state
            state, rank = divmod(back[t, state, rank], count)
        paths[number, 0] = state
    return paths, path_scores


@subroutine
def merge(lists: Floats, rows: Ints, offsets: Floats, heads: Ints, merged: Floats, origins: Ints) -> None:
    """Write the n largest of lists[rows[i], r] + offsets[i] to `merged`, and the i * n + r of each to `origins`.

    Each list is in falling order. `heads` is scratch space, for how far each has been read.
    """
    count = lists.shape[1]
    heads[0] = 0  # With no rows at all, the first still stands in for the winner.
    for i in range(len(rows)):
        heads[i] = 0
    for rank in range(count):
        winner = 0
        merged[rank] = -math.inf
        for i in range(len(rows)):
            candidate = lists[rows[i], heads[i]] + offsets[i]
            if candidate > merged[rank]:
                winner = i
                merged[rank] = candidate
        origins[rank] = winner * count + heads[winner]
        heads[winner] += 1
