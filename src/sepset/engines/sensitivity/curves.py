"""The posterior as a function of one entry p of a table, when the rest of its row is scaled to keep a sum of 1.

Each side is then linear in p: A(p) = (1 - p) A0 + p A1, and B likewise. With Z = A + B, the posterior is

    A(p) / Z(p) = ((1 - p) Z0 q0 + p Z1 q1) / ((1 - p) Z0 + p Z1),   where q0 = A0 / Z0 and q1 = A1 / Z1

It is monotone, so its range over an interval lies between its values at the two ends. Its derivative is

    (A1 B0 - A0 B1) / Z(p)^2

A0, A1, B0 and B1 are sums of terms that are never negative. That numerator is the only subtraction, and the part that
its two products share is left out of both. If an end makes the evidence impossible, the numerator is 0: the posterior
is then the same at every other p.

Castillo, E., Gutierrez, J. M. and Hadi, A. S. (1997). Sensitivity analysis in discrete Bayesian networks. IEEE
Transactions on Systems, Man, and Cybernetics A 27(4), 412-423.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.sensitivity.arithmetic import SIDES, convert, extremes, held, nothing, over, plain, plus, times
from sepset.engines.sensitivity.layout import AS_IT_STANDS, Layout, fold_link

# The curve of one entry that moves the posterior.
CURVE = np.dtype(
    [
        ("place", np.int64),  # among the entries of all the tables
        ("derivative", np.float64),
        ("at_zero", np.float64),  # q0
        ("at_one", np.float64),  # q1
        ("rise", np.float64),  # q1 - q0, which is right even where both round to 1
        ("weight_at_zero", np.float64),  # Z0 and Z1, up to a factor that they share
        ("weight_at_one", np.float64),
    ]
)

_ROUNDING = 4e-15  # Two products that differ by no more than this share are taken to be equal.
_MAX_PAIR_DEPTH = 340.0  # A product of two weights that are each over exp(-this) is a normal number.
_LEAST_WEIGHT = math.exp(-_MAX_PAIR_DEPTH)
_LARGEST_LOG = 700.0


class _Scratch(NamedTuple):
    """Room for the sums over one table."""

    later_rows: Floats  # (rows, 2): each side's weight in the rows after each
    later_entries: Floats  # (width, 3): each side's weight in a row's entries after each, and the sum of those entries
    one_row: Floats


@interpretable(lambda first, *_: 20 * int(first[-1]))
@allocating_kernel
def fit_curves(
    first: Ints,
    gradients: Floats,
    log_scales: Floats,
    in_logs: Bools,
    reached: Bools,
    widths: Ints,
    forms: Ints,
    entries: Floats,
) -> Array:
    """Return the `CURVE` of each entry that moves the posterior, in the order of their places.

    The first five arguments are those of a `Gradients`, which is used up. The rest are those of a `Layout`.
    """
    most_curves = 0
    most_rows = 0
    widest = 0
    for factor in range(len(widths)):
        if reached[factor] and widths[factor] > 1:
            size = first[factor + 1] - first[factor]
            most_curves += size
            most_rows = max(most_rows, size // widths[factor])
            widest = max(widest, widths[factor])
    curves = np.empty(most_curves, CURVE)
    scratch = _Scratch(np.empty((most_rows, SIDES)), np.empty((widest, SIDES + 1)), np.empty(widest))
    layout = Layout(widths, forms, entries)
    return curves[: _fit_tables(first, gradients, log_scales, in_logs, reached, layout, scratch, curves)]


@subroutine
def _fit_tables(
    first: Ints,
    gradients: Floats,
    log_scales: Floats,
    in_logs: Bools,
    reached: Bools,
    layout: Layout,
    scratch: _Scratch,
    curves: Array,
) -> int:
    """Write the curves at the start of `curves`, and return how many they are."""
    count = 0
    for factor in range(len(layout.widths)):
        width = layout.widths[factor]
        if not reached[factor] or width <= 1:
            continue
        start = first[factor]
        stop = first[factor + 1]
        if layout.forms[factor] != AS_IT_STANDS:
            for side in range(SIDES):
                fold_link(gradients[side, start:stop], width, layout.forms[factor], in_logs[factor], scratch.one_row)
            stop = start + (stop - start) // width
        table = layout.entries[start:stop]
        holds = gradients[0, start:stop]
        fails = gradients[1, start:stop]
        log_odds_scale = log_scales[0, factor] - log_scales[1, factor]
        # The arithmetic is named by a constant, so that each call is compiled for its own.
        if _share_one_scale(table, holds, fails, log_odds_scale, in_logs[factor]):
            count += _fit_table(table, holds, fails, width, start, scratch, curves[count:], True)
        else:
            count += _fit_table(table, holds, fails, width, start, scratch, curves[count:], False)
    return count


@subroutine
def _share_one_scale(table: Floats, holds: Floats, fails: Floats, log_odds_scale: float, came_in_logs: bool) -> bool:
    """Put a table's two gradients on one scale, on which nothing underflows. Return whether they are in logs."""
    largest_holds, least_holds = extremes(holds, came_in_logs)
    largest_fails, least_fails = extremes(fails, came_in_logs)
    _, least_entry = extremes(table, False)
    if not came_in_logs:
        is_moderate = min(least_holds, least_fails, 1.0) * least_entry > _LEAST_WEIGHT
        if is_moderate and log_odds_scale == 0:
            return False
        largest_holds = math.log(largest_holds)
        least_holds = math.log(least_holds)
        largest_fails = math.log(largest_fails)
        least_fails = math.log(least_fails)
    largest = max(largest_holds + log_odds_scale, largest_fails)
    if largest == -math.inf:
        return came_in_logs
    depth = largest - min(least_holds + log_odds_scale, least_fails) - math.log(least_entry)

    in_logs = came_in_logs or depth > _MAX_PAIR_DEPTH
    _rescale(holds, log_odds_scale - largest, came_in_logs, in_logs)
    _rescale(fails, -largest, came_in_logs, in_logs)
    return in_logs


