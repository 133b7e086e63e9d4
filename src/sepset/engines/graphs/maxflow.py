"""The minimum cut of a graph, by Boykov and Kolmogorov's algorithm for the maximum flow.

Two search trees of arcs that can still carry flow are kept, one from the source and one from the sink. Three stages
repeat until the trees cannot grow, and then the sink's tree is one side of a minimum cut.

    grow      An *active* node takes its free neighbours into its tree, until an arc leads to the other tree.
    augment   Flow is pushed along the path through that arc. A node whose arc to its parent fills is an *orphan*.
    adopt     Each orphan finds a new parent in its tree, or becomes free.

Each edge is two arcs, one each way, which are each other's *reverse*. The source and the sink are not nodes: a node's
arcs from the one and to the other are a single signed number, its *excess*.

Boykov, Y. and Kolmogorov, V. (2004). An experimental comparison of min-cut/max-flow algorithms for energy minimization
in vision. IEEE Transactions on Pattern Analysis and Machine Intelligence 26(9), 1124-1137.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import allocating_kernel, inline, subroutine

# The tree that a node is in.
_FREE, _SOURCE, _SINK = range(3)

# What stands in `parents` for a node that has no arc to a parent.
_TERMINAL = -1  # Its parent is the source or the sink.
_ORPHAN = -2

_NO_ARC = -1
_UNREACHABLE = 1 << 30  # the depth of a node that is cut off from its terminal

# The entries of `ring_ends`.
_ACTIVE_HEAD, _ACTIVE_TAIL, _ORPHANS_HEAD, _ORPHANS_TAIL = range(4)


class _FlowNetwork(NamedTuple):
    """The residual graph, and the two search trees in it. Indices are 32-bit, so that more of it stays in cache."""

    first_arc: Array  # where the arcs out of each node start
    heads: Array  # for each arc, the node that it leads to
    reverses: Array  # for each arc
    residuals: Floats  # what each arc can still carry
    excess: Floats  # what each node can still take from the source, or if negative give to the sink
    trees: Array  # for each node: _FREE, _SOURCE or _SINK
    parents: Array  # the arc from each node to its parent
    depths: Array  # how many arcs each node is from its terminal
    stamps: Array  # the time, counted in augmentations, at which each node's depth was last known to be right
    active: Array  # a queue of nodes, in a ring
    is_active: Bools
    orphans: Array  # a queue of nodes, in a ring
    ring_ends: Array


@allocating_kernel
def minimum_cut(excess: Floats, tails: Array, heads: Array, forward: Floats, backward: Floats) -> Bools:
    """Return which nodes are on the sink's side of a cheapest cut. `excess` is overwritten.

    Being on that side costs a node its `excess`. An edge costs `forward` if only its head is there, and `backward` if
    only its tail is.
    """
    node_count = len(excess)
    arc_count = 2 * len(tails)
    network = _FlowNetwork(
        first_arc=np.zeros(node_count + 2, np.uint32),
        heads=np.empty(arc_count, np.uint32),
        reverses=np.empty(arc_count, np.uint32),
        residuals=np.empty(arc_count),
        excess=excess,
        trees=np.zeros(node_count, np.uint8),
        parents=np.zeros(node_count, np.int32),
        depths=np.zeros(node_count, np.int32),
        stamps=np.zeros(node_count, np.int32),
        active=np.empty(node_count + 1, np.uint32),
        is_active=np.zeros(node_count, np.bool_),
        orphans=np.empty(node_count + 1, np.uint32),
        ring_ends=np.zeros(4, np.int64),
    )
    _add_arcs(network, tails, heads, forward, backward)
    _plant_trees(network)
    _maximise_flow(network)
    return np.asarray(network.trees == _SINK)


@inline
def _add_arcs(network: _FlowNetwork, tails: Array, heads: Array, forward: Floats, backward: Floats) -> None:
    """Group the arcs by the node that they leave, with a counting sort."""
    first_arc = network.first_arc
    excess = network.excess
    # The counts go two places up. Entry node + 1 then serves as the node's next free arc, and ends as the next start.
    for edge in range(len(tails)):
        first_arc[tails[edge] + 2] += 1
        first_arc[heads[edge] + 2] += 1
    for node in range(len(excess)):
        first_arc[node + 2] += first_arc[node + 1]

    for edge in range(len(tails)):
        tail = tails[edge]
        head = heads[edge]
        arc = first_arc[tail + 1]
        reverse = first_arc[head + 1]
        first_arc[tail + 1] = arc + 1
        first_arc[head + 1] = reverse + 1

        # A path of one edge is pushed at once. In a noisy image those carry most of the flow.
        forward_flow = max(min(excess[tail], -excess[head], forward[edge]), 0.0)
        backward_flow = max(min(excess[head], -excess[tail], backward[edge]), 0.0)
        flow = forward_flow - backward_flow
        excess[tail] -= flow
        excess[head] += flow

        network.heads[arc] = head
        network.reverses[arc] = reverse
        network.residuals[arc] = forward[edge] - flow
        network.heads[reverse] = tail
        network.reverses[reverse] = arc
        network.residuals[reverse] = backward[edge] + flow


@inline
def _plant_trees(network: _FlowNetwork) -> None:
    """Make each node with an excess an active child of the source or the sink."""
    for node in range(len(network.excess)):
        if network.excess[node] != 0:
            network.trees[node] = _SOURCE if network.excess[node] > 0 else _SINK
            network.parents[node] = _TERMINAL
            network.depths[node] = 1
            _activate(network, node)


@inline
def _maximise_flow(network: _FlowNetwork) -> None:
    """Grow, augment and adopt, until no node is active."""
    ends = network.ring_ends
    time = 0
    while ends[_ACTIVE_HEAD] != ends[_ACTIVE_TAIL]:
        node = network.active[ends[_ACTIVE_HEAD]]
        while True:
            bridge = _grow(network, node)
            if bridge == _NO_ARC:
                break
            time += 1
            _augment(network, bridge)
            while ends[_ORPHANS_HEAD] != ends[_ORPHANS_TAIL]:
                orphan = network.orphans[ends[_ORPHANS_HEAD]]
                ends[_ORPHANS_HEAD] = _next_in_ring(network.orphans, ends[_ORPHANS_HEAD])
                _adopt(network, orphan, time)
        network.is_active[node] = False
        ends[_ACTIVE_HEAD] = _next_in_ring(network.active, ends[_ACTIVE_HEAD])


@inline
def _signed(arc: int) -> int:
    """Return an arc as an int64. Numba makes a float of a value that may be either an unsigned arc or _NO_ARC."""
    return int(np.int64(arc))


@inline
def _next_in_ring(ring: Array, position: int) -> int:
    return position + 1 if position + 1 < len(ring) else 0


@inline
def _activate(network: _FlowNetwork, node: int) -> None:
    if not network.is_active[node]:
        network.is_active[node] = True
        network.active[network.ring_ends[_ACTIVE_TAIL]] = node
        network.ring_ends[_ACTIVE_TAIL] = _next_in_ring(network.active, network.ring_ends[_ACTIVE_TAIL])


@inline
def _make_orphan(network: _FlowNetwork, node: int) -> None:
    network.parents[node] = _ORPHAN
    network.orphans[network.ring_ends[_ORPHANS_TAIL]] = node
    network.ring_ends[_ORPHANS_TAIL] = _next_in_ring(network.orphans, network.ring_ends[_ORPHANS_TAIL])


@inline
def _carrying_arc(network: _FlowNetwork, to_parent: int, tree: int) -> int:
    """Return the arc on which flow passes between a node and its parent: away from the source, or towards the sink."""
    return int(network.reverses[to_parent] if tree == _SOURCE else to_parent)


@subroutine
def _grow(network: _FlowNetwork, node: int) -> int:
    """Take a node's free neighbours into its tree. Return an arc from the source's tree to the sink's, or _NO_ARC."""
    tree = network.trees[node]
    if tree == _FREE:
        return _NO_ARC
    for arc in range(network.first_arc[node], network.first_arc[node + 1]):
        neighbour = network.heads[arc]
        carrying = arc if tree == _SOURCE else network.reverses[arc]
        if network.residuals[carrying] > 0:
            if network.trees[neighbour] == _FREE:
                network.trees[neighbour] = tree
                _activate(network, neighbour)
            elif network.trees[neighbour] != tree:
                return _signed(carrying)
            elif network.stamps[neighbour] > network.stamps[node] or network.depths[neighbour] <= network.depths[node]:
                continue  # A neighbour in the same tree changes its parent only for a path that is known to be shorter.
            network.parents[neighbour] = network.reverses[arc]
            network.stamps[neighbour] = network.stamps[node]
            network.depths[neighbour] = network.depths[node] + 1
    return _NO_ARC


