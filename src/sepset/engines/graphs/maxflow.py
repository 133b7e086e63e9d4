"""The minimum cut of a graph, by Boykov and Kolmogorov's algorithm for the maximum flow.

Two search trees of arcs that can still carry flow are kept, one from the source and one from the sink. Three stages
repeat until the trees cannot grow, and then the sink's tree is one side of a minimum cut.

    grow      An *active* node takes its free neighbours into its tree, until an arc leads to the other tree.
    augment   Flow is pushed along the path through that arc. A node whose arc to its parent fills is an *orphan*.
    adopt     Each orphan finds a new parent in its tree, or becomes free.

Each edge is two arcs, one each way, which are each other's *reverse*. The source and the sink are not nodes: a node's
arcs from the one and to the other are a single signed number, its *excess*.

The search starts from a flow that has already cancelled most of the excess; see `levelling.py`.

Where most edges join nodes with near numbers, as in an image, the nodes are cut into *blocks* that fit a cache, and the
edges between blocks are held back. The blocks are solved side by side, and then merged into ever larger ones, which
keep the flow and the trees. The blocks depend only on the graph, so the cut does not depend on the number of threads.

Boykov, Y. and Kolmogorov, V. (2004). An experimental comparison of min-cut/max-flow algorithms for energy minimization
in vision. IEEE Transactions on Pattern Analysis and Machine Intelligence 26(9), 1124-1137.

Liu, J. and Sun, J. (2010). Parallel graph-cuts by adaptive bottom-up merging. IEEE Conference on Computer Vision and
Pattern Recognition, 2181-2188.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.threads import parallel_map
from sepset.engines.graphs.levelling import level

# The tree that a node is in.
_FREE, _SOURCE, _SINK = range(3)

# What stands in `parent_arcs` for a node that has no arc to a parent.
_TERMINAL = 2**32 - 1  # Its parent is the source or the sink.
_ORPHAN = 2**32 - 2

_NO_ARC = -1
_UNREACHABLE = 1 << 30  # the depth of a node that is cut off from its terminal

# The entries of `ring_ends`.
_ACTIVE_HEAD, _ACTIVE_TAIL, _ORPHANS_HEAD, _ORPHANS_TAIL = range(4)

_BLOCK_BITS = 15  # A first block has 2 ** 15 nodes or more.
_MERGE_BITS = 2  # 2 ** 2 blocks are merged into one.
_MOST_HELD_BACK = 0.15  # the share of the edges. With more between them, the blocks' flows are of little use.
_ROUNDING = 1e-12  # as a share of an excess
_STEPS_PER_VISIT = 30
_NODE_BYTES = 30  # in the arrays of a `FlowNetwork`
_EDGE_BYTES = 44
_LARGE_BYTES = 1 << 16


class _Residual(NamedTuple):
    """The residual graph, and the two search trees in it. Indices are 32-bit, so that more of it stays in cache."""

    first_arc: Array  # where the arcs out of each node start
    heads: Array  # for each arc, the node that it leads to
    reverses: Array  # for each arc
    edge_arcs: Array  # for each edge, the arc from its tail to its head
    residuals: Floats  # what each arc can still carry
    excess: Floats  # what each node can still take from the source, or if negative give to the sink
    trees: Array  # for each node: _FREE, _SOURCE or _SINK
    parent_arcs: Array  # the arc from each node to its parent
    parents: Array  # the head of that arc
    depths: Array  # how many arcs each node is from its terminal
    stamps: Array  # the time, counted in augmentations, at which each node's depth was last known to be right
    is_active: Bools


class _Queues(NamedTuple):
    """The nodes of one block that wait their turn, in two rings."""

    active: Array
    orphans: Array
    ring_ends: Array


class FlowNetwork:
    """A graph whose arcs are laid out once, to be cut at any number of sets of costs. Its edges' ends are uint32."""

    def __init__(self, node_count: int, tails: Array, heads: Array) -> None:
        self._block_size, self._merges = _plan_blocks(node_count, tails, heads)
        arc_count = 2 * len(tails)
        size = _NODE_BYTES * (node_count + 2) + _EDGE_BYTES * len(tails)
        empty = np.empty if size < _LARGE_BYTES else _OneAllocation(size).empty
        self._own_flows = empty(len(tails), np.float64)
        self._network = _Residual(
            residuals=empty(arc_count, np.float64),
            excess=empty(node_count, np.float64),
            first_arc=empty(node_count + 2, np.uint32),
            heads=empty(arc_count, np.uint32),
            reverses=empty(arc_count, np.uint32),
            edge_arcs=empty(len(tails), np.uint32),
            parent_arcs=empty(node_count, np.uint32),
            parents=empty(node_count, np.uint32),
            depths=empty(node_count, np.int32),
            stamps=empty(node_count, np.int32),
            trees=empty(node_count, np.uint8),
            is_active=empty(node_count, np.bool_),
        )
        self._tails = tails
        self._heads = heads
        _lay_out_arcs(self._network, tails, heads)

    def minimum_cut(self, excess: Floats, capacities: Floats, flows: Floats | None = None) -> Bools:
        """Return which nodes are on the sink's side of a cheapest cut: the fewest, if there is a tie.

        Being on that side costs a node its `excess`. An edge costs its capacity if just one of its ends is there.
        `flows`, from each tail to its head, are a guess to start from, and are overwritten with the maximum flow.
        Those of a like problem leave little to do.
        """
        network = self._network
        is_guessed = flows is not None
        first_flows = self._own_flows if flows is None else flows
        _start_flow(network, self._tails, self._heads, excess, capacities, first_flows, is_guessed)
        if self._merges:
            self._solve_and_merge_blocks()
        else:
            self._solve_block(0, len(excess), time=0)
        if flows is not None:
            _read_flows(network, capacities, flows)
        return np.asarray(network.trees == _SINK)

    def _solve_and_merge_blocks(self) -> None:
        network = self._network
        held_back = [self._hold_back(edges) for _, edges in self._merges]
        time = self._solve_blocks(self._block_size, time=0)
        for (block_size, _), (arcs, residuals) in zip(self._merges, held_back, strict=True):
            network.residuals[arcs] = residuals
            network.is_active[network.heads[arcs]] = True
            time = self._solve_blocks(block_size, time)

    def _hold_back(self, edges: Array) -> tuple[Array, Floats]:
        """Close both arcs of some edges. Return those arcs, and what they could carry."""
        network = self._network
        arcs = network.edge_arcs[edges]
        arcs = np.concatenate([arcs, network.reverses[arcs]])
        residuals = network.residuals[arcs]
        network.residuals[arcs] = 0.0
        return arcs, residuals

    def _solve_blocks(self, size: int, time: int) -> int:
        """Maximise the flow within each block of `size` nodes. Return the latest time at which one ended."""
        node_count = len(self._network.excess)
        starts = range(0, node_count, size)
        return max(parallel_map(lambda start: self._solve_block(start, min(start + size, node_count), time), starts))

    def _solve_block(self, start: int, stop: int, time: int) -> int:
        ring_size = stop - start + 1
        queues = _Queues(np.empty(ring_size, np.uint32), np.empty(ring_size, np.uint32), np.zeros(4, np.int64))
        return _maximise_flow(self._network, queues, start, stop, time)


