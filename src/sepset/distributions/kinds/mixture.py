"""Emissions that are a mixture of Gaussians in each state."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.checks import as_distributions, as_numbers
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.jit.lanes import LANES
from sepset.distributions import tables
from sepset.distributions.base import ANY_NUMBER, Emission, FitSettings, Link, Moments
from sepset.distributions.kernels import mixture
from sepset.distributions.kinds.gaussian import Gaussian
from sepset.distributions.marginal import Marginal

_CELLS = 1 << 16  # of components' scores at a time, so that they stay in cache


class GaussianMixture(Immutable, Emission):
    """State k emits from its component m with probability `weights[k, m]`.

    `means` is (K, M), or (K, M, D). Give `variances` of that shape, or `covariances`, (K, M, D, D) or one (D, D).
    """

    parameters = ("weights", "means", "variances", "covariances")
    closed_form, plain_range = False, ANY_NUMBER

    def __init__(self, weights: Any, means: Any, variances: Any = None, covariances: Any = None) -> None:
        self.weights = as_distributions(as_numbers(weights, "weights", [2]), "weights")

        def flat(given: Any, name: str, shared: int) -> Any:
            if given is None or (array := as_numbers(given, name)).ndim == shared:
                return given
            if array.shape[:2] != self.weights.shape:
                raise InputError(f"weights have shape {self.weights.shape}, so {name} cannot have {array.shape}")
            return array.reshape(-1, *array.shape[2:])

        self._parts = Gaussian(
            flat(means, "means", -1), flat(variances, "variances", 0), flat(covariances, "covariances", 2)
        )
        self.n_states, self.n_columns, self.covariance = (
            len(self.weights),
            self._parts.n_columns,
            self._parts.covariance,
        )
        self.means, self.variances = self._by_state(self._parts.means), self._by_state(self._parts.variances)

    def _by_state(self, flat: Floats) -> Floats:
        return flat.reshape(*self.weights.shape, *flat.shape[1:])

    @cached_property
    def covariances(self) -> Floats:
        return self._parts.covariances if self.covariance == "shared" else self._by_state(self._parts.covariances)

    @classmethod
    def of(cls, weights: Floats, parts: Gaussian) -> Self:
        """From a Gaussian with a state for each component, those of state 0 first."""
        found = {name: values for name, (values, _) in parts.estimates().items()}
        shared = {"covariances"} if parts.covariance == "shared" else set()
        return cls(
            weights,
            **{
                name: each if name in shared else each.reshape(*weights.shape, *each.shape[1:])
                for name, each in found.items()
            },
        )

    @cached_property
    def _log_weights(self) -> Floats:
        return log_of(self.weights)

    def _joint(self, x: Floats) -> Floats:
        return self._parts.log_density(x).reshape(len(x), *self.weights.shape) + self._log_weights

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self._joint(x), axis=2))

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        shares = np.exp(self._joint(x) - self.log_density(x)[:, :, None]) * weights[:, :, None]
        return np.append(shares.sum(axis=0), self._parts.statistics(x, shares.reshape(len(x), self.weights.size)))

    def statistics_shape(self) -> tuple[int, ...]:
        return (self.weights.size + math.prod(self._parts.statistics_shape()),)

    def _split(self, statistics: Floats) -> tuple[Floats, Floats]:
        counts, rest = np.split(statistics, [self.weights.size])
        return counts.reshape(self.weights.shape), rest.reshape(self._parts.statistics_shape())

    def _stretches(self, x: Floats) -> Any:
        step = _CELLS // (self.weights.size * LANES) + 1
        room = np.empty((min(step, len(x)), self.weights.size, LANES))
        for start in range(0, len(x), step):
            own = x[rows := slice(start, start + step)]
            self._parts.score_block(own, room[: len(own)])
            yield rows, room[: len(own)]

    def score_block(self, x: Floats, out: Floats) -> None:
        for rows, scores in self._stretches(x):
            mixture.score(x[rows], scores, self._log_weights, out[rows])

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        counts, moments = self._split(total)
        for rows, scores in self._stretches(x):
            mixture.share_out(x[rows], scores, self._log_weights, weights[rows], counts)
            self._parts.add_block(x[rows], scores, moments)

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        counts, moments = self._split(statistics)
        weights = (
            self.weights
            if "weights" in settings.frozen
            else tables.from_counts(counts, self.weights, settings.smoothing)
        )
        return self.of(weights, self._parts.reestimate(moments, settings))

    def log_prior(self, smoothing: float) -> float:
        return tables.log_prior(self.weights, smoothing)

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        chosen = (rng.random(len(states))[:, None] >= self.weights.cumsum(axis=1)[states, :-1]).sum(axis=1)
        return self._parts.sample(states * self.weights.shape[1] + chosen, rng)

    def marginals(self, x: Floats) -> list[Marginal]:
        from scipy.stats import norm

        means, variances = (
            np.moveaxis(each.reshape(*self.weights.shape, -1), 2, 0) for each in (self.means, self.variances)
        )
        return [Marginal(norm(*pair), self.weights) for pair in zip(means, np.sqrt(variances), strict=True)]

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        own = {name: (getattr(self, name), link) for name, (_, link) in self._parts.estimates().items()}
        return {"weights": (self.weights, "simplex"), **own}

    def loosened(self) -> Self:
        """Components that are alike would stay so, and are moved apart."""
        count = self.weights.shape[1]
        means, variances = (each.reshape(self.n_states, count, -1) for each in (self.means, self.variances))
        offsets = np.linspace(-0.8, 0.8, count)[np.add.outer(np.arange(count), np.arange(self.n_columns)) % count]
        alike = (np.ptp(means, axis=1, keepdims=True) ** 2 <= 1e-12 * variances).all(axis=(1, 2), keepdims=True)
        moved = means + alike * (count > 1) * offsets * np.sqrt(variances)
        return self.replaced({"weights": tables.loosened(self.weights, 0.01), "means": moved.reshape(self.means.shape)})

    def in_order(self, order: Ints) -> Self:
        places = np.arange(self.weights.size).reshape(self.weights.shape)[order]
        within = np.argsort(self.means.reshape(self.weights.size, -1)[places, 0], axis=1, kind="stable")
        places = np.take_along_axis(places, within, 1)
        return self.of(self.weights.reshape(-1)[places], self._parts.in_order(places.reshape(-1)))

    def moments(self) -> Moments:
        means = self.means.reshape(*self.weights.shape, -1)
        centres = np.einsum("km,kmd->kd", self.weights, means)
        squares = self.variances.reshape(means.shape) + (means - centres[:, None]) ** 2
        return Moments(centres, np.einsum("km,kmd->kd", self.weights, squares))

    def locations(self) -> Floats:
        return self.moments().means

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        return list(dict.fromkeys((part // self.weights.shape[1], d) for part, d in self._parts.collapsed(settings)))
