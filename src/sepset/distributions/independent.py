"""Columns of different kinds, each with an emission of its own. Given the state, their log densities add."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self, TypeVar

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name
from sepset.distributions.backends import CompiledEmission, lane_kernels, value_ranges_of
from sepset.distributions.base import CollapsedAt, Emission, FitSettings, Link
from sepset.distributions.marginal import Marginal
from sepset.distributions.plain import ValueRange

_Column = TypeVar("_Column")


class _PlacedPart(NamedTuple):
    """A part, and where its data lies."""

    part: Emission
    x_columns: list[int]  # its columns of `x`: its own, and then its inputs


class Independent(CompiledEmission):
    """A product of emissions, independent given the state.

    Part i reads the data's columns `columns[i]`, counted from 0; by default the parts take the columns in turn.
    """

    def __init__(self, parts: Sequence[Emission], columns: Sequence[Sequence[int]] | None = None) -> None:
        parts = tuple(parts)
        all_emissions = all(isinstance(part, Emission) for part in parts)
        if not all_emissions or len({part.n_states for part in parts}) != 1:
            raise InputError("the parts must be emissions with the same number of states")

        self.state_names = next((part.state_names for part in parts if part.state_names), None)
        if self.state_names is not None:
            parts = tuple(part.for_states(self.state_names) for part in parts)
        self.parts = parts

        widths = [part.n_columns for part in parts]
        self.columns = _checked_columns(columns, widths)
        self.column_names, self.covariate_names = _labels_of(self.parts, self.columns)
        self.n_states = parts[0].n_states
        self.n_columns = sum(widths)
        self.n_covariates = max(part.n_covariates for part in parts)
        self.lags = max(part.lags for part in parts)
        self.parameters = tuple(dict.fromkeys(name for part in parts for name in part.parameters))
        self.closed_form = all(part.closed_form for part in parts)

    def __repr__(self) -> str:
        return f"Independent({list(self.parts)}, columns={self.columns})"

    @cached_property
    def _placed_parts(self) -> list[_PlacedPart]:
        placed = []
        for part, columns in zip(self.parts, self.columns, strict=True):
            x_columns = list(columns)
            x_columns += range(self.n_columns, self.n_columns + part.n_covariates)
            for lag in range(1, part.lags + 1):
                first = lag * self.n_columns + self.n_covariates
                x_columns += [first + d for d in columns]
            placed.append(_PlacedPart(part, x_columns))
        return placed

    def leaves(self, columns: Sequence[_Column]) -> Iterator[tuple[Emission, list[_Column]]]:
        """The leaves of each part in turn, with their columns."""
        for part, positions in zip(self.parts, self.columns, strict=True):
            yield from part.leaves([columns[d] for d in positions])

    # Scoring and learning.

    def log_density(self, x: Floats) -> Floats:
        """The sum over the parts that have a value at each step."""
        scores = np.zeros((len(x), self.n_states))
        for part, x_columns in self._placed_parts:
            filled = _filled_steps(x, x_columns[: part.n_columns])
            scores[filled] += part.log_density(x[filled][:, x_columns])
        return scores

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """The parts' statistics, flattened and put end to end."""
        total = np.zeros(self.statistics_shape())
        for (part, x_columns), share in self._split(total):
            filled = _filled_steps(x, x_columns[: part.n_columns])
            share += part.statistics(x[filled][:, x_columns], weights[filled])
        return total

    def statistics_shape(self) -> tuple[int, ...]:
        """One axis, as long as all the parts' statistics."""
        return (sum(map(math.prod, self._statistics_shapes)),)

    @cached_property
    def _statistics_shapes(self) -> list[tuple[int, ...]]:
        return [part.statistics_shape() for part in self.parts]

    def _split(self, statistics: Floats) -> Iterator[tuple[_PlacedPart, Floats]]:
        """Each part, with a view of its statistics."""
        start = 0
        for placed, shape in zip(self._placed_parts, self._statistics_shapes, strict=True):
            stop = start + math.prod(shape)
            yield placed, statistics[start:stop].reshape(shape)
            start = stop

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """Each part, re-estimated on its own."""
        parts = []
        for (part, x_columns), share in self._split(statistics):
            parts.append(part.reestimate(share, settings.narrowed(x_columns)))
        return type(self)(parts, self.columns)

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """Sum the scores that each part's own kernel gives."""
        (first, x_columns), *others = self._placed_parts
        lane_kernels(first).score(x.take(x_columns, axis=1), scores)
        part_scores = np.empty_like(scores)
        for part, x_columns in others:
            lane_kernels(part).score(x.take(x_columns, axis=1), part_scores)
            scores += part_scores

    def add_lane_statistics(self, x: Floats, weights: Floats, total: Floats) -> None:
        """Have each part's own kernel add to its share of the total."""
        for (part, x_columns), share in self._split(total):
            lane_kernels(part).add_statistics(x.take(x_columns, axis=1), weights, share)

    # Values.

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """One draw from each of the given states, with any inputs blank."""
        no_inputs = np.full((len(states), self.width), np.nan)
        return self.sample_given(states, no_inputs, rng)

    def sample_given(self, states: Ints, x: Floats, rng: np.random.Generator) -> Floats:
        """One draw from each of the given states, part after part."""
        drawn = np.empty((len(states), self.n_columns))
        for part, x_columns in self._placed_parts:
            drawn[:, x_columns[: part.n_columns]] = part.sample_given(states, x[:, x_columns], rng)
        return drawn

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        """Each column, as its own part encodes it."""
        x = self.plain_floats(values)
        if x is not None:
            return x
        x = np.empty(values.shape)
        for part, columns in self.leaves(range(self.n_columns)):
            try:
                x[:, columns] = part.encode(values[:, columns], skip_unknown)
            except BadValue as error:
                raise BadValue(error.step, error.cause, columns[error.column or 0]) from None
        return x

    def value_ranges(self) -> list[ValueRange] | None:
        """Those of the parts, if all have them."""
        by_column: dict[int, ValueRange] = {}
        for part, columns in zip(self.parts, self.columns, strict=True):
            ranges = value_ranges_of(part)
            if ranges is None:
                return None
            by_column.update(zip(columns, ranges, strict=True))
        return [by_column[d] for d in range(self.n_columns)]

    def decode(self, x: Floats) -> Array:
        """Each column, as its own part decodes it, in an array of objects."""
        values = np.empty(x.shape, object)
        for part, columns in self.leaves(range(self.n_columns)):
            values[:, columns] = part.decode(x[:, columns])
        return values

    def marginals(self, x: Floats) -> list[Marginal]:
        """Each column's own distribution, in the order of the columns."""
        by_column: dict[int, Marginal] = {}
        for part, x_columns in self._placed_parts:
            by_column.update(zip(x_columns, part.marginals(x[:, x_columns]), strict=False))
        return [by_column[d] for d in range(self.n_columns)]

    # Parameters.

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """The parameters of all parts, each named by its part's number too: "0.means"."""
        estimates = {}
        for number, part in enumerate(self.parts):
            for name, estimate in part.estimates().items():
                estimates[f"{number}.{name}"] = estimate
        return estimates

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        """A like product with these parameters changed. They are named as in `estimates`."""
        parts = []
        for number, part in enumerate(self.parts):
            prefix = f"{number}."
            changes = {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}
            parts.append(part.replaced(changes) if changes else part)
        return type(self)(parts, self.columns)

    def entry_in_words(
        self, name: str, index: tuple[int, ...], columns: Sequence[Name], covariates: Sequence[Name]
    ) -> tuple[int | None, str]:
        """As the part that has the parameter says."""
        number, _, name_in_part = name.partition(".")
        its_columns = [columns[position] for position in self.columns[int(number)]]
        return self.parts[int(number)].entry_in_words(name_in_part, index, its_columns, covariates)

    # For a fit from scratch, and for its report.

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """The parts' coordinates, side by side."""
        return np.hstack([part.coordinates(x[:, x_columns], rng) for part, x_columns in self._placed_parts])

    def loosened(self) -> Self:
        """The product of the loosened parts."""
        return type(self)([part.loosened() for part in self.parts], self.columns)

    def in_order(self, order: Ints) -> Self | None:
        """The product with its states in this order; None if any part cannot be reordered."""
        parts = []
        for part in self.parts:
            reordered = part.in_order(order)
            if reordered is None:
                return None
            parts.append(reordered)
        return type(self)(parts, self.columns)

    def locations(self) -> Floats:
        """The parts' locations, side by side."""
        return np.hstack([part.locations() for part in self.parts])

    def log_prior(self, smoothing: float) -> float:
        """The sum of the parts' terms."""
        return sum(part.log_prior(smoothing) for part in self.parts)

    def collapsed(self, settings: FitSettings) -> list[CollapsedAt]:
        """The parts' collapsed states, with columns numbered as in the whole."""
        collapsed: list[CollapsedAt] = []
        for part, x_columns in self._placed_parts:
            for state, column in part.collapsed(settings.narrowed(x_columns)):
                collapsed.append((state, None if column is None else x_columns[column]))
        return collapsed


