"""Transitions whose first state is drawn from their own stationary distribution, pi.

The M-step then maximises  sum n(i, j) log A(i, j) + sum n(k) log pi(k),  which has no closed form. With Z the inverse
of I - A + 1 pi, the slope of the second sum in A(i, j) is  pi(i) sum_k Z(j, k) n(k) / pi(k).  That slope is turned into
extra counts, which are damped until the step gains.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from sepset.core.arrays import Floats, log_of
from sepset.distributions import tables
from sepset.distributions.base import FitSettings, Link
from sepset.models.hmm.transitions.dense import TransitionCounts, Transitions

_ROUNDS = 20
_ROUNDING = 1e-13  # of the objective
_LEAST_SHARE_OF_A_COUNT = 1e-3  # that is left after the slope is added, so that no transition becomes impossible


@dataclass(frozen=True, eq=False)
class StationaryTransitions(Transitions):
    """`initial` follows from `matrix`, and is no parameter of its own."""

    counting_is_exact: ClassVar[bool] = False

    def reestimate(self, counts: TransitionCounts, settings: FitSettings) -> Self:
        if "transitions" in settings.frozen:
            return self
        pairs = counts.pairs + settings.smoothing * (self.matrix > 0)
        return self.replaced({"transitions": self._improved_matrix(counts.first, pairs)})

    def log_prior(self, smoothing: float) -> float:
        return tables.log_prior(self.matrix, smoothing)

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return {"transitions": (self.matrix, "simplex")}

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        matrix = values.get("transitions", self.matrix)
        return replace(self, initial=self.stationary_of(matrix), matrix=matrix)

    def stationary_of(self, matrix: Floats) -> Floats:
        """By least squares, so that a chain which has come apart during a fit still has an answer."""
        generator = matrix.T - np.diag(matrix.diagonal())
        generator -= np.diag(generator.sum(axis=0))
        scale = max(np.abs(generator).max(), 1e-300)
        equations = np.vstack([generator / scale, np.ones(len(matrix))])
        right_side = np.append(np.zeros(len(matrix)), 1.0)
        solution = np.linalg.lstsq(equations, right_side)[0].clip(0)
        return np.asarray(solution / solution.sum())

    def potentials(self, matrix: Floats, stationary: Floats, ratios: Floats) -> Floats:
        """Z times `ratios`, give or take a constant."""
        return np.asarray(np.linalg.lstsq(np.eye(len(stationary)) - matrix + stationary, ratios)[0])

    def _objective(self, matrix: Floats, first: Floats, pairs: Floats) -> float:
        initial = self.stationary_of(matrix)
        from_pairs = pairs[pairs > 0] @ log_of(matrix[pairs > 0])
        from_first = first[first > 0] @ log_of(initial[first > 0])
        return float(from_pairs + from_first)

    def _improved_matrix(self, first: Floats, pairs: Floats) -> Floats:
        """Never worse than the present one."""
        counted = tables.from_counts(pairs, self.matrix, 0, self.row_sums)
        best = max(self.matrix, counted, key=lambda matrix: self._objective(matrix, first, pairs))
        value = self._objective(best, first, pairs)
        damping = 0.0
        for _ in range(_ROUNDS):
            counts = pairs + best * (self._slope(best, first) + damping)
            counts = np.maximum(counts, pairs * _LEAST_SHARE_OF_A_COUNT)
            candidate = tables.from_counts(counts, best, 0, self.row_sums)
            gain = self._objective(candidate, first, pairs) - value
            if abs(gain) <= _ROUNDING * abs(value):
                break
            if gain > 0:
                best = candidate
                value += gain
            else:
                damping = 4 * damping + pairs.sum() / len(first) + 1
        return best

    def _slope(self, matrix: Floats, first: Floats) -> Floats:
        """Of sum n(k) log pi(k), in each entry of the matrix, less its mean over that entry's row."""
        pi = self.stationary_of(matrix)
        ratios = np.divide(first, pi, out=np.zeros(len(pi)), where=pi > 0)
        sources, targets = self.ends()
        by_target = self.potentials(matrix, pi, ratios)[targets]
        row_means = self.row_sums(matrix * by_target)
        return np.asarray(pi[sources] * (by_target - row_means))
