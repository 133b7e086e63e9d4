"""Training a linear-chain CRF. It minimises

    - sum over sequences of log P(y | x)  +  c1 |w|_1  +  c2 |w|^2,

as CRFsuite does. The gradient is the features' expected counts less their observed ones. Where some labels are
missing, the observed counts are expectations too, with the known labels held.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.errors import InputError
from sepset.core.report import Callback, FitReport, Progress
from sepset.core.shards import Shards
from sepset.core.threads import parallel_map, thread_count
from sepset.engines.linear.design import Rows
from sepset.engines.trellis import ArrayScores, infer
from sepset.learning.optimiser import minimise
from sepset.models.crf.schemes import Rules
from sepset.models.crf.weights import Batch, Weights, pairs_of

_SHARD_CELLS = 1 << 17  # steps x labels
_Totals = tuple[Floats, Floats, Floats]  # the dense rows of states and of moves, and all the weights


class Examples(NamedTuple):
    rows: Rows
    lengths: Ints
    labels: Ints  # -1 where unknown


@dataclass(frozen=True)
class Settings:
    c1: float
    c2: float
    max_iter: int
    tol: float
    callback: Callback = None

    def __post_init__(self) -> None:
        for name in ("c1", "c2", "tol"):
            checks.non_negative(getattr(self, name), name)
        checks.whole_number(self.max_iter, "max_iter")


class _Shard:
    """Sequences whose scores fit in cache."""

    def __init__(self, examples: Examples, chosen: Ints, offsets: Ints, weights: Weights) -> None:
        lengths = examples.lengths[chosen]
        steps = np.arange(lengths.sum()) + np.repeat(offsets[chosen] - offsets_of(lengths)[:-1], lengths)
        self.batch: Batch = weights.batch(examples.rows.take(steps), lengths)
        self.labels, self.whole = examples.labels[steps], bool((examples.labels[steps] >= 0).all())
        self._linked = np.delete(np.arange(len(steps)), offsets_of(lengths)[:-1])

    def loss(self, weights: Weights) -> float:
        """-log P(labels | features)."""
        lattice = weights.lattice(self.batch)
        held = (
            lattice.path_scores(self.labels[None])[0]
            if self.whole
            else infer(lattice.pinned(self.labels)).log_partition()
        )
        return float((infer(lattice).log_partition() - held).sum())

    def expect(self, weights: Weights, totals: _Totals) -> float:
        """Add the expected counts, and return log Z. If some labels are missing, each less that given the others."""
        lattice = weights.lattice(self.batch)
        held = None if self.whole else infer(lattice.pinned(self.labels)).expectations()
        reusing = replace(lattice, scores=ArrayScores(lattice.batch, lattice.scores.flat(), overwrite=True))
        found = infer(reusing).expectations()
        log_z, _, xi, gamma = found if held is None else (a - b for a, b in zip(found, held, strict=True))
        self._add(weights, gamma, xi, totals)
        return float(log_z.sum())

    def observe(self, weights: Weights, totals: _Totals) -> float:
        """Add the observed counts, if every label is known. No weight changes those."""
        if self.whole:
            count, moves = weights.states.count, (self.labels[self._linked - 1], self.labels[self._linked])
            xi = np.zeros((count, count) if self.batch.moves is None else (len(self.labels), count, count))
            np.add.at(xi, moves if xi.ndim == 2 else (self._linked, *moves), 1)
            self._add(weights, (self.labels[:, None] == np.arange(weights.states.width)).astype(float), xi, totals)
        return 0.0

    def _add(self, weights: Weights, gamma: Floats, xi: Floats, totals: _Totals) -> None:
        states, moves, transitions = weights.parts(totals[2])
        self.batch.states.add_gradient(gamma, totals[0], states)
        transitions += xi if xi.ndim == 2 else xi.sum(axis=0)
        if self.batch.moves is not None:
            slopes = np.pad(xi.reshape(len(xi), -1), ((0, 0), (0, weights.moves.width - weights.moves.count)))
            self.batch.moves.add_gradient(slopes, totals[1], moves)


class Loss:
    """The summed -log P(y | x) as a function of the weights. Each thread sums its own shards' gradients."""

    def __init__(self, examples: Examples, blank: Weights) -> None:
        offsets, self._blank = offsets_of(examples.lengths), blank
        unknown = np.diff(offsets_of(examples.labels < 0)[offsets])
        # Sequences of like length fill the vector lanes, and those with no label say nothing.
        order = np.lexsort([examples.lengths, unknown > 0])
        order = order[(unknown < examples.lengths)[order]]
        cells = np.cumsum(examples.lengths[order]) * (blank.states.count + blank.moves.count * bool(len(blank.moves)))
        size = max(_SHARD_CELLS, 1024 * blank.states.count)
        cuts = np.flatnonzero((np.diff(cells // size) > 0) | np.diff(unknown[order] > 0)) + 1
        self._shards = parallel_map(
            lambda chosen: _Shard(examples, chosen, offsets, blank), np.split(order, cuts) if len(order) else []
        )
        threads = range(min(thread_count(), len(self._shards)))
        self._totals = [(blank.states.blank(), blank.moves.blank(), np.zeros(len(blank.values))) for _ in threads]

    def alone(self, values: Floats) -> float:
        """The loss, with no gradient."""
        weights = replace(self._blank, values=values)
        return sum(parallel_map(lambda shard: shard.loss(weights), self._shards))

    def _sum(self, job: Callable[[_Shard, Weights, _Totals], float], weights: Weights, out: Floats) -> float:
        def run(thread: int) -> float:
            totals = self._totals[thread]
            for each in totals:
                each.fill(0)
            value = sum(job(shard, weights, totals) for shard in self._shards[thread :: len(self._totals)])
            states, moves, _ = weights.parts(totals[2])
            weights.states.from_dense(totals[0], states)
            weights.moves.from_dense(totals[1], moves)
            return value

        value = sum(parallel_map(run, range(len(self._totals))))
        for totals in self._totals:
            out += totals[2]
        return value

    @cached_property
    def _observed(self) -> Floats:
        self._sum(_Shard.observe, self._blank, counts := np.zeros(len(self._blank.values)))
        return counts

    def __call__(self, values: Floats, gradient: Floats) -> float:
        weights = replace(self._blank, values=values)
        weights.lay_out()
        np.negative(self._observed, out=gradient)
        return self._sum(_Shard.expect, weights, gradient) - float(np.einsum("w,w", values, self._observed))


class Seen(NamedTuple):
    """What decides the weights and their scales. Those of two shards add up."""

    states: list[tuple[Ints, Ints]]  # the sorted keys of the pairs seen, and how often each was
    moves: list[tuple[Ints, Ints]]
    transitions: Ints
    squares: Floats  # of each attribute: the sum of its squared values, and their number; for states, then moves


def _pairs(rows: Rows, labels: Ints, count: int, chosen: Bools | None) -> tuple[Ints, Ints]:
    if chosen is not None and not chosen.any():
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    own = np.repeat(labels, np.diff(rows.starts))
    kept = own >= 0 if chosen is None else (own >= 0) & chosen[rows.columns]
    return np.unique(rows.columns[kept].astype(np.int64) * count + own[kept], return_counts=True)


def survey(steps: tuple[Rows, Ints], moves: tuple[Rows, Ints], on_moves: Bools, count: int) -> Seen:
    """`steps` and `moves` are features with their labels, and `on_moves` marks the attributes that moves may use."""
    squares = np.zeros((2, 2, len(on_moves)))
    for own, (rows, _) in zip(squares, (steps, moves)[: 1 + on_moves.any()], strict=False):
        own[1] = np.bincount(rows.columns, minlength=len(on_moves))
        own[0] = np.bincount(rows.columns, rows.values**2, len(on_moves)) if len(rows.values) else own[1]
    transitions = np.bincount(moves[1][moves[1] >= 0], minlength=count**2)
    return Seen([_pairs(*steps, count, None)], [_pairs(*moves, count**2, on_moves)], transitions, squares)


def weigh(seen: Seen, rules: Rules, c2: float) -> tuple[Weights, Floats]:
    """Zero weights for the pairs seen, and each one's scale: about 1 / sqrt(the objective's curvature along it).

    A pair seen n times curves the loss by far less than n once the model fits, and sqrt(n) does well on text.
    """
    count, pairs, curvatures = len(rules.first), [], []
    for parts, (squares, entries), labels in zip(seen[:2], seen.squares, (count, count**2), strict=True):
        keys, which = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
        times = np.bincount(which, np.concatenate([times for _, times in parts]))
        pairs.append(pairs_of(keys, len(squares), labels))
        curvatures.append(np.sqrt(times) * np.maximum(squares / np.maximum(entries, 1), 1e-200)[keys // labels])
    scales = 1 / np.sqrt(0.1 * np.concatenate([*curvatures, np.sqrt(np.maximum(seen.transitions, 1))]) + 2 * c2)
    return Weights(pairs[0], pairs[1], np.zeros(len(scales)), rules), scales


def survey_chain(examples: Examples, on_moves: Bools, count: int) -> Seen:
    """`survey`, where each move has the features of the step that it enters."""
    rows, lengths, labels = examples
    before = np.roll(labels, 1)
    before[offsets_of(lengths)[:-1][lengths > 0]] = -1
    moves = np.where((before >= 0) & (labels >= 0), before * count + labels, -1)
    return survey((rows, labels), (rows, moves), on_moves, count)


def _sizes(examples: Examples) -> tuple[int, int]:
    return len(examples.labels), int((examples.labels < 0).sum())


def _with_gradient(loss: Loss, values: Floats) -> tuple[float, Floats]:
    return loss(values, gradient := np.empty(len(values))), gradient


def train(
    examples: Shards[Examples],
    rules: Rules,
    on_moves: Bools,
    settings: Settings,
    held_out: Examples | None,
    notes: list[str],
) -> tuple[Weights, FitReport]:
    steps, unlabelled = examples.sum(_sizes)
    if unlabelled == steps:
        raise InputError("there is no labelled step to learn from")
    blank, scales = weigh(examples.sum(survey_chain, on_moves, len(rules.first)), rules, settings.c2)
    losses, check = examples.map(Loss, blank), None if held_out is None else Loss(held_out, blank)
    if not np.isfinite(losses.sum(Loss.alone, blank.values)):
        raise InputError("some training labels need a forbidden transition")

    def loss(values: Floats, gradient: Floats) -> float:
        value, gradient[:] = losses.sum(_with_gradient, values)
        return value

    followed: list[float] = []

    def watch(iteration: int, objective: float, values: Floats) -> None:
        followed.extend([] if check is None else [-check.alone(values)])
        if settings.callback is not None:
            settings.callback(Progress("training", iteration, objective, followed[-1] if followed else None))

    found = minimise(loss, scales, float(settings.c1), float(settings.c2), settings.max_iter, settings.tol, watch)
    if unlabelled:
        notes = [*notes, f"{unlabelled:,} of {steps:,} steps have no label, and were summed over"]
    outcome = len(found.history) - 1, found.converged, found.reason, steps
    return replace(blank, values=found.weights), FitReport(
        -found.loss, found.history[-1], found.history, *outcome, tuple(notes), tuple(followed)
    )
