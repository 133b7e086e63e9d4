"""The nodes of a graph. A node is any value that can be a dict's key: a name, a tuple, a date and so on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import date, datetime
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import as_vector
from sepset.core.names import Name
from sepset.engines.walk import counting

Node: TypeAlias = Hashable

_NAME_TYPES = {str, int}
_COLUMN_TYPES = (float, date, datetime)  # besides names, what a column of any frame can hold
_UNHASHABLE = "a node must be hashable, as a string, a number or a tuple is, and a list is not"


def as_node(value: object) -> Node:
    """A value as plain Python. 2.0 is 2, since a blank turns a column of integers into floats."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _times_as_objects(np.array([value]))[0]  # type: ignore[no-any-return]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        hash(value)
    except TypeError:
        raise InputError(_UNHASHABLE) from None
    return value


def checked_nodes(given: Iterable[object]) -> tuple[Node, ...]:
    """The nodes that a user lists, if none is blank and none comes twice."""
    if isinstance(given, range):
        return tuple(given)
    nodes = tuple(given)
    if not are_names(nodes):
        nodes = tuple(map(as_node, nodes))
        if any(map(_is_blank, nodes)):
            raise InputError("one of the nodes is blank")
    if len(set(nodes)) < len(nodes):
        [(repeated, _)] = Counter(nodes).most_common(1)
        raise InputError(f"the node {repeated!r} is named more than once")
    return nodes


def are_names(nodes: Iterable[object]) -> bool:
    """Whether each node is a plain string or integer."""
    return set(map(type, nodes)) <= _NAME_TYPES


def as_ends(values: object) -> Array:
    """One end of each link, as a vector. A tuple among them is one node, and not a row."""
    if type(values) is np.ndarray and values.dtype.kind in "iu":
        return values
    is_plain_list = not isinstance(values, str | range | set | dict) and not hasattr(values, "__array__")
    if (is_plain_list or _has_time_zone(values)) and isinstance(values, Iterable):
        items = list(values)
        if set(map(type, items)) == {int}:
            return _integers_as_array(items)
        return np.fromiter(items, object, len(items))
    ends = as_vector(values)
    return _times_as_objects(ends) if ends.dtype.kind in "mM" else ends


def _has_time_zone(values: object) -> bool:
    """Whether it is a pandas or Polars series of times in a zone, which an array would lose."""
    dtype = getattr(values, "dtype", None)
    return bool(getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None))


def _integers_as_array(integers: list[int]) -> Array:
    try:
        return np.array(integers, np.int64)
    except OverflowError:
        return np.array(integers, object)


def _times_as_objects(times: Array) -> Array:
    """NumPy's dates and durations as Python's. Those in nanoseconds would otherwise become integers."""
    unit, _ = np.datetime_data(times.dtype)
    if unit == "ns":
        in_microseconds = times.astype(f"{times.dtype.kind}8[us]")
        if np.array_equal(in_microseconds, times, equal_nan=True):
            times = in_microseconds
    return times.astype(object)


def numbered(ends: Array) -> tuple[tuple[Node, ...], Ints]:
    """The distinct nodes, and the place among them of each end. They are sorted, if they can be."""
    if ends.dtype == np.int64 and len(ends):
        least, greatest = counting.extremes(ends)
        if (
            least == 0
            and greatest < len(ends)
            and np.count_nonzero(counting.presence(ends, 0, greatest + 1)) > greatest
        ):
            return tuple(range(greatest + 1)), ends  # They are numbered already.
    nodes: Sequence[Node]
    if ends.dtype.kind in "iubU":
        nodes, codes = names.factorize(ends, "node")
    else:
        nodes, codes = _factorize_objects(ends)
    if len(codes) and codes.min() < 0:
        raise BadValue(int(codes.argmin()), "one end of the link is blank")
    return tuple(nodes), codes


def _factorize_objects(ends: Array) -> tuple[list[Node], Ints]:
    try:
        distinct, codes = names.distinct_values(ends)
    except InputError:
        raise InputError(_UNHASHABLE) from None
    if not are_names(distinct):
        distinct = [None if _is_blank(value) else as_node(value) for value in distinct]
    nodes = _in_order([node for node in dict.fromkeys(distinct) if node is not None])
    place_of = {node: place for place, node in enumerate(nodes)}
    recoding = np.array([place_of.get(node, -1) for node in distinct], np.int64)
    return nodes, recoding[codes]


def _in_order(nodes: list[Node]) -> list[Node]:
    """Sorted, with numbers before strings. Nodes that cannot be compared stay in the order in which they came."""
    try:
        return sorted(nodes, key=lambda node: (isinstance(node, str), node))
    except TypeError:
        return nodes


def _is_blank(value: object) -> bool:
    return names.is_missing(value) or type(value).__name__ == "NaTType"


class NodeIndex:
    """Where each node is. A node is also found by how it prints, as a file or a command line has only text."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._by_value = {node: place for place, node in enumerate(nodes)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {str(node): place for place, node in enumerate(self._nodes)}

    def find(self, value: object) -> int | None:
        """The place of a node; None if it is not one."""
        node = as_node(value)
        if node in self._by_value:
            return self._by_value[node]
        return self._by_text.get(str(node))

    def places_of(self, values: Iterable[Node]) -> list[int] | None:
        """The places of values that are the very nodes; None if one is not."""
        try:
            return list(map(self._by_value.__getitem__, values))
        except KeyError:
            return None

    def has(self, value: object) -> bool:
        """Whether this very value is a node."""
        try:
            return value in self._by_value
        except TypeError:
            return False

    def position(self, value: object) -> int:
        """The place of a node. Anything else is refused."""
        place = self.find(value)
        if place is None:
            shown = int(value) if isinstance(value, str) and _spells_an_integer(value) else as_node(value)
            raise InputError(names.unknown(shown, self._nodes, "node"))
        return place


def _spells_an_integer(text: str) -> bool:
    """Whether the text is just how an integer prints. "007" is not."""
    return text.removeprefix("-").isdecimal() and str(int(text)) == text


def as_names(nodes: Sequence[Node]) -> list[Name]:
    """The nodes where only strings and integers will do. Any other node is named as it prints."""
    return [node if isinstance(node, str | int) else str(node) for node in nodes]


def as_column(nodes: Sequence[Node], order: Ints, kind: str) -> Array:
    """The nodes at `order`, for a frame of this kind. Only pandas holds any object; the others get it as text."""
    types = set(map(type, nodes))
    if types <= _NAME_TYPES:
        return names.decode(order, nodes)  # type: ignore[arg-type]
    fits_a_column = len(types) == 1 and issubclass(types.pop(), _COLUMN_TYPES)
    cells = nodes if fits_a_column or kind == "pandas" else list(map(str, nodes))
    return np.fromiter(cells, object, len(cells))[order]
