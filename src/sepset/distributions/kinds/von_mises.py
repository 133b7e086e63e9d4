"""Emissions of angles, such as the turns of an animal's track."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import i0e, i1e

from sepset.core.arrays import Bools, Floats
from sepset.distributions.base import FitSettings
from sepset.distributions.columnwise import Columnwise
from sepset.distributions.kernels import families
from sepset.distributions.marginal import Marginal

MOST_CONCENTRATION = 1e5
_FURTHEST = 6.3  # 2 pi, as it may have been rounded


class VonMises(Columnwise):
    """State k emits an angle in radians, with density in proportion to exp(`concentrations[k]` cos(x - `means[k]`))."""

    links = {"means": "angle", "concentrations": "positive"}
    needs = "angles in radians, from -2 pi to 2 pi"
    locations_in_words = "the concentration of their angles, lowest first"
    plain_range = (-_FURTHEST, _FURTHEST)
    means: Floats
    concentrations: Floats

    def __init__(self, means: Any, concentrations: Any) -> None:
        self._set(means=means, concentrations=concentrations)

    def _wrong(self, x: Floats) -> Bools:
        return np.abs(x) > _FURTHEST

    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        cosines = np.cos(own["means"]) * np.cos(x) + np.sin(own["means"]) * np.sin(x)
        return np.asarray(own["concentrations"] * (cosines - 1) - np.log(2 * np.pi * i0e(own["concentrations"])))

    def _numbers(self, **own: Floats) -> list[Floats]:
        means, concentrations = own["means"], own["concentrations"]
        return [np.cos(means), np.sin(means), concentrations, -np.log(2 * np.pi * i0e(concentrations))]

    def score_block(self, x: Floats, out: Floats) -> None:
        families.von_mises(x, self._table, out)

    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        yield from (np.cos(x), np.sin(x))

    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        means = own["means"] if "means" in settings.frozen else np.arctan2(moments[1], moments[0])
        longest = 1 - 0.5 / np.maximum(MOST_CONCENTRATION, own["concentrations"])
        length = np.clip(moments[0] * np.cos(means) + moments[1] * np.sin(means), 1e-9, longest)
        # Newton's method on I1 / I0 = the mean length, from Banerjee's approximation.
        found = length * (2 - length**2) / (1 - length**2)
        for _ in range(4):
            ratio = i1e(found) / i0e(found)
            found = found - (ratio - length) / np.maximum(1 - ratio**2 - ratio / found, 0.2 / (1 + found) ** 2)
        return {"means": means, "concentrations": found}

    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        return Marginal(stats.vonmises(own["concentrations"], own["means"]), origin=-np.pi)

    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        return rng.vonmises(own["means"], own["concentrations"])

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        return np.hstack([np.cos(x), np.sin(x)])

    def locations(self) -> Floats:
        return np.column_stack([self.concentrations, self.means])

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        return self._where(self.concentrations >= 0.99 * MOST_CONCENTRATION)
