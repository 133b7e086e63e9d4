"""The default prior of a table: imagined cases in each row, spread as the table with fewer parents would spread them.

A row with many cases hardly feels them, and a row with none is nothing else. The parents are ranked by how much they
tell, and taken in one at a time. With P(x | a) known and b the next parent,

    guess(x | a, b)  is in proportion to  P(x | a) lift(x, b)
    P(x | a, b)      =  (n(a, b, x) + s guess(x | a, b)) / (n(a, b) + s)

The lift is how much more often x was seen with b than P(x | a) expects. So each parent keeps its effect, even in rows
that no case reaches. Along the bins of a number, the log of the lift is a straight line, so a bin leans on its
neighbours. The strength s, from 1 up, is the one that best predicts each case from the others.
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


class _Seen:
    """The rows of a table that have any cases."""

    def __init__(self, counts: Floats) -> None:
        self.shape = counts.shape
        self.states = np.nonzero(counts.any(axis=-1))  # of each parent
        self.counts = counts[self.states]

    def given(self, parents: Sequence[int]) -> Floats:
        """The counts with only these parents, in this order."""
        shape = [self.shape[parent] for parent in parents]
        rows = np.ravel_multi_index([self.states[parent] for parent in parents], shape)
        cells = rows[:, None] * self.shape[-1] + np.arange(self.shape[-1])
        totals = np.bincount(cells.reshape(-1), self.counts.reshape(-1), math.prod(shape) * self.shape[-1])
        return totals.astype(float).reshape(*shape, -1)


def imagined_cases(counts: Floats, binned: Bools) -> Floats:
    """For counts with an axis for each parent and the child's last, a prior of the same shape.

    `binned` says which axes are the bins of a number.
    """
    states = counts.shape[-1]
    if counts.ndim == 1 or not counts.any():
        return np.full(counts.shape, 1 / states)
    seen = _Seen(counts)
    overall = (seen.counts.sum(axis=0) + 1 / states) / (seen.counts.sum() + 1)
    order = _most_telling_first(seen)
    table = overall
    for count, parent in enumerate(order, 1):
        level = seen.given(order[:count])
        guess = _hedged(_guess(table, level, overall, binned[parent], binned[-1]), level)
        strength = _strength(level, guess)
        cases = level.sum(axis=-1, keepdims=True)
        table = (level + strength * guess) / (cases + strength)
    # A row with plenty of cases needs no guess. But one new case of a state that it lacks must not be all but
    # impossible, so one of its imagined cases is spread evenly.
    even = cases / (cases + _PLENTY)
    prior = (strength - even) * guess + even / states
    return np.asarray(prior.transpose(*np.argsort(order), len(order)))


def _most_telling_first(seen: _Seen) -> list[int]:
    """By the most that a parent adds to AIC, alone or beside one other; two may matter only together."""
    parents = range(len(seen.shape) - 1)
    if len(parents) == 1:
        return [0]
    alone = [_aic(seen.given([parent])) for parent in parents]
    gains = np.array(alone) - _aic(seen.counts.sum(axis=0))
    for first, second in combinations(parents, 2):
        both = _aic(seen.given([first, second]))
        gains[first] = max(gains[first], both - alone[second])
        gains[second] = max(gains[second], both - alone[first])
    return [int(parent) for parent in np.argsort(-gains.round(6), kind="stable")]


def _aic(counts: Floats) -> float:
    """The log-likelihood, less the free parameters of the rows that have cases."""
    cases = counts.sum(axis=-1, keepdims=True)
    filled = counts > 0
    shares = counts[filled] / np.broadcast_to(cases, counts.shape)[filled]
    return float(counts[filled] @ np.log(shares) - np.count_nonzero(cases) * (counts.shape[-1] - 1))


def _guess(table: Floats, counts: Floats, overall: Floats, binned_parent: bool, binned_child: bool) -> Floats:
    """For `counts`, which has one more parent than `table`, as its last."""
    fewer = table[..., None, :]
    straight_down = binned_parent and counts.shape[-2] > 2
    straight_across = binned_child and counts.shape[-1] > 2
    if counts.ndim == 2 and not (straight_down or straight_across):
        return np.broadcast_to(fewer, counts.shape)  # The lift would be the table itself.

    earlier = tuple(range(counts.ndim - 2))
    observed = counts.sum(axis=earlier) + _LIFT_CASES * overall
    expected = (counts.sum(axis=-1, keepdims=True) * fewer).sum(axis=earlier) + _LIFT_CASES * overall
    log_lift = np.log(observed / expected)
    if straight_down:
        log_lift = _straightened(log_lift, observed)
    if straight_across:
        log_lift = _straightened(log_lift.T, observed.T).T
    guess = fewer * np.exp(log_lift)
    return np.asarray(guess / guess.sum(axis=-1, keepdims=True))


def _hedged(guess: Floats, counts: Floats) -> Floats:
    """A rare state of a parent, such as a fault, often brings a rare state of the child, so none is ruled out."""
    cases = counts.sum(axis=tuple(range(counts.ndim - 2))).sum(axis=-1, keepdims=True)
    floor = _LEAST_GUESS / counts.shape[-1] * _FAMILIAR / (_FAMILIAR + cases)
    raised = np.maximum(guess, floor)
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def _straightened(values: Floats, weights: Floats) -> Floats:
    """Each column as its weighted least-squares line, against the normal scores of the rows."""
    shares = weights.sum(axis=1) / weights.sum()
    middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
    scores = np.array([NormalDist().inv_cdf(middle) for middle in middles.tolist()])[:, None]
    weights = weights / weights.sum(axis=0)
    offsets = scores - (weights * scores).sum(axis=0)
    slopes = (weights * offsets * values).sum(axis=0) / np.maximum((weights * offsets**2).sum(axis=0), 1e-12)
    return np.asarray((weights * values).sum(axis=0) + slopes * offsets)


def _strength(counts: Floats, guess: Floats) -> float:
    filled = counts > 0
    own = counts[filled]
    others_alike = np.maximum(own - 1, 0)
    others = np.maximum(np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)[filled] - 1, 0)
    scores = [own @ np.log((others_alike + each * guess[filled]) / (others + each)) for each in _STRENGTHS]
    # The guess has seen the case that is left out, which flatters it, so more strength must be earned.
    earned = np.array(scores) - np.log(_STRENGTHS)
    return _STRENGTHS[int(earned.round(6).argmax())]
