"""Weka's ARFF. A nominal attribute keeps the values that it declares, seen or not."""

import re
from collections.abc import Sequence

import polars as pl

from sepset.core.errors import InputError
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable

_DATE = re.compile(r"""(?im)^([ \t]*@attribute[ \t]+(?:'[^'\n]*'|"[^"\n]*"|\S+)[ \t]+)date\b.*""")
_TAB = re.compile(r"(?im)^[ \t]*(@relation|@attribute)[ \t]+")
_ROW = re.compile(r"""(?m)^(?=[^\n]*[\t%])([^@%'"{\n]++)(?:%.*)?$""")
_WEIGHT = re.compile(r"(?m)^[^@%\n]*, *\{[\d.]+\} *$")


def is_arff(text: str) -> bool:
    return re.match(r"(?i)(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@relation\s", text) is not None


def read(text: str, missing: Sequence[str] | None) -> FileTable:
    import arff

    width = len(re.findall(r"(?im)^[ \t]*@attribute", text))
    check_shape(text.count("\n") - width, width)  # A sparse row is short, however wide the table.
    if weighted := _WEIGHT.search(text):
        line = text.count("\n", 0, weighted.start()) + 1
        raise InputError(f"line {line} gives its row a weight; make that an attribute, and name it with --weights")
    try:
        # Weka allows dates, tabs after a keyword or between values, and comments after them; liac-arff does not.
        plain = _ROW.sub(lambda row: re.sub(r" *[,\t]\s*", ",", row[1].strip()), text)
        found = arff.loads(_TAB.sub(r"\1 ", _DATE.sub(r"\1string", plain)))
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        # Its own wording of a bad row fails on a percent sign.
        raise InputError(f"this is not valid ARFF: {_worded(error)}") from None
    if not found["data"]:
        raise InputError("the table has no rows")
    columns = []
    for (name, kind), cells in zip(found["attributes"], zip(*found["data"], strict=True), strict=True):
        if isinstance(kind, list):
            declared = [value for value in dict.fromkeys(kind) if value is not None and value not in (missing or ())]
            columns.append(pl.Series(name, cells, pl.String).cast(pl.Enum(declared), strict=False))
        else:
            columns.append(pl.Series(name, cells, pl.String if kind == "STRING" else pl.Float64, strict=False))
    return FileTable(pl.DataFrame(columns), missing=missing)


def _worded(error: Exception) -> str:
    return str(getattr(error, "message", error)).replace("%d", str(getattr(error, "line", "?")))
