"""Fields from arrays, with a table or a strength for each edge, against enumeration."""

import gc
import itertools
import json
import os
import pickle
import subprocess
import sys
import weakref

import networkx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse
from scipy.special import logsumexp

import sepset as ss

FORMS = ["shared", "tables", "potts", "scaled", "scaled tables"]
UNARY = np.zeros((3, 2))
IMAGE = np.zeros((2, 3, 2))
FLAT = np.zeros((2, 2))
HARD = np.array([[0, -np.inf], [0, 0]])


def arguments(rng, form, edge_shape, count):
    """Return `log_pairwise` and `strength` for edges in an array of this shape, and each edge's whole table."""
    tables = rng.normal(size=(*edge_shape, count, count))
    tables[..., 0, -1] = np.where(rng.random(edge_shape) < 0.2, -np.inf, tables[..., 0, -1])
    shared = np.arange(count * count).reshape(count, count) % 4 / 3
    strength = rng.uniform(0.1, 1, edge_shape)
    table, strength, whole = {
        "shared": (shared, None, shared),
        "tables": (tables, None, tables),
        "potts": (None, strength - 0.3, (strength - 0.3)[..., None, None] * (np.eye(count) - 1)),
        "scaled": (shared, strength, strength[..., None, None] * shared),
        "scaled tables": (tables, strength, strength[..., None, None] * tables),
    }[form]
    return table, strength, np.broadcast_to(whole, tables.shape)


def enumerated(unary, edges, tables):
    """Return the log weight of every assignment, with an axis for each variable."""
    size, count = unary.shape
    states = np.indices([count] * size)
    logs = sum(unary[variable][states[variable]] for variable in range(size))
    return logs + sum(table[states[i], states[j]] for (i, j), table in zip(edges, tables, strict=True))


def on_a_graph(rng, form):
    """Its edges are drawn freely, so some are repeated and some are self-loops."""
    unary = rng.normal(size=(rng.integers(1, 7), rng.integers(2, 4)))
    edges = rng.integers(len(unary), size=(rng.integers(0, 10), 2))
    table, strength, whole = arguments(rng, form, (len(edges),), unary.shape[1])
    return ss.MRF.pairwise(unary, edges, table, strength=strength), enumerated(unary, edges, whole)


def on_a_grid(rng, form):
    height, width, count = rng.integers([1, 1, 2], 4)
    unary = rng.normal(size=(height, width, count))
    down = arguments(rng, form, (height - 1, width), count)
    right = arguments(rng, form, (height, width - 1), count)
    table = (down[0], right[0]) if "tables" in form else down[0]
    strength = None if down[1] is None else (down[1], right[1])
    grid = ss.MRF.potts(unary, strength) if form == "potts" else ss.MRF.grid(unary, table, strength=strength)
    edges = [(row * width + column, (row + 1) * width + column) for row, column in np.ndindex(height - 1, width)]
    edges += [(row * width + column, row * width + column + 1) for row, column in np.ndindex(height, width - 1)]
    whole = [*down[2].reshape(-1, count, count), *right[2].reshape(-1, count, count)]
    return grid, enumerated(unary.reshape(-1, count), edges, whole)


def marginals_of(logs):
    joint = np.exp(logs - logsumexp(logs))
    return np.concatenate([np.moveaxis(joint, axis, 0).reshape(len(joint), -1).sum(1) for axis in range(logs.ndim)])


