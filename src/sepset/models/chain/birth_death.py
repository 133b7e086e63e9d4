"""A birth-death chain on 0, 1, 2, ..., whose probabilities are constant from some state on.

Its infinite sums then end in geometric series, so each has a closed form. They are summed in logs, since their terms
are products over many states.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Bools, Floats, frozen
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.labels import labelled
from sepset.models.chain.learning import DENSE_STATES
from sepset.models.chain.model import MarkovChain
from sepset.models.shown import Shown

POSITIVE_RECURRENT = "positive recurrent"
NULL_RECURRENT = "null recurrent"
TRANSIENT = "transient"


class BirthDeath(Immutable, Shown):
    """A walk on 0, 1, 2, ... that goes up one, goes down one, or stays.

    With r the final up / down, the chain is positive recurrent if r < 1, null recurrent if r = 1, and transient
    if r > 1. Its stationary probability at n is proportional to the product over k < n of up[k] / down[k + 1].

    Args:
        up: The probability of going up from each state. The last entry holds from there on, so one number is a
            constant.
        down: Likewise, of going down. By default 1 - `up`. At 0, a step down stays put.
    """

    kind = "birth-death"
    report = None

    def __init__(self, up: ArrayLike, down: ArrayLike | None = None) -> None:
        ups = _by_state(up, "up")
        downs = 1 - ups if down is None else _by_state(down, "down")
        length = max(len(ups), len(downs), 2)  # State 0 is special, so the constant part starts at 1 or later.
        self.up = frozen(_extended(ups, length))
        self.down = frozen(_extended(downs, length))

        cannot_go_down = np.append(self.down[0] < 0, self.down[1:] <= 0)
        stays = 1 - self.up - np.append(0, self.down[1:])
        self._refuse(self.up <= 0, "up must be above 0, or the chain is finite")
        self._refuse(cannot_go_down, "down must be above 0, or the chain cannot come back")
        self._refuse(stays < -checks.EXACT_SUM, "up and down are probabilities, and must sum to 1 at most")

    def _refuse(self, wrong: Bools, rule: str) -> None:
        """Raise an error that names the first wrong state, if there is one."""
        if wrong.any():
            state = int(wrong.argmax())
            raise InputError(f"at state {state}, up is {self.up[state]:g} and down is {self.down[state]:g}; {rule}")

    def __repr__(self) -> str:
        return f"<BirthDeath: {self.classification}>"

    @property
    def classification(self) -> str:
        """One of "positive recurrent", "null recurrent" and "transient"."""
        if math.isclose(self.up[-1], self.down[-1], rel_tol=1e-15):
            return NULL_RECURRENT
        if self.up[-1] < self.down[-1]:
            return POSITIVE_RECURRENT
        return TRANSIENT

    def stationary(self, states: int = 10) -> Floats:
        """The stationary probabilities of 0 .. states - 1. The infinite tail is summed in closed form."""
        if self.classification != POSITIVE_RECURRENT:
            raise InputError(f"the chain is {self.classification}, so it has no stationary distribution")
        log_terms = self._log_stationary_weights(len(self.up))
        # The last term stands for itself and all that follow it.
        log_terms[-1] += np.log(self.down[-1] / (self.down[-1] - self.up[-1]))
        log_normaliser = np.logaddexp.reduce(log_terms)
        return np.asarray(np.exp(self._log_stationary_weights(_check_state_count(states)) - log_normaliser))

    def _log_stationary_weights(self, count: int) -> Floats:
        """log(pi(n) / pi(0)) for the first `count` states."""
        log_ratios = np.log(_extended(self.up, count)[:-1]) - np.log(_extended(self.down, count)[1:])
        return np.append(0, np.cumsum(log_ratios))

    def return_probability(self) -> float:
        """P(ever coming back to 0).

        From state 1 it is S / (1 + S), with S the sum over n >= 1 of the product of down / up over 1 .. n.
        """
        if self.classification != TRANSIENT:
            return 1.0
        log_terms = np.cumsum(np.log(self.down[1:]) - np.log(self.up[1:]))
        # The last term stands for itself and all that follow it.
        log_terms[-1] += np.log(self.up[-1] / (self.up[-1] - self.down[-1]))
        log_sum = np.logaddexp.reduce(log_terms)
        from_state_one = np.exp(log_sum - np.logaddexp(0, log_sum))
        return float(1 - self.up[0] + self.up[0] * from_state_one)

    def return_time(self) -> float:
        """The mean steps to come back to 0."""
        if self.classification != POSITIVE_RECURRENT:
            return math.inf
        with np.errstate(divide="ignore"):
            return float(1 / self.stationary(1)[0])

    def truncated(self, states: int) -> MarkovChain:
        """The finite chain on 0 .. states - 1, in which a step up from the top stays put."""
        count = _check_state_count(states)
        up = _extended(self.up, count)[:-1]
        down = _extended(self.down, count)[1:]
        stays = 1 - np.append(up, 0) - np.append(0, down)
        stays[stays < checks.EXACT_SUM] = 0  # What rounding leaves would make a periodic chain aperiodic.
        if count <= DENSE_STATES:
            return MarkovChain(np.diag(down, -1) + np.diag(stays) + np.diag(up, 1))
        from scipy import sparse

        return MarkovChain(sparse.diags_array([down, stays, up], offsets=[-1, 0, 1], shape=(count, count)))


def _check_state_count(states: int) -> int:
    count = checks.whole_number(states, "states", 1)
    checks.check_memory(100 * count, f"{states:,} states")
    return count


def _by_state(given: ArrayLike, what: str) -> Floats:
    """One probability, or one for each of the states 0, 1, ..., as a vector."""
    table = labelled(given, what)
    if table is not None and table.axes:
        given = table.arranged(0, range(len(table.cells)), f"the labels of {what}").cells
    return np.atleast_1d(checks.as_numbers(given, what, [0, 1]))


def _extended(values: Floats, count: int) -> Floats:
    """The first `count` values, with the last repeated as far as is needed."""
    return values[np.minimum(np.arange(count), len(values) - 1)]
