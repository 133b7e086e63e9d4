"""The forward algorithm on a stretch, with scaling and the guard that `lanes/forward.py` explains.

    predicted_t(j) = sum_i alpha_{t-1}(i) A(i, j)
    alpha_t(j)     = predicted_t(j) exp(score_t(j))

Each step waits for the one before, so a division in every step would double the time on few states. Alpha is therefore
divided by its sum only once that has drifted far from 1. The guard's margin is wide enough to allow for the drift.

A step is taken again in logs if its sum or any predicted weight is under `NEAR_UNDERFLOW`. The exact logs of the step
before can always be had, from its predicted weights, its scores and what was taken out of it.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import (
    LANES,
    any_lane,
    lane_max,
    lane_sum,
    load,
    load_run,
    maximum,
    minimum,
    spread,
    store_run,
    where,
)
from sepset.engines.trellis.lanes.forward import NEAR_UNDERFLOW
from sepset.engines.trellis.serial.products import max_sum, sum_product
from sepset.engines.trellis.serial.step_panels import Matrices, panels_into
from sepset.engines.trellis.serial.steps import enter, finite_shift, interpreted_steps, level_scores
from sepset.engines.trellis.serial.transitions import LOGS, WEIGHTS, row_width
from sepset.engines.trellis.serial.workspace import LOG_ALPHA, PEAKS, SCALES, SHIFTS, Arrays, Workspace

AS_PROBABILITIES = np.zeros(0)  # the `log_normalisers` with which `write_filtered` writes no logs

_MOST_DRIFT = 1e20
_NEGLIGIBLE = -50.0  # A term whose log is this far under the largest changes no bit of their sum.


@interpretable(steps=lambda matrices, shift, start, offsets, *_: interpreted_steps(matrices, offsets))
@kernel
def forward(matrices: Matrices, shift: float, start: Floats, offsets: Ints, arrays: Arrays, log_z: Floats) -> float:
    """Fill the workspace from its scores, and add each sequence's log Z to `log_z`. Returns the last of those.

    `offsets` has the first step of each sequence in the stretch, and then the step at which the stretch stops.

    Cost: K^2 multiply-adds a step, and an exponential for each transition that matters to an underflowing state.
    """
    work = Workspace(*arrays)
    alpha = work.alpha
    predicted = work.predicted
    by_step = work.by_step
    level_scores(offsets[-1] - offsets[0], work, True)

    latest = 0.0
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        stop = offsets[sequence + 1] - offsets[0]
        if first == stop:
            continue
        by_step[SHIFTS, first] += enter(start, predicted[first])
        total = _score_in_logs(first, work)
        taken_out = by_step[SHIFTS, first] + by_step[PEAKS, first]

        for t in range(first + 1, stop):
            totals = spread(0.0)
            smallest = spread(1.0)
            panels = panels_into(matrices, WEIGHTS, t)
            for panel in range(len(panels)):
                j = panel * LANES
                weight = sum_product(panels[panel], alpha[t - 1])
                scored = weight * load_run(alpha, t, j)
                store_run(scored, alpha, t, j)
                store_run(weight, predicted, t, j)
                totals += scored
                smallest = minimum(smallest, weight)
            total = lane_sum(totals)
            by_step[SHIFTS, t] += shift
            by_step[PEAKS, t] = 0.0
            by_step[SCALES, t] = 1.0
            taken_out += by_step[SHIFTS, t]

            if total < NEAR_UNDERFLOW or any_lane(smallest < NEAR_UNDERFLOW):
                _predict_in_logs(matrices, t, work)
                total = _score_in_logs(t, work)
                taken_out += by_step[PEAKS, t]
            elif total < 1 / _MOST_DRIFT or total > _MOST_DRIFT:
                for j in range(0, alpha.shape[1], LANES):
                    store_run(load_run(alpha, t, j) / total, alpha, t, j)
                by_step[SCALES, t] = total
                taken_out += math.log(total)
                total = 1.0
        latest = taken_out + math.log(total) if total != 0.0 else -math.inf
        log_z[sequence] += latest
    return latest


@subroutine
def _log_weights(t: int, work: Workspace) -> float:
    """Write log predicted + score, for step t, to the `LOG_ALPHA` vector. Returns the largest."""
    log_alpha = work.vectors[LOG_ALPHA]
    store_run(-math.inf, log_alpha, len(log_alpha) - LANES)
    for k in range(work.scores.shape[1]):
        log_alpha[k] = work.scores[t // LANES, k, t % LANES]
    largest = spread(-math.inf)
    for j in range(0, len(log_alpha), LANES):
        weight = load_run(work.predicted, t, j)
        value = load_run(log_alpha, j) + where(weight > 0.0, log(weight), weight)
        store_run(value, log_alpha, j)
        largest = maximum(largest, value)
    return lane_max(largest)


@subroutine
def _score_in_logs(t: int, work: Workspace) -> float:
    """Write alpha at step t, relative to its largest entry, from the logs of its two factors. Returns its sum."""
    peak = _log_weights(t, work)
    work.by_step[PEAKS, t] = peak
    work.by_step[SCALES, t] = 1.0
    totals = spread(0.0)
    for j in range(0, work.alpha.shape[1], LANES):
        weight = exp(load_run(work.vectors, LOG_ALPHA, j) - finite_shift(peak))
        store_run(weight, work.alpha, t, j)
        totals += weight
    return lane_sum(totals)


@subroutine
def recover_logs(t: int, work: Workspace) -> None:
    """Write the exact log of alpha at step t to the `LOG_ALPHA` vector, even where alpha itself underflowed."""
    _log_weights(t, work)
    peak = finite_shift(work.by_step[PEAKS, t])
    log_scale = math.log(work.by_step[SCALES, t])
    for j in range(0, work.alpha.shape[1], LANES):
        store_run((load_run(work.vectors, LOG_ALPHA, j) - peak) - log_scale, work.vectors, LOG_ALPHA, j)


@subroutine
def _predict_in_logs(matrices: Matrices, t: int, work: Workspace) -> None:
    """Sum the underflowing predicted weights of step t again, and replace each by its log, which is negative."""
    recover_logs(t - 1, work)
    previous = work.vectors[LOG_ALPHA]
    panels = panels_into(matrices, LOGS, t)
    for panel in range(len(panels)):
        weight = load_run(work.predicted, t, panel * LANES)
        underflows = weight < NEAR_UNDERFLOW
        if not any_lane(underflows):
            continue
        # A log-sum-exp: the largest term, and then the log of the sum relative to it.
        logs = panels[panel]
        largest = max_sum(logs, previous)
        relative_sum = spread(0.0)
        for i in range(work.scores.shape[1]):
            term = (load(logs, i) + previous[i]) - largest
            matters = underflows & (term > _NEGLIGIBLE)
            if any_lane(matters):
                relative_sum += where(matters, exp(term), 0.0)
        store_run(where(underflows, largest + log(relative_sum), weight), work.predicted, t, panel * LANES)


@interpretable(
    steps=lambda offsets, since, arrays, filtered, *_: (
        (offsets[-1] - offsets[0] - since) * 10 * row_width(filtered.shape[1])
    )
)
@kernel
def write_filtered(
    offsets: Ints, since: int, arrays: Arrays, filtered: Floats, log_normalisers: Floats, least: float
) -> None:
    """After `forward`, write the log of each filtered distribution, and add log c_t to `log_normalisers`.

    Both have a row for each step of the stretch from number `since` on. See also `AS_PROBABILITIES`. An entry of
    alpha that is under `least` is worked out again from its logs.
    """
    work = Workspace(*arrays)
    in_logs = len(log_normalisers) > 0
    row = work.vectors[LOG_ALPHA]
    for sequence in range(len(offsets) - 1):
        previous_total = 1.0
        for t in range(max(offsets[sequence] - offsets[0], since), offsets[sequence + 1] - offsets[0]):
            totals = spread(0.0)
            for j in range(0, len(row), LANES):
                totals += load_run(work.alpha, t, j)
            total = max(lane_sum(totals), NEAR_UNDERFLOW)  # It is less only where nothing is possible.
            underflows = False
            for k in range(filtered.shape[1]):
                underflows |= work.alpha[t, k] < least
            if underflows:
                recover_logs(t, work)

            for j in range(0, len(row), LANES):
                weight = load_run(work.alpha, t, j)
                value = log(weight / total) if in_logs else weight / total
                if underflows:
                    exact = load_run(row, j) - math.log(total)
                    value = where(weight < least, exact if in_logs else exp(exact), value)
                store_run(value, row, j)
            for k in range(filtered.shape[1]):
                filtered[t - since, k] = row[k]

            if in_logs:
                growth = work.by_step[SCALES, t] * total / previous_total
                log_normalisers[t - since] += work.by_step[SHIFTS, t] + work.by_step[PEAKS, t] + math.log(growth)
                previous_total = total
