"""From a grid of cells to a table: without empty rows and columns, or rows that are not data. Each loss gets a note."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.formats.tables.header import column_names, fitted_to_width
from sepset.formats.tables.stray_rows import find_stray_rows, rows_where
from sepset.formats.tables.table import FileTable

_FEWEST_ROWS = 3  # among which a stray row can be told from data


def tidy(
    grid: pl.DataFrame, lines: Ints, header: list[str] | None, missing: Sequence[str] | None, expected: Collection[str]
) -> FileTable:
    """The table in `grid`, which holds as text the rows under `header`. `lines` has the line of each.

    `missing` and `expected` are those of `Reading`.
    """
    trimmed = pl.all().str.strip_chars()
    frame = grid.select(pl.when(trimmed != "").then(trimmed))
    frame, labels = _without_empty_columns(frame, fitted_to_width(header or [], frame.width))
    frame.columns = column_names(labels)
    if frame.is_empty() or all(column.null_count() == len(frame) for column in frame):
        raise InputError("the table has no rows")

    rows = rows_where(frame, pl.any_horizontal(pl.all().is_not_null()))
    notes = _notes_on_empty_rows(rows, lines, frame.width)
    if header is not None and len(rows) >= _FEWEST_ROWS:
        for strays, what in find_stray_rows(frame, rows, labels):
            if 0 < len(strays) < len(rows):
                notes.append(_note_on_stray_rows(lines[strays], what))
                rows = np.setdiff1d(rows, strays, assume_unique=True)
    if len(rows) < len(frame):
        frame = frame[rows]

    table = FileTable(frame, lines[rows], headed=header is not None, missing=missing, notes=notes)
    table.check_marks()
    if frame.width == 1 and header:
        name = frame.columns[0]
        if not table.is_numeric(name) and name not in expected:
            table.notes.append(f"took {name!r} for the column's name; pass --no-header if it is a value")
    return table


def _without_empty_columns(frame: pl.DataFrame, labels: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """The columns that have a label or a cell, and their labels."""
    kept = [index for index, column in enumerate(frame) if labels[index] or column.null_count() < len(frame)]
    return frame[:, kept], [labels[index] for index in kept]


def _notes_on_empty_rows(rows: Ints, lines: Ints, width: int) -> list[str]:
    """A note, if there are empty rows among the filled `rows`: they may have been meant as missing steps."""
    if width == 1:
        empty_lines = int(lines[rows[-1]] - lines[rows[0]]) + 1 - len(rows)
        if empty_lines:
            return [f"skipped {counted(empty_lines, 'empty line')}; write NA for a missing value"]
    empty_rows = int(rows[-1] - rows[0]) + 1 - len(rows)
    if empty_rows:
        return [f"skipped {counted(empty_rows, 'empty row')} among the others; write NA for missing values"]
    return []


def _note_on_stray_rows(lines: Ints, what: str) -> str:
    note = f"skipped line {lines[0]}, {what}"
    if len(lines) > 1:
        note += f", and {len(lines) - 1:,} more"
    return note