@inline
def _rescale(weights: Floats, log_scale: float, came_in_logs: bool, in_logs: bool) -> None:
    convert(weights, came_in_logs, in_logs)
    # Only a side that is all zeros can have a scale so large that it would overflow.
    scale = log_scale if in_logs else math.exp(min(log_scale, _LARGEST_LOG))
    for i in range(len(weights)):
        weights[i] = times(weights[i], scale, in_logs)


@inline
def _fit_table(
    table: Floats,
    holds: Floats,
    fails: Floats,
    width: int,
    first_place: int,
    scratch: _Scratch,
    curves: Array,
    in_logs: bool,
) -> int:
    """Write the curves of one table's entries at the start of `curves`, and return how many they are.

    A sum over all rows but one, or all entries of a row but one, is that of the earlier plus that of the later.
    """
    zero = nothing(in_logs)
    one = held(1.0, in_logs)
    later_rows, later_entries, _ = scratch
    row_count = len(table) // width
    all_holds = all_fails = zero
    for row in range(row_count - 1, -1, -1):
        later_rows[row, 0] = all_holds
        later_rows[row, 1] = all_fails
        row_holds = row_fails = zero
        for state in range(width):
            i = np.uint64(row * width + state)
            entry = held(table[i], in_logs)
            row_holds = plus(row_holds, times(entry, holds[i], in_logs), in_logs)
            row_fails = plus(row_fails, times(entry, fails[i], in_logs), in_logs)
        all_holds = plus(all_holds, row_holds, in_logs)
        all_fails = plus(all_fails, row_fails, in_logs)
    total = plus(all_holds, all_fails, in_logs)
    per_square = over(one, times(total, total, in_logs), in_logs)

    count = 0
    earlier_rows_hold = earlier_rows_fail = zero
    for row in range(row_count):
        start = row * width
        row_holds = row_fails = row_share = zero
        has_weight = False
        for state in range(width - 1, -1, -1):
            i = np.uint64(start + state)
            later = later_entries[np.uint64(state)]
            later[0] = row_holds
            later[1] = row_fails
            later[2] = row_share
            entry = held(table[i], in_logs)
            row_holds = plus(row_holds, times(entry, holds[i], in_logs), in_logs)
            row_fails = plus(row_fails, times(entry, fails[i], in_logs), in_logs)
            row_share = plus(row_share, entry, in_logs)
            has_weight |= (holds[i] > zero) | (fails[i] > zero)
        if not has_weight:
            continue
        other_rows = (
            plus(earlier_rows_hold, later_rows[row, 0], in_logs),
            plus(earlier_rows_fail, later_rows[row, 1], in_logs),
        )
        earlier_rows_hold = plus(earlier_rows_hold, row_holds, in_logs)
        earlier_rows_fail = plus(earlier_rows_fail, row_fails, in_logs)

        earlier_holds = earlier_fails = earlier_share = zero
        for state in range(width):
            i = np.uint64(start + state)
            later = later_entries[np.uint64(state)]
            rest_share = plus(earlier_share, later[2], in_logs)
            if rest_share > zero:
                per_share = over(one, rest_share, in_logs)
                rest = (
                    times(plus(earlier_holds, later[0], in_logs), per_share, in_logs),
                    times(plus(earlier_fails, later[1], in_logs), per_share, in_logs),
                )
            else:
                rest = (
                    _mean_of_others(holds[start : start + width], state, in_logs),
                    _mean_of_others(fails[start : start + width], state, in_logs),
                )
            curve = curves[np.uint64(count)]
            curve["place"] = first_place + start + state
            count += _fit_curve(other_rows, rest, (holds[i], fails[i]), per_square, curve, in_logs)

            entry = held(table[i], in_logs)
            earlier_holds = plus(earlier_holds, times(entry, holds[i], in_logs), in_logs)
            earlier_fails = plus(earlier_fails, times(entry, fails[i], in_logs), in_logs)
            earlier_share = plus(earlier_share, entry, in_logs)
    return count


