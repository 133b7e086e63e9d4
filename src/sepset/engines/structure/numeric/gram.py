"""The covariance matrix of all the columns, from which a linear family is scored with no pass over the rows.

Its *terms* are the numbers, and an indicator for each state but the first of each discrete variable. With L the
Cholesky factor of the block of some terms T, and W = L^-1 C[T, :], the covariance of all terms given T is C - W'W. So
one factorisation gives the residual variance after adding any parent, and L^-1 gives that after dropping any.

`LEAST_VARIANCE` is added to the diagonal, as if every column were measured with that much noise. The matrix is then
positive definite whatever the data, so an exact relation has a finite score, and equivalent graphs still tie.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE, ROWS_PER_TERM, SPARE_ROWS
from sepset.engines.structure.numeric.rows import MixedRows

DETERMINED = 100 * LEAST_VARIANCE  # A variable that varies less, given some parents, is no use beside them.

_LOG_2_PI_E = math.log(2 * math.pi) + 1
_CELLS_AT_ONCE = 1 << 18  # of the design
_FEWEST_ROWS_AT_ONCE = 1024
_NO_VARIABLE = -1
_ROUNDING = 4e-15  # in a residual variance


class LinearChanges(NamedTuple):
    """What a linear regression of a child's terms says of its family.

    The *log spread* of a variable is the log determinant of the covariance of its terms, given those of the parents.
    """

    log_spreads: Floats  # (V,)
    gains: Floats  # (V,): in the log-likelihood, as each variable comes or goes


class Gram:
    """The covariance of a table's terms. Cost: O(rows x terms^2), once."""

    def __init__(self, rows: MixedRows) -> None:
        self.widths = np.where(rows.is_numeric, 1, rows.cardinalities - 1)  # the terms of each variable
        order = np.concatenate([rows.numeric, rows.discrete])
        self._firsts = np.empty_like(order)
        self._firsts[order] = self.widths[order].cumsum() - self.widths[order]
        self.means, self.covariance = _moments(rows)
        self.total = rows.total
        self.widest = int(self.widths.max(initial=0))
        self._block = np.empty((self.widest, self.widest))
        self._terms = [range(first, first + width) for first, width in zip(self._firsts, self.widths, strict=True)]

    def terms(self, variables: Sequence[int]) -> Ints:
        """The rows of the covariance that belong to these variables."""
        return np.array([term for v in variables for term in self._terms[v]], np.int64)

    def changes(self, child: int, parents: Sequence[int]) -> LinearChanges:
        """For a child of either kind. Cost: O(terms x parents x the family's terms^2)."""
        family = [*parents, child]
        terms = sum(len(self._terms[v]) for v in family)
        work = np.empty((terms + 1, len(self.covariance)))
        scratch = (np.empty(terms, np.int64), work, self._block)
        found = LinearChanges(np.empty(len(self.widths)), np.empty(len(self.widths)))
        _find_changes(self.covariance, self._firsts, self.widths, np.array(family), self.total, *scratch, *found)
        return found

    def explained(self, terms: Ints) -> tuple[Floats, Floats]:
        """W for these terms, and the variance of every term given them."""
        work = np.empty((len(terms) + 1, len(self.covariance)))
        _factorise(self.covariance, terms, work)
        return work[:-1], work[-1]

    @cached_property
    def noise(self) -> float:
        """How far rounding may move a score: the less of a variance is left, the fewer of its digits are."""
        precisions = np.linalg.inv(self.covariance).diagonal()
        return float(self.total * _ROUNDING * precisions[self.covariance.diagonal() > DETERMINED].max(initial=1.0))


