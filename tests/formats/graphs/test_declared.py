"""Files that say what they are: SNAP, KONECT, Gephi, Matrix Market, Pajek, GML, GraphML and GEXF."""

import networkx as nx
import pytest
from graph_cases import both_ways, links
from numpy.testing import assert_allclose

import sepset as ss
from sepset.formats.graphs.declarations import declared_format

MARKET = "%%MatrixMarket matrix "
PATH = {(1, 2): 1, (2, 3): 1}
WEIGHTED_PATH = {(1, 2): 2, (2, 3): 0.5}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "graph").write_bytes(text.encode(encoding))
        return ss.read_edges(tmp_path / "graph", **options)

    return read_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# A graph\n# Undirected graph: g.txt\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", both_ways(PATH)),
        ("# Directed graph (each unordered pair of nodes is saved once)\n1\t2\n2\t3\n", PATH),
        ("% sym unweighted\n% 2 3 3\n1 2\n2 3\n", both_ways(PATH)),
        ("% asym posweighted\n1 2 2\n2 3 .5\n", WEIGHTED_PATH),
        ("% asym positive\n1 2 2\t1082008561\n2 3  1\t1082123189\n", {(1, 2): 2, (2, 3): 1}),
        ("% asym unweighted\n1 2 1082008561\n2 3 1082123189\n", PATH),
        ("% bip unweighted\n1 1\n1 2\n", both_ways({("left:1", "right:1"): 1, ("left:1", "right:2"): 1})),
        ("Source,Target,Type,Id,Weight\n1,2,Undirected,0,2\n2,3,Directed,1,0.5\n", WEIGHTED_PATH | {(2, 1): 2}),
        ("Source;Target;Type\n1;2;undirected\n2;3;undirected\n", both_ways(PATH)),
        (MARKET + "coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n", both_ways(PATH)),
        (MARKET + "coordinate pattern general\n3 3 2\n1 2\n1 3", {(1, 2): 1, (1, 3): 1}),
        (MARKET + "coordinate real symmetric\n% c\n\n2 2 2\n1 1 3\n2 1 2\n", both_ways({(1, 1): 3, (1, 2): 2})),
        (MARKET + "coordinate integer general\n3 3 2\n1 2 2\n2 3 0.5\n", WEIGHTED_PATH),
        (MARKET + "array real general\n2 2\n0\n3\n2\n0\n", {(2, 1): 3, (1, 2): 2}),
        (MARKET + "array real symmetric\n2 2\n0\n3\n0\n", both_ways({(1, 2): 3})),
        ("%MatrixMarket MATRIX Coordinate Pattern General\n3 3 2\n1 2\n2 3\n", PATH),
        ("*Vertices 3\n*Arcs\n1 2 2 c Red\n*Edges\n2 3 .5\n", WEIGHTED_PATH | {(3, 2): 0.5}),
        ('% c\n*Network n\n*vertices 2\n2 b\n1 "a a" 0.1 0.2\n*arcs :1 "r"\n1 2 l "x"\n', {("a a", "b"): 1}),
        ("*Vertices 3\n*Arcslist\n1 2 -3\n2\n*Edgeslist\n2 3\n", PATH | {(1, 3): 1, (3, 2): 1}),
        ("*Vertices 3\n*Matrix\n0 2 0\n0 0 0.5\n0 0 0\n*Partition p\n*Vertices 3\n1\n1\n2\n", WEIGHTED_PATH),
        ("*Vertices 3 1\n*Matrix\n1 2\n", both_ways({(1, 2): 1, (1, 3): 2})),
        ('*Vertices 2\n1 "Ann"\n2 "Ann"\n*Arcs\n1 2\n', {("Ann (1)", "Ann (2)"): 1}),
        (
            "graph [ directed 1 node [ id 1 ] node [ id 2 ]" + " edge [ source 1 target 2 value 2 ]" * 2 + "]",
            {(1, 2): 4},
        ),
    ],
    ids=range(23),
)
def test_what_a_file_says_holds(read, text, expected):
    assert links(read(text)) == expected
    assert links(read(text.replace("\n", "\r\n"), "utf-16")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "% asym unweighted\n% 1 4 4\n1 2\n",
        MARKET + "coordinate pattern general\n4 4 1\n1 2\n",
        "*Vertices 4\n*Arcs\n1 2\n",
    ],
    ids=["KONECT", "Matrix Market", "Pajek"],
)
def test_nodes_with_no_link_are_kept(read, text, request):
    assert read(text).nodes == (1, 2, 3, 4)
    assert declared_format(text.encode()) == request.node.callspec.id
    with pytest.raises(ss.TooLarge, match="1,000,000,000,000 nodes"):
        read(text.replace("4", "1000000000000"))


def test_a_large_konect_file_is_bipartite_too(read):
    graph = read("% bip positive\n" + "10 10\n" * 20_000)
    assert links(graph) == both_ways({("left:10", "right:10"): 20_000})


def test_a_table_declares_nothing():
    assert declared_format(b"% symbols sold\n# directed by Ann\nx,y\n1,2\n") is None


@pytest.mark.parametrize("write", [nx.write_pajek, nx.write_gml, nx.write_graphml, nx.write_gexf])
@pytest.mark.parametrize("directed", [False, True])
def test_what_networkx_writes_ranks_as_networkx_ranks_it(tmp_path, write, directed):
    graph = nx.les_miserables_graph()
    if directed:
        graph = nx.DiGraph(list(graph.edges(data=True)))
    graph.add_node("A stranger")
    write(graph, tmp_path / "graph")
    for ours, theirs in (None, "weight"), ("none", None):
        ranks = ss.pagerank(ss.read_edges(tmp_path / "graph", weight=ours))
        expected = nx.pagerank(graph, weight=theirs, tol=1e-14, max_iter=1000)
        assert_allclose([ranks[node] for node in expected], list(expected.values()), atol=1e-10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("% asym dynamic\n1 2 1 5\n1 2 -1 6\n", "added and removed"),
        ("% asym signed\n1 2 1\n2 1 -1\n", "line 3.*--weight none"),
        (MARKET + "coordinate real general\n2 2 1\n1 2 1,5\n", "line 3: ','"),
        (MARKET + "coordinate real general\n2 2 1\n0 1 1\n", "cannot be read"),
        (MARKET + "coordinate real general\n2 2 2\n1 2 1\n", "cannot be read"),
        (MARKET + "coordinate real general\n2 2 1000000000000\n1 2 1\n", "too short"),
        (MARKET + "array real general\n1000000 1000000\n1\n", "too short"),
        (MARKET + "coordinate complex general\n2 2 1\n1 2 1 1\n", "complex"),
        ("*Vertices 2\n*Arcs\n\n1 3\n", "line 4: '3' is not a vertex"),
        ("*Vertices 2\n*Arcs\n1 2 1,5\n", "line 3: '1,5' is not a number"),
        ("*Vertices 2\n*Matrix\n0 1\n1\n", "3 entries"),
        ("*Vertices 2\n*Arcs\n1 2\n*Network b\n*Vertices 2\n", "line 5 opens a second network"),
        ("net\n{\n}\nnode a { }\n", "Hugin"),
        ("digraph G {\na -> b;\n}\n", "DOT"),
        ("c a graph\np edge 2 1\ne 1 2\n", "DIMACS"),
        ('{"nodes": [], "links": []}', "JSON"),
        ('<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "b">]><graphml/>', "entities"),
    ],
    ids=range(17),
)
def test_refusals(read, text, message):
    with pytest.raises(ss.InputError, match=message):
        read(text)
