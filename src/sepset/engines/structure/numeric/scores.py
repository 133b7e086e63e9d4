"""The BIC of a family in a table that has numbers, in standard units, and of those that differ from it by one parent.

A numeric child takes the better of its two forms, and a discrete child of discrete parents is counted. Those gains are
exact. A softmax takes several passes over the rows, so one is fitted only when a search moves to it. Until then a gain
that involves one is *estimated* from the Gram matrix, as that of a linear regression of the child's indicators.

A softmax pays for one parameter more than it has. The edge turned round often fits as well, and keeps inference exact.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.engines.structure.numeric.discriminant import discriminant
from sepset.engines.structure.numeric.gram import DETERMINED, Gram, LinearChanges, gaussian_log_likelihood
from sepset.engines.structure.numeric.linear import ROWS_PER_TERM, SPARE_ROWS
from sepset.engines.structure.numeric.logit import fit_logit
from sepset.engines.structure.numeric.rows import MixedRows
from sepset.engines.structure.numeric.separate import SeparateScorer
from sepset.engines.structure.numeric.softmax import MOST_SOFTMAXES, separate_logits
from sepset.engines.structure.scores import MOST_COUNTS, Criterion, FamilyScorer

MOST_COEFFICIENTS = 200  # of a softmax that a search proposes

_CLOSE_ENOUGH = 1e-2  # to the greatest log-likelihood of a softmax
_DECIMALS = 4  # of a gain that a tree is chosen by
_STEPS_OF_A_CELL = 16

_Family = tuple[int, tuple[int, ...]]  # a child, and its parents in rising order


class MixedScores(NamedTuple):
    """A family's score, and what comes of adding each variable to its parents, or of dropping one that is there."""

    score: float
    gains: Floats  # (V,); -inf where that may not be done


