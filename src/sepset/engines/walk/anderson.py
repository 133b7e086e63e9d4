"""Anderson acceleration, for a fixed point x = g(x) that sums to 1.

Call g(x) the image of x, and g(x) - x its residual. The next point is a mix of the last few images, with the weights
that sum to 1 and make the same mix of their residuals least in the 2-norm.

The sums are kernels and not BLAS, whose threads would go on spinning on the cores that g needs. Vectors are held as
(rows, LANES), padded with zeros.

D. G. Anderson, "Iterative procedures for nonlinear integral equations", Journal of the ACM 12(4), 1965, 547-560.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES, lane_sum, load, maximum, spread, store
from sepset.core.threads import parallel_map

_MEMORY = 3  # images that are mixed
_ROWS_IN_CACHE = 128
_ENTRIES_PER_TASK = 100_000  # that a thread takes at a time
_RIDGE = 1e-12  # Keeps the weights finite when the residuals are parallel.
_LEAST_NORM = 1e-150  # Keeps them finite when a residual is 0.


class AndersonMixer:
    """The state of the iteration. Write g(`point`) into `next_image()`, call `mix`, and repeat."""

    def __init__(self, start: Floats) -> None:
        self._size = len(start)
        n_rows = (self._size + LANES - 1) // LANES
        self._x = np.zeros((n_rows, LANES))
        self._images = np.zeros((_MEMORY, n_rows, LANES))
        self._residuals = np.zeros((_MEMORY, n_rows, LANES))
        self._residual_products = np.zeros((_MEMORY, _MEMORY))
        self._n_mixed = 0

        n_tasks = self._size // _ENTRIES_PER_TASK + 1
        self._row_spans = list(pairwise(n_rows * task // n_tasks for task in range(n_tasks + 1)))

        self.point = self._x.reshape(-1)[: self._size]  # a view, which `mix` changes in place
        self.point[:] = start

    def next_image(self) -> Floats:
        """Where the image of `point` is to be written, in any scale."""
        return np.asarray(self._images[self._n_mixed % _MEMORY].reshape(-1)[: self._size])

    def mix(self, image_sum: float, on_span: Callable[[tuple[int, int]], float]) -> tuple[float, float]:
        """Move `point`, given the sum of the image that was just written.

        `on_span` is called on each span of the new point while that is in cache. Returns the 1-norm of the old
        point's residual, and the sum of what `on_span` returned.
        """
        newest = self._n_mixed % _MEMORY
        self._n_mixed += 1
        n_held = min(self._n_mixed, _MEMORY)
        residual_size = self._record_residual(image_sum, newest, n_held)
        weights = np.empty(n_held)
        _least_residual_weights(self._residual_products, np.empty((n_held, n_held + 1)), weights)

        def move(rows: tuple[int, int]) -> float:
            _combine(self._images, weights, self._x, rows)
            return on_span((rows[0] * LANES, min(rows[1] * LANES, self._size)))

        return residual_size, sum(parallel_map(move, self._row_spans))

    def _record_residual(self, image_sum: float, newest: int, n_held: int) -> float:
        """Keep the newest residual and its inner products with the others, and return its 1-norm."""

        def record(rows: tuple[int, int]) -> Floats:
            sums = np.zeros(n_held + 1)
            _store_residual(self._images[newest], 1 / image_sum, self._x, self._residuals[:n_held], newest, rows, sums)
            return sums

        totals = reduce(np.add, parallel_map(record, self._row_spans))
        self._residual_products[:n_held, newest] = totals[:-1]
        self._residual_products[newest, :n_held] = totals[:-1]
        residual_size: float = totals[-1]
        return residual_size


@kernel
def _least_residual_weights(products: Floats, system: Floats, weights: Floats) -> None:
    """The w that sums to 1 and makes w' A w least, for A the residuals' inner products: A^-1 1, normalised.

    A is positive definite, so Gauss-Jordan elimination needs no pivoting. The residuals shrink by orders of magnitude,
    so it solves for residuals of length 1. `system` is scratch space.
    """
    size = len(weights)
    for i in range(size):
        weights[i] = 1 / (math.sqrt(products[i, i]) + _LEAST_NORM)
    greatest = 0.0
    for i in range(size):
        greatest = max(greatest, weights[i])
    for i in range(size):
        for j in range(size):
            system[i, j] = products[i, j] * weights[i] * weights[j]
        system[i, i] += _RIDGE
        system[i, size] = weights[i] / greatest

    for k in range(size):
        for i in range(size):
            if i != k:
                multiplier = system[i, k] / system[k, k]
                for j in range(size + 1):
                    system[i, j] -= multiplier * system[k, j]
    total = 0.0
    for i in range(size):
        weights[i] *= system[i, size] / system[i, i] / greatest
        total += weights[i]
    for i in range(size):
        weights[i] /= total


@kernel
def _store_residual(
    image: Floats, scale: float, x: Floats, residuals: Floats, newest: int, rows: tuple[int, int], sums: Floats
) -> None:
    """Rescale some rows of the image and store their residual.

    `sums` gets that residual's inner product with each of `residuals`, and then its 1-norm.
    """
    one_norm = spread(0.0)
    for start in range(rows[0], rows[1], _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, rows[1])
        for i in range(start, stop):
            store(load(image, i) * scale, image, i)
            residual = load(image, i) - load(x, i)
            store(residual, residuals, newest, i)
            one_norm += maximum(residual, 0.0 - residual)
        for k in range(len(residuals)):
            product = spread(0.0)
            for i in range(start, stop):
                product += load(residuals, k, i) * load(residuals, newest, i)
            sums[k] += lane_sum(product)
    sums[-1] = lane_sum(one_norm)


@kernel
def _combine(images: Floats, weights: Floats, x: Floats, rows: tuple[int, int]) -> None:
    """Set some rows of x to the weighted sum of the images."""
    for i in range(*rows):
        total = spread(0.0)
        for k in range(len(weights)):
            total += load(images, k, i) * weights[k]
        store(total, x, i)
