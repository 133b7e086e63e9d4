"""Text with separators, cut into rows of cells. Lines are numbered from 1, as an editor numbers them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.formats.tables import dialect
from sepset.formats.tables.limits import check_shape

NumberedRow: TypeAlias = tuple[int, list[str]]  # the line that a row starts on, and its cells

_CELLS_PER_BATCH = 1_000_000  # that are held as Python strings at one time
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_OUTER_SPACES = re.compile(r"(?m)^[ \t]+|(?<![ \t])[ \t]+$")
_QUOTED_OR_SPACES = re.compile(r'"[^"\n]*"|[ \t]+')


class Grid(NamedTuple):
    """Rows cut or padded to one width, as columns of text."""

    frame: pl.DataFrame
    lines: Ints  # of each row
    cell_counts: Ints  # that each row had; empty cells past the width are not counted


@dataclass(frozen=True)
class Delimited:
    """Text and what separates its cells. Where that was spaces or arrows, they have been made tabs."""

    text: str
    separator: str
    spaced: bool = False  # whether it was spaces or arrows
    arrows: bool = False  # whether it was arrows, as in "home > cart"
    comments: tuple[tuple[int, str], ...] = ()  # the line and the text of each that was emptied

    @classmethod
    def sniff(
        cls,
        text: str,
        spaces: bool,
        separator: str | None = None,
        promised: str | None = None,
        *,
        comments: bool = True,
    ) -> "Delimited":
        """`text` with the `separator` that is given, or that it declares or seems to have; see `guess_separator`.

        Any `comments` at its top are emptied, but for one that is its header.
        """
        declared, text = dialect.declared_separator(text)
        top, rest = dialect.leading_comments(text) if comments else ([], text)
        separator = separator or declared or dialect.guess_separator(rest, spaces=spaces, promised=promised)
        emptied = {line: comment for line, comment in enumerate(top, 1) if comment.strip()}
        if emptied:
            new_top = [""] * len(top)
            header = dialect.header_among(top, rest, separator)
            if header is not None:
                index, names = header
                new_top[index] = names
                del emptied[index + 1]
            text = "\n".join([*new_top, rest])
        if separator == dialect.ARROWS:
            return cls(dialect.ARROW.sub("\t", text), "\t", spaced=True, arrows=True, comments=tuple(emptied.items()))
        if separator == dialect.SPACES:
            return cls(_spaces_as_tabs(text), "\t", spaced=True, comments=tuple(emptied.items()))
        return cls(text, separator, comments=tuple(emptied.items()))

    @property
    def separator_name(self) -> str:
        """What a person calls the separator."""
        if self.spaced:
            return "arrow" if self.arrows else "space"
        names = {mark: name for name, mark in dialect.SEPARATOR_NAMES.items()}
        return names.get(self.separator, repr(self.separator))

    def rows(self, *, with_empty: bool = False) -> Iterator[NumberedRow]:
        """Each row, with the line that it starts on. Cells have no spaces around them."""
        lines = (match[0] for match in _LINE.finditer(self.text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                stripped = [cell.strip() for cell in row]
                if row == [""] and self._has_quoted_blanks:
                    yield line, ["NA"]
                elif any(stripped) or with_empty:
                    yield line, stripped
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: the row cannot be read ({error}); is a quote left open?") from None

    @cached_property
    def _has_quoted_blanks(self) -> bool:
        """Whether there are lines of two quotes, which is how a blank is saved in a file of one column."""
        return '\n""\n' in self.text

    @cached_property
    def sample(self) -> list[NumberedRow]:
        """The first of `rows`, from which the header and the layout are guessed."""
        return list(islice(self.rows(), dialect.SAMPLE_LINES))

    def grid(self, first_line: int, width: int) -> Grid:
        """The rows from `first_line` on, as `width` columns."""
        check_shape(self.text.count("\n"), width)
        names = [str(number) for number in range(1, width + 1)]
        return self._grid_of_plain_lines(first_line, names) or self._grid_row_by_row(first_line, names)

    def _grid_of_plain_lines(self, first_line: int, names: list[str]) -> Grid | None:
        """Where each row is a line, Polars can cut all at once. None if a quote holds a separator or a line end."""
        body = self.text.split("\n", first_line - 1)[-1]
        lines = pl.read_lines(io.BytesIO(body.encode())).to_series()
        mark = pl.escape_regex(self.separator)
        if '"' in body:
            cell = rf'(?:"[^"{mark}]*"|[^"{mark}]*)'
            if self._has_quoted_blanks or not lines.str.contains(rf"^{cell}(?:{mark}{cell})*$").all():
                return None
            lines = lines.str.replace_all('"', "", literal=True)
        counts = lines.str.count_matches(self.separator, literal=True).to_numpy().astype(np.int64) + 1
        if (counts > len(names)).any():
            filled = lines.str.strip_chars_end(self.separator + " ").str.count_matches(self.separator, literal=True)
            counts = np.minimum(counts, np.maximum(filled.to_numpy() + 1, len(names)))
        frame = lines.str.split_exact(self.separator, len(names) - 1).struct.rename_fields(names).struct.unnest()
        return Grid(frame, np.arange(first_line, first_line + len(frame)), counts)

    def _grid_row_by_row(self, first_line: int, names: list[str]) -> Grid:
        schema = dict.fromkeys(names, pl.String)
        width = len(names)
        rows = (row for row in self.rows(with_empty=True) if row[0] >= first_line)
        parts = [pl.DataFrame(schema=schema)]
        lines = []
        counts = []
        last_row: list[str] = []
        while batch := list(islice(rows, _CELLS_PER_BATCH // width + 1)):
            fitted = [row if len(row) == width else (row + [""] * width)[:width] for _, row in batch]
            parts.append(pl.DataFrame(fitted, schema, orient="row"))
            lines += [line for line, _ in batch]
            counts += [len(row) if any(row[width:]) else min(len(row), width) for _, row in batch]
            _, last_row = batch[-1]
        # An open quote swallows the rest of the file into the last cell.
        if last_row and "\n" in last_row[-1] and self.text.count('"') % 2:
            raise InputError(f"line {lines[-1]}: a quote is opened and never closed")
        return Grid(pl.concat(parts), np.array(lines, np.int64), np.array(counts, np.int64))


def _spaces_as_tabs(text: str) -> str:
    """`text` with one tab for each run of spaces between cells. Those within quotes stay."""

    def tab_unless_quoted(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith('"') else "\t"

    if '"' in text:
        return _QUOTED_OR_SPACES.sub(tab_unless_quoted, _OUTER_SPACES.sub("", text))
    lines = pl.read_lines(io.BytesIO(text.encode())).to_series()
    return str(lines.str.strip_chars(" \t").str.replace_all(r"[ \t]+", "\t").str.join("\n").item()) + "\n"
