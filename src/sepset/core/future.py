"""The times of a forecast's steps, written as the data's own are. `calendars` says which times those are."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import indexes, time_labels, zones
from sepset.core.arrays import Array, Ints
from sepset.core.calendars import DAY, Calendar, calendar_of, every
from sepset.core.errors import InputError
from sepset.core.frames import dates_column, make_frame
from sepset.core.names import Name, unused
from sepset.core.objects import Index
from sepset.core.sequences import Sequences
from sepset.core.spacing import are_years, fractional_years, years_and_periods
from sepset.core.stamps import Stamps
from sepset.core.times import as_times

_RECENT = 1000  # rows of a sequence whose times a picture may show
_LAST_DAY = np.datetime64("9999-12-31")
_LAST_DAY_IN_NANOSECONDS = np.datetime64("2262-04-10")
_QUARTERS = 4
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")


@dataclass(frozen=True, eq=False)
class Future:
    """The times of the steps that follow one sequence."""

    name: Name | None  # of the data's column or index
    times: Array  # numbers, dates on the local clock, or labels such as "2025-Q1"
    past: Array  # the same for the sequence's last steps
    zone: tzinfo | None = None
    instants: Array | None = None  # with a zone: the dates in universal time
    index: Index = None  # the times as a pandas index, if the data's were one

    def frame(self, columns: Mapping[str, object], kind: str) -> Any:
        """A frame with a row for each step: the times, as its index or its first column, and then `columns`."""
        if self.index is not None and (kind == "pandas" or self.title not in columns):
            return make_frame(columns, kind, self.index)
        times: object = self.times
        zone_name = getattr(self.zone, "key", None)
        if zone_name is not None and self.instants is not None:
            times = dates_column(self.instants, zone_name, kind)
        elif self.instants is not None:  # The zone has no name that every library knows.
            moments = self.instants.astype("datetime64[us]").tolist()
            times = [moment.replace(tzinfo=UTC).astimezone(self.zone).isoformat() for moment in moments]
        title = f"{self.title}_in_data" if self.title in columns else self.title
        return make_frame({unused(title, columns): times, **columns}, kind)

    @property
    def title(self) -> str:
        """What a table or an axis calls the times."""
        return "index" if self.name is None else str(self.name)

    def label(self, step: int) -> str:
        """The time of a step, where 1 is the first ahead and 0 the last that was seen; "" if it is not known."""
        position = len(self.past) - 1 + step
        return self._labels[position] if 0 <= position < len(self._labels) else ""

    @cached_property
    def _labels(self) -> list[str]:
        times = np.concatenate([self.past, self.times])
        if times.dtype.kind == "f":
            return [f"{time:.10g}" for time in times.tolist()]
        if times.dtype.kind == "m":
            times = time_labels.durations(times)
        if times.dtype.kind == "M":
            times = next((times.astype(unit) for unit in ("M8[D]", "M8[m]", "M8[s]") if _fits(times, unit)), times)
            return [text.replace("T", " ") for text in times.astype(str).tolist()]
        return list(map(str, times.tolist()))


def dated_frame(future: Future | None, columns: Mapping[str, object], kind: str) -> Any:
    """A forecast's frame, with its times if it has any."""
    return make_frame(columns, kind) if future is None else future.frame(columns, kind)


def future_of(data: Sequences, steps: int) -> Future | None:
    """That of one sequence; None if it has no times, or uneven ones."""
    return futures_of(data, steps)[0] if len(data) == 1 else None


def futures_of(data: Sequences, steps: int) -> list[Future | None]:
    """`future_of`, for each sequence. The times are those it was sorted by, or its index, or a spare column's."""
    stamps = data.stamps
    if stamps is None and data.times is not None:
        stamps = Stamps(data.time_name or "time", data.in_row_order(data.times))
    index = data.row_index
    if stamps is None and index is not None and index.nlevels == len(data) == 1 and len(index) == len(data.steps):
        future = _future_of_index(data, index, steps)
        if future is not None:
            return [future]
    stamps = stamps or _spare_dates(data)
    if stamps is None:
        return [None] * len(data)
    futures = _Timeline(data, stamps).futures(steps)
    is_the_index = index is not None and stamps.name in index.names
    return [_on_an_index(future) for future in futures] if is_the_index else futures


