"""Many rows of evidence on one Bayesian network, each in a vector lane with its own blanks.

The tree is planned with nothing observed, and a row's evidence only zeroes cells. Nothing is rescaled: no table
exceeds 1, so what underflows is negligible beside any P(row) of at least FAINT. Fainter rows are left to the caller.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.lanes import LANES, Lanes, load, spread, store, where
from sepset.core.threads import parallel_map
from sepset.engines.factors.graph import FactorGraph, Scopes
from sepset.engines.factors.plan import Plan, Tree

FAINT = 1e-100
MOST_PLACES = 1 << 22  # cells times operands, summed over buckets
_SHARD = 1 << 22  # cells times rows


class _Cells(NamedTuple):
    """Every cell of every bucket, with the own variable changing slowest."""

    first: Ints  # (B + 1,)
    first_place: Ints  # for each entry of the tree's operands
    places: Array  # uint32: each cell's entry of that operand
    potentials: Floats  # the product of the bucket's factors


def places(plan: Plan) -> float:
    return float(plan.cells @ (np.diff(plan.tree.first_operand) + 1))


def fits(plan: Plan) -> bool:
    return places(plan) <= MOST_PLACES


@allocating_kernel
def _list_places(scopes: Scopes, values: Floats, tree: Tree, cells: _Cells) -> None:
    for b in range(len(tree.own)):
        axes, size = tree.axes[tree.first_axis[b] : tree.first_axis[b + 1]], cells.first[b + 1] - cells.first[b]
        for k in range(tree.first_operand[b], tree.first_operand[b + 1]):
            child, places, filled = tree.operands[k] - len(scopes.offsets), cells.places[cells.first_place[k] :], 1
            places[0] = tree.first_cell[child] if child >= 0 else scopes.offsets[tree.operands[k]]
            for axis in range(len(axes), -1, -1):
                cardinality = scopes.cardinalities[axes[axis - 1]] if axis else tree.cardinalities[b]
                for i in range(filled, filled * cardinality):
                    places[i] = places[i - filled] + tree.strides[tree.first_stride[k] + axis]
                filled *= cardinality
            for i in range(size if child < 0 else 0):
                cells.potentials[cells.first[b] + i] *= values[places[i]]


@inline
def _allowed(seen: Floats, variable: int, x: int) -> Lanes:
    code = load(seen, variable) if variable >= 0 else spread(-1.0)
    return where(code < 0.0, 1.0, where(code == x, 1.0, 0.0))


@subroutine
def _draw(tree: Tree, cells: _Cells, first_state: Ints, products: Floats, uniforms: Floats, out: Array) -> None:
    """Complete one row from its lane of the buckets' products, roots first."""
    for b in range(len(tree.own) - 2, -1, -1):
        size, at, mass = tree.first_cell[b + 1] - tree.first_cell[b], 0, 0.0
        for variable in tree.axes[tree.first_axis[b] : tree.first_axis[b + 1]]:
            at = at * (first_state[variable + 1] - first_state[variable]) + out[variable]
        for x in range(tree.cardinalities[b]):
            mass += products[cells.first[b] + x * size + at]
        mass, x = mass * uniforms[b], 0
        while x + 1 < tree.cardinalities[b] and mass >= products[cells.first[b] + x * size + at]:
            mass, x = mass - products[cells.first[b] + x * size + at], x + 1
        out[tree.own[b]] = x


