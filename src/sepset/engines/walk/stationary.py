"""The stationary distribution of an irreducible chain: the pi that sums to 1 and has pi P = pi.

Fix any state as the root. Then pi(j) / pi(root) is the expected number of visits to j between two visits to the root,
which is one solve on the other states (J. R. Norris, Markov Chains, Cambridge University Press, 1997, section 1.7).

Those ratios overflow if the root is too rare, so the root is a state that seems likely. A small dense chain first
tries its last state, as to choose takes longer than to solve.

A large dense chain that forgets its start within a few steps is simply stepped. Let x be the distribution k steps after
the root, and let |x P - x| <= e x in every entry. By the last visit to the root in those k steps, x is at most the sum
of the first k terms of the series for pi / pi(root). The error of x is then at most k e / x(root) of each entry. Rare
transitions either matter to no entry, or keep some entry growing, and then the solve is made after all.
"""

import math

import numpy as np

from sepset.core.arrays import UNIT_ROUNDOFF, Bools, Floats, log_of
from sepset.core.checks import EXACT_SUM
from sepset.core.errors import CannotSolve
from sepset.engines.walk.log_solve import log_solve_within
from sepset.engines.walk.matrices import Matrix, one_row
from sepset.engines.walk.small import stationary_of_block
from sepset.engines.walk.solve import ACCURACY, OUT_OF_RANGE, solve, solve_within
from sepset.engines.walk.stepping import step_blocks

_SPARSE_GUESS_STEPS = 15  # A dense matrix takes one, as each step costs n^2.
_LEAST_STEPPED_STATES = 150
_STATES_PER_STEP = 30  # Elimination costs about as much as a step for every so many states,
_LEAST_STEPS = 15  # and as much as this at the least.
_TRIAL_STEPS = 3  # before the rate at which the steps settle is judged
_SETTLED = 1e-14  # the relative change in an entry that is only rounding
_SHORT_HORIZON = 1e5  # steps
_LONG_HORIZON = 1e100
_SAFE_FLOW = 1e-290  # If pi(i) P(i, j) is over this for every transition, what underflows in a solve cannot matter.
_LOST_PER_STEP = 1e-300  # Otherwise a solve may lose about 1e-310 a step, and this leaves ten digits over that.
_RARE = 1e-10  # With no state so rare, a flow is unsafe only if its transition is out of range.
_NEAR_UNDERFLOW = 1e-260
_LONGEST_SAFE_RETURN = 1e200  # steps. Times `_NEAR_UNDERFLOW`, it is still negligible.


def stationary_distribution(matrix: Matrix) -> Floats:
    """The stationary distribution of an irreducible stochastic matrix, with every entry relatively accurate.

    If a root fails, the next is the state most visited over a longer horizon.
    """
    if isinstance(matrix, np.ndarray) and len(matrix) < _LEAST_STEPPED_STATES:
        stationary = stationary_of_block(matrix, _SAFE_FLOW)
        if stationary is not None:
            return stationary
    root = _likeliest_after_a_few_steps(matrix)
    if isinstance(matrix, np.ndarray) and len(matrix) >= _LEAST_STEPPED_STATES:
        settled = _by_stepping(matrix, root)
        if settled is not None:
            return settled
    try:
        return _from_root(matrix, root)
    except CannotSolve:
        root = _most_visited(matrix, _SHORT_HORIZON)
    try:
        return _from_root(matrix, root)
    except CannotSolve as error:
        if str(error) != OUT_OF_RANGE:
            raise
    return _from_root(matrix, _most_visited(matrix, _LONG_HORIZON))


def _by_stepping(matrix: Floats, root: int) -> Floats | None:
    """Where steps from the root settle; None as soon as it seems that they would cost more than elimination."""
    size = len(matrix)
    most_steps = max(size // _STATES_PER_STEP, _LEAST_STEPS)
    x = matrix[root]
    change = math.inf
    for steps in range(1, most_steps):
        following = x @ matrix
        last_change = change
        change = math.inf
        if x.min() > _NEAR_UNDERFLOW:
            change = float(np.abs(following / x - 1).max())
        if change <= _SETTLED:
            residual = change + size * UNIT_ROUNDOFF + EXACT_SUM  # with its own rounding, and that of the rows' sums
            is_proved = 2 * steps * residual <= ACCURACY * x[root]
            return np.asarray(following / following.sum()) if is_proved else None
        if steps >= _TRIAL_STEPS:
            is_shrinking = change < last_change
            if not is_shrinking or change * (change / last_change) ** (most_steps - steps) > _SETTLED:
                return None
        x = following
    return None


def _likeliest_after_a_few_steps(matrix: Matrix) -> int:
    """The likeliest state in a few steps from the uniform distribution. They are summed, so that no cycle shows."""
    if isinstance(matrix, np.ndarray):
        return int(matrix.sum(axis=0).argmax())
    visits = np.zeros(matrix.shape[0])
    for block in step_blocks(matrix, np.ones(len(visits)), _SPARSE_GUESS_STEPS):
        visits += block.sum(axis=0)
    return int(visits.argmax())


def _most_visited(matrix: Matrix, horizon: float) -> int:
    """The state most visited by a walk that starts anywhere, and is stopped after about `horizon` steps."""
    size = matrix.shape[0]
    visits = solve(matrix.copy(), np.full(size, 1 / horizon), np.ones(size), left=True).x
    return int(visits.argmax())


def _from_root(matrix: Matrix, root: int) -> Floats:
    """The expected visits between two visits to the root, normalised."""
    size = matrix.shape[0]
    others = np.arange(size) != root
    visits = np.ones(size)
    first_step = one_row(matrix, root)[others]
    visits[others] = solve_within(matrix, others, first_step, left=True)
    weights = visits / visits.max()

    # Past a stretch that underflowed there could be a trap that holds real probability. There is none if the way back
    # to the root is short.
    least = weights.min()
    if least < _RARE and least * _rarest_transition(matrix) < _SAFE_FLOW:
        longest_return = solve_within(matrix, others, np.ones(size - 1)).max()
        if least < _NEAR_UNDERFLOW and longest_return > _LONGEST_SAFE_RETURN:
            raise CannotSolve(OUT_OF_RANGE)
        if max(least, _NEAR_UNDERFLOW) < _LOST_PER_STEP * longest_return:
            weights = _weights_by_logs(matrix, others, first_step)
    return np.asarray(weights / weights.sum())


def _rarest_transition(matrix: Matrix) -> float:
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    return float(entries.min(initial=1.0, where=entries > 0))


def _weights_by_logs(matrix: Matrix, others: Bools, first_step: Floats) -> Floats:
    """The same visits, over the greatest of them, by a solve in which nothing underflows."""
    from scipy import sparse

    log_visits = np.zeros(len(others))
    log_visits[others] = log_solve_within(sparse.csr_array(matrix), others, log_of(first_step), left=True)
    return np.asarray(np.exp(log_visits - log_visits.max()))
