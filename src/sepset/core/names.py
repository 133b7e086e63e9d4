"""The user's names for states, symbols and columns, and the indices that engines use in their place.

A name is a string or an integer. Its code is its position in a list of names, and a missing value has the code -1.
`what` is the noun by which a message calls a name, such as "state".
"""

import difflib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.objects import is_interval
from sepset.core.threads import parallel_map

Name: TypeAlias = str | int

# The name of a column that tells things apart, and measures nothing.
PANDAS_INDEX = "__index_level_"  # opens the name under which pandas saves an index to Parquet

_PLAIN_TYPES = frozenset((str, int))
_MOST_LISTED = 12  # names in a message
_MOST_COMPARED = 20_000  # names among which the nearest is sought, so that a message does not take seconds
_LOOKUP_SPAN = 1 << 21  # Integers within a range this wide are coded by a lookup table, with no sorting.
_ENTRIES_PER_TASK = 1 << 19  # looked up by one thread at a time
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


# Checking names


def as_name(value: object, what: str) -> Name:
    """`value` as a plain string or integer. 2.0 is 2, since a blank turns a column of integers into floats."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    if is_interval(value):
        return str(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        return as_name(value.tolist(), what)
    raise InputError(f"{value} cannot be a {what}: a {what} is a string or a whole number")


def check_names(names: Iterable[object] | None, count: int, what: str) -> tuple[Name, ...]:
    """`names`, if they are `count` distinct names; 0, 1, ... when none are given."""
    if names is None:
        return tuple(range(count))
    checked: tuple[Any, ...] = tuple(names)
    if not _PLAIN_TYPES.issuperset(map(type, checked)):
        checked = tuple(as_name(name, what) for name in checked)
    if len(checked) != count:
        raise InputError(f"{counted(len(checked), what + ' name')} given for {counted(count, what)}")
    if len(set(checked)) < count:
        repeated, _ = Counter(checked).most_common(1)[0]
        raise InputError(f"the {what} {repeated!r} is named more than once")
    return checked


def choose(value: str, choices: Sequence[str], what: str) -> str:
    """`value`, if it is one of `choices`."""
    if value not in choices:
        raise InputError(unknown(value, choices, what))
    return value


def skips_unknown(treatment: str) -> bool:
    """Whether a user's `unknown=` option says to take a name that the model does not know as missing."""
    return choose(treatment, ("error", "missing"), "treatment of unknown values") == "missing"


def one_or_many(given: object) -> list[Any]:
    """None, one name or several, as a list."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if isinstance(given, np.ndarray) and not given.ndim:
        return [given.tolist()]
    return list(given)


def unused(name: str, taken: Container[str]) -> str:
    """`name`, or `name_2`, `name_3`, ... if it is taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN, pandas's NA or NaT, or masked."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    if isinstance(value, np.ndarray):
        return not value.ndim and is_missing(value.tolist())
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def sorted_names(names: Iterable[Name]) -> list[Name]:
    """Names in order, with the integers before the strings."""
    return sorted(names, key=lambda name: (isinstance(name, str), name))


# Names in messages


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 state", "2,000 states"."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{in_figures(count)} {noun}{ending}"


def in_figures(count: float) -> str:
    """A count with commas. One of weights need not be whole."""
    return f"{count:,.10g}" if isinstance(count, float) else f"{count:,}"


def listed(names: Sequence[object]) -> str:
    """Names for a message, cut short when they are many."""
    shown = ", ".join(map(repr, names[:_MOST_LISTED]))
    if len(names) <= _MOST_LISTED:
        return shown
    return f"{shown} and {len(names) - _MOST_LISTED:,} more"


def unknown(value: object, names: Sequence[object], what: str) -> str:
    """The message for a name that is not among `names`, with the nearest that are."""
    by_text = {str(name).casefold(): name for name in names[:_MOST_COMPARED]}
    matches = difflib.get_close_matches(str(value).casefold(), by_text)
    nearest = " or ".join(repr(by_text[text]) for text in matches)
    hint = f" (did you mean {nearest}?)" if matches else ""
    return f"unknown {what} {value!r}{hint}; the choices are {listed(names)}"


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that a name cannot steer a terminal."""
    return _CONTROL.sub(_escaped, str(text))


def _escaped(character: re.Match[str]) -> str:
    return repr(character[0]).strip("'")


# From names to codes, and back


def name_index(names: Sequence[Name]) -> dict[Name, int]:
    """Each name's position. 7 and "7" find each other where only one is a name: a file cannot tell them apart."""
    by_text = {str(name): code for code, name in enumerate(names)}
    exact = {name: code for code, name in enumerate(names)}
    return by_text | exact


def position(name: object, index: Mapping[Name, int], names: Sequence[Name], what: str) -> int:
    """The code of one name, given the `name_index` of `names`."""
    checked = as_name(name, what)
    code = _code_of(checked, index)
    if code < 0:
        raise InputError(unknown(checked, names, what))
    return code


