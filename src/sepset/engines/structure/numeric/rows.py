"""Complete, weighted rows of numbers and states. The numbers are in standard units, so no fit depends on theirs."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, distinct_rows
from sepset.core.jit.lanes import LANES

NUMERIC = 0  # in place of a cardinality

_ALL = slice(None)


class MixedRows:
    """A (rows,) column with no blank for each variable: numbers where its cardinality is `NUMERIC`, and else codes.

    A number is `centres[v] + scales[v] * column(v)`. A constant column has a scale of 1, and is all 0.
    """

    def __init__(self, columns: Sequence[Array], cardinalities: Ints, weights: Floats) -> None:
        self.cardinalities = np.asarray(cardinalities, np.int64)
        self.weights = np.ascontiguousarray(weights, float)
        self.total = float(self.weights.sum())
        self.is_numeric = self.cardinalities == NUMERIC
        self.numeric = np.flatnonzero(self.is_numeric)
        self.discrete = np.flatnonzero(~self.is_numeric)
        self.places = np.where(self.is_numeric, self.is_numeric.cumsum(), (~self.is_numeric).cumsum()) - 1

        self._states: list[int] = self.cardinalities.tolist()  # Lists are quicker to index.
        self._places: list[int] = self.places.tolist()

        self.centres = np.zeros(len(columns))
        self.scales = np.ones(len(columns))
        self.numbers = np.empty((len(self.numeric), len(weights)))  # by place
        self.codes = np.empty((len(self.discrete), len(weights)), np.int16)  # by place
        shares = self.weights / self.total
        heaviest = int(shares.argmax()) if len(self.numeric) else 0
        for v in self.numeric.tolist():
            self.centres[v], self.scales[v] = _standardise(columns[v], shares, heaviest, self.column(v))
        for v in self.discrete.tolist():
            self.codes[self.places[v]] = columns[v]

    @property
    def penalty(self) -> float:
        """What BIC charges for a free parameter."""
        return max(math.log(self.total), 0.0) / 2

    @cached_property
    def patterns(self) -> tuple["MixedRows", Ints]:
        """The distinct rows of the discrete variables, which these know by their places; and which each row is."""
        examples, pattern_of_row = distinct_rows(self.codes.T)
        weights = np.bincount(pattern_of_row, self.weights).astype(float)
        return MixedRows(list(self.codes[:, examples]), self.cardinalities[self.discrete], weights), pattern_of_row

    def column(self, variable: int) -> Array:
        """A variable's codes, or its numbers in standard units."""
        columns = self.numbers if self._states[variable] == NUMERIC else self.codes
        column: Array = columns[self._places[variable]]
        return column

    def places_of(self, variables: Sequence[int]) -> list[int]:
        """Where each is among the variables of its own kind."""
        return [self._places[v] for v in variables]

    def release_numbers(self) -> None:
        """Free the numbers' memory, once all that is wanted of them has been found."""
        self.numbers = np.empty((len(self.numeric), 0))

    def split(self, variables: Sequence[int]) -> tuple[list[int], list[int]]:
        """Those that are numeric and those that are discrete, each in the order given."""
        numeric = [v for v in variables if self._states[v] == NUMERIC]
        discrete = [v for v in variables if self._states[v] != NUMERIC]
        return numeric, discrete

    def combination_count(self, discrete: Sequence[int]) -> int:
        """How many combinations of states these variables have."""
        return math.prod([self._states[v] for v in discrete])

    def combinations(self, discrete: Sequence[int]) -> Ints:
        """Each row's combination of these variables' states. The last variable changes fastest."""
        combinations = np.zeros(len(self.weights), np.int64)
        for v in discrete:
            combinations *= self._states[v]
            combinations += self.column(v)
        return combinations

    def groups(self, discrete: Sequence[int]) -> list[Ints]:
        """The rows in each of those combinations."""
        return groups_of(self.combinations(discrete), self.combination_count(discrete))

    def design(self, numeric: Sequence[int], discrete: Sequence[int] = (), part: Ints | slice = _ALL) -> Floats:
        """(terms, rows): ones, then the numbers, then an indicator of each discrete variable's states but its first."""
        indicators = sum(self._states[v] - 1 for v in discrete)
        design = np.empty((1 + len(numeric) + indicators, len(self.weights[part])))
        design[0] = 1
        for term, v in enumerate(numeric, 1):
            design[term] = self.column(v)[part]
        term = 1 + len(numeric)
        for v in discrete:
            codes = self.column(v)[part]
            for state in range(1, self._states[v]):
                design[term] = codes == state
                term += 1
        return design

    def shifts(self, coefficients: Floats, discrete: Sequence[int]) -> tuple[Floats, ...]:
        """From the coefficients of a design's indicators, each variable's term for each state; the first is 0."""
        shifts = []
        first = 0
        for v in discrete:
            shift = np.zeros((self.cardinalities[v], *coefficients.shape[1:]))
            shift[1:] = coefficients[first : first + len(shift) - 1]
            first += len(shift) - 1
            shifts.append(shift)
        return tuple(shifts)


def groups_of(combinations: Ints, count: int) -> list[Ints]:
    """The rows that have each of so many combinations."""
    order = np.argsort(combinations.astype(np.min_scalar_type(count)), kind="stable")
    ends = np.bincount(combinations, minlength=count).cumsum().tolist()
    return [order[start:stop] for start, stop in pairwise([0, *ends])]


def summed_shifts(shifts: Sequence[Floats]) -> Floats:
    """For each combination of some variables' states, the sum of their (states,) terms."""
    return np.asarray(reduce(np.add.outer, shifts)).ravel()


def padded(count: int) -> int:
    """The least multiple of `LANES` that holds so many cells."""
    return -(-count // LANES) * LANES


def _standardise(column: Array, shares: Floats, heaviest: int, standard: Floats) -> tuple[float, float]:
    """Write a column with a mean of 0 and a variance of 1, and return the mean and standard deviation that it had."""
    origin = float(column[heaviest])  # Taking a value away first is exact, so a constant leaves exactly 0.
    np.subtract(column, origin, out=standard)
    mean = float(shares @ standard)
    standard -= mean
    deviation = math.sqrt(shares @ (standard * standard)) or 1.0
    standard *= 1 / deviation
    return origin + mean, deviation