@pytest.mark.parametrize("make", [on_a_graph, on_a_grid])
@pytest.mark.parametrize("form", FORMS)
def test_every_method_agrees_with_enumeration(make, form):
    rng = np.random.default_rng(FORMS.index(form))
    for _ in range(8):
        field, logs = make(rng, form)
        assert field.log_partition() == approx(logsumexp(logs))
        last = logs.ndim - 1
        weights = rng.uniform(0.1, 1, len(logs))
        known = {"evidence": {last: 1}, "likelihoods": {0: weights}}
        logs = logs + np.log(weights).reshape(-1, *[1] * last) + np.where(np.arange(len(logs)) == 1, 0, -np.inf)
        truth = marginals_of(logs)
        assert_allclose(field.marginals(**known).probabilities, truth, atol=1e-12)
        assert_allclose(field.marginals(method="gibbs", **known).probabilities, truth, atol=0.08)
        beliefs = field.marginals(method="bp", **known)
        assert_allclose(beliefs.probabilities, truth, atol=1e-9 if beliefs.exact else 0.3)
        assert field.log_partition(method="meanfield", **known) <= logsumexp(logs) + 1e-9
        assert field.log_partition(method="minibucket", **known) == approx(logsumexp(logs))
        for method in "exact", "search", "mplp", "expansion":
            best = field.most_probable(method=method, **known)
            assert best.log_score == approx(logs[tuple(best.indices)])
            assert best.log_score == approx(logs.max()) or not best.exact
        drawn = field.sample(20, 0, **known).to_numpy()
        assert (logs[tuple(drawn.T)] > -np.inf).all()


@pytest.mark.parametrize("make", [on_a_graph, on_a_grid])
@pytest.mark.parametrize("form", FORMS)
def test_it_comes_back_from_every_kind_of_file(make, form, tmp_path):
    rng = np.random.default_rng(7)
    for _ in range(12):
        field, logs = make(rng, form)
        for suffix in "json", "uai":
            ss.save(field, tmp_path / f"field.{suffix}")
            loaded = ss.load(tmp_path / f"field.{suffix}")
            assert_allclose(loaded.marginals().probabilities, marginals_of(logs), atol=1e-12)
            assert loaded.log_partition() == approx(logsumexp(logs))
            assert loaded.edges == field.edges
        assert repr(ss.load(tmp_path / "field.json")) == repr(pickle.loads(pickle.dumps(field))) == repr(field)
        assert "Markov random field" in str(field)


def test_a_file_typed_by_hand(tmp_path):
    path = tmp_path / "pairs.toml"
    path.write_text('kind = "mrf"\n[pairwise]\nlog_unary = [[0, 1], [0, "-inf"]]\nedges = [[0, 1]]\nstrength = 2\n')
    assert ss.load(path).log_partition() == approx(np.log(1 + np.exp(-1)))
    path.write_text('kind = "mrf"\n[grid]\nlog_unary = [[[0, 0], [0, 0]]]\nstrength = {down = 9, right = [[2]]}\n')
    assert ss.load(path).log_partition() == approx(np.log(2 + 2 * np.exp(-2)))


def test_each_direction_may_have_one_value():
    field = np.random.default_rng(0).normal(size=(3, 4))
    spins = np.array([[1, -1], [-1, 1]])
    by_edge = ss.MRF.ising(field, (np.full((2, 4), 0.3), np.full((3, 3), -0.6)))
    by_tables = ss.MRF.grid(by_edge.log_unary, ((0.3 * spins).tolist(), -0.6 * spins))
    assert ss.MRF.ising(field, (0.3, -0.6)).log_partition() == approx(by_edge.log_partition())
    assert by_tables.log_partition() == approx(by_edge.log_partition())
    assert_array_equal(by_edge.strength[1], np.full((3, 3), -0.6))
    assert by_tables.log_pairwise[0].shape == (2, 4, 2, 2)


def test_the_arrays_are_copied_and_cannot_be_changed():
    unary, edges, strength = UNARY.copy(), np.array([[0, 1], [1, 2]], np.uint32), np.ones(2)
    field = ss.MRF.pairwise(unary, edges, strength=strength)
    unary[0], edges[0], strength[0] = 5, 2, 9
    assert field.log_partition() == approx(np.log(2 * (1 + np.exp(-1)) ** 2))
    for array in field.log_unary, field.log_pairwise, field.strength, field.weights.tails:
        assert not array.flags.writeable


