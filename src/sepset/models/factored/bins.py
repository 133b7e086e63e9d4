"""A numeric column as a discrete variable, whose states are a few ranges."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError

_MAX_DIGITS = 17  # that tell any two doubles apart


@dataclass(frozen=True)
class Bins:
    """The ranges between rising `cuts`. A value at a cut belongs to the bin above it.

    `medians` has a number for each bin, which stands for it when a blank is filled.
    """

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
        """The names of the bins, such as "<18", "18..65" and ">=65"."""
        if not self.cuts:
            return ("any",)
        cuts = [repr(cut).removesuffix(".0") for cut in self.cuts]
        between = [f"{low}..{high}" for low, high in pairwise(cuts)]
        return f"<{cuts[0]}", *between, f">={cuts[-1]}"

    def place(self, values: Floats | float) -> Ints:
        """Return each number's bin, or -1 for NaN."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, "right"))

    @staticmethod
    def cuts_before(values: Floats, places: Ints) -> list[float]:
        """Return, for each of these `places` in rising `values`, a round number between it and the value before."""
        return [_roundest(float(values[place - 1]), float(values[place])) for place in places.tolist()]

    @classmethod
    def fit(cls, values: Floats, weights: Floats, wanted: ArrayLike) -> Self:
        """Bin distinct, rising `values`. `wanted` is either the cuts, or a number of bins of about equal weight."""
        cumulative_weights = np.cumsum(weights)
        request = np.asarray(wanted, object)
        if request.ndim == 0:
            cuts = cls.cuts_before(values, _quantile_places(cumulative_weights, request.item()))
        elif len(request):
            cuts = checks.as_numbers(wanted, "the cuts", [1]).tolist()
        else:
            cuts = []

        bounds = [0, *np.searchsorted(values, cuts).tolist(), len(values)]
        medians = []
        for number, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop:
                weight_below = cumulative_weights[start] - weights[start]
                halfway = (weight_below + cumulative_weights[stop - 1]) / 2
                middle = start + np.searchsorted(cumulative_weights[start : stop - 1], halfway)
                medians.append(float(values[middle]))
            elif number > 0:  # An empty bin has no median, so any number inside it serves.
                medians.append(cuts[number - 1])
            else:
                medians.append(cuts[0] - max(1.0, abs(cuts[0])))
        return cls(tuple(cuts), tuple(medians))


def _quantile_places(cumulative_weights: Floats, bin_count: int) -> Ints:
    """Return the index of the first value of each bin but the first, for up to `bin_count` of about equal weight."""
    gaps = np.arange(len(cumulative_weights) - 1)  # Gap i lies after value i.
    if len(cumulative_weights) > bin_count:
        targets = cumulative_weights[-1] * np.arange(1, bin_count) / bin_count
        nearest_gaps = np.rint(np.interp(targets, cumulative_weights[:-1], gaps))
        gaps = np.unique(nearest_gaps.astype(np.int64))
    return gaps + 1


def _roundest(low: float, high: float) -> float:
    """Return a number with few digits that is over `low` and at most `high`."""
    middle = low / 2 + high / 2
    for digits in range(1, _MAX_DIGITS + 1):
        for number in (middle, high):
            rounded = float(f"{number:.{digits}g}")
            if low < rounded <= high:
                return rounded
    return high
