"""One column's law in each state, for residuals, forecasts and plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.core.arrays import Floats


@dataclass(frozen=True)
class Marginal:
    """`law` is a frozen SciPy distribution whose parameters broadcast to (steps, K, parts), mixed by `weights`."""

    law: Any
    weights: Any = 1.0  # (K, parts)
    zeros: Any = 0.0  # (K,): a chance of exactly 0, beside a law of positive numbers
    origin: float | None = None  # for an angle, where the circle is cut open

    @property
    def discrete(self) -> bool:
        return hasattr(self.law, "pmf")

    def _mixed(self, values: Floats) -> Floats:
        return np.asarray((values * self.weights).sum(axis=-1) * (1 - self.zeros))

    def tails(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """P(X < v), P(X = v) and P(X > v), each (steps, K), and each accurate where it is small."""
        v = values[:, None, None]
        if self.origin is not None:  # SciPy's goes on rising by 1 with each turn.
            below = self._mixed(self.law.cdf(self.origin + (v - self.origin) % (2 * np.pi)) - self.law.cdf(self.origin))
            return below.clip(0, 1), 0 * below, (1 - below).clip(0, 1)
        below, above = self._mixed(self.law.cdf(v - self.discrete)), self._mixed(self.law.sf(v))
        at = self._mixed(self.law.pmf(v)) if self.discrete else 0 * below
        return below + self.zeros * (v[:, 0] > 0), at + self.zeros * (v[:, 0] == 0), above

    def density(self, values: Floats) -> Floats:
        return self._mixed((self.law.pmf if self.discrete else self.law.pdf)(values[:, None, None]))

    def span(self, tail: float) -> tuple[float, float]:
        """Ends that leave out at most `tail` on each side, in every state."""
        if self.origin is not None:
            return self.origin, self.origin + 2 * np.pi * (1 - 1e-12)
        return 0.0 if np.any(self.zeros) else float(np.min(self.law.ppf(tail))), float(np.max(self.law.isf(tail)))

    def means(self) -> Any:
        """(steps or 1, K). For an angle, the mean of exp(i X)."""
        if self.origin is None:
            return np.atleast_2d(self._mixed(self.law.mean()))
        from scipy.special import i0e, i1e

        return np.atleast_2d(self._mixed(i1e(self.law.args[0]) / i0e(self.law.args[0]) * np.exp(1j * self.law.args[1])))
