"""Methods on named tuples, for kernels: the way in which one algorithm serves several forms of its data.

A kernel is compiled once for each class of tuple that it is given, so a call of a method costs no more than that of an
`inline` helper. The kernel's module must import the classes, or its cache would miss an edit to them.
"""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, isfunction, signature
from typing import TypeVar

from numba import types
from numba.extending import overload_method

_Class = TypeVar("_Class", bound=type)

_AS_INLINE = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}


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
