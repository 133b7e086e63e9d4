"""The top ranks, as a table."""

from sepset.core.names import counted
from sepset.models.pagerank.ranks import Ranks
from sepset.views.document import Document, Heading, Table


def summary(ranks: Ranks, count: int = 10) -> Document:
    size = f"{counted(len(ranks.nodes), 'node')} and {counted(ranks.graph.n_edges, 'link')}"
    if ranks.error_bound is None:
        accuracy = (
            f"There is no bound on the error at damping 1; one more step moves the scores by {ranks.residual:.1e}."
        )
    else:
        accuracy = f"The scores' errors sum to {ranks.error_bound * 1.05:.1e} at most."
    rows = [[rank, str(node), score] for rank, (node, score) in enumerate(ranks.top(count), 1)]
    return Document().add(
        Heading(f"PageRank of {size}, at damping {ranks.damping!r}"),
        accuracy,
        Table("", ["rank", "node", "score"], rows),
    )
