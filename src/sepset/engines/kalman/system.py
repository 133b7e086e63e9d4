"""A linear-Gaussian system and its data, as arrays. There are N variables in a slice, and the next slice reads K."""

from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints


class System(NamedTuple):
    """The equations of R regimes. A regime is what holds at one step, such as the first.

    variable = intercept + slopes . parents + deviation x standard normal noise. The intercepts are in `Steps`.
    """

    orders: Ints  # (R, N): the variables, parents first
    starts: Ints  # (R, N + 1): where the parents and slopes of each place in that order begin
    parents: Ints  # j for variable j of this slice, and N + i for the i-th carried variable of the slice before
    slopes: Floats
    deviations: Floats  # (R, N), by variable
    carried: Ints  # (K,)


class Steps(NamedTuple):
    """T steps of any number of sequences, end to end."""

    values: Floats  # (T, N), with NaN for what was not seen
    opens: Bools  # (T,): whether the step begins a sequence. Its regime then reads no earlier slice.
    regimes: Ints  # (T,)
    intercepts: Floats  # (any number, N)
    intercept_rows: Ints  # (T,): the row of `intercepts` that holds at each step


class Belief(NamedTuple):
    """The carried variables are `mean + factor[:rank]' z`, for standard normal z. The filter updates it in place."""

    mean: Floats  # (K,)
    factor: Floats  # (K, K), in echelon form
    rank: Ints  # (1,)
    errors: Floats  # (2, K + 1, K): what rounding may have done to each of those two; see `rounding.py`

    @classmethod
    def empty(cls, carried: int) -> Self:
        errors = np.zeros((2, carried + 1, carried))
        return cls(np.zeros(carried), np.zeros((carried, carried)), np.zeros(1, np.int64), errors)

    def copy(self) -> "Belief":
        return Belief(self.mean.copy(), self.factor.copy(), self.rank.copy(), self.errors.copy())


OF_FACTOR = 0  # the indices of `Belief.errors`
OF_MEAN = 1


class Stages(NamedTuple):
    """The stages of a run of steps. Steps at which the covariance has settled share one.

    The columns are the N variables, the K of the old z, the K carried variables of the slice before, and the N
    residuals of the equations. The filter needs only the first group, and the smoother the first two.
    """

    cells: Floats  # each stage's rows but for the innovations, end to end and with no padding
    counts: Ints  # (capacity, 6), by the indices below
    columns: int


INNOVATIONS = 0  # how many rows are innovations
RANK = 1  # how many of the rows after those are the new z
SOURCES = 2  # how many rows there are
OLD_RANK = 3  # how many of the old z there are
FIRST_LANE = 4  # The rows after the new z have only zeros before this column, and those are not kept.
FIRST_CELL = 5  # where the rows start in `cells`


class Track(NamedTuple):
    """What the filter finds at each step. The smoother revises the means and variances in place."""

    means: Floats  # (T, N); or no rows, if only the likelihood is wanted
    variances: Floats  # alike
    log_densities: Floats  # (T,): of the step's readings, given those before
    pulls: Floats  # (T, K): the mean of the old z, given this step's readings. Only the smoother needs it.
    stages: Ints  # (T,): the stage of each step. Only the smoother needs it.


def interpreted_steps(values: Floats, belief: Belief) -> float:
    """The cost of a pass over some steps' values, in the units of `core.allowance`, if no covariance settles."""
    length, variables = values.shape
    return float(40 * length * (variables + len(belief.mean)) ** 2)
