"""The top ranks, as a table."""

from sepset.core.names import counted
from sepset.models.pagerank.ranks import Ranks
from sepset.views.document import Document, Heading, Table

DEFAULT_ROWS = 10


def summary(ranks: Ranks, count: int = DEFAULT_ROWS) -> Document:
    """The size of the graph, the accuracy of the scores, and the `count` best nodes."""
    size = f"{counted(len(ranks.nodes), 'node')} and {counted(ranks.graph.n_edges, 'link')}"
    rows = [[rank, str(node), score] for rank, (node, score) in enumerate(ranks.top(count), start=1)]
    return Document().add(
        Heading(f"PageRank of {size}, at damping {ranks.damping!r}"),
        _accuracy(ranks),
        Table("", ["rank", "node", "score"], rows),
    )


def _accuracy(ranks: Ranks) -> str:
    if ranks.error_bound is None:
        return f"There is no bound on the error at damping 1; one more step moves the scores by {ranks.residual:.1e}."
    # A twentieth is added, so that the figure is still a bound when it is rounded to two digits.
    return f"The scores' errors sum to {ranks.error_bound * 1.05:.1e} at most."
