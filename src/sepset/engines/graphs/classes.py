"""The communicating classes of a directed graph, given as the non-zeros of a matrix in compressed rows.

Two nodes communicate if each reaches the other. A class is closed if no edge leaves it. Its period is the greatest
common divisor of the lengths of its cycles. With depths from a breadth-first search of the class, that is also the
greatest common divisor of depth(source) + 1 - depth(target) over its edges.

Everything here costs O(nodes + edges).
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.graphs.components import strong_components
from sepset.engines.graphs.rows import CompressedRows


class CommunicatingClasses(NamedTuple):
    """The classes of a graph, numbered in the order of their first nodes."""

    of: Ints  # (nodes,): each node's class
    closed: Bools  # (classes,)
    periods: Ints  # (classes,): 0 where there is no cycle
    depths: Ints  # (nodes,): steps from the class's first node; modulo the period, the node's phase


def classify(graph: CompressedRows) -> CommunicatingClasses:
    """The strongly connected components, and which are closed, and their periods."""
    count, component_of = strong_components(graph.starts, graph.targets)
    size = len(component_of)
    classes = CommunicatingClasses(
        np.empty(size, np.int64), np.empty(count, bool), np.empty(count, np.int64), np.empty(size, np.int64)
    )
    _describe(graph, component_of, np.empty(size, np.int64), classes)
    return classes


def reachable(graph: CompressedRows, sources: Bools, barred: Bools | None = None) -> Bools:
    """The sources, and the nodes that they reach without entering a barred one."""
    reached = sources.copy()
    unseen = ~sources if barred is None else ~(sources | barred)
    _spread(graph, unseen, np.empty(len(sources), np.int64), reached)
    return reached


@interpretable(steps=lambda graph, *_: 2 * len(graph.targets))
@kernel
def _describe(graph: CompressedRows, component_of: Ints, queue: Ints, classes: CommunicatingClasses) -> None:
    """Fill in `classes`, by a breadth-first search of each component from its first node. `queue` is scratch space."""
    depths = classes.depths
    for node in range(len(depths)):
        depths[node] = -1
    number = 0
    for root in range(len(depths)):
        if depths[root] >= 0:
            continue
        component = component_of[root]
        is_closed = True
        period = 0
        depths[root] = 0
        queue[0] = root
        n_queued = 1
        n_visited = 0
        while n_visited < n_queued:
            node = queue[n_visited]
            n_visited += 1
            classes.of[node] = number
            for edge in range(np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])):
                target = np.uint64(graph.targets[edge])  # Unsigned, it needs no test for a negative index.
                if component_of[target] != component:
                    is_closed = False
                elif depths[target] < 0:
                    depths[target] = depths[node] + 1
                    queue[n_queued] = target
                    n_queued += 1
                elif period != 1:
                    period = math.gcd(period, depths[node] + 1 - depths[target])
        classes.closed[number] = is_closed
        classes.periods[number] = period
        number += 1


@interpretable(steps=lambda graph, *_: len(graph.targets))
@kernel
def _spread(graph: CompressedRows, unseen: Bools, queue: Ints, reached: Bools) -> None:
    """Add to `reached` the `unseen` nodes that it leads to. `queue` is scratch space."""
    n_queued = 0
    n_unseen = 0
    for node in range(len(reached)):
        if reached[node]:
            queue[n_queued] = node
            n_queued += 1
        elif unseen[node]:
            n_unseen += 1

    n_visited = 0
    while n_visited < n_queued and n_unseen:
        node = queue[n_visited]
        n_visited += 1
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            target = graph.targets[edge]
            if unseen[target]:
                unseen[target] = False
                n_unseen -= 1
                reached[target] = True
                queue[n_queued] = target
                n_queued += 1
