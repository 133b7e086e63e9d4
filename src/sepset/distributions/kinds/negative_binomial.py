"""Negative binomial emissions, for counts that vary more than Poisson's do.

With mean m and size r, and B the beta function,

    log p(x) = -log B(r, x + 1) - log(x + r) - r log(1 + m / r) - x log(1 + r / m)

The M-step takes the best size at the old mean, by `interpolation`; and then the weighted mean count, which is the best
mean at any size.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES
from sepset.distributions.base import FitSettings, Moments, as_floats
from sepset.distributions.built_in import StartRequest, StoredNumbers
from sepset.distributions.columnwise import ColumnParameters, Columnwise, clear_row
from sepset.distributions.counts import LEAST_STARTING_MEAN, log_beta, not_counts
from sepset.distributions.interpolation import NODES, best_steps
from sepset.distributions.marginal import Marginal
from sepset.distributions.spreads import overall_moments

LEAST_SIZE = 1e-4
MOST_SIZE = 1e5  # which is Poisson in effect
_STARTING_SIZE = 3.0
_LEAST_MEAN = 1e-100  # A state that emits only zeros must still have a positive mean.


class NegativeBinomial(Columnwise):
    """State k emits a count with mean `means[k]` and variance means + means^2 / `sizes[k]`."""

    kind = "negative-binomial"
    stored_keys = {"means": StoredNumbers.ARRAY, "sizes": StoredNumbers.NUMBER_OR_ARRAY}
    links = {"means": "positive", "sizes": "positive"}
    needs = "counts: 0, 1, 2, ..."
    _discrete = True
    means: Floats
    sizes: Floats

    def __init__(self, means: ArrayLike, sizes: ArrayLike) -> None:
        self._set_parameters(means=means, sizes=sizes)

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """The mean of all the data, and a moderate size, in every state."""
        means, _ = overall_moments(as_floats(request.values))
        return cls(request.for_each_state(np.where(means > 0, means, 1.0)), _STARTING_SIZE)

    def _impossible(self, x: Floats) -> Bools:
        return not_counts(x)

    def _log_densities(self, x: Floats, parameters: ColumnParameters) -> Floats:
        return _log_probabilities(x, parameters["means"], parameters["sizes"])

    def _terms(self, x: Floats, parameters: ColumnParameters) -> Iterator[Floats]:
        yield x
        for step in NODES:
            yield _log_probabilities(x, parameters["means"], parameters["sizes"] * np.exp(step))

    def _m_step(self, averages: Floats, parameters: ColumnParameters, settings: FitSettings) -> dict[str, Floats]:
        sizes = parameters["sizes"]
        steps = best_steps(averages[1:], np.log(LEAST_SIZE / sizes), np.log(MOST_SIZE / sizes))
        return {"means": np.maximum(averages[0], _LEAST_MEAN), "sizes": sizes * np.exp(steps)}

    def _draw(self, parameters: ColumnParameters, rng: np.random.Generator) -> Array:
        sizes = parameters["sizes"]
        rates = rng.gamma(sizes, parameters["means"] / sizes)
        return rng.poisson(rates)

    def _marginal(self, parameters: ColumnParameters) -> Marginal:
        from scipy.stats import nbinom

        sizes = parameters["sizes"]
        return Marginal(nbinom(sizes, sizes / (sizes + parameters["means"])))

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """log(1 + x), as the spread grows in proportion to the mean."""
        return np.log1p(x)

    def moments(self) -> Moments:
        """The means and the variances."""
        means = self._as_matrix(self.means)
        return Moments(means, means + means**2 / self._as_matrix(self.sizes))

    def loosened(self) -> Self:
        """The emission with no mean near 0."""
        return self.replaced({"means": np.maximum(self.means, LEAST_STARTING_MEAN)})

    def _kernel_constants(self, parameters: ColumnParameters) -> list[Floats]:
        sizes = parameters["sizes"]
        log_odds = np.log(parameters["means"]) - np.log(sizes)  # The ratio itself may overflow.
        per_count = -np.logaddexp(0, -log_odds)
        log_zero_probability = -sizes * np.logaddexp(0, log_odds)
        return [sizes, per_count, log_zero_probability]

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        _score(x, self._kernel_table, scores)


def _log_probabilities(x: Floats, means: Floats, sizes: Floats) -> Floats:
    log_coefficients = -betaln(sizes, x + 1) - np.log(x + sizes)
    return np.asarray(log_coefficients - sizes * np.log1p(means / sizes) - x * np.log1p(sizes / means))


@kernel
def _score(x: Floats, table: Floats, scores: Floats) -> None:
    """The module's formula, a cell at a time, from the `_kernel_constants` in `table`."""
    for t in range(len(x)):
        clear_row(scores, t)
        for d in range(len(table)):
            constants = table[d]
            for lane in range(LANES):
                count = x[t, d, lane]
                if not math.isnan(count):
                    for k in range(len(constants)):
                        size = constants[k, 0]
                        log_coefficient = -log_beta(size, count + 1) - math.log(count + size)
                        per_count = constants[k, 1]
                        log_zero_probability = constants[k, 2]
                        scores[t, k, lane] += log_coefficient + log_zero_probability + per_count * count
