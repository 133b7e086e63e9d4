"""Bernoulli emissions, for values that are 0 or 1.

The M-step sets each probability to the weighted share of ones. Smoothing adds its count to the ones and to the zeros.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import load, spread, store, where
from sepset.distributions.base import FitSettings, Moments
from sepset.distributions.built_in import StartRequest, StoredNumbers
from sepset.distributions.columnwise import ColumnParameters, Columnwise
from sepset.distributions.counts import imagined_trials, log_prior_of_trials, safe_for_scipy
from sepset.distributions.marginal import Marginal


class Bernoulli(Columnwise):
    """State k emits 1 with probability `probabilities[k]`."""

    kind = "bernoulli"
    closed_form = True
    stored_keys = {"probabilities": StoredNumbers.ARRAY}
    links = {"probabilities": "probability"}
    needs = "0 or 1; for words such as yes and no, use categorical"
    _discrete = True
    probabilities: Floats

    def __init__(self, probabilities: ArrayLike) -> None:
        self._set_parameters(probabilities=probabilities)

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """Even odds in every state."""
        return cls(request.for_each_state(0.5))

    def _impossible(self, x: Floats) -> Bools:
        return np.asarray((x != 0) & (x != 1) & ~np.isnan(x))

    def _log_densities(self, x: Floats, parameters: ColumnParameters) -> Floats:
        probabilities = parameters["probabilities"]
        return np.where(x == 1, np.log(probabilities), np.log1p(-probabilities))

    def _terms(self, x: Floats, parameters: ColumnParameters) -> Iterator[Floats]:
        yield x

    def _m_step(self, averages: Floats, parameters: ColumnParameters, settings: FitSettings) -> dict[str, Floats]:
        return {"probabilities": averages[0].clip(0, 1)}

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """The weighted shares of ones, smoothed."""
        imagined = imagined_trials(self._as_matrix(self.probabilities), settings.smoothing)
        return super().reestimate(statistics + imagined, settings)

    def log_prior(self, smoothing: float) -> float:
        """The beta term for the probabilities."""
        return log_prior_of_trials(self.probabilities, smoothing)

    def _draw(self, parameters: ColumnParameters, rng: np.random.Generator) -> Array:
        probabilities = parameters["probabilities"]
        return rng.random(len(probabilities)) < probabilities

    def _marginal(self, parameters: ColumnParameters) -> Marginal:
        from scipy.stats import bernoulli

        return Marginal(bernoulli(safe_for_scipy(parameters["probabilities"])))

    def moments(self) -> Moments:
        """p, and p (1 - p)."""
        probabilities = self._as_matrix(self.probabilities)
        return Moments(probabilities, probabilities * (1 - probabilities), free_spread=False)

    def loosened(self) -> Self:
        """Each probability moved a tenth of the way to the states' mean, and kept a thousandth from 0 and 1."""
        blended = 0.9 * self.probabilities + 0.1 * self.probabilities.mean(axis=0)
        return type(self)(blended.clip(0.001, 0.999))

    def _kernel_constants(self, parameters: ColumnParameters) -> list[Floats]:
        probabilities = parameters["probabilities"]
        return [np.log1p(-probabilities), np.log(probabilities)]

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        _score(x, self._kernel_table, scores)


@kernel
def _score(x: Floats, log_probabilities: Floats, scores: Floats) -> None:
    """`log_probabilities` is (D, K, 2): of a 0, and of a 1."""
    for t in range(len(x)):
        for k in range(scores.shape[1]):
            score = spread(0.0)
            for d in range(len(log_probabilities)):
                values = load(x, t, d)
                unless_one = where(values == 0.0, log_probabilities[d, k, 0], 0.0)
                score += where(values == 1.0, log_probabilities[d, k, 1], unless_one)
            store(score, scores, t, k)
