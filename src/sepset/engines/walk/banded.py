"""The elimination of `dense.py` on a sparse matrix whose entries lie near its diagonal, as a queue's do.

Elimination in order keeps to the band. Cost: states x the band's width below the diagonal x its width above.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.walk.small import SMALLEST_PIVOT

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_WORK_PER_STATE = 128**2  # multiply-adds. Past that, reduction and iteration are likely to be quicker.
_MOST_CELLS = 30_000_000


def solve_if_banded(matrix: "csr_array", inside: Bools, b: Floats, *, left: bool) -> Floats | None:
    """`solve_within`; None if the band is too wide. Where the range of doubles does not suffice, x is not finite."""
    size = len(b)
    places = np.where(inside, inside.cumsum() - 1, -1)
    below, above = _band_widths(matrix.indptr, matrix.indices, places)
    width = below + 1 + above
    if max(below, 1) * max(above, 1) > _MOST_WORK_PER_STATE or size * width > _MOST_CELLS:
        return None
    band = np.zeros((size, width))
    leaks = np.zeros(size)
    _fill_band(matrix.indptr, matrix.indices, matrix.data, places, below, band, leaks)
    _factor(band, below, leaks)
    x = np.array(b.T, np.float64, order="C", ndmin=2)
    _substitute(band, below, x, left)
    return x.T.reshape(b.shape)


@kernel
def _band_widths(starts: Array, targets: Array, places: Ints) -> tuple[int, int]:
    """How far the entries among the states that have places reach below the diagonal, and above it."""
    below = 0
    above = 0
    for state in range(len(places)):
        for entry in range(starts[state], starts[state + 1]):
            if places[state] >= 0 and places[targets[entry]] >= 0:
                hop = places[targets[entry]] - places[state]
                below = max(below, -hop)
                above = max(above, hop)
    return below, above


@kernel
def _fill_band(
    starts: Array, targets: Array, weights: Floats, places: Ints, below: int, band: Floats, leaks: Floats
) -> None:
    """Put W(i, j) at band[i, below + j - i], and add up what goes to the states that have no place."""
    for state in range(len(places)):
        row = places[state]
        if row < 0:
            continue
        for entry in range(starts[state], starts[state + 1]):
            column = places[targets[entry]]
            if column < 0:
                leaks[row] += weights[entry]
            else:
                band[row, below + column - row] = weights[entry]


@kernel
def _factor(band: Floats, below: int, leaks: Floats) -> None:
    """Replace W by L and U, with 1 / pivot on the diagonal between them; NaN there if the pivot is too small."""
    size, width = band.shape
    above = width - below - 1
    for k in range(size):
        onward = band[k, below + 1 :]
        pivot = leaks[k]
        for j in range(above):
            pivot += onward[j]
        band[k, below] = 1 / pivot if pivot >= SMALLEST_PIVOT else math.nan
        for j in range(above):
            onward[j] /= pivot
        leak = leaks[k] / pivot
        for down in range(1, min(below + 1, size - k)):
            multiplier = band[k + down, below - down]
            if multiplier > 0:
                leaks[k + down] += multiplier * leak
                row = band[k + down, below - down + 1 :]
                for j in range(above):
                    row[j] += multiplier * onward[j]


@kernel
def _substitute(band: Floats, below: int, right_sides: Floats, left: bool) -> None:
    """Replace each row of `right_sides` by its solution."""
    size, width = band.shape
    above = width - below - 1
    for number in range(len(right_sides)):
        x = right_sides[number]
        if left:
            for k in range(size):
                for up in range(1, min(above + 1, size - k)):
                    x[k + up] += x[k] * band[k, below + up]
            for k in range(size - 1, -1, -1):
                x[k] *= band[k, below]
                for down in range(1, min(below, k) + 1):
                    x[k - down] += x[k] * band[k, below - down]
        else:
            for k in range(size):
                total = x[k]
                for down in range(min(below, k), 0, -1):
                    total += band[k, below - down] * x[k - down]
                x[k] = total * band[k, below]
            for k in range(size - 1, -1, -1):
                total = x[k]
                for up in range(min(above, size - k - 1), 0, -1):
                    total += band[k, below + up] * x[k + up]
                x[k] = total
