"""What joins the pieces of a long sequence exactly: their transfer matrices.

M(i, j) is the log weight of all paths through a piece (for Viterbi, of the best) from state i at its first row
to state j at its last. Pieces compute theirs side by side. The matrices then form a short chain of their own,
which gives each piece what it must know of the rest of the sequence.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.lanes import LANES, Lanes, any_lane, load, maximum, spread, store, where
from sepset.engines.trellis.lanes.forward import forward, level
from sepset.engines.trellis.lanes.layout import Block
from sepset.engines.trellis.lanes.links import Links
from sepset.engines.trellis.lanes.viterbi import maximise
from sepset.engines.trellis.lanes.workspace import Workspace

_FIRST_STRETCH = 16
_ROUNDING = 4e-15


@subroutine
def _carry(links: Links, scores: Floats, lengths: Lanes, start: int, stop: int, work: Workspace, best: bool) -> Lanes:
    if best:
        gain = maximise(links, scores, lengths, start, stop, work)
    else:
        gain = forward(links, scores, lengths, start, stop, work, False)
    return where(start < lengths, gain, 0.0)


@inline
def _have_merged(laws: Floats, gains: Floats, lengths: Lanes, merged: Floats) -> bool:
    """Whether all starts that are still possible have reached one law, to rounding. It goes to `merged`."""
    for k in range(len(laws)):
        largest = spread(-math.inf)
        for i in range(len(laws)):
            largest = maximum(largest, load(laws, i, k))
        for i in range(len(laws)):
            apart = load(laws, i, k) < largest - _ROUNDING * (4.0 - largest)
            if any_lane(apart & (load(gains, i) > -math.inf) & (lengths > 0)):
                return False
        store(largest, merged, k)
    return True


@subroutine
def _transfer(
    links: Links, scores: Floats, lengths: Lanes, work: Workspace, best: bool, laws: Floats, gains: Floats
) -> None:
    """M(i, j) = gains[i] + laws[i, j], by one forward pass from each state.

    Most chains soon forget where they started. From there on the passes are the same, and one serves for all.
    """
    rows, states = scores.shape[0], scores.shape[1]
    for i in range(states):
        store(0.0, gains, i)
        for k in range(states):
            store(load(scores, 0, k) if k == i else spread(-math.inf), laws, i, k)
    start, stop = 0, min(_FIRST_STRETCH, rows)
    while True:
        for i in range(states):
            for k in range(states):
                store(load(laws, i, k), work.law, k)
            store(load(gains, i) + _carry(links, scores, lengths, start, stop, work, best), gains, i)
            for k in range(states):
                store(load(work.law, k), laws, i, k)
        if stop == rows:
            return
        start, stop = stop - 1, min(stop + stop // 2, rows)
        if _have_merged(laws, gains, lengths, work.law):
            break
    shared = _carry(links, scores, lengths, start, rows, work, best)
    for i in range(states):
        store(load(gains, i) + shared, gains, i)
        for k in range(states):
            store(load(work.law, k), laws, i, k)


@allocating_kernel
def transfer_block(
    links: Links, block: Block, scores: Floats, work: Workspace, best: bool, matrices: Floats, shifts: Floats
) -> None:
    """Write M - shift and the shift for each piece of a block: `matrices` is (pieces, K, K)."""
    states = scores.shape[1]
    laws, gains = np.empty((states, states, LANES)), np.empty((states, LANES))
    for group in range(len(block.lengths)):
        rows, lengths = scores[block.bounds[group] : block.bounds[group + 1]], load(block.lengths, group)
        shift = level(rows, lengths, load(block.ghosts, group), work, not best)
        _transfer(links, rows, lengths, work, best, laws, gains)
        store(shift, work.totals, 0)
        for lane in range(LANES):
            if block.lengths[group, lane] > 0:
                piece = block.pieces[group, lane]
                shifts[piece] = work.totals[0, lane]
                for i in range(states):
                    for j in range(states):
                        matrices[piece, i, j] = gains[i, lane] + laws[i, j, lane]


@subroutine
def _log_product(vector: Floats, matrix: Floats, transposed: bool, out: Floats) -> float:
    """out = vector x matrix (or its transpose) in logs, less its largest entry, which is returned."""
    top = -math.inf
    for j in range(len(out)):
        largest, mass = -math.inf, 0.0
        for i in range(len(vector)):
            largest = max(largest, vector[i] + (matrix[j, i] if transposed else matrix[i, j]))
        if largest > -math.inf:
            for i in range(len(vector)):
                mass += math.exp(vector[i] + (matrix[j, i] if transposed else matrix[i, j]) - largest)
            largest += math.log(mass)
        out[j] = largest
        top = max(top, largest)
    if top > -math.inf:
        for j in range(len(out)):
            out[j] -= top
    return top


@allocating_kernel
def chain_sums(matrices: Floats, first_piece: Ints, entries: Floats, exits: Floats) -> Floats:
    """Give each piece its log alpha on entry and its log beta on exit, and return each sequence's log Z.

    `entries` and `exits` are (pieces, K), and come filled with the start and the end scores.
    """
    log_z = np.zeros(len(first_piece) - 1)
    final, spare = np.empty(entries.shape[1]), np.empty(1)
    for sequence in range(len(log_z)):
        first, last = first_piece[sequence], first_piece[sequence + 1] - 1
        for piece in range(first, last + 1):
            after = entries[piece + 1] if piece < last else final
            log_z[sequence] += _log_product(entries[piece], matrices[piece], False, after)
        log_z[sequence] += _log_product(final, exits[last : last + 1], True, spare)
        for piece in range(last, first, -1):
            _log_product(exits[piece], matrices[piece], True, exits[piece - 1])
    return log_z


@subroutine
def _best_source(vector: Floats, scores: Floats) -> int:
    best = 0
    for i in range(1, len(vector)):
        if vector[i] + scores[i] > vector[best] + scores[best]:
            best = i
    return best


@allocating_kernel
def chain_maxima(matrices: Floats, first_piece: Ints, entries: Floats, exits: Floats) -> Floats:
    """`chain_sums` for Viterbi: pin both sides of each cut to the state that one best path has there, so that
    pieces cannot break a tie in different ways. Returns each sequence's best score."""
    states = entries.shape[1]
    best, final = np.zeros(len(first_piece) - 1), np.empty(states)
    for sequence in range(len(best)):
        first, last = first_piece[sequence], first_piece[sequence + 1] - 1
        for piece in range(first, last + 1):
            after, top = entries[piece + 1] if piece < last else final, -math.inf
            for j in range(states):
                i = _best_source(entries[piece], matrices[piece, :, j])
                after[j] = entries[piece, i] + matrices[piece, i, j]
                top = max(top, after[j])
            best[sequence] += top
            for j in range(states):
                after[j] -= top if top > -math.inf else 0.0
        state = _best_source(final, exits[last])
        best[sequence] += final[state] + exits[last, state]
        for piece in range(last, first, -1):
            state = _best_source(entries[piece], matrices[piece, :, state])
            for k in range(states):
                entries[piece, k] = exits[piece - 1, k] = 0.0 if k == state else -math.inf
    return best
