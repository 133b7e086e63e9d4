"""scores(t, k) = sum over attributes a of x(t, a) w(a, k), where only some pairs (a, k) have a weight.

An attribute with weights for several labels gets a dense row, which is added in vector registers. Any other, and
most are such, is listed weight by weight.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, aligned, offsets_of
from sepset.core.jit import allocating_kernel, inline
from sepset.core.jit.lanes import LANES, load, prefetch, spread, store
from sepset.core.threads import parallel_map

_AHEAD = 16  # entries
_PART = 9000  # steps for one thread at a time


class Rows(NamedTuple):
    """A sparse matrix in compressed rows."""

    starts: Ints
    columns: Array  # uint32
    values: Floats  # empty if all are 1

    def take(self, rows: Ints) -> "Rows":
        counts = np.diff(self.starts)[rows]
        starts = offsets_of(counts)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], counts)
        return Rows(starts, self.columns[entries], self.values[entries] if len(self.values) else self.values)


class Pairs:
    """Which (attribute, label) pairs have a weight. Weights are in order of attribute, then label."""

    def __init__(self, first: Ints, labels: Array, count: int) -> None:
        self.first, self.labels, self.count = first, labels.astype(np.uint32), count
        self.width, sizes = -(-count // LANES) * LANES, np.diff(first)
        wide = sizes >= max(4, self.width // 12)
        self.dense_rows = np.where(wide, np.cumsum(wide) - 1, -1)
        (self._in_dense,) = np.nonzero(np.repeat(wide, sizes))
        self._dense_places = np.repeat(self.dense_rows[wide], sizes[wide]) * self.width + labels[self._in_dense]
        self.dense_shape = int(wide.sum()), self.width // LANES, LANES

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def attributes(self) -> Ints:
        """Of each weight."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def blank(self) -> Floats:
        """Dense rows of zeros, each starting a cache line."""
        dense = aligned(math.prod(self.dense_shape)).reshape(self.dense_shape)
        dense.fill(0)
        return dense

    def to_dense(self, weights: Floats) -> Floats:
        dense = self.blank()
        dense.reshape(-1)[self._dense_places] = weights[self._in_dense]
        return dense

    def from_dense(self, dense: Floats, weights: Floats) -> None:
        weights[self._in_dense] = dense.reshape(-1)[self._dense_places]


@allocating_kernel
def _split(rows: Rows, first: Ints, dense_rows: Ints) -> tuple[Rows, Rows]:
    steps, valued = len(rows.starts) - 1, len(rows.values) > 0
    wide = narrow = 0
    for attribute in rows.columns[rows.starts[0] : rows.starts[-1]]:
        wide += dense_rows[attribute] >= 0
        narrow += (dense_rows[attribute] < 0) * (first[attribute + 1] - first[attribute])
    dense = Rows(np.zeros(steps + 1, np.int64), np.empty(wide, np.uint32), np.empty(wide * valued))
    listed = Rows(np.zeros(steps + 1, np.int64), np.empty(narrow, np.uint32), np.empty(narrow * valued))
    wide = narrow = 0
    for t in range(steps):
        for entry in range(rows.starts[t], rows.starts[t + 1]):
            attribute = rows.columns[entry]
            if dense_rows[attribute] >= 0:
                dense.columns[wide] = dense_rows[attribute]
                if valued:
                    dense.values[wide] = rows.values[entry]
                wide += 1
                continue
            for weight in range(first[attribute], first[attribute + 1]):
                listed.columns[narrow] = weight
                if valued:
                    listed.values[narrow] = rows.values[entry]
                narrow += 1
        dense.starts[t + 1], listed.starts[t + 1] = wide, narrow
    return dense, listed


@inline
def _look_ahead(dense: Rows, entry: int, matrix: Floats) -> None:
    row = dense.columns[min(entry + _AHEAD, len(dense.columns) - 1)]
    for part in range(matrix.shape[1]):
        prefetch(matrix, row, part)


@allocating_kernel
def _score(dense: Rows, listed: Rows, cells: Array, matrix: Floats, weights: Floats, out: Floats) -> None:
    flat, last = out.reshape(-1), out.shape[1] - 1
    for t in range(len(out)):
        for part in range(0, last + 1, 3):  # Three sums at a time fill the registers. Past the last, one repeats.
            second, third = min(part + 1, last), min(part + 2, last)
            a = b = c = spread(0.0)
            for entry in range(dense.starts[t], dense.starts[t + 1]):
                if part == 0:
                    _look_ahead(dense, entry, matrix)
                row, value = dense.columns[entry], dense.values[entry] if len(dense.values) else 1.0
                a, b, c = (
                    a + load(matrix, row, part) * value,
                    b + load(matrix, row, second) * value,
                    c + load(matrix, row, third) * value,
                )
            store(a, out, t, part)
            store(b, out, t, second)
            store(c, out, t, third)
    for entry in range(len(cells)):
        flat[cells[entry]] += weights[listed.columns[entry]] * (listed.values[entry] if len(listed.values) else 1.0)


@allocating_kernel
def _add_gradient(dense: Rows, listed: Rows, cells: Array, slopes: Floats, matrix: Floats, weights: Floats) -> None:
    flat = slopes.reshape(-1)
    for t in range(len(slopes)):
        for entry in range(dense.starts[t], dense.starts[t + 1]):
            _look_ahead(dense, entry, matrix)
            row, value = dense.columns[entry], dense.values[entry] if len(dense.values) else 1.0
            for part in range(slopes.shape[1]):
                store(load(matrix, row, part) + load(slopes, t, part) * value, matrix, row, part)
    for entry in range(len(cells)):
        weights[listed.columns[entry]] += flat[cells[entry]] * (listed.values[entry] if len(listed.values) else 1.0)


class Design:
    """Some steps' features, laid out for `pairs`. Scores are (steps, pairs.width), with the spare columns at 0."""

    def __init__(self, rows: Rows, pairs: Pairs) -> None:
        steps = len(rows.starts) - 1
        self._shape = steps, *pairs.dense_shape[1:]

        def lay_out(start: int) -> tuple[slice, tuple[Rows, Rows, Array]]:
            dense, listed = _split(
                rows._replace(starts=rows.starts[start : start + _PART + 1]), pairs.first, pairs.dense_rows
            )
            tops = np.arange(len(listed.starts) - 1, dtype=np.uint32) * np.uint32(pairs.width)
            return slice(start, start + _PART), (
                dense,
                listed,
                np.repeat(tops, np.diff(listed.starts)) + pairs.labels[listed.columns],
            )

        self._parts = parallel_map(lay_out, range(0, steps, _PART))

    def scores(self, dense: Floats, weights: Floats) -> Floats:
        out = np.empty(self._shape)
        parallel_map(lambda part: _score(*part[1], dense, weights, out[part[0]]), self._parts)
        return out.reshape(len(out), self._shape[1] * LANES)

    def add_gradient(self, slopes: Floats, dense: Floats, weights: Floats) -> None:
        """Add x' slopes, given the slope of a loss in each score."""
        for steps, part in self._parts:
            _add_gradient(*part, slopes.reshape(self._shape)[steps], dense, weights)
