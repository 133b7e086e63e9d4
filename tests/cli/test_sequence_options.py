"""The rarer options of `fit hmm`, `forecast` and `decode --stream`, and odd files of links and matrices."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import sepset as ss

STICKY = [[0.9, 0.1], [0.2, 0.8]]


@pytest.fixture
def files(sepset):
    model = ss.HMM([0.5, 0.5], STICKY, ss.Gaussian([0, 4], [1, 1]), source=ss.Source(("x",)))
    pl.DataFrame({"x": model.sample(60, seed=0).values}).write_csv("d.csv")
    ss.save(model, "m.json")
    ss.save(model.stream(3), "lag3.json")
    ss.save(ss.MarkovChain(STICKY), "chain.json")
    timed = ss.Source(("x",), order="day", step=1)
    ss.save(ss.HMM([0.5, 0.5], STICKY, model.emissions, source=timed), "timed.json")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit hmm d.csv --stationary --initial free", "cannot both hold"),
        ("fit hmm d.csv --start m.json --states 3", "--start sets the states"),
        ("fit hmm d.csv --freeze means", "given with --start"),
        ("fit hmm d.csv --classes x --intervals", "--classes"),
        ("fit hmm d.csv --emissions x=gaussian,poisson", "of every kind"),
        ("forecast chain.json", "give --start STATE"),
        ("forecast chain.json --start 0 --covariates d.csv", "--covariates"),
        ("decode m.json d.csv --stream --step 1", "takes the lines as they come"),
        ("decode m.json d.csv --stream --resume lag3.json", "of another model, --lag"),
        ("decode timed.json d.csv --stream", "a skipped 'day'"),
    ],
)
def test_refusals(sepset, files, command, message):
    sepset(command).refused(message)


def test_a_pattern_of_digits_with_a_stationary_start(sepset, files):
    fit = sepset("fit hmm d.csv --states 2,3 --pattern 11,10 --stationary --restarts 1 -o fit.json")
    assert "2,3 are taken as names" in fit.err
    model = ss.load("fit.json")
    assert model.transitions[1].tolist() == [1, 0]
    assert model.initial @ model.transitions == approx(model.initial)


def test_many_states_share_one_column_of_probabilities(sepset):
    model = ss.HMM(np.full(21, 1 / 21), np.full((21, 21), 1 / 21), ss.Gaussian(np.arange(21), np.ones(21)))
    ss.save(model, "m.json")
    sepset("decode m.json - -o out.csv", stdin="x\n0.1\n10.0\n")
    densities = np.exp(-0.5 * (np.array([[0.1], [10]]) - np.arange(21)) ** 2)
    assert pl.read_csv("out.csv")["p_state"].to_numpy() == approx(densities.max(axis=1) / densities.sum(axis=1))


def test_stays_keep_the_name_of_the_column_of_sequences(sepset, files):
    Path("by.csv").write_text("who,x\nann,0.1\nann,0.2\nbob,4.1\n")
    sepset("decode m.json by.csv --by who --segments -o out.csv")
    assert pl.read_csv("out.csv").select("who", "steps").rows() == [("ann", 2), ("bob", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "must be square"),
        ("a -- b\nb -- c\n", "only joins the names"),
        ("1 2 7 8\n2 3 7 9\n", "4 columns and no header"),
    ],
)
def test_files_that_are_no_lists_of_links(sepset, text, message):
    Path("links.txt").write_text(text)
    sepset("rank links.txt").refused(message)


def test_row_numbers_are_not_the_sources_of_links(sepset):
    Path("links.csv").write_text(",citing,cited\n1,a,b\n2,b,c\n")
    assert ss.read_edges("links.csv", header=True).nodes == ("a", "b", "c")


def test_a_matrix_may_end_in_a_row_of_totals(sepset):
    Path("m.csv").write_text(",a,b\na,0.9,0.1\nb,0.2,0.8\nTotal,1.1,0.9\n")
    assert ss.load("m.csv").transitions == approx(np.array(STICKY))


def test_a_matrix_may_be_in_a_workbook(sepset):
    pytest.importorskip("xlsxwriter")
    pl.DataFrame({"from": ["a", "b"], "a": [0.9, 0.2], "b": [0.1, 0.8]}).write_excel("m.xlsx")
    assert ss.load("m.xlsx").transitions == approx(np.array(STICKY))


@pytest.mark.parametrize(
    ("text", "message"), [("# nothing\n", "no data"), (",a,b\na,0.9,0.1\nb,0.2,4/0\n", "'4/0' is not a number")]
)
def test_files_that_are_no_matrices(sepset, text, message):
    Path("m.csv").write_text(text)
    sepset("show m.csv").refused(message)


def test_a_fit_from_a_model_is_the_same_on_a_folder(sepset, files):
    pytest.importorskip("dask")
    table = pl.read_csv("d.csv").with_columns(who=np.repeat(["ann", "bob"], 30))
    table.write_csv("whole.csv")
    Path("parts").mkdir()
    table[:30].write_parquet("parts/0.parquet")
    table[30:].write_parquet("parts/1.parquet")
    sepset("fit hmm whole.csv --by who --start m.json -o whole.json")
    sepset("fit hmm parts --by who --start m.json -o parts.json")
    assert ss.load("parts.json").emissions.means == approx(ss.load("whole.json").emissions.means)


def test_a_long_run_that_cannot_be_found_does_not_stop_the_summary(sepset, monkeypatch):
    def fail(structure):
        raise ss.CannotSolve("it is too stiff")

    ss.save(ss.MarkovChain(STICKY), "chain.json")
    monkeypatch.setattr("sepset.models.chain.structure.ChainStructure.stationary", property(fail))
    assert "The long run is not shown: it is too stiff." in sepset("show chain.json").out
    assert sepset("show chain.json --json").json["stationary"] == {"error": "it is too stiff"}
