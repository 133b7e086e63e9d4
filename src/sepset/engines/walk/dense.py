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

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.walk.small import solve_block

_MOST_UNBLOCKED = 750  # states. Up to here one thread is as quick as BLAS's pool, and on a busy machine far quicker.
_BLOCK_SIZE = 96  # states: enough for fast matrix products, and few enough that inverting a block costs little
_MOST_UNBLOCKED_WORK = 12_000_000  # states^2 x right-hand sides, which blocks take together


def solve_dense_within(matrix: Floats, inside: Bools, b: Floats, *, left: bool) -> Floats | None:
    """`solve_dense` for the part of a matrix that is `inside`, whose leaks are its transitions to the rest."""
    (states,) = inside.nonzero()
    leaks = np.zeros(len(states))
    if _is_one_block(b):
        return solve_block(matrix, states, leaks, b, left=left)
    transitions = np.empty((len(states), len(states)))
    _split(matrix, states, np.flatnonzero(~inside), transitions, leaks)
    return solve_dense(transitions, leaks, b, left=left)


def solve_dense(transitions: Floats, leaks: Floats, b: Floats, *, left: bool = False) -> Floats | None:
    """x with (D - W) x = b, or with the transpose of D - W if `left`; None if the range of doubles does not suffice.

    `transitions` is W. Its diagonal is ignored, and it may be overwritten.
    """
    size = len(transitions)
    if _is_one_block(b):
        return solve_block(transitions, np.arange(size), leaks, b, left=left)
    blocks = [slice(start, min(start + _BLOCK_SIZE, size)) for start in range(0, size, _BLOCK_SIZE)]
    with np.errstate(all="ignore"):
        if not _factor(transitions, leaks.copy(), blocks):
            return None
        x = _substitute_transposed(transitions, b, blocks) if left else _substitute(transitions, b, blocks)
    return x if np.isfinite(x).all() else None


def _is_one_block(b: Floats) -> bool:
    return len(b) <= _MOST_UNBLOCKED and len(b) * b.size <= _MOST_UNBLOCKED_WORK


@kernel
def _split(matrix: Floats, states: Ints, others: Ints, transitions: Floats, leaks: Floats) -> None:
    """Copy the transitions among the states, and add up those to the others."""
    for i in range(len(states)):
        row = matrix[states[i]]
        for j in range(len(states)):
            transitions[i, j] = row[np.uint64(states[j])]
        for j in range(len(others)):
            leaks[i] += row[np.uint64(others[j])]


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

        size = block.stop - block.start
        leaving_block = leaks[block] + matrix[block, after].sum(axis=1)
        inverse = solve_block(matrix[block, block].copy(), np.arange(size), leaving_block, np.eye(size), left=False)
        if inverse is None:
            return False
        matrix[block, block] = inverse
        matrix[block, after] = inverse @ matrix[block, after]
        leaks[block] = inverse @ leaks[block]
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
