"""Extrapolating EM where it crawls, after Varadhan and Roland's SQUAREM (2008).

For three successive points p0, p1 and p2 of EM, the parabola

    p(s) = p0 + 2 s (p1 - p0) + s^2 (p2 - 2 p1 + p0)

gives p2 at s = 1. If EM converges linearly at the rate r, it gives the limit at s = 1 / (1 - r). Each gain of the
objective is then r^2 times the one before, which is how r is estimated here.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sepset.learning.problem import Coordinates, ParametersT

_CRAWLING = 0.5  # the ratio of two successive gains, above which a leap is worth its two E-steps
_LENGTH_IF_GAINS_RISE = 32.0
_LONGEST = 256.0
_LARGEST_MOVE_OF_A_LOG = 5.0


def step_length(objectives: Sequence[float]) -> float | None:
    """s, from the objective at the three points; None if EM is doing well without help."""
    earlier_gain = objectives[1] - objectives[0]
    later_gain = objectives[2] - objectives[1]
    if not later_gain > _CRAWLING * earlier_gain:
        return None
    if later_gain >= earlier_gain:
        return _LENGTH_IF_GAINS_RISE
    rate = math.sqrt(later_gain / earlier_gain)
    # A power of two, so that rounding in the gains seldom changes the course of a fit.
    return min(2.0 ** round(-math.log2(1 - rate)), _LONGEST)


def extrapolations(
    coordinates: Coordinates[ParametersT], points: Sequence[ParametersT], length: float
) -> Iterator[ParametersT]:
    """Points on the parabola to try in turn: first at s = `length`, and then ever nearer."""
    first, middle, last = (coordinates.pack(point) for point in points)
    if not np.isfinite(first + middle).all():
        return
    velocity = middle - first
    acceleration = last - 2 * middle + first
    limit = np.where(coordinates.logarithmic(), _LARGEST_MOVE_OF_A_LOG, np.inf)
    while length >= 2:
        vector = first + 2 * length * velocity + length**2 * acceleration
        parameters = coordinates.unpack(vector.clip(last - limit, last + limit))
        if parameters is not None:
            yield parameters
        length /= 4
