"""The n best paths over the links, on one segment, by the list form of Viterbi's algorithm.

Each state keeps the scores of the n best paths that end in it, in falling order, as in `reference/n_best.py`. No back
pointer is stored: the way back merges one state's lists again at each step. Cost: n comparisons for each link and step.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.engines.trellis.reference.n_best import merge
from sepset.engines.trellis.sparse.in_logs import LinkLists
from sepset.engines.trellis.sparse.rows import finite_peak


class Merging(NamedTuple):
    """The arrays in which lists are merged."""

    heads: Ints  # (K,)
    origins: Ints  # (n,)
    lists: Floats  # (K, n)
    every_state: Ints  # 0, 1, ..., K - 1
    zeros: Floats  # (K,)


def merging_arrays(states: int, count: int) -> Merging:
    """For one thread that seeks the `count` best paths."""
    return Merging(
        heads=np.empty(states, np.int64),
        origins=np.empty(count, np.int64),
        lists=np.empty((states, count)),
        every_state=np.arange(states),
        zeros=np.zeros(states),
    )


@kernel
def extend_lists(
    incoming: LinkLists, start: Floats, scores: Floats, is_first: Bools, best: Floats, work: Merging
) -> None:
    """Go on from the last row of `best` through `scores`, (T, W).

    `best` is (T or more, K, n); or (1, K, n), and then each step overwrites the last.
    """
    states, count = work.lists.shape
    previous = best[len(best) - 1]
    for t in range(len(scores)):
        for j in range(states):
            if is_first[t]:
                work.lists[j, 0] = start[j]
                for rank in range(1, count):
                    work.lists[j, rank] = -math.inf
            else:
                _merge_into(incoming, j, previous, work.lists[j], work)
        previous = best[min(t, len(best) - 1)]
        peak = finite_peak(scores[t])
        for j in range(states):
            for rank in range(count):
                previous[j, rank] = work.lists[j, rank] + (scores[t, j] - peak)


@inline
def _merge_into(incoming: LinkLists, target: int, previous: Floats, merged: Floats, work: Merging) -> None:
    first = incoming.first[target]
    stop = incoming.first[target + 1]
    merge(previous, incoming.others[first:stop], incoming.scores[first:stop], work.heads, merged, work.origins)


@kernel
def trace_lists(
    incoming: LinkLists,
    best: Floats,
    scores: Floats,
    is_first: Bools,
    first_step: int,
    ranks: Ints,
    paths: Ints,
    terms: Floats,
    work: Merging,
) -> None:
    """Fill in the segment's steps of `paths`, (n, steps), whose later steps are known.

    `ranks`, (n,), has each path's place in the list of its state, at the earliest step that is known. `terms` gets the
    score of each step's state and of the transition out of it; -inf where there is no such path.
    """
    count = len(paths)
    merged = work.lists[0]
    for t in range(len(scores) - 1, -1, -1):
        step = first_step + t
        if is_first[t + 1]:
            merge(best[t], work.every_state, work.zeros, work.heads, merged, work.origins)
            for path in range(count):
                state, ranks[path] = divmod(work.origins[path], count)
                paths[path, step] = state
                terms[path, step] = scores[t, state] if merged[path] > -math.inf else -math.inf
            continue

        merged_for = -1  # The best paths mostly run together, and then share one merge.
        for path in range(count):
            target = paths[path, step + 1]
            if target != merged_for:
                _merge_into(incoming, target, best[t], merged, work)
                merged_for = target
            if merged[ranks[path]] == -math.inf:
                paths[path, step] = 0
                terms[path, step] = -math.inf
                continue
            place, ranks[path] = divmod(work.origins[ranks[path]], count)
            link = incoming.first[target] + place
            paths[path, step] = incoming.others[link]
            terms[path, step] = scores[t, incoming.others[link]] + incoming.scores[link]
