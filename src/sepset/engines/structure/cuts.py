"""Where to cut numeric columns, given a graph, after Friedman and Goldszmidt (1996).

Within a bin, a number is taken to follow its column's own distribution. Finer bins then earn nothing in themselves,
and graphs over different bins can be compared by one score, which is BIC up to a constant:

    sum over families of  rows x I(child; parents) - penalty x free parameters

The part of it that depends on one column's cuts is a sum over that column's bins. So the best cuts among M candidates
come from dynamic programming, in O(M^2 x cells) after one count of the rows.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.structure.rules import parents_of

MOST_BINS = 16
_PRICE_OF_A_CUT = 2.0  # in log-likelihood: about what the best of many places gains by chance
_GRID = 24  # candidates at equal shares of the rows
_TAIL_SHARES = (1 / 1024, 1 / 256, 1 / 64)
_ZOOM = 4  # candidates on each side of a cut, when it is looked at more closely


class Family(NamedTuple):
    child: int
    parents: tuple[int, ...]


class Choice(NamedTuple):
    """A value whose rank is at a cut belongs to the bin above it."""

    cuts: Ints
    score: float  # of the families that the column is in


@allocating_kernel
def _interval_terms(counts: Floats) -> Floats:
    """Entry (i, j) is the sum over cells of n log n, for n the cell's count in rows i to j - 1 of `counts`."""
    blocks, cells = counts.shape
    sums = np.zeros((blocks + 1, blocks + 1))
    for first in range(blocks):
        totals = np.zeros(cells)
        terms = np.zeros(cells)
        running = 0.0
        for block in range(first, blocks):
            for cell in range(cells):
                if counts[block, cell] > 0:
                    totals[cell] += counts[block, cell]
                    term = totals[cell] * math.log(totals[cell])
                    running += term - terms[cell]
                    terms[cell] = term
            sums[first, block + 1] = running
    return sums


@allocating_kernel
def _best_partition(scores: Floats, most: int) -> tuple[Ints, float]:
    """The inner edges of the partition into at most `most` intervals with the highest sum of scores, and that sum."""
    last = len(scores) - 1
    best = np.full((most + 1, last + 1), -math.inf)
    before = np.zeros((most + 1, last + 1), np.int64)
    best[0, 0] = 0.0
    chosen = 1
    for count in range(1, most + 1):
        for stop in range(1, last + 1):
            for start in range(stop):
                # The margin makes ties fall the same way whatever the rounding.
                if best[count - 1, start] + scores[start, stop] > best[count, stop] + 1e-7:
                    best[count, stop] = best[count - 1, start] + scores[start, stop]
                    before[count, stop] = start
        if best[count, last] > best[chosen, last] + 1e-7:
            chosen = count
    edges = np.empty(chosen - 1, np.int64)
    stop = last
    for count in range(chosen, 1, -1):
        stop = before[count, stop]
        edges[count - 2] = stop
    return edges, best[chosen, last]


def families_of(arcs: Bools, variable: int) -> list[Family]:
    """Its own family, and those of its children."""
    children = np.flatnonzero(arcs[variable]).tolist()
    return [Family(child, parents_of(arcs, child)) for child in (variable, *children)]


def _n_log_n(counts: Floats) -> float:
    seen = counts[counts > 0]
    return float(seen @ np.log(seen))


