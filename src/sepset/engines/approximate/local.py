"""A factor graph as local methods see it: from each variable out to its factors.

A *link* is an edge of the factor graph. It joins a factor to one of its variables, and its number is the index of
that variable's entry in `Scopes.variables`. A message along a link has a value for each state of the variable.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.jit import inline
from sepset.engines.factors.graph import FactorGraph, Scopes
from sepset.engines.weights import log_sum

# The kinds of `factor_message`.
SUM_PRODUCT, MAX_PRODUCT, MEAN_FIELD = range(3)

MAX_ARITY = 64  # No factor has more variables, as a NumPy array has no more axes.
VISITS_PER_CALL = 1 << 16  # to variables, between two chances to see Ctrl-C


class LocalGraph(NamedTuple):
    """A factor graph in logs, with the links of each variable listed."""

    scopes: Scopes
    logs: Floats  # of the tables, without their shifts
    first_link: Ints  # (V + 1,): where each variable's part of `links` starts
    links: Ints
    factor_of_link: Ints
    first_state: Ints  # (V + 1,): where each variable starts, when the states of all lie end to end
    first_value: Ints  # (links + 1,): where each link starts, when the messages along all lie end to end


def make_local_graph(graph: FactorGraph) -> LocalGraph:
    """List each variable's links. The result leaves out the `log_constant` of the graph."""
    scopes = graph.scopes
    return LocalGraph(
        scopes=scopes,
        logs=graph.tables.logs,
        first_link=offsets_of(np.bincount(scopes.variables, minlength=len(scopes.cardinalities))),
        links=np.argsort(scopes.variables, kind="stable"),
        factor_of_link=scopes.owners,
        first_state=offsets_of(scopes.cardinalities),
        first_value=offsets_of(scopes.cardinalities[scopes.variables]),
    )


def log_constant(graph: FactorGraph) -> float:
    """Return the log weight that no variable changes: the tables' shifts, and the factors with no variable."""
    constant_entries = graph.scopes.offsets[graph.scopes.arities == 0]
    return float(graph.tables.shifts.sum() + graph.tables.logs[constant_entries].sum())


def apply_evidence(graph: FactorGraph, held: Ints, active: Bools) -> FactorGraph:
    """Return the `active` factors, with each variable held at its entry of `held` unless that is -1.

    A held variable is left with one state and no factor. No table is copied: each factor's offset moves instead.
    """
    scopes, tables = graph
    held_state = held[scopes.variables]  # for each link
    offsets = scopes.offsets + _sum_by_factor(scopes, np.maximum(held_state, 0) * scopes.strides)
    stays = (held_state < 0) & active[scopes.owners]
    reduced = Scopes(
        cardinalities=np.where(held < 0, scopes.cardinalities, 1),
        first=offsets_of(_sum_by_factor(scopes, stays)[active]),
        variables=scopes.variables[stays],
        strides=scopes.strides[stays],
        offsets=offsets[active],
    )
    return FactorGraph(reduced, tables._replace(shifts=tables.shifts[active], depths=tables.depths[active]))


def _sum_by_factor(scopes: Scopes, by_link: Ints | Bools) -> Ints:
    return np.diff(offsets_of(by_link)[scopes.first])


def has_zeros(graph: FactorGraph) -> bool:
    """Return whether any table has an entry of zero."""
    return bool(graph.tables.logs.min(initial=0) == -np.inf)


def soften_zeros(graph: FactorGraph) -> FactorGraph:
    """Make each zero a tiny weight, so that a search can tell one broken constraint from two."""
    if not has_zeros(graph):
        return graph
    tables = graph.tables
    depth = 10 * float(tables.depths.max(initial=0)) + 100  # far below any entry that is not 0
    logs = np.maximum(tables.logs, -depth)
    depths = np.full(len(tables.depths), depth)
    return FactorGraph(graph.scopes, tables._replace(logs=logs, values=np.exp(logs), depths=depths))


@inline
def is_first_link(local: LocalGraph, link: int) -> bool:
    """Return whether a link is its factor's first. A sum over those links counts each factor once."""
    return bool(link == local.scopes.first[local.factor_of_link[link]])


