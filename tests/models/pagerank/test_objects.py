"""Graphs, nodes and personalizations, as other libraries hold them."""

from datetime import date, datetime

import networkx as nx
import numpy as np
import polars as pl
import pytest
from graph_cases import links
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import sepset as ss

pd = pytest.importorskip("pandas")

PATH = ss.LinkGraph(["a", "b"], ["b", "c"])


def networkx_ranks(graph, **options):
    return list(nx.pagerank(graph, tol=1e-14, max_iter=1000, **options).values())


@pytest.mark.parametrize("directed", [False, True])
def test_igraph(directed):
    igraph = pytest.importorskip("igraph")
    graph = igraph.Graph(4, [(0, 1), (0, 1), (0, 2), (2, 1)], directed=directed)
    assert_allclose(ss.pagerank(graph).scores, graph.pagerank(), atol=1e-10)
    graph.vs["name"] = ["z", "y", "x", "w"]
    graph.es["weight"] = [1, 2, 7, 1]
    graph.es["cost"] = [5, 1, 1, 3]
    assert ss.pagerank(graph).nodes == ("z", "y", "x", "w")
    assert_allclose(ss.pagerank(graph).scores, graph.pagerank(weights="weight"), atol=1e-10)
    assert_allclose(ss.pagerank(graph, weight="cost").scores, graph.pagerank(weights="cost"), atol=1e-10)


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.MultiDiGraph, nx.MultiGraph])
@pytest.mark.parametrize("weight", ["weight", "cost", None])
def test_networkx_weights(kind, weight):
    graph = kind([(0, 1, {"weight": 5}), (0, 1, {"cost": 3}), (0, 2, {"cost": 0.5}), (2, 2, {}), (2, 0, {"weight": 2})])
    assert_allclose(ss.pagerank(graph, weight=weight).scores, networkx_ranks(graph, weight=weight), atol=1e-10)


@pytest.mark.parametrize(
    "nodes",
    [
        [(0, 0), (0, 1), (1, 1)],
        [frozenset("a"), frozenset("ab"), frozenset("c")],
        [date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 3)],
        [0.5, 1.5, 2.5],
        [1, "1", (1,)],
        [b"x", 2**70, -1],
    ],
    ids=["tuples", "sets", "dates", "floats", "mixed", "odd"],
)
def test_any_hashable_node(nodes):
    first, second, third = nodes
    sources = [first, first, second]
    targets = [second, third, third]
    for graph in ss.LinkGraph(sources, targets), nx.DiGraph(zip(sources, targets, strict=True)):
        ranks = ss.pagerank(graph)
        assert_allclose([ranks[node] for node in nodes], np.array([800, 1140, 2109]) / 4049, atol=1e-10)
        assert ranks.top(1)[0][0] == third
        assert ranks.to_frame("pandas")["node"][0] in (third, str(third))
        assert len(ranks.to_frame()) == len(ranks.to_frame("pyarrow")) == 3
        assert str(third) in str(ranks)
        for seed in third, [third], {third: 2}:
            assert ss.pagerank(graph, personalization=seed)[third] == approx(1)


def test_dates_in_columns():
    days = [datetime(2024, 1, day) for day in (1, 2, 3)]
    for column in pd.Series(days).astype("datetime64[ns]"), pl.Series(days), np.array(days, "datetime64[ns]"):
        graph = ss.LinkGraph(column[:2], column[1:])
        assert graph.nodes == tuple(days)
        assert graph.position(column[2]) == 2


def test_times_keep_their_zone():
    times = pd.Series(pd.date_range("2024-01-01", periods=3, tz="Europe/Paris"))
    assert ss.LinkGraph(times[:2], times[1:]).position(times[2]) == 2


def test_a_view_of_nodes_is_a_list_of_them():
    star = nx.star_graph(2)
    assert ss.LinkGraph(star).teleport(star[0]).tolist() == [0, 0.5, 0.5]


def test_a_chain_names_other_nodes_as_they_print():
    assert ss.LinkGraph([(0, 0)], [(0, 1)]).to_chain().states == ("(0, 0)", "(0, 1)")


