"""A decoded path as rows beside those of the file that it came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.names import Name
from sepset.formats.series.selection import Series
from sepset.formats.tables.writer import beside
from sepset.models.hmm.results import Path

_MOST_STATES = 20  # With more, only the chosen state's probability gets a column.


def _named(title: str, names: Sequence[Name], indices: Ints) -> pl.Series:
    whole = all(isinstance(name, int) for name in names)
    return (pl.Series(title, names) if whole else pl.Series(title, map(str, names), pl.Categorical)).gather(indices)


def steps(path: Path, series: Series) -> pl.DataFrame:
    """The input's rows, each with its state and P(state | all the data)."""
    states, chosen = path.model.states, path.data.like(path.indices).values
    gamma = path.model.smooth(path.data, unknown="missing").values
    added = [_named("state", states, chosen)]
    if len(states) <= _MOST_STATES:
        added += [pl.Series(f"p_{state}", gamma[:, k]) for k, state in enumerate(states)]
    else:
        added.append(pl.Series("p_state", gamma[np.arange(len(gamma)), chosen]))
    return beside(series.rows(), added)


def stays(path: Path, series: Series) -> pl.DataFrame:
    """Each stay in a state. Its start and end are the file's own times, or else steps counted from 0."""
    data, (first, last) = path.data, path.runs()
    frame: pl.DataFrame = path.segments()
    if series.timeline is not None:
        times = series.rows()[series.timeline]
        row_of = data.align(np.arange(len(times)), "rows")
        frame = frame.with_columns(start=times.gather(row_of[first]), end=times.gather(row_of[last]))
    by, frame = data.source.by if data.source else (), frame.with_columns(steps=last - first + 1)
    return (
        frame.rename({"sequence": str(by[0])}, strict=False) if len(by) == 1 and by[0] not in frame.columns else frame
    )


def alternatives(paths: Sequence[Path], prefix: str) -> list[pl.Series]:
    """A column for each of several paths."""
    return [
        _named(f"{prefix}_{n}", each.model.states, each.data.like(each.indices).values)
        for n, each in enumerate(paths, 1)
    ]
