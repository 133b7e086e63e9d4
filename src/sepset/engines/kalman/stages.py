"""The covariance's part of one step of the filter. It depends on which cells are blank, and not on the readings."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lanes import LANES, load_run, store_run
from sepset.engines.kalman.panels import multiply_by_tiles, reflect_columns
from sepset.engines.kalman.reflections import clear, keep_column, multiply, reflect, sum_squares
from sepset.engines.kalman.rounding import (
    NOTHING,
    ROUNDING,
    apply_gain,
    carry_errors,
    column_length,
    condition_errors,
    lay_out_errors,
)
from sepset.engines.kalman.scratch import cut_up
from sepset.engines.kalman.system import (
    FIRST_CELL,
    FIRST_LANE,
    INNOVATIONS,
    OF_FACTOR,
    OLD_RANK,
    RANK,
    SOURCES,
    Belief,
    Stages,
    System,
)

_LOG_TWO_PI = math.log(2 * math.pi)

# Zeros that are exact stay so where rounding would grow. Without a limit, real deviations would be taken for rounding.
_MOST_GROWTH = 1e5


class Workspace(NamedTuple):
    """What the filter knows of the stage at hand."""

    is_seen: Bools  # (N,)
    is_parent: Bools  # (N,): whether it has a child in its own slice
    matrix: Floats  # (K + N, width): the stage
    effects: Floats  # (K + N, width): of each carried variable, and then each noise, on each column
    precisions: Floats  # (N,): 1 / the deviation of a reading's innovation; 0 if the earlier ones fix it
    floors: Floats  # (N,): the rounding that this step may add to each deviation
    variances: Floats  # (width,)
    shift: Floats  # (width,): what the readings add to the mean of each column
    point: Floats  # (N + K,): the means that the equations read
    residuals: Floats  # (N,)
    saved: Floats  # (K + N,)
    follows: int  # whose rounding
    errors: Floats  # (K + N, width): an error matrix
    gains: Floats  # (width,): of a reading that the earlier ones fix
    slips: Floats  # (N,): the rounding that this step may add to each mean
    readings: Ints  # (N,): the variables that are seen, in the order of the equations
    lengths: Floats  # (N,): of the columns that were reflected by panels


@inline
def workspace_in(scratch: Floats, variables: int, carried: int, columns: int, follows: int) -> Workspace:
    sources = carried + variables
    matrices, vectors = cut_up(scratch, sources, columns)
    width = matrices.shape[2]
    return Workspace(
        is_seen=vectors[0].view(np.bool_)[:variables],
        is_parent=vectors[1].view(np.bool_)[:variables],
        matrix=matrices[0],
        effects=matrices[1],
        precisions=vectors[2][:variables],
        floors=vectors[3][:variables],
        variances=vectors[4][:width],
        shift=vectors[5][:width],
        point=vectors[6][:sources],
        residuals=vectors[7][:variables],
        saved=vectors[8][:sources],
        follows=follows,
        errors=matrices[2],
        gains=vectors[9][:width],
        slips=vectors[10][:variables],
        readings=vectors[11].view(np.int64)[:variables],
        lengths=vectors[12][:variables],
    )


@subroutine
def find_effects(system: System, regime: int, columns: int, work: Workspace) -> None:
    """Solve a regime's equations for the unknowns. A variable that is seen passes nothing unknown to its children."""
    variables = len(work.is_seen)
    carried = len(system.carried)
    effects = work.effects
    for source in range(len(effects)):
        for lane in range(0, effects.shape[1], LANES):
            store_run(0.0, effects, source, lane)
    for variable in range(variables):
        work.is_parent[variable] = False

    for place in range(variables):
        variable = system.orders[regime, place]
        effects[carried + variable, variable] = system.deviations[regime, variable]
        for edge in range(system.starts[regime, place], system.starts[regime, place + 1]):
            parent = system.parents[edge]
            slope = system.slopes[edge]
            if parent >= variables:
                effects[parent - variables, variable] += slope
                continue
            work.is_parent[parent] = True
            if not work.is_seen[parent]:
                for source in range(len(effects)):
                    effects[source, variable] += slope * effects[source, parent]

    if columns > variables + carried:
        for i in range(carried):
            effects[i, variables + carried + i] = 1.0
        for variable in range(variables):
            effects[carried + variable, variables + 2 * carried + variable] = system.deviations[regime, variable]


