"""Every linear question about a walk, as one solve that keeps relative accuracy or says that it cannot.

With Q the moves among some states, and `leaks` each one's chance of leaving them, (I - Q) x = b gives hitting
probabilities and times, and its transpose gives expected visits. The diagonal of Q is never read: 1 - Q(i, i) is
summed from the rest of the row, so a chance of 1e-18 is not lost beside 1.

A dense matrix is eliminated. A sparse one is reduced while that is cheap, and a small remainder is eliminated. A
large one is iterated on, and if no bound can be proved, reduced further as far as memory allows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import CannotSolve
from sepset.engines.walk.dense import solve_dense
from sepset.engines.walk.iteration import iterate
from sepset.engines.walk.reduction import Round, System, cheapest, eliminate, without_diagonal

ACCURACY = 1e-6  # the largest relative error of an iterated solve
_SMALL = 2500  # states that are eliminated as a dense matrix at once,
_LARGE = 12_000  # and when iteration has failed
_MOST_ENTRIES = 20_000_000
_MOST_WORK = 600_000_000  # entries, summed over rounds
OUT_OF_RANGE = "the chain is held in some states for over 1e280 steps, which is past the range of double precision"


def part(matrix: Any, rows: Bools, columns: Bools) -> Any:
    """A copy of some rows and columns of a dense or sparse matrix."""
    return matrix[rows][:, columns] if sparse.issparse(matrix) else matrix.compress(rows, 0).compress(columns, 1)


def solve_within(matrix: Any, inside: Bools, b: Floats, left: bool = False) -> Floats:
    """(I - Q)^-1 b, or b (I - Q)^-1 if `left`, for Q the part of a stochastic matrix that is `inside`."""
    return solve(part(matrix, inside, inside), (matrix @ (~inside).astype(float))[inside], b, left)[0]


def solve(moves: Any, leaks: Floats, b: Floats, left: bool = False) -> tuple[Floats, float]:
    """x for b >= 0, (n,) or (n, any), and its relative error. A dense `moves` is overwritten."""
    columns = b[:, None] if b.ndim == 1 else b
    with np.errstate(all="ignore"):
        if sparse.issparse(moves):
            x, error = _solve_sparse(System(without_diagonal(moves), leaks, columns), left)
        else:
            x, error = solve_dense(moves, leaks, columns, left), _rounding(len(b))
    if not np.isfinite(x).all():
        raise CannotSolve(OUT_OF_RANGE)
    return x.reshape(b.shape), error


def _rounding(eliminations: int) -> float:
    return (4 * eliminations + 16) * 2.0**-53


def _reduce(system: System, left: bool, rounds: list[Round], most_entries: float, least_share: float) -> System:
    """Run rounds while each takes out `least_share` of the states, and the matrix keeps to `most_entries`."""
    work = 0
    while len(system.leaks) > _SMALL and work < _MOST_WORK and np.isfinite(system.leaks).all():
        taken, added = cheapest(system.moves)
        if taken.mean() < least_share or added > 6 * most_entries:  # Many of the added entries coincide.
            break
        reduced, done = eliminate(system, taken, left)
        if reduced.moves.nnz > most_entries:
            break
        system, work = reduced, work + reduced.moves.nnz
        rounds.append(done)
    return system


def _solve_sparse(system: System, left: bool) -> tuple[Floats, float]:
    rounds: list[Round] = []
    system, x, error = _reduce(system, left, rounds, 1.25 * system.moves.nnz, 0.01), None, np.inf
    if not (np.isfinite(system.leaks).all() and np.isfinite(system.b).all()):
        raise CannotSolve(OUT_OF_RANGE)
    if len(system.leaks) > _SMALL and (len(system.leaks) > _LARGE or system.b.shape[1] < 50):
        x, error = _iterated(system, left)
    if x is None:
        system = _reduce(system, left, rounds, _MOST_ENTRIES, 0.001)
        if len(system.leaks) > _LARGE:
            raise CannotSolve(
                f"this chain is too tangled to eliminate, and iteration could not prove an accuracy of {ACCURACY:g}; "
                "it may have parts that are joined only by very rare moves"
            )
        x, error = solve_dense(system.moves.toarray(), system.leaks, system.b, left), _rounding(len(system.leaks))
    for done in reversed(rounds):
        x = done.expand(x)
    return x, error + _rounding(8 * len(rounds))


def _iterated(system: System, left: bool) -> tuple[Floats | None, float]:
    moves, diagonal = system.moves.T.tocsr() if left else system.moves, system.leaks + system.moves.sum(axis=1)
    x, worst = np.empty(system.b.shape), 0.0
    for column, b in enumerate(system.b.T):
        x[:, column], error = iterate(moves, diagonal, b)
        if not error <= ACCURACY:
            return None, np.inf
        worst = max(worst, error)
    return x, worst


def stationary_law(matrix: Any) -> Floats:
    """The law of an irreducible chain: the expected visits to each state between two visits to a root.

    A root that is itself too rare overflows, so the next is the state most visited over a long horizon.
    """
    size = matrix.shape[0]
    guess = np.ones(size)
    for _ in range(30 if sparse.issparse(matrix) else 1):
        guess = (guess + guess @ matrix) / 2
    for horizon in (1e5, 1e100):
        try:
            return _law_from_root(matrix, int(guess.argmax()))
        except CannotSolve as error:
            if horizon > 1e5 and str(error) != OUT_OF_RANGE:
                raise
            guess = solve(matrix.copy(), np.full(size, 1 / horizon), np.ones(size), left=True)[0]
    return _law_from_root(matrix, int(guess.argmax()))


def _law_from_root(matrix: Any, root: int) -> Floats:
    others = np.arange(matrix.shape[0]) != root
    visits = np.ones(len(others))
    visits[others] = solve_within(matrix, others, ((~others).astype(float) @ matrix)[others], left=True)
    law = visits / visits.max()
    # Past a stretch that underflowed there could be a trap that holds real mass. None does if the way back is short.
    if min(law.min(), visits.min()) < 1e-260 and solve_within(matrix, others, np.ones(len(law) - 1)).max() > 1e200:
        raise CannotSolve(OUT_OF_RANGE)
    return np.asarray(law / law.sum())
