"""A numeric column as a few ranges."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError


@dataclass(frozen=True)
class Bins:
    """A value at a cut belongs to the bin above it. `medians` stand for the bins when a blank is filled."""

    cuts: tuple[float, ...]
    medians: tuple[float, ...]

    def __post_init__(self) -> None:
        cuts = checks.as_numbers(self.cuts, "the cuts")
        if (np.diff(cuts) <= 0).any():
            raise InputError(f"the cuts {list(self.cuts)} must rise")
        if len(checks.as_numbers(self.medians, "the medians")) != len(cuts) + 1:
            raise InputError(f"the cuts {list(self.cuts)} make {len(cuts) + 1} bins, and each needs a median")

    @property
    def states(self) -> tuple[str, ...]:
        """Such as "<18", "18..65" and ">=65"."""
        if not (cuts := [repr(cut).removesuffix(".0") for cut in self.cuts]):
            return ("any",)
        return f"<{cuts[0]}", *(f"{low}..{high}" for low, high in pairwise(cuts)), f">={cuts[-1]}"

    def place(self, values: Any) -> Ints:
        """Each number's bin; -1 for NaN."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, "right"))

    @staticmethod
    def cuts_before(values: Floats, places: Ints) -> list[float]:
        """A round number between each of these places in rising `values` and the place before it."""
        return [_roundest(float(values[place - 1]), float(values[place])) for place in places.tolist()]

    @classmethod
    def fit(cls, values: Floats, weights: Floats, wanted: Any) -> Self:
        """For distinct, rising `values`. `wanted` is the cuts, or a number of bins of about equal weight."""
        below = np.cumsum(weights)
        if np.ndim(wanted):
            cuts = checks.as_numbers(wanted, "the cuts", [1]).tolist() if len(wanted) else []
        else:
            gaps = np.arange(len(values) - 1)
            if len(values) > wanted:
                targets = below[-1] * np.arange(1, wanted) / wanted
                gaps = np.unique(np.rint(np.interp(targets, below[:-1], gaps)).astype(np.int64))
            cuts = cls.cuts_before(values, gaps + 1)
        edges, medians = [0, *np.searchsorted(values, cuts).tolist(), len(values)], []
        for number, (start, stop) in enumerate(pairwise(edges)):
            if start < stop:
                half = (below[start] - weights[start] + below[stop - 1]) / 2
                medians.append(float(values[start + np.searchsorted(below[start : stop - 1], half)]))
            else:
                medians.append(cuts[number - 1] if number else cuts[0] - max(1.0, abs(cuts[0])))
        return cls(tuple(cuts), tuple(medians))


def _roundest(low: float, high: float) -> float:
    """A number with few digits, over `low` and up to `high`."""
    tried = (float(f"{near:.{digits}g}") for digits in range(1, 18) for near in (low / 2 + high / 2, high))
    return next(cut for cut in tried if low < cut <= high)
