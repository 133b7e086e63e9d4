"""Where Graphviz puts a graph's nodes, and its edges as a picture.

The page draws the nodes itself, as HTML, over that picture. So Graphviz is given only their sizes, and no name.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sepset.views.drawing import Drawing

_PIXELS_PER_INCH = 72  # Graphviz takes sizes in inches and gives places in points, and a point is drawn as a pixel.
_IN_LAYERS = {"rankdir": "LR", "ranksep": "0.5", "nodesep": "0.16"}  # for dot, which lays out directed graphs
_BY_SPRINGS = {"overlap": "false", "sep": "+22", "splines": "true"}  # for neato, which lays out the others


class GraphLayout(NamedTuple):
    """A graph that has been laid out, in pixels."""

    corners: list[tuple[int, int]]  # the left and top of each node
    width: int
    height: int
    edges: str  # as SVG


def lay_out(
    sizes: Sequence[tuple[int, int]], edges: Iterable[tuple[int, int, Mapping[str, Any]]], directed: bool
) -> GraphLayout:
    """Place nodes of these widths and heights. Each edge is its two nodes' numbers, and its Graphviz attributes."""
    program = "dot" if directed else "neato"
    spacing = _IN_LAYERS if directed else _BY_SPRINGS
    drawing = Drawing("", directed, program, bgcolor="transparent", **spacing)
    for node, (width, height) in enumerate(sizes):
        inches = {"width": width / _PIXELS_PER_INCH, "height": height / _PIXELS_PER_INCH}
        drawing.node(node, " ", shape="box", fixedsize="true", style="invis", **inches)
    for source, target, attributes in edges:
        drawing.edge(source, target, color="#7d8896", fontsize="13", **attributes)

    graph = drawing.graph
    graph.graph_attr["pad"] = "0"
    graph.layout(program)

    # Graphviz gives each node's centre, and measures upwards; a page measures downwards.
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    corners = []
    for node, (width, height) in enumerate(sizes):
        x, y = map(float, graph.get_node(node).attr["pos"].split(","))
        corners.append((round(x - left - width / 2), round(top - y - height / 2)))
    return GraphLayout(corners, round(right - left), round(top - bottom), _inline(graph.draw(format="svg").decode()))


def _inline(svg: str) -> str:
    """An SVG file as an element of a page: with no preamble, no tooltips, and its size in pixels."""
    element = svg[svg.index("<svg") :]
    element = re.sub(r"<title>.*?</title>", "", element)
    return re.sub(r'(width|height)="([\d.]+)pt"', r'\1="\2"', element)