def _labels_of(parts: Sequence[Emission], columns: Sequence[Sequence[int]]) -> tuple[dict[int, Name], dict[int, Name]]:
    """What the parts call the product's columns and the model's covariates, each by position."""
    column_names = {}
    covariate_names: dict[int, Name] = {}
    for part, positions in zip(parts, columns, strict=True):
        for column, name in part.column_names.items():
            column_names[positions[column]] = name
        for position, name in part.covariate_names.items():
            if covariate_names.setdefault(position, name) != name:
                raise InputError(f"the parts call covariate {position} both {covariate_names[position]!r} and {name!r}")
    return column_names, covariate_names


def _checked_columns(given: Sequence[Sequence[int]] | None, widths: list[int]) -> tuple[tuple[int, ...], ...]:
    """The columns of each part, which must be as many as its width and use each column once."""
    if given is None:
        given = [range(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
    columns = tuple(tuple(of_part) for of_part in given)
    used = sorted(column for of_part in columns for column in of_part)
    if [len(of_part) for of_part in columns] != widths or used != list(range(sum(widths))):
        raise InputError(f"the parts take {widths} columns, and must use each of 0 to {sum(widths) - 1} once")
    return columns


def _filled_steps(x: Floats, columns: list[int]) -> Bools:
    """The steps that have a value in any of these columns."""
    return np.asarray(~np.isnan(x[:, columns]).all(axis=1))