class _OneAllocation:
    """Memory from which arrays are taken in turn. Wider types must come first, so that all are aligned.

    One large allocation gets huge pages. The page faults of several small ones cost more than an easy cut does.
    """

    def __init__(self, size: int) -> None:
        self._memory = np.empty(size, np.uint8)
        self._taken = 0

    def empty(self, length: int, dtype: type[np.generic]) -> Array:
        array: Array = np.ndarray(length, dtype, self._memory, self._taken)
        self._taken += array.nbytes
        return array


def _plan_blocks(node_count: int, tails: Array, heads: Array) -> tuple[int, list[tuple[int, Array]]]:
    """Return the size of the first blocks; and that after each merge, with the edges held back until then."""
    if node_count <= 1 << _BLOCK_BITS:
        return node_count, []
    # Two nodes are in one block of 2 ** bits if their numbers differ in no higher bit.
    differences = tails ^ heads
    for bits in range(_BLOCK_BITS, (node_count - 1).bit_length()):
        waiting = np.flatnonzero(differences >= 1 << bits)
        if len(waiting) <= _MOST_HELD_BACK * len(tails):
            break
    else:
        return node_count, []

    first_size = 1 << bits
    merges = []
    while len(waiting):
        bits += _MERGE_BITS
        is_inside = differences[waiting] < 1 << bits
        merges.append((1 << bits, waiting[is_inside]))
        waiting = waiting[~is_inside]
    return first_size, merges


