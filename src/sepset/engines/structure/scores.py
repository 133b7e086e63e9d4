"""How well a set of parents explains a variable.

With n_jk rows in parent combination j and state k, and n_j their sum over k:

    BIC   sum n_jk log(n_jk / n_j) - (log N / 2) x free parameters
    BDeu  the log marginal likelihood under a flat Dirichlet prior worth `prior_size` rows

One pass over the rows counts a family against every other variable at once. A row lists only its cells that are not
in their column's commonest state, whose counts then come by subtraction.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import allocating_kernel, inline, kernel
from sepset.core.threads import parallel_map

_COUNTS = 1 << 22  # the most cells counted in one pass. A family whose pass would need more takes no more parents.
_SHARD = 1 << 17  # rows
_BLOCK = 512


class Criterion(NamedTuple):
    """With both 0, the plain log-likelihood."""

    penalty: float = 0.0  # for each free parameter
    prior_size: float = 0.0


class _Rows(NamedTuple):
    columns: Array  # (V, rows) int16
    weights: Floats
    first: Ints  # (rows + 1,): where each row's part of `entries` starts
    entries: Array  # uint32: states, numbered end to end
    first_state: Ints
    commonest: Ints


class Neighbours(NamedTuple):
    """A family's score, and what comes of adding each variable to its parents, or of dropping one that is there."""

    score: float
    gains: Floats  # (V,); -inf for the child, and where the table would be too large
    freedom: Floats  # (V,): the degrees of freedom of a G test of each addition, less those of empty cells


@kernel
def _list_entries(rows: _Rows) -> None:
    at = 0
    for row in range(len(rows.weights)):
        for v in range(len(rows.commonest)):
            rows.entries[at] = rows.first_state[v] + rows.columns[v, row]
            at += rows.columns[v, row] != rows.commonest[v]


@allocating_kernel
def _count(rows: _Rows, family: Ints, start: int, stop: int, counts: Floats) -> None:
    """counts[the row's cell of the family, each of its entries] += its weight; and so for the last column."""
    cells, width, flat = np.empty(_BLOCK, np.uint32), np.uint32(counts.shape[1]), counts.reshape(-1)
    for top in range(start, stop, _BLOCK):
        size, cells[:] = min(_BLOCK, stop - top), 0
        for v in family:
            column, cardinality = rows.columns[v, top:], np.uint32(rows.first_state[v + 1] - rows.first_state[v])
            for i in range(size):
                cells[i] = cells[i] * cardinality + np.uint32(column[i])
        for i in range(size):
            base, weight = np.uint64(cells[i] * width), rows.weights[top + i]
            flat[base + width - np.uint64(1)] += weight
            for at in range(np.uint64(rows.first[top + i]), np.uint64(rows.first[top + i + 1])):
                flat[base + rows.entries[at]] += weight


@inline
def _term(count: float, prior: float) -> float:
    if count <= 0:
        return 0.0
    return math.lgamma(count + prior) - math.lgamma(prior) if prior else count * math.log(count)


@kernel
def family_score(counts: Floats, criterion: Criterion) -> float:
    """From (parent combinations, states) counts."""
    total = -criterion.penalty * counts.shape[0] * (counts.shape[1] - 1)
    for row in counts:
        mass = 0.0
        for count in row:
            mass, total = mass + count, total + _term(count, criterion.prior_size / counts.size)
        total -= _term(mass, criterion.prior_size / counts.shape[0])
    return float(total)


@allocating_kernel
def _additions(rows: _Rows, counts: Floats, states: int, criterion: Criterion, scores: Floats, freedom: Floats) -> None:
    for v in range(len(scores)):
        first, cardinality = rows.first_state[v], rows.first_state[v + 1] - rows.first_state[v]
        table, filled = np.empty((len(counts) // states * cardinality, states)), np.empty(cardinality, np.bool_)
        for j in range(len(counts) // states):
            filled[:], seen = False, 0
            for k in range(states):
                own = counts[j * states + k]
                rest, seen = own[-1], seen + (own[-1] > 0)
                for s in range(cardinality):
                    table[j * cardinality + s, k], rest = own[first + s], rest - own[first + s]
                table[j * cardinality + rows.commonest[v], k] = rest if rest > 1e-11 * own[-1] else 0.0
                for s in range(cardinality):
                    filled[s] |= table[j * cardinality + s, k] > 0
            freedom[v] += max(seen - 1, 0) * (np.count_nonzero(filled) - 1)
        scores[v] = family_score(table, criterion)


class Scorer:
    """For (rows, V) int16 `codes` with no blank. Each family is counted once, and kept."""

    def __init__(self, codes: Array, weights: Floats, cardinalities: Ints, criterion: Criterion) -> None:
        self.cardinalities, self.criterion = cardinalities, criterion
        commonest = np.array([np.bincount(column).argmax() for column in codes[:: len(codes) // 5000 + 1].T])
        lengths = (codes != commonest.astype(np.int16)).sum(axis=1)
        # Rows of one length together, so that the processor can predict the inner loop.
        order = np.argsort(lengths, kind="stable")
        order = order[weights[order] > 0]
        first, columns = offsets_of(lengths[order]), np.ascontiguousarray(codes[order].T)
        entries = np.empty(first[-1] + 1, np.uint32)
        self._rows = _Rows(columns, weights[order], first, entries, offsets_of(cardinalities), commonest)
        _list_entries(self._rows)
        self._kept: dict[tuple[int, tuple[int, ...]], Neighbours] = {}

    def __call__(self, child: int, parents: tuple[int, ...]) -> Neighbours:
        """`parents` rise. Cost: O(rows x uncommon cells a row), or nothing if asked before."""
        if (found := self._kept.get((child, parents))) is None:
            found = self._kept[child, parents] = self._neighbours(child, parents)
        return found

    def _neighbours(self, child: int, parents: tuple[int, ...]) -> Neighbours:
        rows, family = self._rows, np.array([*parents, child])
        shape, width, size = self.cardinalities[family], int(rows.first_state[-1]) + 1, len(rows.weights)
        cells, states = int(shape.prod()), int(shape[-1])
        scores, freedom = np.full(len(self.cardinalities), -np.inf), np.zeros(len(self.cardinalities))

        def shard(start: int) -> Floats:
            _count(rows, family, start, min(start + _SHARD, size), own := np.zeros((cells, width)))
            return own

        if cells * width <= _COUNTS or not parents:
            first, *rest = parallel_map(shard, range(0, size, _SHARD))
            counts = sum(rest, first)
            _additions(rows, counts, states, self.criterion, scores, freedom)
            table = counts[:, -1].reshape(shape).copy()
        else:
            table = (
                np.bincount(np.ravel_multi_index(rows.columns[family], shape), rows.weights, cells)
                .reshape(shape)
                .astype(float)
            )
        for axis, parent in enumerate(parents):
            scores[parent] = family_score(table.sum(axis=axis).reshape(-1, states), self.criterion)
        score, scores[child] = family_score(table.reshape(-1, states), self.criterion), -np.inf
        return Neighbours(score, scores - score, freedom)


def resampled_weights(weights: Floats, rng: np.random.Generator) -> Floats:
    """The weight of each distinct row in a bootstrap resample of the same total weight."""
    total = weights.sum()
    rows = max(round(total), len(weights))
    return np.asarray(rng.multinomial(rows, weights / total) * (total / rows))
