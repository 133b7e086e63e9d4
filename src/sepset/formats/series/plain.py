"""Plain values with no header, a sequence on each line."""

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import Reading, marks_of
from sepset.formats.tables.table import FileTable


def lines_are_sequences(cut: Delimited, selection: ColumnSelection) -> bool:
    """For a file with no header. The other reading is a step on each line."""
    rows = [[cell for cell in row if cell] for _, row in cut.sample]
    widths = {len(row) for _, row in cut.sample}
    if widths == {1} and len(rows) > 1:
        return False
    if selection.width is not None and widths == {selection.width}:
        return len(rows) == 1 == selection.width
    if (
        len(widths) > 1
        and max(widths) <= len(rows)
        and sum(len(row) == len(rows[0]) for row in rows) >= 0.9 * len(rows)
    ):
        return False  # A table with a ragged row, which its reader will name.
    if len(widths) > 1 or len(rows) <= max(widths):
        return True
    # A rectangle. Its columns are like one another if they share their symbols.
    columns = [set(column) for column in zip(*(row for _, row in cut.sample), strict=True)]
    words = not any(cell[-1:].isdigit() for cell in rows[0])
    return (
        (words or selection.width == 1 or selection.single)
        and all(column & columns[-1] for column in columns[1:])
        and len(columns) > 2
    )


def lines_are_spelt(cut: Delimited, selection: ColumnSelection) -> bool:
    """Whether each line is one word, such as HHTH, whose letters are the steps."""
    words = [row[0] for _, row in cut.sample if len(row) == 1 and row[0].isalnum()]
    if len(words) < len(cut.sample) or max(map(len, words), default=0) < 2:
        return False
    letters, known = "".join(words), set(map(str, selection.symbols))
    if selection.width is not None:
        return set(letters) <= known and not set(words) <= known
    few_letters = (
        letters.isalpha() and len(set(words)) == len(words) and len(letters) >= 5 * max(len(words), len(set(letters)))
    )
    return selection.lines or len(words) == 1 or (few_letters and len(set(letters)) <= 6)


def from_lines(cut: Delimited, reading: Reading, spelt: bool) -> FileTable:
    rows = [(line, row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]) for line, row in cut.rows()]
    rows = [(line, row) for line, row in rows[bool(reading.header) :] if row]
    if not rows:
        raise InputError("the file has no data")
    notes = [f"read {len(rows):,} sequences, one a line"] if len(rows) > 1 else []
    if spelt:
        rows = [(line, list("".join(row))) for line, row in rows]
        notes.append("read each letter as a step")
    lines = np.repeat([line for line, _ in rows], [len(row) for _, row in rows])
    values = pl.Series([cell or None for _, row in rows for cell in row], dtype=pl.String)
    frame = pl.DataFrame({"line": lines, "value": values} if len(rows) > 1 else {"value": values})
    return FileTable(frame, lines, False, marks_of(cut, reading), reading.missing, notes)
