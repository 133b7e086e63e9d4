"""Gaussian elimination with no subtraction (the GTH algorithm), blocked into matrix products.

It factors D - W. Here W >= 0 holds the transitions among some states, leak(i) is the probability of leaving those
states from i, and D is diagonal, with

    D(i) = leak(i) + sum over j != i of W(i, j).

Each pivot is summed from what is left of its row, and never found by subtraction. So nothing cancels, and every entry
of a solution has a small relative error, however small it is. Cost: 2 n^3 / 3 flops.

W. K. Grassmann, M. I. Taksar and D. P. Heyman, "Regenerative analysis and steady state distributions for Markov
chains", Operations Research 33(5), 1985, 1107-1116.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel

SMALLEST_PIVOT = 1e-280  # Below it, what underflowed on the way could matter.
_BLOCK_SIZE = 96  # states: enough for fast matrix products, and few enough that inverting a block costs little


def solve_dense(transitions: Floats, leaks: Floats, b: Floats, *, left: bool = False) -> Floats:
    """x with (D - W) x = b, or with the transpose of D - W if `left`.

    `transitions` is W. Its diagonal is ignored, and it is overwritten. Where the range of doubles does not suffice,
    x is not finite.
    """
    size = len(transitions)
    blocks = [slice(start, min(start + _BLOCK_SIZE, size)) for start in range(0, size, _BLOCK_SIZE)]
    if not _factor(transitions, leaks.copy(), blocks):
        return np.full(b.shape, np.nan)
    if left:
        return _substitute_transposed(transitions, b, blocks)
    return _substitute(transitions, b, blocks)


def _factor(matrix: Floats, leaks: Floats, blocks: list[slice]) -> bool:
    """Replace W by its block LU factors, in Crout's order. False if a pivot is too small.

    Each diagonal block ends as the inverse of its pivot block, and the blocks to its right are multiplied by that.
    """
    for block in blocks:
        before = slice(block.start)
        after = slice(block.stop, None)
        onward = slice(block.start, None)

        # Add the detours through the states that are already eliminated.
        matrix[block, onward] += matrix[block, before] @ matrix[before, onward]
        matrix[after, block] += matrix[after, before] @ matrix[before, block]
        leaks[block] += matrix[block, before] @ leaks[before]

        inverse = matrix[block, block].copy()
        leaving_block = leaks[block] + matrix[block, after].sum(axis=1)
        if not _invert(inverse, leaving_block, np.empty(len(inverse))):
            return False
        matrix[block, block] = inverse
        matrix[block, after] = inverse @ matrix[block, after]
        leaks[block] = inverse @ leaks[block]
    return True


@kernel
def _invert(block: Floats, leaks: Floats, pivot_row: Floats) -> bool:
    """Replace W by (D - W)^-1, by Gauss-Jordan elimination. False if a pivot is too small.

    `leaks` is overwritten, and `pivot_row` is scratch space.
    """
    size = len(block)
    for k in range(size):
        pivot = leaks[k]
        for j in range(k + 1, size):
            pivot += block[k, j]
        if not pivot >= SMALLEST_PIVOT:
            return False
        block[k, k] = 1.0
        for j in range(size):
            pivot_row[j] = block[k, j] / pivot
        for i in range(size):
            multiplier = block[i, k]
            block[i, k] = 0.0
            if i > k:
                leaks[i] += multiplier * (leaks[k] / pivot)
            for j in range(size):
                block[i, j] += multiplier * pivot_row[j]
        for j in range(size):
            block[k, j] = pivot_row[j]
    return True


def _substitute(factors: Floats, b: Floats, blocks: list[slice]) -> Floats:
    """Forward and then back substitution."""
    x = b.copy()
    for block in blocks:
        x[block] += factors[block, : block.start] @ x[: block.start]
        x[block] = factors[block, block] @ x[block]
    for block in reversed(blocks):
        x[block] += factors[block, block.stop :] @ x[block.stop :]
    return x


def _substitute_transposed(factors: Floats, b: Floats, blocks: list[slice]) -> Floats:
    """Substitution with the transposed factors, in which the inverted pivots belong to the second pass."""
    transposed = factors.T
    x = b.copy()
    for block in blocks:
        x[block] += transposed[block, : block.start] @ x[: block.start]
    for block in reversed(blocks):
        x[block] += transposed[block, block.stop :] @ x[block.stop :]
        x[block] = transposed[block, block] @ x[block]
    return x
