"""Two steps that many kernels take on a short vector of weights."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import subroutine


@subroutine
def log_sum(logs: Floats) -> float:
    """log of the sum of the exponentials."""
    largest, mass = -math.inf, 0.0
    for value in logs:
        largest = max(largest, value)
    if largest == -math.inf:
        return largest
    for value in logs:
        mass += math.exp(value - largest)
    return largest + math.log(mass)


@subroutine
def pick(weights: Floats, logs: bool, uniform: float) -> int:
    """A draw by `weights`, or by their exponentials; the first best if `uniform` is negative. Spoils `weights`."""
    best, total = 0, 0.0
    for x in range(len(weights)):
        best = x if weights[x] > weights[best] else best
    if uniform < 0:
        return best
    largest = weights[best]
    for x in range(len(weights)):
        total += math.exp(weights[x] - largest) if logs else weights[x]
        weights[x] = total
    for x in range(len(weights)):
        if weights[x] > uniform * total:
            return x
    return best
