"""The solve of `solve.py` in logarithms, for solutions that span more than the range of a double.

The probability of climbing 1,000 steps against a drift can be 1e-368. That is 0 as a double, yet the mean time of the
climbs that succeed is a ratio of two such numbers. There are two stages.

1. States are eliminated a round at a time, as in `reduction.py`, with every weight held as a logarithm. That alone
   solves bands and trees, in time linear in their transitions.
2. What is too tangled for that is solved in layers. A plain solve settles each entry within some 250 orders of
   magnitude of the largest. The settled entries then feed the others, which are rescaled and solved again.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.errors import CannotSolve
from sepset.engines.walk.matrices import without_diagonal
from sepset.engines.walk.reduction import cheapest_independent_states
from sepset.engines.walk.solve import solve

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Underflow costs a solve at most about 1e-270 of its largest entry for each step that the walk stays inside. An entry
# over this share, for each such step, has lost nothing.
SAFE_SHARE = 1e-250

_LEAST_SHARE_ELIMINATED = 0.01  # of the states, for a round to be worth its cost
_FREE_FILL = 200_000  # transitions that elimination may always add
_FILL_SLACK = 4  # Predicted fill may be this many times the limit, as many of the added transitions coincide.
_MOST_LAYERS = 500


class _LogTransitions(NamedTuple):
    """A sparse matrix W whose entries are held as logarithms, sorted by source and then by target."""

    sources: Ints
    targets: Ints
    log_weights: Floats

    def where(self, chosen: Bools) -> "_LogTransitions":
        """Some of the entries."""
        return _LogTransitions(self.sources[chosen], self.targets[chosen], self.log_weights[chosen])

    def among(self, kept: Bools) -> "_LogTransitions":
        """The entries between two kept states, with the kept states numbered afresh."""
        inner = self.where(kept[self.sources] & kept[self.targets])
        numbers = np.cumsum(kept) - 1
        return _LogTransitions(numbers[inner.sources], numbers[inner.targets], inner.log_weights)

    def row_starts(self, size: int) -> Ints:
        """Where the entries of each of `size` rows start, and then their total."""
        return np.searchsorted(self.sources, np.arange(size + 1))

    def with_values(self, size: int, values: Floats) -> "csr_array":
        """A plain matrix that has `values` in the places of these entries."""
        from scipy import sparse

        return sparse.csr_array((values, self.targets, self.row_starts(size)), (size, size))

    def log_product(self, log_x: Floats, *, left: bool = False) -> Floats:
        """log(W x), or log(x W) if `left`."""
        if left:
            return _log_sums(self.targets, self.log_weights + log_x[self.sources], len(log_x))
        return _log_sums(self.sources, self.log_weights + log_x[self.targets], len(log_x))


class _LogSystem(NamedTuple):
    """x = b + W x, or x = b + x W if `left`. W has no diagonal. Once normalised, each row sums to 1 with its leak."""

    transitions: _LogTransitions
    log_leaks: Floats
    log_b: Floats
    left: bool

    def log_right_side(self, log_x: Floats) -> Floats:
        """log(b + W x), or log(b + x W)."""
        return np.logaddexp(self.log_b, self.transitions.log_product(log_x, left=self.left))


class _LogBackSubstitution(NamedTuple):
    """What is needed to get the solution of a system from that of the next, smaller one."""

    system: _LogSystem
    eliminated: Bools
    log_pivots: Floats  # of the kept states

    def expand(self, kept_log_x: Floats) -> Floats:
        """The solution before the round, from the solution after it."""
        if self.system.left:
            kept_log_x = kept_log_x - self.log_pivots
        log_x = np.full(len(self.eliminated), -np.inf)
        log_x[~self.eliminated] = kept_log_x
        return np.where(self.eliminated, self.system.log_right_side(log_x), log_x)


def log_solve_within(matrix: "csr_array", inside: Bools, log_b: Floats, *, left: bool = False) -> Floats:
    """The log of (I - Q)^-1 b, or of b (I - Q)^-1 if `left`, for Q the part of a stochastic matrix that is `inside`.

    Every entry of the solution must be positive, so leave out the states that b does not reach.
    """
    inner = without_diagonal(matrix[inside][:, inside])
    inner.sort_indices()
    entries = inner.tocoo()
    transitions = _LogTransitions(entries.row.astype(np.int64), entries.col.astype(np.int64), np.log(entries.data))
    leaks = matrix[inside] @ (~inside).astype(float)
    system, log_pivots = _normalised(_LogSystem(transitions, log_of(leaks), log_b, left))

    rounds = []
    most_entries = 2 * len(transitions.sources) + _FREE_FILL
    while (eliminated := _states_to_eliminate(system, most_entries)) is not None:
        reduced, kept_log_pivots = _normalised(_eliminate(system, eliminated))
        rounds.append(_LogBackSubstitution(system, eliminated, kept_log_pivots))
        system = reduced

    log_x = _solve_in_layers(system)
    for substitution in reversed(rounds):
        log_x = substitution.expand(log_x)
    if left:
        return log_x - log_pivots
    return log_x


def _log_sums(groups: Ints, log_terms: Floats, count: int) -> Floats:
    """The log of the sum of the terms in each of `count` groups."""
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, groups, log_terms)
    shifts = np.where(largest > -np.inf, largest, 0.0)
    sums = np.bincount(groups, np.exp(log_terms - shifts[groups]), count)
    return shifts + log_of(sums.astype(np.float64))


def _normalised(system: _LogSystem) -> tuple[_LogSystem, Floats]:
    """The system with each row divided by its pivot, and the log pivots. A pivot is summed, never subtracted.

    On the left, this changes the unknown to x times the pivots.
    """
    transitions = system.transitions
    log_row_sums = _log_sums(transitions.sources, transitions.log_weights, len(system.log_b))
    log_pivots = np.logaddexp(system.log_leaks, log_row_sums)
    transitions = transitions._replace(log_weights=transitions.log_weights - log_pivots[transitions.sources])
    log_b = system.log_b if system.left else system.log_b - log_pivots
    return _LogSystem(transitions, system.log_leaks - log_pivots, log_b, system.left), log_pivots


def _states_to_eliminate(system: _LogSystem, most_entries: int) -> Bools | None:
    """States with no transition between any two; None when no further round is worth its cost."""
    size = len(system.log_b)
    entries = len(system.transitions.sources)
    if size == 0 or entries > most_entries:
        return None
    chosen, fill = cheapest_independent_states(system.transitions.with_values(size, np.ones(entries)))
    if chosen.mean() < _LEAST_SHARE_ELIMINATED or fill > _FILL_SLACK * most_entries:
        return None
    return chosen


def _eliminate(system: _LogSystem, eliminated: Bools) -> _LogSystem:
    """The walk as it is seen on the states that are kept."""
    transitions = system.transitions
    kept = ~eliminated
    log_leaks_by_detour = transitions.log_product(np.where(eliminated, system.log_leaks, -np.inf))
    log_leaks = np.logaddexp(system.log_leaks, log_leaks_by_detour)
    log_b = system.log_right_side(np.where(eliminated, system.log_b, -np.inf))
    direct = transitions.among(kept)
    detours = _detours(transitions, eliminated).among(kept)
    return _LogSystem(_summed(direct, detours, int(kept.sum())), log_leaks[kept], log_b[kept], system.left)


def _detours(transitions: _LogTransitions, eliminated: Bools) -> _LogTransitions:
    """Each way from one state to another through an eliminated state, unsorted."""
    entering = transitions.where(eliminated[transitions.targets])
    row_starts = transitions.row_starts(len(eliminated))
    exits = np.diff(row_starts)[entering.targets]
    # Pair each transition into an eliminated state with each transition out of it.
    first_leg = np.repeat(np.arange(len(exits)), exits)
    exit_number = np.arange(len(first_leg)) - (np.cumsum(exits) - exits)[first_leg]
    second_leg = row_starts[entering.targets][first_leg] + exit_number
    log_weights = entering.log_weights[first_leg] + transitions.log_weights[second_leg]
    detours = _LogTransitions(entering.sources[first_leg], transitions.targets[second_leg], log_weights)
    return detours.where(detours.sources != detours.targets)


def _summed(first: _LogTransitions, second: _LogTransitions, size: int) -> _LogTransitions:
    """The sum of two matrices on `size` states, sorted."""
    keys = np.concatenate([first.sources * size + first.targets, second.sources * size + second.targets])
    distinct, groups = np.unique(keys, return_inverse=True)
    log_weights = _log_sums(groups, np.concatenate([first.log_weights, second.log_weights]), len(distinct))
    sources, targets = np.divmod(distinct, max(size, 1))
    return _LogTransitions(sources, targets, log_weights)


def _solve_in_layers(system: _LogSystem) -> Floats:
    """log x by plain solves, each of which settles the largest of the entries that are still pending."""
    log_x = np.full(len(system.log_b), -np.inf)
    pending = np.ones(len(log_x), bool)
    for _ in range(_MOST_LAYERS):
        if not pending.any():
            return log_x
        log_b = system.log_right_side(log_x)[pending]
        log_unit = log_b.max()
        x, steps_inside = _solve_pending(system, pending, np.exp(log_b - log_unit))
        settled = x >= SAFE_SHARE * x.max() * steps_inside
        if not settled.any():
            break
        states = np.flatnonzero(pending)[settled]
        log_x[states] = np.log(x[settled]) + log_unit
        pending[states] = False
    raise CannotSolve("the probabilities in this chain span too many orders of magnitude to be solved")


def _solve_pending(system: _LogSystem, pending: Bools, b: Floats) -> tuple[Floats, Floats]:
    """The plain solution on the pending states, and that for a b of ones, which measures the harm of underflow."""
    log_to_settled = system.transitions.log_product(np.where(pending, -np.inf, 0.0))
    leaks = np.exp(np.logaddexp(system.log_leaks, log_to_settled))[pending]
    inner = system.transitions.among(pending)
    transitions = inner.with_values(len(b), np.exp(inner.log_weights))
    solutions = solve(transitions, leaks, np.column_stack([b, np.ones(len(b))]), left=system.left).x
    return solutions[:, 0], solutions[:, 1]
