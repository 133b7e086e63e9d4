"""Evaluating a network: what is cross-validated, how rows are dealt to folds, and what the result says."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import sepset as ss

FIRST = pd.DataFrame({"a": list("p" * 100 + "q" * 100), "y": list("n" * 90 + "y" * 100 + "n" * 10)})
FLIPPED = FIRST.assign(y=FIRST.y.map({"n": "y", "y": "n"}))


@pytest.mark.parametrize("name", ["n.json", "n.toml"])
def test_a_refit_is_cross_validated_as_it_was_made(name, tmp_path):
    net = ss.BayesNet.fit(FIRST, edges=[("a", "y")])
    ss.save(net.refit(FLIPPED, freeze=["y"]), tmp_path / name)
    result = ss.load(tmp_path / name).evaluate(FLIPPED, "y")
    assert result.folds == 10 and result.accuracy == approx(0.1)
    assert net.refit(FLIPPED).evaluate(FLIPPED, "y").accuracy == approx(0.9)
    assert net.refit(FLIPPED, smoothing=1e6).evaluate(FLIPPED, "y").log_loss == approx(np.log(2), abs=1e-3)


def test_an_updated_network_is_scored_as_it_stands_and_says_so():
    updated = ss.BayesNet.fit(FIRST, edges=[("a", "y")]).update(FLIPPED.head(20))
    result = updated.evaluate(FLIPPED.head(20), "y")
    assert result.folds == 0 and result.accuracy == 0
    assert "not cross-validated" in str(result)
    with pytest.raises(ss.InputError, match="cannot be cross-validated"):
        updated.evaluate(FLIPPED.head(20), "y", folds=5)


def test_rows_that_may_have_been_learned_from_are_flagged():
    net = ss.BayesNet.fit(FIRST, edges=[("a", "y")])
    assert "not cross-validated" in net.evaluate(FIRST.head(150), "y").notes[0]
    assert "not cross-validated" in net.evaluate(FIRST.head(150), "y")._repr_html_()
    assert not net.evaluate(FIRST, "y").notes
    assert not ss.BayesNet(net.cpts.values()).evaluate(FIRST, "y").notes


def weighted_noise(rng, columns):
    return pd.DataFrame(columns | {"y": rng.choice(["a", "b"], 300), "w": rng.integers(5, 30, 300)})


@pytest.mark.parametrize("seed", range(3))
def test_whole_number_weights_do_not_make_a_measurement_predictive(seed):
    rng = np.random.default_rng(seed)
    table = weighted_noise(rng, {"x": rng.normal(size=300)})
    net = ss.BayesNet.fit(table, weights="w", target="y")
    assert net.evaluate(table).accuracy < 0.6
    assert net.cpts["x"].counts.reshape(-1, len(net.variables["x"])).sum(axis=0).min() > 0.1 * table.w.sum()


@pytest.mark.parametrize("columns", ["x", "xz"])
def test_whole_number_weights_give_a_rounded_measurement_no_slivers(columns):
    rng = np.random.default_rng(0)
    table = weighted_noise(rng, {name: rng.normal(size=300).round(1) for name in columns})
    net = ss.BayesNet.fit(table, weights="w", target="y")
    assert len(net.variables["x"]) <= 6 and net.evaluate(table).accuracy < 0.6


def test_weighted_rows_that_are_all_unlike_are_held_out_whole():
    rng = np.random.default_rng(0)
    table = weighted_noise(rng, {f"x{number}": rng.integers(3, size=300) for number in range(8)})
    assert ss.BayesNet.fit(table, weights="w", target="y", restarts=0).evaluate(table).accuracy < 0.6


def test_a_counted_table_with_a_numeric_column_is_its_cases():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 5000)
    cases = pd.DataFrame({"age": age, "ill": rng.random(5000) < np.where(age >= 70, 0.3, 0.005)})
    counts = cases.value_counts().reset_index(name="n")
    plain = ss.BayesNet.fit(cases, target="ill")
    weighted = ss.BayesNet.fit(counts, weights="n", target="ill")
    assert weighted.variables.bins == plain.variables.bins
    assert weighted.evaluate(counts).log_loss == approx(plain.evaluate(cases).log_loss, abs=0.005)


@pytest.mark.parametrize("options", [{}, {"method": "naive-bayes"}, {"edges": [("s", "y")]}, {"bins": {"s": [1]}}])
def test_a_fold_does_without_a_column_that_has_no_value_in_it(options):
    table = pd.DataFrame({"y": ["a", "b"] * 30, "s": [None] * 59 + [1.5]})
    result = ss.BayesNet.fit(table, target="y", **options).evaluate(table)
    assert result.folds == 10 and result.log_loss == approx(np.log(2), abs=0.01)
