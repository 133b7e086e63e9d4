"""Solving with a positive definite matrix of some hundreds of rows, by its Cholesky factor L, where L L' = A.

LAPACK would wake BLAS's threads, which then spin on the cores that training needs. On a busy machine that makes a solve
of a few milliseconds take hundreds.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES, lane_sum, load_run, spread, store_run


class Cholesky:
    """The factor of an (M, M) matrix. It costs M^3 / 6 multiply-adds, and each solve M^2."""

    def __init__(self, matrix: Floats) -> None:
        size = len(matrix)
        self._width = math.ceil(size / LANES) * LANES
        self._lower = aligned(size * self._width).reshape(size, self._width)
        self._lower.fill(0)
        _factor(matrix, self._lower)

    def solve(self, vector: Floats) -> Floats:
        """A^-1 vector."""
        halfway = self._forward(vector)
        solution = np.empty(len(vector))
        _solve_upper(self._lower, halfway, solution)
        return solution

    def inverse_form(self, vector: Floats) -> float:
        """vector' A^-1 vector."""
        return float(np.square(self._forward(vector)).sum())

    def _forward(self, vector: Floats) -> Floats:
        """L^-1 vector, padded with zeros."""
        halfway = np.zeros(self._width)
        _solve_lower(self._lower, vector, halfway)
        return halfway


@inline
def _dot(first: Floats, second: Floats, stop: int) -> float:
    """The product of two padded rows before `stop`. From there on, one of them must be 0."""
    total = spread(0.0)
    for start in range(0, stop, LANES):
        total += load_run(first, start) * load_run(second, start)
    return lane_sum(total)


@kernel
def _factor(matrix: Floats, lower: Floats) -> None:
    """Fill `lower`, which starts at 0, a column at a time, so that no sum in a column waits for another."""
    for j in range(len(matrix)):
        pivot = math.sqrt(matrix[j, j] - _dot(lower[j], lower[j], j))
        for i in range(j + 1, len(matrix)):
            lower[i, j] = (matrix[j, i] - _dot(lower[i], lower[j], j)) / pivot
        lower[j, j] = pivot


@kernel
def _solve_lower(lower: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(lower)):
        out[i] = (vector[i] - _dot(lower[i], out, i)) / lower[i, i]


@kernel
def _solve_upper(lower: Floats, vector: Floats, out: Floats) -> None:
    """Solve with L', and use up the padded `vector`."""
    for i in range(len(lower) - 1, -1, -1):
        out[i] = vector[i] / lower[i, i]
        for start in range(0, i, LANES):
            store_run(load_run(vector, start) - load_run(lower, i, start) * out[i], vector, start)