def _spare_dates(data: Sequences) -> Stamps | None:
    """The first column of dates or years that the source table has beside the data."""
    frame = data.unsorted_table
    if frame is None or not frame.height == len(data.steps) > 0:
        return None
    source = data.source
    used = () if source is None else (*source.columns, *source.by)
    for name in (name for name in frame.names if name not in used):
        cells = frame[name]
        is_year = str(name).casefold() == "year"
        if not (is_year or cells.dtype.kind in "MOU") or not time_labels.has_year(str(cells[0])):
            continue
        try:
            times = as_times(cells, name)
        except InputError:
            continue
        if times.dtype.kind == "M" or are_years(times):
            return Stamps(name, cells, times, frame.time_zone(name))
    return None


def _future_of_index(data: Sequences, index: Index, steps: int) -> Future | None:
    pandas = sys.modules["pandas"]
    in_order = data.step_labels(np.arange(len(data.steps)))
    declared = indexes.following(in_order, steps)
    if declared is not None:
        past = in_order[-_RECENT:]
        return Future(index.name, indexes.local_values(declared), indexes.local_values(past), index=declared)
    cells, _ = indexes.level_values(index)
    is_row_number = cells.dtype.kind in "iuf" and index.name is None and not are_years(cells)
    if is_row_number or isinstance(index, pandas.PeriodIndex):
        return None
    timeline = _Timeline(data, Stamps(index.name, cells, zone=getattr(index, "tz", None)))
    return _on_an_index(timeline.futures(steps)[0])


def _on_an_index(future: Future | None) -> Future | None:
    """The same times, for a result that stands on a pandas index."""
    pandas = sys.modules["pandas"]
    if future is None:
        return None
    if future.instants is None:
        return replace(future, index=pandas.Index(future.times, name=future.name))
    ahead = pandas.DatetimeIndex(future.instants, name=future.name).tz_localize(UTC).tz_convert(future.zone)
    return replace(future, index=ahead)


