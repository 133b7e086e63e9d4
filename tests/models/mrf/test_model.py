"""Random fields: exact answers, the graph, saving, and bad factors."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from factor_cases import marginals_of, possible_fields, summed
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_f1_a_factor_given_twice():
    factor = ss.Factor(["X", "Y"], [[1, 1], [1, 3]])
    field = ss.MRF({"X": [0, 1], "Y": [0, 1]}, [factor, factor])
    assert (np.exp(field.log_partition()), field.marginals()["X"][1]) == approx((12, 5 / 6))
    assert field.marginals(evidence={"X": 1}).log_evidence == approx(np.log(5 / 6)) == field.log_evidence({"X": 1})


@pytest.mark.parametrize("spread", [1, 900])
def test_exact_queries_match_enumeration(spread):
    for field, evidence, logs in possible_fields(0, 60, spread=spread):
        assert field.log_partition(evidence) == approx(summed(logs, []))
        assert_allclose(field.marginals(evidence=evidence).probabilities, marginals_of(logs), rtol=1e-8, atol=1e-290)
        assert field.most_probable(evidence=evidence).log_score == approx(logs.max())


def test_structure():
    pair = [[1, 2], [2, 1]]
    field = ss.MRF(dict.fromkeys("abcde", (0, 1)), [ss.Factor(list(each), pair) for each in ("ab", "bc", "ca", "cd")])
    assert field.maximal_cliques() == [("a", "b", "c"), ("c", "d"), ("e",)]
    assert len(list(field.cliques())) == 10
    assert (field.markov_blanket("c"), field.open_path("a", "d")) == (("a", "b", "d"), ("a", "c", "d"))
    assert field.separated(["a", "b"], "d", given="c") and not field.separated("a", "d", given=["b"])


@pytest.mark.parametrize("name", ["f.json", "f.toml", "f.uai", "pickle"])
def test_fields_come_back(name, tmp_path):
    for field in (
        possible_fields(11, 5)[0][0],
        ss.MRF.grid(np.random.default_rng(0).normal(size=(2, 3, 2)), [[0, -np.inf], [0, 1]]),
    ):
        if name != "pickle":
            ss.save(field, tmp_path / name)
        back = pickle.loads(pickle.dumps(field)) if name == "pickle" else ss.load(tmp_path / name)
        assert_allclose(
            back.marginals().probabilities, field.marginals().probabilities, rtol=1e-13 if name == "f.uai" else 0
        )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([[[1, -1], [1, 1]]], r"factor over 'x', 'y' holds -1 at \[0, 1\]"),
        ([[[1, np.nan], [1, 1]]], "factor over 'x', 'y' holds nan"),
        ([[[1, 1, 1], [1, 1, 1]]], r"factor over 'x', 'y' has shape \(2, 3\)"),
        ([[[0, 0], [0, 0]]], "factor over 'x', 'y' is all zeros"),
        ([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], "factor over 'x', 'y' rules out all"),
    ],
)
def test_a_bad_factor_is_named(tables, message):
    with pytest.raises(ss.SepsetError, match=message):
        ss.MRF({"x": [0, 1], "y": [0, 1]}, [ss.Factor(["x", "y"], table) for table in tables]).marginals()


# The published log10 of each instance's largest weight.
MAXIMA = {
    "Alchemy_11": 583.6918,
    "CSP_12": -1.3704,
    "DBN_14": 151.1554,
    "Grids_11": 168.4606,
    "Grids_12": 302.1929,
    "ObjectDetection_11": -104.8209,
    "Pedigree_12": -23.4480,
    "Promedus_24": -6.1023,
    "Segmentation_12": -10.5245,
}


@pytest.mark.parametrize("name", MAXIMA)
def test_competition_instances(public, sepset, name):
    model = public(f"uai/{name}.uai")
    for task in ("PR", "MAR"):
        assert sepset("query", model, "--evidence-file", [f"{model}.evid"], f"-o out.{task}").status == 0
        ours, published = (Path(path).read_text().split() for path in (f"out.{task}", f"{model}.{task}"))
        assert ours[0] == published[0]
        assert_allclose(np.array(ours[1:], float), np.array(published[1:], float), rtol=1e-5, atol=2e-6)
    best = sepset("query", model, "--evidence-file", [f"{model}.evid"], "-o out.MAP --json").json
    field = ss.load(model)
    states = np.array(Path("out.MAP").read_text().split()[2:], int)
    assert (
        best["log_score"]
        == approx(MAXIMA[name] * np.log(10), abs=2e-4)
        == field.factor_graph.log_scores(states[None])[0]
    )


def test_complete_rows_and_rows_with_blanks_are_scored_together():
    field = ss.MRF.pairwise([[0, 1, 2], [1, 0, -np.inf], [0, 0, 1]], [(0, 1), (1, 2), (2, 0)], strength=[1, -1, 2])
    joint = field.joint([0, 1, 2]).probabilities
    rows = {0: [0, 2, 1, None], 1: [1, None, 2, 0], 2: [2, 0, 0, 1]}
    expected = [joint[0, 1, 2], joint[2, :, 0].sum(), 0, joint[:, 0, 1].sum()]
    assert np.exp(field.log_likelihoods(rows)) == pytest.approx(expected)
    weights = np.array([joint[0, :, 2], joint[2, :, 0], joint[1, :, 0], joint[:, :, 1].sum(axis=0)])
    assert field.predict_proba(rows, 1) == pytest.approx(weights / weights.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("values", [[1, np.nan], [np.nan, 1], [1, np.inf], [1, -1], [0, 0], [[1, 2]], []])
def test_a_small_array_is_checked_as_a_list_is(values):
    with pytest.raises(ss.InputError) as from_list:
        ss.Factor("a", values)
    with pytest.raises(ss.InputError) as from_array:
        ss.Factor("a", np.array(values, float))
    assert str(from_array.value) == str(from_list.value)
