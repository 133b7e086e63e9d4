"""The columns of a table as they were measured: a number stays a number, though the network may have it in bins."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError
from sepset.core.frames import Frame
from sepset.core.names import Name
from sepset.core.roles.doubts import FEW_NUMBERS
from sepset.engines.effects.cases import Column
from sepset.models.bayesnet.learning.recipe import Recipe
from sepset.models.factored.number_columns import read_numbers
from sepset.models.factored.ranges import Between
from sepset.models.factored.variables import Variables, as_numbers, is_marked

_LARGEST = 1e100  # size of a number, so that sums of squares stay well within a double


def blanks_of(column: Column) -> Bools:
    """Return which rows have no value."""
    return np.asarray(column.values < 0 if column.states else np.isnan(column.values))


class RawColumns:
    """Reads each variable's column once, when it is first wanted. A blank is NaN among numbers, and -1 among states."""

    def __init__(self, frame: Frame, variables: Variables, recipe: Recipe | None, *, skip_unknown: bool) -> None:
        self.frame = frame
        self._variables = variables
        self._recipe = recipe
        self._skip_unknown = skip_unknown
        self._read: dict[int, Column] = {}

    @cached_property
    def _headings(self) -> dict[int, Name]:
        return self._variables.match_columns(self.frame.names)

    def lacking(self, variables: Iterable[int]) -> set[int]:
        """Return those of the variables that have no column, or only blanks."""
        return {v for v in variables if v not in self._headings or blanks_of(self[v]).all()}

    def distinct_counts(self) -> list[int]:
        """Return the number of different values, a blank among them, in the column of each variable that has one."""
        return [len(np.unique(self.frame.factorized(heading)[1])) for heading in self._headings.values()]

    def __getitem__(self, variable: int) -> Column:
        if variable not in self._read:
            numbers = self._numbers(variable) if self._is_quantity(variable) else None
            self._read[variable] = self.as_states(variable) if numbers is None else Column(numbers)
        return self._read[variable]

    def _is_quantity(self, variable: int) -> bool:
        """Whether it is numeric or binned, or has many numbers as states only because the fit was told not to bin."""
        name = self._variables.names[variable]
        states = self._variables.states[variable]
        if not states or name in self._variables.bins:
            return True
        if self._recipe is None or len(states) <= FEW_NUMBERS or name in dict(self._recipe.states):
            return False
        return self._recipe.bins == 0 and bool(np.isfinite(as_numbers(states)).all())

    def as_states(self, variable: int) -> Column:
        """Return a column as the network's own states or bins."""
        variables = self._variables
        states = variables.states[variable]
        alone = Variables([variables.names[variable]], [states], None, variables.bins, variables.missing)
        codes = alone.encode_columns(self.frame, {0: self._headings[variable]}, self._skip_unknown)
        return Column(codes[:, 0].astype(np.int64), len(states))

    def _numbers(self, variable: int) -> Floats | None:
        """A column as numbers; None if it holds the names of bins."""
        heading = self._headings[variable]
        if self._holds_bin_names(variable):
            return None
        numbers = read_numbers(self.frame, heading, self._variables.missing, self._skip_unknown)
        largest = np.fmax.reduce(np.abs(numbers), initial=0.0)
        if largest and not 1 / _LARGEST <= largest <= _LARGEST:
            raise InputError(
                f"the largest size in column {heading!r} is {largest:g}, and it must be from {1 / _LARGEST:g} to "
                f"{_LARGEST:g}; change its units"
            )
        return numbers

    def _holds_bin_names(self, variable: int) -> bool:
        heading = self._headings[variable]
        if self.frame[heading].dtype.kind in "biuf":
            return False
        values, _ = self.frame.factorized(heading)
        is_no_number = ~np.isfinite(as_numbers(values)) & ~is_marked(values, self._variables.missing)
        return any(values[place] in self._variables.states[variable] for place in np.flatnonzero(is_no_number))

    def rows_with(self, variable: int, finding: object) -> Bools:
        """Return which rows agree with a finding: a state, a set of states, a bin or a range."""
        variables = self._variables
        name = variables.names[variable]
        states = variables.states[variable]
        column = self[variable]
        if isinstance(finding, Between):
            numbers = np.append(as_numbers(states), np.nan)[column.values] if column.states else column.values
            if np.isnan(numbers).all():
                raise InputError(f"a range needs numbers, and the column of {name!r} has none; name its states")
            return finding.holds(numbers)
        wanted = list(finding) if isinstance(finding, set | frozenset) else [finding]
        if not column.states and not all(value in states for value in wanted):
            raise InputError(
                f"{name!r} is a number, so pick its rows by a range: Between(1, 2) in Python, and {name}=1..2 after -e"
            )
        return np.isin(self.as_states(variable).values, [variables.state(variable, value) for value in wanted])
