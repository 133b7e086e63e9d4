"""The junction tree algorithm for many rows of evidence on one Bayesian network, with a row in each vector lane.

The formulas are those of `collect` and `distribute`. The tree is planned with nothing observed, so that it serves
every row whatever its blanks, and a row's evidence only zeroes cells. The tree is small, so here the cliques' tables
are stored whole.

Nothing is rescaled. No table exceeds 1, so what underflows is negligible beside any P(row) of at least
`MIN_PROBABILITY`. Less likely rows are left to the caller.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import allocating_kernel, inline, kernel, subroutine
from sepset.core.jit.lanes import LANES, Lanes, load, spread, store, where
from sepset.core.threads import parallel_map
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.junction_tree import NO_VARIABLE, JunctionTree
from sepset.engines.factors.places import list_places
from sepset.engines.factors.plan import Plan

MIN_PROBABILITY = 1e-100
MAX_PLACES = 1 << 22  # the largest `place_count` of a tree that is run in lanes

_MIN_DIVISOR = 1e-290  # A smaller message is taken for 0, as dividing by it could overflow.
_WORK_PER_TASK = 1 << 22  # cells times rows


class RowResults(NamedTuple):
    """What `propagate_rows` found. A part that was not asked for is empty."""

    roots: Floats  # (rows, joint states of the kept variables): P(those states, the row's evidence)
    marginals: Floats  # (rows, the states of all variables)
    counts: Floats  # expected, and laid out as the tables are; without the rows under `MIN_PROBABILITY`
    drawn: Array  # (rows, draws, V) int16


class _CliqueCells(NamedTuple):
    """Every cell of every clique, end to end. Within a clique, the eliminated variable changes slowest."""

    first: Ints  # (C + 1,): where each clique's cells start
    first_place: Ints  # for each entry of the tree's `operands`, where its part of `places` starts
    places: Array  # uint32: for each cell of the operand's clique, the index of the operand's entry there
    potentials: Floats  # for each cell, the product of the clique's factors


class _LaneTables(NamedTuple):
    """The working of one group of rows. Each array is (any, LANES)."""

    codes: Floats  # each variable's state, or -1 for a blank
    cliques: Floats  # each cell's product of operands, and after the distribute pass, its posterior
    messages: Floats
    separators: Floats  # laid out as the messages: each separator's posterior, and then that over the message


def place_count(plan: Plan) -> float:
    """Return the sum over cliques of cells x (operands + 1). Memory, and the time for a row, are in proportion."""
    return float(plan.cells @ (np.diff(plan.tree.first_operand) + 1))


def plan_uses(row_count: int) -> float:
    """Return how many single queries these rows cost as much as, since about eight run at once in lanes."""
    return row_count / 8


def fits_in_lanes(plan: Plan) -> bool:
    """Return whether a tree is small enough for `propagate_rows`."""
    return place_count(plan) <= MAX_PLACES


def propagate_rows(
    graph: FactorGraph,
    plan: Plan,
    codes: Array,
    *,
    marginals: bool = False,
    weights: Floats | None = None,
    uniforms: Floats | None = None,
) -> RowResults:
    """Find the probability of each row of `codes`, which is (rows, V) int16 with -1 for a blank.

    `marginals` asks for each row's marginals; a weight for each row asks for expected counts; and (rows, draws, V)
    `uniforms` ask for draws of each row's blanks. The cost is O(rows x cells).
    """
    row_count = len(codes)
    factor_count = len(graph.scopes.offsets)
    first_state = offsets_of(graph.scopes.cardinalities)
    cells = _list_cells(graph, plan)
    wants_counts = weights is not None
    counted_cells = len(cells.potentials) if wants_counts else 0
    row_weights = np.ones(row_count) if weights is None else weights
    row_uniforms = np.zeros((row_count, 0, 0)) if uniforms is None else uniforms

    roots = np.empty((row_count, int(plan.cells[-1])))
    row_marginals = np.zeros((row_count if marginals else 0, first_state[-1]))
    drawn = np.zeros(row_uniforms.shape, np.int16)
    rows_per_task = _rows_per_task(row_count, len(cells.potentials), wants_counts)

    def run_task(start: int) -> Floats:
        rows = slice(start, start + rows_per_task)
        lane_counts = np.zeros((counted_cells, LANES))
        _propagate(
            plan.tree,
            cells,
            factor_count,
            first_state,
            codes[rows],
            row_weights[rows],
            row_uniforms[rows],
            roots[rows],
            row_marginals[rows],
            lane_counts,
            drawn[rows],
        )
        return np.asarray(lane_counts.sum(axis=1))

    task_counts = parallel_map(run_task, range(0, row_count, rows_per_task))
    counts = np.zeros(0)
    if wants_counts:
        counts = _factor_counts(graph, plan.tree, cells, sum(task_counts, np.zeros(counted_cells)))
    return RowResults(roots, row_marginals, counts, drawn)


def _rows_per_task(row_count: int, cell_count: int, wants_counts: bool) -> int:
    """Return how many rows a thread takes at a time: a whole number of groups of LANES rows."""
    groups = max(_WORK_PER_TASK // cell_count // LANES, 8)  # enough to pay for the task's own arrays
    if wants_counts:
        groups = max(groups, row_count // (64 * LANES))  # Each task keeps a count for every cell, so have about 64.
    groups = min(groups, max(row_count // (8 * LANES), 32))  # Have 8 for threads to share, unless they would be tiny.
    return LANES * groups


def _list_cells(graph: FactorGraph, plan: Plan) -> _CliqueCells:
    sizes = plan.cells.astype(np.int64)
    first_place, places = list_places(graph.scopes, plan.tree)
    cells = _CliqueCells(offsets_of(sizes), first_place, places, np.ones(sizes.sum()))
    _multiply_factors(graph.tables.values, len(graph.scopes.offsets), plan.tree, cells)
    return cells


def _factor_counts(graph: FactorGraph, tree: JunctionTree, cells: _CliqueCells, cell_counts: Floats) -> Floats:
    """Sum the expected count of each clique's cells into the entries of its factors."""
    places_per_operand = np.diff(cells.first_place)
    first_cell_of_operand = np.repeat(cells.first[:-1], np.diff(tree.first_operand))
    shifts = np.repeat(first_cell_of_operand - cells.first_place[:-1], places_per_operand)
    cell_of_place = np.arange(len(cells.places)) + shifts
    in_a_factor = np.repeat(tree.operands < len(graph.scopes.offsets), places_per_operand)
    counts = np.bincount(cells.places[in_a_factor], cell_counts[cell_of_place[in_a_factor]], len(graph.tables.values))
    return counts.astype(float)


