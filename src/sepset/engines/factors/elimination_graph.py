"""The undirected graph on which an elimination order is tried.

Two variables are neighbours if they share a factor; for a Bayesian network, that is the moral graph. Eliminating a
variable removes it, and joins its neighbours to one another by *fill* edges.

The neighbours of each variable are a linked list, from which eliminated variables drop as they are met. The edges
are also in a hash set with linear probing, so that asking whether two variables are joined takes constant time.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.engines.factors.graph import Scopes

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # odd, with well-mixed bits
_EMPTY_SLOT = 0  # No edge has this key, as no variable is joined to itself.
_END_OF_LIST = -1
_WORK_OF_A_LISTING = 4  # besides a unit for each neighbour


class EliminationGraph(NamedTuple):
    """The graph as it stands, part of the way through an elimination."""

    heads: Ints  # (V,): the first entry of each variable's list of neighbours
    nexts: Ints  # for each entry, the next of its list
    targets: Ints  # for each entry, the neighbour that it names
    edge_set: Ints  # the keys of the edges. Its length is a power of 2.
    entries_used: Ints  # (1,): two for each edge
    work: Ints  # (1,): a count of the steps taken, which stands in for time
    remaining: Bools  # (V,): whether each variable is in the graph
    log_cardinalities: Floats  # (V,)
    log_clique_sizes: Floats  # (V,): log of the cells of the table over each variable and its neighbours


@inline
def _edge_key(a: int, b: int) -> int:
    return min(a, b) << 32 | max(a, b)


@inline
def _slot(graph: EliminationGraph, a: int, b: int) -> int:
    """Return where the edge is in the hash set, or else where it would go."""
    key = _edge_key(a, b)
    mask = len(graph.edge_set) - 1
    slot = (key * _HASH_MULTIPLIER >> 33) & mask
    while graph.edge_set[slot] != _EMPTY_SLOT and graph.edge_set[slot] != key:
        slot = (slot + 1) & mask
    return slot


@inline
def has_edge(graph: EliminationGraph, a: int, b: int) -> bool:
    """Return whether two variables are joined."""
    return bool(graph.edge_set[_slot(graph, a, b)] != _EMPTY_SLOT)


@inline
def _add_neighbour(graph: EliminationGraph, variable: int, neighbour: int) -> None:
    entry = graph.entries_used[0]
    graph.entries_used[0] = entry + 1
    graph.targets[entry] = neighbour
    graph.nexts[entry] = graph.heads[variable]
    graph.heads[variable] = entry
    graph.log_clique_sizes[variable] += graph.log_cardinalities[neighbour]


@subroutine
def add_edge(graph: EliminationGraph, a: int, b: int) -> bool:
    """Join two variables, and return whether the edge is new."""
    slot = _slot(graph, a, b)
    if graph.edge_set[slot] != _EMPTY_SLOT:
        return False
    graph.edge_set[slot] = _edge_key(a, b)
    _add_neighbour(graph, a, b)
    _add_neighbour(graph, b, a)
    return True


@subroutine
def list_neighbours(graph: EliminationGraph, variable: int, out: Ints) -> int:
    """Write a variable's remaining neighbours at the start of `out`, and return how many they are."""
    count = 0
    previous = _END_OF_LIST
    entry = graph.heads[variable]
    while entry != _END_OF_LIST:
        if graph.remaining[graph.targets[entry]]:
            out[count] = graph.targets[entry]
            count += 1
            previous = entry
        elif previous == _END_OF_LIST:
            graph.heads[variable] = graph.nexts[entry]
        else:
            graph.nexts[previous] = graph.nexts[entry]
        entry = graph.nexts[entry]
    graph.work[0] += count + _WORK_OF_A_LISTING
    return count


@subroutine
def _join_scopes(graph: EliminationGraph, scopes: Scopes, active: Bools) -> None:
    for factor in range(len(active)):
        if not active[factor]:
            continue
        for i in range(scopes.first[factor], scopes.first[factor + 1]):
            for j in range(scopes.first[factor], i):
                if graph.remaining[scopes.variables[i]] and graph.remaining[scopes.variables[j]]:
                    add_edge(graph, scopes.variables[i], scopes.variables[j])


@allocating_kernel
def make_elimination_graph(scopes: Scopes, active: Bools, present: Bools, max_edges: int) -> EliminationGraph:
    """Join the `present` variables that share an `active` factor.

    The graph keeps `present` as its `remaining`, and changes it. `max_edges` is a power of 2, and counts fill too.
    """
    size = len(present)
    graph = EliminationGraph(
        heads=np.full(size, _END_OF_LIST),
        nexts=np.empty(2 * max_edges, np.int64),
        targets=np.empty(2 * max_edges, np.int64),
        edge_set=np.zeros(2 * max_edges, np.int64),
        entries_used=np.zeros(1, np.int64),
        work=np.zeros(1, np.int64),
        remaining=present,
        log_cardinalities=np.empty(size),
        log_clique_sizes=np.empty(size),
    )
    for variable in range(size):
        graph.log_cardinalities[variable] = math.log(scopes.cardinalities[variable])
        graph.log_clique_sizes[variable] = graph.log_cardinalities[variable]
    _join_scopes(graph, scopes, active)
    return graph
