"""Consecutive steps with time across the vector lanes, so that one sequence can fill them.

A *stretch* of T steps is (rows, width, LANES), with step t at [t // LANES, :, t % LANES]. That is the shape of a block
of `layout.py`, so whatever scores a block scores a stretch too.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, store
from sepset.core.jit.rows import TILE, scatter_rows


def stretch_rows(steps: int) -> int:
    """The rows that so many steps take."""
    return -(-steps // LANES)


def as_stretch(values: Floats, padding: float, width: int = 0) -> Floats:
    """Flat `values` as a stretch, with `padding` after the last step. A `width` takes only so many of the columns."""
    stretch = np.empty((stretch_rows(len(values)), width or values.shape[1], LANES))
    pack_stretch(values, padding, stretch)
    return stretch


@interpretable(steps=lambda values, padding, out: out.size)
@kernel
def pack_stretch(values: Floats, padding: float, out: Floats) -> None:
    """Copy flat (steps, width or more) `values` into a stretch, with `padding` after the last step."""
    for row in range(len(out)):
        first = row * LANES
        filled = min(LANES, len(values) - first)
        for column in range(out.shape[1]):
            store(padding, out, row, column)
            for lane in range(filled):
                out[row, column, lane] = values[first + lane, column]


@interpretable(steps=lambda stretch, out: 2 * out.size)
@kernel
def unpack_stretch(stretch: Floats, out: Floats) -> None:
    """Copy the steps of a stretch into flat (steps, width or more) `out`."""
    for t in range(len(out)):
        row, lane = divmod(t, LANES)
        for column in range(stretch.shape[1]):
            out[t, column] = stretch[row, column, lane]


@kernel
def unpack_in_tiles(stretch: Floats, out: Floats) -> None:
    """`unpack_stretch`, for a wide stretch: it reads each line of the cache once, and not once for each lane."""
    tiled = stretch.shape[1] // TILE * TILE
    whole_rows = len(out) // LANES
    for row in range(whole_rows):
        scatter_rows(stretch[row, :tiled], out[row * LANES :], 0)
    for t in range(len(out)):
        row, lane = divmod(t, LANES)
        first_column = tiled if row < whole_rows else 0
        for column in range(first_column, stretch.shape[1]):
            out[t, column] = stretch[row, column, lane]
