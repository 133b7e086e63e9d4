"""Improving a regression whose form is settled, from statistics that add over shards, completions and updates.

Each of a node's J regressions has a vector b of coefficients on a design x: 1, the numeric parents, and an indicator
of each state but the first of the parents that shift it. Its *loss* is half the weighted sum of squared residuals, or
for a softmax minus the log-likelihood. With the gradient g of minus the loss, and the information H,

    b  <-  b + inverse(H) g

is exact least squares for a linear Gaussian, whose variance is then RSS / n. For a softmax it is a step of Newton's
method, and is halved until it gains. What is known beforehand is a quadratic in b, which adds to the same sums.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.shards import Shards, add
from sepset.engines.mixed.network import LinearNode, NodeArrays, SoftmaxNode
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE, ROWS_PER_TERM, SPARE_ROWS
from sepset.engines.structure.numeric.logit import PRIOR_PRECISION, LogitCases, information
from sepset.engines.structure.numeric.rows import groups_of

Regression: TypeAlias = LinearNode | SoftmaxNode

_ROWS_AT_ONCE = 8192  # With more, BLAS wakes its threads for products that take only microseconds.
_MOST_HALVINGS = 30
_DEPENDENT = 1e-12  # an eigenvalue of the information, beside the largest, that is only rounding
_ROUNDING = 1e-12  # of a loss


class Rows(NamedTuple):
    """Weighted rows in which no regression's family has a blank."""

    values: Floats  # (rows, V): standardised numbers, and states
    weights: Floats
    is_set: Bools | None = None  # (rows, V): the cells that an experiment set

    def weights_for(self, child: int) -> Floats:
        """What the rows count for a child's own regression."""
        return self.weights if self.is_set is None else np.where(self.is_set[:, child], 0.0, self.weights)


class Statistics(NamedTuple):
    """The sums for each of J regressions with n coefficients, at their present values."""

    counts: Floats  # (J,)
    losses: Floats  # (J,)
    gradients: Floats  # (J, n)
    information: Floats  # (J, n, n)


class Prior(NamedTuple):
    """What is known before the rows: so many cases, whose loss is least at `means` and rises as a quadratic."""

    counts: Floats  # (J,)
    losses: Floats  # (J,)
    means: Floats  # (J, n)
    information: Floats  # (J, n, n)

    @classmethod
    def vague(cls, node: Regression) -> Self:
        """That of a fresh fit: none for a linear Gaussian, and for a softmax what keeps its coefficients finite."""
        count = len(node.intercepts)
        size = coefficient_count(node)
        matrices = np.zeros((count, size, size))
        if isinstance(node, SoftmaxNode):
            matrices += _softmax_prior(node)
        return cls(np.zeros(count), np.zeros(count), np.zeros((count, size)), matrices)

    @classmethod
    def around(cls, node: Regression, counts: Floats, matrices: Floats) -> Self:
        """As if the node had been fitted to so many cases, with this information."""
        losses = counts * node.variances / 2 if isinstance(node, LinearNode) else np.zeros(len(counts))
        return cls(counts, losses, coefficients(node), matrices)

    @property
    def _is_empty(self) -> bool:
        return not np.count_nonzero(self.counts) and not np.count_nonzero(self.information)

    def at(self, node: Regression) -> Statistics:
        """The statistics of those cases, at the node's coefficients."""
        if self._is_empty:
            return Statistics(self.counts, self.losses, np.zeros(self.means.shape), self.information)
        offsets = coefficients(node) - self.means
        gradients = -np.einsum("jab,jb->ja", self.information, offsets)
        losses = self.losses - np.einsum("ja,ja->j", gradients, offsets) / 2
        return Statistics(self.counts, losses, gradients, self.information)

    def log_density(self, node: Regression) -> float:
        """What it adds to the objective of EM."""
        if self._is_empty:
            return 0.0
        return log_likelihood(node, self.counts, self.at(node).losses)


def term_count(node: Regression) -> int:
    """The length of the design."""
    return 1 + len(node.numeric_parents) + sum(len(shift) - 1 for shift in node.shifts)


def coefficient_count(node: Regression) -> int:
    """n: those of each of its regressions."""
    later_states = node.intercepts.shape[1] - 1 if isinstance(node, SoftmaxNode) else 1
    return term_count(node) * later_states


