"""`pagerank` and its result. The definition and the sweeps are in `engines/walk/pagerank.py`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats, Ints, frozen
from sepset.core.errors import CannotSolve, InputError
from sepset.core.frames import make_frame
from sepset.engines.walk.pagerank import GREATEST_ERROR, RankSolution, Surfer
from sepset.engines.walk.pagerank_lanes import rank_rows
from sepset.models.pagerank.edge_lists import DEFAULT_ATTRIBUTE
from sepset.models.pagerank.graph import (
    DEFAULT_DAMPING,
    LinkGraph,
    WholeGraph,
    as_graph,
    check_damping,
    jump_probabilities,
)
from sepset.models.pagerank.nodes import Node, as_column
from sepset.models.pagerank.personalization import Personalization
from sepset.models.shown import Shown

# Up to this much work a sweep, one compiled call is quicker than the fewer sweeps that mixing takes.
_MOST_SMALL_WORK = 24_000  # links
_WORK_PER_NODE = 6


@dataclass(frozen=True, eq=False)
class Ranks(Shown):
    """A score for each node. They sum to 1. Index it by a node."""

    kind = "pagerank"

    graph: LinkGraph
    scores: Floats  # in the order of `nodes`
    damping: float
    error_bound: float | None  # on the L1 distance to the true ranks; None at damping 1
    residual: float  # how far one more step can change the scores, in L1
    iterations: int = field(repr=False)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The graph's nodes."""
        return self.graph.nodes

    def __getitem__(self, node: Node) -> float:
        return float(self.scores[self.graph.position(node)])

    __iter__ = None  # Python would otherwise try nodes 0, 1, ...

    def top(self, count: int = 10) -> list[tuple[Node, float]]:
        """The best nodes and their scores, best first."""
        best = self.best_places(checks.whole_number(count, "count"))
        return [(self.nodes[position], float(self.scores[position])) for position in best.tolist()]

    def to_frame(self, kind: str = "polars") -> Any:
        """Every node, best first, as a "polars", "pandas" or "pyarrow" frame."""
        order = self.best_places(len(self.scores))
        columns = {
            "rank": np.arange(1, len(order) + 1),
            "node": as_column(self.nodes, order, kind),
            "score": self.scores[order],
        }
        return make_frame(columns, kind)

    def best_places(self, count: int) -> Ints:
        """The positions of the `count` best nodes, with ties in the nodes' order. Only those few are sorted."""
        least_score = 0.0
        if 0 < count < len(self.scores):
            least_score = np.partition(self.scores, -count)[-count]
        candidates = np.flatnonzero(self.scores >= least_score)
        return candidates[np.argsort(-self.scores[candidates], kind="stable")[:count]]


def pagerank(
    graph: "LinkGraph | WholeGraph",
    damping: float = DEFAULT_DAMPING,
    personalization: Personalization | None = None,
    tol: float = 1e-10,
    *,
    iterations: int | None = None,
    orientation: str | None = None,
    weight: str | None = DEFAULT_ATTRIBUTE,
) -> Ranks:
    """The share of time that a random surfer spends at each node. Cost: O(links) a sweep.

    Args:
        graph: A `LinkGraph`, a NetworkX or igraph graph, or a square matrix of weights.
        damping: The probability that the surfer follows a link, chosen by weight. Otherwise, and always where there
            is no link, the surfer jumps.
        personalization: Where a jump lands: a node, a list of nodes, a dict or a pandas series of weights, or a
            float or a boolean for each node. By default, anywhere.
        tol: Below damping 1, a bound on the sum of the scores' true errors.
        iterations: Take just this many steps of the power method from the jump distribution, whatever the error.
        orientation: For a matrix, "rows" if links go from row to column, or "columns".
        weight: For a NetworkX or igraph graph, the attribute that holds an edge's weight. With None, each weighs 1.
    """
    graph = as_graph(graph, orientation, weight)
    damping = check_damping(damping)
    tol = checks.non_negative(tol, "tol")
    jump_distribution = graph.teleport(personalization)
    if iterations is not None:
        surfer = _surfer(graph, damping, jump_distribution)
        return _as_ranks(graph, damping, _by_power_method(surfer, checks.whole_number(iterations, "iterations")))

    if damping < 1 and is_small(graph):
        accuracy = rank_rows(graph.downstream, damping, tol, jump_distribution[None])  # which it overwrites
        error_bound, residual, sweeps = accuracy.ravel().tolist()
        if error_bound <= tol:
            return Ranks(graph, frozen(jump_distribution), damping, error_bound, residual, int(sweeps))
    return ranks_by_mixing(graph, damping, jump_distribution, tol)


