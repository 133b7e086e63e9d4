"""Emissions of real numbers with heavy tails."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import betaln

from sepset.core.arrays import Floats
from sepset.distributions.base import ANY_NUMBER, FitSettings, Moments
from sepset.distributions.columnwise import NODES, Columnwise, best_step, between_nodes
from sepset.distributions.kernels import families
from sepset.distributions.kinds.gaussian import variance_floors
from sepset.distributions.marginal import Marginal

LEAST_DOF, MOST_DOF = 1.01, 1000.0


class StudentT(Columnwise):
    """State k emits `means[k]` + `scales[k]` T, where T has `dof[k]` degrees of freedom.

    A fit keeps those from 1.01, so that there is a mean, to 1,000, which is Gaussian in effect. An iteration takes
    the best `dof`, and then one step of the EM in which a far point gets a small weight u = (dof + 1) / (dof + z^2).
    """

    links = {"means": "real", "scales": "positive", "dof": "positive"}
    closed_form, plain_range = False, ANY_NUMBER
    means: Floats
    scales: Floats
    dof: Floats

    def __init__(self, means: Any, scales: Any, dof: Any) -> None:
        self._set(means=means, scales=scales, dof=dof)

    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        return _log_standard(((x - own["means"]) / own["scales"]) ** 2, own["dof"]) - np.log(own["scales"])

    def _numbers(self, **own: Floats) -> list[Floats]:
        return [own["means"], own["scales"], own["dof"], self._log_cells(own["means"], **own)]

    def score_block(self, x: Floats, out: Floats) -> None:
        families.student(x, self._table, out)

    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        squares = (z := np.clip((x - own["means"]) / own["scales"], -1e150, 1e150)) ** 2
        for dof in own["dof"] * np.exp(NODES)[:, None, None]:
            yield from (_log_standard(squares, dof), u := (dof + 1) / (dof + squares), u * z, u * squares)

    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        step = best_step(moments[::4], np.log(LEAST_DOF / own["dof"]), np.log(MOST_DOF / own["dof"]))
        step *= "dof" not in settings.frozen
        mass, first, second = (between_nodes(moments[n::4], step) for n in (1, 2, 3))
        dof, shift = own["dof"] * np.exp(step), first / mass * ("means" not in settings.frozen)
        squares = np.maximum(second - shift * first, 1e-13 * second)
        floor = np.minimum(np.sqrt(variance_floors(settings.resolution)), own["scales"])
        return {
            "means": own["means"] + shift * own["scales"],
            "scales": np.maximum(own["scales"] * np.sqrt(squares), floor),
            "dof": dof,
        }

    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        return Marginal(stats.t(own["dof"], own["means"], own["scales"]))

    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        return own["means"] + own["scales"] * rng.standard_t(own["dof"])

    def moments(self) -> Moments:
        """The scale stands for the spread, as the variance may be infinite."""
        return Moments(self._by_state(self.means), self._by_state(self.scales) ** 2)

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        floors = variance_floors(settings.resolution) * (settings.resolution > 0)
        return self._where(self.scales.reshape(self.n_states, -1) ** 2 <= 1.001 * floors)


def _log_standard(squares: Floats, dof: Floats) -> Floats:
    return np.asarray(np.log1p(squares / dof) * (-(dof + 1) / 2) - (np.log(dof) / 2 + betaln(dof / 2, 0.5)))
