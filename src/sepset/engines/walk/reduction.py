"""State reduction: the elimination of `dense.py` on a sparse matrix, a round at a time.

A round takes out a set S of states with no transition between any two, and watches the walk on the rest, R:

    W' = W_RR + W_RS D_S^-1 W_SR.

That is one sparse product, and has no subtraction.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.walk.matrices import without_diagonal
from sepset.engines.walk.small import SMALLEST_PIVOT

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A state is a candidate for elimination if its fill is this small, or within twice the given quantile of all fills.
_NEGLIGIBLE_FILL = 8
_FILL_QUANTILE = 0.3


class SparseSystem(NamedTuple):
    """(D - W) x = b, or its transpose if `left`, with D the row sums of W plus the leaks."""

    transitions: "csr_array"  # W, with no diagonal
    leaks: Floats
    b: Floats  # (states, right-hand sides)
    left: bool

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.leaks)


class BackSubstitution(NamedTuple):
    """How to undo a round: x on the eliminated states is `constant + weights @ x` on the kept ones."""

    eliminated: Bools
    constant: Floats
    weights: "csr_array"

    def expand(self, kept_x: Floats) -> Floats:
        """The solution before the round, from the solution after it."""
        x = np.empty((len(self.eliminated), kept_x.shape[1]))
        x[~self.eliminated] = kept_x
        x[self.eliminated] = self.constant + self.weights @ kept_x
        return x


def cheapest_independent_states(transitions: "csr_array") -> tuple[Bools, int]:
    """States with no transition between any two, and the most entries that eliminating them adds (their fill)."""
    out_degrees = np.diff(transitions.indptr).astype(np.int64)
    in_degrees = np.bincount(transitions.indices, minlength=transitions.shape[0])
    # Each way in is joined to each way out, and the state's own entries go.
    fill = out_degrees * in_degrees - out_degrees - in_degrees
    most_fill = max(_NEGLIGIBLE_FILL, 2 * np.quantile(fill, _FILL_QUANTILE))
    candidates = np.flatnonzero(fill <= most_fill)
    by_fill = candidates[np.argsort(fill[candidates], kind="stable")]
    chosen = _greedy_independent_set(transitions.indptr.astype(np.int64), transitions.indices.astype(np.int64), by_fill)
    return chosen, int(fill[chosen].sum())


@allocating_kernel
def _greedy_independent_set(starts: Ints, targets: Ints, candidates: Ints) -> Bools:
    """Choose each candidate in turn, unless it has a transition to or from one that is already chosen."""
    chosen = np.zeros(len(starts) - 1, np.bool_)
    follows_chosen = np.zeros(len(starts) - 1, np.bool_)
    for state in candidates:
        independent = not follows_chosen[state]
        for target in targets[starts[state] : starts[state + 1]]:
            independent = independent and not chosen[target]
        if independent:
            chosen[state] = True
            for target in targets[starts[state] : starts[state + 1]]:
                follows_chosen[target] = True
    return chosen


def eliminate(system: SparseSystem, eliminated: Bools) -> tuple[SparseSystem, BackSubstitution]:
    """One round: the system on the other states, and the way back. A pivot that is too small leaves NaN."""
    from scipy import sparse

    kept = ~eliminated
    kept_rows = system.transitions[kept]
    entering = kept_rows[:, eliminated]  # W_RS
    leaving = system.transitions[eliminated][:, kept]  # W_SR

    pivots = system.leaks[eliminated] + leaving.sum(axis=1)
    inverse_pivots = sparse.diags_array(1 / np.where(pivots >= SMALLEST_PIVOT, pivots, np.nan))
    onward = inverse_pivots @ leaving
    constant = inverse_pivots @ system.b[eliminated]

    transitions = without_diagonal(kept_rows[:, kept] + entering @ onward)
    leaks = system.leaks[kept] + entering @ (inverse_pivots @ system.leaks[eliminated])
    if system.left:
        b = system.b[kept] + leaving.T @ constant
        weights = inverse_pivots @ entering.T
    else:
        b = system.b[kept] + entering @ constant
        weights = onward
    return SparseSystem(transitions, leaks, b, system.left), BackSubstitution(eliminated, constant, weights)
