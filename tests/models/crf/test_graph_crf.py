"""CRFs over any graph, which are random fields given their features."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_a_graph_crf_on_a_chain_is_the_linear_crf(tmp_path):
    rng = np.random.default_rng(9)
    y = [rng.integers(3, size=n).tolist() for n in rng.integers(1, 7, 30)]
    x = [[{"f": k + rng.normal(), f"a{rng.integers(4)}": 1} for k in own] for own in y]
    y[0][0] = None
    linear = ss.CRF.fit(ss.Sequences(x), ss.Sequences(y), transition_attributes=["a0"], tol=1e-12)
    graphs = [
        ss.FeatureGraph(own, list(itertools.pairwise(range(len(own)))), [{"a0": step.get("a0")} for step in own[1:]])
        for own in x
    ]
    ss.save(ss.GraphCRF.fit(graphs, y, tol=1e-12), tmp_path / "g.json")
    general = ss.load(tmp_path / "g.json")
    assert general.report.objective == approx(linear.report.objective, rel=1e-9)
    for graph, own, labels in zip(graphs, x, y, strict=True):
        assert_allclose(general.marginals(graph).array, linear.smooth(own), atol=1e-5)
        assert general.decode(graph).array.tolist() == linear.decode(own).states.tolist()
        assert general.log_likelihood(graph, labels) == approx(linear.log_likelihood(own, labels), abs=1e-4)


@pytest.mark.parametrize("method", ["likelihood", "pseudo"])
def test_an_undirected_graph_crf_learns_to_smooth(method):
    rng = np.random.default_rng(10)
    grid = ss.MRF.ising(np.zeros((5, 5)), 0.6)
    labels = grid.sample(60, seed=0).to_numpy()
    noisy = labels + 1.5 * rng.normal(size=labels.shape)
    graphs = [ss.FeatureGraph(each[:, None], grid.edges) for each in noisy]
    crf = ss.GraphCRF.fit(graphs[:40], labels[:40], directed=False, method=method)
    decoded = np.array([crf.decode(graph).array for graph in graphs[40:]])
    assert (decoded == labels[40:]).mean() > (np.sign(noisy[40:]) == labels[40:]).mean() + 0.08
    turned = ss.FeatureGraph(noisy[0][:, None], [edge[::-1] for edge in grid.edges])
    assert_allclose(crf.marginals(turned).array, crf.marginals(graphs[0]).array)