class Cutter:
    """Weighted rows, and the present cuts of the columns that are open to choice.

    `ranks` is (V, rows), with -1 for a blank. An open column holds each value's rank, and any other its state. A family
    is scored on the rows in which it has no blank.
    """

    def __init__(self, ranks: Array, weights: Floats, cardinalities: Ints, open_columns: Sequence[int]) -> None:
        self.ranks = ranks
        self.weights = weights
        self.codes = ranks.copy()
        self.cardinalities = cardinalities.copy()
        self.penalty = max(math.log(weights.sum()), 1.0) / 2
        self.cuts: dict[int, Ints] = {}
        self._weight_below = {}  # for each open column, the weight of the rows under each rank, and then of all
        for column in open_columns:
            by_rank = np.bincount(ranks[column] + 1, weights, cardinalities[column] + 1)[1:]
            self._weight_below[column] = np.append(0, np.cumsum(by_rank))

    def cut(self, column: int, cuts: Ints) -> None:
        self.cuts[column] = cuts
        self.codes[column] = self._places(column, cuts)
        self.cardinalities[column] = len(cuts) + 1

    def _places(self, column: int, cuts: Ints) -> Ints:
        by_rank = np.searchsorted(cuts, np.arange(len(self._weight_below[column]) - 1), "right")
        return np.asarray(np.append(by_rank, -1)[self.ranks[column]])

    def equal_cuts(self, column: int, bins: int) -> Ints:
        return self._cuts_at(column, np.arange(1, bins) / bins)

    def shares_below(self, column: int, cuts: Ints) -> Floats:
        below = self._weight_below[column]
        return np.asarray(below[cuts] / below[-1])

    def _cuts_at(self, column: int, shares: Floats) -> Ints:
        """The distinct cuts that leave nearest to these shares of the rows below them."""
        below = self._weight_below[column]
        inner = np.flatnonzero((below > 0) & (below < below[-1]) & (np.diff(below, prepend=0) > 0))
        if not len(inner):
            return inner
        nearest = np.rint(np.interp(shares * below[-1], below[inner], np.arange(len(inner))))
        return np.asarray(inner[np.unique(nearest.astype(np.int64))])

    def grid(self, column: int) -> Ints:
        """Candidates at equal shares and in the tails, with the present cuts."""
        tails = np.array(_TAIL_SHARES)
        shares = np.concatenate([np.arange(1, _GRID) / _GRID, tails, 1 - tails])
        return np.union1d(self._cuts_at(column, shares), self.cuts[column])

    def best(self, column: int, families: Sequence[Family]) -> Choice:
        """The best cuts on the grid, each then moved to its best rank by ever finer grids around it."""
        candidates = self.grid(column)
        ranks = len(self._weight_below[column]) - 1
        choice = choose(candidates, [self.bin_scores(column, candidates, family) for family in families])
        edges = np.concatenate([[0], candidates, [ranks]])
        places = np.searchsorted(edges, choice.cuts)
        reach = int((edges[places + 1] - edges[places - 1]).max(initial=0)) // 2
        while reach > 1 and len(choice.cuts):
            reach = -(-reach // _ZOOM)
            around = choice.cuts[:, None] + reach * np.arange(-_ZOOM, _ZOOM + 1)
            candidates = np.unique(around[(around > 0) & (around < ranks)])
            choice = choose(candidates, [self.bin_scores(column, candidates, family) for family in families])
        return choice

    def bin_scores(self, column: int, candidates: Ints, family: Family) -> Floats:
        """Entry (i, j) is what a bin from edge i to edge j adds to the family's score. The edges are the candidates,
        with one more at each end."""
        blocks = self._places(column, candidates)
        others = [parent for parent in family.parents if parent != column]
        given, combinations = self._combinations(others)
        usable = (blocks >= 0) & (given >= 0) & (self.codes[family.child] >= 0)
        blocks = blocks[usable]
        given = given[usable]
        weights = self.weights[usable]
        rows_per_bin = float(self.cardinalities[others].prod(dtype=float))

        if family.child == column:
            counts = _tallied(blocks * combinations + given, weights, (len(candidates) + 1, combinations))
            apart = counts.sum(axis=1, keepdims=True)
            constant = self.penalty * rows_per_bin - _n_log_n(counts.sum(axis=0))
            parameters_per_bin = rows_per_bin
        else:
            states = int(self.cardinalities[family.child])
            cells = (blocks * combinations + given) * states + self.codes[family.child][usable]
            by_state = _tallied(cells, weights, (len(candidates) + 1, combinations, states))
            counts = by_state.reshape(len(by_state), -1)
            apart = by_state.sum(axis=2)
            constant = -_n_log_n(by_state.sum(axis=(0, 1)))
            parameters_per_bin = rows_per_bin * (states - 1)

        scores = _interval_terms(counts) - _interval_terms(apart) - self.penalty * parameters_per_bin
        scores[0] += constant + _n_log_n(weights.sum(keepdims=True))  # Every partition has one bin that starts here.
        return scores

    def _combinations(self, columns: Sequence[int]) -> tuple[Ints, int]:
        """A number for each row's states in these columns, or -1 if one is blank; and how many numbers there are."""
        numbers = np.zeros(len(self.weights), np.int64)
        blank = np.zeros(len(self.weights), bool)
        count = 1
        for column in columns:
            blank |= self.codes[column] < 0
            numbers = numbers * self.cardinalities[column] + np.maximum(self.codes[column], 0)
            count *= int(self.cardinalities[column])
            if count > len(numbers):
                distinct, numbers = np.unique(numbers, return_inverse=True)
                count = len(distinct)
        return np.where(blank, -1, numbers), count

    def counts(self, members: Sequence[int]) -> Floats:
        """A table with an axis for each of these columns, at the present cuts."""
        codes = self.codes[list(members)]
        usable = codes.min(axis=0) >= 0
        shape = tuple(self.cardinalities[list(members)].tolist())
        return _tallied(np.asarray(np.ravel_multi_index(tuple(codes[:, usable]), shape)), self.weights[usable], shape)

    def score(self, family: Family) -> float:
        """Of one family, at the present cuts."""
        given, combinations = self._combinations(family.parents)
        states = int(self.cardinalities[family.child])
        usable = (given >= 0) & (self.codes[family.child] >= 0)
        cells = given[usable] * states + self.codes[family.child][usable]
        counts = _tallied(cells, self.weights[usable], (combinations, states))
        together = _n_log_n(counts) + _n_log_n(counts.sum(keepdims=True))
        information = together - _n_log_n(counts.sum(axis=0)) - _n_log_n(counts.sum(axis=1))
        parameters = self.cardinalities[list(family.parents)].prod(dtype=float) * (states - 1)
        return float(information - self.penalty * parameters)

    def with_penalty(self, penalty: float) -> "Cutter":
        """A view of the same rows and cuts, with another price for each parameter."""
        view = copy.copy(self)
        view.penalty = penalty
        return view

    def subsampled(self, rng: np.random.Generator) -> "Cutter":
        """A copy with the cases that a bootstrap resample would reach, each once, and with cuts of its own."""
        other = copy.copy(self)
        cases = np.maximum(np.rint(self.weights), 1).astype(np.int64)
        other.weights = self.weights * rng.binomial(cases, 1 - 1 / math.e) / cases
        other.penalty = self.penalty * (1 - 1 / math.e)
        other.codes = self.codes.copy()
        other.cardinalities = self.cardinalities.copy()
        other.cuts = dict(self.cuts)
        return other


def _tallied(cells: Array, weights: Floats, shape: tuple[int, ...]) -> Floats:
    return np.bincount(cells, weights, math.prod(shape)).astype(np.float64).reshape(shape)


def choose(candidates: Ints, bin_scores: Sequence[Floats]) -> Choice:
    """The best cuts among the candidates, given each family's `bin_scores`."""
    edges, score = _best_partition(np.sum(bin_scores, axis=0) - _PRICE_OF_A_CUT, MOST_BINS)
    return Choice(candidates[edges - 1], float(score) + _PRICE_OF_A_CUT)
