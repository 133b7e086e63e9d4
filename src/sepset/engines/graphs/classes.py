"""The communicating classes of a directed graph, given as the non-zeros of a matrix in compressed rows.

Two nodes communicate if each reaches the other. A class is closed if no edge leaves it. Its period is the greatest
common divisor of the lengths of its cycles. Everything here costs O(nodes + edges).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel


class CommunicatingClasses(NamedTuple):
    """Classes are numbered in the order of their first nodes."""

    of: Ints  # (nodes,): each node's class
    closed: Bools  # (classes,)
    periods: Ints  # (classes,): 0 where there is no cycle
    depths: Ints  # (nodes,): steps from the class's first node; modulo the period, the node's phase


def _rows(matrix: Any) -> tuple[Ints, Ints]:
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)


@allocating_kernel
def _search(starts: Ints, targets: Ints, roots: Ints, groups: Ints) -> tuple[Ints, Ints, Ints]:
    """Breadth first, along edges within a group: the nodes in order, their depths, and the edge into each."""
    order, depths, via = np.empty(len(groups), np.int64), np.full(len(groups), -1), np.full(len(groups), -1)
    for found in range(len(roots)):
        order[found], depths[roots[found]] = roots[found], 0
    done, found = 0, len(roots)
    while done < found:
        node = order[done]
        done += 1
        for edge in range(starts[node], starts[node + 1]):
            target = targets[edge]
            if depths[target] < 0 and groups[target] == groups[node]:
                order[found], depths[target], via[target] = target, depths[node] + 1, edge
                found += 1
    return order[:found], depths, via


@allocating_kernel
def _periods(starts: Ints, targets: Ints, of: Ints, depths: Ints, count: int) -> tuple[Bools, Ints]:
    closed, periods = np.ones(count, np.bool_), np.zeros(count, np.int64)
    for node in range(len(of)):
        for target in targets[starts[node] : starts[node + 1]]:
            if of[target] != of[node]:
                closed[of[node]] = False
            elif periods[of[node]] != 1:
                periods[of[node]] = math.gcd(periods[of[node]], depths[node] + 1 - depths[target])
    return closed, periods


def classify(matrix: Any) -> CommunicatingClasses:
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(matrix, connection="strong")
    firsts = np.empty(count, np.int64)
    firsts[labels[::-1]] = np.arange(len(labels))[::-1]
    of, rows = np.argsort(np.argsort(firsts))[labels], _rows(matrix)
    depths = _search(*rows, firsts, of)[1]
    return CommunicatingClasses(of, *_periods(*rows, of, depths, count), depths)


def reachable(matrix: Any, sources: Bools, barred: Bools | None = None) -> Bools:
    """The sources, and the nodes that they reach without entering a barred one."""
    groups = np.zeros(len(sources), np.int64) if barred is None else (barred & ~sources).astype(np.int64)
    return _search(*_rows(matrix), np.flatnonzero(sources), groups)[1] >= 0


@allocating_kernel
def _sum_down_tree(order: Ints, via: Ints, sources: Ints, steps: Floats) -> Floats:
    heights = np.zeros(len(via))
    for node in order:
        if via[node] >= 0:
            heights[node] = heights[sources[via[node]]] + steps[via[node]]
    return heights


def potential(matrix: Any, classes: CommunicatingClasses, steps: Floats) -> Floats:
    """Heights such that height(target) - height(source) is an edge's entry of `steps`, on a tree of each class."""
    starts, targets = _rows(matrix)
    order, _, via = _search(starts, targets, np.flatnonzero(classes.depths == 0), classes.of)
    return _sum_down_tree(order, via, np.repeat(np.arange(len(via)), np.diff(starts)), steps)
