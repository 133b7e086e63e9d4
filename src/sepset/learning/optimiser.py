"""L-BFGS, and OWL-QN, its orthant-wise form for an L1 penalty. It knows no model.

Given a loss f and its gradient, it minimises the *objective*

    f(w) + c1 |w|_1 + c2 |w|^2.

Each iteration goes along -H slope, as far as a backtracking line search says. H stands for the inverse Hessian, and is
built from the last few steps s and the changes y that they made in the gradient. With c1 = 0 the *slope* is the
objective's gradient, and this is L-BFGS. With c1 > 0 it is OWL-QN, which differs in three places:

- `search_points.py`: the slope is the pseudo-gradient, which is the least subgradient.
- `search_points.py`: a step is projected onto its orthant, so no weight crosses 0 or leaves it uphill.
- `inverse_hessian.py`: a weight that is held at 0 is left out of y.

Steps are taken in w / scales, so that the caller can even out the curvature. A caller that can estimate the Hessian
is asked to at a few iterations, and H then starts from the inverse of that estimate. Vector sums are kernels and not
BLAS, whose threads would spin on the cores that f needs. Inside, every vector is padded to whole rows of LANES.

Jorge Nocedal and Stephen J. Wright, "Numerical Optimization", 2nd edition, Springer, 2006, sections 3.1 and 7.2.
Galen Andrew and Jianfeng Gao, "Scalable training of L1-regularized log-linear models", ICML, 2007.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.report import FitReport
from sepset.learning.inverse_hessian import InverseHessian
from sepset.learning.search_points import Height, LossFunction, SearchPoints

# The iterations after which the Hessian is estimated. It changes less and less as the minimum nears.
_ESTIMATED_AFTER = (10, 25, 100, 300)
_WINDOW = 10  # iterations over which the objective must fall

_MOST_BACKTRACKS = 60
_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant: the share of the predicted fall that a step must achieve
_SUFFICIENT_FLATTENING = 0.9  # of the squared slope, for a step whose fall is too small to be seen
_LEAST_SHRINKING = 0.5  # A step that fails is cut to between these shares of itself.
_MOST_SHRINKING = 0.1

# These are shares of the objective's size, or of 1 if that is more.
_ROUNDING = 1e-13  # the objective's own error
_VANISHED_SLOPE = 1e-22  # a squared slope that counts as 0
_FLAT_SLOPE = 1e-9  # a squared slope that counts as convergence, once no lower point can be found


@dataclass(frozen=True)
class Minimum:
    """Where `minimise` stopped, and why."""

    weights: Floats
    loss: float  # f, without the penalties
    history: tuple[float, ...]  # the objective at the start and after each iteration
    converged: bool
    reason: str

    def report(self, steps: float, notes: Sequence[str], held_out: tuple[float, ...] = ()) -> FitReport:
        """The report of a fit whose loss is minus the log-likelihood of so many steps."""
        return FitReport(
            log_likelihood=-self.loss,
            objective=self.history[-1],
            history=self.history,
            iterations=len(self.history) - 1,
            converged=self.converged,
            reason=self.reason,
            steps=steps,
            notes=tuple(notes),
            held_out=held_out,
        )


class Curvature(NamedTuple):
    """A positive definite estimate of the objective's Hessian: whole for some weights, and diagonal for the rest."""

    diagonal: Floats  # for all the weights; the optimiser writes over it
    places: Ints  # (M,): the weights of the block
    block: Floats  # (M, M); it writes over this too


class _Stop(NamedTuple):
    converged: bool
    reason: str


_NOT_EVALUATED = Height(math.inf, math.inf, math.inf)


