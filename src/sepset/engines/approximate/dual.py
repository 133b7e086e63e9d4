"""Max-product message passing that keeps a bound: block descent on the dual of the local relaxation, as in MPLP.

Messages move log weight between factors and variables without changing any assignment's score. So the sum of each
part's own maximum bounds the best score, and every update lowers that sum.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.approximate.local import MAX, Local, conditional, towards
from sepset.engines.weights import pick


class Descent(NamedTuple):
    states: Ints  # the best assignment met
    score: float
    bound: float
    iterations: int
    converged: bool
    shifts: Floats  # the log weight moved from each link's variable to its factor, laid out by `first_value`


@allocating_kernel
def _sweep(local: Local, order: Ints, shifts: Floats, held: Floats, states: Ints) -> None:
    """At each variable, share its factors' max-marginals out evenly among those with a variable still to come, and
    choose its state given those chosen before it. `held` is `shifts`, but forbids the states not chosen."""
    scopes, width = local.scopes, max(local.scopes.cardinalities)
    digits, best, total, choice = np.empty(64, np.int64), np.empty(width), np.empty(width), np.empty(width)
    done = np.zeros(len(order), np.bool_)
    onward = np.zeros(len(local.links), np.bool_)
    held[:] = shifts
    for variable in order:
        cardinality, links = (
            scopes.cardinalities[variable],
            local.links[local.first_link[variable] : local.first_link[variable + 1]],
        )
        total[:], choice[:], done[variable], ahead, behind = 0.0, 0.0, True, 0, 0
        for link in links:
            onward[link], members = (
                False,
                scopes.variables[scopes.first[local.owners[link]] : scopes.first[local.owners[link] + 1]],
            )
            for other in members:
                onward[link] |= not done[other]
            ahead, behind = ahead + onward[link], behind + (len(members) > 1 and not onward[link])
            towards(local, link, held, MAX, digits, best)
            for x in range(cardinality):
                choice[x] += best[x]
            towards(local, link, shifts, MAX, digits, best)
            for x in range(cardinality):
                shifts[local.first_value[link] + x] = -best[x]
                total[x] += best[x]
        states[variable] = pick(choice[:cardinality], True, -1.0)
        for link in links:
            for x in range(cardinality):
                at = local.first_value[link] + x
                shifts[at] += total[x] / max(ahead, behind) if onward[link] else 0.0
                held[at] = shifts[at] if x == states[variable] else -math.inf


@allocating_kernel
def _bound(local: Local, shifts: Floats) -> float:
    scopes, width = local.scopes, max(local.scopes.cardinalities)
    digits, best, own, bound = np.empty(64, np.int64), np.empty(width), np.empty(width), 0.0
    for variable in range(len(scopes.cardinalities)):
        cardinality, own[:] = scopes.cardinalities[variable], 0.0
        for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
            for x in range(cardinality):
                own[x] -= shifts[local.first_value[link] + x]
            if link == scopes.first[local.owners[link]]:
                towards(local, link, shifts, MAX, digits, best)
                for x in range(cardinality):
                    best[x] += shifts[local.first_value[link] + x]
                bound += max(best[:cardinality])
        bound += max(own[:cardinality])
    return bound


@allocating_kernel
def climb(local: Local, states: Ints) -> float:
    """Move each variable to its best state given the others until none gains, and return the score."""
    scopes, weights, moved = local.scopes, np.empty(max(local.scopes.cardinalities)), True
    while moved:
        moved = False
        for variable in range(len(states)):
            conditional(local, variable, states, weights[: scopes.cardinalities[variable]])
            for x in range(scopes.cardinalities[variable]):
                if weights[x] > weights[states[variable]] + 1e-9:
                    states[variable], moved = x, True
    score = 0.0
    for factor in range(len(scopes.offsets)):
        place = scopes.offsets[factor]
        for link in range(scopes.first[factor], scopes.first[factor + 1]):
            place += scopes.strides[link] * states[scopes.variables[link]]
        score += local.logs[place] if scopes.first[factor + 1] > scopes.first[factor] else 0.0
    return score


def closed(score: float, bound: float) -> bool:
    """Whether a bound proves a score the best, to rounding."""
    return bound - score <= 1e-9 * max(abs(bound), 1)


def descend(local: Local, max_iter: int, tol: float) -> Descent:
    """For logs that are all finite. It has converged when two iterations lower the bound by under `tol` of it."""
    order, (shifts, held) = np.arange(len(local.scopes.cardinalities)), np.zeros((2, local.first_value[-1]))
    best, states, score, bounds = 0 * order, 0 * order, -np.inf, [np.inf, np.inf]
    for iteration in range(1, max_iter + 1):
        _sweep(local, order, shifts, held, states)
        order = order[::-1].copy()
        bounds.append(min(_bound(local, shifts), bounds[-1]))
        if (found := climb(local, states)) > score:
            best, score = states.copy(), found
        if closed(score, bounds[-1]) or bounds[-3] - bounds[-1] <= tol * max(abs(bounds[-1]), 1):
            return Descent(best, score, bounds[-1], iteration, True, shifts)
    return Descent(best, score, bounds[-1], max_iter, False, shifts)
