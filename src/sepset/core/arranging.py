"""The rows of a long table as sequences: grouped by some columns, sorted by another, with skipped times filled.

A mistake in a row is a `BadValue` whose `step` is the number of that row in the table.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.checks import check_memory
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, factorize
from sepset.core.spacing import digits_as_dates
from sepset.core.times import as_times, numbers_as_dates

_ROUNDING = 1e-6  # steps by which a gap may miss a whole number of them
_MOST_STEPS = 1e15  # A gap is cut to this, so that it fits an integer. It is far more than memory holds.


class ArrangedRows(NamedTuple):
    """A table's rows, sequence by sequence and in time order."""

    steps: Array
    lengths: Ints
    names: tuple[Name, ...] | None  # of the sequences, if the rows were grouped
    positions: Ints  # for each row of the table, its index in `steps`
    times: Array | None  # for each step, if the rows were sorted and no step was put in


def arrange_rows(
    frame: Frame,
    values: Array,
    *,
    by: Sequence[Name],
    order: Name | None,
    step: float | timedelta | None,
    keep_ties: bool,
    place: Callable[[int], str],
) -> ArrangedRows:
    """Group and sort `values`, which has a row for each row of `frame`, as `Sequences.from_table` describes.

    `place` says where a row came from, for messages.
    """
    names, sequence_of_row = _group_rows(frame, by, len(values))
    advances = np.ones(len(values), np.int64)  # for each row once sorted, the steps since the row before
    if order is None:
        times = None
        rows = np.lexsort([sequence_of_row])
        sequences = sequence_of_row[rows]
    else:
        unsorted_times = as_times(frame[order], order)
        if unsorted_times.dtype.kind in "if":  # The gap between two narrow numbers may not fit their type.
            unsorted_times = unsorted_times.astype(f"{unsorted_times.dtype.kind}8", copy=False)
        rows = _in_time_order(unsorted_times, sequence_of_row)
        times = unsorted_times[rows]
        sequences = sequence_of_row[rows]
        within = sequences[1:] == sequences[:-1]  # whether a row and the next are in one sequence
        gaps = np.diff(times)
        tie = None if keep_ties else _first_tie(gaps, within)
        if tie is not None:
            first, second = rows[tie : tie + 2].tolist()
            cause = f"{order!r} is {frame[order][second]} both here and at {place(first)}"
            raise BadValue(second, cause + _advice_on_a_tie(None if names is None else names[sequences[tie]]))
        if step is not None:
            advances[1:][within] = _whole_steps(_gaps_for_step(times, step)[within], step, rows[1:][within])

    bytes_per_step = values[0:1].nbytes
    check_memory(float(advances.sum(dtype=float)) * bytes_per_step, "the steps with their gaps filled")
    positions = np.empty(len(rows), np.int64)
    positions[rows] = np.cumsum(advances) - 1
    lengths = np.bincount(sequences, advances).astype(np.int64)
    if lengths.sum() == len(rows):
        return ArrangedRows(values[rows], lengths, names, positions, times)
    missing = np.nan if values.dtype.kind in "biuf" else None
    steps = np.full((lengths.sum(), *values.shape[1:]), missing)
    steps[positions] = values
    return ArrangedRows(steps, lengths, names, positions, times=None)


def _in_time_order(times: Array, sequence_of_row: Ints) -> Ints:
    """The rows, sequence by sequence and sorted. In a table that is newest first, so are the rows of one time."""
    rows = np.argsort(sequence_of_row, kind="stable")
    within = np.diff(sequence_of_row[rows]) == 0
    grouped = times[rows]
    if not (within & (grouped[1:] < grouped[:-1])).any():
        return rows
    is_newest_first = not (within & (grouped[1:] > grouped[:-1])).any()
    if is_newest_first:
        rows = rows[::-1]
    return np.asarray(rows[np.lexsort([times[rows], sequence_of_row[rows]])])


