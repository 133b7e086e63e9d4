"""The forward and backward passes over the links, on one segment, in wide numbers.

    predicted_t(j) = sum_i alpha_{t-1}(i) A(i, j)
    alpha_t(j)     = predicted_t(j) exp(score_t(j) - shift_t)

Each shift is whatever leaves the largest exponent of alpha_t at 0. The backward pass has the form that turns filtered
distributions into smoothed ones, and so needs no scores:

    xi_t(i, j) = [alpha_t(i) A(i, j) / predicted_{t+1}(j)] gamma_{t+1}(j),    gamma_t(i) = sum_j xi_t(i, j)

The bracket, gamma and xi are probabilities, which plain doubles can hold. Throughout, W is the padded number of states,
and `is_first` says of each of the segment's steps, and of the one after, whether it starts a sequence.
"""

import math
from typing import NamedTuple

from sepset.core.arrays import Bools, Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES, Lanes, lane_max, lane_sum, load_run, maximum, spread, store_run
from sepset.engines.trellis.slots import Slots, other_ends
from sepset.engines.trellis.sparse.rows import finite_peak
from sepset.engines.trellis.sparse.wide import EXPONENTS, LN_2, MANTISSAS, add, scale, times_exp, wide_log


class WideLinks(NamedTuple):
    """The transition weights A(i, j), in the slots of one direction."""

    slots: Slots
    mantissas: Floats  # (S x LANES,)
    exponents: Floats


@kernel
def forward(
    incoming: WideLinks,
    start: Floats,
    scores: Floats,
    is_first: Bools,
    alpha: Floats,
    predicted: Floats,
    shifts: Floats,
) -> None:
    """Go on from the last row of `alpha` through `scores`, (T, W), and fill `shifts`, (T,).

    `alpha` and `predicted` are (T or more, 2, W); or (1, 2, W), and then each step overwrites the last. `start` is
    (2, W). The shift of a sequence's last step takes in the sum of its alpha, so that its shifts add up to log Z.
    """
    previous = alpha[len(alpha) - 1]
    for t in range(len(scores)):
        row = min(t, len(alpha) - 1)
        if is_first[t]:
            _copy(start, predicted[row])
        else:
            _predict(incoming, previous, predicted[row])
        previous = alpha[row]
        shifts[t] = _weigh(predicted[row], scores[t], previous)
        if is_first[t + 1]:
            shifts[t] += _log_total(previous)


@inline
def _copy(source: Floats, target: Floats) -> None:
    for first in range(0, source.shape[1], LANES):
        store_run(load_run(source[MANTISSAS], first), target[MANTISSAS], first)
        store_run(load_run(source[EXPONENTS], first), target[EXPONENTS], first)


@inline
def _predict(incoming: WideLinks, alpha: Floats, predicted: Floats) -> None:
    """predicted = alpha A."""
    slots = incoming.slots
    plain_groups = alpha.shape[1] // LANES
    for group in range(plain_groups + len(slots.hubs)):
        total = spread(0.0)
        exponent = spread(-math.inf)
        for slot in range(slots.first_slot[group], slots.first_slot[group + 1]):
            term = other_ends(alpha[MANTISSAS], slots, slot) * load_run(incoming.mantissas, slot * LANES)
            term_exponent = other_ends(alpha[EXPONENTS], slots, slot) + load_run(incoming.exponents, slot * LANES)
            total, exponent = add(total, exponent, term, term_exponent)

        if group < plain_groups:
            store_run(total, predicted[MANTISSAS], group * LANES)
            store_run(exponent, predicted[EXPONENTS], group * LANES)
        else:
            hub = slots.hubs[group - plain_groups]
            largest = lane_max(exponent)
            predicted[MANTISSAS, hub] = lane_sum(total * scale(exponent - largest))
            predicted[EXPONENTS, hub] = largest


@inline
def _weigh(predicted: Floats, scores: Floats, alpha: Floats) -> float:
    """Write alpha, and return its shift. That is -inf if no state is possible."""
    peak = finite_peak(scores)
    largest = spread(-math.inf)
    for first in range(0, len(scores), LANES):
        score = load_run(scores, first) - peak
        weight = load_run(predicted[MANTISSAS], first)
        mantissa, exponent = times_exp(weight, load_run(predicted[EXPONENTS], first), score)
        store_run(mantissa, alpha[MANTISSAS], first)
        store_run(exponent, alpha[EXPONENTS], first)
        largest = maximum(largest, exponent)

    twos = lane_max(largest)
    if twos > -math.inf:
        for first in range(0, len(scores), LANES):
            store_run(load_run(alpha[EXPONENTS], first) - twos, alpha[EXPONENTS], first)
    return peak + twos * LN_2


@inline
def _log_total(alpha: Floats) -> float:
    """The log of the sum of a row of alpha; 0 if no state is possible."""
    total = spread(0.0)
    for first in range(0, alpha.shape[1], LANES):
        total += load_run(alpha[MANTISSAS], first) * scale(load_run(alpha[EXPONENTS], first))
    return math.log(max(lane_sum(total), 1.0))


