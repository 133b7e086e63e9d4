"""The forecasts of several sequences, as one result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.frames import make_frame
from sepset.core.names import Name, decode, unused
from sepset.core.sequences import Sequences, spacing_notes
from sepset.models.dynamic.engine import Distribution, Mixture, Moments, Observations
from sepset.models.dynamic.results import Forecast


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
        ahead = Sequences(np.arange(len(by_step)), [self.steps] * len(self.data), names=self.data.names)
        return ahead.like(by_step)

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
        count = len(self.data)
        columns = {"step": np.tile(np.arange(1, self.steps + 1), count)} | self.columns(self.level)
        future = self.by_sequence[0].future
        times = self.times
        if future is not None and times is not None:
            columns = {unused(future.title, columns): times.steps} | columns
        source = self.data.source
        title = str(source.by[0]) if source is not None and len(source.by) == 1 else "sequence"
        names = decode(np.arange(count).repeat(self.steps), self.data.names)
        return make_frame({unused(title, columns): names} | columns, kind)


def one_by_one(data: Sequences, seen: Observations) -> Iterator[tuple[Sequences, Observations]]:
    """Each sequence alone, under its name, with its encoded values."""
    for name, (start, stop) in zip(data.names, pairwise(data.offsets.tolist()), strict=True):
        length = stop - start
        one = Sequences(np.arange(length), [length], names=[name]).like(data.steps[start:stop], data.columns)
        yield one, Observations(seen.codes[start:stop], seen.numbers[start:stop], np.array([length]))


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
