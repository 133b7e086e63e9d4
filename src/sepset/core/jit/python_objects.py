"""Reading Python's lists, dicts, strings and numbers from inside a kernel.

To hand a kernel a million short strings as arrays would take longer than all that it does with them. So it is given
the `id` of their list, which is its address, and reads them through the functions of Python's stable C interface:

    @kernel_on_objects
    def total_size(strings):
        total = 0
        for i in range(size_of(strings)):
            total += size_of(list_item(strings, i))
        return total

Such a kernel keeps the GIL, so no other thread can change what it reads, and it owns no reference. The caller must
hold the outermost object until the kernel returns. Nothing here checks a type: ask `type_of` before reading an object.
Under NUMBA_DISABLE_JIT=1 the same C functions are called through ctypes.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from sepset.core.jit import inline

WORD_BYTES = 8

_EQUAL = 2  # Py_EQ
_TYPE_OFFSET = object.__basicsize__ - WORD_BYTES  # An object's type is the last field of its header.
_WORD = ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()

# The C types of the interface. A kernel sees a double as a float, and any other as an integer.
_LLVM_TYPES = {
    "address": _POINTER,
    "size": _WORD,
    "int": ir.IntType(32),
    "double": ir.DoubleType(),
    "void": ir.VoidType(),
}
_CTYPES: dict[str, Any] = {
    "address": ctypes.c_ssize_t,
    "size": ctypes.c_ssize_t,
    "int": ctypes.c_int,
    "double": ctypes.c_double,
}

_Emitter = Callable[[BaseContext, ir.IRBuilder, list[ir.Value]], ir.Value]


def _on_integers(name: str, result: types.Type, emit: _Emitter) -> Any:
    """A function for kernels, whose arguments are all integers, and which compiles to what `emit` builds."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> ir.Value:
        return emit(context, builder, cgutils.unpack_tuple(builder, values[0]))

    def declare(typing_context: object, *arguments: types.Type) -> tuple[Signature, object]:
        return result(types.StarArgTuple.from_types([types.int64] * len(arguments))), generate

    declare.__name__ = name
    return intrinsic(declare)


def _c_function(name: str, result: str, *parameters: str) -> Any:
    """A function of Python's C interface, for kernels to call."""
    if numba.config.DISABLE_JIT:
        prototype = ctypes.PYFUNCTYPE(_CTYPES.get(result), *(_CTYPES[parameter] for parameter in parameters))
        return _leaving_no_error(prototype((name, ctypes.pythonapi)), failure=math.inf if result == "double" else 0)

    def emit(context: BaseContext, builder: ir.IRBuilder, values: list[ir.Value]) -> ir.Value:
        signature = ir.FunctionType(_LLVM_TYPES[result], [_LLVM_TYPES[parameter] for parameter in parameters])
        operands = []
        for value, parameter in zip(values, parameters, strict=True):
            if parameter == "address":
                operands.append(builder.inttoptr(value, _POINTER))
            else:
                operands.append(builder.trunc(value, _LLVM_TYPES[parameter]))  # At full width, it stays as it is.
        returned = builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)
        if result == "address":
            return builder.ptrtoint(returned, _WORD)
        if result == "int":
            return builder.sext(returned, _WORD)
        return _WORD(0) if result == "void" else returned

    return _on_integers(name, types.float64 if result == "double" else types.int64, emit)


def _leaving_no_error(function: Callable[..., Any], failure: float) -> Callable[..., Any]:
    """ctypes raises the error of a C function that fails, where a kernel sees only what it returns."""

    def call(*arguments: int) -> Any:
        try:
            return function(*map(int, arguments))
        except (UnicodeError, OverflowError):
            return failure

    return call


def _word_reader() -> Any:
    """A function that gives the 64-bit integer at an address."""
    if numba.config.DISABLE_JIT:
        return lambda address: ctypes.c_int64.from_address(int(address)).value

    def emit(context: BaseContext, builder: ir.IRBuilder, values: list[ir.Value]) -> ir.Value:
        return builder.load(builder.inttoptr(values[0], _WORD.as_pointer()))

    return _on_integers("word_at", types.int64, emit)


