"""Which columns of a table group its rows into sequences, and which put them in time order.

Rows are grouped and sorted only as the user or the model says. Where the table suggests that they should have been,
reading stops, and the message names the option.
"""

import shlex
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name, counted, listed
from sepset.core.roles.survey import Survey, disorder
from sepset.core.roles.timeline import Timeline, joined_timeline
from sepset.core.sequences import Sequences
from sepset.core.stamps import Stamps
from sepset.formats.series.selection import NO_COLUMN, ColumnSelection
from sepset.formats.tables.stray_rows import EMPTY_ROW
from sepset.formats.tables.table import FileTable

_FEWEST_PARTINGS = 2  # One empty line is as likely to be a slip.
_MOST_NEW_TIES = 0.25  # as a share of the rows. Two subjects with the same times give a half.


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


def times_to_sort_by(table: FileTable, order: str, *, by: Sequence[str], spare: Sequence[str]) -> Array:
    """The times in the column `order`. Where those have ties, any of the `spare` columns that divide them join in."""
    times = table.times(order)
    if not spare or table.frame.n_unique([*by, order]) == len(times):
        return times
    columns = [table.column(name) for name in table.columns if name == order or name in spare]
    head = next(column for column in columns if column.name == order)
    timeline = joined_timeline(head, columns)
    if len(timeline.names) == 1:
        return times
    table.notes.append(f"sorted by {listed(timeline.names)} together")
    return timeline.times


class StackedSequences(InputError):
    """A table was to be one sequence, and the columns of `key` seem to tell several apart."""

    def __init__(self, message: str, key: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.key = key


def refuse_stacked(survey: Survey, candidates: Sequence[str], order: str | None) -> None:
    """Refuse to take as one sequence a table in which some of the `candidates` seem to tell several apart."""
    key = [str(name) for name in survey.key(candidates, order)]
    if key:
        subject = f"column {key[0]!r} looks as if it tells" if len(key) == 1 else f"columns {listed(key)} seem to tell"
        raise StackedSequences(
            f"{subject} several sequences apart. Pass --by {shlex.quote(','.join(key))}, "
            f"or --by {NO_COLUMN} to take all rows as one sequence",
            key,
        )
    label = survey.label_of_first_rows(candidates)
    if label is not None:
        raise InputError(
            f"column {label!r} seems to name each sequence in its first row only. Fill it down, and pass --by "
            f"{shlex.quote(str(label))}; or pass --by {NO_COLUMN} to take all rows as one sequence"
        )


def refuse_blocks(table: FileTable) -> None:
    """Refuse to join rows that empty lines part into blocks, where nothing else says how the rows follow each other."""
    if table.lines is None:
        return
    lines = table.lines
    others = [line.line for line in table.left_out if line.reason != EMPTY_ROW]
    is_parted = np.diff(lines) - np.diff(np.searchsorted(sorted(others), lines)) > 1
    if is_parted.sum() < _FEWEST_PARTINGS or is_parted.all():  # Double spacing parts nothing.
        return
    raise InputError(
        f"empty lines part the rows into {is_parted.sum() + 1:,} blocks, the first after line "
        f"{lines[is_parted.argmax()]}. If each block is a sequence, number them in a column and pass --by; if the "
        f"lines are missing steps, pass --keep-rows; to ignore them, pass --by {NO_COLUMN}"
    )


def refuse_interleaving(data: Sequences) -> None:
    """Refuse sequences in which sorting brought together many rows of one time that the file had apart."""
    most_ties = _MOST_NEW_TIES * len(data.steps)
    if data.times is None or data.spacing.ties <= most_ties:
        return
    sequence_of_row = data.in_row_order(data.sequence_of_step)
    rows = np.argsort(sequence_of_row, kind="stable")
    times = data.in_row_order(data.times)[rows]
    ties_in_file = np.count_nonzero((times[1:] == times[:-1]) & (np.diff(sequence_of_row[rows]) == 0))
    if data.spacing.ties - ties_in_file > most_ties:
        raise InputError(
            f"{data.time_name!r} goes through the same times again and again, so sorting by it would shuffle the rows "
            f"together. If there are several sequences, give --by every column that tells them apart; otherwise pass "
            f"--order {NO_COLUMN} to take the rows as they stand"
        )


def find_timeline(
    table: FileTable, survey: Survey, data: Sequences, spare: Sequence[str], selection: ColumnSelection
) -> str | None:
    """The first of the `spare` columns that holds times which the rows follow. Those are set on `data`.

    Rows that follow none of the times may be shuffled, newest first or several sequences, and are refused.
    """
    # If the table lacks the column that a model was sorted by, a counter may be it, renamed.
    order_is_lost = selection.source is not None and selection.source.order is not None
    sequence_of_step = np.repeat(np.arange(len(data)), data.lengths)
    refusals = []
    for timeline in survey.orderings(spare, with_counters=order_is_lost):
        name = str(timeline.names[0])
        times = data.align(timeline.times, "times")
        found = disorder(timeline._replace(times=times), sequence_of_step, ties_are_kept=selection.ties == "keep")
        if found is not None:
            refusals.append(_out_of_order(data.place(found.step), name, repeats=found.repeats))
            continue
        _refuse_words_among_times(table, timeline)
        rises = (times[1:] >= times[:-1]) | (np.diff(sequence_of_step) > 0)
        if rises.all():
            data.set_times(times, name)
            return name
    if refusals:
        raise InputError(refusals[0])
    return None


def _out_of_order(place: str, name: str, *, repeats: bool) -> str:
    as_they_stand = f"--order {NO_COLUMN} to take the rows as they stand"
    if repeats:
        return (
            f"at {place}, {name!r} repeats and goes back in time. If there are several sequences, name the column that "
            f"tells them apart with --by; otherwise pass {as_they_stand}"
        )
    return (
        f"at {place}, {name!r} goes back in time. Pass --order {shlex.quote(name)} to sort, or {as_they_stand}. If "
        "another subject's rows start there, add a column that tells the subjects apart, and pass --by"
    )


def _refuse_words_among_times(table: FileTable, timeline: Timeline) -> None:
    """A row with a word for its time may be a remark or a summary, and no step."""
    name = str(timeline.names[0])
    undated = np.flatnonzero(~np.isfinite(timeline.times))
    if not len(undated):
        return
    cells = table.text(name).gather(undated)
    if cells.count():
        row = int(undated[cells.is_not_null().arg_max() or 0])
        raise InputError(
            f"{table.place(row)}, column {name!r}: {cells.drop_nulls()[0]!r} is unlike the other times. If the row is "
            f"no data, leave it out with --drop-lines; if it is, pass --order {NO_COLUMN}"
        )


def stamps_of(table: FileTable, name: str, data: Sequences) -> Stamps:
    """The column of times as the file has it, with the times that were read from it."""
    cells = table.frame[name]
    zone = getattr(cells.dtype, "time_zone", None)
    if data.stamps is not None:
        return data.stamps._replace(cells=cells, times=data.stamps.cells, zone=zone)
    assert data.times is not None
    return Stamps(name, cells, data.in_row_order(data.times), zone)


def gap_notes(data: Sequences) -> list[str]:
    """A note on rows that share a time, or else on long gaps, if there are any."""
    spacing = data.spacing
    if spacing.ties:
        rows = counted(spacing.ties, "row")
        return [f"{rows} with the same {data.time_name!r} as the one before, kept in the file's order"]
    if spacing.long:
        return [f"{counted(spacing.long, 'long gap')} in {data.time_name!r} taken as one step each; see --step"]
    return []
