import shutil
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import sepset as ss


@pytest.fixture(autouse=True)
def season(sepset, examples):
    shutil.copy(examples / "season.toml", "n.toml")
    return ss.load("n.toml")


def test_posteriors_joints_and_the_best_explanation(sepset, season):
    evidence = {"Congestion": "yes", "Season": "spring"}
    asked = sepset("query n.toml flu -e congestion=yes,Season=spring --json --plot p.png -o p.csv").json
    assert asked["marginals"] == {"Flu": approx(season.marginals(evidence=evidence)["Flu"])}
    assert pl.read_csv("p.csv").shape == (2, 3)
    assert sepset("query n.toml Season --do Flu=yes --json").json["marginals"]["Season"]["winter"] == approx(0.25)
    assert (
        len(sepset("query n.toml Flu Hayfever --joint --likelihood Congestion=1,9 --json --plot j.svg").json["rows"])
        == 4
    )
    best = sepset("query n.toml --best -e Congestion=yes -e Season=spring --json --plot b.pdf").json
    assert best["assignment"] == {"Flu": "no", "Hayfever": "yes", "MusclePain": "no"}


def test_independence(sepset):
    assert "are independent" in sepset("query n.toml --independent Flu Hayfever --given Season").out
    assert (
        "Flu -> Congestion <- Hayfever"
        in sepset("query n.toml --independent Flu Hayfever --given Season,Congestion").out
    )


def test_rows_scores_and_samples(sepset, season):
    Path("cases.csv").write_text("who;congestion;MusclePain\n007;yes;\n008;NA;no\n")
    rows = sepset("query n.toml Flu --rows cases.csv --json").json["rows"]
    assert (rows[0]["who"], rows[0]["p_Flu_yes"]) == (
        "007",
        approx(season.marginals("Flu", {"Congestion": "yes"})["Flu"]["yes"]),
    )
    assert sepset("score n.toml cases.csv --json").json["rows"][1]["log_likelihood"] == approx(
        season.log_evidence({"MusclePain": "no"})
    )
    sepset("sample n.toml -n 50 -e Flu=yes --seed 0 -o s.parquet")
    assert pl.read_parquet("s.parquet")["Flu"].to_list() == ["yes"] * 50
    Path("cases.csv").write_text("Congestion,Season\nyes,winter\nyes,wnter\n")
    sepset("query n.toml Flu --rows cases.csv").refused("cases.csv", "line 3", "did you mean 'winter'")


def test_convert(sepset, season):
    assert sepset("convert n.toml n.bif.gz").status == 0
    assert "17 free parameters" in sepset("show n.bif.gz --plot n.png").out
    sepset("convert n.toml n.uai").refused("cannot hold", "--rename")
    assert "'Flu' becomes 1" in sepset("convert n.toml n.uai --rename -e Flu=yes").err
    marginals = sepset("query n.uai 0 --evidence-file n.uai.evid --json").json["marginals"]["0"]
    assert list(marginals.values()) == approx(season.marginals(evidence={"Flu": "yes"}).vector("Season"))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("query n.toml Hayfevr", ["did you mean 'Hayfever'"]),
        ("query n.toml -e Season=wintr", ["did you mean 'winter'"]),
        ("query n.toml -e Season", ["VARIABLE=STATE"]),
        ("query n.toml -e Flu=yes -e Flu=no", ["both"]),
        ("query n.toml --max-memory 1e-9", ["limit"]),
        ("forecast n.toml", ["bayesnet"]),
    ],
)
def test_mistakes(sepset, command, words):
    sepset(command).refused(*words)


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("vote.arff", "Class", 0.93),
        ("soybean.arff", "class", 0.9),
        ("agaricus-lepiota.data.gz", "1", 0.995),
        ("TitanicSurvival.csv", "survived", 0.76),
    ],
)
def test_public_tables_go_to_a_drawing_and_predictions(sepset, public, name, target, least):
    data = public(f"tables/{name}")
    assert sepset("fit bayesnet", data, "-o net.json --plot net.svg").status == 0
    assert sepset("fit naive-bayes", data, "--tree -o tan.json --target", target).status == 0
    found = sepset("evaluate tan.json", data, "--json --plot calibration.png -o rows.csv").json
    assert found["folds"] == 10 and found["accuracy"] > least


def test_learning_filling_and_updating(sepset):
    rows = [f"{n};{'None' if n % 2 else 'pill'};{n % 2 * 10 + n % 7},5" for n in range(1, 61)]
    Path("t.csv").write_text("\n".join(["id;drug;dose", *rows, "61;;12,5", "62;pill;?"]))
    fitted = sepset("fit bayesnet t.csv -o n.json --bins dose=2 --require drug:dose --json").json
    assert [(each["name"], each["states"]) for each in fitted["variables"]] == [
        ("drug", ["None", "pill"]),
        ("dose", ["<8", ">=8"]),
    ]
    assert [line.split(",")[:2] for line in sepset("decode n.json t.csv -o -").out.splitlines()[-2:]] == [
        ["61", "None"],
        ["62", "pill"],
    ]
    assert '"3,5"' in sepset("decode n.json t.csv").out.splitlines()[-1]
    assert sepset("query n.json drug -e dose=13.5 --json").json["marginals"]["drug"]["None"] > 0.95
    assert sepset("fit bayesnet t.csv --update n.json --json").json["variables"][0]["experience"] == pytest.approx(125)
    assert "no longer take numbers" in sepset("convert n.json n.xmlbif").err
    sepset("evaluate n.json t.csv").refused("target")
    sepset("fit bayesnet t.csv --edges drug").refused("PARENT:CHILD")


def test_a_checkpoint_is_removed_at_the_end_and_overwrites_no_other_file(sepset):
    Path("t.csv").write_text("a,b\n" + "x,p\ny,q\nx,\n,q\n" * 10)
    plain = sepset("fit bayesnet t.csv -o n.json --json").json
    assert sepset("fit bayesnet t.csv --checkpoint progress.json --json").json == plain
    assert sepset("fit bayesnet t.csv --start n.json --checkpoint progress.json").status == 0
    assert not Path("progress.json").exists()
    sepset("fit bayesnet t.csv --checkpoint n.json").refused("no checkpoint")
    sepset("fit bayesnet t.csv --update n.json --checkpoint progress.json").refused("--update")


def test_arff(sepset):
    head = "%\n@RELATION\tr\n@attribute 'the kind' {a, 'b, c', NA}\n@attribute day date\n@attribute n real\n@data\n"
    Path("t.arff").write_text(head + "a, 2020-01-01, 1\n'b, c',2020-01-02,?\n% none\n")
    found = sepset("fit bayesnet t.arff --json").json["variables"]
    assert [(each["name"], each["states"]) for each in found] == [("the kind", ["a", "b, c", "NA"]), ("n", [1])]
    Path("t.arff").write_text(head + "'50%', 2020-01-01, 1\n")
    sepset("fit bayesnet t.arff").refused("50%", "line 7")
