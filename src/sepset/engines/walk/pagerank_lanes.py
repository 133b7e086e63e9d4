"""PageRank for many jump distributions at once, one in each lane. `pagerank.py` has the definitions.

A link is then read once for all the lanes. A small graph is ranked here even for one distribution, as the whole of the
work is one compiled call.

The ranks are proportional to the expected visits between two jumps, y = v + d y P. Those are found one strongly
connected component after another, so a node that is on no cycle is visited once. Within a component, let b be what
arrives from outside it. A surfer who leaves the component is put back in proportion to b, which makes it a PageRank
problem of its own. That is solved by Gauss-Seidel sweeps, and scaled so that as much leaves as arrives.

A sweep from x to z reads x only along the links that go back, and for the jump. So the residual of z is at most

    d sum over i of |z(i) - x(i)| P(i goes back)  +  |what leaves z - the jump that was used|.

The components' residuals add up to that of the whole, which bounds the error with no further step.
"""

import math

import numpy as np

from sepset.core.arrays import UNIT_ROUNDOFF, Floats, aligned
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, Lanes, any_lane, lane_sum, load, maximum, spread, store, where
from sepset.core.threads import parallel_map
from sepset.engines.walk.downstream import GOES_BACK, LEAVES, STAYS, Downstream
from sepset.engines.walk.pagerank import (
    GREATEST_ERROR,
    LINKS_PER_SUBTOTAL,
    PATIENCE,
    ROUNDINGS_PER_SCORE,
)

# The rows of the table of accuracy.
ERROR_BOUND = 0
RESIDUAL = 1
SWEEPS = 2
_VISITS = 3  # between two jumps, in the scale of the row

# The columns of the table of rates, which has a row for each node.
_LOOP_FACTOR = 0  # what its self-loops multiply its inflow by
_BACK_RATE = 1  # the probability that the surfer goes from it to an earlier node
_LEAVING_RATE = 2  # that the surfer jumps, or goes to another component

_STEPS_PER_LINK = 300  # that plain Python takes over all the sweeps
_ROWS_PER_NODE = 2  # With so many, the rows are mixtures of the ranks of single nodes,
_MOST_MIXED = 100  # unless they weigh more nodes than this.
_WORK_PER_TASK = 50_000  # links and nodes, over the blocks that a thread takes at a time
_LEAST_ALIGNED_NODES = 32  # With fewer, aligning the vectors costs more than it saves.
_SHARE_OF_A_SWING = 0.6  # by which the jump follows what leaves, when the two swing against each other


def rank_rows(layout: Downstream, damping: float, tol: float, rows: Floats) -> Floats:
    """Replace each of `rows`, which are jump distributions in any moderate scale, by its ranks. Damping is under 1.

    Returns the table of accuracy, with a column for each row. A row whose bound could not be brought under `tol` is
    left as it was.
    """
    count, size = rows.shape
    if count >= _ROWS_PER_NODE * size and np.count_nonzero(rows[:LANES]) <= LANES * _MOST_MIXED:
        accuracy = _rank_by_mixtures(layout, damping, tol, rows)
        if accuracy is not None:
            return accuracy
    return _rank_each(layout, damping, tol, rows)[:_VISITS]


def _rank_by_mixtures(layout: Downstream, damping: float, tol: float, rows: Floats) -> Floats | None:
    """The visits are linear in the jump distribution, and so is their residual. So each node is ranked for just once.

    None if some node's bound is not under `tol`.
    """
    count, size = rows.shape
    rounding = 4 * (size + ROUNDINGS_PER_SCORE) * UNIT_ROUNDOFF
    ranks_by_node = np.eye(size)
    by_node = _rank_each(layout, damping, tol - rounding, ranks_by_node)
    if not by_node[ERROR_BOUND].max() <= tol - rounding:
        return None
    _mix(ranks_by_node, by_node[_VISITS], rows, np.empty(size))
    worst = by_node[:_VISITS].max(axis=1, keepdims=True)
    worst[ERROR_BOUND] += rounding
    worst[RESIDUAL] += rounding
    return np.asarray(worst.repeat(count, axis=1))


@kernel
def _mix(ranks_by_node: Floats, visits: Floats, rows: Floats, mixture: Floats) -> None:
    """Replace each row by the mean of the nodes' ranks, weighted by it and by their visits."""
    size = len(mixture)
    for row in range(len(rows)):
        total = 0.0
        for j in range(size):
            mixture[j] = 0.0
        for node in range(size):
            if rows[row, node] > 0:
                weight = rows[row, node] * visits[node]
                total += weight
                for j in range(size):
                    mixture[j] += weight * ranks_by_node[node, j]
        for j in range(size):
            rows[row, j] = mixture[j] / total


