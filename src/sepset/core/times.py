"""The one place where times are recognised, and turned into something that sorts: numbers, or NumPy dates.

Times may be dates in text (see `dates.py`), periods such as 2024-Q1, counters such as "week 9", dates in digits such as
20240131, or seconds since 1970.
"""

from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Array, Bools
from sepset.core.errors import BadValue, InputError
from sepset.core.spacing import digits_as_dates, fractional_years, spacing

if TYPE_CHECKING:
    import polars as pl

_YEAR = "((?:19|20)[0-9]{2})"
_MONTH = "(0?[1-9]|1[0-2])"
_TWO_DIGIT_MONTH = "(0[1-9]|1[0-2])"
_TWO_DIGIT_DAY = "(0[1-9]|[12][0-9]|3[01])"
# These would pass for numbers or counters, and sort wrongly. Each holds only if all of a column fits it.
_DISGUISES = {
    rf"^{_TWO_DIGIT_DAY}{_TWO_DIGIT_DAY}{_YEAR}$": "$1/$2/$3",
    rf"^{_TWO_DIGIT_MONTH}{_YEAR}$": "$1/$2",
    rf"^(\d\d){_TWO_DIGIT_MONTH}{_TWO_DIGIT_DAY}$": "$1/$2/$3",
    rf"^{_MONTH}\.{_YEAR}$": "$1/$2",
    rf"^{_YEAR}\.{_MONTH}$": "$1/$2",
    r"^(\d\d)\.([0-5]\d)\.(00)$": "$1:$2:$3",
    r"^(\d{8})[:T _](\d\d)(\d\d)(?:00)?Z?$": "$1 $2:$3",
    r"^(\d{8})[:T _](\d\d)(\d\d)(\d\d)Z?$": "$1 $2:$3:$4",
    rf"^([QTKH][1-4])[ /-]?{_YEAR}$": "$2-$1",
    rf"^([1-4])\.? ?(\p{{L}}+)\.? ?{_YEAR}$": "${3}-${2}${1}",
}
_YEAR_FIRST_DIGITS = rf"^{_YEAR}{_TWO_DIGIT_MONTH}(\d\d)?$"  # 201201 and 20120112 sort rightly as numbers.
_COUNTER = r"^(\D*)(?:(\d{4})(\D+))?(\d{1,9})(\D*)$"  # a number between words, perhaps after a year
_PERIOD = r"^(1[5-9]|2[01])\d\d([ -]?\p{L}+ ?\d\d?\p{L}*|[-/]\d\d(\d\d)?)$"  # 2024-Q1, 2024W07, 2023/24

_FIRST_CELLS = 50  # on which a spelling is tried before the whole column
_FEWEST_EVEN = 6  # distinct dates, among which even spacing is no chance
_FEWEST_FALLS = 7  # in a row, which labels do not make by chance
_LEADING_FIELDS = ([0], [1, 0], [2, 1, 0], [2, 0, 1])  # coarsest first: as written, m/y, d/m/y and m/d/y
_NEARLY_ALL = 0.8  # of a column's cells. With this many times, any other cell is a mistake.
_UNIX_SECONDS = (3e8, 4e9)  # from 1979 to 2096
_UNIX_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_times(values: Array, column: object) -> Array:
    """`values` as numbers or dates, with none missing. `column` is their name, for messages."""
    if values.dtype.kind in "OU":
        import polars as pl

        text = pl.Series([None if value is None else str(value) for value in values.tolist()], dtype=pl.String)
        values = text_as_times(text.str.strip_chars(), column)
    if values.dtype.kind in "fmM":
        _refuse_blanks(np.isnan(values), column)
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise BadValue(int(np.isinf(values).argmax()), f"column {column!r} sets the order, and is infinite")
    return values


def text_as_times(text: "pl.Series", column: object, field_order: str | None = None) -> Array:
    """Text as times. Sorting any other text would be a guess, and is refused; so is a doubt of day and month."""
    import polars as pl

    from sepset.core.dates import date_readings

    _refuse_blanks(text.is_null().to_numpy(), column)
    text = undisguised(text)
    for number_type in (pl.Int64, pl.Float64):
        numbers = text.cast(number_type, strict=False)
        if not numbers.has_nulls():
            return numbers.to_numpy()
    readings = _likeliest(date_readings(text, field_order))
    if readings and not np.isnat(readings[0]).any():
        _refuse_ambiguous_order(readings, text, column)
        return readings[0]
    counters = _counters(text)
    if counters is not None:
        return counters
    countdown = counting_down(text)
    if countdown is not None:
        return countdown
    row = int(np.isnat(readings[0]).argmax()) if readings else _odd_one_out(text)
    raise BadValue(
        row,
        f"column {column!r} cannot set the order: it must hold numbers, or dates all in one spelling "
        f"(such as 2024-01-31), and has {text[row]!r}",
    )


def recognised(text: "pl.Series", field_order: str | None = None) -> Array | None:
    """A column as dates or periods, if nearly all its cells are; else None. Any other cell is NaT or NaN.

    Of readings that are alike in all else, the one that the rows follow is taken.
    """
    from sepset.core.dates import date_readings

    first = undisguised(text.drop_nulls().head(_FIRST_CELLS))
    if not first.str.contains(r"\d").any():
        return None
    if _fit_nearly_all(date_readings(first, field_order), len(first)):
        readings = _likeliest(date_readings(undisguised(text), field_order))
        if _fit_nearly_all(readings, text.count()):
            return min(readings, key=_turns)
    if first.str.contains(_PERIOD).mean() >= _NEARLY_ALL:  # type: ignore[operator]  # The mean of flags is a float.
        text = undisguised(text)
        is_period = text.str.contains(_PERIOD).fill_null(False)
        periods = _counters(text.filter(is_period))
        if periods is not None and len(periods) >= _NEARLY_ALL * text.count():
            times = np.full(len(text), np.nan)
            times[is_period.to_numpy()] = periods
            return times
    return None