class MixedScorer:
    """Scores the families of some rows, at `penalty` for each free parameter."""

    def __init__(self, rows: MixedRows, penalty: float) -> None:
        self.rows = rows
        self.penalty = float(penalty)
        self.gram = Gram(rows)
        self._widths = self.gram.widths.astype(float)
        # A number whose log spread is less is no use as a further parent.
        self._least_spreads = np.where(rows.is_numeric, math.log(DETERMINED), -math.inf)
        self._softmax_scores: dict[_Family, float] = {}
        self._additive_scores: dict[_Family, float] = {}
        self._fitted_around: dict[_Family, dict[int, float]] = {}  # the scores of softmaxes one parent away

    @cached_property
    def counter(self) -> FamilyScorer:
        """The scorer of the discrete variables alone, which it knows by their places."""
        patterns, _ = self.rows.patterns
        codes = np.ascontiguousarray(patterns.codes.T)
        return FamilyScorer(codes, patterns.weights, patterns.cardinalities, Criterion(self.penalty))

    @cached_property
    def _separate(self) -> SeparateScorer:
        return SeparateScorer(self.rows, self.penalty)

    def __call__(self, child: int, parents: tuple[int, ...]) -> MixedScores:
        """For `parents` in rising order."""
        changes = self.gram.changes(child, parents)
        if self.rows.is_numeric[child]:
            score, around = self._linear(child, parents, changes)
        else:
            score, around = self._discrete(child, parents, changes)
        is_useless = changes.log_spreads < self._least_spreads
        for parent in parents:
            is_useless[parent] = False
        around[is_useless] = -math.inf
        around[child] = -math.inf
        return MixedScores(score, around - score)

    def steps_of_a_family(self) -> int:
        """About how many turns of a kernel's loop it takes to score one. Only a mixed table's rows are passed over."""
        passed_rows = len(self.rows.weights) if len(self.rows.discrete) else 1
        return _STEPS_OF_A_CELL * len(self.rows.cardinalities) * passed_rows

    def pairwise_gains(self, members: Sequence[int], shared: tuple[int, ...]) -> Floats:
        """What each pair of `members` gains by an edge, given `shared`. A mixed pair's child is its number."""
        rows = self.rows
        gains = np.zeros((len(members), len(members)))
        for i, child in enumerate(members):
            gains[i] = self(child, shared).gains[members]
        gains = gains.clip(0)
        is_numeric = rows.is_numeric[members]
        gains = np.where(~is_numeric[:, None] & is_numeric, gains.T, gains)
        # Columns that are copies must tie exactly, or rounding would choose the tree, and so would their units.
        of_a_copy = -rows.total * math.log(DETERMINED) / 2
        return np.asarray(np.minimum((gains + gains.T) / 2, of_a_copy).round(_DECIMALS))

    def redundant(self, parents: Sequence[int], kept: Sequence[int]) -> list[int]:
        """Numeric parents, not among `kept`, without which the others are not collinear and span as much."""
        numeric, discrete = self.rows.split([parent for parent in parents if parent not in kept])
        useful = [*kept, *discrete]
        for parent in numeric:
            if self.gram.changes(parent, sorted(useful)).log_spreads[parent] >= math.log(DETERMINED):
                useful.append(parent)
        return [parent for parent in numeric if parent not in useful]

    def _terms_around(self, parents: tuple[int, ...]) -> tuple[float, Floats]:
        """The terms of a family's shifted form, with its intercept, and (V,) those as each variable comes or goes."""
        changes = self._widths.copy()
        terms = 1.0
        for parent in parents:
            width = changes.item(parent)
            terms += width
            changes[parent] = -width
        return terms, terms + changes

    def _linear(self, child: int, parents: tuple[int, ...], changes: LinearChanges) -> tuple[float, Floats]:
        """The score of a numeric child, and the scores around it."""
        total = self.rows.total
        log_likelihood = gaussian_log_likelihood(total, changes.log_spreads.item(child))
        terms, terms_around = self._terms_around(parents)
        score = log_likelihood - self.penalty * (terms + 1)
        around = changes.gains - self.penalty * terms_around + (log_likelihood - self.penalty)
        if len(self.rows.discrete):
            separate_score, separate_around = self._separate(child, parents)
            score = max(score, separate_score)
            around = np.maximum(around, separate_around)
        if total < ROWS_PER_TERM * (terms + self.gram.widest) + SPARE_ROWS:
            around[(terms_around > terms) & (total < ROWS_PER_TERM * terms_around + SPARE_ROWS)] = -math.inf
        return score, around

    def _discrete(self, child: int, parents: tuple[int, ...], changes: LinearChanges) -> tuple[float, Floats]:
        """The score of a discrete child, and the scores around it, some of them estimated."""
        rows = self.rows
        numeric, discrete = rows.split(parents)
        table_score, table_gains = self._table(child, discrete)
        score = self._softmax(child, parents, table_score) if numeric else table_score

        later_states = self._widths.item(child)
        terms, terms_around = self._terms_around(parents)
        linear_gains = np.minimum(changes.gains, -score)  # No likelihood is over 1.
        around = score + linear_gains - self.penalty * later_states * (terms_around - terms)
        if numeric:
            # Discrete parents are priced as in a table; see `_softmax`.
            ratios = rows.cardinalities[rows.discrete].astype(float)
            for place in rows.places_of(discrete):
                ratios[place] = 1 / ratios[place]
            prices = self.penalty * later_states * float(rows.combination_count(discrete)) * (ratios - 1)
            estimates = score + linear_gains[rows.discrete] - prices
            around[rows.discrete] = np.where(table_gains > -math.inf, estimates, -math.inf)
        else:
            around -= self.penalty
        most_coefficients = min(MOST_COEFFICIENTS, (rows.total - SPARE_ROWS) / ROWS_PER_TERM)
        if later_states * (terms + self.gram.widest) > most_coefficients:
            around[(later_states * terms_around > most_coefficients) & (terms_around > terms)] = -math.inf

        if not numeric:
            around[rows.discrete] = score + table_gains
        elif len(numeric) == 1:
            around[numeric[0]] = table_score
        for variable, fitted in self._fitted_around.get((child, parents), {}).items():
            around[variable] = fitted
        return score, around

    def _table(self, child: int, discrete: list[int]) -> tuple[float, Floats]:
        """The score of a table, and the gains of the discrete variables; all -inf if it is too large to count."""
        if discrete and self.rows.combination_count([*discrete, child]) > MOST_COUNTS:
            return -math.inf, np.full(len(self.rows.discrete), -math.inf)
        own_place, *places = self.rows.places_of([child, *discrete])
        scores = self.counter(own_place, tuple(places))
        return scores.score, scores.gains

    def _softmax(self, child: int, parents: tuple[int, ...], table_score: float) -> float:
        """Fit a softmax, and return its score.

        Its discrete parents may do better as shifts than in a table. That is no merit of its numeric parents, and
        would earn any number an edge, so it is taken off. Only where they do worse is the separate form tried.
        """
        if (child, parents) in self._softmax_scores:
            return self._softmax_scores[child, parents]
        rows = self.rows
        numeric, discrete = rows.split(parents)
        design = rows.design(numeric, discrete)
        start = discriminant(self.gram, child, [*numeric, *discrete])
        pooled = fit_logit(design, rows.column(child), rows.weights, start, _CLOSE_ENOUGH)
        score = pooled.log_likelihood - self.penalty * pooled.coefficients.size

        advantage = self._advantage_of_shifts(child, discrete, table_score)
        if advantage > 0:
            score -= advantage
        elif advantage < 0 and rows.combination_count(discrete) <= MOST_SOFTMAXES:
            own_terms = design[: 1 + len(numeric)]
            coefficients, log_likelihood = separate_logits(rows, child, discrete, own_terms, pooled, _CLOSE_ENOUGH)
            score = max(score, log_likelihood - self.penalty * coefficients.size)
        score -= self.penalty

        self._softmax_scores[child, parents] = score
        for parent in parents:
            smaller = (child, without(parents, parent))
            self._fitted_around.setdefault(smaller, {})[parent] = score
            if smaller in self._softmax_scores:
                self._fitted_around.setdefault((child, parents), {})[parent] = self._softmax_scores[smaller]
        return score

    def _advantage_of_shifts(self, child: int, discrete: list[int], table_score: float) -> float:
        """How much better discrete parents alone score as the shifts of a softmax than in a table."""
        if len(discrete) < 2 or table_score == -math.inf:
            return 0.0
        family = (child, tuple(discrete))
        if family not in self._additive_scores:
            patterns, _ = self.rows.patterns
            *places, own_place = self.rows.places_of([*discrete, child])
            cells = patterns.combinations([*places, own_place])
            counts = np.bincount(cells, patterns.weights).astype(float)
            examples = np.zeros(len(counts), np.int64)  # a pattern of each cell
            examples[cells] = np.arange(len(cells))
            examples = examples[counts > 0]
            design = patterns.design([], places, examples)
            codes = patterns.column(own_place)[examples]
            logit = fit_logit(
                design, codes, counts[counts > 0], discriminant(self.gram, child, discrete), _CLOSE_ENOUGH
            )
            self._additive_scores[family] = logit.log_likelihood - self.penalty * logit.coefficients.size
        return self._additive_scores[family] - table_score


def without(parents: tuple[int, ...], dropped: int) -> tuple[int, ...]:
    """The other parents."""
    return tuple(parent for parent in parents if parent != dropped)
