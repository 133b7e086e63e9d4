"""A graph laid out for PageRank's sweeps: each node's incoming links, with 32-bit sources.

Nodes are renumbered by falling in-degree. The scores that are read most then lie together in cache, and rows of one
length follow one another, so that the processor predicts where each ends. Within a row the sources rise, so that a
long one reads memory in order.

Throughout, an empty array of weights means that every weight is 1.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_HIGHEST_SORTED_DEGREE = 30_000  # so that the sort's table of degrees stays small


class Inlinks(NamedTuple):
    """The links into each node, in the new numbering. A repeated link stays repeated; self-loops are kept apart."""

    nodes: Ints  # the old number of each node
    starts: Ints  # (nodes + 1,): where each node's links start in `sources`
    sources: Array  # uint32
    weights: Floats  # beside `sources`, or empty
    loop_weights: Floats  # the weight of each node's links to itself
    out_weights: Floats  # the weight of all links out of each node, self-loops included

    def matrix(self) -> "csr_array":
        """The weights in compressed rows, from row to column, in the old numbering."""
        from scipy import sparse

        size = len(self.nodes)
        link_weights = self.weights if len(self.weights) else np.ones(len(self.sources))
        sources = np.concatenate([self.nodes[self.sources], self.nodes])
        targets = np.concatenate([np.repeat(self.nodes, np.diff(self.starts)), self.nodes])
        weights = np.concatenate([link_weights, self.loop_weights])
        matrix = sparse.csr_array((weights, (sources, targets)), (size, size))
        matrix.eliminate_zeros()
        return matrix


def build(sources: Ints, targets: Ints, weights: Floats, size: int) -> Inlinks:
    """The layout of an edge list over nodes 0 .. size - 1.

    It is a counting sort of the nodes, and then of the links by source and by target. Cost: O(nodes + links).
    """
    links = Inlinks(
        nodes=np.empty(size, np.int64),
        starts=np.empty(size + 1, np.int64),
        sources=np.empty(len(sources), np.uint32),
        weights=np.empty(len(weights)),
        loop_weights=np.zeros(size),
        out_weights=np.zeros(size),
    )
    by_node = np.zeros((3, max(size, min(len(sources), _HIGHEST_SORTED_DEGREE) + 1)), np.int64)
    by_source = (np.empty(len(sources), np.uint32), np.empty(len(weights)))
    n_links = _lay_out(sources, targets, weights, by_node, np.empty(size, np.uint32), *by_source, links)
    if n_links == len(sources):
        return links
    return Inlinks(links.nodes, links.starts, links.sources[:n_links], links.weights[:n_links], *links[-2:])


@interpretable(steps=lambda sources, targets, weights, by_node, *_: 9 * len(sources) + 2 * by_node.size)
@kernel
def _lay_out(
    sources: Ints,
    targets: Ints,
    weights: Floats,
    by_node: Ints,
    new_numbers: Array,
    grouped_targets: Array,
    grouped_weights: Floats,
    links: Inlinks,
) -> int:
    """Fill in `links`, and return how many are not self-loops. The four arrays before it are scratch space."""
    size = len(new_numbers)
    in_degrees = by_node[0]
    out_degrees = by_node[1]
    next_slots = by_node[2]
    for link in range(len(sources)):
        if sources[link] != targets[link]:
            in_degrees[targets[link]] += 1
            out_degrees[sources[link]] += 1
    _number_by_degree(in_degrees, next_slots, new_numbers, links.nodes)

    n_links = 0
    for node in range(size):
        next_slots[node] = n_links
        n_links += out_degrees[links.nodes[node]]
    _group_by_source(sources, targets, weights, new_numbers, next_slots, grouped_targets, grouped_weights, links)

    links.starts[0] = 0
    for node in range(size):
        next_slots[node] = links.starts[node]
        links.starts[node + 1] = links.starts[node] + in_degrees[links.nodes[node]]
    _group_by_target(out_degrees, grouped_targets, grouped_weights, next_slots, links)
    return n_links


@inline
def _number_by_degree(degrees: Ints, next_numbers: Ints, new_numbers: Array, nodes: Ints) -> None:
    """Sort the nodes by falling degree, with ties in their order. `next_numbers` comes in as zeros."""
    for node in range(len(nodes)):
        next_numbers[min(degrees[node], _HIGHEST_SORTED_DEGREE)] += 1
    n_higher = 0
    for degree in range(len(next_numbers) - 1, -1, -1):
        count = next_numbers[degree]
        next_numbers[degree] = n_higher
        n_higher += count
    for node in range(len(nodes)):
        degree = min(degrees[node], _HIGHEST_SORTED_DEGREE)
        new_numbers[node] = next_numbers[degree]
        nodes[next_numbers[degree]] = node
        next_numbers[degree] += 1


@inline
def _group_by_source(
    sources: Ints,
    targets: Ints,
    weights: Floats,
    new_numbers: Array,
    next_slots: Ints,
    grouped_targets: Array,
    grouped_weights: Floats,
    links: Inlinks,
) -> None:
    """Add up the weights out of each node, and put each link but a self-loop in the next free slot of its source."""
    for link in range(len(sources)):
        source = new_numbers[sources[link]]
        weight = weights[link] if len(weights) else 1.0
        links.out_weights[source] += weight
        if sources[link] == targets[link]:
            links.loop_weights[source] += weight
            continue
        slot = next_slots[source]
        next_slots[source] = slot + 1
        grouped_targets[slot] = new_numbers[targets[link]]
        if len(weights):
            grouped_weights[slot] = weight


@inline
def _group_by_target(out_degrees: Ints, targets: Array, weights: Floats, next_slots: Ints, links: Inlinks) -> None:
    """From each node's links out to each node's links in, which so come in the order of their sources."""
    stop = 0
    for source in range(len(links.nodes)):
        start = stop
        stop = start + out_degrees[links.nodes[source]]
        for link in range(start, stop):
            target = targets[link]
            slot = next_slots[target]
            next_slots[target] = slot + 1
            links.sources[slot] = source
            if len(weights):
                links.weights[slot] = weights[link]