@subroutine
def _augment(network: _FlowNetwork, bridge: int) -> None:
    """Push as much as fits along the path through `bridge`, an arc from the source's tree to the sink's."""
    source_end = network.heads[network.reverses[bridge]]
    sink_end = network.heads[bridge]
    flow = network.residuals[bridge]
    flow = _bottleneck(network, source_end, _SOURCE, flow)
    flow = _bottleneck(network, sink_end, _SINK, flow)
    _push(network, source_end, _SOURCE, flow)
    _push(network, sink_end, _SINK, flow)
    network.residuals[bridge] -= flow
    network.residuals[network.reverses[bridge]] += flow


@inline
def _bottleneck(network: _FlowNetwork, node: int, tree: int, flow: float) -> float:
    """Return as much of `flow` as fits between a node and its terminal."""
    while network.parents[node] != _TERMINAL:
        to_parent = network.parents[node]
        flow = min(flow, network.residuals[_carrying_arc(network, to_parent, tree)])
        node = network.heads[to_parent]
    return float(min(flow, abs(network.excess[node])))


@inline
def _push(network: _FlowNetwork, node: int, tree: int, flow: float) -> None:
    """Push `flow` between a node and its terminal, and make an orphan of each node whose arc fills."""
    while network.parents[node] != _TERMINAL:
        to_parent = network.parents[node]
        carrying = _carrying_arc(network, to_parent, tree)
        network.residuals[carrying] -= flow
        network.residuals[network.reverses[carrying]] += flow
        if network.residuals[carrying] == 0:
            _make_orphan(network, node)
        node = network.heads[to_parent]
    network.excess[node] += flow if tree == _SINK else -flow
    if network.excess[node] == 0:
        _make_orphan(network, node)


