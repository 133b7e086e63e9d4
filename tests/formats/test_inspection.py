"""`sepset read` and `read_table`: the rules by which rows and columns are taken, and the options that override them."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from xlsxwriter import Workbook

import sepset as ss

REPORT = (
    "# exported by the station\nFlow report\n\nDatum;Abfluss;Wetter\n;(m3/s);\n"
    "13.01.2024;1,5;Sonne\n14.01.2024;;Regen\n15.01.2024;1.200,25;Sonne\n16.01.2024;2;NA\n"
    "Summe;1.203,75;\n\nQuelle: Amt\n"
)
NOISE = np.random.default_rng(0).normal(10, 2, 400).round(2)


@pytest.fixture
def read(tmp_path):
    def call(text, name="t.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return ss.read_table(tmp_path / name, **options)

    return call


def as_text(header, *columns):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=False))


def roles(table):
    return [column.role for column in table.columns]


def test_every_line_is_accounted_for(read):
    table = read(REPORT)
    assert table.dialect[2:] == ("semicolon", ",", True, 4)
    assert [(line.line, line.reason) for line in table.left_out] == [
        (1, "a comment"),
        (2, "above the table"),
        (5, "a row of units"),
        (10, "a row of totals"),
        (12, "a note under the table"),
    ]
    assert [column[:4] for column in table.columns] == [
        ("Datum", "times", "times", 0),
        ("Abfluss", "numbers", "data", 1),
        ("Wetter", "names", "data", 1),
    ]
    assert table.to_frame().row(2) == (date(2024, 1, 15), 1200.25, "Sonne")
    assert table.to_frame("pandas")["Abfluss"].sum() == 1203.75


def test_the_command_prints_the_account_and_writes_the_clean_table(sepset):
    Path("t.csv").write_text(REPORT)
    assert sepset("read t.csv -o clean.csv").out.strip() == str(ss.read_table("t.csv"))
    assert Path("clean.csv").read_text().splitlines()[:2] == ["Datum,Abfluss,Wetter", "2024-01-13,1.5,Sonne"]
    assert sepset("read t.csv --json").json["left_out"][3] == {
        "line": 10,
        "reason": "a row of totals",
        "text": "Summe, 1.203,75",
    }
    sepset("read t.csv -o t.csv").refused("overwritten")


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("shop,n\nnorth,4\nsouth,9\neast,3\n合计,16\n", [5]),
        ("shop,n\nAll,16\nnorth,4\nsouth,9\neast,3\n", [2]),
        ("shop,n\nnorth,4\nsouth,9\neast,3\nTotal,15\n", []),
        ("shop,n\na,4\nb,9\nSub A,13\nc,3\nd,5\nSub B,8\nGesamt,21\n", [4, 7, 8]),
        ("from,to,n\na,b,1\nb,c,1\nc,a,1\nd,e,3\n", []),
        ("shop,n\na,1\nb,2\nc,3\na,6\nb,9\n", []),
        ("year,x\n2001,5\n2002,8\n2003,6\n平均,6.3\n", [5]),
        ("tag,n\n#1,4\n#2,5\n#1,7\n", []),
        ("t,x\n1,4.5\n# paused\n2,5.5\n3,1.5\n", [3]),
        ("when,a,b\nTS,m/s,degC\n2024-01-01,1.5,2\n2024-01-02,2.5,7\n2024-01-03,0.5,3\n", [2]),
        ("a\tb\nd\td\n\tclass\nx\ty\nz\ty\nx\tw\n", [2, 3]),
        ("Latitude,52.1\nLongitude,4.3\n\nname,x\na,1.5\nb,2.5\nc,0.5\nd,9.5\n", [1, 2]),
    ],
)
def test_a_row_is_left_out_only_on_the_evidence_of_its_values(read, text, left_out):
    assert [line.line for line in read(text).left_out] == left_out


@pytest.mark.parametrize(
    ("text", "name", "options", "shape"),
    [
        ("a\tb\nx, y, z\t1\np, q, r\t2\n", "t.tsv", {}, (2, 2)),
        ("who\nSmith, John\nLee, Ann\n", "t.tsv", {}, (2, 1)),
        ("x y\n1,5 2,5\n3,5 0,5\n", "t.txt", {}, (2, 2)),
        ("a:b\nx:1\ny:2\n", "t.csv", {"separator": ":"}, (2, 2)),
        ("a;b,c\nx;1,2\ny;2,3\n", "t.csv", {"separator": "comma"}, (2, 2)),
        ("7,8\na,b\n1,4\n2,9\n", "t.csv", {"skip_rows": 1}, (2, 2)),
        ("year,x\n2001,5\n2002,7\n2003,6\n,18\n", "t.csv", {"keep_rows": True}, (4, 2)),
        ("x\n1.5\n\n2.5\n", "t.csv", {"keep_rows": True}, (3, 1)),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "t.csv", {"keep_rows": True}, (3, 3)),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "t.csv", {"drop_lines": [3]}, (3, 2)),
    ],
)
def test_the_layout_and_its_overrides(read, text, name, options, shape):
    assert read(text, name, **options).to_frame().shape == shape


def test_a_sheet_is_chosen(sepset):
    with Workbook("t.xlsx") as book:
        book.add_worksheet("first").write_column(0, 0, ["x", 1, 2])
        book.add_worksheet("Second").write_column(0, 0, ["y", 5, 6, 9])
    assert len(ss.read_table("t.xlsx", sheet="second")) == len(ss.read_table("t.xlsx", sheet=2)) == 3
    sepset("read t.xlsx --sheet third").refused("'third'")


def test_dates_in_doubt_stay_as_typed_until_their_order_is_given(read, sepset):
    text = "d,s\n01/02/2024,a\n02/01/2024,b\n03/01/2024,c\n"
    assert read(text).to_frame()["d"][0] == "01/02/2024"
    assert read(text, dates="mdy").to_frame()["d"][0] == date(2024, 1, 2)
    sepset("fit chain t.csv --order d").refused("--dates")
    assert sepset("fit chain t.csv --order d --dates dmy --json").json["counts"][2] == [1, 0, 0]


HOURS = np.arange(24 * 3)
MONTH_NAMES = ["Jan", "Feb", "Mrz", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]


@pytest.mark.parametrize(
    "times",
    [
        [np.arange(1990, 2030)],
        [1_700_000_000 + np.cumsum(np.arange(1, 40) ** 2)],
        [2024010100 + 100 * (HOURS // 24) + HOURS % 24],
        [np.cumsum(NOISE[:40]).round(2)],
        [2020 + np.arange(36) // 12, np.arange(36) % 12 + 1],
        [np.arange(36) % 12 + 1, 2020 + np.arange(36) // 12],
        [2020 + np.arange(36) // 12, MONTH_NAMES * 3],
        [[date(2024, 1, 1) + timedelta(int(hour) // 24) for hour in HOURS], HOURS % 24],
        [[f"{13 + hour // 24}.01.2024" for hour in HOURS], [f"{hour % 24:02}.00.00" for hour in HOURS]],
    ],
)
def test_times_need_no_english_name_and_may_be_newest_first(read, sepset, times):
    header = ",".join(["время", "часть"][: len(times)]) + ",значение"
    table = read(as_text(header, *times, NOISE))
    assert (roles(table), table.questions) == (["times"] * len(times) + ["data"], ())

    model = ss.HMM([1, 0], [[0.7, 0.3], [0.1, 0.9]], ss.Gaussian([9, 12], [3, 2]))
    ss.save(model, "m.json")
    values = NOISE[: len(times[0])]
    read(as_text(header, *(part[::-1] for part in times), values[::-1]))
    refusal = sepset("score m.json t.csv")
    refusal.refused("--order")
    order = refusal.err.split("--order ")[1].split()[0].strip("'")
    scored = sepset("score m.json t.csv --json --order", order).json
    assert scored["log_likelihood"] == pytest.approx(model.log_likelihood(values))


@pytest.mark.parametrize("name", ["visitors", "sessions", "time_spent", "steps_per_day", "birth year", "users"])
def test_a_name_removes_no_column(read, name):
    counts = np.random.default_rng(1).integers(1900, 2000, 60)
    assert roles(read(as_text(f"{name},x", counts, NOISE))) == ["data", "data"]


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ([np.repeat(["甲", "乙", "丙"], 8)], "--by a"),
        ([np.tile([5, 9, 2], 8), np.repeat(np.arange(2001, 2009), 3)], "--by a"),
        ([np.repeat([*"pq"], 12), np.tile(np.repeat([*"uv"], 6), 2), np.tile(np.arange(2001, 2007), 4)], "--by a,b"),
        ([[1, 2, 1, 3, 2, 4, 1, 5, 3, 6, 2, 7, 4, 5, 7, 3]], "--by a"),
        ([np.repeat(["before", "after"], 12), np.arange(2001, 2025)], None),
        ([np.random.default_rng(0).choice([*"uvw"], 60)], None),
    ],
)
def test_stacked_subjects_show_in_their_values(read, columns, key):
    questions = read(as_text(",".join("abc"[: len(columns)]) + ",x", *columns, NOISE)).questions
    assert [key in question for question in questions] == ([] if key is None else [True])


@pytest.mark.parametrize(
    ("values", "mark"),
    [
        ([*NOISE[:30], -99.9], "-99.9"),
        ([*NOISE[:30], 9999], "9999"),
        ([*NOISE[:30] * 1e4, -999], "-999"),
        ([*NOISE[:30], -200, -200, -200], "-200"),
        ([*NOISE[:30], 9.96921e36], "9.96921e+36"),
        ([*NOISE[:30], 500], None),
        ([*NOISE[:30] * 7, 99], None),
        ([*NOISE[:30], 0, 0, 0, 0], None),
    ],
)
def test_sentinels(read, values, mark):
    text = as_text("x", values)
    if mark is None:
        assert not read(text).questions
    else:
        assert f"--missing {mark};" in read(text).questions[0]
        assert read(text, missing=mark).to_frame()["x"].count() == 30
        assert not read(text, missing="").questions


def test_a_word_for_a_time_or_among_a_few_numbers_stops_a_fit(sepset):
    Path("t.csv").write_text(as_text("year,x", [*range(2001, 2020), "Max"], NOISE))
    sepset("fit hmm t.csv").refused("line 21", "'Max'", "--drop-lines")
    Path("t.csv").write_text(as_text("n", [0, 1, "none", 2, 1, "none", 3, 0]))
    sepset("fit hmm t.csv").refused("--missing none", "--emissions categorical")
    Path("t.csv").write_text("user,page\n1,ad\n1,null\n2,ad\n2,buy\n3,ad\n3,null\n")
    sepset("fit chain t.csv --by user").refused("--missing ''")
    assert "null" in sepset("fit chain t.csv --by user --json --missing", [""]).json["states"]


def test_files_streams_and_evidence_share_one_parser(sepset):
    cells = ["1 200,50 €", "(3,25 €)", "\u22127 €", "980,75 €"]
    ss.save(ss.HMM([1], [[1]], ss.Gaussian([0], [1e6])), "m.json")
    Path("t.csv").write_text("n;value\n" + "".join(f"a;{cell}\n" for cell in cells), encoding="utf-8")
    streamed = pl.read_csv(sepset("decode m.json t.csv --stream").out.encode())["surprise"].sum()
    assert -streamed == pytest.approx(ss.load("m.json").log_likelihood([1200.5, -3.25, -7, 980.75]))
    net = ss.BayesNet.fit(pl.DataFrame({"x": 100 * NOISE}), bins={"x": [1000]})
    assert net.marginals(["x"], {"x": cells[0]})["x"][">=1000"] == 1
    with pytest.raises(ss.InputError):
        net.marginals(["x"], {"x": "1.9 K"})


def test_a_frame_gets_the_roles_that_its_file_does():
    frame = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=60), "x": NOISE[:60]})
    for dated in (frame, frame.assign(date=frame["date"].dt.strftime("%d %b %Y"))):
        assert ss.HMM.fit(dated, 1).columns == ("x",)
        assert list(ss.BayesNet.fit(dated).variables) == ["x"]
        with pytest.raises(ss.InputError, match="order='date'"):
            ss.HMM.fit(dated[::-1], 1)
    with pytest.raises(ss.InputError, match=r"by=.'site'"):
        ss.HMM.fit(pd.concat([frame.assign(site="a"), frame.assign(site="b")]), 1)
    with pytest.raises(ss.InputError, match="weights='Anzahl'"):
        ss.BayesNet.fit({"a": [*"xxyy"], "b": [*"pqpq"], "Anzahl": [30, 10, 2, 58]})


def test_a_graph_is_shown_as_its_links(read, sepset):
    table = read("% sym positive\n1 2 5\n2 3 7\n", "out.t")
    assert table.to_frame().rows() == [(1, 2, 5, "Undirected"), (2, 3, 7, "Undirected")]
    assert len(read("from,to\nroot,hub\n1,2\n2,3\n3,1\n4,1\n", links=True)) == 5
    Path("t.txt").write_text("9 9 9\na:b\nb:c\nc:a\n")
    assert len(sepset("rank t.txt --skip-rows 1 --separator : --json").json["rows"]) == 3
    assert list(ss.read_edges("t.txt", separator=":", skip_rows=1).nodes) == ["a", "b", "c"]


def test_a_duration_stays_as_typed(read):
    table = read("x,sleep\n1.5,30:00:00\n0.5,07:15:00\n2.5,09:00:30\n")
    assert table.columns[1].type == "durations"
    assert table.to_frame()["sleep"].to_list() == ["30:00:00", "07:15:00", "09:00:30"]
