"""Confidence intervals for a fitted chain's transition probabilities.

Given how often a state was left, the count of each next state is binomial, and has Wilson's score interval (E. B.
Wilson, "Probable inference, the law of succession, and statistical inference", Journal of the American Statistical
Association 22(158), 1927, 209-212).
"""

from statistics import NormalDist

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError


def wilson_intervals(counts: Array, totals: Array, level: float) -> tuple[Floats, Floats]:
    """The low and the high end for each probability that was estimated as count / total."""
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; it must be between 0 and 1, such as 0.95")
    z = NormalDist().inv_cdf((1 + level) / 2)
    centres = counts + z * z / 2
    half_widths = z * np.sqrt(counts * (1 - counts / totals) + z * z / 4)
    low = (centres - half_widths) / (totals + z * z)
    high = (centres + half_widths) / (totals + z * z)
    # The formula gives 0 and 1 at the extremes only up to rounding.
    return np.where(counts > 0, low, 0.0), np.where(counts < totals, high, 1.0)
