"""Reading a table from delimited text, ARFF, Parquet or an Excel workbook. The content tells which, not the name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.formats import files
from sepset.formats.tables import arff, formulas, parquet
from sepset.formats.tables.cells import Marks, decimal_mark
from sepset.formats.tables.delimited import Delimited, NumberedRow
from sepset.formats.tables.dialect import SAMPLE_LINES
from sepset.formats.tables.header import find_header, guess_width
from sepset.formats.tables.stray_rows import with_footnotes_padded
from sepset.formats.tables.table import FileTable
from sepset.formats.tables.tidying import tidy
from sepset.formats.tables.workbook import is_workbook, read_sheet

TABULAR = (".csv", ".tsv", ".tab")  # extensions that promise a table
_SAMPLED_COLUMNS = 1000  # in which the decimal mark is sought


@dataclass(frozen=True)
class Reading:
    """What a user or a caller may say about a file. Whatever is None is guessed."""

    encoding: str | None = None
    missing: Sequence[str] | None = None  # the marks for a blank, in place of the usual ones
    header: bool | None = None  # whether there is one
    decimal: str | None = None  # "." or ","
    expected: Collection[str] = ()  # names of columns that the caller looks for: a row with one is the header
    values: Collection[str] = ()  # names that are known to be data: a row of them is no header


def read_table(path: files.FilePath, reading: Reading) -> FileTable:
    """The table in a file of any of the formats."""
    data = files.read_bytes(path)
    table = from_binary(data, reading)
    if table is not None:
        return table
    text = files.decode_text(data, reading.encoding)
    del data  # A large file is not held twice.
    if arff.is_arff(text):
        return arff.read(text, reading.missing)
    delimited = Delimited.sniff(text, spaces=files.extension(path) not in TABULAR)
    table = from_text(delimited, reading, tabular=True)
    if not table.headed and reading.header is None:
        table.notes.append(
            "the first row looks like data, so the columns are 1, 2, ...; if it names them, pass --header"
        )
    return table


def from_binary(data: bytes, reading: Reading) -> FileTable | None:
    """The table in Parquet or a workbook's first sheet; None if `data` is neither."""
    if parquet.is_parquet(data):
        return parquet.read(data, reading.missing)
    if is_workbook(data):
        return _from_workbook(data, reading)
    return None


def _from_workbook(data: bytes, reading: Reading) -> FileTable:
    sheet_notes: list[str] = []
    grid = read_sheet(data, sheet_notes)
    sample = []
    for line, cells in enumerate(grid.head(SAMPLE_LINES).rows(), 1):
        row = [(cell or "").strip() for cell in cells]
        if any(row):
            sample.append((line, row))
    header, first_line = locate_header(sample, reading, tabular=True, spaced=False)
    lines = np.arange(first_line, len(grid) + 1)
    table = tidy(grid[first_line - 1 :], lines, header, reading.missing, reading.expected)
    table.notes += sheet_notes
    return table


def from_text(text: Delimited, reading: Reading, *, tabular: bool) -> FileTable:
    """The table in delimited text. If it is known to be `tabular`, a row of words is sooner taken for its header."""
    header, first_line = locate_header(text.sample, reading, tabular=tabular, spaced=text.spaced)
    body = [row for line, row in text.sample if line >= first_line]
    width = guess_width(header, body, text.separator)
    padded = with_footnotes_padded(text.text, text.separator, width)
    if padded != text.text:
        text = replace(text, text=padded)
    grid, lines = text.grid(first_line, width)
    if formulas.GUARD in text.text:
        grid = formulas.unguarded_frame(grid)
        if header is not None:
            header = [formulas.unguarded(cell) for cell in header]
    table = tidy(grid, lines, header, reading.missing, reading.expected)
    table.marks = marks_of(text, reading)
    return table


def locate_header(
    sample: Sequence[NumberedRow], reading: Reading, *, tabular: bool, spaced: bool
) -> tuple[list[str] | None, int]:
    """The header's cells, or None if there is no header, and the first line of data."""
    if not sample:
        raise InputError("the file has no data")
    lines = [line for line, _ in sample]
    rows = [row for _, row in sample]
    index = _header_index(rows, reading, tabular=tabular, spaced=spaced)
    if index is None:
        return None, lines[0]
    if index + 1 == len(rows):
        raise InputError("the table has a header and no rows")
    return rows[index], lines[index + 1]


def _header_index(rows: list[list[str]], reading: Reading, *, tabular: bool, spaced: bool) -> int | None:
    """The guess at the header, so far as `reading` leaves it open."""
    if reading.header is False:
        return None
    index = find_header(rows, tabular=tabular, expected=reading.expected, spaced=spaced)
    if reading.header:
        return 0 if index is None else index
    if index is not None and all(cell in reading.values for cell in rows[index]):
        return None
    return index


def marks_of(text: Delimited, reading: Reading) -> Marks:
    """The separator, and the decimal mark that the user gave or that the first rows show."""
    if reading.decimal is not None:
        return Marks(choose(reading.decimal, (".", ","), "decimal mark"), text.separator)
    sampled = [cell for _, row in text.sample for cell in row[:_SAMPLED_COLUMNS]]
    return Marks(decimal_mark(pl.Series(sampled, dtype=pl.String)), text.separator)
