"""Tests of conditional independence in a table that has numbers.

Each asks whether a variable's own kind of regression on the given set is improved by another variable, so it keeps its
level when that set is the variable's parents, which is all that PC needs.

- Among numbers alone, it is the t test of a partial correlation. Among categories alone, it is the G test.
- Otherwise each combination of the given categories is a stratum, with its own regression on the given numbers: linear
  for a number, with an F test; a softmax for a category, with Rao's score test. The strata's statistics add up.

Kalisch, M. and Buhlmann, P. (2007). Estimating high-dimensional directed acyclic graphs with the PC-algorithm. Journal
of Machine Learning Research 8, 613-636.
Tsagris, M., Borboudakis, G., Lagani, V. and Tsamardinos, I. (2018). Constraint-based causal discovery with mixed data.
International Journal of Data Science and Analytics 6, 19-30.
"""

import math

import numpy as np
from scipy.special import betainc, chdtrc

from sepset.core.arrays import Array, Floats, Ints
from sepset.engines.structure.numeric.gram import DETERMINED
from sepset.engines.structure.numeric.linear import ROWS_PER_TERM, SPARE_ROWS
from sepset.engines.structure.numeric.logit import fit_logit, information
from sepset.engines.structure.numeric.rows import MixedRows
from sepset.engines.structure.numeric.scores import MOST_COEFFICIENTS, MixedScorer
from sepset.engines.structure.pc import GTest

_CLOSE_ENOUGH = 1e-4  # to the greatest log-likelihood of a softmax
_MOST_STRATA = 512
_FEWEST_ERRORS = 20  # of a softmax. With fewer, the given numbers all but determine the state, and no test has power.


class MixedTest:
    """PC's `IndependenceTest` for numbers and categories. `scorer` gives the log-likelihood."""

    def __init__(self, scorer: MixedScorer) -> None:
        self._scorer = scorer
        self._rows = scorer.rows

    def dependences(self, variable: int) -> Floats:
        """(V,): the log-likelihood that each variable gains as the only parent of this one."""
        return self._scorer(variable, ()).gains

    def p_values(self, variable: int, given: tuple[int, ...], others: Ints) -> Floats:
        """Test `variable` against each of `others`, given a set that has none of them; 0 where no test can be made."""
        rows = self._rows
        numeric, discrete = rows.split(given)
        p_values = np.zeros(len(others))
        is_alike = np.zeros(len(others), bool)  # in kind, to the variable and to all that is given
        if rows.is_numeric[variable] and not discrete:
            is_alike = rows.is_numeric[others]
            p_values[is_alike] = self._partial_correlation_test(variable, given, others[is_alike])
        elif not rows.is_numeric[variable] and not numeric:
            is_alike = ~rows.is_numeric[others]
            places = rows.places
            given_places = tuple(places[discrete].tolist())
            counted = GTest(self._scorer.counter)
            p_values[is_alike] = counted.p_values(int(places[variable]), given_places, places[others[is_alike]])
        if not is_alike.all() and rows.combination_count(discrete) <= _MOST_STRATA:
            p_values[~is_alike] = _stratified_test(rows, variable, numeric, discrete, others[~is_alike].tolist())
        return p_values

    def _partial_correlation_test(self, variable: int, given: tuple[int, ...], others: Ints) -> Floats:
        """A variable that the set determines is independent of everything for a trivial reason, and is not tested."""
        gram = self._scorer.gram
        places = self._rows.places
        freedom = self._rows.total - len(given) - 2
        if freedom <= 0:
            return np.zeros(len(others))
        explained, variances = gram.explained(places[list(given)])
        own = places[variable]
        theirs = places[others]
        shared = gram.covariance[own, theirs] - explained[:, own] @ explained[:, theirs]
        unexplained = np.maximum(1 - shared**2 / (variances[own] * variances[theirs]), 0)
        p_values = betainc(freedom / 2, 0.5, unexplained)
        if given:
            p_values[np.minimum(variances[own], variances[theirs]) < DETERMINED] = 0
        return np.asarray(p_values)


