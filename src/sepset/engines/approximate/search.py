"""Large-neighbourhood search for the best assignment: free a region, hold the rest, and solve the region exactly."""

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import TooLarge
from sepset.core.jit import allocating_kernel
from sepset.engines.approximate import gibbs
from sepset.engines.approximate.dual import climb, closed
from sepset.engines.approximate.local import Local
from sepset.engines.factors.exact import Propagation
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.ordering import ABSENT, MAX
from sepset.engines.factors.plan import make_plan

_CELLS = 100_000  # in a region's junction tree


@allocating_kernel
def _grow(local: Local, size: int, uniforms: Floats) -> tuple[Ints, Bools]:
    """A connected region, grown from a random variable at a random point of its rim: its roles and its factors."""
    scopes = local.scopes
    roles, active = np.full(len(scopes.cardinalities), ABSENT), np.zeros(len(scopes.offsets), np.bool_)
    rim, met, count = np.empty(len(roles), np.int64), np.zeros(len(roles), np.bool_), 0
    for step in range(size):
        if count:
            chosen = int(uniforms[step] * count)
            variable, rim[chosen], count = rim[chosen], rim[count - 1], count - 1
        else:
            variable = int(uniforms[step] * len(roles))
        roles[variable], met[variable] = MAX, True
        for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
            active[local.owners[link]] = True
            for other in scopes.variables[scopes.first[local.owners[link]] : scopes.first[local.owners[link] + 1]]:
                if not met[other]:
                    rim[count], met[other], count = other, True, count + 1
    return roles, active


def _all_but_hubs(local: Local, size: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """All but some of the variables in most factors. Holding those breaks most loops, and leaves the rest to move
    together, as variables that are functions of others must."""
    freed = np.argsort(np.diff(local.first_link) ** 2 * rng.exponential(size=len(local.scopes.cardinalities)))[:size]
    roles, active = np.full(len(local.scopes.cardinalities), ABSENT), np.zeros(len(local.scopes.offsets), bool)
    roles[freed] = MAX
    active[local.owners[roles[local.scopes.variables] == MAX]] = True
    return roles, active


def anneal(local: Local, sweeps: int, rng: np.random.Generator) -> Ints:
    """Gibbs sampling from a random start as the temperature falls, and then a climb."""
    states = rng.integers(local.scopes.cardinalities)
    gibbs.advance(local, states, np.geomspace(0.05, 20, sweeps), rng)
    climb(local, states)
    return states


def improve(
    graph: FactorGraph, local: Local, states: Ints, bound: float, moves: int, rng: np.random.Generator
) -> tuple[Ints, float, int]:
    """For logs that are all finite. Returns the assignment, its score, and the moves made since the last that gained.

    Regions grow or shrink to keep their cost. Ties are followed, which lets the search drift along a plateau.
    """
    sizes, states = [20.0, len(states) / 2], states.copy()
    score, stale = climb(local, states), 0
    for move in range(moves):
        if closed(score, bound):
            break
        count = int(min(size := sizes[move % 2], len(states)))
        roles, active = _all_but_hubs(local, count, rng) if move % 2 else _grow(local, count, rng.random(count))
        try:
            plan = make_plan(graph.scopes, active, roles, np.zeros(0, np.int64), 1e9, 0.0)
            cells = float(plan.cells.sum())
        except TooLarge:
            cells = np.inf
        change = 1.08 if cells < _CELLS else 0.92 if cells < 100 * _CELLS else 0.7
        sizes[move % 2] = min(max(size * change ** (0.25 if move % 2 else 1), 1), 2 * len(states))
        if cells < 8 * _CELLS:
            states = Propagation(graph, plan, active, np.where(roles == MAX, 0, states)).best()
        before, score = score, climb(local, states)
        stale = 0 if score > before + 1e-9 else stale + 1
    return states, score, stale


def cross(graph: FactorGraph, first: Ints, second: Ints) -> Ints:
    """`first`, with each connected patch on which the two differ taken from `second` if it scores better there."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    scopes, size = graph.scopes, len(first)
    differing, nodes = (first != second)[scopes.variables], size + len(scopes.offsets)
    ends = scopes.variables[differing], size + scopes.owners[differing]
    patches = connected_components(sparse.csr_array((np.ones(len(ends[0])), ends), (nodes, nodes)), directed=False)[1]
    before, after = graph.tables.logs[graph.places(np.stack([first, second]))]
    return np.where(np.bincount(patches[size:], after - before, nodes)[patches[:size]] > 0, second, first)
