"""The one way in which sepset compiles a function, and the only package that knows Numba's insides.

Kernels release the GIL and run on `sepset.core.threads`. They get no fast-math flags, because those
assume that nothing is infinite, and log 0 = -inf is everywhere here.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

from sepset.core.jit.cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs each compilation, so that the command can say why it pauses."""

    def on_start(self, compilation: event.Event) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__.startswith("sepset."):
            logging.getLogger(__name__).debug("compiling %s", function.__name__)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep on disk. A kernel cannot allocate, so it counts no references."""
    return _with_cache(_compiled(function, _nrt=False), function)


def allocating_kernel(function: _Function) -> _Function:
    """A `kernel` that may create arrays."""
    return _with_cache(_compiled(function), function)


def kernel_on_objects(function: _Function) -> _Function:
    """An `allocating_kernel` that keeps the GIL, so that it may read Python's objects; see `python_objects.py`."""
    return _with_cache(_compiled(function, nogil=False), function)


def inline(function: _Function) -> _Function:
    """A small helper that is merged into the kernels that call it. Python cannot call it."""
    dispatcher = _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)
    return cast(_Function, _without_literal_variants(dispatcher))


def spliced(function: _Function) -> _Function:
    """A helper that is pasted into its one caller. As any other, it would compile anew the kernels that it calls."""
    return cast(_Function, numba.njit(function, inline="always"))


def subroutine(function: _Function) -> _Function:
    """A larger helper that kernels call and Python cannot."""
    dispatcher = _compiled(function, _nrt=False, no_cpython_wrapper=True)
    return cast(_Function, _without_literal_variants(dispatcher))


def _compiled(function: Callable[..., Any], *, nogil: bool = True, **options: bool) -> Dispatcher:
    return numba.njit(function, nogil=nogil, error_model="numpy", no_cfunc_wrapper=True, **options)


def _with_cache(dispatcher: Dispatcher, function: _Function) -> _Function:
    dispatcher._cache = KernelCache(function)
    return cast(_Function, dispatcher)


def _without_literal_variants(dispatcher: Dispatcher) -> Dispatcher:
    """Numba would compile a helper again for each constant that it is called with."""
    if numba.config.DISABLE_JIT:
        return dispatcher
    resolve = dispatcher.get_call_template

    def resolve_plain_types(arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        return resolve(tuple(map(numba.types.unliteral, arguments)), keywords)

    dispatcher.get_call_template = resolve_plain_types
    return dispatcher
