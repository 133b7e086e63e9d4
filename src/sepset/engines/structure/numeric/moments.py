"""The sums from which a regression is scored in each combination of some discrete parents.

A family's *terms* are 1, its numeric parents and its child, in that order, and its *moments* are the weighted sums of
their products. They are packed as a lower triangle, row by row. One pass sums them for each combination, split by the
state of every discrete variable, and sums the terms' products with every number.

Rows that agree in all their states always fall together. Where such *patterns* are few, the products of all the numbers
are summed for each of them once, and a pass is over the patterns and not the rows.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, load_run, store_run
from sepset.engines.structure.numeric.rows import MixedRows, padded

MOST_MOMENTS = 1 << 22  # in one array
_ROWS_PER_PATTERN = 2  # with fewer, to pool them saves less than it costs


class FamilyMoments(NamedTuple):
    """The sums for J combinations. Each last axis is padded to a multiple of `LANES`."""

    by_state: Floats  # (J, the states of all discrete variables, packed moments)
    with_numbers: Floats  # (J, terms + 1, 1 + numbers): each term's products with 1 and each number; last, the squares


class MomentSummer:
    """Sums the moments of families. One costs O(rows or patterns x V x numeric parents^2)."""

    def __init__(self, rows: MixedRows) -> None:
        self.first_state = offsets_of(rows.cardinalities[rows.discrete])
        self._width = 1 + len(rows.numeric)
        self._values = _row_by_row(rows.numbers)
        self._weights = rows.weights
        self._pooled = None

        patterns, pattern_of_row = rows.patterns
        count = len(patterns.weights)
        is_affordable = count * (self._width + 1) * padded(self._width) <= MOST_MOMENTS
        if is_affordable and count * _ROWS_PER_PATTERN <= len(rows.weights):
            self._pooled = np.zeros((count, self._width + 1, padded(self._width)))
            _add_with_numbers(self._values, self._weights, np.arange(self._width), pattern_of_row, self._pooled)
            self._values = np.empty(0)
            self._codes = patterns.codes
        else:
            self._codes = rows.codes
        self._cardinalities = rows.cardinalities[rows.discrete]
        self._states = np.ascontiguousarray(self._codes.T + self.first_state[:-1].astype(np.uint32), np.uint32)

    def __call__(self, numbers: list[int], discrete: list[int], count: int) -> FamilyMoments:
        """For the numeric parents and the child, and discrete parents that have `count` combinations; all by place."""
        terms = np.array([0, *(place + 1 for place in numbers)])
        combinations = np.zeros(len(self._states), np.int64)
        for place in discrete:
            combinations *= self._cardinalities[place]
            combinations += self._codes[place]
        pairs = padded(len(terms) * (len(terms) + 1) // 2)
        products = np.zeros(pairs)
        by_state = np.zeros((count, self.first_state[-1], pairs))
        # With no discrete parent, a number's products are in the Gram matrix.
        with_numbers = np.zeros((count, len(terms) + 1, padded(self._width) if discrete else 0))
        if self._pooled is not None:
            _add_patterns(self._pooled, self._states, terms, combinations, products, by_state, with_numbers)
        else:
            _add_by_state(self._values, self._weights, self._states, terms, combinations, products, by_state)
            if discrete:
                _add_with_numbers(self._values, self._weights, terms, combinations, with_numbers)
        return FamilyMoments(by_state, with_numbers)


def _row_by_row(numbers: Floats) -> Floats:
    """1 and the numbers of each row, end to end, and then `LANES` zeros, so that a run may start at any of them."""
    count, rows = numbers.shape
    values = np.zeros(rows * (count + 1) + LANES)
    by_row = values[:-LANES].reshape(rows, count + 1)
    by_row[:, 0] = 1.0
    by_row[:, 1:] = numbers.T
    return values


@interpretable(lambda values, weights, terms, combinations, sums: len(weights) * sums[0].size)
@kernel
def _add_with_numbers(values: Floats, weights: Floats, terms: Ints, combinations: Ints, sums: Floats) -> None:
    """Add each row to `with_numbers`. Its padding takes in the start of the next row, and is never read."""
    width = (len(values) - LANES) // len(weights)
    squares = len(terms)
    for row in range(len(weights)):
        j = combinations[row]
        start = row * width
        for first in range(0, width, LANES):
            numbers = load_run(values, start + first)
            weighted = numbers * weights[row]
            for i in range(len(terms)):
                store_run(load_run(sums, j, i, first) + weighted * values[start + terms[i]], sums, j, i, first)
            store_run(load_run(sums, j, squares, first) + weighted * numbers, sums, j, squares, first)


@interpretable(lambda values, weights, states, terms, combinations, products, sums: states.size * len(products))
@kernel
def _add_by_state(
    values: Floats, weights: Floats, states: Array, terms: Ints, combinations: Ints, products: Floats, sums: Floats
) -> None:
    """Add each row to `by_state`."""
    width = (len(values) - LANES) // len(weights)
    for row in range(len(weights)):
        start = row * width
        pair = np.uint64(0)
        for i in range(len(terms)):
            weighted = weights[row] * values[np.uint64(start + terms[i])]
            for k in range(i + 1):
                products[pair] = weighted * values[np.uint64(start + terms[k])]
                pair += np.uint64(1)
        _add_at_states(products, states[row], sums, combinations[row])


@interpretable(lambda pooled, states, terms, combinations, products, *_: 2 * states.size * len(products))
@kernel
def _add_patterns(
    pooled: Floats, states: Array, terms: Ints, combinations: Ints, products: Floats, by_state: Floats, sums: Floats
) -> None:
    """Add each pattern to `by_state` and to `with_numbers`. `pooled` is the latter for all the terms, by pattern."""
    for pattern in range(len(pooled)):
        j = combinations[pattern]
        pair = 0
        for i in range(len(terms)):
            for k in range(i + 1):
                products[pair] = pooled[pattern, terms[i], terms[k]]
                pair += 1
        _add_at_states(products, states[pattern], by_state, j)

        for i in range(len(terms) + 1):
            source = terms[i] if i < len(terms) else pooled.shape[1] - 1
            for first in range(0, sums.shape[2], LANES):
                store_run(load_run(sums, j, i, first) + load_run(pooled, pattern, source, first), sums, j, i, first)


@inline
def _add_at_states(products: Floats, states: Array, by_state: Floats, j: int) -> None:
    for first in range(0, len(products), LANES):
        run = load_run(products, first)
        for state in states:
            store_run(load_run(by_state, j, state, first) + run, by_state, j, state, first)
