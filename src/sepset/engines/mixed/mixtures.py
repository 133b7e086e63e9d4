"""The moments, masses, quantiles and density of a `Mixture`. Each costs time in proportion to its components."""

import math
from statistics import NormalDist

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.engines.mixed.answers import Mixture
from sepset.engines.mixed.normal import log_normal_density, log_normal_mass, truncated_moments

_FAR = 40.0  # standard deviations, beyond which a normal has less mass than a double can hold
_MAX_HALVINGS = 200  # of the range in which a quantile lies
_RESOLUTION = 1e-14  # of a quantile, in standard deviations of the narrowest component
_CELLS_AT_ONCE = 1 << 20  # components times points
_MAX_KERNELS = 2048  # among which draws are shared out, for their density


def _is_cut(mixture: Mixture) -> bool:
    return mixture.low > -math.inf or mixture.high < math.inf


def _normalised(mixture: Mixture) -> Mixture:
    """The mixture with weights that sum to 1, and none of them 0."""
    kept = mixture.weights > 0
    weights = mixture.weights[kept]
    return mixture._replace(
        weights=weights / weights.sum(), means=mixture.means[kept], variances=mixture.variances[kept]
    )


def moments(mixture: Mixture) -> tuple[float, float]:
    """The mean and the variance."""
    if len(mixture.weights) == 1 and not _is_cut(mixture):
        return mixture.means.item(), mixture.variances.item()
    weights, means, variances, low, high, _ = _normalised(mixture)
    if _is_cut(mixture) and variances.any():
        means, variances = truncated_moments(means, variances, low, high)
    origin = means[weights.argmax()]  # Sums of distances from it keep their digits, however large the values are.
    distances = means - origin
    centre = weights @ distances
    try:
        with np.errstate(over="raise"):
            return float(origin + centre), float(weights @ (variances + (distances - centre) ** 2))
    except FloatingPointError:
        raise InputError("a variance is past 1e308, the limit of arithmetic; use larger units") from None


def mass(mixture: Mixture, low: float, high: float) -> float:
    """P(low <= X <= high)."""
    mixture = _normalised(mixture)
    return _mass(mixture, _log_kept(mixture), low, high)


def _log_kept(mixture: Mixture) -> Floats | float:
    """The log of each component's mass inside the cut."""
    if not _is_cut(mixture):
        return 0.0
    return log_normal_mass(mixture.means, mixture.variances, mixture.low, mixture.high)


def _mass(mixture: Mixture, log_kept: Floats | float, low: float, high: float) -> float:
    low = max(low, mixture.low)
    high = min(high, mixture.high)
    if low > high:
        return 0.0
    if math.isinf(low) != math.isinf(high) and not _is_cut(mixture) and mixture.variances.all():
        from scipy.special import ndtr  # One tail needs no logarithms, and takes a tenth of their time.

        distances = high - mixture.means if math.isinf(low) else mixture.means - low
        return min(float(mixture.weights @ ndtr(distances / np.sqrt(mixture.variances))), 1.0)
    if not mixture.variances.any():
        return min(float(mixture.weights @ ((mixture.means >= low) & (mixture.means <= high))), 1.0)
    logs = log_normal_mass(mixture.means, mixture.variances, low, high)
    return min(float(mixture.weights @ np.exp(logs - log_kept)), 1.0)


def quantile(mixture: Mixture, level: float) -> float:
    """The least x for which P(X <= x) is at least `level`."""
    mixture = _normalised(mixture)
    weights, means, variances, low, high, _ = mixture
    if not variances.any():
        order = np.argsort(means)
        place = np.searchsorted(np.cumsum(weights[order]), level)
        return float(means[order[min(int(place), len(order) - 1)]])
    if level in (0, 1):
        return high if level else low
    if len(weights) == 1 and not _is_cut(mixture):
        return float(means[0] + math.sqrt(variances[0]) * NormalDist().inv_cdf(level))
    return _quantile_by_search(mixture, level)


def _quantile_by_search(mixture: Mixture, level: float) -> float:
    from scipy.optimize import brentq

    log_kept = _log_kept(mixture)
    sds = np.sqrt(mixture.variances)
    if _is_cut(mixture):
        peaks = np.clip(mixture.means, mixture.low, mixture.high)
        start = max(float((peaks - _FAR * sds).min()), mixture.low)
        stop = min(float((peaks + _FAR * sds).max()), mixture.high)
    else:  # It lies among the components' own quantiles.
        quantiles = mixture.means + sds * NormalDist().inv_cdf(level)
        start = float(quantiles.min())
        stop = float(quantiles.max())

    def excess(value: float) -> float:
        """P(X <= value) - level, from the nearer tail, which has the digits."""
        if level <= 0.5:
            return _mass(mixture, log_kept, -math.inf, value) - level
        return (1 - level) - _mass(mixture, log_kept, math.nextafter(value, math.inf), math.inf)

    if excess(start) >= 0:
        return start
    if excess(stop) < 0:
        return stop
    tolerance = _RESOLUTION * float(sds[sds > 0].min())
    found = float(brentq(excess, start, stop, xtol=tolerance, maxiter=_MAX_HALVINGS, disp=False))
    # Where the level falls within a point's mass, the search ends beside that point.
    points = mixture.means[sds == 0]
    if len(points):
        nearest = float(points[np.abs(points - found).argmin()])
        if excess(math.nextafter(nearest, -math.inf)) < 0 <= excess(nearest):
            return nearest
    return found


def density(mixture: Mixture, points: Floats) -> Floats:
    """The density at (m,) points. Components that are points themselves are spread by Silverman's rule of thumb."""
    mixture = smoothed(_normalised(mixture))
    log_weights = np.log(mixture.weights) - _log_kept(mixture)
    densities = np.empty(len(points))
    step = max(_CELLS_AT_ONCE // len(log_weights), 1)
    for start in range(0, len(points), step):
        logs = log_normal_density(points[start : start + step, None], mixture.means, mixture.variances)
        densities[start : start + step] = np.exp(logs + log_weights).sum(axis=1)
    return np.where((points >= mixture.low) & (points <= mixture.high), densities, 0.0)


def smoothed(mixture: Mixture) -> Mixture:
    """The mixture with a Gaussian kernel in place of each point. Many draws are first gathered on a grid."""
    weights, means, variances, *_ = mixture
    if variances.all():
        return mixture
    effective_count = 1 / (weights @ weights)
    kernel_variance = moments(mixture)[1] * (0.9 * effective_count**-0.2) ** 2
    if not variances.any() and len(means) > _MAX_KERNELS and kernel_variance:
        weights, edges = np.histogram(means, _MAX_KERNELS, weights=weights)
        means = (edges[:-1] + edges[1:]) / 2
        variances = np.zeros(_MAX_KERNELS)
    variances = np.where(variances > 0, variances, kernel_variance)
    return _normalised(mixture._replace(weights=weights, means=means, variances=variances))
