"""An M-step for a positive parameter whose best value has no closed form, from statistics of one fixed size.

The expected log density is summed at a few trial values round the current one, in one pass over the data. A polynomial
through those sums stands in for it between them, and is maximised. The trial values are the parameter times
exp(NODES), so a "step" is a change in its logarithm.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval

from sepset.core.arrays import Floats

# Seven of Chebyshev's points, the middle one 0. They let a parameter about double or halve in one iteration.
NODES = 0.7 * np.sin(np.pi * np.arange(-3, 4) / 7)
_MIDDLE = len(NODES) // 2
_TO_COEFFICIENTS = np.linalg.inv(np.vander(NODES, increasing=True))

# The peak is found on ever finer grids. A grid starts at 0, so that a tie leaves the parameter where it is.
_GRID_ROUNDS = 5
_GRID_SIDE = 20  # points on each side of 0
_GRID = np.roll(np.linspace(-1, 1, 2 * _GRID_SIDE + 1), _GRID_SIDE + 1)


def between_nodes(values: Floats, steps: Floats) -> Floats:
    """A smooth function of each state at `steps`, (K,), from its (nodes, K) values."""
    return np.asarray(polyval(steps, _TO_COEFFICIENTS @ values, tensor=False))


def best_steps(values: Floats, low: Floats, high: Floats) -> Floats:
    """Where a smooth function of each state is largest, from its (nodes, K) values.

    Each step is within the nodes, and from `low` to `high`. Those bounds are widened to include 0.
    """
    coefficients = _TO_COEFFICIENTS @ (values - values[_MIDDLE])
    low = np.clip(low, NODES[0], 0)
    high = np.clip(high, 0, NODES[-1])

    steps = np.zeros(values.shape[1])
    half_width = NODES[-1]
    for _ in range(_GRID_ROUNDS):
        tried = np.clip(steps + half_width * _GRID[:, None], low, high)
        heights = polyval(tried, coefficients[:, None], tensor=False)
        steps = np.take_along_axis(tried, heights.argmax(axis=0)[None], axis=0)[0]
        half_width = half_width / _GRID_SIDE
    return steps
