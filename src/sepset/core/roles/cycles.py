"""Numbers that start again down a table: by themselves, as hours do, or for each subject, as visits do."""

import re

import numpy as np

from sepset.core.arrays import Array
from sepset.core.names import Name
from sepset.core.roles.columns import FEWEST_TELLING_ROWS, Column, Content

# Weekdays, months, hours, days of a month, half hours, weeks, minutes, quarter hours and days of a year.
_LENGTHS_OF_CYCLES = (7, 12, 24, 28, 29, 30, 31, 48, 52, 53, 60, 96, 365, 366)
_NEAR_THE_END = 0.85  # of a cycle, which the shortest month and the last working day both reach
_HOURS = 24
_FEWEST_IN_A_COUNT = 3  # Two values that alternate are a flag.
_NEVER_A_CYCLE = re.compile(r"(?i)(^|[ _.-])(step|visit|wave|trial|frame|position)s?($|[ _.-])")
_SHORT_CYCLE = re.compile(r"(?i)quarter|week_?day|day.?of.?week|^dow$")
_HOUR = re.compile(r"(?i)hour")


def go_round(name: Name, times: Array) -> bool:
    """Whether times, which do go back, are of a kind that starts again by itself, as times of day and months are."""
    if times.dtype.kind == "M":
        return bool(np.ptp(times.astype("datetime64[s]")) < np.timedelta64(1, "D"))
    distinct = np.unique(times)
    if len(distinct) == len(times) or _NEVER_A_CYCLE.search(str(name)):
        return False
    are_opening_hours = _HOUR.search(str(name)) is not None and distinct[0] > 1 and distinct[-1] <= _HOURS
    if are_opening_hours or _SHORT_CYCLE.search(str(name)):
        return True
    step = np.diff(distinct).min()
    spans_a_cycle = 0 <= distinct[0] <= max(step, 1) and np.ptp(distinct) + step in _LENGTHS_OF_CYCLES
    ends = times[:-1][times[1:] < times[:-1]]
    return bool(spans_a_cycle and len(ends) and np.median(ends) >= _NEAR_THE_END * distinct[-1])


def counts_for_each_subject(column: Column) -> bool:
    """Whether a count starts again, in no cycle of the calendar."""
    return counts_and_starts_again(column) and not go_round(column.name, column.cells)


def counts_and_starts_again(column: Column) -> bool:
    """Whether numbers go up by one from 0 or 1, and keep going back there."""
    cells = column.cells
    if column.content is not Content.NUMBERS or len(cells) < FEWEST_TELLING_ROWS or cells[0] not in (0, 1):
        return False
    rises = np.diff(cells) == 1
    starts_again = cells[1:] == cells[0]
    if not (rises | starts_again).all() or not starts_again.any() or rises.mean() <= 1 / 2:
        return False
    return len(column.distinct) >= _FEWEST_IN_A_COUNT
