"""The minimum cut, against SciPy's maximum flow and PyMaxflow."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pytest import approx
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

import sepset as ss
from sepset.engines.graphs import maxflow


def least_cost(excess, tails, heads, capacities):
    """Return the cost of the cheapest cut, for whole numbers."""
    size = len(excess)
    nodes = np.arange(size)
    starts = np.concatenate([tails, heads, np.full(size, size), nodes])
    stops = np.concatenate([heads, tails, nodes, np.full(size, size + 1)])
    amounts = np.concatenate([capacities, capacities, np.maximum(excess, 0), np.maximum(-excess, 0)])
    graph = sparse.csr_array((amounts.astype(np.int32), (starts, stops)), (size + 2, size + 2))
    return maximum_flow(graph, size, size + 1).flow_value + np.minimum(excess, 0).sum()


@pytest.mark.parametrize("block_bits", [3, 15])
@pytest.mark.parametrize("threads", ["1", "3"])
def test_blocks_and_guesses_change_no_cut(block_bits, threads, monkeypatch):
    monkeypatch.setattr(maxflow, "_BLOCK_BITS", block_bits)
    monkeypatch.setenv("SEPSET_THREADS", threads)
    rng = np.random.default_rng(0)
    for _ in range(15):
        size = int(rng.integers(20, 1500))
        tails = rng.integers(size, size=3 * size).astype(np.uint32)
        heads = ((tails + rng.integers(1, rng.choice([3, 9, 19]), len(tails))) % size).astype(np.uint32)
        network = maxflow.FlowNetwork(size, tails, heads)
        flows = np.zeros(len(tails))
        for most in 3, 12, 6:
            excess = rng.integers(-9, 10, size).astype(float)
            capacities = rng.integers(most, size=len(tails)).astype(float)
            is_on = network.minimum_cut(excess, capacities)
            cost = excess[is_on].sum() + capacities[is_on[tails] != is_on[heads]].sum()
            assert cost == least_cost(excess, tails, heads, capacities)
            assert_array_equal(network.minimum_cut(excess, capacities, flows), is_on)


@pytest.mark.parametrize("strength", [0.5, 8])
def test_a_strength_for_each_edge_gives_pymaxflows_labels(strength):
    peer = pytest.importorskip("maxflow")
    rng = np.random.default_rng(1)
    rows, columns = np.indices((300, 400))
    image = (np.hypot(rows - 140, columns - 220) < 110) + rng.normal(0, 0.6, rows.shape)
    costs = (image[:, :, None] - [0, 1]) ** 2
    down, right = (strength * np.exp(-(np.diff(image, axis=axis) ** 2)) for axis in (0, 1))
    best = ss.MRF.potts(-costs, (down, right)).most_probable(method="graphcut")

    graph = peer.Graph[float]()
    nodes = graph.add_grid_nodes(image.shape)
    graph.add_edges(nodes[:-1].ravel(), nodes[1:].ravel(), down.ravel(), down.ravel())
    graph.add_edges(nodes[:, :-1].ravel(), nodes[:, 1:].ravel(), right.ravel(), right.ravel())
    graph.add_grid_tedges(nodes, costs[:, :, 1], costs[:, :, 0])
    assert best.log_score == approx(-graph.maxflow(), rel=1e-11)
    assert_array_equal(best.array, graph.get_grid_segments(nodes))


@pytest.mark.parametrize("most", [2, 8, 200])
def test_of_cuts_that_tie_the_one_with_fewest_nodes_is_given(most):
    rng = np.random.default_rng(most)
    sides = (np.arange(2**10)[:, None] >> np.arange(10) & 1).astype(bool)
    for _ in range(60):
        tails = rng.integers(10, size=20).astype(np.uint32)
        heads = ((tails + rng.integers(1, 10, 20)) % 10).astype(np.uint32)
        excess = rng.integers(-3, 4, 10).astype(float)
        capacities = rng.integers(most, size=20).astype(float)
        costs = sides @ excess + (sides[:, tails] != sides[:, heads]) @ capacities
        fewest = sides[costs == costs.min()].all(axis=0)
        assert_array_equal(maxflow.FlowNetwork(10, tails, heads).minimum_cut(excess, capacities), fewest)


@pytest.mark.parametrize("penalty", [1e6, 1e12, np.inf])
def test_a_huge_penalty_on_some_pairs_drowns_no_small_score(penalty):
    rng = np.random.default_rng(0)
    labels = np.arange(2**8)[:, None] >> np.arange(8) & 1
    edges = np.column_stack([np.arange(8), (np.arange(8) + 3) % 8])
    for _ in range(30):
        log_unary = rng.normal(size=(8, 2))
        tables = np.tile([[0, -0.4], [-0.4, 0]], (8, 1, 1))
        tables[rng.random(8) < 0.5, 0, 1] = -penalty
        scores = log_unary[np.arange(8), labels].sum(axis=1)
        scores += tables[np.arange(8), labels[:, edges[:, 0]], labels[:, edges[:, 1]]].sum(axis=1)
        best = ss.MRF.pairwise(log_unary, edges, tables).most_probable(method="graphcut")
        assert best.log_score == approx(scores.max(), abs=1e-3)
