"""Sequences on the card: cut into pieces and batches, uploaded once if they fit, and run through the kernels."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import config, cuda

from sepset.core.arrays import Array, Floats, Ints, log_of, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import SepsetError
from sepset.engines.trellis.gpu import passes

_BUSY = 200_000  # threads that fill a large card
_SUMS = 1 << 22  # cells of partial sums


def require_gpu() -> None:
    if not cuda.is_available():
        raise SepsetError("no CUDA device can be used here; check the driver with nvidia-smi, or use the cpu")
    # A small problem does leave a card mostly idle, and nothing can be done about it.
    warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def free_memory() -> float:
    return float(cuda.current_context().get_memory_info().free)


def piece_rows(steps: int, states: int) -> int:
    """A longer sequence is cut. That costs K forward passes more, so it pays only where the card would stand idle."""
    return max(512, 2 * states, int(steps * states * (2 + states / 2) / _BUSY) if steps * states > 512 * _BUSY else 0)


class GpuDensity(NamedTuple):
    """One plain emission. Each kernel comes with the parameters that it takes."""

    columns: Sequence[int]
    score: tuple[Any, ...]
    add: tuple[Any, ...]
    cells: int  # of its statistics


def _up(values: Array) -> Any:
    return cuda.to_device(np.array(values, order="C"))


def _over(kernel: Any, count: int, *arguments: Any) -> None:
    """Run a kernel that strides over `count` items. The simulator pays for each thread, so it gets few."""
    threads, blocks = (2, 2) if config.ENABLE_CUDASIM else (128, 1 << 14)
    kernel[min(-(-count // threads), blocks), threads](*arguments)


def _by_state(kernel: Any, jobs: int, states: int, *arguments: Any) -> None:
    abreast = min(2 if config.ENABLE_CUDASIM else passes.THREADS // states, jobs)
    kernel[-(-jobs // abreast), (states, abreast)](*arguments)


def _total(rows: Any) -> Floats:
    while len(rows) > 1:
        _over(passes.add_rows, (out := cuda.device_array((-(-len(rows) // 64), rows.shape[1]))).size, rows, out)
        rows = out
    return np.asarray(rows.copy_to_host()[0])


class _Batch:
    """Some whole sequences. The pieces of those that are cut come first, and the rest by length."""

    def __init__(self, sequences: slice, lengths: Ints, first_step: int, states: int) -> None:
        self.sequences, self.count, self.steps = (
            sequences,
            len(lengths),
            slice(first_step, first_step + int(lengths.sum())),
        )
        counts = -(-lengths // piece_rows(int(lengths.sum()), states))
        order = np.argsort(-lengths, kind="stable")
        self.owners, first = np.repeat(order, counts[order]), offsets_of(counts[order])
        rank, parts = np.arange(first[-1]) - np.repeat(first[:-1], counts[order]), counts[self.owners]
        start, stop = (lengths[self.owners] * each // parts for each in (rank, rank + 1))
        self.pieces = _up(np.column_stack([offsets_of(lengths)[self.owners] + start, stop - start, rank == 0]))
        cut = int((counts > 1).sum())
        self.cut_pieces, self.cut = (
            int(first[cut]),
            _up(np.column_stack([first[:cut], first[1 : cut + 1]])) if cut else None,
        )
        self.entries, self.exits = (_up(np.zeros((len(rank), states))) for _ in range(2))
        self.resident: tuple[Any, Any] | None = None


class GpuSequences:
    """`x` is (steps, columns), and `labels` pin steps where they are not -1. Use it from one thread at a time."""

    def __init__(self, x: Floats, lengths: Ints, states: int, labels: Ints | None) -> None:
        self._x, self._labels, self._lengths, self._states = x, labels, lengths, states
        data, free = x.nbytes + (0 if labels is None else labels.nbytes), 0.8 * free_memory()
        self._keeps, offsets = data < free / 2, offsets_of(lengths)
        room = free - data * self._keeps
        costs = 8.0 * (lengths * (3 * states + 2 + x.shape[1] * (not self._keeps)) + states * (states + 4))
        check_memory(costs.max(initial=0), "the longest sequence, on the card,", room, "Use the cpu")
        cuts, spent = [0], np.append(0, costs.cumsum())
        while cuts[-1] < len(lengths):
            cuts.append(max(int(np.searchsorted(spent, spent[cuts[-1]] + room, "right")) - 1, cuts[-1] + 1))
        filled = (slice(a, b) for a, b in pairwise(cuts) if offsets[b] > offsets[a])
        self._batches = [_Batch(own, lengths[own], int(offsets[own.start]), states) for own in filled]
        most = max((batch.steps.stop - batch.steps.start for batch in self._batches), default=1)
        self._scores, self._laws = (cuda.device_array((most, states)) for _ in range(2))

    def _data(self, batch: _Batch) -> tuple[Any, Any]:
        if batch.resident is not None:
            return batch.resident
        found = (
            _up(self._x[batch.steps]),
            _up(np.zeros(1, np.int64))[:0] if self._labels is None else _up(self._labels[batch.steps]),
        )
        batch.resident = found if self._keeps else None
        return found

    def _forward(
        self, initial: Floats, transitions: Floats, parts: Sequence[GpuDensity], best: bool
    ) -> Iterator[tuple[_Batch, Any, Any, Any]]:
        """For each batch: its data, the transitions and their logs, and its pieces' gains, all on the card."""
        states, chain = self._states, (_up(log_of(initial)), _up(transitions), _up(log_of(transitions)))
        scorers = [(part.score[0], _up(np.array(part.columns)), *map(_up, part.score[1:])) for part in parts]
        for batch in self._batches:
            (x, labels), count = self._data(batch), len(batch.owners)
            scores, laws, gains = self._scores[: len(x)], self._laws[: len(x)], cuda.device_array((count, 1, states))
            _over(passes.pin, scores.size, labels, scores)
            for kernel, *arguments in scorers:
                _over(kernel, scores.size, x, *arguments, scores)
            if cut := batch.cut_pieces:
                transfers = cuda.device_array((cut, states, states))
                _by_state(
                    passes.forward,
                    cut * states,
                    states,
                    batch.pieces[:cut],
                    *chain,
                    batch.entries,
                    scores,
                    laws[:0],
                    transfers,
                    best,
                )
                passes.join[len(batch.cut), states](batch.cut, transfers, batch.entries, batch.exits, best)  # type: ignore[arg-type]
            _by_state(passes.forward, count, states, batch.pieces, *chain, batch.entries, scores, laws, gains, best)
            yield batch, x, chain[1:], gains

    def _backward(self, batch: _Batch, steps: int, moves: Any) -> Any:
        states, count = self._states, len(batch.owners)
        counts, kernel = (
            cuda.device_array((count, states + 1, states)),
            passes.backward(4 ** math.ceil(math.log(max(states, 2), 4))),
        )
        _by_state(
            kernel,
            count,
            states,
            batch.pieces,
            *moves,
            batch.entries,
            batch.exits,
            self._scores[:steps],
            self._laws[:steps],
            counts,
        )
        return counts

    def _by_sequence(self, batch: _Batch, gains: Any, out: Floats) -> None:
        out[batch.sequences] = np.bincount(batch.owners, gains.copy_to_host()[:, 0, 0], batch.count)

    def log_partition(self, initial: Floats, transitions: Floats, parts: Sequence[GpuDensity]) -> Floats:
        log_z = np.zeros(len(self._lengths))
        for batch, _, _, gains in self._forward(initial, transitions, parts, False):
            self._by_sequence(batch, gains, log_z)
        return log_z

    def marginals(self, initial: Floats, transitions: Floats, parts: Sequence[GpuDensity]) -> tuple[Floats, Floats]:
        gamma, log_z = np.empty((len(self._x), self._states)), np.zeros(len(self._lengths))
        for batch, x, moves, gains in self._forward(initial, transitions, parts, False):
            self._backward(batch, len(x), moves)
            self._laws[: len(x)].copy_to_host(gamma[batch.steps])
            self._by_sequence(batch, gains, log_z)
        return np.minimum(gamma, 1, out=gamma), log_z

    def best_path(self, initial: Floats, transitions: Floats, parts: Sequence[GpuDensity]) -> tuple[Ints, Floats]:
        path, scores = np.empty(len(self._x), np.int64), np.zeros(len(self._lengths))
        for batch, x, moves, gains in self._forward(initial, transitions, parts, True):
            own = cuda.device_array(len(x), np.int64)
            _over(
                passes.backtrace,
                len(batch.owners),
                batch.pieces,
                moves[1],
                batch.exits,
                self._laws[: len(x)],
                own,
                gains,
            )
            own.copy_to_host(path[batch.steps])
            self._by_sequence(batch, gains, scores)
        return path, scores

    def expect(
        self, initial: Floats, transitions: Floats, parts: Sequence[GpuDensity]
    ) -> tuple[Floats, Floats, Floats]:
        """log Z; the summed xi and then the first gamma, (K + 1, K); and the parts' statistics, end to end."""
        log_z = np.zeros(len(self._lengths))
        counts = np.zeros((self._states + 1) * self._states)
        statistics = np.zeros(sum(part.cells for part in parts))
        for batch, x, moves, gains in self._forward(initial, transitions, parts, False):
            self._by_sequence(batch, gains, log_z)
            counts += _total(self._backward(batch, len(x), moves).reshape(len(gains), len(counts)))
            for part, own in zip(
                parts, np.split(statistics, np.cumsum([part.cells for part in parts])[:-1]), strict=True
            ):
                sums = cuda.device_array((max(min(_SUMS // part.cells, len(x) // 32), 1), part.cells))
                _over(
                    part.add[0],
                    sums.size,
                    x,
                    _up(np.array(part.columns)),
                    *map(_up, part.add[1:]),
                    self._laws[: len(x)],
                    sums,
                )
                own += _total(sums)
        return log_z, counts.reshape(-1, self._states), statistics