@subroutine
def _mean_of_others(gradient: Floats, state: int, in_logs: bool) -> float:
    """Return a row's mean gradient in its other entries. They share equally what an entry of 1 gives up."""
    total = nothing(in_logs)
    for other in range(len(gradient)):
        if other != state:
            total = plus(total, gradient[other], in_logs)
    return over(total, held(len(gradient) - 1.0, in_logs), in_logs)


@inline
def _fit_curve(
    other_rows: tuple[float, float],
    rest: tuple[float, float],
    own: tuple[float, float],
    per_square: float,
    curve: Array,
    in_logs: bool,
) -> bool:
    """Fill in one curve, and return whether it moves at all.

    Each pair has a weight for both sides: of the other rows, and of this row when its entry is 0 and when it is 1.
    """
    holds_at_zero = plus(other_rows[0], rest[0], in_logs)
    fails_at_zero = plus(other_rows[1], rest[1], in_logs)
    holds_at_one = plus(other_rows[0], own[0], in_logs)
    fails_at_one = plus(other_rows[1], own[1], in_logs)
    rising = plus(times(own[0], fails_at_zero, in_logs), times(other_rows[0], rest[1], in_logs), in_logs)
    falling = plus(times(rest[0], fails_at_one, in_logs), times(other_rows[0], own[1], in_logs), in_logs)
    larger = max(rising, falling)
    smaller = min(rising, falling)
    # A log has the rounding errors of the large logs that it was summed from, however small it is itself.
    rounding = _ROUNDING * (_MAX_PAIR_DEPTH + abs(larger) if in_logs else larger)
    if not larger - smaller > rounding:
        return False
    gap = larger + math.log(-math.expm1(smaller - larger)) if in_logs else larger - smaller
    sign = 1.0 if rising > falling else -1.0

    weight_at_zero = plus(holds_at_zero, fails_at_zero, in_logs)
    weight_at_one = plus(holds_at_one, fails_at_one, in_logs)
    curve["derivative"] = sign * plain(times(gap, per_square, in_logs), in_logs)
    curve["at_zero"] = plain(over(holds_at_zero, weight_at_zero, in_logs), in_logs)
    curve["at_one"] = plain(over(holds_at_one, weight_at_one, in_logs), in_logs)
    curve["rise"] = sign * plain(over(gap, times(weight_at_zero, weight_at_one, in_logs), in_logs), in_logs)
    if in_logs:
        half_log_ratio = min(max((weight_at_one - weight_at_zero) / 2, -_LARGEST_LOG), _LARGEST_LOG)
        weight_at_zero = math.exp(-half_log_ratio)
        weight_at_one = math.exp(half_log_ratio)
    curve["weight_at_zero"] = weight_at_zero
    curve["weight_at_one"] = weight_at_one
    return True


