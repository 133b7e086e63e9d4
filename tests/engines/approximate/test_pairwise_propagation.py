"""Belief propagation on lanes, against the plain algorithm in logs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import sepset as ss
from sepset.engines.approximate import batches, belief_propagation
from sepset.engines.approximate.local import log_constant, make_local_graph
from sepset.engines.approximate.pairwise_propagation import propagate_on_lanes


def assert_matches_the_plain_algorithm(field, damping=0.3):
    local = make_local_graph(field.factor_graph)
    order, is_tree = belief_propagation.breadth_first_order(local)
    plain = belief_propagation.propagate_beliefs(local, order, damping=damping, max_iter=200, tol=-1.0)
    found = field.marginals(method="bp", damping=damping, max_iter=200, tol=0)
    assert not is_tree and not found.exact
    assert_allclose(found.probabilities, plain.marginals, rtol=1e-8, atol=1e-300)
    assert found.log_partition == approx(plain.log_z + log_constant(field.factor_graph), rel=1e-10)


@pytest.mark.parametrize("form", ["potts", "strengths", "shared", "tables", "scaled", "zeros"])
@pytest.mark.parametrize("damping", [0.0, 0.3])
def test_on_random_graphs(form, damping):
    rng = np.random.default_rng(0)
    for _ in range(4):
        size, count = rng.integers([5, 2], [70, 7])
        edges = rng.integers(size, size=(2 * size, 2))
        unary = rng.normal(size=(size, count))
        unary[::5, -1] = -np.inf
        tables = rng.normal(size=(len(edges), count, count)) / 4
        strengths = rng.normal(size=len(edges)) / 2
        if form == "zeros":
            tables[::3, -1, :] = -np.inf
        table, strength = {
            "potts": (None, 0.3),
            "strengths": (None, strengths),
            "shared": (tables[0], None),
            "scaled": (tables[0], strengths),
        }.get(form, (tables, None))
        assert_matches_the_plain_algorithm(ss.MRF.pairwise(unary, edges, table, strength=strength), damping)


def test_on_factors_whose_variables_differ_in_their_states():
    rng = np.random.default_rng(1)
    counts = rng.integers(2, 5, 30)
    scopes = [rng.choice(30, rng.integers(1, 3), replace=False).tolist() for _ in range(120)]
    factors = [ss.Factor(scope, log_values=rng.normal(size=counts[scope]) / 3) for scope in scopes]
    assert_matches_the_plain_algorithm(ss.MRF(dict(enumerate(map(range, counts))), factors))


@pytest.mark.parametrize("strength", [900, -900, 720])
def test_unlikely_is_not_impossible(strength):
    """Two variables pull the middle one apart, each by more than a double can hold. The loop is elsewhere."""
    unary = np.zeros((6, 2))
    unary[0, 1] = unary[2, 0] = -2000
    edges = [(0, 1), (1, 2), (3, 4), (4, 5), (5, 3)]
    field = ss.MRF.pairwise(unary, edges, strength=[strength, strength + 1, 0, 0, 0])
    found = field.marginals(method="bp", max_iter=100, tol=0, damping=0)
    assert not found.exact and found[1][1] == approx(1 / (1 + np.exp(-1)))
    assert found.log_partition == approx(field.log_partition(), rel=1e-12)


def test_a_hub_may_have_thousands_of_edges():
    edges = [(0, leaf) for leaf in range(1, 3000)] + [(1, 2)]
    unary = np.random.default_rng(2).normal(size=(3000, 3))
    field = ss.MRF.pairwise(unary, edges, strength=[2.0] * 2999 + [0])
    found = field.marginals(method="bp", damping=0)
    assert_allclose(found.probabilities, field.marginals().probabilities, rtol=1e-8)


def test_evidence_gives_what_it_does_on_factors():
    rng = np.random.default_rng(3)
    grid = ss.MRF.potts(rng.normal(size=(5, 6, 3)), (rng.random((4, 6)), rng.random((5, 5))))
    known = {"evidence": {7: 2, 8: 0}, "likelihoods": {3: [0, 1, 2], 7: [1, 1, 5]}, "method": "bp", "tol": 1e-13}
    found = grid.marginals(**known)
    assert "factor_graph" not in vars(grid)
    on_factors = ss.MRF(dict(grid.variables), grid.factors).marginals(**known)
    assert_allclose(found.probabilities, on_factors.probabilities, atol=1e-11)
    assert found.log_partition == approx(on_factors.log_partition)


def test_evidence_that_cuts_every_loop_makes_it_exact():
    grid = ss.MRF.ising(np.eye(3), 0.5)
    assert not grid.marginals(evidence={4: 1}, method="bp").exact
    assert grid.marginals(evidence={4: 1, 0: 1}, method="bp").exact


def test_the_bits_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(batches, "_SLOTS_PER_TASK", 8)
    rng = np.random.default_rng(4)
    grid = ss.MRF.potts(rng.normal(size=(40, 31, 4)), (rng.random((39, 31)), rng.random((40, 30))))
    answers = []
    for threads in "1", "3":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        answers.append(grid.marginals(method="bp", max_iter=5))
    assert_array_equal(answers[0].probabilities, answers[1].probabilities)
    assert answers[0].log_partition == answers[1].log_partition
    assert_matches_the_plain_algorithm(grid)


def test_one_variable_with_many_states_is_left_to_the_plain_algorithm():
    from sepset.engines.approximate.pairwise import as_pairwise

    counts = [200, 2, 2, 2]
    factors = [ss.Factor([i, j], np.ones((counts[i], counts[j]))) for i, j in [(0, 1), (1, 2), (2, 3), (3, 1)]]
    field = ss.MRF(dict(enumerate(map(range, counts))), factors)
    assert propagate_on_lanes(as_pairwise(field.factor_graph), damping=0.0, max_iter=1, tol=0.0) is None
    assert field.log_partition(method="bp") == approx(np.log(1600))
