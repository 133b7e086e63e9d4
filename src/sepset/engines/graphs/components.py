"""The strongly connected components of a directed graph in compressed rows, by one depth-first search.

R. Tarjan, "Depth-first search and linear graph algorithms", SIAM Journal on Computing 1(2), 1972, 146-160.
"""

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable


def strong_components(starts: Ints, targets: Array) -> tuple[int, Ints]:
    """The number of components, and each node's. No edge leads to one with a higher number. Cost: O(nodes + edges)."""
    size = len(starts) - 1
    component_of = np.empty(size, np.int64)
    count = _search(starts, targets, component_of, np.zeros((5, size), np.int64))
    return count, component_of


@interpretable(steps=lambda starts, targets, *_: 10 * len(starts) + len(targets))
@kernel
def _search(starts: Ints, targets: Array, component_of: Ints, scratch: Ints) -> int:
    """Fill in `component_of`, and return the number of components. `scratch` comes in as zeros."""
    size = len(component_of)
    finished = size + 1  # later than any arrival: the `earliest` of a node that has its component
    arrivals = scratch[0]  # when the search came to each node, from 1 up
    earliest = scratch[1]  # the earliest arrival that each node is known to lead back to; 0 until it is seen
    next_edges = scratch[2]
    path = scratch[3]  # from the root to where the search is
    waiting = scratch[4]  # the nodes that have been seen, and have no component yet
    n_arrived = 0
    n_waiting = 0
    count = 0

    for root in range(size):
        if arrivals[root]:
            continue
        depth = 0
        path[0] = root
        while depth >= 0:
            node = path[depth]
            if not arrivals[node]:
                n_arrived += 1
                arrivals[node] = n_arrived
                earliest[node] = n_arrived
                next_edges[node] = starts[node]
                waiting[n_waiting] = node
                n_waiting += 1

            # The edge by which the search goes deeper is taken again on the way back, for what was found there.
            edge = next_edges[node]
            least = earliest[node]
            while edge < starts[node + 1] and earliest[targets[edge]]:
                least = min(least, earliest[targets[edge]])
                edge += 1
            next_edges[node] = edge
            earliest[node] = least
            if edge < starts[node + 1]:
                depth += 1
                path[depth] = targets[edge]
                continue

            depth -= 1
            if least == arrivals[node]:
                while earliest[node] != finished:
                    n_waiting -= 1
                    component_of[waiting[n_waiting]] = count
                    earliest[waiting[n_waiting]] = finished
                count += 1
    return count
