"""Bringing a block's partly blank steps together, in a block of their own.

A row costs as much as its lane with the most blanks. Left where they are, a few blanks would slow nearly every row.
A step's *place* in a block is its row times `LANES`, plus its lane.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints, aligned
from sepset.core.jit import allocating_kernel, kernel
from sepset.core.jit.lanes import LANES, any_lane, store, where
from sepset.distributions.blanks import count_blanks


def partly_blank_places(x: Floats) -> Ints | None:
    """The places of the steps that have both a blank cell and a filled one, the fewest blanks first; None if none."""
    return _sorted_places(x) if _any_partly_blank(x) else None


def steps_at(places: Ints, block: Floats) -> Floats:
    """Some steps of a block, as a block with NaN after the last."""
    rows = -(-len(places) // LANES)
    taken = aligned(rows * block.shape[1] * LANES).reshape(rows, -1, LANES)
    taken[-1] = math.nan
    _take_steps(places, block, taken)
    return taken


@kernel
def _any_partly_blank(x: Floats) -> bool:
    for t in range(len(x)):
        count = count_blanks(x[t])
        if any_lane((count > 0.0) & (count < x.shape[1])):
            return True
    return False


@allocating_kernel
def _sorted_places(x: Floats) -> Ints:
    """A counting sort."""
    n_columns = x.shape[1]
    counts = np.empty((len(x), LANES))
    found = np.empty(counts.size + 1, np.int64)
    n_found = 0
    for t in range(len(x)):
        count = count_blanks(x[t])
        count = where(count < n_columns, count, 0.0)
        if any_lane(count > 0.0):
            store(count, counts, t)
            for lane in range(LANES):
                found[n_found] = t * LANES + lane
                n_found += counts[t, lane] > 0  # A branch here could not be predicted.

    count_at = counts.reshape(-1)
    next_free = np.zeros(n_columns + 1, np.int64)
    for number in range(n_found):
        next_free[int(count_at[found[number]]) + 1] += 1
    for blanks in range(n_columns):
        next_free[blanks + 1] += next_free[blanks]
    places = np.empty(n_found, np.int64)
    for number in range(n_found):
        blanks = int(count_at[found[number]])
        places[next_free[blanks]] = found[number]
        next_free[blanks] += 1
    return places


@kernel
def _take_steps(places: Ints, block: Floats, taken: Floats) -> None:
    for number in range(len(places)):
        source = block[places[number] // LANES, :, places[number] % LANES]
        target = taken[number // LANES, :, number % LANES]
        for column in range(len(source)):
            target[column] = source[column]


@kernel
def put_steps(places: Ints, taken: Floats, block: Floats) -> None:
    """The reverse of `steps_at`."""
    for number in range(len(places)):
        source = taken[number // LANES, :, number % LANES]
        target = block[places[number] // LANES, :, places[number] % LANES]
        for column in range(len(source)):
            target[column] = source[column]
