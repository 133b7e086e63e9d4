from fractions import Fraction

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import sepset as ss


def graph(*links, **options):
    return ss.LinkGraph(*zip(*links, strict=True), **options)


def test_the_four_pages(examples):
    pages = ss.read_edges(examples / "four-pages.txt")
    undamped = ss.pagerank(pages, damping=1)
    assert_allclose(undamped.scores, np.array([12, 4, 9, 6]) / 31)
    assert undamped.error_bound is None and undamped.residual < 1e-15
    ranks = ss.pagerank(pages)
    assert_allclose(ranks.scores, [0.368151, 0.141809, 0.287962, 0.202078], atol=5e-7)
    assert_allclose(pages.to_chain().stationary(), ranks.scores, atol=1e-10)
    assert ranks.top(2) == [(1, ranks[1]), (3, ranks[3])]
    by_columns = pages.link_matrix().T.toarray()
    with pytest.raises(ss.InputError, match="orientation"):
        ss.pagerank(by_columns)
    assert_allclose(ss.pagerank(by_columns, orientation="columns").scores, ranks.scores)


def test_p1_a_node_with_no_link_out():
    links = graph((0, 1), (0, 2), (1, 2))
    assert_allclose(ss.pagerank(links).scores, np.array([800, 1140, 2109]) / 4049, atol=1e-10)
    assert_allclose(ss.pagerank(links, 1).scores, np.array([2, 3, 6]) / 11)


def test_p2_a_cycle_near_damping_one():
    links = graph((0, 1), (1, 0), (2, 0))
    assert_allclose(ss.pagerank(links, 0.999).scores, [2998 / 5997, 2997001 / 5997000, 1 / 3000], atol=1e-10)
    assert ss.pagerank(links, 1).scores.tolist() == [0.5, 0.5, 0]


def test_p3_the_tolerance_does_not_grow_with_the_graph():
    ranks = ss.pagerank(ss.LinkGraph(range(4), range(1, 5), nodes=range(5000)))
    assert ranks[4] == approx(593381 / 801170841, abs=1e-10)


def test_p4_zeros_are_exact():
    scores = ss.pagerank(graph((0, 1), (1, 2), (3, 4), (4, 3)), personalization=[1]).scores
    assert_allclose(scores, [0, 20 / 37, 17 / 37, 0, 0], rtol=1e-9)


def test_p5_mistakes():
    with pytest.raises(ss.InputError, match="from 'a' to 'b' has weight -1"):
        graph(("a", "b", -1))
    with pytest.raises(ss.InputError, match="unknown node 'c'"):
        ss.pagerank(graph(("a", "b")), personalization={"c": 1})
    with pytest.raises(ss.InputError, match="2 closed classes"):
        ss.pagerank(graph((0, 0), (1, 1), (2, 0)), 1)
    with pytest.raises(ss.InputError, match="from 0 to 1"):
        ss.pagerank(graph((0, 1)), 85)
    with pytest.raises(ss.CannotSolve, match="raise tol"):
        ss.pagerank(graph((0, 1)), tol=1e-17)


@pytest.mark.parametrize("damping", [0, 0.3, 0.85, 0.999, 1 - 1e-9])
def test_the_bound_holds_against_exact_fractions(damping):
    rng, d = np.random.default_rng(0), Fraction(damping)
    for trial in range(40):
        size, count = int(rng.integers(1, 9)), int(rng.integers(0, 20))
        sources, targets = rng.integers(size, size=(2, count))
        weights = rng.integers(0, 4, count) if trial % 2 else np.ones(count, int)
        seeds, both_ways = rng.integers(0, 3, size) + (np.arange(size) == 0), trial % 3 == 0
        totals = np.zeros((size, size), int)
        np.add.at(totals, (sources, targets), weights)
        totals += (totals.T - np.diag(totals.diagonal())) * both_ways
        v, *rows = (
            np.array([Fraction(int(w), int(row.sum())) for w in row])
            for row in [seeds, *(r if r.any() else seeds for r in totals)]
        )
        true = exact.solve((exact.identity(size) - d * np.array(rows)).T, (1 - d) * v)
        links = ss.LinkGraph(sources, targets, weights, range(size), undirected=both_ways)
        for options in {"tol": 1e-3}, {"tol": 1e-10}, {"iterations": 3}:
            ranks = ss.pagerank(links, damping, seeds.astype(float), **options)
            error = sum(abs(Fraction(score) - value) for score, value in zip(ranks.scores, true, strict=True))
            assert error <= ranks.error_bound <= options.get("tol", 2)


def test_other_kinds_of_graph():
    nx = pytest.importorskip("networkx")
    club = nx.karate_club_graph()
    expected = list(nx.pagerank(club, tol=1e-14, max_iter=1000).values())
    for given in (
        club,
        nx.to_scipy_sparse_array(club),
        nx.to_pandas_adjacency(club),
        sparse.csc_matrix(nx.to_numpy_array(club)),
    ):
        assert_allclose(ss.pagerank(given).scores, expected, atol=1e-10)


@pytest.mark.parametrize("name", ["Wiki-Vote.txt.gz", "soc-Slashdot0902.txt.gz", "wikispeedia-links.tsv.gz"])
def test_real_graphs_agree_with_igraph(public, name):
    import gzip

    igraph = pytest.importorskip("igraph")
    lines = gzip.decompress(public(f"graphs/{name}").read_bytes()).decode().splitlines()
    peer = igraph.Graph.TupleList((line.split() for line in lines if line.strip() and line[0] != "#"), directed=True)
    ranks = ss.pagerank(ss.read_edges(public(f"graphs/{name}")))
    assert len(ranks.nodes) == peer.vcount()
    assert sum(abs(ranks[node] - score) for node, score in zip(peer.vs["name"], peer.pagerank(), strict=True)) < 1e-9


@pytest.mark.parametrize(
    ("given", "expected", "iterations"),
    [
        ("example-directed.e", "example-directed-PR", 2),
        ("pr-dir-input", "pr-dir-output", 14),
        ("pr-undir-input", "pr-undir-output", 26),
    ],
)
def test_ldbc_validation_cases(public, given, expected, iterations):
    path, (nodes, scores) = public(f"graphs/ldbc/{given}"), np.loadtxt(public(f"graphs/ldbc/{expected}")).T
    if given.endswith(".e"):
        links = ss.read_edges(path, weight="none")
    else:
        rows = [list(map(int, line.split())) for line in path.read_text().splitlines()]
        links = graph(*((row[0], target) for row in rows for target in row[1:]), nodes=nodes)
    ranks = ss.pagerank(links, iterations=iterations)
    assert_allclose([ranks[node] for node in nodes], scores, rtol=2e-6)


def test_a_self_loop_at_the_last_damping_under_one():
    for weight in np.random.default_rng(0).random(30):
        ranks = ss.pagerank(ss.LinkGraph([0, 1], [1, 1], [1, weight]), 1 - 2**-53)
        assert ranks.scores.tolist() == pytest.approx([2**-54, 1], rel=1e-9, abs=0)