@kernel
def _multiply_factors(values: Floats, factor_count: int, tree: JunctionTree, cells: _CliqueCells) -> None:
    """Multiply each factor's `values` into `cells.potentials`."""
    for clique in range(len(tree.eliminated)):
        potentials = cells.potentials[cells.first[clique] : cells.first[clique + 1]]
        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            if tree.operands[k] < factor_count:
                places = cells.places[cells.first_place[k] :]
                for i in range(len(potentials)):
                    potentials[i] *= values[places[i]]


@allocating_kernel
def _propagate(
    tree: JunctionTree,
    cells: _CliqueCells,
    factor_count: int,
    first_state: Ints,
    codes: Array,
    weights: Floats,
    uniforms: Floats,
    roots: Floats,
    marginals: Floats,
    lane_counts: Floats,
    drawn: Array,
) -> None:
    """Fill `roots`, and unless they are empty `marginals` and `drawn`, as `RowResults` has them.

    Unless it is empty, add each cell's posterior, times the row's weight, to the (cells, LANES) `lane_counts`.
    """
    lane_codes = np.empty((codes.shape[1], LANES))
    cliques = np.empty((len(cells.potentials), LANES))
    messages = np.empty((tree.first_cell[-1], LANES))
    separators = np.empty((tree.first_cell[-1], LANES))
    tables = _LaneTables(lane_codes, cliques, messages, separators)
    scratch = np.empty((1, LANES))
    root_cell = tree.first_cell[-2]

    for first_row in range(0, len(codes), LANES):
        row_count = min(LANES, len(codes) - first_row)
        for lane in range(LANES):
            row = first_row + min(lane, row_count - 1)  # Spare lanes repeat the last row.
            for variable in range(codes.shape[1]):
                lane_codes[variable, lane] = codes[row, variable]

        _collect(tree, cells, factor_count, tables)
        for lane in range(row_count):
            row = first_row + lane
            for i in range(roots.shape[1]):
                roots[row, i] = messages[root_cell + i, lane]
            for draw in range(drawn.shape[1]):
                _draw_row(tree, cells, first_state, cliques[:, lane], uniforms[row, draw], drawn[row, draw])
        if not len(marginals) and not len(lane_counts):
            continue

        # Starting the root's posterior at the row's weight scales every posterior by it.
        separators[:] = 0.0
        for lane in range(row_count):
            if messages[root_cell, lane] >= MIN_PROBABILITY:
                separators[root_cell, lane] = weights[first_row + lane]
        _distribute(tree, cells, factor_count, tables, first_state, marginals[first_row : first_row + LANES], scratch)
        for i in range(len(lane_counts)):
            store(load(lane_counts, i) + load(cliques, i), lane_counts, i)


