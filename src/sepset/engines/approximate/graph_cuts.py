"""The most probable assignment of a pairwise field, by graph cuts.

Give each variable a choice between two states, "off" and "on". The best choice is one minimum cut, provided that every
edge is *submodular*: agreeing scores at least as much as differing,

    score(off, off) + score(on, on) >= score(off, on) + score(on, off)

So a submodular field of binary variables is solved exactly. With more states, alpha-expansion offers every variable
the choice between its present state and one state alpha, for each alpha in turn.

Kolmogorov, V. and Zabih, R. (2004). What energy functions can be minimized via graph cuts? IEEE Transactions on
Pattern Analysis and Machine Intelligence 26(2), 147-159.

Boykov, Y., Veksler, O. and Zabih, R. (2001). Fast approximate energy minimization via graph cuts. IEEE Transactions on
Pattern Analysis and Machine Intelligence 23(11), 1222-1239.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.graphs.maxflow import minimum_cut

_ROUNDING = 1e-12  # as a share of a score
_NO_EDGE = -1


class PairwiseField(NamedTuple):
    """A field with a table of logs for each variable and for each of E edges.

    With its tail in state x and its head in state y, edge e scores logs[offsets[e] + strides[e] . (x, y)]. If `offsets`
    has a single entry, all the edges share it.
    """

    unary: Floats  # (V, the most states of any variable), with -inf past a variable's own states
    tails: Array  # (E,) uint32
    heads: Array  # (E,) uint32
    offsets: Ints  # (E,) or (1,)
    strides: Ints  # (as many as offsets, 2)
    logs: Floats


class NotSubmodular(Exception):
    """An edge of the field favours differing states, so a cut cannot find the best assignment."""

    def __init__(self, edge: int) -> None:
        super().__init__(edge)
        self.edge = edge


class ExpansionResult(NamedTuple):
    """Where alpha-expansion ended."""

    states: Ints
    rounds: int  # over all the states
    converged: bool  # whether no expansion can improve on it


class _CutCosts(NamedTuple):
    """The arguments of `minimum_cut` for a choice between two states, where the sink's side is "on"."""

    excess: Floats  # (V,)
    forward: Floats  # (E,)
    backward: Floats  # (E,)


def as_pairwise(graph: FactorGraph) -> PairwiseField:
    """Convert a graph whose factors have at most two variables. Its `log_constant` is left out."""
    scopes = graph.scopes
    states = np.arange(scopes.cardinalities.max())
    unary = np.where(states < scopes.cardinalities[:, None], 0.0, -np.inf)

    is_single = scopes.arities == 1
    links = scopes.first[:-1][is_single]
    variables = scopes.variables[links]
    valid_states = np.minimum(states, scopes.cardinalities[variables, None] - 1)  # The rest are -inf already.
    places = scopes.offsets[is_single, None] + scopes.strides[links, None] * valid_states
    np.add.at(unary, variables, graph.tables.logs[places])

    is_pair = scopes.arities == 2
    tail_links = scopes.first[:-1][is_pair]
    head_links = tail_links + 1
    return PairwiseField(
        unary=unary,
        tails=scopes.variables[tail_links].astype(np.uint32),
        heads=scopes.variables[head_links].astype(np.uint32),
        offsets=scopes.offsets[is_pair],
        strides=np.column_stack([scopes.strides[tail_links], scopes.strides[head_links]]),
        logs=graph.tables.logs,
    )


def log_score(field: PairwiseField, states: Ints) -> float:
    """Return the log weight of one assignment."""
    return _floored_score(field, states, -np.inf)


def binary_cut(field: PairwiseField, cardinalities: Ints) -> Ints:
    """Return the best assignment of variables that have one or two states each. Raises `NotSubmodular`."""
    off = np.zeros(len(cardinalities), np.int64)
    on = cardinalities - 1
    costs, bad_edge = _cut_costs(field, off, on, _floor_for_zeros(field))
    if bad_edge != _NO_EDGE:
        raise NotSubmodular(bad_edge)
    return _choose_by_cut(field, costs, off, on)