@inline
def factor_message(local: LocalGraph, link: int, incoming: Floats, kind: int, digits: Ints, out: Floats) -> None:
    """Write a factor's message to the variable x at the end of `link`.

    With y the factor's other variables, and m the `incoming` messages from them, laid out by `first_value`:

        SUM_PRODUCT   out(x) = log sum over y of exp(log factor(x, y) + sum over j of m_j(y_j))
        MAX_PRODUCT   out(x) = max over y of (log factor(x, y) + sum over j of m_j(y_j))
        MEAN_FIELD    out(x) = sum over y of (log factor(x, y) times the product over j of m_j(y_j))

    So the first two take logs, and the last takes probabilities. `digits` is scratch, of length MAX_ARITY.
    """
    scopes = local.scopes
    factor = local.factor_of_link[link]
    first = scopes.first[factor]
    stop = scopes.first[factor + 1]
    cardinality = scopes.cardinalities[scopes.variables[link]]
    if stop - first == 1:
        for state in range(cardinality):
            out[state] = local.logs[scopes.offsets[factor] + state * scopes.strides[link]]
        return

    # The last of the other variables is run through by the innermost loop. The rest, if any, turn as an odometer.
    inner = stop - 2 if link == stop - 1 else stop - 1
    inner_stride = scopes.strides[inner]
    inner_message = incoming[local.first_value[inner] : local.first_value[inner + 1]]
    for other in range(first, inner):
        digits[other - first] = 0
    for state in range(cardinality):
        largest = -math.inf
        total = 0.0  # For SUM_PRODUCT, this is in units of exp(largest).
        place = scopes.offsets[factor] + state * scopes.strides[link]
        while place >= 0:
            outer = 1.0 if kind == MEAN_FIELD else 0.0
            for other in range(first, inner):
                if other != link:
                    message = incoming[local.first_value[other] + digits[other - first]]
                    outer = outer * message if kind == MEAN_FIELD else outer + message
            for inner_state in range(len(inner_message)):
                entry = local.logs[place + inner_state * inner_stride]
                if kind == MEAN_FIELD:
                    probability = outer * inner_message[inner_state]
                    if probability > 0:  # 0 log 0 is 0.
                        total += probability * entry
                elif kind == MAX_PRODUCT:
                    largest = max(largest, entry + outer + inner_message[inner_state])
                else:
                    largest, total = add_in_logs(largest, total, entry + outer + inner_message[inner_state])
            place = _next_entry(scopes, first, inner, link, digits, place)

        if kind == MEAN_FIELD:
            out[state] = total
        elif kind == SUM_PRODUCT and total != 1:
            out[state] = largest + math.log(total)
        else:
            out[state] = largest


@inline
def add_in_logs(largest: float, total: float, term: float) -> tuple[float, float]:
    """Add exp(term) to a sum that is held as exp(largest) times total. An empty sum is (-inf, 0)."""
    if term > largest:
        return term, total * math.exp(largest - term) + 1 if total != 0 else 1.0
    if term > -math.inf:
        return largest, total + math.exp(term - largest)
    return largest, total


@inline
def _next_entry(scopes: Scopes, first: int, stop: int, link: int, digits: Ints, place: int) -> int:
    """Advance the states `digits` of the links from `first` up to `stop` as an odometer turns, but not `link`'s.

    Return the index of the factor's entry at the new states, or -1 if all have been visited and the digits are 0 again.
    """
    for other in range(stop - 1, first - 1, -1):
        if other != link:
            digits[other - first] += 1
            place += scopes.strides[other]
            if digits[other - first] < scopes.cardinalities[scopes.variables[other]]:
                return int(place)
            place -= digits[other - first] * scopes.strides[other]
            digits[other - first] = 0
    return -1


@inline
def first_entry_along(local: LocalGraph, link: int, states: Ints) -> int:
    """Return the index of the entry of a link's factor at `states`, but with the link's variable in state 0."""
    scopes = local.scopes
    factor = local.factor_of_link[link]
    place = scopes.offsets[factor] - scopes.strides[link] * states[scopes.variables[link]]
    for other in range(scopes.first[factor], scopes.first[factor + 1]):
        place += scopes.strides[other] * states[scopes.variables[other]]
    return int(place)


@inline
def log_conditional(local: LocalGraph, variable: int, states: Ints, out: Floats) -> None:
    """Write the unnormalised log probability of each state of a variable, given the `states` of all the others."""
    for state in range(len(out)):
        out[state] = 0.0
    for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
        start = first_entry_along(local, link, states)
        stride = local.scopes.strides[link]
        for state in range(len(out)):
            out[state] += local.logs[start + state * stride]


class Beliefs(NamedTuple):
    """The approximate marginals that belief propagation or mean field arrived at."""

    marginals: Floats  # of all the variables, end to end
    log_z: float  # without the graph's `log_constant`
    iterations: int
    change: float  # the most that a probability moved in the last iteration


@inline
def update_belief(logs: Floats, belief: Floats) -> float:
    """Overwrite `belief` with the normalised exponentials of `logs`, and return the most that a probability moved."""
    log_total = log_sum(logs)
    change = 0.0
    for state in range(len(logs)):
        probability = math.exp(logs[state] - log_total) if log_total > -math.inf else 0.0
        change = max(change, abs(probability - belief[state]))
        belief[state] = probability
    return change
