"""Files that could be misread with no sign of it: each gives the right result, or a message."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from pytest import approx

import sepset as ss


@pytest.fixture
def run(sepset):
    """The file is the command's first word that starts with "t."."""

    def call(command, text):
        name = next(word for word in command.split() if word.startswith("t."))
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return sepset(command)

    return call


def workbook(*rows):
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "d/m/yy", "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


def panel(key, week_by_week=False):
    rows = [(who, week) for who in range(1, 11) for week in range(1, 7)]
    rows = sorted(rows, key=lambda row: row[::-1]) if week_by_week else rows
    return f"{key},week,x\n" + "".join(f"{who},{week},{who * week % 7}.5\n" for who, week in rows)


@pytest.mark.parametrize(
    "times",
    [
        "30122023|31122023|01012024|02012024",
        "20231230|20231231|20240101|20240102",
        "11.2023|12.2023|01.2024|02.2024",
        "112023|122023|012024|022024",
        "2023.8|2023.9|2023.10|2023.11",
        "2023.25|2023.5|2023.75|2024.0",
        "15/06/67|15/06/68|15/06/69|15/06/70",
        "26/12/23|05/01/24|14/01/24|01/02/24",
        "98-12-26|99-01-05|99-01-14|00-02-01",
        "Q3 2022|Q4 2022|Q1 2023|Q2 2023",
        "20/11/2023 01h00|20/11/2023 13h00|21/11/2023 02h00|01/12/2023 00h00",
        "2024/1/5 上午9:00|2024/1/5 下午1:00|2024/1/6 上午8:00|2024/1/10 上午1:00",
        "30/Nov/2023:01:00:00 +0000|30/Nov/2023:01:30:00 +0000|01/Dec/2023:00:00:00 +0000|02/Jan/2024:00:00:00 +0000",
        "|".join(f"{day} 01:00:00 UTC 2023" for day in ("Thu Nov 30", "Fri Dec  1", "Sat Dec  2", "Mon Dec 11")),
    ],
)
def test_times_sort_as_times(run, times):
    rows = [f"{when},{state}\n" for when, state in zip(times.split("|"), "abcd", strict=True)]
    found = run("fit chain t.csv --order when --json", "when,s\n" + "".join(rows[n] for n in (2, 0, 3, 1))).json
    assert np.argmax(found["transitions"][:3], axis=1).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "text", "mean"),
    [
        ("--missing -999", "date,x\n2024-01-01,1.5\n2024-01-02,-999.0\n2024-01-03,2.5\n", 2),
        ("--missing -999", "date;x\n2024-01-01;1,5\n2024-01-02;-999,00\n2024-01-03;2,5\n", 2),
        ("", "year,x\n2001,5\n2002,7\n2003,6\n2004,10\n,28\n", 7),
        ("", "année;x\n2001;5\n2002;7\n2003;6\n2004;9\nMoyenne;6,75\n", 6.75),
        ("", "year,x\n2001,5\n2002,7\nSubtotal,12\n2003,6\n2004,10\nSubtotal,16\nTotal,28\n", 7),
        ("", "year,x\n2001,5\n2002,7\nyear,x\n2003,6\n2004,10\n", 7),
        ("", "year,x\n2001,5\n2002,7\n2003,6\n2004,10\n\nSource: NOAA\n", 7),
        ("", "x\n20.5 °C\n19.5 °C\n23 °C\n", 21),
        ("", "year,x\n2001,12 kg\n2002,14 kg\n2003,19 kg\n", 15),
        ("-c x", "# t,x\n1,4\n2,6\n3,11\n", 7),
        ("--order t --step 1d", "t,x\n2024-03-31T00:00+01:00,1\n2024-04-01T00:00+02:00,3\n", 2),
    ],
)
def test_only_the_data_is_data(run, options, text, mean):
    found = run(f"fit hmm t.csv -k 1 --emissions gaussian --json {options}", text).json
    assert np.ravel(found["emissions"]["means"]) == approx([mean])


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("fit hmm t.csv", panel("shop"), "--by shop"),
        ("fit hmm t.csv", panel("shop", True), "--by shop"),
        ("fit hmm t.csv -c x", panel("shop"), "--by shop"),
        ("fit chain t.csv", "loan,s\n1,A\n2,C\n1,A\n2,C\n", "--by loan"),
        ("fit chain t.csv --order d", "d,s\n23-12-26,a\n24-01-05,b\n24-01-14,c\n24-02-01,d\n", "cannot be told"),
        ("fit chain t.csv", "path,n\nhome > cart > buy,3\nhome > exit,5\n", "whole paths"),
        ("fit chain t.csv", "x\n" + "".join(f"{n / 7:.4f}\n" for n in range(99)), "measurements"),
        ("fit hmm t.csv -c x --covariates x", "x,y\n1,2\n3,4\n", "given twice"),
        ("fit hmm t.csv", "x\n5%\n0.04\n6%\n", "line 3, column 'x': '0.04' and '5%'"),
        ("fit hmm t.csv", "x\n$5\n4\n€6\n", "different units"),
        ("show t.csv", "from,to,probability\na,a,0.3\na,b,0.3\nb,a,1\n", "sums to 0.6"),
        ("show t.csv", ",AAA,B,D\nAAA,0.9,0.1,0\nB,0.1,0.8,0.1\n", "no row for 'D'"),
        ("rank t.txt", "a: b c\nb: c d\nc: a d\n", "one link on each line"),
        ("fit naive-bayes t.csv", "id,y\n" + "".join(f"p{n},{n % 2}\n" for n in range(9)), "no column is left"),
        ("fit bayesnet t.csv", "kids,y\n" + "1,a\n2,b\n" * 9 + "5+,a\n", "--bins kids=0"),
        ("fit bayesnet t.arff", "@relation r\n@attribute a {x,y}\n@data\nx,{5}\n", "line 4 gives its row a weight"),
        ("show t.toml", 'kind = "hmm"\n[emissions]\nkind = "poisson"\nrates = [1]\ninitial = [1]', "top of the file"),
    ],
)
def test_what_is_in_doubt_is_named(run, command, text, words):
    run(command, text).refused(words)


