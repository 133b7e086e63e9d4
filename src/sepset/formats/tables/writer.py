"""Writing a table in the format that its file's extension names."""

import csv
import io
import re
from collections.abc import Iterable

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import unused
from sepset.formats import files

EXTENSIONS = (".csv", ".tsv", ".txt", ".parquet", ".json", ".jsonl", ".xlsx")
_EXCEL_ROWS = 1_048_575  # under the header
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
# A signed number, or a sign alone, starts no formula.
_HARMLESS = r"^[-+]([$€£¥]?[\d.,' ]+([eE][-+]?\d+)?\s?[%€]?|[-+]*|inf)$"


def check_extension(path: files.FilePath) -> str:
    """The extension of an output table. Standard output carries CSV."""
    found = ".csv" if str(path) == "-" else files.extension(path)
    if found not in EXTENSIONS:
        raise InputError(f"{path}: a table's name must end in one of {', '.join(EXTENSIONS)}")
    return found


def beside(frame: pl.DataFrame, added: Iterable[pl.Series]) -> pl.DataFrame:
    """`frame` and then `added`, whose columns are numbered where their names are taken."""
    names = dict.fromkeys(frame.columns)
    for column in added:
        name = unused(column.name, names)
        names[name], frame = None, frame.with_columns(column.alias(name))
    return frame


def write_table(frame: pl.DataFrame, path: files.FilePath) -> None:
    """Write `frame`, whole or not at all."""
    found = check_extension(path)
    if found == ".xlsx":
        _check_fits_a_sheet(frame, path)
    with files.writing(path) as stream:
        if found in (".csv", ".tsv", ".txt"):
            safe, separator = _as_text(frame), "," if found == ".csv" else "\t"
            for start in range(0, max(len(safe), 1), 200_000):
                rows = safe[start : start + 200_000]
                blank = "NA" if frame.width == 1 else ""  # An empty line would be no row at all.
                stream.write(rows.write_csv(separator=separator, include_header=not start, null_value=blank).encode())
        elif found == ".xlsx":
            stream.write(_workbook(frame))
        elif found == ".parquet":
            frame.write_parquet(buffer := io.BytesIO())
            stream.write(buffer.getbuffer())
        else:
            stream.write((frame.write_json() + "\n" if found == ".json" else frame.write_ndjson()).encode())


def _check_fits_a_sheet(frame: pl.DataFrame, path: files.FilePath) -> None:
    """XlsxWriter would drop or cut whatever does not."""
    for size, limit, unit in ((frame.height, _EXCEL_ROWS, "rows"), (frame.width, _EXCEL_COLUMNS, "columns")):
        if size > limit:
            raise InputError(f"{path}: a sheet holds {limit:,} {unit}, and there are {size:,}; use .csv")
    for column in frame:
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        too_long = is_text and (column.cast(pl.String).str.len_chars() > _EXCEL_CHARACTERS).any()
        if too_long or len(column.name) > _EXCEL_CHARACTERS:
            raise InputError(
                f"{path}: a cell holds {_EXCEL_CHARACTERS:,} characters, and column {column.name[:40]!r} has more; "
                "use .csv"
            )


def csv_line(cells: Iterable[object]) -> str:
    """One row, with its text kept from being run as `write_table` keeps it."""
    safe = (
        f"'{cell}" if isinstance(cell, str) and re.search(_FORMULA, cell) and not re.search(_HARMLESS, cell) else cell
        for cell in cells
    )
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(safe)
    return line.getvalue()


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe before each cell or header that a spreadsheet would run as a formula."""

    def guarded(text: pl.Series) -> pl.Series:
        formula = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
        return ("'" + text).zip_with(formula, text).alias(text.name) if formula.any() else text

    nested = [name for name, kind in frame.schema.items() if kind.is_nested() or kind == pl.Binary]
    if nested:
        raise InputError(f"column {nested[0]!r} holds lists or bytes, which text cannot; write .parquet")
    texts = (column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    frame = frame.with_columns(guarded(column.cast(pl.String)) for column in texts)
    return frame.rename(dict(zip(frame.columns, guarded(pl.Series(frame.columns)), strict=True)))


def _workbook(frame: pl.DataFrame) -> bytes:
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    options |= {"in_memory": True, "remove_timezone": True}
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet, day = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        # `write` would take "{=...}" for an array formula whatever the options say.
        sheet.add_write_handler(str, lambda sheet, row, column, *cell: sheet.write_string(row, column, *cell))
        sheet.write_row(0, 0, frame.columns)
        for index, column in enumerate(frame):
            typed = _typed(column)
            sheet.write_column(1, index, typed.to_list(), day if typed.dtype == pl.Date else None)
            if typed.dtype.is_temporal():
                sheet.set_column(index, index, 19)  # A date that does not fit shows as ###.
    return buffer.getvalue()


def _typed(column: pl.Series) -> pl.Series:
    """Input columns are carried as typed. In a workbook, those that are plain numbers or days become so again."""
    if column.dtype == pl.String and column.str.contains(r"^(19|20)\d\d-\d\d-\d\d$").all():
        days = column.str.to_date("%Y-%m-%d", strict=False)
        return days if days.null_count() == column.null_count() else column
    plain = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$"
    return column.cast(pl.Float64) if column.dtype == pl.String and column.str.contains(plain).all() else column
