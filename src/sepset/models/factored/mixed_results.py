"""What a query returns on a network with numeric or softmax nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.engines.mixed.answers import FoundAssignment, Mixture
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.numeric import NumericPosterior
from sepset.models.factored.results import Assignment, Joint, Marginals

if TYPE_CHECKING:
    from sepset.models.factored.model import FactorModel

_FRAME_LEVEL = 0.95  # of the interval in a frame


@dataclass(frozen=True, eq=False, repr=False)
class MixedMarginals(Marginals):
    """Marginals of which some may be of numbers: `marginals["y"].mean`, and `marginals["ill"]["yes"]` as ever."""

    numbers: Mapping[int, Mixture]

    def __getitem__(self, variable: Name) -> Any:
        variables = self.model.variables
        number, _, states = variables.span(variable)
        if states or number not in self._asked_set:
            return super().__getitem__(variable)
        return NumericPosterior(variables.names[number], self.numbers[number])

    def vector(self, variable: Name) -> Floats:
        """Return a discrete variable's probabilities, in the order of its states."""
        if not self.model.variables.span(variable).states:
            raise InputError(f"{variable!r} is a number, and has no states; its posterior has a mean and a variance")
        return super().vector(variable)

    @property
    def array(self) -> Floats:
        """The probabilities as variables x states, if all are discrete and have as many."""
        if not self.model.variables.cardinalities.all():
            raise InputError("a numeric variable has no states, so the marginals make no array; use to_frame")
        return super().array

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each state and for each numeric variable.

        A number's row has its `mean`, its `sd`, and the `low` and `high` ends of its 95% interval.
        """
        if all(self.model.variables.states[number] for number in self.asked):
            return super().to_frame(kind)
        labels: list[tuple[Name, Name | None]] = []
        figures: list[tuple[float | None, ...]] = []
        for variable, posterior in self.items():
            if isinstance(posterior, NumericPosterior):
                labels.append((variable, None))
                figures.append((None, posterior.mean, posterior.sd, *posterior.interval(_FRAME_LEVEL)))
            else:
                labels += [(variable, state) for state in posterior]
                figures += [(share, None, None, None, None) for share in posterior.values()]
        columns = dict(zip(("variable", "state"), np.array(labels, object).T, strict=True))
        columns.update(zip(("probability", "mean", "sd", "low", "high"), np.array(figures, object).T, strict=True))
        if not any(self.model.variables.states[number] for number in self.asked):
            del columns["state"], columns["probability"]
        return make_frame(columns, kind)


@dataclass(frozen=True, eq=False, repr=False)
class MixedJoint(Joint):
    """The posterior of some variables together, of which some may be numbers.

    `mean` and `covariance` are those of the `numeric` variables. `probabilities` has an axis for each of the `discrete`
    ones, and so have `means` and `covariances`, which are given each combination of their states.
    """

    means: Floats
    covariances: Floats

    @property
    def numeric(self) -> tuple[Name, ...]:
        """The names of the numeric variables, in the order of `mean`."""
        return self.model.names_at(number for number in self.asked if not self.model.variables.states[number])

    @property
    def discrete(self) -> tuple[Name, ...]:
        """The names of the axes of `probabilities`."""
        return self.model.names_at(self.axes)

    @property
    def axes(self) -> Sequence[int]:
        """The number of the variable along each axis of `probabilities`."""
        return [number for number in self.asked if self.model.variables.states[number]]

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """By the law of total covariance, over the combinations of states that are possible."""
        count = len(self.numeric)
        weights = self.probabilities.reshape(-1)
        is_possible = weights > 0
        means = self.means.reshape(len(weights), count)[is_possible]
        covariances = self.covariances.reshape(len(weights), count, count)[is_possible]
        weights = weights[is_possible]
        mean = means[0] + weights @ (means - means[0])
        distances = means - mean
        return mean, np.tensordot(weights, covariances, 1) + (distances.T * weights) @ distances

    @property
    def mean(self) -> Floats:
        """The mean of each numeric variable."""
        return self._moments[0]

    @property
    def covariance(self) -> Floats:
        """The covariance of each pair of numeric variables."""
        return self._moments[1]

    @property
    def correlation(self) -> Floats:
        """The correlation of each pair of numeric variables, which is NaN for one whose value is known."""
        sds = np.sqrt(np.diag(self.covariance))
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(np.clip(self.covariance / sds / sds[:, None], -1, 1))

    def __getitem__(self, states: Name | Sequence[Name]) -> float:
        if not self.axes:
            raise InputError(
                f"{names.listed(self.numeric)} have no states; their joint has a `mean` and a `covariance`"
            )
        return super().__getitem__(states)

    def columns(self) -> dict[str, Array]:
        """Return the table in long form, with each number's mean and sd given each combination of states.

        For numbers alone it has a row for each: its name, its mean, and its covariance with each.
        """
        if not self.axes:
            columns: dict[str, Array] = {}
            taken = list(map(str, self.numeric))
            columns[names.unused("variable", taken)] = np.array(self.numeric, object)
            columns[names.unused("mean", taken)] = self.mean
            return columns | dict(zip(taken, self.covariance, strict=True))
        columns = super().columns()
        is_possible = self.probabilities.reshape(-1) > 0
        for place, name in enumerate(self.numeric):
            means = self.means[..., place].reshape(-1)
            variances = self.covariances[..., place, place].reshape(-1)
            columns[names.unused(f"mean_{name}", columns)] = np.where(is_possible, means, np.nan)
            columns[names.unused(f"sd_{name}", columns)] = np.sqrt(np.where(is_possible, variances, np.nan))
        return columns


@dataclass(frozen=True, eq=False, repr=False)
class MixedAssignment(Assignment):
    """The likeliest values of some variables together. Where some are numbers, `log_posterior` is a log density."""

    values: Floats  # each variable's number, or its state's

    @classmethod
    def of(
        cls,
        model: "FactorModel",
        evidence: Evidence,
        asked: Sequence[int],
        found: FoundAssignment,
        exact: bool,
        converged: bool,
        diagnostics: Mapping[str, object],
    ) -> Self:
        """Return what an engine found, by name."""
        has_state = (model.variables.cardinalities > 0) & ~np.isnan(found.values)
        indices = np.where(has_state, found.values, -1).astype(np.int64)
        parts = (indices, found.log_score, found.log_evidence.__float__, found.values)
        return cls(model, evidence, asked, *parts, exact=exact, converged=converged, diagnostics=diagnostics)

    def _value(self, number: int) -> Name | float:
        states = self.model.variables.states[number]
        return states[self.indices[number]] if states else float(self.values[number])

    @cached_property
    def assignment(self) -> dict[Name, Any]:
        """The state or the value of each variable that was asked for, by name."""
        return {self.model.variables.names[number]: self._value(number) for number in self.asked}

    @property
    def array(self) -> Array:
        """Every variable's state or value, the evidence included."""
        self._require_every_variable()
        return np.array([self._value(number) for number in range(len(self.values))], object)

    @cached_property
    def log_posterior(self) -> float:
        """log p(assignment | evidence)."""
        return self.log_score - self._log_partition()

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each variable: its `state`, or its `value`."""
        states = self.model.variables.states
        columns: dict[str, Array] = {"variable": np.array(list(self.assignment), object)}
        if any(states[number] for number in self.asked):
            columns["state"] = np.array([self._value(v) if states[v] else None for v in self.asked], object)
        if not all(states[number] for number in self.asked):
            columns["value"] = np.array([None if states[v] else self._value(v) for v in self.asked], object)
        return make_frame(columns, kind)