def alpha_expansion(field: PairwiseField, max_iter: int) -> ExpansionResult:
    """Expand each state in turn, from each variable's best state alone, for up to `max_iter` rounds."""
    state_count = field.unary.shape[1]
    floor = _floor_for_zeros(field)
    states = field.unary.argmax(axis=1)
    score = _floored_score(field, states, floor)
    idle_moves = 0
    for move in range(max_iter * state_count):
        alpha = move % state_count
        offered = np.where(field.unary[:, alpha] > -np.inf, alpha, states)
        costs, _ = _cut_costs(field, states, offered, floor)
        expanded = _choose_by_cut(field, costs, states, offered)
        expanded_score = _floored_score(field, expanded, floor)
        if expanded_score > score + _ROUNDING * abs(score):
            states = expanded
            score = expanded_score
            idle_moves = 0
        else:
            idle_moves += 1
        if idle_moves == state_count:
            return ExpansionResult(states, move // state_count + 1, converged=True)
    return ExpansionResult(states, max_iter, converged=False)


def _floor_for_zeros(field: PairwiseField) -> float:
    """Return what stands for log 0 in a cut: a score lower than all the finite ones together can make up for."""
    if min(field.unary.min(), field.logs.min(initial=0)) > -np.inf:
        return -np.inf
    unary_total = np.abs(field.unary[field.unary > -np.inf]).sum()
    largest_on_an_edge = np.abs(field.logs[field.logs > -np.inf]).max(initial=0)
    return -4 * float(unary_total + largest_on_an_edge * len(field.tails)) - 1


def _cut_costs(field: PairwiseField, off: Ints, on: Ints, floor: float) -> tuple[_CutCosts, int]:
    """Return the costs of the cut between `off` and `on`, and the first edge that is not submodular, if any."""
    forward, backward = np.empty((2, len(field.tails)))
    costs = _CutCosts(np.empty(len(off)), forward, backward)
    bad_edge = _fill_costs(field, off, on, floor, costs.excess, costs.forward, costs.backward)
    return costs, bad_edge


def _choose_by_cut(field: PairwiseField, costs: _CutCosts, off: Ints, on: Ints) -> Ints:
    is_on = minimum_cut(costs.excess, field.tails, field.heads, costs.forward, costs.backward)
    return np.where(is_on, on, off)


@kernel
def _fill_costs(
    field: PairwiseField, off: Ints, on: Ints, floor: float, excess: Floats, forward: Floats, backward: Floats
) -> int:
    """Fill the arrays of a `_CutCosts`, and return the first edge that is not submodular, or _NO_EDGE.

    Such an edge is given lower scores for differing, so that the cut is still no worse than all "off".
    """
    bad_edge = _NO_EDGE
    for variable in range(len(off)):
        excess[variable] = max(field.unary[variable, off[variable]], floor)
        excess[variable] -= max(field.unary[variable, on[variable]], floor)
    for edge in range(len(field.tails)):
        tail = field.tails[edge]
        head = field.heads[edge]
        table_number = min(edge, len(field.offsets) - 1)
        table = field.logs[field.offsets[table_number] :]
        tail_stride = field.strides[table_number, 0]
        head_stride = field.strides[table_number, 1]
        neither_on = max(table[off[tail] * tail_stride + off[head] * head_stride], floor)
        head_on = max(table[off[tail] * tail_stride + on[head] * head_stride], floor)
        tail_on = max(table[on[tail] * tail_stride + off[head] * head_stride], floor)
        both_on = max(table[on[tail] * tail_stride + on[head] * head_stride], floor)

        coupling = (neither_on - head_on) + (both_on - tail_on)
        if coupling < 0:
            if bad_edge == _NO_EDGE and coupling < -_ROUNDING * (abs(neither_on) + abs(both_on) + 1):
                bad_edge = edge
            head_on += coupling / 2
            tail_on += coupling / 2
            coupling = 0.0
        forward[edge] = coupling / 2
        backward[edge] = coupling / 2
        excess[tail] += neither_on - tail_on - coupling / 2
        excess[head] += neither_on - head_on - coupling / 2
    return bad_edge


@kernel
def _floored_score(field: PairwiseField, states: Ints, floor: float) -> float:
    """Return the log weight of one assignment, with each table's entry raised to `floor` if it is lower."""
    total = 0.0
    for variable in range(len(states)):
        total += max(field.unary[variable, states[variable]], floor)
    for edge in range(len(field.tails)):
        table_number = min(edge, len(field.offsets) - 1)
        place = field.offsets[table_number]
        place += states[field.tails[edge]] * field.strides[table_number, 0]
        place += states[field.heads[edge]] * field.strides[table_number, 1]
        total += max(field.logs[place], floor)
    return total
