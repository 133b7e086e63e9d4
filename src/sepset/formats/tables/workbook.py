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


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD))


def read_sheet(data: bytes, notes: list[str]) -> pl.DataFrame:
    """Its cells, as text."""
    import fastexcel

    try:
        if data.startswith(_ZIP):
            _check_size(zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        text, numbers = (
            book.load_sheet(0, header_row=None, skip_rows=0, dtypes=kind).to_polars() for kind in _READINGS
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"this is not a readable Excel workbook ({str(error).partition(chr(10))[0]})") from None
    if len(book.sheet_names) > 1:
        notes.append(f"read {book.sheet_names[0]!r}, the first of {len(book.sheet_names)} sheets")
    return pl.DataFrame([_unrounded(*columns) for columns in zip(text, numbers, strict=True)])


def _check_size(archive: zipfile.ZipFile) -> None:
    """The reader makes room for the whole rectangle around a sheet's cells, however few they are."""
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
                tail = chunk[-256:]


def _column_number(letters: bytes) -> int:
    return sum(int((letter - 64) * 26**place) for place, letter in enumerate(letters.upper()[::-1]))


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)
