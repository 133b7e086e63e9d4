"""Keeping text in a CSV file from being run by a spreadsheet.

A cell that opens with =, +, - or @ would be taken for a formula, so it is written with an apostrophe in front. The
reader takes that off again.
"""

import re

import polars as pl

GUARD = "'"

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
# A signed number, or a sign alone, starts no formula.
_HARMLESS = r"^[-+]([$€£¥]?[\d.,' ]+([eE][-+]?\d+)?\s?[%€]?|[-+]*|inf)$"
_GUARDED = rf"^{GUARD}([=+\-@])"


def guarded(cell: str) -> str:
    """A cell as it is safe to write."""
    is_formula = re.search(_FORMULA, cell) and not re.search(_HARMLESS, cell)
    return GUARD + cell if is_formula else cell


def guarded_column(text: pl.Series) -> pl.Series:
    """A column of text as it is safe to write."""
    is_formula = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    if not is_formula.any():
        return text
    return (GUARD + text).zip_with(is_formula, text).alias(text.name)


def unguarded(cell: str) -> str:
    """A cell as it was before it was guarded."""
    return re.sub(_GUARDED, r"\1", cell)


def unguarded_frame(text: pl.DataFrame) -> pl.DataFrame:
    """Columns of text as they were before they were guarded."""
    return text.select(pl.all().str.replace(_GUARDED, "$1"))
