"""Choosing the order in which variables are eliminated.

Eliminating a variable joins its neighbours to one another, and costs a table over it and them. Each trial takes
the best variable by a greedy rule. The search goes on for as long as it is cheap beside the best cost so far.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.engines.factors.graph import Scopes

# What becomes of each variable. All sums come before any maximum.
ABSENT, SUM, MAX, KEEP = -1, 0, 1, 2

_WEIGHTED_FILL, _FILL, _SIZE, _AS_NUMBERED = range(4)
_LATE = 1e200  # the score of a variable that is past the cap


class Elimination(NamedTuple):
    order: Ints  # the variables that are summed or maximised
    first: Ints  # where each one's neighbours start
    neighbours: Ints  # at the time of its elimination
    cells: float  # in all the tables; if over the cap, at least this many, and the rest means nothing
    within_cap: bool


class _Graph(NamedTuple):
    """Neighbours as linked lists, from which the eliminated drop as they are met, and edges as a hash set."""

    heads: Ints
    nexts: Ints
    ends: Ints
    edges: Ints
    used: Ints  # (2,): entries of `ends`; steps of work
    alive: Bools
    log_cardinalities: Floats
    log_sizes: Floats  # of the table that each variable's elimination would make


@inline
def _slot(graph: _Graph, a: int, b: int) -> int:
    """Where the edge is in the set, or would go."""
    key, mask = min(a, b) << 32 | max(a, b), len(graph.edges) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 33) & mask
    while graph.edges[slot] != 0 and graph.edges[slot] != key:
        slot = (slot + 1) & mask
    return slot


@subroutine
def _join(graph: _Graph, a: int, b: int) -> bool:
    """Add an edge. False if it was there."""
    slot = _slot(graph, a, b)
    if graph.edges[slot]:
        return False
    graph.edges[slot] = min(a, b) << 32 | max(a, b)
    for here, there in ((a, b), (b, a)):
        entry = graph.used[0]
        graph.ends[entry], graph.nexts[entry], graph.heads[here], graph.used[0] = (
            there,
            graph.heads[here],
            entry,
            entry + 1,
        )
        graph.log_sizes[here] += graph.log_cardinalities[there]
    return True


@subroutine
def _neighbours(graph: _Graph, variable: int, out: Ints) -> int:
    count, before, entry = 0, -1, graph.heads[variable]
    while entry >= 0:
        if graph.alive[graph.ends[entry]]:
            out[count], count, before = graph.ends[entry], count + 1, entry
        elif before < 0:
            graph.heads[variable] = graph.nexts[entry]
        else:
            graph.nexts[before] = graph.nexts[entry]
        entry = graph.nexts[entry]
    graph.used[1] += count + 4
    return count


@subroutine
def _score(graph: _Graph, cardinalities: Ints, variable: int, rule: int, log_cap: float, near: Ints) -> float:
    if graph.log_sizes[variable] > log_cap:
        return float(_LATE * graph.log_sizes[variable])
    if rule >= _SIZE:
        return math.exp(graph.log_sizes[variable]) if rule == _SIZE else float(variable)
    fill, count = 0.0, _neighbours(graph, variable, near)
    for i in range(count):
        for j in range(i):
            if not graph.edges[_slot(graph, near[i], near[j])]:
                fill += cardinalities[near[i]] * cardinalities[near[j]] if rule == _WEIGHTED_FILL else 1
    graph.used[1] += count * count // 2
    return float(fill + 0.01 * graph.log_sizes[variable])


@subroutine
def _rank(best: Ints, keys: Floats, variable: int, key: float) -> None:
    """Set a key in a tournament tree, whose root, best[1], is the variable with the least."""
    keys[variable], node = key, (len(keys) + variable) // 2
    while node:
        left, right = best[2 * node], best[2 * node + 1]
        best[node], node = left if keys[left] <= keys[right] else right, node // 2


@allocating_kernel
def _trial(
    scopes: Scopes, active: Bools, roles: Ints, rule: int, noise: Floats, log_cap: float, bound: float, room: int
) -> tuple[Ints, Ints, Ints, float, int, int]:
    """The order, its neighbours, its cells and the work spent. Last, 0 if it ran to the end, 1 if it passed the cap
    or `bound`, and 2 if it needs `room` for more edges."""
    size, cardinalities = len(roles), scopes.cardinalities
    log_cardinalities, scores, keys = np.empty(size), np.empty(size), np.full(size, np.inf)
    best, near, own = np.empty(2 * size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    lists = np.full(size, -1), np.empty(2 * room, np.int64), np.empty(2 * room, np.int64)
    graph = _Graph(
        *lists,
        np.zeros(2 * room, np.int64),
        np.zeros(2, np.int64),
        np.empty(size, np.bool_),
        log_cardinalities,
        np.empty(size),
    )
    order, first, found = np.empty(size, np.int64), np.zeros(size + 1, np.int64), np.empty(room, np.int64)
    for variable in range(size):
        graph.alive[variable], best[size + variable] = roles[variable] != ABSENT, variable
        graph.log_sizes[variable] = log_cardinalities[variable] = math.log(cardinalities[variable])
    for node in range(size - 1, 0, -1):  # A node may only name a variable below it, or it would miss its changes.
        best[node] = best[2 * node]
    for factor in range(len(active)):
        for i in range(scopes.first[factor], scopes.first[factor + 1] if active[factor] else 0):
            for j in range(scopes.first[factor], i):
                if graph.alive[scopes.variables[i]] and graph.alive[scopes.variables[j]]:
                    _join(graph, scopes.variables[i], scopes.variables[j])
    done, cells = 0, 0.0
    for role in range(SUM, KEEP):
        for variable in range(size):
            if roles[variable] == role:
                scores[variable] = _score(graph, cardinalities, variable, rule, log_cap, near)
                _rank(best, keys, variable, scores[variable] * noise[variable])
        while keys[best[1]] < np.inf:
            variable = best[1]
            cells += math.exp(min(graph.log_sizes[variable], 600))
            if graph.log_sizes[variable] > log_cap or cells > bound:
                return order, first, found, cells, graph.used[1], 1
            count = _neighbours(graph, variable, own)
            if graph.used[0] + count * count > 2 * room:
                return order, first, found, cells, graph.used[1], 2
            graph.alive[variable], order[done], first[done + 1] = False, variable, first[done] + count
            _rank(best, keys, variable, np.inf)
            for i in range(count):
                a = found[first[done] + i] = own[i]
                graph.log_sizes[a] -= log_cardinalities[variable]
                for b in own[:i]:
                    if _join(graph, a, b) and rule < _SIZE:
                        # Each variable beside both ends now has one pair less to fill.
                        short, other = (a, b) if graph.log_sizes[a] < graph.log_sizes[b] else (b, a)
                        for both in near[: _neighbours(graph, short, near)]:
                            if keys[both] < _LATE and both != other and graph.edges[_slot(graph, both, other)]:
                                scores[both] -= cardinalities[a] * cardinalities[b] if rule == _WEIGHTED_FILL else 1
                                _rank(best, keys, both, scores[both] * noise[both])
            for a in own[:count]:
                if roles[a] == role:
                    scores[a] = _score(graph, cardinalities, a, rule, log_cap, near)
                    _rank(best, keys, a, scores[a] * noise[a])
            graph.used[1] += count * count + 30
            done += 1
    return order[:done], first[: done + 1], found[: first[done]], cells, graph.used[1], 0


def find_order(
    scopes: Scopes, active: Bools, roles: Ints, cap: float, uses: float = 1.0, most_work: float = 4e8
) -> Elimination:
    """The cheapest order found in which no table has over `cap` cells. More `uses` pay for a longer search.

    Work is counted, not timed, so the same question always gets the same order.
    """
    arities = np.diff(scopes.first)
    room = 1 << int(arities @ arities + 256).bit_length()
    best, noise, rng = None, np.ones(len(roles)), None
    rules, spent, trials = [_WEIGHTED_FILL, _SIZE, _FILL, _AS_NUMBERED], 0, 0
    tried: list[tuple[float, int]] = []
    while (
        best is None
        or spent < (min(best.cells * uses / 16, most_work) if best.within_cap else min(3e7 * uses, most_work))
        or (not best.within_cap and trials < 4 and spent < 2e7 * uses)
    ):
        if trials < len(rules):
            rule = rules[trials]
        else:
            rng = rng or np.random.default_rng(0)
            rule, noise = sorted(tried)[trials % 3 // 2][1], rng.uniform(1, rng.choice([1.05, 1.5, 3]), len(roles))
        bound = best.cells if best is not None and best.within_cap and trials >= len(rules) else np.inf
        *lists, cells, work, outcome = _trial(scopes, active, roles, rule, noise, math.log(cap), bound, room)
        if outcome == 2:
            room *= 2
            continue
        found = Elimination._make([*lists, cells, outcome == 0])
        tried += [(cells if found.within_cap else np.inf, rule)] if trials < _AS_NUMBERED else []
        if best is None or (not found.within_cap, found.cells) < (not best.within_cap, best.cells):
            best = found if found.within_cap or bound == np.inf else best
        spent, trials = spent + work + room // 4 + 3000, trials + 1
    assert best is not None
    return best
