"""Anderson's mixing, for a fixed point x = g(x) that sums to 1.

The next point is the mix of the last few images g(x), with weights that sum to 1, whose residuals g(x) - x most
nearly cancel. The sums are kernels and not BLAS, whose threads would go on spinning on the cores that g needs.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.engines.lanes import LANES, lane_sum, load, maximum, spread, store

_MEMORY = 4
_ROWS_IN_CACHE = 128


@kernel
def _record(image: Floats, x: Floats, residuals: Floats, newest: int, products: Floats) -> float:
    """Rescale the image, store its residual, add that one's product with each residual, and return its L1 size."""
    mass = size = spread(0.0)
    for i in range(len(x)):
        mass += load(image, i)
    scale = 1 / lane_sum(mass)
    for start in range(0, len(x), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(x))
        for i in range(start, stop):
            store(load(image, i) * scale, image, i)
            residual = load(image, i) - load(x, i)
            store(residual, residuals, newest, i)
            size += maximum(residual, 0.0 - residual)
        for k in range(len(residuals)):
            total = spread(0.0)
            for i in range(start, stop):
                total += load(residuals, k, i) * load(residuals, newest, i)
            products[k] += lane_sum(total)
    return lane_sum(size)


@kernel
def _combine(images: Floats, weights: Floats, x: Floats) -> None:
    for i in range(len(x)):
        total = spread(0.0)
        for k in range(len(weights)):
            total += load(images, k, i) * weights[k]
        store(total, x, i)


class Mixer:
    def __init__(self, start: Floats) -> None:
        self._size, rows = len(start), -(-len(start) // LANES)
        self._x, (self._images, self._residuals) = np.zeros((rows, LANES)), np.zeros((2, _MEMORY, rows, LANES))
        self._products, self._count = np.zeros((_MEMORY, _MEMORY)), 0
        self.point = self._x.reshape(-1)[: self._size]
        self.point[:] = start

    def slot(self) -> Floats:
        """Where the image of `point` is to be written, in any scale."""
        return np.asarray(self._images[self._count % _MEMORY].reshape(-1)[: self._size])

    def mix(self) -> float:
        """Move `point`, and return the L1 size of the residual that it had."""
        newest, held = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1
        change = _record(self._images[newest], self._x, self._residuals[:held], newest, products := np.zeros(held))
        self._products[:held, newest] = self._products[newest, :held] = products
        norms = np.sqrt(np.diagonal(self._products)[:held]) + 1e-150
        cosines = self._products[:held, :held] / norms / norms[:, None] + 1e-12 * np.eye(held)
        weights = np.linalg.solve(cosines, norms.min() / norms) * (norms.min() / norms)
        _combine(self._images, weights / weights.sum(), self._x)
        return change