def _steps_of_a_pass(network: _Residual, *_: object) -> int:
    """Estimate the steps of an interpreted kernel. On a small graph, even the flow takes only a few passes."""
    return _STEPS_PER_VISIT * (len(network.excess) + len(network.heads))


@interpretable(steps=_steps_of_a_pass)
@kernel
def _lay_out_arcs(network: _Residual, tails: Array, heads: Array) -> None:
    """Group the arcs by the node that they leave, with a counting sort."""
    first_arc = network.first_arc
    for node in range(len(first_arc)):
        first_arc[node] = 0
    # The counts go two places up. Entry node + 1 then serves as the node's next free arc, and ends as the next start.
    for edge in range(len(tails)):
        first_arc[tails[edge] + 2] += 1
        first_arc[heads[edge] + 2] += 1
    for node in range(len(network.excess)):
        first_arc[node + 2] += first_arc[node + 1]

    for edge in range(len(tails)):
        tail = tails[edge]
        head = heads[edge]
        arc = first_arc[tail + 1]
        reverse = first_arc[head + 1]
        first_arc[tail + 1] = arc + 1
        first_arc[head + 1] = reverse + 1
        network.edge_arcs[edge] = arc
        network.heads[arc] = head
        network.reverses[arc] = reverse
        network.heads[reverse] = tail
        network.reverses[reverse] = arc


@interpretable(steps=_steps_of_a_pass)
@kernel
def _start_flow(
    network: _Residual, tails: Array, heads: Array, given: Floats, capacities: Floats, flows: Floats, is_guessed: bool
) -> None:
    """Send a first flow, which starts from `flows` if `is_guessed`. Then make each node with an excess a root."""
    excess = network.excess
    for node in range(len(excess)):
        excess[node] = given[node]
    if is_guessed:
        _send_guesses(tails, heads, given, capacities, flows, excess)
    else:
        for edge in range(len(flows)):
            flows[edge] = 0.0
    level(tails, heads, capacities, flows, excess)
    for edge in range(len(flows)):
        arc = network.edge_arcs[edge]
        network.residuals[arc] = capacities[edge] - flows[edge]
        network.residuals[network.reverses[arc]] = capacities[edge] + flows[edge]
    _plant_trees(network, tails, heads)


@inline
def _send_guesses(tails: Array, heads: Array, given: Floats, capacities: Floats, flows: Floats, excess: Floats) -> None:
    """Cut `flows` down to what fits, and take them from the `excess`, which starts as it was `given`."""
    for edge in range(len(flows)):
        flow = max(min(flows[edge], capacities[edge]), -capacities[edge])
        flows[edge] = flow
        excess[tails[edge]] -= flow
        excess[heads[edge]] += flow
    # Guesses that use up an excess do so only to within rounding, and each crumb would take a path of its own.
    for node in range(len(excess)):
        excess[node] = 0.0 if abs(excess[node]) < _ROUNDING * abs(given[node]) else excess[node]


