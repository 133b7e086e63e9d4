"""Rows under the header that are not data: units, the header again, footnotes, subtotals and totals.

A frame here holds text, with null for an empty cell, and `rows` are the indices of its rows that are not empty.
"""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.formats.tables.cells import BLANK_MARKS, bare_numbers, looks_like_value
from sepset.formats.tables.header import TOTALS, Cells, has_value, is_mostly_values

_MEANS = ("mean", "average", "moyenne", "mittelwert", "media", "平均", "平均值")
_SUBTOTAL = r"(?i)^(sub-?total|sous-total|zwischensumme|小计)"
_FOOTNOTE = r"(?i:sources?|notes?|quelle|fuente|数据来源|来源|备注|注) ?[:\uff1a]|[#*] "
_ROWS_AT_EACH_END = 50  # among which units, footnotes and totals are sought
_FOOTNOTE_CHARACTERS = 2000  # at the end of the text, in which footnotes are sought
_FEWEST_SUMMED = 3  # With fewer terms, a cell may equal their sum by chance.

_HEADER_AGAIN = "the header again"
_TOTALS_ROW = "a row of totals"


def find_stray_rows(frame: pl.DataFrame, rows: Ints, header: Cells) -> Iterator[tuple[Ints, str]]:
    """For each kind of stray row, the indices of those in `frame`, which may be none, and what a note calls one."""
    if _opens_with_units(frame, rows):
        yield rows[:1], "a row of units"
    if frame.width > 1:
        yield _repeated_headers(frame, header), _HEADER_AGAIN
        footnotes = _footnotes(frame, rows)
        yield footnotes, "a footnote"
        yield _subtotals(frame), "a subtotal"
        if 0 < len(footnotes) < len(rows):  # The totals stand above them.
            rows = np.setdiff1d(rows, footnotes, assume_unique=True)
    if _ends_with_totals(frame, rows):
        yield rows[-1:], _TOTALS_ROW


def stray_line_of_stream(row: Cells, header: Cells | None, previous: Cells | None) -> str | None:
    """What a note calls a line of a stream that is not data; None for one that is.

    A word such as Total counts only if the `previous` row of data opens with a number or a date.
    """
    if not any(row):
        return "an empty row; write NA for missing values"
    if row == header and len(row) > 1:
        return _HEADER_AGAIN
    if previous and previous[0][:1].isdigit() and row[0] and _is_labelled_total(row, [previous]):
        return _TOTALS_ROW
    return None


def with_footnotes_padded(text: str, separator: str, width: int) -> str:
    """`text` with `width` cells in each footnote, as a spreadsheet would save it, so that none is a ragged row."""
    end = text[-_FOOTNOTE_CHARACTERS:]
    padding = separator * (width - 1)
    padded_end = re.sub(rf"\n(?:{_FOOTNOTE})[^{separator}\n]*+(?=\n|$)", rf"\g<0>{padding}", end)
    if padded_end == end:
        return text
    return text[:-_FOOTNOTE_CHARACTERS] + padded_end


def rows_where(frame: pl.DataFrame, condition: pl.Expr) -> Ints:
    """The indices of the rows for which `condition` is true."""
    return np.flatnonzero(frame.select(condition.fill_null(False)).to_series().to_numpy())


def _cells(frame: pl.DataFrame, rows: Ints) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in frame[rows].rows()]


def _opens_with_units(frame: pl.DataFrame, rows: Ints) -> bool:
    """Whether the first row has no value, and units above numbers: several, or one in brackets, or a dash."""
    first, *below = _cells(frame, rows[:_ROWS_AT_EACH_END])
    if has_value(first):
        return False
    columns = zip(*below, strict=True)
    above_values = [cell for cell, column in zip(first, columns, strict=True) if is_mostly_values(column)]
    units = [cell for cell in above_values if cell and cell not in BLANK_MARKS]
    return len(units) > 1 or any(unit[0] in "([" or unit == "-" for unit in units)


def _repeated_headers(frame: pl.DataFrame, header: Cells) -> Ints:
    """The rows that equal the header, provided that its first or its last cell is in no other row."""
    last_cell_count = (frame[:, -1] == header[-1]).sum()
    if not last_cell_count:
        return np.zeros(0, np.int64)
    same_cells = [pl.nth(index).fill_null("") == name for index, name in enumerate(header)]
    repeats = rows_where(frame, pl.all_horizontal(same_cells))
    first_cell_count = (frame[:, 0] == header[0]).sum()
    if len(repeats) in (first_cell_count, last_cell_count):
        return repeats
    return np.zeros(0, np.int64)


def _footnotes(frame: pl.DataFrame, rows: Ints) -> Ints:
    """The rows near the end that have only a first cell, such as "Source: NOAA"."""
    last_rows = rows[-_ROWS_AT_EACH_END:]
    opens_as_footnote = pl.nth(0).str.contains(f"^(?:{_FOOTNOTE})")
    rest_is_empty = pl.all_horizontal(pl.nth(range(1, frame.width)).is_null())
    return last_rows[rows_where(frame[last_rows], opens_as_footnote & rest_is_empty)]


def _subtotals(frame: pl.DataFrame) -> Ints:
    """The rows that open with a word such as Subtotal."""
    return rows_where(frame, pl.nth(0).str.contains(_SUBTOTAL))


def _ends_with_totals(frame: pl.DataFrame, rows: Ints) -> bool:
    *above, last = _cells(frame, rows[-_ROWS_AT_EACH_END:])
    if _is_labelled_total(last, above):
        return True
    return not last[0] and len(rows) > _FEWEST_SUMMED and _last_row_is_the_sum(frame[rows])


def _is_labelled_total(row: Cells, above: Sequence[Cells]) -> bool:
    """Whether a row opens with a word such as Total or Mean, unlike any above it, and goes on with numbers."""
    label, *rest = filter(None, row)
    if label.casefold().rstrip(": ") not in TOTALS + _MEANS or any(label in other for other in above):
        return False
    return len(rest) > 0 and all(map(looks_like_value, rest))


def _last_row_is_the_sum(frame: pl.DataFrame) -> bool:
    """Whether the last row, which alone has no first cell, holds nothing but the sums of its columns."""
    if frame[:, 0].null_count() != 1:
        return False
    for column in frame:
        if column[-1] is None:
            continue
        numbers = bare_numbers(column)
        total = numbers[-1]
        terms = numbers[:-1]
        if not total or (terms != 0).sum() < _FEWEST_SUMMED or not math.isclose(terms.sum(), total):
            return False
    return True