@pytest.mark.parametrize(
    ("options", "text", "variables"),
    [
        ("", "smoker,ill\nsmoker,y\nnot,n\nsmoker,n\nnot,n\n", {"smoker": ["not", "smoker"], "ill": ["n", "y"]}),
        ("", "a,y\nb,n\na,n\nb,y\na,y\n", {"1": ["a", "b"], "2": ["n", "y"]}),
        ("", "kind,2019,2020\na,1,2\nb,1,3\n", {"kind": ["a", "b"], "2019": [1], "2020": [2, 3]}),
        ("", "# of kids,ill\n1,y\n2,n\n", {"# of kids": [1, 2], "ill": ["n", "y"]}),
        ("", "sex,ill\nm,y\nf,n\nsex,ill\nf,y\n", {"sex": ["f", "m"], "ill": ["n", "y"]}),
        ("", "fuma,ill\nSI,y\nNO,n\nNA,y\n", {"fuma": ["NO", "SI"], "ill": ["n", "y"]}),
        ("", "'+/- test,ill\n'+ve,y\n'-ve,n\n", {"+/- test": ["+ve", "-ve"], "ill": ["n", "y"]}),
        ("--bins kids=0", "kids,y\n" + "1,a\n2,a\n" * 9 + "5+,a\n", {"kids": ["1", "2", "5+"], "y": ["a"]}),
        ("--bins 0", "stars,y\n0.5,a\n1,a\n", {"stars": ["0.5", "1"], "y": ["a"]}),
        ("--bins 2", "bp,y\n" + "".join(f"{n * n},a\n" for n in range(8)), {"bp": ["<10", ">=10"], "y": ["a"]}),
        (
            "",
            "@relation r\n@attribute a {x,y}\n@attribute b {p,q}\n@data\nx\tp\ny,q % a remark\n",
            {"a": ["x", "y"], "b": ["p", "q"]},
        ),
    ],
)
def test_tables_of_cases(run, options, text, variables):
    found = run(f"fit bayesnet t.csv --edges none --json {options}", text).json
    assert {each["name"]: each["states"] for each in found["variables"]} == variables


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n#3 4\n3 1\n",
        "source,target\n1,2\n2,3\nsource,target\n3,1\n",
        "date,sender,receiver\nmon,1,2\ntue,2,3\n",
    ],
)
def test_stray_lines_are_no_nodes(tmp_path, text):
    (tmp_path / "t.txt").write_text(text)
    assert list(ss.read_edges(tmp_path / "t.txt").nodes) == [1, 2, 3]


def test_workbooks(sepset):
    workbook(["x"], [1.234], ["2,5"], [1.125], [3])
    sepset("fit hmm t.xlsx -k 1 --emissions gaussian").refused("'2,5' is not a number")
    days = [datetime.date(2024, 1, n) for n in (1, 2, 3)]
    workbook(["day", "x"], *zip(days, [1.5, float("inf"), 2.5], strict=True))
    assert "B3 holds an error" in sepset("fit hmm t.xlsx -k 1 -o m.json").err
    sepset("decode m.json t.xlsx -o out.xlsx")
    assert pl.read_excel("out.xlsx")["day"].to_list() == days