def is_small(graph: LinkGraph) -> bool:
    """Whether the graph is ranked on the lanes even for one personalisation."""
    return len(graph.inlinks.sources) + _WORK_PER_NODE * len(graph.nodes) <= _MOST_SMALL_WORK


def ranks_by_mixing(graph: LinkGraph, damping: float, jump_distribution: Floats, tol: float) -> Ranks:
    """The ranks by sweeps with Anderson's mixing, or by elimination where those cannot prove their error."""
    surfer = _surfer(graph, damping, jump_distribution)
    if damping == 1:
        solution = surfer.certify(_undamped_scores(graph, jump_distribution)[graph.inlinks.nodes], sweeps=0)
    else:
        solution = surfer.converge(tol)
        if not solution.error_bound <= tol:
            solution = _by_elimination(graph, jump_distribution, surfer, solution, tol)
    return _as_ranks(graph, damping, solution)


def _surfer(graph: LinkGraph, damping: float, jump_distribution: Floats) -> Surfer:
    """The engine has the nodes in an order of its own, in which a uniform distribution is the same."""
    is_uniform = jump_distribution.min() == jump_distribution.max()
    return Surfer(graph.inlinks, damping, jump_distribution if is_uniform else jump_distribution[graph.inlinks.nodes])


def _as_ranks(graph: LinkGraph, damping: float, solution: RankSolution) -> Ranks:
    scores = np.empty(len(graph.nodes))
    scores[graph.inlinks.nodes] = solution.scores
    error_bound = min(solution.error_bound, GREATEST_ERROR) if damping < 1 else None
    return Ranks(graph, frozen(scores), damping, error_bound, solution.residual, solution.sweeps)


def _by_power_method(surfer: Surfer, iterations: int) -> RankSolution:
    scores = surfer.jump_distribution
    for _ in range(iterations):
        scores = surfer.step(scores)
    return surfer.certify(scores, iterations)


def _by_elimination(
    graph: LinkGraph, jump_distribution: Floats, surfer: Surfer, stalled: RankSolution, tol: float
) -> RankSolution:
    """The ranks as the expected visits between two jumps. Near damping 1, sweeps cannot prove their error."""
    from sepset.engines.walk.solve import solve

    links = graph.link_matrix()
    damping = surfer.damping
    visits, relative_error = solve(damping * links, jump_probabilities(links, damping), jump_distribution, left=True)
    error_bound = 2 * relative_error  # The sum that they are divided by has that error too.
    if error_bound > tol:
        # A tenth is added, so that the figure is still a bound when it is rounded to two digits.
        provable = 1.1 * min(error_bound, stalled.error_bound)
        raise CannotSolve(
            f"at damping {damping!r}, the error can be proved under {provable:.2g} and no less; raise tol"
        )
    scores = visits / visits.sum()
    return surfer.certify(scores[surfer.links.nodes], stalled.sweeps)._replace(error_bound=error_bound)


def _undamped_scores(graph: LinkGraph, jump_distribution: Floats) -> Floats:
    """The stationary distribution at damping 1. Jumps pass through one extra node, so the matrix stays sparse."""
    from scipy import sparse

    from sepset.models.chain.structure import ChainStructure

    links = graph.link_matrix()
    into_extra_node = sparse.csr_array(jump_probabilities(links, damping=1)[:, None])
    out_of_extra_node = sparse.csr_array(jump_distribution[None, :])
    chain = ChainStructure(sparse.block_array([[links, into_extra_node], [out_of_extra_node, None]], format="csr"))
    if len(chain.ends) > 1:
        first, second = (graph.nodes[chain.members[end][0]] for end in chain.ends[:2])
        raise InputError(
            f"at damping 1 the ranks are not unique: the graph has {len(chain.ends):,} closed classes, such as "
            f"those of {first!r} and {second!r}. Use a damping under 1"
        )
    on_real_nodes = chain.stationary[:-1]
    return np.asarray(on_real_nodes / on_real_nodes.sum())
