"""Fields on the pixels of an image, and graph cuts on them."""

import itertools

import numpy as np
import pytest
from pytest import approx

import sepset as ss


@pytest.mark.parametrize(
    ("coupling", "log_z", "corner"),
    [(0.5, 7.987049041, 0.692375), (-0.5, 7.987049041, 0.692375), (70, 840.737487950, 0.645656)],
)
def test_f2_an_ising_grid(coupling, log_z, corner):
    grid = ss.MRF.ising([[0.5, 0, 0], [0, -0.2, 0], [0, 0, 0]], coupling)
    assert grid.log_partition() == approx(log_z, abs=1e-9)
    assert grid.marginals()[0, 0][1] == approx(corner, abs=1e-6) == grid.marginals().array[0, 0, 1]


def test_graph_cuts_match_the_junction_tree():
    rng = np.random.default_rng(4)
    for trial in range(60):
        pairwise = rng.normal(size=(2, 2))
        unary = rng.normal(size=(*rng.integers(1, 11, 2), 2)) * rng.choice([0.3, 2])
        pairwise[0, 0] += max(0, pairwise[0, 1] + pairwise[1, 0] - pairwise.trace()) + rng.random()
        if trial % 7 == 0:
            pairwise[0, 1] = -np.inf
        grid = ss.MRF.grid(np.round(unary) if trial % 3 else unary, pairwise)
        evidence = {0: 1} if trial % 2 else None
        found = grid.most_probable(evidence=evidence, method="graphcut")
        assert found.exact and found.array.shape == unary.shape[:2]
        assert (
            found.log_score
            == approx(grid.most_probable(evidence=evidence).log_score)
            == grid.factor_graph.log_scores(found.indices[None])[0]
        )
    with pytest.raises(ss.InputError, match="over 0 and 1 favours differing"):
        ss.MRF.ising(np.zeros((2, 2)), -1).most_probable(method="graphcut")


def test_no_expansion_improves_on_what_alpha_expansion_returns():
    rng = np.random.default_rng(5)
    for _ in range(10):
        grid = ss.MRF.potts(rng.normal(size=(3, 3, 4)), 0.8)
        found = grid.most_probable(method="expansion")
        moves = np.array(list(itertools.product([False, True], repeat=9)))
        assert found.converged and not found.exact
        assert max(
            grid.factor_graph.log_scores(np.where(moves, alpha, found.indices)).max() for alpha in range(4)
        ) == approx(found.log_score)


def test_the_horse_comes_back(public):
    from matplotlib.image import imread

    clean = imread(public("images/horse.png"))[:, :, 0] > 0.5
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < 0.2)
    grid = ss.MRF.potts(np.log(np.where(noisy[:, :, None] == [0, 1], 0.8, 0.2)), 1.0)
    assert (grid.most_probable(method="graphcut").array == clean).mean() > 0.99
    with pytest.raises(ss.TooLarge, match="graphcut"):
        grid.most_probable()


@pytest.mark.parametrize("query", ["marginals", "most_probable", "log_partition", "cost"])
@pytest.mark.parametrize("evidence", [None, {(row, 45): 1 for row in range(90)}])
def test_a_wide_grid_is_refused_before_anything_is_built(query, evidence):
    grid = ss.MRF.potts(np.zeros((90, 100, 2)), 1.0)
    with pytest.raises(ss.TooLarge, match=r"over 8,000 GB.*graphcut"):
        getattr(grid, query)(evidence=evidence)
    assert "factor_graph" not in vars(grid)


def test_a_wide_grid_that_evidence_cuts_into_strips_is_solved_exactly():
    grid = ss.MRF.potts(np.random.default_rng(0).normal(size=(45, 45, 2)), 0.7)
    evidence = {(row, column): 1 for row in range(3, 45, 4) for column in range(45)}
    by_a_cut = grid.most_probable(evidence=evidence, method="graphcut")
    assert grid.most_probable(evidence=evidence).log_score == pytest.approx(by_a_cut.log_score)


def test_a_finite_log_weight_that_is_too_large_is_refused_as_such():
    with pytest.raises(ss.InputError, match=r"holds -1e\+300 at \[0, 0, 1\]; a log weight must be within 1e\+100"):
        ss.MRF.potts([[[0, -1e300]]], 1.0)
