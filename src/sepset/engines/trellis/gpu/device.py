"""The data on the GPU: dealt into batches, uploaded once if it fits, and scored there."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import cuda

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import SepsetError
from sepset.engines.trellis.gpu.pieces import GpuBatch
from sepset.engines.trellis.gpu.sums import sum_of_rows
from sepset.engines.trellis.gpu.toolchain import (
    DeviceArray,
    GpuKernel,
    allocate,
    free_memory,
    gpu_kernel,
    launch_striding,
    upload,
)

_USABLE_SHARE = 0.8  # of the free memory
_CELL_BYTES = 8.0
# Statistics are first added up in rows of partial sums. These bound the size and the number of those rows.
_MOST_PARTIAL_SUMS = 1 << 22
_FEWEST_STEPS_IN_A_SUM = 32

KernelCall: TypeAlias = tuple[GpuKernel, *tuple[Floats, ...]]  # a kernel, and then the parameters that it takes


def require_gpu() -> None:
    """Raise `SepsetError` unless a GPU can be used."""
    if not cuda.is_available():
        raise SepsetError("no CUDA device can be used here; check the driver with nvidia-smi, or use the cpu")
    # A small problem does leave a GPU mostly idle, and nothing can be done about it.
    warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


class GpuDensity(NamedTuple):
    """One term of the scores, such as a plain emission's. The threads of both kernels stride over their output."""

    columns: Sequence[int]  # those of the data that it reads
    score: KernelCall  # kernel(x, columns, *parameters, scores) adds to the scores
    add_statistics: KernelCall  # kernel(x, columns, *parameters, gamma, partial_sums) fills rows that add up to them
    statistics_size: int


class ScoredBatch(NamedTuple):
    """A batch with its arrays on the GPU. The last two are lent, until the next batch is scored."""

    batch: GpuBatch
    x: DeviceArray  # (steps, columns)
    scores: DeviceArray  # (steps, K)
    distributions: DeviceArray  # (steps, K), for the passes to fill

    def statistics(self, densities: Sequence[GpuDensity]) -> Floats:
        """The statistics of the densities end to end, once `distributions` holds gamma."""
        statistics = []
        for density in densities:
            kernel, arguments = _upload_call(density.add_statistics, density.columns)
            rows = min(_MOST_PARTIAL_SUMS // density.statistics_size, self.batch.n_steps // _FEWEST_STEPS_IN_A_SUM)
            partial_sums = allocate(max(rows, 1), density.statistics_size)
            launch_striding(kernel, partial_sums.size, self.x, *arguments, self.distributions, partial_sums)
            statistics.append(sum_of_rows(partial_sums))
        return np.concatenate(statistics)


class GpuSequences:
    """Sequences of the given lengths, held for the GPU. Use it from one thread at a time.

    `x` is (steps, columns), and `labels` pin steps to a state where they are not -1. If the data takes less than half
    of the usable memory it stays on the GPU, and otherwise each batch is uploaded whenever it is scored.
    """

    def __init__(self, x: Floats, lengths: Ints, states: int, labels: Ints | None) -> None:
        self._x = x
        self._labels = labels
        self._resident: dict[int, tuple[DeviceArray, DeviceArray | None]] = {}

        data_bytes = x.nbytes if labels is None else x.nbytes + labels.nbytes
        capacity = _USABLE_SHARE * free_memory()
        self._keeps_data = data_bytes < capacity / 2
        # A step needs its scores, its distribution, its share of the transfer matrices, its label and its best state.
        cells_per_step = 3 * states + 2
        if self._keeps_data:
            capacity -= data_bytes
        else:
            cells_per_step += x.shape[1]
        cells_per_sequence = states * (states + 4)  # its counts and its boundaries
        sequence_bytes = _CELL_BYTES * (lengths.astype(np.float64) * cells_per_step + cells_per_sequence)
        check_memory(sequence_bytes.max(initial=0), "the longest sequence, on the GPU,", capacity, "Use the cpu")

        offsets = offsets_of(lengths)
        self._batches = []
        for first, stop in pairwise(_batch_edges(sequence_bytes, capacity)):
            if offsets[stop] > offsets[first]:
                self._batches.append(GpuBatch(lengths[first:stop], states, first, int(offsets[first])))
        most_steps = max((batch.n_steps for batch in self._batches), default=1)
        self._scores = allocate(most_steps, states)
        self._distributions = allocate(most_steps, states)

    def scored_batches(self, densities: Sequence[GpuDensity]) -> Iterator[ScoredBatch]:
        """Each batch in turn. Its scores are the sum of the densities', or -inf against a step's label."""
        calls = [_upload_call(density.score, density.columns) for density in densities]
        for number, batch in enumerate(self._batches):
            x, labels = self._data(number)
            scores = self._scores[: batch.n_steps]
            if labels is None:
                launch_striding(clear_scores, scores.size, scores)
            else:
                launch_striding(score_labels, scores.size, labels, scores)
            for kernel, arguments in calls:
                launch_striding(kernel, scores.size, x, *arguments, scores)
            yield ScoredBatch(batch, x, scores, self._distributions[: batch.n_steps])

    def _data(self, number: int) -> tuple[DeviceArray, DeviceArray | None]:
        """The rows of `x` and the labels of one batch, on the GPU."""
        if number in self._resident:
            return self._resident[number]
        steps = self._batches[number].steps
        x = upload(self._x[steps])
        labels = None if self._labels is None else upload(self._labels[steps])
        if self._keeps_data:
            self._resident[number] = x, labels
        return x, labels


def _batch_edges(sequence_bytes: Floats, capacity: float) -> list[int]:
    """The first sequence of each batch, and then the number of sequences. Each batch takes as many as fit."""
    bytes_before = np.append(0, sequence_bytes.cumsum())
    edges = [0]
    while edges[-1] < len(sequence_bytes):
        first = edges[-1]
        stop = int(np.searchsorted(bytes_before, bytes_before[first] + capacity, "right")) - 1
        edges.append(max(stop, first + 1))
    return edges


def _upload_call(call: KernelCall, columns: Sequence[int]) -> tuple[GpuKernel, list[DeviceArray]]:
    """A density's kernel, and its columns and parameters on the GPU."""
    kernel, *parameters = call
    return kernel, [upload(columns), *map(upload, parameters)]


@gpu_kernel
def clear_scores(scores: Floats) -> None:
    """Set the scores to 0."""
    states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        scores[cell // states, cell % states] = 0.0


@gpu_kernel
def score_labels(labels: Ints, scores: Floats) -> None:
    """Set the scores to -inf against a step's label, and otherwise to 0."""
    states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t = cell // states
        k = cell % states
        is_forbidden = labels[t] >= 0 and labels[t] != k
        scores[t, k] = -math.inf if is_forbidden else 0.0
