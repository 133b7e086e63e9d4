"""A graph laid out for PageRank's sweeps: each node's incoming links, with 32-bit sources.

Nodes are renumbered by falling in-degree. The scores that are read most then lie together in cache, and rows of one
length follow one another, so that the processor predicts where each ends. Within a row the sources rise, so that a
long one reads memory in order.

Throughout, an empty array of weights means that every weight is 1.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_HIGHEST_SORTED_DEGREE = 30_000  # So degrees fit 16 bits, which NumPy sorts in linear time.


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

    It is a counting sort by source and then by target. Cost: three passes over the links.
    """
    in_degrees = np.zeros(size, np.int64)
    out_degrees = np.zeros(size, np.int64)
    loop_weights = np.zeros(size)
    out_weights = np.zeros(size)
    _count_links(sources, targets, weights, in_degrees, out_degrees, loop_weights, out_weights)

    nodes = np.argsort(-np.minimum(in_degrees, _HIGHEST_SORTED_DEGREE).astype(np.int16), kind="stable")
    new_numbers = np.empty(size, np.uint32)
    new_numbers[nodes] = np.arange(size)
    in_starts = offsets_of(in_degrees[nodes])
    out_starts = offsets_of(out_degrees[nodes])
    n_links = in_starts[-1]
    n_weights = n_links if len(weights) else 0

    grouped_targets = np.empty(n_links, np.uint32)
    grouped_weights = np.empty(n_weights)
    _group_by_source(sources, targets, weights, new_numbers, out_starts[new_numbers], grouped_targets, grouped_weights)

    links = Inlinks(
        nodes=nodes,
        starts=in_starts,
        sources=np.empty(n_links, np.uint32),
        weights=np.empty(n_weights),
        loop_weights=loop_weights[nodes],
        out_weights=out_weights[nodes],
    )
    _group_by_target(out_starts, grouped_targets, grouped_weights, in_starts.copy(), links)
    return links


@interpretable(steps=lambda sources, *_: 3 * len(sources))
@kernel
def _count_links(
    sources: Ints,
    targets: Ints,
    weights: Floats,
    in_degrees: Ints,
    out_degrees: Ints,
    loop_weights: Floats,
    out_weights: Floats,
) -> None:
    """Add each link to the last four arrays. The degrees leave out self-loops."""
    for link in range(len(sources)):
        weight = weights[link] if len(weights) else 1.0
        out_weights[sources[link]] += weight
        if sources[link] == targets[link]:
            loop_weights[sources[link]] += weight
        else:
            in_degrees[targets[link]] += 1
            out_degrees[sources[link]] += 1


@interpretable(steps=lambda sources, *_: 3 * len(sources))
@kernel
def _group_by_source(
    sources: Ints,
    targets: Ints,
    weights: Floats,
    new_numbers: Array,
    next_slots: Ints,
    grouped_targets: Array,
    grouped_weights: Floats,
) -> None:
    """Put the new number of each link's target in the next free slot of its source. Self-loops are left out."""
    for link in range(len(sources)):
        source = sources[link]
        target = targets[link]
        if source != target:
            slot = next_slots[source]
            next_slots[source] = slot + 1
            grouped_targets[slot] = new_numbers[target]
            if len(weights):
                grouped_weights[slot] = weights[link]


@interpretable(steps=lambda starts, targets, *_: 3 * len(targets))
@kernel
def _group_by_target(starts: Ints, targets: Array, weights: Floats, next_slots: Ints, links: Inlinks) -> None:
    """From each node's links out to each node's links in, which so come in the order of their sources."""
    for source in range(len(starts) - 1):
        for link in range(starts[source], starts[source + 1]):
            target = targets[link]
            slot = next_slots[target]
            next_slots[target] = slot + 1
            links.sources[slot] = source
            if len(weights):
                links.weights[slot] = weights[link]
