"""What the kernels share. Each of these runs in one thread."""

import math

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.pieces import LENGTH
from sepset.engines.trellis.gpu.toolchain import device_function


@device_function
def log_add(a: float, b: float) -> float:
    """log(e^a + e^b)."""
    high = max(a, b)
    low = min(a, b)
    if low > -math.inf:
        return high + math.log1p(math.exp(low - high))
    return high


@device_function
def combine(a: float, b: float, for_sums: bool) -> float:
    """The log weight of two sets of paths: that of their sum, or for Viterbi that of the better."""
    if for_sums:
        return log_add(a, b)
    return max(a, b)


@device_function
def largest_of(values: Floats) -> float:
    """The largest entry of a vector."""
    largest = -math.inf
    for k in range(len(values)):
        largest = max(largest, values[k])
    return largest


@device_function
def finite_shift(log_weight: float) -> float:
    """What to subtract from logs to be relative to `log_weight`: 0 if that is -inf, as -inf - -inf is NaN."""
    return log_weight if log_weight > -math.inf else 0.0


@device_function
def best_source(delta: Floats, onward: Floats) -> int:
    """The lowest i with the largest delta[i] + onward[i]."""
    best = 0
    largest = -math.inf
    for i in range(len(delta)):
        value = delta[i] + onward[i]
        if value > largest:
            best = i
            largest = value
    return best


@device_function
def longest_piece(pieces: Ints, first: int, stop: int) -> int:
    """The greatest length among some pieces.

    Every thread of a block must reach every barrier, so all of them loop for as long as the block's longest piece.
    """
    longest = 0
    for piece in range(first, min(stop, len(pieces))):
        longest = max(longest, pieces[piece, LENGTH])
    return longest
