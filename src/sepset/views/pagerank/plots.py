"""The top ranks, as bars."""

from sepset.core.errors import InputError
from sepset.models.pagerank.many import RankTable
from sepset.models.pagerank.ranks import Ranks
from sepset.views.colours import colours
from sepset.views.figures import Plot, label, style

DEFAULT_BARS = 20
_MOST_BARS = 60
_LONGEST_NAME = 40  # characters


def plot(ranks: Ranks | RankTable, data: object, count: int = DEFAULT_BARS) -> Plot:
    """A bar for each of the `count` best nodes, with the best on top. `data` is not used."""
    if isinstance(ranks, RankTable):
        raise InputError(f"plot the ranks of one personalization, such as ranks[{ranks.names[0]!r}]")
    nodes, scores = zip(*ranks.top(min(count, _MOST_BARS)), strict=True)
    positions = range(len(nodes))
    title = "All nodes"
    if len(nodes) < len(ranks.nodes):
        title = f"The top {len(nodes)} of {len(ranks.nodes):,} nodes"

    with style():
        figure = Plot(8, 1.2 + 0.27 * len(nodes))
        panel = figure.subplots()
        bars = panel.barh(positions, scores, color=colours(1)[0])
        panel.bar_label(bars, fmt="%.3g", padding=3, fontsize=9)
        panel.set_yticks(positions, [label(node, _LONGEST_NAME) for node in nodes])
        panel.set(xlabel=f"PageRank at damping {ranks.damping!r}", title=title, ylim=(len(nodes) - 0.4, -0.6))
        panel.margins(x=0.1)
    return figure
