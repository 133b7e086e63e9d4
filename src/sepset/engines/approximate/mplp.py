"""Max-product message passing that keeps a bound: block descent on the dual of the linear relaxation, as in MPLP.

A *shift* moves log weight, state by state, from a variable to one of its factors. That changes no assignment's score.
So for any shifts, the best score is at most

    sum over factors of max (log factor + its variables' shifts) + sum over variables of max (-its shifts)

and every update lowers that sum. The updates go through the variables forward and backward in turn, and push weight
towards those still to come, as sequential tree-reweighted message passing does.

Globerson, A. and Jaakkola, T. (2007). Fixing max-product: convergent message passing algorithms for MAP
LP-relaxations. Advances in Neural Information Processing Systems 20.

Kolmogorov, V. (2006). Convergent tree-reweighted message passing for energy minimization. IEEE Transactions on Pattern
Analysis and Machine Intelligence 28(10), 1568-1583.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.engines.approximate.icm import iterate_conditional_modes
from sepset.engines.approximate.local import MAX_ARITY, MAX_PRODUCT, LocalGraph, factor_message, is_first_link
from sepset.engines.weights import argmax

_ROUNDING = 1e-9  # as a share of a bound


class DualDescent(NamedTuple):
    """Where the descent ended. The score and the bound are without the graph's `log_constant`."""

    states: Ints  # the best assignment met
    score: float
    bound: float
    iterations: int
    converged: bool
    shifts: Floats  # along each link, laid out by `first_value`


def gap_is_closed(score: float, bound: float) -> bool:
    """Return whether an upper bound proves a score to be the best, up to rounding."""
    return bound - score <= _ROUNDING * max(abs(bound), 1)


def descend_dual(local: LocalGraph, *, max_iter: int, tol: float) -> DualDescent:
    """Lower the bound until it meets a score, or two iterations lower it by under `tol` of it. Logs must be finite."""
    order = np.arange(len(local.scopes.cardinalities))
    shifts = np.zeros(local.first_value[-1])
    states = np.zeros_like(order)
    best_states = np.zeros_like(order)
    best_score = -math.inf
    bounds = [math.inf, math.inf]
    for iteration in range(1, max_iter + 1):
        _sweep(local, order, shifts, shifts.copy(), states)
        order = order[::-1].copy()
        bound = min(_dual_bound(local, shifts), bounds[-1])
        stalled = bounds[-2] - bound <= tol * max(abs(bound), 1)
        bounds.append(bound)

        score = iterate_conditional_modes(local, states)
        if score > best_score:
            best_states = states.copy()
            best_score = score
        if stalled or gap_is_closed(best_score, bound):
            return DualDescent(best_states, best_score, bound, iteration, converged=True, shifts=shifts)
    return DualDescent(best_states, best_score, bounds[-1], max_iter, converged=False, shifts=shifts)


@inline
def _reaches_unvisited(local: LocalGraph, factor: int, visited: Bools) -> bool:
    """Return whether a factor has a variable that the sweep has yet to visit."""
    scopes = local.scopes
    reaches = False
    for link in range(scopes.first[factor], scopes.first[factor + 1]):
        reaches |= not visited[scopes.variables[link]]
    return reaches


@allocating_kernel
def _sweep(local: LocalGraph, order: Ints, shifts: Floats, decided_shifts: Floats, states: Ints) -> None:
    """Update the shifts of each variable in turn, and choose its state given the states chosen before it.

    A variable takes the max-marginals of all its factors, and shares their sum out evenly among those that have a
    variable still to come. `decided_shifts` starts as a copy of `shifts`, and comes to forbid the states not chosen.
    """
    scopes = local.scopes
    max_states = max(scopes.cardinalities)
    digits = np.empty(MAX_ARITY, np.int64)
    message = np.empty(max_states)
    max_marginal = np.empty(max_states)
    given_decided = np.empty(max_states)
    visited = np.zeros(len(order), np.bool_)
    leads_on = np.zeros(len(local.links), np.bool_)
    for variable in order:
        cardinality = scopes.cardinalities[variable]
        links = local.links[local.first_link[variable] : local.first_link[variable + 1]]
        visited[variable] = True
        max_marginal[:] = 0.0
        given_decided[:] = 0.0
        factors_ahead = 0
        factors_behind = 0

        for link in links:
            factor = local.factor_of_link[link]
            leads_on[link] = _reaches_unvisited(local, factor, visited)
            if leads_on[link]:
                factors_ahead += 1
            elif scopes.first[factor + 1] - scopes.first[factor] > 1:
                factors_behind += 1
            factor_message(local, link, decided_shifts, MAX_PRODUCT, digits, message)
            for state in range(cardinality):
                given_decided[state] += message[state]
            factor_message(local, link, shifts, MAX_PRODUCT, digits, message)
            for state in range(cardinality):
                shifts[local.first_value[link] + state] = -message[state]
                max_marginal[state] += message[state]

        states[variable] = argmax(given_decided[:cardinality])
        for link in links:
            for state in range(cardinality):
                place = local.first_value[link] + state
                if leads_on[link]:
                    shifts[place] += max_marginal[state] / max(factors_ahead, factors_behind)
                decided_shifts[place] = shifts[place] if state == states[variable] else -math.inf


@allocating_kernel
def _dual_bound(local: LocalGraph, shifts: Floats) -> float:
    """Return the sum of every factor's and every variable's own maximum, once the shifts are made."""
    cardinalities = local.scopes.cardinalities
    max_states = max(cardinalities)
    digits = np.empty(MAX_ARITY, np.int64)
    factor_logs = np.empty(max_states)
    variable_logs = np.empty(max_states)
    bound = 0.0
    for variable in range(len(cardinalities)):
        cardinality = cardinalities[variable]
        variable_logs[:] = 0.0
        for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
            for state in range(cardinality):
                variable_logs[state] -= shifts[local.first_value[link] + state]
            if is_first_link(local, link):
                factor_message(local, link, shifts, MAX_PRODUCT, digits, factor_logs)
                for state in range(cardinality):
                    factor_logs[state] += shifts[local.first_value[link] + state]
                bound += max(factor_logs[:cardinality])
        bound += max(variable_logs[:cardinality])
    return bound
