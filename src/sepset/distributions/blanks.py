"""Blank cells under a full covariance, on the lanes. `covariance.py` does the same from the covariance itself.

Let z be the deviations in standard units, P the inverse of the correlation matrix, o the filled columns and m the blank
ones. Given z_o, the blanks are Gaussian, with covariance P_mm^-1 and with the mean that solves P_mm z_m = -P_mo z_o.
With that mean in the blanks a row is complete, and

    log p(x_o) = log p(x_o, x_m) - log p(x_m | x_o),    where p(x_m | x_o) is at its peak

So M blanks cost M D + M^3 / 6 for each state, and no new factorisation. Each lane lists its blanks in *slots*. One with
fewer than the others has column D in its spare slots, and P has zeros there.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, aligned
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lane_math import log
from sepset.core.jit.lanes import LANES, Lanes, any_lane, gather, lane_max, load, spread, store, where
from sepset.core.jit.rows import TILE, gather_rows
from sepset.distributions.covariance import diagonals, transposed

# Rounding in P_mm costs the log density about 1e-16 of the largest entry of P. Past this, `covariance.py` is used.
_MOST_PRECISION = 1e6
_LARGEST_PRODUCT = 1e250  # of pivots, each of which is from 1 to `_MOST_PRECISION`


class Precisions(NamedTuple):
    """What depends only on the model."""

    matrices: Floats  # (K, D + 1, D or more): P, with a row of zeros, and with zeros up to whole tiles
    cells: Floats  # (K, D^2 + LANES): P again, and then a zero for each lane
    spreads: Floats  # (K, D): the standard deviations
    inverse_spreads: Floats
    log_widths: Floats  # (K, D): log (spread sqrt(2 pi))


def precisions_of(covariances: Floats, whiteners: Floats) -> Precisions | None:
    """From covariances and what `covariance.whiten` makes of them; None if some columns are nearly collinear."""
    n_states, n_columns, _ = covariances.shape
    spreads = np.ascontiguousarray(np.sqrt(diagonals(covariances)))
    standardised = whiteners * spreads[:, None, :]
    inverses = 2 * transposed(standardised) @ standardised
    if inverses.max() > _MOST_PRECISION:
        return None
    matrices = np.zeros((n_states, n_columns + 1, -(-n_columns // TILE) * TILE))
    matrices[:, :n_columns, :n_columns] = inverses
    cells = np.zeros((n_states, n_columns**2 + LANES))
    cells[:, : n_columns**2] = inverses.reshape(n_states, -1)
    return Precisions(matrices, cells, spreads, 1 / spreads, np.log(spreads * math.sqrt(2 * math.pi)))


class Blanks(NamedTuple):
    """What one thread works in. The first three are of the row that `find_blanks` was last given."""

    slots: Floats  # (D, LANES): the column of each blank
    columns: Ints  # (D, LANES): the same, as integers
    places: Ints  # (D (D + 1) / 2, LANES): where each entry of the lower triangle of P_mm lies in `Precisions.cells`
    factor: Floats  # (D, D, LANES): P_mm = L E L', with L below the diagonal, and 1 / E on it
    solution: Floats  # (D, LANES): z_m
    z: Floats  # (D, LANES)
    scratch: Floats  # (D or more, LANES): for a row of `Precisions.matrices`
    precisions: Precisions


def blanks_for(precisions: Precisions) -> Blanks:
    """Fresh memory."""
    n_columns = precisions.spreads.shape[1]
    width = precisions.matrices.shape[2]
    memory = aligned((width + (n_columns + 3) * n_columns) * LANES).reshape(-1, LANES)
    vectors = memory[width:].reshape(-1, n_columns, LANES)
    columns = np.empty((n_columns, LANES), np.int64)
    places = np.empty((n_columns * (n_columns + 1) // 2, LANES), np.int64)
    return Blanks(vectors[0], columns, places, vectors[3:], vectors[1], vectors[2], memory[:width], precisions)


@inline
def count_blanks(row: Floats) -> Lanes:
    """How many of a row's (D, LANES) cells are blank in each lane."""
    count = spread(0.0)
    for d in range(len(row)):
        value = load(row, d)
        count = where(value == value, count, count + 1.0)
    return count


