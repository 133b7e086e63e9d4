"""Gaussian arithmetic in NumPy: rows with blanks under a full covariance, and keeping a covariance usable.

With o the filled columns and m the blank ones, x_o is Gaussian with the o-block of the covariance S, and
x_m given x_o has mean mu_m + S_mo S_oo^-1 (x_o - mu_o) and covariance S_mm - S_mo S_oo^-1 S_om.

`means` is (K, D) and `covariances` is (K, D, D) throughout.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sepset.core.arrays import Bools, Floats, frozen

# The least eigenvalue of a fitted correlation matrix. Below it, rounding would swamp the likelihood.
LEAST_EIGENVALUE = 1e-8


def transposed(matrices: Floats) -> Floats:
    """Each of a stack of matrices, transposed."""
    return matrices.transpose(0, 2, 1)


@cache
def lower_triangle(size: int) -> Bools:
    """The entries of a square matrix that are on its diagonal or below."""
    return frozen(np.tri(size, dtype=bool))


def diagonals(matrices: Floats) -> Floats:
    """The diagonal of each of a stack of matrices, as a read-only view."""
    return np.diagonal(matrices, axis1=1, axis2=2)


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """A lower triangular W and a number c for each covariance, such that log p = c - |W (x - mean)|^2."""
    # The correlations are factored, so that the columns' units do not matter.
    spreads = np.sqrt(diagonals(covariances))
    factors = np.linalg.cholesky(covariances / spreads[:, :, None] / spreads[:, None, :])
    inverses = np.where(lower_triangle(factors.shape[1]), np.linalg.inv(factors), 0.0)
    whiteners = inverses / (np.sqrt(2) * spreads[:, None, :])
    conditional_spreads = np.diagonal(factors, axis1=1, axis2=2) * spreads
    log_norms = -np.log(np.sqrt(2 * np.pi) * conditional_spreads).sum(axis=1)
    return whiteners, log_norms


def _blank_patterns(x: Floats) -> Iterator[tuple[Bools, Bools]]:
    """Each set of filled columns that occurs, but the empty one, with the rows that have it."""
    patterns, pattern_of_row = np.unique(~np.isnan(x), axis=0, return_inverse=True)
    for index, filled in enumerate(patterns):
        if filled.any():
            yield filled, pattern_of_row.reshape(-1) == index


def log_density(x: Floats, means: Floats, covariances: Floats) -> Floats:
    """log p(the filled cells of x_t | state k): (steps, K)."""
    scores = np.zeros((len(x), len(means)))
    for filled, rows in _blank_patterns(x):
        whiteners, log_norms = whiten(covariances[:, filled][:, :, filled])
        deviations = x[rows][:, filled] - means[:, None, filled]
        whitened = deviations @ transposed(whiteners)
        squared_lengths = np.einsum("ktd,ktd->kt", whitened, whitened)
        scores[rows] = (log_norms[:, None] - squared_lengths).T
    return scores


def scatter(x: Floats, weights: Floats, means: Floats, covariances: Floats) -> Floats:
    """The lower triangle of sum_t weights[t, k] E[u u' | filled cells], with u = (1, x_t - means[k])."""
    n_states, n_columns = means.shape
    total = np.zeros((n_states, n_columns + 1, n_columns + 1))
    for filled, rows in _blank_patterns(x):
        filled_with_all = covariances[:, filled]
        regression = np.linalg.solve(filled_with_all[:, :, filled], filled_with_all)

        expected_deviations = (x[rows][:, filled] - means[:, None, filled]) @ regression
        ones = np.ones((*expected_deviations.shape[:2], 1))
        u = np.concatenate([ones, expected_deviations], axis=2)
        total += transposed(u * weights[rows].T[:, :, None]) @ u

        both_blank = np.outer(~filled, ~filled)
        unexplained = (covariances - transposed(filled_with_all) @ regression) * both_blank
        total[:, 1:, 1:] += weights[rows].sum(axis=0)[:, None, None] * unexplained
    return np.tril(total)


def least_eigenvalues(covariances: Floats, variances: Floats) -> Floats:
    """The least eigenvalue of each covariance, in units of the given (K, D) or (D,) variances."""
    spreads = np.sqrt(variances)
    scaled = covariances / spreads[..., :, None] / spreads[..., None, :]
    return np.asarray(np.linalg.eigvalsh(scaled)[:, 0], np.float64)


def floored(covariances: Floats, floors: Floats, before: Floats) -> Floats:
    """The likeliest covariances that are at least diag(floors), given the sample's. Floors are (K, D).

    In units of the floors, that is to raise each eigenvalue to 1. Columns that are exact combinations of
    others get LEAST_EIGENVALUE of their own variance as their floor. That floor moves between iterations, so
    the covariance from `before` is kept where it is likelier, and EM still cannot fall.
    """
    units = np.sqrt(np.maximum(floors, LEAST_EIGENVALUE * diagonals(covariances)))
    scale = units[:, :, None] * units[:, None, :]
    scaled = covariances / scale

    eigenvalues, eigenvectors = np.linalg.eigh(scaled)
    was_raised = eigenvalues[:, 0] < 1
    if not was_raised.any():
        return (covariances + transposed(covariances)) / 2

    shortfalls = np.maximum(1 - eigenvalues, 0)
    correction = (eigenvectors * shortfalls[:, None, :]) @ transposed(eigenvectors)
    raised = covariances + scale * correction
    raised = (raised + transposed(raised)) / 2

    worse = was_raised & (_misfit(raised / scale, scaled) > _misfit(before / scale, scaled))
    return np.where(worse[:, None, None], before, raised)


def _misfit(candidates: Floats, samples: Floats) -> Floats:
    """log det C + trace(C^-1 S): up to a constant, -2 log-likelihood a step of a covariance C, given the sample's S."""
    log_determinants = np.linalg.slogdet(candidates)[1]
    ratios = np.linalg.solve(candidates, samples)
    return np.asarray(log_determinants + np.trace(ratios, axis1=1, axis2=2))
