"""The one way in which sepset compiles a function.

Kernels release the GIL and run on `sepset.core.threads`. They get no fast-math flags, because those
assume that nothing is infinite, and log 0 = -inf is everywhere here.
"""

import hashlib
import logging
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_F = TypeVar("_F", bound=Callable[..., Any])


@cache
def _source_digest() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for path in [Path(__file__), *sorted((package / "engines").rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Entries:
    """A file for each compiled variant of a kernel. Numba numbers them in an index, so two first runs at once can give
    one number to two variants. It also watches only the kernel's own file, and would serve stale code after a callee
    elsewhere had changed."""

    def __init__(self, stem: Path, stamp: object) -> None:
        self._stem, self._stamp = stem, (stamp, numba.__version__)

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._path(key).open("rb") as stream:
            if pickle.load(stream) == (self._stamp, _source_digest()):
                stored, code = pickle.load(stream)
                return code if stored == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        draft = Path(f"{self._stem}.{secrets.token_hex(6)}.part")
        try:
            draft.write_bytes(pickle.dumps((self._stamp, _source_digest())) + dumps((key, code)))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _PackageCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Entries(Path(self.cache_path) / self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # A full disk costs only another compilation.
            super().save_overload(signature, code)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs each compilation, so that the command can say why it pauses."""

    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__.startswith("sepset."):
            logging.getLogger(__name__).debug("compiling %s", function.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compiled(function: _F, **options: bool) -> Any:
    return numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


def _cached(dispatcher: Any, function: _F) -> _F:
    # With no writable folder Numba raises; the kernel is then compiled anew in each process.
    with suppress(RuntimeError):
        dispatcher._cache = _PackageCache(function)
    return cast(_F, dispatcher)


def kernel(function: _F) -> _F:
    """Compile on first use and keep on disk. A kernel cannot allocate, so it counts no references."""
    return _cached(_compiled(function, _nrt=False), function)


def allocating_kernel(function: _F) -> _F:
    """A `kernel` that may create arrays."""
    return _cached(_compiled(function), function)


def _helper(dispatcher: Any) -> Any:
    """Numba would compile a helper again for each constant that it is called with."""
    if hasattr(dispatcher, "get_call_template"):
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(numba.types.unliteral, args)), kws)
    return dispatcher


def inline(function: _F) -> _F:
    """A small helper that is merged into the kernels that call it. Python cannot call it."""
    return cast(_F, _helper(_compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)))


def subroutine(function: _F) -> _F:
    """A larger helper that kernels call and Python cannot."""
    return cast(_F, _helper(_compiled(function, _nrt=False, no_cpython_wrapper=True)))
