"""A birth-death chain on 0, 1, 2, ..., whose probabilities are constant from some state on."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from sepset.core import checks
from sepset.core.arrays import Floats, frozen
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.models.chain.model import MarkovChain
from sepset.models.shown import Shown


class BirthDeath(Immutable, Shown):
    """From n it goes up with `up[n]`, down with `down[n]`, and else stays. The last entry of each holds from there
    on, so one number is a constant. `down` defaults to 1 - `up`. At 0, a step down stays put.

    With r the final up / down, the chain is positive recurrent if r < 1, null recurrent if r = 1, and transient
    if r > 1. Its stationary law is proportional to the product over k < n of up[k] / down[k + 1].
    """

    kind = "birth-death"
    report = None

    def __init__(self, up: Any, down: Any = None) -> None:
        ups = np.atleast_1d(checks.as_numbers(up, "up", [0, 1]))
        downs = 1 - ups if down is None else np.atleast_1d(checks.as_numbers(down, "down", [0, 1]))
        self.up, self.down = (frozen(_extended(each, max(len(ups), len(downs), 2))) for each in (ups, downs))
        stays = 1 - self.up - np.append(0, self.down[1:])
        for fault, wrong in (
            ("up must be above 0, or the chain is finite", self.up <= 0),
            ("down must be above 0, or the chain cannot come back", np.append(self.down[0] < 0, self.down[1:] <= 0)),
            ("up and down are probabilities, and must sum to 1 at most", stays < -checks.EXACT_SUM),
        ):
            if wrong.any():
                state = int(wrong.argmax())
                raise InputError(
                    f"at state {state}, up is {self.up[state]:g} and down is {self.down[state]:g}; {fault}"
                )

    def __repr__(self) -> str:
        return f"<BirthDeath: {self.classification}>"

    @property
    def classification(self) -> str:
        """One of "positive recurrent", "null recurrent" and "transient"."""
        if math.isclose(self.up[-1], self.down[-1], rel_tol=1e-15):
            return "null recurrent"
        return "positive recurrent" if self.up[-1] < self.down[-1] else "transient"

    def _log_weights(self, count: int) -> Floats:
        ratios = np.log(_extended(self.up, count)[:-1]) - np.log(_extended(self.down, count)[1:])
        return np.append(0, np.cumsum(ratios))

    def stationary(self, states: int = 10) -> Floats:
        """The stationary probabilities of 0 .. states - 1. The infinite tail is summed in closed form."""
        if self.classification != "positive recurrent":
            raise InputError(f"the chain is {self.classification}, so it has no stationary law")
        head = self._log_weights(len(self.up))
        head[-1] += np.log(self.down[-1] / (self.down[-1] - self.up[-1]))
        return np.asarray(np.exp(self._log_weights(_count(states)) - np.logaddexp.reduce(head)))

    def return_probability(self) -> float:
        """P(ever coming back to 0): 1 - up[0] / S, with S the sum over n of the product of down / up over 1 .. n."""
        if self.classification != "transient":
            return 1.0
        terms = np.cumsum(np.log(self.down[1:]) - np.log(self.up[1:]))
        terms[-1] += np.log(self.up[-1] / (self.up[-1] - self.down[-1]))
        rest = np.logaddexp.reduce(terms)
        return float(1 - self.up[0] + self.up[0] * np.exp(rest - np.logaddexp(0, rest)))

    def return_time(self) -> float:
        """The mean steps to come back to 0."""
        with np.errstate(divide="ignore"):
            return float(1 / self.stationary(1)[0]) if self.classification == "positive recurrent" else math.inf

    def truncated(self, states: int) -> MarkovChain:
        """The finite chain on 0 .. states - 1, in which a step up from the top stays put."""
        count = _count(states)
        up, down = _extended(self.up, count)[:-1], _extended(self.down, count)[1:]
        stays = np.maximum(1 - np.append(up, 0) - np.append(0, down), 0)
        stays[stays < checks.EXACT_SUM] = 0
        matrix = sparse.diags_array([down, stays, up], offsets=[-1, 0, 1], shape=(count, count))
        return MarkovChain(matrix if count > 1000 else matrix.toarray())


def _count(states: int) -> int:
    checks.check_memory(100 * checks.whole_number(states, "states", 1), f"{states:,} states")
    return int(states)


def _extended(values: Floats, count: int) -> Floats:
    return values[np.minimum(np.arange(count), len(values) - 1)]
