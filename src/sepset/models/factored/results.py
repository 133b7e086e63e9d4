"""What a query on a network or a field returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.models.factored.evidence import Evidence
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.factored.model import FactorModel


class Estimate(float):
    """A log probability or a log Z, which says whether it is exact. `diagnostics` says so if it is a bound."""

    exact: bool
    converged: bool
    diagnostics: Mapping[str, Any]

    def __new__(
        cls, value: float, exact: bool = True, converged: bool = True, diagnostics: Mapping[str, Any] | None = None
    ) -> Self:
        self = super().__new__(cls, value)
        self.exact, self.converged, self.diagnostics = exact, converged, diagnostics or {}
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Shown):
    """What all answers have. One that is not `exact` says in `diagnostics` how far to trust it."""

    kind = "factored"

    model: "FactorModel"
    evidence: Evidence
    asked: Sequence[int]  # the variables' numbers
    exact: bool = field(default=True, kw_only=True)
    converged: bool = field(default=True, kw_only=True)
    diagnostics: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Why not to rely on it, however exact: such as that it rests on rows for which the data had no case."""
        return self.model.caveats(self.asked, self.evidence) if self.exact else ()

    def _shape(self) -> tuple[int, ...]:
        variables, known = self.model.variables, self.evidence.observed.keys() | self.evidence.forced.keys()
        if len(self.asked) < len(variables) and len(known.union(self.asked)) < len(variables):
            raise InputError("an array needs an answer about every variable")
        return getattr(variables, "shape", (len(variables),))


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Answer):
    log_partition: float | None  # of the summed weight of all that agrees with the evidence; None if not estimated
    _log_normaliser: Callable[[], float | None]

    @cached_property
    def log_evidence(self) -> float | None:
        """log P(evidence)."""
        if not self.evidence:
            return 0.0
        whole = None if self.log_partition is None else self._log_normaliser()
        if self.log_partition is None or whole is None:
            return None
        return self.evidence.at_most_certain(self.log_partition - whole)


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Posterior, Mapping[Name, dict[Name, float]]):
    """`post[variable][state]` is a probability."""

    probabilities: Floats  # of every state of every variable, end to end; only those asked for mean anything

    def vector(self, variable: Name) -> Floats:
        """One variable's probabilities, in the order of its states."""
        variables = self.model.variables
        if (v := variables.position(variable)) not in self.asked:
            raise InputError(f"{variable!r} was not among the variables asked for")
        return self.probabilities[variables.first_state[v] : variables.first_state[v + 1]]

    @property
    def array(self) -> Floats:
        """Variables x states, if all have as many; for a grid, height x width x labels."""
        if np.ptp(self.model.variables.cardinalities):
            raise InputError("the variables differ in their numbers of states, so they make no array")
        return self.probabilities.reshape(*self._shape(), -1)

    def __getitem__(self, variable: Name) -> dict[Name, float]:
        weights = self.vector(variable).tolist()
        return dict(zip(self.model.variables[variable], weights, strict=True))

    def __contains__(self, variable: object) -> bool:
        return (v := self.model.variables.find(variable)) is not None and v in self.asked

    def __iter__(self) -> Iterator[Name]:
        return map(self.model.variables.names.__getitem__, self.asked)

    def __len__(self) -> int:
        return len(self.asked)

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each state of each variable."""
        rows = [(name, *each) for name, law in self.items() for each in law.items()]
        variables, states, chances = (np.array([row[d] for row in rows], object) for d in range(3))
        return make_frame({"variable": variables, "state": states, "probability": chances.astype(float)}, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Joint(Posterior):
    """`joint[state, state, ...]` is a probability."""

    probabilities: Floats  # with an axis for each variable

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.model.variables.names[v] for v in self.asked)

    def __getitem__(self, states: Any) -> float:
        if len(given := names.one_or_many(states)) != len(self.asked):
            raise InputError(f"give a state for each of {names.listed(self.variables)}")
        return float(self.probabilities[tuple(map(self.model.variables.state, self.asked, given))])

    def columns(self) -> dict[str, Any]:
        cells, states = np.indices(self.probabilities.shape).reshape(len(self.asked), -1), self.model.variables.states
        found = {
            str(name): names.decode(row, states[v])
            for name, v, row in zip(self.variables, self.asked, cells, strict=True)
        }
        return found | {names.unused("probability", found): self.probabilities.reshape(-1)}

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each combination of states."""
        return make_frame(self.columns(), kind)


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Answer):
    """The likeliest states of the variables asked for, taken together."""

    indices: Ints  # each variable's state, the evidence included; only those and the ones asked for mean anything
    log_score: float  # log P(assignment, evidence) in a network; in a field, the log of its unnormalised weight
    _log_partition: Callable[[], float]

    @cached_property
    def assignment(self) -> dict[Name, Name]:
        variables = self.model.variables
        return {variables.names[v]: variables.states[v][self.indices[v]] for v in self.asked}

    @property
    def array(self) -> Array:
        """Every variable's state, the evidence included; for a grid, height x width."""
        states, shape = self.model.variables.states, self._shape()
        if hasattr(self.model.variables, "shape"):
            return names.decode(self.indices, states[0]).reshape(shape)
        return np.array([own[index] for own, index in zip(states, self.indices, strict=True)], object)

    @cached_property
    def log_posterior(self) -> float:
        """log P(assignment | evidence), which takes an exact sum."""
        return min(self.log_score - self._log_partition(), 0.0)

    def to_frame(self, kind: str = "polars") -> Any:
        columns = {"variable": list(self.assignment), "state": list(self.assignment.values())}
        return make_frame({name: np.array(column, object) for name, column in columns.items()}, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Marginals):
    """Draws from Gibbs chains, with the marginals that they estimate and how well they mixed."""

    indices: Ints  # (draws, V)

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each draw, and a column for each variable."""
        return make_frame(self.model.variables.decode(self.indices), kind)


@dataclass(frozen=True)
class Cost:
    """What exact marginals take."""

    cells: float  # in all the cliques; time is in proportion
    memory: float  # in bytes
    cliques: tuple[tuple[Name, ...], ...] = field(repr=False)  # of the junction tree, largest first

    @property
    def width(self) -> int:
        """The most variables in a clique, less one."""
        return max(map(len, self.cliques), default=1) - 1