def _code_of(name: Name, index: Mapping[Name, int]) -> int:
    """The code of a name or of its spelling; -1 if `index` has neither."""
    if name in index:
        return index[name]
    return index.get(str(name), -1)


def encode(values: Array, names: Sequence[Name], what: str, skip_unknown: bool = False) -> Ints:
    """Each entry's index in `names`; -1 where it is missing or, with `skip_unknown`, not among them."""
    seen, seen_codes = factorize(values, what)
    index = name_index(names)
    recoding = np.array([*(_code_of(name, index) for name in seen), -1], np.int64)  # The last keeps -1 as -1.
    codes_of_seen = recoding[:-1]
    if not skip_unknown and (codes_of_seen < 0).any():
        is_unknown = (recoding[seen_codes] < 0) & (seen_codes >= 0)
        step = int(np.argmax(is_unknown))
        raise BadValue(step, unknown(seen[seen_codes[step]], names, what))
    if np.array_equal(codes_of_seen, np.arange(len(seen))):
        return seen_codes
    return recoding[seen_codes]


def decode(indices: Ints, names: Sequence[Name]) -> Array:
    """The names at `indices`: an integer array if all names are integers, else an array of objects."""
    if tuple(names) == tuple(range(len(names))):
        return indices
    fit_int64 = all(isinstance(name, int) and abs(name) < 2**63 for name in names)
    return np.array(names, np.int64 if fit_int64 else object)[indices]


def factorize(values: Array, what: str) -> tuple[list[Name], Ints]:
    """The distinct names in a vector, sorted, and each entry's index among them; -1 where it is missing."""
    if values.dtype == "<U1" and len(values):
        code_points, codes = factorize(np.ascontiguousarray(values).view(np.uint32), what)
        return [chr(int(point)) for point in code_points], codes
    if values.dtype.kind in "iu" and len(values):
        lowest = values.min()
        span = int(values.max()) - int(lowest)
        if span < _LOOKUP_SPAN:
            return _factorize_by_lookup(values, lowest, span)
    return _factorize_by_distinct_values(values, what)


def _factorize_by_lookup(values: Array, lowest: np.integer[Any], span: int) -> tuple[list[Name], Ints]:
    """`factorize` for integers from `lowest` to `lowest + span`, in linear time."""
    shifted = np.subtract(values, lowest, dtype=np.int64, casting="unsafe") if lowest else values
    present = np.zeros(span + 1, bool)
    present[shifted] = True
    ranks = np.cumsum(present) - 1
    codes = np.empty(len(shifted), np.int64)

    def look_up(start: int) -> None:
        part = slice(start, start + _ENTRIES_PER_TASK)
        # Every index is in range. In its default mode, `take` would write through a buffer.
        np.take(ranks, shifted[part].astype(np.intp, copy=False), out=codes[part], mode="clip")

    parallel_map(look_up, range(0, len(shifted), _ENTRIES_PER_TASK))
    first = int(lowest)
    return [first + offset for offset in np.flatnonzero(present).tolist()], codes


def _factorize_by_distinct_values(values: Array, what: str) -> tuple[list[Name], Ints]:
    """`factorize` for any vector. Several distinct values may give one name, or none."""
    distinct, distinct_codes = distinct_values(values)
    is_text = values.dtype.kind == "U"
    names: list[Name | None] = []
    for code, value in enumerate(distinct):
        if is_missing(value) or (is_text and value == "nan"):  # NumPy writes a NaN among strings as "nan".
            names.append(None)
            continue
        try:
            names.append(as_name(value, what))
        except InputError as error:
            first_step = int(np.argmax(distinct_codes == code))
            raise BadValue(first_step, str(error)) from None
    ordered = sorted_names({name for name in names if name is not None})
    ranks: dict[Name | None, int] = {name: rank for rank, name in enumerate(ordered)}
    recoding = np.array([ranks.get(name, -1) for name in names], np.int64)
    return ordered, recoding[distinct_codes]


def distinct_values(values: Array) -> tuple[list[Any], Ints]:
    """The distinct entries of a vector, and each entry's index among them.

    Numbers come sorted, and anything else in the order in which it first appears.
    """
    if values.dtype.kind in "iu" and values.ndim == 1 and len(values):
        lowest = values.min()
        span = int(values.max()) - int(lowest)
        if span < len(values):  # To mark those that occur is then quicker than to sort.
            return _factorize_by_lookup(values, lowest, span)
    if values.dtype.kind in "biuf":
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct.tolist(), codes
    entries = values.tolist()
    code_of: dict[object, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, entries), np.int64, len(entries))
    except TypeError:
        raise InputError("a step holds a list where one value should be; several sequences go in a Sequences") from None
    return list(code_of), codes
