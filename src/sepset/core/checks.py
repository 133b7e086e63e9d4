"""Checks on the numbers that users give: arrays, probability tables, counts and sizes.

A check takes the value and `what`, the words by which a message calls it. It returns the value in the form that the
rest of the library expects, or raises an `InputError` that names the cause and the place.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats, Ints, are_finite, frozen
from sepset.core.errors import InputError, TooLarge
from sepset.core.objects import as_doubles, is_sparse, plain_value, sparse_doubles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_MEMORY = 4e9  # bytes for the working of an exact query, unless the user allows more
MAX_RESULT = 16e9  # bytes for an array that the user asks for outright
EXACT_SUM = 1e-12  # A row this close to summing to 1 is left as it is,
ROUNDED_SUM = 0.0025 + 1e-12  # and one this close was typed with few digits, and is rescaled.

_SHAPE_WORDS = ("a number", "a vector", "a matrix", "a stack of matrices")  # by the number of axes


# Single numbers


def whole_number(value: object, what: str, least: int = 0) -> int:
    """`value`, if it is an integer from `least` up."""
    if not isinstance(value, int):
        value = plain_value(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{what} is {value!r}; it must be a whole number from {least} up")
    return int(value)


def non_negative(value: object, what: str) -> float:
    """`value`, if it is a finite number from 0 up."""
    if not isinstance(value, float):
        value = plain_value(value)
    if not isinstance(value, int | float | np.floating) or not 0 <= value < math.inf:
        raise InputError(f"{what} is {value!r}; it must be a number from 0 up")
    return float(value)


def positive(value: object, what: str) -> float:
    """`value`, if it is a number above 0."""
    if not isinstance(value, float):
        value = plain_value(value)
    if not isinstance(value, int | float | np.floating) or not value > 0:
        raise InputError(f"{what} is {value!r}; it must be a number above 0")
    return float(value)


class _Unseeded(threading.local):
    """Seeding takes longer than drawing a short sample, so it is done once for each thread of each process."""

    _process = 0

    def generator(self) -> np.random.Generator:
        if self._process != os.getpid():  # A forked child must not repeat its parent's numbers.
            self._generator = np.random.default_rng()
            self._process = os.getpid()
        return self._generator


_unseeded = _Unseeded()


def generator(seed: int | None) -> np.random.Generator:
    """A generator of random numbers from a user's seed, or with None this thread's own, which has a fresh one."""
    if seed is None:
        return _unseeded.generator()
    return np.random.default_rng(whole_number(seed, "seed"))


# Arrays and matrices


def as_numbers(values: object, what: str, dimensions: Sequence[int] | None = None) -> Floats:
    """A read-only float64 copy of `values`, all finite.

    If `dimensions` is given, the array must have one of those numbers of axes, and must not be empty.
    """
    array = as_doubles(values, what)
    if dimensions is not None and (array.ndim not in dimensions or not array.size):
        shapes = " or ".join(_SHAPE_WORDS[axes] for axes in dimensions)
        raise InputError(f"{what} must be {shapes}, but the shape is {array.shape}")
    if not are_finite(array):
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        entry = f"{what}{index}" if index else what
        raise InputError(f"{entry} is {array[tuple(index)]}; it must be finite")
    return frozen(array)


def as_matrix(values: object, what: str) -> Any:
    """A square matrix of finite numbers: a read-only array, or a `scipy.sparse.csr_array` if it came sparse."""
    matrix = _as_sparse(values, what) if is_sparse(values) else as_numbers(values, what, [2])
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"{what} must be a square matrix, but the shape is {matrix.shape}")
    return matrix


def _as_sparse(values: object, what: str) -> "csr_array":
    """A copy in compressed rows, with each entry stored once and no zero stored."""
    matrix = sparse_doubles(values)
    matrix.eliminate_zeros()
    finite = np.isfinite(matrix.data)
    if not finite.all():
        raise InputError(f"{what} holds {matrix.data[~finite][0]}; it must be finite")
    return matrix


def refuse_negative(matrix: "Floats | csr_array", what: str, names: Sequence[object]) -> None:
    """Refuse a square matrix with a negative entry, naming its row and column by `names`."""
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if entries.min(initial=0) >= 0:
        return
    rows, columns = (matrix < 0).nonzero()
    row = int(rows[0])
    column = int(columns[0])
    raise InputError(
        f"{what} from {names[row]!r} to {names[column]!r} is {matrix[row, column]:g}; it cannot be negative"
    )


# Probabilities


def columns_sum_to_one(matrix: "Floats | csr_array") -> bool:
    """Whether each column sums to 1, but for rounding."""
    return bool(np.abs(matrix.sum(axis=0) - 1).max() <= ROUNDED_SUM)


def row_scales(sums: Floats, what: str, row_name: Callable[[int], str], transposed: Callable[[], bool]) -> Floats:
    """What to divide rows with these sums by, so that each sums to 1. A row too far from 1 is refused.

    `row_name` gives the words that follow `what` in the message. `transposed` is called only on a refusal, and says
    whether the columns would have passed.
    """
    errors = np.abs(sums - 1)
    if errors.max() > ROUNDED_SUM:
        if transposed():
            raise InputError(
                f"{what} looks transposed: its columns sum to 1 and its rows do not. Each row must be a distribution"
            )
        row = int(np.argmax(errors > ROUNDED_SUM))
        raise InputError(f"{what}{row_name(row)} sums to {sums[row]:.6g}; it must sum to 1")
    return np.where(errors > EXACT_SUM, sums, 1.0)


def checked_distributions(array: Floats, what: str, row_name: Callable[[int], str] | None = None) -> Floats:
    """A read-only copy of `array`, checked to hold a probability distribution along its last axis.

    `row_name` gives the words that follow `what` in a message about one row. By default a row goes by its number.
    """

    def row_number(row: int) -> str:
        return f", row {row}," if array.ndim > 1 else ""

    def transposed() -> bool:
        return array.ndim == 2 and columns_sum_to_one(array)

    if row_name is None:
        row_name = row_number
    rows = array.reshape(-1, array.shape[-1])
    if np.count_nonzero(rows < 0):
        row, column = np.argwhere(rows < 0)[0].tolist()
        raise InputError(f"{what}{row_name(row)} holds {rows[row, column]:g}; a probability cannot be negative")
    sums = rows.sum(axis=1)
    if np.count_nonzero(np.abs(sums - 1) <= EXACT_SUM) == len(sums):
        return frozen(array.astype(np.float64, order="C"))
    scales = row_scales(sums, what, row_name, transposed)
    rescaled = rows / scales[:, None]
    return frozen(rescaled.reshape(array.shape))


# Memory


def sample_lengths(steps: int | Sequence[int], cells: int) -> Ints:
    """The lengths of the sequences to draw, if `cells` numbers for each step fit in memory."""
    given = [steps] if type(steps) is int else plain_value(steps)
    if type(given) is not list and not isinstance(given, Iterable):
        given = [given]
    lengths = [whole_number(length, "steps", 1) for length in given]
    total = sum(lengths)
    check_memory(8 * cells * total, f"a sample of {total:,} steps", MAX_RESULT)
    return np.array(lengths, np.int64)


def check_memory(size: float, what: str, limit: float = MAX_MEMORY, advice: str = "") -> None:
    """Refuse a result of `size` bytes that is over the limit."""
    if size > limit:
        message = f"{what} would take {in_bytes(size)}, and the limit is {in_bytes(limit)}"
        if advice:
            message += f". {advice}"
        raise TooLarge(message)


def in_bytes(size: float) -> str:
    """A number of bytes for a message, such as "1.5 GB"."""
    if size >= 1e9:
        return f"{_rounded(size / 1e9)} GB"
    if size >= 1e6:
        return f"{_rounded(size / 1e6)} MB"
    if size >= 1e3:
        return f"{_rounded(size / 1e3)} kB"
    return "1 byte" if size == 1 else f"{_rounded(size)} bytes"


def _rounded(amount: float) -> str:
    """Three digits, or all the digits of a whole number where those are few enough to read."""
    return f"{amount:,.0f}" if 100 <= amount < 1e9 else f"{amount:.3g}"
