"""Forecasting: each sequence is filtered to its end, and the steps ahead go on from that belief."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.errors import InputError
from sepset.core.future import Future, future_of, futures_of
from sepset.core.sequences import SequenceData, Sequences, spacing_notes
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.forecasts import Forecasts, one_by_one
from sepset.models.dynamic.observations import carry_shared, naming_steps, refuse_known_end
from sepset.models.dynamic.results import Forecast

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet


class Forecaster(NamedTuple):
    """A network, with the checked options of its `forecast`."""

    model: "DynamicNet"
    steps: int
    wanted: Sequence[int]
    given: SequenceData | None
    level: float
    unknown: str

    def of_each(self, data: Sequences, past: Observations) -> Forecast:
        """The forecast of one sequence, or the `Forecasts` of several."""
        refuse_known_end(self.model.slices, past)
        if len(data) == 1:
            return self._of_one(data, past, future_of(data, self.steps))
        each = zip(one_by_one(data, past), futures_of(data, self.steps), strict=True)
        return Forecasts.of([self._of_one(one, seen, future) for (one, seen), future in each], data)

    def _of_one(self, data: Sequences, past: Observations, future: Future | None) -> Forecast:
        model = self.model
        with naming_steps(data):
            belief = model.engine.filter(past, []).belief if len(past.codes) else None
        plan, ahead = self._steps_ahead(past)
        with naming_steps(plan):
            found = model.engine.forecast(ahead, self.wanted, belief)
        notes = spacing_notes(model.source, data.source)
        if found.error:
            notes += (f"paths were simulated: a mean's standard error is {found.error:.1g} of a standard deviation",)
        return Forecast(model, found.distributions, self.steps, self.level, data, past, future, notes, found.error)

    def _steps_ahead(self, past: Observations) -> tuple[Sequences, Observations]:
        """What is known of the steps to forecast: the rows that are `given`, and the shared values."""
        if self.given is None:
            plan = Sequences(np.arange(self.steps), [self.steps], names=["ahead"])
            ahead = past.blank(self.steps)
        else:
            plan, ahead = self.model.encode(self.given, self.unknown)
            if ahead.lengths.tolist() != [self.steps]:
                raise InputError(f"`given` must be one table with a row for each of the {self.steps:,} steps ahead")
        if len(past.codes):
            with naming_steps(plan):
                carry_shared(self.model.slices, past, ahead)
        return plan, ahead
