"""Running a kernel's own source as plain Python, for a job that is too small to be worth compiling.

    @interpretable(steps=lambda values, out: len(values))
    @kernel
    def double(values, out): ...

Inside `core.allowance.interpreting_small_jobs`, a call that finds no compiled code in memory is interpreted, with every
kernel that it calls, if the allowance covers its steps. The results are the same but for rounding.
"""

import math
from collections.abc import Callable, Collection
from functools import cache, partial
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
from numba.core.dispatcher import Dispatcher

from sepset.core import allowance

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What NumPy takes over the few operations that a kernel does on one (rows, LANES) array.
_STEPS_PER_ARRAY = 20
_CELLS_PER_STEP = 100


def interpretable(steps: Callable[..., float]) -> Callable[[_Function], _Function]:
    """Mark a kernel as one that may run uncompiled. `steps` takes its arguments, and estimates its turns of a loop."""
    return lambda kernel: _marked(kernel, steps, interpreted)


def interpretable_as_arrays(kernel: _Function) -> _Function:
    """`interpretable`, for a kernel that treats every row of its (..., rows, LANES) arrays alike.

    Python takes all the rows as one, so each operation on `Lanes` is one call of NumPy. The kernel must keep a sum by
    `total = total + value`, as `+=` cannot widen it. Such a sum is taken in another order than when it is compiled.
    """
    return _marked(kernel, _steps_as_arrays, _interpreted_as_arrays)


def _marked(kernel: _Function, steps: Callable[..., float], interpret: Callable[[_Function], object]) -> _Function:
    if not isinstance(kernel, Dispatcher):  # Nothing is compiled under NUMBA_DISABLE_JIT=1.
        return kernel
    compile_for = kernel._compile_for_args
    in_python = cache(partial(interpret, kernel))

    # Numba asks this only when it has no code for the arguments, so a compiled call pays nothing.
    def choose(*arguments: object) -> Any:
        return in_python() if allowance.spend(steps(*arguments)) else compile_for(*arguments)

    kernel._compile_for_args = choose
    return cast(_Function, kernel)


def _steps_as_arrays(*arguments: object) -> float:
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray) and argument.ndim >= 2]
    return sum(math.prod(array.shape[:-2]) * _STEPS_PER_ARRAY + array.size / _CELLS_PER_STEP for array in arrays)


def _interpreted_as_arrays(kernel: Callable[..., object]) -> Callable[..., object]:
    function = interpreted(kernel)
    return lambda *arguments: function(*map(_with_one_row, arguments))


def _with_one_row(argument: object) -> object:
    if isinstance(argument, tuple):
        return tuple(map(_with_one_row, argument))
    if isinstance(argument, np.ndarray) and argument.ndim >= 2:
        return argument[..., None, :, :]
    return argument


def interpreted(kernel: _Function) -> _Function:
    """A kernel as a Python function, in which overflow and division by zero pass in silence as they do in a kernel."""
    return cast(_Function, np.errstate(all="ignore")(_in_python(kernel, {})))


def _in_python(kernel: Dispatcher, copies: dict[Dispatcher, FunctionType]) -> FunctionType:
    """A copy of the kernel's function, whose global names stand for such `copies` of the kernels that it calls."""
    if kernel not in copies:
        function = kernel.py_func
        code = function.__code__
        names = function.__globals__ | {"math": _COMPILED_MATH, "IS_COMPILED": False}
        copies[kernel] = FunctionType(code, names, function.__name__, function.__defaults__, function.__closure__)
        _replace_kernels(names, code.co_names, copies)
    return copies[kernel]


def _replace_kernels(names: dict[str, Any], used: Collection[str], copies: dict[Dispatcher, FunctionType]) -> None:
    """Put copies in place of the kernels that are used, whether by name or through a module, as in `wide.log(x)`."""
    for name in used:
        value = names.get(name)
        if isinstance(value, Dispatcher):
            names[name] = _in_python(value, copies)
        elif isinstance(value, ModuleType) and value.__name__.startswith("sepset."):
            names[name] = SimpleNamespace(**vars(value))
            _replace_kernels(vars(names[name]), used, copies)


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
_COMPILED_MATH = SimpleNamespace(**{**vars(math), "log": _log, "exp": _exp, "sqrt": np.sqrt})
