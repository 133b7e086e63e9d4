"""Edge lists, as people save them."""

import numpy as np
import polars as pl
import pytest
from graph_cases import both_ways, links

import sepset as ss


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
    monkeypatch.setattr("sepset.formats.graphs.integer_pairs._BYTES_PER_TASK", 7000)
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
        ("x y 2\nb c\nc a\n", "line 1 has 3 cells"),
        ('"Heroes\tb\nb\tc\nc\ta"\nc\tb\n', "line 1: a quote is opened"),
        ("5,x,y\n2,y,z\n7,z,x\n", "--weight 1"),
        ("3 3 2\n1 2 1\n2 3 1\n", "3 nodes and 2 links"),
        ("a b heavy\nb c 1\nc a 2\n", "--header or --no-header"),
    ],
    ids=range(13),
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


def ones(*pairs):
    """Links of weight 1, from pairs of nodes. Two one-letter nodes may be written as one word."""
    return {tuple(pair): 1 for pair in pairs}


RING = ones("ab", "bc", "ca")
NUMBERED_RING = ones((1, 2), (2, 3), (3, 1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v1 v2\nv2 v3\nv3 v1\nv3 v4\nv4 v1\n", ones(*[(f"v{a}", f"v{b}") for a, b in ("12", "23", "31", "34", "41")])),
        ("root 1\n1 2\n2 3\n3 1\n3 4\n4 root\n", ones(("root", "1"), "12", "23", "31", "34", ("4", "root"))),
        ("root,1\n2,3\n", ones(("root", "1"), "23")),
        ("from,to\nto,x\nx,from\n", ones(("from", "to"), ("to", "x"), ("x", "from"))),
        ("start end\nstart a\na end\n", ones(("start", "end"), ("start", "a"), ("a", "end"))),
        ("node1,node2\nnode3,node4\n", ones(("node1", "node2"), ("node3", "node4"))),
        ("a,b\nc,d\na,b\n", {("a", "b"): 2, ("c", "d"): 1}),
        ("a,b\n", ones("ab")),
        ("a,b,1\nc,d,2\n", {("a", "b"): 1, ("c", "d"): 2}),
        ("hub,top\n" + "1,2\n" * 300 + "2,hub\n", {("hub", "top"): 1, ("1", "2"): 300, ("2", "hub"): 1}),
        ("#ai #ml\n#ml data\n", ones(("#ai", "#ml"), ("#ml", "data"))),
        ("%C3%A9\tb\nb\tc\n", ones(("%C3%A9", "b"), "bc")),
    ],
    ids=range(12),
)
def test_a_first_line_that_may_be_a_link_is_never_lost(saved, text, expected):
    assert links(ss.read_edges(saved(text, "links.txt"))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gene1,gene2\na,b\nb,c\nc,a\n", RING),
        ("a,b,weight\na,b,1\nb,c,1\nc,a,1\n", RING),
        ("0,1\na,b\nb,c\nc,a\n", RING),
        ("甲,乙\n1,2\n2,3\n3,1\n", NUMBERED_RING),
        ("My links\n\nExported,2024-01-02\nsource,target\na,b\nb,c\nc,a\n", RING),
        ("The links of the site\n1 2\n2 3\n3 1\n", NUMBERED_RING),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n"3" "c" "a"\n', RING),
        ("# target,source\nb,a\nc,b\na,c\n", RING),
        ("#source\ttarget\na\tb\nb\tc\nc\ta\n", RING),
        ("%a remark here\na b\n#another one here\nb c # and one more\n% so\nc a\n", RING),
        ("%remark\n1,2\n%4,5\n2,3\n3,1\n", NUMBERED_RING),
        ("1  2\n2\t3\n3\t1\n1\t3\n", NUMBERED_RING | ones((1, 3))),
        ("1 2\t1\n 2 3\t1\n3\t\t1 1 \n", NUMBERED_RING),
        ("1\t2\n" * 300 + "2 3\n", {(1, 2): 300, (2, 3): 1}),
        ("a b 1,5\nb a 2,5\n", {("a", "b"): 1.5, ("b", "a"): 2.5}),
        ("New York,San Jose\nSan Jose,New York\n", both_ways(ones(("New York", "San Jose")))),
        ("Lee, Ann;Fox, Bo\nFox, Bo;Lee, Ann\n", both_ways(ones(("Lee, Ann", "Fox, Bo")))),
        ("a b {'weight': 3, 'on': 'x y'}\nb c {}\n", {("a", "b"): 3, ("b", "c"): 1}),
        ("1 a\n2 a\n3 a\n", ones("1a", "2a", "3a")),
        ("Lee, Ann -> Fox, Bo\nFox, Bo -> Lee, Ann\n", both_ways(ones(("Lee, Ann", "Fox, Bo")))),
        ("a -> b 2\nb -> c 0.5\n", {("a", "b"): 2, ("b", "c"): 0.5}),
        ("[(1, 2),\n (2, 3),\n (3, 1)]\n", NUMBERED_RING),
        ("| from | to |\n|---|---|\n| a | b |\n| b | c |\n| c | a |\n", RING),
    ],
    ids=range(23),
)
def test_headers_comments_and_separators(saved, text, expected):
    assert links(ss.read_edges(saved(text, "links.txt"))) == expected


