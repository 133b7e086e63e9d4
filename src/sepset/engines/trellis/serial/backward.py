"""The backward pass on a stretch, in the form that `lanes/backward.py` derives.

    ratio_t(j) = gamma_t(j) / predicted_t(j)
    xi_t(i, j) = alpha_t(i) A(i, j) ratio_{t+1}(j)
    gamma_t(i) = sum_j xi_t(i, j)

The scale of alpha_t cancels against that of predicted_{t+1}. The ratio of an underflowing state could overflow, so it
is set to 0, and the xi into that state are found in logs.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import LOWEST_EXPONENT, exp
from sepset.core.jit.lanes import LANES, Lanes, any_lane, lane_sum, load, load_run, spread, store_run, where
from sepset.engines.trellis.serial.forward import recover_logs
from sepset.engines.trellis.serial.products import sum_product
from sepset.engines.trellis.serial.step_panels import Matrices, add_underflowing, panels_into
from sepset.engines.trellis.serial.steps import interpreted_steps
from sepset.engines.trellis.serial.transitions import LOGS, TRANSPOSED
from sepset.engines.trellis.serial.workspace import GAMMA, LOG_ALPHA, UNDERFLOWING_GAMMA, Arrays, Workspace

UNWEIGHTED = np.zeros(0)
NO_PAIRS = np.zeros((0, 0))


@interpretable(steps=lambda matrices, offsets, *_: interpreted_steps(matrices, offsets))
@kernel
def backward(matrices: Matrices, offsets: Ints, weights: Floats, arrays: Arrays, gamma: Floats, pairs: Floats) -> None:
    """Fill `gamma`, (steps, K), after `forward`. Each sequence's is multiplied by its weight, if there are `weights`.

    Ratios replace `work.predicted`, ready for `add_pair_sums`. The xi into underflowing states are left out of them,
    and added to `pairs` here, unless that is empty.
    """
    work = Workspace(*arrays)
    alpha = work.alpha
    ratio = work.predicted
    current = work.vectors[GAMMA]
    for sequence in range(len(offsets) - 1):
        first = offsets[sequence] - offsets[0]
        last = offsets[sequence + 1] - offsets[0] - 1
        if last < first:
            continue
        weight = weights[sequence] if len(weights) > 0 else 1.0
        _write_scaled(alpha[last], weight, current[: gamma.shape[1]])
        for k in range(gamma.shape[1], len(current)):
            current[k] = 0.0

        has_ratios = False
        for t in range(last, first, -1):
            _write_scaled(current, weight, gamma[t])  # Rounding drifts along a sequence, and could pass 1.
            in_logs = not has_ratios and _finish_ratios(matrices, t, work, pairs)

            # The next step waits for its ratios, so they are written at once, unless it needs its predicted logs.
            has_ratios = True
            for j in range(0, len(current), LANES):
                predicted = load_run(ratio, t - 1, j)
                has_ratios &= not any_lane((predicted < 0.0) & (predicted > -math.inf))
            panels = panels_into(matrices, TRANSPOSED, t)
            for panel in range(len(panels)):
                j = panel * LANES
                value = load_run(alpha, t - 1, j) * sum_product(panels[panel], ratio[t])
                if in_logs:
                    value += load_run(work.vectors, UNDERFLOWING_GAMMA, j)
                store_run(value, current, j)
                if has_ratios:
                    store_run(value * _reciprocal(load_run(ratio, t - 1, j)), ratio, t - 1, j)

        _write_scaled(current, weight, gamma[first])
        for j in range(0, len(current), LANES):
            store_run(0.0, ratio, first, j)  # No transition leads into a first step.


@inline
def _reciprocal(predicted: Lanes) -> Lanes:
    """It is 0 for an underflowing state, which has a log in place of its weight."""
    return where(predicted > 0.0, 1.0 / predicted, 0.0)


@inline
def _write_scaled(row: Floats, wanted_sum: float, out: Floats) -> None:
    """Copy the first entries of a padded row to `out`, scaled to a sum. A row of zeros stays so."""
    totals = spread(0.0)
    for j in range(0, len(row), LANES):
        totals += load_run(row, j)
    total = lane_sum(totals)
    scale = wanted_sum / total if total > 0.0 else 0.0
    for k in range(len(out)):
        out[k] = row[k] * scale


@subroutine
def _finish_ratios(matrices: Matrices, t: int, work: Workspace, pairs: Floats) -> bool:
    """Write the ratios of step t, at which states may underflow. Returns whether there is an `UNDERFLOWING_GAMMA`."""
    gamma = work.vectors[GAMMA]
    in_logs = False
    for j in range(0, len(gamma), LANES):
        in_logs |= any_lane((load_run(work.predicted, t, j) < 0.0) & (load_run(gamma, j) > 0.0))
    if in_logs:
        _step_back_in_logs(matrices, t, work, pairs)
    for j in range(0, len(gamma), LANES):
        store_run(load_run(gamma, j) * _reciprocal(load_run(work.predicted, t, j)), work.predicted, t, j)
    return in_logs


@subroutine
def _step_back_in_logs(matrices: Matrices, t: int, work: Workspace, pairs: Floats) -> None:
    """Sum the xi into the underflowing states of step t by their source, into `UNDERFLOWING_GAMMA`."""
    recover_logs(t - 1, work)
    previous = work.vectors[LOG_ALPHA]
    by_source = work.vectors[UNDERFLOWING_GAMMA]
    for j in range(0, len(by_source), LANES):
        store_run(0.0, by_source, j)
    panels = panels_into(matrices, LOGS, t)
    for panel in range(len(panels)):
        j = panel * LANES
        log_predicted = load_run(work.predicted, t, j)  # It is a log only where it is negative.
        next_gamma = load_run(work.vectors, GAMMA, j)
        is_needed = (log_predicted < 0.0) & (next_gamma > 0.0)
        if not any_lane(is_needed):
            continue
        for i in range(work.scores.shape[1]):
            # log P(y_{t-1} = i | y_t = j, the steps before t)
            log_share = (load(panels, panel, i) + previous[i]) - log_predicted
            if any_lane(is_needed & (log_share > LOWEST_EXPONENT)):
                xi = where(is_needed, exp(log_share) * next_gamma, 0.0)
                by_source[i] += lane_sum(xi)
                if len(pairs) > 0:
                    add_underflowing(matrices, t, i, j, xi, pairs)
