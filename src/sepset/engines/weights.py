"""Steps that many kernels take on a short vector of weights: summing it in logs, and choosing one of its entries."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, subroutine


@subroutine
def log_sum(logs: Floats) -> float:
    """Return log(sum(exp(logs))). The largest entry is taken out first, so that nothing overflows."""
    largest = -math.inf
    for value in logs:
        largest = max(largest, value)
    if largest == -math.inf:
        return largest
    total = 0.0
    for value in logs:
        total += math.exp(value - largest)
    return largest + math.log(total)


@inline
def argmax(weights: Floats) -> int:
    """Return the index of the largest weight, and of the first such if there is a tie."""
    best = 0
    for index in range(len(weights)):
        if weights[index] > weights[best]:
            best = index
    return best


@subroutine
def pick(weights: Floats, logs: bool, uniform: float) -> int:
    """Draw an index in proportion to `weights`, or to their exponentials if `logs` is set.

    `uniform` is a random number in [0, 1). A negative one asks for the `argmax` in place of a draw. A draw overwrites
    `weights` with their running totals.
    """
    best = argmax(weights)
    if uniform < 0:
        return best
    largest = weights[best]
    total = 0.0
    for index in range(len(weights)):
        total += math.exp(weights[index] - largest) if logs else weights[index]
        weights[index] = total
    for index in range(len(weights)):
        if weights[index] > uniform * total:
            return index
    return best
