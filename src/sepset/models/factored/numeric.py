"""The posterior distribution of a variable that is a number."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.mixed import mixtures
from sepset.engines.mixed.answers import Mixture
from sepset.models.factored.ranges import Between
from sepset.models.shown import Shown


class NumberSummaries(Shown, ABC):
    """What is asked of a number's distribution, whether it is a density or a probability for each of some bins."""

    kind = "factored"

    name: Name

    @abstractmethod
    def _find_moments(self) -> tuple[float, float]:
        """Return the mean and the variance."""

    @abstractmethod
    def _quantile(self, level: float) -> float:
        """Return the least value with this much probability at or below it."""

    @abstractmethod
    def _mass(self, between: Between) -> float:
        """Return the probability of a range."""

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return self._find_moments()

    @property
    def mean(self) -> float:
        """The expected value."""
        return self._moments[0]

    @property
    def variance(self) -> float:
        """The expected square of the distance from the mean."""
        return self._moments[1]

    @property
    def sd(self) -> float:
        """The standard deviation."""
        return math.sqrt(self.variance)

    @property
    def median(self) -> float:
        """The value with half of the probability on either side."""
        return self._quantile(0.5)

    @overload
    def quantile(self, level: float) -> float: ...

    @overload
    def quantile(self, level: ArrayLike) -> float | Floats: ...

    def quantile(self, level: ArrayLike) -> float | Floats:
        """Return the least value that has a probability of `level` at or below it; for a list, an array of them."""
        levels = checks.as_numbers(level, "the level", [0, 1])
        if levels.min() < 0 or levels.max() > 1:
            raise InputError(f"the level of a quantile must be from 0 to 1, not {levels.tolist()}")
        if not levels.ndim:
            return self._quantile(float(levels))
        return np.array([self._quantile(each) for each in levels.tolist()])

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the range that holds a probability of `level`, and leaves as much of the rest on either side."""
        if checks.positive(level, "the level") > 1:
            raise InputError(f"the level of an interval is a probability, such as 0.95, not {level}")
        tail = (1 - level) / 2
        return self._quantile(tail), self._quantile(1 - tail)

    def probability(self, low: float | Between | None = None, high: float | None = None) -> float:
        """Return P(low <= value <= high), where None is no limit; or the probability of a `Between`."""
        if not isinstance(low, Between):
            return self._mass(Between(low, high))
        if high is not None:
            raise InputError("give either a Between, or a low and a high")
        return self._mass(low)


class NumericPosterior(NumberSummaries):
    """The posterior of a numeric variable: a Gaussian, a mixture of them, or weighted draws."""

    def __init__(self, name: Name, mixture: Mixture) -> None:
        self.name = name
        self.mixture = mixture

    def __repr__(self) -> str:
        return f"<{self.name}: mean {self.mean:.6g}, sd {self.sd:.6g}>"

    def _find_moments(self) -> tuple[float, float]:
        return mixtures.moments(self.mixture)

    @property
    def standard_error(self) -> float:
        """The sampling error of `mean`, which is 0 in an exact answer."""
        return self.mixture.standard_error

    def density(self, values: ArrayLike) -> Floats:
        """Return the density at these values. That of weighted draws is smoothed with a Gaussian kernel."""
        points = checks.as_numbers(values, "the values")
        return mixtures.density(self.mixture, points.reshape(-1)).reshape(points.shape)

    def _quantile(self, level: float) -> float:
        return mixtures.quantile(self.mixture, level)

    def _mass(self, between: Between) -> float:
        return mixtures.mass(self.mixture, *between.closed_ends)
