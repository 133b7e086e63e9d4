"""The distinct values in a column of a frame, and each row's code among them; -1 for a blank.

Each library's own hashing is used, so no Python object is made for a cell.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name, distinct_values, is_missing
from sepset.core.objects import is_interval

if TYPE_CHECKING:
    import polars as pl

Factorized: TypeAlias = tuple[list[Any], Array]  # values that cover a column, and each row's index among them

_SAMPLED_ROWS = 1000  # in which a column's values are sought, before the rest is looked up among them
_FEW_ROWS = 6000  # A lookup for each column takes longer to set up than this many take to do.


class PandasColumn(Protocol):
    """The part of a pandas series that is used here."""

    def factorize(self) -> tuple[Array, Array]: ...


def factorize_array(column: Array) -> Factorized:
    """Factorize a NumPy vector."""
    if column.ndim != 1:
        raise InputError(f"a column has one value for each row, and this one has shape {column.shape}")
    values, codes = distinct_values(column)
    filled = np.array([not is_missing(value) for value in values], bool)
    recoding = np.where(filled, np.cumsum(filled) - 1, -1)
    return list(compress(values, filled)), recoding[codes]


def factorize_pandas(column: PandasColumn) -> Factorized:
    """Factorize a pandas series."""
    codes, distinct = column.factorize()
    return with_intervals_spelt(distinct.tolist()), codes


def holds_intervals(column: object) -> bool:
    """Whether it is a pandas series of intervals, or a categorical one of them, as `pandas.cut` makes."""
    dtype = getattr(column, "dtype", None)
    categories = getattr(dtype, "categories", None)
    if categories is not None:
        dtype = getattr(categories, "dtype", None)
    return type(dtype).__name__ == "IntervalDtype"


def with_intervals_spelt(values: list[Any]) -> list[Any]:
    """pandas's `cut` makes intervals, which are named as they print. Other values stay as they are."""
    if values and is_interval(values[0]):
        return [str(interval) for interval in values]
    return values


def factorize_polars(column: "pl.Series") -> Factorized:
    """Factorize a Polars series that holds neither numbers nor lists."""
    import polars as pl

    if column.dtype == pl.Duration:  # It has no text, and is an amount.
        return factorize_array((column.dt.total_microseconds() / 1e6).to_numpy())
    distinct = column.drop_nulls().unique(maintain_order=True)
    text = column if column.dtype == pl.Enum else column.cast(pl.String)
    codes = text.cast(pl.Enum(distinct.cast(pl.String))).to_physical()
    return distinct.to_list(), codes.cast(pl.Int32).fill_null(-1).to_numpy()


def factorize_polars_text(table: "pl.DataFrame", likely: Mapping[Name, Sequence[Name]]) -> dict[Name, Factorized]:
    """Factorize several columns of text in one call, which Polars spreads over its threads.

    Looking a cell up among a few values takes a third of the time of finding them all. So each column is looked up
    among its `likely` values or, if it has none, among those of its first rows. A column that turns out to hold
    others is left out of the result, as is one that is not text.
    """
    import polars as pl

    by_name = {column.name: column for column in table.get_columns()}
    columns = {name: by_name[str(name)] for name in likely if by_name[str(name)].dtype == pl.String}
    if not columns:
        return {}
    # By position, as Polars would take a name such as "^a$" or "*" for a pattern.
    positions = {name: position for position, name in enumerate(by_name)}
    unknown = [positions[str(name)] for name in columns if not likely[name]]
    samples = pl.nth(unknown).head(_SAMPLED_ROWS).drop_nulls().unique(maintain_order=True).implode()
    sampled = table.select(samples).row(0, named=True) if unknown else {}
    candidates = [
        [value for value in likely[name] if isinstance(value, str)] if likely[name] else sampled[str(name)]
        for name in columns
    ]

    if table.height <= _FEW_ROWS:
        all_codes = _looked_up_end_to_end(list(columns.values()), candidates)
    else:
        lookups = [_lookup(pl.nth(positions[str(name)]), each) for name, each in zip(columns, candidates, strict=True)]
        all_codes = [looked_up.to_numpy() for looked_up in table.select(lookups)]

    factorized: dict[Name, Factorized] = {}
    for (name, column), values, codes in zip(columns.items(), candidates, all_codes, strict=True):
        if np.count_nonzero(codes < 0) == column.null_count():
            factorized[name] = (values, codes)
    return factorized


def _lookup(column: "pl.Expr", values: Sequence[str]) -> "pl.Expr":
    """Each cell's index among `values`, or -1."""
    import polars as pl

    return column.cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int16).fill_null(-1)


def _looked_up_end_to_end(columns: Sequence["pl.Series"], candidates: Sequence[Sequence[str]]) -> list[Array]:
    """What `_lookup` gives for each column, by one lookup of all the cells among all the values."""
    import polars as pl

    every_value = dict.fromkeys(chain.from_iterable(candidates))
    numbers = dict(zip(every_value, range(len(every_value)), strict=True))
    cells = pl.concat(columns).cast(pl.Enum(list(numbers)), strict=False).to_physical()
    if cells.has_nulls():
        cells = cells.cast(pl.Int32).fill_null(-1)
    recoding = np.full(len(numbers) + 1, -1, np.int16)
    all_codes = []
    for values, shared_codes in zip(candidates, cells.to_numpy().reshape(len(columns), -1), strict=True):
        for code, value in enumerate(values):
            recoding[numbers[value]] = code
        all_codes.append(recoding.take(shared_codes))
        for value in values:
            recoding[numbers[value]] = -1
    return all_codes