def _gaps_for_step(times: Array, step: float | timedelta) -> Array:
    """The gaps between times. Dates in digits have gaps of so many days or months, whatever the digits do."""
    if isinstance(step, timedelta | np.timedelta64):
        dates = numbers_as_dates(times)
        return np.diff(times if dates is None else dates.astype("datetime64[us]"))
    dates = digits_as_dates(times)
    return np.diff(times if dates is None else dates.astype(np.int64))


def _group_rows(frame: Frame, by: Sequence[Name], row_count: int) -> tuple[tuple[Name, ...] | None, Ints]:
    """The names of the sequences, and the index among them of each row's.

    They are sorted, so that shuffling the table changes nothing. With several columns, a name joins their values.
    """
    if not by:
        return None, np.zeros(row_count, np.int64)
    if len(by) == 1:
        names, codes = _factorize_key(frame, by[0])
        return tuple(names), codes
    names_by_column, codes_by_column = zip(*(_factorize_key(frame, column) for column in by), strict=True)
    keys, sequence_of_row = np.unique(np.stack(codes_by_column, axis=1), axis=0, return_inverse=True)
    joined = []
    for key in keys:
        parts = [str(names[code]) for names, code in zip(names_by_column, key, strict=True)]
        joined.append(", ".join(parts))
    return tuple(joined), sequence_of_row.reshape(-1)


def _factorize_key(frame: Frame, column: Name) -> tuple[list[Name], Ints]:
    """The names in a column that tells sequences apart, and each row's code. A date is named as it prints."""
    values = frame[column]
    if values.dtype.kind in "mM":
        names, codes = factorize(values.astype(str), "sequence name")
        is_blank = np.isnan(values)
    else:
        names, codes = factorize(values, "sequence name")
        is_blank = codes < 0
    if is_blank.any():
        raise BadValue(int(np.argmax(is_blank)), f"column {column!r} is blank, so the row is in no sequence")
    return names, codes


def _first_tie(gaps: Array, within: Bools) -> int | None:
    """The index of the first gap of no time within a sequence, if there is one."""
    no_time = np.zeros(1, gaps.dtype)
    is_tie = within & (gaps == no_time)
    return int(np.argmax(is_tie)) if is_tie.any() else None


def _advice_on_a_tie(sequence: Name | None) -> str:
    if sequence is not None:
        return f", in one sequence ({sequence!r}); in Python, ties='keep' leaves such rows in the table's order"
    return "; if there are several sequences, name the column that tells them apart (--by)"


def _whole_steps(gaps: Array, step: float | timedelta, rows: Ints) -> Ints:
    """How many times `step` goes into each gap, which must be a whole number from 1. `rows` end the gaps."""
    ratios, tolerance = _ratios_to_step(gaps, step)
    counts = np.rint(ratios)
    is_off = (np.abs(ratios - counts) > tolerance) | (counts < 1)
    if is_off.any():
        first = int(np.argmax(is_off))
        raise BadValue(int(rows[first]), f"this time is {ratios[first]:g} steps after the one before it")
    return np.asarray(np.minimum(counts, _MOST_STEPS), np.int64)


def _ratios_to_step(gaps: Array, step: float | timedelta) -> tuple[Floats, float]:
    """The gaps in units of `step`, and how far one may lie from a whole number."""
    if gaps.dtype.kind != "m":
        if isinstance(step, timedelta | np.timedelta64) or not step > 0:
            raise InputError(f"step is {step!r}; for these times it must be a positive number")
        return gaps / step, _ROUNDING
    if not isinstance(step, timedelta | np.timedelta64) or not step > step * 0:
        raise InputError(f"step is {step!r}; for these times it must be a positive timedelta")
    period = np.timedelta64(step)
    tolerance = _ROUNDING
    if not period % np.timedelta64(1, "D"):
        tolerance += float(np.timedelta64(1, "h") / period)  # A clock change makes a day an hour longer or shorter.
    return gaps / period, tolerance
