"""The pseudo-likelihood: the sum over variables of log P(its state | the states of all the others). It needs no log Z.

Besag, J. (1975). Statistical analysis of non-lattice data. The Statistician 24(3), 179-195.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.engines.approximate.local import LocalGraph, first_entry_along, log_conditional
from sepset.engines.weights import log_sum


@allocating_kernel
def pseudo_likelihood_loss(local: LocalGraph, rows: Ints, weights: Floats, gradient: Floats) -> tuple[float, int]:
    """Return the negative log pseudo-likelihood of the weighted (rows, V) states, and its number of terms.

    Its derivative in each log entry of the tables is added to `gradient`. A term that needs a blank, -1, is left out.
    """
    scopes = local.scopes
    max_states = max(scopes.cardinalities)
    scratch = np.empty(max_states)
    slopes = np.empty(max_states)
    loss = 0.0
    terms = 0
    for row in range(len(rows)):
        states = rows[row]
        for variable in range(len(states)):
            if not _is_observed_with_neighbours(local, variable, states):
                continue
            logs = scratch[: scopes.cardinalities[variable]]
            log_conditional(local, variable, states, logs)
            log_normaliser = log_sum(logs)
            loss += weights[row] * (log_normaliser - logs[states[variable]])
            terms += 1

            for state in range(len(logs)):
                observed = 1.0 if state == states[variable] else 0.0
                slopes[state] = weights[row] * (math.exp(logs[state] - log_normaliser) - observed)
            for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
                start = first_entry_along(local, link, states)
                for state in range(len(logs)):
                    gradient[start + state * scopes.strides[link]] += slopes[state]
    return loss, terms


@inline
def _is_observed_with_neighbours(local: LocalGraph, variable: int, states: Ints) -> bool:
    scopes = local.scopes
    for i in range(local.first_link[variable], local.first_link[variable + 1]):
        factor = local.factor_of_link[local.links[i]]
        for link in range(scopes.first[factor], scopes.first[factor + 1]):
            if states[scopes.variables[link]] < 0:
                return False
    return bool(states[variable] >= 0)
