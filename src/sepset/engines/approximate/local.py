"""A factor graph as local methods see it: from each variable out to its factors.

A *link* joins a factor to one of its variables, and is an entry of `Scopes.variables`.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.jit import subroutine
from sepset.engines.factors.graph import FactorGraph, Scopes

SUM, MAX, MEAN = range(3)


class Local(NamedTuple):
    scopes: Scopes
    logs: Floats
    first_link: Ints  # (V + 1,): where each variable's part of `links` starts
    links: Ints
    owners: Ints  # each link's factor
    first_state: Ints  # (V + 1,): where each variable starts, when all states lie end to end
    first_value: Ints  # the same for the links


def given(graph: FactorGraph, fixed: Ints, active: Bools) -> FactorGraph:
    """The active factors, with each variable held where `fixed` is not -1. It then has one state and no factor."""
    scopes, tables, owners = graph.scopes, graph.tables, graph.scopes.owners
    held = fixed[scopes.variables]
    offsets = scopes.offsets + np.diff(offsets_of(np.maximum(held, 0) * scopes.strides)[scopes.first])
    kept = (held < 0) & active[owners]
    first = offsets_of(np.diff(offsets_of(kept)[scopes.first])[active])
    reduced = Scopes(
        np.where(fixed < 0, scopes.cardinalities, 1),
        first,
        scopes.variables[kept],
        scopes.strides[kept],
        offsets[active],
    )
    return FactorGraph(reduced, tables._replace(shifts=tables.shifts[active], depths=tables.depths[active]))


def localise(graph: FactorGraph) -> tuple[Local, float]:
    """The local view, and the log weight that it leaves out: the shifts, and the factors with no variable."""
    scopes = graph.scopes
    first_link = offsets_of(np.bincount(scopes.variables, minlength=len(scopes.cardinalities)))
    places = offsets_of(scopes.cardinalities), offsets_of(scopes.cardinalities[scopes.variables])
    constant = graph.tables.shifts.sum() + graph.tables.logs[scopes.offsets[np.diff(scopes.first) == 0]].sum()
    return Local(
        scopes, graph.tables.logs, first_link, np.argsort(scopes.variables, kind="stable"), scopes.owners, *places
    ), float(constant)


def softened(graph: FactorGraph) -> FactorGraph:
    """With each zero made a small weight, so that a search can tell one broken constraint from two."""
    tables = graph.tables
    if tables.logs.min(initial=0) > -np.inf:
        return graph
    depth = 10 * float(tables.depths.max(initial=0)) + 100
    logs = np.maximum(tables.logs, -depth)
    return FactorGraph(graph.scopes, tables._replace(logs=logs, values=np.exp(logs), depths=tables.depths * 0 + depth))


@subroutine
def towards(local: Local, link: int, inputs: Floats, mode: int, digits: Ints, out: Floats) -> None:
    """A factor's message along one link, given `inputs` along its others, laid out by `first_value`.

    SUM and MAX take and give logs. MEAN takes probabilities, and gives the expected log of the factor.
    """
    scopes, factor = local.scopes, local.owners[link]
    first, stop = scopes.first[factor], scopes.first[factor + 1]
    for x in range(scopes.cardinalities[scopes.variables[link]]):
        largest, total, place = -math.inf, 0.0, scopes.offsets[factor] + x * scopes.strides[link]
        for other in range(first, stop):
            digits[other - first] = 0
        turning = first
        while turning >= first:
            value = 1.0 if mode == MEAN else local.logs[place]
            for other in range(first, stop):
                if other != link:
                    incoming = inputs[local.first_value[other] + digits[other - first]]
                    value = value * incoming if mode == MEAN else value + incoming
            if mode == MEAN:
                total += value * local.logs[place] if value > 0 else 0.0
            elif value > largest:
                largest, total = value, total * math.exp(largest - value) + 1 if mode == SUM and total else 1.0
            elif mode == SUM and value > -math.inf:
                total += math.exp(value - largest)
            turning = stop - 1
            while turning >= first:  # The next states of the other variables, as an odometer turns.
                if turning != link:
                    digits[turning - first] += 1
                    place += scopes.strides[turning]
                    if digits[turning - first] < scopes.cardinalities[scopes.variables[turning]]:
                        break
                    place -= digits[turning - first] * scopes.strides[turning]
                    digits[turning - first] = 0
                turning -= 1
        out[x] = total if mode == MEAN else largest + math.log(total) if mode == SUM and total != 1 else largest


@subroutine
def place_of(local: Local, link: int, states: Ints) -> int:
    """The factor's entry at `states`, with the link's own variable at 0."""
    scopes, factor = local.scopes, local.owners[link]
    place = scopes.offsets[factor]
    for other in range(scopes.first[factor], scopes.first[factor + 1]):
        place += scopes.strides[other] * states[scopes.variables[other]] * (other != link)
    return int(place)


@subroutine
def conditional(local: Local, variable: int, states: Ints, out: Floats) -> None:
    """The log weight of each state of a variable, given all the others."""
    for x in range(len(out)):
        out[x] = 0.0
    for link in local.links[local.first_link[variable] : local.first_link[variable + 1]]:
        place, stride = place_of(local, link, states), local.scopes.strides[link]
        for x in range(len(out)):
            out[x] += local.logs[place + x * stride]
