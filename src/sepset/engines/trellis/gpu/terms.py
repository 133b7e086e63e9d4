"""The scores of a step, as a sum of terms that the passes compute as they go, and the statistics of those terms."""

from typing import NamedTuple, TypeAlias

import torch
import triton.language as tl
from torch import Tensor

from sepset.engines.trellis.gpu.logs import MINUS_INFINITY, finite_or_zero
from sepset.engines.trellis.gpu.pieces import Pieces, PieceTable
from sepset.engines.trellis.gpu.rows import Row, lanes_of, load_slots, load_tile, row_of, slot_cells, state_numbers
from sepset.engines.trellis.gpu.tiles import Tile
from sepset.engines.trellis.gpu.toolchain import Block, Blocks, Kernel, Pointer, device_function, kernel, launch

_MOST_ONE_HOT_GROUPS = 64
_SLOTS_IN_A_SORT = 1 << 16  # which bounds the copies that it makes


class Term(NamedTuple):
    """One term of the scores, such as the log density of some columns. It brings its own device functions.

    Its statistics are (groups, group_size, K): sums over the steps, of which a group is computed at a time.
    """

    score: Kernel  # score(term, row, tile) gives a tile
    data: Tensor  # (slots, width, interleave), unless `score` reads it in a way of its own
    width: tl.constexpr
    parameters: Tensor | None = None  # (any, K)
    summands: Kernel = None  # summands(term, row, group, gamma, tile) gives a tile for each sum of the group
    groups: tl.constexpr = tl.constexpr(0)
    group_size: tl.constexpr = tl.constexpr(0)
    # Whether each step adds just gamma, to the group that its data names.
    is_one_hot: tl.constexpr = tl.constexpr(False)


Terms: TypeAlias = tl.tuple  # of `Term`


def given_scores(scores: Tensor) -> Term:
    """Scores that are an array already: (steps, K), contiguous, of any floating type."""
    return Term(_score_given, scores, tl.constexpr(0))


def pinned_to(labels: Tensor) -> Term:
    """-inf against each step's label, where that is not -1. `labels` is one column, from `in_slots`."""
    return Term(_score_label, labels, tl.constexpr(1))


@device_function
def _score_given(term: Term, row: Row, tile: tl.constexpr) -> Block:
    return load_tile(term.data, row.steps, row.is_step, 0.0, tile)


@device_function
def _score_label(term: Term, row: Row, tile: tl.constexpr) -> Block:
    label = value_at(term, row, 0, tile)
    is_ruled_out = (label >= 0) & (label != state_numbers(tile).to(tl.float64))
    return tl.where(is_ruled_out, MINUS_INFINITY, 0.0).to(tl.float64)


@device_function
def value_at(term: Term, row: Row, column: Block, tile: tl.constexpr) -> Block:
    """One column of a term's data: (1, lanes). It is NaN, a blank, where there is no step."""
    return tl.load(slot_cells(term.data, row, column, term.width, tile), row.is_step, other=float("nan"))


@device_function
def parameter(term: Term, index: Block, tile: tl.constexpr) -> Block:
    """One row of a term's parameters: (height, 1)."""
    states = state_numbers(tile)
    return tl.load(term.parameters + index * tile.states + states, states < tile.states, other=0.0)


@device_function
def scores_at(terms: Terms, row: Row, tile: tl.constexpr) -> tuple[Block, Block]:
    """A row's scores less the largest of each lane, and that shift. They are 0 where there is no step.

    The shifts are summed apart from all else, so that a huge score costs the other steps no precision.
    """
    by_term = [term.score(term, row, tile) for term in terms]
    scores = by_term[0]
    for number in tl.static_range(1, len(by_term)):
        scores += by_term[number]
    scores = tl.where(state_numbers(tile) < tile.states, scores, MINUS_INFINITY)
    shift = finite_or_zero(tl.max(scores, 0, keep_dims=True))
    return scores - shift, shift


# Statistics. Each lane has sums of its own, which are added up once, when its program ends.


@device_function
def zero_tiles(count: tl.constexpr, tile: tl.constexpr) -> Blocks:
    """So many tiles of zeros."""
    tiles: Blocks = ()
    for _ in tl.static_range(count):
        tiles += (tl.zeros((tile.height, tile.lanes), tl.float64),)
    return tiles


@device_function
def add_statistics(sums: Blocks, terms: Terms, row: Row, gamma: Block, tile: tl.constexpr) -> Blocks:
    """`sums` with one more row, for all the groups of all the terms."""
    by_term = [_all_summands(term, row, gamma, tile) for term in terms]
    summands = ()
    for number in tl.static_range(len(by_term)):
        summands += by_term[number]
    return _added(sums, summands)


