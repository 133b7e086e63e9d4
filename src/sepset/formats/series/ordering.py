"""Which columns of a table group its rows into sequences, and which put them in time order.

Rows are grouped and sorted only as the user or the model says. Where the table suggests that they should have been,
reading stops, and the message names the option.
"""

from collections.abc import Sequence

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import Name, counted, listed
from sepset.core.sequences import Sequences
from sepset.core.times import as_times
from sepset.formats.series.selection import NO_COLUMN, ColumnSelection
from sepset.formats.tables.roles import COUNTER, holds_dates, role, sequence_key
from sepset.formats.tables.table import FileTable

_MOST_TIES = 0.5  # as a share of the rows, in a column that could sort them where ties are kept


def by_columns(table: FileTable, selection: ColumnSelection) -> list[str]:
    """The columns that group the rows: as given, or else as when the model was fitted, if the table has those."""
    if selection.by:
        return _given(table, selection.by)
    if selection.width and table.columns[:2] == ["sequence", "step"]:  # As `sepset sample` writes them.
        return ["sequence"]
    if selection.source is not None and selection.source.by:
        return _remembered(table, selection.source.by, "split by")
    return []


def order_column(table: FileTable, selection: ColumnSelection) -> str | None:
    """The column that sorts the rows: as given, or else as when the model was fitted, if the table has that."""
    columns = []
    if selection.order:
        columns = _given(table, [selection.order])
    elif selection.source is not None and selection.source.order is not None:
        columns = _remembered(table, [selection.source.order], "sorted by")
    return columns[0] if columns else None


def _given(table: FileTable, names: Sequence[str]) -> list[str]:
    """The columns that the user named. "none" names none, unless a column is so called."""
    return [table.find(name) for name in names if name != NO_COLUMN or name in table.columns]


def _remembered(table: FileTable, names: Sequence[Name], use: str) -> list[str]:
    """The columns that a model remembers, if the table has them all, and else none. A note says which."""
    present = {name.casefold() for name in table.columns}
    if all(str(name).casefold() in present for name in names):
        table.notes.append(f"{use} {listed(names)}, as when the model was fitted")
        return [table.find(name) for name in names]
    table.notes.append(f"not {use} {listed(names)} as when the model was fitted, since there is no such column")
    return []


def refuse_stacked(
    table: FileTable, selection: ColumnSelection, *, columns: list[str], available: list[str], order: str | None
) -> None:
    """Refuse to take as one sequence a table that seems to hold several.

    `columns` are those taken as data, among the `available` ones that have no other use.
    """
    fitted_on_one_sequence = selection.source is not None and not selection.source.by
    if selection.by or fitted_on_one_sequence:
        return
    # A column of data can be the key, unless it was chosen or is the only one.
    candidates = available
    if selection.columns or selection.source or len(columns) == 1:
        candidates = [name for name in available if name not in columns]
    key = sequence_key(table, candidates, available, order)
    if key is not None:
        raise InputError(
            f"column {key!r} looks as if it tells several sequences apart. Pass --by {key}, "
            f"or --by {NO_COLUMN} to take all rows as one sequence"
        )


def find_timeline(table: FileTable, data: Sequences, spare: list[str], selection: ColumnSelection) -> str | None:
    """The first of the `spare` columns that holds dates which the rows follow. Its times are set on `data`.

    If the rows follow none, and a column of dates could sort them, they may be shuffled or newest first, and are
    refused.
    """
    most_ties = _MOST_TIES if selection.ties == "keep" else 0.0
    sequence_of_step = np.repeat(np.arange(len(data)), data.lengths)
    within = sequence_of_step[1:] == sequence_of_step[:-1]  # whether a step and the next are in one sequence
    refusals = []
    for name in _time_columns(table, spare, selection):
        try:
            times = data.align(as_times(table.times(name), name), "times")
        except InputError:
            continue
        goes_back = within & (times[1:] < times[:-1])
        if not goes_back.any():
            data.set_times(times, name)
            return name
        sorted_times = times[np.lexsort([times, sequence_of_step])]
        is_tie = within & (sorted_times[1:] == sorted_times[:-1])
        if is_tie.mean() <= most_ties:
            place = data.place(int(np.argmax(goes_back)) + 1)
            refusals.append(
                f"at {place}, {name!r} goes back in time. Pass --order {name} to sort the rows, "
                f"or --order {NO_COLUMN} to take them as they stand"
            )
        elif times.dtype.kind == "M":
            table.notes.append(f"{name!r} repeats and goes back in time; if there are several sequences, pass --by")
    if refusals:
        raise InputError(refusals[0])
    return None


def _time_columns(table: FileTable, spare: list[str], selection: ColumnSelection) -> list[str]:
    """The columns of dates. If the table lacks the column that a model was sorted by, a counter may be it, renamed."""
    order_is_lost = selection.source is not None and selection.source.order is not None
    return [name for name in spare if holds_dates(table, name) or (order_is_lost and role(table, name) == COUNTER)]


def gap_notes(data: Sequences) -> list[str]:
    """A note on rows that share a time, or else on long gaps, if there are any."""
    spacing = data.spacing
    if spacing.ties:
        rows = counted(spacing.ties, "row")
        return [f"{rows} with the same {data.time_name!r} as the one before, kept in the file's order"]
    if spacing.long:
        return [f"{counted(spacing.long, 'long gap')} in {data.time_name!r} taken as one step each; see --step"]
    return []
