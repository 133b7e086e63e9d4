"""Turning a column of times into something that sorts in time order: numbers, or NumPy dates."""

import re
from itertools import product
from typing import Any

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import BadValue, InputError

_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")]
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    *_DAY_FIRST,
    *_MONTH_FIRST,
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d%B%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
]
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f %#z"]
_SPELLINGS = [*_DAYS, *(f"{day} {clock}" for day, clock in product(_DAYS, _CLOCKS))]
# Months and times of day are parsed with the rest of a date put in front.
_PARTIAL = [("1 ", f"%d {month}") for month in ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%y", "%B-%Y")]
_PARTIAL += [("2000-01-01 ", f"%Y-%m-%d {clock}") for clock in _CLOCKS]


def date_readings(text: Any) -> list[Array]:
    """A Polars series of text as dates, once for each usual spelling that fits all of it."""
    import polars as pl

    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" UTC$", "Z")

    def read(values: Any, prefix: str, spelling: str) -> Any:
        dates = (prefix + values).str.to_datetime(spelling, strict=False, time_unit="us")
        # %Y would take the 12 of 01/02/12 for a year.
        fits = dates.null_count() == values.null_count() and (dates.dt.year() >= 1000).all()
        return dates if fits else None

    first = text.drop_nulls().head(1)
    if not len(first) or not re.search(r"\d", first[0]) or len(first[0]) > 48:
        return []
    spellings = [("", each) for each in _SPELLINGS if (":" in each) == (":" in first[0])] + _PARTIAL
    readings = (read(text, *each) for each in spellings if read(first, *each) is not None)
    return [dates.cast(pl.Datetime("us")).to_numpy() for dates in readings if dates is not None]


def as_times(values: Array, column: object) -> Array:
    """`values` as numbers or dates. Text may be numbers, dates in the usual spellings, or one word with a
    counter ("week 9", "week 10"). Sorting any other text would be a guess, and is refused."""
    if values.dtype.kind in "OU":
        values = _from_objects(values, column)
    if values.dtype.kind in "fmM" and (blank := np.isnan(values)).any():
        raise BadValue(int(np.argmax(blank)), f"column {column!r} is blank, so the row has no place in the order")
    return values


def _from_objects(values: Array, column: object) -> Array:
    import polars as pl

    text = pl.Series([None if value is None else str(value) for value in values.tolist()], dtype=pl.String)
    text = text.str.strip_chars()
    if text.null_count():
        return np.where(text.is_null().to_numpy(), np.nan, 0.0)
    for kind in (pl.Int64, pl.Float64):
        if not (numbers := text.cast(kind, strict=False)).null_count():
            return numbers.to_numpy()
    if readings := date_readings(text):
        return _unambiguous(readings, text, column)
    counters = text.str.extract_groups(r"^(\D*)(?:(\d{4})(\D+))?(\d{1,9})(\D*)$").struct.unnest()
    prefix, year, middle, number, suffix = counters.get_columns()
    if not number.null_count() and all(part.n_unique() == 1 for part in (prefix, middle, suffix)):
        return (year.cast(pl.Int64).fill_null(0) * 10**9 + number.cast(pl.Int64)).to_numpy()
    shapes = text.str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a")
    row = int((shapes != shapes.mode().sort()[0]).arg_max() or 0)
    raise BadValue(
        row,
        f"column {column!r} cannot set the order: it must hold numbers, or dates all spelt one way "
        f"(such as 2024-01-31), and has {text[row]!r}",
    )


def _unambiguous(readings: list[Array], text: Any, column: object) -> Array:
    order = np.argsort(readings[0], kind="stable")
    for other in readings[1:]:
        if not np.array_equal(order, np.argsort(other, kind="stable")):
            example = text[int(np.argmax(readings[0] != other))]
            raise InputError(
                f"in column {column!r}, day and month cannot be told apart (as in {example!r}), and the order "
                "of the rows depends on it. Write the dates as year-month-day"
            )
    return readings[0]
