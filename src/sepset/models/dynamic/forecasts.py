"""The forecasts of several sequences, as one result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.future import dated_frame
from sepset.core.names import Name
from sepset.core.sequences import Sequences, spacing_notes
from sepset.models.dynamic.engine import Distribution, Mixture, Moments, Observations
from sepset.models.dynamic.results import Forecast
from sepset.models.forecasts import by_name, each_alone, stacked_frame


@dataclass(frozen=True, eq=False, repr=False)
class Forecasts(Forecast):
    """Each answer is a `Sequences`, with the steps ahead of each sequence under that sequence's name."""

    by_sequence: tuple[Forecast, ...] = field(kw_only=True)

    @classmethod
    def of(cls, each: Sequence[Forecast], data: Sequences) -> Self:
        """From a forecast of each sequence of `data`."""
        first = each[0]
        distributions = {
            variable: _joined([forecast.distributions[variable] for forecast in each])
            for variable in first.distributions
        }
        roughest = max(each, key=lambda forecast: forecast.error)
        return cls(
            first.model,
            distributions,
            first.steps,
            first.level,
            data,
            first.observations,
            notes=tuple(dict.fromkeys((*spacing_notes(first.model.source, data.source), *roughest.notes))),
            error=roughest.error,
            by_sequence=tuple(each),
        )

    def _arrange(self, by_step: Array) -> Sequences:
        return by_name(by_step, self.data)

    @property
    def times(self) -> Any:
        """The date or number of each step ahead of each sequence; None unless all have evenly spaced times."""
        each = [forecast.times for forecast in self.by_sequence if forecast.times is not None]
        return self._arrange(np.concatenate(each)) if len(each) == len(self.by_sequence) else None

    def interval(self, variable: Name, level: float | None = None) -> Any:
        """For each sequence, (steps, 2): the ends that leave out equal tails, for a numeric variable."""
        return self._arrange(super().interval(variable, level))

    def to_frame(self, kind: str = "polars") -> Any:
        """One row for each step ahead of each sequence, with its date if the data's times are evenly spaced."""
        columns = self.columns(self.level)
        steps = {"step": np.arange(1, self.steps + 1)}
        frames = []
        for number, one in enumerate(self.by_sequence):
            rows = slice(number * self.steps, (number + 1) * self.steps)
            own = {title: column[rows] for title, column in columns.items()}
            frames.append(dated_frame(one.future, steps | own, "polars"))
        return stacked_frame(frames, self.data, kind)


def one_by_one(data: Sequences, seen: Observations) -> Iterator[tuple[Sequences, Observations]]:
    """Each sequence alone, under its name, with its encoded values."""
    for one, (start, stop) in zip(each_alone(data), pairwise(data.offsets.tolist()), strict=True):
        yield one, Observations(seen.codes[start:stop], seen.numbers[start:stop], one.lengths)


def _joined(parts: Sequence[Distribution]) -> Distribution:
    """One variable's distributions, end to end."""
    numbers = [part for part in parts if isinstance(part, Moments)]
    if not numbers:
        return np.concatenate([part for part in parts if not isinstance(part, Moments)])
    means = np.concatenate([part.means for part in numbers])
    variances = np.concatenate([part.variances for part in numbers])
    if all(part.mixture is None for part in numbers):
        return Moments(means, variances)
    mixtures = [part.as_mixture() for part in numbers]
    width = max(mixture.weights.shape[1] for mixture in mixtures)

    def widened(array: Floats) -> Floats:
        return np.pad(array, [(0, 0), (0, width - array.shape[1])])

    arrays = (np.concatenate([widened(array) for array in each]) for each in zip(*mixtures, strict=True))
    return Moments(means, variances, Mixture(*arrays))
