"""Named variables with named states, and the numbers that the engine knows them by."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, listed

MAX_STATES = 32_000


def check_states(variable: Name, states: Any) -> tuple[Name, ...]:
    if isinstance(states, str | int) or not hasattr(states, "__iter__"):
        raise InputError(f"the states of {variable!r} must be a list of names")
    given = list(states)
    if not 0 < len(given) <= MAX_STATES:
        raise InputError(f"{variable!r} has {len(given):,} states; it needs from 1 to {MAX_STATES:,}")
    try:
        return names.check_names(given, len(given), "state")
    except InputError as error:
        raise InputError(f"in {variable!r}, {error}") from None


def _loosely(names_: Sequence[Name]) -> dict[str, int]:
    """Positions by lower-case text, for the names that this leaves distinct."""
    keys = [str(name).strip().casefold() for name in names_]
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


class Variables(Mapping[Name, Sequence[Name]]):
    """Each variable's states, by name. A name in another letter case, or a label that is unique, finds it too."""

    def __init__(
        self, order: Sequence[Name], states: Sequence[Sequence[Name]], labels: Mapping[Name, str] | None = None
    ) -> None:
        self.names, self.states, self.labels = order, states, labels or {}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Name]:
        return iter(self.names)

    def __getitem__(self, name: Name) -> Sequence[Name]:
        if (found := self.find(name)) is None:
            raise KeyError(name)
        return self.states[found]

    def __repr__(self) -> str:
        return repr(dict(self))

    @cached_property
    def cards(self) -> Ints:
        return np.array([len(states) for states in self.states], np.int64)

    @cached_property
    def first_state(self) -> Ints:
        """Where each variable starts when all states lie end to end."""
        return offsets_of(self.cards)

    @cached_property
    def _index(self) -> dict[Any, int]:
        return names.name_index(self.names)

    @cached_property
    def _loose_index(self) -> dict[str, int]:
        return _loosely([self.labels.get(name, name) for name in self.names]) | _loosely(self.names)

    def find(self, name: Any) -> int | None:
        found = self._index.get(name) if name.__hash__ else None
        return self._loose_index.get(str(name).strip().casefold()) if found is None else found

    def position(self, name: Any) -> int:
        if (found := self.find(name)) is not None:
            return found
        if sharing := [each for each, label in self.labels.items() if label.casefold() == str(name).casefold()]:
            raise InputError(f"{name!r} is the label of {listed(sharing)}; use one of those names")
        labels = [label for name, label in self.labels.items() if label != name]
        raise InputError(names.unknown(name, [*labels, *self.names] if labels else self.names, "variable"))

    def positions(self, given: Any) -> list[int]:
        """Of one variable or several."""
        if isinstance(given, dict):
            raise InputError("expected variables, not a dict; findings are passed as evidence={...}")
        found = [self.position(name) for name in names.one_or_many(given)]
        if len(set(found)) < len(found):
            raise InputError(f"{self.names[Counter(found).most_common(1)[0][0]]!r} is named twice")
        return found

    def disjoint(self, a: Any, b: Any, given: Any) -> tuple[set[int], set[int], set[int]]:
        """The three sets of a question about independence."""
        first, second, known = (set(self.positions(each)) for each in (a, b, given))
        if shared := first & second | first & known | second & known:
            raise InputError(f"{self.names[min(shared)]!r} is in two of the sets, which must not overlap")
        return first, second, known

    def find_state(self, variable: int, value: Any) -> int | None:
        states = self.states[variable]
        if isinstance(value, bool | np.bool_):  # A reader of tables has turned the text "TRUE" into this.
            return _loosely(states).get(str(value).casefold(), states.index(int(value)) if value in states else None)
        if value in states:
            return states.index(value)
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        loose = _loosely(states)
        return loose.get(str(value).strip().casefold(), loose.get(str(int(value))) if whole else None)

    def state(self, variable: int, value: Any) -> int:
        if (found := self.find_state(variable, value)) is None:
            raise InputError(f"for {self.names[variable]!r}, {names.unknown(value, self.states[variable], 'state')}")
        return found

    def match_columns(self, columns: Sequence[Name]) -> dict[int, Name]:
        """The column of each variable that has one. Others are ignored, unless they look like a misspelling."""
        found: dict[int, Name] = {}
        for column in columns:
            if (variable := self.find(column)) is not None and found.setdefault(variable, column) != column:
                raise InputError(f"columns {found[variable]!r} and {column!r} both name {self.names[variable]!r}")
        if not found:
            raise InputError(
                f"no column names a variable: there are {listed(columns)}, and the model has {listed(self.names)}"
            )
        strays = [column for column in columns if self.find(column) is None]
        lacking = {str(name).casefold(): name for v, name in enumerate(self.names) if v not in found} if strays else {}
        for column in strays[:200]:
            if near := difflib.get_close_matches(str(column).casefold(), lacking, 1, 0.85):
                raise InputError(
                    f"column {column!r} is no variable; did you mean {lacking[near[0]]!r}? Rename it or drop it"
                )
        return found

    def encode(self, table: Any, skip_unknown: bool = False, ignored: Sequence[int] = ()) -> Array:
        """A table as (rows, V) int16 states, with -1 for a blank or a variable with no column."""
        frame = Frame(table)
        columns = self.match_columns(frame.names)
        codes = np.full((len(self), frame.height), -1, np.int16)
        for variable, column in columns.items():
            if variable not in ignored:
                values, which = frame.factorized(column, self.states[variable])
                found = [self.find_state(variable, value) for value in values]
                if None in found and not skip_unknown:
                    stray = found.index(None)
                    cause = names.unknown(values[stray], self.states[variable], "state")
                    raise BadValue(int(np.argmax(which == stray)), f"in column {column!r}, {cause}")
                codes[variable] = np.array([*(-1 if state is None else state for state in found), -1], np.int16)[which]
        return np.ascontiguousarray(codes.T)

    def decode(self, codes: Array) -> dict[str, Array]:
        """(rows, V) states as named columns."""
        return {
            str(name): names.decode(column, states)
            for name, states, column in zip(self.names, self.states, codes.T, strict=True)
        }
