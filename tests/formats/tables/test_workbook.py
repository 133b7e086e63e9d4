"""The cells of a workbook whose number format changes what they say."""

import io
import zipfile

import polars as pl
import pytest
from xlsxwriter import Workbook

from sepset.formats.tables import workbook


def book_of(number, code):
    """A workbook with a name in C2, and under it a number and a formula, both in one format."""
    stream = io.BytesIO()
    with Workbook(stream) as book:
        sheet = book.add_worksheet()
        style = book.add_format({"num_format": code})
        sheet.write_column(1, 2, ["x", number], style)
        sheet.write_formula(3, 2, "=C3", style, number)
        book.add_worksheet().write(2, 2, 5, style)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("number", "code", "text"),
    [
        (1.25, "[hh]:mm:ss", "30:00:00"),
        (1 / 24, 46, "01:00:00"),
        (100.5, "[Red][h]:mm;@", "2412:00:00"),
        (-0.25, "[mm]:ss", "-06:00:00"),
        (0.5, "h:mm AM/PM", "12:00:00"),
        (1.25, 20, "30:00:00"),
        (61.25 / 86_400, "mm:ss.00", "00:01:01.25"),
        (45_000.5, "h:mm", "2023-03-15 12:00:00"),
        (45_000, "[$-409]mmm-yy", "2023-03-15"),
        (7, "000", "007"),
        (12_345, "000", "12345"),
        (7.5, "000", "7.5"),
        (1_234_567, r"000\-00\-0000", "001-23-4567"),
        (0.07, 9, "0.07"),
        (0.12345, "0.0%", "0.12345"),
        (12, '0"%"', "12"),
        (12, '0 "hours"', "12"),
        (1234.5678, "#,##0.00", "1234.5678"),
        (1500, "0.00E+00", "1500"),
    ],
)
def test_a_cell_reads_as_it_was_typed(number, code, text):
    assert workbook.read_sheet(book_of(number, code), []).to_series().to_list() == [None, "x", text, text]


def test_formats_are_those_of_the_first_sheet_whatever_its_member():
    swapped = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book_of(7, "000"))) as old, zipfile.ZipFile(swapped, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"sheet1.xml", b"sheet9.xml")
            new.writestr(name.replace("sheet1.xml", "sheet9.xml").replace("sheet2.xml", "sheet1.xml"), content)
    assert workbook.read_sheet(swapped.getvalue(), []).to_series().to_list()[2] == "007"


def test_the_durations_of_an_old_workbook_are_told_from_its_dates():
    durations = pl.Series(["time", "1900-01-01 06:00:00", "1899-12-31 01:00:00", None])
    assert workbook._with_durations_restored(durations).to_list() == ["time", "30:00:00", "01:00:00", None]
    dates = pl.Series(["day", "1900-01-01 00:00:00", "1901-01-01 00:00:00"])
    assert workbook._with_durations_restored(dates).equals(dates)


@pytest.mark.parametrize(
    ("first", "is_hidden", "read"),
    [
        ([], False, ["code", "007"]),
        (["Sales by month", "Exported on Monday"], False, ["code", "007"]),
        (["x", 1, 2], True, ["code", "007"]),
        (["sky", "sun", "sun"], False, ["sky", "sun", "sun"]),
        (["flow", 1, 2], False, ["flow", "1", "2"]),
    ],
)
def test_a_cover_or_a_hidden_sheet_is_passed_over(first, is_hidden, read):
    stream = io.BytesIO()
    with Workbook(stream) as book:
        front = book.add_worksheet()
        front.write_column(0, 0, first)
        back = book.add_worksheet("data")
        back.write_column(0, 0, ["code", 7], book.add_format({"num_format": "000"}))
        if is_hidden:
            back.activate()
            front.hide()
    assert workbook.read_sheet(stream.getvalue(), []).to_series().to_list() == read
