"""PageRank by the power method."""

from typing import Any

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.models.pagerank.ranks import Ranks, pagerank
from sepset.views.document import GAP, Heading, ends, matrix_table, rows_table
from sepset.views.explain.parts import Blocks, formula, terms

_ITERATIONS = 100


class _Entries:
    """A matrix whose cells are worked out when they are asked for."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __getitem__(self, place: tuple[int, int]) -> float:
        return float(self._cell(*place))


def explain(graph: Any, data: Any, damping: float | None = None, personalization: Any = None) -> Blocks:
    if data is not None:
        raise InputError("a link graph is explained with no data")
    given = graph if isinstance(graph, Ranks) else None
    graph, damping = (
        (given.graph, given.damping)
        if given and damping is None
        else (getattr(graph, "graph", graph), 0.85 if damping is None else damping)
    )
    ranks, nodes, links = pagerank(graph, damping, personalization), graph.nodes, graph.link_matrix()
    if given and damping == given.damping and np.abs(ranks.scores - given.scores).sum() > 1e-6:
        raise InputError(
            "these ranks were personalised or cut short; explain their graph, with the same personalization"
        )
    landing, stuck = graph.teleport(personalization), np.diff(links.indptr) == 0

    def link(i: int, j: int) -> Any:
        return landing[j] if stuck[i] else links[i, j]

    yield Heading(f"PageRank of {counted(len(nodes), 'node')}, with damping d = {damping:g}")
    yield "Each row of the link matrix S shares a node's score among its links. Textbooks often write it by columns."
    yield from [f"A node with no link jumps as v does; there are {stuck.sum():,}."] * bool(stuck.any())
    yield matrix_table("S, from row to column", nodes, nodes, _Entries(link))
    yield matrix_table("v, where a jump lands", [""], nodes, landing[None])
    yield Heading("The damped matrix")
    yield formula("G(i, j) = d S(i, j) + (1 - d) v_j")
    damped = _Entries(lambda i, j: damping * link(i, j) + (1 - damping) * landing[j])
    last = min(1, len(nodes) - 1)
    yield formula(
        "G(#, #) = # × # + # × # = #",
        str(nodes[0]),
        str(nodes[last]),
        damping,
        link(0, last),
        1 - damping,
        landing[last],
        damped[0, last],
    )
    yield matrix_table("G", nodes, nodes, damped)
    yield Heading("Iterations")
    yield formula("r_0 = v,  r_{n+1} = r_n G")
    history = [pagerank(graph, damping, personalization, iterations=0).scores]
    shown = [column for column in ends(len(nodes), 11) if column is not None]
    most, rows = _ITERATIONS if graph.n_edges < 20_000 else 8, [[*history[0][shown], np.nan]]
    while len(rows) <= most and not rows[-1][-1] < 1e-7:
        history = [history[-1], pagerank(graph, damping, personalization, iterations=len(rows)).scores]
        rows.append([*history[1][shown], np.abs(history[1] - history[0]).sum()])
    column = np.where(stuck, landing[0], links[:, [0]].toarray()[:, 0]) * damping + (1 - damping) * landing[0]
    notation, values = terms(list(np.column_stack([landing, column])))
    yield formula(f"r_1(#) = {notation} = #", str(nodes[0]), *values, rows[1][0])
    some = f" (for {len(shown)} of {len(nodes):,} nodes)" if len(shown) < len(nodes) else ""
    yield matrix_table(
        "r after each iteration" + some, range(len(rows)), [*(nodes[n] for n in shown), "change"], np.array(rows)
    )
    yield from [f"They have not settled after {most}{GAP} The ranks below are solved for in full."] * (
        not rows[-1][-1] < 1e-7
    )
    yield rows_table("The ranks, where r = r G", ["node", "rank"], [list(map(str, nodes)), ranks.scores])
