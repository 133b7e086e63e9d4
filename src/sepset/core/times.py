"""Turning a column of times into something that sorts in time order: numbers, or NumPy dates."""

import re
from itertools import product
from typing import Any

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import BadValue, InputError
from sepset.core.spacing import fractional_years

_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")]
_YEAR_FIRST = [f"%y{mark}%m{mark}%d" for mark in "/.-"]
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    *_DAY_FIRST,
    *_MONTH_FIRST,
    *_YEAR_FIRST,
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d%B%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
]
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f %#z"]
_SPELLINGS = [*_DAYS, *(f"{day} {clock}" for day, clock in product(_DAYS, _CLOCKS))]
_SPELLINGS += ["%d/%B/%Y:%H:%M:%S %#z", "%a %B %d %H:%M:%S %Y"]  # a web server's, and those of `date`
# Months and times of day are parsed with the rest of a date put in front.
_PARTIAL = [("1 ", f"%d {month}") for month in ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%y", "%B-%Y")]
_PARTIAL += [("2000-01-01 ", f"%Y-%m-%d {clock}") for clock in _CLOCKS]


_YEAR, _MONTH = "((?:19|20)[0-9]{2})", "(0?[1-9]|1[0-2])"
_REWRITTEN = {
    r"(\d)T(\d)": "$1 $2",
    r" UTC$": "Z",
    r" UTC (\d{4})$": " $1",
    r"(\d)h(\d\d)$": "$1:$2",
    r"上午 ?(.+)$": "$1 AM",
    r"下午 ?(.+)$": "$1 PM",
}
# These would pass for numbers or counters, and sort wrongly. Each holds only if all of a column fits it.
_DISGUISED = {
    rf"^(0[1-9]|[12][0-9]|3[01])(0[1-9]|[12][0-9]|3[01]){_YEAR}$": "$1/$2/$3",
    rf"^(0[1-9]|1[0-2]){_YEAR}$": "$1/$2",
    rf"^{_MONTH}\.{_YEAR}$": "$1/$2",
    rf"^{_YEAR}\.{_MONTH}$": "$1/$2",
    rf"^([QT][1-4])[ /-]?{_YEAR}$": "$2-$1",
}


def undisguised(text: Any) -> Any:
    """A Polars series of text, with 31012024, 01.2024, 2024.1 and Q1 2024 in spellings that say what they are."""
    for pattern, spelling in _DISGUISED.items():
        if text.head(20).str.contains(pattern).all() and text.str.contains(pattern).all():
            return (
                text
                if text.str.contains(rf"^{_YEAR}(0[1-9]|1[0-2])\d\d$").all()
                else text.str.replace(pattern, spelling)
            )
    return text


def date_readings(text: Any) -> list[Array]:
    """A Polars series of text as dates, once for each usual spelling that fits all of it."""
    import polars as pl

    def read(values: Any, prefix: str, spelling: str) -> Any:
        dates = (prefix + values).str.to_datetime(spelling, strict=False, time_unit="us")
        # %Y would take the 12 of 01/02/12 for a year.
        if dates.null_count() > values.null_count() or not (dates.dt.year() >= 1000).all():
            return None
        return (_in_one_run(dates) if "%y" in spelling else dates).cast(pl.Datetime("us"))

    first = text.drop_nulls().head(1)
    if not len(first) or not re.search(r"\d", first[0]) or len(first[0]) > 48:
        return []
    for pattern, spelling in _REWRITTEN.items():
        text = text.str.replace(pattern, spelling) if text.str.contains(pattern).any() else text
    first = text.drop_nulls().head(1)
    spellings = [("", each) for each in _SPELLINGS if (":" in each) == (":" in first[0])] + _PARTIAL
    readings: list[Any] = []
    for prefix, spelling in spellings:
        if read(first, prefix, spelling) is None or (dates := read(text, prefix, spelling)) is None:
            continue
        # Nearly any 31/01/24 could be in 2031. That is in doubt only where it makes the dates lie far closer.
        if not (spelling.startswith("%y") and any(3 * _span(dates) >= _span(other) for other in readings)):
            readings.append(dates)
    return [dates.to_numpy() for dates in readings]


def _span(dates: Any) -> Any:
    return dates.max() - dates.min()


def _in_one_run(dates: Any) -> Any:
    """Years of two digits, with the century broken at their widest gap and not between 69 and 70."""
    years = dates.dt.year().drop_nulls().unique().sort().to_numpy()
    gaps = np.diff(years, append=years[0] + 100)
    return dates.dt.offset_by("-100y").zip_with((dates.dt.year() > years[gaps.argmax()]).fill_null(False), dates)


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
    text = undisguised(text.str.strip_chars())
    if text.null_count():
        return np.where(text.is_null().to_numpy(), np.nan, 0.0)
    for kind in (pl.Int64, pl.Float64):
        if not (numbers := text.cast(kind, strict=False)).null_count():
            return np.asarray(numbers.to_numpy())
    if readings := date_readings(text):
        return _unambiguous(readings, text, column)
    counters = text.str.extract_groups(r"^(\D*)(?:(\d{4})(\D+))?(\d{1,9})(\D*)$").struct.unnest()
    prefix, year, middle, number, suffix = counters.get_columns()
    if not number.null_count() and all(part.n_unique() == 1 for part in (prefix, middle, suffix)):
        periods = np.asarray(number.cast(pl.Int64).to_numpy())
        return periods if year.has_nulls() else fractional_years(year.cast(pl.Int64).to_numpy(), periods)
    shapes = text.str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a")
    row = int((shapes != shapes.mode().sort()[0]).arg_max() or 0)
    raise BadValue(
        row,
        f"column {column!r} cannot set the order: it must hold numbers, or dates all in one spelling that is known "
        f"(such as 2024-01-31), and has {text[row]!r}",
    )


def _unambiguous(readings: list[Array], text: Any, column: object) -> Array:
    order = np.argsort(readings[0], kind="stable")
    for other in readings[1:]:
        if not np.array_equal(order, np.argsort(other, kind="stable")):
            example = text[int(np.argmax(readings[0] != other))]
            raise InputError(
                f"in column {column!r}, day, month and year cannot be told apart (as in {example!r}), and the order "
                "of the rows depends on it. Write the dates as in 2024-01-31"
            )
    return readings[0]
