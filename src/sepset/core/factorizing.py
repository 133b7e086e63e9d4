"""The distinct values in a column of a frame, and each row's code among them; -1 for a blank.

Each library's own hashing is used, so no Python object is made for a cell, unless the table is very small.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, count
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
_FEW_CELLS = 3000  # Python looks up this many before Polars has set up one lookup.


class PandasColumn(Protocol):
    """The part of a pandas series that is used here."""

    @property
    def dtype(self) -> object: ...

    @property
    def array(self) -> "PandasColumn": ...

    def factorize(self) -> tuple[Array, Array]: ...


def factorize_array(column: Array) -> Factorized:
    """Factorize a NumPy vector."""
    if column.ndim != 1:
        raise InputError(f"a column has one value for each row, and this one has shape {column.shape}")
    values, codes = distinct_values(column)
    if column.dtype.kind in "biuf" and values and not is_missing(values[-1]):  # NaN would have been sorted last.
        return values, codes
    filled = [not is_missing(value) for value in values]
    if all(filled):
        return values, codes
    recoding = np.where(filled, np.cumsum(filled) - 1, -1)
    return list(compress(values, filled)), recoding[codes]


def factorize_pandas(column: PandasColumn) -> Factorized:
    """Factorize a pandas series."""
    if str(column.dtype) in ("str", "category"):
        column = column.array  # It does the same, without making an index of the values.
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
    columns = {name: by_name[str(name)] for name in likely}
    textual = (pl.String, pl.Enum, pl.Categorical) if table.height <= _FEW_ROWS else pl.String
    columns = {name: column for name, column in columns.items() if isinstance(column.dtype, textual)}
    if not columns or not table.height:
        return {}
    if table.height * len(columns) <= _FEW_CELLS:
        return {name: _factorize_list(column.to_list()) for name, column in columns.items()}
    if table.height <= _FEW_ROWS:
        return _factorize_end_to_end({name: column.cast(pl.String) for name, column in columns.items()}, likely)

    # By position, as Polars would take a name such as "^a$" or "*" for a pattern.
    positions = {name: position for position, name in enumerate(by_name)}
    unknown = [positions[str(name)] for name in columns if not likely[name]]
    samples = pl.nth(unknown).head(_SAMPLED_ROWS).drop_nulls().unique(maintain_order=True).implode()
    sampled = table.select(samples).row(0, named=True) if unknown else {}

    candidates = {name: _text_among(likely[name]) if likely[name] else sampled[str(name)] for name in columns}
    lookups = []
    for name in columns:
        as_enum = pl.nth(positions[str(name)]).cast(pl.Enum(candidates[name]), strict=False)
        lookups.append(as_enum.to_physical().cast(pl.Int16).fill_null(-1))

    factorized: dict[Name, Factorized] = {}
    for (name, column), looked_up in zip(columns.items(), table.select(lookups), strict=True):
        codes = looked_up.to_numpy()
        if np.count_nonzero(codes < 0) == column.null_count():
            factorized[name] = (candidates[name], codes)
    return factorized


def _text_among(values: Iterable[object]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _factorize_list(cells: list[str | None]) -> Factorized:
    code_of: dict[str | None, int] = defaultdict(count().__next__, {None: -1})
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int16, len(cells))
    return list(code_of)[1:], codes


def _factorize_end_to_end(
    columns: Mapping[Name, "pl.Series"], likely: Mapping[Name, Sequence[Name]]
) -> dict[Name, Factorized]:
    """Factorize short columns by one lookup of all their cells. It waits for none of Polars's threads."""
    import polars as pl

    values = _text_among(chain.from_iterable(likely[name] for name in columns))
    samples = [column.slice(0, _SAMPLED_ROWS) for name, column in columns.items() if not likely[name]]
    if samples:
        values += _text_among(pl.concat(samples).unique(maintain_order=True).to_list())
    values = list(dict.fromkeys(values))
    cells = pl.concat(columns.values())
    looked_up = cells.cast(pl.Enum(values), strict=False)
    if looked_up.null_count() > cells.null_count():
        values = _text_among(cells.unique(maintain_order=True).to_list())
        looked_up = cells.cast(pl.Enum(values))
    shared_codes = looked_up.to_physical().to_numpy()
    if looked_up.has_nulls():  # They have become NaN.
        shared_codes = np.fmin(shared_codes, len(values), dtype=float)

    factorized: dict[Name, Factorized] = {}
    recoding = np.full(len(values) + 1, -1, np.int16)
    for name, codes in zip(columns, shared_codes.astype(np.intp).reshape(len(columns), -1), strict=True):
        is_used = np.zeros(len(values) + 1, bool)
        is_used[codes] = True
        (used,) = is_used[:-1].nonzero()
        recoding[used] = np.arange(len(used))
        factorized[name] = ([values[code] for code in used.tolist()], recoding.take(codes))
    return factorized
