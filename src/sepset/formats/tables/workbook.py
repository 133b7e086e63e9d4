"""The first sheet of an Excel workbook, as a grid of text. fastexcel reads it, once its size has been checked."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import polars as pl

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.tables.limits import MAX_SHEET_CELLS, check_shape

_XLSX_SIGNATURE = b"PK\x03\x04"  # that of any ZIP archive
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"

# In a sheet's XML, a cell's column and row. One that is closed at once has a style and no value, and takes no memory.
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
# A cell that holds an error, or a formula that was never calculated.
_NO_RESULT = re.compile(rb'<c r="(\w{2,12})"(?:[^>]{0,80}t="e"|[^>]{0,80}><f>[^<]{0,200}</f>(?:</c>|<v ?/>|<v></v>))')
_OVERLAP_BYTES = 256  # between chunks of XML, so that a cell's tag is whole in one of them

_DAY_OF_A_BARE_TIME = "1899-12-31 "
_MIDNIGHT = " 00:00:00"


def is_workbook(data: bytes) -> bool:
    """Whether a file opens as an .xlsx or an .xls file does."""
    return data.startswith((_XLSX_SIGNATURE, _XLS_SIGNATURE))


def read_sheet(data: bytes, notes: list[str]) -> pl.DataFrame:
    """The cells of the first sheet, as text. Whatever is passed over is added to `notes`."""
    import fastexcel

    try:
        if data.startswith(_XLSX_SIGNATURE):
            notes += _inspect(zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        as_text = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
        as_numbers = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this is not a readable Excel workbook ({reason})") from None
    if len(book.sheet_names) > 1:
        notes.append(f"read {book.sheet_names[0]!r}, the first of {len(book.sheet_names)} sheets")
    return pl.DataFrame([_as_shown(text, numbers) for text, numbers in zip(as_text, as_numbers, strict=True)])


def _inspect(archive: zipfile.ZipFile) -> list[str]:
    """Check the size of an .xlsx file's sheets, and return a note if the first has a cell with no result.

    fastexcel allocates the whole rectangle around a sheet's cells, however few they are, and passes over a cell with
    no result in silence.
    """
    if "xl/workbook.xml" not in archive.namelist():
        raise ValueError("it is another kind of archive; unpack it, or save it as .xlsx")
    files.check_size(sum(member.file_size for member in archive.infolist()))
    no_result = None
    for member in archive.infolist():
        is_sheet = member.filename.startswith("xl/worksheets/")
        is_first_sheet = member.filename.endswith("/sheet1.xml")
        rows = 0
        columns = 0
        # Every member is read to its end, which proves the size that it declares.
        for xml in _overlapping_chunks(archive, member):
            if is_sheet:
                last_row, last_column = _furthest_cell(xml)
                rows = max(rows, last_row)
                columns = max(columns, last_column)
                check_shape(rows, columns, MAX_SHEET_CELLS)
            if is_first_sheet and no_result is None:
                no_result = _NO_RESULT.search(xml)
    if no_result is None:
        return []
    return [f"cell {no_result[1].decode()} holds an error or a formula with no result; any such is a blank"]


def _overlapping_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    overlap = b""
    with archive.open(member) as stream:
        for chunk in files.chunks(stream):
            yield overlap + chunk
            overlap = chunk[-_OVERLAP_BYTES:]


def _furthest_cell(xml: bytes) -> tuple[int, int]:
    """The greatest row and the greatest column, from 1, of the cells in a piece of a sheet."""
    cells = _CELL.findall(xml)
    if not cells:
        return 0, 0
    letters, digits = zip(*cells, strict=True)
    return max(map(int, set(digits))), max(map(_column_number, set(letters)))


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _as_shown(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column as Excel shows it, from fastexcel's two readings of it.

    As text, fastexcel rounds a number to nine decimals, and gives each date a time and each time a date.
    """
    was_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(was_rounded, text).alias(text.name)
    text = text.str.strip_prefix(_DAY_OF_A_BARE_TIME)
    date_count = text.str.contains(r"^\d{4}-\d\d-\d\d \d").sum()
    if text.str.ends_with(_MIDNIGHT).sum() == date_count:
        text = text.str.strip_suffix(_MIDNIGHT)
    if text.str.contains(r"^-?\d+,\d+$").any():
        # Beside a 2,5 that was typed as text, the point of a true 1.234 must not pass for a mark between thousands.
        text = text.str.replace(r"^-?\d{1,3}\.\d{3}$", "${0}0")
    return text
