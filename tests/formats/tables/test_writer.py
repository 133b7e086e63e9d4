import zipfile

import polars as pl

from sepset.formats.tables.writer import write_table


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pl.DataFrame({"=h": ["=1+1", "@a", "-1.5", "+x", "{=2}"]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=h", "'=1+1", "'@a", "-1.5", "'+x", "{=2}"]
    write_table(frame, tmp_path / "t.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
