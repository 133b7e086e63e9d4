"""The fit of a discrete child that has numeric parents: multinomial logistic regression, by Newton's method.

It has the two forms of `linear.py`. A wide Gaussian prior on the coefficients, in standard units, keeps them finite
where a parent separates the states, or a state is never seen.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import LANES, lane_sum, load_run, maximum, spread, store_run, where
from sepset.engines.structure.numeric.rows import MixedRows, padded, summed_shifts

_PRIOR_PRECISION = 1e-3  # of each coefficient: a standard deviation of about 30, in log odds for a standard unit
MOST_SOFTMAXES = 64  # of one family in the separate form
_ROWS_PER_COEFFICIENT = 5  # that a combination needs for a softmax of its own
_MOST_STEPS = 100
_MOST_HALVINGS = 30
_EXACT = 1e-12  # the rise in log-likelihood that a further step promises, at which a fit stops
_ROUNDING = 1e-13  # of a log-likelihood
_CELLS_AT_ONCE = 1 << 15  # in the products from which the information is summed


class SoftmaxFit(NamedTuple):
    """A discrete child's parameters, laid out as in `LinearFit` with a last axis of states. The first state has 0."""

    is_shifted: bool  # true too if there is no discrete parent
    intercepts: Floats  # (J, states)
    slopes: Floats  # (J, numeric parents, states)
    shifts: tuple[Floats, ...]  # if shifted, (its states, the child's) for each discrete parent
    log_likelihood: float
    parameters: int  # that are free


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
        height = len(weights)
        cells = np.empty((len(design) + 2, padded(height)))
        cells[:-2, :height] = design
        cells[-2, :height] = codes
        cells[-1, :height] = weights
        cells[:, height:] = 0.0
        return cls(cells[:-2], cells[-2], cells[-1], height)

    def at(self, coefficients: Floats) -> Logit:
        """The regression with these coefficients."""
        probabilities = np.empty((len(coefficients), len(self.weights)))
        residuals = np.empty_like(probabilities)
        arrays = (self.design, self.states, self.weights, np.ascontiguousarray(coefficients))
        log_likelihood = _evaluate(*arrays, probabilities, residuals)
        return Logit(coefficients, probabilities[:, : self.height], residuals[:, : self.height], log_likelihood)


def fit_softmax(rows: MixedRows, child: int, parents: Sequence[int], is_shifted: bool | None = None) -> SoftmaxFit:
    """Fit a family in the form asked for, or else in the better. A step costs O(rows x (terms x states)^2)."""
    numeric, discrete = rows.split(parents)
    design = rows.design(numeric, discrete)
    start = np.zeros((rows.cardinalities[child] - 1, len(design)))
    pooled = fit_logit(design, rows.column(child), rows.weights, start)

    terms = 1 + len(numeric)
    intercepts, slopes = _in_own_units(rows, numeric, pooled.coefficients[None, :, :terms])
    shifts = rows.shifts(_with_first_state(pooled.coefficients[:, terms:].T), discrete)
    shifted = SoftmaxFit(True, intercepts, slopes, shifts, pooled.log_likelihood, start.size)
    if not discrete or is_shifted or rows.combination_count(discrete) > MOST_SOFTMAXES:
        return shifted

    coefficients, log_likelihood = separate_logits(rows, child, discrete, design[:terms], pooled)
    intercepts, slopes = _in_own_units(rows, numeric, coefficients)
    separate = SoftmaxFit(False, intercepts, slopes, (), log_likelihood, coefficients.size)
    if is_shifted is not None:
        return separate
    return max(shifted, separate, key=lambda fit: fit.log_likelihood - rows.penalty * fit.parameters)


def separate_logits(
    rows: MixedRows, child: int, discrete: list[int], design: Floats, pooled: Logit, tolerance: float = _EXACT
) -> tuple[Floats, float]:
    """The (J, states - 1, terms) coefficients and their log-likelihood. A starved combination keeps the pooled ones."""
    groups = rows.groups(discrete)
    coefficients = pooled.coefficients[None, :, : len(design)].repeat(len(groups), axis=0)
    for state, of_indicators in enumerate(pooled.coefficients[:, len(design) :]):
        coefficients[:, state, 0] += summed_shifts(rows.shifts(of_indicators, discrete))

    log_likelihood = 0.0
    for j, group in enumerate(groups):
        weights = rows.weights[group]
        cases = (design.take(group, axis=1), rows.column(child)[group], weights)
        if weights.sum() >= _ROWS_PER_COEFFICIENT * coefficients[j].size:
            logit = fit_logit(*cases, coefficients[j], tolerance)
        else:
            logit = LogitCases.of(*cases).at(coefficients[j])
        coefficients[j] = logit.coefficients
        log_likelihood += logit.log_likelihood
    return coefficients, log_likelihood


