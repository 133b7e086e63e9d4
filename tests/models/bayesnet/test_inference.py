"""Every query, held to enumeration."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from factor_cases import binary, log_joint, random_network, summed
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset.engines.factors import plan, rows
from sepset.models.factored.listings import Listings


@pytest.mark.parametrize("way", ["listed", "planned", "threaded"])
@pytest.mark.parametrize("spread", [1, 300])
def test_queries_match_enumeration(spread, way, monkeypatch):
    if way != "listed":
        monkeypatch.setattr(Listings, "posteriors", lambda *_: None)
    if way == "threaded":
        monkeypatch.setattr(plan, "_THREADED_CELLS", 4)
    rng, possible = np.random.default_rng(spread), 0
    for _ in range(120):
        net = random_network(rng, size := int(rng.integers(1, 9)), spread=spread)
        roles = rng.choice(["evidence", "likelihoods", "do", ""], size, p=[0.2, 0.1, 0.1, 0.6])
        known = {"evidence": {}, "likelihoods": {}, "do": {}}
        for v, role in enumerate(roles):
            if role:
                known[role][v] = (
                    rng.random(len(net.variables[v])) * 3 if role == "likelihoods" else rng.choice(net.variables[v])
                )
        logs, asked = log_joint(net, **known), rng.permutation(size)[: rng.integers(1, 4)].tolist()
        log_z = float(summed(logs, []))
        assert net.log_evidence(**known) == approx(log_z, abs=1e-9)
        if log_z == -np.inf:
            with pytest.raises(ss.ImpossibleEvidence):
                net.marginals(asked, **known)
            continue
        possible += 1
        for post in (net.marginals(**known), net.marginals(asked, **known)):
            assert post.log_evidence == approx(log_z, abs=1e-9)
            for v in post:
                assert_allclose(post.vector(v), np.exp(summed(logs, [v]) - log_z), rtol=1e-9, atol=1e-290)
        joint = net.joint(asked, **known)
        assert_allclose(joint.probabilities, np.exp(summed(logs, asked) - log_z), rtol=1e-9, atol=1e-290)
        assert joint.log_evidence == approx(log_z, abs=1e-9)
        for chosen, best in (range(size), net.most_probable(**known)), (asked, net.most_probable(asked, **known)):
            table, states = summed(logs, list(chosen)), known["evidence"] | known["do"] | best.assignment
            assert best.log_score == approx(table.max(), abs=1e-9) == table[tuple(states[v] for v in chosen)]
            assert best.log_posterior == approx(table.max() - log_z, abs=1e-9)
    assert 60 < possible < 120


def test_cliques_larger_than_a_block():
    rng = np.random.default_rng(0)
    roots = [ss.CPT(v, range(5), rng.dirichlet(np.ones(5))) for v in range(7)]
    pairs = list(itertools.combinations(range(7), 2))
    tables = rng.dirichlet(np.ones(2), (len(pairs), 5, 5))
    net = ss.BayesNet([*roots, *(ss.CPT(f"c{n}", [0, 1], tables[n], pair) for n, pair in enumerate(pairs))])
    logs, grid = log_joint(ss.BayesNet(roots)), np.indices([5] * 7)
    for table, (a, b) in zip(tables, pairs, strict=True):
        logs += np.log(table[grid[a], grid[b], 1])
    evidence = {f"c{n}": 1 for n in range(len(pairs))}
    post = net.marginals(evidence=evidence)
    assert net.cost(evidence).cliques == (tuple(range(7)),)
    assert_allclose(
        [post.vector(v) for v in range(7)], [np.exp(summed(logs, [v]) - post.log_evidence) for v in range(7)]
    )
    assert net.most_probable(evidence=evidence).log_score == approx(logs.max())


@pytest.mark.parametrize("way", ["in lanes", "listed", "planned"])
@pytest.mark.parametrize("filled", [0.6, 0.95])
@pytest.mark.parametrize("spread", [1, 150])
def test_rows_match_enumeration(spread, filled, way, monkeypatch):
    if way != "in lanes":
        monkeypatch.setattr(rows, "MAX_PLACES", 0)
    if way == "planned":
        monkeypatch.setattr(Listings, "posteriors", lambda *_: None)
    rng = np.random.default_rng(2)
    for _ in range(8):
        net = random_network(rng, 6, zeros=0.1, spread=spread)
        cases = [
            {v: rng.choice(states) if rng.random() < filled else None for v, states in net.variables.items()}
            for _ in range(21)
        ]
        seen = [{v: state for v, state in case.items() if state is not None} for case in cases]
        table = pd.DataFrame(cases)
        assert_allclose(net.log_likelihoods(table), [summed(log_joint(net, each), []) for each in seen], atol=1e-9)
        logs = np.array([summed(log_joint(net, {v: s for v, s in each.items() if v != 3}), [3]) for each in seen])
        fine = logs.max(axis=1) > -np.inf
        expected = np.exp(logs[fine] - np.logaddexp.reduce(logs[fine], axis=1, keepdims=True))
        assert_allclose(net.predict_proba(table[fine], 3), expected, rtol=1e-9, atol=1e-200)


@pytest.mark.parametrize("known", [{}, {"do": {2: 0}}, {"evidence": {4: 0}}, {"evidence": {4: 0}, "do": {2: 0}}])
def test_samples_follow_the_posterior(known):
    net = random_network(np.random.default_rng(5), 5, zeros=0.2)
    logs = log_joint(net, **known)
    drawn = net.sample(40_000, seed=0, **known).select(map(str, range(5))).to_numpy()
    shares, expected = np.zeros(logs.shape), np.exp(logs - summed(logs, []))
    np.add.at(shares, tuple(drawn.T), 1 / len(drawn))
    assert (np.abs(shares - expected) <= 5 * np.sqrt(expected / len(drawn))).all()


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("height", [1, 40, 41, 1500, 6001])
def test_tables_of_any_height_are_encoded_and_filled_alike(kind, height):
    rng = np.random.default_rng(height)
    net = ss.BayesNet(
        [ss.CPT("a", ["x", "y", "z"], [0.2, 0.5, 0.3]), ss.CPT("b", ["z", "w"], np.eye(2)[[0, 1, 0]] * 0.8 + 0.1, "a")]
    )
    codes = rng.integers(-1, [3, 2], (height, 2))
    codes[-1] = 2, 1
    cells = {name: [[*net.variables[name], None][code] for code in codes[:, v]] for v, name in enumerate("ab")}
    assert (net.variables.encode(kind(cells)) == codes).all()
    cells["a"][-1] = "Z"  # This is no exact state, and it comes after any sample of the rows.
    assert (net.variables.encode(kind(cells)) == codes).all()

    filled = list(net.fill(kind(cells))["a"])
    guesses = {None: "y", "z": "z", "w": "y"}
    expected = [a or guesses[b] for a, b in zip(cells["a"], cells["b"], strict=True)]
    assert list(map(str, filled)) == expected


@pytest.mark.parametrize("count", [3, 500])
def test_a_sample_is_the_same_in_each_kind_of_frame(count):
    states = {"a": ["x", "y"], "b": [5, 7], "c": ["y", "w"], "d": [1, "two"]}
    net = ss.BayesNet([ss.CPT(name, own, [0.5, 0.5]) for name, own in states.items()])
    drawn = net.sample(count, seed=1).to_dict(as_series=False)
    assert drawn == net.sample(count, seed=1, kind="pyarrow").to_pydict()
    assert drawn == net.sample(count, seed=1, kind="pandas").to_dict("list")


def test_d_separation_matches_networkx():
    nx, rng = pytest.importorskip("networkx"), np.random.default_rng(0)
    for _ in range(150):
        net = random_network(rng, 8)
        graph = nx.DiGraph(net.edges)
        graph.add_nodes_from(range(8))
        a, b, c, *given = rng.permutation(8)[: rng.integers(3, 7)].tolist()
        path = net.open_path([a, c], b, given)
        assert (path is None) == nx.is_d_separator(graph, {a, c}, {b}, set(given))
        if path:
            assert path[0] in (a, c) and path[-1] == b and nx.is_simple_path(graph.to_undirected(), list(path))
            for before, node, after in zip(path, path[1:], path[2:], strict=False):
                collider = graph.has_edge(before, node) and graph.has_edge(after, node)
                assert ({node} | nx.descendants(graph, node)) & set(given) if collider else node not in given
        assert all(net.d_separated(*each) for each in net.independences())


def test_an_unrolled_hmm_gives_the_trellis_answers(examples):
    hmm = ss.load(examples / "boxes.toml")
    seen = [None if t % 7 == 3 else ball for t, ball in enumerate(hmm.sample(1500, seed=0).values)]
    net, evidence = hmm.to_bayesnet(1500), {f"symbol_{t}": ball for t, ball in enumerate(seen)}
    post, hidden = net.marginals(evidence=evidence), [f"state_{t}" for t in range(1500)]
    assert post.log_evidence == approx(hmm.log_likelihood(seen))
    assert_allclose([post.vector(name) for name in hidden], hmm.smooth(seen))
    assert_allclose(net.joint(hidden[5:7], evidence).probabilities, hmm.pair_marginals(seen)[5])
    assert net.most_probable(hidden, evidence).log_score == approx(hmm.decode(seen).log_score)


def grid_network(side):
    def parents(i, j):
        return [f"{i - 1},{j}"] * (i > 0) + [f"{i},{j - 1}"] * (j > 0)

    return ss.BayesNet(
        binary(f"{i},{j}", [0.3] * 2 ** len(parents(i, j)), parents(i, j)) for i in range(side) for j in range(side)
    )


@pytest.mark.parametrize("side", [32, 60])
def test_too_large_comes_before_allocating(side):
    net = grid_network(side)
    with pytest.raises(ss.TooLarge, match=r"would take .* GB, and the limit is 4 GB"):
        net.marginals()
    assert net.marginals("3,3")["3,3"][1] == approx(0.3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_of_every_kind(frame):
    net = ss.BayesNet(
        [
            ss.CPT("rain", ["FALSE", "TRUE"], [0.8, 0.2]),
            ss.CPT("wet", ["no", "yes"], [[0.9, 0.1], [0.2, 0.8]], ["rain"]),
        ]
    )
    table = frame({"id": [1, 2, 3], "Rain": [True, None, False], "wet": ["yes", "yes", None]})
    assert_allclose(np.exp(net.log_likelihoods(table)), [0.16, 0.24, 0.8])
    assert pickle.loads(pickle.dumps(net)).predict(table, "rain").tolist() == ["TRUE", "TRUE", "FALSE"]
    with pytest.raises(ss.InputError, match="index 1: in column 'wet', unknown state 'yse'"):
        net.predict_proba(frame({"wet": ["no", "yse"]}), "rain")
    assert_allclose(net.predict_proba(frame({"wet": ["yse"]}), "rain", unknown="missing"), [[0.8, 0.2]])
    with pytest.raises(ss.InputError, match="did you mean 'rain'"):
        net.log_likelihood(frame({"wet": ["no"], "rainy": [True]}))
