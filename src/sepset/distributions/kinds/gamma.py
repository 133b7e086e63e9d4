"""Emissions of positive numbers, such as step lengths and durations."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from sepset.core.arrays import Bools, Floats
from sepset.distributions.base import ANY_NUMBER, NO_WEIGHT, FitSettings, Moments
from sepset.distributions.columnwise import Columnwise
from sepset.distributions.kernels import families
from sepset.distributions.marginal import Marginal

MOST_SHAPE = 1e6


class Gamma(Columnwise):
    """State k emits a gamma number with mean `means[k]` and variance means^2 / `shapes[k]`; or, with probability
    `zeros[k]`, exactly 0."""

    links = {"means": "positive", "shapes": "positive", "zeros": "probability"}
    needs = "numbers above 0, or 0 itself if they have `zeros`"
    means: Floats
    shapes: Floats
    zeros: Floats | None = None

    def __init__(self, means: Any, shapes: Any, zeros: Any = None) -> None:
        self._set(means=means, shapes=shapes, zeros=zeros)
        self.plain_range = (math.ulp(0) if zeros is None else 0.0, ANY_NUMBER[1])

    def _wrong(self, x: Floats) -> Bools:
        return x <= 0 if self.zeros is None else x < 0

    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        shapes, zeros, positive = own["shapes"], own.get("zeros", 0.0), np.where(x > 0, x, 1.0)
        constant = _constant(shapes, zeros)
        return np.where(x > 0, constant - shapes * _deviance(positive, own["means"]) - np.log(positive), np.log(zeros))

    def _numbers(self, **own: Floats) -> list[Floats]:
        means, shapes, zeros = own["means"], own["shapes"], own.get("zeros", 0 * own["means"])
        return [means, np.log(means), shapes, _constant(shapes, zeros), np.log(zeros)]

    def score_block(self, x: Floats, out: Floats) -> None:
        families.gamma(x, self._table, out)

    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        yield from ((x > 0).astype(float), x / own["means"], _deviance(np.where(x > 0, x, 1.0), own["means"]) * (x > 0))

    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        seen = moments[0] > NO_WEIGHT
        ratio, deviance = np.where(seen, moments[1:] / np.maximum(moments[0], NO_WEIGHT), 1.0)
        if "means" not in settings.frozen:
            deviance = deviance - _deviance(ratio, np.ones(1))
        # Newton's method on log a - digamma(a) = the mean deviance, from Minka's approximation.
        deviance = np.maximum(deviance, 0.5 / np.maximum(MOST_SHAPE, own["shapes"]))
        shapes = (3 - deviance + np.sqrt((deviance - 3) ** 2 + 24 * deviance)) / (12 * deviance)
        for _ in range(3):
            shapes = 1 / (
                1 / shapes + (np.log(shapes) - digamma(shapes) - deviance) / (shapes - shapes**2 * polygamma(1, shapes))
            )
        found = {"means": own["means"] * ratio, "shapes": np.where(seen, shapes, own["shapes"])}
        return found | ({"zeros": (1 - moments[0]).clip(0, 1)} if "zeros" in own else {})

    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        law = stats.gamma(own["shapes"], 0, own["means"] / own["shapes"])
        return Marginal(law, zeros=own["zeros"][:, 0] if "zeros" in own else 0.0)

    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        drawn = np.maximum(rng.gamma(own["shapes"], own["means"] / own["shapes"]), np.finfo(float).tiny)
        return drawn * (rng.random(len(drawn)) >= own.get("zeros", 0.0))

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.cbrt(x)

    def moments(self) -> Moments:
        positive = self._by_state(self.means)
        share = 1.0 if self.zeros is None else 1 - self._by_state(self.zeros)
        return Moments(share * positive, share * positive**2 * (1 - share + 1 / self._by_state(self.shapes)))

    def loosened(self) -> Self:
        return self if self.zeros is None else self.replaced({"zeros": self.zeros.clip(0.001, 0.999)})

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        return self._where(self.shapes >= 0.99 * MOST_SHAPE)


def _constant(shapes: Floats, zeros: Floats | float) -> Floats:
    return np.asarray(shapes * (np.log(shapes) - 1) - gammaln(shapes) + np.log1p(-zeros))


def _deviance(x: Floats, means: Floats) -> Floats:
    return np.asarray(x / means - 1 - (np.log(x) - np.log(means)))
