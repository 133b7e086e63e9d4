"""Options that the verbs share, output on a terminal, and options or files that are refused."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import sepset as ss
from sepset.cli.options import split

FILES = {
    "balls.csv": "ball\nred\nwhite\nred\n",
    "labelled.csv": "ball,box\nred,u\nwhite,v\n",
    "features.txt": "A\tw=x\tn=1\nB\tw=y\tlen=1\n\nB\tw=y\tp=0\n",
    "columns.txt": "the\tD\tx\ndog\tN\ty\n\na\tD\tx\ncat\tN\ty\n",
    "uncut.txt": "今天天气\n我们去公园\n",
    "letters.txt": "今\tB\n天\tE\n好\tS\n\n我\tB\n们\tE\n去\tS\n",
    "plain.txt": "the dog\n",
    "wordless.csv": "sentence,word,tag\n1,the,D\n1,,N\n",
    "matrix.csv": "from,a,b\na,0.9,0.1\nb,0.4,0.6\n",
    "two.csv": "u,v\nsun,hot\nrain,cold\nsun,cold\n",
    "blank.csv": " \n\n",
    "header.csv": "u,v\n,\n",
    "dates.csv": "id,date\n1,2024-01-01\n2,2024-01-02\n3,2024-01-03\n",
    "dna.fasta": ">one\nACGT\n",
    "empty.arff": "@relation r\n@attribute x numeric\n@data\n",
}


@pytest.fixture(autouse=True)
def files(examples, tmp_path):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "folder.csv").mkdir()
    pl.DataFrame({"ball": ["red"]}).write_parquet(tmp_path / "folder.csv" / "a.parquet")
    pl.DataFrame({"ball": ["red"]}).clear().write_parquet(tmp_path / "empty.parquet")
    pl.DataFrame({"ball": [[1], [2]]}).write_parquet(tmp_path / "lists.parquet")
    with zipfile.ZipFile(tmp_path / "archive.xlsx", "w") as archive:
        archive.writestr("a.txt", "a")
    ss.save(ss.Tagger.fit([["the", "dog"]], [["D", "N"]], "hmm"), tmp_path / "tagger.json")
    ss.save(ss.Segmenter.fit([["今天", "好"]], "hmm"), tmp_path / "segmenter.json")
    ss.save(ss.CRF.from_weights("AB", {("x", "A"): 1.0}), tmp_path / "crf.json")


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr("sepset.cli.console.is_terminal", lambda: True)


def test_the_version(sepset):
    assert sepset("--version").out == f"sepset {ss.__version__}\n"


@pytest.mark.parametrize(("name", "read"), [("s.json", pl.read_json), ("s.jsonl", pl.read_ndjson)])
def test_scores_are_written_as_a_table(sepset, name, read):
    sepset("score boxes.toml balls.csv -o", name)
    assert read(name)["log_likelihood"].to_list() == approx([np.log(0.130218)])


def test_a_table_on_standard_output_stands_alone(sepset):
    assert pl.read_csv(io.StringIO(sepset("score boxes.toml balls.csv -o -").out)).height == 1
    assert pl.read_csv(io.StringIO(sepset("query season.toml Flu -o -").out))["probability"].sum() == approx(1)


def test_impossible_data_is_named(sepset):
    ss.save(ss.MarkovChain([[1, 0], [0.5, 0.5]], states=["a", "b"], initial=[0.5, 0.5]), "m.json")
    Path("lines.txt").write_text("b a a a\na b a\n")
    assert "probability zero to sequence 2" in sepset("score m.json lines.txt").out


def test_the_best_paths_have_their_probabilities(sepset):
    outcome = sepset("decode boxes.toml balls.csv --best 2 -o d.csv --json")
    assert f"The path best_1 has log P(path | data) = {np.log(0.0147 / 0.130218):.4f}" in outcome.err
    assert "rows" not in outcome.json


def test_a_terminal_gets_the_first_rows(sepset, terminal):
    shown = sepset("sample boxes.toml -n 500 --seed 0").out
    assert "Write all rows with -o FILE." in shown
    assert shown.count("\n") < 100
    assert sepset("decode tagger.json plain.txt").out.strip() == "the/D dog/N"


def test_a_terminal_shows_progress(sepset, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    outcome = sepset("fit tagger columns.txt --dev columns.txt")
    assert outcome.status == 0
    assert "iteration" in outcome.err
    assert "held out" in outcome.err


def test_whole_tables_are_shown(sepset):
    shown = sepset("show season.toml --table Flu,Congestion").out
    assert "P(Flu | Season)" in shown
    assert "P(Congestion |" in shown


def test_rows_by_gibbs_sampling(sepset):
    rows = pl.read_csv(io.StringIO(sepset("sample season.toml -n 2000 --seed 0 --method gibbs -e Congestion=yes").out))
    exact = ss.load("season.toml").marginals(evidence={"Congestion": "yes"})["Flu"]["yes"]
    assert (rows["Flu"] == "yes").mean() == approx(exact, abs=0.05)


@pytest.mark.parametrize(
    ("model", "file", "typed"), [("boxes.toml", "balls.csv", "red white red"), ("tagger.json", "plain.txt", "the dog")]
)
def test_a_file_is_explained_as_if_it_were_typed(sepset, model, file, typed):
    outcome = sepset("explain", model, file, "-o -")
    assert outcome.status == 0
    assert outcome.out == sepset("explain", model, "--on", [typed]).out


def test_features_are_typed_with_commas(sepset):
    expected = ss.explain(ss.load("crf.json"), [["x", "y"], ["y"]]).render("markdown")
    assert sepset("explain crf.json --as markdown --on", ["x,y y"]).out == expected


def test_a_matrix_of_links_is_explained(sepset):
    Path("links.csv").write_text("from,a,b\na,0,1\nb,1,1\n")
    shown = sepset("explain links.csv --damping 0.5 --orientation rows").out
    assert shown.split()[-4:] == ["a", "0.4", "b", "0.6"]  # a = 1/4 + b/4


def test_an_empty_stream_has_no_steps(sepset):
    assert sepset("decode boxes.toml - --stream") == (0, "", "")


def test_a_model_on_standard_output(sepset):
    assert json.loads(sepset("convert boxes.toml -").out)["kind"] == "hmm"


def test_a_column_of_tags_by_its_number(sepset):
    sepset("fit tagger columns.txt --tag-column 3 --model hmm -o t.json")
    assert sepset("decode t.json plain.txt --json").json == {
        "sentences": [{"words": ["the", "dog"], "tags": ["x", "y"]}]
    }


def test_a_segmenter_learns_from_a_letter_on_each_row(sepset):
    sepset("fit segmenter letters.txt -o s.json")
    assert ss.load("s.json").words == ss.Segmenter.fit([["今天", "好"], ["我们", "去"]]).words
    assert ss.load("s.json").segment("今天好") == ["今天", "好"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("decode boxes.toml balls.csv --lag 2", "go with --stream"),
        ("decode boxes.toml balls.csv --stream --device cuda", "one step at a time"),
        ("decode boxes.toml balls.csv --best 2 --device cuda", "cpu alone"),
        ("decode boxes.toml balls.csv --best 2 --segments", "is of one path"),
        ("decode boxes.toml folder.csv", "name it with -o"),
        ("decode boxes.toml folder.csv -o out --segments", "--segments does not go with a folder"),
        ("decode boxes.toml balls.csv -o out.doc", "must end in one of"),
        ("decode boxes.toml balls.csv -o folder.csv", "is a folder"),
        ("decode boxes.toml absent.csv --stream", "absent.csv"),
        ("decode boxes.toml uncut.txt --stream --encoding ascii", "name its encoding"),
        ("decode season.toml two.csv -c u", "a choice of columns"),
        ("decode tagger.json features.txt", "takes words"),
        ("decode crf.json plain.txt", "takes CRFsuite's features"),
        ("decode tagger.json columns.txt --segmenter segmenter.json", "already in words"),
        ("evaluate boxes.toml labelled.csv --target box --folds 2", "--folds"),
        ("evaluate boxes.toml labelled.csv --target box", "no label names a state"),
        ("evaluate season.toml two.csv --target Flu -c u", "finds its own columns"),
        ("evaluate tagger.json columns.txt --target tag", "finds its own columns"),
        ("explain boxes.toml -e a=b", "takes -e"),
        ("explain boxes.toml --on red --variable a", "takes no 'variable'"),
        ("explain boxes.toml --on red -o a.doc", "must end in one of"),
        ("explain crf.json", "explained on one input"),
        ("sample boxes.toml --start 1", "--start"),
        ("score season.toml two.csv --device cuda", "--device"),
        ("score season.toml two.csv -c u", "no others can be chosen"),
        ("score boxes.toml two.csv -c u,v", "the model takes 1 column"),
        ("show tagger.json --plot a.png", "only a CRF with weights"),
        ("show boxes.toml --orientation rows", "a model file has its own key"),
        ("forecast boxes.toml --covariates two.csv", "has no covariates"),
        ("decode boxes.toml two.csv --stream -c u", "unknown symbol 'sun'"),
        ("show folder.csv", "folder"),
        ("fit tagger columns.txt --model hmm --c1 1", "learned by counting"),
        ("fit tagger columns.txt --tag-column 4", "no column 4; the file has 3"),
        ("fit tagger columns.txt --tag-column xpos", "'xpos'"),
        ("fit tagger tagged.txt --tag-column 2", "no columns to choose"),
        ("fit tagger two.csv", "needs the columns 'sentence' and 'word'"),
        ("fit tagger wordless.csv", "line 3 has no word"),
        ("fit segmenter uncut.txt", "no sentence has two words"),
        ("fit chain matrix.csv", "this is a matrix"),
        ("fit chain two.csv", "one column of states"),
        ("fit chain two.csv -c u --by u", "given twice"),
        ("fit chain two.csv --missing u=none", "write --missing none"),
        ("fit chain two.csv --decimal x", "decimal mark"),
        ("fit chain blank.csv", "the file is empty"),
        ("fit chain header.csv --header", "no rows"),
        ("fit chain dates.csv", "no column looks like data"),
        ("fit chain dna.fasta -c u", "no columns to choose"),
        ("fit chain empty.arff", "no rows"),
        ("fit chain empty.parquet", "no rows"),
        ("fit chain lists.parquet", "each cell must be one number or name"),
        ("fit chain archive.xlsx", "this is a ZIP archive"),
    ],
)
def test_refusals(sepset, command, words):
    sepset(command).refused(words)


def test_a_column_of_conllu_by_its_number(sepset):
    Path("a.conllu").write_text("1\tdog\tdog\tNOUN\tNN" + "\t_" * 5 + "\n")
    sepset("fit tagger a.conllu --tag-column 5 --model hmm -o t.json")
    assert ss.load("t.json").labels == ("NN",)


@pytest.mark.parametrize(
    ("template", "words"), [("word " * 8 + "word", "not a feature template"), ("word word", "2 values")]
)
def test_a_tagger_whose_templates_were_edited(sepset, template, words):
    ss.save(ss.Tagger.fit([["the", "dog"]], [["D", "N"]], c1=0), "t.json")
    Path("t.json").write_text(
        Path("t.json").read_text().replace('"word"', f'"{template}"').replace('"word=', f'"{template}=')
    )
    sepset("decode t.json plain.txt").refused(words)


def test_a_list_may_have_a_name_on_each_line():
    assert split(["a\nb, c\r\n", '"d,e"']) == ["a", "b", "c", "d,e"]


@pytest.mark.parametrize("verb", ["forecast", "sample"])
def test_a_file_of_covariates_is_not_overwritten(sepset, verb):
    ss.save(ss.HMM([1], [[1]], ss.Gaussian([0], 1)), "hmm.json")
    Path("ahead.csv").write_text("z\n1\n")
    sepset(verb, "hmm.json --covariates ahead.csv -o ahead.csv").refused("is an input")
