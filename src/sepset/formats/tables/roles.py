"""The last step in reading a table: telling columns of data from those that only count, date or identify the rows.

A role is the phrase by which a note says why a column was left out.
"""

import re

import numpy as np
import polars as pl

from sepset.core.arrays import Floats
from sepset.core.names import ID_NAME, PANDAS_INDEX
from sepset.core.times import date_readings, undisguised
from sepset.formats.tables.cells import bare_numbers
from sepset.formats.tables.table import FileTable

COUNTER = "a row counter"
DATES = "dates"
IDENTIFIER = "an identifier"
EMPTY = "empty"

# Numbers under such a name are times if they behave as times do,
_TIME_NAME = re.compile(
    r"(^|[ _.-])(t|year|date|day|month|week|quarter|timestamp|datetime|epoch|step|frame|position)$|^time", re.IGNORECASE
)
# and under such a name they always are.
_STAMP_NAME = re.compile(r"(^|[ _.-])(ts|timestamp|datetime|epoch|date)$|_at$|^(event|unix)[ _]?time", re.IGNORECASE)
# Things that each have a history of their own.
_SUBJECT_NAME = re.compile(
    r"client|account|loan|store|ticker|station|device|machine|player|sujet|utilisateur|用户", re.IGNORECASE
)
_YEAR_AND_PERIOD = r"^\d{4}[ -]?[QWM]\d\d?$"
_DATE_PUNCTUATION = r"\d[-/: ]\w|\d\.\d+\."

_FEWEST_ROWS = 8  # With fewer rows than this, only a column's name can tell.
_CELLS_GLANCED_AT = 50  # for the punctuation of a date
_CELLS_READ_AS_DATES = 1000
_DISTINCT_IN_IDENTIFIERS = 0.9  # Text with a greater share of distinct cells names the rows.
_DISTINCT_IN_STACKED_TIMES = 0.75  # Times with no greater share of distinct cells may be those of several sequences.
_EVEN_TOLERANCE = 1e-3  # of a gap
_EARLIEST_STAMP = 1e8  # seconds since 1970, which is in 1973
_MOSTLY = 0.8  # of the changes from row to row. A counter starts again for each sequence.
_NEARLY_ALWAYS = 0.95


def role(table: FileTable, name: str) -> str | None:
    """One of `COUNTER`, `DATES`, `IDENTIFIER` or `EMPTY`; None for a column of data."""
    filled = table.text(name).drop_nulls()
    if filled.is_empty():
        return EMPTY
    if table.frame[name].dtype.is_temporal():
        return DATES
    named_role = _role_by_name(table, name)
    if named_role is not None:
        return named_role
    if not table.is_numeric(name):
        return _role_of_text(filled)
    if _are_padded_codes(filled):
        return IDENTIFIER
    numbers = bare_numbers(filled).drop_nulls().to_numpy()
    return _role_of_numbers(numbers, named_as_time=_TIME_NAME.search(name) is not None)


def _role_by_name(table: FileTable, name: str) -> str | None:
    if name.startswith(PANDAS_INDEX):
        return COUNTER
    if ID_NAME.search(name):
        return IDENTIFIER
    if _STAMP_NAME.search(name) and table.is_numeric(name):
        return DATES
    return None


def _role_of_text(filled: pl.Series) -> str | None:
    if date_readings(filled.head(_CELLS_READ_AS_DATES)) or undisguised(filled).str.contains(_YEAR_AND_PERIOD).all():
        return DATES
    if len(filled) >= _FEWEST_ROWS and filled.n_unique() > _DISTINCT_IN_IDENTIFIERS * len(filled):
        return IDENTIFIER
    return None


def _are_padded_codes(filled: pl.Series) -> bool:
    """Whether all cells are digits, and some have a 0 in front, as 007 has."""
    return filled.str.contains(r"^\d+$").all() and filled.str.contains(r"^0\d\d").any()


def _role_of_numbers(numbers: Floats, *, named_as_time: bool) -> str | None:
    """Evenly spaced values, in any order and perhaps once for each sequence, count the rows."""
    numbers = numbers[np.isfinite(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return None
    gaps = np.diff(distinct)
    tolerance = _EVEN_TOLERANCE * gaps[0]
    is_even = np.ptp(gaps) <= tolerance
    changes = np.diff(numbers)
    share_one_way = max(np.mean(changes > 0), np.mean(changes < 0))
    if named_as_time:
        are_stamps = distinct[0] > _EARLIEST_STAMP
        seldom_fall = np.mean(changes >= 0) > _NEARLY_ALWAYS
        return DATES if is_even or are_stamps or share_one_way > _MOSTLY or seldom_fall else None
    if not is_even:
        return None

    never_repeat = len(distinct) == len(numbers)
    share_by_one_gap = np.mean(np.abs(np.abs(changes) - gaps[0]) <= tolerance)
    if len(numbers) >= _FEWEST_ROWS:
        is_counter = never_repeat or (share_by_one_gap > _MOSTLY and share_one_way > _MOSTLY)
    else:
        is_counter = never_repeat and share_by_one_gap == 1 and len(numbers) > 2
    return COUNTER if is_counter else None


def holds_dates(table: FileTable, name: str) -> bool:
    """Whether a column's role is `DATES`. Most others are told from their first cells, and are never read whole."""
    return _may_be_dates(table, name) and role(table, name) == DATES


def _may_be_dates(table: FileTable, name: str) -> bool:
    first = table.frame[name].head(_CELLS_GLANCED_AT).drop_nulls()
    if first.dtype.is_temporal() or _TIME_NAME.search(name) or _STAMP_NAME.search(name):
        return True
    return first.dtype == pl.String and first.str.contains(_DATE_PUNCTUATION).any()


def sequence_key(table: FileTable, candidates: list[str], others: list[str], order: str | None) -> str | None:
    """One of `candidates` that seems to tell several sequences apart; None if none does.

    It shows by its name, or as the times repeat, but never within one of its values. The times are in the column
    `order` or, without that, in whichever of `others` hold dates.
    """
    with_few_values = [name for name in candidates if _has_few_values(table.frame[name])]
    keys = [name for name in with_few_values if role(table, name) != DATES]
    if not keys:
        return None
    for name in keys:
        if _names_subjects(table, name):
            return name
    times = [order] if order else [name for name in others if holds_dates(table, name)]
    return _key_that_separates_times(table.frame, keys, times)


def _has_few_values(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and 1 < column.n_unique() <= len(column) / 2


def _names_subjects(table: FileTable, name: str) -> bool:
    """Whether a column is an identifier, or has a name such as "loan" and holds no amounts."""
    if role(table, name) == IDENTIFIER:
        return True
    return _SUBJECT_NAME.fullmatch(name) is not None and not table.text(name).str.contains(r"\d[.,]\d").any()


def _key_that_separates_times(frame: pl.DataFrame, keys: list[str], times: list[str]) -> str | None:
    if not times or frame.n_unique(times) > _DISTINCT_IN_STACKED_TIMES * len(frame):
        return None
    for name in keys:
        if frame.n_unique([name, *times]) == len(frame):
            return name
    return None
