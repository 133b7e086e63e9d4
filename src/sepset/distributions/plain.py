"""Encoding's quick way: numbers that an emission takes as they are need only one check, in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable

_CELLS_IN_A_RUN = 256  # The limits are repeated to about this length, so that the loop over them is a vector loop.


class ValueRange(NamedTuple):
    """The numbers that one column takes as they are."""

    low: float
    high: float
    whole: bool = False  # whether it takes only whole numbers


class PlainCheck:
    """For data with a column for each of `ranges`."""

    def __init__(self, ranges: Sequence[ValueRange]) -> None:
        limits = np.array([(low, high, 0.0 if whole else 1.0) for low, high, whole in ranges])
        self._limits = np.ascontiguousarray(np.tile(limits.T, _CELLS_IN_A_RUN // len(ranges) + 1))

    def floats(self, values: Array) -> Floats | None:
        """(steps, columns) `values` as floats, if each is in its range or NaN. Otherwise None, and no reason."""
        if values.dtype.kind not in "iuf":
            return None
        x = np.ascontiguousarray(values, np.float64)
        if not x.flags.behaved:
            x = x.copy()
        return x if _are_within(x.ravel(), self._limits) else None


@interpretable(steps=lambda cells, limits: len(cells))
@kernel
def _are_within(cells: Floats, limits: Floats) -> bool:
    """`limits` has the least, the most and the largest fractional part of each cell of a run."""
    faults = 0
    for start in range(0, len(cells), limits.shape[1]):
        run = cells[start : start + limits.shape[1]]
        for cell in range(len(run)):
            value = run[cell]
            faults += (
                (value < limits[0, cell]) | (value > limits[1, cell]) | (value - np.floor(value) > limits[2, cell])
            )
    return faults == 0
