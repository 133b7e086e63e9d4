"""A junction tree with one clique, or *bucket*, for each variable that is eliminated.

Bucket b multiplies its *operands* and sums or maximises its own variable out. That leaves a *message* over its
*separator*, which becomes an operand of the bucket of the separator's first variable. A last bucket, with no variable
of its own, gathers what remains into a table over the variables that are kept. Only messages are ever stored.

A plan depends on which variables are observed, and not on their values, so it serves many queries.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.checks import in_bytes
from sepset.core.errors import TooLarge
from sepset.core.jit import allocating_kernel
from sepset.engines.factors.graph import Scopes
from sepset.engines.factors.ordering import ABSENT, KEEP, MAX, Elimination, find_order


class Tree(NamedTuple):
    """B buckets, each before its parent. An operand is factor f, or F + c for the message of bucket c."""

    own: Ints  # (B,): -1 for the last
    cardinalities: Ints  # (B,): of the own variable
    maximise: Bools  # (B,)
    first_axis: Ints  # (B + 1,): where each separator starts in `axes`
    axes: Ints  # variables, in the order of elimination; the last changes fastest in a message
    first_operand: Ints  # (B + 1,)
    operands: Ints
    first_stride: Ints  # for each entry of `operands`, where its strides start
    strides: Ints  # along the own variable, and then each axis of the separator
    first_cell: Ints  # (B + 1,): where each message starts
    spare_cells: int  # the most that the messages into one bucket hold


@dataclass(frozen=True)
class Plan:
    tree: Tree
    cells: Floats  # (B,): in each bucket's clique
    stretches: tuple[tuple[int, int, bool], ...]  # runs of buckets for one call each, and whether to use threads

    @property
    def memory(self) -> float:
        """In bytes."""
        return 8.0 * (int(self.tree.first_cell[-1]) + self.tree.spare_cells)

    def cliques(self) -> list[list[int]]:
        """The maximal cliques: those that are not just the separator of a child."""
        tree, widths = self.tree, np.diff(self.tree.first_axis)
        buckets = {variable: bucket for bucket, variable in enumerate(tree.own[:-1].tolist())}
        separators = [each.tolist() for each in np.split(tree.axes, tree.first_axis[1:-1])][:-1]
        inside = {buckets[axes[0]] for axes in separators if axes and len(axes) == widths[buckets[axes[0]]] + 1}
        return [[variable, *separators[bucket]] for variable, bucket in buckets.items() if bucket not in inside]


@allocating_kernel
def _build(
    scopes: Scopes, active: Bools, roles: Ints, order: Ints, first: Ints, found: Ints, kept: Ints
) -> tuple[Tree, Floats]:
    factors, last = len(active), len(order)
    place = np.full(len(roles), -1)
    own, cardinalities, maximise = np.full(last + 1, -1), np.ones(last + 1, np.int64), np.zeros(last + 1, np.bool_)
    first_axis, axes = np.empty(last + 2, np.int64), np.empty(len(found) + len(kept), np.int64)
    for b in range(last):
        own[b], cardinalities[b], maximise[b], place[order[b]] = (
            order[b],
            scopes.cardinalities[order[b]],
            roles[order[b]] == MAX,
            b,
        )
    for k in range(len(kept)):
        place[kept[k]], axes[len(found) + k] = last + k, kept[k]
    first_axis[last], first_axis[last + 1] = len(found), len(axes)
    homes, first_operand = np.full(factors + last, last), np.zeros(last + 2, np.int64)
    for b in range(last):
        first_axis[b] = first[b]
        for i in range(first[b], first[b + 1]):  # Insertion sort.
            j = i
            while j > first[b] and place[axes[j - 1]] > place[found[i]]:
                axes[j], j = axes[j - 1], j - 1
            axes[j], homes[factors + b] = found[i], min(homes[factors + b], place[found[i]])
    for operand in range(len(homes)):
        if operand < factors:
            for variable in scopes.variables[scopes.first[operand] : scopes.first[operand + 1]]:
                homes[operand] = min(homes[operand], place[variable] if place[variable] >= 0 else last)
        if operand >= factors or active[operand]:
            first_operand[homes[operand] + 1] += 1
    first_cell, cells, total = np.zeros(last + 2, np.int64), np.empty(last + 1), 0
    for b in range(last + 1):
        total += first_operand[b + 1] * (1 + first_axis[b + 1] - first_axis[b])
        first_operand[b + 1] += first_operand[b]
        size = 1
        for variable in axes[first_axis[b] : first_axis[b + 1]]:
            size *= scopes.cardinalities[variable]
        first_cell[b + 1], cells[b] = first_cell[b] + size, size * cardinalities[b]
    operands, free = np.empty(first_operand[-1], np.int64), first_operand.copy()
    for operand in range(len(homes)):
        if operand >= factors or active[operand]:
            operands[free[homes[operand]]] = operand
            free[homes[operand]] += 1
    first_stride, strides, axis_of = (
        np.empty(len(operands), np.int64),
        np.zeros(total, np.int64),
        np.zeros(len(roles), np.int64),
    )
    at = spare_cells = 0
    for b in range(last + 1):
        for i in range(first_axis[b], first_axis[b + 1]):
            axis_of[axes[i]] = 1 + i - first_axis[b]
        incoming = 0
        for k in range(first_operand[b], first_operand[b + 1]):
            first_stride[k], child, step = at, operands[k] - factors, 1
            if child < 0:
                for i in range(scopes.first[operands[k]], scopes.first[operands[k] + 1]):
                    if roles[scopes.variables[i]] != ABSENT:
                        strides[at + (scopes.variables[i] != own[b]) * axis_of[scopes.variables[i]]] = scopes.strides[i]
            else:
                for i in range(first_axis[child + 1] - 1, first_axis[child] - 1, -1):
                    strides[at + (axes[i] != own[b]) * axis_of[axes[i]]], step = (
                        step,
                        step * scopes.cardinalities[axes[i]],
                    )
                incoming += step
            at += 1 + first_axis[b + 1] - first_axis[b]
        spare_cells = max(spare_cells, incoming)
    return Tree(
        own,
        cardinalities,
        maximise,
        first_axis,
        axes,
        first_operand,
        operands,
        first_stride,
        strides,
        first_cell,
        spare_cells,
    ), cells


_THREADED = 1 << 17  # cells in a bucket
_STRETCH = 1 << 24  # cells between two chances to see Ctrl-C


def make_plan(scopes: Scopes, active: Bools, roles: Ints, kept: Ints, max_memory: float, uses: float = 1.0) -> Plan:
    """For the `active` factors, with each variable's role; `kept` has those of role KEEP, in the result's order.

    Raises `TooLarge`, with nothing large allocated, if the messages would take over `max_memory` bytes.
    """
    # A small model is followed far past the limit, to say what it needs. A large one would take too long to.
    reach = (
        max(max_memory, 1e9) * 1e3 if len(roles) < 20_000 else min(max_memory, 1e11) * scopes.cardinalities.max() / 8
    )
    found: Elimination = find_order(scopes, active, roles, min(max(reach, 1e6), 1e15), uses)
    result = float(np.prod(scopes.cardinalities[kept], dtype=float)) if len(kept) else 1.0
    if not found.within_cap or result > 1e15:
        least = max(8 * result, 8 * found.cells / scopes.cardinalities.max(), min(max_memory, 1e11))
        raise TooLarge(f"the exact answer would take over {in_bytes(least)}, and the limit is {in_bytes(max_memory)}")
    assert (roles[kept] == KEEP).all()
    tree, cells = _build(scopes, active, roles, found.order, found.first, found.neighbours, kept)
    if found.cells + result < _THREADED:
        return Plan(tree, cells, ((0, len(cells), False),))
    large = cells >= _THREADED
    cuts = np.flatnonzero(large[1:] | large[:-1] | (np.diff(np.cumsum(cells) // _STRETCH) > 0)) + 1
    edges = [0, *cuts.tolist(), len(cells)]
    return Plan(tree, cells, tuple((a, b, bool(large[a])) for a, b in pairwise(edges)))
