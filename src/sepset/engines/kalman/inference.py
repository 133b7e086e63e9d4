"""The filter and the smoother, as Python calls them."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, are_finite
from sepset.core.errors import CannotSolve
from sepset.core.jit.lanes import LANES
from sepset.engines.kalman.backward import Scatter, backward
from sepset.engines.kalman.forward import forward
from sepset.engines.kalman.rounding import FACTOR, FACTOR_AND_MEAN, NOTHING
from sepset.engines.kalman.scratch import Scratch, scratch_for
from sepset.engines.kalman.system import FIRST_CELL, Belief, Stages, Steps, System, Track

STAGE_BYTES = 2**28  # The smoother keeps stages up to this size. Past it, it keeps checkpoints and filters twice.

_Checkpoints = list[tuple[int, Belief]]  # the first step of each run of stages, and the belief before it


class Marginals(NamedTuple):
    means: Floats  # (T, N)
    variances: Floats  # (T, N)
    log_densities: Floats  # (T,): of each step's readings given those before; -inf if they cannot be


def filtered(system: System, steps: Steps, belief: Belief | None = None) -> Marginals:
    """Each variable given the readings up to its step. A `belief` is where to go on from, and is moved to the end."""
    return _filter(system, steps, belief, kept_steps=len(steps.values))


def log_densities(system: System, steps: Steps, belief: Belief | None = None) -> Floats:
    """Those of `filtered`, in no more memory than they take."""
    return _filter(system, steps, belief, kept_steps=0).log_densities


def smoothed(system: System, steps: Steps, belief: Belief | None = None) -> Marginals:
    """Each variable given all the readings of its sequence. A `belief` is as for `filtered`."""
    columns = steps.values.shape[1] + len(system.carried)
    return _smooth(system, steps, belief, columns, Scatter(np.empty(0), np.empty((0, 0, 0))))


def moments(system: System, steps: Steps, weights: Floats) -> tuple[Marginals, Floats]:
    """`smoothed`, and for each regime the sum over its steps of weight x smoothed covariance.

    That is (R, 2 N + K, 2 N + K), over the variables, the carried ones of the slice before, and the residuals.
    """
    variables = steps.values.shape[1]
    carried = len(system.carried)
    columns = 2 * (variables + carried)
    scatter = Scatter(weights, np.zeros((len(system.orders), columns, _padded(columns))))
    marginals = _smooth(system, steps, None, columns, scatter)
    wanted = np.r_[:variables, variables + carried : columns]
    return marginals, scatter.sums[:, wanted[:, None], wanted]


def _padded(columns: int) -> int:
    return math.ceil(columns / LANES) * LANES


def _stages(capacity: int, sources: int, columns: int) -> Stages:
    """Room for so many. Cells that are never written take no memory."""
    return Stages(
        np.empty(capacity * sources * columns + LANES), np.empty((capacity, FIRST_CELL + 1), np.int64), columns
    )


def _track(system: System, steps: Steps, kept_steps: int, smoothed_steps: int) -> Track:
    length, variables = steps.values.shape
    means = np.empty((kept_steps, variables))
    variances = np.empty((kept_steps, variables))
    pulls = np.empty((smoothed_steps, len(system.carried)))
    return Track(means, variances, np.empty(length), pulls, np.empty(smoothed_steps, np.int64))


def _filter(system: System, steps: Steps, belief: Belief | None, kept_steps: int) -> Marginals:
    variables = steps.values.shape[1]
    track = _track(system, steps, kept_steps, smoothed_steps=0)
    sources = variables + len(system.carried)
    _forward(system, steps, belief, _stages(1, sources, variables), track, scratch_for(sources, variables))
    return _checked(track)


def _smooth(system: System, steps: Steps, belief: Belief | None, columns: int, scatter: Scatter) -> Marginals:
    length, variables = steps.values.shape
    carried = len(system.carried)
    sources = variables + carried
    capacity = max(STAGE_BYTES // (8 * sources * columns), math.isqrt(length))
    stages = _stages(min(capacity, length), sources, columns)
    track = _track(system, steps, length, length)
    scratch = scratch_for(sources, columns)
    checkpoints, follows = _forward(system, steps, belief, stages, track, scratch)

    later = Belief.empty(carried)
    stop = length
    for start, checkpoint in reversed(checkpoints):
        if stop < length:
            forward(system, steps, start, checkpoint, stages, track, follows, *scratch)
        backward(steps, start, stop, later, stages, track, scatter, *scratch)
        stop = start
    return _checked(track)


def _forward(
    system: System, steps: Steps, belief: Belief | None, stages: Stages, track: Track, scratch: Scratch
) -> tuple[_Checkpoints, int]:
    """Filter all steps, and say whose rounding was followed.

    If an exact reading turns out to be a fixed one, they are filtered again with the means' rounding.
    """
    belief = belief or Belief.empty(len(system.carried))
    follows = _whose_rounding(system, steps)
    if follows == FACTOR:
        trial = belief.copy()
        checkpoints = _pass_forward(system, steps, trial, stages, track, follows, scratch)
        if -np.inf not in track.log_densities:
            for part, moved in zip(belief, trial, strict=True):
                part[:] = moved
            return checkpoints, follows
        follows = FACTOR_AND_MEAN
    return _pass_forward(system, steps, belief, stages, track, follows, scratch), follows


def _whose_rounding(system: System, steps: Steps) -> int:
    """The least that must be followed."""
    if np.count_nonzero(system.deviations) == system.deviations.size:
        return NOTHING
    if len(steps.values) == 1:  # A stream may bring a fixed reading at any later step.
        return FACTOR_AND_MEAN
    is_exact = system.deviations == 0
    for variable in np.flatnonzero(is_exact.any(axis=0)):
        is_seen = ~np.isnan(steps.values[:, variable])
        if is_exact[:, variable][steps.regimes[is_seen]].any():
            return FACTOR
    return NOTHING


def _pass_forward(
    system: System, steps: Steps, belief: Belief, stages: Stages, track: Track, follows: int, scratch: Scratch
) -> _Checkpoints:
    may_filter_twice = len(stages.counts) < len(track.stages)
    checkpoints = []
    start = 0
    while start < len(steps.values):
        checkpoints.append((start, belief.copy() if may_filter_twice else belief))
        start = forward(system, steps, start, belief, stages, track, follows, *scratch)
    return checkpoints


def _checked(track: Track) -> Marginals:
    has_overflowed = len(track.means) and not (are_finite(track.variances) and are_finite(track.means))
    if has_overflowed or np.count_nonzero(np.isnan(track.log_densities)):
        raise CannotSolve("a mean or a variance grows past 1e308: the network is explosive over so many unseen steps")
    return Marginals(track.means, track.variances, track.log_densities)
