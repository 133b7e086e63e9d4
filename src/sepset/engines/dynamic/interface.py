"""The interface algorithm, which never forms a matrix between the joint states of two steps.

A pass back needs every step's message. Where those would be too many to hold, the steps are cut into segments; only
the message into each segment is kept, and its others are computed again when the pass reaches it.

Binder, J., Murphy, K. and Russell, S. (1997). Space-efficient inference in dynamic probabilistic networks. Proceedings
of the Fifteenth International Joint Conference on Artificial Intelligence, 1292-1296.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.engines.dynamic.problem import Belief, Counts, Evidence, Marginals, require_possible
from sepset.engines.dynamic.step_trees import Planner, Schedule
from sepset.engines.dynamic.stepping import ADVANCE, FILTER, SMOOTH, TRACE_BACK, Results, Steps, Workspace, run_steps
from sepset.engines.factors.clique import Messages

SEGMENT_CELLS = 1 << 23  # in the messages that are held at once, unless the steps are very many
_CELLS_PER_CALL = 1 << 26  # between two chances to see Ctrl-C


class InterfaceInference:
    """The `Inference` that passes messages. It answers one question; `best` needs a planner that maximises."""

    def __init__(self, planner: Planner, evidence: Evidence, schedule: Schedule) -> None:
        self._planner = planner
        self._evidence = evidence
        self._schedule = schedule
        self._count = len(evidence.codes)
        self._first_message = np.zeros(1) if evidence.start is None else evidence.start.logs

        outgoing = np.array([tree.outgoing_cells for tree in schedule.trees])
        self._widest = max(int(outgoing.max()), len(self._first_message))
        self._first_cell = offsets_of(np.append(len(self._first_message), outgoing[schedule.tree_of_step]))
        self._first_soft = offsets_of(np.array([soft.logs.shape[1] for soft in evidence.soft], np.int64))
        self._changing_cells = int(self._first_soft[-1]) + self._widest  # of the soft factors and the message
        self._cuts = self._run_starts()

    def log_likelihoods(self) -> Floats:
        results = self._results()
        self._forward(ADVANCE, self._steps(), self._workspace(counted_cells=0), results)
        return self._evidence.batch.totals(results.log_normalisers)

    def filter(self, wanted: Sequence[int], with_soft: bool) -> Marginals:
        results = self._results(wanted, with_soft)
        task = FILTER if wanted or with_soft else ADVANCE
        work = self._workspace(self._changing_cells if with_soft else 0)
        last_message = self._forward(task, self._steps(), work, results)
        require_possible(results.log_normalisers)
        kept = self._schedule.trees[self._schedule.tree_of_step[-1]].step.kept
        return self._marginals(results, Belief(self._evidence.codes[-1].copy(), tuple(kept.tolist()), last_message))

    def smooth(self, wanted: Sequence[int], with_soft: bool) -> Marginals:
        results = self._results(wanted, with_soft)
        self._there_and_back(SMOOTH, self._steps(), self._workspace(self._changing_cells), results)
        return self._marginals(results, None)

    def best(self) -> tuple[Array, Floats]:
        results = self._results()._replace(filled=self._evidence.codes.copy())
        peaks = self._there_and_back(TRACE_BACK, self._steps(), self._workspace(counted_cells=0), results)
        return results.filled, self._evidence.batch.totals(results.log_normalisers + peaks)

    def counts(self, weights: Floats | None) -> Counts:
        results = self._results(with_soft=True)
        work = self._workspace(counted_cells=None)
        self._there_and_back(SMOOTH, self._steps(weights), work, results)
        network = self._planner.network
        tables = [table.values for table in (*network.first, *network.repeating)]
        bounds = pairwise(offsets_of(np.array([table.size for table in tables], np.int64)).tolist())
        counts = [work.counts[a:b].reshape(table.shape) for (a, b), table in zip(bounds, tables, strict=True)]
        _, soft, log_likelihoods, _ = self._marginals(results, None)
        return Counts(counts[: len(network.first)], counts[len(network.first) :], soft, log_likelihoods)

    # The passes.

    def _forward(self, task: int, steps: Steps, work: Workspace, results: Results) -> Floats:
        """Go through all the steps, and return the last message."""
        message = self._first_message
        for first, stop in self._segments(max(SEGMENT_CELLS // 64 // self._widest, 1)):
            history = self._new_history(first, stop, message)
            self._run(task, first, stop, steps, history, work, results)
            message = self._message_out(first, stop, history)
        return message

    def _there_and_back(self, task: int, steps: Steps, work: Workspace, results: Results) -> Floats:
        """Go forward, and then back with a task. Return the largest log of each sequence's last message, by step."""
        mean_cells = self._first_cell[-1] / self._count
        length = max(int(SEGMENT_CELLS / mean_cells), math.isqrt(self._count))
        check_memory(8 * mean_cells * (min(length, self._count) + self._count / length), "the messages between steps")
        segments = self._segments(length)
        checkpoints = [self._first_message]
        history = self._first_message
        for first, stop in segments:
            history = self._new_history(first, stop, checkpoints[-1])
            self._run(ADVANCE, first, stop, steps, history, work, results)
            checkpoints.append(self._message_out(first, stop, history))
        require_possible(results.log_normalisers)

        peaks = np.zeros(self._count if task == TRACE_BACK else 0)
        for (first, stop), message in reversed(list(zip(segments, checkpoints, strict=False))):
            if stop < self._count:
                history = self._new_history(first, stop, message)
                self._run(ADVANCE, first, stop, steps, history, work, results)
            self._run(task, first, stop, steps, history, work, results)
            if len(peaks):
                starts = self._first_cell[first + 1 : stop + 1] - self._first_cell[first]
                peaks[first:stop] = np.maximum.reduceat(history, starts) * steps.opens[first + 1 : stop + 1]
        return peaks

    def _run(
        self, task: int, first: int, stop: int, steps: Steps, history: Floats, work: Workspace, results: Results
    ) -> None:
        """Do a task on one segment, a run of steps at a time."""
        trees, tree_of_step, is_uniform = self._schedule
        inner = self._cuts[self._cuts.searchsorted(first, "right") : self._cuts.searchsorted(stop)]
        runs = list(pairwise([first, *inner.tolist(), stop]))
        first_cell = self._first_cell[first : stop + 2] - self._first_cell[first]
        if task not in (ADVANCE, FILTER):
            runs.reverse()
        for start, end in runs:
            opening = trees[0 if is_uniform else tree_of_step[start]].step
            later = trees[-1].step if is_uniform else opening
            run_steps(task, start, end, opening, later, steps, history, first_cell[start - first :], work, results)

    def _run_starts(self) -> Ints:
        """The steps at which a new call of the kernel must start."""
        trees, tree_of_step, is_uniform = self._schedule
        longest = max(int(_CELLS_PER_CALL / max(tree.work for tree in trees)), 1)
        regular = np.arange(0, self._count, longest)
        return regular if is_uniform else np.union1d(regular, np.flatnonzero(np.diff(tree_of_step)) + 1)

    def _segments(self, length: int) -> list[tuple[int, int]]:
        return list(pairwise([*range(0, self._count, length), self._count]))

    def _new_history(self, first: int, stop: int, incoming: Floats) -> Floats:
        """Room for the message into a segment, and for that out of each of its steps."""
        history = np.empty(self._first_cell[stop + 1] - self._first_cell[first])
        history[: len(incoming)] = incoming
        return history

    def _message_out(self, first: int, stop: int, history: Floats) -> Floats:
        return history[self._first_cell[stop] - self._first_cell[first] :].copy()

    # What the kernel takes and gives.

    def _steps(self, weights: Floats | None = None) -> Steps:
        evidence = self._evidence
        opens = np.zeros(self._count + 1, bool)
        opens[evidence.batch.offsets] = True
        before = np.zeros(evidence.codes.shape[1], np.int16) if evidence.start is None else evidence.start.codes
        soft_logs = np.concatenate([np.zeros((self._count, 0)), *(soft.logs for soft in evidence.soft)], axis=1)
        by_step = np.zeros(0) if weights is None else np.repeat(weights.astype(float), evidence.lengths)
        return Steps(evidence.codes, before, opens, np.ascontiguousarray(soft_logs), self._first_soft, by_step)

    def _workspace(self, counted_cells: int | None) -> Workspace:
        """Buffers in which the posteriors of so many of the tables' last cells are summed; None stands for all."""
        planner = self._planner
        trees = [planned.step.tree for planned in self._schedule.trees]
        cliques = max(len(tree.eliminated) for tree in trees)
        messages = Messages(
            assignment=np.zeros(len(planner.sizes), np.int64),
            values=np.empty(max(tree.first_cell[-1] for tree in trees)),
            log_scales=np.empty(cliques),
            depths=np.empty(cliques),
            stored_in_logs=np.empty(cliques, bool),
            worked_in_logs=np.empty(cliques, bool),
        )
        tables = planner.new_tables(self._changing_cells)
        first_state = offsets_of(planner.sizes)
        return Workspace(
            tables=tables,
            messages=messages,
            first_state=first_state,
            first_indicator=planner.table_cells,
            marginals=np.empty(first_state[-1]),
            separators=np.empty(max(tree.max_incoming_cells for tree in trees)),
            counts=np.zeros(len(tables.values) if counted_cells is None else counted_cells),
            posterior=np.empty(self._widest),
            chosen=np.empty(len(planner.sizes), np.int64),
        )

    def _results(self, wanted: Sequence[int] = (), with_soft: bool = False) -> Results:
        variables = np.array(wanted, np.int64)
        return Results(
            log_normalisers=np.empty(self._count),
            wanted=variables,
            distributions=np.zeros((self._count, self._planner.sizes[variables].sum())),
            soft=np.zeros((self._count if with_soft else 0, self._first_soft[-1])),
            filled=np.zeros((0, 0), np.int16),
        )

    def _marginals(self, results: Results, belief: Belief | None) -> Marginals:
        bounds = pairwise(offsets_of(self._planner.sizes[results.wanted]).tolist())
        distributions = {
            v: results.distributions[:, a:b] for v, (a, b) in zip(results.wanted.tolist(), bounds, strict=True)
        }
        soft = [results.soft[:, a:b] for a, b in pairwise(self._first_soft.tolist())]
        return Marginals(distributions, soft, self._evidence.batch.totals(results.log_normalisers), belief)
