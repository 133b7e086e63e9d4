"""Every linear question about a walk, as one solve that keeps relative accuracy or says that it cannot.

Let Q hold the transitions among some states, and let a state's leak be its probability of leaving them. Then

    (I - Q) x = b

gives hitting probabilities and times, and x (I - Q) = b, the solve on the `left`, gives expected visits. The diagonal
of Q is never read: 1 - Q(i, i) is summed from the rest of the row, so a probability of 1e-18 is not lost beside 1.

A dense matrix is eliminated (`dense.py`), and so is a narrow band (`banded.py`). Any other sparse one is reduced while
that is cheap (`reduction.py`), and a small remainder is eliminated. A large remainder is iterated on (`iteration.py`),
and if no bound on the error can be proved, it is reduced further, as far as memory allows.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import UNIT_ROUNDOFF, Bools, Floats
from sepset.core.errors import CannotSolve
from sepset.engines.walk.banded import solve_if_banded
from sepset.engines.walk.dense import solve_dense, solve_dense_within
from sepset.engines.walk.matrices import Matrix, submatrix, without_diagonal
from sepset.engines.walk.reduction import BackSubstitution, SparseSystem, cheapest_independent_states, eliminate

ACCURACY = 1e-6  # the largest relative error of an iterated solve
OUT_OF_RANGE = "the chain is held in some states for over 1e280 steps, which is past the range of double precision"

_LEAST_REDUCED = 600  # states. Fewer are eliminated sooner than a round of reduction is made.
_DENSE_AT_ONCE = 2500  # the most states that are eliminated as a dense matrix with no iteration tried
_DENSE_AT_MOST = 12_000  # the most that are, when iteration has failed
_MANY_COLUMNS = 50  # of b. Iteration takes them one by one, where elimination shares its work among them.
_MOST_WORK = 600_000_000  # entries of the reduced matrices, summed over the rounds

# Reduction goes on while a round takes out this share of the states, and the matrix stays within this size.
_CHEAP_SHARE = 0.01
_CHEAP_GROWTH = 1.25
_LAST_RESORT_SHARE = 0.001
_LAST_RESORT_ENTRIES = 20_000_000
_FILL_SLACK = 6  # Predicted fill may be this many times the limit, as many of the added entries coincide.


class WalkSolution(NamedTuple):
    """The result of a solve."""

    x: Floats
    relative_error: float  # of any one entry


def solve_within(matrix: Matrix, inside: Bools, b: Floats, *, left: bool = False) -> Floats:
    """(I - Q)^-1 b, or b (I - Q)^-1 if `left`, for Q the part of a stochastic matrix that is `inside`."""
    if not len(b):
        return np.zeros(b.shape)
    if isinstance(matrix, np.ndarray):
        return _in_range(solve_dense_within(matrix, inside, b, left=left))
    x = solve_if_banded(matrix, inside, b, left=left)
    if x is not None and np.isfinite(x).all():
        return x
    leaks = (matrix @ (~inside).astype(float))[inside]
    return solve(submatrix(matrix, inside, inside), leaks, b, left=left).x


def _in_range(x: Floats | None) -> Floats:
    if x is None:
        raise CannotSolve(OUT_OF_RANGE)
    return x


def solve(transitions: Matrix, leaks: Floats, b: Floats, *, left: bool = False) -> WalkSolution:
    """Solve for b >= 0, which is (states,) or (states, right-hand sides). A dense `transitions` is overwritten."""
    columns = b[:, None] if b.ndim == 1 else b
    with np.errstate(all="ignore"):
        if isinstance(transitions, np.ndarray):
            solution = _by_elimination(transitions, leaks, columns, left=left)
        else:
            solution = _solve_sparse(SparseSystem(without_diagonal(transitions), leaks, columns, left))
    if not np.isfinite(solution.x).all():
        raise CannotSolve(OUT_OF_RANGE)
    return WalkSolution(solution.x.reshape(b.shape), solution.relative_error)


def _rounding_error(eliminations: int) -> float:
    """The relative error that rounding leaves after so many eliminations, none of which subtracts."""
    return (4 * eliminations + 16) * UNIT_ROUNDOFF


def _by_elimination(transitions: Floats, leaks: Floats, b: Floats, *, left: bool) -> WalkSolution:
    return WalkSolution(_in_range(solve_dense(transitions, leaks, b, left=left)), _rounding_error(len(leaks)))


def _solve_sparse(system: SparseSystem) -> WalkSolution:
    system, rounds = _reduce(system, _CHEAP_GROWTH * system.transitions.nnz, _CHEAP_SHARE, _LEAST_REDUCED)
    if not (np.isfinite(system.leaks).all() and np.isfinite(system.b).all()):
        raise CannotSolve(OUT_OF_RANGE)

    solution = None
    if _worth_iterating(system):
        solution = _by_iteration(system)
    if solution is None:
        if system.size > _DENSE_AT_ONCE:
            system, further_rounds = _reduce(system, _LAST_RESORT_ENTRIES, _LAST_RESORT_SHARE, _DENSE_AT_ONCE)
            rounds += further_rounds
        if system.size > _DENSE_AT_MOST:
            raise CannotSolve(
                f"this chain is too tangled to eliminate, and iteration could not prove an accuracy of {ACCURACY:g}; "
                "it may have parts that are joined only by very rare transitions"
            )
        solution = _by_elimination(system.transitions.toarray(), system.leaks, system.b, left=system.left)

    x = solution.x
    for substitution in reversed(rounds):
        x = substitution.expand(x)
    # A round is allowed the rounding of eight eliminations.
    return WalkSolution(x, solution.relative_error + _rounding_error(8 * len(rounds)))


def _reduce(
    system: SparseSystem, most_entries: float, least_share: float, least_size: int
) -> tuple[SparseSystem, list[BackSubstitution]]:
    """Run rounds while each takes out `least_share` of the states, and the matrix keeps to `most_entries`."""
    rounds = []
    work = 0
    while system.size > least_size and work < _MOST_WORK and np.isfinite(system.leaks).all():
        eliminated, fill = cheapest_independent_states(system.transitions)
        if eliminated.mean() < least_share or fill > _FILL_SLACK * most_entries:
            break
        reduced, substitution = eliminate(system, eliminated)
        if reduced.transitions.nnz > most_entries:
            break
        system = reduced
        work += reduced.transitions.nnz
        rounds.append(substitution)
    return system, rounds


def _worth_iterating(system: SparseSystem) -> bool:
    if system.size <= _DENSE_AT_ONCE:
        return False
    return system.size > _DENSE_AT_MOST or system.b.shape[1] < _MANY_COLUMNS


def _by_iteration(system: SparseSystem) -> WalkSolution | None:
    """The solution, or None if the accuracy of some column cannot be proved."""
    from sepset.engines.walk.iteration import iterate  # which imports SciPy's solvers

    diagonal = system.leaks + system.transitions.sum(axis=1)
    transitions = system.transitions.T.tocsr() if system.left else system.transitions
    x = np.empty(system.b.shape)
    worst_error = 0.0
    for column, b in enumerate(system.b.T):
        x[:, column], error = iterate(transitions, diagonal, b)
        if not error <= ACCURACY:
            return None
        worst_error = max(worst_error, error)
    return WalkSolution(x, worst_error)
