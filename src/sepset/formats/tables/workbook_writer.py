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
_MOST_DIGITS = 15  # that Excel keeps of a number
_FIRST_YEAR = 1900  # of Excel's calendar
_FORMATS_BY_TYPE: dict[type, str] = {pl.Date: "yyyy-mm-dd", pl.Time: "hh:mm:ss", pl.Duration: "[h]:mm:ss"}
_WHOLE_NUMBER_FORMAT = "0"  # Excel would show twelve digits or more as 1.23457E+11.

_ISO_DAY = r"^(19|20)\d\d-\d\d-\d\d$"
_DECIMAL = rf"^-?(0|[1-9]\d{{0,{_MOST_DIGITS - 1}}})(\.\d+)?$"


def check_fits_a_sheet(frame: pl.DataFrame, path: files.FilePath) -> None:
    """Refuse a table that is too large for a sheet. XlsxWriter would drop or cut whatever does not fit."""
    if frame.height > _MOST_ROWS:
        raise InputError(f"{path}: a sheet holds {_MOST_ROWS:,} rows, and there are {frame.height:,}; use .csv")
    if frame.width > _MOST_COLUMNS:
        raise InputError(f"{path}: a sheet holds {_MOST_COLUMNS:,} columns, and there are {frame.width:,}; use .csv")
    for column in frame:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise InputError(f"{path}: column {column.name!r} holds lists or bytes, which a sheet cannot; use .parquet")
        if len(column.name) > _MOST_CHARACTERS or _has_overlong_text(column):
            raise InputError(
                f"{path}: a cell holds {_MOST_CHARACTERS:,} characters, and column {column.name[:40]!r} has more; "
                "use .csv"
            )


def _has_overlong_text(column: pl.Series) -> bool:
    if column.dtype not in TEXT_TYPES:
        return False
    text = column.cast(pl.String)
    counted_twice = text.str.count_matches("[\U00010000-\U0010ffff]")  # Excel counts the units of UTF-16.
    return (text.str.len_chars() + counted_twice > _MOST_CHARACTERS).any()


def as_workbook(frame: pl.DataFrame, *, echoes_input: bool) -> bytes:
    """The content of an .xlsx file. `echoes_input` is as in `write_table`."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, _OPTIONS) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        sheet.write_row(0, 0, frame.columns)
        for index, column in enumerate(frame):
            if echoes_input and column.dtype == pl.String:
                column = _with_type_restored(column)
            if not _is_held_exactly(column):
                column = column.cast(pl.String)
            code = _WHOLE_NUMBER_FORMAT if column.dtype.is_integer() else _FORMATS_BY_TYPE.get(type(column.dtype))
            style = book.add_format({"num_format": code}) if code else None
            sheet.write_column(1, index, column.to_list(), style)
            if column.dtype.is_temporal():
                sheet.set_column(index, index, _DATE_COLUMN_WIDTH)
    return buffer.getvalue()


def _write_text(sheet: "Worksheet", row: int, column: int, text: str, style: "Format | None" = None) -> int:
    """XlsxWriter's own `write` would take "{=...}" for an array formula, whatever the options say."""
    if text.startswith("<r>") and text.endswith("</r>"):  # It would take this for its own XML, unless it is in pieces.
        return int(sheet.write_rich_string(row, column, text[0], text[1], text[2:]))
    return int(sheet.write_string(row, column, text, style))


def _is_held_exactly(column: pl.Series) -> bool:
    """Whether Excel has room for a column's integers or dates. It would round the first, and garble the second."""
    if column.dtype.is_integer():
        return bool((column.cast(pl.Float64).abs() < 10**_MOST_DIGITS).all())
    if column.dtype in (pl.Date, pl.Datetime):
        return (column.dt.year() >= _FIRST_YEAR).all()
    return True


def _with_type_restored(text: pl.Series) -> pl.Series:
    """A column of the input's cells as days or numbers, if that loses nothing, and otherwise as it is."""
    if text.str.contains(_ISO_DAY).all():
        days = text.str.to_date("%Y-%m-%d", strict=False)
        return days if days.null_count() == text.null_count() else text
    numbers = text.cast(pl.Float64, strict=False)
    is_decimal = text.str.contains(_DECIMAL)
    has_exponent = text.str.contains(r"^-?\d(\.\d+)?[eE][-+]\d\d?\d?$")  # as programs write it, and not as in 1e5
    if not (is_decimal | has_exponent).all() or not numbers.is_finite().all():
        return text

    # Versions such as 1.2 and 1.10 are names. A last 0 is a measurement's only in 3.0, or among as many decimals.
    decimals = text.filter(is_decimal).str.extract(r"\.(\d+)$").fill_null("")
    has_needless_zero = decimals.str.contains(r"\d0$").any()
    if has_needless_zero and decimals.str.len_chars().n_unique() > 1:
        return text
    return numbers
