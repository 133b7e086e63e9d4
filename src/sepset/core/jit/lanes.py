"""`Lanes`: one float64 for each of `LANES` independent problems, held in vector registers.

A kernel written on `Lanes` reads like scalar code and runs on all lanes at once. Arithmetic and comparisons
work between two `Lanes`, or with a plain number. In memory, lanes are the last axis of a C-ordered array.

Numba's own vectoriser cannot keep a tile of accumulators in registers, which is what takes a small matrix
product to the processor's peak. So each operation here is lowered straight to one LLVM vector instruction.
Its Python body says what it means, and is what runs under NUMBA_DISABLE_JIT=1.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from sepset.core.arrays import Bools, Floats

# Two registers a value with AVX-512 or AVX2, so that four accumulators and their operands never spill.
LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8

Lanes: TypeAlias = Floats
Mask: TypeAlias = Bools
Folded: TypeAlias = Floats  # A running sum over all lanes, in half as many: one register.

_F = TypeVar("_F", bound=Callable[..., Any])
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_HALF = ir.VectorType(ir.DoubleType(), LANES // 2)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_LANES, _MASK, _FOLDED = _VectorType("Lanes"), _VectorType("Mask"), _VectorType("Folded")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, {_LANES: _DOUBLES, _MASK: _BITS, _FOLDED: _HALF}[vector_type])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, indices)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """LLVM operands for a call. Numbers are spread over the lanes; an array and the indices after it
    become the address of that row of lanes."""
    operands: list[Any] = []
    for position, (kind, value) in enumerate(zip(signature.args, values, strict=True)):
        if isinstance(kind, types.Array):
            given = zip(values[position + 1 :], signature.args[position + 1 :], strict=True)
            index = [context.cast(builder, *each, types.intp) for each in given]
            index.append(context.get_constant(types.intp, 0))
            array = context.make_array(kind)(context, builder, value)
            address = cgutils.get_item_pointer(context, builder, kind, array, index)
            return [*operands, builder.bitcast(address, _DOUBLES.as_pointer())]
        if isinstance(kind, types.Number):
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
            value = _shuffle(builder, first, [0] * LANES)
        operands.append(value)
    return operands


def _lowered(result: Any, emit: Callable[..., Any], *overloads: tuple[Any, ...]) -> Callable[[_F], _F]:
    """Compile calls of the decorated function as `emit(builder, *operands)`, of type `result`."""

    def register(function: _F) -> _F:
        class Template(AbstractTemplate):  # type: ignore[misc]
            key = function

            def generic(self, arguments: Any, keywords: Any) -> Any:
                if overloads and not any(isinstance(each, _VectorType) for each in arguments):
                    return None  # An operator on ordinary values is not ours.
                if any(isinstance(each, types.Array) and each.layout != "C" for each in arguments):
                    return None
                return result(*map(types.unliteral, arguments))

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *_operands(context, builder, signature, values))
            return context.get_dummy_value() if result == types.none else value

        infer_global(function, types.Function(Template))
        for argument_types in overloads or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *argument_types)(lower)
        return function

    return register


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # `contract` fuses a * b + c, and assumes nothing about infinities.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_NUMERIC = (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)
for _name in ("add", "sub", "mul", "truediv"):
    for _operator in (getattr(operator, _name), getattr(operator, "i" + _name)):
        _lowered(_LANES, _arithmetic("f" + _name[-3:]), *_NUMERIC)(_operator)
for _name, _symbol in {"lt": "<", "gt": ">", "le": "<=", "eq": "=="}.items():
    _lowered(_MASK, _comparison(_symbol), *_NUMERIC)(getattr(operator, _name))
_lowered(_MASK, ir.IRBuilder.and_, _NUMERIC[0])(operator.and_)


@_lowered(_LANES, lambda builder, value: value)
def spread(value: float) -> Lanes:
    """`value` in every lane."""
    return np.full(LANES, float(value))


@_lowered(_LANES, lambda builder, address: builder.load(address, align=8))
def load(array: Floats, *index: int) -> Lanes:
    """The lanes at `array[index]`."""
    return np.array(array[index])


@_lowered(types.none, lambda builder, value, address: builder.store(value, address, align=8))
def store(value: Lanes | float, array: Floats, *index: int) -> None:
    """Put `value` in the lanes at `array[index]`."""
    array[index] = value


def _emit_prefetch(builder: Any, address: Any) -> None:
    word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for line in range(LANES // 8):
        place = builder.gep(builder.bitcast(address, pointer), [word(64 * line)])
        builder.call(function, [place, word(0), word(3), word(1)])


@_lowered(types.none, _emit_prefetch)
def prefetch(array: Floats, *index: int) -> None:
    """Start bringing the lanes at `array[index]` into cache."""


@_lowered(_LANES, ir.IRBuilder.select)
def where(mask: Mask, if_true: Lanes | float, if_false: Lanes | float) -> Lanes:
    """Choose lane by lane. What is not chosen may be anything, NaN included."""
    return np.where(mask, if_true, if_false)


@_lowered(_LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def maximum(a: Lanes, b: Lanes | float) -> Lanes:
    """The larger of the two in each lane."""
    return np.where(a > b, a, b)


@_lowered(_LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def minimum(a: Lanes, b: Lanes | float) -> Lanes:
    """The smaller of the two in each lane."""
    return np.where(a < b, a, b)


def _emit_any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_lowered(types.boolean, _emit_any)
def any_lane(mask: Mask) -> bool:
    """Whether `mask` holds in at least one lane."""
    return bool(mask.any())


def _emit_sum(builder: Any, value: Any) -> Any:
    while half := value.type.count // 2:
        low, high = list(range(half)), list(range(half, 2 * half))
        value = builder.fadd(_shuffle(builder, value, low), _shuffle(builder, value, high))
    return builder.extract_element(value, ir.IntType(32)(0))


@_lowered(types.float64, _emit_sum)
def lane_sum(value: Lanes) -> float:
    """The sum over the lanes."""
    return float(value.sum())


@_lowered(_FOLDED, lambda builder: _HALF([0.0] * _HALF.count))
def folded_zero() -> Folded:
    return np.zeros(LANES // 2)


def _emit_fold(builder: Any, total: Any, a: Any, b: Any) -> Any:
    for half in (range(_HALF.count), range(_HALF.count, LANES)):
        product = _arithmetic("fmul")(builder, _shuffle(builder, a, list(half)), _shuffle(builder, b, list(half)))
        total = _arithmetic("fadd")(builder, total, product)
    return total


@_lowered(_FOLDED, _emit_fold)
def fold(total: Folded, a: Lanes, b: Lanes) -> Folded:
    """`total` with a * b added, for when only the `lane_sum` is wanted."""
    return np.asarray(total + (a * b).reshape(2, -1).sum(axis=0))


def _emit_power_of_two(builder: Any, n: Any) -> Any:
    # Adding 2^52 leaves an integer in the low bits of a double, from where it is shifted into the exponent.
    biased = builder.fadd(n, _DOUBLES([2.0**_MANTISSA_BITS + _EXPONENT_BIAS] * LANES))
    bits = builder.shl(builder.bitcast(biased, _WORDS), _WORDS([_MANTISSA_BITS] * LANES))
    return builder.bitcast(bits, _DOUBLES)


@_lowered(_LANES, _emit_power_of_two)
def power_of_two(n: Lanes) -> Lanes:
    """2^n, for whole n from -1022 to 1023."""
    return np.exp2(n)


def _emit_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _WORDS), _WORDS([_MANTISSA_BITS] * LANES))
    bits = builder.or_(biased, builder.bitcast(_DOUBLES([2.0**_MANTISSA_BITS] * LANES), _WORDS))
    offset = _DOUBLES([2.0**_MANTISSA_BITS + _EXPONENT_BIAS] * LANES)
    return builder.fsub(builder.bitcast(bits, _DOUBLES), offset)


@_lowered(_LANES, _emit_exponent)
def binary_exponent(x: Lanes) -> Lanes:
    """floor(log2 x), for positive normal x."""
    return np.frexp(x)[1] - 1.0
