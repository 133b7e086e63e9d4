"""The default prior of a table: imagined cases in each row, spread as the table with fewer parents would spread them.

A row with many cases hardly feels them, and a row with none is nothing else. The parents are ranked by how much they
tell, and taken in one at a time. With P(x | a) known and b the next parent,

    guess(x | a, b)  is in proportion to  P(x | a) lift(x, b)
    P(x | a, b)      =  (n(a, b, x) + s guess(x | a, b)) / (n(a, b) + s)

The lift is how much more often x was seen with b than P(x | a) expects. So each parent keeps its effect, even in rows
that no case reaches. Along the bins of a number, the log of the lift is a straight line, so a bin leans on its
neighbours. The strength s, from 1 up, is the one that best predicts each case from the others.

A *level* is the table with the first few of those parents. Its arrays are flat, with the child changing fastest and the
latest parent next.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable

_STRENGTHS = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
_LIFT_CASES = 6.0  # imagined cases that hold a lift near 1
_PLENTY = 10.0  # cases in a row, at which half of one imagined case is spread evenly
_LEAST_GUESS = 0.2  # of an even share: no guess goes under it for a parent state that was never seen,
_FAMILIAR = 20.0  # or under half of it for one with this many cases
_PRECISION = 1e6  # Scores are compared at six decimals, so that ties fall the same way whatever the rounding.
_LEAST_SHARE = 1e-9  # whose normal score is taken
_NEWTON_STEPS = 30  # that reach the normal score of that share from 0


class _Table(NamedTuple):
    """One table's counts."""

    counts: Floats
    shape: Ints  # with an axis for each parent, and the child's last
    seen: Ints  # the rows that have any cases, which in a large table are few


class _Scratch(NamedTuple):
    """Working space, with room for the largest table in each array."""

    level: Floats  # n(a, b, x)
    guess: Floats  # guess(x | a, b)
    estimate: Floats  # P(x | a)
    observed: Floats  # of a parent and the child together
    lift: Floats  # the same
    marginal: Floats  # P(x)
    scores: Floats  # the normal scores of a variable's bins
    gains: Floats  # of each parent
    alone: Floats  # the AIC of each parent alone


def imagined_cases(counts: Floats, is_binned: Bools) -> Floats:
    """A prior of the same shape as `counts`, whose last axis is the child's. `is_binned` says which axes are bins."""
    shape = np.array(counts.shape, np.int64)
    return all_imagined_cases(counts.flatten(), np.array([0, len(shape)]), shape, is_binned).reshape(counts.shape)


def all_imagined_cases(counts: Floats, first_axis: Ints, shapes: Ints, is_binned: Bools) -> Floats:
    """The priors of several tables that lie end to end. `first_axis` says where each has its part of the other two."""
    largest = max(int(np.multiply.reduceat(shapes, first_axis[:-1]).max()), len(shapes))
    scratch = _Scratch(*np.empty((len(_Scratch._fields), largest)))
    prior = np.empty(len(counts))
    _fill_priors(counts, first_axis, shapes, is_binned, scratch, np.empty((2, largest), np.int64), prior)
    return prior


