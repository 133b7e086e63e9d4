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


def distinct_rows(codes: Array) -> tuple[Ints, Ints]:
    """One row of each kind in a matrix of small integers from -1 up, in sorted order, and each row's kind.

    Columns are packed into one number a row, as `np.unique` along an axis is many times slower.
    """
    keys, span = np.zeros(len(codes), np.int64), 1
    for column, largest in zip(codes.T, codes.max(axis=0, initial=0).tolist(), strict=True):
        if span * (largest + 2) >= 2**63:
            keys, span = np.unique(keys, return_inverse=True)[1], len(keys)
        keys *= largest + 2
        keys += column
        span *= largest + 2
    kinds = np.unique(keys, return_inverse=True)[1]
    chosen = np.empty(kinds.max(initial=-1) + 1, np.int64)
    chosen[kinds] = np.arange(len(kinds))
    return chosen, kinds