def fit_logit(design: Floats, codes: Array, weights: Floats, start: Floats, tolerance: float = _EXACT) -> Logit:
    """Regress codes on a (terms, rows) design, from the coefficients `start`. A step that does not gain is halved."""
    cases = LogitCases.of(design, codes, weights)
    current = cases.at(start)
    curvature = None
    for _ in range(_MOST_STEPS):
        gradient = (current.residuals @ design.T - _PRIOR_PRECISION * current.coefficients).ravel()
        # The information costs most, and the last step's can tell that there is nothing left to gain.
        if curvature is not None and np.linalg.solve(curvature, gradient) @ gradient / 2 < tolerance:
            break
        curvature = information(design, current.probabilities, weights)
        step = np.linalg.solve(curvature, gradient)
        to_beat = _log_posterior(current) * (1 + _ROUNDING)
        for _ in range(_MOST_HALVINGS):
            trial = cases.at(current.coefficients + step.reshape(start.shape))
            if _log_posterior(trial) >= to_beat:
                break
            step /= 2
        else:
            break
        current = trial
    return current


def information(design: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """Minus the Hessian of the log posterior, in the flattened coefficients: sum of w (diag p - p p') (x) x x'."""
    terms = len(design)
    size = len(probabilities) * terms
    matrix = _PRIOR_PRECISION * np.eye(size)
    if len(probabilities) == 1:  # With two states, diag p - p p' is one number for each row.
        return np.asarray(matrix + (design * (weights * probabilities[0] * (1 - probabilities[0]))) @ design.T)
    blocks = np.zeros((size, terms))
    rows_at_once = max(_CELLS_AT_ONCE // max(size, 1), size)
    for first in range(0, len(weights), rows_at_once):
        part = slice(first, first + rows_at_once)
        rooted = design[:, part] * np.sqrt(weights[part])
        products = (probabilities[:, None, part] * rooted).reshape(size, rooted.shape[1])
        matrix -= products @ products.T
        blocks += products @ rooted.T
    for first in range(0, size, terms):
        matrix[first : first + terms, first : first + terms] += blocks[first : first + terms]
    return np.asarray(matrix)


@interpretable(lambda design, states, weights, coefficients, odds, residuals: odds.size * (len(design) + 10))
@kernel
def _evaluate(
    design: Floats, states: Floats, weights: Floats, coefficients: Floats, odds: Floats, residuals: Floats
) -> float:
    """Write the probabilities in `odds`, and the residuals. Return the log-likelihood."""
    log_likelihood = spread(0.0)
    for first in range(0, len(weights), LANES):
        seen = load_run(states, first)
        weight = load_run(weights, first)
        largest = spread(0.0)
        of_seen = spread(0.0)
        for k in range(len(coefficients)):
            log_odds = spread(0.0)
            for term in range(len(design)):
                log_odds += load_run(design, term, first) * coefficients[k, term]
            store_run(log_odds, odds, k, first)
            largest = maximum(log_odds, largest)
            of_seen = where(seen == k + 1.0, log_odds, of_seen)

        total = exp(0.0 - largest)
        for k in range(len(coefficients)):
            scaled = exp(load_run(odds, k, first) - largest)
            store_run(scaled, odds, k, first)
            total += scaled
        log_likelihood += weight * (of_seen - largest - log(total))

        for k in range(len(coefficients)):
            probability = load_run(odds, k, first) / total
            store_run(probability, odds, k, first)
            store_run((where(seen == k + 1.0, 1.0, 0.0) - probability) * weight, residuals, k, first)
    return lane_sum(log_likelihood)


def _log_posterior(logit: Logit) -> float:
    return logit.log_likelihood - _PRIOR_PRECISION * float(np.vdot(logit.coefficients, logit.coefficients)) / 2


def _with_first_state(of_later_states: Floats) -> Floats:
    of_all_states = np.zeros((*of_later_states.shape[:-1], of_later_states.shape[-1] + 1))
    of_all_states[..., 1:] = of_later_states
    return of_all_states


def _in_own_units(rows: MixedRows, numeric: list[int], coefficients: Floats) -> tuple[Floats, Floats]:
    """The intercepts and slopes of (J, states - 1, 1 + numeric parents) coefficients in standard units."""
    by_term = _with_first_state(coefficients.transpose(0, 2, 1))
    slopes = by_term[:, 1:] / rows.scales[numeric, None]
    return by_term[:, 0] - rows.centres[numeric] @ slopes, slopes
