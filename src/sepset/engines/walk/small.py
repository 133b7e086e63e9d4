"""The elimination of `dense.py` on one block, in one compiled call that wakes no other thread.

D - W = (P - L) (I - U), with P the pivots, L below the diagonal and U above it. A row is held as whole vectors of
`LANES` cells, with its leak after its last state and zeros after that. So a pivot is the sum of the rest of its row.
"""

import numpy as np

from sepset.core.arrays import Floats, Ints, aligned
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, lane_sum, load_run, spread, store_run

SMALLEST_PIVOT = 1e-280  # Below it, what underflowed on the way could matter.

_PANEL = 4  # states that are eliminated in one pass over the rows below them
_LEAST_ALIGNED_STATES = 32  # With fewer, aligning the rows costs more than it saves.


def solve_block(matrix: Floats, states: Ints, leaks: Floats, b: Floats, *, left: bool) -> Floats | None:
    """x with (D - W) x = b, or with the transpose if `left`; None if the range of doubles does not suffice.

    W is the part of `matrix` among the `states`, which rise. Their transitions to the others add to their `leaks`.
    """
    x = np.array(b.T, np.float64, order="C", ndmin=2)
    if not _solve(matrix, states, leaks, _scratch_rows(len(states)), x, left):
        return None
    return x[0] if b.ndim == 1 else x.T


def stationary_of_block(matrix: Floats, least_flow: float) -> Floats | None:
    """The stationary distribution of an irreducible matrix, from the visits between two visits to its last state.

    None if the range of doubles does not suffice, or some transition's pi(i) P(i, j) is under `least_flow`.
    """
    stationary = np.empty(len(matrix))
    return stationary if _find_stationary(matrix, least_flow, _scratch_rows(len(matrix) - 1), stationary) else None


