"""What is asked of a file of sequences, and what comes back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from sepset.core.arrays import Array
from sepset.core.names import Name
from sepset.core.sequences import Sequences, Source

NUMBERS, NAMES = "gaussian", "categorical"  # what the cells alone make a column


@dataclass(frozen=True)
class ColumnSelection:
    """Which columns to take, and how."""

    columns: Sequence[str] = ()
    by: Sequence[str] = ()
    order: str | None = None
    step: float | timedelta | None = None
    ties: str = "error"
    labels: str | None = None
    covariates: Sequence[str] = ()  # numbers, taken after the columns
    lines: bool = False  # each line is a sequence
    # The kind of emission: one for all columns, one for each, or by name. All but NAMES are read as numbers.
    kinds: Sequence[str] | Mapping[str, str] = ()
    symbols: Collection[Name] = ()  # names that are never a mark for a blank
    width: int | None = None  # how many columns the model takes
    single: bool = False  # whether there must be one column, of names
    source: Source | None = None  # the columns that the model was learned from: the defaults


@dataclass(frozen=True)
class Series:
    """Sequences, and the rows that they were read from."""

    data: Sequences
    rows: Callable[[], pl.DataFrame]  # the input's own columns, a row for each of `data.values`
    kinds: list[str]  # of each column
    labels: Array | None = None
    notes: list[str] = field(default_factory=list)
    timeline: str | None = None  # a column of `rows` that dates the steps
