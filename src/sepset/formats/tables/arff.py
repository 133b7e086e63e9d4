"""Weka's ARFF, read by liac-arff. A nominal attribute keeps the values that it declares, seen or not."""

import re
from collections.abc import Sequence

import polars as pl

from sepset.core.errors import InputError
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable

_OPENING = re.compile(r"(?i)(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@relation\s")  # comments, and then the first keyword
_ATTRIBUTE = re.compile(r"(?im)^[ \t]*@attribute")
_DATE_ATTRIBUTE = re.compile(r"""(?im)^([ \t]*@attribute[ \t]+(?:'[^'\n]*'|"[^"\n]*"|\S+)[ \t]+)date\b.*""")
_KEYWORD_AND_SPACES = re.compile(r"(?im)^[ \t]*(@relation|@attribute)[ \t]+")
_ROW_WITH_TAB_OR_COMMENT = re.compile(r"""(?m)^(?=[^\n]*[\t%])([^@%'"{\n]++)(?:%.*)?$""")
_WEIGHTED_ROW = re.compile(r"(?m)^[^@%\n]*, *\{[\d.]+\} *$")


def is_arff(text: str) -> bool:
    """Whether the first thing in `text`, after any comments, is @relation."""
    return _OPENING.match(text) is not None


def read(text: str, missing: Sequence[str] | None) -> FileTable:
    """The table in an ARFF file. `missing` holds the user's own marks for a blank, if any."""
    import arff

    width = len(_ATTRIBUTE.findall(text))
    check_shape(text.count("\n") - width, width)  # A sparse row is short, however wide the table.
    _refuse_weights(text)
    try:
        parsed = arff.loads(_simplified(text))
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"this is not valid ARFF: {_message_of(error)}") from None
    if not parsed["data"]:
        raise InputError("the table has no rows")
    cells_by_column = zip(*parsed["data"], strict=True)
    columns = [
        _column(name, declared, cells, missing or ())
        for (name, declared), cells in zip(parsed["attributes"], cells_by_column, strict=True)
    ]
    return FileTable(pl.DataFrame(columns), missing=missing)


def _refuse_weights(text: str) -> None:
    weighted = _WEIGHTED_ROW.search(text)
    if weighted:
        line = text.count("\n", 0, weighted.start()) + 1
        raise InputError(f"line {line} gives its row a weight; make that an attribute, and name it with --weights")


def _simplified(text: str) -> str:
    """Weka allows dates, tabs after a keyword or between values, and comments after values; liac-arff does not."""

    def with_commas(row: re.Match[str]) -> str:
        return re.sub(r" *[,\t]\s*", ",", row[1].strip())

    text = _ROW_WITH_TAB_OR_COMMENT.sub(with_commas, text)
    text = _DATE_ATTRIBUTE.sub(r"\1string", text)
    return _KEYWORD_AND_SPACES.sub(r"\1 ", text)


def _message_of(error: Exception) -> str:
    """liac-arff's message with its line filled in. Its own way of doing that fails on a row with a percent sign."""
    template = str(getattr(error, "message", error))
    return template.replace("%d", str(getattr(error, "line", "?")))


def _column(name: str, declared: str | list[str | None], cells: Sequence[object], missing: Sequence[str]) -> pl.Series:
    """One attribute, which is `declared` with the name of a type or with a list of values."""
    if isinstance(declared, list):
        values = [value for value in dict.fromkeys(declared) if value is not None and value not in missing]
        return pl.Series(name, cells, pl.String).cast(pl.Enum(values), strict=False)
    return pl.Series(name, cells, pl.String if declared == "STRING" else pl.Float64, strict=False)
