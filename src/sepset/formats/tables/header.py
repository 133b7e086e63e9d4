"""The second step in reading a table: finding its header, or that it has none, in its first rows.

A value is a cell that looks like a number or a date, and a word is any other that is not blank. A file is `tabular`
if its name or its use says that it is a table, and not plain values.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

from sepset.core.names import unused
from sepset.formats.tables.cells import BLANK_MARKS, looks_like_value

Cells: TypeAlias = Sequence[str]  # of one row or one column

# Headings of a row or a column of sums.
TOTALS = ("total", "totals", "grand total", "row sum", "sum", "summe", "somme", "totaux", "gesamt", "合计", "总计")

_MOST_TITLE_ROWS = 30
_MOST_ROWS_OF_WORDS = 3  # between a title and the first values
_YEAR = re.compile(r"(19|20)\d\d")


class _BodyShape(NamedTuple):
    """What the rows of data are like, judged by the lower half of the sample."""

    width: int  # the commonest number of cells
    most_filled: int  # the greatest number of cells that are not empty


def find_header(rows: Sequence[Cells], *, tabular: bool, expected: Collection[str], spaced: bool) -> int | None:
    """The index of the header among the non-empty `rows`, or None. The rows above it are titles.

    A row of words above numbers is a header, and so is one with an `expected` name. Above text, so is a row
    whose cells never recur in their columns, if the file is `tabular` or has several columns. `spaced` says that
    the cells were cut at spaces, so that a title may have any number of them.
    """
    lower_half = rows[len(rows) // 2 :]
    shape = _BodyShape(commonest_width(lower_half), max(map(_count_filled, lower_half)))
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        below = rows[index + 1 :]
        if _is_title(row, below, shape, spaced=spaced):
            continue
        words = [cell for cell in row if not looks_like_value(cell)]
        if names_any(words, expected) or _is_header(row, below, shape.width, tabular=tabular):
            return index
        return None
    return None


def names_any(row: Cells, expected: Collection[str]) -> bool:
    """Whether a row holds an `expected` name, in any letter case. In a stream, nothing else shows a header."""
    wanted = {name.casefold() for name in expected}
    return any(cell.casefold() in wanted for cell in row)


def commonest_width(rows: Sequence[Cells]) -> int:
    """The number of cells that most of the rows have."""
    width, _ = Counter(map(len, rows)).most_common(1)[0]
    return width


def guess_width(header: Cells | None, body: Sequence[Cells], separator: str) -> int:
    """How many columns a table has, from its header and its first rows of data."""
    width = commonest_width(body)
    if header is None or width == len(header):
        return width
    if width == len(header) + 1 and _has_row_names(body, width, separator):
        return width
    # Empty cells at the end of the header or of the rows make no columns.
    last_named = max(index for index, cell in enumerate(header) if cell)
    return max(last_named + 1, min(width, len(header)))


def _has_row_names(rows: Sequence[Cells], width: int, separator: str) -> bool:
    """R writes a name before each row, and none above it. Decimal commas in a CSV also make one cell too many."""
    if not all(len(row) == width and row[-1] for row in rows):
        return False
    if _are_numbered(rows):
        return True
    return separator != "," and _all_differ([row[0] for row in rows])


def _are_numbered(rows: Sequence[Cells]) -> bool:
    """Whether the rows open with 1, 2, 3 and so on, which are the names that R gives them by default."""
    return all(row[0] == str(number) for number, row in enumerate(rows, 1))


def fitted_to_width(header: Cells, width: int) -> list[str]:
    """`header` with `width` cells. One that is too short lacks its first cells, as above R's row names."""
    return [""] * (width - len(header)) + list(header[:width])


