"""The passes over a long sequence of symbols that number them and count them. Each reads integers of any width."""

import math

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.threads import parallel_map

_STEPS_PER_TASK = 1 << 20  # that a thread takes at a time
_MOST_CELLS_PER_TASK = 1 << 17  # of a table that each task has a copy of
_MOST_COPIED_CELLS = 1024  # A table this small is kept four times, so that a count need not wait for the one before.
_KEPT_LOGARITHMS = 64  # of the least counts, which are most of those in a large table
_FIRST_SLOTS = 1 << 10
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # times 2^64, a multiplier that mixes bits well


def _tasks(values: Array) -> list[slice]:
    return [slice(start, start + _STEPS_PER_TASK) for start in range(0, len(values), _STEPS_PER_TASK)]


def extremes(values: Array) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    found = parallel_map(lambda part: _extremes(values[part]), _tasks(values))
    return int(min(least for least, _ in found)), int(max(greatest for _, greatest in found))


def presence(values: Array, least: int, span: int) -> Bools:
    """(span,): which of the integers from `least` up occur."""
    present = np.zeros(span, bool)
    _mark(values, least, present)
    return present


def recoded(values: Array, least: int, codes: Array) -> Array:
    """codes[values - least]."""
    result = np.empty(len(values), codes.dtype)
    parallel_map(lambda part: _look_up(values[part], least, codes, result[part]), _tasks(values))
    return result


def count_pairs(codes: Array, base: int) -> Array:
    """(base^2,): how often each code from -1 up is followed by each, at (first + 1) base + (second + 1)."""
    cells = base * base
    copies = 4 if cells <= _MOST_COPIED_CELLS < len(codes) else 1

    def count(part: slice) -> Array:
        tables = np.zeros((copies, cells), np.int32 if len(codes) < 2**31 else np.int64)
        _count_pairs(codes[part.start : part.stop + 1], base, tables)
        return np.asarray(tables.sum(axis=0) if copies > 1 else tables[0])

    if len(codes) <= _STEPS_PER_TASK or cells > _MOST_CELLS_PER_TASK:
        return count(slice(0, len(codes)))
    return np.asarray(np.sum(parallel_map(count, _tasks(codes)), axis=0))


def shares_of_rows(counts: Ints, smoothing: float) -> tuple[Floats, float]:
    """Each count plus the smoothing as a share of its row's total, and the sum of count x log share."""
    shares = np.empty(counts.shape)
    return shares, _shares_of_rows(counts, smoothing, np.empty(min(counts.size, _KEPT_LOGARITHMS)), shares)


def window_keys(codes: Array, offsets: Ints, base: int, length: int) -> Ints:
    """For each step, the last `length` codes as one number, whose digits are the codes plus 1.

    What comes before the start of the step's sequence has the digit 0.
    """
    keys = np.empty(len(codes), np.int64)
    _window_keys(codes, offsets, base, length, base ** (length - 1), keys)
    return keys


