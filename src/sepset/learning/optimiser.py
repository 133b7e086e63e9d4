"""L-BFGS, and Andrew and Gao's orthant-wise form of it for an L1 penalty.

It minimises f(w) + c1 |w|_1 + c2 |w|^2, given f and its gradient. Steps are taken in w / scales, so the caller can
even out the curvature. Vector sums are kernels and not BLAS, whose threads would spin on the cores that f needs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES, Lanes, lane_sum, load, maximum, minimum, spread, store, where

_MEMORY = 10
_WINDOW = 10  # iterations over which the objective must fall
_BACKTRACKS = 60
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Minimum:
    weights: Floats
    loss: float  # f, without the penalties
    history: tuple[float, ...]  # the objective at the start and after each iteration
    converged: bool
    reason: str


@inline
def _sign(x: Lanes) -> Lanes:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0))


@kernel
def _penalise(w: Floats, scales: Floats, c1: float, c2: float, gradient: Floats, slope: Floats) -> tuple[float, float]:
    """Add the L2 term to the gradient and scale it. `slope` gets the L1 term too, as its least subgradient.

    Returns the penalties and the slope's squared length.
    """
    penalty = length = spread(0.0)
    for i in range(len(w)):
        weight, scale = load(w, i), load(scales, i)
        smooth, sign = (load(gradient, i) + 2 * c2 * weight) * scale, _sign(weight)
        at_zero = maximum(smooth - c1 * scale, 0.0) + minimum(smooth + c1 * scale, 0.0)
        steepest = where(weight == 0.0, at_zero, smooth + c1 * scale * sign)
        store(smooth, gradient, i)
        store(steepest, slope, i)
        penalty, length = penalty + weight * (c1 * sign + c2 * weight), length + steepest * steepest
    return lane_sum(penalty), lane_sum(length)


@inline
def _add_and_dot(out: Floats, factor: float, more: float, vector: Floats, against: Floats) -> float:
    """out = (out + factor vector) more, and its product with `against`, in one pass."""
    total = spread(0.0)
    for i in range(len(out)):
        value = (load(out, i) + factor * load(vector, i)) * more
        store(value, out, i)
        total += value * load(against, i)
    return lane_sum(total)


@kernel
def _direction(
    slope: Floats,
    steps: Floats,
    changes: Floats,
    curvatures: Floats,
    held: Ints,
    unit: float,
    alphas: Floats,
    out: Floats,
) -> None:
    """The two-loop recursion over the `held` pairs, newest first: out = -H slope."""
    for i in range(len(out)):
        store(0.0, out, i)
    factor, vector = -1.0, slope
    for k in held:
        alphas[k] = _add_and_dot(out, factor, 1.0, vector, steps[k]) / curvatures[k]
        factor, vector = -alphas[k], changes[k]
    for n in range(len(held) - 1, -1, -1):
        k = held[n]
        beta = _add_and_dot(out, factor, unit, vector, changes[k]) / curvatures[k]
        factor, vector, unit = alphas[k] - beta, steps[k], 1.0
    _add_and_dot(out, factor, unit, vector, out)


@kernel
def _move(
    w: Floats, scales: Floats, slope: Floats, direction: Floats, size: float, orthant: bool, out: Floats
) -> float:
    """Take a step, in which with `orthant` no weight crosses 0 or leaves it uphill. Returns the predicted change."""
    change = spread(0.0)
    for i in range(len(w)):
        weight, steepest = load(w, i), load(slope, i)
        moved = weight + size * load(direction, i) * load(scales, i)
        if orthant:
            moved = where(moved * where(weight == 0.0, 0.0 - steepest, weight) > 0.0, moved, 0.0)
        store(moved, out, i)
        change += steepest * (moved - weight) / load(scales, i)
    return lane_sum(change)


@kernel
def _remember(
    w: Floats, scales: Floats, gradient: Floats, orthant: bool, step: Floats, change: Floats
) -> tuple[float, float]:
    """`w` and `gradient` each hold the old and the new. Returns step . change and change . change."""
    curvature = length = spread(0.0)
    for i in range(len(step)):
        s, y = (load(w, 1, i) - load(w, 0, i)) / load(scales, i), load(gradient, 1, i) - load(gradient, 0, i)
        if orthant:
            y = where(s == 0.0, 0.0, y)  # A weight that is held at 0 is outside the problem being solved.
        store(s, step, i)
        store(y, change, i)
        curvature, length = curvature + s * y, length + y * y
    return lane_sum(curvature), lane_sum(length)


def minimise(
    loss: Callable[[Floats, Floats], float],
    scales: Floats,
    c1: float,
    c2: float,
    max_iter: int,
    tol: float,
    watch: Callable[[int, float, Floats], None],
) -> Minimum:
    """From w = 0. `loss(w, gradient)` writes the gradient and returns f. `watch` sees each iteration's objective and w.

    It has converged when the objective falls by under `tol` of itself in ten iterations, or the slope is nil.
    """
    size, rows = len(scales), -(-len(scales) // LANES)
    units = np.append(scales, np.ones(rows * LANES - size)).reshape(rows, LANES)
    w, gradient, slope = np.zeros((3, 2, rows, LANES))
    (steps, changes), direction = np.empty((2, _MEMORY, rows, LANES)), np.empty((rows, LANES))
    curvatures, alphas, held = np.empty(_MEMORY), np.empty(_MEMORY), np.zeros(0, np.int64)

    def evaluate(side: int) -> tuple[float, float, float]:
        plain = loss(w[side].reshape(-1)[:size], gradient[side].reshape(-1)[:size])
        penalty, length = _penalise(w[side], units, c1, c2, gradient[side], slope[side])
        return plain + penalty, plain, length

    now, (value, plain, length), unit = 0, evaluate(0), 1.0
    history = [value]
    watch(0, value, w[now].reshape(-1)[:size])
    while (verdict := _verdict(history, length, max_iter, tol)) is None:
        _direction(slope[now], steps, changes, curvatures, held, unit, alphas, direction)
        step, noise = 1.0 if len(held) else min(1.0, value / length), _ROUNDING * max(abs(value), 1)
        for _ in range(_BACKTRACKS):
            predicted = _move(w[now], units, slope[now], direction, step, c1 > 0, w[1 - now])
            tried = evaluate(1 - now) if predicted < 0 else (np.inf, np.inf, np.inf)
            # Where a fall is too small to be seen, a flatter slope shows it.
            if tried[0] <= value + 1e-4 * predicted - noise or (tried[0] <= value + noise and tried[2] < 0.9 * length):
                break
            step *= (
                min(max(-predicted / (2 * (tried[0] - value - predicted)), 0.1), 0.5)
                if value < tried[0] < np.inf
                else 0.5
            )
            if -noise < predicted < 0:
                step = 0.0
            if step == 0:
                break
        else:
            step = 0.0
        if step == 0 and len(held):
            held, unit = held[:0], 1.0
            continue
        if step == 0:
            flat = length <= 1e-9 * max(abs(value), 1)
            verdict = flat, "the slope is lost in rounding" if flat else "the line search found no lower point"
            break
        slot = _free_slot(held)
        curvature, steepness = _remember(w, units, gradient, c1 > 0, steps[slot], changes[slot])
        held = held[held != slot]
        if curvature > 1e-10 * steepness > 0:
            curvatures[slot], unit, held = curvature, curvature / steepness, np.append(slot, held)
        now, (value, plain, length) = 1 - now, tried
        history.append(value)
        watch(len(history) - 1, value, w[now].reshape(-1)[:size])
    return Minimum(w[now].reshape(-1)[:size].copy(), plain, tuple(history), *verdict)


def _free_slot(held: Ints) -> int:
    return int(held[-1]) if len(held) == _MEMORY else min(set(range(_MEMORY)) - set(held.tolist()))


def _verdict(history: list[float], length: float, max_iter: int, tol: float) -> tuple[bool, str] | None:
    iterations = len(history) - 1
    if not np.isfinite(history[-1] + length):
        return False, "the objective overflowed"
    if length <= 1e-22 * max(abs(history[-1]), 1):
        return True, f"the slope vanished after {iterations:,} iterations"
    if iterations >= _WINDOW and history[-1 - _WINDOW] - history[-1] <= tol * abs(history[-1]):
        return True, f"the objective fell by under {tol:g} of itself in the last {_WINDOW} of {iterations:,} iterations"
    return (False, f"stopped at the limit of {iterations:,} iterations") if iterations >= max_iter else None
