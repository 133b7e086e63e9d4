"""The user's names for states, symbols and columns, and the indices that engines use in their place."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.threads import parallel_map

Name: TypeAlias = str | int

ID_NAME = re.compile(  # of a column that tells things apart, and measures nothing
    r"(^|[ _.-])(?i:ids?|uuid|key|code)$|[a-z]I[dD]$|^"
    r"(?i:subject|patient|user|session|participant|animal|sequence|visitor|customer|who)s?$"
)
PANDAS_INDEX = "__index_level_"  # opens the name under which pandas saves an index to Parquet
_LISTED = 12
_PART = 1 << 19
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LOOKUP_SPAN = 1 << 21


def as_name(value: object, what: str) -> Name:
    """`value` as a plain string or integer. 2.0 is 2, since a blank turns a column of integers into floats."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    raise InputError(f"{value} cannot be a {what}: a {what} is a string or a whole number")


def check_names(names: Iterable[object] | None, count: int, what: str) -> tuple[Name, ...]:
    """`count` distinct names; 0, 1, ... when none are given."""
    if names is None:
        return tuple(range(count))
    checked = tuple(as_name(name, what) for name in names)
    if len(checked) != count:
        raise InputError(f"{counted(len(checked), what + ' name')} given for {counted(count, what)}")
    if len(set(checked)) < count:
        raise InputError(f"the {what} {Counter(checked).most_common(1)[0][0]!r} is named more than once")
    return checked


def counted(count: int, noun: str) -> str:
    """'1 state', '2,000 states'."""
    plural = noun + "es" if noun.endswith("s") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def listed(names: Sequence[object]) -> str:
    """Names for a message, cut short when they are many."""
    shown = ", ".join(map(repr, names[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED:,} more"


def unknown(value: object, names: Sequence[object], what: str) -> str:
    """The message for a name that is not among `names`, with the nearest that are."""
    by_text = {str(name).casefold(): name for name in names[:20_000]}
    near = [by_text[text] for text in difflib.get_close_matches(str(value).casefold(), by_text)]
    hint = f" (did you mean {' or '.join(map(repr, near))}?)" if near else ""
    return f"unknown {what} {value!r}{hint}; the choices are {listed(names)}"


def choose(value: str, choices: Sequence[str], what: str) -> str:
    """`value`, if it is one of `choices`."""
    if value not in choices:
        raise InputError(unknown(value, choices, what))
    return value


def unused(name: str, taken: Container[str]) -> str:
    """`name`, or `name_2`, `name_3`, ... if it is taken."""
    numbered = (f"{name}_{n}" for n in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def skips_unknown(treatment: str) -> bool:
    """Whether a name that the model does not know is to be taken as missing."""
    return choose(treatment, ("error", "missing"), "treatment of unknown values") == "missing"


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def sorted_names(names: Iterable[Name]) -> list[Name]:
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def factorize(values: Array, what: str) -> tuple[list[Name], Ints]:
    """The distinct names in a vector, sorted, and each entry's index among them; -1 where it is missing."""
    if values.dtype == "<U1" and len(values):
        points, codes = factorize(np.ascontiguousarray(values).view(np.uint32), what)
        return [chr(int(point)) for point in points], codes
    if values.dtype.kind in "iu" and len(values) and int(values.max()) - int(values.min()) < _LOOKUP_SPAN:
        lowest = int(values.min())
        steps = np.subtract(values, values.min(), dtype=np.int64, casting="unsafe") if lowest else values
        present = np.zeros(int(steps.max()) + 1, bool)
        present[steps] = True
        ranks, codes = np.cumsum(present) - 1, np.empty(len(steps), np.int64)
        spans = [slice(start, start + _PART) for start in range(0, len(steps), _PART)]
        parallel_map(
            lambda span: np.take(ranks, steps[span].astype(np.intp, copy=False), out=codes[span], mode="clip"), spans
        )
        return [lowest + step for step in np.flatnonzero(present).tolist()], codes
    distinct, codes = distinct_values(values)
    names: list[Name | None] = []
    for code, value in enumerate(distinct):
        # NumPy writes a NaN among strings as "nan".
        blank = is_missing(value) or (values.dtype.kind == "U" and value == "nan")
        try:
            names.append(None if blank else as_name(value, what))
        except InputError as error:
            raise BadValue(int(np.argmax(codes == code)), str(error)) from None
    found = sorted_names({name for name in names if name is not None})
    index: dict[Name | None, int] = {name: rank for rank, name in enumerate(found)}
    return found, np.array([index.get(name, -1) for name in names], np.int64)[codes]


def distinct_values(values: Array) -> tuple[list[Any], Ints]:
    """The distinct entries of a vector, and each entry's index among them."""
    if values.dtype.kind in "biuf":
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct.tolist(), codes
    entries = values.tolist()
    try:
        index = {value: code for code, value in enumerate(dict.fromkeys(entries))}
    except TypeError:
        raise InputError("a step holds a list where one value should be; several sequences go in a Sequences") from None
    return list(index), np.fromiter(map(index.__getitem__, entries), np.int64, len(entries))


def name_index(names: Sequence[Name]) -> dict[Name, int]:
    """Each name's position. 7 and "7" find each other where only one is a name: a file cannot tell them apart."""
    return {str(name): i for i, name in enumerate(names)} | {name: i for i, name in enumerate(names)}


def position(name: object, index: Mapping[Name, int], names: Sequence[Name], what: str) -> int:
    """Where one name is, given the `name_index` of `names`."""
    checked = as_name(name, what)
    if (found := index.get(checked, index.get(str(checked)))) is None:
        raise InputError(unknown(checked, names, what))
    return found


def one_or_many(given: Any) -> list[Any]:
    """None, one name or several, as a list."""
    return (
        [] if given is None else [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    )


def encode(values: Array, names: Sequence[Name], what: str, skip_unknown: bool = False) -> Ints:
    """Each entry's index in `names`; -1 where it is missing or, with `skip_unknown`, not among them."""
    found, codes = factorize(values, what)
    index = name_index(names)
    ranks = np.array([*(index.get(name, index.get(str(name), -1)) for name in found), -1], np.int64)
    if not skip_unknown and (ranks[:-1] < 0).any():
        step = int(np.argmax((ranks[codes] < 0) & (codes >= 0)))
        raise BadValue(step, unknown(found[codes[step]], names, what))
    return codes if np.array_equal(ranks[:-1], np.arange(len(found))) else ranks[codes]


def decode(indices: Ints, names: Sequence[Name]) -> Array:
    """The names at `indices`: an integer array if all names are integers, else an array of objects."""
    if tuple(names) == tuple(range(len(names))):
        return indices
    whole = all(isinstance(name, int) and abs(name) < 2**63 for name in names)
    return np.array(names, np.int64 if whole else object)[indices]


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that a name cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))
