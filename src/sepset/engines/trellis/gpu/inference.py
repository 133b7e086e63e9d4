"""`Inference` on a GPU: for each batch of sequences, launch the kernels and download what was asked for."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.engines.trellis.gpu.backward import apply_weights, backward_kernel
from sepset.engines.trellis.gpu.device import GpuDensity, GpuSequences, ScoredBatch
from sepset.engines.trellis.gpu.forward import forward, transfer_matrices
from sepset.engines.trellis.gpu.joining import join_maxima, join_sums
from sepset.engines.trellis.gpu.pieces import GpuBatch
from sepset.engines.trellis.gpu.sums import sum_of_rows
from sepset.engines.trellis.gpu.toolchain import (
    BLOCK_THREADS,
    DeviceArray,
    allocate,
    launch_by_state,
    launch_striding,
    upload,
)
from sepset.engines.trellis.gpu.viterbi import backtrace
from sepset.engines.trellis.protocol import Expectations, ScoredPaths, Smoothed, checked_weights
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.trellis import Trellis


@runtime_checkable
class GpuScores(Protocol):
    """`StepScores` that can be computed on the GPU."""

    def on_gpu(self) -> tuple[GpuSequences, Sequence[GpuDensity]]:
        """The data as the GPU holds it, and the kernels that score it."""

    def statistics_from_gpu(self, sums: Floats) -> Floats:
        """The statistics, from those of the densities end to end."""


class GpuInference(ReferenceInference):
    """For a trellis with shared transitions, whose scores are `GpuScores`.

    Filtering, the posterior of pairs, the n best paths and drawn paths are left to the reference, on the processor.
    """

    def __init__(self, trellis: Trellis) -> None:
        super().__init__(trellis)
        if not trellis.has_shared_transitions or self.batch.states > BLOCK_THREADS:
            raise InputError(f"the GPU takes up to {BLOCK_THREADS} states, and no covariates; use the cpu")
        assert isinstance(trellis.scores, GpuScores)
        self._scores = trellis.scores
        self._sequences, self._densities = trellis.scores.on_gpu()

        # The largest transition score is taken out: exp could overflow, and the underflow guard needs weights up to 1.
        largest = float(trellis.transitions.max())
        self._transition_shift = largest if largest > -np.inf else 0.0
        log_matrix = trellis.transitions - self._transition_shift
        self._start = upload(trellis.start)
        self._matrix = upload(np.exp(log_matrix))
        self._log_matrix = upload(log_matrix)

    def log_partition(self) -> Floats:
        log_z = np.zeros(len(self.batch.lengths))
        for scored in self._sequences.scored_batches(self._densities):
            piece_totals = self._forward(scored, for_sums=True)
            log_z[scored.batch.sequences] = self._sequence_totals(scored.batch, piece_totals)
        return log_z

    def smooth(self) -> Smoothed:
        log_z = np.zeros(len(self.batch.lengths))
        gamma = np.empty((self.batch.steps, self.batch.states))
        for scored in self._sequences.scored_batches(self._densities):
            piece_totals = self._forward(scored, for_sums=True)
            self._backward(scored)
            scored.distributions.copy_to_host(gamma[scored.batch.steps])
            log_z[scored.batch.sequences] = self._sequence_totals(scored.batch, piece_totals)
        np.minimum(gamma, 1, out=gamma)  # Rounding drifts along a piece, and could pass 1.
        return Smoothed(gamma, log_z)

    def expectations(self, weights: Floats | None = None) -> Expectations:
        states = self.batch.states
        log_z = np.zeros(len(self.batch.lengths))
        counts = np.zeros((states + 1, states))
        statistics = np.zeros(sum(density.statistics_size for density in self._densities))
        for scored in self._sequences.scored_batches(self._densities):
            piece_totals = self._forward(scored, for_sums=True)
            log_z[scored.batch.sequences] = self._sequence_totals(scored.batch, piece_totals)
            piece_counts = self._backward(scored)
            if weights is not None:
                self._apply_weights(scored, piece_counts, weights)
            counts += sum_of_rows(piece_counts.reshape(len(piece_counts), counts.size)).reshape(counts.shape)
            statistics += scored.statistics(self._densities)
        return Expectations(log_z, counts[states], counts[:states], self._scores.statistics_from_gpu(statistics))

    def viterbi(self) -> ScoredPaths:
        best_scores = np.zeros(len(self.batch.lengths))
        path = np.empty(self.batch.steps, np.int64)
        for scored in self._sequences.scored_batches(self._densities):
            batch = scored.batch
            piece_totals = self._forward(scored, for_sums=False)
            batch_path = allocate(batch.n_steps, dtype=np.int64)
            log_delta = scored.distributions
            launch_striding(
                backtrace,
                len(batch.pieces),
                batch.pieces,
                self._log_matrix,
                batch.exits,
                log_delta,
                batch_path,
                piece_totals,
            )
            batch_path.copy_to_host(path[batch.steps])
            best_scores[batch.sequences] = self._sequence_totals(batch, piece_totals)
        return ScoredPaths(path[None], best_scores[None])

    def _forward(self, scored: ScoredBatch, *, for_sums: bool) -> DeviceArray:
        """Run the forward pass on a batch, with sums or else with maxima. Returns each piece's total."""
        batch = scored.batch
        self._join(scored, for_sums=for_sums)
        piece_totals = allocate(len(batch.pieces))
        launch_by_state(
            forward,
            len(batch.pieces),
            self.batch.states,
            batch.pieces,
            self._start,
            self._matrix,
            self._log_matrix,
            batch.entries,
            scored.scores,
            scored.distributions,
            piece_totals,
            for_sums,
        )
        return piece_totals

    def _join(self, scored: ScoredBatch, *, for_sums: bool) -> None:
        """Fill the entries and exits of the pieces of a batch's cut sequences."""
        batch = scored.batch
        if batch.cut_sequences is None:
            return
        states = self.batch.states
        transfers = allocate(batch.cut_pieces, states, states)
        launch_by_state(
            transfer_matrices,
            batch.cut_pieces * states,
            states,
            batch.pieces[: batch.cut_pieces],
            self._start,
            self._matrix,
            self._log_matrix,
            scored.scores,
            transfers,
            for_sums,
        )
        join = join_sums if for_sums else join_maxima
        join[len(batch.cut_sequences), states](batch.cut_sequences, transfers, batch.entries, batch.exits)

    def _backward(self, scored: ScoredBatch) -> DeviceArray:
        """After `_forward`, leave gamma in the batch's distributions. Returns the counts: (pieces, K + 1, K)."""
        batch = scored.batch
        states = self.batch.states
        piece_counts = allocate(len(batch.pieces), states + 1, states)
        log_predicted = scored.scores
        launch_by_state(
            backward_kernel(states),
            len(batch.pieces),
            states,
            batch.pieces,
            self._matrix,
            self._log_matrix,
            batch.entries,
            batch.exits,
            log_predicted,
            scored.distributions,
            piece_counts,
        )
        return piece_counts

    def _apply_weights(self, scored: ScoredBatch, piece_counts: DeviceArray, weights: Floats) -> None:
        """Multiply a batch's gamma and counts by the weights of their sequences."""
        batch = scored.batch
        batch_weights = checked_weights(weights, len(self.batch.lengths))[batch.sequences]
        piece_weights = upload(batch_weights[batch.sequence_of])
        items = len(batch.pieces) * self.batch.states
        launch_striding(apply_weights, items, batch.pieces, piece_weights, scored.distributions, piece_counts)

    def _sequence_totals(self, batch: GpuBatch, piece_totals: DeviceArray) -> Floats:
        """The log Z or best score of each sequence of a batch, with the shift of its transitions put back."""
        lengths = self.batch.lengths[batch.sequences]
        totals = np.bincount(batch.sequence_of, piece_totals.copy_to_host(), minlength=len(lengths))
        return totals + self._transition_shift * np.maximum(lengths - 1, 0)