@inline
def _plant_trees(network: _Residual, tails: Array, heads: Array) -> None:
    """Make each node with an excess a child of the source or the sink. Only those at the edge of a tree are active."""
    excess = network.excess
    trees = network.trees
    for node in range(len(excess)):
        trees[node] = _SOURCE * (excess[node] > 0) + _SINK * (excess[node] < 0)
        network.is_active[node] = False
        network.parent_arcs[node] = _TERMINAL
        network.depths[node] = 1
        network.stamps[node] = 0
    for edge in range(len(tails)):
        tail = tails[edge]
        head = heads[edge]
        is_at_edge = trees[tail] != trees[head]
        network.is_active[tail] |= is_at_edge
        network.is_active[head] |= is_at_edge
    for node in range(len(excess)):
        network.is_active[node] &= trees[node] != _FREE


@interpretable(steps=_steps_of_a_pass)
@kernel
def _read_flows(network: _Residual, capacities: Floats, flows: Floats) -> None:
    """Write each edge's flow. It is read from the fuller arc, so that it is exact if that is full."""
    for edge in range(len(flows)):
        arc = network.edge_arcs[edge]
        forward = network.residuals[arc]
        backward = network.residuals[network.reverses[arc]]
        flows[edge] = capacities[edge] - forward if forward < backward else backward - capacities[edge]


@interpretable(steps=_steps_of_a_pass)
@kernel
def _maximise_flow(network: _Residual, queues: _Queues, start: int, stop: int, time: int) -> int:
    """Grow, augment and adopt, until no node from `start` up to `stop` is active. Return the time at the end."""
    ends = queues.ring_ends
    active_count = 0
    for node in range(start, stop):
        queues.active[active_count] = node
        active_count += network.is_active[node]
    ends[_ACTIVE_TAIL] = active_count

    while ends[_ACTIVE_HEAD] != ends[_ACTIVE_TAIL]:
        node = queues.active[ends[_ACTIVE_HEAD]]
        while True:
            bridge = _grow(network, queues, node)
            if bridge == _NO_ARC:
                break
            time += 1
            _augment(network, queues, bridge)
            while ends[_ORPHANS_HEAD] != ends[_ORPHANS_TAIL]:
                orphan = queues.orphans[ends[_ORPHANS_HEAD]]
                ends[_ORPHANS_HEAD] = _next_in_ring(queues.orphans, ends[_ORPHANS_HEAD])
                _adopt(network, queues, orphan, time)
        network.is_active[node] = False
        ends[_ACTIVE_HEAD] = _next_in_ring(queues.active, ends[_ACTIVE_HEAD])
    return time


@inline
def _signed(arc: int) -> int:
    """Return an arc as an int64. Numba makes a float of a value that may be either an unsigned arc or _NO_ARC."""
    return int(np.int64(arc))


@inline
def _next_in_ring(ring: Array, position: int) -> int:
    return position + 1 if position + 1 < len(ring) else 0


@inline
def _activate(network: _Residual, queues: _Queues, node: int) -> None:
    if not network.is_active[node]:
        network.is_active[node] = True
        queues.active[queues.ring_ends[_ACTIVE_TAIL]] = node
        queues.ring_ends[_ACTIVE_TAIL] = _next_in_ring(queues.active, queues.ring_ends[_ACTIVE_TAIL])


@inline
def _make_orphan(network: _Residual, queues: _Queues, node: int) -> None:
    network.parent_arcs[node] = _ORPHAN
    queues.orphans[queues.ring_ends[_ORPHANS_TAIL]] = node
    queues.ring_ends[_ORPHANS_TAIL] = _next_in_ring(queues.orphans, queues.ring_ends[_ORPHANS_TAIL])


@inline
def _carrying_arc(network: _Residual, to_parent: int, tree: int) -> int:
    """Return the arc on which flow passes between a node and its parent: away from the source, or towards the sink."""
    return int(network.reverses[to_parent] if tree == _SOURCE else to_parent)


