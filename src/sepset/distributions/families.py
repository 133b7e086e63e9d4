"""Distributions with their parameters fixed, for a `Marginal`.

SciPy takes half a millisecond to freeze one of its own, and a third of a second to import. These take next to nothing.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats

if TYPE_CHECKING:
    from scipy.stats import rv_continuous, rv_discrete

_METHODS = ("cdf", "sf", "pdf", "pmf", "ppf", "isf", "mean")


class Frozen:
    """One of SciPy's families, such as `scipy.stats.gamma`, with these arguments given to each of its methods."""

    def __init__(self, family: "rv_continuous | rv_discrete", *args: Floats, scale: Floats | None = None) -> None:
        self.args = args
        self._family = family
        self._keywords = {} if scale is None else {"scale": scale}

    def __getattr__(self, name: str) -> Callable[..., Floats]:
        if name not in _METHODS:
            raise AttributeError(name)
        return partial(self._call, getattr(self._family, name))

    def _call(self, method: Callable[..., Floats], *values: Floats) -> Floats:
        return method(*values, *self.args, **self._keywords)


class Normal:
    """The normal distribution, under the names of SciPy's methods. The means and the spreads broadcast together."""

    def __init__(self, means: Floats, spreads: Floats) -> None:
        self._means = means
        self._spreads = spreads

    def mean(self) -> Floats:
        """The means, in the shape of both parameters."""
        return self._means + 0.0 * self._spreads

    def pdf(self, values: Floats) -> Floats:
        """The density."""
        with np.errstate(over="ignore"):
            return np.exp(-0.5 * self._standardised(values) ** 2) / (math.sqrt(2 * math.pi) * self._spreads)

    def cdf(self, values: Floats) -> Floats:
        """P(X <= value)."""
        from scipy.special import ndtr

        return np.asarray(ndtr(self._standardised(values)))

    def sf(self, values: Floats) -> Floats:
        """P(X > value)."""
        from scipy.special import ndtr

        return np.asarray(ndtr(-self._standardised(values)))

    def ppf(self, shares: Floats | float) -> Floats:
        """The values with these shares below them."""
        from scipy.special import ndtri

        return np.asarray(self._means + self._spreads * ndtri(shares))

    def isf(self, shares: Floats | float) -> Floats:
        """The values with these shares above them."""
        from scipy.special import ndtri

        return np.asarray(self._means - self._spreads * ndtri(shares))

    def _standardised(self, values: Floats) -> Floats:
        return (values - self._means) / self._spreads
