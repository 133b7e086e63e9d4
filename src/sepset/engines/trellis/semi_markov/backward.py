"""The way back: each stay that stops hands its posterior to the steps at which it may have begun.

    P(a stay covers s to t) = P(one stops at t) X_s d(t - s + 1) / O_t
    gamma_t                 = the sum of those over s <= t, for the stays that stop at t or later

Y_t stands for P(one stops at t) / O_t. The posterior of beginning at s goes on to the stays that end at s - 1, in
proportion to what each gave to X_s. So there is no beta, all that is summed is a probability, and nothing is
subtracted: a posterior keeps its relative accuracy down to about 1e-290. The usual recursion finds gamma by a
difference, which is lost under 1e-16: Y. Guedon, "Estimating hidden semi-Markov chains from discrete sequences",
Journal of Computational and Graphical Statistics 12(3), 2003.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, lane_sum, load, load_run, spread, store_run, where
from sepset.engines.trellis.semi_markov.blocks import hand_to_earlier, row_of_stays, sum_before
from sepset.engines.trellis.semi_markov.counts import Counts
from sepset.engines.trellis.semi_markov.forward import stopped_weight, total_weight
from sepset.engines.trellis.semi_markov.tables import (
    CENSORED,
    ENDED,
    LANE_NUMBERS,
    StayTables,
    aligned_copy,
    duration_of,
    falling_place,
    in_whole_rows,
    table_width,
)
from sepset.engines.trellis.semi_markov.wide import ZERO, Wide, normalised, plus, share, times, two_to
from sepset.engines.trellis.semi_markov.workspace import (
    ENTERING,
    OPEN_STEPS,
    STOPPING,
    TAIL,
    Workspace,
    column_of,
    entry_at,
    interpreted_steps,
    recorded,
)
from sepset.engines.trellis.sparse.wide import EXPONENTS, MANTISSAS, scale

_NEGLIGIBLE = 1e-300  # A posterior under this is not handed back, as it is near to being subnormal.

# The rows of `Sums.by_state`.
_OLDEST = 0  # and the next: stays of an age past M, by the way they stop
_OVERRUNS = 2
_FIRST = 3
# What a step hands to the one before it. Each is a posterior.
_BEGINNING = 4  # that a stay begins
_IN_TAIL = 5  # of an age past M
_BEFORE_BLOCK = 6  # of an age up to M, for a stay that began before the block

# The rows of `Workspace.vectors`.
_STOPS = 0
_CHANGES = 1


class Sums(NamedTuple):
    """One thread's counts, as the kernel adds them up."""

    by_age: Floats  # (2, K, W): stays by the way they stop, laid out as the falling table
    pairs: Floats  # (K, padded K): transposed
    by_state: Floats  # (7, K)

    @classmethod
    def zeros(cls, states: int, longest: int) -> Self:
        by_age = np.zeros((2, states, table_width(longest)))
        return cls(
            by_age, aligned_copy(np.zeros((states, in_whole_rows(states)))), np.zeros((_BEFORE_BLOCK + 1, states))
        )

    @property
    def first(self) -> Floats:
        """The sum of gamma over first steps."""
        return np.asarray(self.by_state[_FIRST])

    def add(self, other: Self) -> None:
        for total, addend in zip(self, other, strict=True):
            total[...] += addend

    def counts(self, longest: int) -> Counts:
        states = len(self.pairs)
        by_age = self.by_age[:, :, ::-1][:, :, LANES + 1 : LANES + 1 + longest].copy()
        by_age[:, :, -1] += self.by_state[_OLDEST : _OLDEST + 2]
        return Counts(self.pairs[:, :states].T.copy(), by_age[ENDED], by_age[CENSORED], self.by_state[_OVERRUNS])


