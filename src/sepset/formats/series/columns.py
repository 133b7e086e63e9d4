"""Sequences from the columns of a table: which hold the data, which group the rows, and which sort them."""

from collections.abc import Mapping, Sequence

import numpy as np

from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import counted, listed
from sepset.core.sequences import Sequences
from sepset.core.times import as_times
from sepset.formats.series.selection import NAMES, NUMBERS, Selection, Series
from sepset.formats.tables.roles import dates_rows, role
from sepset.formats.tables.table import Table

FILE_ORDER = "none"


def from_table(table: Table, selection: Selection) -> Series:
    by, order = _arrangement(table, selection)
    labels = None if selection.labels is None else table.find(selection.labels)
    others = [name for name in table.columns if name not in (*by, order, labels)]
    columns = [table.find(name) for name in selection.columns] or _default_columns(table, others, selection, bool(by))
    if reused := [name for name in columns if name not in others or columns.count(name) > 1]:
        raise InputError(f"column {reused[0]!r} is given twice; a column has one use")
    if selection.width not in (None, len(columns)):
        raise InputError(
            f"the model takes {counted(selection.width or 0, 'column')}, and the data has {listed(columns)}; "
            "choose with --columns, or pass --lines if each line is a sequence"
        )
    values = {name: table.identifiers(name) for name in by} | ({order: table.times(order)} if order else {})
    kinds = _kinds(table, columns, selection.kinds)
    for name, kind in zip(columns, kinds, strict=True):
        values[name] = table.names(name, selection.symbols) if kind == NAMES else table.numbers(name)
    data = Sequences.from_table(values, columns, by=by, order=order, lines=table.lines)
    if order is None and selection.order is None and table.headed:
        order = _timeline(table, data, [name for name in others if name not in columns])
    return Series(data, lambda: table.frame, kinds, None if labels is None else table.names(labels), table.notes, order)


def _timeline(table: Table, data: Sequences, spare: list[str]) -> str | None:
    """A spare column of dates that the rows follow. If they follow none, they may be shuffled or newest first."""
    unsorted = []
    for name in (name for name in spare if dates_rows(table, name)):
        try:
            times = data.align(as_times(table.times(name), name), "times")
        except InputError:
            continue
        owner = np.repeat(np.arange(len(data)), data.lengths)
        within = owner[1:] == owner[:-1]
        if not (back := within & (times[1:] < times[:-1])).any():
            data.times, data.time_name = times, name
            return name
        ranked = times[np.lexsort([times, owner])]
        if not (within & (ranked[1:] == ranked[:-1])).any():
            unsorted.append(
                f"at {data.place(int(np.argmax(back)) + 1)}, {name!r} goes back in time. Pass --order {name}"
            )
        elif times.dtype.kind == "M":
            table.notes.append(f"{name!r} repeats and goes back in time; if there are several sequences, pass --by")
    if unsorted:
        raise InputError(f"{unsorted[0]} to sort the rows, or --order {FILE_ORDER} to take them as they stand")
    return None


def _arrangement(table: Table, selection: Selection) -> tuple[list[str], str | None]:
    """The columns that group and sort the rows: as given, or else as the model was learned, where they exist."""
    by = [table.find(name) for name in selection.by]
    as_filed = selection.order == FILE_ORDER and FILE_ORDER not in table.columns
    order = None if as_filed or selection.order is None else table.find(selection.order)
    if (source := selection.source) is not None:
        present = {name.casefold() for name in table.columns}
        if not by and source.by and present >= {str(name).casefold() for name in source.by}:
            by = [table.find(name) for name in source.by]
            table.notes.append(f"one sequence for each {listed(by)}, as when the model was fitted")
        if selection.order is None and source.order is not None and str(source.order).casefold() in present:
            order = table.find(source.order)
            table.notes.append(f"sorted by {order!r}, as when the model was fitted")
    return by, order


def _default_columns(table: Table, others: list[str], selection: Selection, grouped: bool) -> list[str]:
    wanted = [str(name) for name in selection.source.columns] if selection.source and table.headed else []
    present = {name.casefold() for name in others}
    if wanted and (len(others) > 1 or wanted[0].casefold() in present):
        return [table.find(name) for name in wanted]
    if len(others) == 1:
        return others
    if selection.width == 1 and "value" in others:
        return ["value"]
    if (numbered := [f"value_{d + 1}" for d in range(selection.width or 0)]) and set(numbered) <= set(others):
        return numbered
    roles = {name: role(table, name) for name in others}
    if left_out := [f"{name!r} ({why})" for name, why in roles.items() if why]:
        table.notes.append(f"left out {', '.join(left_out)}; choose with --columns")
    for name, why in roles.items():
        if why == "an identifier" and not grouped and 1 < table.frame[name].n_unique() <= len(table.frame) / 2:
            raise InputError(
                f"column {name!r} looks as if it tells several sequences apart. Pass --by {name}, or name "
                "the data with --columns to take all rows as one sequence"
            )
    if not (columns := [name for name, why in roles.items() if not why]):
        raise InputError(f"no column looks like data: {', '.join(left_out) or 'none is left'}. Choose with --columns")
    return columns


def _kinds(table: Table, columns: list[str], given: Sequence[str] | Mapping[str, str]) -> list[str]:
    if isinstance(given, Mapping):
        chosen = {str(find_column(name, columns)): kind for name, kind in given.items()}
    elif len(given) in (0, 1, len(columns)):
        chosen = dict(zip(columns, list(given) * len(columns), strict=False))
    else:
        raise InputError(f"{counted(len(given), 'kind')} of emission given for the columns {listed(columns)}")
    return [chosen.get(name) or (NUMBERS if table.is_numeric(name) else NAMES) for name in columns]
