"""What a Markov chain returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, log_of
from sepset.core.frames import make_frame
from sepset.core.future import Future, dated_frame
from sepset.core.names import Name
from sepset.models.shown import Shown
from sepset.models.unknown_key import UnknownKey

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class CommunicatingClass:
    """States that can each reach the others."""

    states: tuple[Name, ...]
    recurrent: bool  # whether it can never be left
    period: int | None  # the greatest common divisor of the lengths of its cycles; None if it has none

    @property
    def absorbing(self) -> bool:
        """Whether it is a single state that is never left."""
        return self.recurrent and len(self.states) == 1


@dataclass(frozen=True, eq=False)
class Absorption(Shown):
    """Where the chain ends up from each state, and how long that takes. An end is a recurrent class."""

    kind = "chain"
    duration_name: ClassVar[str] = "steps"  # what its tables call a length of time

    states: tuple[Name, ...]
    ends: tuple[tuple[Name, ...], ...]
    probabilities: Floats  # (states, ends)
    times: Floats  # (states,): the mean steps until any end is reached
    times_by_end: Floats  # (states, ends): the mean steps, given that end; NaN where it cannot be reached
    log_probabilities: Floats = field(repr=False)  # finite even where a probability is too small for a double

    def from_start(self, start: Floats) -> tuple[Floats, Floats]:
        """The probability of each end, and the mean steps given it, from a distribution over the states."""
        # The time given an end is a mean over the starting states, weighted by P(start, end), which may underflow.
        log_joint = log_of(start)[:, None] + self.log_probabilities
        reached = (log_joint > -np.inf).any(axis=0)
        weights = np.exp(log_joint[:, reached] - log_joint[:, reached].max(axis=0))
        times = np.full(len(self.ends), np.nan)
        times[reached] = np.average(np.nan_to_num(self.times_by_end[:, reached]), axis=0, weights=weights)
        return start @ self.probabilities, times

    def end_names(self) -> list[str]:
        """A short name for each end: its one state, or its first states in braces."""
        return [class_name(end) for end in self.ends]

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each state and each end that it can reach, as a "polars", "pandas" or "pyarrow" frame."""
        states, ends = np.nonzero(self.log_probabilities > -np.inf)
        columns = {
            "state": names.decode(states, self.states),
            "end": names.decode(ends, self.end_names()),
            "probability": self.probabilities[states, ends],
            self.duration_name: self.times_by_end[states, ends],
        }
        return make_frame(columns, kind)


def class_name(states: tuple[Name, ...]) -> str:
    if len(states) == 1:
        return str(states[0])
    shown = [str(state) for state in states[:2]]
    if len(states) > 2:
        shown.append("…")
    return "{" + ", ".join(shown) + "}"


@dataclass(frozen=True, eq=False)
class RemovalEffects(Shown, Mapping[Name, float]):
    """What the chance of reaching a target owes to each state. It is also a mapping from state to effect."""

    kind = "chain"

    states: tuple[Name, ...]  # that were removed, one at a time
    targets: tuple[Name, ...]
    probability: float  # of reaching a target, with nothing removed
    effects: Floats  # the share of that which is lost without each state
    arrivals: float | None  # how often a target was reached in the data, if the chain was fitted

    def __getitem__(self, state: Name) -> float:
        if state not in self.states:
            raise UnknownKey(names.unknown(state, self.states, "state"))
        return float(self.effects[self.states.index(state)])

    def __iter__(self) -> Iterator[Name]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def shares(self) -> Floats:
        """The effects, scaled to sum to 1."""
        return as_shares(self.effects)

    @property
    def credit(self) -> Floats:
        """The `arrivals`, shared out by the effects; for a chain that was not fitted, the `probability`."""
        return self.shares * (self.probability if self.arrivals is None else self.arrivals)

    def columns(self) -> dict[str, Any]:
        """The columns of `to_frame`."""
        return {"state": list(self.states), "removal_effect": self.effects, "share": self.shares, "credit": self.credit}

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each state, as a "polars", "pandas" or "pyarrow" frame."""
        return make_frame(self.columns(), kind)


def as_shares(amounts: Floats) -> Floats:
    """Amounts scaled to sum to 1, unless they are all 0."""
    return amounts / (float(amounts.sum()) or 1.0)


@dataclass(frozen=True, eq=False)
class Mixing:
    """How fast a chain forgets where it started."""

    eigenvalues: Array  # the leading ones, by modulus: up to six, as far as they can be found
    gap: float | None  # 1 - |second eigenvalue|; None if that is positive but lost in rounding
    steps: int | None  # until every start is within `distance` of the limit; None past 2,000 states or 1e60 steps
    distance: float  # in total variation


@dataclass(frozen=True, eq=False)
class ChainForecast(Shown):
    """The distribution of each of the next steps."""

    kind = "chain"

    states: tuple[Name, ...]
    probabilities: Floats  # (steps, states): row t is t + 1 steps ahead
    now: Floats = field(repr=False)  # (states,): the distribution that the forecast starts from
    notes: tuple[str, ...] = ()  # such as that a step is not a length of time
    future: Future | None = field(default=None, repr=False)

    @property
    def times(self) -> Array | None:
        """The date or number of each step, on the data's own clock; None unless the data's times are evenly spaced."""
        return None if self.future is None else self.future.times

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each step and a column for each state, as a "polars", "pandas" or "pyarrow" frame."""
        columns: dict[str, Array] = {"step": np.arange(1, len(self.probabilities) + 1)}
        for state, probabilities in zip(self.states, self.probabilities.T, strict=True):
            columns[f"p_{state}"] = probabilities
        return dated_frame(self.future, columns, kind)


@dataclass(frozen=True, eq=False)
class ChainIntervals(Shown):
    """Wilson's confidence interval for the probability of each transition. Each array has an entry for each."""

    kind = "chain"

    level: float
    sources: Array
    targets: Array
    counts: Array
    estimates: Floats  # count / the count of all transitions from that state, with no smoothing
    low: Floats
    high: Floats

    def columns(self) -> dict[str, Array]:
        """The arrays, under the names that they have in a table."""
        return {
            "from": self.sources,
            "to": self.targets,
            "count": self.counts,
            "probability": self.estimates,
            "low": self.low,
            "high": self.high,
        }

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each transition, as a "polars", "pandas" or "pyarrow" frame."""
        return make_frame(self.columns(), kind)


@dataclass(frozen=True)
class OrderTest:
    """Anderson and Goodman's chi-square test of whether one more step of the past tells anything more."""

    order: int
    statistic: float
    degrees_of_freedom: int
    p_value: float
    sparse: bool  # whether over a fifth of the expected counts are under 5; the p-value then allows for that

    @property
    def enough(self) -> bool:
        """Whether the order stands at the 5% level."""
        return self.p_value >= _SIGNIFICANCE

    def __str__(self) -> str:
        if not self.degrees_of_freedom:
            return f"the data cannot tell order {self.order} from order {self.order + 1}"
        verdict = f"no sign that order {self.order} is too low" if self.enough else f"order {self.order} is not enough"
        degrees = names.counted(self.degrees_of_freedom, "degree")
        figures = f"chi-square {self.statistic:.1f} on {degrees} of freedom, p = {self.p_value:.2g}"
        if self.sparse:
            figures += "; p allows for thin counts"
        return f"{verdict} ({figures})"
