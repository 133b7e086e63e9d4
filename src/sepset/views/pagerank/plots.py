"""The top ranks, as bars."""

from typing import Any

from sepset.models.pagerank.ranks import Ranks
from sepset.views.colours import colours
from sepset.views.figures import Plot, label, style


def plot(ranks: Ranks, data: Any, count: int = 20) -> Plot:
    nodes, scores = zip(*ranks.top(min(count, 60)), strict=True)
    with style():
        figure = Plot(8, 1.2 + 0.27 * len(nodes))
        panel = figure.subplots()
        panel.bar_label(panel.barh(range(len(nodes)), scores, color=colours(1)[0]), fmt="%.3g", padding=3, fontsize=9)
        panel.set_yticks(range(len(nodes)), [label(node, 40) for node in nodes])
        title = f"The top {len(nodes)} of {len(ranks.nodes):,} nodes" if len(nodes) < len(ranks.nodes) else "All nodes"
        panel.set(xlabel=f"PageRank at damping {ranks.damping!r}", title=title, ylim=(len(nodes) - 0.4, -0.6))
        panel.margins(x=0.1)
    return figure
