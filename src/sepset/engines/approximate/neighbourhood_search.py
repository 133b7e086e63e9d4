"""Large-neighbourhood search for the most probable assignment.

A *move* frees a region of the variables, holds the rest at their present states, and solves the region exactly by the
junction tree. Simulated annealing supplies starting points, and `crossover` merges the results of several searches.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import TooLarge
from sepset.core.jit import allocating_kernel
from sepset.engines.approximate.gibbs import run_sweeps
from sepset.engines.approximate.icm import MIN_GAIN, iterate_conditional_modes
from sepset.engines.approximate.local import LocalGraph
from sepset.engines.approximate.mplp import gap_is_closed
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.ordering import ABSENT, MAX
from sepset.engines.factors.plan import Plan, make_plan
from sepset.engines.factors.propagation import Propagation

_TARGET_CELLS = 100_000  # in a region's junction tree
_MAX_CELLS = 8 * _TARGET_CELLS  # A region with more is not solved.
_MAX_MEMORY = 1e9  # bytes, at which planning for a region gives up
_FIRST_REGION_SIZE = 20.0  # variables
_HOTTEST, _COLDEST = 0.05, 20  # inverse temperatures


class SearchResult(NamedTuple):
    """Where a search ended."""

    states: Ints
    score: float  # without the graph's `log_constant`
    idle_moves: int  # since the last that gained


def anneal(local: LocalGraph, sweeps: int, rng: np.random.Generator) -> Ints:
    """Return a local maximum by simulated annealing: Gibbs sampling from a random start, as the temperature falls."""
    states = rng.integers(local.scopes.cardinalities)
    run_sweeps(local, states, np.geomspace(_HOTTEST, _COLDEST, sweeps), rng)
    iterate_conditional_modes(local, states)
    return states


def search_neighbourhoods(
    graph: FactorGraph, local: LocalGraph, start: Ints, bound: float, moves: int, rng: np.random.Generator
) -> SearchResult:
    """Make `moves` moves from `start`, or stop where the score meets the upper `bound`. Logs must be finite.

    Moves free a connected region and all but some hubs in turn. Each kind of region grows or shrinks to keep its
    cost near a target. Ties are followed, which lets the search drift along a plateau.
    """
    states = start.copy()
    variable_count = len(states)
    score = iterate_conditional_modes(local, states)
    connected_size = _FIRST_REGION_SIZE
    all_but_hubs_size = variable_count / 2
    idle_moves = 0
    for move in range(moves):
        if gap_is_closed(score, bound):
            break
        if move % 2 == 0:
            size = int(min(connected_size, variable_count))
            roles, active = _connected_region(local, rng.random(size))
            plan, cells = _plan_region(graph, roles, active)
            connected_size = min(max(connected_size * _growth(cells), 1), 2 * variable_count)
        else:
            size = int(min(all_but_hubs_size, variable_count))
            roles, active = _all_but_hubs(local, size, rng)
            plan, cells = _plan_region(graph, roles, active)
            # This region is most of the graph, so its size changes more gently.
            all_but_hubs_size = min(max(all_but_hubs_size * _growth(cells) ** 0.25, 1), 2 * variable_count)

        if plan is not None and cells < _MAX_CELLS:
            states = Propagation(graph, plan, active, np.where(roles == MAX, 0, states)).best()
        previous_score = score
        score = iterate_conditional_modes(local, states)
        idle_moves = 0 if score > previous_score + MIN_GAIN else idle_moves + 1
    return SearchResult(states, score, idle_moves)


def _plan_region(graph: FactorGraph, roles: Ints, active: Bools) -> tuple[Plan | None, float]:
    """Return the plan from a single greedy order, and its cells; or None and infinity, if it is far too large."""
    try:
        plan = make_plan(graph.scopes, active, roles, np.zeros(0, np.int64), _MAX_MEMORY, uses=0.0)
    except TooLarge:
        return None, np.inf
    return plan, float(plan.cells.sum())


def _growth(cells: float) -> float:
    """Return what to multiply the size of a region by, after one whose junction tree had so many cells."""
    if cells < _TARGET_CELLS:
        return 1.08
    if cells < 100 * _TARGET_CELLS:
        return 0.92
    return 0.7


@allocating_kernel
def _connected_region(local: LocalGraph, uniforms: Floats) -> tuple[Ints, Bools]:
    """Grow a region from a random variable, by a random variable of its rim for each of `uniforms`.

    Return each variable's role, and which factors touch the region.
    """
    scopes = local.scopes
    variable_count = len(scopes.cardinalities)
    roles = np.full(variable_count, ABSENT)
    active = np.zeros(len(scopes.offsets), np.bool_)
    met = np.zeros(variable_count, np.bool_)
    rim = np.empty(variable_count, np.int64)
    rim_size = 0
    for uniform in uniforms:
        if rim_size:
            chosen = int(uniform * rim_size)
            variable = rim[chosen]
            rim_size -= 1
            rim[chosen] = rim[rim_size]
        else:
            variable = int(uniform * variable_count)
        roles[variable] = MAX
        met[variable] = True
        for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
            factor = local.factor_of_link[link]
            active[factor] = True
            for neighbour in scopes.variables[scopes.first[factor] : scopes.first[factor + 1]]:
                if not met[neighbour]:
                    met[neighbour] = True
                    rim[rim_size] = neighbour
                    rim_size += 1
    return roles, active


def _all_but_hubs(local: LocalGraph, size: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Free `size` variables at random, favouring those in few factors. Return the roles and the active factors.

    Holding the hubs breaks most loops, and leaves the rest to move together, as variables that are functions of others
    must.
    """
    scopes = local.scopes
    degrees = np.diff(local.first_link)
    freed = np.argsort(degrees**2 * rng.exponential(size=len(degrees)))[:size]
    roles = np.full(len(degrees), ABSENT)
    roles[freed] = MAX
    active = np.zeros(len(scopes.offsets), bool)
    active[local.factor_of_link[roles[scopes.variables] == MAX]] = True
    return roles, active


def crossover(graph: FactorGraph, first: Ints, second: Ints) -> Ints:
    """Return `first`, with each connected patch on which the two differ taken from `second` if that scores better."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    # The nodes are the variables and then the factors, joined by the links of the variables that differ.
    scopes = graph.scopes
    variable_count = len(first)
    node_count = variable_count + len(scopes.offsets)
    differs = (first != second)[scopes.variables]
    link_ends = (scopes.variables[differs], variable_count + scopes.owners[differs])
    links = sparse.csr_array((np.ones(differs.sum()), link_ends), (node_count, node_count))
    _, patches = connected_components(links, directed=False)

    first_logs, second_logs = graph.tables.logs[graph.places(np.stack([first, second]))]
    gains = np.bincount(patches[variable_count:], second_logs - first_logs, node_count)
    return np.where(gains[patches[:variable_count]] > 0, second, first)
