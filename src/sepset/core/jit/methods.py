"""Methods on named tuples, for kernels: the way in which one algorithm serves several forms of its data.

A kernel is compiled once for each class of tuple that it is given, so a call of a method costs no more than that of an
`inline` helper. The kernel's module must import the classes, or its cache would miss an edit to them.
"""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, isfunction, signature
from typing import TypeVar

import numpy as np
from numba import types
from numba.extending import overload, overload_method

_Class = TypeVar("_Class", bound=type)
_Result = TypeVar("_Result")

_AS_INLINE = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_FOR_TYPING = {"_nrt": True, "no_cfunc_wrapper": True}  # Without counted references, no function may return a view.


def with_methods(named_tuple: _Class) -> _Class:
    """A class decorator: kernels may call the public methods of this `NamedTuple`, with no keywords.

    Methods of one name must have the same parameters in all such classes.
    """
    for name, member in vars(named_tuple).items():
        if isfunction(member) and not name.startswith("_"):
            _declare_method(name, tuple(signature(member).parameters))
    return named_tuple


@cache
def _declare_method(name: str, parameters: tuple[str, ...]) -> None:
    """Have Numba look a method of this name up in a tuple's own class."""

    def find(instance: types.BaseTuple, *arguments: types.Type) -> Callable[..., object] | None:
        return getattr(getattr(instance, "instance_class", None), name, None)

    vars(find)["__signature__"] = Signature([Parameter(each, Parameter.POSITIONAL_OR_KEYWORD) for each in parameters])
    # It is declared for all tuples, so that another named tuple's field of the same name is found first.
    overload_method(types.BaseTuple, name, jit_options=_AS_INLINE, strict=False)(find)


def for_arrays_or(for_tuples: Callable[..., _Result]) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """A decorator for a helper whose first argument is an array. Where that is a tuple, `for_tuples` runs instead.

    It is for the case in which one form of the data is a bare array, as Python passes that to a kernel soonest. Both
    functions are merged into their callers before those are typed, so they may return views.
    """

    def declare(for_arrays: Callable[..., _Result]) -> Callable[..., _Result]:
        def either(*arguments: object) -> _Result:
            return for_arrays(*arguments) if isinstance(arguments[0], np.ndarray) else for_tuples(*arguments)

        def find(*arguments: types.Type) -> Callable[..., _Result]:
            return for_arrays if isinstance(arguments[0], types.Array) else for_tuples

        vars(find)["__signature__"] = signature(for_arrays)
        overload(either, jit_options=_FOR_TYPING, strict=False, inline="always")(find)
        return either

    return declare
