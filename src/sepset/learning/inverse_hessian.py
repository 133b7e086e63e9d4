"""L-BFGS's estimate H of the inverse Hessian, and the direction that it gives. See `optimiser.py`."""

import math

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import kernel, subroutine
from sepset.core.jit.interpreting import interpretable_as_arrays
from sepset.core.jit.lanes import lane_sum, load, spread, store, where
from sepset.core.jit.narrow import BFLOAT16, load_widened, store_narrowed, widened
from sepset.learning.cholesky import Cholesky
from sepset.learning.search_points import SearchPoints, pseudo_gradient

_MEMORY = 10  # the pairs (s, y) that H is built from
# The pairs are most of a large problem's memory, and reading them is most of its time. They only steer the search, so
# they are kept in the widest type in which they take no more than this, or else in the narrowest.
_MOST_BYTES_OF_PAIRS = 1 << 25
_ALLOWANCE_FOR_FLOAT32 = 4  # times that, since with narrower pairs more steps fail and must be tried again
_LEAST_CURVATURE = 1e-10  # of s . y over y . y; a pair with less would make H nearly singular


def _pair_type(size: int) -> type[np.generic]:
    """What the pairs of so many weights are kept as."""
    for kept_as, allowance in ((np.float64, 1), (np.float32, _ALLOWANCE_FOR_FLOAT32)):
        if 2 * _MEMORY * size * np.dtype(kept_as).itemsize <= allowance * _MOST_BYTES_OF_PAIRS:
            return kept_as
    return BFLOAT16


