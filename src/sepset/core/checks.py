"""Checks on the numbers that users give: arrays, probability tables, counts and sizes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints, frozen
from sepset.core.errors import InputError, TooLarge

MAX_MEMORY = 4e9  # for the working of an exact query, unless the user allows more
MAX_RESULT = 16e9  # for an array that the user asks for outright
EXACT_SUM = 1e-12  # A row this close to summing to 1 is left as it is,
ROUNDED_SUM = 0.0025 + 1e-12  # and one this close was typed with few digits, and is rescaled.


def as_numbers(values: Any, what: str, dimensions: Sequence[int] | None = None) -> Floats:
    """A read-only float64 copy of `values`, all finite, with one of the given numbers of axes."""
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None
    if dimensions is not None and (array.ndim not in dimensions or not array.size):
        shapes = " or ".join(("a number", "a vector", "a matrix", "a stack of matrices")[n] for n in dimensions)
        raise InputError(f"{what} must be {shapes}, but the shape is {array.shape}")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{what}{index or ''} is {array[tuple(index)]}; it must be finite")
    return frozen(array)


def row_scales(sums: Floats, what: str, row_name: Callable[[int], str], transposed: Callable[[], bool]) -> Floats:
    """What to divide rows with these sums by. A row too far from 1 is refused."""
    errors = np.abs(sums - 1)
    if errors.max() > ROUNDED_SUM:
        if transposed():
            raise InputError(
                f"{what} looks transposed: its columns sum to 1 and its rows do not. Each row must be a distribution"
            )
        row = int(np.argmax(errors > ROUNDED_SUM))
        raise InputError(f"{what}{row_name(row)} sums to {sums[row]:.6g}; it must sum to 1")
    return np.where(errors > EXACT_SUM, sums, 1.0)


def as_distributions(array: Floats, what: str, row_name: Callable[[int], str] | None = None) -> Floats:
    """`array`, checked to hold a probability distribution along its last axis."""
    rows = array.reshape(-1, array.shape[-1])
    name = row_name or (lambda row: f", row {row}," if array.ndim > 1 else "")
    if rows.min() < 0:
        row, column = np.argwhere(rows < 0)[0].tolist()
        raise InputError(f"{what}{name(row)} holds {rows[row, column]:g}; a probability cannot be negative")

    def transposed() -> bool:
        return array.ndim == 2 and columns_sum_to_one(array)

    return frozen((rows / row_scales(rows.sum(axis=1), what, name, transposed)[:, None]).reshape(array.shape))


def as_matrix(values: Any, what: str) -> Any:
    """A read-only square matrix of finite numbers: dense, or in compressed rows if it came sparse."""
    if hasattr(values, "tocsr"):
        from scipy import sparse

        matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not np.isfinite(matrix.data).all():
            raise InputError(f"{what} holds {matrix.data[~np.isfinite(matrix.data)][0]}; it must be finite")
    else:
        matrix = as_numbers(values, what, [2])
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"{what} must be a square matrix, but the shape is {matrix.shape}")
    return matrix


def refuse_negative(matrix: Any, what: str, names: Sequence[object]) -> None:
    if matrix.min() < 0:
        row, column = (int(axis[0]) for axis in (matrix < 0).nonzero())
        raise InputError(
            f"{what} from {names[row]!r} to {names[column]!r} is {matrix[row, column]:g}; it cannot be negative"
        )


def columns_sum_to_one(matrix: Any) -> bool:
    return bool(np.abs(matrix.sum(axis=0) - 1).max() <= ROUNDED_SUM)


def whole_number(value: object, what: str, least: int = 0) -> int:
    """`value`, if it is an integer from `least` up."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{what} is {value!r}; it must be a whole number from {least} up")
    return int(value)


def non_negative(value: object, what: str) -> float:
    """`value`, if it is a finite number from 0 up."""
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
        raise InputError(f"{what} is {value!r}; it must be a number from 0 up")
    return float(value)


def positive(value: object, what: str) -> float:
    """`value`, if it is a number above 0."""
    if not isinstance(value, int | float | np.integer | np.floating) or not value > 0:
        raise InputError(f"{what} is {value!r}; it must be a number above 0")
    return float(value)


def as_law(given: Any, index: Callable[[object], int], size: int, what: str) -> Floats:
    """A law over `size` names from one name, a dict of name to probability, or a vector."""
    labelled = hasattr(given, "items") and (isinstance(given, Mapping) or list(given.keys()) != list(range(size)))
    if labelled or not np.ndim(given):
        law = np.zeros(size)
        for name, weight in (given if labelled else {given: 1}).items():
            law[index(name)] += as_numbers(weight, what, [0])
        given = law
    vector = as_numbers(given, what, [1])
    if len(vector) != size:
        raise InputError(f"{what} has {len(vector):,} probabilities, and needs {size:,}")
    return as_distributions(vector, what)


def generator(seed: int | None) -> np.random.Generator:
    """Random numbers from a user's seed, or fresh ones with None."""
    return np.random.default_rng(seed if seed is None else whole_number(seed, "seed"))


def sample_lengths(steps: int | Sequence[int], cells: int) -> Ints:
    """The lengths of the sequences to draw, if `cells` numbers for each step fit in memory."""
    given = [whole_number(n, "steps", 1) for n in (steps if isinstance(steps, Iterable) else [steps])]
    check_memory(8 * cells * sum(given), f"a sample of {sum(given):,} steps", MAX_RESULT)
    return np.array(given, np.int64)


def in_bytes(size: float) -> str:
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:,.0f} {unit}" if 100 <= size / scale < 1e9 else f"{size / scale:.3g} {unit}"


def check_memory(size: float, what: str, limit: float = MAX_MEMORY, advice: str = "") -> None:
    """Refuse a result of `size` bytes that is over the limit."""
    if size > limit:
        needs = f"{what} would take {in_bytes(size)}, and the limit is {in_bytes(limit)}"
        raise TooLarge(f"{needs}. {advice}" if advice else needs)
