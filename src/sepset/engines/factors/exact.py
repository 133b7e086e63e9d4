"""One exact query: a plan, run on one set of evidence. Time is in proportion to the plan's cells."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of, offsets_of
from sepset.core.threads import parallel_map
from sepset.engines.factors import passes
from sepset.engines.factors.bucket import State
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.plan import Plan

_PART = 1 << 22  # cells
_NOTHING = np.zeros(0)


class Propagation:
    """The messages of `plan`, where `assignment` gives the state of each absent variable and is 0 elsewhere.

    `log_z` is the log of the sum, or the maximum, as the plan's roles say; with kept variables, of the largest entry
    of their table. Where it is -inf, nothing else may be asked.
    """

    def __init__(self, graph: FactorGraph, plan: Plan, active: Bools, assignment: Ints) -> None:
        self.factor_graph, self._plan = graph, plan
        buckets = len(plan.cells)
        numbers, flags = np.empty((2, buckets)), np.empty((2, buckets), bool)
        self._state = State(assignment, np.empty(plan.tree.first_cell[-1]), numbers[0], numbers[1], flags[0], flags[1])
        for start, stop, threaded in plan.stretches:
            parts = 8 + int(plan.cells[start]) // _PART
            _run(partial(passes.collect, *graph, plan.tree, self._state, start, stop), parts if threaded else 1)
        self.log_z = float(numbers[0].sum() + graph.tables.shifts @ active)

    def log_table(self) -> Floats:
        """The log of the table over the kept variables, flat, less `log_z`."""
        table = self._state.messages[self._plan.tree.first_cell[-2] :]
        return table if self._state.stored_in_logs[-1] else log_of(table)

    def log_messages(self) -> list[Floats]:
        """Each bucket's message, flat and with no scale taken out."""
        tree, state, shifts = self._plan.tree, self._state, self.factor_graph.tables.shifts
        scales, found = np.append(shifts, state.scales), []
        for b, stored in enumerate(np.split(state.messages, tree.first_cell[1:-1])):
            scales[len(shifts) + b] += scales[tree.operands[tree.first_operand[b] : tree.first_operand[b + 1]]].sum()
            found.append((stored if state.stored_in_logs[b] else log_of(stored)) + scales[len(shifts) + b])
        return found

    def marginals(self, counts: Floats = _NOTHING) -> Floats:
        """Each summed variable's marginal, end to end, with zeros for the absent. Uses the messages up.

        Each active factor's marginal is added to `counts`, if given, which is laid out as the tables are.
        """
        tree, first_state = self._plan.tree, offsets_of(self.factor_graph.scopes.cardinalities)
        outputs = np.empty(tree.spare_cells), first_state, np.zeros(first_state[-1]), counts
        for start, stop, threaded in reversed(self._plan.stretches):
            run = partial(
                passes.distribute,
                self.factor_graph.scopes,
                self.factor_graph.tables,
                tree,
                self._state,
                *outputs,
                start,
                stop,
            )
            # Factors may share a table, and then two threads could add to one count.
            _run(run, min(int(tree.cardinalities[start]), 8) if threaded and not len(counts) else 1)
        return outputs[2]

    def best(self) -> Ints:
        """The assignment, with the best states of the maximised variables put in."""
        chosen = self._state.assignment[None].copy()
        passes.choose(*self.factor_graph, self._plan.tree, self._state, np.zeros((0, 0)), chosen)
        return np.asarray(chosen[0])

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """Independent draws: (count, V)."""
        drawn, buckets = np.tile(self._state.assignment, (count, 1)), len(self._plan.cells)
        for start in range(0, count, step := 30_000 // buckets + 1):
            rows = drawn[start : start + step]
            passes.choose(*self.factor_graph, self._plan.tree, self._state, rng.random((len(rows), buckets)), rows)
        return drawn


def _run(stage: Callable[[int, int, int], None], parts: int) -> None:
    if parts == 1:
        stage(passes.BEFORE | passes.WORK | passes.AFTER, 0, 1)
        return
    stage(passes.BEFORE, 0, 1)
    parallel_map(lambda part: stage(passes.WORK, part, parts), range(parts))
    stage(passes.AFTER, 0, 1)
