"""A directed acyclic graph over nodes 0, 1, ..., and the independences that it implies.

Two sets of nodes are *d-separated* by a third if that blocks every path between them. A collider on a path, a node at
which two arrows meet, blocks it unless the collider or one of its descendants is given. Any other node blocks it if
that node is given.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, section 3.3. MIT Press.
"""

import graphlib
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

from sepset.core.errors import InputError
from sepset.core.names import Name

_Visit: TypeAlias = tuple[int, bool]  # a node, and whether the path came to it from a parent


def topological_order(parents: Sequence[Sequence[int]], names: Sequence[Name]) -> list[int]:
    """The nodes, each after its parents. A cycle is refused, and spelt out with `names`."""
    return DAG(parents, names).order


class DAG:
    """A graph given by each node's parents. `order` lists the nodes, parents first. A cycle is refused."""

    def __init__(self, parents: Sequence[Sequence[int]], names: Sequence[Name]) -> None:
        self.parents = parents
        self.children: list[list[int]] = [[] for _ in parents]
        roots = {}  # a set that keeps the order in which they are met
        for child, of_child in enumerate(parents):
            if not of_child:
                roots[child] = True
            for parent in of_child:
                self.children[parent].append(child)
                if not parents[parent]:
                    roots[parent] = True

        # Kahn's method. The list grows as it is read.
        self.order = list(roots)
        parents_left = list(map(len, parents))
        for node in self.order:
            for child in self.children[node]:
                parents_left[child] -= 1
                if not parents_left[child]:
                    self.order.append(child)
        if len(self.order) < len(parents):
            _refuse_cycle(parents, names)

    def ancestors(self, nodes: Iterable[int], cut: Collection[int] = ()) -> set[int]:
        """The nodes and their ancestors, with the edges into `cut` ignored."""
        return _reachable(nodes, self.parents, dead_ends=cut)

    def descendants(self, nodes: Iterable[int]) -> set[int]:
        """The nodes and their descendants."""
        return _reachable(nodes, self.children, dead_ends=())

    def blanket(self, node: int) -> list[int]:
        """A node's Markov blanket: its parents, its children and their other parents."""
        members = {*self.parents[node], *self.children[node]}
        for child in self.children[node]:
            members.update(self.parents[child])
        return sorted(members - {node})

    def moral_edges(self) -> list[tuple[int, int]]:
        """Each pair of nodes that are in one family."""
        pairs: set[tuple[int, int]] = set()
        for child, parents in enumerate(self.parents):
            pairs.update(combinations(sorted([*parents, child]), 2))
        return sorted(pairs)

    def open_path(self, sources: Collection[int], targets: Collection[int], given: Collection[int]) -> list[int] | None:
        """A shortest path that `given` does not block, by breadth-first search. Cost: O(nodes + edges)."""
        open_colliders = self.ancestors(given)
        previous: dict[_Visit, _Visit | None] = {(node, False): None for node in sources}
        waiting = deque(previous)
        while waiting:
            visit = waiting.popleft()
            node, from_parent = visit
            if node in targets:
                return _path_to(visit, previous)

            onward = []
            if node not in given:
                onward += [(child, True) for child in self.children[node]]
            may_go_up = node in open_colliders if from_parent else node not in given
            if may_go_up:
                onward += [(parent, False) for parent in self.parents[node]]
            for step in onward:
                if step not in previous:
                    previous[step] = visit
                    waiting.append(step)
        return None


def _refuse_cycle(parents: Sequence[Sequence[int]], names: Sequence[Name]) -> None:
    try:
        graphlib.TopologicalSorter(dict(enumerate(parents))).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(str(names[node]) for node in error.args[1])
        raise InputError(f"the network has a cycle: {cycle}") from None


def _path_to(last: _Visit, previous: Mapping[_Visit, _Visit | None]) -> list[int]:
    path = []
    visit: _Visit | None = last
    while visit is not None:
        path.append(visit[0])
        visit = previous[visit]
    return path[::-1]


def _reachable(nodes: Iterable[int], neighbours: Sequence[Sequence[int]], dead_ends: Collection[int]) -> set[int]:
    reached = set(nodes)
    waiting = list(reached)
    while waiting:
        node = waiting.pop()
        if node in dead_ends:
            continue
        new = [other for other in neighbours[node] if other not in reached]
        reached.update(new)
        waiting += new
    return reached
