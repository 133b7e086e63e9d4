"""Steps that are read one line at a time, as they arrive. Nothing can be told from lines yet to come, so the first
settles the separator and the header, and the text is UTF-8 unless another encoding is named."""

import codecs
import csv
import io
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, counted, listed
from sepset.distributions.categorical import Categorical
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.tables.cells import BLANK_MARKS, same_look
from sepset.formats.tables.header import column_names, is_totals
from sepset.formats.tables.reader import Reading
from sepset.models.hmm.model import HMM

_LONGEST = 1 << 20  # characters in a line


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]  # as typed
    key: str | None  # of its sequence
    values: list[Any]  # as the model takes them


def _lines(path: str, encoding: str | None) -> Iterator[tuple[int, str]]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            text = io.TextIOWrapper(stream, codecs.lookup(encoding or "utf-8-sig").name)
            for number, line in enumerate(iter(lambda: text.readline(_LONGEST), ""), 1):
                if len(line) == _LONGEST:
                    raise InputError(f"line {number} has over {_LONGEST:,} characters")
                if line.strip() and not line.startswith("# "):
                    yield number, line.strip("\n ")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot be read as a stream of plain text ({error}); name its encoding") from None


def _number(text: str, decimal: str | None) -> Any:
    """The text itself if it is no number; the model then names it."""
    if decimal != "." and re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?", text):
        if decimal is None and "," not in text:
            raise InputError(f"the mark in {text!r} may be for decimals or thousands; say which with --decimal")
        text = text.replace(".", "")
    try:
        return float(text.replace(",", ".") if decimal != "." and "." not in text else text)
    except ValueError:
        return text


def _not_a_step(cells: list[str], header: list[str], before: list[str]) -> str | None:
    """What a line is, if it is no data. A word such as Total counts only under a number or a date."""
    if not any(cells):
        return "an empty row; write NA for missing values"
    if cells == header and len(cells) > 1:
        return "the header again"
    dated = bool(before) and before[0][:1].isdigit()
    return "a row of totals" if dated and cells[0] and is_totals(cells, [before]) else None


def arriving_rows(
    path: str, model: HMM, selection: ColumnSelection, reading: Reading, remark: Callable[[list[str]], None]
) -> Iterator[Row]:
    wanted: list[Name] = [*(selection.columns or model.columns), *model.covariates]
    leaves = model.emissions.leaves(range(len(model.columns)))
    symbols = {own[0]: set(map(str, part.symbols)) for part, own in leaves if isinstance(part, Categorical)}
    marks, header = {"", *(BLANK_MARKS if reading.missing is None else reading.missing)}, None
    before: list[str] = []
    for number, line in _lines(path, reading.encoding):
        if header is None:
            separator = next(
                (mark for mark in "\t;|," if mark in line and mark != reading.decimal), " " if len(wanted) > 1 else "\t"
            )
            decimal = reading.decimal or (None if separator == ";" else ".")
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        if header is None:
            named = {str(name).casefold() for name in wanted} & {cell.casefold() for cell in cells}
            headed = bool(named) if reading.header is None else reading.header
            if not headed and len(cells) != len(wanted):
                raise InputError(
                    f"line {number} must name its columns, or have just a value for each of {listed(wanted)}"
                )
            header = column_names(cells, len(cells)) if headed else list(map(str, wanted))
            chosen = [str(find_column(str(name), header)) for name in wanted] if len(header) > 1 else header
            remembered = [name for name in (model.source.by if model.source else ()) if name in header]
            by = [str(find_column(name, header)) for name in selection.by or remembered if name != "none"]
            named_first = header[0] in (*by, *(chosen[d] for d in symbols if d < len(chosen)))  # Total may be a name.
            if headed:
                continue
        if what := _not_a_step(cells, header if headed else [], [] if named_first else before):
            remark([f"skipped line {number}, {what}"])
            continue
        if len(cells) != len(header):
            raise InputError(f"line {number} has {counted(len(cells), 'cell')}, but the table has {len(header)}")
        row, values, before = dict(zip(header, cells, strict=True)), list[Any](), cells
        for d, text in enumerate(row[name] for name in chosen):
            if text in symbols.get(d, ()):
                values.append(text)
            else:
                values.append(
                    math.nan if text in marks else same_look(text) if d in symbols else _number(text, decimal)
                )
        yield Row(number, row, "/".join(row[name] for name in by) if by else None, values)