@pytest.mark.parametrize(
    "given",
    [
        [0, 1.0],
        [False, True],
        np.array([False, True]),
        np.array([0, 1], np.float16),
        pl.Series([False, True]),
        pd.Series([True, False], index=[1, 0]),
        np.ma.array([9.0, 1.0], mask=[True, False]),
        {1},
    ],
    ids=range(8),
)
def test_weights_and_masks_are_not_lists_of_nodes(given):
    assert ss.pagerank(ss.LinkGraph([0], [1]), personalization=given).scores.tolist() == [0, 1]


def test_personalization_by_name():
    assert PATH.teleport(pd.Series({"c": 3, "a": 1})).tolist() == [0.25, 0, 0.75]
    assert PATH.teleport(pd.Series(["c", "a"])).tolist() == [0.5, 0, 0.5]
    assert PATH.teleport(np.array([200, 0, 200], np.uint8)).tolist() == [0.5, 0, 0.5]


def test_narrow_types_do_not_wrap():
    entries = np.array([200, 100, 100], np.uint8)
    matrix = sparse.coo_array((entries, ([0, 0, 0], [1, 1, 2])), (3, 3))
    assert ss.pagerank(matrix, orientation="rows")[1] == approx(0.425325, abs=1e-6)
    assert links(ss.LinkGraph([0, 0], [1, 1], entries[:2])) == {(0, 1): 300}
    assert links(ss.LinkGraph(np.array([-128], np.int8), np.array([127], np.int8))) == {(-128, 127): 1}


def test_boolean_and_masked_matrices():
    assert links(ss.LinkGraph(np.array([[False, True], [False, False]]))) == {(0, 1): 1}
    assert links(ss.LinkGraph(np.ma.masked_equal([[0, 2], [9, 0]], 9))) == {(0, 1): 2}


def test_labelled_input_is_aligned_by_name():
    frame = pd.DataFrame([[0, 3], [2, 0]], index=["b", "a"], columns=["b", "a"])
    expected = {("a", "b"): 2, ("b", "a"): 3}
    assert links(ss.LinkGraph(frame[["a", "b"]])) == expected
    assert links(ss.LinkGraph(frame, nodes=["c", "a", "b"])) == expected
    assert links(ss.LinkGraph({"a": {"b": 2}, "b": {"a": 3}})) == expected
    table = pd.DataFrame({"from": ["a", "b"], "to": ["b", "a"], "n": [2, 3]})
    assert links(ss.LinkGraph(table["from"], table["to"][::-1], table["n"][::-1])) == expected


def test_an_adjacency_frame_of_tuples():
    grid = nx.grid_2d_graph(2, 3)
    assert links(ss.LinkGraph(nx.to_pandas_adjacency(grid))) == links(ss.LinkGraph(grid))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.pagerank(nx.karate_club_graph(), weight="wieght"), "did you mean 'weight'"),
        (lambda: ss.pagerank(PATH, weight=None), "has its weights already"),
        (lambda: ss.LinkGraph([0], [1], weight=[2]), "weights="),
        (lambda: ss.LinkGraph([[0, 1]], [[1, 2]]), "hashable"),
        (lambda: ss.LinkGraph([0, 1], np.ma.array([1, 0], mask=[0, 1])), "index 1: one end of the link is blank"),
        (lambda: ss.LinkGraph([0], [1], np.ma.array([1.0], mask=[1])), "has no weight"),
        (lambda: ss.LinkGraph([0], [1], undirected=[True, False]), "a boolean for each of 1 link"),
        (lambda: ss.LinkGraph(pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"]), nodes="xy"), "unknown node 'a'"),
        (lambda: ss.LinkGraph(pd.crosstab(pd.Series([*"abca"]), pd.Series([*"abcd"]))), "square|columns"),
        (lambda: PATH.teleport(pd.Series([0.2, 0.3, 0.5])), "unknown node 0"),
        (lambda: PATH.teleport(pd.Series([1, 2], index=["a", "a"])), "twice"),
        (lambda: ss.pagerank("links.csv"), "read_edges"),
    ],
    ids=range(12),
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()
