"""Array types, and the few array helpers that every layer needs."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

_A = TypeVar("_A", bound=Array)


def frozen(array: _A) -> _A:
    """Make `array` read-only and return it."""
    array.flags.writeable = False
    return array


def log_of(weights: Floats) -> Floats:
    """The natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(weights)


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Where each run starts in a flat array, and then the total: (2, 3) -> (0, 2, 5)."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def aligned(cells: int) -> Floats:
    """Uninitialised memory that starts on a cache line."""
    raw = np.empty(cells + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + cells]
