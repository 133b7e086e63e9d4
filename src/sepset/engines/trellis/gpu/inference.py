"""`Inference` on a GPU: for each batch of sequences, run a pass and download what was asked for."""

import numpy as np
import torch
from torch import Tensor

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.engines.trellis.gpu import passes
from sepset.engines.trellis.gpu.batches import GpuBatch
from sepset.engines.trellis.gpu.scoring import scoring_of
from sepset.engines.trellis.gpu.tiles import tile_for
from sepset.engines.trellis.gpu.toolchain import current_gpu, download, download_into, taking_turns, upload
from sepset.engines.trellis.protocol import (
    Expectations,
    Filtered,
    LikeliestStates,
    ScoredPaths,
    Smoothed,
    SmoothedPairs,
    checked_weights,
)
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.trellis import Trellis


class GpuInference(ReferenceInference):
    """For any trellis without durations. Links become a dense matrix, and an index or a logit a matrix for each step.

    It inherits `n_best`, `log_beta` and the backward half of `sample`, which no model asks of a GPU.
    """

    def __init__(self, trellis: Trellis, device: torch.device | None = None) -> None:
        """The `device` is by default the calling thread's current one."""
        super().__init__(trellis)
        self._device = current_gpu() if device is None else device
        self._is_per_step = not trellis.has_shared_transitions
        self._tile = tile_for(self.batch.states, in_logs=self._is_per_step)
        self._transitions = trellis.dense().transitions
        self._scoring = scoring_of(trellis.scores, self._device)

    @taking_turns()
    def log_partition(self) -> Floats:
        log_z = np.zeros(len(self.batch.lengths))
        for batch in self._batches():
            batch.put_by_sequence(passes.log_partition(self._uploaded(batch)), log_z)
        return log_z

    @taking_turns()
    def filter(self) -> Filtered:
        filtered = Filtered(np.empty((self.batch.steps, self.batch.states)), np.empty(self.batch.steps))
        for batch in self._batches():
            self._filter_batch(batch, filtered)
        return filtered

    @taking_turns()
    def smooth(self) -> Smoothed:
        gamma = np.empty((self.batch.steps, self.batch.states))
        log_z = np.zeros(len(self.batch.lengths))
        for batch in self._batches():
            download_into(self._gamma(batch, log_z), gamma[batch.steps])
        return Smoothed(gamma, log_z)

    @taking_turns()
    def probabilities_of(self, states: Ints) -> Floats:
        probabilities = np.empty(self.batch.steps)
        log_z = np.zeros(len(self.batch.lengths))
        for batch in self._batches():
            wanted = upload(np.asarray(states[batch.steps, None], np.int64), self._device)
            download_into(self._gamma(batch, log_z).gather(1, wanted)[:, 0], probabilities[batch.steps])
        return probabilities

    @taking_turns()
    def likeliest_states(self) -> LikeliestStates:
        states = np.empty(self.batch.steps, np.int64)
        log_z = np.zeros(len(self.batch.lengths))
        for batch in self._batches():
            download_into(self._gamma(batch, log_z).argmax(1), states[batch.steps])
        return LikeliestStates(states, log_z)

    @taking_turns()
    def smooth_pairs(self) -> SmoothedPairs:
        log_z = np.zeros(len(self.batch.lengths))
        xi = self._zero_pairs()
        for batch in self._batches(has_xi=True):
            self._smooth_pairs_of_batch(batch, xi, log_z)
        return SmoothedPairs(np.delete(xi, self.batch.first_steps, axis=0), log_z)

    @taking_turns()
    def expectations(self, weights: Floats | None = None) -> Expectations:
        states = self.batch.states
        if weights is not None:
            weights = checked_weights(weights, len(self.batch.lengths))
        pairs = self._zero_pairs() if self._is_per_step else np.zeros((states, states))
        totals = Expectations(np.zeros(len(self.batch.lengths)), np.zeros(states), pairs, self._scoring.empty_total())
        for batch in self._batches(has_xi=self._is_per_step):
            self._add_expectations(batch, weights, totals)
        if self._is_per_step:
            return totals._replace(pairs=self.trellis.summed_pairs(pairs))
        if self.trellis.links is not None:
            return totals._replace(pairs=self.trellis.links.values_in(pairs))
        return totals

    @taking_turns()
    def viterbi(self) -> ScoredPaths:
        best = ScoredPaths(np.empty((1, self.batch.steps), np.int64), np.zeros((1, len(self.batch.lengths))))
        for batch in self._batches():
            self._decode_batch(batch, best)
        return best

    # One batch. Its tensors are freed when the method returns, before the next batch needs the memory.

    def _filter_batch(self, batch: GpuBatch, filtered: Filtered) -> None:
        log_probabilities, log_normalisers = passes.filtered(self._uploaded(batch))
        download_into(log_probabilities, filtered.log_probabilities[batch.steps])
        download_into(log_normalisers, filtered.log_normalisers[batch.steps])

    def _gamma(self, batch: GpuBatch, log_z: Floats) -> Tensor:
        """A batch's gamma. Its sequences' entries of `log_z` are filled."""
        trellis = self._uploaded(batch)
        gamma = trellis.start.new_empty(batch.n_steps, self.batch.states)
        batch.put_by_sequence(passes.forward_backward(trellis, gamma=gamma).log_partition, log_z)
        return gamma.clamp_(max=1)  # Rounding could pass 1.

    def _smooth_pairs_of_batch(self, batch: GpuBatch, all_xi: Floats, log_z: Floats) -> None:
        xi = self._zero_xi(batch)
        batch.put_by_sequence(passes.forward_backward(self._uploaded(batch), xi=xi).log_partition, log_z)
        download_into(xi, all_xi[batch.steps])

    def _add_expectations(self, batch: GpuBatch, weights: Floats | None, totals: Expectations) -> None:
        xi = self._zero_xi(batch) if self._is_per_step else None
        batch_weights = None if weights is None else batch.by_sequence(weights)
        sums = self._scoring.add_expected(batch, self._uploaded(batch), batch_weights, xi, totals.statistics)
        batch.put_by_sequence(sums.log_partition, totals.log_partition)
        totals.first[:] += download(sums.first)
        if xi is not None:
            download_into(xi, totals.pairs[batch.steps])
        if sums.pairs is not None:
            totals.pairs[:] += download(sums.pairs)

    def _decode_batch(self, batch: GpuBatch, best: ScoredPaths) -> None:
        path = torch.empty(batch.n_steps, dtype=torch.int64, device=self._device)
        batch.put_by_sequence(passes.viterbi(self._uploaded(batch), path), best.scores[0])
        download_into(path, best.states[0, batch.steps])

    def _batches(self, has_xi: bool = False) -> list[GpuBatch]:
        matrices_per_step = int(self._is_per_step) + int(has_xi)
        return self._scoring.batches(self._tile, matrices_per_step * self.batch.states**2)

    def _uploaded(self, batch: GpuBatch) -> passes.GpuTrellis:
        pieces = batch.pieces()
        start = upload(np.asarray(self.trellis.start, np.float64), self._device)
        transitions = self._transitions[batch.steps] if self._is_per_step else self._transitions
        return passes.GpuTrellis(pieces, start, upload(transitions, self._device), self._scoring.terms(batch, pieces))

    def _zero_xi(self, batch: GpuBatch) -> Tensor:
        states = self.batch.states
        return torch.zeros(batch.n_steps, states, states, dtype=torch.float64, device=self._device)

    def _zero_pairs(self) -> Floats:
        check_memory(8.0 * self.batch.steps * self.batch.states**2, "a probability for each step and pair", MAX_RESULT)
        return super()._zero_pairs()
