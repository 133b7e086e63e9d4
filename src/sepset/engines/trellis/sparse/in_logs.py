"""The textbook's recursions over the links, a step at a time and in logs. Cost: an exponential for each link."""

import math
from typing import NamedTuple

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import kernel, subroutine


class LinkLists(NamedTuple):
    """The links into each state, or those out of it, in the order of their other ends."""

    first: Ints  # (K + 1,): where each state's list starts
    others: Ints  # (L,)
    scores: Floats  # (L,): log A


@subroutine
def log_product(lists: LinkLists, logs: Floats, out: Floats) -> None:
    """out(k) = log sum exp(logs(other) + score), over the list of k."""
    for k in range(len(lists.first) - 1):
        largest = -math.inf
        for link in range(lists.first[k], lists.first[k + 1]):
            largest = max(largest, logs[lists.others[link]] + lists.scores[link])
        out[k] = largest
        if largest > -math.inf:
            total = 0.0
            for link in range(lists.first[k], lists.first[k + 1]):
                total += math.exp(logs[lists.others[link]] + lists.scores[link] - largest)
            out[k] += math.log(total)


@kernel
def log_beta_back(outgoing: LinkLists, scores: Floats, is_first: Bools, later: Floats, log_beta: Floats) -> None:
    """Fill a segment of `log_beta`, (T, K).

    `later`, (K,), is score + log beta at the step after the segment, and is left as that at its first step.
    """
    for t in range(len(log_beta) - 1, -1, -1):
        if is_first[t + 1]:
            for k in range(len(later)):
                log_beta[t, k] = 0.0
        else:
            log_product(outgoing, later, log_beta[t])
        for k in range(len(later)):
            later[k] = scores[t, k] + log_beta[t, k]
