"""The posterior of each of many rows with blanks, on one Bayesian network whose tables may change between calls.

This is the E-step of EM for a network. Rows go through the vector lanes of one junction tree, in `rows`. Where that
tree is too costly, or a row is too unlikely for it, they go one by one through a tree planned for their own blanks.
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
from sepset.engines.factors import rows
from sepset.engines.factors.backtrack import draw_states
from sepset.engines.factors.clique import ALL_STAGES, Messages
from sepset.engines.factors.collect import collect
from sepset.engines.factors.distribute import distribute
from sepset.engines.factors.graph import FactorGraph, FactorTables, Scopes
from sepset.engines.factors.junction_tree import JunctionTree
from sepset.engines.factors.ordering import ABSENT, SUM
from sepset.engines.factors.plan import CELL_BYTES, Plan, make_plan

# Rough costs in nanoseconds, for choosing between the two ways.
_PLACE_COST = 0.4  # in lanes: for each row, and each unit of `rows.place_count`
_PATTERN_COST = 100_000  # one by one: planning for each pattern of blanks
_VARIABLE_COST = 200  # one by one: for each variable of each row

_CELLS_PER_CALL = 2e7  # between two chances to see Ctrl-C
_CELLS_OF_A_ROW = 1000  # what a row costs besides its cliques


class Posteriors(NamedTuple):
    """What `RowBatch.run` found. A part that was not asked for is empty."""

    logs: Floats  # (rows,): log P(row)
    marginals: Floats  # (rows, the states of all variables). Only those of blanks mean anything.
    counts: Floats  # expected, and laid out as the tables are
    drawn: Array  # (rows, draws, V) int16: each row, completed at random


class RowBatch:
    """Rows of evidence, with the plans for them, which are made once. `codes` is (rows, V) int16; -1 is a blank."""

    def __init__(self, scopes: Scopes, codes: Array, max_memory: float) -> None:
        self._scopes = scopes
        self._codes = codes
        self._max_memory = max_memory
        _, self._pattern_of_row = distinct_rows(codes < 0)
        self._plan_of_pattern: dict[int, Plan] = {}

    def run(
        self,
        tables: FactorTables,
        weights: Floats | None = None,
        marginals: bool = False,
        uniforms: Floats | None = None,
    ) -> Posteriors:
        """Find the probability of each row under `tables`, and one thing more if it is asked for.

        A positive weight for each row asks for expected counts; `marginals` asks for each row's marginals; and
        (rows, draws, V) `uniforms` ask for draws of each row's blanks.
        """
        row_count, variable_count = self._codes.shape
        first_state = offsets_of(self._scopes.cardinalities)
        if uniforms is None:
            uniforms = np.zeros((row_count, 0, variable_count))

        if self._lane_plan is None:
            posteriors = Posteriors(
                logs=np.full(row_count, -np.inf),
                marginals=np.zeros((row_count if marginals else 0, first_state[-1])),
                counts=np.zeros(0 if weights is None else len(tables.logs)),
                drawn=np.zeros(uniforms.shape, np.int16),
            )
        else:
            graph = FactorGraph(self._scopes, tables)
            in_lanes = rows.propagate_rows(
                graph, self._lane_plan, self._codes, marginals=marginals, weights=weights, uniforms=uniforms
            )
            posteriors = Posteriors(log_of(in_lanes.roots[:, 0]), in_lanes.marginals, in_lanes.counts, in_lanes.drawn)

        if weights is None:
            weights = np.ones(row_count)
        unanswered = np.flatnonzero(posteriors.logs < np.log(rows.MIN_PROBABILITY))
        for tree, group in self._groups(unanswered):
            _one_by_one(self._scopes, tables, tree, group, self._codes, weights, uniforms, first_state, posteriors)
        return posteriors

    def _plan(self, roles: Ints, max_memory: float, uses: float) -> Plan:
        every_factor = np.ones(len(roles), bool)
        plan = make_plan(self._scopes, every_factor, roles, np.zeros(0, np.int64), max_memory, uses)
        check_memory(plan.memory, "summing over the blanks of a row", max_memory)
        return plan

    @cached_property
    def _lane_plan(self) -> Plan | None:
        """The one plan for all rows, with nothing observed; None if it is too large, or slower than one by one."""
        row_count, variable_count = self._codes.shape
        try:
            plan = self._plan(np.full(variable_count, SUM), CELL_BYTES * rows.MAX_PLACES, rows.plan_uses(row_count))
        except TooLarge:
            return None
        pattern_count = self._pattern_of_row.max(initial=0) + 1
        cost_one_by_one = _PATTERN_COST * pattern_count + _VARIABLE_COST * row_count * variable_count
        cost_in_lanes = _PLACE_COST * row_count * rows.place_count(plan)
        if rows.fits_in_lanes(plan) and cost_in_lanes < cost_one_by_one:
            return plan
        return None

    def _groups(self, chosen: Ints) -> Iterator[tuple[JunctionTree, Ints]]:
        """Yield the `chosen` rows in groups that have the same blanks, each with its tree."""
        if not len(chosen):
            return
        chosen = chosen[np.argsort(self._pattern_of_row[chosen], kind="stable")]
        boundaries = np.flatnonzero(np.diff(self._pattern_of_row[chosen])) + 1
        for group in np.split(chosen, boundaries):
            pattern = self._pattern_of_row[group[0]]
            if pattern not in self._plan_of_pattern:
                roles = np.where(self._codes[group[0]] < 0, SUM, ABSENT)
                self._plan_of_pattern[pattern] = self._plan(roles, self._max_memory, len(group))
            plan = self._plan_of_pattern[pattern]
            rows_per_call = int(_CELLS_PER_CALL / (plan.cells.sum() + _CELLS_OF_A_ROW)) + 1
            for start in range(0, len(group), rows_per_call):
                yield plan.tree, group[start : start + rows_per_call]


@allocating_kernel
def _one_by_one(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    chosen: Ints,
    codes: Array,
    weights: Floats,
    uniforms: Floats,
    first_state: Ints,
    out: Posteriors,
) -> None:
    """Fill `out` for the `chosen` rows, which all have the blanks that `tree` sums over."""
    cliques = len(tree.eliminated)
    variable_count = codes.shape[1]
    messages = Messages(
        assignment=np.empty(variable_count, np.int64),
        values=np.empty(tree.first_cell[-1]),
        log_scales=np.empty(cliques),
        depths=np.empty(cliques),
        stored_in_logs=np.empty(cliques, np.bool_),
        worked_in_logs=np.empty(cliques, np.bool_),
    )
    assignment = messages.assignment
    scratch = np.empty(tree.max_incoming_cells)
    unwanted_marginals = np.empty(first_state[-1])
    drawn = np.empty(uniforms.shape[1:], np.int64)
    counts = out.counts

    for row in chosen:
        for variable in range(variable_count):
            assignment[variable] = max(codes[row, variable], 0)
        collect(scopes, tables, tree, messages, 0, cliques, ALL_STAGES, 0, 1)
        out.logs[row] = messages.log_scales.sum()
        if out.logs[row] == -math.inf:
            continue

        if len(drawn):
            for variable in range(variable_count):
                drawn[:, variable] = assignment[variable]
            draw_states(scopes, tables, tree, messages, uniforms[row], drawn)
            for draw in range(len(drawn)):
                for variable in range(variable_count):
                    out.drawn[row, draw, variable] = drawn[draw, variable]

        if len(out.marginals) or len(counts):
            # Dividing the root's message by the row's weight scales every posterior by it.
            messages.log_scales[cliques - 1] -= math.log(weights[row])
            marginals = out.marginals[row] if len(out.marginals) else unwanted_marginals
            distribute(
                scopes, tables, tree, messages, scratch, first_state, marginals, counts, 0, cliques, ALL_STAGES, 0, 1
            )
