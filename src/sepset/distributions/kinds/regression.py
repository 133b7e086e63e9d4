"""Emissions whose mean depends on covariates, or on the column's own earlier values."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import as_numbers, whole_number
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.distributions.base import ANY_NUMBER, NO_WEIGHT, Emission, FitSettings, Link, Moments
from sepset.distributions.kernels import families
from sepset.distributions.kinds.gaussian import variance_floors
from sepset.distributions.marginal import Marginal


class Regression(Immutable, Emission):
    """State k emits `intercepts[k]` + `slopes[k]` . z + Gaussian noise, for one column.

    z is the covariates and then the column's last `lags` values, the latest first. `covariates` are positions among
    the model's covariates; by default, the first ones. `variances` is (K,), or one number that all states share. A
    step whose z has a blank counts as blank, as do the first `lags` of a sequence.
    """

    parameters = ("intercepts", "slopes", "variances")
    plain_range = ANY_NUMBER
    locations_in_words = "their slopes, lowest first"

    def __init__(
        self, intercepts: Any, slopes: Any, variances: Any, lags: int = 0, covariates: Iterable[int] | None = None
    ) -> None:
        self.intercepts, self.lags = as_numbers(intercepts, "intercepts", [1]), whole_number(lags, "lags")
        self.n_states, slopes = len(self.intercepts), as_numbers(slopes, "slopes", [1, 2])
        self.slopes, self.variances = slopes.reshape(len(slopes), -1), as_numbers(variances, "variances", [0, 1])
        given = range(self.slopes.shape[1] - self.lags) if covariates is None else covariates
        self.covariates = tuple(whole_number(each, "a covariate's position") for each in given)
        self.n_covariates = max(self.covariates, default=-1) + 1
        if self.slopes.shape != (self.n_states, len(self.covariates) + self.lags):
            raise InputError(
                f"slopes have shape {self.slopes.shape}; they need a row a state, with one for each covariate and lag"
            )
        if self.n_covariates > 100_000:
            raise InputError(f"a covariate's position is {self.n_covariates - 1:,}, and no table has so many columns")
        if self.variances.shape not in ((), (self.n_states,)) or self.variances.min() <= 0:
            raise InputError("variances must be above 0: one for each state, or one for all")
        self._inputs = np.append(np.add(self.covariates, 1), 1 + self.n_covariates + np.arange(self.lags)).astype(int)
        self._centres = np.zeros(self.slopes.shape)  # Moments are taken about these, so an offset costs no precision.

    def _means(self, x: Floats) -> Floats:
        return np.asarray(self.intercepts + np.einsum("tp,kp->tk", x[:, self._inputs], self.slopes))

    def log_density(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scores = -0.5 * ((x[:, :1] - self._means(x)) ** 2 / self.variances + np.log(2 * np.pi * self.variances))
        return np.where(np.isnan(scores), 0.0, scores)

    @cached_property
    def _table(self) -> Floats:
        variances = np.broadcast_to(self.variances, self.n_states)
        return np.column_stack([self.intercepts, variances, -0.5 * np.log(2 * np.pi * variances)])

    def score_block(self, x: Floats, out: Floats) -> None:
        families.regression(x, self._inputs, self.slopes, self._table, out)

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """The weighted sum of u u', with u = (1, z - centre, residual)."""
        residuals = x[:, :1] - self._means(x)
        rows = ~np.isnan(residuals[:, 0])
        z = x[rows][:, self._inputs].T - self._centres[:, :, None]
        u = np.concatenate([np.ones((self.n_states, 1, z.shape[2])), z, residuals[rows].T[:, None]], axis=1)
        return np.asarray(np.einsum("kit,kjt->kij", u * weights[rows].T[:, None], u))

    def statistics_shape(self) -> tuple[int, ...]:
        return self.n_states, len(self._inputs) + 2, len(self._inputs) + 2

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        intercepts, slopes, centres = self.intercepts.copy(), self.slopes.copy(), self._centres.copy()
        mass, squares = statistics[:, 0, 0], np.zeros(self.n_states)
        for k in np.flatnonzero(mass > NO_WEIGHT).tolist():
            # The ways in which the line may move, in terms of u.
            ways = np.eye(len(self._inputs) + 1)
            ways[0, 1:] = centres[k] * ("intercepts" in settings.frozen)
            ways = ways[
                :, ["intercepts" not in settings.frozen, *["slopes" not in settings.frozen] * len(self._inputs)]
            ]
            normal, cross = ways.T @ statistics[k, :-1, :-1] @ ways, ways.T @ statistics[k, :-1, -1]
            units = np.sqrt(np.maximum(normal.diagonal(), 1e-300))
            move = np.linalg.lstsq(normal / units / units[:, None], cross / units, 1e-12)[0] / units
            change, total = ways @ move, statistics[k, -1, -1]
            squares[k] = max(total - move @ cross, 1e-13 * total)
            intercepts[k] += (change[0] - change[1:] @ centres[k]) * ("intercepts" not in settings.frozen)
            slopes[k], centres[k] = slopes[k] + change[1:], centres[k] + statistics[k, 0, 1:-1] / mass[k]
        mass, squares = (mass, squares) if self.variances.ndim else (mass.sum(), squares.sum())
        fitted = np.maximum(
            squares / np.maximum(mass, NO_WEIGHT), np.minimum(variance_floors(settings.resolution)[0], self.variances)
        )
        variances = np.where((mass > NO_WEIGHT) & ("variances" not in settings.frozen), fitted, self.variances)
        return self.replaced({"intercepts": intercepts, "slopes": slopes, "variances": variances}).centred(centres)

    def centred(self, centres: Floats) -> Self:
        self._centres[:] = centres
        return self

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        raise InputError("a regression is sampled through its HMM, which has its covariates and earlier values")

    def sample_given(self, states: Ints, x: Floats, rng: np.random.Generator) -> Floats:
        spreads = np.sqrt(np.broadcast_to(self.variances, self.n_states))[states]
        return np.asarray(rng.normal(self._means(x)[np.arange(len(x)), states], spreads)[:, None])

    def marginals(self, x: Floats) -> list[Marginal]:
        from scipy.stats import norm

        return [Marginal(norm(self._means(x)[:, :, None], np.sqrt(self.variances).reshape(-1, 1)))]

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return {
            "intercepts": (self.intercepts, "real"),
            "slopes": (self.slopes, "real"),
            "variances": (self.variances, "positive"),
        }

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"lags": self.lags, "covariates": self.covariates}

    def replaced(self, values: Mapping[str, Any]) -> Self:
        return super().replaced(values).centred(self._centres.mean(axis=0))

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """States that differ in a slope differ in the product of that input and the residual from a common line."""
        residuals = x[:, :1] - self._means(x)[:, :1]
        return np.hstack([residuals, residuals * (x[:, self._inputs] - self._centres[0])])

    def moments(self) -> Moments:
        """The means are those at the average of the inputs."""
        levels = self.intercepts + self.slopes @ self._centres.mean(axis=0)
        return Moments(levels[:, None], np.broadcast_to(self.variances, self.n_states)[:, None])

    def locations(self) -> Floats:
        return np.column_stack([self.slopes, self.intercepts])

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        floor = 1.001 * variance_floors(settings.resolution)[0] * (settings.resolution[0] > 0)
        return [(k, 0) for k in np.flatnonzero(self.variances <= floor).tolist()]
