"""Where to cut numeric columns into bins, given a graph.

Within a bin, a number is taken to follow its column's own distribution. Finer bins then earn nothing in themselves,
and graphs over different bins can be compared by one score, which is BIC up to a constant:

    sum over families of  rows x I(child; parents) - penalty x free parameters

The part of it that depends on one column's cuts is a sum over that column's bins. So the best cuts among M candidates
come from dynamic programming, in O(M^2 x cells) after one count of the rows.

Cuts are made among the ranks of a column's values, so units do not matter. A value whose rank is at a cut belongs to
the bin above it. The candidates divide the ranks into *blocks*, and a bin is a run of blocks.

Friedman, N. and Goldszmidt, M. (1996). Discretizing continuous attributes while learning Bayesian networks.
Proceedings of the Thirteenth International Conference on Machine Learning, 157-165.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.structure.rules import parents_of

MOST_BINS = 16
_PRICE_OF_A_CUT = 2.0  # in log-likelihood: about what the best of many places gains by chance
_GRID = 24  # blocks with equal shares of the rows
_TAIL_SHARES = (1 / 1024, 1 / 256, 1 / 64)  # further candidates at each end, for thresholds that few rows pass
_ZOOM = 4  # candidates on each side of a cut, when it is looked at more closely
_TIE = 1e-7  # Scores closer than this are ties, so that they fall the same way whatever the rounding.
_SHARE_IN_A_RESAMPLE = 1 - 1 / math.e  # of the cases, which a bootstrap resample has at least once


class Family(NamedTuple):
    """A variable and its parents."""

    child: int
    parents: tuple[int, ...]


class ScoredCuts(NamedTuple):
    """A column's cuts, as rising ranks, and the score that they give to some of the families that it is in."""

    cuts: Ints
    score: float


def family_of(arcs: Bools, child: int) -> Family:
    """The family in which a variable is the child."""
    return Family(child, parents_of(arcs, child))


def families_of(arcs: Bools, variable: int) -> list[Family]:
    """All the families that a variable is in: its own first, and then those of its children."""
    children = np.flatnonzero(arcs[variable]).tolist()
    return [family_of(arcs, child) for child in (variable, *children)]


