"""What a `DynamicNet` returns: distributions through time, forecasts, paths and samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.coded import Coded
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.future import Future, dated_frame
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.core.sequences.weights import weighted_sum
from sepset.engines.dynamic.problem import certain
from sepset.models.dynamic.engine import Distribution, Mixture, Moments, Observations
from sepset.models.shown import Shown
from sepset.models.unknown_key import UnknownKey

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet

_BISECTIONS = 60


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric variable's distribution at each step. Where it was observed, its variance is 0."""

    moments: Moments = field(repr=False)  # sequence by sequence
    arrange: Callable[[Array], Any] = field(repr=False)  # puts the steps in the form in which the data was given

    def __repr__(self) -> str:
        return f"<Numbers: a mean and a variance at {names.counted(len(self.moments.means), 'step')}>"

    @property
    def mean(self) -> Any:
        """The mean at each step."""
        return self.arrange(self.moments.means)

    @property
    def variance(self) -> Any:
        """The variance at each step."""
        return self.arrange(self.moments.variances)

    def interval(self, level: float = 0.95) -> Any:
        """(steps, 2): the ends that leave out equal tails."""
        return self.arrange(interval_of(self.moments, level))


def check_level(level: float) -> float:
    """`level`, if an interval can have it."""
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"an interval takes a level between 0 and 1, not {level!r}")
    return level


def interval_of(moments: Moments, level: float) -> Floats:
    """(steps, 2): the ends that leave out equal tails."""
    tail = (1 - check_level(level)) / 2
    if moments.mixture is not None:
        return np.column_stack([_quantiles(moments.mixture, share) for share in (tail, 1 - tail)])
    half_width = -NormalDist().inv_cdf(tail) * np.sqrt(moments.variances)
    return np.column_stack([moments.means - half_width, moments.means + half_width])


def _quantiles(mixture: Mixture, share: float) -> Floats:
    """The least v with P(X <= v) >= `share` at each step, by bisection between the components' own quantiles."""
    from scipy.special import ndtr

    spreads = np.sqrt(mixture.variances)
    own = mixture.means + NormalDist().inv_cdf(share) * spreads
    low = np.where(mixture.weights > 0, own, np.inf).min(axis=1)
    high = np.where(mixture.weights > 0, own, -np.inf).max(axis=1)
    open_steps = np.flatnonzero(low < high)
    weights, means, spreads = mixture.weights[open_steps], mixture.means[open_steps], spreads[open_steps]
    for _ in range(_BISECTIONS):
        middle = (low[open_steps] + high[open_steps]) / 2
        gaps = middle[:, None] - means
        scores = np.divide(gaps, spreads, out=np.where(gaps >= 0, np.inf, -np.inf), where=spreads > 0)
        is_enough = (weights * ndtr(scores)).sum(axis=1) >= share
        high[open_steps[is_enough]] = middle[is_enough]
        low[open_steps[~is_enough]] = middle[~is_enough]
    return np.asarray(high)


class DistributionsOnDemand(Mapping[int, Distribution]):
    """The distributions that an engine found, with those of discrete variables that were observed at every step.

    The latter say nothing new and may have many states, so each is made only when it is asked for.
    """

    def __init__(self, wanted: Sequence[int], found: Mapping[int, Distribution], codes: Array, sizes: Ints) -> None:
        self._distributions: dict[int, Distribution | None] = {variable: found.get(variable) for variable in wanted}
        self._codes = codes
        self._sizes = sizes

    def __getitem__(self, variable: int) -> Distribution:
        distribution = self._distributions[variable]
        if distribution is None:
            size = int(self._sizes[variable])
            check_memory(8 * len(self._codes) * size, f"the distributions at {len(self._codes):,} steps", MAX_RESULT)
            distribution = self._distributions[variable] = certain(self._codes[:, variable], size)
        return distribution

    def __iter__(self) -> Iterator[int]:
        return iter(self._distributions)

    def __len__(self) -> int:
        return len(self._distributions)


@dataclass(frozen=True, eq=False, repr=False)
class Distributions(Shown, Mapping[Name, Any]):
    """Each variable's distribution at some steps: an array of steps x states, or `Numbers` for a numeric one."""

    kind = "dynamic"
    __eq__ = object.__eq__  # That of a mapping would compare arrays.
    __hash__ = object.__hash__

    model: "DynamicNet"
    distributions: Mapping[int, Distribution]  # by the variable's number, and sequence by sequence

    def __getitem__(self, name: Name) -> Any:
        variable = self.model.variables.find(name)
        if variable is None or variable not in self.distributions:
            raise UnknownKey(names.unknown(name, list(self), "variable"))
        distribution = self.distributions[variable]
        return (
            Numbers(distribution, self._arrange) if isinstance(distribution, Moments) else self._arrange(distribution)
        )

    def __iter__(self) -> Iterator[Name]:
        return (self.model.variables.names[variable] for variable in self.distributions)

    def __len__(self) -> int:
        return len(self.distributions)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {names.listed(list(self))}>"

    def _arrange(self, by_step: Array) -> Any:
        return by_step

    def columns(self, level: float = 0.95) -> dict[str, Array]:
        """Each state's probability, and each number's mean and interval, by their titles in a table."""
        variables = self.model.variables
        columns: dict[str, Array] = {}
        for variable, distribution in self.distributions.items():
            name = variables.names[variable]
            if isinstance(distribution, Moments):
                titles = [f"{name}_mean", f"{name}_low", f"{name}_high"]
                values = [distribution.means, *interval_of(distribution, level).T]
            else:
                titles = [f"p_{name}_{state}" for state in variables.states[variable]]
                values = list(distribution.T)
            for title, column in zip(titles, values, strict=True):
                columns[names.unused(title, columns)] = column
        return columns


