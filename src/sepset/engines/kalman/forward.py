"""The filter. A step costs (K + N)^2 N while the covariance moves, and one pass over the slopes once it has settled."""

import math

from numpy import uint64 as unsigned  # An index of this type needs no test for a negative value.

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, load_run, store_run
from sepset.engines.kalman.rounding import (
    FACTOR_AND_MEAN,
    NOTHING,
    ROUNDING,
    apply_gain,
    carry_errors,
    column_length,
    condition_errors,
    lay_out_errors,
)
from sepset.engines.kalman.stages import Workspace, find_effects, keep_stage, make_stage, workspace_in
from sepset.engines.kalman.system import OF_MEAN, Belief, Stages, Steps, System, Track, interpreted_steps

_AGREEMENT = 1e-9  # Beyond rounding, a fixed reading may be off by this share of the terms of its equation.
_MOST_GROWTH = 1 / ROUNDING  # An error past this is as large as the mean itself.


@interpretable(steps=lambda system, steps, start, belief, *_: interpreted_steps(steps.values[start:], belief))
@kernel
def forward(
    system: System,
    steps: Steps,
    start: int,
    belief: Belief,
    stages: Stages,
    track: Track,
    follows: int,
    scratch: Floats,
    panel: Floats | None,
) -> int:
    """Filter from step `start`, and return the step before which it stopped.

    That is the end, unless the stages are kept for the smoother and there is no room for another. `follows` says whose
    rounding is followed.
    """
    variables = steps.values.shape[1]
    carried = len(system.carried)
    work = workspace_in(scratch, variables, carried, stages.columns, follows)
    keeps_stages = len(track.stages) > 0
    stage = -1 if keeps_stages else 0
    free_cell = 0
    regime = -1
    has_settled = False
    log_normaliser = 0.0
    for t in range(start, len(steps.values)):
        has_new_effects = steps.regimes[t] != regime
        regime = steps.regimes[t]
        for variable in range(variables):
            is_seen = not math.isnan(steps.values[t, variable])
            is_changed = is_seen != work.is_seen[variable]
            work.is_seen[variable] = is_seen
            has_settled &= not is_changed
            has_new_effects |= is_changed & work.is_parent[variable]

        if has_new_effects or steps.opens[t] or not has_settled:
            if keeps_stages:
                stage += 1
                if stage == len(stages.counts):
                    return t
            if steps.opens[t]:
                belief.rank[0] = 0
                if work.follows != NOTHING:
                    belief.errors.fill(0.0)
            if has_new_effects:
                find_effects(system, regime, stages.columns, work)
            counts = stages.counts[stage]
            log_normaliser, has_settled = make_stage(system, regime, belief, counts, stages.columns, work, panel)
            if keeps_stages:
                free_cell = keep_stage(work.matrix, stages, stage, free_cell)

        _predict(system, steps, t, belief, work)
        squares = _correct(system, regime, work.matrix, work)
        if work.follows == FACTOR_AND_MEAN:
            squares = _correct_with_rounding(system, regime, belief, work)
        for variable in range(variables):
            if not work.is_seen[variable]:
                work.point[variable] += work.shift[variable]
        track.log_densities[t] = log_normaliser - 0.5 * squares
        for i in range(carried):
            belief.mean[i] = work.point[system.carried[i]]
        if len(track.means):
            for variable in range(variables):
                track.means[t, variable] = work.point[variable]
                track.variances[t, variable] = work.variances[variable]
        if keeps_stages:
            track.stages[t] = stage
            for i in range(carried):
                track.pulls[t, i] = work.shift[variables + i]
    return len(steps.values)


