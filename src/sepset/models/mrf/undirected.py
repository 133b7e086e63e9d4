"""The graph of a random field, in which two variables are joined if they share a factor.

Separation in this graph implies conditional independence: that is the global Markov property. NetworkX is imported
only when a graph is made, as it is slow to import and no query needs it.
"""

from collections.abc import Iterable, Iterator


class UndirectedGraph:
    """A graph on the nodes 0, 1, ..., `size` - 1."""

    def __init__(self, size: int, edges: Iterable[tuple[int, int]]) -> None:
        import networkx

        self._graph = networkx.empty_graph(size)
        self._graph.add_edges_from(edges)

    def neighbours(self, node: int) -> list[int]:
        """Return the nodes that are joined to one, rising."""
        return sorted(self._graph[node])

    def cliques(self) -> Iterator[list[int]]:
        """Yield every set of nodes that are all joined to one another, smallest first."""
        import networkx

        return (sorted(clique) for clique in networkx.enumerate_all_cliques(self._graph))

    def maximal_cliques(self) -> list[list[int]]:
        """Return the cliques that lie in no larger one, sorted."""
        import networkx

        return sorted(sorted(clique) for clique in networkx.find_cliques(self._graph))

    def shortest_path(self, sources: set[int], targets: set[int], avoided: set[int]) -> tuple[int, ...] | None:
        """Return a shortest path from a source to a target through none of `avoided`, by breadth-first search."""
        frontier: dict[int, tuple[int, ...]] = {node: (node,) for node in sorted(sources)}  # with a path to each
        seen = sources | avoided
        while frontier:
            reached = targets & frontier.keys()
            if reached:
                return frontier[min(reached)]
            next_frontier = {}
            for node, path in frontier.items():
                for neighbour in self._graph[node]:
                    if neighbour not in seen:
                        next_frontier[neighbour] = (*path, neighbour)
            frontier = next_frontier
            seen |= frontier.keys()
        return None