def minimise(
    loss: LossFunction,
    scales: Floats,
    c1: float,
    c2: float | Floats,
    max_iter: int,
    tol: float,
    watch: Callable[[int, float, Floats], None],
    curvature: Callable[[Floats], Curvature] | None = None,
    start: Floats | None = None,
) -> Minimum:
    """Minimise the objective from `start`, or else from w = 0, by L-BFGS, or by OWL-QN if c1 > 0.

    `watch(iteration, objective, w)` is called at the start and after each iteration. It has converged when the
    objective falls by under `tol` of itself in ten iterations, or the slope vanishes. `c2` may differ from weight to
    weight. `curvature(w)` estimates the Hessian.
    """
    points = SearchPoints(loss, scales, c1, c2)
    inverse_hessian = InverseHessian(points.scales.shape)
    if start is not None:
        points.current_weights()[:] = start
    height = points.evaluate(points.current)
    history = [height.objective]
    watch(0, height.objective, points.current_weights())

    while (stop := _reason_to_stop(history, height, max_iter, tol)) is None:
        direction = inverse_hessian.descent_direction(points)
        first_length = 1.0
        if not inverse_hessian.has_pairs:
            # With no curvature to go by, go no further than would bring the objective to 0 if it were linear.
            first_length = min(1.0, height.objective / height.squared_slope)
        lower = _line_search(points, height, direction, first_length)
        if lower is not None:
            inverse_hessian.update(points)
            points.accept_trial()
            height = lower
            history.append(height.objective)
            watch(len(history) - 1, height.objective, points.current_weights())
            if curvature is not None and len(history) - 1 in _ESTIMATED_AFTER:
                with points.without_trial():
                    height = _start_from(curvature(points.current_weights()), points, inverse_hessian, height)
        elif inverse_hessian.has_pairs:
            inverse_hessian.reset()  # The pairs may have misled it, so it tries steepest descent.
        else:
            stop = _stop_when_stuck(height)
            break
    del inverse_hessian  # which makes room for the copy
    return Minimum(points.current_weights().copy(), height.loss, tuple(history), stop.converged, stop.reason)


def _start_from(estimate: Curvature, points: SearchPoints, inverse_hessian: InverseHessian, height: Height) -> Height:
    """Scale the weights by an estimate's diagonal, and give H its block. Returns the height in the new scales."""
    scales = np.reciprocal(np.sqrt(estimate.diagonal, out=estimate.diagonal), out=estimate.diagonal)
    inverse_hessian.rescale(points, scales)
    block_scales = scales[estimate.places]
    block = estimate.block
    block *= block_scales
    block *= block_scales[:, None]
    inverse_hessian.set_block(estimate.places, block)
    return height._replace(squared_slope=inverse_hessian.aim_downhill(points))


def _reason_to_stop(history: list[float], height: Height, max_iter: int, tol: float) -> _Stop | None:
    iterations = len(history) - 1
    if not math.isfinite(height.objective + height.squared_slope):
        return _Stop(converged=False, reason="the objective overflowed")
    if height.squared_slope <= _VANISHED_SLOPE * height.magnitude:
        return _Stop(converged=True, reason=f"the slope vanished after {iterations:,} iterations")
    if iterations >= _WINDOW and history[-1 - _WINDOW] - history[-1] <= tol * abs(history[-1]):
        reason = f"the objective fell by under {tol:g} of itself in the last {_WINDOW} of {iterations:,} iterations"
        return _Stop(converged=True, reason=reason)
    if iterations >= max_iter:
        return _Stop(converged=False, reason=f"stopped at the limit of {iterations:,} iterations")
    return None


def _stop_when_stuck(height: Height) -> _Stop:
    """The verdict when even steepest descent finds no lower point."""
    if height.squared_slope <= _FLAT_SLOPE * height.magnitude:
        return _Stop(converged=True, reason="the slope is lost in rounding")
    return _Stop(converged=False, reason="the line search found no lower point")


# The line search


def _line_search(points: SearchPoints, start: Height, direction: Floats, length: float) -> Height | None:
    """Shorten a step until it is good enough, and leave the trial point there. None if no step is."""
    noise = _ROUNDING * start.magnitude
    for _ in range(_MOST_BACKTRACKS):
        predicted = points.place_trial(direction, length)
        tried = points.evaluate(points.trial) if predicted < 0 else _NOT_EVALUATED
        if tried.objective <= start.objective + _SUFFICIENT_DECREASE * predicted - noise:
            return tried
        # Where a fall is too small to be seen, a flatter slope shows it.
        is_flatter = tried.squared_slope < _SUFFICIENT_FLATTENING * start.squared_slope
        if is_flatter and tried.objective <= start.objective + noise:
            return tried
        length *= _shrinking(start.objective, tried.objective, predicted)
        if length == 0 or -noise < predicted < 0:
            return None
    return None


def _shrinking(before: float, after: float, predicted: float) -> float:
    """What a failed step is multiplied by. If it went uphill, that aims at the bottom of the parabola that fits."""
    if not before < after < math.inf:
        return _LEAST_SHRINKING
    bottom = -predicted / (2 * (after - before - predicted))
    return min(max(bottom, _MOST_SHRINKING), _LEAST_SHRINKING)
