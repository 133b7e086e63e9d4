"""The posterior of each of many rows with blanks, on one Bayesian network whose tables may change between calls.

Rows go through the vector lanes of one tree. Where that tree is dear, or a row is too unlikely for it, they go
one by one through a tree planned for their own blanks.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, distinct_rows, log_of, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import TooLarge
from sepset.core.jit import allocating_kernel
from sepset.engines.factors import passes, rows
from sepset.engines.factors.bucket import State
from sepset.engines.factors.graph import FactorGraph, FactorTables, Scopes
from sepset.engines.factors.ordering import ABSENT, SUM
from sepset.engines.factors.plan import Plan, Tree, make_plan

_WHOLE = passes.BEFORE | passes.WORK | passes.AFTER
# Rough costs in nanoseconds, for choosing between the two ways.
_PLACE, _PATTERN, _VARIABLE = 0.4, 100_000, 200


class Posteriors(NamedTuple):
    """A part that was not asked for is empty."""

    logs: Floats  # (rows,): log P(row)
    marginals: Floats  # (rows, all states); only those of blanks mean anything
    counts: Floats  # expected, and laid out as the tables are
    drawn: Array  # (rows, draws, V) int16: each row, completed at random


@allocating_kernel
def _one_by_one(
    scopes: Scopes,
    tables: FactorTables,
    tree: Tree,
    chosen: Ints,
    codes: Array,
    weights: Floats,
    uniforms: Floats,
    first_state: Ints,
    out: Posteriors,
) -> None:
    last, known = len(tree.own), np.empty(codes.shape[1], np.int64)
    numbers, flags = np.empty((2, last)), np.empty((2, last), np.bool_)
    state = State(known, np.empty(tree.first_cell[-1]), numbers[0], numbers[1], flags[0], flags[1])
    spare, unwanted, drawn = (
        np.empty(tree.spare_cells),
        np.empty(first_state[-1]),
        np.empty(uniforms.shape[1:], np.int64),
    )
    for row in chosen:
        for v in range(len(known)):
            known[v] = drawn[:, v] = max(codes[row, v], 0)
        passes.collect(scopes, tables, tree, state, 0, last, _WHOLE, 0, 1)
        out.logs[row] = numbers[0].sum()
        if out.logs[row] == -math.inf:
            continue
        if len(drawn):
            passes.choose(scopes, tables, tree, state, uniforms[row], drawn)
            for draw in range(len(drawn)):
                for v in range(len(known)):
                    out.drawn[row, draw, v] = drawn[draw, v]
        if len(out.marginals) or len(out.counts):
            state.scales[last - 1] -= math.log(weights[row])  # Every posterior is then scaled by the weight.
            laws = out.marginals[row] if len(out.marginals) else unwanted
            passes.distribute(scopes, tables, tree, state, spare, first_state, laws, out.counts, 0, last, _WHOLE, 0, 1)


class RowBatch:
    """`codes` is (rows, V) int16, with -1 for a blank. Plans are made once."""

    def __init__(self, scopes: Scopes, codes: Array, max_memory: float) -> None:
        self._scopes, self._codes, self._max_memory = scopes, codes, max_memory
        self._pattern_of = distinct_rows(codes < 0)[1]
        self._plans: dict[int, Plan] = {}

    def _plan(self, roles: Ints, max_memory: float, uses: float) -> Plan:
        plan = make_plan(self._scopes, np.ones(len(roles), bool), roles, np.zeros(0, np.int64), max_memory, uses)
        check_memory(plan.memory, "summing over the blanks of a row", max_memory)
        return plan

    @cached_property
    def _shared(self) -> Plan | None:
        count, size = self._codes.shape
        try:
            plan = self._plan(np.full(size, SUM), 8.0 * rows.MOST_PLACES, count / 8)
        except TooLarge:
            return None
        apart = _PATTERN * (self._pattern_of.max(initial=0) + 1) + _VARIABLE * count * size
        return plan if rows.fits(plan) and _PLACE * count * rows.places(plan) < apart else None

    def _groups(self, chosen: Ints) -> Iterator[tuple[Tree, Ints]]:
        """Rows with the same blanks, few enough at a time that Ctrl-C is seen."""
        chosen = chosen[np.argsort(self._pattern_of[chosen], kind="stable")]
        for group in np.split(chosen, np.flatnonzero(np.diff(self._pattern_of[chosen])) + 1) if len(chosen) else ():
            if (plan := self._plans.get(pattern := self._pattern_of[group[0]])) is None:
                plan = self._plan(np.where(self._codes[group[0]] < 0, SUM, ABSENT), self._max_memory, len(group))
                self._plans[pattern] = plan
            step = int(2e7 / (plan.cells.sum() + 1000)) + 1
            yield from ((plan.tree, group[at : at + step]) for at in range(0, len(group), step))

    def run(
        self,
        tables: FactorTables,
        weights: Floats | None = None,
        marginals: bool = False,
        uniforms: Floats | None = None,
    ) -> Posteriors:
        """Ask for counts with positive `weights`; or for `marginals`; or for draws with (rows, draws, V) `uniforms`."""
        (count, size), first_state = self._codes.shape, offsets_of(self._scopes.cardinalities)
        uniforms = np.zeros((count, 0, size)) if uniforms is None else uniforms
        if self._shared is None:
            laws, counts = (
                np.zeros((count * marginals, first_state[-1])),
                np.zeros(len(tables.logs) * (weights is not None)),
            )
            out = Posteriors(np.full(count, -np.inf), laws, counts, np.zeros(uniforms.shape, np.int16))
        else:
            graph = FactorGraph(self._scopes, tables)
            roots, *rest = rows.propagate_rows(graph, self._shared, self._codes, marginals, weights, uniforms)
            out = Posteriors(log_of(roots[:, 0]), *rest)
        by = np.ones(count) if weights is None else weights
        for tree, group in self._groups(np.flatnonzero(out.logs < np.log(rows.FAINT))):
            _one_by_one(self._scopes, tables, tree, group, self._codes, by, uniforms, first_state, out)
        return out
