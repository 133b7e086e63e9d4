"""P(t) = exp(Q t) for a batch of times, with a small relative error in every entry."""

import math

import numpy as np

from sepset.core import allowance
from sepset.core.arrays import Floats
from sepset.engines.rates.squaring import INTERPRETED_STEPS_PER_TIME, by_squaring
from sepset.engines.rates.tables import by_tables

_MOST_TABLED_STATES = 40  # Past that, BLAS's products are so much quicker that one time is best squared alone,
_STATES_PER_TIME = 12  # unless there is a time for every so many states,
_MOST_STATES_IN_BULK = 200  # up to here.
_FEW_TIMES = 3  # A command squares for so few even in every iteration of a fit, and so need not compile the tables.


def with_diagonal(rates: Floats) -> Floats:
    """A copy of (states, states) rates in which each diagonal entry is minus the rest of its row."""
    generator = np.array(rates, np.float64, order="C")
    diagonal = generator.reshape(-1)[:: len(generator) + 1]
    diagonal[:] = 0.0
    diagonal -= generator.sum(axis=1)
    return generator


def transition_matrices(rates: Floats, times: Floats, out: Floats | None = None) -> Floats:
    """(times, states, states): P(t) for each of a vector of times, which are finite, from 0 up, and in any order.

    The diagonal of `rates` is not read. Rows sum to 1, and an entry is 0 where no path leads. A C-ordered `out` is
    filled and returned, which spares a caller in a loop the cost of fresh memory. If a rate is not finite, all is NaN.
    """
    generator = with_diagonal(rates)
    size = len(generator)
    times = np.array(times, np.float64)
    if out is None:
        out = np.empty((len(times), size, size))
    if out.shape != (len(times), size, size) or not out.flags.c_contiguous:
        raise ValueError("out must be (times, states, states), in C order")
    longest = float(times.max(initial=0.0))
    if not (longest < math.inf and times.min(initial=0.0) >= 0):
        raise ValueError("each time must be finite, and from 0 up")

    if not math.isfinite(generator.trace()):  # An optimiser may try such rates, and must be able to step back.
        out.fill(np.nan)
    elif _is_worth_tables(size, len(times)):
        by_tables(generator, times, longest, out)
    else:
        for matrix, time in zip(out, times.tolist(), strict=True):
            matrix[:] = by_squaring(generator, time)
    return out


def _is_worth_tables(size: int, n_times: int) -> bool:
    if allowance.is_short_lived() and n_times <= _FEW_TIMES:
        return False
    if allowance.spend(INTERPRETED_STEPS_PER_TIME * n_times):
        return False
    return size <= _MOST_TABLED_STATES or size <= min(_STATES_PER_TIME * n_times, _MOST_STATES_IN_BULK)