def test_edges_and_labels_in_other_forms():
    pairs = [(0, 1), (1, 2)]
    for edges in pairs, iter(pairs), np.array(pairs, float), pd.DataFrame(pairs), networkx.path_graph(3).edges:
        assert ss.MRF.pairwise(UNARY, edges, FLAT).edges == tuple(pairs)
    frame = pd.DataFrame({"no": [0, 0, 0], "yes": [2, 0, 1]}, index=[2, 0, 1])
    table = pd.DataFrame([[1, 2], [3, 4]], index=["yes", "no"], columns=["yes", "no"])
    field = ss.MRF.pairwise(frame, pairs, table)
    assert field.log_unary[:, 1].tolist() == [0, 1, 2] and field.log_pairwise.tolist() == [[4, 3], [2, 1]]
    assert list(field.marginals()[0]) == ["no", "yes"]


def test_the_graph_has_each_edge_once():
    field = ss.MRF.pairwise(np.zeros((5, 2)), [(1, 0), (0, 1), (2, 2), (3, 1), (0, 3), (3, 4)], strength=1)
    assert field.edges == ((0, 1), (0, 3), (1, 3), (3, 4))
    assert field.maximal_cliques() == [(0, 1, 3), (2,), (3, 4)]
    assert field.markov_blanket(3) == (0, 1, 4) and field.open_path(1, 4) == (1, 3, 4) and field.separated(0, 4, 3)


def test_a_large_field_prints_its_edges_in_brief():
    ring = [(variable, (variable + 1) % 20) for variable in range(20)]
    field = ss.MRF.pairwise(np.zeros((20, 2)), ring, strength=np.arange(20))
    assert repr(field) == "<MRF: 20 variables with 2 states, 20 edges>"
    assert "from 0 to 19" in " ".join(str(field).split())
    assert "a table of its own" in str(ss.MRF.grid(IMAGE, (FLAT, FLAT)))


def test_impossible_evidence_is_named():
    triangle = ss.MRF.pairwise(UNARY, [(0, 1), (1, 2), (2, 0)], HARD)
    for query, method in (triangle.marginals, "bp"), (triangle.most_probable, "graphcut"):
        with pytest.raises(ss.ImpossibleEvidence, match="0=0, 1=1"):
            query(evidence={0: 0, 1: 1}, method=method)
    ruled_out = ss.MRF.potts(np.broadcast_to([0, -np.inf], (3, 3, 2)), 1)
    for query, method in (ruled_out.marginals, "bp"), (ruled_out.most_probable, "graphcut"):
        with pytest.raises(ss.ImpossibleEvidence):
            query(evidence={0: 1}, method=method)


def test_an_edge_to_an_observed_variable_need_not_be_submodular():
    field = ss.MRF.pairwise([[0, 1], [0, 0.5], [0, 0]], [(0, 1), (1, 2)], strength=[1, -3])
    with pytest.raises(ss.InputError, match="over 1 and 2 favours differing"):
        field.most_probable(method="graphcut")
    assert field.most_probable(evidence={2: 1}, method="graphcut").array.tolist() == [0, 0, 1]


