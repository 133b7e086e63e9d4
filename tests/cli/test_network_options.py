"""The rarer options of the commands for networks, and the combinations that they refuse."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import sepset as ss


@pytest.fixture(autouse=True)
def files(sepset):
    rain = ss.CPT("rain", ["no", "yes"], [0.8, 0.2])
    wet = ss.CPT("wet", ["no", "yes"], [[0.9, 0.1], [0.3, 0.7]], "rain")
    ss.save(ss.BayesNet([rain, wet]), "net.json")
    Path("rows.csv").write_text("rain,wet,n\nno,no,6\nno,yes,2\nyes,yes,2\n")
    Path("ages.csv").write_text(
        "age,old\n" + "".join(f"{age},{'yes' if age >= 42 else 'no'}\n" for age in range(20, 70, 2))
    )
    Path("parts").mkdir()
    pl.read_csv("rows.csv").write_parquet("parts/0.parquet")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("query net.json --joint --best", "choose one of"),
        ("query net.json rain --joint --method bp", "take no --method"),
        ("query net.json --given rain", "--given goes with --independent"),
        ("query net.json -e rain=no wet=yes", "write -e wet=yes"),
        ("query net.json rain --log-z", "--log-z is one number"),
        ("query net.json --independent rain wet --do rain=no", "--independent takes only"),
        ("query net.json --rows rows.csv", "--rows needs the variables"),
        ("query net.json --likelihood wet=high", "as in wet=0.8,0.2"),
        ("fit bayesnet rows.csv --freeze rain", "--freeze holds tables"),
        ("fit bayesnet rows.csv --start net.json --update net.json", "each keep a network's variables"),
        ("fit bayesnet ages.csv --bins age=few", "and not 'few'"),
        ("fit bayesnet ages.csv --bins 3 --bins age=2", "one count for all columns"),
        ("fit naive-bayes parts", "name the column to predict"),
    ],
)
def test_refusals(sepset, words, message):
    sepset(words).refused(message)


def test_log_z_and_independence_as_json(sepset):
    facts = sepset("query net.json --log-z -e wet=yes --json").json
    assert facts == {"log_partition": approx(math.log(0.8 * 0.1 + 0.2 * 0.7)), "exact": True, "converged": True}
    assert sepset("query net.json --independent rain wet --json").json == {"separated": False, "path": ["rain", "wet"]}


def test_an_evidence_file_may_open_with_its_number_of_cases(sepset):
    Path("old.evid").write_text("1\n1 1 1\n")
    assert sepset("query net.json --log-z --evidence-file old.evid --json").json["log_partition"] == approx(
        math.log(0.22)
    )


@pytest.mark.parametrize("table", ["rows.csv", "parts"])
def test_a_refit_takes_a_column_of_weights(sepset, table):
    assert sepset("fit bayesnet", table, "--start net.json --weights n --smoothing 0 -o new.json").status == 0
    assert ss.load("new.json").cpts["wet"].table == approx(np.array([[0.75, 0.25], [0, 1]]))


def test_typed_cuts_name_a_state_that_a_finding_can_give(sepset):
    assert sepset("fit bayesnet ages.csv --bins age=30,42 --edges age:old --smoothing 0 -o ages.json").status == 0
    assert ss.load("ages.json").variables.bins["age"].cuts == (30, 42)
    share = sepset("query ages.json --log-z -e age>=42 --json").json["log_partition"]
    assert share == approx(math.log(14 / 25))


def test_filling_adds_a_variable_that_has_no_column(sepset):
    Path("some.csv").write_text("wet\nyes\nno\n")
    assert sepset("decode net.json some.csv -o out.csv").status == 0
    filled = pl.read_csv("out.csv")
    assert filled["rain"].to_list() == ["yes", "no"]
    assert filled["p_rain"].to_list() == approx([0.14 / 0.22, 0.72 / 0.78], rel=1e-5)


def test_a_filling_is_written_like_the_rest_of_its_column(sepset):
    sepset("fit bayesnet ages.csv --bins age=30,42 --edges age:old -o ages.json")
    Path("percent.csv").write_text("age,old\n20%,no\n,yes\n")
    pl.DataFrame({"age": [20, None], "old": ["no", "yes"]}).write_parquet("typed.parquet")
    assert sepset("decode ages.json percent.csv -o out.csv").status == 0
    assert sepset("decode ages.json typed.parquet -o out.parquet").status == 0
    assert pl.read_csv("out.csv")["age"].to_list() == ["20%", "54%"]  # the median of 42, 44, ... 68
    assert pl.read_parquet("out.parquet")["age"].to_list() == [20, 54]


def test_an_hmm_is_unrolled_into_a_network(sepset, examples):
    assert sepset("convert", examples / "boxes.toml", "boxes.bif --steps 3").status == 0
    net = ss.load("boxes.bif")
    leaves = [name for name in net.variables if "red" in net.variables[name]]
    assert math.exp(net.log_evidence(dict(zip(leaves, ["red", "white", "red"], strict=True)))) == approx(0.130218)
