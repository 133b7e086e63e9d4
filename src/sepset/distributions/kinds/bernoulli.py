"""Emissions of 0 or 1."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.distributions.base import FitSettings, Moments
from sepset.distributions.columnwise import Columnwise
from sepset.distributions.kernels import families
from sepset.distributions.marginal import Marginal


class Bernoulli(Columnwise):
    """State k emits 1 with probability `probabilities[k]`."""

    links = {"probabilities": "probability"}
    needs = "0 or 1; for words such as yes and no, use categorical"
    _discrete = True
    probabilities: Floats

    def __init__(self, probabilities: Any) -> None:
        self._set(probabilities=probabilities)

    def _wrong(self, x: Floats) -> Bools:
        return np.asarray((x != 0) & (x != 1) & ~np.isnan(x))

    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        return np.where(x == 1, np.log(own["probabilities"]), np.log1p(-own["probabilities"]))

    def _numbers(self, **own: Floats) -> list[Floats]:
        return [np.log1p(-own["probabilities"]), np.log(own["probabilities"])]

    def score_block(self, x: Floats, out: Floats) -> None:
        families.bernoulli(x, self._table, out)

    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        yield x

    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        return {"probabilities": moments[0].clip(0, 1)}

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        chances = self.probabilities.reshape(self.n_states, -1).T
        added = settings.smoothing * ((chances > 0) & (chances < 1))
        return super().reestimate(statistics + np.stack([2 * added, added], axis=1), settings)

    def log_prior(self, smoothing: float) -> float:
        free = self.probabilities[(self.probabilities > 0) & (self.probabilities < 1)]
        return smoothing * float(np.log(free * (1 - free)).sum())

    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        return Marginal(stats.bernoulli(own["probabilities"]))

    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        return rng.random(len(own["probabilities"])) < own["probabilities"]

    def moments(self) -> Moments:
        chances = self._by_state(self.probabilities)
        return Moments(chances, chances * (1 - chances), free_spread=False)

    def loosened(self) -> Self:
        return type(self)((0.9 * self.probabilities + 0.1 * self.probabilities.mean(axis=0)).clip(0.001, 0.999))
