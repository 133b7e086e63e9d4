"""Edge lists and matrices, as people save them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import sepset as ss


def links(graph):
    entries = graph._links.matrix().tocoo()
    return {(graph.nodes[i], graph.nodes[j]): w for i, j, w in zip(entries.row, entries.col, entries.data, strict=True)}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# SNAP\r\n# From\tTo\r\n1\t2\r\n2\t3\r\n1\t2\r\n", {(1, 2): 2, (2, 3): 1}),
        ("% konect\n1 2\n# a remark\n\n2   3\n", {(1, 2): 1, (2, 3): 1}),
        ("# Undirected graph: g.txt\n1 2\n", {(1, 2): 1, (2, 1): 1}),
        ("ann,bo\nbo,cy\n", {("ann", "bo"): 1, ("bo", "cy"): 1}),
        ("ann bo\ncy di\n", {("ann", "bo"): 1, ("cy", "di"): 1}),
        ("Source,Target\nNew York,NA\n", {("New York", "NA"): 1}),
        ("to;from;count\na;b;1,5\nc;a;2\n", {("b", "a"): 1.5, ("a", "c"): 2}),
        (",source,target,year\n0,007,7,2001\n1,7,a,2002\n", {("007", "7"): 1, ("7", "a"): 1}),
        ("A -> B\nB -> C\n", {("A", "B"): 1, ("B", "C"): 1}),
        ("u,v\n1,2\n", {(1, 2): 1}),
        ("a b 2\nb c 0.5\n", {("a", "b"): 2, ("b", "c"): 0.5}),
    ],
)
def test_edge_lists(saved, text, expected):
    assert links(ss.read_edges(saved(text))) == expected


@pytest.mark.parametrize("ending", ["", "\n", "\n007\t7\n", "\n5\t-3\n"])
def test_the_fast_scan_agrees_with_the_table_reader(saved, tmp_path, ending, monkeypatch):
    monkeypatch.setattr("sepset.formats.edges._PART", 7000)
    pairs = np.random.default_rng(0).integers(5000, size=(15_000, 2))
    path = saved("# edges\n" + "\r\n".join(f"{a}\t{b}" for a, b in pairs) + ending)
    assert links(ss.read_edges(path)) == links(ss.read_edges(path, "1", "2"))
    pl.DataFrame(pairs, ["src", "dst"]).write_parquet(tmp_path / "e.parquet")
    assert links(ss.read_edges(tmp_path / "e.parquet")) == links(ss.LinkGraph(*pairs.T))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n2 3\n4\n3 1\n", "line 3 has 1 cell"),
        ("1\t2\n" * 40_000 + "1\t2\t3\n", "line 40001 has 3 cells"),
        ("from,to,weight\na,b,1\nb,c,-2\n", "line 3: the link from 'b' to 'c' has weight -2"),
        ("from,to\na,b\nb,\n", "line 3: one end of the link is blank"),
        ("page,link\na,b\n", "--header or --no-header"),
        ("1 2 1300000000\n2 3 1300000009\n", "times or weights"),
        ("0,1,1\n0,0,1\n1,0,0\n", "looks like a matrix"),
        (",a,b\na,0,1\nb,1,0\n", "looks like a matrix"),
    ],
    ids=range(8),
)
def test_a_bad_edge_list_is_named(saved, text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read_edges(saved(text))


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (",sun,rain\nsun,0.8,0.2\nrain,0,1\n", ("sun", "rain")),
        ("Weather\n\nfrom/to;rain;sun\nsun;0,2;0,8\nrain;1;\n", ("sun", "rain")),
        ("sun,rain\n80%,20%\n0%,100%\n", ("sun", "rain")),
        ("sun 4/5 1/5\nrain 0 1\n", ("sun", "rain")),
        ("    sun rain\nsun 0.8  0.2\nrain 0 1\n", ("sun", "rain")),
        (",,,\n,,sun,rain,Total\n,sun,0.8,0.2,1\n,rain,-,1,1\n", ("sun", "rain")),
        (",1,2\n1,0.8,0.2\n2,0,1\n", (1, 2)),
        ("1,2\n0.8,0.2\n0,1\n", (1, 2)),
        ("0.8,0.2\n0,1\n", (0, 1)),
        ("[[0.8, 0.2],\n [0, 1]]\n", (0, 1)),
    ],
)
def test_matrices(saved, text, states):
    chain = ss.load(saved(text))
    assert chain.states == states
    assert_allclose(chain.transitions, [[0.8, 0.2], [0, 1]])


def test_a_symmetric_matrix_keeps_its_first_row(saved):
    assert ss.load(saved("0,0.5,0.5\n0.5,0,0.5\n0.5,0.5,0\n")).states == (0, 1, 2)
    assert ss.load(saved("0,1,0\n1,0,0\n0,0,1\n")).states == (0, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.8,0.4\n0.2,0.6\n", "transposed"),
        ("a,b\n0.5,0.5\n1,0\n0,1\n", "3 rows of 2 numbers"),
        (",a,b\na,0.5,0.5\nc,1,0\n", "rows are named 'a', 'c'"),
        ("1,0,0\n0,1\n0,0,1\n1,0,0\n", "line 2 has 2 cells"),
        (",a,b\na,0.5,O.5\nb,1,0\n", "line 2: 'O.5' is not a number"),
    ],
)
def test_a_bad_matrix_is_named(saved, text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.load(saved(text))
