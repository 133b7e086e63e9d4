"""The top ranks, as a table."""

from itertools import islice

from sepset.core.names import counted
from sepset.models.pagerank.many import RankTable
from sepset.models.pagerank.ranks import Ranks
from sepset.views.document import Document, Heading, Table

DEFAULT_ROWS = 10
_PLACES = ("best", "second", "third")  # the nodes that are shown for each of many personalisations


def summary(ranks: Ranks | RankTable, count: int = DEFAULT_ROWS) -> Document:
    """The size of the graph, the accuracy of the scores, and the `count` best nodes or first personalisations."""
    size = f"{counted(len(ranks.nodes), 'node')} and {counted(ranks.graph.n_edges, 'link')}"
    if isinstance(ranks, RankTable):
        return _of_many(ranks, size, count)
    rows = [[rank, str(node), score] for rank, (node, score) in enumerate(ranks.top(count), start=1)]
    return Document().add(
        Heading(f"PageRank of {size}, at damping {ranks.damping!r}"),
        _accuracy(ranks),
        Table("", ["rank", "node", "score"], rows),
    )


def _of_many(table: RankTable, size: str, count: int) -> Document:
    places = _PLACES[: len(table.nodes)]
    rows = []
    for name, ranks in islice(table.items(), count):
        best = [f"{node} ({score:.3g})" for node, score in ranks.top(len(places)) if score > 0]
        rows.append([str(name), *best, *[""] * (len(places) - len(best))])
    document = Document().add(
        Heading(f"PageRank of {size}, at damping {table.damping!r}, for {counted(len(table), 'personalization')}"),
        _accuracy(max(table, key=lambda ranks: ranks.error_bound or ranks.residual)),
        Table("", ["personalization", *places], rows),
    )
    if len(table) > count:
        document.add(f"There are {len(table) - count:,} more; see to_frame().")
    return document


def _accuracy(ranks: Ranks) -> str:
    if ranks.error_bound is None:
        return f"There is no bound on the error at damping 1; one more step moves the scores by {ranks.residual:.1e}."
    # A twentieth is added, so that the figure is still a bound when it is rounded to two digits.
    return f"The scores' errors sum to {ranks.error_bound * 1.05:.1e} at most."
