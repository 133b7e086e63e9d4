"""A square matrix as a spreadsheet saves it: with or without names along its top and its side.

Titles above it, empty columns beside it and sums are trimmed off. A cell may be a fraction or a percentage, and a
blank or a dash is 0.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Floats
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name, counted, listed
from sepset.formats import files
from sepset.formats.tables import cells, reader, workbook

_NUMBER = re.compile(r"[-+\u2212]?[\d.,]+([eE][-+]?\d+)?\s?(%|/\s?[\d.,]+)?|[-\u2013]?")  # or a blank, or a dash
_OUTER_BRACKETS = re.compile(r"(?m)^[ \t]*\[+|\]+,?[ \t]*$")  # of a matrix pasted from a program
_TOTALS_TOLERANCE = 0.01  # relative. A total is often of numbers that are shown rounded.


class MatrixRow(NamedTuple):
    """A row of the file that is not empty."""

    line: int
    cells: list[str]


def parse_matrix(data: bytes, reading: reader.Reading) -> tuple[Floats, list[Name] | None]:
    """The numbers in a file, and the names if it has them."""
    return as_matrix(read_rows(data, reading))


def read_rows(data: bytes, reading: reader.Reading) -> list[MatrixRow]:
    """The rows of a text file or of a workbook's first sheet."""
    rows = []
    if workbook.is_workbook(data):
        sheet = workbook.read_sheet(data, [], reading.sheet)
        for line, row in enumerate(sheet.rows(), start=1):
            rows.append(MatrixRow(line, [(cell or "").strip() for cell in row]))
    else:
        text = _OUTER_BRACKETS.sub("", files.decode_text(data, reading.encoding))
        for line, row_cells in reader.as_delimited(text, "", reading).rows():
            rows.append(MatrixRow(line, row_cells))
    return [row for row in rows if any(row.cells)]


def is_number(cell: str) -> bool:
    """Whether a cell is a number, or the blank or the dash that stands for 0."""
    return _NUMBER.fullmatch(cell) is not None


# What stands around the matrix.


def _trimmed(rows: list[MatrixRow]) -> list[MatrixRow]:
    """Without titles, empty columns at either side, and totals."""
    if not rows:
        raise InputError("the file has no data")
    while len(rows) > 2 and _is_title(rows[0].cells, below=rows[1].cells, last=rows[-1].cells):
        rows = rows[1:]

    filled_columns = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    used = slice(min(filled_columns), max(filled_columns) + 1)
    rows = [MatrixRow(row.line, row.cells[used]) for row in rows]
    return _without_totals(rows)


def _without_totals(rows: list[MatrixRow]) -> list[MatrixRow]:
    """Without a last row and a last column that hold the sums of the others. Their names do not matter."""
    layout = _find_layout(rows)
    body = rows[1:] if layout.has_top_names else rows
    if len(body) < 2 or layout.size < 2 or any(len(row.cells) != layout.width for row in body):
        return rows
    numbers = _as_numbers(body, layout)
    height, width = numbers.shape
    if height == width:
        has_sum_row = has_sum_column = layout.has_top_names and _is_framed_by_sums(numbers, body)
    else:
        has_sum_row = height == width + 1 and _are_sums(numbers[-1], numbers[:-1])
        has_sum_column = width == height + 1 and _are_sums(numbers[:, -1], numbers[:, :-1].T)
    if has_sum_row:
        rows = rows[:-1]
    if has_sum_column:
        rows = [MatrixRow(row.line, row.cells[:-1]) for row in rows]
    return rows


def _is_framed_by_sums(numbers: Floats, body: list[MatrixRow]) -> bool:
    """Whether a square has sums below and beside it. Where they meet is the sum of all, or the only empty cell."""
    inner = numbers[:-1, :-1]
    if len(inner) < 2 or not inner.any():  # With a single term, any equal entry would pass for a sum.
        return False
    empty_cells = sum(not cell for row in body for cell in row.cells)
    corner_is_left_empty = empty_cells == 1 and not body[-1].cells[-1]
    corner_fits = corner_is_left_empty or _are_sums(numbers[-1, -1], inner.ravel())
    return corner_fits and _are_sums(numbers[-1, :-1], inner) and _are_sums(numbers[:-1, -1], inner.T)


def _are_sums(totals: Floats, terms: Floats) -> bool:
    """Whether `totals` are the sums down `terms`."""
    return bool(np.allclose(totals, terms.sum(axis=0), rtol=_TOTALS_TOLERANCE, atol=0))


def _is_title(row: list[str], below: list[str], last: list[str]) -> bool:
    """Whether a row at the top is neither the names of the columns nor the first row of numbers."""
    filled = [cell for cell in row if cell]
    has_matrix_width = len(last) - 1 <= len(row) <= len(last)  # The names along the top may lack a corner.
    if not has_matrix_width:
        return True
    if any(map(is_number, filled)):
        return False
    only_words_below = not any(is_number(cell) for cell in below if cell)
    return only_words_below or len(filled) == 1


# Where the names are.


