"""The mutual information of a number, whose distributions are mixtures of Gaussians, by numerical integration.

The axis is cut into panels that are no wider than the sd of any component near them, and each gets a Gauss-Legendre
rule. That gives about nine digits. Draws are first smoothed by a kernel, and a mixture of very many components has the
nearly equal ones merged. The cost is the number of components times the number of panels.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.engines.mixed import mixtures
from sepset.engines.mixed.answers import Mixture
from sepset.engines.mixed.normal import truncated_moments

_MAX_COMPONENTS = 512  # that are integrated as they are
_MAX_ATOMS = 64  # An estimate with more distinct points than this is draws from a density.
_MERGED_PER_SD = 4  # Components are merged if their means are within a quarter of an sd, and their sds as near.
_REACH = 9.0  # in sds, past which a Gaussian has no mass to speak of
_REACH_IF_CUT = 30.0  # The same for a tail that is cut off, and so is near to exponential.
_POINTS_PER_PANEL = 8
_LEAST_DENSITY = 1e-300
_ROUNDING = 1e-13  # nats
_SAME_POINT = 1e-9  # in sds of the whole

_HERMITE_POINTS = 12  # for each component of a number that is conditioned on
_MAX_HERMITE_COMPONENTS = 6
_QUANTILE_SCORES = np.linspace(-4.5, 4.5, 61)  # for any other such number: about as many points as those have at most
_LEAST_WEIGHT = 1e-6  # of a point that is worth a query


def is_gaussian(mixture: Mixture) -> bool:
    """Whether a mixture is one Gaussian or one point, with no cut."""
    return np.count_nonzero(mixture.weights) == 1 and not _is_cut(mixture)


def is_exact(mixture: Mixture) -> bool:
    """Whether a mixture is no estimate, and is integrated as it stands."""
    return not mixture.standard_error and len(mixture.weights) <= _MAX_COMPONENTS


def gaussian_information(variance: float, conditional_variance: float) -> float:
    """I(X; Y) for jointly Gaussian variables, from the variance of X and its variance given Y."""
    if conditional_variance >= variance:
        return 0.0
    if conditional_variance == 0:
        return math.inf
    return _without_rounding(0.5 * math.log(variance / conditional_variance))


def mutual_information(weights: Floats, conditionals: Sequence[Mixture], marginal: Mixture | None = None) -> float:
    """The mean by `weights` of KL(conditional || marginal). By default the marginal is that mean of the conditionals.

    A component of variance 0 is a point with a mass, unless its mixture is an estimate from many draws.
    """
    origin, variance = mixtures.moments(marginal or pooled(weights, conditionals))
    if variance == 0:
        return 0.0
    given = [*conditionals] if marginal is None else [*conditionals, marginal]
    parts = [_split(_standardised(mixture, origin, math.sqrt(variance))) for mixture in given]

    points, widths = _integration_rule([part.smooth for part in parts if part.smooth_mass])
    atoms = np.unique(np.concatenate([part.atoms for part in parts]))
    masses = np.array([np.append(part.densities(points) * widths, part.masses_at(atoms)) for part in parts])
    conditional_masses = masses[: len(conditionals)]
    marginal_masses = weights @ conditional_masses if marginal is None else masses[-1]

    is_new_atom = marginal_masses[len(points) :] == 0
    if conditional_masses[:, len(points) :][:, is_new_atom].any():
        return math.inf  # One number determines the other.
    log_ratios = np.log(np.maximum(conditional_masses, _LEAST_DENSITY) / np.maximum(marginal_masses, _LEAST_DENSITY))
    return _without_rounding(float(weights @ (conditional_masses * log_ratios).sum(axis=1)))


def pooled(weights: Floats, parts: Sequence[Mixture]) -> Mixture:
    """The mixture of some mixtures that have the same cut."""
    shares = [weight * part.weights / part.weights.sum() for weight, part in zip(weights, parts, strict=True)]
    means = np.concatenate([part.means for part in parts])
    variances = np.concatenate([part.variances for part in parts])
    return Mixture(np.concatenate(shares), means, variances, parts[0].low, parts[0].high)


def representative_values(mixture: Mixture) -> tuple[Floats, Floats]:
    """Some values of a number, and weights with which a smooth function of them has about its expected value.

    This is the Gauss-Hermite rule of each component. Of many, it is the trapezoid rule on the number's normal scores,
    whose even steps pass over no mode.
    """
    weights, means, variances, *_ = _distinct(mixture)
    if len(weights) <= _MAX_HERMITE_COMPONENTS and not _is_cut(mixture):
        scores, score_weights = _hermite_rule(_HERMITE_POINTS)
        values = (means[:, None] + np.sqrt(variances)[:, None] * scores).reshape(-1)
        value_weights = np.outer(weights, score_weights).reshape(-1)
    else:
        scores = _QUANTILE_SCORES
        value_weights = np.exp(-(scores**2) / 2)
        value_weights /= value_weights.sum()
        compact = _merged(mixture) if mixture.variances.all() else mixture
        values = np.array([mixtures.quantile(compact, NormalDist().cdf(score)) for score in scores.tolist()])
    distinct_values, places = np.unique(values, return_inverse=True)
    return distinct_values, _sums(places, value_weights)


def _hermite_rule(count: int) -> tuple[Floats, Floats]:
    scores, weights = np.polynomial.hermite_e.hermegauss(count)
    is_kept = weights > _LEAST_WEIGHT * weights.sum()
    return scores[is_kept], weights[is_kept] / weights[is_kept].sum()


def _sums(groups: Ints, values: Floats, count: int = 0) -> Floats:
    return np.asarray(np.bincount(groups, values, count), float)


def _without_rounding(nats: float) -> float:
    return nats if nats > _ROUNDING else 0.0


def _is_cut(mixture: Mixture) -> bool:
    return mixture.low > -math.inf or mixture.high < math.inf


def _distinct(mixture: Mixture) -> Mixture:
    """The mixture with each component once, and weights above 0 that sum to 1."""
    is_possible = mixture.weights > 0
    pairs, places = np.unique((mixture.means + 1j * mixture.variances)[is_possible], return_inverse=True)
    weights = _sums(places, mixture.weights[is_possible])
    return mixture._replace(weights=weights / weights.sum(), means=pairs.real, variances=pairs.imag)


def _standardised(mixture: Mixture, origin: float, scale: float) -> Mixture:
    is_possible = mixture.weights > 0
    return Mixture(
        weights=mixture.weights[is_possible] / mixture.weights.sum(),
        means=(mixture.means[is_possible] - origin) / scale,
        variances=mixture.variances[is_possible] / scale**2,
        low=(mixture.low - origin) / scale,
        high=(mixture.high - origin) / scale,
        standard_error=mixture.standard_error / scale,
    )


class _Parts(NamedTuple):
    """A distribution as a density and some points."""

    smooth: Mixture
    smooth_mass: float
    atoms: Floats  # in units of _SAME_POINT, rounded
    atom_masses: Floats

    def densities(self, points: Floats) -> Floats:
        if not self.smooth_mass:
            return np.zeros(len(points))
        return self.smooth_mass * mixtures.density(self.smooth, points)

    def masses_at(self, sorted_atoms: Floats) -> Floats:
        places = np.searchsorted(sorted_atoms, self.atoms)
        return _sums(places, self.atom_masses, len(sorted_atoms))


def _split(mixture: Mixture) -> _Parts:
    is_point = mixture.variances == 0
    if mixture.standard_error and len(np.unique(mixture.means[is_point])) > _MAX_ATOMS:
        mixture = mixtures.smoothed(mixture)
        is_point = mixture.variances == 0
    weights, means, variances, low, high, _ = mixture
    smooth = Mixture(weights[~is_point], means[~is_point], variances[~is_point], low, high)
    atoms = np.rint(means[is_point] / _SAME_POINT)
    return _Parts(_merged(smooth), float(smooth.weights.sum()), atoms, weights[is_point])


def _merged(mixture: Mixture) -> Mixture:
    """A mixture of many components, with each group of nearly equal ones replaced by one of the same moments."""
    if len(mixture.weights) <= _MAX_COMPONENTS:
        return mixture
    is_possible = mixture.weights > 0
    weights, means, variances = (values[is_possible] for values in mixture[:3])
    levels = np.floor(_MERGED_PER_SD * 0.5 * np.log(variances))
    cells = np.floor(_MERGED_PER_SD * (means - means[0]) / np.exp(levels / _MERGED_PER_SD))
    _, groups = np.unique(levels + 1j * cells, return_inverse=True)
    totals = _sums(groups, weights)
    shares = weights / totals[groups]
    centres = _sums(groups, shares * means)
    spreads = _sums(groups, shares * (variances + (means - centres[groups]) ** 2))
    return mixture._replace(weights=totals, means=centres, variances=spreads)


def _integration_rule(parts: Sequence[Mixture]) -> tuple[Floats, Floats]:
    """Points, and the width that each stands for."""
    if not parts:
        return np.zeros(0), np.zeros(0)
    edges = np.unique(np.concatenate([_panel_edges(part) for part in parts]))
    nodes, weights = np.polynomial.legendre.leggauss(_POINTS_PER_PANEL)
    half_widths = np.diff(edges)[:, None] / 2
    points = edges[:-1, None] + half_widths * (1 + nodes)
    return points.reshape(-1), (half_widths * weights).reshape(-1)


def _panel_edges(mixture: Mixture) -> Floats:
    """Multiples of a power of two around each component, so that components which overlap share their edges."""
    _, means, variances, low, high, _ = mixture
    reach = _REACH
    if _is_cut(mixture):
        means, variances = truncated_moments(means, variances, low, high)
        reach = _REACH_IF_CUT
    steps = 2.0 ** np.floor(0.5 * np.log2(variances))  # from half an sd to a whole one
    offsets = np.arange(-2 * reach, 2 * reach + 1)
    edges = (np.rint(means / steps)[:, None] + offsets) * steps[:, None]
    return np.unique(np.clip(edges, low, high))