def _built_in(symbol: str, value: object) -> Any:
    """A function that gives the address of a built-in object. That differs from run to run, so it is no constant."""
    if numba.config.DISABLE_JIT:
        return lambda: id(value)

    def emit(context: BaseContext, builder: ir.IRBuilder, values: list[ir.Value]) -> ir.Value:
        return builder.ptrtoint(context.get_python_api(builder).get_c_object(symbol), _WORD)

    return _on_integers(symbol, types.int64, emit)


word_at = _word_reader()

list_type = _built_in("PyList_Type", list)
tuple_type = _built_in("PyTuple_Type", tuple)
dict_type = _built_in("PyDict_Type", dict)
str_type = _built_in("PyUnicode_Type", str)
float_type = _built_in("PyFloat_Type", float)
int_type = _built_in("PyLong_Type", int)
_none = _built_in("_Py_NoneStruct", None)

size_of = _c_function("PyObject_Size", "size", "address")
list_item = _c_function("PyList_GetItem", "address", "address", "size")
tuple_item = _c_function("PyTuple_GetItem", "address", "address", "size")
# It takes a dict and the addresses of three words: a position that starts at 0, and where to write a key and a value.
next_in_dict = _c_function("PyDict_Next", "int", "address", "address", "address", "address")
# These two run no Python code, and cannot fail, on objects that are just a str, an int, a float or None.
hash_of = _c_function("PyObject_Hash", "size", "address")
_compare = _c_function("PyObject_RichCompareBool", "int", "address", "address", "int")

_compare_strings = _c_function("PyUnicode_Compare", "int", "address", "address")
_is_subtype = _c_function("PyType_IsSubtype", "int", "address", "address")
_utf8 = _c_function("PyUnicode_AsUTF8AndSize", "address", "address", "address")
_float_as_double = _c_function("PyFloat_AsDouble", "double", "address")
_int_as_double = _c_function("PyLong_AsDouble", "double", "address")
_error_occurred = _c_function("PyErr_Occurred", "address")
_clear_error = _c_function("PyErr_Clear", "void")


@inline
def type_of(value: int) -> int:
    """`type(value)`."""
    return int(word_at(value + _TYPE_OFFSET))


@inline
def is_instance(value: int, of_type: int) -> bool:
    """`isinstance(value, of_type)`, for a built-in type."""
    return type_of(value) == of_type or _is_subtype(type_of(value), of_type) != 0


@inline
def utf8_of(string: int, size_address: int) -> int:
    """The address of a string's UTF-8, whose size is written to a word; 0 if it has a lone surrogate, and so none.

    The text ends with a zero byte. If it starts on a word, `word_at` may read every word up to the one with that byte.
    From Python 3.12 on, a single Latin letter with an accent may not, and is read by `byte_at`.
    """
    address = _utf8(string, size_address)
    if address == 0:
        _clear_error()
    return int(address)


@inline
def byte_at(address: int) -> int:
    """The byte at any address, from the word that holds it."""
    place = address % WORD_BYTES
    return int(word_at(address - place) >> 8 * place) & 0xFF


@inline
def is_none(value: int) -> bool:
    """`value is None`."""
    return bool(value == _none())


@inline
def is_plain(value: int) -> bool:
    """Whether an object is just a str, an int, a float or None."""
    kind = type_of(value)
    return kind == str_type() or kind == int_type() or kind == float_type() or is_none(value)


@inline
def are_same(first: int, second: int) -> bool:
    """`first is second or first == second`, for objects that are plain."""
    if first == second:
        return True
    if type_of(first) == str_type() and type_of(second) == str_type():
        return bool(_compare_strings(first, second) == 0)
    return bool(_compare(first, second, _EQUAL) == 1)


@inline
def read_number(value: int) -> tuple[bool, float]:
    """Whether an object is a float, an int or a bool, and its value. An int that no float can hold gives inf."""
    if is_instance(value, float_type()):
        return True, _float_as_double(value)
    if not is_instance(value, int_type()):
        return False, 0.0
    number = _int_as_double(value)
    if number == -1.0 and _error_occurred() != 0:
        _clear_error()
        return True, math.inf
    return True, number
