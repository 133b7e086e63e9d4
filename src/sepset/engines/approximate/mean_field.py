"""Naive mean field: the product of marginals q(x) = product over v of q_v(x_v) that is closest to the model.

For any q, the entropy of q plus the expected log weight under q is a lower bound on log Z. Coordinate ascent raises
that bound one variable at a time, forward and backward in turn:

    q_v(x) is in proportion to exp(sum over the factors f of v of E[log f | x_v = x])

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques. MIT Press. Section 11.5.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.approximate.local import (
    MAX_ARITY,
    MEAN_FIELD,
    VISITS_PER_CALL,
    Beliefs,
    LocalGraph,
    factor_message,
    is_first_link,
    update_belief,
)


def fit_mean_field(local: LocalGraph, marginals: Floats, *, max_iter: int, tol: float) -> Beliefs:
    """Update `marginals` in place until no probability moves by over `tol`. `log_z` is a lower bound at every stage.

    The marginals that it starts from must give no weight to a zero of any table.
    """
    # The message from a variable to each of its factors is its marginal.
    shifts = local.first_state[local.scopes.variables] - local.first_value[:-1]
    to_factors = marginals[np.arange(local.first_value[-1]) + np.repeat(shifts, np.diff(local.first_value))]

    order = np.arange(len(local.scopes.cardinalities))
    iterations = 0
    change = math.inf
    while iterations < max_iter and change > tol:
        change = 0.0
        for start in range(0, len(order), VISITS_PER_CALL):
            variables = order[start : start + VISITS_PER_CALL]
            change = max(change, _update_marginals(local, variables, marginals, to_factors))
        order = order[::-1].copy()
        iterations += 1
    return Beliefs(marginals, _lower_bound(local, order, marginals, to_factors), iterations, change)


@allocating_kernel
def _update_marginals(local: LocalGraph, variables: Ints, marginals: Floats, to_factors: Floats) -> float:
    """Update the marginal of each of `variables` in turn, and return the most that a probability moved."""
    max_states = max(local.scopes.cardinalities)
    digits = np.empty(MAX_ARITY, np.int64)
    expected_logs = np.empty(max_states)
    totals = np.empty(max_states)
    change = 0.0
    for variable in variables:
        links = local.links[local.first_link[variable] : local.first_link[variable + 1]]
        marginal = marginals[local.first_state[variable] : local.first_state[variable + 1]]
        totals[:] = 0.0
        for link in links:
            factor_message(local, link, to_factors, MEAN_FIELD, digits, expected_logs)
            for state in range(len(marginal)):
                totals[state] += expected_logs[state]
        change = max(change, update_belief(totals[: len(marginal)], marginal))
        for link in links:
            for state in range(len(marginal)):
                to_factors[local.first_value[link] + state] = marginal[state]
    return change


@allocating_kernel
def _lower_bound(local: LocalGraph, order: Ints, marginals: Floats, to_factors: Floats) -> float:
    """Return the expected log weight plus the entropy, summed over the variables in `order`."""
    digits = np.empty(MAX_ARITY, np.int64)
    expected_logs = np.empty(max(local.scopes.cardinalities))
    bound = 0.0
    for variable in order:
        marginal = marginals[local.first_state[variable] : local.first_state[variable + 1]]
        for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
            if is_first_link(local, link):
                factor_message(local, link, to_factors, MEAN_FIELD, digits, expected_logs)
                for state in range(len(marginal)):
                    if marginal[state] > 0:
                        bound += marginal[state] * expected_logs[state]
        for probability in marginal:
            if probability > 0:
                bound -= probability * math.log(probability)
    return bound
