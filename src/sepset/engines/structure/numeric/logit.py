"""Multinomial logistic regression on a design, by Newton's method.

A search fits hundreds of small ones, so the whole iteration is compiled, with the rows across the lanes. A wide
Gaussian prior on the coefficients keeps them finite where a term separates the states, or a state is never seen.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Array, Floats, aligned
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import LANES, lane_sum, load_run, maximum, spread, store_run, where
from sepset.engines.structure.numeric.rows import padded

PRIOR_PRECISION = 1e-3  # of each coefficient: a standard deviation of about 30, in log odds for a standard unit
EXACT = 1e-12  # the rise in log-likelihood that a further step promises, at which a fit stops

_MOST_STEPS = 100
_MOST_HALVINGS = 30
_ROUNDING = 1e-13  # of a log-likelihood
_ROWS_AT_ONCE = 512  # whose terms stay in cache while all their products are summed


class Logit(NamedTuple):
    """A multinomial logistic regression on a design."""

    coefficients: Floats  # (states - 1, terms): the log odds of each later state against the first
    probabilities: Floats  # (states - 1, rows): of the later states
    residuals: Floats  # (states - 1, rows): the weight that each row gives each of them, less what is expected
    log_likelihood: float


class LogitCases(NamedTuple):
    """The rows of a regression, and after them some of no weight, which make up a multiple of `LANES`."""

    design: Floats  # (terms, rows)
    states: Floats
    weights: Floats
    height: int  # the real rows

    @classmethod
    def of(cls, design: Floats, codes: Array, weights: Floats) -> Self:
        """From a (terms, rows) design, and the state and the weight of each row."""
        cells = _stacked(design, codes[None], weights)
        return cls(cells[:-2], cells[-2], cells[-1], len(weights))

    def at(self, coefficients: Floats) -> Logit:
        """The regression with these coefficients."""
        outputs = np.empty((2, len(coefficients), len(self.weights)))
        flat = coefficients.flatten()
        log_likelihood = _evaluate(self.design, self.states, self.weights, flat, outputs[0], outputs[1])
        return self._logit(coefficients, outputs, log_likelihood)

    def fit(self, start: Floats, tolerance: float) -> Logit:
        """The best regression, from the coefficients `start`."""
        outputs = np.empty((2, len(start), len(self.weights)))
        flat = start.flatten()
        scratch = (np.empty((3, start.size)), np.empty((start.size, start.size)), np.empty(_ROWS_AT_ONCE))
        cases = (self.design, self.states, self.weights)
        log_likelihood = _maximise(*cases, flat, outputs[0], outputs[1], tolerance, *scratch)
        return self._logit(flat.reshape(start.shape), outputs, log_likelihood)

    def _logit(self, coefficients: Floats, outputs: Floats, log_likelihood: float) -> Logit:
        return Logit(coefficients, outputs[0, :, : self.height], outputs[1, :, : self.height], log_likelihood)


def fit_logit(design: Floats, codes: Array, weights: Floats, start: Floats, tolerance: float = EXACT) -> Logit:
    """Regress codes on a (terms, rows) design, from the coefficients `start`. A step costs O(rows x their number^2)."""
    return LogitCases.of(design, codes, weights).fit(start, tolerance)


def information(design: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """Minus the Hessian of the log posterior, in the flattened coefficients: sum of w (diag p - p p') (x) x x'."""
    terms = len(design)
    cells = _stacked(design, probabilities, weights)
    matrix = np.empty((len(probabilities) * terms,) * 2)
    _sum_information(cells[:terms], cells[terms:-1], cells[-1], np.empty(_ROWS_AT_ONCE), matrix)
    return matrix


def _stacked(design: Floats, others: Array, weights: Floats) -> Floats:
    """Some arrays that have a column for each row, one over another, and padded with rows of no weight."""
    height = len(weights)
    count = len(design) + len(others) + 1
    cells = aligned(count * padded(height)).reshape(count, padded(height))
    cells[: len(design), :height] = design
    cells[len(design) : -1, :height] = others
    cells[-1, :height] = weights
    cells[:, height:] = 0.0
    return cells


def _steps_of_a_pass(design: Floats, odds: Floats) -> int:
    return odds.size * (len(odds) * len(design) ** 2 // 8 + 20)


@interpretable(lambda design, states, weights, coefficients, odds, *_: 4 * _steps_of_a_pass(design, odds))
@kernel
def _maximise(
    design: Floats,
    states: Floats,
    weights: Floats,
    coefficients: Floats,
    odds: Floats,
    residuals: Floats,
    tolerance: float,
    vectors: Floats,
    matrix: Floats,
    weighted: Floats,
) -> float:
    """Move the flat coefficients to the peak, and `_evaluate` there. A step that does not gain is halved."""
    gradient = vectors[0]
    step = vectors[1]
    trial = vectors[2]
    size = len(coefficients)
    log_likelihood = _evaluate(design, states, weights, coefficients, odds, residuals)
    for number in range(_MOST_STEPS):
        for i in range(size):
            state, term = divmod(i, len(design))
            gradient[i] = _dot(residuals[state], design[term]) - PRIOR_PRECISION * coefficients[i]
        # The information costs most, and the last step's can tell that there is nothing left to gain.
        if number and solve_factorised(matrix, gradient, step) / 2 < tolerance:
            break
        _sum_information(design, odds, weights, weighted, matrix)
        factorise(matrix, PRIOR_PRECISION)
        solve_factorised(matrix, gradient, step)

        to_beat = (log_likelihood + _log_prior(coefficients)) * (1 + _ROUNDING)
        for halvings in range(_MOST_HALVINGS + 1):
            length = 0.5**halvings if halvings < _MOST_HALVINGS else 0.0
            for i in range(size):
                trial[i] = coefficients[i] + length * step[i]
            log_likelihood = _evaluate(design, states, weights, trial, odds, residuals)
            if not length:
                return log_likelihood
            if log_likelihood + _log_prior(trial) >= to_beat:
                break
        for i in range(size):
            coefficients[i] = trial[i]
    return log_likelihood


@inline
def _log_prior(coefficients: Floats) -> float:
    squares = 0.0
    for coefficient in coefficients:
        squares += coefficient * coefficient
    return -PRIOR_PRECISION * squares / 2


@inline
def _dot(first: Floats, second: Floats) -> float:
    """Their length is a multiple of `LANES`."""
    total = spread(0.0)
    for start in range(0, len(second), LANES):
        total += load_run(first, start) * load_run(second, start)
    return lane_sum(total)


@interpretable(lambda design, odds, *_: _steps_of_a_pass(design, odds))
@kernel
def _sum_information(design: Floats, probabilities: Floats, weights: Floats, weighted: Floats, matrix: Floats) -> None:
    """Write the `information`. Its block for two states is symmetric, and is also that for the two turned round."""
    terms = len(design)
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] = PRIOR_PRECISION if i == j else 0.0
    for top in range(0, len(weights), _ROWS_AT_ONCE):
        stop = min(top + _ROWS_AT_ONCE, len(weights))
        for state in range(len(probabilities)):
            for other in range(state + 1):
                same = 1.0 if other == state else 0.0
                for first in range(top, stop, LANES):
                    covariance = load_run(probabilities, state, first) * (same - load_run(probabilities, other, first))
                    store_run(covariance * load_run(weights, first), weighted, first - top)
                for term in range(terms):
                    sums = matrix[state * terms + term, other * terms :]
                    _add_products(design, term, top, stop, weighted, sums)

    for i in range(len(matrix)):
        state, term = divmod(i, terms)
        for other in range(state + 1):
            for earlier in range(term + 1):
                total = matrix[i, other * terms + earlier]
                matrix[other * terms + earlier, i] = total
                matrix[state * terms + earlier, other * terms + term] = total
                matrix[other * terms + term, state * terms + earlier] = total


@inline
def _add_products(design: Floats, term: int, top: int, stop: int, weights: Floats, sums: Floats) -> None:
    """Add a term's weighted products with those up to itself, over some rows. Four at once share their loads."""
    for earlier in range(0, term + 1, 4):
        # Past the term itself, the products are with it again, and are not kept.
        second = min(earlier + 1, term)
        third = min(earlier + 2, term)
        fourth = min(earlier + 3, term)
        with_first = with_second = with_third = with_fourth = spread(0.0)
        for row in range(top, stop, LANES):
            weighted = load_run(design, term, row) * load_run(weights, row - top)
            with_first = with_first + weighted * load_run(design, earlier, row)
            with_second = with_second + weighted * load_run(design, second, row)
            with_third = with_third + weighted * load_run(design, third, row)
            with_fourth = with_fourth + weighted * load_run(design, fourth, row)
        sums[earlier] += lane_sum(with_first)
        if second > earlier:
            sums[second] += lane_sum(with_second)
        if third > second:
            sums[third] += lane_sum(with_third)
        if fourth > third:
            sums[fourth] += lane_sum(with_fourth)


@subroutine
def factorise(matrix: Floats, least_pivot: float) -> None:
    """Put in the upper triangle the U with U'U = matrix. Only rounding could take a pivot under `least_pivot`."""
    size = len(matrix)
    for i in range(size):
        row = matrix[i, i:]
        for j in range(i):
            above = matrix[j, i:]
            loading = above[0]
            for z in range(len(row)):
                row[z] -= loading * above[z]
        row[0] = max(row[0], least_pivot)
        scale = 1 / math.sqrt(row[0])
        for z in range(len(row)):
            row[z] *= scale


@subroutine
def solve_factorised(factor: Floats, right: Floats, solution: Floats) -> float:
    """Write the x with U'U x = right, and return x . right."""
    size = len(factor)
    product = 0.0
    for i in range(size):
        solution[i] = right[i]
    for i in range(size):
        solution[i] /= factor[i, i]
        product += solution[i] * solution[i]
        for j in range(i + 1, size):
            solution[j] -= factor[i, j] * solution[i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            solution[i] -= factor[i, j] * solution[j]
        solution[i] /= factor[i, i]
    return product


@interpretable(lambda design, states, weights, coefficients, odds, residuals: odds.size * (len(design) + 10))
@kernel
def _evaluate(
    design: Floats, states: Floats, weights: Floats, coefficients: Floats, odds: Floats, residuals: Floats
) -> float:
    """For flat coefficients, write the probabilities in `odds`, and the residuals. Return the log-likelihood."""
    log_likelihood = spread(0.0)
    for first in range(0, len(weights), LANES):
        seen = load_run(states, first)
        weight = load_run(weights, first)
        largest = spread(0.0)
        of_seen = spread(0.0)
        for k in range(len(odds)):
            log_odds = spread(0.0)
            for term in range(len(design)):
                log_odds += load_run(design, term, first) * coefficients[k * len(design) + term]
            store_run(log_odds, odds, k, first)
            largest = maximum(log_odds, largest)
            of_seen = where(seen == k + 1.0, log_odds, of_seen)

        total = exp(0.0 - largest)
        for k in range(len(odds)):
            scaled = exp(load_run(odds, k, first) - largest)
            store_run(scaled, odds, k, first)
            total += scaled
        log_likelihood += weight * (of_seen - largest - log(total))

        for k in range(len(odds)):
            probability = load_run(odds, k, first) / total
            store_run(probability, odds, k, first)
            store_run((where(seen == k + 1.0, 1.0, 0.0) - probability) * weight, residuals, k, first)
    return lane_sum(log_likelihood)
