"""The default prior of a table: imagined cases in each row, spread as the table with fewer parents would spread them.

A row with many cases hardly feels them, and a row with none is nothing else. The parents are ranked by how much they
tell, and taken in one at a time. With P(x | a) known and b the next parent,

    guess(x | a, b)  is in proportion to  P(x | a) lift(x, b)
    P(x | a, b)      =  (n(a, b, x) + s guess(x | a, b)) / (n(a, b) + s)

The lift is how much more often x was seen with b than P(x | a) expects. So each parent keeps its effect, even in rows
that no case reaches. Along the bins of a number, the log of the lift is a straight line, so a bin leans on its
neighbours. The strength s, from 1 up, is the one that best predicts each case from the others.

Every array of counts here has an axis for each parent, and the child's last.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist

import numpy as np

from sepset.core.arrays import Bools, Floats

_STRENGTHS = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
_LIFT_CASES = 6.0  # imagined cases that hold a lift near 1
_PLENTY = 10.0  # cases in a row, at which half of one imagined case is spread evenly
_LEAST_GUESS = 0.2  # of an even share: no guess goes under it for a parent state that was never seen,
_FAMILIAR = 20.0  # or under half of it for one with this many cases
_DECIMALS = 6  # Scores are compared at this precision, so that ties fall the same way whatever the rounding.


class _SeenRows:
    """The rows of a table that have any cases, which in a large table are few."""

    def __init__(self, counts: Floats) -> None:
        self.shape = counts.shape
        self.parent_states = np.nonzero(counts.any(axis=-1))  # for each parent, its state in each of these rows
        self.counts = counts[self.parent_states]

    def given(self, parents: Sequence[int]) -> Floats:
        """The counts with only these parents, in this order."""
        states = self.shape[-1]
        shape = [self.shape[parent] for parent in parents]
        rows = np.ravel_multi_index([self.parent_states[parent] for parent in parents], shape)
        cells = rows[:, None] * states + np.arange(states)
        totals = np.bincount(cells.reshape(-1), self.counts.reshape(-1), math.prod(shape) * states)
        return totals.astype(float).reshape(*shape, states)


def imagined_cases(counts: Floats, is_binned: Bools) -> Floats:
    """A prior of the same shape as `counts`. `is_binned` says which axes are the bins of a number."""
    states = counts.shape[-1]
    if counts.ndim == 1 or not counts.any():
        return np.full(counts.shape, 1 / states)
    seen = _SeenRows(counts)
    marginal = (seen.counts.sum(axis=0) + 1 / states) / (seen.counts.sum() + 1)
    order = _most_telling_first(seen)

    table = marginal
    for taken, parent in enumerate(order, 1):
        level = seen.given(order[:taken])
        guess = _guess(table, level, marginal, binned_parent=is_binned[parent], binned_child=is_binned[-1])
        guess = _with_floor(guess, level)
        strength = _best_strength(level, guess)
        cases = level.sum(axis=-1, keepdims=True)
        table = (level + strength * guess) / (cases + strength)

    # A row with plenty of cases needs no guess. But one new case of a state that it lacks must not be all but
    # impossible, so one of its imagined cases is spread evenly.
    spread_evenly = cases / (cases + _PLENTY)
    prior = (strength - spread_evenly) * guess + spread_evenly / states
    return np.asarray(prior.transpose(*np.argsort(order), len(order)))


def _most_telling_first(seen: _SeenRows) -> list[int]:
    """The parents, by the most that each adds to AIC, alone or beside one other; two may matter only together."""
    parents = range(len(seen.shape) - 1)
    if len(parents) == 1:
        return [0]
    alone = [_aic(seen.given([parent])) for parent in parents]
    gains = np.array(alone) - _aic(seen.counts.sum(axis=0))
    for first, second in combinations(parents, 2):
        both = _aic(seen.given([first, second]))
        gains[first] = max(gains[first], both - alone[second])
        gains[second] = max(gains[second], both - alone[first])
    return [int(parent) for parent in np.argsort(-gains.round(_DECIMALS), kind="stable")]


def _aic(counts: Floats) -> float:
    """The log-likelihood, less the free parameters of the rows that have cases."""
    cases = counts.sum(axis=-1, keepdims=True)
    seen = counts > 0
    shares = counts[seen] / np.broadcast_to(cases, counts.shape)[seen]
    parameters = np.count_nonzero(cases) * (counts.shape[-1] - 1)
    return float(counts[seen] @ np.log(shares) - parameters)


def _guess(table: Floats, counts: Floats, marginal: Floats, *, binned_parent: bool, binned_child: bool) -> Floats:
    """guess(x | a, b), from the `table` P(x | a), the `counts` n(a, b, x) and the child's `marginal` distribution."""
    without_parent = table[..., None, :]
    line_along_parent = binned_parent and counts.shape[-2] > 2
    line_along_child = binned_child and counts.shape[-1] > 2
    is_first_parent = counts.ndim == 2
    if is_first_parent and not (line_along_parent or line_along_child):
        return np.broadcast_to(without_parent, counts.shape)  # The lift would be the table itself.

    earlier_parents = tuple(range(counts.ndim - 2))
    cases = counts.sum(axis=-1, keepdims=True)
    observed = counts.sum(axis=earlier_parents) + _LIFT_CASES * marginal
    expected = (cases * without_parent).sum(axis=earlier_parents) + _LIFT_CASES * marginal
    log_lift = np.log(observed / expected)
    if line_along_parent:
        log_lift = _straightened(log_lift, observed)
    if line_along_child:
        log_lift = _straightened(log_lift.T, observed.T).T
    guess = without_parent * np.exp(log_lift)
    return np.asarray(guess / guess.sum(axis=-1, keepdims=True))