def _rank_each(layout: Downstream, damping: float, tol: float, rows: Floats) -> Floats:
    """`rank_rows`, with a lane for each row. The table of accuracy has the visits too."""
    count, size = rows.shape
    accuracy = np.empty((4, count))

    if count <= LANES:
        _rank_span(layout, damping, tol, rows, 0, count, accuracy)
        return accuracy
    per_task = LANES * (1 + _WORK_PER_TASK // (size + len(layout.sources)))

    def rank(first: int) -> None:
        _rank_span(layout, damping, tol, rows, first, min(first + per_task, count), accuracy)

    parallel_map(rank, range(0, count, per_task))
    return accuracy


def _rank_span(
    layout: Downstream, damping: float, tol: float, rows: Floats, first: int, stop: int, accuracy: Floats
) -> None:
    size = rows.shape[1]
    if size < _LEAST_ALIGNED_NODES:
        vectors = np.empty((2 * size + 2, LANES))
    else:
        vectors = aligned((2 * size + 2) * LANES).reshape(-1, LANES)
    _rank_blocks(layout, damping, tol, rows, first, stop, vectors, np.empty((size, 3)), accuracy)


@interpretable(steps=lambda layout, damping, tol, rows, *_: _STEPS_PER_LINK * (4 * rows.size + len(layout.sources)))
@kernel
def _rank_blocks(
    layout: Downstream,
    damping: float,
    tol: float,
    rows: Floats,
    first: int,
    stop: int,
    vectors: Floats,
    rates: Floats,
    accuracy: Floats,
) -> None:
    """Rank some of the rows, `LANES` at a time. `vectors` and `rates` are scratch space."""
    size = len(rates)
    visits = vectors[:size]
    arrivals = vectors[size : 2 * size]
    outcome = vectors[2 * size :]
    for node in range(size):
        rates[node, _LOOP_FACTOR] = 1 / (1 - damping * layout.exits[node, STAYS])
        rates[node, _BACK_RATE] = damping * layout.exits[node, GOES_BACK]
        rates[node, _LEAVING_RATE] = (1 - damping) + damping * layout.exits[node, LEAVES]

    # A score rests on a sum over its links, and on three over the nodes, each of which is made in subtotals.
    link_roundings = min(layout.most_links, LINKS_PER_SUBTOTAL) + layout.most_links // LINKS_PER_SUBTOTAL
    rounding = UNIT_ROUNDOFF * (ROUNDINGS_PER_SCORE + link_roundings + 3 * 2 * _subtotal_length(size))
    goal = tol * (1 - damping) - 2 * rounding

    for block in range(first, stop, LANES):
        width = min(LANES, stop - block)
        for node in range(size):
            place = layout.places[node]
            store(rows[block, node], visits, place)  # Spare lanes repeat the first.
            for lane in range(1, width):
                visits[place, lane] = rows[block + lane, node]

        residual, sweeps = _visit_components(layout, rates, damping, goal, arrivals, visits)
        scale = 1.0 / _sum(visits, 0, size)
        store(residual * scale, outcome, 0)
        store(scale, outcome, 1)
        for lane in range(width):
            accuracy[ERROR_BOUND, block + lane] = min((outcome[0, lane] + rounding) / (1 - damping), GREATEST_ERROR)
            accuracy[RESIDUAL, block + lane] = outcome[0, lane]
            accuracy[SWEEPS, block + lane] = sweeps
            accuracy[_VISITS, block + lane] = 1 / outcome[1, lane]

        for node in range(size):
            place = layout.places[node]
            store(load(visits, place) * scale, visits, place)
            for lane in range(width):
                if accuracy[ERROR_BOUND, block + lane] <= tol:
                    rows[block + lane, node] = visits[place, lane]


@inline
def _visit_components(
    layout: Downstream, rates: Floats, damping: float, goal: float, arrivals: Floats, visits: Floats
) -> tuple[Lanes, int]:
    """Replace the jump distribution in `visits` by y. Returns its residual, and the most sweeps of a component."""
    residual = spread(0.0)
    most_sweeps = 1
    for component in range(len(layout.components) - 1):
        first = layout.components[component]
        stop = layout.components[component + 1]
        for node in range(first, stop):
            inflow = _inflow(layout, visits, np.uint64(2 * node))
            arriving = inflow * damping + load(visits, node)
            if stop == first + 1:
                arriving = arriving * rates[node, _LOOP_FACTOR]
            store(arriving, visits, node)
        if stop > first + 1:
            component_residual, sweeps = _converge(layout, rates, damping, goal, first, stop, arrivals, visits)
            residual += component_residual
            most_sweeps = max(most_sweeps, sweeps)
    return residual, most_sweeps


@inline
def _converge(
    layout: Downstream,
    rates: Floats,
    damping: float,
    goal: float,
    first: int,
    stop: int,
    arrivals: Floats,
    visits: Floats,
) -> tuple[Lanes, int]:
    """Replace what arrives in one component by its visits. Returns their residual, and the number of sweeps.

    It sweeps until each lane's residual is at most `goal` times its sum, or progress stalls.
    """
    arrived = _sum(visits, first, stop)
    divisor = where(arrived > 0.0, arrived, 1.0)
    jump = spread(0.0)
    for node in range(first, stop):
        share = load(visits, node) / divisor
        store(share, arrivals, node)
        store(share, visits, node)
        jump += share * rates[node, _LEAVING_RATE]

    sweeps = 0
    last_halving = 0
    excess_at_last_halving = math.inf
    last_move = spread(0.0)
    while True:
        leaving, total, change = _sweep(layout, rates, damping, first, stop, jump, arrivals, visits)
        sweeps += 1
        residual = change + maximum(leaving - jump, jump - leaving)
        is_short = residual > total * goal
        excess = lane_sum(where(is_short, residual, 0.0))
        if excess < excess_at_last_halving / 2:
            excess_at_last_halving = excess
            last_halving = sweeps
        if not goal > 0 or not any_lane(is_short) or sweeps > last_halving + PATIENCE:
            break
        move = leaving - jump
        jump += where(move * last_move < 0.0, move * _SHARE_OF_A_SWING, move)
        last_move = move

    scale = where(leaving > 0.0, arrived / leaving, 0.0)
    for node in range(first, stop):
        store(load(visits, node) * scale, visits, node)
    return residual * scale, sweeps


@inline
def _sweep(
    layout: Downstream,
    rates: Floats,
    damping: float,
    first: int,
    stop: int,
    jump: Lanes,
    arrivals: Floats,
    visits: Floats,
) -> tuple[Lanes, Lanes, Lanes]:
    """Update each node of a component in turn. Returns what leaves it, its sum, and the change in what goes back."""
    length = _subtotal_length(stop - first)
    leaving = spread(0.0)
    total = spread(0.0)
    change = spread(0.0)
    for start in range(first, stop, length):
        leaving_subtotal = spread(0.0)
        for node in range(np.uint64(start), np.uint64(min(start + length, stop))):
            inflow = _inflow(layout, visits, np.uint64(node + node) + np.uint64(1))
            updated = (inflow * damping + jump * load(arrivals, node)) * rates[node, _LOOP_FACTOR]
            difference = updated - load(visits, node)
            store(updated, visits, node)
            change += maximum(difference, 0.0 - difference) * rates[node, _BACK_RATE]
            leaving_subtotal += updated * rates[node, _LEAVING_RATE]
            total += updated
        leaving += leaving_subtotal
    return leaving, total, change


@inline
def _inflow(layout: Downstream, visits: Floats, group: np.uint64) -> Lanes:
    """The sum over one group of links of the source's visits times the link's probability."""
    start = np.uint64(layout.starts[group])
    end = np.uint64(layout.starts[group + np.uint64(1)])
    total = spread(0.0)
    while start < end:
        stop = min(start + np.uint64(LINKS_PER_SUBTOTAL), end)
        subtotal = spread(0.0)
        for link in range(start, stop):
            subtotal += load(visits, layout.sources[link]) * layout.probabilities[link]
        total += subtotal
        start = stop
    return total


@inline
def _sum(vectors: Floats, first: int, stop: int) -> Lanes:
    """The sum of some rows."""
    length = _subtotal_length(stop - first)
    total = spread(0.0)
    for start in range(first, stop, length):
        subtotal = spread(0.0)
        for row in range(start, min(start + length, stop)):
            subtotal += load(vectors, row)
        total += subtotal
    return total


@inline
def _subtotal_length(terms: int) -> int:
    """The length of subtotals that leaves a sum the fewest roundings, which are then at most twice that."""
    return int(math.sqrt(terms)) + 1
