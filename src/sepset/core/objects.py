"""The boundary that users' Python objects pass to become arrays, so that each form means the same to every model.

There are two ways in. Data goes through `as_array`, where a masked entry is missing. Parameters go through
`as_doubles`, where it is refused. Both pass a plain array at once. `core.frames` reads the columns of tables into the
same arrays, and `core.labels` puts labelled input in order first.

Nothing here imports pandas, SciPy or `numpy.ma`: until the user has, no object can be one of theirs.
"""

import struct
import sys
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard, cast

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError, TooLarge

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array, sparray

Index: TypeAlias = "pd.Index"  # of a pandas series or frame. Where data may have come from elsewhere, it may be None.

_LISTS = (list, tuple)
_PACKED_AS: dict[object, tuple[str, type]] = {float: ("d", np.float64), int: ("q", np.int64)}
_MOST_DENSE_CELLS = 500_000_000  # of a sparse matrix that is given where a dense one is needed: 4 GB


class Dimensioned(Protocol):
    """The part of an xarray `DataArray` that is used here."""

    dims: tuple[Any, ...]
    coords: Mapping[Any, Any]

    def __array__(self) -> Array: ...


# Telling objects apart


def is_masked_array(value: object) -> TypeGuard["np.ma.MaskedArray[Any, Any]"]:
    """Whether it is a masked array, or the constant `numpy.ma.masked`."""
    masked = sys.modules.get("numpy.ma")
    return masked is not None and isinstance(value, masked.MaskedArray)


def is_sparse(value: object) -> bool:
    """Whether it is a SciPy sparse matrix or array."""
    return hasattr(type(value), "tocsr")


def pandas_index(value: object) -> Index:
    """The index of a pandas series or frame; None for anything else."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame)):
        return value.index
    return None


def is_default_index(index: Index) -> bool:
    """Whether a pandas index is the 0, 1, ... that pandas gives when no one asks for labels."""
    is_range = type(index).__name__ == "RangeIndex"
    return bool(is_range and index.name is None and index.start == 0 and index.step == 1)


def is_interval(value: object) -> bool:
    """Whether it is a pandas interval, such as `pandas.cut` makes. One is named as it prints."""
    return type(value).__name__ == "Interval"


def has_dimensions(value: object) -> TypeGuard[Dimensioned]:
    """Whether it is an array with named dimensions and coordinates along them, as xarray's are."""
    return hasattr(value, "dims") and hasattr(value, "coords") and hasattr(value, "__array__")


def plain_value(value: object) -> Any:
    """A NumPy or Arrow scalar, or an array with no axes, as a Python value; None if it is masked.

    Dates stay NumPy's, as Python has no type for their nanoseconds. Anything else comes back as it is.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.ndim or value.dtype.kind in "mM":
            return value
        plain = value.tolist()
        return plain.decode("utf-8", "replace") if isinstance(plain, bytes) else plain
    if hasattr(value, "as_py"):
        return value.as_py()
    if has_dimensions(value) and not value.dims:
        return np.asarray(value).tolist()
    return value


# Sparse matrices


def sparse_doubles(matrix: "sparray") -> "csr_array":
    """A copy of a sparse matrix in doubles and compressed rows, with each entry stored once.

    The entries are widened first. SciPy's own conversions add repeated ones in their narrow type, which wraps.
    """
    from scipy import sparse

    if matrix.dtype.kind == "c":
        raise InputError(f"a sparse matrix must hold real numbers, not {matrix.dtype}")
    if matrix.format == "csr":
        parts = (matrix.data.astype(np.float64), matrix.indices.copy(), matrix.indptr.copy())
        widened = sparse.csr_array(parts, shape=matrix.shape)
        widened.sum_duplicates()
        return widened
    entries = matrix.tocoo()
    return sparse.csr_array((entries.data.astype(np.float64), entries.coords), shape=matrix.shape)


class SparseRows:
    """SciPy sparse matrices, one above the other, as the steps of a sequence: a row is a step.

    It has just enough of an array's interface to stand in for one in `Sequences`.
    """

    ndim = 2
    dtype = np.dtype(np.float64)

    def __init__(self, *matrices: object) -> None:
        from scipy import sparse

        blocks = [sparse_doubles(matrix) for matrix in matrices]
        is_whole = len(blocks) == 1 and blocks[0].ndim == 2
        self.matrix = blocks[0] if is_whole else sparse.vstack(blocks, format="csr")
        self.shape = self.matrix.shape

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> "csr_array":
        return self.matrix[rows]


# Data


def as_array(values: object) -> Array:
    """Steps as an array, with a step on each row. A string is a sequence of characters.

    A masked entry becomes NaN among floats, NaT among dates and None among anything else. Text in a list stays in
    objects, so that None and NaN among it survive. A sparse matrix becomes `SparseRows`.
    """
    if isinstance(values, np.ndarray):
        if type(values) is np.ndarray and values.dtype.kind not in "ST":
            return values
        return _unmasked(values) if is_masked_array(values) else _with_plain_text(np.asarray(values))
    if isinstance(values, _LISTS):
        return _list_as_array(values)
    if isinstance(values, str):
        return np.frombuffer(values.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(values, SparseRows):
        return values  # type: ignore[return-value]
    if is_sparse(values):
        return SparseRows(values)  # type: ignore[return-value]
    if hasattr(values, "__array__"):
        array = np.array(values)
        return np.array(values, object) if array.dtype.kind == "U" else as_array(array)
    if isinstance(values, Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"expected a sequence of steps, not a {type(values).__name__}")
    return _list_as_array(list(values))


def _with_plain_text(array: Array) -> Array:
    """NumPy's bytes and its strings of any length, as the two kinds of text that the models read."""
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8", "replace")
    if array.dtype.kind == "T":
        return array.astype(object)
    return array


