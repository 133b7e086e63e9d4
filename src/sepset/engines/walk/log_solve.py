"""The solve of `solve.py` in logarithms, for solutions that span more than the range of a double.

The chance of climbing 1,000 steps against a drift can be 1e-368. That is 0 as a double, yet the mean time of the
climbs that succeed is a ratio of two such numbers. There are two stages.

1. States are eliminated a round at a time, as in `reduction.py`, with every weight held as a logarithm. That alone
   solves bands and trees, in time linear in their transitions.
2. What is too tangled for that is solved in layers. A plain solve settles each entry within some 250 orders of
   magnitude of the largest. The settled entries then feed the others, which are rescaled and solved again.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.errors import CannotSolve
from sepset.engines.walk.reduction import cheapest, without_diagonal
from sepset.engines.walk.solve import solve

# Underflow costs a solve at most about 1e-270 of its largest entry for each step that the walk stays inside. An entry
# over this share, for each such step, has lost nothing.
SAFE_SHARE = 1e-250
_LEAST_SHARE_ELIMINATED = 0.01
_FREE_FILL = 200_000  # transitions that elimination may always add
_MOST_LAYERS = 500
_TOO_WIDE = "the probabilities in this chain span too many orders of magnitude to be solved"


class _Edges(NamedTuple):
    """Weighted transitions, sorted by source and then by target."""

    sources: Ints
    targets: Ints
    log_weights: Floats

    def where(self, chosen: Bools) -> "_Edges":
        return _Edges(self.sources[chosen], self.targets[chosen], self.log_weights[chosen])

    def among(self, kept: Bools) -> "_Edges":
        """Those between two kept states, with the kept states numbered afresh."""
        inner = self.where(kept[self.sources] & kept[self.targets])
        numbers = np.cumsum(kept) - 1
        return _Edges(numbers[inner.sources], numbers[inner.targets], inner.log_weights)

    def matrix(self, size: int, values: Floats) -> sparse.csr_array:
        starts = np.searchsorted(self.sources, np.arange(size + 1))
        return sparse.csr_array((values, self.targets, starts), (size, size))

    def log_product(self, log_x: Floats, left: bool) -> Floats:
        """log(W x), or log(x W) if `left`."""
        if left:
            return _log_sums(self.targets, self.log_weights + log_x[self.sources], len(log_x))
        return _log_sums(self.sources, self.log_weights + log_x[self.targets], len(log_x))


class _System(NamedTuple):
    """x = b + W x, or x = b + x W if `left`. W has no diagonal, and each row of it sums to 1 with its leak."""

    edges: _Edges
    log_leaks: Floats
    log_b: Floats
    left: bool


class _Round(NamedTuple):
    """What is needed to get the solution of a system from that of the next, smaller one."""

    system: _System
    taken: Bools
    log_pivots: Floats  # of the kept states


def log_solve_within(matrix: sparse.csr_array, inside: Bools, log_b: Floats, left: bool = False) -> Floats:
    """The log of (I - Q)^-1 b, or of b (I - Q)^-1 if `left`, for Q the part of a stochastic matrix that is `inside`.

    Every entry of the solution must be positive, so leave out the states that b does not reach.
    """
    inner = without_diagonal(matrix[inside][:, inside])
    inner.sort_indices()
    entries = inner.tocoo()
    edges = _Edges(entries.row.astype(np.int64), entries.col.astype(np.int64), np.log(entries.data))
    leaks = matrix[inside] @ (~inside).astype(float)
    system, log_pivots = _normalised(_System(edges, log_of(leaks), log_b, left))

    rounds: list[_Round] = []
    most_edges = 2 * len(edges.sources) + _FREE_FILL
    while (taken := _states_to_eliminate(system, most_edges)) is not None:
        reduced, kept_pivots = _normalised(_eliminated(system, taken))
        rounds.append(_Round(system, taken, kept_pivots))
        system = reduced

    log_x = _solve_in_layers(system)
    for done in reversed(rounds):
        log_x = _expanded(done, log_x)
    return log_x - log_pivots if left else log_x


def _log_sums(groups: Ints, log_terms: Floats, count: int) -> Floats:
    """The log of the sum of the terms in each of `count` groups."""
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, groups, log_terms)
    shifts = np.where(largest > -np.inf, largest, 0.0)
    sums = np.bincount(groups, np.exp(log_terms - shifts[groups]), count)
    return shifts + log_of(sums.astype(np.float64))


def _normalised(system: _System) -> tuple[_System, Floats]:
    """The system with each row divided by its pivot, and the log pivots. A pivot is summed, never subtracted.

    On the left, this changes the unknown to x times the pivots.
    """
    edges = system.edges
    log_onward = _log_sums(edges.sources, edges.log_weights, len(system.log_b))
    log_pivots = np.logaddexp(system.log_leaks, log_onward)
    edges = edges._replace(log_weights=edges.log_weights - log_pivots[edges.sources])
    log_b = system.log_b if system.left else system.log_b - log_pivots
    return _System(edges, system.log_leaks - log_pivots, log_b, system.left), log_pivots


def _states_to_eliminate(system: _System, most_edges: int) -> Bools | None:
    """States with no transition between any two; None when no further round is worth its cost."""
    size = len(system.log_b)
    count = len(system.edges.sources)
    if size == 0:
        return None
    taken, added = cheapest(system.edges.matrix(size, np.ones(count)))
    # Many of the added transitions coincide, so their number is allowed some slack.
    if taken.mean() < _LEAST_SHARE_ELIMINATED or count > most_edges or added > 4 * most_edges:
        return None
    return taken


def _eliminated(system: _System, taken: Bools) -> _System:
    """The walk as it is seen on the states that are not taken."""
    edges = system.edges
    kept = ~taken
    log_leaks = np.logaddexp(system.log_leaks, edges.log_product(np.where(taken, system.log_leaks, -np.inf), False))
    log_b = np.logaddexp(system.log_b, edges.log_product(np.where(taken, system.log_b, -np.inf), system.left))
    direct = edges.among(kept)
    detours = _detours(edges, taken).among(kept)
    return _System(_merged(direct, detours, int(kept.sum())), log_leaks[kept], log_b[kept], system.left)


def _detours(edges: _Edges, taken: Bools) -> _Edges:
    """Each way from one state to another through a taken state, unsorted."""
    entering = edges.where(taken[edges.targets])
    row_starts = np.searchsorted(edges.sources, np.arange(len(taken) + 1))
    exits = np.diff(row_starts)[entering.targets]
    first_leg = np.repeat(np.arange(len(exits)), exits)
    exit_number = np.arange(len(first_leg)) - (np.cumsum(exits) - exits)[first_leg]
    second_leg = row_starts[entering.targets][first_leg] + exit_number
    log_weights = entering.log_weights[first_leg] + edges.log_weights[second_leg]
    detours = _Edges(entering.sources[first_leg], edges.targets[second_leg], log_weights)
    return detours.where(detours.sources != detours.targets)


def _merged(first: _Edges, second: _Edges, size: int) -> _Edges:
    keys = np.concatenate([first.sources * size + first.targets, second.sources * size + second.targets])
    distinct, groups = np.unique(keys, return_inverse=True)
    log_weights = _log_sums(groups, np.concatenate([first.log_weights, second.log_weights]), len(distinct))
    sources, targets = np.divmod(distinct, max(size, 1))
    return _Edges(sources, targets, log_weights)


def _expanded(done: _Round, log_kept: Floats) -> Floats:
    system = done.system
    log_x = np.full(len(done.taken), -np.inf)
    log_x[~done.taken] = log_kept - done.log_pivots if system.left else log_kept
    log_fed = np.logaddexp(system.log_b, system.edges.log_product(log_x, system.left))
    return np.where(done.taken, log_fed, log_x)


def _solve_in_layers(system: _System) -> Floats:
    log_x = np.full(len(system.log_b), -np.inf)
    pending = np.ones(len(log_x), bool)
    for _ in range(_MOST_LAYERS):
        if not pending.any():
            return log_x
        log_fed = np.logaddexp(system.log_b, system.edges.log_product(log_x, system.left))[pending]
        log_unit = log_fed.max()
        x, steps_inside = _solve_pending(system, pending, np.exp(log_fed - log_unit))
        settled = x >= SAFE_SHARE * x.max() * steps_inside
        if not settled.any():
            break
        states = np.flatnonzero(pending)[settled]
        log_x[states] = np.log(x[settled]) + log_unit
        pending[states] = False
    raise CannotSolve(_TOO_WIDE)


def _solve_pending(system: _System, pending: Bools, b: Floats) -> tuple[Floats, Floats]:
    """The plain solution on the pending states, and that for a b of ones, which measures the harm of underflow."""
    log_to_settled = system.edges.log_product(np.where(pending, -np.inf, 0.0), False)
    leaks = np.exp(np.logaddexp(system.log_leaks, log_to_settled))[pending]
    inner = system.edges.among(pending)
    transitions = inner.matrix(len(b), np.exp(inner.log_weights))
    solutions, _ = solve(transitions, leaks, np.column_stack([b, np.ones(len(b))]), system.left)
    return solutions[:, 0], solutions[:, 1]
