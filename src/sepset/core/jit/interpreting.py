"""Running a kernel's own source as plain Python, for a job that is too small to be worth compiling.

    @interpretable(steps=lambda values, out: len(values))
    @kernel
    def double(values, out): ...

Inside `core.allowance.interpreting_small_jobs`, a call that finds no compiled code in memory is interpreted, with every
kernel that it calls, if the allowance covers its steps. The arithmetic is the same, and so are the results.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
from numba.core.dispatcher import Dispatcher

from sepset.core import allowance

_Function = TypeVar("_Function", bound=Callable[..., Any])


def interpretable(steps: Callable[..., float]) -> Callable[[_Function], _Function]:
    """Mark a kernel as one that may run uncompiled. `steps` takes its arguments, and estimates its turns of a loop."""

    def mark(kernel: _Function) -> _Function:
        if not isinstance(kernel, Dispatcher):  # Nothing is compiled under NUMBA_DISABLE_JIT=1.
            return kernel
        compile_for = kernel._compile_for_args
        in_python = cache(partial(interpreted, kernel))

        # Numba asks this only when it has no code for the arguments, so a compiled call pays nothing.
        def choose(*arguments: object) -> Any:
            return in_python() if allowance.spend(steps(*arguments)) else compile_for(*arguments)

        kernel._compile_for_args = choose
        return cast(_Function, kernel)

    return mark


def interpreted(kernel: _Function) -> _Function:
    """A kernel as a Python function, in which overflow and division by zero pass in silence as they do in a kernel."""
    return cast(_Function, np.errstate(all="ignore")(_in_python(kernel)))


def _in_python(kernel: Dispatcher) -> FunctionType:
    """A copy of the kernel's function, whose global names stand for such copies of the kernels that it calls."""
    function = kernel.py_func
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), Dispatcher):
            names[name] = _in_python(names[name])
    names["math"] = _COMPILED_MATH
    return FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)


def _log(value: float) -> float:
    if value > 0:
        return math.log(value)
    return -math.inf if value == 0 else math.nan


def _exp(value: float) -> float:
    try:
        return math.exp(value)
    except OverflowError:
        return math.inf


# Python's `math` raises an error where a kernel's gives an infinity.
_COMPILED_MATH = SimpleNamespace(**{**vars(math), "log": _log, "exp": _exp})
