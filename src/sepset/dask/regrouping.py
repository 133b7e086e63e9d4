"""Putting each sequence's rows together, wherever they lie.

The keys are sorted, as `Sequences.from_table` sorts them, and dealt in runs. So shard after shard, the steps come in
the order that they would have in memory, however the table was partitioned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Ints
from sepset.core.frames import Frame
from sepset.core.sequences import Sequences, Source
from sepset.core.shards import Stretch

ORIGIN, SHARD, ROWS = "\0origin", "\0shard", "\0rows"
_ROW_BITS = 40
SHARD_ROWS = 2_500_000


@dataclass(frozen=True)
class Places:
    """Where each row came from."""

    files: Sequence[str]  # for each part
    origins: Array

    def __call__(self, row: int) -> str:
        part, within = divmod(int(self.origins[row]), 1 << _ROW_BITS)
        return f"{self.files[part]}, row {within}"


def load(part: Any, number: int, columns: Sequence[str]) -> pl.DataFrame:
    """A part of a folder or of a Dask frame, with where each row came from."""
    frame = (
        part.read(columns) if hasattr(part, "first_row") else pl.from_pandas(part.rename(columns=str)[list(columns)])
    )
    first = (number << _ROW_BITS) + getattr(part, "first_row", 0)
    plain = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    return plain.with_columns(pl.int_range(first, first + len(frame)).alias(ORIGIN))


def count_keys(part: Any, number: int, by: Sequence[str]) -> pl.DataFrame:
    return (
        load(part, number, by).group_by(by).len(ROWS)
        if by
        else pl.DataFrame({ROWS: [getattr(part, "rows", None) or len(part)]})
    )


def deal(counts: list[pl.DataFrame], by: Sequence[str], threads: int) -> list[pl.DataFrame]:
    """For each part, the shard of each of its keys."""
    if not by:
        return [pl.DataFrame({SHARD: [0] * bool(each[ROWS][0])}) for each in counts]
    keys = pl.concat(counts, how="vertical_relaxed").group_by(by).agg(pl.col(ROWS).cast(pl.Int64).sum()).sort(by)
    total = int(keys[ROWS].sum())
    shards = -(-total // (SHARD_ROWS * threads)) * threads
    keys = keys.with_columns(
        ((pl.col(ROWS).cum_sum() - pl.col(ROWS)) * shards // max(total, 1)).rank("dense").alias(SHARD) - 1
    )
    kinds = keys.select(by).schema
    return [each.select(by).cast(kinds).join(keys.drop(ROWS), by, nulls_equal=True) for each in counts]


def split(part: Any, number: int, columns: Sequence[str], shards: pl.DataFrame) -> list[pl.DataFrame]:
    """A part's rows for each of its shards, in their order."""
    frame, by = load(part, number, columns), shards.columns[:-1]
    if shards[SHARD].n_unique() == 1:
        return [frame]
    frame = frame.cast(shards.select(by).schema).join(shards, by, nulls_equal=True, maintain_order="left")
    return [own for _, own in sorted(frame.partition_by(SHARD, as_dict=True, include_key=False).items())]


def _column(frame: Frame, name: Any, text: bool) -> Array:
    if not text:
        return frame[name]
    values, codes = frame.factorized(name)  # One string for each value, and not for each cell.
    return np.take(np.array([*values, None], object), codes)


def as_sequences(frame: pl.DataFrame, source: Source, files: Sequence[str]) -> Sequences:
    own, used = Frame(frame), {*source.columns, *source.by, *([] if source.order is None else [source.order])}
    table = {name: _column(own, name, frame[str(name)].dtype == pl.String) for name in used}
    places = Places(files, frame[ORIGIN].to_numpy())
    return Sequences.from_table(
        table, source.columns, by=source.by, order=source.order, step=source.step, ties=source.ties, lines=places
    )


def as_stretch(source: Source, labels: str | None, files: Sequence[str], *pieces: pl.DataFrame) -> Stretch:
    """With no more kept for each step than its values and where it came from."""
    frame = pl.concat(pieces, how="vertical_relaxed")
    data = as_sequences(frame, source, files)
    origins = _origins(data, frame[ORIGIN].to_numpy())
    known = (
        None
        if labels is None
        else data.align(_column(Frame(frame), labels, frame[labels].dtype == pl.String), "labels")
    )
    return Stretch(data.slimmed(Places(files, origins)), known)


def _origins(data: Sequences, by_row: Ints) -> Ints:
    """A step that was filled in has no row, and no value to be wrong."""
    found = np.zeros(len(data.steps), np.int64)
    found[data.like(np.arange(len(found))).values] = by_row
    return found
