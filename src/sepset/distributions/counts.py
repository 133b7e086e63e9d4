"""What the kinds that emit counts share."""

import math

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.jit import inline

LARGEST_COUNT = 2.0**53  # Above it, a float cannot hold every whole number.
# A start's mean count is at least this, as EM could never move one from 0.
LEAST_STARTING_MEAN = 0.05

_STIRLING = 1e4  # From here, the first term that `log_beta` leaves out is under 3e-15.


def not_counts(x: Floats) -> Bools:
    """Which cells hold something other than 0, 1, 2, ... or a blank."""
    return (x < 0) | (x > np.floor(x)) | (x > LARGEST_COUNT)


@inline
def log_beta(a: float, b: float) -> float:
    """log B(a, b), for kernels. Binomial coefficients are taken from it, as it stays accurate for large counts."""
    small = min(a, b)
    large = max(a, b)
    total = small + large
    if large < _STIRLING:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(total)
    # The two large log-gammas would cancel, so their difference is taken from Stirling's series.
    leading_terms = (large - 0.5) * math.log1p(small / large) + small * (math.log(total) - 1)
    difference = leading_terms + (1 / total - 1 / large) / 12
    return math.lgamma(small) - difference