def counting_down(text: "pl.Series") -> Array | None:
    """The rank of each label, if they differ only in their numbers and those fall all the way down; else None.

    So run the times of any calendar and spelling when the newest is first, as in 112/03/20 or "KW 9/2023".
    """
    import polars as pl

    first = text.head(_FIRST_CELLS)
    shapes = first.str.replace_all("[0-9]+", "0").unique()
    if text.has_nulls() or len(shapes) != 1 or "0" not in shapes[0]:
        return None
    if len(text) > len(first) and counting_down(first) is None:  # That spares most long columns a reading.
        return None
    fields = text.str.extract_all("[0-9]+").cast(pl.List(pl.Int64), strict=False)
    if fields.list.len().n_unique() != 1:
        return None
    changes = np.diff(fields.explode().to_numpy().reshape(len(text), -1), axis=0)
    is_new = changes.any(axis=1)
    if is_new.sum() < max(_FEWEST_FALLS, len(text) / 2):
        return None
    changes = changes[is_new]
    for leading in _LEADING_FIELDS:
        if len(leading) > changes.shape[1]:
            break
        coarsest_first = np.hstack([changes[:, leading], changes[:, len(leading) :]])
        deciding = (coarsest_first != 0).argmax(axis=1)
        if (coarsest_first[np.arange(len(changes)), deciding] < 0).all():
            return np.asarray(is_new.sum() - np.append(0, np.cumsum(is_new)))
    return None


def numbers_as_dates(numbers: Array) -> Array | None:
    """Dates in digits, or seconds or parts of a second since 1970, as dates; None unless all are one of those."""
    dates = digits_as_dates(numbers)
    if dates is not None or numbers.dtype.kind not in "iuf":
        return dates
    earliest, latest = _UNIX_SECONDS
    for unit, per_second in _UNIX_UNITS.items():
        if earliest * per_second < numbers.min() and numbers.max() < latest * per_second:
            if numbers.dtype.kind == "f":
                return np.asarray(np.rint(numbers * (1e6 / per_second)).astype("datetime64[us]"))
            return numbers.astype(f"datetime64[{unit}]")
    return None


def undisguised(text: "pl.Series") -> "pl.Series":
    """A column of text, with 31012024, 01.2024, 2024.1 and Q1 2024 in spellings that say what they are."""
    for pattern, replacement in _DISGUISES.items():
        if text.head(_FIRST_CELLS).str.contains(pattern).all() and text.str.contains(pattern).all():
            if text.str.contains(_YEAR_FIRST_DIGITS).all():
                return text
            return text.str.replace(pattern, replacement)
    return text


def _fit_nearly_all(readings: list[Array], filled: int) -> bool:
    return bool(readings and np.count_nonzero(~np.isnat(readings[0])) >= _NEARLY_ALL * filled)


def _likeliest(readings: list[Array]) -> list[Array]:
    """The readings under which the dates are evenly spaced, if there are any; else all."""
    if len(readings) < 2:
        return readings
    even = []
    for dates in readings:
        distinct = np.unique(dates[~np.isnat(dates)])
        if len(distinct) >= _FEWEST_EVEN and not spacing(distinct, np.array([0, len(distinct)])).uneven:
            even.append(dates)
    return even or readings


def _turns(times: Array) -> int:
    """How many rows go against the way that most of them run."""
    rises = int(np.count_nonzero(times[1:] > times[:-1]))
    falls = int(np.count_nonzero(times[1:] < times[:-1]))
    return min(rises, falls)


def _refuse_blanks(is_blank: Bools, column: object) -> None:
    if is_blank.any():
        raise BadValue(int(np.argmax(is_blank)), f"column {column!r} is blank, so the row has no place in the order")


def _refuse_ambiguous_order(readings: list[Array], text: "pl.Series", column: object) -> None:
    first, *others = readings
    for other in others:
        if not np.array_equal(np.argsort(first, kind="stable"), np.argsort(other, kind="stable")):
            example = text[int(np.argmax(first != other))]
            raise InputError(
                f"in column {column!r}, day, month and year cannot be told apart (as in {example!r}), and the order "
                "of the rows depends on it. Pass --dates dmy, mdy or ymd, or write the dates as in 2024-01-31"
            )


def _counters(text: "pl.Series") -> Array | None:
    """The numbers in cells such as "week 9", or the fractional years in "2024-Q3"; None unless the words all agree."""
    prefix, year, middle, number, suffix = text.str.extract_groups(_COUNTER).struct.unnest().get_columns()
    if number.has_nulls() or any(words.n_unique() != 1 for words in (prefix, middle, suffix)):
        return None
    periods = number.cast(int).to_numpy()
    if year.has_nulls():
        return periods
    years = year.cast(int).to_numpy()
    is_season = not ((years + 1 - periods) % 100).any()  # as 2023/24 is
    return years if is_season else fractional_years(years, periods)


def _odd_one_out(text: "pl.Series") -> int:
    """The first row whose pattern of digits, letters and marks is not the commonest; else the first of all."""
    shapes = text.str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a")
    commonest = shapes.mode().sort()[0]
    return int((shapes != commonest).arg_max() or 0)
