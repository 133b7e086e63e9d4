"""Transitions that depend on covariates, by a multinomial logit in each row:

    A_t(i, j) is in proportion to A(i, j) exp(slopes[i, j] . z_t)

The inputs z_t are the covariates of the step that is entered, less their centre. So A is the matrix at the centre, and
its zeros stay. The M-step is one step of Newton's method in each row.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.jit import kernel
from sepset.distributions import tables
from sepset.distributions.base import FitSettings, Link
from sepset.engines.trellis import ArrayScores, Expectations, SequenceBatch, Trellis, infer
from sepset.engines.trellis.reference.steps import normalise
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.transitions.dense import TransitionCounts, Transitions

_CELLS_AT_A_TIME = 1_000_000
_AS_GOOD_AS_ZERO = 1e-100  # a probability whose odds Newton's method leaves alone
_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class LogitTransitions(Transitions):
    """The `extra` of its counts is the Newton system of each row."""

    slopes: Floats  # (K, K, C)
    centre: Floats  # (C,)
    positions: tuple[int, ...]  # of its C covariates, among the model's

    counting_is_exact: ClassVar[bool] = False

    @property
    def effects(self) -> TransitionEffects:
        return TransitionEffects(self.slopes, self.centre, self.positions)

    @property
    def n_covariates(self) -> int:
        return max(self.positions) + 1

    @property
    def n_inputs(self) -> int:
        return len(self.positions)

    @cached_property
    def _intercepts(self) -> Floats:
        return log_of(self.matrix)

    def inputs(self, covariates: Floats, first_steps: Ints) -> Floats:
        """A blank takes the value before it; at the start of a sequence, the centre."""
        inputs = covariates[:, list(self.positions)] - self.centre
        inputs[first_steps] = np.nan_to_num(inputs[first_steps])
        steps = np.arange(len(inputs))[:, None]
        last_known_step = np.maximum.accumulate(np.where(np.isnan(inputs), 0, steps), axis=0)
        return np.take_along_axis(inputs, last_known_step, 0)

    def step_inputs(self, covariates: Sequence[float], previous: Floats) -> Floats:
        inputs = previous.copy()
        for column, position in enumerate(self.positions):
            if not math.isnan(covariates[position]):
                inputs[column] = covariates[position] - self.centre[column]
        return inputs

    def log_matrices(self, inputs: Floats) -> Floats:
        check_memory(32 * len(inputs) * self.matrix.size, "a transition matrix for each step", MAX_RESULT)
        log_matrices = np.empty((len(inputs), *self.matrix.shape))
        _log_softmax_rows(self._intercepts, self.slopes, np.ascontiguousarray(inputs), log_matrices)
        return log_matrices

    def matrix_at(self, covariates: Floats) -> Floats:
        inputs = self.inputs(covariates[None], np.zeros(1, np.int64))
        return np.asarray(np.exp(self.log_matrices(inputs)[0]))

    def sample(self, lengths: Ints, covariates: Floats, rng: np.random.Generator) -> Ints:
        # With nothing observed, the posterior over paths is the chain itself.
        batch = SequenceBatch(lengths, len(self.initial))
        log_matrices = self.log_matrices(self.inputs(covariates, batch.first_steps))
        no_evidence = ArrayScores(batch, np.zeros((batch.steps, batch.states)))
        drawn = infer(Trellis(log_of(self.initial), log_matrices, no_evidence)).sample(1, rng)
        return np.asarray(drawn.states[0])

    def counts(self, expected: Expectations, log_matrices: Floats, inputs: Floats) -> TransitionCounts:
        xi = expected.pairs
        return TransitionCounts(expected.first, xi.sum(axis=0), _newton_systems(log_matrices, inputs, xi))

    def reestimate(self, counts: TransitionCounts, settings: FitSettings) -> Self:
        initial = self.initial
        if "initial" not in settings.frozen:
            initial = tables.from_counts(counts.first, initial, settings.smoothing)
        if "transitions" in settings.frozen:
            return replace(self, initial=initial)

        systems = counts.extra
        if settings.smoothing:  # As that many of each transition, made at the centre.
            imagined = np.where(self.matrix > 0, settings.smoothing, 0.0)
            at_centre = np.zeros((1, len(self.centre)))
            systems = systems + _newton_systems(log_of(self.matrix)[None], at_centre, imagined[None])
        matrix = self.matrix.copy()
        slopes = self.slopes.copy()
        for source, row in enumerate(self.matrix):
            change = _newton_step(source, row, systems[source], settings.reach)
            intercepts = change[:, 0]
            matrix[source] *= np.exp(intercepts - intercepts.max())
            slopes[source] += change[:, 1:]
        return replace(self, initial=initial, matrix=matrix / matrix.sum(axis=1, keepdims=True), slopes=slopes)

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return super().estimates() | {"effects": (self.slopes, "real")}

    def free_entries(self) -> dict[str, Bools]:
        free = np.array([_all_but_the_baseline(source, row > 0) for source, row in enumerate(self.matrix)])
        return {"effects": np.broadcast_to(free[:, :, None], self.slopes.shape)}

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        return replace(super().replaced(values), slopes=values.get("effects", self.slopes))

    def in_order(self, order: Ints) -> Self:
        return replace(super().in_order(order), slopes=self.slopes[np.ix_(order, order)])


@kernel
def _log_softmax_rows(intercepts: Floats, slopes: Floats, inputs: Floats, out: Floats) -> None:
    """out[t, i] = log softmax_j(intercepts[i, j] + slopes[i, j] . inputs[t]). Cost: K^2 exponentials a step."""
    steps, states, _ = out.shape
    for t in range(steps):
        for i in range(states):
            for j in range(states):
                effect = 0.0
                for c in range(inputs.shape[1]):
                    effect += slopes[i, j, c] * inputs[t, c]
                out[t, i, j] = intercepts[i, j] + effect
            normalise(out[t, i])


def _all_but_the_baseline(source: int, possible: Bools) -> Bools:
    """The possible targets of a row, less the one that their odds are taken against: staying put, if that can be."""
    baseline = source if possible[source] else possible.argmax()
    free = possible.copy()
    free[baseline] = False
    return free


def _newton_systems(log_matrices: Floats, inputs: Floats, xi: Floats) -> Floats:
    """For each row, the negative Hessian of sum xi log A_t, with its gradient as one more column: (K, P, P + 1).

    A row has P = K (1 + C) parameters: for each target, an intercept and then its slopes. The result sums over steps.
    """
    steps, states, _ = xi.shape
    size = states * (1 + inputs.shape[1])
    systems = np.zeros((states, size, size + 1))
    chunk = _CELLS_AT_A_TIME // size + 1
    for first in range(0, steps, chunk):
        part = slice(first, first + chunk)
        design = np.vstack([np.ones(len(xi[part])), inputs[part].T])  # (1 + C, steps)
        same_target = np.kron(np.eye(states), np.ones((len(design), len(design))))
        for source in range(states):
            probabilities = np.exp(log_matrices[part, source].T)  # (K, steps)
            departures = np.einsum("tj->t", xi[part, source])
            features = (probabilities[:, None] * design).reshape(size, -1)  # p_t(j) u_t(c)
            weighted = features * departures

            # The covariance of a multinomial is diag(p) - p p'.
            diagonal_part = same_target * np.tile(np.einsum("pt,ct->pc", weighted, design), states)
            outer_part = np.einsum("pt,qt->pq", weighted, features)
            observed = np.einsum("tj,ct->jc", xi[part, source], design).reshape(-1)
            systems[source, :, :-1] += diagonal_part - outer_part
            systems[source, :, -1] += observed - weighted.sum(axis=1)
    return systems


def _newton_step(source: int, row: Floats, system: Floats, reach: Floats) -> Floats:
    """The change in one row's intercepts and slopes: (K, 1 + C). `reach` is the largest size of each input.

    If the full step would move no log odds by more than R, then log(1 + R) / R of it is sure to gain, as the third
    derivative of a logit's loss is at most R times its second. So it needs no line search, and no second pass.
    """
    per_target = 1 + len(reach)
    free = np.repeat(_all_but_the_baseline(source, row > _AS_GOOD_AS_ZERO), per_target)
    hessian = system[:, :-1][np.ix_(free, free)]
    gradient = system[free, -1]

    # Scaled to a unit diagonal, so that the ridge means the same in any units.
    units = np.sqrt(np.maximum(hessian.diagonal(), 1e-200))
    scaled = hessian / units / units[:, None] + _RIDGE * np.eye(len(units))
    flat_change = np.zeros(len(free))
    flat_change[free] = np.linalg.solve(scaled, gradient / units) / units
    change = flat_change.reshape(len(row), per_target)

    largest_move = float(np.ptp(change, axis=0) @ np.append(1, reach))
    if largest_move > 0:
        change *= np.log1p(largest_move) / largest_move
    return change
