"""Telling the columns that hold data from those that only count, date or identify the rows."""

import re

import numpy as np
import polars as pl

from sepset.core.arrays import Floats
from sepset.core.names import ID_NAME, PANDAS_INDEX
from sepset.core.times import date_readings, undisguised
from sepset.formats.tables.table import FileTable

COUNTER, IDENTIFIER = "a row counter", "an identifier"
_TIME_NAME = re.compile(
    r"(^|[ _.-])(t|year|date|day|month|week|quarter|timestamp|datetime|epoch|step|frame|position)$|^time", re.I
)
_STAMP_NAME = re.compile(r"(^|[ _.-])(ts|timestamp|datetime|epoch|date)$|_at$|^(event|unix)[ _]?time", re.I)
_OWNER_NAME = re.compile(r"client|account|loan|store|ticker|station|device|machine|player|sujet|utilisateur|用户", re.I)
_FEW = 8  # With fewer rows than this, only a column's name can tell.


def role(table: FileTable, name: str) -> str | None:
    """One of "a row counter", "dates", "an identifier" or "empty"; None for a column of data."""
    column, text = table.frame[name], table.text(name)
    filled = text.drop_nulls()
    if not len(filled):
        return "empty"
    if column.dtype.is_temporal():
        return "dates"
    if name.startswith(PANDAS_INDEX):
        return COUNTER
    if ID_NAME.search(name):
        return IDENTIFIER
    if _STAMP_NAME.search(name) and table.is_numeric(name):
        return "dates"
    if not table.is_numeric(name):
        if date_readings(filled.head(1000)) or undisguised(filled).str.contains(r"^\d{4}[ -]?[QWM]\d\d?$").all():
            return "dates"
        return IDENTIFIER if len(filled) >= _FEW and filled.n_unique() > 0.9 * len(filled) else None
    if filled.str.contains(r"^\d+$").all() and filled.str.contains(r"^0\d\d").any():
        return IDENTIFIER
    numbers = filled.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    return _counter(numbers, bool(_TIME_NAME.search(name)))


def dates_rows(table: FileTable, name: str) -> bool:
    """Whether a column's role is "dates". Most others are told from their first cells, and never read whole."""
    first = table.frame[name].head(50).drop_nulls()
    dated = first.dtype == pl.String and first.str.contains(r"\d[-/: ]\w|\d\.\d+\.").any()
    return (
        bool(dated or first.dtype.is_temporal() or _TIME_NAME.search(name) or _STAMP_NAME.search(name))
        and role(table, name) == "dates"
    )


def sequence_key(table: FileTable, candidates: list[str], others: list[str], order: str | None) -> str | None:
    """A column that seems to tell several sequences apart: by its name, or as the times repeat but never within it."""
    rows, frame = len(table.frame), table.frame
    few = [name for name in candidates if not frame[name].dtype.is_nested() and _has_few_values(frame[name])]
    keys = [name for name in few if role(table, name) != "dates"]
    for name in keys:
        if role(table, name) == IDENTIFIER or (
            _OWNER_NAME.fullmatch(name) and not table.text(name).str.contains(r"\d[.,]\d").any()
        ):
            return name
    times = [order] if order else [name for name in others if keys and dates_rows(table, name)]
    if not times or frame.n_unique(times) > 0.75 * rows:
        return None
    return next((name for name in keys if frame.n_unique([name, *times]) == rows), None)


def _has_few_values(column: pl.Series) -> bool:
    return 1 < column.n_unique() <= len(column) / 2


def _counter(numbers: Floats, named_as_time: bool) -> str | None:
    """Evenly spaced values, in any order and perhaps once for each sequence, count the rows."""
    numbers = numbers[np.isfinite(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return None
    gaps, steps = np.diff(distinct), np.diff(numbers)
    even = bool(np.ptp(gaps) <= 1e-3 * gaps[0])
    in_step = np.mean(np.abs(np.abs(steps) - gaps[0]) <= 1e-3 * gaps[0])
    rising = max(np.mean(steps > 0), np.mean(steps < 0))
    if even and len(distinct) == len(numbers) and (len(numbers) >= _FEW or (in_step == 1 and len(numbers) > 2)):
        return "dates" if named_as_time else COUNTER
    if named_as_time and (even or distinct[0] > 1e8 or rising > 0.8 or np.mean(steps >= 0) > 0.95):
        return "dates"
    return COUNTER if even and len(numbers) >= _FEW and min(in_step, rising) > 0.8 else None
