"""`Inference` over the links.

Every question is answered by a forward recursion on each segment, and then a *visit* to the rows that it left.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import check_memory
from sepset.core.threads import parallel_map
from sepset.engines.trellis.protocol import (
    Expectations,
    Filtered,
    FilteredPart,
    LikeliestStates,
    ScoredPaths,
    Smoothed,
    SmoothedPairs,
    checked_weights,
)
from sepset.engines.trellis.slots import padded_width
from sepset.engines.trellis.sparse import n_best, paths, sums
from sepset.engines.trellis.sparse.checkpoints import Run, Segment, last_to_first, plan_tasks, segment_rows
from sepset.engines.trellis.sparse.in_logs import log_beta_back
from sepset.engines.trellis.sparse.scratch import Scratch
from sepset.engines.trellis.sparse.transitions import OnLinks
from sepset.engines.trellis.sparse.wide import exponentiate
from sepset.engines.trellis.trellis import Trellis

# It is given a task's number, a segment, and gamma there: (T, W), which the next segment will overwrite.
_Receive: TypeAlias = Callable[[int, Segment, Floats], None]
# The array that a task adds a segment's xi to, in the form that `sums.backward` takes.
_PairsFor: TypeAlias = Callable[[int, Segment], Floats]
# `sums.to_logs` or `sums.to_probabilities`
_Convert: TypeAlias = Callable[[Floats, Floats, Floats], None]

_NO_PAIRS = np.zeros((0, 0))


def _no_pairs(task: int, segment: Segment) -> Floats:
    return _NO_PAIRS


class _Scorer:
    """One thread's scores, a segment at a time."""

    def __init__(self, trellis: Trellis, rows: int, scratch: Scratch) -> None:
        self._scores = trellis.scores
        states = trellis.batch.states
        self._buffer = scratch.take(rows, padded_width(states))
        self._buffer[:, states:] = -np.inf

    def score(self, segment: Segment) -> Floats:
        """(T, W). They stay in `latest` until the next call."""
        self.latest = self._buffer[: segment.rows]
        self._scores.score_rows(segment.first, self.latest)
        return self.latest


class _Forward:
    """One thread's forward algorithm. Its `alpha` and `predicted` hold so many rows."""

    def __init__(self, inference: "SparseInference", shifts: Floats, rows: int, scratch: Scratch) -> None:
        self.scorer = _Scorer(inference.trellis, inference.rows, scratch)
        self.alpha = scratch.take(rows, 2, inference.width)
        self.predicted = scratch.take(rows, 2, inference.width)
        self._incoming = inference.transitions.wide_in
        self._start = scratch.take(2, inference.width)
        exponentiate(inference.start, self._start)
        self._shifts = shifts

    def advance(self, segment: Segment, alpha: Floats) -> None:
        scores = self.scorer.score(segment)
        shifts = self._shifts[segment.steps]
        sums.forward(self._incoming, self._start, scores, segment.is_first, alpha, self.predicted, shifts)

    def filtered(self, segment: Segment, convert: _Convert) -> tuple[Floats, Floats]:
        """The latest segment's filtered distributions, (T, W), and the log of the sum of each row of its alpha.

        The first takes the memory of `predicted`.
        """
        filtered = self.predicted.reshape(-1, self.alpha.shape[2])[: segment.rows]
        log_totals = np.empty(segment.rows)
        convert(self.alpha, filtered, log_totals)
        return filtered, log_totals


