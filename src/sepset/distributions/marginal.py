"""One column's distribution in each state, for residuals, forecasts and plots."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Array, Floats

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_TURN = 2 * np.pi
_NEARLY_A_TURN = _TURN * (1 - 1e-12)  # A whole turn would be back at the origin.


@dataclass(frozen=True)
class Marginal:
    """A frozen distribution whose parameters broadcast to (steps, K, components), mixed by `weights`.

    It is one of SciPy's, or of `families.py`.
    """

    distribution: "rv_frozen"
    weights: Floats | float = 1.0  # (K, components)
    zeros: Floats | float = 0.0  # (K,): the probability of exactly 0, beside a distribution of positive numbers
    origin: float | None = None  # for an angle, where the circle is cut open

    @property
    def discrete(self) -> bool:
        """Whether the values are whole numbers, each with a probability of its own."""
        return hasattr(self.distribution, "pmf")

    def tails(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """P(X < v), P(X = v) and P(X > v) for each value v: each (steps, K), and each accurate where it is small."""
        v = values[:, None, None]
        if self.origin is not None:
            return self._tails_of_angles(v, self.origin)

        if self.discrete:
            below = self._mixed(self.distribution.cdf(v - 1))
            at = self._mixed(self.distribution.pmf(v))
        else:
            below = self._mixed(self.distribution.cdf(v))
            at = np.zeros_like(below)
        above = self.above(values)

        below = below + self.zeros * (v[:, 0] > 0)
        at = at + self.zeros * (v[:, 0] == 0)
        return below, at, above

    def above(self, values: Floats) -> Floats:
        """The last of `tails` alone."""
        if self.origin is not None:
            return self.tails(values)[2]
        return self._mixed(self.distribution.sf(values[:, None, None]))

    def _tails_of_angles(self, angles: Floats, origin: float) -> tuple[Floats, Floats, Floats]:
        # SciPy's distribution function goes on rising by 1 with each turn.
        within_a_turn = origin + (angles - origin) % _TURN
        below = self._mixed(self.distribution.cdf(within_a_turn) - self.distribution.cdf(origin))
        return below.clip(0, 1), np.zeros_like(below), (1 - below).clip(0, 1)

    def density(self, values: Floats) -> Floats:
        """The density at each value, or its probability if the distribution is discrete: (values, K)."""
        function = self.distribution.pmf if self.discrete else self.distribution.pdf
        return self._mixed(function(values[:, None, None]))

    def span(self, tail: float) -> tuple[float, float]:
        """Ends that leave out at most `tail` on each side, in every state."""
        if self.origin is not None:
            return self.origin, self.origin + _NEARLY_A_TURN
        low = 0.0 if np.any(self.zeros) else float(np.min(self.distribution.ppf(tail)))
        high = float(np.max(self.distribution.isf(tail)))
        return low, high

    def component_quantiles(self, levels: Floats) -> Floats:
        """The quantiles at these levels of every component of every state, in one flat array."""
        return np.ravel(self.distribution.ppf(levels.reshape(-1, 1, 1, 1)))

    def means(self) -> Array:
        """The mean in each state: (steps or 1, K). For an angle it is complex: the mean of exp(i X)."""
        if self.origin is None:
            return np.atleast_2d(self._mixed(self.distribution.mean()))
        from scipy.special import i0e, i1e

        concentrations, directions = self.distribution.args
        mean_lengths = i1e(concentrations) / i0e(concentrations)
        return np.atleast_2d(self._mixed(mean_lengths * np.exp(1j * directions)))

    def _mixed(self, by_component: Floats) -> Floats:
        """The weighted sum over the last axis, less the share that exact zeros take."""
        return np.asarray((by_component * self.weights).sum(axis=-1) * (1 - self.zeros))