@device_function
def _all_summands(term: Term, row: Row, gamma: Block, tile: tl.constexpr) -> Blocks:
    summands = ()
    for group in tl.static_range(term.groups):
        summands += term.summands(term, row, group, gamma, tile)
    return summands


@device_function
def store_sums(partial_sums: Pointer, sums: Blocks, tile: tl.constexpr) -> None:
    """Add up the lanes, into this program's part of an array of shape (programs, len(sums), K)."""
    states = state_numbers(tile)
    first = tl.program_id(0).to(tl.int64) * len(sums)
    for number in tl.static_range(len(sums)):
        total = tl.sum(sums[number], 1, keep_dims=True)
        tl.store(partial_sums + (first + number) * tile.states + states, total, states < tile.states)


@device_function
def _added(sums: Blocks, summands: Blocks) -> Blocks:
    totals: Blocks = ()
    for number in tl.static_range(len(sums)):
        totals += (sums[number] + summands[number],)
    return totals


@kernel
def _sum_group(
    table: PieceTable, n_jobs: Block, term: Term, gamma: Pointer, partial_sums: Pointer, tile: tl.constexpr
) -> None:
    """Sum one group over some pieces. Successive programs read the same gamma, which they then find in the cache."""
    group = tl.program_id(0) % term.groups
    lanes = lanes_of(table, tl.program_id(0) // term.groups, n_jobs, 1, tile)
    sums = zero_tiles(term.group_size, tile)
    n_rows = tl.max(lanes.rows)
    t = tl.zeros_like(n_rows)
    while t < n_rows:
        row = row_of(lanes, t)
        sums = _added(sums, term.summands(term, row, group, load_slots(gamma, row, tile), tile))
        t += 1
    store_sums(partial_sums, sums, tile)


def statistics_of(term: Term, gamma: Tensor, pieces: Pieces, tile: Tile) -> Tensor:
    """A term's statistics, (groups x group_size, K), where the backward pass had too few registers to sum them."""
    if not is_summed_by_group(term.groups.value, term.is_one_hot.value):
        return _sum_by_sorting(term, gamma)
    programs = tile.programs(pieces.count)
    partial_sums = gamma.new_empty(programs, term.groups.value * term.group_size.value, tile.states)
    arguments = (pieces.table, pieces.count, term, gamma, partial_sums)
    launch(_sum_group, programs * term.groups.value, tile, pieces.device, *arguments)
    return partial_sums.sum(0)


def is_summed_by_group(groups: int, is_one_hot: bool) -> bool:
    """Whether `statistics_of` reads gamma once for each group, and keeps each program's sums apart."""
    return groups <= _MOST_ONE_HOT_GROUPS or not is_one_hot


def _sum_by_sorting(term: Term, gamma: Tensor) -> Tensor:
    """For a large alphabet. On a GPU, `index_put_` sorts its indices and adds in that order; `index_add_` does not."""
    sums = gamma.new_zeros(term.groups.value, gamma.shape[1])
    for first in range(0, len(gamma), _SLOTS_IN_A_SORT):
        slots = slice(first, first + _SLOTS_IN_A_SORT)
        groups = term.data[slots, 0]
        is_filled = ~groups.isnan()
        sums.index_put_((groups[is_filled].long(),), gamma[slots].transpose(1, 2)[is_filled], accumulate=True)
    return sums


@kernel
def _copy_to_slots(
    table: PieceTable, n_jobs: Block, by_step: Pointer, by_slot: Pointer, width: tl.constexpr, tile: tl.constexpr
) -> None:
    lanes = lanes_of(table, tl.program_id(0), n_jobs, 1, tile)
    n_rows = tl.max(lanes.rows)
    t = tl.zeros_like(n_rows)
    while t < n_rows:
        row = row_of(lanes, t)
        for column in range(width):
            values = tl.load(by_step + row.steps * width + column, row.is_step, other=float("nan"))
            tl.store(slot_cells(by_slot, row, column, width, tile), values, row.is_step)
        t += 1


def in_slots(by_step: Tensor, pieces: Pieces, tile: Tile) -> Tensor:
    """From (steps, width) to (slots, width, interleave), with NaN in the cells that stand for no step."""
    if tile.interleave == 1:
        return by_step[:, :, None]
    width = by_step.shape[1]
    by_slot = by_step.new_full((pieces.n_slots, width, tile.interleave), torch.nan)
    arguments = (pieces.table, pieces.count, by_step, by_slot, width)
    launch(_copy_to_slots, tile.programs(pieces.count), tile, pieces.device, *arguments)
    return by_slot