@allocating_kernel
def _propagate(
    tree: Tree,
    cells: _Cells,
    factors: int,
    codes: Array,
    weights: Floats,
    first_state: Ints,
    roots: Floats,
    marginals: Floats,
    sums: Floats,
    uniforms: Floats,
    drawn: Array,
) -> None:
    """Fill `roots`, (rows, cells of the last message). Unless they are empty, fill `marginals`, (rows, states),
    and add each cell's posterior, by `weights`, to `sums`, (cells, LANES), and fill `drawn` from `uniforms`."""
    products, seen = np.empty((len(cells.potentials), LANES)), np.empty((codes.shape[1], LANES))
    up, down = np.empty((tree.first_cell[-1], LANES)), np.empty((tree.first_cell[-1], LANES))
    lanes, last = np.empty((1, LANES)), tree.first_cell[-2]
    for top in range(0, len(codes), LANES):
        count = min(LANES, len(codes) - top)
        for lane in range(LANES):
            for variable in range(codes.shape[1]):
                seen[variable, lane] = codes[top + min(lane, count - 1), variable]
        for b in range(len(tree.own)):
            size, own = tree.first_cell[b + 1] - tree.first_cell[b], products[cells.first[b] : cells.first[b + 1]]
            potentials, message = cells.potentials[cells.first[b] :], up[tree.first_cell[b] :]
            for x in range(tree.cardinalities[b]):
                allowed = _allowed(seen, tree.own[b], x)
                for i in range(x * size, (x + 1) * size):
                    store(allowed * potentials[i], own, i)
            for k in range(tree.first_operand[b], tree.first_operand[b + 1]):
                places = cells.places[cells.first_place[k] :]
                for i in range(len(own) if tree.operands[k] >= factors else 0):
                    store(load(own, i) * load(up, places[i]), own, i)
            for i in range(size):
                total = load(own, i)
                for x in range(1, tree.cardinalities[b]):
                    total += load(own, x * size + i)
                store(total, message, i)
        for lane in range(count):
            for i in range(roots.shape[1]):
                roots[top + lane, i] = up[last + i, lane]
            for draw in range(drawn.shape[1]):
                _draw(tree, cells, first_state, products[:, lane], uniforms[top + lane, draw], drawn[top + lane, draw])
        if not (len(marginals) or len(sums)):
            continue
        down[:] = 0.0
        for lane in range(count):
            down[last, lane] = weights[top + lane] if up[last, lane] >= FAINT else 0.0
        for b in range(len(tree.own) - 1, -1, -1):
            size, own = tree.first_cell[b + 1] - tree.first_cell[b], products[cells.first[b] : cells.first[b + 1]]
            for i in range(tree.first_cell[b], tree.first_cell[b + 1]):
                store(where(load(up, i) > 1e-290, load(down, i) / load(up, i), 0.0), down, i)
            ratios = down[tree.first_cell[b] :]
            for x in range(tree.cardinalities[b]):
                total = spread(0.0)
                for i in range(size):
                    posterior = load(own, x * size + i) * load(ratios, i)
                    store(posterior, own, x * size + i)
                    total += posterior
                if len(marginals) and tree.own[b] >= 0:
                    store(total, lanes, 0)
                    for lane in range(count):
                        marginals[top + lane, first_state[tree.own[b]] + x] = lanes[0, lane]
            for k in range(tree.first_operand[b], tree.first_operand[b + 1]):
                places = cells.places[cells.first_place[k] :]
                for i in range(len(own) if tree.operands[k] >= factors else 0):
                    store(load(down, places[i]) + load(own, i), down, places[i])
        for i in range(len(sums)):
            store(load(sums, i) + load(products, i), sums, i)


class RowResults(NamedTuple):
    roots: Floats  # (rows, states of the kept variables): P(those states, the row's evidence)
    marginals: Floats  # (rows, all states), if asked for
    counts: Floats  # laid out as the tables are: the expected counts of the rows that are not faint, if asked for
    drawn: Array  # (rows, draws, V)


def propagate_rows(
    graph: FactorGraph,
    plan: Plan,
    codes: Array,
    marginals: bool = False,
    weights: Floats | None = None,
    uniforms: Floats | None = None,
) -> RowResults:
    """`codes` is (rows, V) int16, with -1 for a blank. `weights` asks for counts. Cost: O(rows x cells)."""
    tree, sizes, factors = plan.tree, plan.cells.astype(np.int64), len(graph.scopes.offsets)
    first_place = offsets_of(np.repeat(sizes, np.diff(tree.first_operand)))
    cells = _Cells(offsets_of(sizes), first_place, np.empty(first_place[-1], np.uint32), np.ones(sizes.sum()))
    _list_places(graph.scopes, graph.tables.values, tree, cells)
    first_state, total = offsets_of(graph.scopes.cardinalities), len(cells.potentials)
    roots, laws = np.empty((len(codes), sizes[-1])), np.zeros((len(codes) * marginals, first_state[-1]))
    numbers = np.zeros((len(codes), 0, 0)) if uniforms is None else uniforms
    drawn = np.zeros(numbers.shape, np.int16)
    step = LANES * max(_SHARD // total // LANES, 8, len(codes) // (64 * LANES) if weights is not None else 0)
    step = min(step, LANES * max(len(codes) // (8 * LANES), 32))

    def shard(start: int) -> Floats:
        rows, sums = slice(start, start + step), np.zeros((total * (weights is not None), LANES))
        by = np.ones(len(codes[rows])) if weights is None else weights[rows]
        _propagate(
            tree,
            cells,
            factors,
            codes[rows],
            by,
            first_state,
            roots[rows],
            laws[rows],
            sums,
            numbers[rows],
            drawn[rows],
        )
        return np.asarray(sums.sum(axis=1))

    sums = sum(parallel_map(shard, range(0, len(codes), step)), np.zeros(total * (weights is not None)))
    if weights is None:
        return RowResults(roots, laws, np.zeros(0), drawn)
    lengths = np.diff(first_place)
    cell = np.arange(first_place[-1]) + np.repeat(
        np.repeat(cells.first[:-1], np.diff(tree.first_operand)) - first_place[:-1], lengths
    )
    of_factor = np.repeat(tree.operands < factors, lengths)
    counts = np.bincount(cells.places[of_factor], sums[cell[of_factor]], len(graph.tables.values)).astype(float)
    return RowResults(roots, laws, counts, drawn)
