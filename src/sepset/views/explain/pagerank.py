"""The working for PageRank: the link matrix S, the damped matrix G, and the power method."""

from collections.abc import Callable

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.models.pagerank.graph import DEFAULT_DAMPING, LinkGraph, Personalization
from sepset.models.pagerank.ranks import Ranks, pagerank
from sepset.views.document import GAP, Heading, ends, matrix_table, rows_table
from sepset.views.explain.parts import Blocks, formula, terms

_MOST_ITERATIONS = 100
_MOST_ITERATIONS_IF_LARGE = 8
_LARGE_GRAPH = 20_000  # links
_MOST_NODES = 11  # in the table of iterations, whose last column is the change
_SETTLED = 1e-7  # the change in one iteration, which no longer shows in the table
_SAME_RANKS = 1e-6  # in the sum of the scores' differences


def explain(
    graph: LinkGraph | Ranks,
    data: object,
    damping: float | None = None,
    personalization: Personalization | None = None,
) -> Blocks:
    """The working for a graph, or for ranks that were found from one. `data` must be None."""
    if data is not None:
        raise InputError("a link graph is explained with no data")
    ranks = _ranks_to_explain(graph, damping, personalization)
    matrices = _SurferMatrices(ranks.graph, ranks.damping, personalization)
    yield Heading(f"PageRank of {counted(len(ranks.nodes), 'node')}, with damping d = {ranks.damping:g}")
    yield from _link_matrix(matrices)
    yield from _damped_matrix(matrices)
    yield from _iterations(matrices, personalization)
    yield rows_table("The ranks, where r = r G", ["node", "rank"], [list(map(str, ranks.nodes)), ranks.scores])


def _ranks_to_explain(
    subject: LinkGraph | Ranks, damping: float | None, personalization: Personalization | None
) -> Ranks:
    """The ranks that the working leads to. Ranks do not record their personalization, so they are found again."""
    if isinstance(subject, LinkGraph):
        return pagerank(subject, DEFAULT_DAMPING if damping is None else damping, personalization)
    ranks = pagerank(subject.graph, subject.damping if damping is None else damping, personalization)
    if ranks.damping == subject.damping and np.abs(ranks.scores - subject.scores).sum() > _SAME_RANKS:
        raise InputError(
            "these ranks were personalised or cut short; explain their graph, with the same personalization"
        )
    return ranks


class _SurferMatrices:
    """The entries of S and G. Both are dense, so an entry is worked out only when it is asked for."""

    def __init__(self, graph: LinkGraph, damping: float, personalization: Personalization | None) -> None:
        self.graph = graph
        self.damping = damping
        self.jump_distribution = graph.teleport(personalization)
        self._links = graph.link_matrix()
        self.dangling = np.diff(self._links.indptr) == 0  # the nodes with no link out

    def link_entry(self, i: int, j: int) -> float:
        """S(i, j)."""
        if self.dangling[i]:
            return float(self.jump_distribution[j])
        return float(self._links[i, j])

    def damped_entry(self, i: int, j: int) -> float:
        """G(i, j)."""
        return self.damping * self.link_entry(i, j) + (1 - self.damping) * float(self.jump_distribution[j])

    def damped_column(self, j: int) -> Floats:
        """G(i, j) for every i."""
        link_column = np.where(self.dangling, self.jump_distribution[j], self._links[:, [j]].toarray()[:, 0])
        return np.asarray(self.damping * link_column + (1 - self.damping) * self.jump_distribution[j])


class _MatrixOfFunction:
    """A function of a row and a column, which can be indexed as a matrix is."""

    def __init__(self, entry: Callable[[int, int], float]) -> None:
        self._entry = entry

    def __getitem__(self, place: tuple[int, int]) -> float:
        return self._entry(*place)


def _link_matrix(matrices: _SurferMatrices) -> Blocks:
    nodes = matrices.graph.nodes
    yield "Each row of the link matrix S shares a node's score among its links. Textbooks often write it by columns."
    if matrices.dangling.any():
        yield f"A node with no link jumps as v does; there are {matrices.dangling.sum():,}."
    yield matrix_table("S, from row to column", nodes, nodes, _MatrixOfFunction(matrices.link_entry))
    yield matrix_table("v, where a jump lands", [""], nodes, matrices.jump_distribution[None])


def _damped_matrix(matrices: _SurferMatrices) -> Blocks:
    nodes = matrices.graph.nodes
    yield Heading("The damped matrix")
    yield formula("G(i, j) = d S(i, j) + (1 - d) v_j")
    j = min(1, len(nodes) - 1)  # The example is from the first node to the second, if there is one.
    yield formula(
        "G(#, #) = # × # + # × # = #",
        str(nodes[0]),
        str(nodes[j]),
        matrices.damping,
        matrices.link_entry(0, j),
        1 - matrices.damping,
        matrices.jump_distribution[j],
        matrices.damped_entry(0, j),
    )
    yield matrix_table("G", nodes, nodes, _MatrixOfFunction(matrices.damped_entry))


def _iterations(matrices: _SurferMatrices, personalization: Personalization | None) -> Blocks:
    graph = matrices.graph
    nodes = graph.nodes
    shown = [position for position in ends(len(nodes), _MOST_NODES) if position is not None]
    most_iterations = _MOST_ITERATIONS if graph.n_edges < _LARGE_GRAPH else _MOST_ITERATIONS_IF_LARGE

    scores = matrices.jump_distribution
    rows = [[*scores[shown], np.nan]]
    settled = False
    while len(rows) <= most_iterations and not settled:
        previous = scores
        scores = pagerank(graph, matrices.damping, personalization, iterations=len(rows)).scores
        change = np.abs(scores - previous).sum()
        rows.append([*scores[shown], change])
        settled = change < _SETTLED

    yield Heading("Iterations")
    yield formula("r_0 = v,  r_{n+1} = r_n G")
    notation, values = terms(list(np.column_stack([matrices.jump_distribution, matrices.damped_column(0)])))
    yield formula(f"r_1(#) = {notation} = #", str(nodes[0]), *values, rows[1][0])

    title = "r after each iteration"
    if len(shown) < len(nodes):
        title += f" (for {len(shown)} of {len(nodes):,} nodes)"
    header = [nodes[position] for position in shown]
    yield matrix_table(title, range(len(rows)), [*header, "change"], np.array(rows))
    if not settled:
        yield f"They have not settled after {most_iterations}{GAP} The ranks below are solved for in full."
