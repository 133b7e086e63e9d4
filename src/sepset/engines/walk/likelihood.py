"""The probability of paths of a chain, where each state shows one symbol and some steps were not seen."""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, inline


@inline
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if a > -math.inf else b


@allocating_kernel
def follow(
    starts: Ints,
    targets: Ints,
    log_weights: Floats,
    shows: Ints,
    log_first: Floats,
    seen: Ints,
    offsets: Ints,
    last: Floats,
) -> Floats:
    """log P of each sequence of symbols, where -1 is unseen. State s < len(log_first) opens with symbol s.

    `last` gets log P(the last sequence, its final state). Cost: the links out of the states that are still possible.
    """
    totals, after = np.zeros(len(offsets) - 1), np.full(len(shows), -math.inf)
    live, weights, reached = np.empty(len(shows), np.int64), np.empty(len(shows)), np.empty(len(shows), np.int64)
    count = 0
    for sequence in range(len(totals)):
        count = 0
        for t in range(offsets[sequence], offsets[sequence + 1]):
            found = 0
            if t == offsets[sequence]:
                for state in range(max(seen[t], 0), seen[t] + 1 if seen[t] >= 0 else len(log_first)):
                    reached[found], after[state] = state, log_first[state]
                    found += 1
            for k in range(count):
                for edge in range(starts[live[k]], starts[live[k] + 1]):
                    state = targets[edge]
                    if (seen[t] < 0 or shows[state] == seen[t]) and weights[k] > -math.inf:
                        if after[state] == -math.inf:
                            reached[found] = state
                            found += 1
                        after[state] = _log_add(after[state], weights[k] + log_weights[edge])
            count = found
            for k in range(count):
                live[k], weights[k], after[reached[k]] = reached[k], after[reached[k]], -math.inf
        if offsets[sequence + 1] > offsets[sequence]:
            totals[sequence] = -math.inf
            for k in range(count):
                totals[sequence] = _log_add(totals[sequence], weights[k])
    for k in range(count):
        last[live[k]] = weights[k]
    return totals
