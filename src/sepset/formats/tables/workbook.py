"""The first table in an Excel workbook, as a grid of text. fastexcel reads it, once its size has been checked.

fastexcel gives no number formats, so the cells whose format changes what they say are read again from the sheet's XML.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, ParseError

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import unknown
from sepset.formats import files
from sepset.formats.tables import durations, number_formats
from sepset.formats.tables.limits import MAX_SHEET_CELLS, check_shape

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

_XLSX_SIGNATURE = b"PK\x03\x04"  # that of any ZIP archive
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, LookupError, ParseError)

# In a sheet's XML, a cell's column and row. One that is closed at once has a style and no value, and takes no memory.
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
# A cell that holds an error, or a formula that was never calculated.
_NO_RESULT = re.compile(rb'<c r="(\w{2,12})"(?:[^>]{0,80}t="e"|[^>]{0,80}><f>[^<]{0,200}</f>(?:</c>|<v ?/>|<v></v>))')
# A cell that holds a number, and has one of some STYLES. Its attributes may be in any order.
_STYLED_NUMBER = rb"""(?x)
    <(?:\w{1,20}:)?c
    (?=[^<>]{0,200}?\ss=["'](?P<style>STYLES)["'])
    (?![^<>]{0,200}?\st=["'](?!n["']))
    (?=[^<>]{0,200}?\sr=["'](?P<column>[A-Z]{1,3})(?P<row>\d{1,7})["'])
    [^<>/]*+> \s*+
    (?: <(?:\w{1,20}:)?f\b [^<]*+ (?:</(?:\w{1,20}:)?f>)? \s*+ )?
    <(?:\w{1,20}:)?v> (?P<number>[-+.\deE]++) <
"""
_OVERLAP_BYTES = 1 << 15  # between chunks of XML, so that a cell and its formula are whole in one of them
_STYLES = "xl/styles.xml"

_LONGEST_COVER = 40  # rows
_LONGEST_NOTES = 1000  # rows
_SENTENCE = r"(\p{L}{2,}[,.]? ){8}"
_FEWEST_SENTENCES = 3
_WORDS = r"\p{L}{2}|^\d{4}-\d\d-\d\d"  # or a date, such as that of an export

_DAY_OF_A_BARE_TIME = "1899-12-31 "
_MIDNIGHT = " 00:00:00"
_DAY_ZERO = datetime(1899, 12, 31)
_FIRST_TRUE_DAY = datetime(1900, 3, 1)  # Excel's calendar is a day out before this.


def is_workbook(data: bytes) -> bool:
    """Whether a file opens as an .xlsx or an .xls file does."""
    return data.startswith((_XLSX_SIGNATURE, _XLS_SIGNATURE))


def read_sheet(data: bytes, notes: list[str], wanted: str | None = None) -> pl.DataFrame:
    """The cells of the `wanted` sheet, or of the first with a table, as text. `notes` gets whatever is passed over."""
    import fastexcel

    is_xlsx = data.startswith(_XLSX_SIGNATURE)
    formatted: dict[int, pl.DataFrame] = {}
    try:
        if is_xlsx:
            archive = zipfile.ZipFile(io.BytesIO(data))
            _check_size(archive)
        book = fastexcel.read_excel(data)
        index, sheet = _first_table(book) if wanted is None else _named_sheet(book, wanted)
        as_text = sheet.to_polars()
        as_numbers = book.load_sheet(index, header_row=None, skip_rows=0, dtypes="float").to_polars()
        if is_xlsx:
            member = archive.getinfo(_member_of_sheet(archive, index))
            notes += _notes_on_errors(archive, member)
            formatted = _formatted_cells(archive, member)
    except InputError:
        raise
    except (fastexcel.FastExcelError, *_ARCHIVE_ERRORS) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this is not a readable Excel workbook ({reason})") from None
    if len(book.sheet_names) > 1 and wanted is None:
        which = " that is shown and holds a table" if index else ""
        notes.append(f"read {sheet.name!r}, the first of {len(book.sheet_names)} sheets{which}; see --sheet")

    columns = []
    for place, text, numbers in zip(sheet.selected_columns, as_text, as_numbers, strict=True):
        if not is_xlsx:
            text = _with_durations_restored(text)
        shown = _as_shown(text, numbers)
        if place.absolute_index in formatted:
            cells = formatted[place.absolute_index].filter(pl.col("row") < len(shown))
            shown.scatter(cells["row"], cells["text"])
        columns.append(shown)
    return pl.DataFrame(columns)


def _named_sheet(book: "ExcelReader", wanted: str) -> tuple[int, "ExcelSheet"]:
    """The sheet with this name, or else this number from 1, with its place."""
    names = [name.casefold() for name in book.sheet_names]
    if wanted.casefold() in names:
        index = names.index(wanted.casefold())
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        index = int(wanted) - 1
    else:
        raise InputError(unknown(wanted, book.sheet_names, "sheet"))
    return index, book.load_sheet(index, header_row=None, skip_rows=0, dtypes="string")


def _first_table(book: "ExcelReader") -> tuple[int, "ExcelSheet"]:
    """The first sheet that is neither hidden nor a cover, with its place. Failing that, the very first."""
    first = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    for index in range(len(book.sheet_names)):
        sheet = book.load_sheet(index, header_row=None, skip_rows=0, dtypes="string") if index else first
        if sheet.visible == "visible" and not _is_cover(sheet):
            return index, sheet
    return 0, first


def _is_cover(sheet: "ExcelSheet") -> bool:
    """Whether a sheet is empty, a few lines of words of which none recurs, or notes with whole sentences among them."""
    if sheet.height > _LONGEST_NOTES:
        return False
    rows = [[cell for cell in row if cell] for row in sheet.to_polars().rows()]
    if any(len(row) > 1 for row in rows):
        return False
    lines = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
    if lines.filter(lines.str.contains(_SENTENCE)).n_unique() >= _FEWEST_SENTENCES:
        return True
    return sheet.height <= _LONGEST_COVER and lines.is_unique().all() and lines.str.contains(_WORDS).all()


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuse an .xlsx file that is too large. fastexcel allocates the whole rectangle around a sheet's cells."""
    files.check_size(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        is_sheet = member.filename.startswith("xl/worksheets/")
        rows = 0
        columns = 0
        # Every member is read to its end, which proves the size that it declares.
        for xml in _overlapping_chunks(archive, member):
            if is_sheet:
                last_row, last_column = _furthest_cell(xml)
                rows = max(rows, last_row)
                columns = max(columns, last_column)
                check_shape(rows, columns, MAX_SHEET_CELLS)


def _notes_on_errors(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo) -> list[str]:
    """A note if the sheet has a cell with no result, which fastexcel passes over in silence."""
    for xml in _overlapping_chunks(archive, sheet):
        if no_result := _NO_RESULT.search(xml):
            return [f"cell {no_result[1].decode()} holds an error or a formula with no result; any such is a blank"]
    return []


def _parsed(archive: zipfile.ZipFile, name: str) -> Element:
    from defusedxml.ElementTree import fromstring

    root: Element = fromstring(archive.read(name))
    return root


def _member_of_sheet(archive: zipfile.ZipFile, index: int) -> str:
    """The member that holds a sheet. Its name tells nothing, since sheets that were moved keep their old members."""
    sheets = _parsed(archive, "xl/workbook.xml").findall("{*}sheets/{*}sheet")
    attributes = sheets[index].attrib
    link_ids = [value for key, value in attributes.items() if key.endswith("}id")]
    for link in _parsed(archive, "xl/_rels/workbook.xml.rels"):
        if link.get("Id") in link_ids:
            target = link.get("Target", "")
            return "xl/" + target.removeprefix("/").removeprefix("xl/")
    raise ValueError("it has no sheet")


def _formatted_cells(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo) -> dict[int, pl.DataFrame]:
    """For each column, the "row" and the "text" of the cells whose format changes what they say. All count from 0."""
    if _STYLES not in archive.namelist():
        return {}
    spellers = number_formats.spellers_by_style(_parsed(archive, _STYLES))
    if not spellers:
        return {}
    pattern = re.compile(_STYLED_NUMBER.replace(b"STYLES", "|".join(map(str, spellers)).encode()))
    schema = dict.fromkeys(pattern.groupindex, pl.Binary)
    chunks = _overlapping_chunks(archive, sheet)
    found = pl.concat(pl.DataFrame(pattern.findall(xml), schema, orient="row") for xml in chunks).cast(pl.String)

    by_column: dict[int, list[pl.DataFrame]] = {}
    for (letters, style), cells in found.group_by("column", "style"):
        text = spellers[int(style)](cells["number"].cast(pl.Float64, strict=False))
        spelt = pl.DataFrame({"row": cells["row"].cast(pl.Int64) - 1, "text": text})
        by_column.setdefault(_column_number(letters.encode()) - 1, []).append(spelt.drop_nulls())
    return {column: pl.concat(parts).sort("row") for column, parts in by_column.items()}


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


def _with_durations_restored(text: pl.Series) -> pl.Series:
    """A column of an .xls file, whose formats cannot be had. Dates all in Excel's first weeks are durations."""
    moments = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
    if not (moments < _FIRST_TRUE_DAY).all():
        return text
    return durations.as_text(moments - _DAY_ZERO).fill_null(text)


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
