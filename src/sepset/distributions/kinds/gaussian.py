"""Emissions of real numbers."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Floats, Ints, frozen
from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.distributions import covariance
from sepset.distributions.base import ANY_NUMBER, NO_WEIGHT, Emission, FitSettings, Link, Moments
from sepset.distributions.kernels import gaussian
from sepset.distributions.marginal import Marginal

COVARIANCES = ("diagonal", "full", "shared")


class Gaussian(Immutable, Emission):
    """State k emits a normal vector with mean `means[k]`; `means` is (K,) for one column, else (K, D).

    Give `variances`, shaped like `means` or one number, for independent columns; or `covariances`, (K, D, D),
    or (D, D) for one that all states share. `covariance` says which: "diagonal", "full" or "shared".

    Fitting keeps each variance at or above h^2 / 12, the variance of rounding to h, where h is the smallest gap
    between two values of the column. That binds only on a state that sits on one value, whose likelihood
    would otherwise grow without end.
    """

    parameters = ("means", "variances", "covariances")
    plain_range = ANY_NUMBER

    def __init__(self, means: Any, variances: Any = None, covariances: Any = None) -> None:
        if (variances is None) == (covariances is None):
            raise InputError("a Gaussian takes either variances or covariances")
        self.means = as_numbers(means, "means", [1, 2])
        self._means = self.means.reshape(len(self.means), -1).copy()
        self.n_states, self.n_columns = self._means.shape
        if covariances is None:
            self.covariance = "diagonal"
            self._variances = self._check_variances(as_numbers(variances, "variances", [0, 1, 2]))
        else:
            self.covariances = self._check_covariances(as_numbers(covariances, "covariances", [2, 3]))
            self.covariance = "shared" if self.covariances.ndim == 2 else "full"
            self._variances = np.diagonal(self._stack, axis1=1, axis2=2).copy()
        self.variances = frozen(self._variances.reshape(self.means.shape).copy())

    def _check_variances(self, variances: Floats) -> Floats:
        if variances.shape not in ((), self.means.shape, self._means.shape):
            raise InputError(f"means have shape {self.means.shape}, so variances cannot have {variances.shape}")
        if variances.min() <= 0:
            raise InputError(f"a variance is {variances.min():g}; variances must be above 0")
        return np.broadcast_to(variances, variances.shape or self.means.shape).reshape(self._means.shape).copy()

    def _check_covariances(self, covariances: Floats) -> Floats:
        square = (self.n_columns, self.n_columns)
        if covariances.shape not in (square, (self.n_states, *square)):
            wanted = f"{(self.n_states, *square)}, or {square} if shared"
            raise InputError(f"covariances have shape {covariances.shape}; these means need {wanted}")
        stack = covariances.reshape(-1, *square)
        variances = np.diagonal(stack, axis1=1, axis2=2)
        spreads = np.sqrt(np.abs(variances))
        uneven = np.abs(stack - stack.transpose(0, 2, 1)) > 1e-8 * spreads[:, :, None] * spreads[:, None, :]
        if (wrong := uneven.any(axis=(1, 2))).any():
            fault = "symmetric"
        elif (wrong := variances.min(axis=1) <= 0).any() or (
            wrong := covariance.least_eigenvalues(stack, variances) <= 1e-14
        ).any():
            fault = "positive definite"
        else:
            return covariances
        whose = f"the covariance of state {np.argmax(wrong)}" if covariances.ndim == 3 else "the covariance"
        raise InputError(f"{whose} is not {fault}")

    @cached_property
    def covariances(self) -> Floats:
        """As given; built from the variances when those were given."""
        return frozen(self._variances[:, :, None] * np.eye(self.n_columns))

    @property
    def _stack(self) -> Floats:
        return np.broadcast_to(self.covariances, (self.n_states, self.n_columns, self.n_columns))

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        if self.covariance == "diagonal":
            return {"means": (self.means, "real"), "variances": (self.variances, "positive")}
        return {"means": (self.means, "real"), "covariances": (self.covariances, "covariance")}

    def marginals(self, x: Floats) -> list[Marginal]:
        from scipy.stats import norm

        return [Marginal(norm(self._means[:, [d]], np.sqrt(self._variances[:, [d]]))) for d in range(self.n_columns)]

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        if self.covariance == "diagonal":
            return np.sqrt(0.5) / np.sqrt(self._variances), -0.5 * (np.log(2 * np.pi) + np.log(self._variances))
        return covariance.whiten(self._stack)

    def log_density(self, x: Floats) -> Floats:
        return covariance.log_density(x, self._means, self._stack)

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        if self.covariance != "diagonal":
            return covariance.scatter(x, weights, self._means, self._stack)
        deviations, cells = (
            np.nan_to_num(x[:, None] - self._means),
            weights[:, :, None] * ~np.isnan(x[:, None]),
        )
        return np.stack([(cells * deviations**power).sum(axis=0) for power in range(3)])

    def statistics_shape(self) -> tuple[int, ...]:
        size = self.n_columns + 1
        return (3, *self._means.shape) if self.covariance == "diagonal" else (self.n_states, size, size)

    def score_block(self, x: Floats, out: Floats) -> None:
        if self.covariance == "diagonal":
            gaussian.score_diagonal(x, self._means, *self._whitened, out)
            return
        gaussian.score_full(x, self._means, *self._whitened, out)
        if (partial := _partly_blank(x)).any():
            out.transpose(0, 2, 1)[partial] = self.log_density(x.transpose(0, 2, 1)[partial])

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        if self.covariance == "diagonal":
            gaussian.add_moments(x, weights, self._means, total)
            return
        gaussian.add_scatter(x, weights, self._means, total)
        if (partial := _partly_blank(x)).any():
            total += self.statistics(x.transpose(0, 2, 1)[partial], weights.transpose(0, 2, 1)[partial])

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        diagonal = self.covariance == "diagonal"
        mass, first = statistics[:2] if diagonal else (statistics[:, :1, 0], statistics[:, 1:, 0])
        used = mass > NO_WEIGHT
        mass = np.where(used, mass, np.inf)
        shift = first / mass * ("means" not in settings.frozen)
        means = (self._means + shift).reshape(self.means.shape)
        if settings.frozen & {"variances", "covariances"}:
            return self._with(means, self._variances if diagonal else self.covariances)
        # A start that is already under the floor may stay there, or the objective could fall.
        floors = np.minimum(variance_floors(settings.resolution), self._variances)
        if diagonal:
            # After a move of many standard deviations the difference is rounding; the next iteration mends it.
            variances = np.maximum(statistics[2] / mass - shift**2, 1e-14 * shift**2)
            return self._with(means, np.where(used, np.maximum(variances, floors), self._variances))
        lower = statistics[:, 1:, 1:]
        centred = lower + np.tril(lower, -1).transpose(0, 2, 1) - first[:, :, None] * shift[:, None, :]
        if self.covariance == "shared":
            pooled = centred[used[:, 0]].sum(axis=0, keepdims=True) / max(mass[used].sum(), NO_WEIGHT)
            return self._with(
                means, covariance.floored(pooled, floors[:1], self._stack[:1])[0] if used.any() else self.covariances
            )
        fitted = covariance.floored(centred / mass[:, :, None], floors, self._stack)
        return self._with(means, np.where(used[:, :, None], fitted, self.covariances))

    def _with(self, means: Floats, spreads: Floats) -> Self:
        return type(self)(means, spreads) if self.covariance == "diagonal" else type(self)(means, None, spreads)

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(states), self.n_columns))
        if self.covariance == "diagonal":
            return self._means[states] + noise * np.sqrt(self._variances)[states]
        for state, factor in enumerate(np.linalg.cholesky(self._stack)):
            noise[states == state] = noise[states == state] @ factor.T
        return self._means[states] + noise

    def in_order(self, order: Ints) -> Self:
        spreads = self._variances if self.covariance == "diagonal" else self.covariances
        return self._with(self.means[order], spreads if self.covariance == "shared" else spreads[order])

    def moments(self) -> Moments:
        return Moments(self._means, self._variances)

    def locations(self) -> Floats:
        return np.column_stack([self._means, self._variances])

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        floors, varied = variance_floors(settings.resolution), settings.resolution > 0
        at_floor = (self._variances <= floors * 1.001) & varied
        found: list[tuple[int, int | None]] = [(k, d) for k, d in np.argwhere(at_floor).tolist()]
        if self.covariance != "diagonal" and varied.sum() > 1:
            units = np.maximum(floors, covariance.LEAST_EIGENVALUE * self._variances)[:, varied]
            flat = covariance.least_eigenvalues(self._stack[:, varied][:, :, varied], units) <= 2
            found += [(k, None) for k in np.flatnonzero(flat & ~at_floor.any(axis=1)).tolist()]
        return found


def variance_floors(resolution: Floats) -> Floats:
    """h^2 / 12. A constant column has no scale, and gets 1: a variance that all states share favours none."""
    return np.where(resolution > 0, np.maximum(resolution**2 / 12, 1e-300), 1.0)


def _partly_blank(x: Floats) -> Any:
    blanks = np.isnan(x)
    return blanks.any(axis=1) & ~blanks.all(axis=1)
