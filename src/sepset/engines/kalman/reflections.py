"""What the filter and the smoother do to a matrix of sources by variables, whose rows are padded to whole lanes."""

import math

import numpy as np
from numpy import uint64 as unsigned  # An index of this type needs no test for a negative value.

from sepset.core.arrays import Floats
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES, Lanes, load_run, spread, store_run, where

_PLACES = np.arange(float(LANES))
LEAST_SQUARE = 1e-290  # Below this a sum of squares has lost digits to underflow, and counts as 0.

# A factor has settled when a step moves it by no more than a step's own rounding may. The recursion never widens a
# relative difference between two covariances, so to stop there errs by no more than the bound for going on.
_SETTLED = 2.0**-47


@inline
def reflect(matrix: Floats, top: int, stop: int, column: int, first_lane: int, floor: float, saved: Floats) -> float:
    """Gather a column's length, over rows `top` to `stop`, into row `top` by a Householder reflection of those rows.

    Returns that length. One of `floor` or less is rounding: the column is cleared, and 0 is returned. Columns before
    `first_lane` are left out. The largest entry is the pivot, which keeps small sources accurate beside huge ones
    (Powell and Reid, 1969).
    """
    largest = 0.0
    square = 0.0
    pivot = top
    for row in range(top, stop):
        entry = matrix[unsigned(row), unsigned(column)]
        saved[unsigned(row)] = entry
        square += entry * entry
        pivot = row if abs(entry) > largest else pivot
        largest = max(largest, abs(entry))
    if square <= max(floor * floor, LEAST_SQUARE):
        clear(matrix, top, stop, column)
        return 0.0

    length = math.sqrt(square)
    inverse = 1.0 / length
    damping = 1.0 / (length + largest)
    sign = math.copysign(1.0, saved[pivot])
    products = weighted_sum(saved, top, stop, matrix, first_lane)
    for lane in range(first_lane, matrix.shape[1], LANES):
        gathered = products * inverse
        mirror = mirror_of(gathered, load_run(matrix, pivot, lane) * sign, damping, column - lane)
        if lane + LANES < matrix.shape[1]:
            products = _subtract_and_sum_next(mirror, saved, top, stop, matrix, lane)
        else:
            for row in range(top, stop):
                _subtract(mirror, saved[unsigned(row)], matrix, row, lane)
        store_run(load_run(matrix, top, lane), matrix, pivot, lane)
        store_run(gathered, matrix, top, lane)
    return length


@inline
def mirror_of(gathered: Lanes, signed_pivot_row: Lanes, damping: float, own_place: int) -> Lanes:
    """What a reflection takes from a row, for a unit of its column. A 1 in the column's lane leaves exact zeros."""
    return where(load_run(_PLACES, 0) == float(own_place), 1.0, (gathered + signed_pivot_row) * damping)


@inline
def _subtract(mirror: Lanes, weight: float, matrix: Floats, row: int, lane: int) -> None:
    store_run(load_run(matrix, row, lane) - mirror * weight, matrix, row, lane)


@inline
def _subtract_and_sum_next(mirror: Lanes, weights: Floats, first: int, stop: int, matrix: Floats, lane: int) -> Lanes:
    """Reflect one run of lanes, and return the `weighted_sum` of the next, whose loads overlap with these stores."""
    even = spread(0.0)
    odd = spread(0.0)
    for row in range(first, stop - 1, 2):
        upper = weights[unsigned(row)]
        lower = weights[unsigned(row + 1)]
        even += load_run(matrix, row, lane + LANES) * upper
        odd += load_run(matrix, row + 1, lane + LANES) * lower
        _subtract(mirror, upper, matrix, row, lane)
        _subtract(mirror, lower, matrix, row + 1, lane)
    if (stop - first) % 2:
        last = weights[unsigned(stop - 1)]
        even += load_run(matrix, stop - 1, lane + LANES) * last
        _subtract(mirror, last, matrix, stop - 1, lane)
    return even + odd


@inline
def weighted_sum(weights: Floats, first: int, stop: int, matrix: Floats, lane: int) -> Lanes:
    """That of `combine`, in one run of lanes. It keeps two sums, so that an addition need not wait for the last."""
    even = spread(0.0)
    odd = spread(0.0)
    for i in range(first, stop - 1, 2):
        even += load_run(matrix, i, lane) * weights[unsigned(i)]
        odd += load_run(matrix, i + 1, lane) * weights[unsigned(i + 1)]
    if stop > first and (stop - first) % 2:
        even += load_run(matrix, stop - 1, lane) * weights[unsigned(stop - 1)]
    return even + odd


@inline
def clear(matrix: Floats, top: int, stop: int, column: int) -> None:
    for row in range(top, stop):
        matrix[row, column] = 0.0


@inline
def sum_squares(matrix: Floats, top: int, stop: int, columns: int, out: Floats) -> None:
    """The variance that rows `top` to `stop` give each of the first columns."""
    for lane in range(0, columns, LANES):
        total = spread(0.0)
        for row in range(top, stop):
            entries = load_run(matrix, row, lane)
            total += entries * entries
        store_run(total, out, lane)


@inline
def combine(weights: Floats, first: int, count: int, matrix: Floats, out: Floats) -> None:
    """out = the sum of weights[i] x matrix[i], for i from `first` to `count`."""
    for lane in range(0, matrix.shape[1], LANES):
        store_run(weighted_sum(weights, first, count, matrix, lane), out, lane)


@inline
def multiply(factor: Floats, rank: int, count: int, matrix: Floats, columns: int, out: Floats) -> None:
    """out[:rank] = factor[:rank, :count] @ matrix[:count], for a factor in echelon form and the first columns.

    One run of lanes is finished before the next, so that it stays in the nearest cache.
    """
    for lane in range(0, columns, LANES):
        for row in range(rank):
            store_run(weighted_sum(factor[row], row, count, matrix, lane), out, row, lane)


@inline
def keep_column(matrix: Floats, top: int, rank: int, column: int, pivot: float, factor: Floats, place: int) -> bool:
    """Copy `rank` entries of a column into a column of `factor`, and say whether that has only been rounded anew.

    A change is measured against the entry and the column's `pivot`, its deviation given the columns before it. So a
    small variance that still moves is not hidden by a large one beside it.
    """
    has_settled = True
    for i in range(rank):
        entry = matrix[unsigned(top + i), unsigned(column)]
        has_settled &= abs(entry - factor[i, unsigned(place)]) <= _SETTLED * (abs(entry) + pivot)
        factor[i, unsigned(place)] = entry
    for i in range(rank, len(factor)):
        factor[i, place] = 0.0
    return has_settled
