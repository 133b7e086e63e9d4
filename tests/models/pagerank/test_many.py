"""Many personalisations at once, against a dense solve."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path

import sepset as ss
from sepset.core.errors import InputError, TooLarge
from sepset.engines.graphs.components import strong_components
from sepset.models.pagerank import ranks

GRAPH = ss.LinkGraph(list("aabcd"), list("bccac"))
WEIGHTS = np.array([[1.0, 0, 0, 0], [0, 3, 0, 1]])


def exact(graph, jumps, damping):
    visits = np.linalg.solve(np.eye(len(graph.nodes)) - damping * graph.link_matrix().toarray().T, jumps.T).T
    return visits / visits.sum(axis=1, keepdims=True)


def random_graph(rng):
    size = int(rng.integers(1, 120))
    sources, targets = rng.integers(size, size=(2, int(size * rng.choice([0.5, 1.2, 2, 8]))))
    weights = rng.choice([0, 1e-9, 0.5, 7], len(sources)) if rng.random() < 0.5 else None
    return ss.LinkGraph(sources, targets, weights, range(size), undirected=bool(rng.random() < 0.2))


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_holds_and_zeros_are_exact(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng)
    size = len(graph.nodes)
    damping = rng.choice([0, 0.3, 0.85, 0.99])
    tol = rng.choice([1e-2, 1e-6, 1e-10])
    jumps = (rng.random((rng.integers(1, 50) + seed % 2 * 2 * size, size)) < 0.02) * rng.random(size)
    jumps[np.arange(len(jumps)), rng.integers(size, size=len(jumps))] = 1
    table = ss.pageranks(graph, jumps, damping, tol)
    assert (np.abs(table.scores - exact(graph, jumps, damping)).sum(axis=1) <= table.error_bounds).all()
    assert table.error_bound <= tol
    reached = (jumps > 0) @ np.isfinite(shortest_path((graph.link_matrix() > 0).astype(float)))
    assert not table.scores[~reached].any()
    assert table.scores.min() >= 0


@pytest.mark.parametrize("seed", range(10))
def test_components_are_scipys_and_in_order(seed):
    matrix = random_graph(np.random.default_rng(seed)).link_matrix()
    count, found = strong_components(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32))
    expected_count, expected = connected_components(matrix, connection="strong")
    assert count == expected_count == len(set(zip(found, expected, strict=True)))
    sources, targets = matrix.nonzero()
    assert (found[targets] <= found[sources]).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_small_graph_gets_what_mixing_gives(seed, monkeypatch):
    graph = random_graph(np.random.default_rng(seed))
    on_lanes = ss.pagerank(graph).scores
    monkeypatch.setattr(ranks, "_MOST_SMALL_WORK", 0)
    assert np.abs(ss.pagerank(graph).scores - on_lanes).sum() < 2e-10
    assert np.abs(ss.pageranks(graph, [None]).scores - on_lanes).sum() < 2e-10


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["a", {"b": 3, "d": 1}], (0, 1)),
        ([["a"], pd.Series({"d": 1, "b": 3})], (0, 1)),
        (iter([{"a"}, WEIGHTS[1]]), (0, 1)),
        ({"x": [True, False, False, False], "y": [0.0, 3, 0, 1]}, ("x", "y")),
        (WEIGHTS, (0, 1)),
        (WEIGHTS * [[1e-320], [5e307]], (0, 1)),
        (np.asfortranarray(WEIGHTS.astype(np.uint8)), (0, 1)),
        (np.ma.masked_equal(WEIGHTS, 0), (0, 1)),
        (sparse.csc_array(WEIGHTS), (0, 1)),
        (pd.DataFrame(WEIGHTS), (0, 1)),
        (pd.DataFrame({"d": [0, 1], "a": [1, 0], "b": [0, 3]}, ["x", "y"]), ("x", "y")),
        (pd.DataFrame({"x": [0, 1, 0], "y": [1, 0, 3]}, list("dab")), ("x", "y")),
        (pl.DataFrame({"d": [0, 1], "a": [1, 0], "b": [0, 3]}), (0, 1)),
        (pl.DataFrame({"node": list("dab"), "x": [0, 1, 0], "y": [1, 0, 3]}), ("x", "y")),
    ],
)
def test_every_form_means_the_same(given, names):
    table = ss.pageranks(GRAPH, given)
    assert table.names == names
    np.testing.assert_allclose(table.scores, exact(GRAPH, WEIGHTS, 0.85), atol=1e-10)


def test_the_result_is_indexed_printed_and_framed():
    table = pickle.loads(pickle.dumps(ss.pageranks(GRAPH, ["d", "b"])))
    assert table["b"]["c"] == table[1]["c"] == table[-1]["c"] == pytest.approx(ss.pagerank(GRAPH, 0.85, "b")["c"])
    assert [each["d"] > 0 for each in table] == [True, False]
    assert "for 2 personalizations" in str(table)
    assert table.to_frame().shape == (8, 4)
    assert table.to_frame(top=1).rows() == [(name, 1, *each.top(1)[0]) for name, each in table.items()]
    with pytest.raises(InputError, match="unknown personalization 0"):
        ss.pageranks(GRAPH, {5: "a", 7: "b"})[0]


@pytest.mark.parametrize("damping", [1 - 1e-9, 1])
def test_damping_near_one_is_as_for_one_personalisation(damping):
    table = ss.pageranks(GRAPH, WEIGHTS, damping)
    np.testing.assert_allclose(table.scores, [ss.pagerank(GRAPH, damping, row).scores for row in WEIGHTS])
    assert (table.error_bound is None) == (damping == 1)


def test_the_threads_change_no_bit(monkeypatch):
    graph = ss.LinkGraph(*np.random.default_rng(0).integers(2000, size=(2, 20_000)))
    found = set()
    for threads in "13":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        found.add(ss.pageranks(graph, range(100)).scores.tobytes())
    assert len(found) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a", "for just one, use pagerank"),
        ([], "no personalizations"),
        ({"a": 0.5, "b": 0.5}, "this is one personalization"),
        (["a", "z"], "in personalization 'z': unknown node 'z'"),
        (["a", []], "in personalization 1: .* not all 0"),
        (["a", ["b", "b"]], "in personalization 1: .* twice"),
        ({"x": {"a": -1, "b": 2}}, "in personalization 'x': .* none negative"),
        ({"x": {"a": np.nan}}, "in personalization 'x': .* finite"),
        (WEIGHTS * [[1], [np.nan]], "in personalization 1: .* finite"),
        (WEIGHTS.T, r"the shape is \(4, 2\)"),
        (pd.DataFrame({"a": [1], "z": [1]}), "unknown node 'z'"),
        (pd.DataFrame(WEIGHTS.T, list("abcd"), ["a", "b"]), "either may be"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        ss.pageranks(GRAPH, given)


def test_too_many_are_refused_before_any_is_read():
    with pytest.raises(TooLarge, match="fewer at a time"):
        ss.pageranks(GRAPH, range(10**12))