class _MatrixLayout(NamedTuple):
    """The shape of a trimmed file."""

    width: int  # the cells in a row below the top
    has_top_names: bool
    has_side_names: bool

    @property
    def first_number(self) -> int:
        """The column at which the numbers start."""
        return 1 if self.has_side_names else 0

    @property
    def size(self) -> int:
        """The numbers in a row."""
        return self.width - self.first_number


def _find_layout(rows: list[MatrixRow]) -> _MatrixLayout:
    lower_half = rows[len(rows) // 2 :]
    [(width, _)] = Counter(len(row.cells) for row in lower_half).most_common(1)
    if _top_repeats_side(rows):
        return _MatrixLayout(width, has_top_names=True, has_side_names=True)

    has_side_names = not all(is_number(row.cells[0]) for row in rows[-2:])
    layout = _MatrixLayout(width, has_top_names=False, has_side_names=has_side_names)
    top = rows[0].cells
    beside_corner = top[1:] or top
    words_on_top = not all(map(is_number, beside_corner))
    # Names that are numbers show only in the shape.
    one_row_too_many = len(rows) == layout.size + 1
    return layout._replace(has_top_names=words_on_top or one_row_too_many)


def _top_repeats_side(rows: list[MatrixRow]) -> bool:
    """Whether the first row and the first column hold the same names, which may be numbers."""
    top = rows[0].cells
    side = [row.cells[0] for row in rows[1:]]
    if len(side) < 2 or side != top[-len(side) :]:
        return False
    # So do those of a symmetric matrix with no names. Names that are numbers are whole, and all differ.
    corner_is_number = bool(top[0]) and is_number(top[0])
    could_be_names = len(set(top)) == len(top) and all(map(str.isdecimal, top))
    return could_be_names or not corner_is_number


def as_matrix(rows: list[MatrixRow]) -> tuple[Floats, list[Name] | None]:
    """The numbers and the names. If the rows are named in another order than the columns, theirs is taken."""
    rows = _trimmed(rows)
    layout = _find_layout(rows)
    body = rows[1:] if layout.has_top_names else rows
    for row in body:
        if len(row.cells) != layout.width:
            cell_count = counted(len(row.cells), "cell")
            raise InputError(f"line {row.line} has {cell_count}, but the other rows have {layout.width}")

    row_names = [row.cells[0] for row in body] if layout.has_side_names else []
    column_names = rows[0].cells[-layout.size :] if layout.has_top_names else []
    if row_names and set(row_names) < set(column_names):
        lacking = listed([name for name in column_names if name not in row_names])
        raise InputError(f"there is no row for {lacking}; a state that is never left has 1 in its own column")
    if len(body) != layout.size or not body:
        shape = f"{counted(len(body), 'row')} of {counted(layout.size, 'number')}"
        raise InputError(f"a matrix must be square, but this has {shape}. For a file of data, use `sepset fit`")

    numbers = _as_numbers(body, layout)
    if row_names and column_names and row_names != column_names:
        numbers = numbers[:, _columns_in_row_order(row_names, column_names)]
    labels = row_names or column_names
    if not labels:
        return numbers, None
    return numbers, cells.as_names(pl.Series(labels)).tolist()


def _columns_in_row_order(row_names: Sequence[str], column_names: Sequence[str]) -> list[int]:
    """The column of each row's name, in any letter case."""
    column_of = {name.casefold(): column for column, name in enumerate(column_names)}
    wanted = [name.casefold() for name in row_names]
    if sorted(column_of) != sorted(wanted):
        raise InputError(f"the rows are named {listed(row_names)}, but the columns {listed(column_names)}")
    return [column_of[name] for name in wanted]


# The numbers.


def _as_numbers(body: list[MatrixRow], layout: _MatrixLayout) -> Floats:
    text = pl.Series([cell for row in body for cell in row.cells[layout.first_number :]])
    try:
        numbers = _parse_cells(text)
    except BadValue as error:
        cause, _, _ = error.cause.partition(";")  # The advice after it is for tables of data.
        if "is not a number" in cause:  # The cause may quote only what stands before a slash.
            cause = f"{text[error.step]!r} is not a number"
        raise InputError(f"line {body[error.step // layout.size].line}: {cause}") from None
    return numbers.reshape(len(body), layout.size)


def _parse_cells(text: pl.Series) -> Floats:
    """Numbers, fractions and percentages. A comma anywhere is the decimal mark."""
    text = text.str.replace(r"^[-\u{2013}]?$", "0")
    marks = cells.Marks("," if text.str.contains(",", literal=True).any() else ".")
    above, below = text.str.strip_suffix("%").str.splitn("/", 2).struct.unnest()
    numerators = cells.as_numbers(above.str.strip_chars(), marks)
    denominators = cells.as_numbers(below.str.strip_chars().fill_null("1"), marks)

    wrong = ~np.isfinite(numerators) | (denominators == 0)
    if wrong.any():
        position = int(wrong.argmax())
        raise BadValue(position, f"{text[position]!r} is not a number")
    scales = np.where(text.str.ends_with("%").to_numpy(), 100, 1)
    return np.asarray(numerators / denominators / scales)
