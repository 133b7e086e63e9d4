"""The communicating classes of a directed graph, given as the non-zeros of a matrix in compressed rows.

Two nodes communicate if each reaches the other. A class is closed if no edge leaves it. Its period is the greatest
common divisor of the lengths of its cycles. With depths from a breadth-first search of the class, that is also the
greatest common divisor of depth(source) + 1 - depth(target) over its edges.

Everything here costs O(nodes + edges).
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CommunicatingClasses(NamedTuple):
    """The classes of a graph, numbered in the order of their first nodes."""

    of: Ints  # (nodes,): each node's class
    closed: Bools  # (classes,)
    periods: Ints  # (classes,): 0 where there is no cycle
    depths: Ints  # (nodes,): steps from the class's first node; modulo the period, the node's phase


class _SearchForest(NamedTuple):
    """What a breadth-first search found."""

    order: Ints  # the nodes that were reached, as they were reached
    depths: Ints  # (nodes,): -1 where a node was not reached
    parent_edges: Ints  # (nodes,): the edge that reached each node; -1 for a root too


def classify(matrix: "csr_array") -> CommunicatingClasses:
    """The strongly connected components, and which are closed, and their periods."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(matrix, connection="strong")
    # Written from the last node to the first, so that the first node of each class is what stays.
    first_nodes = np.empty(count, np.int64)
    first_nodes[labels[::-1]] = np.arange(len(labels))[::-1]
    class_of_label = np.argsort(np.argsort(first_nodes))
    class_of = class_of_label[labels]

    starts, targets = _compressed_rows(matrix)
    depths = _search(starts, targets, first_nodes, class_of).depths
    closed, periods = _closure_and_periods(starts, targets, class_of, depths, count)
    return CommunicatingClasses(class_of, closed, periods, depths)


def reachable(matrix: "csr_array", sources: Bools, barred: Bools | None = None) -> Bools:
    """The sources, and the nodes that they reach without entering a barred one."""
    groups = np.zeros(len(sources), np.int64)
    if barred is not None:
        groups[barred & ~sources] = 1
    starts, targets = _compressed_rows(matrix)
    return _search(starts, targets, np.flatnonzero(sources), groups).depths >= 0


def potential(matrix: "csr_array", classes: CommunicatingClasses, rises: Floats) -> Floats:
    """A height for each node, such that each edge of a spanning tree of each class rises by its entry of `rises`."""
    starts, targets = _compressed_rows(matrix)
    forest = _search(starts, targets, np.flatnonzero(classes.depths == 0), classes.of)
    edge_sources = np.repeat(np.arange(len(classes.of)), np.diff(starts))
    return _sum_from_roots(forest.order, forest.parent_edges, edge_sources, rises)


def _compressed_rows(matrix: "csr_array") -> tuple[Ints, Ints]:
    """Where each node's edges start, and their targets, in one integer type so that a kernel compiles once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)


def _search(starts: Ints, targets: Ints, roots: Ints, groups: Ints) -> _SearchForest:
    """Breadth-first search from the roots, along the edges whose two ends are in one group."""
    return _SearchForest(*_breadth_first(starts, targets, roots, groups))


@allocating_kernel
def _breadth_first(starts: Ints, targets: Ints, roots: Ints, groups: Ints) -> tuple[Ints, Ints, Ints]:
    """The fields of a `_SearchForest`."""
    size = len(groups)
    queue = np.empty(size, np.int64)
    depths = np.full(size, -1)
    parent_edges = np.full(size, -1)
    n_queued = 0
    for root in roots:
        queue[n_queued] = root
        depths[root] = 0
        n_queued += 1

    n_visited = 0
    while n_visited < n_queued:
        node = queue[n_visited]
        n_visited += 1
        for edge in range(starts[node], starts[node + 1]):
            target = targets[edge]
            if depths[target] < 0 and groups[target] == groups[node]:
                depths[target] = depths[node] + 1
                parent_edges[target] = edge
                queue[n_queued] = target
                n_queued += 1
    return queue[:n_queued], depths, parent_edges


@allocating_kernel
def _closure_and_periods(starts: Ints, targets: Ints, class_of: Ints, depths: Ints, count: int) -> tuple[Bools, Ints]:
    """Whether each of `count` classes is closed, and its period."""
    closed = np.ones(count, np.bool_)
    periods = np.zeros(count, np.int64)
    for node in range(len(class_of)):
        number = class_of[node]
        for target in targets[starts[node] : starts[node + 1]]:
            if class_of[target] != number:
                closed[number] = False
            elif periods[number] != 1:
                periods[number] = math.gcd(periods[number], depths[node] + 1 - depths[target])
    return closed, periods


@allocating_kernel
def _sum_from_roots(order: Ints, parent_edges: Ints, edge_sources: Ints, rises: Floats) -> Floats:
    """For each node, the sum of `rises` along the path to it from its root."""
    heights = np.zeros(len(parent_edges))
    for node in order:
        edge = parent_edges[node]
        if edge >= 0:
            heights[node] = heights[edge_sources[edge]] + rises[edge]
    return heights
