"""Where Graphviz puts a graph's nodes, and its edges as a picture. No name goes into that."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sepset.views.drawing import Drawing


class Layout(NamedTuple):
    corners: list[tuple[int, int]]  # left and top, in pixels
    width: int
    height: int
    edges: str  # SVG


def lay_out(
    sizes: Sequence[tuple[int, int]], edges: Iterable[tuple[int, int, dict[str, Any]]], directed: bool
) -> Layout:
    program = "dot" if directed else "neato"
    spacing = (
        {"rankdir": "LR", "ranksep": "0.5", "nodesep": "0.16"}
        if directed
        else {"overlap": "false", "sep": "+22", "splines": "true"}
    )
    drawing = Drawing("", directed, program, bgcolor="transparent", **spacing)
    drawing.graph.graph_attr["pad"] = "0"
    for node, (width, height) in enumerate(sizes):
        drawing.node(node, " ", shape="box", fixedsize="true", width=width / 72, height=height / 72, style="invis")
    for source, target, settings in edges:
        drawing.edge(source, target, color="#7d8896", fontsize="13", **settings)
    drawing.graph.layout(program)
    left, bottom, right, top = map(float, drawing.graph.graph_attr["bb"].split(","))
    centres = (map(float, drawing.graph.get_node(node).attr["pos"].split(",")) for node in range(len(sizes)))
    corners = [(round(x - left - w / 2), round(top - y - h / 2)) for (x, y), (w, h) in zip(centres, sizes, strict=True)]
    picture = drawing.graph.draw(format="svg").decode()
    picture = re.sub(
        r'(width|height)="([\d.]+)pt"', r'\1="\2"', re.sub(r"<title>.*?</title>", "", picture[picture.index("<svg") :])
    )
    return Layout(corners, round(right - left), round(top - bottom), picture)
