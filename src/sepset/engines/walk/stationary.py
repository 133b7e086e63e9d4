"""The stationary distribution of an irreducible chain: the pi that sums to 1 and has pi P = pi.

Fix any state as the root. Then pi(j) / pi(root) is the expected number of visits to j between two visits to the root,
which is one solve on the other states (J. R. Norris, Markov Chains, Cambridge University Press, 1997, section 1.7).

Those ratios overflow if the root is too rare, so the root is a state that seems likely.
"""

import numpy as np
from scipy import sparse

from sepset.core.arrays import Floats
from sepset.core.errors import CannotSolve
from sepset.engines.walk.matrices import Matrix
from sepset.engines.walk.solve import OUT_OF_RANGE, solve, solve_within

_SPARSE_GUESS_STEPS = 30  # A dense matrix takes one, as each step costs n^2.
_SHORT_HORIZON = 1e5  # steps
_LONG_HORIZON = 1e100
_NEAR_UNDERFLOW = 1e-260
_LONGEST_SAFE_RETURN = 1e200  # steps. Times `_NEAR_UNDERFLOW`, it is still negligible.


def stationary_distribution(matrix: Matrix) -> Floats:
    """The stationary distribution of an irreducible stochastic matrix, with every entry relatively accurate.

    If a root fails, the next is the state most visited over a longer horizon.
    """
    try:
        return _from_root(matrix, _likeliest_after_a_few_steps(matrix))
    except CannotSolve:
        root = _most_visited(matrix, _SHORT_HORIZON)
    try:
        return _from_root(matrix, root)
    except CannotSolve as error:
        if str(error) != OUT_OF_RANGE:
            raise
    return _from_root(matrix, _most_visited(matrix, _LONG_HORIZON))


def _likeliest_after_a_few_steps(matrix: Matrix) -> int:
    """The likeliest state after a few steps from the uniform distribution. Half stays put, so that no cycle shows."""
    steps = _SPARSE_GUESS_STEPS if sparse.issparse(matrix) else 1
    weights = np.ones(matrix.shape[0])
    for _ in range(steps):
        weights = (weights + weights @ matrix) / 2
    return int(weights.argmax())


def _most_visited(matrix: Matrix, horizon: float) -> int:
    """The state most visited by a walk that starts anywhere, and is stopped after about `horizon` steps."""
    size = matrix.shape[0]
    visits = solve(matrix.copy(), np.full(size, 1 / horizon), np.ones(size), left=True).x
    return int(visits.argmax())


def _from_root(matrix: Matrix, root: int) -> Floats:
    """The expected visits between two visits to the root, normalised."""
    size = matrix.shape[0]
    others = np.arange(size) != root
    first_step = (~others).astype(float) @ matrix
    visits = np.ones(size)
    visits[others] = solve_within(matrix, others, first_step[others], left=True)
    weights = visits / visits.max()

    # Past a stretch that underflowed there could be a trap that holds real probability. There is none if the way back
    # to the root is short.
    if min(weights.min(), visits.min()) < _NEAR_UNDERFLOW:
        steps_to_root = solve_within(matrix, others, np.ones(size - 1))
        if steps_to_root.max() > _LONGEST_SAFE_RETURN:
            raise CannotSolve(OUT_OF_RANGE)
    return np.asarray(weights / weights.sum())
