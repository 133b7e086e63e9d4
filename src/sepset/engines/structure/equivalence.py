"""Graphs that imply the same independences: those with one skeleton and the same unshielded colliders."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from sepset.core.arrays import Bools


class Pattern:
    """A skeleton whose edges are given directions one at a time, and never so as to close a cycle."""

    def __init__(self, skeleton: Bools) -> None:
        self.near = [set(np.flatnonzero(row).tolist()) for row in skeleton | skeleton.T]
        self.open = [set(each) for each in self.near]
        self.parents: list[set[int]] = [set() for _ in self.near]

    def _reaches(self, source: int, target: int) -> bool:
        met, waiting = {target}, [target]
        while waiting and source not in met:
            new = self.parents[waiting.pop()] - met
            met |= new
            waiting += new
        return source in met

    def direct(self, a: int, b: int) -> bool:
        """Make a -> b, if the edge is still open and that closes no cycle."""
        if b not in self.open[a] or self._reaches(b, a):
            return False
        self.open[a].remove(b)
        self.open[b].remove(a)
        self.parents[b].add(a)
        return True

    def _compelled(self, a: int, b: int) -> bool:
        """Meek's four rules: whether b -> a would make a new collider or a cycle."""
        if self.parents[a] - self.near[b] or self._reaches(a, b):
            return True
        if any(d not in self.near[c] for c, d in combinations(self.open[a] & self.parents[b], 2)):
            return True
        return any((self.parents[c] & self.open[a]) - self.near[b] for c in self.parents[b] & self.near[a])

    def open_edges(self) -> list[tuple[int, int]]:
        """Each one both ways round."""
        return [(a, b) for a, others in enumerate(self.open) for b in sorted(others)]

    def close(self) -> None:
        """Direct every edge whose direction follows from the others'."""
        while sum(b in self.open[a] and self._compelled(a, b) and self.direct(a, b) for a, b in self.open_edges()):
            pass

    def any_member(self) -> Bools:
        """One graph that fits the pattern."""
        self.close()
        for a, b in self.open_edges():
            if self.direct(a, b):
                self.close()
        arcs = np.zeros((len(self.near), len(self.near)), bool)
        for child, parents in enumerate(self.parents):
            arcs[list(parents), child] = True
        return arcs


def undirected(arcs: Bools, known: Iterable[Sequence[int]] = ()) -> list[tuple[int, int]]:
    """The edges that point the other way in some equivalent graph which keeps the directions of `known`."""
    pattern = Pattern(arcs)
    for a, b in known:
        pattern.direct(a, b)
    for child, column in enumerate(arcs.T):
        for a, b in combinations(np.flatnonzero(column).tolist(), 2):
            if b not in pattern.near[a]:
                pattern.direct(a, child)
                pattern.direct(b, child)
    pattern.close()
    return [(a, b) for a, b in pattern.open_edges() if arcs[a, b]]