def _scratch_rows(size: int) -> Floats:
    """Room for the factors of so many states, a panel, and a row to work in."""
    shape = (size + _PANEL + 1, (size // LANES + 1) * LANES)
    if size < _LEAST_ALIGNED_STATES:
        return np.empty(shape)
    return aligned(shape[0] * shape[1]).reshape(shape)


@interpretable(steps=lambda matrix, least_flow, rows, _: (48 + len(matrix)) * rows.size // 4)
@kernel
def _find_stationary(matrix: Floats, least_flow: float, rows: Floats, stationary: Floats) -> bool:
    """The last column holds the leaks of the other states, just where the elimination wants them."""
    root = len(matrix) - 1
    for i in range(len(rows)):
        _clear(rows[i])
    for i in range(root):
        stationary[i] = matrix[root, i]
        for j in range(len(matrix)):
            rows[i, j] = matrix[i, j]
    if not _factor(rows[:root], rows[root : root + _PANEL]):
        return False
    _substitute_transposed(rows[:root], rows[root + _PANEL], stationary)
    stationary[root] = 1.0

    total = 0.0
    for i in range(len(stationary)):
        total += stationary[i]
    for i in range(len(stationary)):
        stationary[i] /= total
    is_safe = True
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            is_safe &= (stationary[i] * matrix[i, j] >= least_flow) | (matrix[i, j] == 0)
    return is_safe


@interpretable(steps=lambda matrix, states, leaks, rows, x, left: (40 + 8 * len(x) + len(states)) * rows.size // 4)
@kernel
def _solve(matrix: Floats, states: Ints, leaks: Floats, rows: Floats, right_sides: Floats, left: bool) -> bool:
    """Replace each row of `right_sides` by its solution. `rows` is scratch space. False if one is not finite."""
    size = len(states)
    factors = rows[:size]
    work = rows[size + _PANEL]
    _gather(matrix, states, leaks, rows)
    if not _factor(factors, rows[size : size + _PANEL]):
        return False
    for number in range(len(right_sides)):
        x = right_sides[number]
        if left:
            _substitute_transposed(factors, work, x)
        else:
            _substitute(factors, work, x)
        for k in range(size):
            if not x[k] < np.inf:
                return False
    return True


@inline
def _gather(matrix: Floats, states: Ints, leaks: Floats, rows: Floats) -> None:
    """Write W and the leaks into the first rows, and zeros everywhere else."""
    size = len(states)
    for i in range(len(rows)):
        _clear(rows[i])
    for i in range(size):
        source = matrix[states[i]]
        for j in range(size):
            rows[i, j] = source[np.uint64(states[j])]
        rows[i, size] = leaks[i]
    n_passed = 0
    for column in range(matrix.shape[1]):
        if n_passed < size and states[n_passed] == column:
            n_passed += 1
        else:
            for i in range(size):
                rows[i, size] += matrix[states[i], column]


@inline
def _factor(factors: Floats, panel: Floats) -> bool:
    """Replace W by L and U, with 1 / pivot on the diagonal. False if a pivot is too small.

    `panel` holds the newest rows of U, with zeros to their left, so that adding them leaves L as it is.
    """
    size, width = factors.shape
    for first in range(0, size, _PANEL):
        start = first - first % LANES
        for k in range(first, min(first + _PANEL, size)):
            row = factors[k]
            onward = panel[k - first]
            for earlier in range(first, k):
                _add_multiple(row, row[earlier], panel[earlier - first], start, width)
            for j in range(start, width, LANES):
                store_run(load_run(row, j), onward, j)
            for j in range(start, k + 1):
                onward[j] = 0.0

            total = spread(0.0)
            for j in range(start, width, LANES):
                total += load_run(onward, j)
            pivot = lane_sum(total)
            if not pivot >= SMALLEST_PIVOT:
                return False
            for j in range(start, width, LANES):
                store_run(load_run(onward, j) / pivot, onward, j)
            for j in range(k + 1, size):
                row[np.uint64(j)] = onward[np.uint64(j)]
            row[k] = 1 / pivot

        for i in range(first + _PANEL, size):
            _add_panel(factors[i], panel, first, start)
    return True


@inline
def _add_panel(row: Floats, panel: Floats, first: int, start: int) -> None:
    """Add to a row its detours through the four states from `first` on."""
    to_0 = row[first]
    to_1 = row[first + 1] + to_0 * panel[0, first + 1]
    to_2 = row[first + 2] + to_0 * panel[0, first + 2] + to_1 * panel[1, first + 2]
    to_3 = row[first + 3] + to_0 * panel[0, first + 3] + to_1 * panel[1, first + 3] + to_2 * panel[2, first + 3]
    if to_0 + to_1 + to_2 + to_3 == 0:
        return
    for j in range(start, len(row), LANES):
        total = load_run(panel[0], j) * to_0 + load_run(row, j)
        total += load_run(panel[1], j) * to_1
        total += load_run(panel[2], j) * to_2
        total += load_run(panel[3], j) * to_3
        store_run(total, row, j)


@inline
def _substitute(factors: Floats, work: Floats, x: Floats) -> None:
    """Forward and then back substitution. `work` holds the entries that are known, and zeros for the rest."""
    size, width = factors.shape
    _clear(work)
    for k in range(size):
        x[k] = (x[k] + _dot(factors[k], work, 0, k)) * factors[k, k]
        work[k] = x[k]
    _clear(work)
    for k in range(size - 1, -1, -1):
        x[k] += _dot(factors[k], work, k - k % LANES, width)
        work[k] = x[k]


@inline
def _substitute_transposed(factors: Floats, work: Floats, x: Floats) -> None:
    """The same with the transposed factors. `work` sums what each entry gets, and means nothing once that is read."""
    size, width = factors.shape
    _clear(work)
    for k in range(size):
        x[k] += work[k]
        _add_multiple(work, x[k], factors[k], k - k % LANES, width)
    _clear(work)
    for k in range(size - 1, -1, -1):
        x[k] = (x[k] + work[k]) * factors[k, k]
        _add_multiple(work, x[k], factors[k], 0, k)


@inline
def _clear(row: Floats) -> None:
    for j in range(0, len(row), LANES):
        store_run(0.0, row, j)


@inline
def _add_multiple(row: Floats, multiplier: float, other: Floats, start: int, stop: int) -> None:
    for j in range(start, stop, LANES):
        store_run(load_run(other, j) * multiplier + load_run(row, j), row, j)


@inline
def _dot(row: Floats, other: Floats, start: int, stop: int) -> float:
    total = spread(0.0)
    for j in range(start, stop, LANES):
        total += load_run(row, j) * load_run(other, j)
    return lane_sum(total)