class InverseHessian:
    """L-BFGS's H, held as the latest pairs of a step s and the change y in the gradient."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._steps, self._changes = np.empty((2, _MEMORY, *shape), _pair_type(math.prod(shape)))
        self._curvatures = np.empty(_MEMORY)  # s . y
        self._squared_changes = np.empty(_MEMORY)  # y . y
        self._alphas = np.empty(_MEMORY)
        self._direction = np.empty(shape)
        self.reset()

    def reset(self) -> None:
        """Forget every pair, and the block, which makes H the identity."""
        self._slots: list[int] = []  # where the pairs are, newest first
        self._gamma = 1.0  # Before the pairs are applied, H is gamma times I, or times the block's inverse.
        self._block_places = np.zeros(0, np.int64)
        self._block: Cholesky | None = None

    def rescale(self, points: SearchPoints, scales: Floats) -> None:
        """Give the points other scales, and keep the pairs true."""
        ratios = self._direction  # It is free between iterations.
        points.rescale(scales, ratios)
        for slot in self._slots:
            self._squared_changes[slot] = _rescale_pair(ratios, self._steps[slot], self._changes[slot])

    def set_block(self, places: Ints, block: Floats) -> None:
        """Start H from the inverse of a block of the Hessian, for the weights at `places`."""
        self._block_places = places
        self._block = None  # which makes room for the next
        if len(places):
            self._block = Cholesky(block)
        if self.has_pairs:
            self._set_gamma(self._slots[0])

    @property
    def has_pairs(self) -> bool:
        """Whether H has learned from any step."""
        return len(self._slots) > 0

    def aim_downhill(self, points: SearchPoints) -> float:
        """Make the direction minus the slope at the current point. Returns its squared length."""
        current = points.current
        return _downhill(points.weights[current], points.scales, points.gradients[current], points.c1, self._direction)

    def descent_direction(self, points: SearchPoints) -> Floats:
        """-H slope, in an array that the next call writes over.

        This is the two-loop recursion, Nocedal and Wright's algorithm 7.4.
        """
        slots = np.array(self._slots, np.int64)
        q = self._direction
        self.aim_downhill(points)
        _first_loop(self._steps, self._changes, self._curvatures, slots, self._alphas, q)
        if self._block is not None:
            q.put(self._block_places, self._block.solve(q.take(self._block_places)))
        _second_loop(self._gamma, self._steps, self._changes, self._curvatures, slots, self._alphas, q)
        return q

    def update(self, points: SearchPoints) -> None:
        """Take in the pair between the two points, in place of the oldest if the memory is full."""
        slot = self._free_slot()
        step = self._steps[slot]
        change = self._changes[slot]
        curvature, squared_change = _difference(
            tuple(points.weights), points.scales, tuple(points.gradients), points.is_orthant_wise, step, change
        )
        if curvature > _LEAST_CURVATURE * squared_change > 0:
            self._curvatures[slot] = curvature
            self._squared_changes[slot] = squared_change
            self._set_gamma(slot)
            self._slots.insert(0, slot)

    def _set_gamma(self, slot: int) -> None:
        """Size the start of H to the curvature along one pair."""
        squared_change = self._squared_changes[slot]
        if self._block is not None:
            in_block = widened(self._changes[slot].take(self._block_places))
            squared_change += self._block.inverse_form(in_block) - float(np.square(in_block).sum())
        self._gamma = self._curvatures[slot] / squared_change

    def _free_slot(self) -> int:
        if len(self._slots) == _MEMORY:
            return self._slots.pop()
        return min(set(range(_MEMORY)) - set(self._slots))


@interpretable_as_arrays
@kernel
def _difference(
    weights: tuple[Floats, ...],
    scales: Floats,
    gradients: tuple[Floats, ...],
    orthant_wise: bool,
    step: Array,
    change: Array,
) -> tuple[float, float]:
    """Write s to `step` and y to `change`, from the two points. Returns s . y and y . y.

    It does not matter which point is the newer, as H is the same for (s, y) and (-s, -y).
    """
    curvature = squared_change = spread(0.0)
    for i in range(len(scales)):
        s = (load(weights[1], i) - load(weights[0], i)) / load(scales, i)
        y = load(gradients[1], i) - load(gradients[0], i)
        if orthant_wise:
            y = where(s == 0.0, 0.0, y)  # A weight that is held at 0 is outside the problem being solved.
        store_narrowed(s, step, i)
        store_narrowed(y, change, i)
        # H is positive definite only if the sums are of the pair as it is kept.
        y = load_widened(change, i)
        curvature = curvature + load_widened(step, i) * y
        squared_change = squared_change + y * y
    return lane_sum(curvature), lane_sum(squared_change)


@interpretable_as_arrays
@kernel
def _rescale_pair(ratios: Floats, step: Array, change: Array) -> float:
    """Divide s by `ratios` and multiply y by them, which leaves s . y as it was. Returns y . y."""
    squared_change = spread(0.0)
    for i in range(len(ratios)):
        y = load_widened(change, i) * load(ratios, i)
        store_narrowed(load_widened(step, i) / load(ratios, i), step, i)
        store_narrowed(y, change, i)
        squared_change = squared_change + y * y
    return lane_sum(squared_change)


@subroutine
def _add_and_dot(out: Floats, scale: float, factor: float, vector: Array, against: Array) -> float:
    """Set out = scale out + factor vector, and return its product with `against`, in one pass."""
    total = spread(0.0)
    for i in range(len(out)):
        value = scale * load(out, i) + factor * load_widened(vector, i)
        store(value, out, i)
        total = total + value * load_widened(against, i)
    return lane_sum(total)


@interpretable_as_arrays
@kernel
def _downhill(weights: Floats, scales: Floats, gradient: Floats, c1: float, q: Floats) -> float:
    """q = -slope. Returns its squared length."""
    squared_slope = spread(0.0)
    for i in range(len(q)):
        steepest = pseudo_gradient(load(weights, i), load(gradient, i), c1 * load(scales, i))
        store(0.0 - steepest, q, i)
        squared_slope = squared_slope + steepest * steepest
    return lane_sum(squared_slope)


@interpretable_as_arrays
@kernel
def _first_loop(steps: Array, changes: Array, curvatures: Floats, slots: Ints, alphas: Floats, q: Floats) -> None:
    """For each pair, newest first, alpha = s . q / s . y and q -= alpha y.

    Each addition to q is put off, as `factor` times `vector`, so that it shares a pass with the next dot product.
    """
    if not len(slots):
        return
    factor = 0.0
    vector = steps[slots[0]]
    for slot in slots:
        alphas[slot] = _add_and_dot(q, 1.0, factor, vector, steps[slot]) / curvatures[slot]
        factor = -alphas[slot]
        vector = changes[slot]
    _add_and_dot(q, 1.0, factor, vector, vector)


@interpretable_as_arrays
@kernel
def _second_loop(
    gamma: float, steps: Array, changes: Array, curvatures: Floats, slots: Ints, alphas: Floats, q: Floats
) -> None:
    """q *= gamma; then for each pair, oldest first, beta = y . q / s . y and q += (alpha - beta) s."""
    if not len(slots):
        for i in range(len(q)):
            store(gamma * load(q, i), q, i)
        return
    scale = gamma
    factor = 0.0
    vector = changes[slots[-1]]
    for age in range(len(slots) - 1, -1, -1):
        slot = slots[age]
        beta = _add_and_dot(q, scale, factor, vector, changes[slot]) / curvatures[slot]
        scale = 1.0
        factor = alphas[slot] - beta
        vector = steps[slot]
    _add_and_dot(q, scale, factor, vector, vector)
