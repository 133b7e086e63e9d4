"""How sequences are laid side by side in the vector lanes.

A *piece* is a sequence, or a stretch of one that is too long to run whole. `LANES` pieces of like length make
a *group*, which kernels step through together, one *row* a step. Groups are stacked into a *block* that fits
in cache, and blocks into *shards*, the unit of work for a thread. All of this depends on the data alone.

A piece that continues another opens with a *ghost* row: the other's last step again, without its score. The
transition between the two then lies inside the later piece, and a cut needs no arithmetic of its own.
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
_PIECE_ROWS = 1024
_SHORTEST_PIECE = 128
_SHARDS = 64


class Block(NamedTuple):
    """G groups, one below the other. An idle lane has length 0."""

    bounds: Ints  # (G + 1,): the first row of each group, then the number of rows
    lengths: Floats  # (G, LANES): rows of each piece, its ghost included
    ghosts: Floats  # (G, LANES): 1 where a piece opens with a ghost, else 0
    positions: Ints  # (G, LANES): the step of the flat data at each piece's first row
    pieces: Ints  # (G, LANES): the number of each piece

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])


class Layout:
    """The pieces, blocks and shards for sequences of the given lengths.

    The pieces of cut sequences are numbered first, in order, and fill blocks of their own. `piece_rows`
    overrides where to cut.
    """

    def __init__(self, lengths: Ints, states: int, piece_rows: int | None = None) -> None:
        self.lengths = lengths
        self.offsets = offsets_of(lengths)
        self.steps = int(self.offsets[-1])
        longest, piece_rows = (piece_rows, piece_rows) if piece_rows else _cutting_rule(self.steps, states)
        self.cut_sequences = np.flatnonzero(lengths > longest)
        whole = np.flatnonzero((lengths <= longest) & (lengths > 0))

        counts = -(-lengths[self.cut_sequences] // piece_rows)
        self.first_piece = offsets_of(counts)
        self.cut_pieces = int(self.first_piece[-1])
        owner = np.repeat(self.cut_sequences, counts)
        rank = np.arange(self.cut_pieces) - np.repeat(self.first_piece[:-1], counts)
        parts = np.repeat(counts, counts)
        ghost = (rank > 0).astype(np.int64)
        start = lengths[owner] * rank // parts - ghost
        stop = lengths[owner] * (rank + 1) // parts

        self.sequence_of = np.concatenate([owner, whole])
        cut = _blocks(0, stop - start, ghost, self.offsets[owner] + start, states)
        self.blocks = cut + _blocks(self.cut_pieces, lengths[whole], 0 * whole, self.offsets[whole], states)
        self.cut_blocks, self.whole_blocks = range(len(cut)), range(len(cut), len(self.blocks))
        self.block_rows = max((block.rows for block in self.blocks), default=0)
        self.group_rows = max((int(block.bounds[1]) for block in self.blocks), default=0)

    @staticmethod
    def shards(blocks: range) -> list[range]:
        """A range of blocks, dealt into runs."""
        count = min(len(blocks), _SHARDS)
        return [blocks[len(blocks) * n // count : len(blocks) * (n + 1) // count] for n in range(count)]


def _cutting_rule(steps: int, states: int) -> tuple[int, int]:
    """The longest sequence that runs whole, and the rows of a piece of a longer one.

    Cutting costs up to one more forward pass for each state, a third of the usual work each. It pays once a
    sequence is that much longer than a lane's share of the data. A piece has at least two rows a state, so
    that its transfer matrix is smaller than its scores.
    """
    in_memory = _GROUP_CELLS // (states * LANES)
    # A slow chain takes most of a short piece to forget its start, so plenty of data is cut into longer ones.
    usual = min(max(_PIECE_ROWS, steps // (LANES * _SHARDS)), _PIECE_ROWS * max(16 // states, 1))
    piece_rows = max(_SHORTEST_PIECE, 2 * states, min(usual, in_memory, math.ceil(steps / LANES)))
    worth_cutting = steps / LANES * (1 + min(states, LANES) / 3)
    return max(2 * _PIECE_ROWS, piece_rows, min(in_memory, int(worth_cutting))), piece_rows


def _blocks(first_piece: int, lengths: Ints, ghosts: Ints, positions: Ints, states: int) -> list[Block]:
    if not len(lengths):
        return []
    order = np.argsort(-lengths, kind="stable")

    def by_group(values: Ints, dtype: type) -> Array:
        grouped: Array = np.zeros(-(-len(order) // LANES) * LANES, dtype)
        grouped[: len(order)] = values
        return grouped.reshape(-1, LANES)

    fields = (
        by_group(lengths[order], np.float64),
        by_group(ghosts[order], np.float64),
        by_group(positions[order], np.int64),
        by_group(first_piece + order, np.int64),
    )
    bounds = offsets_of(lengths[order[::LANES]])
    block_of_group = bounds[:-1] * (states * LANES) // _BLOCK_CELLS
    edges = [0, *(np.flatnonzero(np.diff(block_of_group)) + 1).tolist(), len(block_of_group)]
    return [Block(bounds[a : b + 1] - bounds[a], *(each[a:b] for each in fields)) for a, b in pairwise(edges)]


@inline
def _copy(source: Array, target: Array) -> None:
    """A whole turn of one column, in a loop with no test in it."""
    for t in range(64):
        target[t] = source[t]


@kernel
def pack(values: Floats, block: Block, out: Floats) -> None:
    """Copy flat (steps, width) `values` into a (rows, width, LANES) block, with NaN at ghosts and padding."""
    for group in range(len(block.lengths)):
        top, rows = block.bounds[group], block.bounds[group + 1] - block.bounds[group]
        for start in range(0, rows, 64):  # Lanes take turns within rows that stay in the nearest cache.
            for lane in range(LANES):
                first, length = block.positions[group, lane], int(block.lengths[group, lane])
                ghost = int(block.ghosts[group, lane])
                if out.shape[1] == 1 and ghost <= start and start + 64 <= length:
                    _copy(values[first + start :, 0], out[top + start :, 0, lane])
                    continue
                for t in range(start, min(start + 64, rows)):
                    if ghost <= t < length:
                        row = values[first + t]
                        for column in range(out.shape[1]):
                            out[top + t, column, lane] = row[column]
                    else:
                        for column in range(out.shape[1]):
                            out[top + t, column, lane] = math.nan


@kernel
def unpack(packed: Floats, block: Block, out: Array) -> None:
    """Copy the real steps of a (rows, width, LANES) block into flat (steps, width) `out`."""
    for group in range(len(block.lengths)):
        top, rows = block.bounds[group], block.bounds[group + 1] - block.bounds[group]
        for start in range(0, rows, 64):
            for lane in range(LANES):
                first, length = block.positions[group, lane], int(block.lengths[group, lane])
                if out.shape[1] == 1 and block.ghosts[group, lane] <= start and start + 64 <= length:
                    _copy(packed[top + start :, 0, lane], out[first + start :, 0])
                    continue
                for t in range(max(start, int(block.ghosts[group, lane])), min(start + 64, length)):
                    for column in range(min(out.shape[1], packed.shape[1])):
                        out[first + t, column] = packed[top + t, column, lane]
