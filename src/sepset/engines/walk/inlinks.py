"""A graph laid out for PageRank's sweeps: each node's incoming links, with 32-bit sources.

Nodes are renumbered by falling in-degree. The scores that are read most then lie together in cache, and rows of one
length follow one another, so that the processor predicts where each ends. Within a row the sources rise, so that a
long one reads memory in order.
"""

from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import kernel


class Inlinks(NamedTuple):
    """In the new numbering. A repeated link stays repeated; self-loops are kept apart."""

    nodes: Ints  # the old number of each node
    starts: Ints
    sources: Array  # uint32
    weights: Floats  # empty if all are 1
    loops: Floats  # the weight of each node's links to itself
    out: Floats  # the weight of all links out of each node

    def matrix(self) -> Any:
        """The weights in compressed rows, from row to column, in the old numbering."""
        from scipy import sparse

        size = len(self.nodes)
        sources = np.concatenate([self.nodes[self.sources], self.nodes])
        targets = np.concatenate([np.repeat(self.nodes, np.diff(self.starts)), self.nodes])
        weights = np.concatenate([self.weights if len(self.weights) else np.ones(len(self.sources)), self.loops])
        matrix = sparse.csr_array((weights, (sources, targets)), (size, size))
        matrix.eliminate_zeros()
        return matrix


@kernel
def _count(sources: Ints, targets: Ints, weights: Floats, degrees: Ints, loops: Floats, out: Floats) -> None:
    for edge in range(len(sources)):
        weight = weights[edge] if len(weights) else 1.0
        out[sources[edge]] += weight
        if sources[edge] == targets[edge]:
            loops[sources[edge]] += weight
        else:
            degrees[0, targets[edge]] += 1
            degrees[1, sources[edge]] += 1


@kernel
def _deal(
    keys: Array, values: Array, weights: Floats, ranks: Array, free: Ints, out: Array, out_weights: Floats
) -> None:
    """Put the rank of each link's value in the next free place of its key. Self-loops are left out."""
    for edge in range(len(keys)):
        if keys[edge] != values[edge]:
            slot = free[keys[edge]]
            free[keys[edge]], out[slot] = slot + 1, ranks[values[edge]]
            if len(weights):
                out_weights[slot] = weights[edge]


@kernel
def _turn(starts: Ints, targets: Array, weights: Floats, free: Ints, links: Inlinks) -> None:
    """From each node's links out to each node's links in, which so come in the order of their sources."""
    for source in range(len(starts) - 1):
        for edge in range(starts[source], starts[source + 1]):
            slot = free[targets[edge]]
            free[targets[edge]], links.sources[slot] = slot + 1, source
            if len(weights):
                links.weights[slot] = weights[edge]


def build(sources: Ints, targets: Ints, weights: Floats, size: int) -> Inlinks:
    """From an edge list over nodes 0 .. size - 1; `weights` is empty if all are 1. Cost: three passes."""
    degrees, loops, out = np.zeros((2, size), np.int64), np.zeros(size), np.zeros(size)
    _count(sources, targets, weights, degrees, loops, out)
    nodes = np.argsort(-np.minimum(degrees[0], 30_000).astype(np.int16), kind="stable")
    ranks, (starts, out_starts) = np.empty(size, np.uint32), (offsets_of(each[nodes]) for each in degrees)
    ranks[nodes] = np.arange(size)
    outgoing, incoming = (
        (np.empty(starts[-1], np.uint32), np.empty(starts[-1] * bool(len(weights)))) for _ in range(2)
    )
    _deal(sources, targets, weights, ranks, out_starts[ranks], *outgoing)
    links = Inlinks(nodes, starts, *incoming, loops[nodes], out[nodes])
    _turn(out_starts, *outgoing, starts.copy(), links)
    return links
