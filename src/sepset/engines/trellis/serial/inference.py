"""`Inference` on sequences in turn.

Every question is answered by a forward recursion on each stretch, and a *finish* that reads the workspace after it.

A long sequence is taken in stretches that overlap by one step. In the earlier of two, that step at first scores 0 in
every state, so the recursion ends on the distribution with which the later one starts. On the way back it gets the
*closing* scores that stand for all the rest of the sequence. So the kernels treat each stretch as a whole sequence.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.jit.lanes import LANES
from sepset.core.threads import parallel_map
from sepset.engines.trellis.protocol import (
    Expectations,
    Filtered,
    LikeliestStates,
    ScoredPaths,
    Smoothed,
    checked_weights,
)
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.serial.backward import NO_PAIRS, UNWEIGHTED, backward
from sepset.engines.trellis.serial.forward import forward, write_filtered
from sepset.engines.trellis.serial.products import add_pair_sums
from sepset.engines.trellis.serial.schedule import Schedule, schedule
from sepset.engines.trellis.serial.transitions import Panels, padded, panels_for_maxima, panels_for_sums, row_width
from sepset.engines.trellis.serial.viterbi import backtrace, viterbi
from sepset.engines.trellis.serial.workspace import Workspace, borrow, give_back
from sepset.engines.trellis.stretches import stretch_rows


class _Stretch:
    """Some consecutive steps, as a thread meets them."""

    __slots__ = ("first", "offsets", "overlaps", "sequences", "stop", "task")

    def __init__(self, task: int, sequences: slice, offsets: Ints, first: int, stop: int, overlaps: bool) -> None:
        self.task = task
        self.sequences = sequences
        self.offsets = offsets  # of its sequences, and then `stop`
        self.first = first
        self.stop = stop
        self.overlaps = overlaps  # whether its last step is the first of another stretch


# It is given a stretch and the workspace. One that goes back along the sequence returns the posterior at the stretch's
# first step, up to a factor; or for Viterbi, the state there.
_Finish: TypeAlias = Callable[[_Stretch, Workspace], Array | None]


class _Recursion(NamedTuple):
    """One of the two forward recursions."""

    run: Callable[[Floats, float, Floats, Ints, Workspace, Floats], float]
    prepare: Callable[[Floats], Panels]
    last_logs: Callable[[_Stretch, Workspace], Floats]  # what it ended on: log alpha or log delta


def _last_log_alpha(stretch: _Stretch, work: Workspace) -> Floats:
    log_alpha = np.empty((1, work.scores.shape[1]))
    write_filtered(stretch.offsets, stretch.stop - stretch.first - 1, work, log_alpha, np.zeros(1))
    return log_alpha.ravel()


def _last_log_delta(stretch: _Stretch, work: Workspace) -> Floats:
    log_delta: Floats = work.alpha[stretch.stop - stretch.first - 1, : work.scores.shape[1]]
    largest = float(log_delta.max())
    return log_delta - (largest if largest > -np.inf else 0.0)


_SUMS = _Recursion(forward, panels_for_sums, _last_log_alpha)
_MAXIMA = _Recursion(viterbi, panels_for_maxima, _last_log_delta)


class SerialInference(ReferenceInference):
    """For a few sequences with shared transitions. The n best paths and drawn paths are left to the reference."""

    _panels: Panels  # for the recursion that is running

    def log_partition(self) -> Floats:
        return self._run(_SUMS, schedule(self.batch, goes_back=False), None)

    def filter(self) -> Filtered:
        log_filtered = np.empty((self.batch.steps, self.batch.states))
        log_normalisers = np.zeros(self.batch.steps)  # That of an overlapping step comes in two parts.

        def finish(stretch: _Stretch, work: Workspace) -> None:
            write_filtered(stretch.offsets, 0, work, log_filtered[stretch.first :], log_normalisers[stretch.first :])

        self._run(_SUMS, schedule(self.batch, goes_back=False), finish)
        return Filtered(log_filtered, log_normalisers)

    def smooth(self) -> Smoothed:
        gamma = np.empty((self.batch.steps, self.batch.states))

        def finish(stretch: _Stretch, work: Workspace) -> Floats:
            part = gamma[stretch.first :]
            backward(self._panels.matrices, stretch.offsets, UNWEIGHTED, work, part, NO_PAIRS)
            return part

        return Smoothed(gamma, self._run(_SUMS, schedule(self.batch, goes_back=True), finish))

    def expectations(self, weights: Floats | None = None) -> Expectations:
        batch = self.batch
        scores = self.trellis.scores
        states = batch.states
        sequence_weights = UNWEIGHTED if weights is None else checked_weights(weights, len(batch.lengths))
        plan = schedule(batch, goes_back=True)
        first_gamma = np.zeros((len(batch.lengths), states))
        pairs = np.zeros((len(plan.tasks), padded(states), row_width(states)))
        statistics = scores.empty_totals(len(plan.tasks))

        def finish(stretch: _Stretch, work: Workspace) -> Floats:
            steps = stretch.stop - stretch.first
            matrices = self._panels.matrices
            task_pairs = pairs[stretch.task]
            gamma = np.empty((steps, states))
            backward(matrices, stretch.offsets, sequence_weights[stretch.sequences], work, gamma, task_pairs)
            add_pair_sums(matrices, work.alpha, work.predicted, steps, task_pairs)
            scores.add_stretch(stretch.first, gamma[: steps - stretch.overlaps], statistics[stretch.task])
            # A long sequence's first stretch comes last. An empty sequence gets some other step, and is left out below.
            if len(stretch.offsets) == 2:
                first_gamma[stretch.sequences] = gamma[0]
            else:
                gamma.take(stretch.offsets[:-1] - stretch.first, 0, first_gamma[stretch.sequences], "clip")
            return gamma

        log_partition = self._run(_SUMS, plan, finish)
        first = first_gamma[0] if len(first_gamma) == 1 else np.dot(batch.lengths > 0, first_gamma)
        all_pairs = (pairs[0] if len(pairs) == 1 else pairs.sum(axis=0))[:states, :states].copy()
        return Expectations(log_partition, first, all_pairs, scores.sum_totals(statistics))

    def likeliest_states(self) -> LikeliestStates:
        states = np.empty(self.batch.steps, np.int64)

        def finish(stretch: _Stretch, work: Workspace) -> Floats:
            gamma = np.empty((stretch.stop - stretch.first, self.batch.states))
            backward(self._panels.matrices, stretch.offsets, UNWEIGHTED, work, gamma, NO_PAIRS)
            gamma.argmax(axis=1, out=states[stretch.first : stretch.stop])
            return gamma

        return LikeliestStates(states, self._run(_SUMS, schedule(self.batch, goes_back=True), finish))

    def viterbi(self) -> ScoredPaths:
        path = np.empty(self.batch.steps, np.int64)

        def finish(stretch: _Stretch, work: Workspace) -> Ints:
            part = path[stretch.first :]
            backtrace(self._panels.matrices, stretch.offsets, work.alpha, part)
            return part

        best_scores = self._run(_MAXIMA, schedule(self.batch, goes_back=True), finish)
        return ScoredPaths(path[None], best_scores[None])

    def _run(self, recursion: _Recursion, plan: Schedule, finish: _Finish | None) -> Floats:
        """Take every stretch through the recursion and `finish`. Returns each sequence's log Z or best score."""
        self._panels = self.trellis.prepared(recursion.prepare)
        totals = np.zeros(len(self.batch.lengths))

        def run_task(task: int) -> None:
            for sequences, offsets, first, stop in plan.tasks[task]:
                whole = _Stretch(task, sequences, offsets, first, stop, False)
                loan = borrow(min(stop - first, plan.longest_stretch), self.batch.states)
                work = loan.work
                if stop - first > plan.longest_stretch:
                    self._run_long(recursion, plan, whole, work, totals[sequences], finish)
                else:
                    self._recur(recursion, whole, self.trellis.start, 0.0, work, totals[sequences])
                    if finish is not None:
                        finish(whole, work)
                give_back(loan)

        if len(plan.tasks) == 1:
            run_task(0)
        else:
            parallel_map(run_task, range(len(plan.tasks)))
        return totals

    def _run_long(
        self,
        recursion: _Recursion,
        plan: Schedule,
        whole: _Stretch,
        work: Workspace,
        total: Floats,
        finish: _Finish | None,
    ) -> None:
        """Take one sequence forward in stretches, and then back if the plan says so."""
        stretches = _cut(whole, plan.longest_stretch)
        entries = []
        entry = self.trellis.start
        for stretch in stretches:
            self._recur(recursion, stretch, entry, 0.0, work, total)
            if plan.goes_back:
                entries.append(entry)
            elif finish is not None:
                finish(stretch, work)
            entry = recursion.last_logs(stretch, work)
        if finish is None or not plan.goes_back:
            return

        found = finish(stretches[-1], work)
        for number in reversed(range(len(stretches) - 1)):
            assert found is not None
            closing = _closing_scores(recursion, found[0], entries[number + 1])
            self._recur(recursion, stretches[number], entries[number], closing, work, np.zeros(1))
            found = finish(stretches[number], work)

    def _recur(
        self,
        recursion: _Recursion,
        stretch: _Stretch,
        start: Floats,
        closing: Floats | float,
        work: Workspace,
        totals: Floats,
    ) -> None:
        """Score a stretch, and run the recursion on it. `closing` scores its last step, if that overlaps."""
        steps = stretch.stop - stretch.first
        self.trellis.scores.score_stretch(stretch.first, stretch.stop, work.scores[: stretch_rows(steps)])
        if stretch.overlaps:
            row, lane = divmod(steps - 1, LANES)
            work.scores[row, :, lane] = closing
        matrices, shift = self._panels
        recursion.run(matrices, shift, start, stretch.offsets, work, totals)


def _cut(whole: _Stretch, longest: int) -> list[_Stretch]:
    """A sequence as stretches that overlap. The last is of full length, since it alone is not computed twice."""
    stretches = []
    for stop in range(whole.stop, whole.first + 1, 1 - longest):
        first = max(stop - longest, whole.first)
        offsets = np.array([first, stop], np.int64)
        stretches.append(_Stretch(whole.task, whole.sequences, offsets, first, stop, stop < whole.stop))
    return stretches[::-1]


def _closing_scores(recursion: _Recursion, found: Floats, entry: Floats) -> Floats:
    """The scores that bring an overlapping step from its `entry` logs to what the later stretch `found` there."""
    if recursion is _MAXIMA:
        return np.where(np.arange(len(entry)) == found, 0.0, -np.inf)
    return log_of(found) - np.where(found > 0, entry, 0.0)
