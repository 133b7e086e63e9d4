"""What a query on a network or a field returns."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.models.factored.binned import BinnedPosterior
from sepset.models.factored.evidence import Evidence
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.factored.model import FactorModel

_MANY_ASKED = 100  # variables, among which one is found by a set


class AnswerQuality(TypedDict):
    """The keywords by which an answer says how far to trust it."""

    exact: bool
    converged: bool
    diagnostics: Mapping[str, Any]


class Estimate(float):
    """A log probability or a log Z, as a float that says whether it is exact. `diagnostics` says if it is a bound."""

    exact: bool
    converged: bool
    diagnostics: Mapping[str, Any]

    def __new__(
        cls, value: float, exact: bool = True, converged: bool = True, diagnostics: Mapping[str, Any] | None = None
    ) -> Self:
        self = super().__new__(cls, value)
        self.exact = exact
        self.converged = converged
        self.diagnostics = diagnostics or {}
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Shown):
    """What all answers have. One that is not `exact` says in `diagnostics` how far to trust it."""

    kind = "factored"

    model: "FactorModel"
    evidence: Evidence
    asked: Sequence[int]  # the numbers of the variables that it is about
    exact: bool = field(default=True, kw_only=True)
    converged: bool = field(default=True, kw_only=True)
    diagnostics: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons not to rely on it, however exact: such as that it rests on rows for which the data had no case."""
        doubts = self.model.doubtful_findings(self.evidence)
        return doubts + self.model.caveats(self.asked, self.evidence) if self.exact else doubts

    def _require_every_variable(self) -> None:
        count = len(self.model.variables)
        if len(self.asked) < count and len(self.evidence.known.union(self.asked)) < count:
            raise InputError("an array needs an answer about every variable")


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Answer):
    """An answer that is made of probabilities given the evidence."""

    log_partition: float | None  # of the summed weight of all that agrees with the evidence; None if not estimated
    _log_normaliser: Callable[[], float] | None  # computes log Z with no evidence, which is seldom wanted

    @cached_property
    def log_evidence(self) -> float | None:
        """log P(evidence); None if the method does not estimate it."""
        if not self.evidence:
            return 0.0
        if self.log_partition is None or self._log_normaliser is None:
            return None
        return self.evidence.at_most_certain(self.log_partition - self._log_normaliser())


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Posterior, Mapping[Name, Any]):
    """The posterior distribution of each variable that was asked for: `marginals[variable][state]` is a probability.

    That of a number, or of a variable with bins, has a `mean`, a `variance`, an `interval` and more.
    """

    probabilities: Floats  # of every state of every variable, end to end. Only those asked for mean anything.

    @classmethod
    def exactly(
        cls,
        model: "FactorModel",
        evidence: Evidence,
        asked: Sequence[int],
        log_partition: float,
        log_normaliser: Callable[[], float],
        probabilities: Floats,
    ) -> Self:
        """Return an exact answer. A frozen class's own constructor takes longer than a small query's arithmetic."""
        answer = cls.__new__(cls)
        fields = answer.__dict__
        fields["model"] = model
        fields["evidence"] = evidence
        fields["asked"] = asked
        fields["diagnostics"] = {}
        fields["log_partition"] = log_partition
        fields["_log_normaliser"] = log_normaliser
        fields["probabilities"] = probabilities
        return answer

    def vector(self, variable: Name) -> Floats:
        """Return one variable's probabilities, in the order of its states."""
        number, cells, _ = self.model.variables.span(variable)
        if number not in (self.asked if len(self.asked) < _MANY_ASKED else self._asked_set):
            raise _not_asked(variable)
        return self.probabilities[cells]

    @cached_property
    def _asked_set(self) -> Container[int]:
        return self.asked if isinstance(self.asked, range) else set(self.asked)

    @property
    def array(self) -> Floats:
        """The probabilities as variables x states, if all have as many; for a grid, as height x width x labels."""
        variables = self.model.variables
        if variables.cardinalities.min() != variables.cardinalities.max():
            raise InputError("the variables differ in their numbers of states, so they make no array")
        self._require_every_variable()
        return self.probabilities.reshape(*variables.shape, -1)

    def __getitem__(self, variable: Name) -> Any:
        variables = self.model.variables
        number, cells, states = variables.span(variable)
        if number not in (self.asked if len(self.asked) < _MANY_ASKED else self._asked_set):
            raise _not_asked(variable)
        by_state = zip(states, self.probabilities[cells].tolist())  # noqa: B905 - A strict zip takes half as long again.
        if variables.bins and variables.names[number] in variables.bins:
            name = variables.names[number]
            return BinnedPosterior(name, by_state, variables.bins[name], self.evidence.within_bins.get(number))
        return dict(by_state)

    def __contains__(self, variable: object) -> bool:
        number = self.model.variables.find(variable)
        return number is not None and number in self._asked_set

    def __iter__(self) -> Iterator[Name]:
        return map(self.model.variables.names.__getitem__, self.asked)

    def __len__(self) -> int:
        return len(self.asked)

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each state of each variable."""
        variables: list[Name] = []
        states: list[Name] = []
        probabilities: list[float] = []
        for variable, distribution in self.items():
            variables += [variable] * len(distribution)
            states += distribution.keys()
            probabilities += distribution.values()
        columns = {
            "variable": np.array(variables, object),
            "state": np.array(states, object),
            "probability": np.array(probabilities, float),
        }
        return make_frame(columns, kind)


def _not_asked(variable: Name) -> InputError:
    return InputError(f"{variable!r} was not among the variables asked for")


@dataclass(frozen=True, eq=False, repr=False)
class Joint(Posterior):
    """The posterior distribution of some variables together: `joint[state, state, ...]` is a probability."""

    probabilities: Floats  # with an axis for each variable

    @property
    def variables(self) -> tuple[Name, ...]:
        """The names of the axes."""
        return self.model.names_at(self.asked)

    @property
    def axes(self) -> Sequence[int]:
        """The number of the variable along each axis of `probabilities`."""
        return self.asked

    def __getitem__(self, states: Name | Sequence[Name]) -> float:
        given = names.one_or_many(states)
        if len(given) != len(self.axes):
            raise InputError(f"give a state for each of {names.listed(self.model.names_at(self.axes))}")
        cell = tuple(map(self.model.variables.state, self.axes, given))
        return float(self.probabilities[cell])

    def columns(self) -> dict[str, Array]:
        """Return the table in long form: a column of states for each variable, and last one of probabilities."""
        variables = self.model.variables
        state_numbers = np.indices(self.probabilities.shape).reshape(len(self.axes), -1)
        columns = {}
        for variable, numbers in zip(self.axes, state_numbers, strict=True):
            columns[str(variables.names[variable])] = names.decode(numbers, variables.states[variable])
        columns[names.unused("probability", columns)] = self.probabilities.reshape(-1)
        return columns

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each combination of states."""
        return make_frame(self.columns(), kind)


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Answer):
    """The likeliest states of the variables that were asked for, taken together."""

    indices: Ints  # each variable's state. Only those that are known or were asked for mean anything.
    log_score: float  # in a network, log P(assignment, evidence); in a field, the log of its unnormalised weight
    _log_partition: Callable[[], float]  # computes log Z given the evidence, which is seldom wanted

    @cached_property
    def assignment(self) -> dict[Name, Name]:
        """The state of each variable that was asked for, by name."""
        variables = self.model.variables
        indices = self.indices.tolist()
        return {variables.names[number]: variables.states[number][indices[number]] for number in self.asked}

    @property
    def array(self) -> Array:
        """Every variable's state, the evidence included; for a grid, as height x width."""
        self._require_every_variable()
        return self.model.variables.state_array(self.indices)

    @cached_property
    def log_posterior(self) -> float:
        """log P(assignment | evidence), which takes an exact sum."""
        return min(self.log_score - self._log_partition(), 0.0)

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each variable."""
        columns = {
            "variable": np.array(list(self.assignment), object),
            "state": np.array(list(self.assignment.values()), object),
        }
        return make_frame(columns, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Marginals):
    """Draws from Gibbs chains, with the marginals that they estimate and how well they mixed."""

    indices: Ints  # (draws, V): each variable's state

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each draw and a column for each variable."""
        return make_frame(self.model.variables.decode(self.indices), kind)


@dataclass(frozen=True)
class Cost:
    """What exact marginals take: the size of the junction tree."""

    cells: float  # in all the cliques. Time is in proportion.
    memory: float  # in bytes
    cliques: tuple[tuple[Name, ...], ...] = field(repr=False)  # the maximal ones, largest first

    @property
    def width(self) -> int:
        """The most variables in a clique, less one. It is an upper bound on the treewidth."""
        return max(map(len, self.cliques), default=1) - 1