class Cutter:
    """Weighted rows, and the present cuts of the columns that are open to choice.

    `ranks` is (V, rows), with -1 for a blank. An open column holds each value's rank, and any other its state. `codes`
    is the same with each rank replaced by its bin. A family is scored on the rows in which it has no blank, and
    in which no experiment set its child. `is_set` is (V, rows) too, or None.
    """

    def __init__(
        self,
        ranks: Array,
        weights: Floats,
        cardinalities: Ints,
        open_columns: Sequence[int],
        is_set: Bools | None = None,
    ) -> None:
        self.is_set = is_set
        self.ranks = ranks
        self.weights = weights
        self.codes = ranks.copy()
        self.cardinalities = cardinalities.copy()
        self.penalty = max(math.log(weights.sum()), 1.0) / 2
        counts = np.arange(len(weights) + 1.0)
        self._terms = counts * np.log(np.maximum(counts, 1))  # n log n, for the usual counts
        self.cuts: dict[int, Ints] = {}
        self._weight_below = {}  # for each open column, the weight of the rows under each rank, and then of all
        for column in open_columns:
            by_rank = np.bincount(ranks[column] + 1, weights, cardinalities[column] + 1)[1:]
            self._weight_below[column] = np.append(0, np.cumsum(by_rank))

    def with_penalty(self, penalty: float) -> Self:
        """A view of the same rows and cuts, with another price for each parameter."""
        view = copy.copy(self)
        view.penalty = penalty
        return view

    def subsampled(self, rng: np.random.Generator) -> Self:
        """A copy with the cases that a bootstrap resample would reach, each once. Its cuts change apart from these.

        A true resample repeats cases, and a search for cuts takes each repeat for fresh evidence. Here a real
        dependence gains in proportion to the cases kept, so the penalty shrinks alike.
        """
        cases = np.maximum(np.rint(self.weights), 1).astype(np.int64)
        other = self.with_penalty(self.penalty * _SHARE_IN_A_RESAMPLE)
        other.weights = self.weights * rng.binomial(cases, _SHARE_IN_A_RESAMPLE) / cases
        other.codes = self.codes.copy()
        other.cardinalities = self.cardinalities.copy()
        other.cuts = dict(self.cuts)
        return other

    # Setting and proposing cuts.

    def cut(self, column: int, cuts: Ints) -> None:
        """Make these the column's present cuts."""
        self.cuts[column] = cuts
        self.codes[column] = self._bin_of_each_row(column, cuts)
        self.cardinalities[column] = len(cuts) + 1

    def equal_cuts(self, column: int, bins: int) -> Ints:
        """The cuts for bins of about equal weight. Ties among the values may leave fewer."""
        return self._cuts_at(column, np.arange(1, bins) / bins)

    def shares_below(self, column: int, cuts: Ints) -> Floats:
        """The share of the column's weight that lies under each cut."""
        below = self._weight_below[column]
        return np.asarray(below[cuts] / below[-1])

    def grid(self, column: int) -> Ints:
        """Candidates at equal shares and in the tails, with the present cuts."""
        tails = np.array(_TAIL_SHARES)
        shares = np.concatenate([np.arange(1, _GRID) / _GRID, tails, 1 - tails])
        return np.union1d(self._cuts_at(column, shares), self.cuts[column])

    def best(self, column: int, families: Sequence[Family]) -> ScoredCuts:
        """The best cuts on the grid for these families, each then moved to its best rank by ever finer grids."""

        def best_among(candidates: Ints) -> ScoredCuts:
            return choose(candidates, [self.bin_scores(column, candidates, family) for family in families])

        grid = self.grid(column)
        choice = best_among(grid)

        ranks = len(self._weight_below[column]) - 1
        boundaries = np.concatenate([[0], grid, [ranks]])
        places = np.searchsorted(boundaries, choice.cuts)
        spacing = int((boundaries[places + 1] - boundaries[places - 1]).max(initial=0)) // 2
        while spacing > 1 and len(choice.cuts):
            spacing = math.ceil(spacing / _ZOOM)
            around = choice.cuts[:, None] + spacing * np.arange(-_ZOOM, _ZOOM + 1)
            choice = best_among(np.unique(around[(around > 0) & (around < ranks)]))
        return choice

    def _bin_of_each_row(self, column: int, cuts: Ints) -> Ints:
        ranks = len(self._weight_below[column]) - 1
        bounds = np.concatenate([[0], cuts, [ranks + 1]])
        bin_of_rank = np.arange(len(cuts) + 1).repeat(bounds[1:] - bounds[:-1])
        bin_of_rank[-1] = -1  # A blank's -1 reads this entry, which is past the ranks.
        return np.asarray(bin_of_rank.take(self.ranks[column]))

    def _cuts_at(self, column: int, shares: Floats) -> Ints:
        """The distinct cuts that leave nearest to these shares of the rows below them."""
        below = self._weight_below[column]
        has_rows_on_both_sides = (below > 0) & (below < below[-1])
        follows_a_row = np.diff(below, prepend=0) > 0
        possible = np.flatnonzero(has_rows_on_both_sides & follows_a_row)
        if not len(possible):
            return possible
        nearest = np.rint(np.interp(shares * below[-1], below[possible], np.arange(len(possible))))
        return np.asarray(possible[np.unique(nearest.astype(np.int64))])

    # Counts and scores.

    def counts(self, members: Sequence[int]) -> Floats:
        """A table with an axis for each of the members of a family, whose child is last, at the present cuts."""
        codes = self.codes[list(members)]
        usable = codes.min(axis=0) >= 0
        if self.is_set is not None:
            usable &= ~self.is_set[members[-1]]
        shape = tuple(self.cardinalities[list(members)].tolist())
        cells = np.asarray(np.ravel_multi_index(tuple(codes[:, usable]), shape))
        return _tabulate(cells, self.weights[usable], shape)

    def score(self, family: Family) -> float:
        """The score of one family, at the present cuts."""
        given, combinations = self._combinations(family.parents)
        states = int(self.cardinalities[family.child])
        usable = (given >= 0) & self._shows(family.child)
        cells = given[usable] * states + self.codes[family.child][usable]
        counts = _tabulate(cells, self.weights[usable], (combinations, states))

        together = _n_log_n(counts) + _n_log_n(counts.sum(keepdims=True))
        information = together - _n_log_n(counts.sum(axis=0)) - _n_log_n(counts.sum(axis=1))
        parameters = self.cardinalities[list(family.parents)].prod(dtype=float) * (states - 1)
        return float(information - self.penalty * parameters)

    def bin_scores(self, column: int, candidates: Ints, family: Family) -> Floats:
        """A matrix whose entry (i, j) is what a bin of the blocks from i to j - 1 adds to the family's score.

        With S the sum of n log n over the cells of a table of counts,

            rows x I(child; parents) = S(child, parents) - S(child) - S(parents) + S()

        The two terms that involve the column are sums over its bins, and the other two are constant.
        """
        blocks = self._bin_of_each_row(column, candidates)
        other_parents = [parent for parent in family.parents if parent != column]
        given, combinations = self._combinations(other_parents)
        usable = (blocks >= 0) & (given >= 0) & self._shows(family.child)
        cells = blocks[usable] * combinations + given[usable]
        weights = self.weights[usable]
        table_rows = float(self.cardinalities[other_parents].prod(dtype=float))

        if family.child == column:
            joint = _tabulate(cells, weights, (len(candidates) + 1, combinations))
            marginal = joint.sum(axis=1, keepdims=True)
            parameters_per_bin = table_rows
            # One state of the child is not free, so one bin's penalty is given back.
            constant = self.penalty * table_rows - _n_log_n(joint.sum(axis=0))
        else:
            states = int(self.cardinalities[family.child])
            cells = cells * states + self.codes[family.child][usable]
            by_state = _tabulate(cells, weights, (len(candidates) + 1, combinations, states))
            joint = by_state.reshape(len(by_state), -1)
            marginal = by_state.sum(axis=2)
            parameters_per_bin = table_rows * (states - 1)
            constant = -_n_log_n(by_state.sum(axis=(0, 1)))

        scores = _interval_terms(joint, self._terms) - _interval_terms(marginal, self._terms)
        scores -= self.penalty * parameters_per_bin
        scores[0] += constant + _n_log_n(weights.sum(keepdims=True))  # Every partition has one bin that starts here.
        return scores

    def _shows(self, child: int) -> Bools:
        """The rows that have a value which the child took of itself."""
        has_value = self.codes[child] >= 0
        return np.asarray(has_value if self.is_set is None else has_value & ~self.is_set[child])

    def _combinations(self, columns: Sequence[int]) -> tuple[Ints, int]:
        """A number for each row's states in these columns, or -1 if one is blank; and how many numbers there are."""
        numbers = np.zeros(len(self.weights), np.int64)
        has_blank = np.zeros(len(self.weights), bool)
        count = 1
        for column in columns:
            has_blank |= self.codes[column] < 0
            numbers = numbers * self.cardinalities[column] + np.maximum(self.codes[column], 0)
            count *= int(self.cardinalities[column])
            if count > len(numbers):  # Most combinations never occur, so only those that do are numbered.
                distinct, numbers = np.unique(numbers, return_inverse=True)
                count = len(distinct)
        return np.where(has_blank, -1, numbers), count


