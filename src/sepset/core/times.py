"""Turning a column of times into something that sorts in time order: numbers, or NumPy dates.

A spelling is a `strptime` format. A column is read in every spelling that fits all of it, and is refused if two of
those would sort it differently.
"""

import re
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import BadValue, InputError
from sepset.core.spacing import fractional_years

if TYPE_CHECKING:
    import polars as pl


class _Spelling(NamedTuple):
    """A way to write a date."""

    pattern: str
    prefix: str = ""  # what is put before a month or a time of day, to make it a whole date


_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    *(f"%d{mark}%m{mark}{year}" for mark, year in product("/.-", ("%Y", "%y"))),
    *(f"%m{mark}%d{mark}{year}" for mark, year in product("/-", ("%Y", "%y"))),
    *(f"%y{mark}%m{mark}%d" for mark in "/.-"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d%B%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
]
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%y", "%B-%Y"]
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f %#z"]

_DAY_SPELLINGS = [_Spelling(day) for day in _DAYS]
_MOMENT_SPELLINGS = [
    *(_Spelling(f"{day} {clock}") for day, clock in product(_DAYS, _CLOCKS)),
    _Spelling("%d/%B/%Y:%H:%M:%S %#z"),  # a web server's log
    _Spelling("%a %B %d %H:%M:%S %Y"),  # the `date` command
]
_PARTIAL_SPELLINGS = [
    *(_Spelling(f"%d {month}", prefix="1 ") for month in _MONTHS),
    *(_Spelling(f"%Y-%m-%d {clock}", prefix="2000-01-01 ") for clock in _CLOCKS),
]
_LONGEST_DATE = 48  # characters

# Small variations, and how the spellings above have them.
_VARIATIONS = {
    r"(\d)T(\d)": "$1 $2",
    r" UTC$": "Z",
    r" UTC (\d{4})$": " $1",
    r"(\d)h(\d\d)$": "$1:$2",
    r"上午 ?(.+)$": "$1 AM",
    r"下午 ?(.+)$": "$1 PM",
}

_YEAR = "((?:19|20)[0-9]{2})"
_MONTH = "(0?[1-9]|1[0-2])"
_TWO_DIGIT_MONTH = "(0[1-9]|1[0-2])"
_TWO_DIGIT_DAY = "(0[1-9]|[12][0-9]|3[01])"
# These would pass for numbers or counters, and sort wrongly. Each holds only if all of a column fits it.
_DISGUISES = {
    rf"^{_TWO_DIGIT_DAY}{_TWO_DIGIT_DAY}{_YEAR}$": "$1/$2/$3",
    rf"^{_TWO_DIGIT_MONTH}{_YEAR}$": "$1/$2",
    rf"^{_MONTH}\.{_YEAR}$": "$1/$2",
    rf"^{_YEAR}\.{_MONTH}$": "$1/$2",
    rf"^([QT][1-4])[ /-]?{_YEAR}$": "$2-$1",
}
_YEAR_FIRST_DIGITS = rf"^{_YEAR}{_TWO_DIGIT_MONTH}\d\d$"  # 20120112 sorts rightly as a number.
_FIRST_CELLS = 20  # on which a pattern is tried before the whole column

# A number between words, perhaps after a year: "week 9", "2024-Q1".
_COUNTER = r"^(\D*)(?:(\d{4})(\D+))?(\d{1,9})(\D*)$"


def as_times(values: Array, column: object) -> Array:
    """`values` as numbers or dates, with none missing. `column` is their name, for messages.

    Text may be numbers, dates in the usual spellings, or one word with a counter ("week 9", "week 10"). Sorting any
    other text would be a guess, and is refused.
    """
    if values.dtype.kind in "OU":
        values = _times_from_text(values, column)
    if values.dtype.kind in "fmM":
        _refuse_blanks(np.isnan(values), column)
    return values


def _refuse_blanks(is_blank: Array, column: object) -> None:
    if is_blank.any():
        raise BadValue(int(np.argmax(is_blank)), f"column {column!r} is blank, so the row has no place in the order")


def _times_from_text(values: Array, column: object) -> Array:
    import polars as pl

    text = pl.Series([None if value is None else str(value) for value in values.tolist()], dtype=pl.String)
    text = undisguised(text.str.strip_chars())
    _refuse_blanks(text.is_null().to_numpy(), column)
    for number_type in (pl.Int64, pl.Float64):
        numbers = text.cast(number_type, strict=False)
        if not numbers.has_nulls():
            return numbers.to_numpy()
    readings = date_readings(text)
    if readings:
        _refuse_ambiguous_order(readings, text, column)
        return readings[0]
    counters = _counters(text)
    if counters is not None:
        return counters
    row = _odd_one_out(text)
    raise BadValue(
        row,
        f"column {column!r} cannot set the order: it must hold numbers, or dates all in one spelling that is known "
        f"(such as 2024-01-31), and has {text[row]!r}",
    )


