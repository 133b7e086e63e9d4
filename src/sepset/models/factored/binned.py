"""The posterior of a variable whose states are bins: a dict by state, which also answers as a number does."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name
from sepset.engines.mixed import mixtures
from sepset.engines.mixed.answers import Mixture
from sepset.models.factored.bins import Bins
from sepset.models.factored.numeric import NumberSummaries
from sepset.models.factored.ranges import Between
from sepset.models.factored.slabs import Slabs


class BinnedPosterior(dict[Name, float], NumberSummaries):
    """Each bin's probability. Within a bin, the number is taken to be spread as it was in the data.

    `within` is what the evidence says of the number itself, which may rule out part of a bin.
    """

    def __init__(
        self, name: Name, probabilities: Iterable[tuple[Name, float]], bins: Bins, within: Between | None
    ) -> None:
        super().__init__(probabilities)
        self.name = name
        self._bins = bins
        self._within = within

    def __str__(self) -> str:
        return repr(self)

    @cached_property
    def _weights(self) -> Floats:
        return np.fromiter(self.values(), float, len(self))

    @cached_property
    def _slabs(self) -> Slabs:
        """The slabs of all the bins, each with its share of the posterior."""
        slabs = self._bins.slabs(self._within)
        return slabs._replace(weights=slabs.weights * self._weights[:, None])

    def _find_moments(self) -> tuple[float, float]:
        """The variance is that between the bins, and within them."""
        with np.errstate(over="ignore", invalid="ignore"):  # Past 1e154, a variance is too large for a double.
            means, variances = self._bins.moments(self._within)
            return mixtures.moments(Mixture(self._weights, means, variances))

    def _quantile(self, level: float) -> float:
        return self._slabs.quantile(level)

    def _mass(self, between: Between) -> float:
        return min(float(self._slabs.cut_to(between).weights.sum()), 1.0)
