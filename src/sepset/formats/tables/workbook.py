"""The first sheet of an Excel workbook."""

import io
import re
import zipfile
import zlib
from typing import Literal

import polars as pl

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.tables.limits import MAX_SHEET_CELLS, check_shape

_ZIP, _OLD = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_READINGS: tuple[Literal["string", "float"], ...] = ("string", "float")
# A cell that is closed at once has a style and no value, and takes no room.
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
_NO_RESULT = re.compile(rb'<c r="(\w{2,12})"(?:[^>]{0,80}t="e"|[^>]{0,80}><f>[^<]{0,200}</f>(?:</c>|<v ?/>|<v></v>))')


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD))


def read_sheet(data: bytes, notes: list[str]) -> pl.DataFrame:
    """Its cells, as text."""
    import fastexcel

    try:
        if data.startswith(_ZIP):
            notes += _inspect(zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        text, numbers = (
            book.load_sheet(0, header_row=None, skip_rows=0, dtypes=kind).to_polars() for kind in _READINGS
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"this is not a readable Excel workbook ({str(error).partition(chr(10))[0]})") from None
    if len(book.sheet_names) > 1:
        notes.append(f"read {book.sheet_names[0]!r}, the first of {len(book.sheet_names)} sheets")
    return pl.DataFrame([_as_shown(*columns) for columns in zip(text, numbers, strict=True)])


def _inspect(archive: zipfile.ZipFile) -> list[str]:
    """The reader makes room for the whole rectangle around a sheet's cells, however few they are, so that is checked.
    It also passes over cells with no result, so the first is named."""
    notes: list[str] = []
    if "xl/workbook.xml" not in archive.namelist():
        raise ValueError("it is another kind of archive; unpack it, or save it as .xlsx")
    files.check_size(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        rows, columns, tail = 0, 0, b""
        with archive.open(member) as stream:  # Reading to the end also proves the size that it declares.
            for chunk in files.chunks(stream):
                if member.filename.startswith("xl/worksheets/") and (cells := _CELL.findall(tail + chunk)):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
                    check_shape(rows, columns, MAX_SHEET_CELLS)
                if member.filename.endswith("/sheet1.xml") and not notes and (lost := _NO_RESULT.search(tail + chunk)):
                    notes.append(
                        f"cell {lost[1].decode()} holds an error or a formula with no result; any such is a blank"
                    )
                tail = chunk[-256:]
    return notes


def _column_number(letters: bytes) -> int:
    return sum(int((letter - 64) * 26**place) for place, letter in enumerate(letters.upper()[::-1]))


def _as_shown(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals, and gives each date a time and each time a date."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(rounded, text).alias(text.name).str.strip_prefix("1899-12-31 ")
    if text.str.contains(r"^\d{4}-\d\d-\d\d \d").sum() == text.str.ends_with(" 00:00:00").sum():
        text = text.str.strip_suffix(" 00:00:00")
    # Beside a 2,5 that was typed as text, the point of a true number must not pass for a mark between thousands.
    return text.str.replace(r"^-?\d{1,3}\.\d{3}$", "${0}0") if text.str.contains(r"^-?\d+,\d+$").any() else text