@inline
def _evidence_indicator(codes: Floats, variable: int, state: int) -> Lanes:
    """Return 1 in each lane whose row leaves the variable blank or has it in `state`, and 0 in the others."""
    code = load(codes, variable) if variable != NO_VARIABLE else spread(-1.0)
    return where(code < 0.0, 1.0, where(code == state, 1.0, 0.0))


@inline
def _collect(tree: JunctionTree, cells: _CliqueCells, factor_count: int, tables: _LaneTables) -> None:
    """Run the collect pass: fill each clique's table, and sum its variable out to make its message."""
    codes, cliques, messages, _ = tables
    for clique in range(len(tree.eliminated)):
        size = tree.first_cell[clique + 1] - tree.first_cell[clique]
        cardinality = tree.cardinalities[clique]
        table = cliques[cells.first[clique] : cells.first[clique + 1]]
        potentials = cells.potentials[cells.first[clique] :]
        message = messages[tree.first_cell[clique] :]

        for state in range(cardinality):
            indicator = _evidence_indicator(codes, tree.eliminated[clique], state)
            for i in range(state * size, (state + 1) * size):
                store(indicator * potentials[i], table, i)
        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            if tree.operands[k] >= factor_count:
                places = cells.places[cells.first_place[k] :]
                for i in range(len(table)):
                    store(load(table, i) * load(messages, places[i]), table, i)
        for i in range(size):
            total = load(table, i)
            for state in range(1, cardinality):
                total += load(table, state * size + i)
            store(total, message, i)


@inline
def _distribute(
    tree: JunctionTree,
    cells: _CliqueCells,
    factor_count: int,
    tables: _LaneTables,
    first_state: Ints,
    marginals: Floats,
    scratch: Floats,
) -> None:
    """Run the distribute pass: turn each clique's table into its posterior, and sum that to its children.

    `marginals` has a row for each lane in use, or none if they are not wanted. `scratch` is (1, LANES).
    """
    _, cliques, messages, separators = tables
    for clique in range(len(tree.eliminated) - 1, -1, -1):
        size = tree.first_cell[clique + 1] - tree.first_cell[clique]
        variable = tree.eliminated[clique]
        table = cliques[cells.first[clique] : cells.first[clique + 1]]

        for i in range(tree.first_cell[clique], tree.first_cell[clique + 1]):
            message = load(messages, i)
            store(where(message > _MIN_DIVISOR, load(separators, i) / message, 0.0), separators, i)
        ratios = separators[tree.first_cell[clique] :]
        for state in range(tree.cardinalities[clique]):
            total = spread(0.0)
            for i in range(size):
                posterior = load(table, state * size + i) * load(ratios, i)
                store(posterior, table, state * size + i)
                total += posterior
            if len(marginals) and variable != NO_VARIABLE:
                store(total, scratch, 0)
                for lane in range(len(marginals)):
                    marginals[lane, first_state[variable] + state] = scratch[0, lane]
        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            if tree.operands[k] >= factor_count:
                places = cells.places[cells.first_place[k] :]
                for i in range(len(table)):
                    store(load(separators, places[i]) + load(table, i), separators, places[i])


@subroutine
def _draw_row(
    tree: JunctionTree, cells: _CliqueCells, first_state: Ints, cliques: Floats, uniforms: Floats, out: Array
) -> None:
    """Draw every variable of one row, from the root down, by its lane of the tables that the collect pass left."""
    root = len(tree.eliminated) - 1
    for clique in range(root - 1, -1, -1):
        size = tree.first_cell[clique + 1] - tree.first_cell[clique]
        cardinality = tree.cardinalities[clique]
        separator_cell = 0
        for variable in tree.separators[tree.first_separator[clique] : tree.first_separator[clique + 1]]:
            separator_cell = separator_cell * (first_state[variable + 1] - first_state[variable]) + out[variable]
        start = cells.first[clique] + separator_cell

        total = 0.0
        for state in range(cardinality):
            total += cliques[start + state * size]
        remainder = total * uniforms[clique]
        state = 0
        while state + 1 < cardinality and remainder >= cliques[start + state * size]:
            remainder -= cliques[start + state * size]
            state += 1
        out[tree.eliminated[clique]] = state
