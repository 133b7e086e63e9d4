"""Besag's pseudo-likelihood: the sum over variables of log P(its state | all the others). It needs no log Z."""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.approximate.local import Local, conditional, place_of
from sepset.engines.weights import log_sum


@allocating_kernel
def pseudo_loss(local: Local, rows: Ints, weights: Floats, gradient: Floats) -> tuple[float, int]:
    """Its negative, over (any, V) rows, and the number of terms. The slope in each log entry is added to `gradient`.

    A term is left out if it needs a blank, -1.
    """
    scopes, room, loss, terms = local.scopes, np.empty(max(local.scopes.cardinalities)), 0.0, 0
    for row in range(len(rows)):
        states = rows[row]
        for variable in range(len(states)):
            links, known = (
                local.links[local.first_link[variable] : local.first_link[variable + 1]],
                states[variable] >= 0,
            )
            for link in links:
                for other in scopes.variables[scopes.first[local.owners[link]] : scopes.first[local.owners[link] + 1]]:
                    known = known and states[other] >= 0
            if not known:
                continue
            logs = room[: scopes.cardinalities[variable]]
            conditional(local, variable, states, logs)
            total = log_sum(logs)
            loss, terms = loss + weights[row] * (total - logs[states[variable]]), terms + 1
            for x in range(len(logs)):
                logs[x] = weights[row] * (math.exp(logs[x] - total) - (x == states[variable]))
            for link in links:
                place = place_of(local, link, states)
                for x in range(len(logs)):
                    gradient[place + x * scopes.strides[link]] += logs[x]
    return loss, terms
