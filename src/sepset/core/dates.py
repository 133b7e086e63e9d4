"""Dates in text, in any order of day, month and year, with months in figures or in words.

A cell is cut into its day and its time of day. Polars reads the days, in each order of their fields, and Babel knows
the months of each language. A *reading* is a column's dates under one order, with NaT where a cell does not fit.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import polars as pl

from sepset.core.arrays import Array

# What Polars is given for each order of the fields. A month in words has become a number with an M before it.
_PATTERNS = {
    "ymd": ("%Y %m %d", "%Y M%m %d", "%Y %m", "%Y M%m"),
    "dmy": ("%d %m %Y", "%d %m %y", "%d M%m %Y", "%d M%m %y", "%m %Y", "M%m %Y", "M%m %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "M%m %d %Y", "M%m %d %y"),
}
_LESS_LIKELY_PATTERNS = {"ymd": ("%y %m %d", "%y M%m"), "dmy": ("%d M%m",), "mdy": ("M%m %d",)}
FIELD_ORDERS = tuple(_PATTERNS)

_LANGUAGES = (
    *("en", "de", "fr", "es", "pt", "it", "nl", "sv", "da", "nb", "fi", "pl", "cs", "sk", "hu", "ro", "tr", "ru"),
    *("uk", "bg", "el", "hr", "sl", "sr", "lt", "lv", "et", "ca", "id", "ms", "de_AT"),
)
_MOST_WORDS = 40  # in a column of dates: months, weekdays and a few that join them
_FEWEST_MONTHS = 3  # that show a language other than English
_LONGEST_DATE = 64  # characters
_FAR_CLOSER = 3  # times shorter, in the span of the dates
_EARLIEST_YEAR = 1000
_ANY_LEAP_YEAR = 2000  # for dates that give no year
_ANY_DAY = "2000 1 1"  # for times of day that give no date

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?")
_CLOCK = (
    r"(?i)(?:^|[ T:_,日])(?<before>上午|下午|午前|午後|오전|오후)? ?"
    r"(?<hour>[01]?\d|2[0-4])[:h时時](?<minute>[0-5]\d)(?:[:分](?<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?<after>[ap]\.? ?m\b\.?)? ?(?:Z|(?:UTC|GMT)?(?<zone_hours>[-+]\d\d):?(?<zone_minutes>\d\d)?)?"
    r"(?: ?- .*|/\d{4}-.*)?"  # Of a span of time, the start is taken.
)
_FIELD = r"\d+|\p{L}[\p{L}\p{M}]*"
_MONTH_IN_FIGURES = r"^\d+(?:[-/]|[年년] ?|M)\d+[月월]?$"


def date_readings(text: pl.Series, field_order: str | None = None) -> list[Array]:
    """The readings that fit the most cells of a column, and at least one; or only those in `field_order`."""
    text = text.set((text.str.len_chars() > _LONGEST_DATE).fill_null(False), None)
    filled = text.drop_nulls()
    if filled.is_empty():
        return []
    if _ISO.fullmatch(filled[0]):  # The commonest case takes one pass.
        dates = text.str.to_datetime(strict=False, time_unit="us")
        if dates.null_count() == text.null_count() and not filled.str.contains(r"[Z+]|:\d\d-").any():
            return [dates.to_numpy()]
    days = text.str.replace(_CLOCK, " ").str.strip_chars()
    distinct = days.drop_nulls().unique()
    day_of_row = days.cast(pl.Enum(distinct)).to_physical()
    readings = _day_readings(_as_figures(distinct), field_order)
    if not readings:
        return []
    # With no date, 23:45-00:00 is a span of time, and has no zone.
    times_of_day = _times_of_day(text.str.replace(r"^(\d\d?:\d\d)-\d\d?:\d\d$", "$1"))
    return [days.gather(day_of_row).to_numpy().astype("datetime64[us]") + times_of_day for days in readings]


def certain_dates(text: pl.Series, field_order: str | None = None) -> pl.Series | None:
    """A column as dates, if nothing is guessed or lost by that: each has a day, a month and a year, and no zone."""
    days = text.str.replace(_CLOCK, " ")
    is_whole = days.str.count_matches(r"\d+|\p{L}{3,}") >= 3
    has_more = text.str.contains(r":\d\d(\.\d+)? ?(Z|[-+]\d|[A-Z]{3}|- )|\.\d{7}")
    if not is_whole.all() or has_more.any():
        return None
    readings = date_readings(text, field_order)
    if not readings or any(not np.array_equal(readings[0], other, equal_nan=True) for other in readings):
        return None
    dates = pl.Series(readings[0])
    if dates.null_count() > text.null_count():
        return None
    return dates.dt.date() if days.equals(text) else dates


def _times_of_day(text: pl.Series) -> Array:
    """Each cell's time since midnight, in universal time if it names its zone; 0 for a cell that gives none."""
    half = pl.coalesce("after", "before")
    hours = pl.col("hour").cast(pl.Int64)
    hours_of_half = hours % 12 + 12 * half.str.contains("(?i)^p|下午|午後|오후").cast(pl.Int64)
    minutes = 60 * pl.coalesce(hours_of_half, hours) + pl.col("minute").cast(pl.Int64)
    zone_sign = pl.when(pl.col("zone_hours").str.starts_with("-")).then(-1).otherwise(1)
    zone = 60 * pl.col("zone_hours").cast(pl.Int64) + zone_sign * pl.col("zone_minutes").cast(pl.Int64).fill_null(0)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0) + 60 * (minutes - zone.fill_null(0))
    clocks = text.str.extract_groups(_CLOCK).struct.unnest()
    microseconds = clocks.select((1e6 * seconds).round().cast(pl.Int64).fill_null(0)).to_series()
    return microseconds.to_numpy().astype("timedelta64[us]")


