"""Joining the pieces of long sequences exactly, through their transfer matrices.

The matrices M of a sequence's pieces form a short chain, with one step for each piece. The textbook's recursions on it
give each piece what it must know of the rest of the sequence. In logs,

    entry_{p+1}(j) = log sum_i exp(entry_p(i) + M_p(i, j))
    exit_{p-1}(i)  = log sum_j exp(M_p(i, j) + exit_p(j))

Each is kept relative to its largest entry. This is plain scalar code, at K^2 exponentials a piece.

Both kernels take `matrices`, (pieces, K, K), and `first_piece`, which has each sequence's first piece and then the
number of pieces. `entries` and `exits` have a row for each piece, and come filled with the start scores and with 0.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, subroutine


@allocating_kernel
def join_sums(matrices: Floats, first_piece: Ints, entries: Floats, exits: Floats) -> Floats:
    """Give each piece its log alpha on entry and its log beta on exit, and return each sequence's log Z."""
    log_z = np.zeros(len(first_piece) - 1)
    final = np.empty(entries.shape[1])
    unused = np.empty(1)
    for sequence in range(len(log_z)):
        first = first_piece[sequence]
        last = first_piece[sequence + 1] - 1
        for piece in range(first, last + 1):
            following = entries[piece + 1] if piece < last else final
            log_z[sequence] += _log_product(matrices[piece].T, entries[piece], following)
        log_z[sequence] += _log_product(exits[last : last + 1], final, unused)
        for piece in range(last, first, -1):
            _log_product(matrices[piece], exits[piece], exits[piece - 1])
    return log_z


@subroutine
def _log_product(matrix: Floats, vector: Floats, out: Floats) -> float:
    """Write the product of a matrix and a vector, all in logs, less its largest entry. Returns that entry."""
    largest_sum = -math.inf
    for i in range(len(out)):
        log_sum = -math.inf
        for j in range(len(vector)):
            log_sum = max(log_sum, vector[j] + matrix[i, j])
        if log_sum > -math.inf:
            relative_sum = 0.0
            for j in range(len(vector)):
                relative_sum += math.exp(vector[j] + matrix[i, j] - log_sum)
            log_sum += math.log(relative_sum)
        out[i] = log_sum
        largest_sum = max(largest_sum, log_sum)
    if largest_sum > -math.inf:
        for i in range(len(out)):
            out[i] -= largest_sum
    return largest_sum


@allocating_kernel
def join_maxima(matrices: Floats, first_piece: Ints, entries: Floats, exits: Floats) -> Floats:
    """Viterbi's algorithm on the chain of pieces. Returns each sequence's best score.

    Both sides of each cut are pinned to the state that one best path has there, so that two pieces cannot break a tie
    in different ways.
    """
    states = entries.shape[1]
    best_scores = np.zeros(len(first_piece) - 1)
    final = np.empty(states)
    for sequence in range(len(best_scores)):
        first = first_piece[sequence]
        last = first_piece[sequence + 1] - 1
        for piece in range(first, last + 1):
            following = entries[piece + 1] if piece < last else final
            largest = -math.inf
            for j in range(states):
                i = _best_source(entries[piece], matrices[piece, :, j])
                following[j] = entries[piece, i] + matrices[piece, i, j]
                largest = max(largest, following[j])
            best_scores[sequence] += largest
            if largest > -math.inf:
                for j in range(states):
                    following[j] -= largest

        state = _best_source(final, exits[last])
        best_scores[sequence] += final[state] + exits[last, state]
        for piece in range(last, first, -1):
            state = _best_source(entries[piece], matrices[piece, :, state])
            for k in range(states):
                pinned = 0.0 if k == state else -math.inf
                entries[piece, k] = pinned
                exits[piece - 1, k] = pinned
    return best_scores


@subroutine
def _best_source(delta: Floats, onward: Floats) -> int:
    """The lowest i with the largest delta[i] + onward[i]."""
    best = 0
    for i in range(1, len(delta)):
        if delta[i] + onward[i] > delta[best] + onward[best]:
            best = i
    return best
