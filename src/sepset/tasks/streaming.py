"""Decoding rows one at a time, each answered a fixed number of rows after it arrives."""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from sepset.core.arrays import Floats
from sepset.core.errors import SepsetError
from sepset.core.frames import find_column
from sepset.core.names import Name, unused
from sepset.formats.series.arriving import Row

if TYPE_CHECKING:
    from sepset.models.dynamic.streaming import DynamicFilter
    from sepset.models.hmm.streaming import Filter

Tracker = TypeVar("Tracker", "Filter", "DynamicFilter")
Posterior = TypeVar("Posterior")  # of one step, as the tracker gives it


class RowDecoder(ABC, Generic[Tracker, Posterior]):
    """Feeds rows to a filter, and holds each back until the filter's lag has passed.

    A row is answered with its own cells, its surprise, and what a subclass makes of its posterior. Rows of several
    sequences may come mixed, and each sequence has a queue of its own.
    """

    def __init__(self, tracker: Tracker) -> None:
        self.tracker: Tracker = tracker
        self._waiting: defaultdict[Name | None, deque[dict[str, object]]] = defaultdict(deque)

    @abstractmethod
    def _step(self, row: Row) -> tuple[float, Posterior | None]:
        """Give a row to the filter. Returns its surprise, and the posterior of the step that is `lag` before it."""

    @abstractmethod
    def _answers(self, cells: Mapping[str, object], posterior: Posterior) -> dict[str, object]:
        """What is put beside a row's cells."""

    def update(self, row: Row) -> dict[str, object] | None:
        """Take the next row, and return the one that can then be answered, if there is one."""
        try:
            surprise, lagged = self._step(row)
        except SepsetError as error:
            raise type(error)(f"line {row.line}: {error}") from None
        waiting = self._waiting[row.key]
        waiting.append({**row.cells, unused("surprise", row.cells): surprise})
        if len(waiting) <= self.tracker.lag:
            return None  # A resumed filter first answers for rows that an earlier run printed.
        assert lagged is not None
        return self._answered(waiting.popleft(), lagged)

    def remaining(self) -> Iterator[dict[str, object]]:
        """The rows still held back, answered from the steps that have come."""
        for key, waiting in self._waiting.items():
            if waiting:
                pending = cast("Sequence[Posterior]", self.tracker.pending(key))
                yield from map(self._answered, waiting, pending[-len(waiting) :])

    def _answered(self, cells: dict[str, object], posterior: Posterior) -> dict[str, object]:
        return cells | {unused(title, cells): value for title, value in self._answers(cells, posterior).items()}


class StateDecoder(RowDecoder["Filter", Floats]):
    """For an HMM: a row's likeliest state, and the probability of every state."""

    def __init__(self, tracker: "Filter", order: Name | None = None) -> None:
        """`order` is the column of times, for a model that reads them."""
        super().__init__(tracker)
        self._order = order

    def _step(self, row: Row) -> tuple[float, Floats | None]:
        time = None if self._order is None else row.cells[str(find_column(self._order, list(row.cells)))]
        step = self.tracker.update(row.values, row.key, time=time)
        return step.surprise, step.lagged

    def _answers(self, cells: Mapping[str, object], posterior: Floats) -> dict[str, object]:
        states = self.tracker.model.states
        answers: dict[str, object] = {"state": states[posterior.argmax()]}
        for state, probability in zip(states, posterior.tolist(), strict=True):
            answers[f"p_{state}"] = probability
        return answers
