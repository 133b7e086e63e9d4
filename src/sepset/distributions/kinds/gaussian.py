"""Gaussian emissions, for real numbers.

    log p(x | state k) = -log det(2 pi S_k) / 2 - (x - m_k)' S_k^-1 (x - m_k) / 2

The M-step sets the mean m_k and the covariance S_k to the weighted mean and covariance of the data. Moments are summed
about each state's current mean, so a large offset costs no precision.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Bools, Floats, Ints, are_finite, frozen
from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.jit.lanes import LANES
from sepset.distributions import covariance
from sepset.distributions.backends import by_step
from sepset.distributions.base import (
    ANY_NUMBER,
    NO_WEIGHT,
    CollapsedAt,
    FitSettings,
    Link,
    Moments,
    as_floats,
)
from sepset.distributions.blanks import Precisions, blanks_for, precisions_of
from sepset.distributions.built_in import BuiltInEmission, StartRequest, StoredNumbers
from sepset.distributions.description import ParameterTable, SummaryContext
from sepset.distributions.diagonal import ROUNDING, add_moments, fit_columns, score_diagonal
from sepset.distributions.families import Normal
from sepset.distributions.labelling import ParameterLabels
from sepset.distributions.marginal import Marginal
from sepset.distributions.regrouping import partly_blank_places, put_steps, steps_at
from sepset.distributions.scatter import add_scatter, score_full
from sepset.distributions.spreads import NEAR_FLOOR, overall_moments

if TYPE_CHECKING:
    from sepset.engines.trellis.gpu.densities import GpuDensity

_ASYMMETRY = 1e-8  # the most by which a correlation may differ from its mirror image
_FLAT = 2  # A covariance has collapsed if its least eigenvalue is within this factor of its floor.
_CORRELATIONS_SHOWN = 6  # the most states whose correlations a summary prints


class Gaussian(BuiltInEmission):
    """State k emits a normal vector with mean `means[k]`; `means` is (K,) for one column, else (K, D).

    Give `variances`, shaped like `means` or one number, for independent columns; or `covariances`, (K, D, D),
    or (D, D) for one that all states share. `covariance` says which: "diagonal", "full" or "shared".

    Fitting keeps each variance at or above h^2 / 12, the variance of rounding to h, where h is the smallest gap
    between two values of the column. That binds only on a state that sits on one value, whose likelihood
    would otherwise grow without end.
    """

    kind = "gaussian"
    closed_form = True
    spellings = ("normal",)
    stored_keys = {
        "means": StoredNumbers.ARRAY,
        "variances": StoredNumbers.NUMBER_OR_ARRAY,
        "covariances": StoredNumbers.ARRAY,
    }
    kind_with_inputs = "regression"
    kind_with_components = "mixture"
    parameters = ("means", "variances", "covariances")
    plain_range = ANY_NUMBER

    def __init__(
        self, means: ArrayLike, variances: ArrayLike | None = None, covariances: ArrayLike | None = None
    ) -> None:
        if (variances is None) == (covariances is None):
            raise InputError("a Gaussian takes either variances or covariances")
        labels = ParameterLabels()
        means = labels.bare(means, "means")
        variances = labels.bare(variances, "variances")
        covariances = labels.bare(covariances, "covariances", [("column", "column"), ("state", "column", "column")])
        self._keep_labels(labels)

        self.means = as_numbers(means, "means", [1, 2])
        # `_means` and `_variances` are (K, D), even for one column.
        self._means = self.means.reshape(len(self.means), -1).copy()
        self.n_states, self.n_columns = self._means.shape
        if covariances is None:
            self.covariance = "diagonal"
            self._variances = self._checked_variances(as_numbers(variances, "variances", [0, 1, 2]))
        else:
            self.covariances = self._checked_covariances(as_numbers(covariances, "covariances", [2, 3]))
            self.covariance = "shared" if self.covariances.ndim == 2 else "full"
            self._variances = covariance.diagonals(self._covariance_stack).copy()
        self.variances = frozen(self._variances.reshape(self.means.shape).copy())

    def _checked_variances(self, variances: Floats) -> Floats:
        if variances.shape not in ((), self.means.shape, self._means.shape):
            raise InputError(f"means have shape {self.means.shape}, so variances cannot have {variances.shape}")
        if variances.min() <= 0:
            raise InputError(f"a variance is {variances.min():g}; variances must be above 0")
        if variances.ndim == 0:
            return np.full(self._means.shape, variances)
        return variances.reshape(self._means.shape).copy()

    def _checked_covariances(self, covariances: Floats) -> Floats:
        square = (self.n_columns, self.n_columns)
        if covariances.shape not in (square, (self.n_states, *square)):
            wanted = f"{(self.n_states, *square)}, or {square} if shared"
            raise InputError(f"covariances have shape {covariances.shape}; these means need {wanted}")

        def require(quality: str, holds: Bools) -> None:
            if not holds.all():
                whose = f"the covariance of state {np.argmin(holds)}" if covariances.ndim == 3 else "the covariance"
                raise InputError(f"{whose} is not {quality}")

        stack = covariances.reshape(-1, *square)
        variances = covariance.diagonals(stack)
        spreads = np.sqrt(np.abs(variances))
        tolerances = _ASYMMETRY * spreads[:, :, None] * spreads[:, None, :]
        matches_mirror = np.abs(stack - covariance.transposed(stack)) <= tolerances
        require("symmetric", np.asarray(matches_mirror.all(axis=(1, 2))))
        require("positive definite", variances.min(axis=1) > 0)
        require("positive definite", covariance.least_eigenvalues(stack, variances) > ROUNDING)
        return covariances

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """Every state with the mean and the variance of all the data."""
        means, variances = overall_moments(as_floats(request.values))
        state_means = request.for_each_state(means)
        if request.covariance == "diagonal":
            return cls(state_means, request.for_each_state(variances))
        if request.covariance == "shared":
            return cls(state_means, covariances=np.diag(variances))
        return cls(state_means, covariances=[np.diag(variances)] * request.n_states)

    # Parameters.

    @cached_property
    def covariances(self) -> Floats:
        """The covariances as they were given; or, if variances were, (K, D, D) diagonal matrices of those."""
        return frozen(self._variances[:, :, None] * np.eye(self.n_columns))

    @property
    def _covariance_stack(self) -> Floats:
        """(K, D, D), even if the states share one."""
        if self.covariances.ndim == 3:
            return self.covariances
        return np.broadcast_to(self.covariances, (self.n_states, self.n_columns, self.n_columns))

    @property
    def _dispersion(self) -> Floats:
        """The variances or the covariances, whichever this Gaussian is defined by."""
        return self._variances if self.covariance == "diagonal" else self.covariances

    def _rebuilt(self, means: Floats, dispersion: Floats) -> Self:
        """A Gaussian with the same form of covariance, and these parameters."""
        is_diagonal = self.covariance == "diagonal"
        is_alike = type(self) is Gaussian and means.shape == self.means.shape
        if not (is_alike and are_finite(means) and are_finite(dispersion)):
            return type(self)(means, dispersion) if is_diagonal else type(self)(means, None, dispersion)

        # They come from sound parameters, and the constructor's other checks would outweigh an iteration on short data.
        result = object.__new__(type(self))
        state = vars(result)
        if is_diagonal:
            variances = dispersion.copy()
        else:
            state["covariances"] = frozen(dispersion.copy())
            variances = np.empty(self._means.shape)
            variances[:] = dispersion.diagonal(axis1=-2, axis2=-1)
        state.update(
            means=frozen(means.copy()),
            variances=frozen(variances.reshape(means.shape).copy()),
            _means=means.reshape(self._means.shape).copy(),
            _variances=variances,
            n_states=self.n_states,
            n_columns=self.n_columns,
            covariance=self.covariance,
        )
        return result

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        """W and c such that log p = c - |W (x - mean)|^2. For independent columns both are (K, D), a term a column."""
        if self.covariance != "diagonal":
            return covariance.whiten(self._covariance_stack)
        scales = math.sqrt(0.5) / np.sqrt(self._variances)
        log_norms = -0.5 * (math.log(2 * math.pi) + np.log(self._variances))
        return scales, log_norms

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """The means, and the variances or the covariances."""
        if self.covariance == "diagonal":
            return {"means": (self.means, "real"), "variances": (self.variances, "positive")}
        return {"means": (self.means, "real"), "covariances": (self.covariances, "covariance")}

    # Scoring and learning.

    def log_density(self, x: Floats) -> Floats:
        """The log density of each step's filled cells: (steps, K)."""
        return covariance.log_density(x, self._means, self._covariance_stack)

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """Weighted sums of the deviations from the means.

        For independent columns they are (3, K, D): of the powers 0, 1 and 2. Otherwise they are (K, D + 1, D + 1): the
        lower triangle of u u', with u = (1, deviations).
        """
        if self.covariance != "diagonal":
            return covariance.scatter(x, weights, self._means, self._covariance_stack)
        deviations = np.nan_to_num(x[:, None] - self._means)
        cell_weights = weights[:, :, None] * ~np.isnan(x[:, None])
        return np.stack([(cell_weights * deviations**power).sum(axis=0) for power in range(3)])

    def statistics_shape(self) -> tuple[int, ...]:
        """The shape that `statistics` describes."""
        if self.covariance == "diagonal":
            return 3, self.n_states, self.n_columns
        return self.n_states, self.n_columns + 1, self.n_columns + 1

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """The weighted means and floored covariances. A state with no data keeps its own."""
        fits_means = "means" not in settings.frozen
        fits_spreads = settings.frozen.isdisjoint(("variances", "covariances"))
        if self.covariance == "diagonal" and settings.shared:
            return self._with_shared_columns(statistics, settings, fits_means, fits_spreads)
        if self.covariance == "diagonal":
            means: Floats = self._means.copy()
            variances = self._variances.copy()
            fit_columns(statistics, settings.variance_floors, fits_means, fits_spreads, means, variances)
            return self._rebuilt(means.reshape(self.means.shape), variances)

        totals = statistics[:, 0, 0]
        totals = np.where(totals > NO_WEIGHT, totals, 0.0)
        divisors = np.where(totals > 0, totals, np.inf)[:, None]  # An unused state's shift is then 0.
        deviation_sums = statistics[:, 1:, 0]
        own_shifts = deviation_sums / divisors if fits_means else np.zeros_like(self._means)
        shifts = own_shifts
        if fits_means and "means" in settings.shared:
            shifts = self._shared_shifts(own_shifts, totals, settings)
        means = (self._means + shifts).reshape(self.means.shape)
        if not fits_spreads:
            return self._rebuilt(means, self.covariances)

        lower = statistics[:, 1:, 1:]
        about_old_means = np.where(covariance.lower_triangle(self.n_columns), lower, covariance.transposed(lower))
        samples = (about_old_means - deviation_sums[:, :, None] * own_shifts[:, None, :]) / divisors[:, :, None]
        if shifts is not own_shifts:
            misses = shifts - own_shifts
            samples += misses[:, :, None] * misses[:, None, :]
        return self._rebuilt(means, self._fitted_covariances(samples, totals, settings))

    def _fitted_covariances(self, samples: Floats, totals: Floats, settings: FitSettings) -> Floats:
        """From each state's sample covariance about its new mean."""
        if self.covariance == "shared":
            settings = replace(settings, shared={"covariances": (True,)}, components=1)
        samples = settings.pooled("covariances", samples, totals[:, None, None])
        used = settings.pooled("covariances", totals) > 0
        # A start that is already under the floor may stay there, or the objective could fall.
        floors = np.minimum(settings.variance_floors, self._variances)
        kept = slice(1 if self.covariance == "shared" else None)
        before = self._covariance_stack[kept]
        fitted = covariance.floored(samples[kept], floors[kept], before)
        return np.where(used[kept, None, None], fitted, before).reshape(self.covariances.shape)

    def _shared_shifts(self, own_shifts: Floats, totals: Floats, settings: FitSettings) -> Floats:
        """The best moves of the means at the old covariances, if some columns must move together.

        Those move by generalised least squares. Each other column then follows by its regression on them.
        """
        is_shared = np.array(settings.shared["means"])
        with_shared = self._covariance_stack[:, :, is_shared]
        precisions = np.asarray(np.linalg.inv(with_shared[:, is_shared]), np.float64)
        wanted = own_shifts[:, is_shared, None]
        whole = replace(settings, shared={"means": (True,)}, state_weights=totals)
        common = np.linalg.solve(whole.pooled("means", precisions), whole.pooled("means", precisions @ wanted))
        shifts = own_shifts + (with_shared @ precisions @ (common - wanted))[:, :, 0]
        shifts[:, is_shared] = common[:, :, 0]
        return np.asarray(shifts)

    def _with_shared_columns(
        self, moments: Floats, settings: FitSettings, fits_means: bool, fits_variances: bool
    ) -> Self:
        """`fit_columns`, where states share parameters: the means at the old variances, and then the variances."""
        totals = np.where(moments[0] > NO_WEIGHT, moments[0], 0.0)
        mean_deviations, mean_squares = moments[1:] / np.where(totals > 0, totals, np.inf)
        shifts = np.zeros_like(totals)
        if fits_means:
            precisions = self._variances.min(axis=0) / self._variances
            shifts = settings.pooled("means", mean_deviations, totals * precisions)
        variances = self._variances
        if fits_variances:
            squares = np.maximum(mean_squares - shifts * (2 * mean_deviations - shifts), ROUNDING * shifts**2)
            floors = np.minimum(settings.variance_floors[: self.n_columns], variances)
            fitted = np.maximum(settings.pooled("variances", squares, totals), floors)
            variances = np.where(settings.pooled("variances", totals) > 0, fitted, variances)
        return self._rebuilt((self._means + shifts).reshape(self.means.shape), variances)

    # Kernels. Under a full covariance they take the partly blank steps apart; or, if it is nearly singular, the
    # plain methods do.

    @cached_property
    def _precisions(self) -> Precisions | None:
        return precisions_of(self._covariance_stack, self._whitened[0])

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        whiteners, log_norms = self._whitened
        if self.covariance == "diagonal":
            score_diagonal(x, self._means, whiteners, log_norms, scores)
            return
        score_full(x, self._means, whiteners, log_norms, scores, None)
        places = partly_blank_places(x)
        if places is None:
            return
        if self._precisions is None:
            skipped = _partly_blank(x)
            by_step(scores)[skipped] = self.log_density(by_step(x)[skipped])
            return
        steps = steps_at(places, x)
        their_scores = np.empty((len(steps), self.n_states, LANES))
        score_full(steps, self._means, whiteners, log_norms, their_scores, blanks_for(self._precisions))
        put_steps(places, their_scores, scores)

    def add_lane_statistics(self, x: Floats, weights: Floats, total: Floats) -> None:
        """`statistics`, compiled."""
        if self.covariance == "diagonal":
            add_moments(x, weights, self._means, total)
            return
        add_scatter(x, weights, self._means, total, None)
        places = partly_blank_places(x)
        if places is None:
            return
        if self._precisions is None:
            skipped = _partly_blank(x)
            total += self.statistics(by_step(x)[skipped], by_step(weights)[skipped])
            return
        add_scatter(steps_at(places, x), steps_at(places, weights), self._means, total, blanks_for(self._precisions))

    def gpu_density(self, has_partly_blank_rows: Callable[[], bool]) -> "GpuDensity | None":
        """The device functions for this form of covariance. A full one leaves partly blank rows to the host."""
        from sepset.distributions import gpu_kernels

        if self.covariance == "diagonal":
            return gpu_kernels.diagonal_gaussian(self._means, *self._whitened)
        if has_partly_blank_rows():
            return None
        return gpu_kernels.full_gaussian(self._means, *self._whitened)

    # Values.

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """One draw from each of the given states."""
        noise = rng.standard_normal((len(states), self.n_columns))
        if self.covariance == "diagonal":
            return self._means[states] + noise * np.sqrt(self._variances)[states]
        for state, factor in enumerate(np.linalg.cholesky(self._covariance_stack)):
            in_state = states == state
            noise[in_state] = noise[in_state] @ factor.T
        return self._means[states] + noise

    def marginals(self, x: Floats) -> list[Marginal]:
        """Each column's own normal distribution."""
        spreads = np.sqrt(self._variances)
        return [Marginal(Normal(self._means[:, d, None], spreads[:, d, None])) for d in range(self.n_columns)]

    def describe(self, context: SummaryContext) -> list[ParameterTable | str]:
        """The means, the standard deviations and any correlations."""
        spreads = np.sqrt(self._variances)
        if self.n_columns == 1:
            title = f"Distribution of {context.columns[0]}"
            return [ParameterTable(title, context.states, ["mean", "sd"], np.hstack([self._means, spreads]))]
        return [
            ParameterTable("Means", context.states, context.columns, self._means),
            ParameterTable("Standard deviations", context.states, context.columns, spreads),
            *self._correlation_tables(context, spreads),
        ]

    def _correlation_tables(self, context: SummaryContext, spreads: Floats) -> list[ParameterTable]:
        if self.covariance == "diagonal":
            return []
        if self.covariance == "shared":
            titles = ["Correlations"]
        else:
            titles = [f"Correlations in state {state}" for state in context.states[:_CORRELATIONS_SHOWN]]
        correlations = self.covariances / spreads[:, :, None] / spreads[:, None, :]
        return [
            ParameterTable(title, context.columns, context.columns, matrix)
            for title, matrix in zip(titles, correlations, strict=False)
        ]

    # For a fit from scratch, and for its report.

    def in_order(self, order: Ints) -> Self:
        """The Gaussian with its states in this order."""
        dispersion = self._dispersion if self.covariance == "shared" else self._dispersion[order]
        return self._rebuilt(self.means[order], dispersion)

    def moments(self) -> Moments:
        """The means and the variances."""
        return Moments(self._means, self._variances)

    def locations(self) -> Floats:
        """The means, and then the variances."""
        return np.column_stack([self._means, self._variances])

    def collapsed(self, settings: FitSettings) -> list[CollapsedAt]:
        """Each variance that is on its floor, and each other state whose covariance is flat in some direction."""
        if settings.frozen & {"variances", "covariances"}:
            return []
        floors = settings.variance_floors
        varied = settings.resolution > 0
        on_floor = (self._variances <= floors * NEAR_FLOOR) & varied
        collapsed: list[CollapsedAt] = [(k, d) for k, d in np.argwhere(on_floor).tolist()]
        if self.covariance != "diagonal" and varied.sum() > 1:
            units = np.maximum(floors, covariance.LEAST_EIGENVALUE * self._variances)[:, varied]
            among_varied = self._covariance_stack[:, varied][:, :, varied]
            flat = covariance.least_eigenvalues(among_varied, units) <= _FLAT
            collapsed += [(k, None) for k in np.flatnonzero(flat & ~on_floor.any(axis=1)).tolist()]
        return collapsed


def _partly_blank(x: Floats) -> Bools:
    """The steps, of flat data or of a block, that have both a blank cell and a filled one."""
    blank = np.isnan(x)
    return np.asarray(blank.any(axis=1) & ~blank.all(axis=1))
