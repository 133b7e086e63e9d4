"""The compiled entry points. Each takes one block of scores, (rows, K, LANES), through a whole pass, in place."""

from typing import NamedTuple

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.lanes import LANES, Lanes, lane_sum, load, store, where
from sepset.engines.trellis.lanes.backward import backward
from sepset.engines.trellis.lanes.forward import LOGS_THROUGHOUT, LOGS_WHERE_NEEDED, forward
from sepset.engines.trellis.lanes.steps import FOR_MAXIMA, FOR_SUMS, best_state, level_scores, normalise
from sepset.engines.trellis.lanes.transitions import LaneTransitions
from sepset.engines.trellis.lanes.viterbi import MOST_DRIFT, backtrace, viterbi
from sepset.engines.trellis.lanes.workspace import Workspace
from sepset.engines.trellis.layout import Block


class Boundaries(NamedTuple):
    """What each piece knows of the rest of its sequence, in logs and up to a constant.

    Row c is for piece c of the C pieces of cut sequences. The last row is for all sequences that run whole.
    """

    entries: Floats  # (C + 1, K): alpha at a piece's overlap row; or the start scores, if it opens a sequence
    exits: Floats  # (C + 1, K): beta at a piece's last row, which is 0 if it closes a sequence


class Counts(NamedTuple):
    """The expected counts that one task adds to."""

    first: Floats  # (K,): the sum of gamma over first steps
    pairs: Floats  # the sums of xi, as the transitions keep them; or empty, if they are not wanted


@kernel
def forward_backward_pass(
    transitions: LaneTransitions,
    block: Block,
    scores: Floats,
    boundaries: Boundaries,
    work: Workspace,
    piece_log_z: Floats,
    counts: Counts,
    piece_weights: Floats,
    *,
    smooth: bool,
) -> None:
    """Write each piece's log Z, and go on if `smooth` says so. As two kernels it would compile for longer.

    `smooth` replaces the scores by gamma, which is 0 on overlap rows and padding, and adds to `counts`. Gamma and the
    counts are multiplied by `piece_weights`, unless that is empty.
    """
    states = scores.shape[1]
    for group in range(len(block.lengths)):
        rows = scores[block.bounds[group] : block.bounds[group + 1]]
        lengths = load(block.lengths, group)
        overlaps = load(block.overlaps, group)
        transitions.begin_group(block, group)
        log_z = _begin_group(block, group, rows, boundaries, work, FOR_SUMS)
        log_z += forward(transitions, rows, lengths, 0, len(rows), work, LOGS_WHERE_NEEDED)

        # At a piece's last row, gamma is alpha times the beta of its exit, normalised.
        for k in range(states):
            store(load(work.carried, k) + load(work.at_exit, k), work.carried, k)
        log_z += normalise(work.carried, states, work.at_exit)
        _write_by_piece(log_z, block, group, work, piece_log_z)
        if not smooth:
            continue

        if len(piece_weights) > 0:
            for lane in range(LANES):
                work.by_lane[0, lane] = piece_weights[block.pieces[group, lane]]
            for k in range(states):
                store(load(work.at_exit, k) * load(work.by_lane, 0), work.at_exit, k)
        backward(transitions, lengths, work.at_exit, rows, work, counts.pairs)

        # An overlap row is a step of the piece before. Any other first row is the first step of a sequence.
        for k in range(states):
            first_gamma = where(overlaps > 0.0, 0.0, load(rows, 0, k))
            store(first_gamma, rows, 0, k)
            counts.first[k] += lane_sum(first_gamma)


@kernel
def filter_pass(
    transitions: LaneTransitions,
    block: Block,
    scores: Floats,
    boundaries: Boundaries,
    work: Workspace,
    log_normalisers: Floats,
) -> None:
    """Replace the scores by the log of the filtered distribution, and fill `log_normalisers`: (rows, 1, LANES)."""
    for group in range(len(block.lengths)):
        top = block.bounds[group]
        rows = scores[top : block.bounds[group + 1]]
        lengths = load(block.lengths, group)
        transitions.begin_group(block, group)
        _begin_group(block, group, rows, boundaries, work, FOR_SUMS)
        forward(transitions, rows, lengths, 0, len(rows), work, LOGS_THROUGHOUT)
        for t in range(len(rows)):
            store(load(work.log_normalisers, t), log_normalisers, top + t, 0)
            for k in range(scores.shape[1]):
                log_alpha = load(work.alpha, t, k) if t + 1 < len(rows) else load(work.carried, k)
                store(log_alpha, rows, t, k)


@kernel
def viterbi_pass(
    transitions: LaneTransitions,
    block: Block,
    scores: Floats,
    boundaries: Boundaries,
    work: Workspace,
    piece_scores: Floats,
) -> None:
    """Write each piece's best score, and put its best path in place of the scores of state 0."""
    for group in range(len(block.lengths)):
        rows = scores[block.bounds[group] : block.bounds[group + 1]]
        lengths = load(block.lengths, group)
        transitions.begin_group(block, group)
        best_score = _begin_group(block, group, rows, boundaries, work, FOR_MAXIMA)
        best_score += viterbi(transitions, rows, lengths, 0, len(rows), work, MOST_DRIFT)
        last_state, exit_score = best_state(work.carried, work.at_exit, scores.shape[1])
        _write_by_piece(best_score + exit_score, block, group, work, piece_scores)
        backtrace(transitions, lengths, last_state, rows, work)


@subroutine
def _begin_group(
    block: Block, group: int, scores: Floats, boundaries: Boundaries, work: Workspace, for_sums: bool
) -> Lanes:
    """Level a group's scores, and return the shift.

    Its entries, with the first row's scores added, go to `work.carried`, and its exits to `work.at_exit`.
    """
    shift = level_scores(scores, load(block.lengths, group), load(block.overlaps, group), work, for_sums)
    _gather(boundaries.entries, block.pieces[group], work.carried)
    _gather(boundaries.exits, block.pieces[group], work.at_exit)
    for k in range(scores.shape[1]):
        store(load(work.carried, k) + load(scores, 0, k), work.carried, k)
    return shift


@subroutine
def _gather(boundary: Floats, pieces: Ints, out: Floats) -> None:
    """Copy each piece's row of one of the `Boundaries` into its lane of `out`."""
    for lane in range(LANES):
        row = min(pieces[lane], len(boundary) - 1)
        for k in range(boundary.shape[1]):
            out[k, lane] = boundary[row, k]


@inline
def _write_by_piece(values: Lanes, block: Block, group: int, work: Workspace, by_piece: Floats) -> None:
    """Copy each busy lane of `values` to its piece's entry of `by_piece`."""
    store(values, work.by_lane, 0)
    for lane in range(LANES):
        if block.lengths[group, lane] > 0:
            by_piece[block.pieces[group, lane]] = work.by_lane[0, lane]
