"""Columns that seem to tell several sequences apart, such as the patients of a study or the cases of a log."""

import re
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.names import Name
from sepset.core.roles.columns import FEWEST_TELLING_ROWS, MOSTLY, Column, Content, is_named_as_identifier
from sepset.core.roles.cycles import counts_and_starts_again
from sepset.core.spacing import are_years, spacing

_SUBJECT_NAME = re.compile(
    r"(?i)subject|patient|user|session|participant|animal|individual|sequence|visitor|customer|who|client|account"
    r"|loan|store|ticker|symbol|station|device|machine|player|case|firm|company|country|region|plant|site|unit"
)
_DISTINCT_IN_STACKED_TIMES = 0.75  # Times with no greater share of distinct cells may be those of several sequences.
_SUBJECTS_PER_TIME = 3  # A key has no more values than this many for each row of the commonest time.
_FEWEST_ARRIVALS = 6  # Among this many values, it is no chance that each first appears after the one below it.
_LEAST_SERIAL = 1000  # Shorter numbers are as likely to be amounts.
_RANDOM_STRIDE = 0.25  # as a share of the values. Even draws move by a third, and measurements by far less.
_LEAST_WITH_MORE_ROWS = 0.3  # of subjects, though in a log of clicks most may have only one
_MOST_UNEVEN = 0.1  # of the gaps, in the times of one series


def could_be_key(column: Column) -> bool:
    """Whether a column has names or whole numbers, several of them with two rows each on average, and no blank."""
    is_filled = len(column.filled) == len(column.cells)
    return is_filled and column.is_discrete and 1 < len(column.distinct) <= len(column.cells) / 2


def is_named_as_subject(name: Name) -> bool:
    """Whether a column's name says that it tells who or what each row is of. A code may as well tell a state."""
    is_code = str(name).lower().endswith("code")
    return is_named_as_identifier(name) and not is_code


def is_word_for_subject(name: Name) -> bool:
    """Whether a column's whole name is a common word for a subject, such as "patient" or "firm"."""
    return _SUBJECT_NAME.fullmatch(str(name)) is not None


def labels_subjects(column: Column, times: Array | None) -> bool:
    """Whether a column is a key by its own values, or by values that suit an identifier and the name of one."""
    if is_named_as_subject(column.name):
        return True
    if times is not None and _are_one_series(times):
        return False
    if times is not None and _are_serial_numbers(column):
        return True
    if times is None and counts_and_starts_again(column):
        return False  # It counts hours, or each subject's visits.
    return _stands_in_blocks(column) or _is_numbered_by_arrival(column)


def labels_first_rows(column: Column) -> bool:
    """Whether a column names each subject in its first row only, as merged cells and pivot tables leave it."""
    is_filled = np.isfinite(column.cells)
    is_sparse = 1 < len(column.filled) < MOSTLY * len(column.cells) and is_filled[0]
    if not is_sparse or not column.is_discrete or len(column.distinct) < len(column.filled):
        return False
    if np.count_nonzero(is_filled[:-1] & ~is_filled[1:]) < _LEAST_WITH_MORE_ROWS * len(column.filled):
        return False
    if is_named_as_subject(column.name) or _SUBJECT_NAME.search(str(column.name)):
        return True
    if len(column.distinct) < FEWEST_TELLING_ROWS:
        return False
    return column.content is Content.NAMES or bool((np.diff(column.filled) == 1).all())


def likely_keys(candidates: Sequence[Column], times: Array | None) -> list[Column]:
    """Those of the `candidates` that may be keys, the likeliest first. `times` has the time of each row, if known."""
    ranked = []
    for column in candidates:
        separates_times = times is not None and _separates_times([column], times)
        is_label = labels_subjects(column, times)
        if separates_times or is_label or is_word_for_subject(column.name):
            has_telling_name = _SUBJECT_NAME.search(str(column.name)) is not None
            evidence = (separates_times, is_label, has_telling_name, column.content is Content.NAMES)
            ranked.append((evidence, column))
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    return [column for _, column in ranked]


def joint_key(candidates: Sequence[Column], times: Array) -> list[Column]:
    """The fewest of the `candidates` that separate repeated times together, as shop and product do; or none."""
    key = list(candidates)
    if not key or not _separates_times(key, times):
        return []
    for column in sorted(candidates, key=lambda column: -len(column.distinct)):
        others = [other for other in key if other is not column]
        if others and _separates_times(others, times):
            key = others
    return key


def joint_codes(columns: Sequence[Array]) -> Ints:
    """For each row, the number of its combination of values, from 0."""
    codes = np.zeros(len(columns[0]), np.int64)
    for cells in columns:
        distinct, column_codes = np.unique(cells, return_inverse=True)
        _, codes = np.unique(codes * len(distinct) + column_codes, return_inverse=True)
    return codes


def _separates_times(key: Sequence[Column], times: Array) -> bool:
    """Whether times repeat, but never within one value of the `key`, which has too few values for that to be chance."""
    _, rows_at_time = np.unique(times, return_counts=True)
    if len(rows_at_time) > _DISTINCT_IN_STACKED_TIMES * len(times):
        return False
    subjects = joint_codes([column.cells for column in key])
    if subjects.max() >= _SUBJECTS_PER_TIME * rows_at_time.max():
        return False
    return bool(joint_codes([subjects, times]).max() + 1 == len(times))


def _are_one_series(times: Array) -> bool:
    """Whether times run one way, nearly always by the same step."""
    if times[0] > times[-1]:
        times = times[::-1]
    if not (times[1:] > times[:-1]).all():
        return False
    return spacing(times, np.array([0, len(times)])).uneven <= min(1, _MOST_UNEVEN * len(times))


def _stands_in_blocks(column: Column) -> bool:
    """Whether all the rows of each value stand together."""
    changes = int(np.count_nonzero(column.filled[1:] != column.filled[:-1]))
    return changes + 1 == len(column.distinct)


def _is_numbered_by_arrival(column: Column) -> bool:
    """Whether each number first appears after all those below it, and rows then jump about, as cases in a log do."""
    if column.content is not Content.NUMBERS or len(column.distinct) < _FEWEST_ARRIVALS:
        return False
    newest = np.maximum.accumulate(column.filled)
    arrivals = np.count_nonzero(np.diff(newest)) + 1
    jumps = np.count_nonzero(_strides(column) > 1)  # A random walk has none.
    return bool(arrivals == len(column.distinct) and jumps > arrivals / 2)


def _are_serial_numbers(column: Column) -> bool:
    """Whether rows jump all over one unbroken run of long numbers, as among the customers 4711 to 4790."""
    distinct = column.distinct
    if len(distinct) < _FEWEST_ARRIVALS or distinct[0] < _LEAST_SERIAL or are_years(distinct):
        return False
    is_unbroken = np.ptp(distinct) + 1 == len(distinct)
    return bool(is_unbroken and _strides(column).mean() > _RANDOM_STRIDE * len(distinct))


def _strides(column: Column) -> Array:
    """How far each row is from the one before, in places among the distinct values."""
    return np.asarray(np.abs(np.diff(np.searchsorted(column.distinct, column.filled))))
