"""The two points of a line search, with the penalised objective and its slope at each. See `optimiser.py`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable_as_arrays
from sepset.core.jit.lanes import LANES, Lanes, lane_sum, load, maximum, minimum, spread, store, where

# `loss(w, gradient)` writes the gradient of f, and returns f.
LossFunction: TypeAlias = Callable[[Floats, Floats], float]


class Height(NamedTuple):
    """What is known of the objective at one point."""

    objective: float
    loss: float
    squared_slope: float

    @property
    def magnitude(self) -> float:
        """What tolerances are shares of."""
        return max(abs(self.objective), 1)


class SearchPoints:
    """The current point and the one being tried. `weights` and `gradients` have an entry for each.

    A slope is not kept, as it is quicker to work out from those than to read.
    """

    def __init__(self, loss: LossFunction, scales: Floats, c1: float, c2: float | Floats) -> None:
        self._loss = loss
        self.c1 = c1
        self._size = len(scales)
        rows = math.ceil(self._size / LANES)
        self.scales, self._c2 = np.ones((2, rows, LANES))
        self._unpadded(self.scales)[:] = scales
        self._unpadded(self._c2)[:] = c2
        self.is_orthant_wise = c1 > 0
        self.weights: list[Floats] = [np.zeros((rows, LANES)), np.zeros((rows, LANES))]
        self.gradients: list[Floats] = [np.zeros((rows, LANES)), np.zeros((rows, LANES))]
        self.current = 0
        self.trial = 1

    def current_weights(self) -> Floats:
        """A view of w at the current point."""
        return self._unpadded(self.weights[self.current])

    def evaluate(self, point: int) -> Height:
        """Compute the objective at `current` or `trial`, and fill in the gradient there."""
        weights = self.weights[point]
        gradient = self.gradients[point]
        loss = self._loss(self._unpadded(weights), self._unpadded(gradient))
        penalty, squared_slope = _penalise(weights, self.scales, self.c1, self._c2, gradient)
        return Height(loss + penalty, loss, squared_slope)

    def place_trial(self, direction: Floats, length: float) -> float:
        """Put the trial point one step from the current one. Returns the change that the slope predicts."""
        start = self.weights[self.current]
        gradient = self.gradients[self.current]
        return _take_step(start, self.scales, gradient, self.c1, direction, length, self.weights[self.trial])

    def rescale(self, scales: Floats, ratios: Floats) -> None:
        """Take other scales, and write their ratios to the old to `ratios`."""
        ratios[:] = self.scales
        self._unpadded(self.scales)[:] = scales
        np.divide(self.scales, ratios, out=ratios)
        self.gradients[self.current] *= ratios

    @contextmanager
    def without_trial(self) -> Iterator[None]:
        """A context, between iterations, in which other work has the memory of the trial point."""
        self.weights[self.trial] = self.gradients[self.trial] = np.zeros(0)
        yield
        self.weights[self.trial] = np.zeros(self.scales.shape)
        self.gradients[self.trial] = np.zeros(self.scales.shape)

    def accept_trial(self) -> None:
        """Make the trial point the current one."""
        self.current, self.trial = self.trial, self.current

    def _unpadded(self, vector: Floats) -> Floats:
        return vector.reshape(-1)[: self._size]


@inline
def _sign(x: Lanes) -> Lanes:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0))


@inline
def pseudo_gradient(weight: Lanes, smooth: Lanes, l1: Lanes) -> Lanes:
    """OWL-QN's pseudo-gradient, from the gradient of all but the L1 term, and c1. Both are scaled."""
    # At 0, |w| has every slope from -1 to 1, and the one is taken that brings the total nearest to 0.
    at_zero = maximum(smooth - l1, 0.0) + minimum(smooth + l1, 0.0)
    return where(weight == 0.0, at_zero, smooth + l1 * _sign(weight))


@interpretable_as_arrays
@kernel
def _penalise(weights: Floats, scales: Floats, c1: float, c2: Floats, gradient: Floats) -> tuple[float, float]:
    """Add the L2 term to `gradient`, and scale it.

    Returns the sum of the penalties, and the slope's squared length.
    """
    penalty = squared_slope = spread(0.0)
    for i in range(len(weights)):
        weight = load(weights, i)
        scale = load(scales, i)
        smooth = (load(gradient, i) + 2 * load(c2, i) * weight) * scale
        steepest = pseudo_gradient(weight, smooth, c1 * scale)
        store(smooth, gradient, i)
        penalty = penalty + weight * (c1 * _sign(weight) + load(c2, i) * weight)
        squared_slope = squared_slope + steepest * steepest
    return lane_sum(penalty), lane_sum(squared_slope)


@interpretable_as_arrays
@kernel
def _take_step(
    weights: Floats, scales: Floats, gradient: Floats, c1: float, direction: Floats, length: float, out: Floats
) -> float:
    """Write w + length direction to `out`, and return the change in the objective that the slope predicts."""
    predicted = spread(0.0)
    for i in range(len(weights)):
        weight = load(weights, i)
        steepest = pseudo_gradient(weight, load(gradient, i), c1 * load(scales, i))
        moved = weight + length * load(direction, i) * load(scales, i)
        if c1 > 0:
            # A weight must keep its sign, or from 0 take the downhill one. Any other stops at 0.
            orthant = where(weight == 0.0, 0.0 - steepest, weight)
            moved = where(moved * orthant > 0.0, moved, 0.0)
        store(moved, out, i)
        predicted = predicted + steepest * (moved - weight) / load(scales, i)
    return lane_sum(predicted)
