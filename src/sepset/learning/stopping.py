"""When EM stops, and what it then says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sepset.core.checks import non_negative, whole_number
from sepset.core.names import counted

_ROUNDING = 1e-7  # A fall of the objective by less than this for each step is rounding.


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float | None  # the least gain for each step or row of data; None never stops early

    @classmethod
    def checked(cls, max_iter: int, tol: float | None) -> Self:
        return cls(whole_number(max_iter, "max_iter"), None if tol is None else non_negative(tol, "tol"))

    def verdict(self, history: Sequence[float], size: float, unit: str = "step") -> tuple[bool, str] | None:
        """Whether a run on `size` units of data converged, and why it stops; None to go on."""
        iterations = len(history) - 1
        if not history[-1] > -math.inf:
            return False, "the data is impossible"
        if iterations and self.tol is not None:
            gain = (history[-1] - history[-2]) / (size or 1)
            if gain < -max(self.tol, _ROUNDING):
                return False, f"the objective fell by {-gain:.2g} a {unit} at iteration {iterations:,}"
            if gain <= self.tol:
                return True, f"the gain fell to {self.tol:g} a {unit} after {counted(iterations, 'iteration')}"
        if iterations >= self.max_iter:
            return False, f"stopped at the limit of {counted(iterations, 'iteration')}"
        return None
