"""A table as an Excel workbook of one sheet, in which text stays text and is never a formula or a link."""

import io
from typing import TYPE_CHECKING

import polars as pl

from sepset.core.errors import InputError
from sepset.formats import files

if TYPE_CHECKING:
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)

_MOST_ROWS = 1_048_575  # under the header
_MOST_COLUMNS = 16_384
_MOST_CHARACTERS = 32_767  # in a cell
_DATE_COLUMN_WIDTH = 19  # characters. A date that does not fit shows as ###.
_OPTIONS = {
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "nan_inf_to_errors": True,
    "in_memory": True,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}
_ISO_DAY = r"^(19|20)\d\d-\d\d-\d\d$"
_EXACT_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$"  # Excel would drop a 0 in front, or a 16th digit.


def check_fits_a_sheet(frame: pl.DataFrame, path: files.FilePath) -> None:
    """Refuse a table that is too large for a sheet. XlsxWriter would drop or cut whatever does not fit."""
    if frame.height > _MOST_ROWS:
        raise InputError(f"{path}: a sheet holds {_MOST_ROWS:,} rows, and there are {frame.height:,}; use .csv")
    if frame.width > _MOST_COLUMNS:
        raise InputError(f"{path}: a sheet holds {_MOST_COLUMNS:,} columns, and there are {frame.width:,}; use .csv")
    for column in frame:
        if len(column.name) > _MOST_CHARACTERS or _has_overlong_text(column):
            raise InputError(
                f"{path}: a cell holds {_MOST_CHARACTERS:,} characters, and column {column.name[:40]!r} has more; "
                "use .csv"
            )


def _has_overlong_text(column: pl.Series) -> bool:
    return column.dtype in TEXT_TYPES and (column.cast(pl.String).str.len_chars() > _MOST_CHARACTERS).any()


def as_workbook(frame: pl.DataFrame) -> bytes:
    """The content of an .xlsx file."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, _OPTIONS) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        day_format = book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, frame.columns)
        for index, column in enumerate(map(_with_type_restored, frame)):
            sheet.write_column(1, index, column.to_list(), day_format if column.dtype == pl.Date else None)
            if column.dtype.is_temporal():
                sheet.set_column(index, index, _DATE_COLUMN_WIDTH)
    return buffer.getvalue()


def _write_text(sheet: "Worksheet", row: int, column: int, text: str, style: "Format | None" = None) -> int:
    """XlsxWriter's own `write` would take "{=...}" for an array formula, whatever the options say."""
    return int(sheet.write_string(row, column, text, style))


def _with_type_restored(column: pl.Series) -> pl.Series:
    """Input columns are carried as text. In a workbook, those that are plain numbers or days become so again."""
    if column.dtype != pl.String:
        return column
    if column.str.contains(_ISO_DAY).all():
        days = column.str.to_date("%Y-%m-%d", strict=False)
        return days if days.null_count() == column.null_count() else column
    if column.str.contains(_EXACT_NUMBER).all():
        return column.cast(pl.Float64)
    return column
