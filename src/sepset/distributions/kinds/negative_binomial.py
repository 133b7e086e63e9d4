"""Emissions of counts that vary more than Poisson's do."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import betaln

from sepset.core.arrays import Bools, Floats
from sepset.distributions.base import FitSettings, Moments
from sepset.distributions.columnwise import NODES, Columnwise, best_step
from sepset.distributions.kernels import families
from sepset.distributions.marginal import Marginal

LEAST_SIZE, MOST_SIZE = 1e-4, 1e5


class NegativeBinomial(Columnwise):
    """State k emits a count with mean `means[k]` and variance means + means^2 / `sizes[k]`."""

    links = {"means": "positive", "sizes": "positive"}
    needs = "counts: 0, 1, 2, ..."
    closed_form, _discrete = False, True
    means: Floats
    sizes: Floats

    def __init__(self, means: Any, sizes: Any) -> None:
        self._set(means=means, sizes=sizes)

    def _wrong(self, x: Floats) -> Bools:
        return (x < 0) | (x > np.floor(x)) | (x > 2.0**53)

    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        means, sizes = own["means"], own["sizes"]
        ways = -betaln(sizes, x + 1) - np.log(x + sizes)
        return np.asarray(ways - sizes * np.log1p(means / sizes) - x * np.log1p(sizes / means))

    def _numbers(self, **own: Floats) -> list[Floats]:
        sizes, odds = own["sizes"], np.log(own["means"]) - np.log(own["sizes"])  # The ratio itself may overflow.
        return [sizes, -np.logaddexp(0, -odds), -sizes * np.logaddexp(0, odds)]

    def score_block(self, x: Floats, out: Floats) -> None:
        families.negative_binomial(x, self._table, out)

    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        yield x
        yield from (self._log_cells(x, means=own["means"], sizes=own["sizes"] * np.exp(step)) for step in NODES)

    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        """The best size at the old mean; and then the plain mean, which is the best at any size."""
        step = best_step(moments[1:], np.log(LEAST_SIZE / own["sizes"]), np.log(MOST_SIZE / own["sizes"]))
        return {"means": np.maximum(moments[0], 1e-100), "sizes": own["sizes"] * np.exp(step)}

    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        return Marginal(stats.nbinom(own["sizes"], own["sizes"] / (own["sizes"] + own["means"])))

    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        return rng.poisson(rng.gamma(own["sizes"], own["means"] / own["sizes"]))

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.log1p(x)

    def moments(self) -> Moments:
        means = self._by_state(self.means)
        return Moments(means, means + means**2 / self._by_state(self.sizes))

    def loosened(self) -> Self:
        return self.replaced({"means": np.maximum(self.means, 0.05)})