def coefficients(node: Regression) -> Floats:
    """(J, n). A softmax has a design's worth for each state but the first, against which they are log odds."""
    by_term = np.empty((len(node.intercepts), term_count(node), *node.intercepts.shape[1:]))
    first = 1 + len(node.numeric_parents)
    by_term[:, 0] = node.intercepts
    by_term[:, 1:first] = node.slopes
    for shift in node.shifts:
        by_term[:, 0] += shift[0]
        by_term[:, first : first + len(shift) - 1] = shift[1:] - shift[0]
        first += len(shift) - 1
    if isinstance(node, LinearNode):
        return by_term
    log_odds = by_term[..., 1:] - by_term[..., :1]
    return np.asarray(log_odds.transpose(0, 2, 1).reshape(len(by_term), -1))


def with_coefficients(node: Regression, flat: Floats) -> Regression:
    """The inverse of `coefficients`, for a node that is given its discrete parents or shifted by them, and not both."""
    by_term = flat
    if isinstance(node, SoftmaxNode):
        log_odds = flat.reshape(len(flat), node.intercepts.shape[1] - 1, term_count(node)).transpose(0, 2, 1)
        by_term = np.insert(log_odds, 0, 0.0, axis=2)
    first = 1 + len(node.numeric_parents)
    slopes = by_term[:, 1:first]
    shifts = []
    for shift in node.shifts:
        shifts.append(np.insert(by_term[0, first : first + len(shift) - 1], 0, 0.0, axis=0))
        first += len(shift) - 1
    return replace(node, intercepts=by_term[:, 0], slopes=slopes, shifts=tuple(shifts))


def log_likelihood(node: Regression, counts: Floats, losses: Floats) -> float:
    """That of so many cases, with these losses, in each regression."""
    if isinstance(node, SoftmaxNode):
        return -float(losses.sum())
    return -float(counts @ np.log(2 * math.pi * node.variances) / 2 + losses @ (1 / node.variances))


def design(node: Regression, values: Floats) -> Floats:
    """(terms, rows), for (rows, V) values."""
    terms = np.empty((term_count(node), len(values)))
    terms[0] = 1.0
    first = 1 + len(node.numeric_parents)
    for term, parent in enumerate(node.numeric_parents, 1):
        terms[term] = values[:, parent]
    for parent, shift in zip(node.shifted_by, node.shifts, strict=True):
        terms[first : first + len(shift) - 1] = np.arange(1, len(shift))[:, None] == values[:, parent]
        first += len(shift) - 1
    return terms


def all_statistics(rows: Rows, nodes: Mapping[int, Regression]) -> tuple[Statistics, ...]:
    """Those of each child's node, on one shard. Cost: O(rows x n^2) for each."""
    return tuple(_statistics(rows, child, node) for child, node in nodes.items())


def improved(
    shards: Shards[Rows], nodes: Mapping[int, Regression], priors: Mapping[int, Prior]
) -> dict[int, Regression]:
    """Each child's node after one step. A regression that has too few cases stays as it is."""
    better: dict[int, Regression] = {}
    for (child, node), of_rows in zip(nodes.items(), shards.sum(all_statistics, nodes), strict=True):
        totals = add(of_rows, priors[child].at(node))
        moves = is_fed(node, totals)
        steps = np.where(moves[:, None], _newton_steps(totals), 0.0)
        if isinstance(node, LinearNode):
            moved = replace(node, variances=np.where(moves, _variances(node, totals, steps), node.variances))
            better[child] = with_coefficients(moved, coefficients(node) + steps)
        else:
            better[child] = _line_search(shards, child, node, priors[child], steps, totals.losses)
    return better


def _softmax_prior(node: SoftmaxNode) -> Floats:
    """The information that a softmax has with no rows at all."""
    return PRIOR_PRECISION * np.eye(coefficient_count(node))


def _parts(node: Regression, values: Floats) -> Sequence[tuple[int, Ints | slice]]:
    """The rows of each regression, after its number. Those of a node's only one come a block at a time."""
    if node.given:
        return list(enumerate(groups_of(node.configurations(values), len(node.intercepts))))
    return [(0, slice(first, first + _ROWS_AT_ONCE)) for first in range(0, len(values), _ROWS_AT_ONCE)]


