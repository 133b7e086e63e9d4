"""Gaussian arithmetic in NumPy: rows with blanks under a full covariance, and keeping a covariance usable.

With o the filled columns and m the blank ones, x_o is Gaussian with the o-block of the covariance S, and
x_m given x_o has mean mu_m + S_mo S_oo^-1 (x_o - mu_o) and covariance S_mm - S_mo S_oo^-1 S_om.
"""

from collections.abc import Iterator

import numpy as np

from sepset.core.arrays import Bools, Floats

# The least eigenvalue of a fitted correlation matrix. Below it, rounding would swamp the likelihood.
LEAST_EIGENVALUE = 1e-8


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """W and c for each of (K, D, D) covariances, such that log p = c - |W (x - mean)|^2."""
    spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    factors = np.linalg.cholesky(covariances / spreads[:, :, None] / spreads[:, None, :])
    diagonals = np.diagonal(factors, axis1=1, axis2=2) * spreads
    whiteners = np.tril(np.linalg.inv(factors)) / (np.sqrt(2) * spreads[:, None, :])
    return whiteners, -np.log(np.sqrt(2 * np.pi) * diagonals).sum(axis=1)


def _patterns(x: Floats) -> Iterator[tuple[Bools, Bools]]:
    """Each set of filled columns that occurs, with its rows."""
    patterns, which = np.unique(~np.isnan(x), axis=0, return_inverse=True)
    return ((filled, which.reshape(-1) == index) for index, filled in enumerate(patterns) if filled.any())


def log_density(x: Floats, means: Floats, covariances: Floats) -> Floats:
    """log p(the filled cells of x_t | state k): (steps, K)."""
    scores = np.zeros((len(x), len(means)))
    for filled, rows in _patterns(x):
        whiteners, log_norms = whiten(covariances[:, filled][:, :, filled])
        z = (x[rows][:, filled] - means[:, None, filled]) @ whiteners.transpose(0, 2, 1)
        scores[rows] = (log_norms[:, None] - np.einsum("ktd,ktd->kt", z, z)).T
    return scores


def scatter(x: Floats, weights: Floats, means: Floats, covariances: Floats) -> Floats:
    """The lower triangle of sum_t weights[t, k] E[u u' | filled cells], u = (1, x_t - means[k])."""
    states, columns = means.shape
    total = np.zeros((states, columns + 1, columns + 1))
    for filled, rows in _patterns(x):
        known = covariances[:, filled]
        regression = np.linalg.solve(known[:, :, filled], known)
        deviations = (x[rows][:, filled] - means[:, None, filled]) @ regression
        u = np.concatenate([np.ones((*deviations.shape[:2], 1)), deviations], axis=2)
        total += (u * weights[rows].T[:, :, None]).transpose(0, 2, 1) @ u
        unexplained = (covariances - known.transpose(0, 2, 1) @ regression) * np.outer(~filled, ~filled)
        total[:, 1:, 1:] += weights[rows].sum(axis=0)[:, None, None] * unexplained
    return np.tril(total)


def least_eigenvalues(covariances: Floats, variances: Floats) -> Floats:
    """The least eigenvalue of each covariance, in units of the given (K, D) or (D,) variances."""
    spreads = np.sqrt(variances)
    return np.asarray(np.linalg.eigvalsh(covariances / spreads[..., :, None] / spreads[..., None, :])[:, 0], np.float64)


def floored(covariances: Floats, floors: Floats, before: Floats) -> Floats:
    """The likeliest covariances that are at least diag(floors), given the sample's. Floors are (K, D).

    In units of the floors, that is to raise each eigenvalue to 1. Columns that are exact combinations of
    others get LEAST_EIGENVALUE of their own variance as their floor. That floor moves between iterations, so
    the covariance from `before` is kept where it is likelier, and EM still cannot fall.
    """
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    units = np.sqrt(np.maximum(floors, LEAST_EIGENVALUE * variances))
    scale = units[:, :, None] * units[:, None, :]
    values, vectors = np.linalg.eigh(covariances / scale)
    raised = covariances + scale * ((vectors * np.maximum(1 - values, 0)[:, None, :]) @ vectors.transpose(0, 2, 1))
    raised = (raised + raised.transpose(0, 2, 1)) / 2

    def misfit(candidate: Floats) -> Floats:
        ratio = np.linalg.solve(candidate / scale, covariances / scale)
        return np.asarray(np.linalg.slogdet(candidate / scale)[1] + np.trace(ratio, axis1=1, axis2=2))

    worse = (values[:, 0] < 1) & (misfit(raised) > misfit(before))
    return np.where(worse[:, None, None], before, raised)
