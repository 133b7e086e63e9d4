"""Named variables with named states, and the numbers that the engine knows them by."""

import difflib
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, listed
from sepset.models.factored.bins import Bins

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


def as_number(value: Any) -> float:
    """A number, or text that spells one; else NaN."""
    try:
        return math.nan if isinstance(value, bool | np.bool_) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_numbers(values: Sequence[Any]) -> Floats:
    """`as_number` of each."""
    if set(map(type, values)) <= {float}:
        return np.array(values, float)
    return np.array([as_number(value) for value in values], float)


def is_marked(values: Sequence[Any], marks: Collection[Any]) -> Bools:
    """Which values stand for a blank: empty text, and `marks`, among which -999 and "-999" are alike."""
    wanted = {"", *marks, *map(str, marks), *map(as_number, marks)}
    return np.fromiter(map(wanted.__contains__, values), bool, len(values))


def _loosely(names_: Sequence[Name]) -> dict[str, int]:
    """Positions by lower-case text, for the names that this leaves distinct."""
    keys = [str(name).strip().casefold() for name in names_]
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


class Variables(Mapping[Name, Sequence[Name]]):
    """Each variable's states, by name. A name in another letter case, or a label that is unique, finds it too."""

    bins: Mapping[Name, Bins] = {}  # A number given for one of these variables stands for its bin.
    missing: Sequence[Any] = ()  # values that stand for a blank in a table

    def __init__(
        self,
        order: Sequence[Name],
        states: Sequence[Sequence[Name]],
        labels: Mapping[Name, str] | None = None,
        bins: Mapping[Name, Bins] | None = None,
        missing: Sequence[Any] = (),
    ) -> None:
        self.names, self.states, self.labels, self.bins, self.missing = order, states, labels or {}, bins or {}, missing

    def reordered(self, order: Ints) -> "Variables":
        return Variables(
            [self.names[v] for v in order], [self.states[v] for v in order], self.labels, self.bins, self.missing
        )

    def with_bins(self, bins: Mapping[Name, Bins]) -> "Variables":
        """With other bins for some variables, and the states that go with them."""
        states = [bins[name].states if name in bins else own for name, own in zip(self.names, self.states, strict=True)]
        return Variables(self.names, states, self.labels, {**self.bins, **bins}, self.missing)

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
    def cardinalities(self) -> Ints:
        return np.array([len(states) for states in self.states], np.int64)

    @cached_property
    def first_state(self) -> Ints:
        """Where each variable starts when all states lie end to end."""
        return offsets_of(self.cardinalities)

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
        if (bins := self.bins.get(self.names[variable])) is not None and math.isfinite(
            number := as_number(str(value).removesuffix("%"))
        ):
            return int(bins.place(number))
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        loose = _loosely(states)
        text = str(value).strip().casefold()
        return loose.get(text, loose.get(str(int(value)) if whole else {"false": "0", "true": "1"}.get(text, text)))

    def state(self, variable: int, value: Any) -> int:
        if (found := self.find_state(variable, value)) is None:
            raise InputError(f"for {self.names[variable]!r}, {self._unknown(variable, value)}")
        return found

    def _unknown(self, variable: int, value: Any) -> str:
        return names.unknown(value, self.states[variable], "state") + ", or any number" * (
            self.names[variable] in self.bins
        )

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
        columns = {v: column for v, column in self.match_columns(frame.names).items() if v not in ignored}
        return self.encode_columns(frame, columns, skip_unknown)

    def encode_columns(self, frame: Frame, columns: Mapping[int, Name], skipped: bool | Bools) -> Array:
        """`skipped` says in which rows an unknown value is taken for a blank."""
        codes = np.full((len(self), frame.height), -1, np.int16)
        frame.factorize_together({column: self.states[variable] for variable, column in columns.items()})
        for variable, column in columns.items():
            values, which = frame.factorized(column)
            found = np.append(self._find_states(variable, values), -1).astype(np.int16)
            codes[variable] = found[which]
            if found.min() < -1 and (strays := (codes[variable] < -1) & ~np.asarray(skipped)).any():
                cause = self._unknown(variable, values[which[strays.argmax()]])
                raise BadValue(
                    int(strays.argmax()),
                    f"in column {column!r}, {cause}. To take such values as blanks, set `unknown` to missing",
                )
        return np.ascontiguousarray(np.maximum(codes, -1, out=codes).T)

    def _find_states(self, variable: int, values: Sequence[Any]) -> Ints:
        """-1 for a mark for a blank, and -2 for a value that is no state."""
        found, index = np.full(len(values), -2), {state: x for x, state in enumerate(self.states[variable])}
        if (bins := self.bins.get(self.names[variable])) is not None:
            numbers = as_numbers(values)
            found = np.where(np.isfinite(numbers), bins.place(numbers), found)
        for place in np.flatnonzero(is_marked(values, self.missing)).tolist():
            if values[place] not in index:
                found[place] = -1
        for place in np.flatnonzero(found == -2).tolist():
            value = values[place]
            state = index[value] if type(value) is not bool and value in index else self.find_state(variable, value)
            found[place] = -2 if state is None else state
        return found

    def decode(self, codes: Array) -> dict[str, Array]:
        """(rows, V) states as named columns."""
        return {
            str(name): names.decode(column, states)
            for name, states, column in zip(self.names, self.states, codes.T, strict=True)
        }
