"""Reading a table from delimited text, ARFF, Parquet or an Excel workbook."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import choose, counted
from sepset.formats import files
from sepset.formats.tables import arff
from sepset.formats.tables.cells import Marks, decimal_mark
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.header import column_names, find_header, is_totals, is_units
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import Table
from sepset.formats.tables.workbook import is_workbook, read_sheet

TABULAR = (".csv", ".tsv", ".tab")


@dataclass(frozen=True)
class Reading:
    """What a user may say about a file, where the defaults would not do."""

    encoding: str | None = None
    missing: Sequence[str] | None = None
    header: bool | None = None
    decimal: str | None = None
    expected: Collection[str] = ()  # column names that the caller is looking for
    values: Collection[str] = ()  # names that are data, so no header


def read_table(path: files.FilePath, reading: Reading) -> Table:
    data = files.read_bytes(path)
    if (table := from_binary(data, reading)) is not None:
        return table
    text, tabular = files.decode_text(data, reading.encoding), files.extension(path) in TABULAR
    del data
    return (
        arff.read(text, reading.missing)
        if arff.is_arff(text)
        else from_text(Delimited.sniff(text, not tabular), True, reading)
    )


def from_binary(data: bytes, reading: Reading) -> Table | None:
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
        return Table(frame, missing=reading.missing)
    return _from_workbook(data, reading) if is_workbook(data) else None


def _from_workbook(data: bytes, reading: Reading) -> Table:
    notes: list[str] = []
    grid = read_sheet(data, notes)
    cells = [(line, [(cell or "").strip() for cell in row]) for line, row in enumerate(grid.head(200).rows(), 1)]
    header, first_line = locate_header([(line, row) for line, row in cells if any(row)], True, reading, False)
    table = _tidy(grid[first_line - 1 :], np.arange(first_line, len(grid) + 1), header, reading)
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


def from_text(text: Delimited, tabular: bool, reading: Reading) -> Table:
    header, first_line = locate_header(text.sample, tabular, reading, text.spaced)
    body = [row for line, row in text.sample if line >= first_line]
    width = Counter(map(len, body)).most_common(1)[0][0]
    if header is not None and width != len(header):
        used = max(index for index, cell in enumerate(header) if cell) + 1
        row_names = width == len(header) + 1 and all(len(row) == width and row[-1] for row in body)
        if not (row_names and _has_row_names(body, text.separator)):
            width = max(used, min(width, len(header)))
    table = _tidy(*text.grid(first_line, width), header, reading)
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


def _tidy(grid: pl.DataFrame, lines: Ints, header: list[str] | None, reading: Reading) -> Table:
    """Name the columns, trim the cells, and drop rows and unnamed columns that are wholly empty."""
    trimmed = pl.all().str.strip_chars()
    frame = grid.select(pl.when(trimmed != "").then(trimmed))
    labels = [""] * (frame.width - len(header or ())) + (header or [])[: frame.width]
    kept = [d for d, column in enumerate(frame) if labels[d] or column.null_count() < len(frame)]
    frame = frame[:, kept]
    frame.columns = column_names([labels[d] for d in kept], len(kept))
    if frame.is_empty() or all(column.null_count() == len(frame) for column in frame):
        raise InputError("the table has no rows")
    filled = np.flatnonzero(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy())
    notes = []
    if header is not None and len(filled) > 2:
        top, bottom = (
            [[cell or "" for cell in row] for row in frame[part].rows()] for part in (filled[:50], filled[-50:])
        )
        if is_units(top[0], top[1:]):
            notes, filled = [f"skipped line {lines[filled[0]]}, a row of units"], filled[1:]
        if is_totals(bottom[-1], bottom[:-1]):
            notes, filled = [*notes, f"skipped line {lines[filled[-1]]}, a row of totals"], filled[:-1]
    table = Table(frame if len(filled) == len(frame) else frame[filled], lines[filled], header is not None)
    table.missing, table.notes = reading.missing, notes
    table.check_marks()
    if (
        frame.width == 1
        and header
        and not table.is_numeric(frame.columns[0])
        and frame.columns[0] not in reading.expected
    ):
        table.notes.append(f"took {frame.columns[0]!r} for the column's name; pass --no-header if it is a value")
    if frame.width == 1 and (skipped := int(lines[filled[-1]] - lines[filled[0]]) + 1 - len(filled)):
        table.notes.append(f"skipped {counted(skipped, 'empty line')}; write NA for a missing value")
    return table