def choose(candidates: Ints, bin_scores: Sequence[Floats]) -> ScoredCuts:
    """The best cuts among the candidates, given each family's `bin_scores`."""
    # Each bin pays for one cut, and the first is paid back.
    boundaries, score = _best_partition(np.sum(bin_scores, axis=0) - _PRICE_OF_A_CUT, MOST_BINS)
    return ScoredCuts(candidates[boundaries - 1], float(score) + _PRICE_OF_A_CUT)


def _tabulate(cells: Array, weights: Floats, shape: tuple[int, ...]) -> Floats:
    """A table of counts, from each row's flat index in it."""
    return np.bincount(cells, weights, math.prod(shape)).astype(np.float64).reshape(shape)


def _n_log_n(counts: Floats) -> float:
    seen = counts[counts > 0]
    return float(seen @ np.log(seen))


@allocating_kernel
def _interval_terms(counts: Floats, tabulated: Floats) -> Floats:
    """For (blocks, cells) counts: entry (i, j) is the sum of n log n, for n a cell's count in blocks i to j - 1."""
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
                    total = totals[cell]
                    if total < len(tabulated) and total == math.floor(total):
                        term = tabulated[int(total)]
                    else:
                        term = total * math.log(total)
                    running += term - terms[cell]
                    terms[cell] = term
            sums[first, block + 1] = running
    return sums


@allocating_kernel
def _best_partition(scores: Floats, most_bins: int) -> tuple[Ints, float]:
    """The inner boundaries of the partition with the highest sum of scores[start, stop], and that sum.

    best[count, stop] is the highest sum for `count` bins that cover the blocks before `stop`.
    """
    blocks = len(scores) - 1
    best = np.full((most_bins + 1, blocks + 1), -math.inf)
    last_start = np.zeros((most_bins + 1, blocks + 1), np.int64)
    best[0, 0] = 0.0
    best_count = 1
    for count in range(1, most_bins + 1):
        for stop in range(1, blocks + 1):
            for start in range(stop):
                total = best[count - 1, start] + scores[start, stop]
                if total > best[count, stop] + _TIE:
                    best[count, stop] = total
                    last_start[count, stop] = start
        if best[count, blocks] > best[best_count, blocks] + _TIE:
            best_count = count

    boundaries = np.empty(best_count - 1, np.int64)
    stop = blocks
    for count in range(best_count, 1, -1):
        stop = last_start[count, stop]
        boundaries[count - 2] = stop
    return boundaries, best[best_count, blocks]
