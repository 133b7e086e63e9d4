"""Emissions of counts."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.checks import as_numbers
from sepset.core.errors import BadValue, InputError
from sepset.core.immutable import Immutable
from sepset.distributions.base import NO_WEIGHT, Emission, FitSettings, Link, Moments, as_floats
from sepset.distributions.kernels import gaussian, poisson
from sepset.distributions.marginal import Marginal

_LARGEST = 2.0**53


class Poisson(Immutable, Emission):
    """State k emits a count with mean `rates[k]`, or independent counts with means `rates[k, d]`."""

    parameters = ("rates",)

    def __init__(self, rates: Any) -> None:
        self.rates = as_numbers(rates, "rates", [1, 2])
        if not 0 <= self.rates.min() <= self.rates.max() <= _LARGEST:
            worst = self.rates.min() if self.rates.min() < 0 else self.rates.max()
            raise InputError(f"a rate is {worst:g}; rates must be from 0 to 2^53")
        self._rates = self.rates.reshape(len(self.rates), -1).copy()
        self.n_states, self.n_columns = self._rates.shape

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return {"rates": (self.rates, "positive")}

    def marginals(self, x: Floats) -> list[Marginal]:
        from scipy import stats

        return [Marginal(stats.poisson(rates[:, None])) for rates in self._rates.T]

    @cached_property
    def _log_rates(self) -> Floats:
        return log_of(self._rates)

    def log_density(self, x: Floats) -> Floats:
        from scipy.special import gammaln, xlogy

        counts = x[:, None, :]
        return np.asarray(np.nansum(xlogy(counts, self._rates) - self._rates - gammaln(counts + 1), axis=2))

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        counts = np.nan_to_num(x)
        return np.stack([weights.T @ ~np.isnan(x), weights.T @ counts, weights.T @ counts**2])

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        if "rates" in settings.frozen:
            return self
        mass, total, _ = statistics
        rates = np.divide(total, mass, out=self._rates.copy(), where=mass > NO_WEIGHT)
        return type(self)(rates.reshape(self.rates.shape))

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        return rng.poisson(self._rates[states]).astype(np.float64)

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        x = as_floats(values)
        if (wrong := (x < 0) | (x > np.floor(x)) | (x > _LARGEST)).any():
            step, column = np.argwhere(wrong)[0].tolist()
            raise BadValue(step, f"{x[step, column]:g} is not a count; Poisson emissions need 0, 1, 2, ...", column)
        return x

    def decode(self, x: Floats) -> Array:
        return x.astype(np.int64)

    def score_block(self, x: Floats, out: Floats) -> None:
        poisson.score(x, self._rates, self._log_rates, out)

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        gaussian.add_moments(x, weights, np.zeros_like(self._rates), total)

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.sqrt(x)  # On this scale every rate has the same spread.

    def loosened(self) -> Self:
        return type(self)(np.maximum(self.rates, 0.05))

    def moments(self) -> Moments:
        return Moments(self._rates, self._rates, free_spread=False)

    def locations(self) -> Floats:
        return self._rates
