"""The forecasts of several sequences as one result, in the same shape for every model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core.arrays import Array
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.errors import InputError, SepsetError
from sepset.core.frames import dates_column, make_frame
from sepset.core.future import futures_of
from sepset.core.names import Name, counted, decode, unused
from sepset.core.sequences import Sequences, spacing_notes
from sepset.models.shown import Shown

if TYPE_CHECKING:
    import polars as pl

_COPIES = 3  # of the probabilities: each sequence's own, its frame, and the frame of them all


@dataclass(frozen=True, eq=False, repr=False)
class Forecasts(Shown):
    """A forecast from the end of each sequence. Each answer is a `Sequences`, under the sequences' own names."""

    kind = "forecasts"

    by_sequence: tuple[Any, ...]  # each as `forecast` gives it for one sequence
    data: Sequences
    notes: tuple[str, ...]

    @classmethod
    def in_steps(cls, forecast: Callable[[Sequences], Any], data: Sequences) -> Self:
        """Call `forecast` on each sequence, and date the steps ahead by the calendar of them all."""
        undated = _each(forecast, data, with_times=False)
        futures = futures_of(data, len(undated[0].probabilities))
        dated = tuple(replace(one, future=future) for one, future in zip(undated, futures, strict=True))
        return cls(dated, data, tuple(dict.fromkeys((*dated[0].notes, *spacing_notes(data.source)))))

    @classmethod
    def in_time(cls, forecast: Callable[[Sequences], Any], data: Sequences) -> Self:
        """Call the `forecast` of a model in continuous time on each subject. The notes are the first subject's."""
        each = _each(forecast, data, with_times=True)
        return cls(each, data, each[0].notes)

    def __repr__(self) -> str:
        return f"<Forecasts of {counted(len(self.by_sequence), 'sequence')}>"

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the columns of `probabilities`."""
        return tuple(self.by_sequence[0].states)

    @property
    def probabilities(self) -> Sequences:
        """For each sequence, (steps, states)."""
        return self._joined(one.probabilities for one in self.by_sequence)

    @property
    def times(self) -> Sequences | None:
        """The `times` of each sequence's forecast; None unless all have them."""
        each = [one.times for one in self.by_sequence]
        return None if any(times is None for times in each) else self._joined(each)

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each step ahead of each sequence, as a "polars", "pandas" or "pyarrow" frame."""
        return stacked_frame([one.to_frame() for one in self.by_sequence], self.data, kind)

    def _joined(self, each: Iterable[Array]) -> Sequences:
        return by_name(np.concatenate(list(each)), self.data)


def _each(forecast: Callable[[Sequences], Any], data: Sequences, *, with_times: bool) -> tuple[Any, ...]:
    if not len(data):
        raise InputError("there is no sequence to forecast; pass None to forecast from the start")
    forecasts = []
    for name, one in zip(data.names, each_alone(data, with_times=with_times), strict=True):
        try:
            forecasts.append(forecast(one))
        except SepsetError as error:
            if repr(name) in str(error):
                raise
            raise type(error)(f"{'subject' if with_times else 'sequence'} {name!r}: {error}") from None
        if len(forecasts) == 1:
            size = _COPIES * forecasts[0].probabilities.nbytes * len(data)
            check_memory(size, f"the forecasts of {counted(len(data), 'sequence')}", MAX_RESULT)
    return tuple(forecasts)


def each_alone(data: Sequences, *, with_times: bool = False) -> Iterator[Sequences]:
    """Each sequence as a `Sequences` of its own, under its name and with its columns' names."""
    for name, (start, stop) in zip(data.names, pairwise(data.offsets.tolist()), strict=True):
        length = stop - start
        one = Sequences(np.arange(length), [length], names=[name]).like(data.steps[start:stop], data.columns)
        if with_times and data.times is not None and data.time_name is not None:
            one.set_times(data.times[start:stop], data.time_name)
        yield one


def by_name(by_step: Array, data: Sequences) -> Sequences:
    """Values for the same number of steps ahead of each sequence of `data`, end to end, under its names."""
    lengths = [len(by_step) // len(data)] * len(data)
    return Sequences(np.arange(len(by_step)), lengths, names=data.names).like(by_step)


def stacked_frame(frames: Sequence["pl.DataFrame"], data: Sequences, kind: str) -> Any:
    """The frames of the sequences one under another, after a column of their names.

    A sequence whose times are uneven has blanks in the others' column of dates.
    """
    import polars as pl

    no_rows = max(frames, key=lambda frame: frame.width).clear()
    stacked = pl.concat([no_rows, *frames], how="diagonal_relaxed")
    source = data.source
    title = str(source.by[0]) if source is not None and len(source.by) == 1 else "sequence"
    names = decode(np.arange(len(frames)).repeat(list(map(len, frames))), data.names)
    frame: pl.DataFrame = make_frame({unused(title, stacked.columns): names}).hstack(stacked)
    if kind == "polars":
        return frame
    columns = {}
    for column in frame:
        zone = getattr(column.dtype, "time_zone", None)
        columns[column.name] = column.to_numpy() if zone is None else dates_column(column.to_numpy(), zone, kind)
    return make_frame(columns, kind)
