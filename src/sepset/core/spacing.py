"""Whether the rows of a series are evenly spaced in time, by any calendar that people keep.

Chains and HMMs count rows. That is a length of time only where each row comes one period after the last, and a
period may be a month of any length, a trading day, or the step from 2024.4 to 2025.1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.names import Name

_JITTER = 0.2  # of the usual gap: months, leap years, clock changes and rounded stamps all stay within it
_LONG = 4.5  # usual gaps
_LONGEST_HOLIDAY = 7  # working days from one row to the next
_MOST_HOLIDAYS = 0.1  # of the gaps
_YEARS = (1500, 2200)
_PERIODS_IN_A_YEAR = (2, 4, 12, 52, 53)


class Spacing(NamedTuple):
    """Counts of the gaps between a row and the next of its sequence."""

    uneven: int  # those that are not the usual one
    long: int  # those of several usual ones, where most gaps are even
    ties: int  # those of no time at all


def step_is_a_row(column: Name) -> str:
    """What summaries and forecasts say of a series whose times are uneven."""
    return f"the times in {column!r} are unevenly spaced, so a step is a row and not a length of time"


def spacing(times: Array, offsets: Ints) -> Spacing:
    """For the times of sequences laid end to end, by the calendar in which they are most even."""
    within = np.ones(max(len(times) - 1, 0), bool)
    within[offsets[(offsets > 0) & (offsets < len(times))] - 1] = False
    if not within.any():
        return Spacing(0, 0, 0)
    found = []
    for gaps in _gaps_by_each_calendar(times, within):
        found.append(_measured(gaps))
        if not found[-1].uneven:
            break
    return min(found)


def _measured(gaps: Floats) -> Spacing:
    usual = np.quantile(gaps, 0.5, method="lower")
    uneven = np.abs(gaps - usual) > _JITTER * usual
    long = (gaps > _LONG * usual).sum() if usual > 0 and uneven.mean() < 0.5 else 0
    return Spacing(int(uneven.sum()), int(long), int((gaps == 0).sum()))


def _gaps_by_each_calendar(times: Array, within: Bools) -> Iterator[Floats]:
    yield np.diff(times)[within].astype(float)
    dates = times if times.dtype.kind == "M" else _as_dates(times)
    if dates is not None:
        yield np.diff(dates)[within].astype(float)
        if (working := _working_day_gaps(dates, within)) is not None:
            yield working
    for years, periods in _years_and_periods(times):
        if (numbers := _period_numbers(years, periods)) is not None:
            yield np.diff(numbers)[within].astype(float)


def _as_dates(times: Array) -> Array | None:
    """Whole numbers such as 20240131, as days."""
    if times.dtype.kind not in "iuf" or not _are_years(times // 10_000) or (times % 1).any():
        return None
    years, month_and_day = np.divmod(times.astype(np.int64), 10_000)
    months, days = np.divmod(month_and_day, 100)
    if months.min() < 1 or months.max() > 12 or days.min() < 1 or days.max() > 31:
        return None
    first_days = (12 * (years - 1970) + months - 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray(first_days + (days - 1))


def _working_day_gaps(dates: Array, within: Bools) -> Floats | None:
    """Gaps in the days of the week that occur, if those are five or six. A few holidays count as no gap."""
    days = dates.astype("datetime64[D]")
    weekdays = (days.astype(np.int64) + 3) % 7  # 1970 opened on a Thursday
    worked = np.bincount(weekdays, minlength=7) > 0
    if worked.sum() == 7 or (len(days) > 7 and worked.sum() < 5):
        return None
    gaps = np.busday_count(days[:-1], days[1:], worked if worked.sum() >= 5 else "1111100")[within]
    holidays = (gaps > 1) & (gaps <= _LONGEST_HOLIDAY)
    if gaps.min() < 1:
        return None
    if holidays.sum() <= 1 + _MOST_HOLIDAYS * len(gaps):
        gaps[holidays] = 1
    return np.asarray(gaps, float)


def _years_and_periods(times: Array) -> Iterator[tuple[Array, Array]]:
    """Each way in which the times may be a year and a period of it: 20241, 202401, 2024.1 or 2024.01."""
    if times.dtype.kind == "M":
        # 2024.1 is read as a month, though it may be a quarter.
        years, months = np.divmod(times.astype("datetime64[M]").astype(np.int64), 12)
        if months.max() < 4 and (times == times.astype("datetime64[M]")).all():
            yield years + 1970, months + 1
    elif times.dtype.kind in "iuf":
        for base in (10, 100):
            codes = times * float(base) if _are_years(times) else times.astype(float)
            if np.abs(codes - np.rint(codes)).max() < 1e-6:
                yield np.divmod(np.rint(codes), base)


def _are_years(numbers: Array) -> bool:
    return bool(_YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1])


def _period_numbers(years: Array, periods: Array) -> Floats | None:
    if not _are_years(years) or periods.min() < 1 or periods.max() not in _PERIODS_IN_A_YEAR:
        return None
    return fractional_years(years.astype(np.int64), periods.astype(np.int64))


def fractional_years(years: Ints, periods: Ints) -> Floats:
    """Quarters, weeks or other numbered periods as points in their years: 2024 and 3, of 4, is 2024.5."""
    first = min(int(periods.min()), 1)
    last = int(periods.max())
    distinct, which = np.unique(years, return_inverse=True)
    last_of_year = np.full(len(distinct), last - 1 if last in (53, 366) else last)  # Only some years are that long.
    np.maximum.at(last_of_year, which, periods)
    return np.asarray(years + (periods - first) / (last_of_year[which] - first + 1))
