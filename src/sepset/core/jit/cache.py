"""Compiled kernels on disk.

Numba's own cache has two faults. It watches only a kernel's own file, so it serves stale code after a callee elsewhere
has changed. And it numbers a kernel's variants in an index, so two first runs at once can give one number to two
variants. This cache has a file for each variant, stamped with all the source that the kernel's module imports.
"""

import hashlib
import pickle
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_SITE = Path(__file__).parents[3]  # the folder that holds the package
_IMPORT = re.compile(rb"^from (sepset[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _digest_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    """The hash of a source file, and the files of this package that it imports at its top."""
    source = path.read_bytes()
    imported = []
    for module, members in _IMPORT.findall(source):
        stem = _SITE.joinpath(*module.decode().split("."))
        if stem.is_dir():
            candidates = [stem / f"{member}.py" for member in ["__init__", *re.findall(r"\w+", members.decode())]]
            imported += [each for each in candidates if each.exists()]
        else:
            imported.append(stem.with_suffix(".py"))
    return hashlib.sha256(source).digest(), imported


@cache
def source_stamp(path: Path) -> str:
    """A hash of a source file and of all that it imports from this package, at any remove."""
    digests = {}
    waiting = [path]
    while waiting:
        current = waiting.pop()
        if current not in digests:
            digests[current], imported = _digest_and_imports(current)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


class _VariantFiles:
    """Stands in for Numba's `IndexDataCacheFile`. A key is a kernel's signature and the processor's features."""

    def __init__(self, stem: Path, function: Callable[..., Any]) -> None:
        self._stem = stem
        self._module = function.__module__
        self._source = Path(function.__code__.co_filename)

    def _stamp(self) -> tuple[str, str, str]:
        return numba.__version__, self._module, source_stamp(self._source)

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{variant}.nbc")

    def load(self, key: object) -> Any:
        """The compiled code; None if there is none, or it is stale or damaged."""
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._path(key).open("rb") as stream:
            if pickle.load(stream) == self._stamp():
                stored_key, code = pickle.load(stream)
                if stored_key == key:
                    return code
        return None

    def save(self, key: object, code: object) -> None:
        draft = Path(f"{self._stem}.{secrets.token_hex(6)}.part")
        try:
            draft.write_bytes(pickle.dumps(self._stamp()) + dumps((key, code)))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class KernelCache(NullCache):  # type: ignore[misc]
    """The disk cache of one kernel. Its folder is sought on first use, as most kernels that are imported never run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _on_disk(self) -> FunctionCache | None:
        """None if no folder can be written to. The kernel is then compiled anew in each process."""
        try:
            on_disk = FunctionCache(self._function)
        except RuntimeError:
            return None
        on_disk._cache_file = _VariantFiles(Path(on_disk.cache_path) / on_disk._impl.filename_base, self._function)
        return on_disk

    def load_overload(self, signature: object, context: BaseContext) -> Any:
        """Numba's own would first import all that it can compile, which takes longer than the rest of a small job."""
        if self._on_disk is None:
            return None
        # Our compiled code needs only the allocator. To hash strings it would need `numba.cpython.hashing` too.
        rtsys.initialize(context)
        return self._on_disk._load_overload(signature, context)

    def save_overload(self, signature: object, code: object) -> None:
        if self._on_disk is not None:
            with suppress(OSError):  # A full disk costs only another compilation.
                self._on_disk.save_overload(signature, code)
