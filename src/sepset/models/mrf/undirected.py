"""The graph of a random field, in which two variables are joined if they share a factor.

Separation in this graph implies conditional independence: that is the global Markov property. NetworkX is imported
only when cliques are wanted, as it is slow to import and no query needs it.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Array, Ints, offsets_of
from sepset.engines.factors.graph import Scopes

if TYPE_CHECKING:
    import networkx

_SOURCE = -1  # what a search has reached a source from


def pairs_in(scopes: Scopes) -> Ints:
    """Return each pair of variables of each factor: (pairs, 2)."""
    arities = scopes.arities
    pairs = [np.zeros((0, 2), np.int64)]
    for arity in np.unique(arities[arities > 1]).tolist():
        starts = scopes.first[:-1][arities == arity]
        places = starts[:, None, None] + np.array(list(combinations(range(arity), 2)))
        pairs.append(scopes.variables[places.reshape(-1, 2)])
    return np.concatenate(pairs)


class UndirectedGraph:
    """A graph on the nodes 0, 1, ..., `size` - 1. An edge may be given more than once, and either way round."""

    def __init__(self, size: int, edges: Array | Iterable[tuple[int, int]]) -> None:
        ends = np.asarray(edges if isinstance(edges, np.ndarray) else list(edges), np.int64).reshape(-1, 2)
        tails, heads = ends.T
        arcs = np.sort(np.append(tails * size + heads, heads * size + tails))
        arcs = arcs[np.diff(arcs, prepend=-1) > 0]
        self._size = size
        self._tails, self._heads = np.divmod(arcs, size)
        self._first_arc = offsets_of(np.bincount(self._tails, minlength=size))

    def edges(self) -> list[tuple[int, int]]:
        """Return each edge once, with its lesser node first, sorted."""
        is_rising = self._tails < self._heads
        return list(zip(self._tails[is_rising].tolist(), self._heads[is_rising].tolist(), strict=True))

    def neighbours(self, node: int) -> list[int]:
        """Return the nodes that are joined to one, rising."""
        neighbours: list[int] = self._heads[self._first_arc[node] : self._first_arc[node + 1]].tolist()
        return neighbours

    @cached_property
    def _networkx(self) -> "networkx.Graph":
        import networkx

        graph = networkx.empty_graph(self._size)
        graph.add_edges_from(self.edges())
        return graph

    def cliques(self) -> Iterator[list[int]]:
        """Yield every set of nodes that are all joined to one another, smallest first."""
        import networkx

        return (sorted(clique) for clique in networkx.enumerate_all_cliques(self._networkx))

    def maximal_cliques(self) -> list[list[int]]:
        """Return the cliques that lie in no larger one, sorted."""
        import networkx

        return sorted(sorted(clique) for clique in networkx.find_cliques(self._networkx))

    def shortest_path(self, sources: set[int], targets: set[int], avoided: set[int]) -> tuple[int, ...] | None:
        """Return a shortest path from a source to a target through none of `avoided`, by breadth-first search."""
        frontier = sorted(sources)
        reached_from = dict.fromkeys(frontier, _SOURCE)
        while frontier:
            reached = targets.intersection(frontier)
            if reached:
                path = [min(reached)]
                while reached_from[path[-1]] != _SOURCE:
                    path.append(reached_from[path[-1]])
                return tuple(reversed(path))
            next_frontier = []
            for node in frontier:
                for neighbour in self.neighbours(node):
                    if neighbour not in reached_from and neighbour not in avoided:
                        reached_from[neighbour] = node
                        next_frontier.append(neighbour)
            frontier = next_frontier
        return None