def _moments(rows: MixedRows) -> tuple[Floats, Floats]:
    is_weighted = rows.weights.min() < rows.weights.max()
    if not len(rows.discrete) and not is_weighted:
        means = np.zeros(len(rows.numeric))
        covariance = rows.numbers @ rows.numbers.T / len(rows.weights)
    else:
        size = len(rows.numeric) + int((rows.cardinalities[rows.discrete] - 1).sum())
        moments = np.zeros((size + 1, size + 1))
        rows_at_once = max(_CELLS_AT_ONCE // (size + 1), _FEWEST_ROWS_AT_ONCE)
        for first in range(0, len(rows.weights), rows_at_once):
            part = slice(first, first + rows_at_once)
            design = rows.design(rows.numeric.tolist(), rows.discrete.tolist(), part)
            design *= np.sqrt(rows.weights[part] / rows.total)
            moments += design @ design.T
        means = moments[0, 1:]
        covariance = moments[1:, 1:] - np.outer(means, means)
    covariance[np.diag_indices_from(covariance)] += LEAST_VARIANCE
    return means, covariance


def gaussian_log_likelihood(total: float, log_variance: float) -> float:
    """Of rows with this total weight, whose residuals have this variance."""
    return -total * (_LOG_2_PI_E + log_variance) / 2


@interpretable(lambda covariance, terms, work: len(covariance) * (len(terms) + 1) ** 2)
@kernel
def _factorise(covariance: Floats, terms: Ints, work: Floats) -> None:
    """Write W in the first rows of `work`, and in the next row the variance of every term given `terms`."""
    size = len(covariance)
    variances = work[len(terms)]
    for z in range(size):
        variances[z] = covariance[z, z]
    for i in range(len(terms)):
        row = work[i]
        _partial_covariances(covariance, work, i, terms[i], row)
        scale = 1 / math.sqrt(variances[terms[i]])
        for z in range(size):
            row[z] *= scale
            variances[z] = max(variances[z] - row[z] * row[z], LEAST_VARIANCE)


@inline
def _partial_covariances(covariance: Floats, work: Floats, given: int, term: int, result: Floats) -> None:
    """Write the covariance of one term with each, given the terms of the first rows of W."""
    for z in range(len(covariance)):
        result[z] = covariance[term, z]
    for j in range(given):
        loading = work[j, term]
        for z in range(len(covariance)):
            result[z] -= loading * work[j, z]


@interpretable(lambda covariance, firsts, widths, family, total, terms, work, *_: len(family) * len(work) * work.size)
@kernel
def _find_changes(
    covariance: Floats,
    firsts: Ints,
    widths: Ints,
    family: Ints,
    total: float,
    terms: Ints,
    work: Floats,
    block: Floats,
    log_spreads: Floats,
    gains: Floats,
) -> None:
    """Write the fields of `LinearChanges`. A variable tells as much of the child as the child does of it."""
    child = family[-1]
    given = _factorise_without(covariance, firsts, widths, family, child, terms, work)
    for v in range(len(widths)):
        log_spreads[v] = _log_spread(covariance, work, given, firsts[v], widths[v], block)
    given = _factorise_without(covariance, firsts, widths, family, _NO_VARIABLE, terms, work)
    for v in range(len(widths)):
        gains[v] = (log_spreads[v] - _log_spread(covariance, work, given, firsts[v], widths[v], block)) * total / 2
    for parent in family[:-1]:
        given = _factorise_without(covariance, firsts, widths, family[:-1], parent, terms, work)
        wider = _log_spread(covariance, work, given, firsts[child], widths[child], block)
        gains[parent] = (log_spreads[child] - wider) * total / 2


@subroutine
def _factorise_without(
    covariance: Floats, firsts: Ints, widths: Ints, variables: Ints, left_out: int, terms: Ints, work: Floats
) -> int:
    """`_factorise` for the terms of all but one of some variables. Return how many they are."""
    count = 0
    for v in variables:
        if v != left_out:
            for term in range(firsts[v], firsts[v] + widths[v]):
                terms[count] = term
                count += 1
    _factorise(covariance, terms[:count], work)
    return count


@subroutine
def _log_spread(covariance: Floats, work: Floats, given: int, first: int, width: int, block: Floats) -> float:
    """That of so many terms from `first` on, given those of the first rows of W. It goes on with their elimination."""
    log_spread = 0.0
    for i in range(width):
        row = block[i, i:width]
        start = first + i
        for z in range(len(row)):
            row[z] = covariance[start, start + z]
        for j in range(given):
            _take_out(work[j, start : first + width], row)
        for j in range(i):
            _take_out(block[j, i:width], row)
        variance = max(row[0], LEAST_VARIANCE)
        log_spread += math.log(variance)
        scale = 1 / math.sqrt(variance)
        for z in range(len(row)):
            row[z] *= scale
    return log_spread


@inline
def _take_out(loadings: Floats, covariances: Floats) -> None:
    """From the covariances of one term with itself and some later ones, take what a row of W explains."""
    own = loadings[0]
    for z in range(len(covariances)):
        covariances[z] -= own * loadings[z]


@interpretable(lambda covariance, family, *_: len(covariance) * (len(family) + 2) ** 2)
@kernel
def find_gaussian_gains(
    covariance: Floats, family: Ints, total: float, penalty: float, work: Floats, gains: Floats
) -> None:
    """For a table of numbers alone, write a family's gains and then its score, as `find_gains` does for a discrete one.

    `work` is (parents + 2, V) or taller. Cost: O(V x parents^2).
    """
    count = len(family) - 1
    child = family[count]
    _factorise(covariance, family[:count], work)
    variances = work[count]
    variance = variances[child]
    shared = work[count + 1]
    _partial_covariances(covariance, work, count, child, shared)

    is_fed = total >= ROWS_PER_TERM * (count + 2) + SPARE_ROWS
    for z in range(len(covariance)):
        gains[z] = -math.inf
        if is_fed and variances[z] > DETERMINED:
            remaining = max(variance - shared[z] * shared[z] / variances[z], LEAST_VARIANCE)
            gains[z] = total * math.log(variance / remaining) / 2 - penalty

    # With u a column of L^-1, that parent's slope is u . W[:, child], and dropping it adds slope^2 / (u . u).
    inverse = shared
    for i in range(count):
        slope = 0.0
        precision = 0.0
        for j in range(i, count):
            remainder = 1.0 if j == i else 0.0
            for k in range(i, j):
                remainder -= work[k, family[j]] * inverse[k]
            inverse[j] = remainder / work[j, family[j]]
            slope += inverse[j] * work[j, child]
            precision += inverse[j] * inverse[j]
        gains[family[i]] = penalty - total * math.log1p(slope * slope / precision / variance) / 2

    gains[child] = -math.inf
    gains[-1] = -total * (_LOG_2_PI_E + math.log(variance)) / 2 - penalty * (count + 2)