def _unmasked(values: "np.ma.MaskedArray[Any, Any]") -> Array:
    """A masked array as a plain one, with a blank wherever it was masked."""
    data = _with_plain_text(np.asarray(values.data))
    if data.dtype.names or not values.mask.any():
        return data
    if data.dtype.kind == "f":
        return np.where(values.mask, np.nan, data)
    if data.dtype.kind in "mM":
        return np.where(values.mask, np.array("NaT", data.dtype), data)
    return np.where(values.mask, np.array(None), data.astype(object))


def _list_as_array(steps: Sequence[Any]) -> Array:
    """The first step tells whether they are text, which spares NumPy a pass that would be thrown away."""
    first = steps[0] if steps else None
    if isinstance(first, dict):
        return np.fromiter(steps, object, len(steps))
    if isinstance(steps, list) and isinstance(first, list) and first and isinstance(first[0], str):
        return np.array(steps, object)
    if isinstance(first, np.ndarray) and not first.ndim:
        steps = [plain_value(step) for step in steps]
        first = steps[0]
    plain = _plain_vector(steps)
    if plain is not None:
        return plain
    if _holds_masks(steps):
        return _list_as_array(_with_masks_as_none(steps))
    if isinstance(first, str):
        return np.fromiter(steps, object, len(steps))
    try:
        array = np.array(steps)
    except ValueError:  # The steps are lists of different lengths.
        return np.fromiter(steps, object, len(steps))
    if array.dtype.kind == "U":
        return np.array(steps, object)
    return _with_plain_text(array)


def _plain_vector(steps: Sequence[Any]) -> Array | None:
    """Python's own numbers, or its strings, as a vector; None if there is anything else.

    Adding them up is the quickest way to tell: another type either fails, or shows in that of the result.
    """
    kind = type(steps[0]) if steps else None
    with suppress(TypeError, ValueError, ArithmeticError, struct.error):
        if kind is str:
            "".join(steps)
            return np.fromiter(steps, object, len(steps))
        if kind in _PACKED_AS and type(steps[-1]) is kind and type(sum(steps)) is kind:
            return packed(steps, *_PACKED_AS[kind])
    return None


def packed(numbers: Sequence[float], code: str, dtype: type) -> Array:
    """Python numbers as a vector, in half of NumPy's time. `code` is the `struct` module's for the dtype."""
    vector: Array = np.empty(len(numbers), dtype)
    struct.Struct(f"{len(numbers)}{code}").pack_into(vector.data, 0, *numbers)
    return vector


def _holds_masks(items: Sequence[Any]) -> bool:
    """Whether nested lists hold a masked array or a masked value, whose mask NumPy would drop in joining them."""
    masked = sys.modules.get("numpy.ma")
    if masked is None:
        return False
    types = set(map(type, items))
    if any(issubclass(kind, masked.MaskedArray) for kind in types):
        return True
    if types.isdisjoint(_LISTS):
        return False
    rows = items if types.issubset(_LISTS) else [item for item in items if isinstance(item, _LISTS)]
    return _holds_masks(list(chain.from_iterable(rows)))


def _with_masks_as_none(item: object) -> Any:
    """Nested lists in which each array has become lists too, with None where it was masked."""
    if isinstance(item, _LISTS):
        return [_with_masks_as_none(part) for part in item]
    return item.tolist() if isinstance(item, np.ndarray) else item


# Parameters


def as_doubles(values: object, what: str) -> Floats:
    """A copy of a user's numbers in C-ordered doubles, which are not checked to be finite.

    A masked entry is refused. So are labels, which would be lost here: `core.labels` takes them off, once it has put
    the numbers in their order.
    """
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return np.array(values, np.float64, order="C")
    bare = _bare_numbers(values, what)
    try:
        return np.array(bare, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None


def _bare_numbers(values: object, what: str) -> object:
    """`values` in a form that NumPy turns into numbers with no loss, or else refuses."""
    if isinstance(values, float | int):
        return values
    if isinstance(values, _LISTS):
        if set(map(type, values)) <= {float, int}:
            return values
        return [_bare_numbers(part, what) for part in values]
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "cmM":
            raise InputError(f"{what} must be real numbers, not {values.dtype}")
        if is_masked_array(values) and np.ma.is_masked(values):
            raise InputError(f"{what} has a masked entry, and only data can be missing; give it a value with .filled()")
        return np.asarray(values)
    if is_sparse(values):
        return _dense(values, what)
    if _has_labels(values):
        raise InputError(f"{what} has labels, and there are no names here to match them with; give the bare numbers")
    if isinstance(values, Iterator | KeysView | ValuesView):
        return _bare_numbers(list(values), what)
    return values


def _dense(matrix: "sparray", what: str) -> Floats:
    if np.prod(matrix.shape, dtype=float) > _MOST_DENSE_CELLS:
        raise TooLarge(f"{what} is held as a dense array, and one of shape {matrix.shape} would not fit in memory")
    return np.asarray(sparse_doubles(matrix).toarray())


def _has_labels(values: object) -> bool:
    if isinstance(values, Mapping):
        return True
    if pandas_index(values) is not None:
        return not all(map(is_default_index, cast("pd.DataFrame", values).axes))
    return has_dimensions(values) and any(dimension in values.coords for dimension in values.dims)
