"""Transitions that depend on covariates, by a multinomial logit in each row:

    A_t(i, j) is in proportion to A(i, j) exp(slopes[i, j] . (z_t - centre))

for z_t the covariates of the step that is moved into. So A is the matrix at the centre, and its zeros stay.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.checks import MAX_RESULT, as_numbers, check_memory, whole_number
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.engines.trellis import logits


class TransitionEffects(Immutable):
    """`slopes` is (K, K, C). `covariates` are the C positions among the model's covariates; by default, the first."""

    def __init__(self, slopes: Any, centre: Any = 0.0, covariates: Iterable[int] | None = None) -> None:
        self.slopes = as_numbers(slopes, "slopes", [3])
        count, centre = self.slopes.shape[2], as_numbers(centre, "centre", [0, 1])
        given = range(count) if covariates is None else covariates
        self.covariates = tuple(whole_number(each, "a covariate's position") for each in given)
        if len(self.covariates) != count or centre.shape not in ((), (count,)):
            raise InputError(f"slopes are for {count} covariates, so `centre` and `covariates` each need as many")
        self.centre = np.broadcast_to(centre, count)

    def offsets(self, covariates: Floats, starts: Ints) -> Floats:
        """z - centre, from all of a model's covariates. A blank takes the value before it; at a start, the centre."""
        z = covariates[:, list(self.covariates)] - self.centre
        z[starts] = np.nan_to_num(z[starts])
        latest = np.maximum.accumulate(np.where(np.isnan(z), 0, np.arange(len(z))[:, None]), axis=0)
        return np.take_along_axis(z, latest, 0)

    def log_moves(self, transitions: Floats, offsets: Floats) -> Floats:
        """log A_t: (steps, K, K)."""
        check_memory(32 * len(offsets) * transitions.size, "a transition matrix for each step", MAX_RESULT)
        out = np.empty((len(offsets), *transitions.shape))
        logits.log_moves(log_of(transitions), self.slopes, np.ascontiguousarray(offsets), out)
        return out


def curvature(log_moves: Floats, offsets: Floats, xi: Floats) -> Floats:
    """For each row's intercepts and slopes, the negative Hessian of sum xi log A_t, and then its gradient as one more
    column: (K, P, P + 1), for P = K (1 + C). It sums over steps."""
    states, size = xi.shape[1], xi.shape[1] * (1 + offsets.shape[1])
    total, step = np.zeros((states, size, size + 1)), 1_000_000 // size + 1
    for i, rows in ((i, slice(at, at + step)) for i in range(states) for at in range(0, len(xi), step)):
        u, chances = np.vstack([np.ones(len(xi[rows])), offsets[rows].T]), np.exp(log_moves[rows, i].T)
        plain = (chances[:, None] * u).reshape(size, -1)
        weighted = plain * np.einsum("tj->t", xi[rows, i])
        alone = np.kron(np.eye(states), np.ones((len(u), len(u)))) * np.tile(
            np.einsum("pt,ct->pc", weighted, u), states
        )
        total[i, :, :-1] += alone - np.einsum("pt,qt->pq", weighted, plain)
        total[i, :, -1] += np.einsum("tj,ct->jc", xi[rows, i], u).reshape(-1) - weighted.sum(axis=1)
    return total


def improved(
    transitions: Floats, effects: TransitionEffects, sums: Floats, reach: Floats, smoothing: float
) -> tuple[Floats, TransitionEffects]:
    """One step of Newton's method in each row. `reach` is the largest size of each offset in the data.

    If the step would move no log odds by more than R, log(1 + R) / R of it is sure to gain, as the third derivative
    of a logit's loss is at most R times its second. So no line search, and no second pass over the data, is needed.
    """
    states, new, slopes = len(transitions), transitions.copy(), effects.slopes.copy()
    if smoothing:  # As that many of each move, made at the centre.
        sums = sums + curvature(
            log_of(transitions)[None], 0 * reach[None], np.where(transitions > 0, smoothing, 0.0)[None]
        )
    for i, row in enumerate(transitions):
        moving = row > 1e-100
        moving[i if moving[i] else moving.argmax()] = False  # The odds of the others are taken against this one.
        free, move = np.repeat(moving, 1 + len(reach)), np.zeros((states, 1 + len(reach)))
        hessian = sums[i][np.ix_(free, np.append(free, False))]
        units = np.sqrt(np.maximum(hessian.diagonal(), 1e-200))
        move.reshape(-1)[free] = (
            np.linalg.solve(hessian / units / units[:, None] + 1e-9 * np.eye(len(units)), sums[i, free, -1] / units)
            / units
        )
        if (longest := float(np.ptp(move, axis=0) @ np.append(1, reach))) > 0:
            move *= np.log1p(longest) / longest
        new[i], slopes[i] = row * np.exp(move[:, 0] - move[:, 0].max()), slopes[i] + move[:, 1:]
    return new / new.sum(axis=1, keepdims=True), TransitionEffects(slopes, effects.centre, effects.covariates)