def column_names(header: Cells) -> list[str]:
    """Distinct names for the columns. One with an empty header is named by its number, from 1."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        names[unused(cell or str(number), names)] = None
    return list(names)


# Titles


def _is_title(row: Cells, below: Sequence[Cells], shape: _BodyShape, *, spaced: bool) -> bool:
    """Whether a row stands above the table, and is no part of it."""
    if len(below) < 2 or all(looks_like_value(cell) or not cell for cell in row):
        return False
    next_row = below[0]
    if len(next_row) == len(row) and all(not cell or cell[0] in "([" for cell in next_row):
        return False  # It is the header, above its units.
    if _is_lone_caption(row, next_row, shape):
        return True
    if not has_value(next_row) and has_value(below[-1]):
        return _is_title_above_words(row, below, shape)
    if len(row) == shape.width or len(next_row) != shape.width:
        return False
    if len(row) != shape.width - 1:
        return spaced or len(row) < shape.width
    # A header may lack one cell, above row names. So may a title that was cut at its spaces, by chance.
    return spaced and not _are_numbered(below)


def _is_lone_caption(row: Cells, next_row: Cells, shape: _BodyShape) -> bool:
    """Whether a row has only its first cell, in a table of several columns."""
    if shape.most_filled <= 1 or _count_filled(row) != 1 or not row[0]:
        return False
    # Above two columns it may be a header that leaves the second unnamed.
    may_be_header = shape.most_filled == 2 and len(row) > 1 and looks_like_value(next_row[-1])
    return not may_be_header


def _is_title_above_words(row: Cells, below: Sequence[Cells], shape: _BodyShape) -> bool:
    """For a row with more words under it before the values begin. A full row is the header, and those its units."""
    rows_of_words = next(index for index, other in enumerate(below) if has_value(other))
    if rows_of_words > _MOST_ROWS_OF_WORDS or all(map(_is_blank, below[0])):
        return False
    return _count_filled(row) < shape.most_filled or shape.most_filled == 1 or len(row) != shape.width


# The header


def _is_header(row: Cells, below: Sequence[Cells], width: int, *, tabular: bool) -> bool:
    """Whether the first row under the titles names the columns."""
    if not below:
        return tabular and _is_distinct_words(row)
    if len(row) == width - 1 and all(len(other) == width for other in below):
        row = ["", *row]  # R leaves out the header of its row names.
    if tabular and len(row) > 1 and _is_distinct_words(row):
        below = _without_repeats(row, below)
    columns = [_filled_cells(below, index) for index in range(len(row))]
    if _has_word_above_values(row, columns) or _is_numbered_by_pandas(row, below[0]):
        return True
    is_rectangle = len(row) > 1 and all(len(other) == len(row) for other in below)
    if not tabular and not is_rectangle:
        return False
    return _could_name_columns(row, columns) and _is_unlike_its_columns(row, columns)


def _without_repeats(row: Cells, below: Sequence[Cells]) -> Sequence[Cells]:
    """Where files were joined, the header comes again, and its cells come nowhere else. Those rows are left out."""
    others = [other for other in below if other != row]
    other_cells = {cell for other in others for cell in other}
    return others if others and other_cells.isdisjoint(row) else below


def _has_word_above_values(row: Cells, columns: Sequence[Cells]) -> bool:
    return any(_is_word(cell) and is_mostly_values(column) for cell, column in zip(row, columns, strict=True))


def _is_numbered_by_pandas(row: Cells, next_row: Cells) -> bool:
    """pandas heads unnamed columns 0, 1, ... An empty cell above its index, or a decimal below, tells so."""
    filled = [cell for cell in row if cell]
    counts_from_zero = filled == [str(number) for number in range(len(filled))]
    return len(row) > 1 and counts_from_zero and (not row[0] or "." in next_row[-1])


def _could_name_columns(row: Cells, columns: Sequence[Cells]) -> bool:
    """Whether each cell is empty, a word, or a year above a column with no years."""
    for cell, column in zip(row, columns, strict=True):
        is_year_heading = _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column))
        if cell and not _is_word(cell) and not is_year_heading:
            return False
    return True


def _is_unlike_its_columns(row: Cells, columns: Sequence[Cells]) -> bool:
    """Whether the cells of a row do not recur below it.

    A column may be named as one of its values, as "smoker" is. Then the columns that have few values tell, since
    a row of data would recur in those.
    """
    recurs = [cell in column for cell, column in zip(row, columns, strict=True)]
    if not any(recurs):
        return True
    telling = [again for again, column in zip(recurs, columns, strict=True) if 2 * len(set(column)) <= len(column)]
    return len(telling) > 0 and 2 * sum(telling) <= len(telling)


# Cells and rows


def has_value(row: Cells) -> bool:
    """Whether any cell looks like a number or a date."""
    return any(map(looks_like_value, row))


def is_mostly_values(column: Cells) -> bool:
    """Whether over half of the cells look like numbers or dates."""
    return 2 * sum(map(looks_like_value, column)) > len(column)


def _is_blank(cell: str) -> bool:
    return not cell or cell in BLANK_MARKS


def _is_word(cell: str) -> bool:
    return not _is_blank(cell) and not looks_like_value(cell)


def _all_differ(cells: Cells) -> bool:
    return len(set(cells)) == len(cells)


def _is_distinct_words(row: Cells) -> bool:
    return _all_differ(row) and not has_value(row)


def _count_filled(row: Cells) -> int:
    return sum(map(bool, row))


def _filled_cells(rows: Sequence[Cells], index: int) -> list[str]:
    """The cells of one column that are not blank."""
    return [row[index] for row in rows if index < len(row) and not _is_blank(row[index])]
