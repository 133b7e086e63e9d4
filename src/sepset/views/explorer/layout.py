"""Where Graphviz puts a graph's nodes, and its edges as a picture.

The page draws the nodes itself, as HTML, over that picture. So Graphviz is given only their sizes, and no name.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from sepset.views.drawing import Drawing

_PIXELS_PER_INCH = 72  # Graphviz takes sizes in inches and gives places in points, and a point is drawn as a pixel.
_IN_LAYERS = {"rankdir": "LR", "ranksep": "0.5", "nodesep": "0.16"}  # for dot, which lays out directed graphs
_BY_SPRINGS = {"overlap": "false", "sep": "+22", "splines": "true"}  # for neato, which lays out the others
_IN_ROWS = {"ranksep": "0.3", "nodesep": "0.1"}  # for dot
_DOWNWARDS = {"ranksep": "0.3", "nodesep": "0.3"}  # for dot, which makes a loop as wide as the gap between nodes
_MAX_CURVED_EDGES = 150  # Finding ways round the boxes for more would take seconds.
# A picture's width and height, and where in it the graph's origin lies.
_FRAME = re.compile(r'width="(\S+)" height="(\S+)".*?translate\((\S+) (\S+)\)', re.DOTALL)

Edge: TypeAlias = tuple[int, int, Mapping[str, Any]]  # its two nodes' numbers, and its Graphviz attributes


class GraphLayout(NamedTuple):
    """A graph that has been laid out, in pixels."""

    corners: list[tuple[int, int]]  # the left and top of each node
    width: int
    height: int
    edges: str  # as SVG


def lay_out(sizes: Sequence[tuple[int, int]], edges: Iterable[Edge], directed: bool) -> GraphLayout:
    """Place nodes of these widths and heights: from left to right if the graph is directed."""
    drawing = _drawing(sizes, edges, directed, _IN_LAYERS if directed else _BY_SPRINGS)
    return _laid_out(drawing, sizes, "dot" if directed else "neato")


def lay_out_downwards(sizes: Sequence[tuple[int, int]], edges: Iterable[Edge]) -> GraphLayout:
    """Place the nodes of a directed graph from the top down, for a narrow screen."""
    return _laid_out(_drawing(sizes, edges, True, _DOWNWARDS), sizes, "dot")


def lay_out_in_rows(sizes: Sequence[tuple[int, int]], edges: Sequence[Edge], rows: Sequence[list[int]]) -> GraphLayout:
    """Place the nodes of a directed graph in these rows, from the top, each in the order that suits its edges."""
    drawing = _drawing(sizes, edges, True, _IN_ROWS | _edge_shape(edges))
    for row in rows:
        drawing.graph.add_subgraph(row, rank="same")
    for upper, lower in pairwise(rows):
        drawing.edge(upper[0], lower[0], style="invis", weight=0)
    return _laid_out(drawing, sizes, "dot")


def lay_out_at(
    sizes: Sequence[tuple[int, int]], edges: Sequence[Edge], directed: bool, centres: Sequence[tuple[float, float]]
) -> GraphLayout:
    """Place nodes at these centres, and find ways for the edges."""
    drawing = _drawing(sizes, edges, directed, _edge_shape(edges))
    for node, (x, y) in enumerate(centres):
        drawing.graph.get_node(node).attr["pos"] = f"{x:.0f},{-y:.0f}"
    return _laid_out(drawing, sizes, "nop")


def _edge_shape(edges: Sequence[Edge]) -> dict[str, str]:
    return {"splines": "true" if len(edges) <= _MAX_CURVED_EDGES else "line"}


def _drawing(
    sizes: Sequence[tuple[int, int]], edges: Iterable[Edge], directed: bool, spacing: Mapping[str, str]
) -> Drawing:
    drawing = Drawing("", directed, "dot", bgcolor="transparent", **spacing)
    for node, (width, height) in enumerate(sizes):
        inches = {"width": width / _PIXELS_PER_INCH, "height": height / _PIXELS_PER_INCH}
        drawing.node(node, " ", shape="box", fixedsize="true", style="invis", **inches)
    for source, target, attributes in edges:
        drawing.edge(source, target, color="#7d8896", fontsize="13", **attributes)
    return drawing


def _laid_out(drawing: Drawing, sizes: Sequence[tuple[int, int]], program: str) -> GraphLayout:
    graph = drawing.graph
    graph.graph_attr["pad"] = "0"
    graph.layout(program)
    graph.graph_attr["notranslate"] = "true"  # Drawing would otherwise move the nodes from the places that it gave.
    svg = _inline(graph.draw(format="svg").decode())
    frame = _FRAME.search(svg)
    assert frame is not None
    picture_width, picture_height, across, down = map(float, frame.groups())

    # Graphviz gives each node's centre, and measures upwards; a page measures downwards.
    corners = []
    for node, (width, height) in enumerate(sizes):
        x, y = map(float, graph.get_node(node).attr["pos"].split(","))
        corners.append((round(across + x - width / 2), round(down - y - height / 2)))
    return GraphLayout(corners, round(picture_width), round(picture_height), svg)


def _inline(svg: str) -> str:
    """An SVG file as an element of a page: with no preamble, no tooltips, and its size in pixels."""
    element = svg[svg.index("<svg") :]
    element = re.sub(r"<title>.*?</title>", "", element)
    return re.sub(r'(width|height)="([\d.]+)pt"', r'\1="\2"', element)
