"""The loss of a linear-chain CRF, and its gradient. With F(x, y) the counts of the features along a labelling y:

    loss(w)     = sum over sequences of -log P(y | x)  =  sum of log Z(x) - w . F(x, y)
    gradient(w) = sum over sequences of E[F(x, Y)] - F(x, y)

So the gradient is the expected counts less the observed ones. The expectation needs only the marginals gamma of each
step and xi of each two, which forward-backward gives. The observed counts do not depend on w, and are summed once.

Where some labels are unknown, w . F(x, y) becomes the log Z of the trellis that is held to the known labels, and the
observed counts become that trellis's expectations. A sequence with a weight has its terms multiplied by it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.threads import parallel_map, thread_count
from sepset.engines.trellis import ArrayScores, infer
from sepset.models.crf.curvature import Detours, HessianSample, draw_detours
from sepset.models.crf.examples import Examples
from sepset.models.crf.weights import FeatureBatch, Weights

# A group of sequences has about this many scores, which fit in cache; but with many labels, still this many steps.
_SCORES_PER_GROUP = 1 << 17
_FEWEST_STEPS_PER_GROUP = 1024


class ChainLoss:
    """The loss on some examples, as a function of the values of weights that are laid out as `initial` is.

    Each thread sums the gradient of its own groups of sequences, so the last bits depend on the number of threads.
    """

    def __init__(self, examples: Examples, initial: Weights) -> None:
        self._initial = initial
        self._rows = examples.rows
        offsets = offsets_of(examples.lengths)
        self._groups = parallel_map(
            lambda sequences: _ExampleGroup(examples, offsets, sequences, initial),
            _group_sequences(examples, offsets, initial),
        )
        threads = min(thread_count(), len(self._groups))
        self._thread_counts = [_FeatureSums(initial) for _ in range(threads)]

    def loss(self, values: Floats) -> float:
        """The loss alone, which needs no backward pass."""
        weights = self._initial.with_values(values)
        return sum(parallel_map(lambda group: group.loss(weights), self._groups))

    def loss_and_gradient(self, values: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient: the expected counts less the observed ones."""
        weights = self._initial.with_values(values)
        _ = weights.dense  # Build the dense rows here, before the threads race to.
        gradient = np.negative(self._observed_counts)
        log_partition = self._sum_over_groups(lambda group, sums: group.add_expected(weights, sums), gradient)
        observed_score = float(np.einsum("w,w", values, self._observed_counts))  # Not `@`, which would start BLAS.
        return log_partition - observed_score, gradient

    def hessian_sample(self, values: Floats) -> HessianSample:
        """What the Hessian is estimated from."""
        weights = self._initial.with_values(values)
        _ = weights.dense
        return HessianSample(parallel_map(lambda group: group.detours(weights), self._groups), self._rows, weights)

    @cached_property
    def _observed_counts(self) -> Floats:
        """F(x, y), summed over the sequences whose labels are all known."""

        def add_observed(group: _ExampleGroup, sums: _FeatureSums) -> float:
            group.add_observed(self._initial, sums)
            return 0.0

        counts = np.zeros(len(self._initial.values))
        self._sum_over_groups(add_observed, counts)
        return counts

    def _sum_over_groups(self, job: Callable[["_ExampleGroup", "_FeatureSums"], float], counts: Floats) -> float:
        """Run `job` on every group. Add the counts that it makes to `counts`, and return the sum of its results."""
        threads = len(self._thread_counts)

        def run_thread(thread: int) -> float:
            sums = self._thread_counts[thread]
            sums.clear()
            result = sum(job(group, sums) for group in self._groups[thread::threads])
            sums.finish()
            return result

        total = sum(parallel_map(run_thread, range(threads)))
        for sums in self._thread_counts:
            counts += sums.vector
        return total