@dataclass(frozen=True, eq=False, repr=False)
class Posteriors(Distributions):
    """What `smooth` and `filter` give. Rows are in the table's order; for a `Sequences`, each answer is one too."""

    method: str  # "smooth" or "filter"
    log_likelihoods: Floats  # of each sequence
    data: Sequences  # for its names and times
    observations: Observations
    as_sequences: bool  # whether the data was given as a `Sequences`

    @property
    def log_likelihood(self) -> float:
        """That of the data, summed over sequences by their weights."""
        return weighted_sum(self.log_likelihoods, self.data.weights)

    def _arrange(self, by_step: Array) -> Any:
        return self.data.like(by_step) if self.as_sequences else self.data.in_row_order(by_step)

    def to_frame(self, kind: str = "polars", level: float = 0.95) -> Any:
        """One row a step, in the source table's row order and on its pandas index, when it has those."""
        columns = {title: self.data.in_row_order(column) for title, column in self.columns(level).items()}
        return self.data.results_frame(columns, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Distributions):
    """Row t of each array is t + 1 steps ahead."""

    steps: int
    level: float
    data: Sequences  # the past, for its times
    observations: Observations  # of the past
    future: Future | None = None
    notes: tuple[str, ...] = ()  # what it assumes, such as that a step is a row
    error: float = 0.0  # If it was simulated, the standard error of a mean, in standard deviations of its variable.

    @property
    def exact(self) -> bool:
        """Whether no paths were simulated."""
        return not self.error

    @property
    def times(self) -> Array | None:
        """The date or number of each step, on the data's own clock; None unless the data's times are evenly spaced."""
        return None if self.future is None else self.future.times

    def interval(self, variable: Name, level: float | None = None) -> Floats:
        """(steps, 2): the ends that leave out equal tails, for a numeric variable."""
        distribution = self[variable]
        if not isinstance(distribution, Numbers):
            raise InputError(f"{variable!r} has states, and an interval is for a number")
        return interval_of(distribution.moments, self.level if level is None else level)

    def to_frame(self, kind: str = "polars") -> Any:
        """One row for each step ahead, with its date if the data's times are evenly spaced."""
        return dated_frame(self.future, {"step": np.arange(1, self.steps + 1)} | self.columns(self.level), kind)


@dataclass(frozen=True, eq=False, repr=False)
class Values(Mapping[Name, Any]):
    """Each variable's value at every step: the names of its states, or numbers. It serves as a table of them."""

    __eq__ = object.__eq__  # That of a mapping would compare arrays.
    __hash__ = object.__hash__

    model: "DynamicNet"
    filled: Observations
    data: Sequences  # for its names and times
    as_sequences: bool  # whether each answer is a `Sequences`

    def __getitem__(self, name: Name) -> Any:
        variable = self.model.variables.find(name)
        if variable is None:
            raise UnknownKey(names.unknown(name, list(self), "variable"))
        column = self._column(variable, self.filled.codes, self.filled.numbers)
        values = column.decoded() if isinstance(column, Coded) else column
        return self.data.like(values) if self.as_sequences else self.data.in_row_order(values)

    def __iter__(self) -> Iterator[Name]:
        return iter(self.model.variables)

    def __len__(self) -> int:
        return len(self.model.variables)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {names.counted(len(self.filled.codes), 'step')} of {names.listed(list(self))}>"

    def _column(self, variable: int, codes: Array, numbers: Floats) -> Array | Coded:
        slices = self.model.slices
        if variable in slices.numeric:
            return numbers[:, slices.numeric.index(variable)]
        return Coded(slices.variables.states[variable], codes[:, variable])

    def to_frame(self, kind: str = "polars") -> Any:
        """One row a step: sequence (if several), step, and each variable."""
        codes = self.data.in_row_order(self.filled.codes)
        numbers = self.data.in_row_order(self.filled.numbers)
        columns = {str(name): self._column(variable, codes, numbers) for variable, name in enumerate(self)}
        return make_frame({**self.data.index_columns(columns, self.model.source), **columns}, kind, self.data.row_index)


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Values):
    """Simulated sequences. A network's verbs take it as they would the table, or the `Sequences`, of its values."""


@dataclass(frozen=True, eq=False, repr=False)
class Path(Shown, Values):
    """The likeliest values of all the blanks together, beside those that were observed."""

    kind = "dynamic"

    log_score: float  # log P(path, data), summed over sequences by their weights
    observations: Observations  # as they were given

    @cached_property
    def log_posterior(self) -> float:
        """log P(path | data). It costs a pass, so it waits until it is needed."""
        log_likelihoods = self.model.engine.log_likelihoods(self.observations)
        return self.log_score - weighted_sum(log_likelihoods, self.data.weights)
