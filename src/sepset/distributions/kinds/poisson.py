"""Poisson emissions, for counts.

    log p(x | state k) = sum_d x_d log rate_kd - rate_kd - log x_d!

The M-step sets each rate to the weighted mean count.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.jit import kernel
from sepset.core.jit.lane_functions import log_factorial
from sepset.core.jit.lanes import load, spread, store, where
from sepset.distributions.base import NO_WEIGHT, FitSettings, Link, Moments, as_floats
from sepset.distributions.built_in import BuiltInEmission, StartRequest, StoredNumbers
from sepset.distributions.counts import LARGEST_COUNT, LEAST_STARTING_MEAN, refuse_non_counts
from sepset.distributions.description import ParameterTable, SummaryContext
from sepset.distributions.diagonal import add_moments
from sepset.distributions.families import Frozen
from sepset.distributions.labelling import ParameterLabels
from sepset.distributions.marginal import Marginal
from sepset.distributions.plain import ValueRange

if TYPE_CHECKING:
    from sepset.engines.trellis.gpu.densities import GpuDensity


class Poisson(BuiltInEmission):
    """State k emits a count with mean `rates[k]`, or independent counts with means `rates[k, d]`."""

    kind = "poisson"
    closed_form = True
    stored_keys = {"rates": StoredNumbers.ARRAY}
    parameters = ("rates",)

    def __init__(self, rates: ArrayLike) -> None:
        labels = ParameterLabels()
        self.rates = as_numbers(labels.bare(rates, "rates"), "rates", [1, 2])
        self._keep_labels(labels)
        for rate in (self.rates.min(), self.rates.max()):
            if not 0 <= rate <= LARGEST_COUNT:
                raise InputError(f"a rate is {rate:g}; rates must be from 0 to 2^53")
        self._rates = self.rates.reshape(len(self.rates), -1).copy()  # (K, D), even for one column
        self.n_states, self.n_columns = self._rates.shape

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """A rate of 1 in every state. The statistics do not depend on it."""
        return cls(request.for_each_state(1.0))

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """The rates."""
        return {"rates": (self.rates, "positive")}

    # Scoring and learning.

    @cached_property
    def _log_rates(self) -> Floats:
        return log_of(self._rates)

    def log_density(self, x: Floats) -> Floats:
        """The log probability of each step's filled cells: (steps, K)."""
        from scipy.special import gammaln, xlogy

        counts = x[:, None, :]
        by_cell = xlogy(counts, self._rates) - self._rates - gammaln(counts + 1)
        return np.asarray(np.nansum(by_cell, axis=2))

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """(3, K, D): the weighted sums of the powers 0, 1 and 2, which is what the Gaussian's kernels add up."""
        counts = np.nan_to_num(x)
        return np.stack([weights.T @ ~np.isnan(x), weights.T @ counts, weights.T @ counts**2])

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """The weighted mean counts. A state with no data keeps its rates."""
        if "rates" in settings.frozen:
            return self
        total_weights, total_counts, _ = statistics
        total_weights = settings.pooled("rates", total_weights)
        total_counts = settings.pooled("rates", total_counts)
        rates = np.divide(total_counts, total_weights, out=self._rates.copy(), where=total_weights > NO_WEIGHT)
        return type(self)(rates.reshape(self.rates.shape))

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        _score(x, self._rates, self._log_rates, scores)

    def add_lane_statistics(self, x: Floats, weights: Floats, total: Floats) -> None:
        """`statistics`, compiled: they are the moments about 0."""
        add_moments(x, weights, np.zeros_like(self._rates), total)

    def gpu_density(self, has_partly_blank_rows: Callable[[], bool]) -> "GpuDensity":
        """The device functions that score counts and sum their moments about 0."""
        from sepset.distributions import gpu_kernels

        return gpu_kernels.poisson(self._rates, self._log_rates)

    # Values.

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """One draw from each of the given states."""
        return rng.poisson(self._rates[states]).astype(np.float64)

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        """The counts as floats. Anything else is refused."""
        x = self.plain_floats(values)
        if x is None:
            x = as_floats(values)
            refuse_non_counts(x, "Poisson")
        return x

    def value_ranges(self) -> list[ValueRange]:
        """The counts."""
        return [ValueRange(0, LARGEST_COUNT, whole=True)] * self.n_columns

    def decode(self, x: Floats) -> Array:
        """The counts as integers."""
        return x.astype(np.int64)

    def marginals(self, x: Floats) -> list[Marginal]:
        """Each column's own Poisson distribution."""
        from scipy.stats import poisson

        return [Marginal(Frozen(poisson, rates[:, None])) for rates in self._rates.T]

    def describe(self, context: SummaryContext) -> list[ParameterTable | str]:
        """One table of the rates."""
        return [ParameterTable("Rates", context.states, context.columns, context.without_residue(self._rates))]

    # For a fit from scratch.

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """The square roots, on which scale every rate has the same spread."""
        return np.sqrt(x)

    def loosened(self) -> Self:
        """The emission with no rate near 0."""
        return type(self)(np.maximum(self.rates, LEAST_STARTING_MEAN))

    def moments(self) -> Moments:
        """The rates, which are both the means and the variances."""
        return Moments(self._rates, self._rates, free_spread=False)

    def locations(self) -> Floats:
        """The rates."""
        return self._rates


@kernel
def _score(x: Floats, rates: Floats, log_rates: Floats, scores: Floats) -> None:
    """The module's formula, for (K, D) rates."""
    n_states, n_columns = rates.shape
    for t in range(len(x)):
        minus_log_factorials = spread(0.0)
        for d in range(n_columns):
            minus_log_factorials -= log_factorial(load(x, t, d))

        for k in range(n_states):
            score = minus_log_factorials
            for d in range(n_columns):
                counts = load(x, t, d)
                # At rate 0, a count of 0 is certain: 0 * -inf must not be formed.
                term = where(counts > 0.0, counts * log_rates[k, d], 0.0) - rates[k, d]
                filled = counts == counts
                score += where(filled, term, 0.0)
            store(score, scores, t, k)
