"""How sequences are laid side by side in the vector lanes.

- A *piece* is a sequence, or a stretch of one that is too long to run whole.
- A *group* is `LANES` pieces of like length, which kernels step through together, one *row* a step.
- A *block* is as many groups, one below the other, as fit in cache.
- A *task* is a run of blocks, and the unit of work for a thread.

All of this depends on the data alone, so the number of threads changes no result.

A piece that continues another opens with an *overlap row*: the other's last step again, without its score. The
transition between the two then lies inside the later piece, and a cut needs no arithmetic of its own. Here is a group
of four lanes, with sequence a cut in two, sequence b, and an idle lane:

    row 0    (a2)   a0    b0    -
    row 1     a3    a1    b1    -
    row 2     a4    a2    -     -
    row 3     a5    -     -     -

The dashes are *padding*. In truth the pieces of cut sequences have blocks to themselves, as they need one more pass.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES

_BLOCK_CELLS = 1 << 17  # rows x states x lanes in a block: 1 MB
_GROUP_CELLS = 1 << 22  # the most in one group, past which a sequence is cut to bound memory
_USUAL_PIECE_ROWS = 1024
_FEWEST_PIECE_ROWS = 128
_MOST_TASKS = 64
_ROWS_IN_A_TURN = 64  # `pack` and `unpack` let the lanes take turns within rows that stay in the nearest cache.


class Block(NamedTuple):
    """G groups, one below the other. An idle lane has length 0. What kernels load as `Lanes` is held as floats."""

    bounds: Ints  # (G + 1,): the first row of each group, then the number of rows
    lengths: Floats  # (G, LANES): the rows of each piece, its overlap row included
    overlaps: Floats  # (G, LANES): 1 where a piece opens with an overlap row, else 0
    positions: Ints  # (G, LANES): the step of the flat data at each piece's first row
    pieces: Ints  # (G, LANES): the number of each piece

    @property
    def rows(self) -> int:
        """The rows of all its groups."""
        return int(self.bounds[-1])


class _PieceSpans(NamedTuple):
    """Some pieces, before they are put in groups. The fields mean what those of `Block` do."""

    lengths: Ints
    overlaps: Ints
    positions: Ints


class Layout:
    """The pieces, blocks and tasks for sequences of the given lengths. `piece_rows` overrides where to cut.

    The pieces of cut sequences are numbered first, in order, and fill the first blocks. An empty sequence has no piece.
    """

    blocks: list[Block]
    cut_blocks: range  # the blocks that hold the pieces of cut sequences
    whole_blocks: range  # the others
    cut_sequences: Ints  # the numbers of the sequences that are cut
    first_piece: Ints  # the first piece of each of those, and then `cut_pieces`
    cut_pieces: int  # how many pieces they make
    sequence_of: Ints  # the sequence of each piece
    block_rows: int  # the most rows in a block
    group_rows: int  # the most rows in a group

    def __init__(self, lengths: Ints, states: int, piece_rows: int | None = None) -> None:
        offsets = offsets_of(lengths)
        if piece_rows:
            longest_whole = piece_rows
        else:
            longest_whole, piece_rows = _cutting_rule(int(offsets[-1]), states)

        self.cut_sequences = np.flatnonzero(lengths > longest_whole)
        piece_counts = -(-lengths[self.cut_sequences] // piece_rows)
        self.first_piece = offsets_of(piece_counts)
        self.cut_pieces = int(self.first_piece[-1])
        sequence_of_cut = np.repeat(self.cut_sequences, piece_counts)
        cut = _cut_evenly(lengths[sequence_of_cut], offsets[sequence_of_cut], piece_counts, self.first_piece)

        whole_sequences = np.flatnonzero((lengths <= longest_whole) & (lengths > 0))
        whole = _PieceSpans(lengths[whole_sequences], np.zeros_like(whole_sequences), offsets[whole_sequences])
        self.sequence_of = np.concatenate([sequence_of_cut, whole_sequences])

        cut_blocks = _make_blocks(cut, states, first_number=0)
        self.blocks = cut_blocks + _make_blocks(whole, states, first_number=self.cut_pieces)
        self.cut_blocks = range(len(cut_blocks))
        self.whole_blocks = range(len(cut_blocks), len(self.blocks))
        self.block_rows = max((block.rows for block in self.blocks), default=0)
        # A block's first group is its longest.
        self.group_rows = max((int(block.bounds[1]) for block in self.blocks), default=0)

    @staticmethod
    def tasks(blocks: range) -> list[range]:
        """A range of blocks, dealt into runs of about one size."""
        count = min(len(blocks), _MOST_TASKS)
        tasks = []
        for task in range(count):
            start = len(blocks) * task // count
            stop = len(blocks) * (task + 1) // count
            tasks.append(blocks[start:stop])
        return tasks


def _cutting_rule(steps: int, states: int) -> tuple[int, int]:
    """The longest sequence that runs whole, and the rows of a piece of a longer one, for data of so many steps."""
    rows_in_memory = _GROUP_CELLS // (states * LANES)
    lane_share = steps / LANES

    # A slow chain takes most of a short piece to forget its start, so plenty of data is cut into longer ones: up to 16
    # times the usual, and less with more states.
    rows_to_fill_tasks = steps // (LANES * _MOST_TASKS)
    most_rows = _USUAL_PIECE_ROWS * max(16 // states, 1)
    preferred_rows = min(max(_USUAL_PIECE_ROWS, rows_to_fill_tasks), most_rows)
    # With two rows a state, a piece's transfer matrix is smaller than its scores.
    fewest_rows = max(_FEWEST_PIECE_ROWS, 2 * states)
    piece_rows = max(fewest_rows, min(preferred_rows, rows_in_memory, math.ceil(lane_share)))

    # Cutting costs up to one more forward pass for each state, a third of the usual work each. It pays once a sequence
    # is that much longer than a lane's share of the data.
    worth_cutting = int(lane_share * (1 + min(states, LANES) / 3))
    longest_whole = max(2 * _USUAL_PIECE_ROWS, piece_rows, min(rows_in_memory, worth_cutting))
    return longest_whole, piece_rows


def _cut_evenly(sequence_lengths: Ints, sequence_offsets: Ints, piece_counts: Ints, first_piece: Ints) -> _PieceSpans:
    """Cut sequence s into `piece_counts[s]` pieces. The first two arrays are of each piece's sequence."""
    rank = np.arange(first_piece[-1]) - np.repeat(first_piece[:-1], piece_counts)
    parts = np.repeat(piece_counts, piece_counts)
    overlaps = (rank > 0).astype(np.int64)
    start = sequence_lengths * rank // parts - overlaps
    stop = sequence_lengths * (rank + 1) // parts
    return _PieceSpans(stop - start, overlaps, sequence_offsets + start)


