"""Transitions that depend on covariates, by a multinomial logit in each row:

    A_t(i, j) is in proportion to A(i, j) exp(slopes[i, j] . z_t)

The inputs z_t are the covariates of the step that is entered, less their centre. So A is the matrix at the centre, and
its zeros stay. The M-step is one step of Newton's method in each row. With many states the curvature
would cost K^3 a step, and a bound on it serves.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, frozen, log_of
from sepset.core.jit import kernel
from sepset.distributions import tables
from sepset.distributions.base import FitSettings, Link
from sepset.engines.trellis import ArrayScores, Expectations, Logit, SequenceBatch, StepScores, Trellis, infer
from sepset.engines.trellis.logit import LogitSums
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.transitions.dense import TransitionCounts, Transitions

_AS_GOOD_AS_ZERO = 1e-100  # a probability whose odds Newton's method leaves alone
_RIDGE = 1e-9
_LEAST_CURVATURE = 1e-200


@dataclass(frozen=True, eq=False)
class LogitTransitions(Transitions):
    """The `extra` of its counts is the `LogitSums`, as one array."""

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
        inputs = np.empty((len(covariates), len(self.positions)))
        for column, position in enumerate(self.positions):
            np.subtract(covariates[:, position], self.centre[column], out=inputs[:, column])
        if np.isnan(inputs).any():
            inputs[first_steps] = np.nan_to_num(inputs[first_steps])
            _carry_forward(inputs)
        return inputs

    def step_inputs(self, covariates: Sequence[float], previous: Floats) -> Floats:
        inputs = previous.copy()
        for column, position in enumerate(self.positions):
            if not math.isnan(covariates[position]):
                inputs[column] = covariates[position] - self.centre[column]
        return inputs

    def log_matrices(self, inputs: Floats) -> Floats:
        return self._logit(inputs).log_matrices(self._intercepts)

    def trellis(self, scores: StepScores, inputs: Floats) -> Trellis:
        return Trellis(log_of(self.initial), self._intercepts, scores, logit=self._logit(inputs))

    def _logit(self, inputs: Floats) -> Logit:
        return Logit(self.slopes, np.ascontiguousarray(inputs))

    def matrix_at(self, covariates: Floats) -> Floats:
        inputs = self.inputs(covariates[None], np.zeros(1, np.int64))
        return np.asarray(np.exp(self.log_matrices(inputs)[0]))

    def sample(self, lengths: Ints, covariates: Floats, rng: np.random.Generator) -> Ints:
        # With nothing observed, the posterior over paths is the chain itself.
        batch = SequenceBatch(lengths, len(self.initial))
        no_evidence = ArrayScores(batch, np.zeros((batch.steps, batch.states)))
        trellis = self.trellis(no_evidence, self.inputs(covariates, batch.first_steps))
        return np.asarray(infer(trellis).sample(1, rng).states[0])

    def counts(self, expected: Expectations) -> TransitionCounts:
        pairs = LogitSums.split(expected.pairs).observed[:, :, 0]
        return TransitionCounts(expected.first, pairs.copy(), expected.pairs)

    def reestimate(self, counts: TransitionCounts, settings: FitSettings) -> Self:
        initial = self.initial
        if "initial" not in settings.frozen:
            initial = tables.from_counts(counts.first, initial, settings.smoothing)
        if "transitions" in settings.frozen:
            return replace(self, initial=initial)

        sums = counts.extra
        if settings.smoothing:  # As that many of each transition, made at the centre.
            imagined = np.where(self.matrix > 0, settings.smoothing, 0.0)
            at_centre = self._logit(np.zeros((1, len(self.centre))))
            sums = sums + at_centre.sums(self._intercepts[None], imagined[None])
        free = _all_but_the_baselines(self.matrix > _AS_GOOD_AS_ZERO)
        change = _newton_steps(LogitSums.split(sums), free, settings.reach)

        intercepts = change[:, :, 0]
        matrix = self.matrix * np.exp(intercepts - intercepts.max(axis=1, keepdims=True))
        matrix /= matrix.sum(axis=1, keepdims=True)
        return replace(self, initial=initial, matrix=matrix, slopes=self.slopes + change[:, :, 1:])

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return super().estimates() | {"effects": (self.slopes, "real")}

    def free_entries(self) -> dict[str, Bools]:
        free = _all_but_the_baselines(self.matrix > 0)
        return {"effects": np.broadcast_to(free[:, :, None], self.slopes.shape)}

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        return replace(super().replaced(values), slopes=values.get("effects", self.slopes))

    def in_order(self, order: Ints) -> Self:
        return replace(super().in_order(order), slopes=self.slopes[np.ix_(order, order)])


@kernel
def _carry_forward(inputs: Floats) -> None:
    """Give each blank after the first step the value before it."""
    for t in range(1, len(inputs)):
        for c in range(inputs.shape[1]):
            if math.isnan(inputs[t, c]):
                inputs[t, c] = inputs[t - 1, c]


def _all_but_the_baselines(possible: Bools) -> Bools:
    """The possible transitions, less the one that each row's odds are taken against: staying put, if that can be."""
    sources = np.arange(len(possible))
    baselines = np.where(possible.diagonal(), sources, possible.argmax(axis=1))
    free = possible.copy()
    free[sources, baselines] = False
    return free


