"""From a user's features to a sparse matrix over numbered attributes.

A step's features are a list of strings, each with value 1; a dict; or a dense or sparse row of numbers. In a dict, a
number is the key's value, and a string makes the attribute (key, string), so no two spellings can merge.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, count, repeat
from typing import Any, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import SparseRows
from sepset.core.names import Name
from sepset.core.sequences import SEVERAL, Sequences
from sepset.engines.linear.design import Rows

Attribute: TypeAlias = Name | tuple[Name, ...]
LARGEST_VALUE = 1e100
_COLLECTIONS = (Mapping, list, tuple, set, frozenset, np.ndarray)


def _flattened(features: Any, path: tuple[Name, ...] = ()) -> Iterator[tuple[Attribute, float]]:
    listed = isinstance(features, list | tuple | set | frozenset | np.ndarray)
    if listed and not path and any(isinstance(each, _COLLECTIONS) for each in features):
        raise InputError(f"this step is itself a list of steps, not of features. {SEVERAL}")
    if isinstance(features, Mapping) or (listed and not all(isinstance(each, str) for each in features)):
        pairs = features.items() if isinstance(features, Mapping) else enumerate(features)
        for key, value in pairs:
            if not isinstance(key, str | int):
                raise InputError(f"a feature's name is a string or a whole number, not {key!r}")
            if isinstance(value, str):
                yield (*path, key, value), 1.0
            elif isinstance(value, int | float | np.number | np.bool_):
                yield (*path, key) if path else key, float(value)
            elif value is not None:
                yield from _flattened(value, (*path, key))
    elif listed:
        yield from (
            ((*path, each) if path else each, 1.0)
            for each in (sorted(features) if isinstance(features, set | frozenset) else features)
        )
    else:
        raise InputError(f"a step's features are a list of strings, a dict or a row of numbers, not {features!r}")


def _entries(data: Sequences) -> tuple[Ints, list[Any] | None, Any, Floats]:
    """Each step's count of entries, and then their attributes: a list, or else numbers in an array; and values."""
    steps: Any = data.steps
    if isinstance(steps, SparseRows):
        return np.diff(steps.matrix.indptr), None, steps.matrix.indices, steps.matrix.data
    if steps.ndim == 2 and steps.dtype.kind in "biuf":
        rows, columns = np.nonzero(steps)
        return np.bincount(rows, minlength=len(steps)), None, columns, steps[rows, columns].astype(np.float64)
    given = (
        steps.tolist()
        if data.columns is None
        else [dict(zip(data.columns, row, strict=True)) for row in steps.reshape(len(steps), -1).tolist()]
    )
    if set(map(type, given)) <= {list, tuple} and set(map(type, flat := list(chain.from_iterable(given)))) <= {str}:
        return np.fromiter(map(len, given), np.int64, len(given)), flat, None, np.zeros(0)
    found = []
    for step, features in enumerate(given):
        try:
            found.append(list(_flattened(features)))
        except (InputError, OverflowError) as error:
            raise BadValue(step, str(error)) from None
    pairs = list(chain.from_iterable(found))
    return (
        np.array([len(each) for each in found], np.int64),
        [name for name, _ in pairs],
        None,
        np.array([value for _, value in pairs], float),
    )


def encode(data: Sequences, index: dict[Attribute, int], grow: bool) -> Rows:
    """With `grow`, new attributes are added to `index`; without, they are dropped. So is a value of 0 or NaN."""
    try:
        counts, names, numbers, values = _entries(data)
        if len(values) and (huge := np.abs(values) > LARGEST_VALUE).any():
            step = int(np.searchsorted(np.cumsum(counts), huge.argmax(), "right"))
            raise BadValue(step, f"a feature is {values[huge][0]:g}; the limit is {LARGEST_VALUE:g}")
    except BadValue as error:
        raise data.explain(error) from None
    if names is not None:
        return as_rows(counts, look_up(names, index, grow), values)
    distinct, which = np.unique(numbers, return_inverse=True)
    named = [number if data.columns is None else data.columns[number] for number in distinct.tolist()]
    return as_rows(counts, look_up(named, index, grow)[which], values)


def look_up(names: list[Any], index: dict[Attribute, int], grow: bool) -> Ints:
    """Each name's number; -1 for a new one, unless `grow` adds it."""
    if not grow:
        return np.fromiter(map(index.get, names, repeat(-1)), np.int64, len(names))
    if index:
        return np.fromiter((index.setdefault(name, len(index)) for name in names), np.int64, len(names))
    growing: dict[Attribute, int] = defaultdict(count().__next__)  # The same with no Python step for each name.
    numbers = np.fromiter(map(growing.__getitem__, names), np.int64, len(names))
    index.update(growing)
    return numbers


def as_rows(counts: Ints, attributes: Array, values: Floats) -> Rows:
    """Without the entries whose attribute is -1."""
    kept = (attributes >= 0) & (np.abs(values) > 0) if len(values) else attributes >= 0
    values = values[kept] if len(values) else values
    return Rows(
        offsets_of(kept)[offsets_of(counts)],
        attributes[kept].astype(np.uint32),
        np.zeros(0) if (values == 1).all() else values,
    )


def side_by_side(first: Rows, second: Rows) -> Rows:
    """Each step's entries in both."""
    owners = np.concatenate(
        [np.repeat(np.arange(len(each.starts) - 1), np.diff(each.starts)) for each in (first, second)]
    )
    values = np.concatenate(
        [each.values if len(each.values) else np.ones(len(each.columns)) for each in (first, second)]
    )
    order = np.argsort(owners, kind="stable")
    return as_rows(
        np.diff(first.starts + second.starts),
        np.append(first.columns, second.columns)[order].astype(np.int64),
        values[order],
    )


def stacked(parts: list[Rows]) -> Rows:
    """The steps of each in turn."""
    values = np.concatenate([each.values if len(each.values) else np.ones(len(each.columns)) for each in parts])
    counts, columns = (
        np.concatenate([np.diff(each.starts) for each in parts]),
        np.concatenate([each.columns for each in parts]),
    )
    return as_rows(counts, columns.astype(np.int64), values)