def group_rows(words: Array) -> tuple[Ints, Array]:
    """The first row of each kind in a matrix of integers, and the kind of each row, by a hash table."""
    kinds = np.empty(len(words), np.int32 if len(words) < 2**31 else np.int64)
    firsts = np.zeros(0, np.int64)
    n_done = 0
    n_slots = _FIRST_SLOTS
    while n_done < len(words):
        n_kinds = len(firsts)
        firsts = np.append(firsts, np.empty(n_slots // 4 - n_kinds, np.int64))
        n_done, n_kinds = _group(words, np.full(n_slots, -1, kinds.dtype), firsts, n_kinds, n_done, kinds)
        firsts = firsts[:n_kinds]
        n_slots *= 4
    return firsts, kinds


# The kernels index with unsigned integers, for which Numba leaves out its test for a negative index.


@interpretable(steps=len)
@kernel
def _extremes(values: Array) -> tuple[int, int]:
    least = values[0]
    greatest = values[0]
    for t in range(len(values)):
        least = min(least, values[t])
        greatest = max(greatest, values[t])
    return least, greatest


@interpretable(steps=lambda values, *_: len(values))
@kernel
def _mark(values: Array, least: int, present: Bools) -> None:
    """It stops once all have been seen."""
    n_absent = len(present)
    for t in range(len(values)):
        place = np.uint64(np.int64(values[t]) - least)
        if not present[place]:
            present[place] = True
            n_absent -= 1
            if not n_absent:
                return


@interpretable(steps=lambda values, *_: len(values))
@kernel
def _look_up(values: Array, least: int, codes: Array, result: Array) -> None:
    for t in range(len(values)):
        result[t] = codes[np.uint64(np.int64(values[t]) - least)]


@interpretable(steps=lambda codes, *_: 2 * len(codes))
@kernel
def _count_pairs(codes: Array, base: int, tables: Array) -> None:
    """The steps take turns among the tables, whose number is a power of 2."""
    last_table = len(tables) - 1
    seconds = codes[1:]
    for t in range(len(seconds)):
        cell = (np.int64(codes[t]) + 1) * base + np.int64(seconds[t]) + 1
        tables[np.uint64(t & last_table), np.uint64(cell)] += 1


@interpretable(steps=lambda codes, *_: 2 * len(codes))
@kernel
def _window_keys(codes: Array, offsets: Ints, base: int, length: int, oldest_unit: int, keys: Ints) -> None:
    for sequence in range(len(offsets) - 1):
        key = np.int64(0)
        for t in range(offsets[sequence], offsets[sequence + 1]):
            if t - length >= offsets[sequence]:
                key -= (np.int64(codes[np.uint64(t - length)]) + 1) * oldest_unit
            key = key * base + (np.int64(codes[np.uint64(t)]) + 1)
            keys[np.uint64(t)] = key


@interpretable(steps=lambda counts, *_: 3 * counts.size)
@kernel
def _shares_of_rows(counts: Ints, smoothing: float, logarithms: Floats, shares: Floats) -> float:
    """`logarithms` is scratch space."""
    logarithms[0] = 0.0  # It is multiplied by its count.
    for count in range(1, len(logarithms)):
        logarithms[count] = math.log(count + smoothing)
    size = len(counts)
    log_likelihood = 0.0
    for i in range(size):
        departures = 0
        for j in range(size):
            departures += counts[i, j]
        total = departures + size * smoothing
        for j in range(size):
            shares[i, j] = (counts[i, j] + smoothing) / total
        log_total = math.log(total)
        of_row = 0.0
        for j in range(size):
            count = counts[i, j]
            if count < len(logarithms):
                of_row += count * (logarithms[np.uint64(count)] - log_total)
            else:
                of_row += count * math.log(shares[i, j])
        log_likelihood += of_row
    return log_likelihood


@kernel
def _group(words: Array, slots: Array, firsts: Ints, n_kinds: int, n_done: int, kinds: Array) -> tuple[int, int]:
    """Go on from row `n_done` with a new table, until `firsts` is full. Returns the rows done, and the kinds found."""
    for kind in range(n_kinds):
        slots[_slot_of(words, firsts[kind], slots, firsts)] = kind
    for row in range(n_done, len(words)):
        slot = _slot_of(words, row, slots, firsts)
        if slots[slot] < 0:
            if n_kinds == len(firsts):
                return row, n_kinds
            slots[slot] = n_kinds
            firsts[n_kinds] = row
            n_kinds += 1
        kinds[row] = slots[slot]
    return len(words), n_kinds


@inline
def _slot_of(words: Array, row: int, slots: Array, firsts: Ints) -> np.uint64:
    """The slot that holds a row's kind, or else the empty one where it belongs."""
    last_slot = np.uint64(len(slots) - 1)
    own = words[np.uint64(row)]
    mixed = np.uint64(0)
    for k in range(len(own)):
        mixed = (mixed + np.uint64(own[k])) * np.uint64(_GOLDEN_RATIO)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(_GOLDEN_RATIO)
    slot = (mixed >> np.uint64(32)) & last_slot
    while slots[slot] >= 0:
        other = words[np.uint64(firsts[np.uint64(slots[slot])])]
        differs = False
        for k in range(len(own)):
            differs |= own[k] != other[k]
        if not differs:
            break
        slot = (slot + np.uint64(1)) & last_slot
    return slot