@subroutine
def _adopt(network: _FlowNetwork, orphan: int, time: int) -> None:
    """Give an orphan the parent that is nearest to its terminal. With none, free it, and orphan its children."""
    tree = network.trees[orphan]
    best_arc = _NO_ARC
    least_depth = _UNREACHABLE
    for arc in range(network.first_arc[orphan], network.first_arc[orphan + 1]):
        neighbour = network.heads[arc]
        if network.trees[neighbour] == tree and network.residuals[_carrying_arc(network, arc, tree)] > 0:
            depth = _depth(network, neighbour, time)
            if depth < least_depth:
                best_arc = _signed(arc)
                least_depth = depth
    if best_arc != _NO_ARC:
        network.parents[orphan] = best_arc
        network.stamps[orphan] = time
        network.depths[orphan] = least_depth + 1
        return

    network.trees[orphan] = _FREE
    for arc in range(network.first_arc[orphan], network.first_arc[orphan + 1]):
        neighbour = network.heads[arc]
        if network.trees[neighbour] == tree:
            if network.residuals[_carrying_arc(network, arc, tree)] > 0:
                _activate(network, neighbour)
            if network.parents[neighbour] == network.reverses[arc]:
                _make_orphan(network, neighbour)


@subroutine
def _depth(network: _FlowNetwork, start: int, time: int) -> int:
    """Return how far a node is from its terminal, or _UNREACHABLE if its line of parents ends at an orphan.

    The nodes on the way are stamped with their depths, so that the next search along that line stops early.
    """
    node = start
    depth = 0
    while network.stamps[node] != time:
        if network.parents[node] == _ORPHAN:
            return _UNREACHABLE
        if network.parents[node] == _TERMINAL:
            network.stamps[node] = time
            network.depths[node] = 1
            break
        node = network.heads[network.parents[node]]
        depth += 1
    depth += network.depths[node]

    node = start
    remaining = depth
    while network.stamps[node] != time:
        network.stamps[node] = time
        network.depths[node] = remaining
        node = network.heads[network.parents[node]]
        remaining -= 1
    return int(depth)
