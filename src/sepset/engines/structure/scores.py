"""How well a set of parents explains a variable.

With N rows, of which n_jk are in parent combination j and state k, and n_j their sum over k:

    BIC   sum n_jk log(n_jk / n_j) - (log N / 2) x free parameters
    BDeu  sum_jk [log Gamma(n_jk + a_jk) - log Gamma(a_jk)] - sum_j [log Gamma(n_j + a_j) - log Gamma(a_j)]

BDeu is the log marginal likelihood under a Dirichlet prior a that spreads `prior_size` rows evenly over the table.

One pass over the rows counts a family against every other variable at once. A row lists only its cells that are not
in their column's commonest state, whose counts then come by subtraction.

Heckerman, D., Geiger, D. and Chickering, D. M. (1995). Learning Bayesian networks: the combination of knowledge and
statistical data. Machine Learning 20, 197-243.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import allocating_kernel, inline, kernel
from sepset.core.threads import parallel_map

_MOST_COUNTS = 1 << 22  # cells counted in one pass. A family whose pass would need more takes no more parents.
_ROWS_PER_TASK = 1 << 17  # for one thread
_ROWS_PER_BLOCK = 512  # whose cells are worked out together, while they stay in the nearest cache
_ROWS_FOR_COMMONEST = 5000  # A sample is enough, as a wrong guess at the commonest state only costs time.
_ROUNDING = 1e-11  # A count that comes by subtraction is 0 if it is under this share of the total.


class Criterion(NamedTuple):
    """Which score to use: BIC has a penalty, and BDeu a prior size. With neither it is the log-likelihood."""

    penalty: float = 0.0  # for each free parameter
    prior_size: float = 0.0


class FamilyScores(NamedTuple):
    """A family's score, and what comes of adding each variable to its parents, or of dropping one that is there."""

    score: float
    gains: Floats  # (V,); -inf for the child, and where the table would be too large
    freedom: Floats  # (V,): the degrees of freedom of a G test of each addition, less those of empty cells


class _SparseCases(NamedTuple):
    """The rows twice over: by column, and as a list for each row of its cells that are not in the commonest state."""

    columns: Array  # (V, rows) int16
    weights: Floats
    first_entry: Ints  # (rows + 1,): where each row's part of `entries` starts
    entries: Array  # uint32: states, with those of all variables numbered end to end
    first_state: Ints  # (V + 1,): where each variable starts in that numbering
    commonest: Ints  # (V,)


class FamilyScorer:
    """Scores families on (rows, V) int16 `codes` with no blank. Each family is counted once, and kept."""

    def __init__(self, codes: Array, weights: Floats, cardinalities: Ints, criterion: Criterion) -> None:
        self.cardinalities = cardinalities
        self.criterion = criterion
        self._cases = _sparse_cases(codes, weights, cardinalities)
        self._cache: dict[tuple[int, tuple[int, ...]], FamilyScores] = {}

    def __call__(self, child: int, parents: tuple[int, ...]) -> FamilyScores:
        """For `parents` in rising order. Cost: O(rows x uncommon cells a row), or nothing if asked before."""
        scores = self._cache.get((child, parents))
        if scores is None:
            scores = self._score(child, parents)
            self._cache[child, parents] = scores
        return scores

    def _score(self, child: int, parents: tuple[int, ...]) -> FamilyScores:
        cases = self._cases
        family = np.array([*parents, child])
        shape = self.cardinalities[family]
        cells = int(shape.prod())
        states = int(shape[-1])
        width = int(cases.first_state[-1]) + 1

        changed_scores = np.full(len(self.cardinalities), -np.inf)
        freedom = np.zeros(len(self.cardinalities))
        if cells * width <= _MOST_COUNTS or not parents:
            counts = self._count_against_all(family, cells, width)
            _score_additions(cases, counts, states, self.criterion, changed_scores, freedom)
            table = counts[:, -1].reshape(shape).copy()
        else:
            cell_of_row = np.ravel_multi_index(cases.columns[family], shape)
            table = np.bincount(cell_of_row, cases.weights, cells).reshape(shape).astype(float)

        for axis, parent in enumerate(parents):
            without_parent = table.sum(axis=axis).reshape(-1, states)
            changed_scores[parent] = family_score(without_parent, self.criterion)
        changed_scores[child] = -np.inf
        score = family_score(table.reshape(-1, states), self.criterion)
        return FamilyScores(score, changed_scores - score, freedom)

    def _count_against_all(self, family: Ints, cells: int, width: int) -> Floats:
        """`_count` over all the rows, shared among the threads."""
        rows = len(self._cases.weights)

        def count_from(start: int) -> Floats:
            counts = np.zeros((cells, width))
            _count(self._cases, family, start, min(start + _ROWS_PER_TASK, rows), counts)
            return counts

        first, *rest = parallel_map(count_from, range(0, rows, _ROWS_PER_TASK))
        return sum(rest, first)


