"""Viterbi's algorithm over stays: `forward.py` in logs, with maxima for sums.

log P would grow without end, and swamp the differences between the entries. So once it is large, or -inf, it is added
to the entries in the window and starts again from 0. Each step and state keeps two back pointers: the age of the best
stay that stops there, and the state before the best stay that begins at the next step.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, lane_max, load, load_run, maximum, spread, store_run, where
from sepset.engines.trellis.semi_markov.forward import LEVELLED, PEAKS, step_peaks
from sepset.engines.trellis.semi_markov.tables import (
    CENSORED,
    ENDED,
    LANE_NUMBERS,
    aligned_copy,
    in_whole_rows,
    oldest_ages,
    reachable_tails,
)
from sepset.engines.trellis.semi_markov.workspace import Workspace, interpreted_steps
from sepset.engines.trellis.stays import LogDurations

_LARGE = 4096.0  # A log P up to this costs an entry under 1e-12.

# What a step hands to the next, in the first of `Workspace.records`.
_LOG_PRODUCT = 0
_TAIL = 1
_TAIL_AGE = 2

# The rows of `Workspace.vectors`.
_STOPPED = 0
_ENTERING = 1
_SOURCES = 2

# The back pointers.
_AGE = 0
_SOURCE = 1


class LogTables(NamedTuple):
    """log d for each way of stopping and each state.

    A stay of age 1 is taken by itself, and the older ones from the state's *window*: the steps just before, one row of
    lanes after another, going back. So row r holds the ages (r + 1) LANES + 1 down to r LANES + 2.
    """

    by_age: Floats  # (2, K, M)
    windows: Floats  # (2, K, rows, LANES)
    tails: Floats  # (K,)
    oldest: Ints  # (K,)


def tables_in_logs(durations: LogDurations) -> LogTables:
    """The tables for `viterbi`."""
    states, longest = durations.table.shape
    by_age = np.array([durations.exactly, durations.survival])
    width = in_whole_rows(longest - 1)
    padded = np.full((2, states, width), -np.inf)
    padded[:, :, : longest - 1] = by_age[:, :, 1:]
    windows = padded.reshape(2, states, width // LANES, LANES)[..., ::-1]
    return LogTables(by_age, aligned_copy(windows), reachable_tails(durations), oldest_ages(durations))


@inline
def _rows_up_to(age: int) -> int:
    return (age + LANES - 2) // LANES


@interpretable(steps=lambda start, matrix, tables, offsets, steps, work, *_: interpreted_steps(steps, work) / 2)
@kernel
def viterbi(
    start: Floats,
    matrix: Floats,
    tables: LogTables,
    offsets: Ints,
    steps: int,
    work: Workspace,
    totals: Floats,
    pointers: Array,
) -> None:
    """Fill a stretch's `pointers`, (steps, K, 2), and add to the `totals` of its sequences.

    The source at a sequence's last step is its best last state. `tables` and `matrix` hold logs.
    """
    scores = work.scores[0]
    entries = work.entries[0]
    carried = work.records[0]
    vectors = work.vectors
    states = len(start)
    longest = tables.by_age.shape[2]
    history = entries.shape[1] - len(work.peaks)
    for row in range((steps + LANES - 1) // LANES):
        store_run(step_peaks(scores, row), work.peaks, row * LANES)

    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first >= 0:
            for k in range(states):
                vectors[_ENTERING, k] = start[k]
                carried[k, _LOG_PRODUCT] = 0.0
                carried[k, _TAIL] = -math.inf
                store_run(-math.inf, entries, k, history + first - LANES)
        peak_sum = 0.0
        for t in range(max(first, 0), min(stop, steps)):
            way = CENSORED if t == stop - 1 else ENDED
            column = history + t
            peak_sum += work.peaks[t]
            for k in range(states):
                oldest = min(t - first + 1, tables.oldest[k])
                entry = vectors[_ENTERING, k] - carried[k, _LOG_PRODUCT]
                log_product = carried[k, _LOG_PRODUCT] + (scores[t // LANES, k, t % LANES] - work.peaks[t])
                if t - first >= longest and tables.tails[k] > -math.inf:
                    _lengthen_tail(carried, k, entries[k, column - longest], longest, tables.tails[k])
                if log_product < -_LARGE:
                    for row in range(_rows_up_to(oldest)):
                        place = column - (row + 1) * LANES
                        store_run(load_run(entries, k, place) + log_product, entries, k, place)
                    entry += log_product
                    carried[k, _TAIL] += log_product
                    log_product = 0.0
                entries[k, column] = entry
                carried[k, _LOG_PRODUCT] = log_product

                best, age = _best_in_window(tables.windows, way, k, entries, column, oldest)
                youngest = entry + tables.by_age[way, k, 0]
                age = age if best > youngest else 1.0
                best = max(best, youngest)
                in_tail = carried[k, _TAIL] + tables.by_age[way, k, longest - 1]
                age = carried[k, _TAIL_AGE] if in_tail > best else age
                vectors[_STOPPED, k] = max(best, in_tail) + log_product
                pointers[t, k, _AGE] = int(age)

            if way == CENSORED:
                last = 0
                for k in range(states):
                    if vectors[_STOPPED, k] > vectors[_STOPPED, last]:
                        last = k
                pointers[t, 0, _SOURCE] = last
                totals[sequence, LEVELLED] = vectors[_STOPPED, last]
            else:
                _change_state(matrix, vectors)
                for k in range(states):
                    pointers[t, k, _SOURCE] = int(vectors[_SOURCES, k])
        totals[sequence, PEAKS] += peak_sum


@inline
def _lengthen_tail(carried: Floats, k: int, arriving: float, longest: int, log_rate: float) -> None:
    """Keep the better of the stay that was in the tail and the one that had the age M."""
    age = carried[k, _TAIL_AGE] if carried[k, _TAIL] > arriving else longest
    carried[k, _TAIL] = max(carried[k, _TAIL], arriving) + log_rate
    carried[k, _TAIL_AGE] = age + 1.0


@inline
def _best_in_window(
    windows: Floats, way: int, k: int, entries: Floats, column: int, oldest: int
) -> tuple[float, float]:
    """The largest log X d over the ages from 2 up, and its age. The entries before a sequence's first are -inf."""
    best = spread(-math.inf)
    best_ages = spread(1.0)
    ages = (LANES + 1) - load(LANE_NUMBERS)
    for row in range(_rows_up_to(oldest)):
        candidates = load_run(entries, k, column - (row + 1) * LANES) + load(windows, way, k, row)
        best_ages = where(candidates > best, ages, best_ages)
        best = maximum(candidates, best)
        ages += LANES
    largest = lane_max(best)
    return largest, lane_max(where(best == largest, best_ages, 1.0))


@inline
def _change_state(matrix: Floats, vectors: Floats) -> None:
    """The best way into each state, and its source. Among equally good ones the lowest wins."""
    states = len(matrix)
    for first in range(0, states, LANES):
        best = spread(-math.inf)
        sources = spread(0.0)
        for i in range(states):
            candidates = load_run(matrix, i, first) + vectors[_STOPPED, i]
            sources = where(candidates > best, i, sources)
            best = maximum(candidates, best)
        store_run(best, vectors, _ENTERING, first)
        store_run(sources, vectors, _SOURCES, first)


@interpretable(steps=lambda offsets, pointers, path: len(pointers))
@kernel
def backtrace(offsets: Ints, pointers: Array, path: Ints) -> None:
    """Fill `path` for some whole sequences."""
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        state = 0
        while stop > first:
            state = pointers[stop - 1, state, _SOURCE]
            begin = stop - pointers[stop - 1, state, _AGE]
            for t in range(begin, stop):
                path[t] = state
            stop = begin
