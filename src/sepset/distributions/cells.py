"""The loops of a `Columnwise` kind's kernels: over the cells of a block, the states, and the terms of its statistics.

A kind gives its formulas on `Lanes` as the methods of a named tuple. What depends only on the data, such as a
logarithm, is *prepared* once for all states. A formula may give anything in a lane whose cell is blank.
"""

from typing import Protocol, TypeAlias

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES, Lanes, lane_sum, load, spread, store, where

Prepared: TypeAlias = tuple[Lanes, Lanes]
Terms: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]

TERMS_IN_A_BATCH = 4  # Their sums stay in registers.
_ROWS_IN_CACHE = 48


class CellFormulas(Protocol):
    """A kind's formulas for column d and state k."""

    def prepare(self, values: Lanes, d: int) -> Prepared:
        """Two functions of the values, which the others read."""

    def cell_score(self, prepared: Prepared, d: int, k: int) -> Lanes:
        """The log density."""

    def cell_terms(self, prepared: Prepared, d: int, k: int, batch: int) -> Terms:
        """Four of the kind's `_terms`, from number 4 `batch` on. Any past the last are ignored."""


def scratch_for_terms() -> Floats:
    """What `add_cell_terms` works in."""
    return np.empty((_ROWS_IN_CACHE, 2, LANES))


@inline
def score_cells(formulas: CellFormulas, x: Floats, scores: Floats) -> None:
    """scores[t, k] = the sum of the log densities of row t's filled cells."""
    for t in range(len(x)):
        for d in range(x.shape[1]):
            values = load(x, t, d)
            filled = values == values
            prepared = formulas.prepare(values, d)
            for k in range(scores.shape[1]):
                score = where(filled, formulas.cell_score(prepared, d, k), 0.0)
                store(score if d == 0 else load(scores, t, k) + score, scores, t, k)


@inline
def add_cell_terms(formulas: CellFormulas, x: Floats, weights: Floats, total: Floats, scratch: Floats) -> None:
    """Add to `total`, (D, 1 + terms, K), the weights of the filled cells, and then the weighted sum of each term."""
    n_terms = total.shape[1] - 1
    for start in range(0, len(x), _ROWS_IN_CACHE):
        rows = min(_ROWS_IN_CACHE, len(x) - start)
        for d in range(x.shape[1]):
            for t in range(rows):
                first, second = formulas.prepare(load(x, start + t, d), d)
                store(first, scratch, t, 0)
                store(second, scratch, t, 1)
            for k in range(weights.shape[1]):
                for batch in range(-(-n_terms // TERMS_IN_A_BATCH)):
                    _add_batch(formulas, x[start : start + rows], weights[start:], scratch, d, k, batch, total[d])


@inline
def _add_batch(
    formulas: CellFormulas, x: Floats, weights: Floats, prepared: Floats, d: int, k: int, batch: int, total: Floats
) -> None:
    total_weight = sum_0 = sum_1 = sum_2 = sum_3 = spread(0.0)
    for t in range(len(x)):
        values = load(x, t, d)
        weight = load(weights, t, k)
        counts = (values == values) & (weight > 0.0)
        terms = formulas.cell_terms((load(prepared, t, 0), load(prepared, t, 1)), d, k, batch)
        total_weight = where(counts, total_weight + weight, total_weight)
        sum_0 = where(counts, sum_0 + weight * terms[0], sum_0)
        sum_1 = where(counts, sum_1 + weight * terms[1], sum_1)
        sum_2 = where(counts, sum_2 + weight * terms[2], sum_2)
        sum_3 = where(counts, sum_3 + weight * terms[3], sum_3)

    if batch == 0:
        total[0, k] += lane_sum(total_weight)
    sums = (lane_sum(sum_0), lane_sum(sum_1), lane_sum(sum_2), lane_sum(sum_3))
    first = 1 + TERMS_IN_A_BATCH * batch
    for term in range(min(TERMS_IN_A_BATCH, len(total) - first)):
        total[first + term, k] += sums[term]
