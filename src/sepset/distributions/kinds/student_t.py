"""Student's t emissions, for real numbers with heavy tails.

With z = (x - mean) / scale, v degrees of freedom, and B the beta function,

    log p(x) = -(v + 1) / 2 log(1 + z^2 / v) - log(v) / 2 - log B(v / 2, 1 / 2) - log scale

The M-step takes the best v at the old mean and scale, by `interpolation`. It then takes one step of the EM in which a
far point gets a small weight u = (v + 1) / (v + z^2).
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.lane_functions import log1p
from sepset.core.jit.lanes import Lanes, maximum, minimum
from sepset.core.jit.methods import with_methods
from sepset.distributions.base import ANY_NUMBER, CollapsedAt, FitSettings, Moments, as_floats
from sepset.distributions.built_in import StartRequest, StoredNumbers
from sepset.distributions.cells import Prepared, Terms, add_cell_terms, score_cells, scratch_for_terms
from sepset.distributions.columnwise import ColumnParameters, Columnwise, inverse_of
from sepset.distributions.families import Frozen
from sepset.distributions.interpolation import NODES, best_steps, between_nodes
from sepset.distributions.marginal import Marginal
from sepset.distributions.spreads import NEAR_FLOOR, overall_moments

LEAST_DOF = 1.01
MOST_DOF = 1000.0
_STARTING_DOF = 8.0
_LARGEST_Z = 1e150  # Its square is still a float.
_ROUNDING = 1e-13  # relative to a sum of squares
_TERMS_AT_A_NODE = 4
_OWN_CONSTANTS = 5  # in the kernels' table, before those of the nodes
_CONSTANTS_AT_A_NODE = 3


class StudentT(Columnwise):
    """State k emits `means[k]` + `scales[k]` T, where T has `dof[k]` degrees of freedom.

    A fit keeps those from 1.01, so that there is a mean, to 1,000, which is Gaussian in effect.
    """

    kind = "student-t"
    spellings = ("t", "studentt")
    stored_keys = {
        "means": StoredNumbers.ARRAY,
        "scales": StoredNumbers.NUMBER_OR_ARRAY,
        "dof": StoredNumbers.NUMBER_OR_ARRAY,
    }
    links = {"means": "real", "scales": "positive", "dof": "positive"}
    plain_range = ANY_NUMBER
    means: Floats
    scales: Floats
    dof: Floats

    def __init__(self, means: ArrayLike, scales: ArrayLike, dof: ArrayLike) -> None:
        self._set_parameters(means=means, scales=scales, dof=dof)

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """The mean and the spread of all the data, and moderate tails, in every state."""
        means, variances = overall_moments(as_floats(request.values))
        return cls(request.for_each_state(means), request.for_each_state(np.sqrt(variances)), _STARTING_DOF)

    def _log_densities(self, x: Floats, parameters: ColumnParameters) -> Floats:
        z = (x - parameters["means"]) / parameters["scales"]
        return _log_standard_density(z**2, parameters["dof"]) - np.log(parameters["scales"])

    def _terms(self, x: Floats, parameters: ColumnParameters) -> Iterator[Floats]:
        """At each trial value of the degrees of freedom: the log density, u, u z and u z^2."""
        z = np.clip((x - parameters["means"]) / parameters["scales"], -_LARGEST_Z, _LARGEST_Z)
        squares = z**2
        for factor in np.exp(NODES):
            dof = parameters["dof"] * factor
            u = (dof + 1) / (dof + squares)
            yield _log_standard_density(squares, dof)
            yield u
            yield u * z
            yield u * squares

    def _m_step(self, averages: Floats, parameters: ColumnParameters, settings: FitSettings) -> dict[str, Floats]:
        scales = parameters["scales"]
        dof = parameters["dof"]
        log_densities, *moments_at_nodes = (averages[term::_TERMS_AT_A_NODE] for term in range(_TERMS_AT_A_NODE))

        if "dof" in settings.frozen:
            steps = np.zeros_like(dof)
        else:
            steps = best_steps(log_densities, np.log(LEAST_DOF / dof), np.log(MOST_DOF / dof))
        mean_u, mean_uz, mean_uzz = (between_nodes(at_nodes, steps) for at_nodes in moments_at_nodes)

        # The shifts and the squares are in units of the old scales.
        shifts = np.zeros_like(scales) if "means" in settings.frozen else mean_uz / mean_u
        squares = np.maximum(mean_uzz - shifts * mean_uz, _ROUNDING * mean_uzz)
        # A start that is already under the floor may stay there, or the objective could fall.
        floors = np.minimum(np.sqrt(settings.variance_floors), scales)
        return {
            "means": parameters["means"] + shifts * scales,
            "scales": np.maximum(scales * np.sqrt(squares), floors),
            "dof": dof * np.exp(steps),
        }

    def _draw(self, parameters: ColumnParameters, rng: np.random.Generator) -> Array:
        return parameters["means"] + parameters["scales"] * rng.standard_t(parameters["dof"])

    def _marginal(self, parameters: ColumnParameters) -> Marginal:
        from scipy.stats import t

        return Marginal(Frozen(t, parameters["dof"], parameters["means"], parameters["scales"]))

    def moments(self) -> Moments:
        """The means and the squared scales. The scale stands for the spread, as the variance may be infinite."""
        return Moments(self._as_matrix(self.means), self._as_matrix(self.scales) ** 2)

    def collapsed(self, settings: FitSettings) -> list[CollapsedAt]:
        """Each scale that is on its floor, in a column that is not constant."""
        if "scales" in settings.frozen:
            return []
        floors = np.where(settings.resolution > 0, settings.variance_floors, 0.0)
        return self._places(self._as_matrix(self.scales) ** 2 <= NEAR_FLOOR * floors)

    def _kernel_constants(self, parameters: ColumnParameters) -> list[Floats]:
        scales = parameters["scales"]
        dof = parameters["dof"]
        log_peaks = _log_standard_density(np.zeros(1), dof) - np.log(scales)
        at_nodes = dof * np.exp(NODES)
        by_node = np.stack([at_nodes, inverse_of(at_nodes), _log_standard_density(np.zeros(1), at_nodes)], axis=2)
        return [parameters["means"], inverse_of(scales), dof, inverse_of(dof), log_peaks, by_node.reshape(len(dof), -1)]

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        _score(x, self._kernel_table, scores)

    def add_lane_statistics(self, x: Floats, weights: Floats, total: Floats) -> None:
        """`statistics`, compiled."""
        _add_terms(x, weights, self._kernel_table, total, scratch_for_terms())


def _log_standard_density(squares: Floats, dof: Floats) -> Floats:
    """The log density at a mean of 0 and a scale of 1, from z^2."""
    log_normalisers = np.log(dof) / 2 + betaln(dof / 2, 0.5)
    return np.asarray(np.log1p(squares / dof) * (-(dof + 1) / 2) - log_normalisers)


@with_methods
class _Formulas(NamedTuple):
    """The kind's `CellFormulas`."""

    table: Floats  # (D, K, any): the `_kernel_constants`

    def prepare(self, values: Lanes, d: int) -> Prepared:
        return values, values

    def cell_score(self, prepared: Prepared, d: int, k: int) -> Lanes:
        mean = self.table[d, k, 0]
        inverse_scale = self.table[d, k, 1]
        dof = self.table[d, k, 2]
        inverse_dof = self.table[d, k, 3]
        log_peak = self.table[d, k, 4]
        z = (prepared[0] - mean) * inverse_scale
        score: Lanes = log_peak - (dof + 1) / 2 * log1p(z * z * inverse_dof)
        return score

    def cell_terms(self, prepared: Prepared, d: int, k: int, batch: int) -> Terms:
        """A batch is the terms at one node."""
        mean = self.table[d, k, 0]
        inverse_scale = self.table[d, k, 1]
        at_node = _OWN_CONSTANTS + _CONSTANTS_AT_A_NODE * batch
        dof = self.table[d, k, at_node]
        inverse_dof = self.table[d, k, at_node + 1]
        log_peak = self.table[d, k, at_node + 2]
        z = minimum(maximum((prepared[0] - mean) * inverse_scale, -_LARGEST_Z), _LARGEST_Z)
        square = z * z
        u = (dof + 1) / (dof + square)
        return log_peak - (dof + 1) / 2 * log1p(square * inverse_dof), u, u * z, u * square


@kernel
def _score(x: Floats, table: Floats, scores: Floats) -> None:
    score_cells(_Formulas(table), x, scores)


@kernel
def _add_terms(x: Floats, weights: Floats, table: Floats, total: Floats, scratch: Floats) -> None:
    add_cell_terms(_Formulas(table), x, weights, total, scratch)
