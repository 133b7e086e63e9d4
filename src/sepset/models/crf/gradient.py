"""The loss of a linear-chain CRF, and its gradient. With F(x, y) the counts of the features along a labelling y:

    loss(w)     = sum over sequences of -log P(y | x)  =  sum of log Z(x) - w . F(x, y)
    gradient(w) = sum over sequences of E[F(x, Y)] - F(x, y)

So the gradient is the expected counts less the observed ones. The expectation needs only the marginals gamma of each
step and xi of each two, which forward-backward gives. The observed counts do not depend on w, and are summed once.

Where some labels are unknown, w . F(x, y) becomes the log Z of the trellis that is held to the known labels, and the
observed counts become that trellis's expectations. A sequence with a weight has its terms multiplied by it.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.threads import parallel_map, thread_count
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.trellis import ArrayScores, SequenceBatch, Trellis, infer
from sepset.engines.trellis.forms import TransitionForms
from sepset.engines.trellis.protocol import Inference
from sepset.models.crf.curvature import Detours, HessianSample, draw_detours
from sepset.models.crf.edge_features import STEPS_PER_KIND, EdgeFeatures, kinds_of_steps
from sepset.models.crf.examples import Examples
from sepset.models.crf.weights import MovingWeights, Weights

# A group of sequences has about this many scores, which fit in cache; but with many labels, still this many steps.
_SCORES_PER_GROUP = 1 << 18
_FEWEST_STEPS_PER_GROUP = 1024
_SCORES_PER_GPU_GROUP = 1 << 23  # Each group is a round trip to the GPU, so there they are large.
_FEWEST_SCORES_PER_THREAD = 1 << 15  # which repay waking it
# Each thread sums a gradient of its own, unless those would take more than this. Then a few threads do all the summing.
_MOST_BYTES_OF_SUMS = 1 << 26
_FEWEST_SUMS = 2
_MOST_LABELS_TO_INDEX = 128  # With more, a trellis would make a matrix for each step in any case. So would a GPU.


class _Marginals(NamedTuple):
    """A distribution over the labellings of a group, or the difference of two."""

    gamma: Floats  # (steps, width)
    xi: Floats  # summed over the steps that share a matrix: (matrices, K, K) if there are edge weights, else (K, K)
    log_partition: float


_BackEnd: TypeAlias = Callable[[Trellis], Inference]
_MarginalsOf: TypeAlias = Callable[["_ExampleGroup", Floats], _Marginals | None]  # which may be written to that room


class ChainLoss:
    """The loss on some examples, as a function of the values of weights that are laid out as `initial` is.

    Each thread sums the gradient of its own groups of sequences, so the last bits depend on the number of threads.
    """

    def __init__(self, examples: Examples, initial: Weights, device: str = "cpu") -> None:
        self._initial = initial
        offsets = offsets_of(examples.lengths)
        kinds = _few_kinds(examples, initial, device)
        scores_per_step = initial.label_count
        if initial.has_edge_weights and kinds is None:
            scores_per_step += initial.label_count**2
        back_end = _back_end(device)
        self._groups = parallel_map(
            lambda sequences: _ExampleGroup(examples, offsets, sequences, initial, kinds, back_end),
            _group_sequences(examples, offsets, scores_per_step, _group_size(initial, device)),
        )
        self._threads = min(thread_count(), len(self._groups))
        self._weights = MovingWeights(initial)

    def loss(self, values: Floats) -> float:
        """The loss alone, which needs no backward pass."""
        transitions = self._move_to(values)
        return sum(parallel_map(lambda group: group.loss(self._weights, transitions), self._groups))

    def loss_and_gradient(self, values: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient: the expected counts less the observed ones. The next call writes over that."""
        transitions = self._move_to(values)
        observed_counts = self._observed_counts
        log_partition, gradient = self._sum_over_groups(
            lambda group, room: group.expected(self._weights, transitions, room)
        )
        gradient -= observed_counts
        observed_score = float(np.einsum("w,w", values, observed_counts))  # Not `@`, which would start BLAS.
        return log_partition - observed_score, gradient

    def hessian_sample(self, values: Floats) -> HessianSample:
        """What the Hessian is estimated from."""
        transitions = self._move_to(values)
        at_once = max(len(self._sums), 1)  # Each takes about as much memory as one of those.
        detours: list[Detours] = []
        for first in range(0, len(self._groups), at_once):
            pairs = list(zip(self._groups[first : first + at_once], self._rooms, strict=False))
            detours += parallel_map(lambda pair: pair[0].detours(self._weights, transitions, pair[1]), pairs)
        return HessianSample(detours, self._initial)

    def _move_to(self, values: Floats) -> TransitionForms:
        """Take other values of the weights. Returns their transitions, which all the groups share."""
        self._weights.assign(values)
        return TransitionForms(np.where(self._initial.rules.transitions, self._weights.transitions, -np.inf))

    @cached_property
    def _observed_counts(self) -> Floats:
        """F(x, y), summed over the sequences whose labels are all known."""
        _, counts = self._sum_over_groups(lambda group, room: group.observed(room))
        return counts.copy()

    @cached_property
    def _sums(self) -> list[MovingWeights]:
        """Where counts are summed. One thread at a time adds to each."""
        affordable = max(_MOST_BYTES_OF_SUMS // self._weights.size_in_bytes, _FEWEST_SUMS)
        return [MovingWeights(self._initial) for _ in range(min(self._threads, affordable))]

    @cached_property
    def _rooms(self) -> list[Floats]:
        """For each thread, room for a group's scores. Arrays made afresh would in time touch every gap in the heap."""
        most_steps = max((group.step_count for group in self._groups), default=0)
        return [np.empty((most_steps, self._initial.state_layout.width)) for _ in range(self._threads)]

    def _sum_over_groups(self, marginals_of: _MarginalsOf) -> tuple[float, Floats]:
        """The sum of the log Z of every group's marginals, and the sum of the counts that they give.

        The next call writes over the counts.
        """
        if len(self._sums) == self._threads:
            log_partition = self._sum_by_thread(marginals_of)
        else:
            log_partition = self._sum_in_rounds(marginals_of)
        counts = self._sums[0].vector if self._sums else np.zeros(len(self._initial.values))
        for sums in self._sums[1:]:
            counts += sums.vector
        return log_partition, counts

    def _sum_by_thread(self, marginals_of: _MarginalsOf) -> float:
        """Each thread takes its own groups from start to end."""

        def run_thread(thread: int) -> float:
            sums = self._sums[thread]
            sums.clear()
            groups = self._groups[thread :: self._threads]
            log_partition = sum([group.add_counts(marginals_of(group, self._rooms[thread]), sums) for group in groups])
            sums.collect()
            return log_partition

        return sum(parallel_map(run_thread, range(self._threads)))

    def _sum_in_rounds(self, marginals_of: _MarginalsOf) -> float:
        """In each round every thread finds the marginals of one group, and then a few add up their counts."""
        adders = len(self._sums)

        def add_share(groups: list[_ExampleGroup], marginals: list[_Marginals | None], adder: int) -> float:
            share = zip(groups[adder::adders], marginals[adder::adders], strict=True)
            return sum([group.add_counts(own, self._sums[adder]) for group, own in share])

        parallel_map(MovingWeights.clear, self._sums)
        log_partition = 0.0
        for first in range(0, len(self._groups), self._threads):
            groups = self._groups[first : first + self._threads]
            marginals = parallel_map(lambda pair: marginals_of(*pair), list(zip(groups, self._rooms, strict=False)))
            log_partition += sum(parallel_map(partial(add_share, groups, marginals), range(adders)))
        parallel_map(MovingWeights.collect, self._sums)
        return log_partition


def _back_end(device: str) -> _BackEnd:
    """`infer` on a device. The GPU is the calling thread's current one, whichever thread then asks."""
    if device == "cpu":
        return infer
    from sepset.engines.trellis.gpu.inference import GpuInference  # Its toolchain is an optional extra.
    from sepset.engines.trellis.gpu.toolchain import current_gpu

    return partial(GpuInference, device=current_gpu())


def _group_size(weights: Weights, device: str) -> int:
    """About how many scores a group has."""
    if device != "cpu":
        return _SCORES_PER_GPU_GROUP
    return max(_SCORES_PER_GROUP, _FEWEST_STEPS_PER_GROUP * weights.label_count)


def _few_kinds(examples: Examples, weights: Weights, device: str) -> Ints | None:
    """The kind of each step's edge features, if those are so few that a group's steps can share their matrices."""
    if not weights.has_edge_weights or device != "cpu" or weights.label_count > _MOST_LABELS_TO_INDEX:
        return None
    steps_per_group = min(_group_size(weights, device) // weights.label_count, len(examples.path) // thread_count())
    return kinds_of_steps(examples.rows, weights.edge_layout, steps_per_group // STEPS_PER_KIND)


def _group_sequences(examples: Examples, offsets: Ints, scores_per_step: int, group_size: int) -> list[Ints]:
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

    scores_so_far = np.cumsum(examples.lengths[order]) * scores_per_step
    group_count = math.ceil(scores_so_far[-1] / group_size)
    if scores_so_far[-1] >= _FEWEST_SCORES_PER_THREAD * thread_count():
        group_count += -group_count % thread_count()  # So each thread has as many.
    group_of_sequence = (scores_so_far - 1) * group_count // scores_so_far[-1]
    starts_group = (np.diff(group_of_sequence) > 0) | np.diff(is_partial[order])
    return np.split(order, np.flatnonzero(starts_group) + 1)


class _ExampleGroup:
    """Some of the examples' sequences, whose scores fit in cache together."""

    def __init__(
        self,
        examples: Examples,
        offsets: Ints,
        sequences: Ints,
        weights: Weights,
        kinds: Ints | None,
        back_end: _BackEnd,
    ) -> None:
        self._infer = back_end
        lengths = examples.lengths[sequences]
        first_steps = offsets_of(lengths)[:-1]
        steps = np.arange(lengths.sum()) + np.repeat(offsets[sequences] - first_steps, lengths)
        weights.check_size(len(steps))
        self._batch = SequenceBatch(lengths, weights.label_count)
        self._states = DesignMatrix(examples.rows, weights.state_layout, steps)
        self._edges = None
        if weights.has_edge_weights:
            self._edges = EdgeFeatures(examples.rows, weights.edge_layout, steps, kinds)
        self._rules = weights.rules
        self._limits_ends = weights.rules.limits_ends
        self._path = examples.path[steps]
        self._is_wholly_labelled = bool((self._path >= 0).all())
        self._lengths = lengths
        self.step_count = len(steps)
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

    def _trellis(self, weights: MovingWeights, shared: TransitionForms, room: Floats | None = None) -> Trellis:
        """The scores of every labelling. Its expectations are written over its own scores."""
        scores = self._states.scores(weights.dense_states, weights.states, room)
        if self._limits_ends:
            self._rules.forbid_ends(scores, self._batch.offsets)
        start = np.zeros(self._batch.states)
        step_scores = ArrayScores(self._batch, scores, overwrite=True)
        if self._edges is None:
            return Trellis(start, shared.scores, step_scores, forms=shared)
        return Trellis(start, self._edges.matrices(weights, shared.scores), step_scores, index=self._edges.index)

    def add_counts(self, marginals: _Marginals | None, sums: MovingWeights) -> float:
        """Add the counts that these marginals give, if there are any, and return their log Z."""
        if marginals is None:
            return 0.0
        gamma, xi, log_partition = marginals
        self._states.add_gradient(gamma, sums.dense_states, sums.states)
        if self._edges is None:
            sums.transitions += xi
        else:
            self._edges.add_counts(xi, sums)
        return log_partition

    def detours(self, weights: MovingWeights, transitions: TransitionForms, room: Floats) -> Detours:
        """A sample of the labellings that lie near the likeliest."""
        expected = self._infer(self._trellis(weights, transitions, room)).expectations()
        gamma = expected.statistics[:, : self._batch.states]
        return draw_detours(gamma, self._states, self._edges, self._lengths, self._step_weights(), self._rules)

    def loss(self, weights: MovingWeights, transitions: TransitionForms) -> float:
        """-log P(y | x)."""
        trellis = self._trellis(weights, transitions)
        if self._is_wholly_labelled:
            label_scores = trellis.path_scores(self._path[None])[0]
        else:
            label_scores = self._infer(trellis.pinned(self._path)).log_partition()
        return self._total(self._infer(trellis).log_partition() - label_scores)

    def expected(self, weights: MovingWeights, transitions: TransitionForms, room: Floats) -> _Marginals:
        """What gives E[F(x, Y)], and log Z(x). If labels are unknown, each is less its value given the known ones."""
        trellis = self._trellis(weights, transitions, room)
        # This comes first, as the pass below writes gamma over the scores.
        given_labels = None
        if not self._is_wholly_labelled:
            given_labels = self._infer(trellis.pinned(self._path)).expectations(self._sequence_weights)
        expected = self._infer(trellis).expectations(self._sequence_weights)

        log_partitions = expected.log_partition
        gamma = expected.statistics
        xi = expected.pairs
        if given_labels is not None:
            log_partitions = log_partitions - given_labels.log_partition
            gamma = gamma - given_labels.statistics
            xi = xi - given_labels.pairs
        return _Marginals(gamma, xi, self._total(log_partitions))

    def observed(self, room: Floats) -> _Marginals | None:
        """What gives F(x, y): marginals that are all 0 or 1. None for a partial labelling, which `expected` sees to."""
        if not self._is_wholly_labelled:
            return None
        path = self._path
        count = self._batch.states
        step_weights = self._step_weights()
        gamma = room[: len(path)]
        gamma.fill(0)
        gamma[np.arange(len(path)), path] = step_weights
        later_steps = np.delete(np.arange(len(path)), self._batch.first_steps)
        pairs = (path[later_steps - 1], path[later_steps])
        if self._edges is None:
            xi = np.zeros((count, count))
            np.add.at(xi, pairs, step_weights[later_steps])
        else:
            xi = np.zeros((self._edges.matrix_count, count, count))
            np.add.at(xi, (self._edges.matrices_of(later_steps), *pairs), step_weights[later_steps])
        return _Marginals(gamma, xi, log_partition=0.0)