def _as_figures(days: pl.Series) -> pl.Series:
    """Each day as its fields with spaces between, such as "5 M2 2024". Other words and marks are dropped."""
    days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    fields = days.str.to_lowercase().str.extract_all(_FIELD)
    words = fields.explode().drop_nulls().unique()
    words = words.filter(~words.str.contains(r"\d"))
    if len(words) > _MOST_WORDS:
        return days.clear(len(days))
    months = month_numbers(words)
    spelt = {word: f"M{months[word]}" if word in months else "" for word in words}
    figures = fields.list.eval(pl.element().replace(spelt)).list.join(" ")
    figures = figures.str.replace_all(" +", " ").str.strip_chars()
    figures = figures.str.replace(r"^M\d+ (.*M)", "$1")  # "mar" for a Tuesday comes before the month.
    # Two bare numbers are a month only in its usual spellings; "lot 7 2020" and 2020.5 are none.
    is_other_pair = figures.str.contains(r"^\d+ \d+$") & ~days.str.contains(_MONTH_IN_FIGURES)
    return figures.set(is_other_pair, None).set((days == "") & (len(days) == 1), _ANY_DAY)


def _day_readings(figures: pl.Series, field_order: str | None) -> list[pl.Series]:
    orders = FIELD_ORDERS if field_order is None else (field_order,)
    # A year of four digits in front is never in doubt.
    likely = dict.fromkeys(pattern for order in ("ymd", *orders) for pattern in _PATTERNS[order])
    readings = [_read_days(figures, pattern) for pattern in likely]
    for order in orders:
        for pattern in _LESS_LIKELY_PATTERNS[order]:
            days = _read_days(figures, pattern)
            # Nearly any 31/01/24 could be in 2031. That is in doubt only where it makes the dates lie far closer.
            rivals = [other for other in readings if other.count() >= days.count() > 0]
            if all(_FAR_CLOSER * _span(days) < _span(other) for other in rivals):
                readings.append(days)
    most = max(days.count() for days in readings)
    return [days for days in readings if days.count() == most > 0]


def _read_days(figures: pl.Series, pattern: str) -> pl.Series:
    if pattern.startswith("%y") or pattern.endswith("%y"):  # One digit is no year, as in the version 1.2.3.
        has_two_digits = figures.str.contains(r"^\d\d " if pattern.startswith("%y") else r" \d\d$")
        figures = figures.set(~has_two_digits.fill_null(False), None)
    if "%d" not in pattern:
        figures = figures + " 1"
        pattern += " %d"
    if "%y" not in pattern.lower():
        figures = figures + f" {_ANY_LEAP_YEAR}"
        pattern += " %Y"
    # A space in a pattern matches any number of them, or none; a bar must be there.
    days = figures.str.replace_all(" ", "|").str.to_date(pattern.replace(" ", "|"), strict=False)
    is_too_early = (days.dt.year() < _EARLIEST_YEAR).fill_null(False)  # %Y would take the 12 of 01/02/12 for a year.
    days = days.set(is_too_early, None)
    return _in_one_run_of_years(days) if "%y" in pattern and days.count() else days


def _span(days: pl.Series) -> int:
    return int(np.ptp(days.drop_nulls().to_physical().to_numpy()))


def _in_one_run_of_years(days: pl.Series) -> pl.Series:
    """Days whose years had two digits, with the century broken at their widest gap and not between 69 and 70."""
    years = days.dt.year()
    distinct = years.drop_nulls().unique().sort().to_numpy()
    gaps = np.diff(distinct, append=distinct[0] + 100)
    is_too_late = (years > distinct[gaps.argmax()]).fill_null(False)
    return days.dt.offset_by("-100y").zip_with(is_too_late, days)


def month_numbers(words: Iterable[str]) -> Mapping[str, int]:
    """The month, from 1, of each of the words that names one, in the language in which most of them do."""
    plain = {word: _folded(word) for word in words if len(word) >= 3}
    best: dict[str, int] = {}
    for language in _LANGUAGES:
        if len(plain) == len(best) or (language != "en" and len(plain) < _FEWEST_MONTHS):
            break
        months = {word: _month_named(letters, language) for word, letters in plain.items()}
        known = {word: month for word, month in months.items() if month is not None}
        if len(known) > len(best) and (language == "en" or len(known) >= _FEWEST_MONTHS):
            best = known
    return best


def _month_named(letters: str, language: str) -> int | None:
    """The one month whose name opens with these letters, or failing that holds the three in order, as März has Mrz."""
    names = _month_names(language)
    months = {month for name, month in names.items() if name.startswith(letters)}
    if not months and len(letters) == 3:
        months = {month for name, month in names.items() if re.match(".?".join(map(re.escape, letters)), name)}
    return months.pop() if len(months) == 1 else None


@cache
def _month_names(language: str) -> dict[str, int]:
    from babel import Locale

    months = Locale.parse(language).months
    forms = [months[context][width] for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    return {_folded(name): month for form in forms for month, name in form.items()}


def _folded(word: str) -> str:
    """A word in small letters, without accents or stops."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", word.casefold())))
