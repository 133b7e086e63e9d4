"""`pageranks` and its result. The sweeps are in `engines/walk/pagerank_lanes.py`."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints, frozen
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.jit.lanes import LANES
from sepset.core.names import counted
from sepset.core.threads import thread_count
from sepset.engines.walk.pagerank_lanes import ERROR_BOUND, RESIDUAL, SWEEPS, rank_rows
from sepset.models.pagerank.edge_lists import DEFAULT_ATTRIBUTE
from sepset.models.pagerank.graph import DEFAULT_DAMPING, LinkGraph, WholeGraph, as_graph, check_damping
from sepset.models.pagerank.nodes import Node, as_column, as_node
from sepset.models.pagerank.personalizations import Personalizations, jump_rows
from sepset.models.pagerank.ranks import Ranks, is_small, ranks_by_mixing
from sepset.models.shown import Shown

_LEAST_LANES = LANES // 4  # With fewer personalisations, a large graph is ranked sooner for one at a time.
_BYTES_PER_FRAME_ROW = 64


@dataclass(frozen=True, eq=False, repr=False)
class RankTable(Shown):
    """The ranks of one graph under each of several personalisations.

    Index it by a name for that one's `Ranks`; or by a place, unless the names are integers. Iterating gives the
    `Ranks` of each in turn.
    """

    kind = "pagerank"

    graph: LinkGraph
    names: tuple[Hashable, ...]  # a dict's keys, a frame's labels, a list's strings, or else 0, 1, ...
    scores: Floats  # (personalisations, nodes), in the order of `names` and `nodes`. Each row sums to 1.
    damping: float
    error_bounds: Floats | None  # for each, on the L1 distance to the true ranks; None at damping 1
    residuals: Floats  # for each, how far one more step can change the scores, in L1
    iterations: Ints = field(repr=False)

    def __repr__(self) -> str:
        return f"<RankTable: {counted(len(self), 'personalization')}, {counted(len(self.nodes), 'node')}>"

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The graph's nodes."""
        return self.graph.nodes

    @property
    def error_bound(self) -> float | None:
        """The greatest of `error_bounds`."""
        return None if self.error_bounds is None else float(self.error_bounds.max())

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: Hashable) -> Ranks:
        return self._ranks(self._row_of(as_node(name)))

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[Ranks]:
        return map(self._ranks, range(len(self)))

    def items(self) -> Iterator[tuple[Hashable, Ranks]]:
        """Each personalisation's name, with its ranks."""
        return zip(self.names, self, strict=True)

    def to_frame(self, kind: str = "polars", *, top: int | None = None) -> Any:
        """A row for each personalisation and node, best first, as a "polars", "pandas" or "pyarrow" frame.

        With `top`, only so many of the best nodes of each.
        """
        count = len(self.nodes) if top is None else min(checks.whole_number(top, "top"), len(self.nodes))
        length = len(self) * count
        advice = "Ask for fewer with top="
        checks.check_memory(_BYTES_PER_FRAME_ROW * length, f"a frame of {length:,} rows", checks.MAX_RESULT, advice)
        rows = np.repeat(np.arange(len(self)), count)
        places = np.concatenate([ranks.best_places(count) for ranks in self])
        columns = {
            "personalization": as_column(self.names, rows, kind),
            "rank": np.tile(np.arange(1, count + 1), len(self)),
            "node": as_column(self.nodes, places, kind),
            "score": self.scores[rows, places],
        }
        return make_frame(columns, kind)

    @cached_property
    def _rows(self) -> dict[Hashable, int]:
        return {name: row for row, name in enumerate(self.names)}

    def _row_of(self, name: Hashable) -> int:
        if name in self._rows:
            return self._rows[name]
        if isinstance(name, int) and -len(self) <= name < len(self):
            is_a_place = all(own == row or not isinstance(own, int) for row, own in enumerate(self.names))
            if is_a_place:
                return name
        raise InputError(names.unknown(name, self.names, "personalization"))

    def _ranks(self, row: int) -> Ranks:
        error_bound = None if self.error_bounds is None else float(self.error_bounds[row])
        residual = float(self.residuals[row])
        return Ranks(self.graph, self.scores[row], self.damping, error_bound, residual, int(self.iterations[row]))


def pageranks(
    graph: "LinkGraph | WholeGraph",
    personalizations: Personalizations,
    damping: float = DEFAULT_DAMPING,
    tol: float = 1e-10,
    *,
    orientation: str | None = None,
    weight: str | None = DEFAULT_ATTRIBUTE,
) -> RankTable:
    """`pagerank` for many personalisations at once. Cost: O(links) a sweep for each, and 8 bytes a node for each.

    Args:
        graph: A `LinkGraph`, a NetworkX or igraph graph, or a square matrix of weights.
        personalizations: A list of them, or a dict of them by name, each in any form that `pagerank` takes. Or a dense
            or sparse matrix with a row of weights for each. Or a frame of weights whose columns, or else whose rows,
            are named by nodes.
        damping: The probability that the surfer follows a link.
        tol: Below damping 1, a bound on the sum of the true errors of each one's scores.
        orientation: For a graph that is a matrix, "rows" if links go from row to column, or "columns".
        weight: For a NetworkX or igraph graph, the attribute that holds an edge's weight. With None, each weighs 1.
    """
    graph = as_graph(graph, orientation, weight)
    damping = check_damping(damping)
    tol = checks.non_negative(tol, "tol")
    given_names, scores = jump_rows(personalizations, graph)

    if damping < 1 and _lanes_pay(graph, len(scores)):
        accuracy = rank_rows(graph.downstream, damping, tol, scores)
    else:
        accuracy = np.full((3, len(scores)), np.inf)
    for row in np.flatnonzero(~(accuracy[ERROR_BOUND] <= tol)).tolist():
        ranks = ranks_by_mixing(graph, damping, scores[row] / scores[row].sum(), tol)
        scores[row] = ranks.scores
        accuracy[ERROR_BOUND, row] = ranks.error_bound
        accuracy[RESIDUAL, row] = ranks.residual
        accuracy[SWEEPS, row] = ranks.iterations

    frozen(accuracy)
    return RankTable(
        graph=graph,
        names=tuple(range(len(scores))) if given_names is None else given_names,
        scores=frozen(scores),
        damping=damping,
        error_bounds=accuracy[ERROR_BOUND] if damping < 1 else None,
        residuals=accuracy[RESIDUAL],
        iterations=frozen(accuracy[SWEEPS].astype(np.int64)),
    )


def _lanes_pay(graph: LinkGraph, count: int) -> bool:
    """Whether to rank side by side. Each thread then holds two numbers for each node and lane."""
    if is_small(graph):
        return True
    threads = min(thread_count(), math.ceil(count / LANES))
    return count >= _LEAST_LANES and 2 * 8 * LANES * len(graph.nodes) * threads <= checks.MAX_MEMORY