def resampled_weights(weights: Floats, rng: np.random.Generator) -> Floats:
    """The weight of each distinct row in a bootstrap resample of the same total weight."""
    total = weights.sum()
    draws = max(round(total), len(weights))
    return np.asarray(rng.multinomial(draws, weights / total) * (total / draws))


def _sparse_cases(codes: Array, weights: Floats, cardinalities: Ints) -> _SparseCases:
    sample = codes[:: len(codes) // _ROWS_FOR_COMMONEST + 1]
    commonest = np.array([np.bincount(column).argmax() for column in sample.T])
    lengths = (codes != commonest.astype(np.int16)).sum(axis=1)
    # Rows of one length go together, so that the processor can predict the inner loop.
    order = np.argsort(lengths, kind="stable")
    order = order[weights[order] > 0]
    first_entry = offsets_of(lengths[order])
    cases = _SparseCases(
        columns=np.ascontiguousarray(codes[order].T),
        weights=weights[order],
        first_entry=first_entry,
        entries=np.empty(first_entry[-1] + 1, np.uint32),
        first_state=offsets_of(cardinalities),
        commonest=commonest,
    )
    _list_entries(cases)
    return cases


@kernel
def _list_entries(cases: _SparseCases) -> None:
    """Fill `entries`. To avoid a branch every cell is written, and a common one is then overwritten by the next."""
    entry = 0
    for row in range(len(cases.weights)):
        for v in range(len(cases.commonest)):
            cases.entries[entry] = cases.first_state[v] + cases.columns[v, row]
            entry += cases.columns[v, row] != cases.commonest[v]


@allocating_kernel
def _count(cases: _SparseCases, family: Ints, start: int, stop: int, counts: Floats) -> None:
    """Add each row's weight to counts[its cell of the family's table, each of its entries].

    `counts` is (cells, all states + 1), and its last column takes every row. Indices are unsigned, which spares the
    test for a negative one.
    """
    cells = np.empty(_ROWS_PER_BLOCK, np.uint32)
    width = np.uint32(counts.shape[1])
    flat = counts.reshape(-1)
    for top in range(start, stop, _ROWS_PER_BLOCK):
        size = min(_ROWS_PER_BLOCK, stop - top)
        cells[:] = 0
        for v in family:
            column = cases.columns[v, top:]
            cardinality = np.uint32(cases.first_state[v + 1] - cases.first_state[v])
            for i in range(size):
                cells[i] = cells[i] * cardinality + np.uint32(column[i])
        for i in range(size):
            base = np.uint64(cells[i] * width)
            weight = cases.weights[top + i]
            flat[base + width - np.uint64(1)] += weight
            for entry in range(np.uint64(cases.first_entry[top + i]), np.uint64(cases.first_entry[top + i + 1])):
                flat[base + cases.entries[entry]] += weight


@inline
def _term(count: float, prior: float) -> float:
    """What one count adds to a score: BDeu's log ratio of gamma functions, or with no prior, n log n."""
    if count <= 0:
        return 0.0
    if prior:
        return math.lgamma(count + prior) - math.lgamma(prior)
    return count * math.log(count)


@kernel
def family_score(counts: Floats, criterion: Criterion) -> float:
    """The score of a family, from its (parent combinations, states) counts."""
    score = -criterion.penalty * counts.shape[0] * (counts.shape[1] - 1)
    for row in counts:
        row_total = 0.0
        for count in row:
            row_total += count
            score += _term(count, criterion.prior_size / counts.size)
        score -= _term(row_total, criterion.prior_size / counts.shape[0])
    return float(score)


@allocating_kernel
def _score_additions(
    cases: _SparseCases, counts: Floats, states: int, criterion: Criterion, scores: Floats, freedom: Floats
) -> None:
    """From the result of `_count`, fill in the family's score with each variable v as one more parent.

    Below, j is a combination of the present parents, k a state of the child, and s a state of v.
    """
    combinations = len(counts) // states
    for v in range(len(scores)):
        first = cases.first_state[v]
        cardinality = cases.first_state[v + 1] - first
        table = np.empty((combinations * cardinality, states))
        is_seen = np.empty(cardinality, np.bool_)
        for j in range(combinations):
            is_seen[:] = False
            child_states_seen = 0
            for k in range(states):
                cell = counts[j * states + k]
                total = cell[-1]
                child_states_seen += total > 0
                rest = total
                for s in range(cardinality):
                    table[j * cardinality + s, k] = cell[first + s]
                    rest -= cell[first + s]
                table[j * cardinality + cases.commonest[v], k] = rest if rest > _ROUNDING * total else 0.0
                for s in range(cardinality):
                    is_seen[s] |= table[j * cardinality + s, k] > 0
            freedom[v] += max(child_states_seen - 1, 0) * (np.count_nonzero(is_seen) - 1)
        scores[v] = family_score(table, criterion)
