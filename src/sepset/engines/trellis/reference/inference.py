"""The reference back end. The others are its subclasses, and override what they do faster."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_RESULT, check_memory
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
from sepset.engines.trellis.reference import batches
from sepset.engines.trellis.trellis import Trellis

_CELLS_FOR_A_THREAD = 1 << 16  # steps x K^2
_NO_PAIRS = np.zeros((0, 0, 0))


class ReferenceInference:
    """`Inference` by the textbook's recursions. It holds a score for every step and state in memory."""

    def __init__(self, trellis: Trellis) -> None:
        self.trellis = trellis
        self.batch = trellis.batch

    def log_partition(self) -> Floats:
        return self._filter()[1]

    def filter(self) -> Filtered:
        return self._filter()[0]

    def filter_in_parts(self) -> Iterator[FilteredPart]:
        check_memory(8 * self.batch.steps * self.batch.states, "a probability for each step and state", MAX_RESULT)
        log_filtered, log_normalisers = self.filter()
        yield FilteredPart(np.exp(log_filtered, out=log_filtered), log_normalisers)

    def smooth(self) -> Smoothed:
        return self._forward_backward(_NO_PAIRS)

    def probabilities_of(self, states: Ints) -> Floats:
        check_memory(8 * self.batch.steps * self.batch.states, "a probability for each step and state", MAX_RESULT)
        return self.smooth().probabilities[np.arange(len(states)), states]

    def smooth_pairs(self) -> SmoothedPairs:
        xi = self._zero_pairs()
        log_partition = self._forward_backward(xi).log_partition
        return SmoothedPairs(np.delete(xi, self.batch.first_steps, axis=0), log_partition)

    def expectations(self, weights: Floats | None = None) -> Expectations:
        xi = self._zero_pairs()
        gamma, log_partition = self._forward_backward(xi)
        if weights is not None:
            step_weights = np.repeat(checked_weights(weights, len(self.batch.lengths)), self.batch.lengths)
            gamma *= step_weights[:, None]
            xi *= step_weights[:, None, None]
        first = gamma[self.batch.first_steps].sum(axis=0)
        pairs = self.trellis.summed_pairs(xi)
        return Expectations(log_partition, first, pairs, self.trellis.scores.statistics(gamma))

    def likeliest_states(self) -> LikeliestStates:
        gamma, log_partition = self.smooth()
        return LikeliestStates(gamma.argmax(axis=1), log_partition)

    def viterbi(self) -> ScoredPaths:
        arrays = self._arrays()
        path = np.empty(self.batch.steps, np.int64)
        scores = self._on_threads(lambda offsets: batches.viterbi_each(*arrays, offsets, path))
        return ScoredPaths(path[None], scores[None])

    def n_best(self, count: int) -> ScoredPaths:
        if count == 1:
            return self.viterbi()
        back_pointers = self.batch.lengths.max(initial=0) * self.batch.states
        check_memory(8.0 * count * (2 * self.batch.steps + back_pointers), f"the {count:,} best paths")
        paths = np.empty((count, self.batch.steps), np.int64)
        scores = batches.n_best_each(*self._arrays(), self.batch.offsets, paths)
        return ScoredPaths(paths, scores)

    def sample(self, count: int, rng: np.random.Generator) -> ScoredPaths:
        check_memory(48 * count * self.batch.steps, f"{count:,} drawn paths")
        log_filtered = self.filter().log_probabilities
        paths = np.empty((count, self.batch.steps), np.int64)
        batches.sample_each(
            log_filtered, self.transition_matrices(), self.batch.offsets, rng.random(paths.shape), paths
        )
        return ScoredPaths(paths, self.trellis.path_scores(paths))

    def log_beta(self) -> Floats:
        """The textbook's log beta: (steps, K). No faster back end computes it, as none needs it."""
        log_beta = np.empty((self.batch.steps, self.batch.states))
        batches.log_beta_each(self.transition_matrices(), self.trellis.scores.flat(), self.batch.offsets, log_beta)
        return log_beta

    def _filter(self) -> tuple[Filtered, Floats]:
        """With each sequence's log Z."""
        arrays = self._arrays()
        log_filtered = np.empty((self.batch.steps, self.batch.states))
        log_normalisers = np.empty(self.batch.steps)
        log_partition = self._on_threads(
            lambda offsets: batches.filter_each(*arrays, offsets, log_filtered, log_normalisers)
        )
        return Filtered(log_filtered, log_normalisers), log_partition

    def _forward_backward(self, pairs: Floats) -> Smoothed:
        arrays = self._arrays()
        gamma = np.zeros((self.batch.steps, self.batch.states))
        log_partition = self._on_threads(lambda offsets: batches.smooth_each(*arrays, offsets, gamma, pairs))
        return Smoothed(gamma, log_partition)

    def _zero_pairs(self) -> Floats:
        return np.zeros((self.batch.steps, self.batch.states, self.batch.states))

    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.trellis.start, self.transition_matrices(), self.trellis.scores.flat()

    def transition_matrices(self) -> Floats:
        """The transitions as the recursions take them: (steps, K, K), or (1, K, K)."""
        matrices = self.trellis.dense().transitions.reshape(-1, self.batch.states, self.batch.states)
        return np.ascontiguousarray(matrices)

    def _on_threads(self, run: Callable[[Ints], Floats]) -> Floats:
        """Call `run` with the offsets of each run of sequences, and join the values that it gives for each."""
        offsets = self.batch.offsets
        if self.batch.steps * self.batch.states**2 <= _CELLS_FOR_A_THREAD:
            return run(offsets)
        task_of_sequence = offsets[:-1] * self.batch.states**2 // _CELLS_FOR_A_THREAD
        inner_cuts = np.flatnonzero(np.diff(task_of_sequence)) + 1
        cuts = [0, *inner_cuts.tolist(), len(task_of_sequence)]
        return np.concatenate(parallel_map(run, [offsets[first : last + 1] for first, last in pairwise(cuts)]))