def _stratified_test(
    rows: MixedRows, variable: int, numeric: list[int], discrete: list[int], others: list[int]
) -> Floats:
    other_numbers, other_categories = rows.split(others)
    widths = [1] * len(other_numbers) + (rows.cardinalities[other_categories] - 1).tolist()
    ends = np.cumsum(widths)
    statistics = np.zeros(len(others))
    freedom = np.zeros(len(others))
    for group in rows.groups(discrete):
        weights = rows.weights[group]
        if weights.sum() < ROWS_PER_TERM * (len(numeric) + 2) + SPARE_ROWS:
            continue
        design = rows.design([*numeric, *other_numbers], other_categories, group)
        stratum = _Stratum(design[: 1 + len(numeric)], weights)
        candidates = stratum.residual(design[1 + len(numeric) :])
        bases = [stratum.basis(candidates[end - width : end]) for end, width in zip(ends, widths, strict=True)]
        test = stratum.linear_tests if rows.is_numeric[variable] else stratum.score_tests
        own_statistics, own_freedom = test(rows.column(variable)[group], bases)
        statistics += own_statistics
        freedom += own_freedom

    # With nothing given, no freedom means that one of the two is constant.
    untested = 0.0 if numeric or discrete else 1.0
    p_values = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistics), untested)
    by_variable = dict(zip([*other_numbers, *other_categories], p_values.tolist(), strict=True))
    return np.array([by_variable[other] for other in others])


class _Stratum:
    """Some rows, and the terms that are given. A *basis* is (rank, rows), and orthonormal in the rows' shares."""

    def __init__(self, given: Floats, weights: Floats) -> None:
        self._weights = weights
        self._total = float(weights.sum())
        self._shares = weights / self._total
        self._given = self.basis(given)

    def basis(self, terms: Floats) -> Floats:
        """A basis of what these terms span."""
        moments = (terms * self._shares) @ terms.T
        if len(terms) == 1:
            return terms / math.sqrt(moments[0, 0]) if moments[0, 0] > DETERMINED else terms[:0]
        variances, directions = np.linalg.eigh(moments)
        varies = variances > DETERMINED
        return np.asarray((directions[:, varies] / np.sqrt(variances[varies])).T @ terms)

    def residual(self, terms: Floats) -> Floats:
        """What the given terms leave unexplained of these."""
        return np.asarray(terms - (terms @ (self._given * self._shares).T) @ self._given)

    def linear_tests(self, numbers: Array, bases: list[Floats]) -> tuple[Floats, Floats]:
        """For each basis, the likelihood ratio, which Bartlett's correction brings close to F; and its rank."""
        statistics, freedom = np.zeros((2, len(bases)))
        response = self.basis(self.residual(numbers[None])) * self._shares
        for i, basis in enumerate(bases):
            spare_rows = self._total - len(self._given) - len(basis)
            if len(response) and spare_rows >= SPARE_ROWS:
                unexplained = max(1 - float(((basis @ response[0]) ** 2).sum()), DETERMINED)
                statistics[i] = -(spare_rows + len(basis) / 2 - 1) * math.log(unexplained)
                freedom[i] = len(basis)
        return statistics, freedom

    def score_tests(self, codes: Array, bases: list[Floats]) -> tuple[Floats, Floats]:
        """For each basis, Rao's statistic U' I^-1 U for adding it to the softmax; and its degrees of freedom."""
        statistics, freedom = np.zeros((2, len(bases)))
        is_seen = np.bincount(codes, self._weights) > 0
        codes = np.maximum(is_seen.cumsum() - 1, 0)[codes]
        later_states = int(is_seen.sum()) - 1
        given = self._given
        if not later_states or later_states * len(given) > MOST_COEFFICIENTS:
            return statistics, freedom
        logit = fit_logit(given, codes, self._weights, np.zeros((later_states, len(given))), _CLOSE_ENOUGH)
        errors = logit.residuals
        if len(given) > 1 and np.abs(errors).sum() < _FEWEST_ERRORS:
            return statistics, freedom
        for i, basis in enumerate(bases):
            if len(basis) and later_states * len(basis) <= MOST_COEFFICIENTS:
                design = np.concatenate([given, basis])
                gradient = (errors @ design.T).ravel()
                statistics[i] = gradient @ np.linalg.solve(
                    information(design, logit.probabilities, self._weights), gradient
                )
                freedom[i] = later_states * len(basis)
        return statistics, freedom
