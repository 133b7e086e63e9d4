"""Data in parts. Learning is a map over the parts and a sum, so one learner serves memory, a disk and a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import Frame
from sepset.core.sequences import Sequences, Source, as_sequences

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def add(first: Any, second: Any) -> Any:
    """Numbers and arrays add, lists join, sets unite, and tuples do so field by field."""
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(add, first, second))
    return first | second if isinstance(first, set) else first + second


def add_all(*results: Any) -> Any:
    return reduce(add, results)


class Shards(ABC, Generic[_Part]):
    """Each call is `function(part, *arguments)`, and may be made in another process, or made again."""

    @abstractmethod
    def map(self, function: Callable[..., _Result], *arguments: Any) -> "Shards[_Result]":
        """The results, left where they were made."""

    @abstractmethod
    def sum(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """The results, joined by `add` in the parts' order."""

    def gather(self, function: Callable[..., _Result], *arguments: Any) -> list[_Result]:
        return self.sum(_listed, function, *arguments)


def _listed(part: Any, function: Callable[..., _Result], *arguments: Any) -> list[_Result]:
    return [function(part, *arguments)]


class InMemory(Shards[_Part]):
    """All the data, as one part."""

    def __init__(self, part: _Part) -> None:
        self.part = part

    def map(self, function: Callable[..., _Result], *arguments: Any) -> "InMemory[_Result]":
        return InMemory(function(self.part, *arguments))

    def sum(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        return function(self.part, *arguments)


class Stretch(NamedTuple):
    """Some whole sequences, and where they stand among all."""

    data: Sequences
    labels: Array | None = None  # for each of `data.steps`
    first_step: int = 0
    first_sequence: int = 0


class Stretches(NamedTuple):
    shards: Shards[Stretch]
    lengths: Ints  # of all the sequences
    source: Source | None
    labelled: bool

    @classmethod
    def of(cls, x: Any, labels: Any = None, source: Source | None = None) -> "Stretches":
        """From data in any form. `source` is that of the model that will read it."""
        if isinstance(x, Spread):
            if labels is not None:
                raise InputError("name the column of labels when making the Partitioned table")
            return x.stretches(source)
        data = as_sequences(x, source)
        aligned = None if labels is None else data.align(labels, "labels")
        return cls(InMemory(Stretch(data, aligned)), data.lengths, data.source, labels is not None)


class TableRows(NamedTuple):
    """Some rows of a table."""

    table: Any
    place: Callable[[int], str] | None = None  # where a row came from, in words

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Give an error in a row its place."""
        try:
            yield
        except BadValue as error:
            if self.place is None:
                raise
            kind = ImpossibleEvidence if isinstance(error, ImpossibleEvidence) else InputError
            raise kind(f"{self.place(error.step)}: {error.cause}") from None


class Spread(ABC):
    """A table that is not held in memory."""

    @abstractmethod
    def stretches(self, source: Source | None = None) -> Stretches:
        """Its sequences. Columns that were not chosen are those of `source`."""

    @abstractmethod
    def rows(self) -> tuple[Shards[TableRows], Sequence[str], int]:
        """Its rows, the names of its columns, and its height."""


def rows_of(table: Any) -> tuple[Shards[TableRows], Sequence[Any], int]:
    """`Spread.rows`, for a table in any form."""
    return (
        table.rows()
        if isinstance(table, Spread)
        else (InMemory(TableRows(table)), (frame := Frame(table)).names, frame.height)
    )
