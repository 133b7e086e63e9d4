"""The working for PageRank: the link matrix S, the damped matrix G, and the power method."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.models.pagerank.graph import DEFAULT_DAMPING, LinkGraph, Personalization
from sepset.models.pagerank.ranks import Ranks, pagerank
from sepset.views.document import Heading, Table, ends, matrix_table, rows_table
from sepset.views.explain import exact
from sepset.views.explain.parts import Blocks, formula, terms

_MOST_ITERATIONS = 100
_MOST_ITERATIONS_IF_LARGE = 8
_EXACT_ITERATIONS = 4  # Each makes the fractions longer.
_LARGE_GRAPH = 20_000  # links
_MOST_NODES = 11  # in the table of iterations, whose last column is the change
_SETTLED = 1e-7  # the change in one iteration, which no longer shows in the table
_SAME_RANKS = 1e-6  # in the sum of the scores' differences


def explain(
    graph: LinkGraph | Ranks,
    data: object,
    damping: float | None = None,
    personalization: Personalization | None = None,
    fractions: bool = False,
) -> Blocks:
    """The working for a graph, or for ranks that were found from one. `data` must be None."""
    if data is not None:
        raise InputError("a link graph is explained with no data")
    if not isinstance(graph, LinkGraph | Ranks):
        raise InputError("one ranking is explained at a time; give the graph, and one personalization")
    ranks = _ranks_to_explain(graph, damping, personalization)
    matrices = _SurferMatrices(ranks.graph, ranks.damping, personalization, fractions)
    yield Heading(f"PageRank of {counted(len(ranks.nodes), 'node')}, with damping d = {ranks.damping:g}")
    yield from _link_matrix(matrices)
    yield from _damped_matrix(matrices)
    yield from _iterations(matrices)
    scores = matrices.exact_ranks() if fractions else ranks.scores
    equation = "r = G r" if matrices.by_columns else "r = r G"
    yield rows_table(f"The ranks, where {equation} and they sum to 1", ["node", "rank"], [matrices.nodes, scores])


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
    """The entries of S and G. Both are dense, so an entry is worked out only when it is asked for.

    Its methods go from i to j. Only `table` turns a matrix, if the user gave the links by columns.
    """

    def __init__(
        self, graph: LinkGraph, damping: float, personalization: Personalization | None, fractions: bool
    ) -> None:
        self.graph = graph
        self.nodes = list(map(str, graph.nodes))
        self.fractions = fractions
        self.by_columns = graph.orientation == "columns"
        self.damping: Any = damping
        self.jump_distribution = graph.teleport(personalization)
        self._personalization = personalization
        self._links = graph.link_matrix()
        self.dangling = np.diff(self._links.indptr) == 0  # the nodes with no link out
        if fractions:
            exact.check_size(len(self.nodes), exact.MOST_STATES, "nodes")
            self.damping = exact.rational(damping, "the damping")
            self.jump_distribution = exact.distributions(self.jump_distribution, "the jumps")
            self._links = exact.rationals(self._links.toarray(), "the link matrix")

    def link_entry(self, i: int, j: int) -> Any:
        """S, from i to j."""
        return self.jump_distribution[j] if self.dangling[i] else self._links[i, j]

    def damped_entry(self, i: int, j: int) -> Any:
        """G, from i to j."""
        return self.damping * self.link_entry(i, j) + (1 - self.damping) * self.jump_distribution[j]

    def damped_into(self, j: int) -> Array:
        """G, from every node to j."""
        links = self._links[:, j] if self.fractions else self._links[:, [j]].toarray()[:, 0]
        with_jumps = np.where(self.dangling, self.jump_distribution[j], links)
        return np.asarray(self.damping * with_jumps + (1 - self.damping) * self.jump_distribution[j])

    def table(self, title: str, entry: Callable[[int, int], float]) -> Table:
        """One of the matrices."""
        cells = _MatrixOfFunction((lambda j, i: entry(i, j)) if self.by_columns else entry)
        return matrix_table(title, self.nodes, self.nodes, cells)

    def iterates(self) -> Iterator[Array]:
        """The scores after each step of the power method, without end."""
        scores = self.jump_distribution
        for iterations in count(1):
            if self.fractions:
                scores = scores @ self._damped_matrix()
            else:
                scores = pagerank(self.graph, self.damping, self._personalization, iterations=iterations).scores
            yield scores

    def exact_ranks(self) -> Array:
        """The solution in fractions."""
        return exact.stationary(self._damped_matrix() - exact.identity(len(self.nodes)))

    def _damped_matrix(self) -> Array:
        return np.column_stack([self.damped_into(j) for j in range(len(self.nodes))])


class _MatrixOfFunction:
    """A function of a row and a column, which can be indexed as a matrix is."""

    def __init__(self, entry: Callable[[int, int], float]) -> None:
        self._entry = entry

    def __getitem__(self, place: tuple[int, int]) -> float:
        return self._entry(*place)


def _link_matrix(matrices: _SurferMatrices) -> Blocks:
    line, across = ("column", "row") if matrices.by_columns else ("row", "column")
    yield f"Each {line} of the link matrix S shares a node's score among its links."
    if matrices.dangling.any():
        yield f"A node with no link jumps as v does. That holds for {counted(int(matrices.dangling.sum()), 'node')}."
    yield matrices.table(f"S, from {line} to {across}", matrices.link_entry)
    yield matrix_table("v, where a jump lands", [""], matrices.nodes, matrices.jump_distribution[None])


def _damped_matrix(matrices: _SurferMatrices) -> Blocks:
    nodes = matrices.nodes
    yield Heading("The damped matrix")
    yield formula(f"G(i, j) = d S(i, j) + (1 - d) v_{'i' if matrices.by_columns else 'j'}")
    j = min(1, len(nodes) - 1)  # The example is from the first node to the second, if there is one.
    place = (nodes[j], nodes[0]) if matrices.by_columns else (nodes[0], nodes[j])
    yield formula(
        "G(#, #) = # × # + # × # = #",
        *place,
        matrices.damping,
        matrices.link_entry(0, j),
        1 - matrices.damping,
        matrices.jump_distribution[j],
        matrices.damped_entry(0, j),
    )
    yield matrices.table("G", matrices.damped_entry)


def _iterations(matrices: _SurferMatrices) -> Blocks:
    graph = matrices.graph
    nodes = matrices.nodes
    shown = [position for position in ends(len(nodes), _MOST_NODES) if position is not None]
    most_iterations = _MOST_ITERATIONS if graph.n_edges < _LARGE_GRAPH else _MOST_ITERATIONS_IF_LARGE
    if matrices.fractions:
        most_iterations = _EXACT_ITERATIONS

    previous = matrices.jump_distribution
    rows = [[*previous[shown], np.nan]]
    for scores in islice(matrices.iterates(), most_iterations):
        change = np.abs(scores - previous).sum()
        rows.append([*scores[shown], change])
        previous = scores
        if change < _SETTLED:
            break

    yield Heading("Iterations")
    yield formula(f"r_0 = v,  r_{{n+1}} = {'G r_n' if matrices.by_columns else 'r_n G'}")
    factors = [matrices.jump_distribution, matrices.damped_into(0)]
    notation, values = terms(list(np.column_stack(factors[::-1] if matrices.by_columns else factors)))
    yield formula(f"r_1(#) = {notation} = #", nodes[0], *values, rows[1][0])

    title = "r after each iteration"
    if len(shown) < len(nodes):
        title += f" (for {len(shown)} of {len(nodes):,} nodes)"
    header = [nodes[position] for position in shown]
    yield matrix_table(title, range(len(rows)), [*header, "change"], np.array(rows))
    yield "The change is the sum, over all the nodes, of how far each score moved."
    if change >= _SETTLED:
        yield f"They have not settled after {most_iterations} iterations. The ranks below are solved for in full."
