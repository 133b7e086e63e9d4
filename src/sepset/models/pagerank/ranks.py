"""`pagerank` and its result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints, frozen
from sepset.core.errors import CannotSolve, InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.engines.walk.pagerank import Solution, Surfer
from sepset.models.pagerank.graph import LinkGraph, check_damping
from sepset.models.shown import Shown


@dataclass(frozen=True, eq=False)
class Ranks(Shown):
    """A score for each node. They sum to 1. Index it by a node's name."""

    kind = "pagerank"

    graph: LinkGraph
    scores: Floats  # in the order of `nodes`
    damping: float
    error_bound: float | None  # on the L1 distance to the true ranks; None at damping 1
    residual: float  # how far one more step moves the scores, in L1
    iterations: int = field(repr=False)

    @property
    def nodes(self) -> tuple[Name, ...]:
        return self.graph.nodes

    def __getitem__(self, node: Name) -> float:
        return float(self.scores[self.graph.position(node)])

    __iter__ = None  # Python would otherwise try nodes 0, 1, ...

    def _order(self, count: int) -> Ints:
        least = np.partition(self.scores, -count)[-count] if 0 < count < len(self.scores) else 0.0
        candidates = np.flatnonzero(self.scores >= least)
        return candidates[np.argsort(-self.scores[candidates], kind="stable")[:count]]

    def top(self, count: int = 10) -> list[tuple[Name, float]]:
        """The best nodes and their scores, best first."""
        return [
            (self.nodes[i], float(self.scores[i])) for i in self._order(checks.whole_number(count, "count")).tolist()
        ]

    def to_frame(self, kind: str = "polars") -> Any:
        """Every node, best first."""
        order = self._order(len(self.scores))
        columns = {"rank": np.arange(1, len(order) + 1), "node": names.decode(order, self.nodes)}
        return make_frame(columns | {"score": self.scores[order]}, kind)


def pagerank(
    graph: Any,
    damping: float = 0.85,
    personalization: Any = None,
    tol: float = 1e-10,
    *,
    iterations: int | None = None,
    orientation: str | None = None,
) -> Ranks:
    """The share of time that a surfer spends at each node of a `LinkGraph`, a NetworkX graph or a matrix.

    With probability `damping` the surfer follows a link, chosen by weight. Otherwise, and always where there is no
    link, it jumps to a node drawn from `personalization`. Below damping 1, `tol` bounds the true L1 error.
    `iterations` asks for that many plain steps from the jump's law instead. Cost: O(links) a sweep.
    """
    graph = graph if isinstance(graph, LinkGraph) else LinkGraph(graph, orientation=orientation)
    damping, tol, links = check_damping(damping), checks.non_negative(tol, "tol"), graph._links
    landing = graph.teleport(personalization)
    surfer = Surfer(links, damping, landing if personalization is None else landing[links.nodes])
    if iterations is not None:
        x = surfer.v
        for _ in range(checks.whole_number(iterations, "iterations")):
            x = surfer.step(x)
        solution = surfer.check(x, iterations, False)
    elif damping == 1:
        solution = surfer.check(_undamped(graph, landing)[links.nodes], 0, False)
    elif (solution := surfer.converge(tol)).error_bound > tol:
        solution = _by_elimination(graph, landing, surfer, solution, tol)
    scores = np.empty(len(landing))
    scores[links.nodes] = solution.scores
    bound = min(solution.error_bound, 2.0) if damping < 1 else None
    return Ranks(graph, frozen(scores), damping, bound, solution.residual, solution.sweeps)


def _by_elimination(graph: LinkGraph, landing: Floats, surfer: Surfer, stalled: Solution, tol: float) -> Solution:
    """Near damping 1, sweeps cannot prove their error. The ranks are the expected visits between two jumps."""
    from sepset.engines.walk.solve import solve

    links, damping = graph.link_matrix(), surfer.damping
    visits, error = solve(damping * links, np.where(np.diff(links.indptr) > 0, 1 - damping, 1.0), landing, left=True)
    if 2 * error > tol:
        best = min(2 * error, stalled.error_bound)
        raise CannotSolve(
            f"at damping {damping!r}, the error can be proved under {best * 1.1:.2g} and no less; raise tol"
        )
    return surfer.check((visits / visits.sum())[surfer.links.nodes], stalled.sweeps, False)._replace(
        error_bound=2 * error
    )


def _undamped(graph: LinkGraph, landing: Floats) -> Floats:
    """The stationary law, with every jump passing through one extra node so that the matrix stays sparse."""
    from scipy import sparse

    from sepset.models.chain.structure import Structure

    links = graph.link_matrix()
    stuck = sparse.csr_array((np.diff(links.indptr) == 0)[:, None].astype(float))
    chain = Structure(sparse.block_array([[links, stuck], [sparse.csr_array(landing[None, :]), None]], format="csr"))
    if len(chain.ends) > 1:
        first, second = (graph.nodes[chain.members[end][0]] for end in chain.ends[:2])
        raise InputError(
            f"at damping 1 the ranks are not unique: the graph has {len(chain.ends):,} closed classes, such as "
            f"those of {first!r} and {second!r}. Use a damping under 1"
        )
    return np.asarray(chain.laws[:-1] / chain.laws[:-1].sum())
