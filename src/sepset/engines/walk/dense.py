"""Grassmann, Taksar and Heyman's elimination, blocked into matrix products.

It factors D - W, where W >= 0 holds the moves between states and D(i) = leak(i) + sum over j != i of W(i, j). Each
pivot is summed from what is left of its row, and never found by subtraction. So nothing cancels, and every entry of
a solution has a small relative error, however small it is. Cost: 2 n^3 / 3 flops.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel

SMALLEST_PIVOT = 1e-280  # Below it, what underflowed on the way could matter.
_BLOCK = 96


@kernel
def _invert(block: Floats, leaks: Floats, row: Floats) -> bool:
    """Replace W by (D - W)^-1, by Gauss and Jordan's sweep. False if a pivot is too small."""
    size = len(block)
    for k in range(size):
        pivot = leaks[k]
        for j in range(k + 1, size):
            pivot += block[k, j]
        if not pivot >= SMALLEST_PIVOT:
            return False
        block[k, k] = 1.0
        for j in range(size):
            row[j] = block[k, j] / pivot
        for i in range(size):
            share, block[i, k] = block[i, k], 0.0
            if i > k:
                leaks[i] += share * (leaks[k] / pivot)
            for j in range(size):
                block[i, j] += share * row[j]
        for j in range(size):
            block[k, j] = row[j]
    return True


def solve_dense(moves: Floats, leaks: Floats, b: Floats, left: bool) -> Floats:
    """x with (D - W) x = b, or with the transpose if `left`. The diagonal of `moves` is ignored, and `moves` is
    overwritten. Where the range of doubles does not suffice, x is not finite."""
    size, leaks = len(moves), leaks.copy()
    blocks = [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]
    # Crout's order. Each diagonal block ends as its inverse, which multiplies the blocks to its right.
    for own in blocks:
        before, after = slice(own.start), slice(own.stop, None)
        moves[own, own.start :] += moves[own, before] @ moves[before, own.start :]
        moves[after, own] += moves[after, before] @ moves[before, own]
        leaks[own] += moves[own, before] @ leaks[before]
        inverse = moves[own, own].copy()
        if not _invert(inverse, leaks[own] + moves[own, after].sum(axis=1), np.empty(len(inverse))):
            return np.full(b.shape, np.nan)
        moves[own, own], moves[own, after], leaks[own] = inverse, inverse @ moves[own, after], inverse @ leaks[own]
    x, factors = b.copy(), moves.T if left else moves
    for own in blocks:
        x[own] += factors[own, : own.start] @ x[: own.start]
        x[own] = x[own] if left else factors[own, own] @ x[own]
    for own in reversed(blocks):
        x[own] += factors[own, own.stop :] @ x[own.stop :]
        x[own] = factors[own, own] @ x[own] if left else x[own]
    return x
