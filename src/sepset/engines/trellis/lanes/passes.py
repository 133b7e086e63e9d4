"""The compiled entry points: each takes one block of scores through a whole pass, in place."""

from typing import NamedTuple

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.lanes import LANES, Lanes, lane_sum, load, store, where
from sepset.engines.trellis.lanes.backward import backward
from sepset.engines.trellis.lanes.forward import forward, level, normalise
from sepset.engines.trellis.lanes.layout import Block
from sepset.engines.trellis.lanes.links import Links
from sepset.engines.trellis.lanes.products import add_outer_products
from sepset.engines.trellis.lanes.viterbi import backtrace, best_state, maximise
from sepset.engines.trellis.lanes.workspace import Workspace


class Boundaries(NamedTuple):
    """What the pieces know of what lies before and after them. Row c is for piece c of the C pieces of cut
    sequences; the last row holds the start and end scores, and is for all other pieces."""

    entries: Floats  # (C + 1, K)
    exits: Floats  # (C + 1, K)


class Counts(NamedTuple):
    """Expected counts, to which a pass adds. The matrices are padded to whole panels."""

    first: Floats  # (K,): gamma at the first step
    plain: Floats  # the sum of xi / A over the steps taken in plain arithmetic
    faint: Floats  # the sum of the other xi


@subroutine
def _gather(table: Floats, pieces: Ints, out: Floats) -> None:
    for lane in range(LANES):
        row = min(pieces[lane], len(table) - 1)
        for k in range(table.shape[1]):
            out[k, lane] = table[row, k]


@subroutine
def _enter(block: Block, group: int, scores: Floats, ends: Boundaries, work: Workspace, sums: bool) -> Lanes:
    """Level a group's scores, put its entry in `work.law` and its exit in `work.spare`; return the shift."""
    shift = level(scores, load(block.lengths, group), load(block.ghosts, group), work, sums)
    _gather(ends.entries, block.pieces[group], work.law)
    _gather(ends.exits, block.pieces[group], work.spare)
    for k in range(scores.shape[1]):
        store(load(work.law, k) + load(scores, 0, k), work.law, k)
    return shift


@inline
def _report(value: Lanes, block: Block, group: int, work: Workspace, by_piece: Floats) -> None:
    store(value, work.totals, 0)
    for lane in range(LANES):
        if block.lengths[group, lane] > 0:
            by_piece[block.pieces[group, lane]] = work.totals[0, lane]


@kernel
def sum_pass(
    links: Links,
    block: Block,
    scores: Floats,
    ends: Boundaries,
    work: Workspace,
    log_z: Floats,
    counts: Counts,
    smooth: bool,
    count: bool,
) -> None:
    """Write each piece's log Z. With `smooth`, replace the scores by gamma (0 at ghosts and padding); with
    `count` as well, add to `counts`."""
    states = scores.shape[1]
    for group in range(len(block.lengths)):
        rows = scores[block.bounds[group] : block.bounds[group + 1]]
        lengths, ghosts = load(block.lengths, group), load(block.ghosts, group)
        total = _enter(block, group, rows, ends, work, True)
        total += forward(links, rows, lengths, 0, len(rows), work, False)
        for k in range(states):
            store(load(work.law, k) + load(work.spare, k), work.law, k)
        _report(total + normalise(work.law, states, work.spare), block, group, work, log_z)
        if not smooth:
            continue
        backward(links, lengths, work.spare, rows, work, counts.faint)
        for k in range(states):
            first = where(ghosts > 0.0, 0.0, load(rows, 0, k))
            store(first, rows, 0, k)
            counts.first[k] += lane_sum(first)
        if count:
            add_outer_products(work.alpha, work.predicted, len(rows), states, counts.plain)


@kernel
def filter_pass(links: Links, block: Block, scores: Floats, ends: Boundaries, work: Workspace, gains: Floats) -> None:
    """Replace the scores by the log of the filtered law, and write each row's share of log Z to `gains`."""
    for group in range(len(block.lengths)):
        top = block.bounds[group]
        rows, lengths = scores[top : block.bounds[group + 1]], load(block.lengths, group)
        _enter(block, group, rows, ends, work, True)
        forward(links, rows, lengths, 0, len(rows), work, True)
        for t in range(len(rows)):
            store(load(work.gains, t), gains, top + t, 0)
            for k in range(scores.shape[1]):
                store(load(work.alpha, t, k) if t + 1 < len(rows) else load(work.law, k), rows, t, k)


@kernel
def max_pass(links: Links, block: Block, scores: Floats, ends: Boundaries, work: Workspace, log_score: Floats) -> None:
    """Write each piece's best score, and its best path in place of the scores of state 0."""
    for group in range(len(block.lengths)):
        rows, lengths = scores[block.bounds[group] : block.bounds[group + 1]], load(block.lengths, group)
        total = _enter(block, group, rows, ends, work, False)
        total += maximise(links, rows, lengths, 0, len(rows), work)
        last, gain = best_state(work.law, work.spare, scores.shape[1])
        _report(total + gain, block, group, work, log_score)
        backtrace(links, lengths, last, rows, work)