def _statistics(rows: Rows, child: int, node: Regression) -> Statistics:
    all_terms = design(node, rows.values)
    all_weights = rows.weights_for(child)
    present = coefficients(node)
    count, size = present.shape
    sums = Statistics(np.zeros(count), np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
    for j, part in _parts(node, rows.values):
        terms = all_terms[:, part] if isinstance(part, slice) else all_terms.take(part, axis=1)
        weights = all_weights[part]
        outcomes = rows.values[:, child][part]
        if isinstance(node, LinearNode):
            errors = outcomes - present[j] @ terms
            residuals = errors * weights
            sums.losses[j] += residuals @ errors / 2
            sums.information[j] += (terms * weights) @ terms.T
        else:
            logit = LogitCases.of(terms, outcomes, weights).at(present[j].reshape(-1, len(terms)))
            residuals = logit.residuals
            sums.losses[j] -= logit.log_likelihood
            sums.information[j] += information(terms, logit.probabilities, weights) - _softmax_prior(node)
        sums.counts[j] += weights.sum()
        sums.gradients[j] += (residuals @ terms.T).ravel()
    return sums


def _of_own_states(logs: Floats, states: Floats) -> Floats:
    return np.asarray(logs[np.arange(len(logs)), states.astype(np.int64)])


def log_densities(node: NodeArrays, child: int, values: Floats) -> Floats:
    """log p(child | parents) in each of (rows, V) values."""
    if isinstance(node, LinearNode):
        return node.log_densities(values[:, child], values)
    return _of_own_states(node.log_probabilities(values), values[:, child])


def is_fed(node: Regression, totals: Statistics) -> Bools:
    """Which regressions have cases enough to move. A node's only one always has."""
    if not node.given:
        return np.ones(1, bool)
    return np.asarray(totals.counts >= ROWS_PER_TERM * totals.gradients.shape[1] + SPARE_ROWS)


def _newton_steps(totals: Statistics) -> Floats:
    """No step is taken in a direction of which the cases say nothing. That is judged with a unit diagonal."""
    diagonals = np.einsum("jaa->ja", totals.information)
    units = np.sqrt(np.where(diagonals > 0, diagonals, 1.0))
    balanced = totals.information / (units[:, :, None] * units[:, None, :])
    inverses = np.linalg.pinv(balanced, _DEPENDENT, hermitian=True)
    return np.asarray(np.einsum("jab,jb->ja", inverses, totals.gradients / units) / units)


def _variances(node: LinearNode, totals: Statistics, steps: Floats) -> Floats:
    """RSS / n after the steps. A floor never lifts a variance, or the likelihood could fall."""
    squares = np.maximum(2 * totals.losses - np.einsum("ja,ja->j", steps, totals.gradients), 0.0)
    floors = np.full(len(squares), LEAST_VARIANCE)
    if node.given:
        pooled = squares.sum() / totals.counts.sum()
        floors = np.maximum(floors, pooled / np.maximum(totals.counts, 1) ** 2)  # as in a fit to complete rows
    variances = squares / np.where(totals.counts > 0, totals.counts, 1.0)
    return np.asarray(np.maximum(variances, np.minimum(floors, node.variances)))


def _softmax_losses(rows: Rows, child: int, node: Regression) -> Floats:
    losses = -rows.weights_for(child) * log_densities(node, child, rows.values)
    return np.bincount(node.configurations(rows.values), losses, len(node.intercepts)).astype(float)


def _line_search(
    shards: Shards[Rows], child: int, node: Regression, prior: Prior, steps: Floats, losses: Floats
) -> Regression:
    start = coefficients(node)
    for _ in range(_MOST_HALVINGS):
        trial = with_coefficients(node, start + steps)
        trial_losses = shards.sum(_softmax_losses, child, trial) + prior.at(trial).losses
        is_worse = trial_losses > losses * (1 + _ROUNDING)
        if not is_worse.any():
            return trial
        steps = np.where(is_worse[:, None], steps / 2, steps)
    return with_coefficients(node, start + np.where(is_worse[:, None], 0.0, steps))