@interpretable(lambda curves, entry_count: len(curves))
@allocating_kernel
def curve_derivatives(curves: Array, entry_count: int) -> Floats:
    """Return the posterior's derivative in every entry."""
    derivatives = np.zeros(entry_count)
    for i in range(len(curves)):
        derivatives[np.uint64(curves[i]["place"])] = curves[i]["derivative"]
    return derivatives


@interpretable(lambda curves, entries, *_: 5 * len(entries))
@allocating_kernel
def curve_ranges(curves: Array, entries: Floats, posterior: float, share: float, step: float) -> Floats:
    """Move each entry down and up by `share` of itself plus `step`, within 0 and 1.

    Return three rows: the posterior at the lower end, that at the upper end, and the distance between the two.
    """
    ranges = np.empty((3, len(entries)))
    _fill_ranges(curves, entries, posterior, share, step, ranges[0], ranges[1], ranges[2])
    return ranges


@subroutine
def _fill_ranges(
    curves: Array,
    entries: Floats,
    posterior: float,
    share: float,
    step: float,
    at_lower: Floats,
    at_upper: Floats,
    swings: Floats,
) -> None:
    for i in range(len(entries)):
        at_lower[i] = posterior
        at_upper[i] = posterior
        swings[i] = 0.0
    for i in range(len(curves)):
        curve = curves[i]
        place = np.uint64(curve["place"])
        entry = entries[place]
        reach = share * entry + step
        if reach == 0:
            continue
        zero_below, one_below = _shares_of_ends(curve, max(entry - reach, 0.0))
        zero_above, one_above = _shares_of_ends(curve, min(entry + reach, 1.0))
        at_zero = curve["at_zero"]
        at_one = curve["at_one"]
        rise = curve["rise"]
        at_lower[place] = min(zero_below * at_zero + one_below * at_one, 1.0)
        at_upper[place] = min(zero_above * at_zero + one_above * at_one, 1.0)
        swings[place] = abs(rise * (one_above * zero_below - one_below * zero_above))


@inline
def _shares_of_ends(curve: Array, entry: float) -> tuple[float, float]:
    """Return the shares of q0 and of q1 in the posterior, at this value of the entry."""
    of_zero = (1.0 - entry) * curve["weight_at_zero"]
    of_one = entry * curve["weight_at_one"]
    return of_zero / (of_zero + of_one), of_one / (of_zero + of_one)


def entries_that_reach(curves: Array, posterior: float) -> tuple[Ints, Floats]:
    """Return the places of the entries that can each bring the posterior to a value, and what each would have to be."""
    from_zero = np.sign(curves["rise"]) * (posterior - curves["at_zero"])
    to_one = np.sign(curves["rise"]) * (curves["at_one"] - posterior)
    able = (from_zero >= 0) & (to_one >= 0) & (from_zero + to_one > 0)
    span = (from_zero + to_one)[able]
    odds_for = from_zero[able] / span * curves["weight_at_zero"][able]
    odds_against = to_one[able] / span * curves["weight_at_one"][able]
    return curves["place"][able], odds_for / (odds_for + odds_against)


def changes_at(curves: Array, entries: Floats, moved: Floats) -> Floats:
    """Return how far the posterior moves as each of `entries` alone goes to its place in `moved`."""
    places = curves["place"]

    def shares_of_ends(values: Floats) -> tuple[Floats, Floats]:
        of_zero = (1 - values) * curves["weight_at_zero"]
        of_one = values * curves["weight_at_one"]
        return of_zero / (of_zero + of_one), of_one / (of_zero + of_one)

    zero_before, one_before = shares_of_ends(entries[places])
    zero_after, one_after = shares_of_ends(moved[places])
    changes = np.zeros(len(entries))
    changes[places] = curves["rise"] * (one_after * zero_before - one_before * zero_after)
    return changes
