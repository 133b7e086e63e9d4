"""What a user has said about the graph, and ways to read a graph's matrix of arcs."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools


class GraphRules(NamedTuple):
    """The constraints on a search. Each matrix is (V, V), and true at [parent, child]."""

    required: Bools
    allowed: Bools  # includes the required
    max_parents: int


def parents_of(arcs: Bools, child: int) -> tuple[int, ...]:
    """A variable's parents, in rising order."""
    return tuple(np.flatnonzero(arcs[:, child]).tolist())


def all_parents(arcs: Bools) -> list[tuple[int, ...]]:
    """The parents of each variable."""
    parents: list[list[int]] = [[] for _ in range(len(arcs))]
    for parent, child in edges_of(arcs):
        parents[child].append(parent)
    return list(map(tuple, parents))


def edges_of(arcs: Bools) -> list[tuple[int, int]]:
    """Each (parent, child), sorted."""
    parents, children = arcs.nonzero()
    return list(zip(parents.tolist(), children.tolist(), strict=True))
