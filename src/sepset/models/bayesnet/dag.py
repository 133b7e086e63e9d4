"""A directed acyclic graph over nodes 0, 1, ..., and the independences that it implies."""

import graphlib
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import combinations

from sepset.core.errors import InputError
from sepset.core.names import Name


class DAG:
    def __init__(self, parents: Sequence[Sequence[int]], names: Sequence[Name]) -> None:
        self.parents = parents
        try:
            self.order = list(graphlib.TopologicalSorter(dict(enumerate(parents))).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the network has a cycle: {' -> '.join(str(names[v]) for v in error.args[1])}") from None

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(child)
        return children

    def ancestors(self, nodes: Iterable[int], cut: Collection[int] = ()) -> set[int]:
        """With the nodes themselves. The edges into `cut` are ignored."""
        return _closure(nodes, self.parents, cut)

    def descendants(self, nodes: Iterable[int]) -> set[int]:
        """With the nodes themselves."""
        return _closure(nodes, self.children, ())

    def blanket(self, node: int) -> list[int]:
        spouses = (parent for child in self.children[node] for parent in self.parents[child])
        return sorted({*self.parents[node], *self.children[node], *spouses} - {node})

    def moral_edges(self) -> list[tuple[int, int]]:
        return sorted(
            {pair for child, parents in enumerate(self.parents) for pair in combinations(sorted([*parents, child]), 2)}
        )

    def open_path(self, sources: Collection[int], targets: Collection[int], given: Collection[int]) -> list[int] | None:
        """A shortest path that `given` leaves open. Cost: O(nodes + edges).

        A collider lets a path through if it or a descendant is given, and any other node if it is not given.
        """
        opened = self.ancestors(given)
        # A visit is a node, and whether it was entered along an arrow.
        before: dict[tuple[int, bool], tuple[int, bool] | None] = {(node, False): None for node in sources}
        waiting = deque(before)
        while waiting:
            node, along = visit = waiting.popleft()
            if node in targets:
                path, step = [node], before[visit]
                while step is not None:
                    path, step = [step[0], *path], before[step]
                return path
            onward = [] if node in given else [(child, True) for child in self.children[node]]
            if node in opened if along else node not in given:
                onward += [(parent, False) for parent in self.parents[node]]
            for step in onward:
                if step not in before:
                    before[step] = visit
                    waiting.append(step)
        return None


def _closure(nodes: Iterable[int], links: Sequence[Sequence[int]], cut: Collection[int]) -> set[int]:
    found = set(nodes)
    waiting = list(found)
    while waiting:
        node = waiting.pop()
        new = [] if node in cut else [other for other in links[node] if other not in found]
        found.update(new)
        waiting += new
    return found
