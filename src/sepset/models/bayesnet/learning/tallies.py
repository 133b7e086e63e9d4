"""What a table's columns hold: each one's distinct values and their weights, in a form that shards can merge."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import names
from sepset.core.arrays import Array, Floats
from sepset.core.cells import as_number
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name
from sepset.core.roles.columns import Column, Content, Role, role_by_values
from sepset.core.roles.doubts import FEW_NUMBERS
from sepset.models.factored.variables import MAX_STATES, as_numbers, is_marked

Weights: TypeAlias = Name | ArrayLike | None  # a column's name, or a number for each row

_OF_VALUES_THAT_NEVER_RECUR = (Role.COUNTER, Role.IDENTIFIER)
_GLANCED_AT = 200  # rows
_TWO_DIGITS = re.compile(r"\d\D*\d")


class ColumnTally(NamedTuple):
    """All that the choice of a variable for one column rests on."""

    values: list[object]  # distinct, and none blank
    rows: Array  # how many hold each value
    weights: Floats  # the total weight of those rows
    declared: list[object] | None  # the states that the column's type lists
    role: Role  # as the values showed it before any thinning

    @property
    def filled_rows(self) -> float:
        """How many rows hold any value."""
        return float(sum(self.rows.tolist()))  # NumPy is slower on a few numbers.

    def thinned(self) -> "ColumnTally":
        """A tally small enough to send from a shard.

        Of very many numbers, each run of neighbours stands as its last. Of very many names, some are enough to tell
        that they are no states.
        """
        if len(self.values) <= MAX_STATES:
            return self
        numbers = as_numbers(self.values)
        is_number = np.isfinite(numbers)
        rising = np.argsort(numbers)[: is_number.sum()]
        others = np.flatnonzero(~is_number)[: MAX_STATES + 1]
        run_starts = np.arange(0, len(rising), len(rising) // MAX_STATES + 1)
        run_stops = np.append(run_starts[1:], len(rising))[: len(run_starts)]

        def by_run(amounts: Array) -> Array:
            of_runs = np.add.reduceat(amounts[rising], run_starts) if len(rising) else np.zeros(0)
            return np.append(of_runs, amounts[others])

        kept = np.append(rising[run_stops - 1], others)
        values = [self.values[index] for index in kept.tolist()]
        return self._replace(values=values, rows=by_run(self.rows), weights=by_run(self.weights))


def row_weights(frame: Frame, given: Weights) -> Floats:
    """A checked weight for each row; 1 if none is given."""
    if given is None:
        return np.ones(frame.height)
    values = frame[given] if isinstance(given, str | int) else frame.by_row(given, "weights")
    if values.shape != (frame.height,):
        raise InputError(f"there are {names.counted(frame.height, 'row')}, and the weights have shape {values.shape}")
    if values.dtype.kind in "biuf":
        weights = values.astype(float)
    else:
        weights = np.array([as_number(value) for value in values], float)
    is_wrong = ~np.isfinite(weights) | (weights < 0)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise BadValue(row, f"the weight is {values[row]}; it must be a number from 0 up")
    return weights


def holds_measurements(frame: Frame, name: Name) -> bool:
    """Whether a column's first rows already show many different fractions, which are no times."""
    if frame.holds_text(name) or frame.categories(name) is not None:
        return False
    cells = frame[name]
    if cells.dtype.kind != "f":
        return False
    first = Column(name, Content.NUMBERS, cells[:_GLANCED_AT])
    rising = np.sort(first.cells[np.isfinite(first.cells)])
    distinct = 1 + np.count_nonzero(rising[1:] > rising[:-1])
    has_fractions = np.count_nonzero(rising > np.floor(rising)) > 0
    return bool(distinct > 2 * FEW_NUMBERS and has_fractions) and not first.is_named_as_time


def tally(frame: Frame, name: Name, weights: Floats | None, blank_marks: Collection[Name | float]) -> ColumnTally:
    """The tally of one column, over the rows that have any weight. With no `weights`, each row has 1."""
    values, codes = frame.factorized(name)
    slots = np.add(codes, 1, dtype=np.intp)  # Slot 0 takes the blanks.
    weighed_slots = slots if weights is None or weights.all() else slots[weights > 0]
    rows = np.bincount(weighed_slots, minlength=len(values) + 1)[1:]
    totals = rows if weights is None else np.bincount(slots, weights, len(values) + 1)[1:]

    if blank_marks or "" in values or np.count_nonzero(rows) < len(values):
        (kept,) = ((rows > 0) & ~is_marked(values, blank_marks)).nonzero()
        values = [values[index] for index in kept.tolist()]
        rows = rows[kept]
        totals = totals[kept]
    declared = frame.categories(name)
    if declared:
        is_blank = is_marked(declared, blank_marks)
        declared = [state for state, blank in zip(declared, is_blank, strict=True) if not blank]
    return ColumnTally(values, rows, totals.astype(float), declared, _role(name, values, sum(rows.tolist())))


def _role(name: Name, values: Sequence[object], rows: float) -> Role:
    if _are_plain_states(values, rows):
        return Role.DATA
    if set(map(type, values)) <= {int, float}:
        return role_by_values(Column(name, Content.NUMBERS, np.array(values, float)), rows)
    return role_by_values(Column.of_codes(name, values, np.arange(len(values))), rows)


def _are_plain_states(values: Sequence[object], rows: float) -> bool:
    """Whether values recur, and have too few digits to be times. That spares most columns a closer look."""
    if not 1 < len(values) <= rows / 2 or not set(map(type, values)) <= {str, int}:
        return False
    return not any(map(_TWO_DIGITS.search, map(str, values)))


def merged(name: Name, parts: list[ColumnTally]) -> ColumnTally:
    """One column's tally, from those of its shards."""
    if len(parts) == 1:
        return parts[0]
    all_values = [value for part in parts for value in part.values]
    values, codes = names.distinct_values(np.fromiter(all_values, object, len(all_values)))
    rows = np.bincount(codes, np.concatenate([part.rows for part in parts]), len(values))
    weights = np.bincount(codes, np.concatenate([part.weights for part in parts]), len(values))
    if any(part.rows.sum() > len(part.values) for part in parts if part.role in _OF_VALUES_THAT_NEVER_RECUR):
        roles = {part.role for part in parts}  # Thinning has merged the values that showed it.
        role = roles.pop() if len(roles) == 1 else Role.DATA
    else:
        role = _role(name, values, rows.sum())
    return ColumnTally(values, rows.astype(float), weights.astype(float), parts[0].declared, role)