def _with_floor(guess: Floats, counts: Floats) -> Floats:
    """A rare state of a parent, such as a fault, often brings a rare state of the child, so none is ruled out."""
    earlier_parents = tuple(range(counts.ndim - 2))
    cases_by_parent_state = counts.sum(axis=earlier_parents).sum(axis=-1, keepdims=True)
    floor = _LEAST_GUESS / counts.shape[-1] * _FAMILIAR / (_FAMILIAR + cases_by_parent_state)
    raised = np.maximum(guess, floor)
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def _straightened(values: Floats, weights: Floats) -> Floats:
    """Each column of a matrix as its weighted least-squares line, against the normal scores of the rows.

    A row's normal score is the standard normal quantile at the middle of its share of the weight.
    """
    shares = weights.sum(axis=1) / weights.sum()
    middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
    scores = np.array([NormalDist().inv_cdf(middle) for middle in middles.tolist()])[:, None]

    weights = weights / weights.sum(axis=0)
    centred = scores - (weights * scores).sum(axis=0)
    means = (weights * values).sum(axis=0)
    covariances = (weights * centred * values).sum(axis=0)
    variances = (weights * centred**2).sum(axis=0)
    slopes = covariances / np.maximum(variances, 1e-12)
    return np.asarray(means + slopes * centred)


def _best_strength(counts: Floats, guess: Floats) -> float:
    """The number of imagined cases with the highest leave-one-out log-likelihood."""
    seen = counts > 0
    cases = counts[seen]
    row_cases = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)[seen]
    others_in_cell = np.maximum(cases - 1, 0)
    others_in_row = np.maximum(row_cases - 1, 0)
    guessed = guess[seen]
    scores = []
    for strength in _STRENGTHS:
        predicted = (others_in_cell + strength * guessed) / (others_in_row + strength)
        scores.append(cases @ np.log(predicted))
    # The guess has seen the case that is left out, which flatters it, so more strength must be earned.
    earned = np.array(scores) - np.log(_STRENGTHS)
    return _STRENGTHS[int(earned.round(_DECIMALS).argmax())]