def _make_blocks(pieces: _PieceSpans, states: int, first_number: int) -> list[Block]:
    """Put pieces in groups, longest first, and the groups in blocks. They are numbered from `first_number`."""
    if len(pieces.lengths) == 0:
        return []
    order = np.argsort(-pieces.lengths, kind="stable")
    lengths = _in_groups(pieces.lengths[order], np.float64)
    overlaps = _in_groups(pieces.overlaps[order], np.float64)
    positions = _in_groups(pieces.positions[order], np.int64)
    numbers = _in_groups(first_number + order, np.int64)

    bounds = offsets_of(pieces.lengths[order[::LANES]])
    block_of_group = bounds[:-1] * (states * LANES) // _BLOCK_CELLS
    inner_edges = np.flatnonzero(np.diff(block_of_group)) + 1
    blocks = []
    for first, stop in pairwise([0, *inner_edges.tolist(), len(block_of_group)]):
        groups = slice(first, stop)
        block_bounds = bounds[first : stop + 1] - bounds[first]
        blocks.append(Block(block_bounds, lengths[groups], overlaps[groups], positions[groups], numbers[groups]))
    return blocks


def _in_groups(values: Ints, dtype: type) -> Array:
    """A value for each piece as (groups, LANES), with 0 in idle lanes."""
    groups = -(-len(values) // LANES)
    grouped: Array = np.zeros(groups * LANES, dtype)
    grouped[: len(values)] = values
    return grouped.reshape(groups, LANES)


@kernel
def pack(values: Floats, block: Block, out: Floats) -> None:
    """Copy flat (steps, width) `values` into a (rows, width, LANES) block, with NaN on overlap rows and padding."""
    for group in range(len(block.lengths)):
        top = block.bounds[group]
        rows = block.bounds[group + 1] - block.bounds[group]
        for start in range(0, rows, _ROWS_IN_A_TURN):
            for lane in range(LANES):
                position = block.positions[group, lane]
                length = int(block.lengths[group, lane])
                overlap = int(block.overlaps[group, lane])
                if out.shape[1] == 1 and overlap <= start and start + _ROWS_IN_A_TURN <= length:
                    _copy_turn(values[position + start :, 0], out[top + start :, 0, lane])
                    continue
                for t in range(start, min(start + _ROWS_IN_A_TURN, rows)):
                    if overlap <= t < length:
                        row = values[position + t]
                        for column in range(out.shape[1]):
                            out[top + t, column, lane] = row[column]
                    else:
                        for column in range(out.shape[1]):
                            out[top + t, column, lane] = math.nan


@kernel
def unpack(packed: Floats, block: Block, out: Array) -> None:
    """Copy the steps of a (rows, width, LANES) block into flat (steps, width) `out`. The narrower width counts."""
    for group in range(len(block.lengths)):
        top = block.bounds[group]
        rows = block.bounds[group + 1] - block.bounds[group]
        for start in range(0, rows, _ROWS_IN_A_TURN):
            for lane in range(LANES):
                position = block.positions[group, lane]
                length = int(block.lengths[group, lane])
                if out.shape[1] == 1 and block.overlaps[group, lane] <= start and start + _ROWS_IN_A_TURN <= length:
                    _copy_turn(packed[top + start :, 0, lane], out[position + start :, 0])
                    continue
                overlap = int(block.overlaps[group, lane])
                for t in range(max(start, overlap), min(start + _ROWS_IN_A_TURN, length)):
                    for column in range(min(out.shape[1], packed.shape[1])):
                        out[position + t, column] = packed[top + t, column, lane]


@inline
def _copy_turn(source: Array, target: Array) -> None:
    """The common case of a whole turn of one column, in a loop with no test in it."""
    for t in range(_ROWS_IN_A_TURN):
        target[t] = source[t]
