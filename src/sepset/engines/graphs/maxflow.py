"""The minimum cut, by Boykov and Kolmogorov's method: search trees from the source and the sink, kept between paths."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import allocating_kernel, inline, subroutine

_FREE, _SOURCE, _SINK = range(3)
_TERMINAL, _ORPHAN = -1, -2
_FAR = 1 << 30


class _Network(NamedTuple):
    first: Array  # (nodes + 1,): where each node's arcs start
    heads: Array
    sisters: Array  # the arc the other way
    room: Floats  # what each arc can still carry
    excess: Floats  # what each node can still take from the source, or if negative give to the sink
    trees: Array
    parents: Array  # the arc from each node to its parent
    stamps: Array  # when `depths` was last known right
    depths: Array
    queue: Array  # a ring of the active nodes
    queued: Bools
    orphans: Array  # a ring too
    ends: Array  # of the two rings: head and tail, head and tail


@inline
def _activate(net: _Network, node: int) -> None:
    if not net.queued[node]:
        net.queued[node], net.queue[net.ends[1]] = True, node
        net.ends[1] = net.ends[1] + 1 if net.ends[1] + 1 < len(net.queue) else 0


@inline
def _orphan(net: _Network, node: int) -> None:
    net.parents[node], net.orphans[net.ends[3]] = _ORPHAN, node
    net.ends[3] = net.ends[3] + 1 if net.ends[3] + 1 < len(net.orphans) else 0


@subroutine
def _augment(net: _Network, bridge: int) -> None:
    """Push what fits along the path through an arc from the source's tree to the sink's."""
    flow = net.room[bridge]
    for pushing in (False, True):
        for side in (_SOURCE, _SINK):
            node = net.heads[net.sisters[bridge] if side == _SOURCE else bridge]
            while net.parents[node] != _TERMINAL:
                arc = net.parents[node]
                along = net.sisters[arc] if side == _SOURCE else arc
                if pushing:
                    net.room[along] -= flow
                    net.room[net.sisters[along]] += flow
                    if net.room[along] == 0:
                        _orphan(net, node)
                else:
                    flow = min(flow, net.room[along])
                node = net.heads[arc]
            if pushing:
                net.excess[node] += flow if side == _SINK else -flow
                if net.excess[node] == 0:
                    _orphan(net, node)
            else:
                flow = min(flow, abs(net.excess[node]))
    net.room[bridge] -= flow
    net.room[net.sisters[bridge]] += flow


@subroutine
def _depth(net: _Network, start: int, time: int) -> int:
    """How far a node is from its terminal, or _FAR if its line ends at an orphan. The answer is stamped on the way."""
    node, depth = start, 0
    while net.stamps[node] != time:
        if net.parents[node] == _ORPHAN:
            return _FAR
        if net.parents[node] == _TERMINAL:
            net.stamps[node], net.depths[node] = time, 1
            break
        node, depth = net.heads[net.parents[node]], depth + 1
    depth += net.depths[node]
    node, remaining = start, depth
    while net.stamps[node] != time:
        net.stamps[node], net.depths[node] = time, remaining
        node, remaining = net.heads[net.parents[node]], remaining - 1
    return int(depth)


@subroutine
def _adopt(net: _Network, node: int, time: int) -> None:
    tree, best, least = net.trees[node], -1, _FAR
    for arc in range(net.first[node], net.first[node + 1]):
        if net.trees[net.heads[arc]] == tree and net.room[net.sisters[arc] if tree == _SOURCE else arc] > 0:
            depth = _depth(net, net.heads[arc], time)
            if depth < least:
                best, least = arc, depth
    if best >= 0:
        net.parents[node], net.stamps[node], net.depths[node] = best, time, least + 1
        return
    net.trees[node] = _FREE
    for arc in range(net.first[node], net.first[node + 1]):
        other = net.heads[arc]
        if net.trees[other] == tree:
            if net.room[net.sisters[arc] if tree == _SOURCE else arc] > 0:
                _activate(net, other)
            if net.parents[other] == net.sisters[arc]:
                _orphan(net, other)


@subroutine
def _grow(net: _Network, node: int) -> int:
    """Take the free neighbours into the node's tree, until an arc to the other tree is met; -1 if none is."""
    tree = net.trees[node]
    for arc in range(net.first[node], net.first[node + 1] if tree != _FREE else 0):
        other, along = net.heads[arc], arc if tree == _SOURCE else net.sisters[arc]
        if net.room[along] > 0:
            if net.trees[other] == _FREE:
                net.trees[other] = tree
                _activate(net, other)
            elif net.trees[other] != tree:
                return int(along)
            elif net.stamps[other] > net.stamps[node] or net.depths[other] <= net.depths[node]:
                continue
            net.parents[other], net.stamps[other], net.depths[other] = (
                net.sisters[arc],
                net.stamps[node],
                net.depths[node] + 1,
            )
    return -1


@allocating_kernel
def minimum_cut(excess: Floats, tails: Array, heads: Array, forward: Floats, backward: Floats) -> Bools:
    """Which nodes are on the sink's side. Being there costs a node its `excess`, and an edge costs `forward` if only
    its head is there, or `backward` if only its tail. `excess` is overwritten."""
    size, arcs = len(excess), 2 * len(tails)
    first, numbers, rings = (
        np.zeros(size + 2, np.uint32),
        np.zeros((3, size), np.int32),
        np.empty((2, size + 1), np.uint32),
    )
    links = np.empty(arcs, np.uint32), np.empty(arcs, np.uint32), np.empty(arcs)
    marks = np.zeros(size, np.uint8), numbers[0], numbers[1], numbers[2], rings[0], np.zeros(size, np.bool_), rings[1]
    net = _Network(first, *links, excess, *marks, np.zeros(4, np.int64))
    for edge in range(len(tails)):
        first[tails[edge] + 2] += 1
        first[heads[edge] + 2] += 1
    for node in range(size):
        first[node + 2] += first[node + 1]
    for edge in range(len(tails)):
        a, b = tails[edge], heads[edge]
        there, back = first[a + 1], first[b + 1]
        first[a + 1], first[b + 1] = there + 1, back + 1
        # A path of one edge is pushed at once. In a noisy image those carry most of the flow.
        flow = max(min(excess[a], -excess[b], forward[edge]), 0.0) - max(
            min(excess[b], -excess[a], backward[edge]), 0.0
        )
        excess[a], excess[b] = excess[a] - flow, excess[b] + flow
        net.heads[there], net.sisters[there], net.room[there] = b, back, forward[edge] - flow
        net.heads[back], net.sisters[back], net.room[back] = a, there, backward[edge] + flow
    for node in range(size):
        if excess[node] != 0:
            net.trees[node], net.parents[node], net.depths[node] = _SOURCE if excess[node] > 0 else _SINK, _TERMINAL, 1
            _activate(net, node)
    time = 0
    while net.ends[0] != net.ends[1]:
        node = net.queue[net.ends[0]]
        while True:
            bridge = _grow(net, node)
            if bridge < 0:
                break
            time += 1
            _augment(net, bridge)
            while net.ends[2] != net.ends[3]:
                lost, net.ends[2] = net.orphans[net.ends[2]], net.ends[2] + 1 if net.ends[2] < size else 0
                _adopt(net, lost, time)
        net.queued[node], net.ends[0] = False, net.ends[0] + 1 if net.ends[0] < size else 0
    return np.asarray(net.trees == _SINK)
