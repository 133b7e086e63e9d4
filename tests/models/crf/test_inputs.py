"""The forms of a CRF's features and labels, its weights as a table, and what it refuses."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset import CRF, FeatureGraph, GraphCRF, Sequences

X = [["x"], ["y"], ["x"]]
Y = ["A", "B", "A"]
WEIGHTS = {("x", "A"): 1.0, ("y", "B"): 2.0, ("x", "B"): -0.5}
GIVEN = CRF.from_weights("AB", WEIGHTS)


def test_the_table_of_weights_has_those_that_were_given():
    assert {(attribute, label): weight for attribute, label, weight in GIVEN.state_weights().rows()} == WEIGHTS
    assert repr(GIVEN) == "<CRF: 2 labels, 7 weights>"
    assert GIVEN.decode(X).labels.tolist() == Y


@pytest.mark.parametrize(
    ("steps", "attribute", "value"),
    [
        ([{"x", "y"}], "x", 1),
        ([{"sky": "clear"}], ("sky", "clear"), 1),
        ([{"near": ["x", "y"]}], ("near", "y"), 1),
        ([{"vector": [0.5, 3.0]}], ("vector", 1), 3),
        (pl.DataFrame({"u": [2.0], "v": [4.0]}), "v", 4),
    ],
)
def test_each_form_of_features_names_its_attributes(steps, attribute, value):
    model = CRF.from_weights("AB", {(attribute, "A"): 0.5})
    assert model.log_partition(steps) == approx(np.logaddexp(0.5 * value, 0))
    assert model.state_weights()["attribute"][0].split("=") == list(map(str, np.atleast_1d(attribute)))


def test_feature_functions_take_several_sequences():
    model = CRF.from_functions("AB", [(lambda y, x, i: y == x[i], 1.0)])
    several = Sequences([["A", "B"], ["B"]])
    assert model.log_partition(several) == approx(3 * np.log(1 + np.e))
    assert [labels.tolist() for labels in model.decode(several).states] == [["A", "B"], ["B"]]
    assert f"{(np.e / (1 + np.e)) ** 2:.6f}" in ss.explain(model, several).text()
    assert repr(model) == "<CRF of 1 feature function>"


@pytest.mark.parametrize(
    ("good", "broken", "read_as", "note"),
    [
        (["B", "I", "O"], ["O", "I", "I"], ["O", "B", "I"], "1 training label opened a span with I"),
        (["B", "E", "S"], ["S", "B", "S"], ["S", None, None], "1 training label broke the scheme"),
    ],
)
def test_labels_that_break_a_scheme_are_repaired(good, broken, read_as, note):
    x = Sequences([X] * 4)
    repaired = CRF.fit(x, Sequences([good] * 3 + [broken]))
    clean = CRF.fit(x, Sequences([good] * 3 + [read_as]))
    assert_allclose(repaired.transitions, clean.transitions, atol=1e-6)
    assert note in " ".join(repaired.report.notes)


def test_the_history_is_a_table():
    report = CRF.fit(X, Y, held_out=(X, Y)).report
    assert report.to_frame().rows() == list(
        zip(range(len(report.history)), report.history, report.held_out, strict=True)
    )


def test_pseudo_likelihood_counts_the_nodes_that_it_leaves_out():
    graph = FeatureGraph([*X, ["y"]], [(0, 1), (1, 2), (2, 3)])
    model = GraphCRF.fit([graph], [[*Y, None]], method="pseudo")
    assert "2 nodes are unlabelled or beside one" in " ".join(model.report.notes)
    assert repr(model).startswith("<GraphCRF: 2 labels")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GIVEN.best_paths(Sequences([X, X]), 2), "one sequence at a time"),
        (lambda: GIVEN.decode(X, forbidden=["AB"]), "pairs, not 'AB'"),
        (lambda: GIVEN.decode([{"x": 1.0}, {"x": 1e200}]), "index 1: a feature is 1e"),
        (lambda: GIVEN.decode(["x", "y"]), "features are a list of strings"),
        (lambda: GIVEN.decode([{1.5: 1}]), "whole number, not 1.5"),
        (lambda: GIVEN.evaluate(X, [None] * 3), "no true label"),
        (lambda: CRF.from_functions("AB", [len]), "is a .function, weight. pair"),
        (lambda: CRF.from_weights("AB", {"x": 1}), "cannot name a weight"),
        (lambda: CRF.from_weights([], {}), "there are 0 labels"),
        (lambda: CRF.fit(X), "trained on labels"),
        (lambda: CRF.fit(X, Y, c2=-1), "c2 is -1"),
        (lambda: CRF.fit(X, Y, forbidden=[("B", "A")]), "index 2.*forbidden transition"),
        (lambda: CRF.fit(X, Y, transition_attributes=["z"]), "'z'"),
        (lambda: CRF.fit([*X, ["y"]], ["A", None, "B", "B"], forbidden=[("A", "B")]), "need a forbidden transition"),
        (lambda: FeatureGraph(X, [(0, 1)], X), "1 edge, and features for 3"),
        (lambda: FeatureGraph(X, [(0, 1, 2)]), "pairs of whole numbers"),
        (lambda: FeatureGraph(X, [(0, 1), (1, 3)]), r"edge 1 is \[1, 3\]"),
        (lambda: GraphCRF.fit([X], [Y]), "give a FeatureGraph"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


def test_the_sequence_with_no_labelling_is_named():
    with pytest.raises(ss.ImpossibleEvidence, match="of sequence 1"):
        GIVEN.decode(Sequences([X[:1], X[:2]]), fixed=Sequences([["A"], ["A", "B"]]), forbidden=[("A", "B")])
