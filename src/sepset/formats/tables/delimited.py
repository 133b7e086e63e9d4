"""Text with separators, cut into rows of cells. Lines are numbered from 1, as an editor numbers them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeAlias

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.formats.tables import dialect
from sepset.formats.tables.limits import check_shape

NumberedRow: TypeAlias = tuple[int, list[str]]  # the line that a row starts on, and its cells

_CELLS_PER_BATCH = 1_000_000  # that are held as Python strings at one time
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_OUTER_SPACES = re.compile(r"(?m)^[ \t]+|(?<![ \t])[ \t]+$")
_QUOTED_OR_SPACES = re.compile(r'"[^"\n]*"|[ \t]+')


@dataclass(frozen=True)
class Delimited:
    """Text and what separates its cells. Where that was spaces or arrows, they have been made tabs."""

    text: str
    separator: str
    spaced: bool = False  # whether it was spaces or arrows
    arrows: bool = False  # whether it was arrows, as in "home > cart"

    @classmethod
    def sniff(cls, text: str, spaces: bool) -> "Delimited":
        """`text` with the separator that it declares or seems to have, and without the comments at its top.

        With `spaces`, they separate cells if nothing else does; without, only if the lines show columns.
        """
        separator, text = dialect.declared_separator(text)
        if separator is None:
            text = dialect.without_leading_comments(text)
            separator = dialect.guess_separator(text, spaces=spaces)
        if separator == dialect.ARROWS:
            return cls(dialect.ARROW.sub("\t", text), "\t", spaced=True, arrows=True)
        if separator == dialect.SPACES:
            return cls(_spaces_as_tabs(text), "\t", spaced=True)
        return cls(text, separator)

    def rows(self) -> Iterator[NumberedRow]:
        """Each row that is not empty, with the line that it starts on. Cells have no spaces around them."""
        lines = (match[0] for match in _LINE.finditer(self.text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        has_quoted_blanks = '\n""\n' in self.text  # How a blank is saved in a file of one column.
        line = 1
        try:
            for row in reader:
                stripped = [cell.strip() for cell in row]
                if any(stripped) or (row == [""] and has_quoted_blanks):
                    yield line, stripped
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: the row cannot be read ({error}); is a quote left open?") from None

    @cached_property
    def sample(self) -> list[NumberedRow]:
        """The first of `rows`, from which the header and the layout are guessed."""
        return list(islice(self.rows(), dialect.SAMPLE_LINES))

    def grid(self, first_line: int, width: int) -> tuple[pl.DataFrame, Ints]:
        """The rows from `first_line` on as `width` columns of text, and their lines. A ragged row is refused."""
        check_shape(self.text.count("\n"), width)
        names = [str(number) for number in range(1, width + 1)]
        grid = self._grid_of_plain_lines(first_line, names)
        if grid is not None:
            return grid, np.arange(first_line, first_line + len(grid))
        return self._grid_row_by_row(first_line, names)

    def _grid_of_plain_lines(self, first_line: int, names: list[str]) -> pl.DataFrame | None:
        """Without quotes a row is a line, so Polars can check and cut all at once. None if they are not so plain."""
        body = self.text.split("\n", first_line - 1)[-1]
        if '"' in body:
            return None
        separators = len(names) - 1
        lines = pl.read_lines(io.BytesIO(body.encode())).to_series()
        is_full = lines.str.count_matches(self.separator, literal=True) == separators
        if not (is_full | (lines == "")).all():
            return None
        return lines.str.split_exact(self.separator, separators).struct.rename_fields(names).struct.unnest()

    def _grid_row_by_row(self, first_line: int, names: list[str]) -> tuple[pl.DataFrame, Ints]:
        schema = dict.fromkeys(names, pl.String)
        rows = self._rows_of_width(first_line, len(names))
        rows_per_batch = _CELLS_PER_BATCH // len(names) + 1
        parts = []
        lines = []
        while batch := list(islice(rows, rows_per_batch)):
            parts.append(pl.DataFrame([row for _, row in batch], schema, orient="row"))
            lines += [line for line, _ in batch]
        grid = pl.concat(parts) if parts else pl.DataFrame(schema=schema)
        return grid, np.array(lines, np.int64)

    def _rows_of_width(self, first_line: int, width: int) -> Iterator[NumberedRow]:
        """The rows from `first_line` on, each of which must have `width` cells, but for empty ones after those."""
        line = 0
        row = [""]
        for line, row in self.rows():
            if line < first_line:
                continue
            if len(row) < width or any(row[width:]):
                raise InputError(
                    f"line {line} has {counted(len(row), 'cell')}, but the table has {counted(width, 'column')}"
                )
            if row == [""]:
                yield line, ["NA"]  # A quoted blank is a missing value, and no empty row.
            else:
                yield line, row[:width]
        # An open quote swallows the rest of the file into the last cell.
        if "\n" in row[-1] and self.text.count('"') % 2:
            raise InputError(f"line {line}: a quote is opened and never closed")


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a single line, with no spaces around them."""
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _spaces_as_tabs(text: str) -> str:
    """`text` with one tab for each run of spaces between cells. Those within quotes stay."""

    def tab_unless_quoted(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith('"') else "\t"

    return _QUOTED_OR_SPACES.sub(tab_unless_quoted, _OUTER_SPACES.sub("", text))
