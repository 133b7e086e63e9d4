"""A forecast for each of several sequences, as `sepset forecast` reports them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from sepset.core.sequences import Sequences, spacing_notes
from sepset.formats.tables.writer import beside
from sepset.models.protocols import SequenceModel
from sepset.tasks.tables import sequence_names


class StepsAhead(Protocol):
    """The forecast of one sequence, by a chain or an HMM."""

    @property
    def notes(self) -> Sequence[str]:
        """What a user should know about it."""

    def to_frame(self) -> Any:
        """A Polars frame with a row for each step ahead."""


@dataclass(frozen=True)
class Forecasts:
    """A forecast from the end of each of the `histories`; or with no histories, one from the start."""

    by_sequence: list[StepsAhead]
    histories: Sequences | None = None

    def notes(self) -> list[str]:
        """What a user should know about the forecasts. The first speaks for all, since they share a model."""
        first = self.by_sequence[0]
        notes = []
        if not getattr(first, "exact", True):
            notes.append("means and intervals come from simulated paths")
        notes += first.notes
        if self.histories is not None:
            notes += spacing_notes(self.histories.source)
        return notes

    def to_frame(self) -> pl.DataFrame:
        """A row for each step ahead of each sequence, with the sequence's name if there are several."""
        frames: list[pl.DataFrame] = [forecast.to_frame() for forecast in self.by_sequence]
        if self.histories is None or len(frames) == 1:
            return frames[0]
        sequence_of_row = np.repeat(np.arange(len(frames)), list(map(len, frames)))
        return beside(sequence_names(self.histories)[sequence_of_row], pl.concat(frames))


def forecast_each(
    model: SequenceModel, forecast: Callable[..., StepsAhead], histories: Sequences, *, unknown: str
) -> Forecasts:
    """Call `forecast`, a method of the model, on each sequence."""
    model.log_likelihoods(histories, unknown=unknown)  # This names the line of any bad value in the file.
    if len(histories) == 1:
        return Forecasts([forecast(histories)], histories)
    return Forecasts([forecast(history) for history in histories], histories)
