"""`Line`: the eight float64 of one cache line, held in vector registers.

`Lanes` suit work that can fill them. A table whose short rows are read in no order is limited by the cache lines that
it touches, so its rows are padded only to whole lines. As in `lanes.py`, each Python body says what its function means.
"""

from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from sepset.core.arrays import Array, Floats
from sepset.core.jit.lowering import emit_load, emit_prefetch, emit_store, lowered

LINE = 8

Line: TypeAlias = Floats

_VECTOR = ir.VectorType(ir.DoubleType(), LINE)


class _LineType(types.Type):  # type: ignore[misc]
    """Numba's type for a `Line`."""


@register_model(_LineType)
class _LineModel(models.PrimitiveModel):  # type: ignore[misc]
    """Tells Numba that a `Line` is one LLVM vector."""

    def __init__(self, manager: DataModelManager, line_type: _LineType) -> None:
        super().__init__(manager, line_type, _VECTOR)


_LINE_TYPE = _LineType("Line")


def _emit_zero(builder: ir.IRBuilder) -> ir.Value:
    return _VECTOR([0.0] * LINE)


def _emit_load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return emit_load(builder, builder.bitcast(address, _VECTOR.as_pointer()))


def _emit_store(builder: ir.IRBuilder, value: ir.Value, address: ir.Value) -> None:
    emit_store(builder, value, builder.bitcast(address, _VECTOR.as_pointer()))


def _emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    emit_prefetch(builder, address, LINE)


def _emit_add(builder: ir.IRBuilder, total: ir.Value, line: ir.Value, factor: ir.Value) -> ir.Value:
    """The factor comes spread over `Lanes`, of which the first are taken."""
    first_lanes = ir.VectorType(ir.IntType(32), LINE)(list(range(LINE)))
    product = builder.fmul(line, builder.shuffle_vector(factor, factor, first_lanes), flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


@lowered(_LINE_TYPE, _emit_zero)
def zero_line() -> Line:
    """A line of zeros."""
    return np.zeros(LINE)


@lowered(_LINE_TYPE, _emit_load)
def load_line(array: Floats, *index: int) -> Line:
    """The `LINE` cells along the last axis from `array[index]` on, for an index on every axis."""
    return np.array(array[index[:-1]][index[-1] : index[-1] + LINE])


@lowered(types.none, _emit_store)
def store_line(value: Line, array: Floats, *index: int) -> None:
    """Put `value` in the cells that `load_line` reads."""
    array[index[:-1]][index[-1] : index[-1] + LINE] = value


@lowered(types.none, _emit_prefetch)
def prefetch_line(array: Array, *index: int) -> None:
    """Start bringing the cells that `load_line` reads into cache."""


@lowered(_LINE_TYPE, _emit_add)
def add_line(total: Line, line: Line, factor: float) -> Line:
    """total + line * factor."""
    return total + line * factor
