"""From a grid of cells to a table: without empty rows and columns, and the rows that are not data."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.formats.tables.header import FOOTNOTE, SUBTOTAL, column_names, is_totals, is_units
from sepset.formats.tables.table import FileTable

_ENDS = 50  # rows


def tidy(
    grid: pl.DataFrame, lines: Ints, header: list[str] | None, missing: Sequence[str] | None, expected: Collection[str]
) -> FileTable:
    trimmed = pl.all().str.strip_chars()
    frame = grid.select(pl.when(trimmed != "").then(trimmed))
    labels = [""] * (frame.width - len(header or ())) + (header or [])[: frame.width]
    kept = [d for d, column in enumerate(frame) if labels[d] or column.null_count() < len(frame)]
    frame, labels = frame[:, kept], [labels[d] for d in kept]
    frame.columns = column_names(labels, len(kept))
    if frame.is_empty() or all(column.null_count() == len(frame) for column in frame):
        raise InputError("the table has no rows")
    rows, notes = _where(frame, pl.any_horizontal(pl.all().is_not_null())), []
    if frame.width == 1 and (skipped := int(lines[rows[-1]] - lines[rows[0]]) + 1 - len(rows)):
        notes.append(f"skipped {counted(skipped, 'empty line')}; write NA for a missing value")
    elif skipped := int(rows[-1] - rows[0]) + 1 - len(rows):
        notes.append(f"skipped {counted(skipped, 'empty row')} among the others; write NA for missing values")
    for found, what in _not_data(frame, rows, labels) if header is not None and len(rows) > 2 else ():
        if 0 < len(found) < len(rows):
            more = f", and {len(found) - 1:,} more" * (len(found) > 1)
            notes, rows = [*notes, f"skipped line {lines[found[0]]}, {what}{more}"], np.setdiff1d(rows, found, True)
    table = FileTable(frame if len(rows) == len(frame) else frame[rows], lines[rows], header is not None)
    table.missing, table.notes = missing, notes
    table.check_marks()
    if frame.width == 1 and header and not table.is_numeric(name := frame.columns[0]) and name not in expected:
        notes.append(f"took {name!r} for the column's name; pass --no-header if it is a value")
    return table


def _where(frame: pl.DataFrame, test: pl.Expr) -> Ints:
    return np.flatnonzero(frame.select(test.fill_null(False)).to_series().to_numpy())


def _cells(frame: pl.DataFrame, rows: Ints) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in frame[rows].rows()]


def _not_data(frame: pl.DataFrame, rows: Ints, labels: list[str]) -> Iterator[tuple[Ints, str]]:
    top = _cells(frame, rows[:_ENDS])
    yield rows[: is_units(top[0], top[1:])], "a row of units"
    if frame.width > 1:
        if (frame[:, -1] == labels[-1]).any():
            same = (pl.nth(d).fill_null("") == label for d, label in enumerate(labels))
            again = _where(frame, pl.all_horizontal(same))
            if len(again) == (frame[:, -1] == labels[-1]).sum() or len(again) == (frame[:, 0] == labels[0]).sum():
                yield again, "the header again"
        alone = pl.nth(0).str.contains(f"^(?:{FOOTNOTE})") & pl.all_horizontal(pl.nth(range(1, frame.width)).is_null())
        footnotes = rows[-_ENDS:][_where(frame[rows[-_ENDS:]], alone)]
        yield footnotes, "a footnote"
        yield _where(frame, pl.nth(0).str.contains(SUBTOTAL)), "a subtotal"
        rows = np.setdiff1d(rows, footnotes, True) if 0 < len(footnotes) < len(rows) else rows
    bottom = _cells(frame, rows[-_ENDS:])
    if is_totals(bottom[-1], bottom[:-1]) or (not bottom[-1][0] and len(rows) > 3 and _sums_the_rest(frame[rows])):
        yield rows[-1:], "a row of totals"


def _sums_the_rest(frame: pl.DataFrame) -> bool:
    """Whether the last row, which alone has no first cell, holds nothing but the sums of its columns."""
    filled = [column.str.replace(",", ".").cast(pl.Float64, strict=False) for column in frame if column[-1] is not None]
    return frame[:, 0].null_count() == 1 and all(
        column[-1] and (column != 0).sum() > 3 and math.isclose(column[:-1].sum(), column[-1]) for column in filled
    )
