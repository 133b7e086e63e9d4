"""How well a dynamic network predicts each step from those before it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, log_of
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.core.sequences.weights import weighted_sum
from sepset.models.dynamic.engine import Distribution, Moments, Observations
from sepset.models.dynamic.predicting import predictions
from sepset.models.dynamic.results import Distributions, interval_of
from sepset.models.dynamic.slices import Slices

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet


class StateScore(NamedTuple):
    """How well a discrete variable was predicted, at the steps that follow one at which it was seen."""

    steps: float
    accuracy: float
    repeating_accuracy: float  # of predicting the last value that was seen
    log_loss: float


class NumberScore(NamedTuple):
    """How well a number was predicted, at the steps that follow one at which it was seen."""

    steps: float
    rmse: float
    repeating_rmse: float  # of predicting the last value that was seen
    coverage: float  # the share of the values that fell inside their interval


@dataclass(frozen=True, eq=False, repr=False)
class OneStepAhead(Distributions):
    """Each variable's distribution at each step given the steps before it, and how good those predictions were.

    A sequence's first step has none before it, and its row is NaN.
    """

    scores: Mapping[Name, StateScore | NumberScore]
    log_likelihood: float  # of all the data
    steps: float
    level: float
    data: Sequences  # for its names and times
    observations: Observations
    notes: tuple[str, ...] = ()

    @property
    def of_states(self) -> dict[Name, StateScore]:
        """The scores of the discrete variables."""
        return {name: score for name, score in self.scores.items() if isinstance(score, StateScore)}

    @property
    def of_numbers(self) -> dict[Name, NumberScore]:
        """The scores of the numbers."""
        return {name: score for name, score in self.scores.items() if isinstance(score, NumberScore)}

    def _arrange(self, by_step: Array) -> Any:
        return self.data.in_row_order(by_step)

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each variable, with its scores."""
        columns: dict[str, object] = {"variable": list(map(str, self.scores))}
        for field in dict.fromkeys(field for score in self.scores.values() for field in score._fields):
            columns[field] = [getattr(score, field, None) for score in self.scores.values()]
        return make_frame(columns, kind)


def one_step_ahead(
    model: "DynamicNet", data: Sequences, seen: Observations, wanted: Sequence[int] | None, level: float
) -> OneStepAhead:
    """Predict and score the `wanted` variables; by default, all of a slice that the data has twice in a sequence."""
    slices = model.slices
    scored = [variable for variable in slices.in_slice if _Column.of(slices, seen, variable).is_scored.any()]
    for variable in wanted or ():
        if variable not in scored:
            name = slices.variables.names[variable]
            raise InputError(f"no sequence has {name!r} at two steps, so there is no prediction of it to score")
    if not scored:
        raise InputError("no sequence has a variable at two steps, so there is no prediction to score")

    distributions, is_exact = predictions(model, seen, wanted or scored)
    weights = seen.step_weights
    scores = {
        slices.variables.names[variable]: _score(distribution, _Column.of(slices, seen, variable), weights, level)
        for variable, distribution in distributions.items()
    }
    log_likelihood = weighted_sum(model.engine.log_likelihoods(seen), seen.weights)
    steps = seen.filled_steps(slices)
    notes = []
    if not is_exact:
        notes.append("exact predictions are out of reach, so each is the mean over a thousand draws or more")
    if model.report is not None and math.isclose(model.report.log_likelihood, log_likelihood, rel_tol=1e-7):
        notes.append("the network learned from these very steps, so it will do somewhat worse on new ones")
    return OneStepAhead(model, distributions, scores, log_likelihood, steps, level, data, seen, tuple(notes))


class _Column(NamedTuple):
    """One variable's value at each step, and the last that was seen before it. A state is its number.

    A sequence that has no weight is not scored, so nothing comes before any of its steps.
    """

    values: Floats
    before: Floats

    @classmethod
    def of(cls, slices: Slices, seen: Observations, variable: int) -> "_Column":
        values = seen.column(slices, variable)
        known = np.flatnonzero(~np.isnan(values) & (seen.step_weights > 0))
        within = np.diff(seen.offsets.searchsorted(known, "right")) == 0
        before = np.full(len(values), np.nan)
        before[known[1:][within]] = values[known[:-1][within]]
        return cls(values, before)

    @property
    def is_scored(self) -> Bools:
        return np.asarray(~np.isnan(self.before))


def _score(distribution: Distribution, column: _Column, all_weights: Floats, level: float) -> StateScore | NumberScore:
    rows = np.flatnonzero(column.is_scored)
    values = column.values[rows]
    weights = all_weights[rows]
    total = float(weights.sum())
    steps = int(total) if total.is_integer() else total

    def mean(by_step: Array) -> float:
        return float(weights @ by_step / total)

    if isinstance(distribution, Moments):
        low, high = interval_of(distribution, level)[rows].T
        rmse = math.sqrt(mean((values - distribution.means[rows]) ** 2))
        repeating = math.sqrt(mean((values - column.before[rows]) ** 2))
        return NumberScore(steps, rmse, repeating, mean((low <= values) & (values <= high)))
    states = values.astype(int)
    accuracy = mean(distribution[rows].argmax(axis=1) == states)
    return StateScore(steps, accuracy, mean(column.before[rows] == values), -mean(log_of(distribution[rows, states])))