def test_a_guessed_encoding_is_said(run):
    outcome = run("fit chain t.csv --json", "天气\n晴天\n下雨\n晴天\n".encode("gbk"))
    assert outcome.json["states"] == ["下雨", "晴天"]
    assert "--encoding" in outcome.err


def test_a_stream_doubts_what_a_file_doubts(run, sepset, examples):
    sepset("fit hmm", examples / "nile.csv", "-k 1 -o m.json")
    text = f"year;{ss.load('m.json').columns[0]}\n1971;1.120\n"
    run("decode m.json t.csv --stream", text).refused("--decimal")
    by_mark = run("decode m.json t.csv --stream --json --decimal ,", text).json
    assert by_mark["surprise"] == run("decode m.json t.csv --stream --json", text.replace(".", "")).json["surprise"]


def test_a_stream_skips_what_a_file_skips(run, sepset, examples):
    sepset("fit hmm", examples / "nile.csv", "-k 2 -o m.json")
    header, command = f"year,{ss.load('m.json').columns[0]}\n", "decode m.json t.csv --stream"
    clean = run(command, f"{header}1971,1120\n1972,NA\n1973,800\n")
    kept = run(command, f"{header}1971,1120\n,\n1972,NA\n{header}1973,800\nTotal,1920\n,\n")
    assert kept.out == clean.out and len(clean.out.splitlines()) == 4
    assert all(note in kept.err for note in ("3, an empty row", "5, the header again", "7, a row of totals"))
    assert len(run(command, f"{header}wet,1120\naverage,900\n").out.splitlines()) == 3
    assert len(run(f"{command} --by year", f"{header}1971,1120\ntotal,900\n").out.splitlines()) == 3


def test_what_pandas_saves(sepset):
    frame = pd.DataFrame({"who": ["007"] * 3 + ["7"] * 3, "t": range(6), "s": list("aabbba")}).sample(6, random_state=1)
    frame.to_parquet("parts", partition_cols=["who"])
    assert sepset("fit chain parts --by who --order t --json").json["counts"] == [[1, 1], [1, 1]]
    chain = ss.MarkovChain.fit(ss.Sequences.from_table(frame, by="who", order="t"))
    assert chain.log_likelihood(frame.set_index(["who", "t"])) == chain.log_likelihood(frame)
    ss.save(ss.BayesNet.fit(truths := pd.DataFrame({"ok": [True, False, True]})), "m.json")
    truths.to_csv("t.csv", index=False)
    assert sepset("score m.json t.csv --json").json["log_likelihood"] == approx(
        ss.load("m.json").log_likelihood(truths)
    )


def test_a_learned_network_keeps_its_weights_and_knows_its_doubts(run, sepset):
    fit = run("fit bayesnet t.csv --weights n -o m.json --json", "a,b,n\nx,p,40\nx,q,5\ny,p,3\ny,q,50\n").json
    assert sepset("score m.json t.csv --json").json["log_likelihood"] == approx(fit["report"]["log_likelihood"])
    sepset("query m.json b --do a=x").refused("could not tell")
    sepset("fit bayesnet t.csv --weights n --tier a --tier b -o m.json")
    assert sepset("query m.json b --do a=x").status == 0


def test_text_in_other_forms(run, sepset, examples):
    sepset("fit tagger", examples / "tagged.txt", "--model hmm -o m.json")
    words, tags = (
        ["They", "can", "fish", "He", "opens", "a", "can"],
        ["PRON", "AUX", "VERB", "PRON", "VERB", "DET", "NOUN"],
    )
    lines = "\n".join([*words[:3], "", *words[3:]])
    assert run("decode m.json t.txt", lines).out.split()[1::2] == tags
    assert "output" in run("decode m.json t.txt", "Input/output\nRead/write\n").out
    assert run("decode m.json t.txt", "They can fish\n\nHe opens a can").out.split("\n")[1] == ""
    sepset("decode m.json t.txt -o t.csv")
    assert sepset("evaluate m.json t.csv --json").json["accuracy"] == 1
    assert run("fit tagger t.conll --model hmm --json", "word\ttag\nThe\tDET\ndog\tN\n").json["labels"] == ["DET", "N"]
    run("evaluate m.json t.conll", "The\tDT\ndog\tNN\n").refused("--tag-column")


def test_an_hmm_is_typed_as_a_chain_is(run):
    rest = 'states = ["a", "b"]\ntransitions = [["80%", 0.2], [0, 1]]\nemissions = {kind = "poisson", rates = [1, 2]}'
    for initial, distribution in {'"b"': [0, 1], '{b = "1/4", a = 0.75}': [0.75, 0.25]}.items():
        found = run("show t.toml --json", f'kind = "hmm"\ninitial = {initial}\n{rest}').json
        assert (found["initial"], found["transitions"][0]) == (distribution, [0.8, 0.2])