class SparseInference:
    """For a trellis with links. `rows` overrides the most steps in a segment."""

    def __init__(self, trellis: Trellis, rows: int | None = None) -> None:
        assert trellis.links is not None
        self.trellis = trellis
        self.batch = trellis.batch
        self.transitions = trellis.prepared(OnLinks(trellis.links))
        self.rows = rows or segment_rows(self.batch)
        self.width = padded_width(self.batch.states)
        self.start = np.full(self.width, -np.inf)
        self.start[: self.batch.states] = trellis.start
        self._tasks = plan_tasks(self.batch, self.rows)

    def _each_task(self, work: Callable[[int, Scratch], None]) -> None:
        """Call `work` with the number of each task, on all threads."""

        def with_scratch(task: int) -> None:
            with Scratch() as scratch:
                work(task, scratch)

        parallel_map(with_scratch, range(len(self._tasks)))

    # Forward only.

    def log_partition(self) -> Floats:
        shifts = np.empty(self.batch.steps)

        def work(task: int, scratch: Scratch) -> None:
            forward = _Forward(self, shifts, 1, scratch)
            for run in self._tasks[task]:
                for segment in run:
                    forward.advance(segment, forward.alpha)

        self._each_task(work)
        return self.batch.totals(shifts)

    def filter(self) -> Filtered:
        log_filtered = np.empty((self.batch.steps, self.batch.states))
        log_normalisers = np.empty(self.batch.steps)

        def work(task: int, scratch: Scratch) -> None:
            for steps, logs, normalisers in self._filter_runs(self._tasks[task], sums.to_logs, scratch):
                log_filtered[steps] = logs
                log_normalisers[steps] = normalisers

        self._each_task(work)
        return Filtered(log_filtered, log_normalisers)

    def filter_in_parts(self) -> Iterator[FilteredPart]:
        every_run = [run for runs in self._tasks for run in runs]
        with Scratch() as scratch:
            for _, filtered, log_normalisers in self._filter_runs(every_run, sums.to_probabilities, scratch):
                yield FilteredPart(filtered, log_normalisers)

    def _filter_runs(
        self, runs: list[Run], convert: _Convert, scratch: Scratch
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Each segment's steps, its filtered distributions, which the next will overwrite, and its log normalisers."""
        shifts = np.empty(self.batch.steps)
        forward = _Forward(self, shifts, self.rows, scratch)
        for run in runs:
            earlier_total = 0.0
            for segment in run:
                forward.advance(segment, forward.alpha)
                filtered, log_totals = forward.filtered(segment, convert)
                log_totals[segment.is_first[1:]] = 0.0  # A last step's shift has taken its total in.
                log_normalisers = shifts[segment.steps] + log_totals
                log_normalisers[0] -= earlier_total
                log_normalisers[1:] -= log_totals[:-1]
                earlier_total = log_totals[-1]
                yield segment.steps, filtered[:, : self.batch.states], log_normalisers

    # Forward and backward.

    def smooth(self) -> Smoothed:
        smoothed = np.empty((self.batch.steps, self.batch.states))

        def receive(task: int, segment: Segment, gamma: Floats) -> None:
            smoothed[segment.steps] = gamma[:, : self.batch.states]

        return Smoothed(smoothed, self._forward_backward(receive))

    def probabilities_of(self, states: Ints) -> Floats:
        probabilities = np.empty(self.batch.steps)

        def receive(task: int, segment: Segment, gamma: Floats) -> None:
            probabilities[segment.steps] = gamma[np.arange(segment.rows), states[segment.steps]]

        self._forward_backward(receive)
        return probabilities

    def likeliest_states(self) -> LikeliestStates:
        states = np.empty(self.batch.steps, np.int64)

        def receive(task: int, segment: Segment, gamma: Floats) -> None:
            states[segment.steps] = gamma.argmax(axis=1)

        return LikeliestStates(states, self._forward_backward(receive))

    def smooth_pairs(self) -> SmoothedPairs:
        links = self.transitions.links
        slots = links.slots_out
        by_slot = np.zeros((self.batch.steps, slots.others.size))
        log_partition = self._forward_backward(None, lambda task, segment: by_slot[segment.steps])
        by_link = np.delete(by_slot[:, slots.places], self.batch.last_steps, axis=0)
        xi = np.zeros((len(by_link), links.states, links.states))
        xi[:, links.sources, links.targets] = by_link
        return SmoothedPairs(xi, log_partition)

    def expectations(self, weights: Floats | None = None) -> Expectations:
        scores = self.trellis.scores
        slots = self.transitions.links.slots_out
        tasks = max(len(self._tasks), 1)
        first = np.zeros((tasks, self.width))
        pairs = np.zeros((tasks, 1, slots.others.size))
        statistics = scores.empty_totals(tasks)

        def receive(task: int, segment: Segment, gamma: Floats) -> None:
            first[task] += gamma[segment.is_first[:-1]].sum(axis=0)
            scores.add_stretch(segment.first, gamma, statistics[task])

        log_partition = self._forward_backward(receive, lambda task, segment: pairs[task], weights)
        all_first = first.sum(axis=0)[: self.batch.states]
        all_pairs = pairs.sum(axis=0)[0, slots.places]
        return Expectations(log_partition, all_first, all_pairs, scores.sum_totals(statistics))

    def _forward_backward(
        self, receive: _Receive | None, pairs_for: _PairsFor = _no_pairs, weights: Floats | None = None
    ) -> Floats:
        """Returns each sequence's log Z."""
        outgoing = self.transitions.wide_out
        shifts = np.empty(self.batch.steps)
        step_weights = np.ones(self.batch.steps)
        if weights is not None:
            step_weights *= np.repeat(checked_weights(weights, len(self.batch.lengths)), self.batch.lengths)

        def work(task: int, scratch: Scratch) -> None:
            forward = _Forward(self, shifts, self.rows, scratch)
            ratio = scratch.take(2, self.width)
            buffer = scratch.take(self.rows, self.width)
            for segment in last_to_first(self._tasks[task], forward.alpha, forward.advance, scratch):
                gamma = buffer[: segment.rows]
                sums.backward(
                    outgoing,
                    forward.alpha,
                    forward.predicted,
                    segment.is_first,
                    step_weights[segment.steps],
                    ratio,
                    gamma,
                    pairs_for(task, segment),
                )
                if receive is not None:
                    receive(task, segment, gamma)

        self._each_task(work)
        return self.batch.totals(shifts)

    def log_beta(self) -> Floats:
        """The textbook's log beta: (steps, K)."""
        outgoing = self.transitions.lists_out
        log_beta = np.empty((self.batch.steps, self.batch.states))

        def work(task: int, scratch: Scratch) -> None:
            scorer = _Scorer(self.trellis, self.rows, scratch)
            later = np.empty(self.batch.states)
            for run in self._tasks[task]:
                for segment in reversed(run):
                    log_beta_back(outgoing, scorer.score(segment), segment.is_first, later, log_beta[segment.steps])

        self._each_task(work)
        return log_beta

    # Paths.

    def viterbi(self) -> ScoredPaths:
        slots = self.transitions.links.slots_in
        log_weights = self.transitions.logs_in
        tracer = _Tracer(self, np.full((1, self.batch.steps), paths.TAKE_THE_BEST))

        def work(task: int, scratch: Scratch) -> None:
            scorer = _Scorer(self.trellis, self.rows, scratch)
            delta = scratch.take(self.rows, self.width)
            best = scratch.take(self.width)

            def advance(segment: Segment, table: Floats) -> None:
                paths.maximise(slots, log_weights, self.start, scorer.score(segment), segment.is_first, table, best)

            for segment in last_to_first(self._tasks[task], delta, advance, scratch):
                tracer.trace(segment, delta, scorer.latest)

        self._each_task(work)
        return self._scored(tracer.paths, tracer.terms)

    def sample(self, count: int, rng: np.random.Generator) -> ScoredPaths:
        check_memory(48 * count * self.batch.steps, f"{count:,} drawn paths")
        tracer = _Tracer(self, rng.random((count, self.batch.steps)))
        shifts = np.empty(self.batch.steps)

        def work(task: int, scratch: Scratch) -> None:
            forward = _Forward(self, shifts, self.rows, scratch)
            for segment in last_to_first(self._tasks[task], forward.alpha, forward.advance, scratch):
                log_filtered, _ = forward.filtered(segment, sums.to_logs)
                tracer.trace(segment, log_filtered, forward.scorer.latest)

        self._each_task(work)
        return self._scored(tracer.paths, tracer.terms)

    def n_best(self, count: int) -> ScoredPaths:
        if count == 1:
            return self.viterbi()
        states = self.batch.states
        longest = int(self.batch.lengths.max(initial=0))
        rows_kept = self.rows + longest // self.rows + 2
        check_memory(8.0 * count * (2 * self.batch.steps + rows_kept * states), f"the {count:,} best paths")
        incoming = self.transitions.lists_in
        found = np.empty((count, self.batch.steps), np.int64)
        terms = np.empty(found.shape)

        def work(task: int, scratch: Scratch) -> None:
            scorer = _Scorer(self.trellis, self.rows, scratch)
            best = scratch.take(self.rows, states, count)
            ranks = np.empty(count, np.int64)
            merging = n_best.merging_arrays(states, count)

            def advance(segment: Segment, table: Floats) -> None:
                n_best.extend_lists(incoming, self.start, scorer.score(segment), segment.is_first, table, merging)

            for segment in last_to_first(self._tasks[task], best, advance, scratch):
                first, _, is_first = segment
                n_best.trace_lists(incoming, best, scorer.latest, is_first, first, ranks, found, terms, merging)

        self._each_task(work)
        scored = self._scored(found, terms)
        scored.scores[1:, self.batch.lengths == 0] = -np.inf  # The empty path is the only one.
        return scored

    def _scored(self, found: Ints, terms: Floats) -> ScoredPaths:
        """Paths with their scores, given all the terms of those but the start's."""
        first_steps = self.batch.first_steps
        terms[:, first_steps] += self.start[found[:, first_steps]]
        return ScoredPaths(found, self.batch.totals(terms))


class _Tracer:
    """A path for each row of `uniforms`, (count, steps), as it is traced back. Threads share it."""

    def __init__(self, inference: SparseInference, uniforms: Floats) -> None:
        self.paths = np.empty(uniforms.shape, np.int64)
        self.terms = np.empty(uniforms.shape)
        self._uniforms = uniforms
        self._incoming = inference.transitions.lists_in
        self._states = inference.batch.states

    def trace(self, segment: Segment, logs: Floats, scores: Floats) -> None:
        first, _, is_first = segment
        choices = np.empty(self._states)
        paths.trace_back(self._incoming, logs, scores, is_first, first, self._uniforms, self.paths, self.terms, choices)
