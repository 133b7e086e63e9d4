"""Text with separators, cut into a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.formats.tables.limits import check_shape

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 20_000
_SEPARATORS = [",", ";", "\t", "|"]
_ARROW = re.compile(r" ?(?:--?>|=>|→| > ) ?")
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+ [^\d\s]+")
_DECIMAL = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?|NA|NaN|\?")


@dataclass(frozen=True)
class Delimited:
    """Text and what separates its cells. Where that was spaces, they have been made tabs."""

    text: str
    separator: str
    spaced: bool = False
    arrows: bool = False  # whether it was arrows, as in "home > cart"

    @classmethod
    def sniff(cls, text: str, spaces: bool) -> "Delimited":
        """With `spaces`, they separate cells if nothing else does; without, only if every line agrees."""
        if declared := re.match(r"sep=([,;|\t])[,;\t ]*(?=\n)", text):  # Excel's own first line.
            return cls(text[declared.end() :], declared[1])
        if comments := re.match(r"(?:[ \t]*(?:#(?!\w*[,;\t])[^\n]*)?\n)+", text):
            header = _commented_header(comments[0], text[comments.end() : comments.end() + _SAMPLE_CHARACTERS])
            text = "\n" * (comments[0].count("\n") - bool(header)) + header + text[comments.end() :]
        lines = [line.strip(" ") for line in text.lstrip()[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_LINES]]
        lines = [line for line in lines[: -1 if len(lines) > 2 else None] if line.strip()]
        if _one_column_of_decimals(lines):
            return cls(text, ";")
        if separator := _sniffed(lines):
            return cls(text, separator)
        if sum(_ARROW.search(line) is not None for line in lines) * 2 >= len(lines) > 0:
            return cls(_ARROW.sub("\t", text), "\t", spaced=True, arrows=True)
        widths = {len(line.split()) for line in lines}
        if max(widths, default=1) == 1 or not (spaces or len(widths) == 1 or _numbers_in_columns(lines)):
            return cls(text, "\t")
        if len(lines) > 1 and {len(line.split()) for line in lines[1:]} == {1} and _numbers_in_columns(lines, 1):
            return cls(text, "\t")  # A header of several words above one column.
        if (
            len(lines) > 2
            and len({line.partition(" ")[2] for line in lines[1:]}) == 1
            and _WITH_UNIT.fullmatch(lines[1])
        ):
            return cls(text, ";")
        trimmed = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]+$", "", text)
        tabbed = re.sub(r'"[^"\n]*"|[ \t]+', lambda match: match[0] if match[0][0] == '"' else "\t", trimmed)
        return cls(tabbed, "\t", spaced=True)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with the line that it starts on."""
        lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", self.text))
        reader, line = csv.reader(lines, delimiter=self.separator, skipinitialspace=True), 1
        quoted_blanks = '\n""\n' in self.text  # How a blank is saved in a file of one column.
        try:
            for row in reader:
                stripped = [cell.strip() for cell in row]
                if any(stripped) or (row == [""] and quoted_blanks):
                    yield line, stripped
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: the row cannot be read ({error}); is a quote left open?") from None

    @cached_property
    def sample(self) -> list[tuple[int, list[str]]]:
        return list(islice(self.rows(), _SAMPLE_LINES))

    def grid(self, first_line: int, width: int) -> tuple[pl.DataFrame, Ints]:
        """The rows from `first_line` on as `width` columns of text, and their lines. A ragged row is refused."""
        check_shape(self.text.count("\n"), width)
        schema = {str(number): pl.String for number in range(1, width + 1)}
        body = self.text.split("\n", first_line - 1)[-1]
        if '"' not in body:
            # Without quotes a row is a line, so Polars can check and cut all of them at once.
            rows = pl.read_lines(io.BytesIO(body.encode())).to_series()
            if ((rows.str.count_matches(self.separator, literal=True) == width - 1) | (rows == "")).all():
                frame = rows.str.split_exact(self.separator, width - 1).struct.rename_fields(list(schema))
                return frame.struct.unnest(), np.arange(first_line, first_line + len(rows))
        parts, lines, checked = [], [], self._checked(first_line, width)
        while batch := list(islice(checked, 1_000_000 // width + 1)):
            parts.append(pl.DataFrame([row for _, row in batch], schema, orient="row"))
            lines += [line for line, _ in batch]
        return pl.concat(parts) if parts else pl.DataFrame(schema=schema), np.array(lines, np.int64)

    def _checked(self, first_line: int, width: int) -> Iterator[tuple[int, list[str]]]:
        line, row = 0, [""]
        for line, row in self.rows():
            if line < first_line:
                continue
            if len(row) < width or any(row[width:]):
                raise InputError(
                    f"line {line} has {counted(len(row), 'cell')}, but the table has {counted(width, 'column')}"
                )
            yield (
                line,
                (["NA"] if row == [""] else row[:width]),
            )
        if "\n" in row[-1] and self.text.count('"') % 2:
            raise InputError(f"line {line}: a quote is opened and never closed")


def _commented_header(comments: str, below: str) -> str:
    """The last comment, if it has the columns of a row of values under it. NumPy writes its header so."""
    last, row = comments.split("\n")[-2].strip(), below.partition("\n")[0]
    fits = any(0 < last.count(mark) == row.count(mark) for mark in _SEPARATORS) and re.search(
        r"(^|[,;\t|])[-.]?\d", row
    )
    return re.sub(r"^#\s*+(?!of )", "", last) + "\n" if fits else ""


def _sniffed(lines: list[str]) -> str:
    sample = "\n".join(lines)
    present = [mark for mark in _SEPARATORS if sum(mark in line for line in lines) * 2 >= len(lines) > 0]
    if len(present) < 2:
        return "".join(present)
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    return str(dialect.delimiter if dialect and dialect.delimiter else present[-1])


def _one_column_of_decimals(lines: list[str]) -> bool:
    """Whether lines such as 1,5 are numbers. They could be pairs, but for a header or a line with no comma."""
    numbers = [_DECIMAL.fullmatch(line) is not None for line in lines]
    top = numbers.index(True) if True in numbers else len(lines)
    body = lines[top:]
    if top > 3 or not all(numbers[top:]) or not any("," in line for line in body):
        return False
    if top:
        return "," not in lines[top - 1]
    return any("," not in line or re.search(r",0\d", line) for line in body)


def _numbers_in_columns(lines: list[str], least: int = 2) -> bool:
    """Whether most lines are one count of words, among them a number."""
    width, count = Counter(len(line.split()) for line in lines).most_common(1)[0]
    return width >= least and count * 2 >= len(lines) and bool(re.search(r"(^|\s)[-+]?[.\d]+(\s|$)", lines[-1]))
