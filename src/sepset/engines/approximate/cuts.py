"""The best assignment of a field of pairs by graph cuts.

A choice between two states for each variable is one minimum cut, if every edge is submodular: agreeing, 00 + 11,
scores at least as much as differing, 01 + 10. Alpha-expansion offers every variable one state at a time.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.graphs.maxflow import minimum_cut


class Pairwise(NamedTuple):
    """Edge e scores logs[offsets[e] + strides[e] . (x, y)]. If `offsets` has one entry, all edges share it."""

    unary: Floats  # (V, the most states), -inf past a variable's own
    tails: Array  # uint32
    heads: Array
    offsets: Ints
    strides: Ints  # (as many as offsets, 2)
    logs: Floats


def as_pairwise(graph: FactorGraph) -> Pairwise:
    """For a graph whose factors have at most two variables. Constants are dropped."""
    scopes, logs, sizes = graph.scopes, graph.tables.logs, np.diff(graph.scopes.first)
    states, single, pair = (
        np.arange(scopes.cardinalities.max()),
        scopes.first[:-1][sizes == 1],
        scopes.first[:-1][sizes == 2],
    )
    unary, owners = np.where(states < scopes.cardinalities[:, None], 0.0, -np.inf), scopes.variables[single]
    places = scopes.offsets[sizes == 1, None] + scopes.strides[single, None] * np.minimum(
        states, scopes.cardinalities[owners, None] - 1
    )
    np.add.at(unary, owners, logs[places])
    ends = (scopes.variables[pair + d].astype(np.uint32) for d in (0, 1))
    return Pairwise(
        unary, next(ends), next(ends), scopes.offsets[sizes == 2], scopes.strides[pair[:, None] + [0, 1]], logs
    )


@kernel
def _capacities(
    field: Pairwise, off: Ints, on: Ints, floor: float, excess: Floats, forward: Floats, backward: Floats
) -> int:
    """The cut between each variable's two choices. Returns the first edge that is not submodular, or -1. Such an edge
    is given a lower score for taking `on`, so that the cut is still no worse than all `off`."""
    wrong = -1
    for v in range(len(off)):
        excess[v] = max(field.unary[v, off[v]], floor) - max(field.unary[v, on[v]], floor)
    for edge in range(len(field.tails)):
        a, b, own = field.tails[edge], field.heads[edge], min(edge, len(field.offsets) - 1)
        table, down, across = field.logs[field.offsets[own] :], field.strides[own, 0], field.strides[own, 1]
        neither, second = (
            max(table[off[a] * down + off[b] * across], floor),
            max(table[off[a] * down + on[b] * across], floor),
        )
        first, both = (
            max(table[on[a] * down + off[b] * across], floor),
            max(table[on[a] * down + on[b] * across], floor),
        )
        slack = (neither - second) + (both - first)
        if slack < 0:
            wrong = edge if wrong < 0 and slack < -1e-12 * (abs(neither) + abs(both) + 1) else wrong
            second, first, slack = second + slack / 2, first + slack / 2, 0.0
        forward[edge] = backward[edge] = slack / 2
        excess[a] += neither - first - slack / 2
        excess[b] += neither - second - slack / 2
    return wrong


@kernel
def _score(field: Pairwise, states: Ints, floor: float) -> float:
    total = 0.0
    for v in range(len(states)):
        total += max(field.unary[v, states[v]], floor)
    for edge in range(len(field.tails)):
        own = min(edge, len(field.offsets) - 1)
        place = states[field.tails[edge]] * field.strides[own, 0] + states[field.heads[edge]] * field.strides[own, 1]
        total += max(field.logs[field.offsets[own] + place], floor)
    return total


def score(field: Pairwise, states: Ints) -> float:
    return _score(field, states, -np.inf)


def _floor(field: Pairwise) -> float:
    """What stands for log 0 in a cut: lower than all the finite scores together can make up for."""
    if min(field.unary.min(), field.logs.min(initial=0)) > -np.inf:
        return -np.inf
    own, shared = (np.abs(each[each > -np.inf]) for each in (field.unary, field.logs))
    return -4 * float(own.sum() + shared.max(initial=0) * len(field.tails)) - 1


def _choose(field: Pairwise, off: Ints, on: Ints, floor: float, strict: bool) -> tuple[Ints, int]:
    excess, (forward, backward) = np.empty(len(off)), np.empty((2, len(field.tails)))
    if (wrong := _capacities(field, off, on, floor, excess, forward, backward)) >= 0 and strict:
        return off, wrong
    return np.where(minimum_cut(excess, field.tails, field.heads, forward, backward), on, off), -1


def cut(field: Pairwise, cardinalities: Ints) -> tuple[Ints, int]:
    """The best assignment of variables with one or two states; or else an edge that is not submodular, not -1."""
    return _choose(field, np.zeros(len(cardinalities), np.int64), cardinalities - 1, _floor(field), True)


def expand(field: Pairwise, max_iter: int) -> tuple[Ints, int, bool]:
    """The assignment, the rounds over all states, and whether the last found nothing better."""
    states, floor, count = field.unary.argmax(axis=1), _floor(field), field.unary.shape[1]
    best, idle = _score(field, states, floor), 0
    for move in range(max_iter * count):
        tried = _choose(
            field, states, np.where(field.unary[:, move % count] > -np.inf, move % count, states), floor, False
        )[0]
        gained = (found := _score(field, tried, floor)) > best + 1e-12 * abs(best)
        states, best, idle = (tried, found, 0) if gained else (states, best, idle + 1)
        if idle == count:
            return states, move // count + 1, True
    return states, max_iter, False
