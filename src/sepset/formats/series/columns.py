"""Sequences from the columns of a table: which hold the data, which group the rows, and which sort them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, counted, listed, one_or_many, unused
from sepset.core.sequences import Sequences, Source
from sepset.core.times import as_times
from sepset.formats.series.selection import NAMES, NUMBERS, ColumnSelection, Series
from sepset.formats.tables.roles import COUNTER, dates_rows, role, sequence_key
from sepset.formats.tables.table import FileTable

NO_COLUMN = "none"


def from_table(table: FileTable, selection: ColumnSelection) -> Series:
    source, (by, order) = selection.source, _arrangement(table, selection)
    labels = None if selection.labels is None else table.find(selection.labels)
    covariates = list(dict.fromkeys(map(table.find, selection.covariates)))
    others = [name for name in table.columns if name not in (*by, order, labels, *covariates)]
    columns = [name for name in map(table.find, selection.columns) if name not in covariates]
    if selection.columns and not columns:
        raise InputError(f"column {covariates[0]!r} is given twice; a column has one use. For its own past, see --lags")
    columns = columns or _default_columns(table, others, selection)
    kinds = _kinds(table, columns, selection.kinds) if selection.width in (None, len(columns)) else []
    free = [*others, order] if selection.width else others  # A model may have the time among its covariates.
    if reused := [name for name in columns if name not in free or columns.count(name) > 1]:
        raise InputError(f"column {reused[0]!r} is given twice; a column has one use")
    if selection.single and len(table.frame) == len(others) - 1 and table.frame[others[0]].to_list() == others[1:]:
        raise InputError("this is a matrix, not a record of steps; `sepset show` takes it as it is")
    if selection.single and len(columns) > 1:
        raise InputError(
            f"a chain takes one column of states, and there are {listed(columns)}. Choose one with --columns, or pass "
            "--lines if each row is a sequence. `sepset show` takes a table of from, to and count as it is"
        )
    if selection.width not in (None, len(columns)):
        raise InputError(
            f"the model takes {counted(selection.width or 0, 'column')}, and the data has {listed(columns)}; "
            "choose with --columns, or pass --lines if each line is a sequence"
        )
    if not selection.by and not by and (source is None or source.by):
        # A column of data can be the key, unless it was chosen or is the only one.
        chosen = columns if selection.columns or source or len(columns) == 1 else []
        _refuse_stacked(sequence_key(table, [name for name in others if name not in chosen], others, order))
    if selection.single and selection.width is None:
        _refuse_as_states(table, columns[0])
    values = {name: table.identifiers(name) for name in by} | ({order: table.times(order)} if order else {})
    columns += covariates
    for name, kind in zip(columns, kinds + [NUMBERS] * len(covariates), strict=True):
        values[name] = table.names(name, selection.symbols) if kind == NAMES else table.numbers(name)
    step = selection.step or (source.step if source and order == source.order else None)
    data = Sequences.from_table(values, columns, by=by, order=order, step=step, ties=selection.ties, lines=table.lines)
    if order is None and selection.order is None and table.headed:
        spare = [name for name in others if name not in columns]
        lost = source is not None and source.order is not None  # Then a renamed counter may be the order.
        order = _timeline(
            table,
            data,
            [n for n in spare if dates_rows(table, n) or (lost and role(table, n) == COUNTER)],
            0.5 if selection.ties == "keep" else 0.0,
        )
    table.notes += _spacing_notes(data)
    return Series(data, lambda: table.frame, kinds, None if labels is None else table.names(labels), table.notes, order)


def from_wide(table: FileTable, selection: ColumnSelection) -> Series:
    """A sequence on each row, with a step in each column."""
    by = [table.find(name) for name in selection.by]
    others = [name for name in table.columns if name not in by]
    steps = [table.find(name) for name in selection.columns] or _default_columns(table, others, ColumnSelection())
    rows, key = np.repeat(np.arange(len(table.frame)), len(steps)), by or [unused("row", table.columns)]
    cells = (
        pl.DataFrame([table.frame[name].cast(pl.String) for name in steps]).select(pl.concat_list(pl.all())).to_series()
    )
    long = (table.frame[by][rows] if by else pl.DataFrame({key[0]: rows})).with_columns(
        step=pl.Series(steps * len(table.frame)), value=cells.explode()
    )
    melted = replace(table, frame=long, lines=None if table.lines is None else table.lines[rows], headed=False)
    series = from_table(melted, replace(selection, columns=["value"], by=key, source=None))
    series.data.columns = None
    return series


def _refuse_stacked(key: str | None) -> None:
    if key is not None:
        raise InputError(
            f"column {key!r} looks as if it tells several sequences apart. Pass --by {key}, "
            f"or --by {NO_COLUMN} to take all rows as one sequence"
        )


def _refuse_as_states(table: FileTable, name: str) -> None:
    sample = table.text(name).head(2000).drop_nulls()
    if sample.str.contains(r"\S (>|->) \S").sum() > len(sample) / 2:
        raise InputError(
            f"column {name!r} holds whole paths; save it alone, with a line for each time a path was taken"
        )
    if sample.n_unique() > max(50, len(sample) / 2) and sample.str.contains(r"^-?\d*[.,]\d+").sum() > len(sample) / 2:
        raise InputError(
            f"column {name!r} holds measurements, not states; `sepset fit hmm` finds the states behind them"
        )


def _spacing_notes(data: Sequences) -> Iterator[str]:
    if tied := data.spacing.ties:
        yield f"{counted(tied, 'row')} with the same {data.time_name!r} as the one before, kept in the file's order"
    elif data.spacing.long:
        yield f"{counted(data.spacing.long, 'long gap')} in {data.time_name!r} taken as one step each; see --step"


def _timeline(table: FileTable, data: Sequences, spare: list[str], most_ties: float) -> str | None:
    """A spare column of dates that the rows follow. If they follow none, they may be shuffled or newest first."""
    unsorted = []
    for name in spare:
        try:
            times = data.align(as_times(table.times(name), name), "times")
        except InputError:
            continue
        owner = np.repeat(np.arange(len(data)), data.lengths)
        within = owner[1:] == owner[:-1]
        if not (back := within & (times[1:] < times[:-1])).any():
            data.set_times(times, name)
            return name
        ranked = times[np.lexsort([times, owner])]
        if (within & (ranked[1:] == ranked[:-1])).mean() <= most_ties:
            unsorted.append(
                f"at {data.place(int(np.argmax(back)) + 1)}, {name!r} goes back in time. Pass --order {name}"
            )
        elif times.dtype.kind == "M":
            table.notes.append(f"{name!r} repeats and goes back in time; if there are several sequences, pass --by")
    if unsorted:
        raise InputError(f"{unsorted[0]} to sort the rows, or --order {NO_COLUMN} to take them as they stand")
    return None


def _arrangement(table: FileTable, selection: ColumnSelection) -> tuple[list[str], str | None]:
    """The columns that group and sort the rows: as given, or else as the model was learned, where they exist."""

    def given(name: str) -> list[str]:
        return [] if name == NO_COLUMN and name not in table.columns else [table.find(name)]

    present, source = {name.casefold() for name in table.columns}, selection.source or Source(())

    def remembered(names: Sequence[Name], use: str) -> list[str]:
        if present >= {str(name).casefold() for name in names}:
            table.notes += [f"{use} {listed(names)}, as when the model was fitted"] if names else []
            return [table.find(name) for name in names]
        table.notes.append(f"not {use} {listed(names)} as when the model was fitted, since there is no such column")
        return []

    if selection.by:
        by = [column for name in selection.by for column in given(name)]
    elif selection.width and table.columns[:2] == ["sequence", "step"]:  # As `sample` writes them.
        by = ["sequence"]
    else:
        by = remembered(source.by, "split by")
    order = given(selection.order) if selection.order else remembered(one_or_many(source.order), "sorted by")
    return by, order[0] if order else None


def _default_columns(table: FileTable, others: list[str], selection: ColumnSelection) -> list[str]:
    wanted = [str(name) for name in selection.source.columns] if selection.source and table.headed else []
    present = {name.casefold() for name in others}
    if wanted and (len(others) > 1 or wanted[0].casefold() in present):
        return [table.find(name) for name in wanted]
    if len(others) == 1:
        table.notes += [f"took {others[0]!r} for the model's {wanted[0]!r}"] if wanted else []
        return others
    if selection.width == 1 and "value" in others:
        return ["value"]
    if (numbered := [f"value_{d + 1}" for d in range(selection.width or 0)]) and set(numbered) <= set(others):
        return numbered
    roles = {name: role(table, name) for name in others}
    if selection.single and any(not why and not table.is_numeric(name) for name, why in roles.items()):
        roles = {name: why or ("numbers" if table.is_numeric(name) else None) for name, why in roles.items()}
    if left_out := [f"{name!r} ({why})" for name, why in roles.items() if why]:
        table.notes.append(f"left out {', '.join(left_out)}; choose with --columns")
    if not (columns := [name for name, why in roles.items() if not why]):
        raise InputError(f"no column looks like data: {', '.join(left_out) or 'none is left'}. Choose with --columns")
    return columns


def _kinds(table: FileTable, columns: list[str], given: Sequence[str] | Mapping[str, str]) -> list[str]:
    if isinstance(given, Mapping):
        chosen = {str(find_column(name, columns)): kind for name, kind in given.items()}
    elif len(given) in (0, 1, len(columns)):
        chosen = dict(zip(columns, list(given) * len(columns), strict=False))
    else:
        raise InputError(f"{counted(len(given), 'kind')} of emission given for the columns {listed(columns)}")
    return [chosen.get(name) or (NUMBERS if table.is_numeric(name) else NAMES) for name in columns]
