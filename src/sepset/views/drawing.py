"""Graphs drawn by Graphviz."""

import html
import os
from pathlib import Path
from typing import IO, Any

from sepset.core.names import choose, printable

FONT = "Helvetica"


def markup(name: object, most: int = 40) -> str:
    """A name as text inside one of Graphviz's HTML-like labels, where a backslash also opens an escape."""
    text = printable(name)
    return html.escape(text if len(text) <= most else text[: most - 1] + "…").replace("\\", "\\\\") or " "


class Drawing:
    """A graph to be laid out. It shows in a notebook, and has `savefig` as a Matplotlib figure has.

    Nodes are added by number, and every label is markup, so no name is ever read as Graphviz's own syntax.
    """

    def __init__(self, title: str = "", directed: bool = True, program: str = "dot", **settings: str) -> None:
        import pygraphviz

        self.graph, self._program = pygraphviz.AGraph(directed=directed, strict=False), program
        self.graph.graph_attr.update(fontname=FONT, labelloc="t", pad="0.2", **settings)
        self.graph.node_attr.update(fontname=FONT, fontsize="12", style="filled", fillcolor="white", color="#444444")
        self.graph.edge_attr.update(fontname=FONT, fontsize="10", color="#666666", arrowsize="0.7")
        if title:
            self.graph.graph_attr["label"] = f"<{title}>"

    def node(self, number: int, label: str, **settings: Any) -> None:
        self.graph.add_node(number, label=f"<{label}>", **settings)

    def edge(self, source: int, target: int, label: str = "", **settings: Any) -> None:
        self.graph.add_edge(source, target, **({"label": f"<{label}>"} if label else {}), **settings)

    def render(self, format: str) -> bytes:
        # Sharp on a screen, unless that would make a bitmap too large to open.
        sizing = "-Gdpi=130 -Gsize=60,60" if format == "png" else ""
        return bytes(
            self.graph.draw(
                format=choose(format, ("png", "svg", "pdf"), "picture format"), prog=self._program, args=sizing
            )
        )

    def savefig(self, target: str | os.PathLike[str] | IO[bytes], format: str | None = None) -> None:
        if isinstance(target, str | os.PathLike):
            Path(target).write_bytes(self.render(format or Path(target).suffix.lower().lstrip(".") or "png"))
        else:
            target.write(self.render(format or "png"))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()
