"""The elimination of `dense.py` on a sparse matrix, a round at a time.

A round takes out a set S of states with no move between any two, and watches the walk on the rest, R:
W' = W_RR + W_RS D_S^-1 W_SR. That is one sparse product, and has no subtraction.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.walk.dense import SMALLEST_PIVOT


class System(NamedTuple):
    """(D - W) x = b, or its transpose, with D the row sums of W plus the leaks."""

    moves: Any  # W, in compressed rows, with no diagonal
    leaks: Floats
    b: Floats  # (n, any)


class Round(NamedTuple):
    """x on the states taken out is `constant + weights @ x` on the states kept."""

    taken: Bools
    constant: Floats
    weights: Any

    def expand(self, kept: Floats) -> Floats:
        x = np.empty((len(self.taken), kept.shape[1]))
        x[~self.taken], x[self.taken] = kept, self.constant + self.weights @ kept
        return x


def without_diagonal(matrix: Any) -> Any:
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.data[matrix.indices == np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))] = 0
    matrix.eliminate_zeros()
    return matrix


@allocating_kernel
def _independent(starts: Ints, targets: Ints, candidates: Ints) -> Bools:
    taken, entered = np.zeros(len(starts) - 1, np.bool_), np.zeros(len(starts) - 1, np.bool_)
    for state in candidates:
        free = not entered[state]
        for target in targets[starts[state] : starts[state + 1]]:
            free = free and not taken[target]
        if free:
            taken[state] = True
            for target in targets[starts[state] : starts[state + 1]]:
                entered[target] = True
    return taken


def cheapest(moves: Any) -> tuple[Bools, int]:
    """States to take out, and the most entries that this adds."""
    outs, ins = np.diff(moves.indptr).astype(np.int64), np.bincount(moves.indices, minlength=moves.shape[0])
    fill = outs * ins - outs - ins
    candidates = np.flatnonzero(fill <= max(8, 2 * np.quantile(fill, 0.3)))
    by_cost = candidates[np.argsort(fill[candidates], kind="stable")]
    taken = _independent(moves.indptr.astype(np.int64), moves.indices.astype(np.int64), by_cost)
    return taken, int(fill[taken].sum())


def eliminate(system: System, taken: Bools, left: bool) -> tuple[System, Round]:
    moves, leaks, b = system
    kept, rest = ~taken, moves[~taken]
    into, out_of = rest[:, taken], moves[taken][:, kept]
    pivots = leaks[taken] + out_of.sum(axis=1)
    scale = sparse.diags_array(1 / np.where(pivots >= SMALLEST_PIVOT, pivots, np.nan))
    onward, constant = scale @ out_of, scale @ b[taken]
    reduced = System(
        without_diagonal(rest[:, kept] + into @ onward),
        leaks[kept] + into @ (scale @ leaks[taken]),
        b[kept] + (out_of.T if left else into) @ constant,
    )
    return reduced, Round(taken, constant, scale @ into.T if left else onward)