@inline
def make_stage(
    system: System, regime: int, belief: Belief, counts: Ints, columns: int, work: Workspace, panel: Floats | None
) -> tuple[float, bool]:
    """Fill in a stage, and move the belief's factor past it.

    Returns the log of the normaliser of the readings' density, and whether the factor has settled.
    """
    variables = len(work.is_seen)
    matrix = work.matrix
    old_rank = belief.rank[0]
    sources = _lay_out(system, regime, belief, columns, work, panel)
    follows_rounding = work.follows != NOTHING
    if follows_rounding:
        _find_floors(system, regime, belief, work)
        lay_out_errors(belief.errors[OF_FACTOR], work.effects, work.floors, work.errors)

    by_panels = panel is not None and not follows_rounding
    if panel is not None and by_panels:
        _reflect_readings(system, regime, sources, work, panel)

    is_exact = False
    innovations = 0
    log_normaliser = 0.0
    for place in range(variables):
        variable = system.orders[regime, place]
        if not work.is_seen[variable]:
            continue
        if system.deviations[regime, variable] == 0.0:  # Any noise of its own is in no earlier reading.
            is_exact = True
            _clear_if_fixed(matrix, innovations, sources, variable, work.errors, work.gains, work.saved)
        if by_panels:
            deviation = work.lengths[variable]
        else:
            deviation = reflect(matrix, innovations, sources, variable, 0, 0.0, work.saved)
        work.precisions[variable] = 0.0
        if deviation != 0.0:
            work.precisions[variable] = 1.0 / deviation
            log_normaliser -= math.log(deviation) + 0.5 * _LOG_TWO_PI
            if follows_rounding:
                apply_gain(work.errors, 0, len(work.errors), variable, matrix[innovations], 1.0 / deviation)
            innovations += 1

    sum_squares(matrix, innovations, sources, variables, work.variances)
    if is_exact:
        for variable in range(variables):
            if work.variances[variable] <= work.floors[variable] ** 2:
                work.variances[variable] = 0.0
                clear(matrix, innovations, sources, variable)
                clear(work.errors, 0, len(work.errors), variable)
    if follows_rounding:
        carry_errors(work.errors, system.carried, work.floors, _MOST_GROWTH, belief.errors[OF_FACTOR], work.saved)

    if panel is not None and by_panels:
        reflect_columns(matrix, innovations, sources, system.carried, True, panel, work.lengths)
    rank = 0
    first_open = 0  # The columns before this one have only zeros left.
    has_settled = True
    for i in range(len(system.carried)):
        variable = system.carried[i]
        while work.is_seen[first_open] and first_open < variable:
            first_open += 1
        first_lane = first_open - first_open % LANES
        floor = work.floors[variable] if is_exact else 0.0
        if by_panels:
            deviation = work.lengths[variable]
        else:
            deviation = reflect(matrix, innovations + rank, sources, variable, first_lane, floor, work.saved)
        if variable == first_open and variable + 1 < variables:
            first_open += 1
        if deviation != 0.0:
            rank += 1
        has_settled &= keep_column(matrix, innovations, rank, variable, deviation, belief.factor, i)
    belief.rank[0] = rank
    counts[INNOVATIONS] = innovations
    counts[RANK] = rank
    counts[SOURCES] = sources
    counts[OLD_RANK] = old_rank
    counts[FIRST_LANE] = first_open - first_open % LANES
    return log_normaliser, has_settled and rank == old_rank


@inline
def _reflect_readings(system: System, regime: int, sources: int, work: Workspace, panel: Floats) -> None:
    """Reflect the column of each reading, by panels."""
    count = 0
    for variable in system.orders[regime]:
        if work.is_seen[variable]:
            work.readings[count] = variable
            count += 1
    reflect_columns(work.matrix, 0, sources, work.readings[:count], True, panel, work.lengths)


@inline
def keep_stage(matrix: Floats, stages: Stages, stage: int, first_cell: int) -> int:
    """Store what the smoother needs, and return the next free cell. A row's padding is overwritten by the next row."""
    counts = stages.counts[stage]
    counts[FIRST_CELL] = first_cell
    cell = first_cell
    remainder = counts[INNOVATIONS] + counts[RANK]
    for row in range(counts[INNOVATIONS], counts[SOURCES]):
        first_lane = 0 if row < remainder else counts[FIRST_LANE]
        for lane in range(first_lane, stages.columns, LANES):
            store_run(load_run(matrix, row, lane), stages.cells, cell + lane - first_lane)
        cell += stages.columns - first_lane
    return cell


@inline
def _lay_out(system: System, regime: int, belief: Belief, columns: int, work: Workspace, panel: Floats | None) -> int:
    """Write a row for each of the old z and for each noise that is not 0, and return how many there are."""
    variables = len(work.is_seen)
    carried = len(system.carried)
    matrix = work.matrix
    sources = belief.rank[0]
    affected = columns if columns > variables + carried else variables  # The old z's own columns have no effects.
    if panel is None:
        multiply(belief.factor, sources, carried, work.effects, affected, matrix)
    else:
        multiply_by_tiles(belief.factor, sources, carried, work.effects, affected, matrix)
    if columns > variables:
        for row in range(sources):
            for lane in range(affected + -affected % LANES, columns, LANES):
                store_run(0.0, matrix, row, lane)
            matrix[row, variables + row] = 1.0
    for variable in range(variables):
        if system.deviations[regime, variable] > 0.0:
            for lane in range(0, matrix.shape[1], LANES):
                store_run(load_run(work.effects, carried + variable, lane), matrix, sources, lane)
            sources += 1
    return int(sources)


@subroutine
def _find_floors(system: System, regime: int, belief: Belief, work: Workspace) -> None:
    """Bound the rounding in each variable's deviation, by what that would be if none of its terms cancelled."""
    variables = len(work.is_seen)
    for place in range(variables):
        variable = system.orders[regime, place]
        floor = ROUNDING * system.deviations[regime, variable]
        for edge in range(system.starts[regime, place], system.starts[regime, place + 1]):
            parent = system.parents[edge]
            size = abs(system.slopes[edge])
            if parent >= variables:
                for row in range(belief.rank[0]):
                    floor += ROUNDING * size * abs(belief.factor[row, parent - variables])
            elif not work.is_seen[parent]:
                floor += size * work.floors[parent]
        work.floors[variable] = floor


@subroutine
def _clear_if_fixed(
    matrix: Floats, top: int, stop: int, column: int, errors: Floats, gains: Floats, saved: Floats
) -> None:
    """If an exact reading's deviation is only rounding, take that out of every column that shares in it."""
    if column_length(matrix, top, stop, column) <= column_length(errors, 0, len(errors), column):
        condition_errors(errors, column, gains, saved)
        apply_gain(matrix, top, stop, column, gains, 1.0)
        clear(matrix, top, stop, column)
