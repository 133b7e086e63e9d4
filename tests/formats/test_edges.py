"""Edge lists, as people save them."""

import numpy as np
import polars as pl
import pytest

import sepset as ss


def links(graph):
    entries = graph.inlinks.matrix().tocoo()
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
    monkeypatch.setattr("sepset.formats.integer_edges._BYTES_PER_TASK", 7000)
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


@pytest.mark.parametrize("text", ["a <-> b\nb <-> c\n", "a<->b\nb<->c\n"])
def test_a_two_headed_arrow_is_no_part_of_a_name(tmp_path, text):
    path = tmp_path / "links.txt"
    path.write_text(text)
    with pytest.raises(ss.InputError, match="only joins the names"):
        ss.read_edges(path)
    graph = ss.read_edges(path, source="1", target="3", undirected=True)
    assert graph.nodes == ("a", "b", "c")