@pytest.mark.parametrize("name", ["titles.tsv", "titles.txt"])
def test_commas_in_names_between_tabs(saved, name):
    paris, rome, lima = "Paris, Texas", "Rome, Italy", "Lima, Peru"
    pairs = [(paris, rome), (rome, lima), (lima, paris), (lima, rome)]
    text = "".join(f"{source}\t{target}\n" for source, target in pairs)
    assert links(ss.read_edges(saved(text, name))) == ones(*pairs)


CALLS = ones(("ann", "bo"), ("bo", "cy"), ("cy", "ann"), ("ann", "cy"), ("bo", "ann"))
CALL_ROWS = "1,ann,bo\n2,bo,cy\n3,cy,ann\n4,ann,cy\n5,bo,ann\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,caller,callee\n" + CALL_ROWS, CALLS),
        ("序号,主叫,被叫\n" + CALL_ROWS, CALLS),
        (CALL_ROWS, CALLS),
        ("id,u,v\n1,1,2\n2,2,3\n3,3,1\n4,1,3\n", NUMBERED_RING | ones((1, 3))),
        ("wann,wer,wen\n2024-01-01,a,b\n2024-01-01,b,c\n2024-01-02,c,a\n", RING),
        ("cited_paper_id,citing_paper_id\n1,2\n1,3\n2,3\n1,4\n", ones((2, 1), (3, 1), (3, 2), (4, 1))),
        ("citingPaper,citedPaper\n2,1\n3,1\n", ones((2, 1), (3, 1))),
        ("paper,cited_by\n1,2\n1,3\n", ones((2, 1), (3, 1))),
        ("gene1,gene2,source\na,b,kegg\nb,c,kegg\nc,a,go\n", RING),
        ("start_time,end_time,start_station,end_station\n8:00,8:10,a,b\n8:10,8:30,b,c\n9:00,9:05,c,a\n", RING),
        ("source,target,weight,type\na,b,1,x\nb,c,2,x\nc,a,1,y\na,c,1,y\n", RING | {("b", "c"): 2, ("a", "c"): 1}),
        ("from,to,weight,n\n1,2,1,5\n2,3,1,6\n3,1,1,7\n1,3,1,8\n", NUMBERED_RING | ones((1, 3))),
        ("1 2 5\n2 3 7\n3 1 2\n", {(1, 2): 5, (2, 3): 7, (3, 1): 2}),
        ("v,w\n1,2\n2,3\n3,1\n", NUMBERED_RING),
        ("from,to,value\na,b,x\nb,c,y\nc,a,x\n", RING),
        ("from,to,n\na,b,1\nb,c,2\ntotal,a,3\n", {("a", "b"): 1, ("b", "c"): 2, ("total", "a"): 3}),
        ("from,to\n1.1,1.10\n1.10,1.2\n2e3,1.1\n", ones(("1.1", "1.10"), ("1.10", "1.2"), ("2e3", "1.1"))),
        ("id_1,id_2,kind\n1,2,x\n2,3,y\n3,1,x\n", NUMBERED_RING),
        ("user_id,friend_id,since\n1,2,2019\n2,3,2020\n3,1,2019\n", NUMBERED_RING),
        ("from,to,count\na,b,2 kg\nb,a,3 kg\n", {("a", "b"): 2, ("b", "a"): 3}),
        ("from,to,directed\na,b,0\nb,c,1\n", ones("ab", "ba", "bc")),
    ],
    ids=range(21),
)
def test_the_values_choose_the_columns(saved, text, expected):
    assert links(ss.read_edges(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "message", "settling", "expected"),
    [
        ("who whom\na b\nb c\nc a\n", "--header or --no-header", {"header": True}, RING),
        ("source,target\ntarget,a\n", "--header or --no-header", {"header": True}, ones(("target", "a"))),
        ("3 4\n1 2\n2 3\n3 1\n1 3\n", "3 nodes and 4 links", {"header": True}, NUMBERED_RING | ones((1, 3))),
        ("von,nach,Fahrgäste\na,b,7\nb,a,2\n", "--weight", {"weight": "3"}, {("a", "b"): 7, ("b", "a"): 2}),
        ("from,to,count,value\na,b,1,2\n", "--weight", {"weight": "value"}, {("a", "b"): 2}),
        ("1 2 1999\n2 3 2004\n3 1 2001\n", "times or weights", {"weight": "none"}, NUMBERED_RING),
        ("a b -1\nb c 1\nc a 1\n", "--weight none", {"weight": "none"}, RING),
        ("a pp b\nb pd c\nc pp a\n", "--source and --target", {"source": "1", "target": "3"}, RING),
        ("0 1\n1 0\n", "--source and --target", {"source": "1", "target": "2"}, both_ways(ones((0, 1)))),
        ("id,name,boss\n1,x,2\n2,y,3\n3,z,1\n", "'id' to 'boss'", {"source": "id", "target": "boss"}, NUMBERED_RING),
    ],
    ids=range(10),
)
def test_two_readings_stop_until_an_option_settles_them(saved, text, message, settling, expected):
    path = saved(text, "links.txt")
    with pytest.raises(ss.InputError, match=message):
        ss.read_edges(path)
    assert links(ss.read_edges(path, **settling)) == expected


@pytest.mark.parametrize(
    "text",
    ["a,b,c\n0,1,1\n0,0,1\n1,0,0\n", "a,0,1\nb,1,0\n", "0 2 5\n3 0 1\n4 4 0\n", "x,a,b\nb,1,7\na,3,2\n"],
    ids=range(4),
)
def test_a_matrix_is_not_taken_for_links(saved, text):
    with pytest.raises(ss.InputError, match="--orientation"):
        ss.read_edges(saved(text))


def test_a_comment_that_puts_the_target_first_holds_in_a_large_file(saved):
    graph = ss.read_edges(saved("# cited citing\n" + "10 20\n" * 20_000, "links.txt"))
    assert links(graph) == {(20, 10): 20_000}


@pytest.mark.parametrize("has_header", [True, False])
def test_a_workbook_keeps_its_first_link(tmp_path, has_header):
    frame = pl.DataFrame({"from": ["a", "b", "c"], "to": ["b", "c", "a"]})
    frame.write_excel(tmp_path / "links.xlsx", include_header=has_header)
    assert links(ss.read_edges(tmp_path / "links.xlsx")) == RING
