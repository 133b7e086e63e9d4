"""Fitting, refitting and updating a network: its tables, its graph and its columns."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from factor_cases import binary, log_joint, random_network
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset.engines.factors import batch

NET = ss.BayesNet(
    [
        binary("a", 0.4),
        binary("b", 0.5),
        binary("c", [0.1, 0.7, 0.6, 0.95], "ab"),
        binary("d", [0.15, 0.8], "c"),
        binary("e", [0.2, 0.75], "a"),
    ]
)


def with_blanks(table, share, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame([column.set(pl.Series(rng.random(len(column)) < share), None) for column in table])


def test_b5_no_row_is_dropped():
    table = {"A": [0, 0, 1, 1, 1, 1, 1, 1], "B": [0, 1, 0, 1, None, None, None, None]}
    net = ss.BayesNet.fit(table, [("A", "B")], smoothing=0)
    assert net.marginals()["A"][1] == approx(3 / 4) and net.report.converged and net.report.steps == 8


def test_priors_weights_and_unseen_rows():
    table, edges = (
        {"p": ["x", "x", "y"], "q": [0, 1, 0], "r": ["n", "n", "m"], "w": [1, 3, 2]},
        [("p", "r"), ("q", "r")],
    )
    for options, row in (
        ({"smoothing": 0}, [0, 1]),
        ({"smoothing": 0.5}, [1 / 8, 7 / 8]),
        ({"prior_size": 8}, [1 / 5, 4 / 5]),
    ):
        net = ss.BayesNet.fit(table, edges, weights="w", **options)
        assert net.cpts["r"].table[0, 1] == approx(row) and net.cpts["r"].table[1, 1] == approx([0.5, 0.5])
    assert "for 'r', these parent combinations were never seen: p=y, q=1" in net.report.notes


@pytest.mark.parametrize("lanes", [True, False])
def test_expected_counts_marginals_and_draws_match_enumeration(lanes, monkeypatch):
    monkeypatch.setattr(batch, "_PLACE_COST", 0 if lanes else np.inf)
    rng = np.random.default_rng(0)
    for _ in range(8):
        net = random_network(rng, 6)
        joint = np.exp(log_joint(net)).transpose(list(net.variables))
        codes, weights = net.variables.encode(with_blanks(net.sample(20, seed=0), 0.4)), rng.uniform(0.1, 3, 20)
        rows, posteriors = batch.RowBatch(net.factor_graph.scopes, codes, 1e9), []
        for row in codes:
            agree = np.all(
                [(axis == x) | (x < 0) for axis, x in zip(np.indices(joint.shape), row, strict=True)], axis=0
            )
            posteriors.append(joint * agree)
        found, totals = rows.run(net.factor_graph.tables, weights), np.sum(posteriors, axis=tuple(range(1, 7)))
        assert_allclose(found.logs, np.log(totals), atol=1e-12)
        mass = np.tensordot(weights / totals, posteriors, 1)
        families = [np.einsum(mass, range(6), net.factor_graph.scopes.of(v).tolist()).reshape(-1) for v in range(6)]
        assert_allclose(found.counts, np.concatenate(families), atol=1e-12)
        drawn = rows.run(net.factor_graph.tables, uniforms=rng.random((20, 3000, 6))).drawn
        for own, posterior, total in zip(drawn, posteriors, totals, strict=True):
            shares = np.bincount(np.ravel_multi_index(own.T, joint.shape), minlength=joint.size) / len(own)
            assert_allclose(shares, posterior.reshape(-1) / total, atol=0.04)


@pytest.mark.parametrize("smoothing", [0, None, 3])
def test_em_never_falls_and_recovers_a_network_whose_blanks_depend_on_other_columns(smoothing):
    table, rng = NET.sample(40_000, seed=1), np.random.default_rng(1)
    hide = {"c": (table["d"] == 1) & pl.Series(rng.random(len(table)) < 0.7)}
    hide["a"] = (table["e"] == 0) & pl.Series(rng.random(len(table)) < 0.6)
    holed = table.with_columns(table[name].set(mask, None) for name, mask in hide.items())
    net = ss.BayesNet.fit(holed, NET.edges, smoothing=smoothing)
    assert np.diff(net.report.history).min() > -1e-8 and net.report.converged and net.report.iterations > 3
    assert net.report.log_likelihood == approx(net.log_likelihood(holed))
    for name, cpt in NET.cpts.items():
        assert_allclose(net.cpts[name].table, cpt.table, atol=0.02)
    assert abs(ss.BayesNet.fit(holed.drop_nulls(), NET.edges).cpts["d"].table[1, 1] - 0.8) > 0.1


def test_rows_too_unlikely_for_plain_arithmetic_still_count():
    rng = np.random.default_rng(2)
    table = {f"x{d}": rng.integers(4, size=40) for d in range(400)} | {"y": [0, 1, None, None] * 10}
    net = ss.BayesNet.fit(table, method="naive-bayes", target="y", max_iter=3)
    assert net.cpts["y"].experience == approx(41) and net.report.log_likelihood == approx(net.log_likelihood(table))


def test_a_hidden_class_is_found():
    truth = ss.BayesNet([binary("h", 0.3), *(binary(name, [0.1, 0.85], "h") for name in "wxyz")])
    net = ss.BayesNet.fit(truth.sample(8000, seed=0).drop("h"), truth.edges, hidden={"h": 2})
    assert sorted(net.cpts["h"].table) == approx([0.3, 0.7], abs=0.02)


def test_updating_is_fitting_on_both_and_frozen_tables_hold():
    table = NET.sample(600, seed=3)
    first, both = ss.BayesNet.fit(table[:200], NET.edges), ss.BayesNet.fit(table, NET.edges)
    assert_allclose(first.update(table[200:]).factor_graph.tables.values, both.factor_graph.tables.values)
    held = NET.refit(with_blanks(table, 0.2), freeze=["c"])
    assert (held.cpts["c"].table == NET.cpts["c"].table).all() and held.cpts["d"].table[0, 1] != 0.15
    assert NET.update({"a": [1] * 10}, prior_size=10).cpts["a"].table == approx([0.3, 0.7])
    with pytest.raises(ss.InputError, match="prior_size"):
        NET.update(table)
    with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
        ss.BayesNet([binary("a", 0.0)]).refit({"a": [0, 1]})


@pytest.mark.parametrize("blanks", [0, 0.25])
@pytest.mark.parametrize("options", [{}, {"score": "bdeu"}, {"method": "pc", "alpha": 1e-4}], ids=str)
def test_the_class_is_recovered_in_any_order_of_rows_and_columns(options, blanks):
    table = with_blanks(NET.sample(6000, seed=4), blanks)
    net, turned = (ss.BayesNet.fit(each, **options) for each in (table, table.reverse().select(table.columns[::-1])))
    assert set(net.edges) - set(net.learned.undirected) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert [set(edge) for edge in net.learned.undirected] == [{"a", "e"}] and NET.undirected_edges() == (("a", "e"),)
    assert all((cpt.table == turned.cpts[name].table).all() for name, cpt in net.cpts.items())


@pytest.mark.parametrize("method", ["hill-climbing", "pc", "chow-liu"])
def test_rules_hold(method):
    rules = {"required": [("b", "e")], "forbidden": [("c", "d"), ("d", "c")], "tiers": [["c"], ["a"]], "max_parents": 1}
    net = ss.BayesNet.fit(NET.sample(3000, seed=5), method=method, **rules)
    assert ("b", "e") in set(net.edges) - set(net.learned.undirected)
    assert not {("c", "d"), ("d", "c"), ("a", "c")} & set(net.edges)
    assert len(net.edges) > 1 and max(len(cpt.parents) for cpt in net.cpts.values()) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "tiers": ["b", "a"]}, "a -> b is required"),
        ({"edges": [("a", "z")]}, "unknown column 'z'"),
        ({"method": "hill-climb"}, "did you mean 'hill-climbing'"),
        ({"weights": [-1] + [1] * 49}, "index 0: the weight is -1"),
        ({"hidden": {"h": 2}}, "needs a child"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.BayesNet.fit(NET.sample(50, seed=0), **options)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="max_parent"):
        ss.BayesNet.fit(NET.sample(50, seed=0), max_parent=2)


def test_bootstrap_strengths_tell_real_edges_from_none():
    learned = ss.BayesNet.fit(NET.sample(2000, seed=6), bootstrap=20).learned
    for pair in itertools.combinations("abcde", 2):
        assert learned.strength(*pair) == approx(float(pair in NET.edges), abs=0.2)


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(7)
    age = rng.uniform(0, 90, 600).round(1)
    columns = {"row": range(600), "note": [f"text {n}" for n in range(600)], "age": np.where(age > 88, -999, age)}
    columns["drug"] = np.where(age < 36, "None", rng.choice(["A", "B", None], 600))
    return pd.DataFrame(columns | {"dose": rng.choice([0.5, 1.5], 600), "ill": age > 54}, index=range(600, 0, -1))


@pytest.mark.parametrize("name", ["n.json", "n.toml"])
def test_real_columns(patients, name, tmp_path):
    fitted = ss.BayesNet.fit(patients, missing=-999, bins={"age": [18, 36, 54]}, bootstrap=2, tol=None, max_iter=9)
    ss.save(fitted, tmp_path / name)
    net = ss.load(tmp_path / name)
    assert net.learned == fitted.learned and (net.cpts["age"].experience == fitted.cpts["age"].experience).all()
    states = {
        "age": ("<18", "18..36", "36..54", ">=54"),
        "drug": ("A", "B", "None"),
        "dose": ("<1", ">=1"),
        "ill": (0, 1),
    }
    assert dict(net.variables) == states and "'row' (a row counter), 'note' (identifiers" in net.report.notes[0]
    assert net.marginals(evidence={"age": 54})["ill"] == net.marginals(evidence={"age": ">=54"})["ill"]
    assert net.marginals(evidence={"age": -999})["ill"] == net.marginals()["ill"]
    with pytest.raises(ss.InputError, match="index 0: in column 'drug', unknown state 'C'"):
        net.predict({"drug": ["C"]}, "ill")
    assert net.predict_proba({"drug": ["C"]}, "ill", unknown="missing")[0] == approx(net.marginals().vector("ill"))
    filled, gone = net.fill(patients), patients["age"] == -999
    assert filled.index.equals(patients.index) and filled["note"].equals(patients["note"])
    assert (filled["age"][gone] > 54).all() and filled["age"][~gone].equals(patients["age"][~gone])
    blank = patients["drug"].isna()
    assert filled["p_drug"][blank].to_numpy() == approx(net.predict_proba(patients[blank], "drug").max(axis=1))
    assert not filled["drug"].isna().any() and (filled["p_drug"][~blank] == 1).all()


def test_bins_hold_equal_shares_in_any_units_and_a_stray_word_is_named():
    values = np.random.default_rng(8).lognormal(size=1000)
    for scale in (1e-9, 1, 1e12):
        assert ss.BayesNet.fit({"x": values * scale}).cpts["x"].table == approx([0.2] * 5)
    with pytest.raises(ss.InputError, match="index 1000: in column 'x', 'oops' is not"):
        ss.BayesNet.fit({"x": [*values, "oops"]})
    declared = pd.DataFrame({"x": pd.Categorical(["b", "b"], ["b", "a"])})
    assert ss.BayesNet.fit(declared).cpts["x"].table == approx([5 / 6, 1 / 6])


def test_cross_validation_never_sees_its_own_rows():
    rng = np.random.default_rng(9)
    noise = {f"x{d}": rng.normal(size=120) for d in range(30)} | {"y": rng.integers(2, size=120)}
    net = ss.BayesNet.fit(noise, method="tan", target="y", bins=5)
    honest, seen = net.evaluate(noise), net.evaluate(noise, folds=0)
    assert honest.folds == 10 and honest.accuracy < 0.65 < 0.95 < seen.accuracy
    assert seen.log_loss == approx(-np.log(net.predict_proba(noise, "y")[np.arange(120), noise["y"]]).mean())
    said, right, rows = NET.evaluate(NET.sample(20_000, seed=0), "c").calibration()
    assert said == approx(right, abs=0.04) and rows.sum() == 20_000


def test_a_table_of_counts_is_its_cases():
    cases = NET.sample(3000, seed=0)
    counts = cases.group_by(cases.columns).len("n")
    plain, weighted = ss.BayesNet.fit(cases), ss.BayesNet.fit(counts, weights="n")
    assert weighted.evaluate(counts, "c").log_loss == approx(plain.evaluate(cases, "c").log_loss, abs=0.01)
    assert (weighted.evaluate(counts, "c", folds=0).confusion == plain.evaluate(cases, "c", folds=0).confusion).all()
    assert weighted.update(counts).cpts["a"].experience == approx(plain.update(cases).cpts["a"].experience)


def test_truths_and_pandas_intervals():
    table = pl.DataFrame({"b": [True, False, None, True]})
    assert ss.BayesNet.fit(table).fill(table)["b"].to_list() == [True, False, True, True]
    assert ss.BayesNet.fit(pd.DataFrame({"x": pd.cut([1, 5], [0, 2, 9])})).variables["x"] == ("(0, 2]", "(2, 9]")


def test_an_update_after_blanks_leaves_other_rows_as_a_fit_on_all_would(tmp_path):
    rng = np.random.default_rng(1)
    a = rng.choice(list("abcd"), 300)
    b = rng.choice(list("xyz"), 300, p=[0.8, 0.17, 0.03])
    x = rng.normal(size=300)
    y = 1 * (rng.random(300) < 1 / (1 + np.exp(-2 * x - 2 * (a == "a"))))
    table = pd.DataFrame({"a": a, "b": b, "x": x, "y": y})
    table.loc[::4, "a"] = None
    options = {"edges": [(name, "y") for name in "abx"], "bins": {"x": [-1, 0, 1]}}
    ss.save(ss.BayesNet.fit(table, **options), tmp_path / "n.json")
    updated = ss.load(tmp_path / "n.json").update(table.iloc[1:2]).update(table.iloc[2:3])
    on_all = ss.BayesNet.fit(pd.concat([table, table.iloc[1:3]]), **options)
    assert_allclose(updated.cpts["y"].table, on_all.cpts["y"].table, atol=0.02)