@subroutine
def find_blanks(row: Floats, blanks: Blanks) -> int:
    """List the blanks of a row, and return the most in any lane. A lane that is wholly blank counts as having none."""
    n_columns = len(row)
    count = count_blanks(row)
    is_filled = count < n_columns
    n_slots = int(lane_max(where(is_filled, count, 0.0)))
    for slot in range(n_slots):
        # A blank's column is the number of columns that come before it.
        seen = spread(0.0)
        column = spread(0.0)
        for d in range(n_columns):
            value = load(row, d)
            seen = where(value == value, seen, seen + 1.0)
            column = where(seen <= slot, column + 1.0, column)
        store(where(is_filled, column, n_columns), blanks.slots, slot)
        for lane in range(LANES):
            blanks.columns[slot, lane] = int(blanks.slots[slot, lane])
        for other in range(slot + 1):
            places = blanks.places[_entry(slot, other)]
            for lane in range(LANES):
                # Each lane has its own zero, so that `add_uncertainty` neither branches nor waits for another lane.
                within_row = blanks.columns[other, lane] if blanks.columns[slot, lane] < n_columns else lane
                places[lane] = blanks.columns[slot, lane] * n_columns + within_row
    return n_slots


@inline
def _entry(slot: int, other: int) -> int:
    """The number of an entry of a lower triangle."""
    return slot * (slot + 1) // 2 + other


@subroutine
def fill_blanks(row: Floats, n_slots: int, k: int, means: Floats, blanks: Blanks, deviations: Floats) -> Lanes:
    """Write a row's deviations from state k's mean, with the expected ones in its blanks. Returns -log p(x_m | x_o)."""
    precisions = blanks.precisions
    n_columns = len(row)
    log_width = spread(0.0)
    for d in range(n_columns):
        value = load(row, d)
        filled = value == value
        deviation = where(filled, value - means[k, d], 0.0)
        store(deviation, deviations, d)
        store(deviation * precisions.inverse_spreads[k, d], blanks.z, d)
        log_width = where(filled, log_width, log_width + precisions.log_widths[k, d])

    for slot in range(n_slots):
        gather_rows(precisions.matrices[k], blanks.columns[slot], blanks.scratch)
        pull = spread(0.0)
        for d in range(n_columns):
            pull -= load(blanks.scratch, d) * load(blanks.z, d)
        store(pull, blanks.solution, slot)
    log_determinant = _factorise(n_slots, k, blanks)
    _solve(blanks.factor, n_slots, blanks.solution, 0)

    for d in range(n_columns):
        expected = spread(0.0)
        for slot in range(n_slots):
            expected = where(load(blanks.slots, slot) == d, load(blanks.solution, slot), expected)
        store(load(deviations, d) + expected * precisions.spreads[k, d], deviations, d)
    return log_width - 0.5 * log_determinant


@inline
def _factorise(n_slots: int, k: int, blanks: Blanks) -> Lanes:
    """Fill `blanks.factor`, and return log det P_mm."""
    factor = blanks.factor
    cells = blanks.precisions.cells[k]
    undivided = blanks.scratch  # the current row of L E
    log_determinant = spread(0.0)
    product = spread(1.0)
    for slot in range(n_slots):
        is_spare = load(blanks.slots, slot) == len(factor)
        pivot = where(is_spare, 1.0, gather(cells, blanks.places, _entry(slot, slot)))
        for other in range(slot):
            entry = gather(cells, blanks.places, _entry(slot, other))
            for earlier in range(other):
                entry -= load(undivided, earlier) * load(factor, other, earlier)
            store(entry, undivided, other)
            multiplier = entry * load(factor, other, other)
            store(multiplier, factor, slot, other)
            pivot -= entry * multiplier
        store(1.0 / pivot, factor, slot, slot)
        product *= pivot
        if slot == n_slots - 1 or any_lane(product > _LARGEST_PRODUCT):
            log_determinant += log(product)
            product = spread(1.0)
    return log_determinant


@inline
def _solve(factor: Floats, n_slots: int, vector: Floats, first: int) -> None:
    """Multiply `vector` by P_mm^-1. Its entries before `first` count as 0, and are not written."""
    for slot in range(first + 1, n_slots):
        value = load(vector, slot)
        for other in range(first, slot):
            value -= load(factor, slot, other) * load(vector, other)
        store(value, vector, slot)
    for slot in range(n_slots - 1, first - 1, -1):
        value = load(vector, slot) * load(factor, slot, slot)
        for other in range(n_slots - 1, slot, -1):
            value -= load(factor, other, slot) * load(vector, other)
        store(value, vector, slot)


@subroutine
def add_uncertainty(n_slots: int, weight: Lanes, blanks: Blanks, total: Floats) -> None:
    """After `fill_blanks`, add the lower triangle of weight P_mm^-1 to `total`, which is one of `Precisions.cells`."""
    column = blanks.solution
    for other in range(n_slots):
        store(weight, column, other)
        for slot in range(other + 1, n_slots):
            store(0.0, column, slot)
        _solve(blanks.factor, n_slots, column, other)
        for slot in range(other, n_slots):
            places = blanks.places[_entry(slot, other)]
            for lane in range(LANES):
                total[np.uint64(places[lane])] += column[slot, lane]
