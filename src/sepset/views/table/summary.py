"""A table that was read: its dialect, its columns, the lines left out, and what a fit would ask."""

from typing import Any

from sepset.core.names import counted
from sepset.formats.inspection import DataTable
from sepset.views.document import Document, Heading, Table, rows_table
from sepset.views.report import sentence

_MOST_COLUMNS = 100
_MOST_LINES = 60
_LONGEST_TEXT = 60  # characters


def facts(table: DataTable) -> dict[str, Any]:
    """How a table was read, as plain values for JSON."""
    return {
        "dialect": table.dialect._asdict(),
        "rows": len(table),
        "columns": [column._asdict() for column in table.columns],
        "left_out": [line._asdict() for line in table.left_out],
        "notes": table.notes,
        "questions": table.questions,
    }


def summary(table: DataTable) -> Document:
    """What a table that was read prints as."""
    document = Document()
    document.add(f"{counted(len(table), 'row')} and {counted(len(table.columns), 'column')}.", _dialect(table))
    document.add(_columns(table))
    if table.left_out:
        lines, reasons, texts = zip(*table.left_out, strict=True)
        shortened = [_shortened(text) for text in texts]
        document.add(rows_table("Left out", ["line", "reason", "text"], [lines, reasons, shortened], _MOST_LINES))
    else:
        document.add("No row was left out.")
    document.extend(map(sentence, table.notes))
    if table.questions:
        document.add(Heading("To settle before a fit"), *map(sentence, table.questions))
    return document


def _dialect(table: DataTable) -> str:
    dialect = table.dialect
    parts = [f"Read as {dialect.form}"]
    if dialect.encoding is not None:
        parts.append(f"encoding {dialect.encoding}")
    if dialect.separator is not None:
        parts.append(f"separator {dialect.separator}")
    if dialect.decimal is not None:
        parts.append(f"decimal mark {dialect.decimal!r}")
    if dialect.header_line is not None:
        parts.append(f"header on line {dialect.header_line}")
    elif not dialect.has_header:
        parts.append("no header")
    return "; ".join(parts) + "."


def _columns(table: DataTable) -> Table:
    rows = []
    for column in table.columns:
        kind = f"{column.type} in {column.unit}" if column.unit else column.type
        rows.append((column.name, kind, column.role, column.blanks, _shortened(column.values)))
    header = ["column", "type", "role", "blanks", "values"]
    return rows_table("", header, list(zip(*rows, strict=True)), _MOST_COLUMNS)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
