"""`Lanes` that are computed as float64 and may be kept in fewer bits, for kernels that serve arrays of any width.

An array is float64, float32 or `BFLOAT16`. That last is the upper half of a float32: it has all its range, and 8 bits
of precision. NumPy has no such type, so its bits are kept as uint16. As in `lanes.py`, each Python body says what its
function means.
"""

import numpy as np
from llvmlite import ir
from numba import types

from sepset.core.arrays import Array, Floats
from sepset.core.jit.lanes import LANES, Lanes
from sepset.core.jit.lowering import LANES_TYPE, lowered

BFLOAT16 = np.uint16

_DROPPED_BITS = 16
_HALF_OF_DROPPED = 1 << (_DROPPED_BITS - 1)  # Adding this first rounds to the nearest.
_ALIGNMENT = 2  # bytes, which any of the types has

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_SINGLES = ir.VectorType(ir.FloatType(), LANES)
_BITS_OF_SINGLES = ir.VectorType(ir.IntType(32), LANES)
_BITS_OF_HALVES = ir.VectorType(ir.IntType(16), LANES)


def widened(kept: Array) -> Floats:
    """An array of any of the types, as float64."""
    if kept.dtype == BFLOAT16:
        kept = (kept.astype(np.uint32) << _DROPPED_BITS).view(np.float32)
    return kept.astype(np.float64)


def _emit_load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    value = builder.load(address, align=_ALIGNMENT)
    if value.type == _BITS_OF_HALVES:
        bits = builder.shl(builder.zext(value, _BITS_OF_SINGLES), _BITS_OF_SINGLES([_DROPPED_BITS] * LANES))
        value = builder.bitcast(bits, _SINGLES)
    if value.type == _SINGLES:
        value = builder.fpext(value, _DOUBLES)
    return value


def _emit_store(builder: ir.IRBuilder, value: ir.Value, address: ir.Value) -> None:
    kept_as = address.type.pointee
    if kept_as != _DOUBLES:
        value = builder.fptrunc(value, _SINGLES)
    if kept_as == _BITS_OF_HALVES:
        bits = builder.add(builder.bitcast(value, _BITS_OF_SINGLES), _BITS_OF_SINGLES([_HALF_OF_DROPPED] * LANES))
        value = builder.trunc(builder.lshr(bits, _BITS_OF_SINGLES([_DROPPED_BITS] * LANES)), _BITS_OF_HALVES)
    builder.store(value, address, align=_ALIGNMENT)


@lowered(LANES_TYPE, _emit_load)
def load_widened(kept: Array, *index: int) -> Lanes:
    """The lanes at `kept[index]`."""
    return widened(kept[index])


@lowered(types.none, _emit_store)
def store_narrowed(value: Lanes, kept: Array, *index: int) -> None:
    """Put `value`, rounded to the nearest number of the array's type, in the lanes at `kept[index]`."""
    if kept.dtype == BFLOAT16:
        kept[index] = (value.astype(np.float32).view(np.uint32) + _HALF_OF_DROPPED) >> _DROPPED_BITS
    else:
        kept[index] = value
