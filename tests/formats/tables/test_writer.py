import datetime
import zipfile
from pathlib import Path

import polars as pl
import pytest

from sepset import InputError
from sepset.formats.tables.workbook import read_sheet
from sepset.formats.tables.writer import write_table


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pl.DataFrame({"=h": ["=1+1", "@a", "-1.5", "+x", "{=2}"]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=h", "'=1+1", "'@a", "-1.5", "'+x", "{=2}"]
    write_table(frame, tmp_path / "t.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")


def through_a_sheet(tmp_path, cells, **how):
    write_table(pl.DataFrame({"v": cells}), tmp_path / "t.xlsx", **how)
    return pl.read_excel(tmp_path / "t.xlsx")["v"].to_list()


def test_the_nodes_of_a_ranking_stay_names(sepset):
    for names in (["1.1", "1.10", "1.2", "1.20", "2e3"], ["1.5", "2.5"]):
        links = [f"{source},{target}" for source, target in zip(names, [*names[1:], names[0]], strict=True)]
        Path("t.csv").write_text("\n".join(["from,to", *links]))
        assert sepset("rank t.csv -o out.xlsx").status == 0
        assert sorted(pl.read_excel("out.xlsx")["node"]) == names


@pytest.mark.parametrize("echoes_input", [False, True])
@pytest.mark.parametrize(
    "cells", [["007", "8"], ["1e5", "2"], ["1.2", "1.10"], ["1234567890123456", "1"], ["<r>a & b</r>"], ["1e+999"]]
)
def test_a_name_is_never_made_a_number(tmp_path, cells, echoes_input):
    assert through_a_sheet(tmp_path, cells, echoes_input=echoes_input) == cells


@pytest.mark.parametrize("cells", [["1.50", "2.25"], ["3.0", "-0.125", "7", "1e-05"]])
def test_the_inputs_measurements_are_numbers(tmp_path, cells):
    assert through_a_sheet(tmp_path, cells, echoes_input=True) == list(map(float, cells))


def test_what_excel_cannot_hold_exactly_is_text(tmp_path):
    assert through_a_sheet(tmp_path, [10**15 + 1, 2]) == ["1000000000000001", "2"]
    assert through_a_sheet(tmp_path, [10**15 - 1, 2]) == [10**15 - 1, 2]
    assert through_a_sheet(tmp_path, [datetime.date(1871, 1, 1)]) == ["1871-01-01"]


def test_durations_and_times_of_day_come_back(tmp_path):
    write_table(pl.DataFrame({"a": [datetime.timedelta(hours=30)], "b": [datetime.time(9, 5)]}), tmp_path / "t.xlsx")
    assert read_sheet((tmp_path / "t.xlsx").read_bytes(), []).row(1) == ("30:00:00", "09:05:00")


@pytest.mark.parametrize(
    ("cells", "words"),
    [(range(1_048_576), "1,048,575 rows"), (["\U0001f600" * 20_000], "32,767 characters"), ([[1]], "lists or bytes")],
    ids=["rows", "characters", "lists"],
)
def test_what_does_not_fit_a_sheet_is_refused(tmp_path, cells, words):
    with pytest.raises(InputError, match=words):
        through_a_sheet(tmp_path, cells)
    assert not list(tmp_path.iterdir())
