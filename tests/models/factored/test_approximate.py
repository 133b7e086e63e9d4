"""The approximate methods, against enumeration and the junction tree."""

import contextlib
import itertools

import numpy as np
import pytest
from factor_cases import binary, log_joint, marginals_of, possible_fields, random_network, summed
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_belief_propagation_is_exact_on_trees():
    for field, evidence, logs in possible_fields(1, 60, tree=True, spread=3):
        post = field.marginals(evidence=evidence, method="bp")
        assert post.exact and post.log_partition == approx(summed(logs, []))
        assert_allclose(post.probabilities, marginals_of(logs), atol=1e-12)


def test_loopy_methods_are_close_on_a_weak_grid_and_say_how_they_ended():
    grid = ss.MRF.ising(np.random.default_rng(2).normal(size=(5, 5)) / 2, 0.15)
    truth = grid.marginals()
    for method, error in ("bp", 0.003), ("meanfield", 0.05), ("gibbs", 0.01):
        post = grid.marginals(method=method)
        assert post.converged and not post.exact and "Approximate" in str(post)
        assert_allclose(post.probabilities, truth.probabilities, atol=error)
    assert grid.log_partition(method="bp") == approx(truth.log_partition, abs=0.02)
    assert not grid.marginals(method="bp", max_iter=2).converged
    assert not ss.MRF.ising(np.zeros((4, 4)), 3.0).marginals(method="gibbs", chains=8).converged
    with pytest.raises(ss.InputError, match="no option 'damping'"):
        grid.marginals(method="gibbs", damping=0.5)


def test_bounds_hold():
    loose = 0
    for field, evidence, logs in possible_fields(3, 60):
        log_z = float(summed(logs, []))
        upper = field.log_partition(evidence, method="minibucket", table_cells=6)
        lower = field.log_partition(evidence, method="meanfield")
        assert -np.inf < lower <= log_z + 1e-9 <= upper + 2e-9
        assert field.log_partition(evidence, method="minibucket") == approx(log_z)
        loose += upper > log_z + 1e-6
        assert upper == approx(log_z) or not upper.exact
        for method, options in (
            ("mplp", {}),
            ("minibucket", {"table_cells": 6}),
            ("search", {}),
            ("search", {"moves": 5, "max_memory": 1}),
        ):
            try:
                best = field.most_probable(evidence=evidence, method=method, **options)
            except ss.CannotSolve:
                assert method != "search"
                continue
            assert best.log_score == approx(logs[tuple(best.indices)])
            assert best.log_score - 1e-9 <= logs.max() <= best.diagnostics["bound"] + 1e-9
            assert best.log_score == approx(logs.max()) or not (best.exact or method == "search")
    assert loose > 5


@pytest.mark.parametrize("zeros", [0, 0.15])
def test_a_beam_of_any_width_keeps_a_true_bound_and_a_wide_one_closes_it(zeros):
    rng = np.random.default_rng(5)
    proved = dict.fromkeys([2, 9, 81], 0)
    pairs = list(itertools.combinations(range(7), 2))
    for _ in range(15):
        tables = np.where(rng.random((21, 3, 3)) < zeros, 0, np.exp(rng.normal(size=(21, 3, 3))))
        tables[:, 0, 0] = 0.5  # One assignment is always possible.
        field = ss.MRF(dict.fromkeys(range(7), range(3)), list(map(ss.Factor, pairs, tables)))
        best = field.most_probable().log_score
        for cells in proved:
            with contextlib.suppress(ss.CannotSolve):
                found = field.most_probable(method="minibucket", table_cells=cells)
                assert found.log_score - 1e-9 <= best <= found.diagnostics["bound"] + 1e-9
                assert found.log_score == approx(best) or not found.exact
                proved[cells] += found.exact
    assert proved[2] < proved[81] == 15


def test_sampling_methods_on_networks():
    net = random_network(np.random.default_rng(6), 7, zeros=0)
    known = {"evidence": {6: 0}, "do": {1: 0}}
    logs = log_joint(net, **known)
    order = np.argsort(list(net.variables))
    for method in ("gibbs", "weighting"):
        post = net.marginals(method=method, **known)
        assert post.converged
        assert_allclose(
            np.concatenate([post.vector(net.variables.names[v]) for v in order]), marginals_of(logs), atol=0.02
        )
    assert net.log_evidence(method="weighting", **known) == approx(summed(logs, []), abs=0.02)
    assert net.to_mrf().log_partition({6: 0}) == approx(net.log_evidence({6: 0}))
    draws = net.gibbs(3000, 0, thin=2, **known)
    assert (draws.to_frame()["0"] == 0).mean() == approx(draws[0][0], abs=0.04)


def test_zeros_that_trap_a_chain_are_reported():
    net = ss.BayesNet([binary("a", 0.001), binary("b", 0.001), binary("either", [0, 1, 1, 1], "ab")])
    post = net.marginals(method="gibbs")
    assert not post.converged and "'a', 'b', 'either'" in post.diagnostics["not_mixing"]
    assert net.marginals(evidence={"either": 0}, method="gibbs").converged


def test_chains_do_not_agree_on_one_of_two_mirrored_modes():
    for seed, coupling in itertools.product(range(8), (1.0, -1.0)):
        assert not ss.MRF.ising(np.zeros((8, 8)), coupling).marginals(method="gibbs", samples=300, seed=seed).converged


def test_an_option_is_refused_by_a_method_that_lacks_it(sepset):
    field = ss.MRF.ising(np.zeros((2, 2)), 0.1)
    with pytest.raises(ss.InputError, match="the exact method has no option 'max_iter'"):
        field.marginals(max_iter=5)
    with pytest.raises(ss.InputError, match="'bp' has no option 'seed'"):
        field.marginals(method="bp", seed=None)
    ss.save(field, "field.json")
    sepset("query field.json --moves 3").refused("the exact method has no option 'moves'")
    sepset("query field.json --method bp --moves 3").refused("'bp' has no option 'moves'")
    sepset("query field.json --best --method mplp --damping 0.5").refused("'mplp' has no option 'damping'")
    sepset("query field.json --log-z --method bp --moves 3").refused("'bp' has no option 'moves'")