@inline
def _predict(system: System, steps: Steps, t: int, belief: Belief, work: Workspace) -> None:
    """Run the equations with no noise. A variable that is seen takes its reading, and leaves a residual."""
    variables = len(work.is_seen)
    regime = steps.regimes[t]
    intercepts = steps.intercepts[steps.intercept_rows[t]]
    for i in range(len(belief.mean)):
        work.point[variables + i] = belief.mean[i]
    for place in range(variables):
        variable = system.orders[regime, place]
        mean = intercepts[variable]
        for edge in range(unsigned(system.starts[regime, place]), unsigned(system.starts[regime, place + 1])):
            mean += system.slopes[edge] * work.point[unsigned(system.parents[edge])]
        reading = steps.values[t, variable]
        work.residuals[variable] = reading - mean
        work.point[variable] = reading if work.is_seen[variable] else mean


@inline
def _correct(system: System, regime: int, matrix: Floats, work: Workspace) -> float:
    """Find the shift of the means. Returns the innovations' sum of squares, or inf if a reading is fixed."""
    for lane in range(0, len(work.shift), LANES):
        store_run(0.0, work.shift, lane)
    squares = 0.0
    row = 0
    for place in range(len(work.is_seen)):
        variable = system.orders[regime, place]
        if not work.is_seen[variable]:
            continue
        if work.precisions[variable] == 0.0:
            squares = math.inf
            continue
        innovation = (work.residuals[variable] - work.shift[variable]) * work.precisions[variable]
        squares += innovation * innovation
        _add_multiple(matrix[row], innovation, work.shift)
        row += 1
    return squares


@subroutine
def _correct_with_rounding(system: System, regime: int, belief: Belief, work: Workspace) -> float:
    """Redo `_correct`, whose shift gives the sizes. A fixed reading mends the means' rounding, or else gives inf."""
    errors = work.errors
    _find_slips(system, regime, work)
    lay_out_errors(belief.errors[OF_MEAN], work.effects, work.slips, errors)
    work.shift.fill(0.0)
    squares = 0.0
    row = 0
    for place in range(len(work.is_seen)):
        variable = system.orders[regime, place]
        if not work.is_seen[variable]:
            continue
        surprise = work.residuals[variable] - work.shift[variable]
        precision = work.precisions[variable]
        if precision != 0.0:
            innovation = surprise * precision
            squares += innovation * innovation
            _add_multiple(work.matrix[row], innovation, work.shift)
            apply_gain(errors, 0, len(errors), variable, work.matrix[row], precision)
            row += 1
            continue
        rounding = column_length(errors, 0, len(errors), variable)
        if abs(surprise) <= rounding + _AGREEMENT * _size_of_terms(system, regime, place, work):
            condition_errors(errors, variable, work.gains, work.saved)
            _add_multiple(work.gains, surprise, work.shift)
        else:
            squares = math.inf
    carry_errors(errors, system.carried, work.slips, _MOST_GROWTH, belief.errors[OF_MEAN], work.saved)
    return squares


@inline
def _add_multiple(row: Floats, weight: float, total: Floats) -> None:
    for lane in range(0, len(total), LANES):
        store_run(load_run(total, lane) + load_run(row, lane) * weight, total, lane)


@subroutine
def _find_slips(system: System, regime: int, work: Workspace) -> None:
    """Bound the rounding that a step adds to each mean, by what that would be if none of its terms cancelled."""
    variables = len(work.is_seen)
    for place in range(variables):
        variable = system.orders[regime, place]
        slip = ROUNDING * (abs(work.point[variable]) + abs(work.shift[variable]))
        for edge in range(system.starts[regime, place], system.starts[regime, place + 1]):
            parent = system.parents[edge]
            if parent >= variables or work.is_seen[parent]:
                slip += ROUNDING * abs(system.slopes[edge] * work.point[parent])
            else:
                slip += abs(system.slopes[edge]) * work.slips[parent]
        work.slips[variable] = slip
    for variable in range(variables):
        work.slips[variable] += work.floors[variable]


@subroutine
def _size_of_terms(system: System, regime: int, place: int, work: Workspace) -> float:
    variable = system.orders[regime, place]
    size = abs(work.point[variable]) + abs(work.shift[variable])
    for edge in range(system.starts[regime, place], system.starts[regime, place + 1]):
        size += abs(system.slopes[edge] * work.point[system.parents[edge]])
    return float(size)
