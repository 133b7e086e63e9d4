"""The spread that a fit starts from, and the floor that it may not go under.

A state that sits on one value would have a variance of 0 and an infinite likelihood. So a fit keeps each variance at or
above h^2 / 12, the variance of rounding to h, where h is the column's resolution: its smallest gap between two values.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import BadValue
from sepset.distributions.base import resolution, variance_floors

# A variance within this factor of its floor counts as being on it.
NEAR_FLOOR = 1.001
# The square of a value up to this size, summed over any data, is still a float.
_LARGEST_VALUE = 1e140


def overall_moments(x: Floats) -> tuple[Floats, Floats]:
    """The mean and the floored variance of each column of (steps, D) data. Refuses values that cannot be squared."""
    sizes = np.abs(x)
    too_large = sizes > _LARGEST_VALUE
    if too_large.any():
        step, column = np.argwhere(too_large)[0].tolist()
        raise BadValue(step, f"{x[step, column]:g} is too large to square; the limit is {_LARGEST_VALUE:g}", column)

    gaps = resolution(x)
    too_small = (gaps > 0) & (np.nanmax(sizes, axis=0) < 1 / _LARGEST_VALUE)
    if too_small.any():
        column = int(np.argmax(too_small))
        cause = f"all values are under {1 / _LARGEST_VALUE:g} in size, too small to square; rescale them"
        raise BadValue(int(np.nanargmax(sizes[:, column])), cause, column)

    variances = np.maximum(np.nanvar(x, axis=0), variance_floors(gaps))
    return np.nanmean(x, axis=0), variances
