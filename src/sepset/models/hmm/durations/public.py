"""How long each state lasts, as a user gives it and reads it."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Bools, Floats, frozen
from sepset.core.axes import Axis
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import FrameLike, make_frame
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.objects import as_doubles
from sepset.distributions.labelling import ParameterLabels
from sepset.models.hmm.durations.counts import FIXED_SIZES, MOST_EXCESS, CountFamily
from sepset.models.hmm.durations.family import MAX_DURATION, Family
from sepset.models.hmm.durations.free import FreeFamily
from sepset.models.shown import Shown

_LARGEST_SIZE = 1e100  # far past what is Poisson in effect, and short of overflow
_LEFT_TO_THE_TAIL = 1e-12  # the share of stays beyond a table whose size is not given
_SHOWN_IN_A_FRAME = 0.999  # of each state's stays, at the least
_ROUNDING = 1e-12


class Durations(Immutable, Shown):
    """For each of K states, the distribution of how many steps a stay in it lasts.

    `table` is (K, M), and `table[k, u - 1]` is the probability of a stay of u steps, so M is the longest stay. With
    `tails`, the last column is for M steps or more: such a stay goes on with its state's tail probability at each step.

    `poisson`, `negative_binomial` and `geometric` build one from mean stays. Labelled rows are matched to a model's
    states by name.
    """

    kind = "hmm"

    def __init__(self, table: ArrayLike | FrameLike, tails: ArrayLike = 0.0) -> None:
        labels = ParameterLabels()
        what = "the table of durations"
        probabilities = checks.as_numbers(labels.bare(table, what), what, [2])
        checked_bounds(1, probabilities.shape[1])
        probabilities = checks.checked_distributions(probabilities, what)
        chances = _for_each_state(labels.bare(tails, "tails"), "tails", len(probabilities))
        endless = (chances == 1) & (probabilities[:, -1] == 1)
        _refuse_unless(endless | ((chances >= 0) & (chances < 1)), chances, "tails", "from 0 up, and less than 1")
        family = FreeFamily(probabilities, np.where(endless, 0.0, chances), endless=endless)
        self._keep(family, labels.found.get("state"))

    def _keep(self, family: Family, state_names: tuple[Name, ...] | None) -> None:
        self.parameters = family
        self.state_names = state_names

    @classmethod
    def from_parameters(cls, family: Family, state_names: tuple[Name, ...] | None = None) -> Self:
        """With numbers that need no check."""
        durations = object.__new__(cls)
        durations._keep(family, state_names)
        return durations

    @classmethod
    def poisson(cls, means: ArrayLike, *, min_duration: int = 1, max_duration: int | None = None) -> Self:
        """Stays of `min_duration` steps plus a Poisson count, with these mean lengths in all.

        A `max_duration` cuts the distribution off, and scales the rest up; `means` are then those before the cut.
        """
        return cls._of_counts("poisson", means, FIXED_SIZES["poisson"], min_duration, max_duration)

    @classmethod
    def negative_binomial(
        cls, means: ArrayLike, sizes: ArrayLike, *, min_duration: int = 1, max_duration: int | None = None
    ) -> Self:
        """As `poisson`, for a count with mean m and variance m + m^2 / size. A size of 1 is geometric."""
        return cls._of_counts("negative-binomial", means, sizes, min_duration, max_duration)

    @classmethod
    def geometric(cls, means: ArrayLike, *, min_duration: int = 1, max_duration: int | None = None) -> Self:
        """As `poisson`, for stays that are as likely to end at one step as at the next.

        Those of a plain HMM have the means 1 / (1 - A(k, k)).
        """
        return cls._of_counts("geometric", means, FIXED_SIZES["geometric"], min_duration, max_duration)

    @classmethod
    def _of_counts(cls, name: str, means: ArrayLike, sizes: ArrayLike, least: int, longest: int | None) -> Self:
        least, longest = checked_bounds(least, longest)
        labels = ParameterLabels()
        mean_stays = as_doubles(labels.bare(means, "the mean stays"), "the mean stays")
        if mean_stays.ndim != 1 or not len(mean_stays):
            raise InputError(f"the mean stays have shape {mean_stays.shape}; give one for each state")
        endless = mean_stays == np.inf
        excess = np.where(endless, 1.0, mean_stays - least)
        _refuse_unless(excess >= 0, mean_stays, "the mean stays", f"at least the least stay, which is {least}")
        _refuse_unless(excess <= MOST_EXCESS, mean_stays, "the mean stays", f"at most {MOST_EXCESS:g}, or infinite")
        size_of_each = _for_each_state(labels.bare(sizes, "sizes"), "sizes", len(excess))
        if name not in FIXED_SIZES:
            _refuse_unless((size_of_each > 0) & (size_of_each < np.inf), size_of_each, "sizes", "above 0, and finite")
            _refuse_unless(size_of_each <= _LARGEST_SIZE, size_of_each, "sizes", f"up to {_LARGEST_SIZE:g}")

        family = CountFamily(name, excess, size_of_each, least, longest or least, longest is not None, endless=endless)
        return cls.from_parameters(family.covering(_LEFT_TO_THE_TAIL), labels.found.get("state"))

    def __repr__(self) -> str:
        return f"<Durations: {self.family}, for {counted(self.n_states, 'state')}>"

    @property
    def n_states(self) -> int:
        return len(self.parameters.endless)

    @property
    def family(self) -> str:
        """One of "free", "poisson", "negative-binomial" or "geometric"."""
        return self.parameters.name

    @property
    def table(self) -> Floats:
        """(K, M): the probability of each length. The last column takes in any longer stay."""
        return frozen(np.exp(self.parameters.table.logs))

    @property
    def tails(self) -> Floats:
        """(K,): the probability that a stay of M steps or more goes on for another; 1 if the state is never left."""
        return frozen(np.exp(self.parameters.table.log_tails))

    @property
    def means(self) -> Floats:
        """(K,): the mean stay in each state; infinite if it is never left."""
        return self.parameters.table.means

    @property
    def standard_deviations(self) -> Floats:
        """(K,): that of each state's stays; NaN if it is never left."""
        table = self.table
        overruns = np.where(self.parameters.endless, np.nan, self.parameters.table.overruns)
        lengths = np.tile(np.arange(1.0, table.shape[1] + 1), (len(table), 1))
        lengths[:, -1] += overruns
        means = (table * lengths).sum(axis=1, keepdims=True)
        between = (table * (lengths - means) ** 2).sum(axis=1)
        return np.asarray(np.sqrt(between + table[:, -1] * overruns * (1 + overruns)))

    @property
    def sizes(self) -> Floats | None:
        """(K,): those of negative-binomial durations, or NaN for a state that is never left. Others have none."""
        found = self.parameters.estimates().get("duration_sizes")
        return None if found is None else np.where(self.parameters.endless, np.nan, found[0])

    @property
    def min_duration(self) -> int:
        """The shortest stay that any state can have."""
        logs = self.parameters.tabulated().logs
        return 1 + int((logs > -np.inf).any(axis=0).argmax())

    @property
    def max_duration(self) -> int | None:
        """The longest stay in a state that is ever left; None if there is no limit."""
        return None if self.parameters.is_open else self.parameters.width

    def probabilities(self, longest: int) -> Floats:
        """(K, longest): the probability that a stay lasts just 1, 2, ... `longest` steps."""
        longest = checks.whole_number(longest, "longest", 1)
        checks.check_memory(32 * self.n_states * longest, f"the probabilities of {longest:,} lengths")
        return np.asarray(np.exp(self.parameters.table.log_probabilities(longest)))

    def quantiles(self, level: float) -> Floats:
        """(K,): the least length within which this share of each state's stays end; infinite if it is never left."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level is {level!r}; it must be one number between 0 and 1, such as 0.5")
        table = self.parameters.table
        log_longer = np.log1p(-level) + _ROUNDING
        within = (table.log_survival > log_longer).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            further = np.ceil((log_longer - table.logs[:, -1]) / table.log_tails) - 1
        lengths = within + np.where(within == table.logs.shape[1], np.maximum(further, 0), 0)
        return np.where(self.parameters.endless, np.inf, lengths)

    def to_frame(self, kind: str = "polars") -> Any:
        """One row for each length, with its probability in each state. It goes on while a tail has much left."""
        reach = self.quantiles(_SHOWN_IN_A_FRAME)[~self.parameters.endless].max(initial=0)
        width = int(np.clip(reach, self.parameters.width, MAX_DURATION))
        columns = {"duration": np.arange(1, width + 1)}
        by_state = zip(self.state_names or range(self.n_states), self.probabilities(width), strict=True)
        return make_frame(columns | {f"p_{state}": row for state, row in by_state}, kind)

    def for_states(self, states: Sequence[Name], endless: Bools) -> Family:
        """The numbers for a model with these states, of which some are never left. Refuses what does not fit it."""
        if self.n_states != len(states):
            raise InputError(
                f"the durations are for {counted(self.n_states, 'state')}, and the model has {len(states)}; "
                "their table has a row for each state, and a column for each length"
            )
        family = self.parameters
        order = Axis(self.state_names).order(states, "the states of the durations")
        if order is not None:
            family = family.in_order(np.array(order))
        for state in np.flatnonzero(family.endless & ~endless).tolist():
            raise InputError(
                f"a stay in state {states[state]!r} never ends, yet the transitions lead out of it; "
                "give its row a 1 on the diagonal"
            )
        return replace(family, endless=endless)


def checked_bounds(least: object, longest: object) -> tuple[int, int | None]:
    """A user's `min_duration` and `max_duration`."""
    shortest = checks.whole_number(least, "min_duration", 1)
    limit = None if longest is None else checks.whole_number(longest, "max_duration", shortest)
    if (limit or shortest) > MAX_DURATION:
        raise TooLarge(f"stays of {limit or shortest:,} steps are too long to tabulate; the limit is {MAX_DURATION:,}")
    return shortest, limit


def _for_each_state(given: object, what: str, states: int) -> Floats:
    values = as_doubles(given, what)
    if values.shape not in ((), (states,)):
        raise InputError(f"{what} have shape {values.shape}; give one number, or one for each of {states} states")
    return np.array(np.broadcast_to(values, states))


def _refuse_unless(is_sound: Bools, values: Floats, what: str, rule: str) -> None:
    if not is_sound.all():
        state = int(is_sound.argmin())
        raise InputError(f"{what} have {values[state]:g} for state {state}; each must be {rule}")
