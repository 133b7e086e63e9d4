"""A table in one Parquet file, and the types of pandas that such a file holds as bare numbers.

pandas saves a period as its count from 1970, and an interval as its two ends. The Arrow schema in the file's footer
says what they were, as the extension types `pandas.period` and `pandas.interval`.
"""

import base64
import binascii
import io
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Literal

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.formats.tables import durations
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, binascii.Error)

_OFFSET = re.compile(rb"[+-]\d\d:\d\d\x00")  # as a time zone in an Arrow schema
_ANY_TIME_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ENVIRONMENT_LOCK = threading.Lock()

_FIRST_YEAR = 1970
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MONDAY_BEFORE_1970 = -3  # in days from 1 January, a Thursday
# For each frequency under a day: a unit that Polars has, and how many of those a period lasts.
_SHORT_PERIODS: dict[str, tuple[Literal["ms", "us", "ns"], int]] = {
    "h": ("ms", 3_600_000),
    "min": ("ms", 60_000),
    "s": ("ms", 1000),
    "ms": ("ms", 1),
    "us": ("us", 1),
    "ns": ("ns", 1),
}
_NAMES_BEFORE_PANDAS_2_2 = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}  # by the closed ends


def is_parquet(data: bytes) -> bool:
    """Whether a file opens as Parquet does. Text may open with the same letters, but holds no null."""
    return data.startswith(b"PAR1") and b"\0" in data


def read(data: bytes, missing: Sequence[str] | None) -> FileTable:
    """The table in a Parquet file. `missing` holds the user's own marks for a blank, if any."""
    try:
        with allowing_offsets(io.BytesIO(data)):
            scan = pl.scan_parquet(io.BytesIO(data))
            height = scan.select(pl.len()).collect().item()
            check_shape(height, len(scan.collect_schema()))
            frame = as_meant(scan.collect())
    except READ_ERRORS as error:
        raise InputError(f"this Parquet file is damaged or cut short ({error})") from None
    if frame.is_empty():
        raise InputError("the table has no rows")
    return FileTable(frame, missing=missing)


def allowing_offsets(source: IO[bytes]) -> AbstractContextManager[None]:
    """A block in which Polars can read this file, whatever its time zones are."""
    footer = pl.read_parquet_metadata(source)
    arrow_schema = base64.b64decode(footer.get("ARROW:schema", ""))
    return _any_time_zone() if _OFFSET.search(arrow_schema) else nullcontext()


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Let Polars read a column whose time zone is an offset such as +05:30, at which it otherwise panics.

    Only a variable of the environment allows that. It is put back afterwards, so one thread at a time may be here.
    """
    with _ENVIRONMENT_LOCK:
        is_set_by_user = _ANY_TIME_ZONE in os.environ
        os.environ.setdefault(_ANY_TIME_ZONE, "1")
        try:
            yield
        finally:
            if not is_set_by_user:
                del os.environ[_ANY_TIME_ZONE]


def as_meant(frame: pl.DataFrame) -> pl.DataFrame:
    """`frame` with each period, interval and other rare type as text, numbers or times that say the same."""
    return pl.DataFrame([_column_as_meant(column).alias(column.name) for column in frame])


def _column_as_meant(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return _from_extension(column.ext.storage(), dtype)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone and dtype.time_zone.startswith(("+", "-")):
        return _on_its_own_clock(column, dtype)
    if isinstance(dtype, pl.Decimal):
        return _from_decimals(column, dtype)
    if dtype == pl.Float16:
        return column.cast(pl.Float32)
    return column


def _from_extension(stored: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    try:
        if dtype.ext_name() == "pandas.period":
            return _periods(stored, json.loads(dtype.ext_metadata() or "")["freq"])
        if dtype.ext_name() == "pandas.interval":
            return _intervals(stored, json.loads(dtype.ext_metadata() or "")["closed"])
    except (KeyError, ValueError):
        raise InputError(
            f"column {stored.name!r} is of an unknown kind of {dtype.ext_name()}; save it as text"
        ) from None
    if dtype.ext_name() == "arrow.bool8":
        return stored != 0
    return _column_as_meant(stored)


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Years, quarters and months as pandas writes them, and any shorter period as the day or the time of its start."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")  # A multiple, as in 2M, still counts single ones.
    unit = _NAMES_BEFORE_PANDAS_2_2.get(unit, unit)
    match unit:
        case "Y" | "YE":
            return ordinals + _FIRST_YEAR
        case "Q" | "QE":
            return _years(ordinals // 4) + "Q" + (ordinals % 4 + 1).cast(pl.String)
        case "M" | "ME":
            return _years(ordinals // 12) + "-" + (ordinals % 12 + 1).cast(pl.String).str.zfill(2)
        case "W":
            # The anchor is a week's last day, and week 1 starts in the seven days from Monday 29 December 1969.
            days_past_monday = (_WEEKDAYS.index(anchor or "SUN") + 1) % 7
            return (7 * (ordinals - 1) + _MONDAY_BEFORE_1970 + days_past_monday).cast(pl.Date)
        case "B":
            working_days = ordinals - _MONDAY_BEFORE_1970
            return (7 * (working_days // 5) + working_days % 5 + _MONDAY_BEFORE_1970).cast(pl.Date)
        case "D":
            return ordinals.cast(pl.Date)
    time_unit, length = _SHORT_PERIODS[unit]
    return (ordinals * length).cast(pl.Datetime(time_unit))


def _years(from_1970: pl.Series) -> pl.Series:
    return (from_1970 + _FIRST_YEAR).cast(pl.String).str.zfill(4)


def _intervals(ends: pl.Series, closed: str) -> pl.Series:
    """Text such as (0, 45]."""
    opening, closing = _BRACKETS[closed]
    left, right = (_as_text(_column_as_meant(ends.struct.field(end))) for end in ("left", "right"))
    return opening + left + ", " + right + closing


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return durations.as_text(column)
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return column.cast(pl.String)


def _on_its_own_clock(moments: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """Times at a fixed offset from UTC, as the clock there shows them. With one offset, their order is kept."""
    offset = str(dtype.time_zone)
    minutes = 60 * int(offset[1:3]) + int(offset[-2:])
    shift = np.timedelta64(-minutes if offset.startswith("-") else minutes, "m")
    ticks = int(shift / np.timedelta64(1, dtype.time_unit))
    return (moments.to_physical() + ticks).cast(pl.Datetime(dtype.time_unit))


def _from_decimals(column: pl.Series, dtype: pl.Decimal) -> pl.Series:
    """Floats; or with no decimal places, integers, or text if they are too long for that, as an identifier may be."""
    if dtype.scale:
        return column.cast(pl.Float64)
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == column.null_count() else column.cast(pl.String)
