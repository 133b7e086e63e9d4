"""Plain values with no header: telling whether each line is a sequence, and reading them if so."""

import numpy as np
import polars as pl

from sepset.core.cells import BLANK_MARKS, is_value
from sepset.core.errors import InputError
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.header import filled_width
from sepset.formats.tables.reader import Reading, marks_of
from sepset.formats.tables.table import FileTable

FORM = "a sequence on each line"
LINE_COLUMN = "line"
VALUE_COLUMN = "value"

_REGULAR_ROWS = 0.9  # With this share of its rows of one length, a file is a table in which a few are ragged.
_MANY_ROWS = 20
# Words are spelt sequences, as coin tosses or DNA are, if they are long and use a few letters many times each.
_LARGEST_ALPHABET = 6
_LEAST_LETTERS_EACH = 5  # in a word, and uses of a letter, on average


def lines_are_sequences(text: Delimited, selection: ColumnSelection) -> bool:
    """Whether each line of a file with no header is a sequence. The other reading is a step on each line."""
    rows = [row for _, row in text.sample]
    widths = {len(row) for row in rows}
    if widths == {1} and len(rows) > 1:
        return False
    if widths == {selection.width}:  # Each line is just one step for the model.
        return selection.width == 1
    if len(rows) < max(widths):
        return True
    if len(widths) > 1:
        return not _is_table_with_ragged_rows(rows)
    return len(rows) == max(widths) or _columns_are_alike(rows, selection)


def _is_table_with_ragged_rows(rows: list[list[str]]) -> bool:
    """Whether nearly all rows, or all of many in the lower half, have one width. The others are titles or mistakes."""
    widths = [filled_width(row) for row in rows]
    lower_half = widths[len(rows) // 2 :]
    is_under_titles = len(lower_half) >= _MANY_ROWS and len(set(lower_half)) == 1 and any(map(is_value, rows[-1]))
    return is_under_titles or widths.count(widths[0]) >= _REGULAR_ROWS * len(rows)


def _columns_are_alike(rows: list[list[str]], selection: ColumnSelection) -> bool:
    """Whether the columns of a rectangle are steps of one variable: they are, if they share their symbols."""
    if len(rows[0]) <= 2:
        return False
    are_words = not any(cell[-1:].isdigit() for cell in rows[0])
    if not (are_words or selection.width == 1 or selection.single):
        return False
    # The first column may name the sequences.
    _, *middle, last = (set(column) for column in zip(*rows, strict=True))
    return all(column & last for column in middle)


def lines_are_spelt(text: Delimited, selection: ColumnSelection) -> bool:
    """Whether each line is one word, such as HHTH, whose letters are the steps."""
    rows = [row for _, row in text.sample]
    if not all(len(row) == 1 and row[0].isalnum() for row in rows):
        return False
    words = [row[0] for row in rows]
    if max(map(len, words), default=0) < 2:
        return False
    letters = "".join(words)
    alphabet = set(letters)
    if selection.width is not None:  # A fitted model knows its symbols.
        symbols = set(map(str, selection.symbols))
        return alphabet <= symbols and not set(words) <= symbols
    if selection.lines or len(words) == 1:
        return True
    all_differ = len(set(words)) == len(words)
    are_long = len(letters) >= _LEAST_LETTERS_EACH * max(len(words), len(alphabet))
    return letters.isalpha() and all_differ and are_long and len(alphabet) <= _LARGEST_ALPHABET


def from_lines(text: Delimited, reading: Reading, *, spelt: bool) -> FileTable:
    """A long table with a row for each step: its value and, if there are several sequences, its line.

    Each line of `text` is a sequence, whose steps are its cells or, if it is `spelt`, its letters.
    """
    rows = list(text.rows())
    if reading.header:
        rows = rows[1:]
    # A spreadsheet pads short rows with empty cells, which are no steps.
    steps_by_line = {line: row[: filled_width(row)] for line, row in rows if any(row)}
    if not steps_by_line:
        raise InputError("the file has no data")
    notes = []
    if len(steps_by_line) > 1:
        notes.append(f"read {len(steps_by_line):,} sequences, one a line")
    if spelt:
        steps_by_line = {line: list("".join(row)) for line, row in steps_by_line.items()}
        notes.append("read each letter as a step")

    lines = np.repeat(list(steps_by_line), [len(steps) for steps in steps_by_line.values()])
    values = pl.Series([step or None for steps in steps_by_line.values() for step in steps], dtype=pl.String)
    frame = pl.DataFrame({LINE_COLUMN: lines, VALUE_COLUMN: values})
    if len(steps_by_line) == 1:
        frame = frame.drop(LINE_COLUMN)
    missing = reading.missing
    if text.arrows and missing is None:  # In attribution, "null" is where a path ends that did not convert.
        missing = [mark for mark in BLANK_MARKS if mark.lower() != "null"]
    marks = marks_of(text, reading)
    return FileTable(frame, lines, False, marks, missing, notes, form=FORM, separator=text.separator_name)
