"""One node's table from a spreadsheet, in wide or long form or as a grid. The file says what the node's parents are."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, listed, unknown
from sepset.formats import files
from sepset.formats.tables.node_grids import Grid, as_typed
from sepset.formats.tables.reader import Reading, read_table
from sepset.formats.tables.table import FileTable
from sepset.models.bayesnet.typed.frames import rows_of_frame, state_of_column
from sepset.models.bayesnet.typed.heading import Heading, StateFinder


class NodeTable(NamedTuple):
    """A table that was read, and the choices that were made in reading it."""

    heading: Heading
    table: Floats
    notes: list[str]


def read_node_table(
    path: files.FilePath,
    reading: Reading,
    name: Name,
    present: Heading | None,
    variables: Mapping[Name, Sequence[Name]],
) -> NodeTable:
    """The table of the node `name`, whose `present` parents and states are those of the model, if it is there.

    Each column that names one of the model's `variables` is a parent. A new node's states are those of the file.
    Only a file that makes no table in that way is tried as a grid, since a square one could be either.
    """
    reading = replace(reading, header=reading.header is not False)
    try:  # Every row may be data, even that of a state called "total".
        return _of_every_row(path, replace(reading, keep_rows=True), name, present, variables)
    except InputError:
        with suppress(InputError):  # Titles or totals may stand around the table.
            return _by_columns(read_table(path, reading), name, present, variables)
        raise


def _of_every_row(
    path: files.FilePath,
    reading: Reading,
    name: Name,
    present: Heading | None,
    variables: Mapping[Name, Sequence[Name]],
) -> NodeTable:
    try:
        return _by_columns(read_table(path, reading), name, present, variables)
    except InputError:
        grid = Grid.found_in(read_table(path, replace(reading, header=False)), name, present, variables)
        if grid is None:
            raise
        try:
            return _of_grid(grid, reading, name, present, variables)
        except InputError as as_grid:
            if not grid.could_be_wide(present):
                raise as_grid from None
        raise


def _of_grid(
    grid: Grid, reading: Reading, name: Name, present: Heading | None, variables: Mapping[Name, Sequence[Name]]
) -> NodeTable:
    frame = grid.frame(name, reading.decimal, are_probabilities=present is None or bool(present.states))
    states = [line.title.removeprefix(f"{name}=") for line in grid.of_numbers]
    heading = _heading(name, list(grid.of_parents), states, present)
    return _filled(frame, heading, variables, ["read the table as a grid, with the parents across the top"])


def _by_columns(
    table: FileTable, name: Name, present: Heading | None, variables: Mapping[Name, Sequence[Name]]
) -> NodeTable:
    """A wide or a long table."""
    parent_of = _parents(table.columns, name, present, variables)
    rest = [column for column in table.columns if column not in parent_of]
    own = None if present and not present.states else _own_column(table, rest, name, present)

    columns: dict[Name, Array] = {parent: as_typed(table, column) for column, parent in parent_of.items()}
    for column in rest:
        if column == own:
            columns[column] = as_typed(table, column)
        else:
            if column != str(name):
                _refuse_stray(table, column, present, variables)
            columns[column] = _numbers(table, column, are_probabilities=present is None or bool(present.states))
    is_filled = table.frame.select(table.frame[column].is_not_null() for column in table.columns).to_numpy().any(axis=1)
    columns = {title: cells[is_filled] for title, cells in columns.items()}

    if own is None:
        states = [column.removeprefix(f"{name}=") for column in rest]
    else:
        states = [state for state in dict.fromkeys(columns[own].tolist()) if state is not None]
    return _filled(Frame(columns), _heading(name, list(parent_of.values()), states, present), variables, table.notes)


def _heading(name: Name, parents: Sequence[Name], states: Sequence[Name], present: Heading | None) -> Heading:
    """With the file's parents, and its states if the node is new. The same parents keep their old order."""
    if present is None:
        if not states:
            raise InputError(f"the table of {name!r} needs a column for each of its states, beside {listed(parents)}")
        return Heading(name, parents, states)
    if set(parents) == set(present.parents):
        return present
    return Heading(name, parents, present.states)


def _filled(frame: Frame, heading: Heading, variables: Mapping[Name, Sequence[Name]], notes: list[str]) -> NodeTable:
    table = rows_of_frame(frame, heading).filled([variables[parent] for parent in heading.parents])
    return NodeTable(heading, table, notes)


def _parents(
    columns: Sequence[str], name: Name, present: Heading | None, variables: Mapping[Name, Sequence[Name]]
) -> dict[str, Name]:
    """The variable of each column that names one. One of the node's own states comes before a parent that is new."""
    candidates = [variable for variable in variables if variable != name]
    finder = StateFinder(candidates)
    parent_of: dict[str, Name] = {}
    for column in columns:
        position = finder.find(column)
        if position is None or column == str(name):
            continue
        variable = candidates[position]
        is_present = present is not None and variable in present.parents and column == str(variable)
        is_state = present is not None and state_of_column(column, present) is not None
        if (is_present or not is_state) and variable not in parent_of.values():
            parent_of[column] = variable
    return parent_of


def _own_column(table: FileTable, columns: Sequence[str], name: Name, present: Heading | None) -> str | None:
    """The column of a long table that has the node's states; None if the table is wide."""
    position = StateFinder(columns).find(name)
    if position is None:
        return None
    column = columns[position]
    is_a_state = present is None or state_of_column(column, present) is not None
    # A state may have its variable's name. A long table has two columns beside the parents', or one.
    if not is_a_state or not table.is_numeric(column):
        return column
    has_only_whole_numbers = not np.any(table.numbers(column) % 1)
    return column if present is None and len(columns) <= 2 and has_only_whole_numbers else None


def _refuse_stray(
    table: FileTable, column: str, present: Heading | None, variables: Mapping[Name, Sequence[Name]]
) -> None:
    """Refuse a column of text that is headed by no variable and no state."""
    is_a_state = present is not None and state_of_column(column, present) is not None
    if not is_a_state and not table.is_numeric(column):
        choices = [*(present.states if present else ()), *variables]
        raise InputError(unknown(column, choices, "column"))


def _numbers(table: FileTable, column: str, *, are_probabilities: bool) -> Floats:
    """A probability may be a percentage."""
    numbers = table.numbers(column)
    if not are_probabilities:
        return numbers
    is_percentage = table.text(column).str.contains("%", literal=True).fill_null(False).to_numpy()
    return np.where(is_percentage, numbers / 100, numbers)