@pytest.mark.parametrize("form", ["potts", "scaled"])
def test_no_expansion_improves_on_the_result(form):
    rng = np.random.default_rng(3)
    moves = np.array(list(itertools.product([False, True], repeat=8)))
    distances = -abs(np.arange(4) - np.arange(4)[:, None]) / 2
    for _ in range(20):
        unary = np.where(rng.random((8, 4)) < [0, 0.1, 0.1, 0.1], -np.inf, rng.normal(size=(8, 4)))
        table = distances if form == "scaled" else None
        field = ss.MRF.pairwise(unary, rng.integers(8, size=(14, 2)), table, strength=rng.random(14))
        found = field.most_probable(method="expansion")
        scores = [field.factor_graph.log_scores(np.where(moves, alpha, found.indices)).max() for alpha in range(4)]
        assert found.converged and max(scores) == approx(found.log_score)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ss.MRF.pairwise(IMAGE, [], FLAT), r"variables x states, but its shape is \(2, 3, 2\)"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)]), "give log_pairwise, or a strength"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1), (1, 3)], FLAT), r"edge 1 is \[1, 3\].* from 0 to 2"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, -1)], FLAT), r"edge 0 is \[0, -1\]"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 2**32)], FLAT), "edge 0 is"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1.5)], FLAT), "edge 0 is"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, np.nan)], FLAT), "edge 0 is"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, None)], FLAT), "edge 0 is"),
        (lambda: ss.MRF.pairwise(UNARY, [("a", "b")], FLAT), "edges must be numbers"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1), (2,)], FLAT), "rows of equal length"),
        (lambda: ss.MRF.pairwise(UNARY, np.eye(2, dtype=bool), FLAT), "not bool"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1, 0), (1, 2, 2)], FLAT), "transpose"),
        (lambda: ss.MRF.pairwise(UNARY, sparse.eye_array(3), FLAT), "sparse matrix"),
        (lambda: ss.MRF.pairwise(UNARY, {(0, 1): 2.0}, FLAT), "values would be lost"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], [FLAT, FLAT]), r"one for each edge, \(1, 2, 2\)"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], FLAT + np.nan), "log_pairwise holds nan"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)] * 2, [FLAT, FLAT - np.inf]), "all zeros at edge 1"),
        (lambda: ss.MRF.pairwise(UNARY, [(1, 1)], [[-np.inf, 0], [0, -np.inf]]), "itself, is all zeros at variable 1"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], strength=[1, 2]), r"one for each edge, \(1,\)"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], HARD, strength=0), "must be above 0"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], strength=[1e200]), "too large"),
        (lambda: ss.MRF.pairwise(pd.DataFrame(UNARY, index=list("abc")), [], FLAT), "the rows of log_unary"),
        (lambda: ss.MRF.pairwise(UNARY, [(0, 1)], [pd.DataFrame(FLAT, [1, 0], [1, 0])]), "give the bare numbers"),
        (lambda: ss.MRF.potts(IMAGE, (np.ones((2, 2)), np.ones((1, 3)))), r"\(1, 3\) and \(2, 2\).* down is \(2, 2\)"),
        (lambda: ss.MRF.potts(IMAGE, np.ones((2, 3))), r"\(down, right\).* its shape is \(2, 3\)"),
        (lambda: ss.MRF.potts(IMAGE, (1, [[1, 1], [np.inf, 1]])), r"strength \(right\)\[1, 0\] is inf"),
        (lambda: ss.MRF.potts(IMAGE, None), "strength is None"),
        (lambda: ss.MRF.ising(FLAT, (1, [1, 2])), "coupling must be one number"),
        (lambda: ss.MRF.grid(IMAGE, (FLAT, np.zeros((2, 3, 2, 2)))), r"right is \(2, 3, 2, 2\)"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()


@pytest.mark.parametrize("method", ["bp", "graphcut", "expansion"])
def test_a_small_command_compiles_nothing_and_agrees(method, tmp_path):
    rng = np.random.default_rng(0)
    edges = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (4, 2)]
    field = ss.MRF.pairwise(rng.normal(size=(5, 2)), edges, HARD + np.eye(2), strength=rng.uniform(0.1, 0.3, 6))
    ss.save(field, tmp_path / "field.json")
    command = [sys.executable, "-m", "sepset", "query", "field.json", "--json", "--method", method]
    if method != "bp":
        command.append("--best")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert not list(tmp_path.rglob("*.nbc"))
    if method == "bp":
        assert json.loads(run.stdout)["log_partition"] == approx(field.log_partition(method="bp"))
    else:
        assert json.loads(run.stdout)["log_score"] == approx(field.most_probable(method=method).log_score)


def test_its_arrays_are_freed_without_the_garbage_collector():
    grid = ss.MRF.potts(IMAGE, (1, 2))
    grid.most_probable(method="graphcut"), grid.marginals(method="bp"), grid.factors[0]
    gc.collect()  # A first call leaves the compiler's own cycles.
    grid.most_probable(method="graphcut"), grid.marginals(method="bp")
    alive = weakref.ref(grid)
    del grid
    assert alive() is None
