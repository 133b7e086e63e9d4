"""Between the lanes and the rows of a table, where each lane has a row of its own.

A processor's gather instruction fetches one number at a time. Here each lane reads four neighbours of its row at once,
and those are transposed in registers, which is several times faster.

`table` is (any, width), `rows` is (LANES,) and `lanes` is (width, LANES). All are C-ordered.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES

TILE = 4  # columns that are transposed together. Any that are left over go one number at a time.

_TileEmitter: TypeAlias = Callable[[ir.IRBuilder, list[ir.Value], list[ir.Value]], None]

_DOUBLE_BYTES = 8
_OF_A_ROW = ir.VectorType(ir.DoubleType(), TILE)
_OF_A_COLUMN = ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = np.arange(LANES)
IS_COMPILED = not numba.config.DISABLE_JIT  # `interpreting.py` makes it false in its copies of these functions.


@inline
def gather_rows(table: Floats, rows: Ints, lanes: Floats) -> None:
    """lanes[c, lane] = table[rows[lane], c], for each column that `lanes` has."""
    tiles = len(lanes) // TILE if IS_COMPILED else 0
    for tile in range(tiles):
        _gather_tile(table, rows, TILE * tile, lanes, TILE * tile)
    for column in range(TILE * tiles, len(lanes)):
        for lane in range(LANES):
            lanes[column, lane] = table[numba.uint64(rows[lane]), column]


@inline
def add_to_rows(table: Floats, rows: Ints, lanes: Floats) -> None:
    """table[rows[lane], c] += lanes[c, lane], for each column that `lanes` has. Lanes may share a row."""
    tiles = len(lanes) // TILE if IS_COMPILED else 0
    for tile in range(tiles):
        _add_tile(table, rows, TILE * tile, lanes, TILE * tile)
    for column in range(TILE * tiles, len(lanes)):
        for lane in range(LANES):
            table[numba.uint64(rows[lane]), column] += lanes[column, lane]


@inline
def scatter_rows(lanes: Floats, table: Floats, first: int) -> None:
    """table[lane, first + c] = lanes[c, lane]. Whole tiles are copied, so both must have room for the last."""
    tiles = -(-len(lanes) // TILE) if IS_COMPILED else 0
    for tile in range(tiles):
        _store_tile(table, _LANE_NUMBERS, first + TILE * tile, lanes, TILE * tile)
    for column in range(TILE * tiles, len(lanes)):
        for lane in range(LANES):
            table[lane, first + column] = lanes[column, lane]


def _on_a_tile(emit: _TileEmitter) -> Callable[[Floats, Ints, int, Floats, int], None]:
    """A function of (table, rows, first column there, lanes, first column there), which compiles to `emit`.

    That is given the tile's address in each lane's row, and the address of each of its columns in `lanes`.
    """

    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]) -> None:
        def address(argument: int, *indices: ir.Value) -> ir.Value:
            array_type = signature.args[argument]
            array = context.make_array(array_type)(context, builder, values[argument])
            return cgutils.get_item_pointer(context, builder, array_type, array, indices)

        _, _, in_table, _, first_column = values
        number = first_column.type
        in_rows = []
        for lane in range(LANES):
            row = builder.load(address(1, number(lane)))
            in_rows.append(builder.bitcast(address(0, row, in_table), _OF_A_ROW.as_pointer()))
        in_lanes = []
        for offset in range(TILE):
            column = builder.add(first_column, number(offset))
            in_lanes.append(builder.bitcast(address(3, column, number(0)), _OF_A_COLUMN.as_pointer()))
        emit(builder, in_rows, in_lanes)

    def declare(
        context: object,
        table: types.Array,
        rows: types.Array,
        in_table: types.Type,
        lanes: types.Array,
        first: types.Type,
    ) -> tuple[Signature, Callable[..., None]] | None:
        if table.layout != "C" or lanes.layout != "C":
            return None
        return types.none(table, rows, types.intp, lanes, types.intp), lower

    compiled: Callable[[Floats, Ints, int, Floats, int], None] = intrinsic(declare)
    return compiled


@_on_a_tile
def _gather_tile(builder: ir.IRBuilder, in_rows: list[ir.Value], in_lanes: list[ir.Value]) -> None:
    of_rows = [builder.load(address, align=_DOUBLE_BYTES) for address in in_rows]
    squares = [_joined(builder, of_rows[first::TILE]) for first in range(TILE)]
    for column, address in zip(_transposed(builder, squares), in_lanes, strict=True):
        builder.store(column, address, align=_DOUBLE_BYTES)


@_on_a_tile
def _add_tile(builder: ir.IRBuilder, in_rows: list[ir.Value], in_lanes: list[ir.Value]) -> None:
    for addend, address in zip(_as_rows(builder, in_lanes), in_rows, strict=True):
        total = builder.fadd(builder.load(address, align=_DOUBLE_BYTES), addend)
        builder.store(total, address, align=_DOUBLE_BYTES)


@_on_a_tile
def _store_tile(builder: ir.IRBuilder, in_rows: list[ir.Value], in_lanes: list[ir.Value]) -> None:
    for row, address in zip(_as_rows(builder, in_lanes), in_rows, strict=True):
        builder.store(row, address, align=_DOUBLE_BYTES)


def _as_rows(builder: ir.IRBuilder, in_lanes: list[ir.Value]) -> list[ir.Value]:
    """Load a tile's columns, and give each lane's row of it."""
    squares = _transposed(builder, [builder.load(address, align=_DOUBLE_BYTES) for address in in_lanes])
    rows = []
    for first in range(0, LANES, TILE):
        rows += [_shuffled(builder, vector, vector, range(first, first + TILE)) for vector in squares]
    return rows


def _shuffled(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, places: Sequence[int]) -> ir.Value:
    """The numbers at these places of a and b, laid end to end."""
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places)))


def _joined(builder: ir.IRBuilder, vectors: list[ir.Value]) -> ir.Value:
    """The vectors end to end. Their number is a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    left = _joined(builder, vectors[:half])
    return _shuffled(builder, left, _joined(builder, vectors[half:]), range(2 * left.type.count))


def _transposed(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """Four vectors, one below the other, make a row of 4 x 4 squares. This transposes each square."""

    def mixed(a: ir.Value, b: ir.Value, places: Sequence[int]) -> ir.Value:
        return _shuffled(builder, a, b, [first + place for first in range(0, LANES, TILE) for place in places])

    evens = (0, LANES, 2, LANES + 2)
    odds = (1, LANES + 1, 3, LANES + 3)
    top = [mixed(vectors[0], vectors[1], places) for places in (evens, odds)]
    bottom = [mixed(vectors[2], vectors[3], places) for places in (evens, odds)]
    left_halves = (0, 1, LANES, LANES + 1)
    right_halves = (2, 3, LANES + 2, LANES + 3)
    return [mixed(top[parity], bottom[parity], places) for places in (left_halves, right_halves) for parity in (0, 1)]
