"""Loopy belief propagation and mean field. Both update one variable at a time, forward and back in turn."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.approximate.local import MEAN, SUM, Local, towards
from sepset.engines.weights import log_sum

_VISITS = 1 << 16  # between two chances to see Ctrl-C


class Beliefs(NamedTuple):
    marginals: Floats  # of all states, end to end
    log_z: float  # -inf proves, from belief propagation, that no assignment is possible
    iterations: int
    change: float  # the most that a probability moved in the last iteration


def tree_order(local: Local) -> tuple[Ints, bool]:
    """The variables breadth first, and whether the factor graph has no loop."""
    from scipy.sparse.csgraph import breadth_first_order, connected_components

    size, scopes = len(local.scopes.cardinalities), local.scopes
    nodes = size + len(scopes.offsets)
    graph = sparse.csr_array(
        (np.ones(len(local.links)), (scopes.variables, size + local.owners)), (nodes + 1, nodes + 1)
    )
    count, labels = connected_components(graph, directed=False)
    roots = np.unique(labels[:size], return_index=True)[1]
    graph = graph + sparse.csr_array((np.ones(len(roots)), (np.full(len(roots), nodes), roots)), graph.shape)
    order = breadth_first_order(graph, nodes, directed=False, return_predecessors=False)
    return order[order < size].astype(np.int64), bool(len(local.links) + count == nodes + 1)


@subroutine
def _settle(logs: Floats, law: Floats) -> float:
    """Write the law of `logs` over `law`, and return the most that an entry moved."""
    total, change = log_sum(logs), 0.0
    for x in range(len(logs)):
        p = math.exp(logs[x] - total) if total > -math.inf else 0.0
        change, law[x] = max(change, abs(p - law[x])), p
    return change


@allocating_kernel
def _pass_messages(
    local: Local, order: Ints, damping: float, inward: Floats, outward: Floats, laws: Floats
) -> tuple[float, float]:
    """Update the messages into and then out of each variable. Returns the largest change, and their share of
    Bethe's log Z: for each variable, its own normaliser, and that of each factor whose first link it has."""
    scopes, width = local.scopes, max(local.scopes.cardinalities)
    digits, fresh, finite, zeros = np.empty(64, np.int64), np.empty(width), np.empty(width), np.empty(width, np.int64)
    change = log_z = 0.0
    for variable in order:
        cardinality, links = (
            scopes.cardinalities[variable],
            local.links[local.first_link[variable] : local.first_link[variable + 1]],
        )
        finite[:cardinality], zeros[:cardinality] = 0.0, 0
        for link in links:
            towards(local, link, outward, SUM, digits, fresh)
            message, total = inward[local.first_value[link] :], log_sum(fresh[:cardinality])
            if total == -math.inf:
                return 0.0, total
            log_z += total * (link == scopes.first[local.owners[link]])
            for x in range(cardinality):
                new = fresh[x] - total
                if new == -math.inf:
                    message[x], zeros[x] = new, zeros[x] + 1
                else:
                    change = max(change, abs(math.exp(new) - math.exp(message[x])))
                    message[x] = new + damping * (message[x] - new)
                    finite[x] += message[x]
        for x in range(cardinality):
            fresh[x] = -math.inf if zeros[x] else finite[x]
        belief = log_sum(fresh[:cardinality])
        if belief == -math.inf:
            return 0.0, belief
        change, log_z = max(change, _settle(fresh[:cardinality], laws[local.first_state[variable] :])), log_z + belief
        for link in links:
            # Zeros are counted apart, as one cannot be divided out. Each message out sums to 1 against the one in.
            message, reply = inward[local.first_value[link] :], outward[local.first_value[link] :]
            for x in range(cardinality):
                own_zero = message[x] == -math.inf
                reply[x] = -math.inf if zeros[x] > own_zero else finite[x] - (0.0 if own_zero else message[x]) - belief
    return change, log_z


def propagate_beliefs(local: Local, order: Ints, damping: float, max_iter: int, tol: float) -> Beliefs:
    """Cost: for each factor, its cells times its variables squared, an iteration."""
    (inward, outward), laws = np.zeros((2, local.first_value[-1])), np.zeros(local.first_state[-1])
    found = Beliefs(laws, 0.0, 0, np.inf)
    while found.iterations < max_iter and found.change > tol and found.log_z > -np.inf:
        visits = order.copy() if found.iterations % 2 else order[::-1].copy()
        parts = [
            _pass_messages(local, visits[at : at + _VISITS], damping, inward, outward, laws)
            for at in range(0, len(order), _VISITS)
        ]
        found = Beliefs(laws, sum(part[1] for part in parts), found.iterations + 1, max(part[0] for part in parts))
    return found


@allocating_kernel
def _mean_field(local: Local, order: Ints, update: bool, laws: Floats, copies: Floats) -> tuple[float, float]:
    """Returns the largest change; and, right only without `update`, the entropy plus the expected log weight."""
    scopes, width = local.scopes, max(local.scopes.cardinalities)
    digits, expected, field = np.empty(64, np.int64), np.empty(width), np.empty(width)
    change = bound = 0.0
    for variable in order:
        links = local.links[local.first_link[variable] : local.first_link[variable + 1]]
        law = laws[local.first_state[variable] : local.first_state[variable + 1]]
        field[:] = 0.0
        for link in links:
            towards(local, link, copies, MEAN, digits, expected)
            for x in range(len(law)):
                field[x] += expected[x]
                bound += law[x] * expected[x] if law[x] > 0 and link == scopes.first[local.owners[link]] else 0.0
        if update:
            change = max(change, _settle(field[: len(law)], law))
        for x in range(len(law)):
            bound -= law[x] * math.log(law[x]) if law[x] > 0 else 0.0
            for link in links:
                copies[local.first_value[link] + x] = law[x]
    return change, bound


def mean_field(local: Local, laws: Floats, max_iter: int, tol: float) -> Beliefs:
    """Coordinate ascent from `laws`, which must give no weight to a zero. `log_z` is a lower bound at every stage."""
    order, cardinalities = np.arange(len(local.scopes.cardinalities)), np.diff(local.first_value)
    copies = laws[
        np.arange(local.first_value[-1])
        + np.repeat(local.first_state[local.scopes.variables] - local.first_value[:-1], cardinalities)
    ]
    iterations, change = 0, np.inf
    while iterations < max_iter and change > tol:
        change = max(
            _mean_field(local, order[at : at + _VISITS], True, laws, copies)[0] for at in range(0, len(order), _VISITS)
        )
        iterations, order = iterations + 1, order[::-1].copy()
    return Beliefs(laws, _mean_field(local, order, False, laws, copies)[1], iterations, change)