def _refuse_ambiguous_order(readings: list[Array], text: "pl.Series", column: object) -> None:
    order = np.argsort(readings[0], kind="stable")
    for other in readings[1:]:
        if not np.array_equal(order, np.argsort(other, kind="stable")):
            example = text[int(np.argmax(readings[0] != other))]
            raise InputError(
                f"in column {column!r}, day, month and year cannot be told apart (as in {example!r}), and the order "
                "of the rows depends on it. Write the dates as in 2024-01-31"
            )


def _counters(text: "pl.Series") -> Array | None:
    """The numbers in cells such as "week 9", or the fractional years in "2024-Q3"; None unless the words all agree."""
    prefix, year, middle, number, suffix = text.str.extract_groups(_COUNTER).struct.unnest().get_columns()
    if number.has_nulls() or any(words.n_unique() != 1 for words in (prefix, middle, suffix)):
        return None
    periods = number.cast(int).to_numpy()
    if year.has_nulls():
        return periods
    return fractional_years(year.cast(int).to_numpy(), periods)


def _odd_one_out(text: "pl.Series") -> int:
    """The first row whose pattern of digits, letters and marks is not the commonest; else the first of all."""
    shapes = text.str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a")
    commonest = shapes.mode().sort()[0]
    return int((shapes != commonest).arg_max() or 0)


def undisguised(text: "pl.Series") -> "pl.Series":
    """A column of text, with 31012024, 01.2024, 2024.1 and Q1 2024 in spellings that say what they are."""
    for pattern, replacement in _DISGUISES.items():
        if text.head(_FIRST_CELLS).str.contains(pattern).all() and text.str.contains(pattern).all():
            if text.str.contains(_YEAR_FIRST_DIGITS).all():
                return text
            return text.str.replace(pattern, replacement)
    return text


def date_readings(text: "pl.Series") -> list[Array]:
    """A column of text as dates, once for each usual spelling that fits all of it."""
    if not _may_be_dates(text):
        return []
    for pattern, replacement in _VARIATIONS.items():
        if text.str.contains(pattern).any():
            text = text.str.replace(pattern, replacement)
    first = text.drop_nulls().head(1)
    whole_spellings = _MOMENT_SPELLINGS if ":" in first[0] else _DAY_SPELLINGS
    readings: list[Array] = []
    for spelling in whole_spellings + _PARTIAL_SPELLINGS:
        if _read_dates(first, spelling) is None:  # One cell rules out most spellings, at little cost.
            continue
        dates = _read_dates(text, spelling)
        if dates is None:
            continue
        # Nearly any 31/01/24 could be in 2031. That is in doubt only where it makes the dates lie far closer.
        if spelling.pattern.startswith("%y") and any(3 * _span(dates) >= _span(other) for other in readings):
            continue
        readings.append(dates)
    return readings


def _may_be_dates(text: "pl.Series") -> bool:
    """Whether the first filled cell is short and has a digit."""
    first = text.drop_nulls().head(1)
    return len(first) == 1 and len(first[0]) <= _LONGEST_DATE and re.search(r"\d", first[0]) is not None


def _read_dates(text: "pl.Series", spelling: _Spelling) -> Array | None:
    """The cells as dates, with NaT for blanks; None unless all fit the spelling."""
    import polars as pl

    dates = (spelling.prefix + text).str.to_datetime(spelling.pattern, strict=False, time_unit="us")
    if dates.null_count() > text.null_count():
        return None
    if not (dates.dt.year() >= 1000).all():  # %Y would take the 12 of 01/02/12 for a year.
        return None
    if "%y" in spelling.pattern:
        dates = _in_one_run_of_years(dates)
    return dates.cast(pl.Datetime("us")).to_numpy()


def _span(dates: Array) -> int:
    """The microseconds from the earliest date to the latest."""
    microseconds = dates[~np.isnat(dates)].astype(np.int64)
    return int(np.ptp(microseconds))


def _in_one_run_of_years(dates: "pl.Series") -> "pl.Series":
    """Dates whose years had two digits, with the century broken at their widest gap and not between 69 and 70."""
    years = dates.dt.year()
    distinct = years.drop_nulls().unique().sort().to_numpy()
    gaps = np.diff(distinct, append=distinct[0] + 100)
    last_year = distinct[gaps.argmax()]
    is_too_late = (years > last_year).fill_null(False)
    return dates.dt.offset_by("-100y").zip_with(is_too_late, dates)