@interpretable(lambda counts, *_: 60 * len(counts))
@kernel
def _fill_priors(
    all_counts: Floats,
    first_axis: Ints,
    shapes: Ints,
    is_binned: Bools,
    scratch: _Scratch,
    indices: Ints,
    prior: Floats,
) -> None:
    start = 0
    for t in range(len(first_axis) - 1):
        shape = shapes[first_axis[t] : first_axis[t + 1]]
        binned = is_binned[first_axis[t] : first_axis[t + 1]]
        states = shape[-1]
        rows = 1
        for size in shape[:-1]:
            rows *= size
        counts = all_counts[start : start + rows * states]
        out = prior[start : start + rows * states]
        start += rows * states

        seen_count = 0
        for row in range(rows):
            indices[0, seen_count] = row
            seen_count += _row_total(counts, row, states) > 0
        if len(shape) == 1 or not seen_count:
            for cell in range(len(out)):
                out[cell] = 1 / states
            continue
        table = _Table(counts, shape, indices[0, :seen_count])
        order = indices[1, : len(shape) - 1]
        _rank_parents(table, scratch, order)

        _sum_level(table, order[:0], scratch.level)
        cases = _row_total(scratch.level, 0, states)
        for x in range(states):
            scratch.marginal[x] = (scratch.level[x] + 1 / states) / (cases + 1)
            scratch.estimate[x] = scratch.marginal[x]
        strength = 0.0
        for taken in range(len(order)):
            parent = order[taken]
            level = scratch.level[: _sum_level(table, order[: taken + 1], scratch.level)]
            _guess(level, shape[parent], states, taken == 0, binned[parent], binned[-1], scratch)
            _raise_to_floor(level, shape[parent], states, scratch.guess)
            strength = _best_strength(level, states, scratch.guess)
            for row in range(len(level) // states):
                cases = _row_total(level, row, states)
                for cell in range(row * states, (row + 1) * states):
                    scratch.estimate[cell] = (level[cell] + strength * scratch.guess[cell]) / (cases + strength)

        # A row with plenty of cases needs no guess. But one new case of a state that it lacks must not be all but
        # impossible, so one of its imagined cases is spread evenly.
        for row in range(rows):
            cases = _row_total(counts, row, states)
            spread_evenly = cases / (cases + _PLENTY)
            guess = scratch.guess[_row_in_level(shape, row, order) * states :]
            for x in range(states):
                out[row * states + x] = (strength - spread_evenly) * guess[x] + spread_evenly / states


@inline
def _row_total(cells: Floats, row: int, states: int) -> float:
    total = 0.0
    for cell in range(row * states, (row + 1) * states):
        total += cells[cell]
    return total


@inline
def _row_in_level(shape: Ints, row: int, parents: Ints) -> int:
    """The row that a row of the whole table falls in, with only these parents, in this order."""
    in_level = 0
    for parent in parents:
        stride = 1
        for size in shape[parent + 1 : -1]:
            stride *= size
        in_level = in_level * shape[parent] + row // stride % shape[parent]
    return int(in_level)


@subroutine
def _sum_level(table: _Table, parents: Ints, room: Floats) -> int:
    """Write the counts with only these parents, in this order, at the start of `room`. Return how many they are."""
    states = table.shape[-1]
    size = states
    for parent in parents:
        size *= table.shape[parent]
    for cell in range(size):
        room[cell] = 0.0
    for row in table.seen:
        start = _row_in_level(table.shape, row, parents) * states
        for x in range(states):
            room[start + x] += table.counts[row * states + x]
    return int(size)


@subroutine
def _aic(table: _Table, parents: Ints, room: Floats) -> float:
    """With only these parents: the log-likelihood, less the free parameters of the rows that have cases."""
    states = table.shape[-1]
    counts = room[: _sum_level(table, parents, room)]
    aic = 0.0
    for row in range(len(counts) // states):
        cases = _row_total(counts, row, states)
        if cases > 0:
            aic -= states - 1
        for count in counts[row * states : (row + 1) * states]:
            if count > 0:
                aic += count * math.log(count / cases)
    return aic


@inline
def _rank_parents(table: _Table, scratch: _Scratch, order: Ints) -> None:
    """Sort the parents by the most that each adds to AIC, alone or beside one other; two may matter only together."""
    gains = scratch.gains
    alone = scratch.alone
    with_none = _aic(table, order[:0], scratch.level)
    for second in range(len(order)):
        order[0] = second
        alone[second] = _aic(table, order[:1], scratch.level)
        gains[second] = alone[second] - with_none
        for first in range(second):
            order[1] = first
            both = _aic(table, order[:2], scratch.level)
            gains[first] = max(gains[first], both - alone[second])
            gains[second] = max(gains[second], both - alone[first])

    for parent in range(len(order)):  # An insertion sort, which keeps ties in their order.
        place = parent
        while place and np.rint(gains[order[place - 1]] * _PRECISION) < np.rint(gains[parent] * _PRECISION):
            order[place] = order[place - 1]
            place -= 1
        order[place] = parent


@inline
def _guess(
    counts: Floats,
    parent_states: int,
    states: int,
    is_first: bool,
    binned_parent: bool,
    binned_child: bool,
    scratch: _Scratch,
) -> None:
    """Fill `scratch.guess`, but for the sum of each row, from the `counts` n(a, b, x) and the estimate P(x | a)."""
    observed = scratch.observed
    lift = scratch.lift
    pairs = parent_states * states
    for pair in range(pairs):
        observed[pair] = _LIFT_CASES * scratch.marginal[pair % states]
        lift[pair] = observed[pair]  # It holds the expected cases at first, and then the log of the lift.
    for row in range(len(counts) // states):
        cases = _row_total(counts, row, states)
        for x in range(states):
            pair = row % parent_states * states + x
            observed[pair] += counts[row * states + x]
            lift[pair] += cases * scratch.estimate[row // parent_states * states + x]
    for pair in range(pairs):
        lift[pair] = math.log(observed[pair] / lift[pair])

    line_along_parent = binned_parent and parent_states > 2
    line_along_child = binned_child and states > 2
    if line_along_parent:
        _straighten(lift, observed, (parent_states, states), (states, 1), scratch.scores)
    if line_along_child:
        _straighten(lift, observed, (states, 1), (parent_states, states), scratch.scores)
    # For the first parent, a lift that is not straightened would be the table itself.
    has_lift = not is_first or line_along_parent or line_along_child
    for pair in range(pairs):
        lift[pair] = math.exp(lift[pair]) if has_lift else 1.0
    for cell in range(len(counts)):
        scratch.guess[cell] = scratch.estimate[cell // pairs * states + cell % states] * lift[cell % pairs]


@inline
def _raise_to_floor(counts: Floats, parent_states: int, states: int, guess: Floats) -> None:
    """A rare state of a parent, such as a fault, often brings a rare state of the child, so none is ruled out.

    Each row of `guess` is made to sum to 1, before and after.
    """
    rows = len(counts) // states
    for parent_state in range(parent_states):
        cases = 0.0
        for row in range(parent_state, rows, parent_states):
            cases += _row_total(counts, row, states)
        floor = _LEAST_GUESS / states * _FAMILIAR / (_FAMILIAR + cases)
        for row in range(parent_state, rows, parent_states):
            for least in (floor, 0.0):
                total = _row_total(guess, row, states)
                for cell in range(row * states, (row + 1) * states):
                    guess[cell] = max(guess[cell] / total, least)


@subroutine
def _straighten(
    values: Floats, weights: Floats, along: tuple[int, int], across: tuple[int, int], scores: Floats
) -> None:
    """Replace a matrix by its weighted least-squares lines along one axis, against the normal scores of that axis.

    Each axis is given by its length and its stride. A bin's normal score is the standard normal quantile at the middle
    of its share of the weight.
    """
    bins, bin_stride = along
    lines, line_stride = across
    total = _row_total(weights, 0, bins * lines)
    below = 0.0
    for b in range(bins):
        share = 0.0
        for line in range(lines):
            share += weights[b * bin_stride + line * line_stride] / total
        scores[b] = _normal_quantile(min(max(below + share / 2, _LEAST_SHARE), 1 - _LEAST_SHARE))
        below += share

    for line in range(lines):
        line_values = values[line * line_stride :]
        line_weights = weights[line * line_stride :]
        total = mean_score = mean_value = 0.0
        for b in range(bins):
            total += line_weights[b * bin_stride]
            mean_score += line_weights[b * bin_stride] * scores[b]
            mean_value += line_weights[b * bin_stride] * line_values[b * bin_stride]
        mean_score /= total
        mean_value /= total
        covariance = variance = 0.0
        for b in range(bins):
            weighted_score = line_weights[b * bin_stride] / total * (scores[b] - mean_score)
            covariance += weighted_score * line_values[b * bin_stride]
            variance += weighted_score * (scores[b] - mean_score)
        slope = covariance / max(variance, 1e-12)
        for b in range(bins):
            line_values[b * bin_stride] = mean_value + slope * (scores[b] - mean_score)


@inline
def _normal_quantile(share: float) -> float:
    """By Newton's method on the lesser tail, which is convex, so that the steps never overshoot."""
    tail = min(share, 1 - share)
    distance = 0.0
    for _ in range(_NEWTON_STEPS):
        density = math.exp(-distance * distance / 2) / math.sqrt(2 * math.pi)
        distance += (math.erfc(distance / math.sqrt(2.0)) / 2 - tail) / density
    return distance if share > 0.5 else -distance


@inline
def _best_strength(counts: Floats, states: int, guess: Floats) -> float:
    """The number of imagined cases with the highest leave-one-out log-likelihood."""
    best = 0.0
    best_score = -math.inf
    for strength in _STRENGTHS:
        # The guess has seen the case that is left out, which flatters it, so more strength must be earned.
        score = -math.log(strength)
        for row in range(len(counts) // states):
            others_in_row = max(_row_total(counts, row, states) - 1, 0.0)
            for cell in range(row * states, (row + 1) * states):
                if counts[cell] > 0:
                    predicted = (max(counts[cell] - 1, 0.0) + strength * guess[cell]) / (others_in_row + strength)
                    score += counts[cell] * math.log(predicted)
        if np.rint(score * _PRECISION) > best_score:
            best = strength
            best_score = np.rint(score * _PRECISION)
    return best
