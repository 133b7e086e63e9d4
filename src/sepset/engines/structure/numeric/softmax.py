"""The fit of a discrete child that has numeric parents: multinomial logistic regression, by Newton's method.

It has the two forms of `linear.py`. The regressions are those of `logit.py`, on terms in standard units.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.engines.structure.numeric.logit import EXACT, Logit, LogitCases, fit_logit
from sepset.engines.structure.numeric.rows import MixedRows, summed_shifts

MOST_SOFTMAXES = 64  # of one family in the separate form
_ROWS_PER_COEFFICIENT = 5  # that a combination needs for a softmax of its own


class SoftmaxFit(NamedTuple):
    """A discrete child's parameters, laid out as in `LinearFit` with a last axis of states. The first state has 0."""

    is_shifted: bool  # true too if there is no discrete parent
    intercepts: Floats  # (J, states)
    slopes: Floats  # (J, numeric parents, states)
    shifts: tuple[Floats, ...]  # if shifted, (its states, the child's) for each discrete parent
    log_likelihood: float
    parameters: int  # that are free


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
    rows: MixedRows, child: int, discrete: list[int], design: Floats, pooled: Logit, tolerance: float = EXACT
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


def _with_first_state(of_later_states: Floats) -> Floats:
    of_all_states = np.zeros((*of_later_states.shape[:-1], of_later_states.shape[-1] + 1))
    of_all_states[..., 1:] = of_later_states
    return of_all_states


def _in_own_units(rows: MixedRows, numeric: list[int], coefficients: Floats) -> tuple[Floats, Floats]:
    """The intercepts and slopes of (J, states - 1, 1 + numeric parents) coefficients in standard units."""
    by_term = _with_first_state(coefficients.transpose(0, 2, 1))
    slopes = by_term[:, 1:] / rows.scales[numeric, None]
    return by_term[:, 0] - rows.centres[numeric] @ slopes, slopes
