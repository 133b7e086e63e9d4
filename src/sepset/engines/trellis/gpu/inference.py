"""`Inference` on a CUDA device."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.engines.trellis.gpu import passes
from sepset.engines.trellis.gpu.device import GpuDensity, GpuSequences
from sepset.engines.trellis.protocol import Expectations, ScoredPaths, Smoothed
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.trellis import Trellis


@runtime_checkable
class GpuScores(Protocol):
    """`StepScores` that can be computed on the device."""

    def on_gpu(self) -> tuple[GpuSequences, Sequence[GpuDensity]]:
        """The data as the device holds it, and the kernels that score it."""

    def statistics_from_gpu(self, sums: Floats) -> Floats:
        """The statistics, from those of the densities end to end."""


class GpuInference(ReferenceInference):
    """For a trellis with shared transitions, whose scores are `GpuScores`."""

    def __init__(self, trellis: Trellis) -> None:
        super().__init__(trellis)
        if not trellis.has_shared_transitions or self.batch.states > passes.THREADS:
            raise InputError(f"the GPU takes up to {passes.THREADS} states, and no covariates; use the cpu")
        assert isinstance(trellis.scores, GpuScores)
        self._scores = trellis.scores
        self._sequences, densities = trellis.scores.on_gpu()
        self._model = np.exp(trellis.start), np.exp(trellis.transitions), densities

    def log_partition(self) -> Floats:
        return self._sequences.log_partition(*self._model)

    def smooth(self) -> Smoothed:
        return Smoothed(*self._sequences.marginals(*self._model))

    def expectations(self, weights: Floats | None = None) -> Expectations:
        if weights is not None:
            return super().expectations(weights)
        log_partition, counts, sums = self._sequences.expect(*self._model)
        return Expectations(log_partition, counts[-1], counts[:-1], self._scores.statistics_from_gpu(sums))

    def viterbi(self) -> ScoredPaths:
        path, scores = self._sequences.best_path(*self._model)
        return ScoredPaths(path[None], scores[None])