class _Timeline:
    """The times of a table's rows, sequence by sequence."""

    def __init__(self, data: Sequences, stamps: Stamps) -> None:
        self._stamps = stamps
        step_of_row = data.in_row_order(np.arange(len(data.steps)))
        rows = np.argsort(step_of_row, kind="stable")
        self._offsets = np.searchsorted(step_of_row[rows], data.offsets)
        self._has_gaps = len(rows) != len(data.steps)
        self._cells = np.asarray(stamps.cells)[rows]
        self._zone = zones.as_zone(stamps.zone or getattr(next(iter(self._cells), None), "tzinfo", None))
        try:
            times = as_times(np.asarray(stamps.cells), stamps.name) if stamps.times is None else stamps.times
        except InputError:
            times = np.full(len(rows), np.nan)
        self._times = times[rows]
        if self._cells.dtype == object and self._times.dtype.kind == "f":  # They may be pandas's periods.
            self._cells = self._cells.astype(str).astype(object)
        self._is_text = len(rows) > 0 and isinstance(self._cells[0], str)
        self._is_quarters = self._is_text and self._times.dtype.kind == "M" and self._read_as_quarters()
        self._utc_offsets = self._offsets_from_universal_time()
        self._local = self._times if self._utc_offsets is None else self._times + self._utc_offsets

    def _read_as_quarters(self) -> bool:
        """Whether the times are such as 2024.1, which was read as a month. They are then made fractions of a year."""
        for years, periods in years_and_periods(self._times):
            if periods.max() == _QUARTERS and np.ptp(years) > 0 and time_labels.has_one_period(self._cells[0]):
                self._times = fractional_years(years, periods)
                return True
        return False

    def _offsets_from_universal_time(self) -> Array | None:
        if self._times.dtype.kind != "M":
            return None
        if self._zone is not None:
            return zones.offsets_at(self._times, self._zone)
        if self._is_text and zones.has_offset(self._cells[0]):
            return np.array([zones.written_offset(cell) for cell in self._cells.tolist()], "timedelta64[s]")
        return None

    def futures(self, steps: int) -> list[Future | None]:
        """That of each sequence: by the calendar of them all, or failing that by its own."""
        counts = np.arange(1, steps + 1)
        common = self._calendar(slice(None), self._offsets)
        futures = []
        for first, stop in zip(self._offsets[:-1].tolist(), self._offsets[1:].tolist(), strict=True):
            rows = slice(first, stop)
            found = common
            if found is None and len(self._offsets) > 2 and stop - first > 2:
                found = self._calendar(rows, np.array([0, stop - first]))
            futures.append(None if found is None or first == stop else self._future(rows, *found, counts))
        return futures

    def _calendar(self, rows: slice, offsets: Ints) -> tuple[Calendar, bool] | None:
        """And whether it runs in universal time. Across a clock change, hours are even there and days are not."""
        step = self._stamps.step
        if isinstance(step, timedelta | np.timedelta64):
            return every(np.timedelta64(step)), bool(np.timedelta64(step) % DAY)
        if step is not None:
            return every(int(step) if step == int(step) else step), False
        local = self._local[rows]
        clocks = [False]
        if self._utc_offsets is not None:
            is_hourly = len(local) > 1 and np.median(np.abs(np.diff(local)) / DAY) < 0.9
            clocks = [True, False] if is_hourly else [False, True]
        for is_universal in clocks:
            calendar = calendar_of(self._times[rows] if is_universal else local, offsets)
            if calendar is not None:
                return calendar, is_universal
        return None

    def _future(self, rows: slice, calendar: Calendar, is_universal: bool, counts: Ints) -> Future | None:
        known = (self._times if is_universal else self._local)[rows]
        shown = slice(-1 if self._has_gaps else -_RECENT, None)
        past = self._local[rows][shown]
        name = self._stamps.name
        if known.dtype.kind != "M":
            return self._future_in_numbers(rows, shown, calendar(known, counts))

        is_in_nanoseconds = known.dtype == "datetime64[ns]"
        ahead = calendar(known.astype("datetime64[us]"), counts).astype("datetime64[us]")
        if not known[-1] < ahead[-1] <= (_LAST_DAY_IN_NANOSECONDS if is_in_nanoseconds else _LAST_DAY):
            return None
        if self._is_text and time_labels.is_clock(self._cells[rows][-1], known[-1]):
            return Future(name, time_labels.times_of_day(ahead), time_labels.times_of_day(past))
        if self._is_text and time_labels.may_lack_a_year(self._cells[rows][-1], ahead[0] - known[-1]):
            return None
        zone = self._zone
        instants = None
        if self._utc_offsets is not None:
            zone = zone or timezone(self._utc_offsets[rows][-1].item())
            instants = ahead if is_universal else zones.in_universal_time(ahead, zone)
            ahead = instants + zones.offsets_at(instants, zone)
        is_given_as_days = self._is_text or self._cells.dtype in ("datetime64[D]", object)
        if is_given_as_days and self._zone is None and _fits(ahead, "M8[D]") and _fits(past, "M8[D]"):
            return Future(name, ahead.astype("datetime64[D]"), past)
        return Future(name, ahead.astype("datetime64[ns]") if is_in_nanoseconds else ahead, past, zone, instants)

    def _future_in_numbers(self, rows: slice, shown: slice, ahead: Array) -> Future | None:
        """For times that are held as numbers or durations, though they may have been written as labels."""
        name = self._stamps.name
        known = self._times[rows]
        cells = self._cells[rows]
        if not self._is_text:
            return Future(name, ahead, known[shown])
        if known.dtype.kind == "m":
            return Future(name, time_labels.durations(ahead), time_labels.durations(known[shown]))
        if _NUMBER.fullmatch(cells[-1].strip()) and not self._is_quarters:
            is_whole = known.dtype.kind == "f" and "." not in cells[-1] and not (ahead % 1).any()
            return Future(name, ahead.astype(np.int64) if is_whole else ahead, known[shown])
        labels = time_labels.spelt(cells, known, ahead)
        return None if labels is None else Future(name, labels, cells[shown].astype(object))


def _fits(dates: Array, unit: str) -> bool:
    """Whether a coarser unit holds the dates whole."""
    return bool((dates.astype(unit) == dates).all())
