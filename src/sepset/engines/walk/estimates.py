"""From counts to probabilities, with the log-likelihood of the counts: the sum of count x log probability."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable

_KEPT_LOGARITHMS = 64  # of the least counts, which are most of those in a large table


class RowShares(NamedTuple):
    """Each count plus the smoothing, as a share of its row's total."""

    shares: Floats
    departures: Floats  # (rows,): the sum of each row's counts
    log_likelihood: float


def shares_of_rows(starts: Ints, counts: Ints, stays: Ints, smoothing: float) -> RowShares | None:
    """The shares, for rows that lie end to end in `counts`. None if some row has no count but its `stays`."""
    shares = np.empty(len(counts))
    departures = np.empty(len(stays))
    logarithms = np.empty(min(len(counts), _KEPT_LOGARITHMS) + 1)
    log_likelihood = _shares_of_rows(starts, counts, stays, smoothing, logarithms, shares, departures)
    return None if math.isnan(log_likelihood) else RowShares(shares, departures, log_likelihood)


def initial_distribution(
    openings: Ints, visits: Floats | None, smoothing: float, n_states: int
) -> tuple[Floats | None, float]:
    """The distribution of the first state, if anything tells it, and the log-likelihood of the openings.

    It comes from how often each symbol opens a sequence. With `visits` to each, one imagined sequence also starts where
    the chain spends its time, so that new data may open in any symbol.
    """
    initial = np.zeros(n_states)
    if visits is not None:
        initial[: len(visits)] = visits
    log_likelihood = _add_openings(openings, smoothing, initial)
    if math.isnan(log_likelihood):
        return None, 0.0
    return initial, log_likelihood


@interpretable(steps=lambda starts, counts, *_: 3 * len(counts))
@kernel
def _shares_of_rows(
    starts: Ints, counts: Ints, stays: Ints, smoothing: float, logarithms: Floats, shares: Floats, departures: Floats
) -> float:
    """Fill in the last two, and return the log-likelihood or else NaN. `logarithms` is scratch space."""
    logarithms[0] = 0.0  # It is multiplied by its count.
    for count in range(1, len(logarithms)):
        logarithms[count] = math.log(count + smoothing)
    log_likelihood = 0.0
    for i in range(len(stays)):
        row = counts[starts[i] : starts[i + 1]]
        row_shares = shares[starts[i] : starts[i + 1]]
        row_count = 0
        for j in range(len(row)):
            row_count += row[j]
        if row_count == stays[i]:
            return math.nan
        departures[i] = row_count
        total = row_count + len(row) * smoothing
        for j in range(len(row)):
            row_shares[j] = (row[j] + smoothing) / total

        log_total = math.log(total)
        of_row = 0.0
        for j in range(len(row)):
            if row[j] < len(logarithms):
                of_row += row[j] * (logarithms[np.uint64(row[j])] - log_total)
            else:
                of_row += row[j] * math.log(row_shares[j])
        log_likelihood += of_row
    return log_likelihood


@interpretable(steps=lambda openings, *_: 3 * len(openings))
@kernel
def _add_openings(openings: Ints, smoothing: float, initial: Floats) -> float:
    """Replace the visits in `initial` by the distribution. Returns the log-likelihood; NaN if there is no weight."""
    all_visits = 0.0
    for symbol in range(len(openings)):
        all_visits += initial[symbol]
    total = 0.0
    for symbol in range(len(openings)):
        imagined = initial[symbol] / all_visits if all_visits > 0 else 0.0
        initial[symbol] = openings[symbol] + smoothing + imagined
        total += initial[symbol]
    if total == 0:
        return math.nan
    log_likelihood = 0.0
    for symbol in range(len(openings)):
        initial[symbol] /= total
        if openings[symbol]:
            log_likelihood += openings[symbol] * math.log(initial[symbol])
    return log_likelihood
