"""Files as people save them give the same sequences as clean ones, or a message."""

import gzip

import numpy as np
import polars as pl
import pytest

import sepset as ss
from sepset.formats.series.reader import read_series
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.tables.reader import Reading
from sepset.formats.tables.writer import write_table

CLEAN = "date,débit,sky\n2024-01-13,1.5,sun\n2024-01-14,,light rain\n2024-01-15,1200.25,None\n2024-01-16,-3,sun\n"
ROWS = [[1.5, "sun"], [None, "light rain"], [1200.25, "None"], [-3, "sun"]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def call(content, name="data.csv", **asked):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(tmp_path / name, ColumnSelection(**asked), Reading())

    return call


def lists(series):
    return [np.where(each != each, None, each).tolist() for each in series.data]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",NA,").replace("light rain", '"light rain"').replace(",", "   "),
        CLEAN.replace("1200.25", '"1,200.25"').replace("-3", "\u22123"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n") + ",,\n",
        "Flow report, 2024\n\n" + CLEAN,
        "Flow report,,\n,,\n" + CLEAN,
        CLEAN.replace("-3", "(3)").replace("light rain", "light\xa0rain").replace("\n", "\n  \n", 2),
        CLEAN.replace("\n", "\n,(m3/s),\n", 1) + "Total,1198.75,\n",
        "# exported today\n" + CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_forms_of_one_table(read, content):
    series = read(content)
    assert (series.data.columns, lists(series)) == (("débit", "sky"), [ROWS])
    assert series.timeline == "date"


def test_gbk(read):
    assert lists(read("日期,天气\n2024-01-01,晴天\n2024-01-02,下雨\n2024-01-03,晴天\n".encode("gbk"))) == [
        ["晴天", "下雨", "晴天"]
    ]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.tsv.gz"])
def test_what_is_written_reads_back(read, tmp_path, name):
    write_table(pl.read_csv(CLEAN.encode(), try_parse_dates=True), tmp_path / name)
    assert lists(read((tmp_path / name).read_bytes(), name)) == [ROWS]


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("1 2 3", "x.txt", [[1, 2, 3]]),
        ("1,2,3\n", "x.csv", [[1, 2, 3]]),
        ("1\n2\nNA\n3\n", "x.txt", [[1, 2, None, 3]]),
        ("count\n1\n2\n3", "x.txt", [[1, 2, 3]]),
        ("wind speed\n1\n2\n3", "x.txt", [[1, 2, 3]]),
        ("flow\n1,5\n2,25\n3,5", "x.csv", [[1.5, 2.25, 3.5]]),
        ('x\n1\n""\n3\n', "x.csv", [[1, None, 3]]),
        ("fog\nsun\nsun\n", "x.txt", [["fog", "sun", "sun"]]),
        ("sun\nfog\nsun\n", "x.csv", [["sun", "fog", "sun"]]),
        ("sky\nfog\nsun\n", "x.csv", [["fog", "sun"]]),
        ("a b a\nb b\n", "x.txt", [["a", "b", "a"], ["b", "b"]]),
        ("start a\nb\nc a b d\n", "x.txt", [["start", "a"], ["b"], ["c", "a", "b", "d"]]),
        ("a b a\nb b a\nb a b\na a a\n", "x.txt", [list("aba"), list("bba"), list("bab"), list("aaa")]),
        ("1.5 9\n2.5 7\n0.5 9\n", "x.txt", [[[1.5, 9], [2.5, 7], [0.5, 9]]]),
        ("a;b\n1.234;0,5\n963;2\n", "x.csv", [[[1234, 0.5], [963, 2]]]),
        ("a;b\n1.234;0.5\n963;2\n", "x.csv", [[[1.234, 0.5], [963, 2]]]),
        ("HHTHT\nTTHHH\n", "x.txt", [list("HHTHT"), list("TTHHH")]),
        ("HHTH\n", "x.txt", [list("HHTH")]),
        (">one first\nACgt\nNA\n\n>two\nGG\n", "x.fa", [["A", "C", "G", "T", None, "A"], ["G", "G"]]),
        ("region\nEU\nNA\nEU\n", "x.csv", [["EU", "NA", "EU"]]),
    ],
)
def test_plain_values(read, content, name, expected):
    assert lists(read(content, name)) == expected


def test_counters_dates_and_identifiers_are_left_out_and_named(read):
    rows = "".join(f"{n + 1},{1990 + n},x{n * 7919},00{n % 3}1,{n * n % 7}\n" for n in range(12))
    series = read(",year,tag,site,flow\n" + rows, by=["site"])
    assert series.data.columns == ("flow",)
    assert series.data.names == ("0001", "0011", "0021")
    assert "'1' (a row counter), 'year' (times), 'tag' (an identifier)" in series.notes[0]


@pytest.mark.parametrize(
    ("content", "asked", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (CLEAN, {"columns": ["debit"]}, "did you mean 'débit'"),
        (CLEAN + "2024-01-17,4\n", {}, "line 6 has 2 cells"),
        (CLEAN + "2024-01-17,4,5,sun\n", {}, "line 6 has 4 cells"),
        (CLEAN + '2024-01-17,4,"sun\n2024-01-18,4,sun\n', {}, "line 6: a quote is opened"),
        ("x\n" + "1\n" * 20 + "l\n", {}, "line 22, column 'x': 'l' is not a number"),
        ("x\ty\n1,234\t1\n2,345\t0\n", {}, "decimals or thousands"),
        ("x;y\n1.234;1\n963;0\n", {}, "decimals or thousands"),
        ("date,x\n2024-01-15,1\n2024-01-14,5\n", {}, "line 3, 'date' goes back in time"),
        ("id,x\na,1\na,5\nb,2\nb,9\n", {}, "--by id"),
        (">a\nAC!T\n", {}, "line 2: '!'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        ("a;b,c\n1;\0,2\n" + "1;2,3\n" * 99, {}, "line 2 holds a null|not a text file"),
        (b"PAR1\0\0\0", {}, "Parquet"),
    ],
)
def test_mistakes_are_named(read, content, asked, message):
    with pytest.raises(ss.InputError, match=message):
        read(content, **asked)


def test_small_numbers_in_a_workbook_keep_their_digits(read, tmp_path):
    write_table(pl.DataFrame({"amps": [1.1e-12, 1 / 3, 5.0]}), tmp_path / "t.xlsx")
    assert lists(read((tmp_path / "t.xlsx").read_bytes(), "t.xlsx")) == [[1.1e-12, 1 / 3, 5]]
