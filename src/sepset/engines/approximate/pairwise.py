"""A field whose factors have one variable or two, as graph cuts and belief propagation on lanes take it.

log weight(x) = sum over variables v of unary[v, x_v] + sum over edges e of strength_e table_e[x_tail, x_head]
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, frozen, log_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.graph import FactorGraph

STATE = np.int16  # No variable has more states than it holds.

_STEPS_PER_VISIT = 20


class PairwiseField(NamedTuple):
    """A field with a table of logs for each of V variables and for each of E edges, none of which is a self-loop.

    With its tail in state x and its head in state y, edge e scores strengths[e] logs[offsets[e] + strides[e] . (x, y)].
    Where one of those three arrays has a single entry, all the edges share it.
    """

    cardinalities: Array  # (V,), of type STATE
    unary: Floats  # (V, the most states of any variable), with -inf past a variable's own states
    tails: Array  # (E,) uint32
    heads: Array  # (E,) uint32
    strengths: Floats  # (E,) or (1,). They are above 0 if any of `logs` is -inf.
    offsets: Ints  # (E,) or (1,)
    strides: Ints  # (E, 2) or (1, 2)
    logs: Floats

    def read_only(self) -> "PairwiseField":
        """Return it with read-only views of its arrays. Numba compiles a kernel anew for each mix of the two kinds."""
        return PairwiseField._make([frozen(array.view()) if array.flags.writeable else array for array in self])


def as_pairwise(graph: FactorGraph) -> PairwiseField:
    """Convert a graph whose factors have at most two variables. Its `log_constant` is left out."""
    scopes = graph.scopes
    arities = scopes.arities
    states = np.arange(scopes.cardinalities.max())
    unary = np.where(states < scopes.cardinalities[:, None], 0.0, -np.inf)

    is_single = arities == 1
    links = scopes.first[:-1][is_single]
    variables = scopes.variables[links]
    valid_states = np.minimum(states, scopes.cardinalities[variables, None] - 1)  # The rest are -inf already.
    places = scopes.offsets[is_single, None] + scopes.strides[links, None] * valid_states
    np.add.at(unary, variables, graph.tables.logs[places])

    is_pair = arities == 2
    tail_links = scopes.first[:-1][is_pair]
    head_links = tail_links + 1
    return PairwiseField(
        cardinalities=scopes.cardinalities.astype(STATE),
        unary=unary,
        tails=scopes.variables[tail_links].astype(np.uint32),
        heads=scopes.variables[head_links].astype(np.uint32),
        strengths=np.ones(1),
        offsets=scopes.offsets[is_pair],
        strides=np.column_stack([scopes.strides[tail_links], scopes.strides[head_links]]),
        logs=graph.tables.logs,
    ).read_only()


def with_findings(
    field: PairwiseField, observed: Mapping[int, int], likelihoods: Mapping[int, Floats]
) -> PairwiseField:
    """Return the field times the `likelihoods`, with no weight on any other state of an `observed` variable."""
    unary = field.unary.copy()
    for variable, weights in likelihoods.items():
        unary[variable, : len(weights)] += log_of(weights)
    variables = np.fromiter(observed, np.int64)
    states = np.fromiter(observed.values(), np.int64)
    kept = unary[variables, states]
    unary[variables] = -np.inf
    unary[variables, states] = kept
    return field._replace(unary=frozen(unary))


def steps_of_a_pass(field: PairwiseField, *_: object) -> int:
    """Estimate the steps of an interpreted kernel that visits each variable and each edge once."""
    return _STEPS_PER_VISIT * (len(field.unary) + len(field.tails))


@inline
def edge_score(field: PairwiseField, edge: int, tail_state: int, head_state: int) -> float:
    """Return the log weight of one edge, with its ends in these states."""
    # The indices are unsigned, which spares the test for one that counts from the end.
    layout = np.uint64(min(edge, len(field.strides) - 1))
    place = field.offsets[np.uint64(min(edge, len(field.offsets) - 1))]
    place += tail_state * field.strides[layout, 0] + head_state * field.strides[layout, 1]
    strength = field.strengths[np.uint64(min(edge, len(field.strengths) - 1))]
    return float(strength * field.logs[np.uint64(place)])


@interpretable(steps=steps_of_a_pass)
@kernel
def log_score(field: PairwiseField, states: Ints, floor: float) -> float:
    """Return the log weight of one assignment, with each edge's score raised to `floor` if it is lower."""
    total = 0.0
    for variable in range(len(states)):
        total += field.unary[variable, states[variable]]
    for edge in range(len(field.tails)):
        total += max(edge_score(field, edge, states[field.tails[edge]], states[field.heads[edge]]), floor)
    return total


@interpretable(steps=steps_of_a_pass)
@kernel
def has_loop(field: PairwiseField, is_free: Bools, leaders: Ints) -> bool:
    """Return whether the edges among the variables that are marked free make a loop.

    `leaders` starts as 0, 1, ... Following it from a variable leads to the one that stands for all joined to it so far.
    """
    for edge in range(len(field.tails)):
        if is_free[field.tails[edge]] and is_free[field.heads[edge]]:
            tail_leader = _leader(leaders, np.int64(field.tails[edge]))
            head_leader = _leader(leaders, np.int64(field.heads[edge]))
            if tail_leader == head_leader:
                return True
            leaders[max(tail_leader, head_leader)] = min(tail_leader, head_leader)
    return False


@inline
def _leader(leaders: Ints, variable: np.int64) -> np.int64:
    while leaders[variable] != variable:
        leaders[variable] = leaders[leaders[variable]]  # This halves the way for the next search.
        variable = leaders[variable]
    return variable
