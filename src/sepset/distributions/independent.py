"""Columns of different kinds, each with an emission of its own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.immutable import Immutable
from sepset.distributions.base import Emission, FitSettings, Link
from sepset.distributions.marginal import Marginal


class Independent(Immutable, Emission):
    """A product of emissions, independent given the state. Part i reads the data's columns `columns[i]`,
    counted from 0; by default the parts take the columns in turn."""

    def __init__(self, parts: Sequence[Emission], columns: Sequence[Sequence[int]] | None = None) -> None:
        self.parts = tuple(parts)
        if not all(isinstance(part, Emission) for part in parts) or len({p.n_states for p in parts}) != 1:
            raise InputError("the parts must be emissions with the same number of states")
        widths = [part.n_columns for part in parts]
        self.n_states, self.n_columns = parts[0].n_states, sum(widths)
        in_turn = [range(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
        self.columns = tuple(tuple(each) for each in (in_turn if columns is None else columns))
        used = sorted(column for each in self.columns for column in each)
        if [len(each) for each in self.columns] != widths or used != list(range(self.n_columns)):
            raise InputError(f"the parts take {widths} columns, and must use each of 0 to {self.n_columns - 1} once")
        self.parameters = tuple(dict.fromkeys(name for part in parts for name in part.parameters))
        self.n_covariates, self.lags = max(part.n_covariates for part in parts), max(part.lags for part in parts)
        self.closed_form = all(part.closed_form for part in parts)

    def __repr__(self) -> str:
        return f"Independent({list(self.parts)}, columns={self.columns})"

    @cached_property
    def _each(self) -> list[tuple[Emission, list[int]]]:
        """Each part, with its columns of `x`, inputs included."""
        size, found = self.n_columns, []
        for part, own in zip(self.parts, self.columns, strict=True):
            earlier = (lag * size + self.n_covariates + d for lag in range(1, part.lags + 1) for d in own)
            found.append((part, [*own, *range(size, size + part.n_covariates), *earlier]))
        return found

    def leaves(self, columns: Sequence[Any]) -> Iterator[tuple[Emission, list[Any]]]:
        for part, own in zip(self.parts, self.columns, strict=True):
            yield from part.leaves([columns[d] for d in own])

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """Each is named by its part's number too: "0.means"."""
        return {f"{n}.{name}": each for n, part in enumerate(self.parts) for name, each in part.estimates().items()}

    def replaced(self, values: Mapping[str, Any]) -> Self:
        split = [(*key.split(".", 1), each) for key, each in values.items()]
        own = [{name: each for number, name, each in split if number == str(n)} for n in range(len(self.parts))]
        return type(self)(
            [part.replaced(new) if new else part for part, new in zip(self.parts, own, strict=True)], self.columns
        )

    def marginals(self, x: Floats) -> list[Marginal]:
        found = {d: law for part, own in self._each for d, law in zip(own, part.marginals(x[:, own]), strict=False)}
        return [found[d] for d in range(self.n_columns)]

    def _shares(self, statistics: Floats) -> Iterator[tuple[Emission, list[int], Floats]]:
        """Each part, with its columns and a view of its statistics."""
        for part, columns in self._each:
            shape = part.statistics_shape()
            share, statistics = statistics[: math.prod(shape)], statistics[math.prod(shape) :]
            yield part, columns, share.reshape(shape)

    def log_density(self, x: Floats) -> Floats:
        scores = np.zeros((len(x), self.n_states))
        for part, columns in self._each:
            filled = ~np.isnan(x[:, columns[: part.n_columns]]).all(axis=1)
            scores[filled] += part.log_density(x[filled][:, columns])
        return scores

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        total = np.zeros(self.statistics_shape())
        for part, columns, share in self._shares(total):
            filled = ~np.isnan(x[:, columns[: part.n_columns]]).all(axis=1)
            share += part.statistics(x[filled][:, columns], weights[filled])
        return total

    def statistics_shape(self) -> tuple[int, ...]:
        return (sum(math.prod(part.statistics_shape()) for part in self.parts),)

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        parts = [part.reestimate(share, settings.narrowed(own)) for part, own, share in self._shares(statistics)]
        return type(self)(parts, self.columns)

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        return self.sample_given(states, np.full((len(states), self.width), np.nan), rng)

    def sample_given(self, states: Ints, x: Floats, rng: np.random.Generator) -> Floats:
        drawn = np.empty((len(states), self.n_columns))
        for part, columns in self._each:
            drawn[:, columns[: part.n_columns]] = part.sample_given(states, x[:, columns], rng)
        return drawn

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        x = np.empty(values.shape)
        for part, columns in self.leaves(range(self.n_columns)):
            try:
                x[:, columns] = part.encode(values[:, columns], skip_unknown)
            except BadValue as error:
                raise BadValue(error.step, error.cause, columns[error.column or 0]) from None
        return x

    def decode(self, x: Floats) -> Array:
        values = np.empty(x.shape, object)
        for part, columns in self.leaves(range(self.n_columns)):
            values[:, columns] = part.decode(x[:, columns])
        return values

    def score_block(self, x: Floats, out: Floats) -> None:
        out[:] = 0
        scores = np.empty_like(out)
        for part, columns in self._each:
            part.score_block(x.take(columns, axis=1), scores)
            out += scores

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        for part, columns, share in self._shares(total):
            part.add_block(x.take(columns, axis=1), weights, share)

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.hstack([part.coordinates(x[:, columns], rng) for part, columns in self._each])

    def loosened(self) -> Self:
        return type(self)([part.loosened() for part in self.parts], self.columns)

    def in_order(self, order: Ints) -> Self | None:
        parts = [moved for part in self.parts if (moved := part.in_order(order)) is not None]
        return type(self)(parts, self.columns) if len(parts) == len(self.parts) else None

    def locations(self) -> Floats:
        return np.hstack([part.locations() for part in self.parts])

    def log_prior(self, smoothing: float) -> float:
        return sum(part.log_prior(smoothing) for part in self.parts)

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        return [
            (state, None if column is None else columns[column])
            for part, columns in self._each
            for state, column in part.collapsed(settings.narrowed(columns))
        ]
