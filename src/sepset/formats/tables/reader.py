"""Reading a table from delimited text, ARFF, Parquet or an Excel workbook."""

import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.formats import files
from sepset.formats.tables import arff
from sepset.formats.tables.cells import Marks, decimal_mark
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.header import FOOTNOTE, find_header
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable
from sepset.formats.tables.tidying import tidy
from sepset.formats.tables.workbook import is_workbook, read_sheet

TABULAR = (".csv", ".tsv", ".tab")
_END = 2000  # characters in which footnotes are sought
_GUARDED = r"^'([=+\-@])"


@dataclass(frozen=True)
class Reading:
    """What a user may say about a file, where the defaults would not do."""

    encoding: str | None = None
    missing: Sequence[str] | None = None
    header: bool | None = None
    decimal: str | None = None
    expected: Collection[str] = ()  # column names that the caller is looking for
    values: Collection[str] = ()  # names that are data, so no header


def read_table(path: files.FilePath, reading: Reading) -> FileTable:
    data = files.read_bytes(path)
    if (table := from_binary(data, reading)) is not None:
        return table
    text, tabular = files.decode_text(data, reading.encoding), files.extension(path) in TABULAR
    del data
    if arff.is_arff(text):
        return arff.read(text, reading.missing)
    table = from_text(Delimited.sniff(text, not tabular), True, reading)
    if not table.headed and reading.header is None:
        table.notes.append(
            "the first row looks like data, so the columns are 1, 2, ...; if it names them, pass --header"
        )
    return table


def from_binary(data: bytes, reading: Reading) -> FileTable | None:
    """The table in Parquet or a workbook's first sheet; None if `data` is neither."""
    if data.startswith(b"PAR1") and b"\0" in data:
        try:
            scan = pl.scan_parquet(io.BytesIO(data))
            check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
            frame = scan.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"this Parquet file is damaged or cut short ({error})") from None
        if frame.is_empty():
            raise InputError("the table has no rows")
        return FileTable(frame, missing=reading.missing)
    return _from_workbook(data, reading) if is_workbook(data) else None


def _from_workbook(data: bytes, reading: Reading) -> FileTable:
    notes: list[str] = []
    grid = read_sheet(data, notes)
    cells = [(line, [(cell or "").strip() for cell in row]) for line, row in enumerate(grid.head(200).rows(), 1)]
    header, first_line = locate_header([(line, row) for line, row in cells if any(row)], True, reading, False)
    table = tidy(
        grid[first_line - 1 :], np.arange(first_line, len(grid) + 1), header, reading.missing, reading.expected
    )
    table.notes += notes
    return table


def locate_header(
    sample: list[tuple[int, list[str]]], tabular: bool, reading: Reading, spaced: bool
) -> tuple[list[str] | None, int]:
    """The header's cells, if there is one, and the first line of data."""
    if not sample:
        raise InputError("the file has no data")
    found = (
        None if reading.header is False else find_header([row for _, row in sample], tabular, reading.expected, spaced)
    )
    index = 0 if found is None and reading.header else found
    if index is None or (reading.header is None and all(cell in reading.values for cell in sample[index][1])):
        return None, sample[0][0]
    if index + 1 == len(sample):
        raise InputError("the table has a header and no rows")
    return sample[index][1], sample[index + 1][0]


def from_text(text: Delimited, tabular: bool, reading: Reading) -> FileTable:
    header, first_line = locate_header(text.sample, tabular, reading, text.spaced)
    body = [row for line, row in text.sample if line >= first_line]
    width = Counter(map(len, body)).most_common(1)[0][0]
    if header is not None and width != len(header):
        used = max(index for index, cell in enumerate(header) if cell) + 1
        row_names = width == len(header) + 1 and all(len(row) == width and row[-1] for row in body)
        if not (row_names and _has_row_names(body, text.separator)):
            width = max(used, min(width, len(header)))
    # A footnote is given all the columns, as a spreadsheet would save it, and is then dropped with the like.
    end, spare = text.text[-_END:], text.separator * (width - 1)
    if (padded := re.sub(rf"\n(?:{FOOTNOTE})[^{text.separator}\n]*+(?=\n|$)", rf"\g<0>{spare}", end)) != end:
        text = replace(text, text=text.text[:-_END] + padded)
    grid, lines = text.grid(first_line, width)
    if "'" in text.text:  # Our own writer puts it before text that would be run as a formula.
        grid, header = (
            grid.select(pl.all().str.replace(_GUARDED, "$1")),
            header and [re.sub(_GUARDED, r"\1", cell) for cell in header],
        )
    table = tidy(grid, lines, header, reading.missing, reading.expected)
    table.marks = marks_of(text, reading)
    return table


def marks_of(text: Delimited, reading: Reading) -> Marks:
    if reading.decimal is not None:
        return Marks(choose(reading.decimal, (".", ","), "decimal mark"), text.separator)
    cells = pl.Series([cell for _, row in text.sample for cell in row[:1000]], dtype=pl.String)
    return Marks(decimal_mark(cells), text.separator)


def _has_row_names(rows: list[list[str]], separator: str) -> bool:
    """R writes a name before each row, and none above it. Decimal commas in a CSV also make one cell too many."""
    first = [row[0] for row in rows]
    return first == [str(n + 1) for n in range(len(rows))] or (separator != "," and len(set(first)) == len(first))
