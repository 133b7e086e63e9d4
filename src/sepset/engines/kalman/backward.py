"""The smoother. It carries back the distribution of z given all readings, where the filter had a standard normal."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, load_run, store_run
from sepset.engines.kalman.panels import multiply_by_tiles, reflect_columns
from sepset.engines.kalman.reflections import combine, keep_column, multiply, reflect, sum_squares
from sepset.engines.kalman.scratch import cut_up
from sepset.engines.kalman.system import (
    FIRST_CELL,
    FIRST_LANE,
    INNOVATIONS,
    OLD_RANK,
    RANK,
    SOURCES,
    Belief,
    Stages,
    Steps,
    Track,
    interpreted_steps,
)


class Scatter(NamedTuple):
    """For each regime, the weighted sum over its steps of the smoothed covariance of a stage's columns."""

    weights: Floats  # (T,); or empty, if it is not wanted
    sums: Floats  # (R, columns, width)


class _Workspace(NamedTuple):
    matrix: Floats  # (K + N, width): the rows of the stage that are the new z
    joint: Floats  # (K + N, width): a factor of the smoothed covariance of a stage's columns
    variances: Floats  # (width,)
    shift: Floats  # (width,)
    saved: Floats  # (K + N,)
    old_columns: Ints  # (K,): those of the old z
    lengths: Floats  # (width,): of the columns that were reflected by panels


@inline
def _workspace_in(scratch: Floats, variables: int, carried: int, columns: int) -> _Workspace:
    matrices, vectors = cut_up(scratch, variables + carried, columns)
    old_columns = vectors[0].view(np.int64)
    for i in range(carried):
        old_columns[i] = variables + i
    return _Workspace(matrices[0], matrices[1], vectors[1], vectors[2], vectors[3], old_columns, vectors[4])


@interpretable(steps=lambda steps, start, stop, later, *_: interpreted_steps(steps.values[start:stop], later))
@kernel
def backward(
    steps: Steps,
    start: int,
    stop: int,
    later: Belief,
    stages: Stages,
    track: Track,
    scatter: Scatter,
    scratch: Floats,
    panel: Floats | None,
) -> None:
    """Smooth the steps from `stop` back to `start`. `later` is the smoothed z that the last of them hands on."""
    variables = track.means.shape[1]
    carried = len(later.mean)
    work = _workspace_in(scratch, variables, carried, stages.columns)
    stage = -1
    has_settled = False
    weight = 0.0  # of the steps that share `work.joint`, and are not yet in the scatter
    rows = 0
    for t in range(stop - 1, start - 1, -1):
        if t + 1 == len(steps.opens) or steps.opens[t + 1]:
            _make_standard(later)
            has_settled = False
        is_same_stage = track.stages[t] == stage
        stage = track.stages[t]
        counts = stages.counts[stage]
        if not (is_same_stage and has_settled):
            if weight > 0.0:
                _add_scatter(work.joint, rows, weight, scatter.sums[steps.regimes[t + 1]])
                weight = 0.0
            rows = counts[SOURCES] - counts[INNOVATIONS]
            has_settled = _step_back(stages, counts, variables, later, len(scatter.weights) > 0, work, panel)
        if len(scatter.weights):
            weight += scatter.weights[t]

        combine(later.mean, 0, counts[RANK], work.matrix, work.shift)
        for variable in range(variables):
            track.means[t, variable] += work.shift[variable]
            track.variances[t, variable] = work.variances[variable]
        for i in range(carried):
            later.mean[i] = track.pulls[t, i] + work.shift[variables + i]
    if weight > 0.0:
        _add_scatter(work.joint, rows, weight, scatter.sums[steps.regimes[start]])


@inline
def _make_standard(later: Belief) -> None:
    """No reading follows the end of a sequence."""
    for i in range(len(later.mean)):
        later.mean[i] = 0.0
        for j in range(len(later.mean)):
            later.factor[i, j] = 0.0
        later.factor[i, i] = 1.0


@inline
def _step_back(
    stages: Stages,
    counts: Ints,
    variables: int,
    later: Belief,
    keeps_joint: bool,
    work: _Workspace,
    panel: Floats | None,
) -> bool:
    """Find the step's variances, move the factor of `later` to the old z, and say whether it has settled."""
    rank = counts[RANK]
    rows = counts[SOURCES] - counts[INNOVATIONS]
    cell = counts[FIRST_CELL]
    for row in range(rows):
        target = work.matrix if row < rank else work.joint
        first_lane = 0 if row < rank else counts[FIRST_LANE]
        for lane in range(0, first_lane, LANES):
            store_run(0.0, target, row, lane)
        for lane in range(first_lane, stages.columns, LANES):
            store_run(load_run(stages.cells, cell + lane - first_lane), target, row, lane)
        cell += stages.columns - first_lane
    if panel is None:
        multiply(later.factor, rank, rank, work.matrix, stages.columns, work.joint)
    else:
        multiply_by_tiles(later.factor, rank, rank, work.matrix, stages.columns, work.joint)
    sum_squares(work.joint, 0, rows, variables, work.variances)

    if panel is not None:
        old = work.old_columns[: counts[OLD_RANK]]
        reflect_columns(work.joint, 0, rows, old, keeps_joint, panel, work.lengths)
    found = 0
    has_settled = True
    for i in range(counts[OLD_RANK]):
        column = variables + i
        first_lane = 0 if keeps_joint else column - column % LANES
        if panel is not None:
            deviation = work.lengths[column]
        else:
            deviation = reflect(work.joint, found, rows, column, first_lane, 0.0, work.saved)
        if deviation != 0.0:
            found += 1
        has_settled &= keep_column(work.joint, 0, found, column, deviation, later.factor, i)
    return has_settled


@subroutine
def _add_scatter(joint: Floats, rows: int, weight: float, sums: Floats) -> None:
    """sums += weight x joint' joint."""
    for column in range(len(sums)):
        for lane in range(0, joint.shape[1], LANES):
            total = load_run(sums, column, lane)
            for row in range(rows):
                total += load_run(joint, row, lane) * (weight * joint[row, column])
            store_run(total, sums, column, lane)
