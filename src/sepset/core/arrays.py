"""Array types, and the few array helpers that every layer needs."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

_ArrayT = TypeVar("_ArrayT", bound=Array)

UNIT_ROUNDOFF = 2.0**-53  # the greatest relative error in rounding a number to a double

_CACHE_LINE_BYTES = 64
_FLOAT_BYTES = 8
_FEW_COLUMNS = 6
_MANY_ROWS = 500
_INT64_LIMIT = 2**63


def frozen(array: _ArrayT) -> _ArrayT:
    """Make `array` read-only and return it."""
    array.setflags(write=False)
    return array


def are_finite(values: Floats) -> bool:
    """Whether all are. On a small array, counting takes a third of the time of `all`."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


@np.errstate(divide="ignore")
def log_of(weights: Floats) -> Floats:
    """The natural logarithm, with log 0 = -inf and no warning."""
    return np.log(weights)


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Where each run starts in a flat array, and then the total: (2, 3) -> (0, 2, 5)."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    if len(lengths) == 1:  # A sum takes longer than all the arithmetic on one short sequence.
        offsets[1] = lengths[0]
    else:
        np.cumsum(lengths, out=offsets[1:])
    return offsets


def aligned(cells: int) -> Floats:
    """An uninitialised vector of `cells` floats that starts on a cache line."""
    padded = np.empty(cells + _CACHE_LINE_BYTES // _FLOAT_BYTES)
    bytes_to_next_line = -padded.ctypes.data % _CACHE_LINE_BYTES
    start = bytes_to_next_line // _FLOAT_BYTES
    return padded[start : start + cells]


def copy_columns(source: Array, target: Array) -> None:
    """`target[:] = source`, for matrices. NumPy pays for each row, which is most of the time if those are short."""
    rows, columns = source.shape
    if columns > _FEW_COLUMNS or rows < _MANY_ROWS:
        target[:] = source
        return
    for column in range(columns):
        target[:, column] = source[:, column]


def distinct_rows(codes: Array) -> tuple[Ints, Ints]:
    """Group the equal rows of a matrix of small integers from -1 up.

    Returns the index of one row of each group, with the groups in sorted order, and the group of each row.
    A row is packed into one integer, a digit for each column, as `np.unique` along an axis is many times slower.
    """
    keys = np.zeros(len(codes), np.int64)
    key_range = 1
    largest_codes = codes.max(axis=0, initial=0).tolist()
    for column, largest in zip(codes.T, largest_codes, strict=True):
        base = largest + 2  # The digits run from -1 to `largest`.
        if key_range * base >= _INT64_LIMIT:
            # Another digit would overflow. The ranks of the keys sort as the keys do, and are small.
            _, keys = np.unique(keys, return_inverse=True)
            key_range = len(keys)
        keys *= base
        keys += column
        key_range *= base
    _, groups = np.unique(keys, return_inverse=True)
    representatives = np.empty(groups.max(initial=-1) + 1, np.int64)
    representatives[groups] = np.arange(len(groups))
    return representatives, groups
