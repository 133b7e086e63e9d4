"""Less usual files, read by the command: the steps that it finds, and what it remarks."""

import gzip
from pathlib import Path

import pytest
from pytest import approx
from scipy.stats import norm
from xlsxwriter import Workbook

import sepset as ss


@pytest.mark.parametrize(
    ("text", "options", "values", "remark"),
    [
        ("x;note\n1,250;a\n2,500;b\n", "-c x", [1.25, 2.5], ""),
        ('x,note\n"1,250",a\n"2,500",b\n', "-c x", [1250, 2500], ""),
        ("x;note\n1.250;a\n2.500;b\n", "-c x --decimal .", [1.25, 2.5], ""),
        ("1,5\n2,05\n3\n", "", [1.5, 2.05, 3], ""),
        ("x\n1.5\n\n2.5\n3.5\n", "", [1.5, 2.5, 3.5], "Skipped 1 empty line"),
        ("state,value\n7,1.5\n3,2.5\n", "", [1.5, 2.5], ""),
        ("x,void,code,__index_level_0__\n1.5,,007,5\n2.5,,012,9\n0.5,,003,2\n", "", [1.5, 2.5, 0.5], "'void' (empty)"),
        ("@relation r\n@attribute x numeric\n@data\n1.5\n2.5\n", "", [1.5, 2.5], ""),
        ("date,x\n" + "2024-01-01,1.5\n2024-01-02,2.5\n" * 2, "--order none", [1.5, 2.5] * 2, ""),
    ],
)
def test_the_numbers_that_are_read(sepset, text, options, values, remark):
    ss.save(ss.HMM([1], [[1]], ss.Gaussian([0], [1])), "m.json")
    Path("data.txt").write_text(text)
    outcome = sepset("score m.json data.txt --json", options)
    assert outcome.json["log_likelihood"] == approx(norm.logpdf(values).sum())
    assert remark in outcome.err


def test_gzipped_files_joined_end_to_end(sepset):
    Path("data.csv.gz").write_bytes(gzip.compress(b"sky\nsun\nrain\nsun\n") + gzip.compress(b"fog\nsun\n"))
    sepset("fit chain data.csv.gz -o m.json")
    assert set(ss.load("m.json").states) == {"sun", "rain", "fog"}


def test_names_that_look_alike_and_a_renamed_column(sepset):
    Path("a.csv").write_text("sky\nsun\nSun\nsun\nSun\n")
    Path("b.csv").write_text("weather\nsun\nSun\n")
    assert "which are kept apart" in sepset("fit chain a.csv -o m.json").err
    assert "Took 'weather' for the model's 'sky'" in sepset("score m.json b.csv").err


def test_columns_are_taken_in_the_models_order(sepset):
    Path("a.csv").write_text("x,y\n1.5,20.5\n2.5,23.5\n0.5,21.5\n2.25,26.5\n")
    sepset("fit hmm a.csv --states 1 -o m.json")
    assert sepset("score m.json a.csv -c y,x --json").json == sepset("score m.json a.csv --json").json
    assert sepset("explain m.json --on", ["1.5,20.5\n2.5,?"]).status == 0
    sepset("explain m.json --on", ["1.5,20.5\n2.5"]).refused("line 2 needs 2 values")


def test_a_kind_of_emission_for_each_column(sepset):
    Path("a.csv").write_text("x,y\n1.5,2\n2.5,3\n0.5,7\n")
    assert "poisson" in sepset("fit hmm a.csv --states 1 --emissions gaussian,poisson").out.lower()
    sepset("fit hmm a.csv --states 1 --emissions gaussian,gaussian,poisson").refused("3 kinds of emission")


def test_whole_numbers_among_blanks_are_states(sepset):
    Path("a.csv").write_text("level\n1\n2\nNA\n2\n1\n")
    sepset("fit chain a.csv -o m.json")
    assert ss.load("m.json").states == (1, 2)


def test_a_wide_table_and_a_typed_word(sepset):
    Path("a.csv").write_text("first,second,third\nH,T,T\nH,H,T\n")
    sepset("fit chain a.csv --lines --header -o m.json")
    assert ss.load("m.json").transitions[0].tolist() == approx([1 / 3, 2 / 3])
    assert sepset("explain m.json --on HTT") == sepset("explain m.json --on H,T,T")
    assert sepset("explain m.json --on HTT").status == 0


def test_only_the_first_sheet_is_read(sepset):
    with Workbook("a.xlsx") as book:
        book.add_worksheet("data").write_column(0, 0, ["sky", "sun", "rain", "sun"])
        book.add_worksheet("notes")
    assert "'data', the first of 2 sheets" in sepset("fit chain a.xlsx").err