@interpretable(steps=lambda transposed, tables, offsets, steps, weights, work, *_: 2 * interpreted_steps(steps, work))
@kernel
def backward(
    transposed: Floats,
    tables: StayTables,
    offsets: Ints,
    steps: int,
    weights: Floats,
    work: Workspace,
    sums: Sums,
    xi: Floats,
) -> None:
    """Fill a stretch's weighted gamma, add to `sums`, and unless `xi` is empty, fill it for the pairs out of each step.

    `work.begun` is 0 but for what the stretch after this one left in it. An impossible sequence gets zeros.
    """
    records, gamma, vectors = work.records, work.gamma, work.vectors
    by_state = sums.by_state
    states = records.shape[1]
    history = work.entries.shape[2] - len(work.peaks)
    for sequence in range(len(offsets) - 2, -1, -1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        weight = weights[sequence]
        last = min(stop, steps) - 1
        for t in range(last, max(first, 0) - 1, -1):
            way = CENSORED if t == stop - 1 else ENDED
            if way == CENSORED:
                z = total_weight(records, t + 1)
                for k in range(states):
                    vectors[_STOPS, k] = share(stopped_weight(records, t + 1, k), z)
                    by_state[_IN_TAIL, k] = 0.0
            else:
                _undo_change_of_state(transposed, work, t, weight, sums, xi)

            total = 0.0
            for k in range(states):
                stops = vectors[_STOPS, k]
                ratio = _divided(stops, recorded(records, t + 1, STOPPING, k)) if stops > _NEGLIGIBLE else ZERO
                goes_on = _hand_within_block(tables, way, k, work, t, ratio, weight, sums.by_age)
                goes_on += _hand_before_block(tables, way, k, work, t, t == last, ratio, weight, sums)
                if tables.tails[EXPONENTS, k] > -math.inf:
                    goes_on += _hand_to_tail(tables, way, k, work, t, ratio, weight, by_state)
                by_state[_BEGINNING, k] = work.begun[k, history + t]
                gamma[t, k] = goes_on + stops
                total += goes_on + stops
                if len(xi):
                    xi[t, k, k] = min(goes_on, 1.0)

            # The total is 1 but for rounding, which could take a probability past 1.
            inverse = 1.0 / total if total > 0.0 else 0.0
            for k in range(states):
                gamma[t, k] = weight * (gamma[t, k] * inverse)
                if t == first:
                    by_state[_FIRST, k] += gamma[t, k]


@inline
def _divided(posterior: float, by: Wide) -> Wide:
    """posterior / by, normalised."""
    return normalised(posterior / by[0], 0.0 - by[1])


@inline
def _plain(posterior: Wide) -> float:
    return posterior[0] * two_to(posterior[1])


# Each of the next three hands the posterior of stopping at step t to some of the stays that do, by the step's Y, which
# is `ratio`. It returns the posterior that one of those stays is under way at step t, and goes on.


@inline
def _hand_within_block(
    tables: StayTables, way: int, k: int, work: Workspace, t: int, ratio: Wide, weight: float, by_age: Floats
) -> float:
    """The stays that began in the step's own block."""
    lane = t % LANES
    column = column_of(t, work) - lane
    open_steps = work.records[t + 1, k, OPEN_STEPS]
    is_open = (load(LANE_NUMBERS) <= lane) & (load(LANE_NUMBERS) > lane - open_steps)
    place = falling_place(tables, lane + 1)
    stays = where(is_open, row_of_stays(tables.falling, way, k, place, work.entries, column, ratio), 0.0)
    later = load_run(work.begun, k, column)
    store_run(later + stays, work.begun, k, column)
    store_run(load_run(by_age, way, k, place) + stays * weight, by_age, way, k, place)
    return lane_sum(where(is_open, later, 0.0))


@inline
def _hand_before_block(
    tables: StayTables, way: int, k: int, work: Workspace, t: int, is_last: bool, ratio: Wide, weight: float, sums: Sums
) -> float:
    """The stays that began before the block, and are no older than M. They get it when the block is done."""
    row, lane = t // LANES, t % LANES
    column = column_of(t, work) - lane
    count = min(int(work.records[t + 1, k, OPEN_STEPS]) - lane, tables.oldest[k]) - 1
    ratios = work.block
    if is_last or lane == LANES - 1:
        store_run(1.0, ratios, k, 0)
        store_run(-math.inf, ratios, k, LANES)
        sums.by_state[_BEFORE_BLOCK, k] = sum_before(work.begun, k, column, count)
    if count <= 0:
        return 0.0

    goes_on: float = sums.by_state[_BEFORE_BLOCK, k]
    ratios[k, lane] = ratio[0]
    ratios[k, LANES + lane] = ratio[1]
    if way == CENSORED or lane == 0:
        hand_to_earlier(
            tables, way, k, work.entries, column, count, ratios, weight, work.scaled, work.begun, sums.by_age
        )
    if way == CENSORED:  # It has a table of its own, so it does not wait for the block's other steps.
        ratios[k, LANES + lane] = -math.inf
        sums.by_state[_BEFORE_BLOCK, k] = sum_before(work.begun, k, column, count)
    else:
        earlier = (work.earlier[row, k, lane], work.earlier[row, k, LANES + lane])
        sums.by_state[_BEFORE_BLOCK, k] = goes_on + _plain(times(earlier, ratio))
    return goes_on


@inline
def _hand_to_tail(
    tables: StayTables, way: int, k: int, work: Workspace, t: int, ratio: Wide, weight: float, by_state: Floats
) -> float:
    """The stays of an age past M. Of those that have it at the next step, some have the age M at this one."""
    tail = recorded(work.records, t + 1, TAIL, k)
    in_tail = _plain(times(times(tail, duration_of(tables, way, k, tables.longest)), ratio))
    by_state[_OLDEST + way, k] += weight * in_tail
    goes_on: float = by_state[_IN_TAIL, k]
    if goes_on > _NEGLIGIBLE:
        column = column_of(t, work) - tables.longest + 1
        arriving = entry_at(work.entries, k, column)
        per_weight = _divided(goes_on, plus(arriving, tail))
        arrives = _plain(times(arriving, per_weight))
        work.begun[k, column] += arrives
        if tables.longest > t % LANES + 1:
            by_state[_BEFORE_BLOCK, k] += arrives
        in_tail += _plain(times(tail, per_weight))
    by_state[_IN_TAIL, k] = in_tail
    by_state[_OVERRUNS, k] += weight * in_tail
    return goes_on


@inline
def _undo_change_of_state(transposed: Floats, work: Workspace, t: int, weight: float, sums: Sums, xi: Floats) -> None:
    """From the posterior that a stay begins at step t + 1, write that of one's ending at t."""
    records, vectors = work.records, work.vectors
    states = records.shape[1]
    for first in range(0, states, LANES):
        is_state = load(LANE_NUMBERS) < states - first
        mantissas = where(is_state, load_run(work.stopped, t, MANTISSAS, first), 0.0)
        exponents = where(is_state, load_run(work.stopped, t, EXPONENTS, first), 0.0)
        stops = spread(0.0)
        for j in range(states):
            beginning = sums.by_state[_BEGINNING, j]
            if beginning > _NEGLIGIBLE:
                factor, exponent = _divided(beginning, recorded(records, t + 1, ENTERING, j))
                powers = exponents + load_run(transposed, EXPONENTS, j, first) + exponent
                changes = mantissas * load_run(transposed, MANTISSAS, j, first) * factor * scale(powers)
                stops += changes
                store_run(load_run(sums.pairs, j, first) + changes * weight, sums.pairs, j, first)
                if len(xi):
                    store_run(changes, vectors, _CHANGES, first)
                    for i in range(first, min(first + LANES, states)):
                        xi[t, i, j] = min(vectors[_CHANGES, i], 1.0)
        store_run(stops, vectors, _STOPS, first)
