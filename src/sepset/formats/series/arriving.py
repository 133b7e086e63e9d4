"""Steps that are read one line at a time, as they arrive.

They go through the steps that a file does: dialect, header, cells. But nothing can be told from lines yet to come, so
the first settles the separator and the header, and the text is UTF-8 unless another encoding is named.
"""

import codecs
import io
import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import counted, listed
from sepset.formats import files
from sepset.formats.series.model_input import ModelInput, input_of
from sepset.formats.series.selection import NO_COLUMN, ColumnSelection
from sepset.formats.tables.cells import BLANK_MARKS, as_number, same_look
from sepset.formats.tables.delimited import split_line
from sepset.formats.tables.dialect import guess_stream_separator
from sepset.formats.tables.header import column_names, names_any
from sepset.formats.tables.reader import Reading
from sepset.formats.tables.stray_rows import stray_line_of_stream

_LONGEST_LINE = 1 << 20  # characters


class Row(NamedTuple):
    """One line of data."""

    line: int
    cells: dict[str, Any]  # as typed, by column. The caller may add its answers.
    key: str | None  # of its sequence, if there are several
    values: list[str | float]  # as the model takes them


def arriving_rows(
    path: str, model: object, selection: ColumnSelection, reading: Reading, remark: Callable[[list[str]], None]
) -> Iterator[Row]:
    """The steps for an HMM, each as soon as its line is read. `remark` gets a note of each line that is skipped."""
    lines = _numbered_lines(path, reading.encoding)
    first = next(lines, None)
    if first is None:
        return
    layout = _StreamLayout(*first, input_of(model), selection, reading)
    if layout.header is None:
        lines = chain([first], lines)
    previous = None
    for number, line in lines:
        cells = split_line(line, layout.separator)
        stray = stray_line_of_stream(cells, layout.header, previous)
        if stray is not None:
            remark([f"skipped line {number}, {stray}"])
            continue
        yield layout.row(number, cells)
        if not layout.opens_with_name:  # Among names, Total may be one more.
            previous = cells


def _numbered_lines(path: str, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Each line that is neither empty nor a comment, with its number."""
    try:
        with files.opened(path) as stream:
            text = io.TextIOWrapper(stream, codecs.lookup(encoding or "utf-8-sig").name)
            number = 0
            while line := text.readline(_LONGEST_LINE):
                number += 1
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"line {number} has over {_LONGEST_LINE:,} characters")
                if line.strip() and not line.startswith("# "):
                    yield number, line.strip("\n ")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot be read as a stream of plain text ({error}); name its encoding") from None


class _StreamLayout:
    """What a stream's first line settles: the separator, the columns, and which of them the model takes."""

    separator: str
    header: list[str] | None  # None if the first line is data
    opens_with_name: bool  # whether the first column holds keys or symbols

    def __init__(self, number: int, line: str, taken: ModelInput, selection: ColumnSelection, reading: Reading) -> None:
        wanted = [*(selection.columns or taken.columns), *taken.covariates]
        wanted_names = [str(name) for name in wanted]
        self.separator = guess_stream_separator(line, decimal=reading.decimal, columns=len(wanted))
        self._decimal = reading.decimal
        if not self._decimal and self.separator != ";":  # Among semicolons, either mark is usual.
            self._decimal = "."
        self._blanks = {"", *(BLANK_MARKS if reading.missing is None else reading.missing)}

        cells = split_line(line, self.separator)
        is_header = names_any(cells, wanted_names) if reading.header is None else reading.header
        if not is_header and len(cells) != len(wanted):
            raise InputError(f"line {number} must name its columns, or have just a value for each of {listed(wanted)}")
        self.header = column_names(cells) if is_header else None
        self._columns = self.header or wanted_names

        if len(self._columns) == 1:  # The only column is the data, whatever its name.
            self._data_columns = self._columns
        else:
            self._data_columns = [self._find(name) for name in wanted_names]
        self._symbols = {position: set(map(str, symbols)) for position, symbols in taken.symbols.items()}
        remembered = [name for name in taken.source.by if name in self._columns] if taken.source else []
        self._by = [self._find(str(name)) for name in selection.by or remembered if name != NO_COLUMN]
        symbol_columns = [name for position, name in enumerate(self._data_columns) if position in self._symbols]
        self.opens_with_name = self._columns[0] in self._by + symbol_columns

    def _find(self, name: str) -> str:
        return str(find_column(name, self._columns))

    def row(self, number: int, cells: list[str]) -> Row:
        """The step in the cells of line `number`."""
        if len(cells) != len(self._columns):
            raise InputError(f"line {number} has {counted(len(cells), 'cell')}, but the table has {len(self._columns)}")
        by_column = dict(zip(self._columns, cells, strict=True))
        values = [self._value(by_column[name], position) for position, name in enumerate(self._data_columns)]
        key = "/".join(by_column[name] for name in self._by) if self._by else None
        return Row(number, by_column, key, values)

    def _value(self, cell: str, position: int) -> str | float:
        """A symbol, a number, or NaN for a blank. Any other cell stays as it is, for the model to refuse by name."""
        symbols = self._symbols.get(position)
        if symbols is not None and cell in symbols:
            return cell
        if cell in self._blanks:
            return math.nan
        if symbols is not None:
            return same_look(cell)
        number = as_number(cell, self._decimal)
        return cell if number is None else number