def _group_sequences(examples: Examples, offsets: Ints, weights: Weights) -> list[Ints]:
    """The numbers of the sequences in each group. No group mixes wholly and partly labelled ones."""
    unknown_counts = np.diff(offsets_of(examples.path < 0)[offsets])
    is_partial = unknown_counts > 0
    has_label = unknown_counts < examples.lengths
    order = np.lexsort([examples.lengths, is_partial])  # Sequences of like length fill the vector lanes.
    order = order[has_label[order]]  # One with no label says nothing.
    if examples.sequence_weights is not None:
        order = order[examples.sequence_weights[order] > 0]
    if not len(order):
        return []

    scores_per_step = weights.label_count
    if weights.has_edge_weights:
        scores_per_step += weights.label_count**2
    group_size = max(_SCORES_PER_GROUP, _FEWEST_STEPS_PER_GROUP * weights.label_count)
    scores_so_far = np.cumsum(examples.lengths[order]) * scores_per_step
    starts_group = (np.diff(scores_so_far // group_size) > 0) | np.diff(is_partial[order])
    return np.split(order, np.flatnonzero(starts_group) + 1)


class _FeatureSums:
    """One thread's running counts of the features. After `finish`, `vector` has them, laid out as the weights are."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.vector = np.zeros(len(weights.values))
        self._dense_states = weights.state_layout.dense_zeros()
        self._dense_edges = weights.edge_layout.dense_zeros()

    def clear(self) -> None:
        """Start again from 0."""
        self._dense_states.fill(0)
        self._dense_edges.fill(0)
        self.vector.fill(0)

    def add(self, batch: FeatureBatch, gamma: Floats, xi: Floats) -> None:
        """Add the counts that these marginals give.

        `gamma` is (steps, width). `xi` is (steps, K, K) if there are edge weights, and else its sum over the steps.
        """
        states, edges, transitions = self._weights.split(self.vector)
        batch.states.add_gradient(gamma, self._dense_states, states)
        if batch.edges is None:
            transitions += xi
            return
        transitions += xi.sum(axis=0)
        padded_xi = self._weights.edge_layout.pad(xi.reshape(len(xi), -1))
        batch.edges.add_gradient(padded_xi, self._dense_edges, edges)

    def finish(self) -> None:
        """Bring the counts in the dense rows into `vector`."""
        parts = self._weights.split(self.vector)
        self._weights.state_layout.copy_from_dense(self._dense_states, parts.states)
        self._weights.edge_layout.copy_from_dense(self._dense_edges, parts.edges)


class _ExampleGroup:
    """Some of the examples' sequences, whose scores fit in cache together."""

    def __init__(self, examples: Examples, offsets: Ints, sequences: Ints, weights: Weights) -> None:
        lengths = examples.lengths[sequences]
        first_steps = offsets_of(lengths)[:-1]
        steps = np.arange(lengths.sum()) + np.repeat(offsets[sequences] - first_steps, lengths)
        self._batch = weights.batch(examples.rows.take(steps), lengths)
        self._steps = steps
        self._path = examples.path[steps]
        self._is_wholly_labelled = bool((self._path >= 0).all())
        self._lengths = lengths
        self._sequence_weights = None if examples.sequence_weights is None else examples.sequence_weights[sequences]

    def _total(self, by_sequence: Floats) -> float:
        """The sum over the sequences, each counted as many times as its weight."""
        if self._sequence_weights is not None:
            by_sequence = by_sequence * self._sequence_weights
        return float(by_sequence.sum())

    def _step_weights(self) -> Floats:
        if self._sequence_weights is None:
            return np.ones(len(self._path))
        return np.repeat(self._sequence_weights, self._lengths)

    def detours(self, weights: Weights) -> Detours:
        """A sample of the labellings that lie near the likeliest."""
        gamma = infer(weights.trellis(self._batch)).smooth().probabilities
        return draw_detours(gamma, self._steps, self._lengths, self._step_weights(), weights.rules)

    def loss(self, weights: Weights) -> float:
        """-log P(y | x)."""
        trellis = weights.trellis(self._batch)
        if self._is_wholly_labelled:
            label_scores = trellis.path_scores(self._path[None])[0]
        else:
            label_scores = infer(trellis.pinned(self._path)).log_partition()
        return self._total(infer(trellis).log_partition() - label_scores)

    def add_expected(self, weights: Weights, sums: _FeatureSums) -> float:
        """Add E[F(x, Y)], and return log Z(x). If labels are unknown, each is less its value given the known ones."""
        trellis = weights.trellis(self._batch)
        # This comes first, as the pass below writes gamma over the scores.
        given_labels = None
        if not self._is_wholly_labelled:
            given_labels = infer(trellis.pinned(self._path)).expectations(self._sequence_weights)
        overwritable = ArrayScores(trellis.batch, trellis.scores.flat(), overwrite=True)
        expected = infer(replace(trellis, scores=overwritable)).expectations(self._sequence_weights)

        log_partitions = expected.log_partition
        gamma = expected.statistics
        xi = expected.pairs
        if given_labels is not None:
            log_partitions = log_partitions - given_labels.log_partition
            gamma = gamma - given_labels.statistics
            xi = xi - given_labels.pairs
        sums.add(self._batch, gamma, xi)
        return self._total(log_partitions)

    def add_observed(self, weights: Weights, sums: _FeatureSums) -> None:
        """Add F(x, y), as the counts of marginals that are all 0 or 1. `add_expected` sees to a partial labelling."""
        if not self._is_wholly_labelled:
            return
        path = self._path
        count = weights.label_count
        step_weights = self._step_weights()
        gamma = np.zeros((len(path), weights.state_layout.width))
        gamma[np.arange(len(path)), path] = step_weights
        later_steps = np.delete(np.arange(len(path)), self._batch.sequences.first_steps)
        if self._batch.edges is None:
            xi = np.zeros((count, count))
            np.add.at(xi, (path[later_steps - 1], path[later_steps]), step_weights[later_steps])
        else:
            xi = np.zeros((len(path), count, count))
            xi[later_steps, path[later_steps - 1], path[later_steps]] = step_weights[later_steps]
        sums.add(self._batch, gamma, xi)
