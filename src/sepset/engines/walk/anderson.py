"""Anderson's mixing, for a fixed point x = g(x) that sums to 1.

The next point is the mix of the last few images g(x), with weights that sum to 1, whose residuals g(x) - x most
nearly cancel. The sums are kernels and not BLAS, whose threads would go on spinning on the cores that g needs.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES, lane_sum, load, maximum, spread, store
from sepset.core.threads import parallel_map

_MEMORY = 3
_ROWS_IN_CACHE = 128
_PART = 100_000  # entries that a thread takes at a time


@kernel
def _record(
    image: Floats, scale: float, x: Floats, residuals: Floats, newest: int, rows: tuple[int, int], sums: Floats
) -> None:
    """Rescale the image and store its residual. `sums` gets that one's product with each residual, then its L1 size."""
    size = spread(0.0)
    for start in range(rows[0], rows[1], _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, rows[1])
        for i in range(start, stop):
            store(load(image, i) * scale, image, i)
            residual = load(image, i) - load(x, i)
            store(residual, residuals, newest, i)
            size += maximum(residual, 0.0 - residual)
        for k in range(len(residuals)):
            total = spread(0.0)
            for i in range(start, stop):
                total += load(residuals, k, i) * load(residuals, newest, i)
            sums[k] += lane_sum(total)
    sums[-1] = lane_sum(size)


@kernel
def _combine(images: Floats, weights: Floats, x: Floats, rows: tuple[int, int]) -> None:
    for i in range(*rows):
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
        self._parts = list(pairwise(np.linspace(0, rows, self._size // _PART + 2).astype(int).tolist()))

    def slot(self) -> Floats:
        """Where the image of `point` is to be written, in any scale."""
        return np.asarray(self._images[self._count % _MEMORY].reshape(-1)[: self._size])

    def mix(self, mass: float, then: Callable[[tuple[int, int]], float]) -> tuple[float, float]:
        """Move `point`, given the image's sum. Returns the L1 size of the residual that it had, and the sum of `then`,
        which is called on each span of the new point while that is in cache."""
        newest, held = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1

        def record(rows: tuple[int, int]) -> Floats:
            sums = np.zeros(held + 1)
            _record(self._images[newest], 1 / mass, self._x, self._residuals[:held], newest, rows, sums)
            return sums

        *products, change = np.sum(parallel_map(record, self._parts), axis=0)
        self._products[:held, newest] = self._products[newest, :held] = products
        norms = np.sqrt(np.diagonal(self._products)[:held]) + 1e-150
        cosines = self._products[:held, :held] / norms / norms[:, None] + 1e-12 * np.eye(held)
        weights = np.linalg.solve(cosines, norms.min() / norms) * (norms.min() / norms)

        def move(rows: tuple[int, int]) -> float:
            _combine(self._images, weights / weights.sum(), self._x, rows)
            return then((rows[0] * LANES, min(rows[1] * LANES, self._size)))

        return change, sum(parallel_map(move, self._parts))