@kernel
def to_logs(alpha: Floats, log_filtered: Floats, log_totals: Floats) -> None:
    """Write the log of each row of alpha over its sum to `log_filtered`, (T, W), and the log of that sum too."""
    for t in range(len(log_filtered)):
        log_total = _log_total(alpha[t])
        log_totals[t] = log_total
        for first in range(0, alpha.shape[2], LANES):
            log_alpha = wide_log(load_run(alpha[t, MANTISSAS], first), load_run(alpha[t, EXPONENTS], first))
            store_run(log_alpha - log_total, log_filtered[t], first)


@kernel
def to_probabilities(alpha: Floats, filtered: Floats, log_totals: Floats) -> None:
    """`to_logs`, but that `filtered` gets the probabilities themselves."""
    for t in range(len(filtered)):
        total = max(_to_doubles(alpha[t], filtered[t]), 1.0)
        log_totals[t] = math.log(total)
        for first in range(0, alpha.shape[2], LANES):
            store_run(load_run(filtered[t], first) / total, filtered[t], first)


@kernel
def backward(
    outgoing: WideLinks,
    alpha: Floats,
    predicted: Floats,
    is_first: Bools,
    weights: Floats,
    ratio: Floats,
    gamma: Floats,
    pairs: Floats,
) -> None:
    """Fill `gamma`, (T, W), after a forward pass. Each row sums to its step's entry of `weights`.

    `ratio`, (2, W), is gamma / predicted at the step after the segment, and is left as that at its first. Its exponents
    are those of the divisor. xi_t is added to row t of `pairs`, (T, S x LANES); or to its one row; or not, with none.
    """
    for t in range(len(gamma) - 1, -1, -1):
        if is_first[t + 1]:
            total = _to_doubles(alpha[t], gamma[t])
        else:
            row = min(t, len(pairs) - 1)
            total = _step_back(outgoing, alpha[t], ratio, gamma[t], pairs, row)

        # This also keeps rounding from drifting along a sequence.
        factor = weights[t] / total if total > 0.0 else 0.0
        for first in range(0, gamma.shape[1], LANES):
            probability = load_run(gamma[t], first) * factor
            store_run(probability, gamma[t], first)
            mantissa = maximum(load_run(predicted[t, MANTISSAS], first), 1.0)  # It is less only where gamma is 0.
            store_run(probability / mantissa, ratio[MANTISSAS], first)
            store_run(load_run(predicted[t, EXPONENTS], first), ratio[EXPONENTS], first)


@inline
def _to_doubles(alpha: Floats, out: Floats) -> float:
    """Write a row of alpha in plain doubles, and return its sum."""
    total = spread(0.0)
    for first in range(0, len(out), LANES):
        weight = load_run(alpha[MANTISSAS], first) * scale(load_run(alpha[EXPONENTS], first))
        store_run(weight, out, first)
        total += weight
    return lane_sum(total)


@inline
def _step_back(outgoing: WideLinks, alpha: Floats, ratio: Floats, gamma: Floats, pairs: Floats, row: int) -> float:
    """Write gamma from the next step's `ratio`, and return its sum. Add xi to a row of `pairs`, unless that is -1."""
    hubs = outgoing.slots.hubs
    plain_groups = len(gamma) // LANES
    total = spread(0.0)
    for group in range(plain_groups):
        mantissa = load_run(alpha[MANTISSAS], group * LANES)
        exponent = load_run(alpha[EXPONENTS], group * LANES)
        leaving = _sum_of_xi(outgoing, group, mantissa, exponent, ratio, pairs, row)
        store_run(leaving, gamma, group * LANES)
        total += leaving
    for number in range(len(hubs)):
        mantissa = spread(alpha[MANTISSAS, hubs[number]])
        exponent = spread(alpha[EXPONENTS, hubs[number]])
        leaving = _sum_of_xi(outgoing, plain_groups + number, mantissa, exponent, ratio, pairs, row)
        gamma[hubs[number]] = lane_sum(leaving)
        total += leaving
    return lane_sum(total)


@inline
def _sum_of_xi(
    outgoing: WideLinks, group: int, mantissa: Lanes, exponent: Lanes, ratio: Floats, pairs: Floats, row: int
) -> Lanes:
    """Over the slots of one group, whose lanes have this alpha."""
    slots = outgoing.slots
    total = spread(0.0)
    for slot in range(slots.first_slot[group], slots.first_slot[group + 1]):
        cell = slot * LANES
        twos = (exponent + load_run(outgoing.exponents, cell)) - other_ends(ratio[EXPONENTS], slots, slot)
        share = mantissa * load_run(outgoing.mantissas, cell) * scale(twos)
        xi = share * other_ends(ratio[MANTISSAS], slots, slot)
        total += xi
        if row >= 0:
            store_run(load_run(pairs[row], cell) + xi, pairs[row], cell)
    return total