@inline
def _grow(network: _Residual, queues: _Queues, node: int) -> int:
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
                _activate(network, queues, neighbour)
            elif network.trees[neighbour] != tree:
                return _signed(carrying)
            elif network.stamps[neighbour] > network.stamps[node] or network.depths[neighbour] <= network.depths[node]:
                continue  # A neighbour in the same tree changes its parent only for a path that is known to be shorter.
            network.parent_arcs[neighbour] = network.reverses[arc]
            network.parents[neighbour] = node
            network.stamps[neighbour] = network.stamps[node]
            network.depths[neighbour] = network.depths[node] + 1
    return _NO_ARC


@inline
def _augment(network: _Residual, queues: _Queues, bridge: int) -> None:
    """Push as much as fits along the path through `bridge`, an arc from the source's tree to the sink's."""
    source_end = network.heads[network.reverses[bridge]]
    sink_end = network.heads[bridge]
    flow = network.residuals[bridge]
    flow = _bottleneck(network, source_end, _SOURCE, flow)
    flow = _bottleneck(network, sink_end, _SINK, flow)
    _push(network, queues, source_end, _SOURCE, flow)
    _push(network, queues, sink_end, _SINK, flow)
    network.residuals[bridge] -= flow
    network.residuals[network.reverses[bridge]] += flow


@inline
def _bottleneck(network: _Residual, node: int, tree: int, flow: float) -> float:
    """Return as much of `flow` as fits between a node and its terminal."""
    while network.parent_arcs[node] != _TERMINAL:
        to_parent = network.parent_arcs[node]
        flow = min(flow, network.residuals[_carrying_arc(network, to_parent, tree)])
        node = network.parents[node]
    return float(min(flow, abs(network.excess[node])))


@inline
def _push(network: _Residual, queues: _Queues, node: int, tree: int, flow: float) -> None:
    """Push `flow` between a node and its terminal, and make an orphan of each node whose arc fills."""
    while network.parent_arcs[node] != _TERMINAL:
        to_parent = network.parent_arcs[node]
        carrying = _carrying_arc(network, to_parent, tree)
        network.residuals[carrying] -= flow
        network.residuals[network.reverses[carrying]] += flow
        if network.residuals[carrying] == 0:
            _make_orphan(network, queues, node)
        node = network.parents[node]
    network.excess[node] += flow if tree == _SINK else -flow
    if network.excess[node] == 0:
        _make_orphan(network, queues, node)


@inline
def _adopt(network: _Residual, queues: _Queues, orphan: int, time: int) -> None:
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
        network.parent_arcs[orphan] = best_arc
        network.parents[orphan] = network.heads[best_arc]
        network.stamps[orphan] = time
        network.depths[orphan] = least_depth + 1
        return

    network.trees[orphan] = _FREE
    for arc in range(network.first_arc[orphan], network.first_arc[orphan + 1]):
        neighbour = network.heads[arc]
        if network.trees[neighbour] == tree:
            if network.residuals[_carrying_arc(network, arc, tree)] > 0:
                _activate(network, queues, neighbour)
            if network.parent_arcs[neighbour] == network.reverses[arc]:
                _make_orphan(network, queues, neighbour)


@inline
def _depth(network: _Residual, start: int, time: int) -> int:
    """Return how far a node is from its terminal, or _UNREACHABLE if its line of parents ends at an orphan.

    The nodes on the way are stamped with their depths, so that the next search along that line stops early.
    """
    node = start
    depth = 0
    while network.stamps[node] != time:
        if network.parent_arcs[node] == _ORPHAN:
            return _UNREACHABLE
        if network.parent_arcs[node] == _TERMINAL:
            network.stamps[node] = time
            network.depths[node] = 1
            break
        node = network.parents[node]
        depth += 1
    depth += network.depths[node]

    node = start
    remaining = depth
    while network.stamps[node] != time:
        network.stamps[node] = time
        network.depths[node] = remaining
        node = network.parents[node]
        remaining -= 1
    return int(depth)
