"""Graphs and personalizations that are refused, with the advice that each gets."""

import polars as pl
import pytest

import sepset as ss

GRAPH = ss.LinkGraph(["a", "b"], ["b", "c"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.LinkGraph(["a"], ["b"], ["heavy"]), "weights must be numbers"),
        (lambda: ss.LinkGraph(["a"], ["b"], [1, 2]), "1 link and 2 weights"),
        (lambda: ss.LinkGraph(["a"], ["b", "c"]), "two lists of one length"),
        (lambda: ss.LinkGraph([], []), "no nodes"),
        (lambda: ss.LinkGraph(pl.DataFrame({"Source": [0, 1], "Target": [1, 0]})), "give its columns"),
        (lambda: ss.LinkGraph([(0, 1), (1, 0)]), "give sources and targets apart"),
        (lambda: ss.pagerank(GRAPH, personalization=[0.5, 0.5]), "or 3 weights"),
        (lambda: ss.pagerank(GRAPH, personalization=["a", "a"]), "names a node twice"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()
