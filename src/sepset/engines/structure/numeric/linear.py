"""The fit of a numeric child by weighted least squares, in whichever of two forms has the better BIC.

*Shifted*: one set of slopes and one variance, and a term for the state of each discrete parent. *Separate*: an
intercept, slopes and a variance for each combination of the discrete parents. Variances are RSS / n, the likeliest.
A few rows may agree exactly by chance, so that of a combination with n rows is at least the pooled one over n^2.

Lauritzen, S. L. and Wermuth, N. (1989). Graphical models for associations between variables, some of which are
qualitative and some quantitative. Annals of Statistics 17, 31-57.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.engines.structure.numeric.rows import MixedRows, summed_shifts

# In standard units. A score takes no variance to be less, so that an exact relation gains much, but not without bound.
LEAST_VARIANCE = 1e-10
MOST_REGRESSIONS = 4096  # of one family in the separate form

# The rows that a regression needs. With fewer, its variance is so often near 0 that BIC would be misled.
ROWS_PER_TERM = 2
SPARE_ROWS = 3

_WELL_CONDITIONED = 1e-6  # the least ratio of a Gram matrix's eigenvalues at which it gives ten digits
_DEPENDENT = 1e-9  # a singular value of a design, beside the largest, that is only rounding


class LinearFit(NamedTuple):
    """A numeric child's parameters, in the columns' own units. Parents of each kind keep the order that they came in.

    J is 1 in the shifted form, and else the combinations of the discrete parents, with the last changing fastest.
    """

    is_shifted: bool  # true too if there is no discrete parent
    intercepts: Floats  # (J,)
    slopes: Floats  # (J, numeric parents)
    variances: Floats  # (J,)
    shifts: tuple[Floats, ...]  # if shifted, (states,) for each discrete parent; its first state has 0
    log_likelihood: float
    parameters: int  # that are free
    starved: int = 0  # combinations with too few rows for a regression, which take that of the shifted form


class _Regression(NamedTuple):
    """A least-squares fit, in standard units."""

    coefficients: Floats
    residual_sum: float  # of squares


def fit_linear(rows: MixedRows, child: int, parents: Sequence[int], is_shifted: bool | None = None) -> LinearFit:
    """Fit a family in the form asked for, or else in the better. Cost: O(rows x terms^2).

    Parents that are collinear share their slope: the coefficients are the smallest that fit, in standard units.
    """
    numeric, discrete = rows.split(parents)
    design = rows.design(numeric, discrete)
    pooled = _regress(design, rows.column(child), rows.weights)
    shifted = _shifted_fit(rows, child, numeric, discrete, pooled)
    if not discrete or is_shifted or rows.combination_count(discrete) > MOST_REGRESSIONS:
        return shifted
    separate = _separate_fit(rows, child, numeric, discrete, design, pooled)
    if is_shifted is not None:
        return separate
    return max(shifted, separate, key=lambda fit: fit.log_likelihood - rows.penalty * fit.parameters)


def _log_likelihood(count: float, residual_sum: float, variance: float) -> float:
    variance = max(variance, LEAST_VARIANCE)
    return -(count * math.log(2 * math.pi * variance) + residual_sum / variance) / 2


def _shifted_fit(
    rows: MixedRows, child: int, numeric: list[int], discrete: list[int], pooled: _Regression
) -> LinearFit:
    scale = rows.scales[child]
    variance = pooled.residual_sum / rows.total
    intercepts, slopes = _in_own_units(rows, child, numeric, pooled.coefficients[None, : 1 + len(numeric)])
    return LinearFit(
        is_shifted=True,
        intercepts=intercepts,
        slopes=slopes,
        variances=np.array([variance * scale**2]),
        shifts=rows.shifts(pooled.coefficients[1 + len(numeric) :] * scale, discrete),
        log_likelihood=_log_likelihood(rows.total, pooled.residual_sum, variance) - rows.total * math.log(scale),
        parameters=len(pooled.coefficients) + 1,
    )


def _separate_fit(
    rows: MixedRows, child: int, numeric: list[int], discrete: list[int], design: Floats, pooled: _Regression
) -> LinearFit:
    terms = 1 + len(numeric)
    groups = rows.groups(discrete)
    coefficients = pooled.coefficients[None, :terms].repeat(len(groups), axis=0)
    shifts = rows.shifts(pooled.coefficients[terms:], discrete)
    coefficients[:, 0] += summed_shifts(shifts)

    counts = np.array([rows.weights[group].sum() for group in groups])
    is_fed = counts >= ROWS_PER_TERM * terms + SPARE_ROWS
    residual_sums = np.zeros(len(groups))
    for j in np.flatnonzero(counts):
        own_design = design[:terms].take(groups[j], axis=1)
        weights = rows.weights[groups[j]]
        # What its own rows cannot tell, such as the slope of a parent that is constant there, stays pooled.
        residuals = rows.column(child)[groups[j]] - coefficients[j] @ own_design
        if is_fed[j]:
            correction, residual_sums[j] = _regress(own_design, residuals, weights)
            coefficients[j] += correction
        else:
            residual_sums[j] = weights @ residuals**2

    variances = np.full(len(groups), pooled.residual_sum / rows.total)
    floors = residual_sums[is_fed].sum() / rows.total / counts[is_fed] ** 2
    variances[is_fed] = np.maximum(residual_sums[is_fed] / counts[is_fed], floors)
    scale = rows.scales[child]
    intercepts, slopes = _in_own_units(rows, child, numeric, coefficients)
    log_likelihood = sum(map(_log_likelihood, counts.tolist(), residual_sums.tolist(), variances.tolist()))
    return LinearFit(
        is_shifted=False,
        intercepts=intercepts,
        slopes=slopes,
        variances=variances * scale**2,
        shifts=(),
        log_likelihood=log_likelihood - rows.total * math.log(scale),
        parameters=len(groups) * (terms + 1),
        starved=int((~is_fed).sum()),
    )


def _in_own_units(rows: MixedRows, child: int, numeric: list[int], coefficients: Floats) -> tuple[Floats, Floats]:
    """The intercepts and slopes of (J, 1 + numeric parents) coefficients in standard units."""
    slopes = coefficients[:, 1:] * (rows.scales[child] / rows.scales.take(numeric))
    intercepts = rows.centres[child] + rows.scales[child] * coefficients[:, 0] - slopes @ rows.centres.take(numeric)
    return intercepts, slopes


def _regress(design: Floats, response: Floats, weights: Floats) -> _Regression:
    """By the normal equations; or where those would lose digits, by a singular value decomposition of the rows."""
    if len(design) == 1:  # It is only the 1 of the intercept.
        mean = weights @ response / weights.sum()
        return _Regression(np.array([mean]), float(weights @ (response - mean) ** 2))
    weighted = design * weights
    eigenvalues, vectors = np.linalg.eigh(weighted @ design.T)
    if eigenvalues[0] > _WELL_CONDITIONED * eigenvalues[-1]:
        coefficients = vectors @ (weighted @ response @ vectors / eigenvalues)
    else:
        roots = np.sqrt(weights)
        coefficients = np.linalg.lstsq((design * roots).T, response * roots, rcond=_DEPENDENT)[0]
    residuals = response - coefficients @ design
    return _Regression(coefficients, float(weights @ (residuals * residuals)))