def _newton_steps(sums: LogitSums, free: Bools, reach: Floats) -> Floats:
    """The change in each transition's intercept and slopes: (K, K, 1 + C). `reach` is the largest size of each input.

    If a row's full step would move no log odds by more than R, then log(1 + R) / R of it is sure to gain, as the third
    derivative of a logit's loss is at most R times its second. So it needs no line search, and no second pass.
    """
    per_target = 1 + len(reach)
    gradients = (sums.observed[:, :, :per_target] - sums.fitted[:, :, :per_target]) * free[:, :, None]
    if sums.products.size:
        changes = _exact_steps(_as_matrices(sums.products, per_target), gradients, free)
    else:
        changes = _bounded_steps(_as_matrices(sums.fitted, per_target), gradients, free)

    largest_moves = np.maximum(np.ptp(changes, axis=1) @ np.append(1, reach), _AS_GOOD_AS_ZERO)
    return np.asarray(changes * (np.log1p(largest_moves) / largest_moves)[:, None, None])


def _as_matrices(triangles: Floats, side: int) -> Floats:
    """The symmetric matrices whose upper triangles lie along the last axis."""
    return triangles[..., _places_in_triangle(side)]


@cache
def _places_in_triangle(side: int) -> Ints:
    rows, columns = np.triu_indices(side)
    places = np.empty((side, side), np.int64)
    places[rows, columns] = np.arange(len(rows))
    places[columns, rows] = np.arange(len(rows))
    return frozen(places)


@cache
def _differences(states: int) -> Floats:
    """e_j - e_l for each pair of targets j < l, as the rows of a matrix."""
    targets, other_targets = np.triu_indices(states, 1)
    return frozen(np.eye(states)[targets] - np.eye(states)[other_targets])


def _exact_steps(products: Floats, gradients: Floats, free: Bools) -> Floats:
    """Newton's steps. A multinomial's covariance, diag(p) - p p', is the sum of p_j p_l (e_j - e_l) (e_j - e_l)'."""
    states, _, per_target = gradients.shape
    differences = _differences(states) * free[:, None, :]
    hessians = np.einsum("ipj,ipl,ipcd->ijcld", differences, differences, products)
    size = states * per_target
    return _solved(hessians.reshape(states, size, size), gradients.reshape(states, size)).reshape(gradients.shape)


def _bounded_steps(fitted: Floats, gradients: Floats, free: Bools) -> Floats:
    """Steps with diag(p) in place of diag(p) - p p', which gives each target a small system of its own.

    That is at least the curvature, so they are as sure to gain. The targets that are held move together as one more,
    and their move is then taken from all. The steps are Newton's own where p is the same at every step.
    """
    held = ~free
    of_held = _solved(np.einsum("ij,ijcd->icd", held, fitted), -gradients.sum(axis=1))
    return np.asarray((_solved(fitted, gradients) - of_held[:, None]) * free[:, :, None])


def _solved(hessians: Floats, gradients: Floats) -> Floats:
    """H^-1 g for each of a stack. H is scaled to a unit diagonal, so that the ridge means the same in any units."""
    units = np.sqrt(np.maximum(np.diagonal(hessians, axis1=-2, axis2=-1), _LEAST_CURVATURE))
    scaled = hessians / units[..., None] / units[..., None, :] + _RIDGE * np.eye(units.shape[-1])
    return np.asarray(np.linalg.solve(scaled, (gradients / units)[..., None])[..., 0] / units)
