"""Drawing paths from a stochastic matrix in compressed rows, by inverting each row's distribution function.

For a long sample the unit interval is cut into equal cells, and a guide table says for each state and cell what comes
next. Most cells lie within one entry's share, so that a step is one lookup. The rest say where a search should start.

Two paths that take the same random numbers stay together once they meet. So threads draw the pieces of a long sample
from a guessed state, and each piece is then drawn again from its true state, until it meets the guess. The result is
what one thread would draw.

H.-C. Chen and Y. Asau, "On generating random variates from an empirical distribution", AIIE Transactions 6(2), 1974,
163-166.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.threads import parallel_map, thread_count

_CELLS_PER_ENTRY = 64  # at most. Then about one step in so many needs a search.
_LEAST_CELLS = 4096  # They fit the nearest cache, and fewer steps than this need no table.
_MOST_CELLS = 2**30  # so that their numbers fit 32 bits
_STEPS_PER_CELL = 4  # at least, so that the table pays for its making
_CELLS_IN_CACHE = 130_000  # A table is larger only if the matrix is.
_STEPS_PER_BLOCK = 16_384  # whose random numbers are drawn at a time, so that they stay in cache
_STEPS_PER_PIECE = 10 * _STEPS_PER_BLOCK  # that a thread takes at a time
_STICKY_SHARE = 0.88  # of steps that stay. The processor then gains by guessing that each does, and running ahead.
_STEPS_TO_MEET = 512  # after which two paths are compared


class _Walk(NamedTuple):
    """What the kernel needs to draw any part of a sample."""

    starts: Ints
    targets: Ints
    cumulative: Floats
    bits: int  # the base 2 logarithm of the guide's cells for each state; 0 if there is no guide
    guide: Array
    is_sticky: bool  # whether most steps stay in their state
    first_states: Ints  # of each path
    offsets: Ints  # (paths + 1,): where each starts in `paths`
    paths: Ints


class PathSampler:
    """Row i has its `targets` and their positive `weights` at `starts[i]:starts[i + 1]`."""

    def __init__(self, starts: Ints, targets: Ints, weights: Floats) -> None:
        self._starts = starts
        self._targets = targets
        self._cumulative = weights.copy()
        _accumulate_rows(starts, self._cumulative)

    def sample(self, initial: Floats, lengths: Ints, rng: np.random.Generator) -> Ints:
        """Paths of the given positive lengths, end to end, each of which starts from the distribution `initial`."""
        first_states = np.empty(len(lengths), np.int64)
        offsets = np.empty(len(lengths) + 1, np.int64)
        steps = _open_paths(np.array(initial, np.float64), lengths, rng.random(len(lengths)), first_states, offsets)

        bits = self._guide_bits(steps)
        guide = np.empty((len(self._starts) - 1) << bits if bits else 0, np.int32)
        rows = (self._starts, self._targets, self._cumulative)
        is_sticky = bits > 0 and _fill_guide(*rows, bits, guide) > _STICKY_SHARE * len(guide)
        paths = np.empty(steps, np.int64)
        walk = _Walk(*rows, bits, guide, is_sticky, first_states, offsets, paths)
        if steps >= 2 * _STEPS_PER_PIECE and thread_count() > 1 and isinstance(rng.bit_generator, np.random.PCG64):
            _draw_in_pieces(walk, rng.bit_generator)
        else:
            _draw(walk, 0, steps, 0, rng)
        return paths

    def _guide_bits(self, steps: int) -> int:
        """The base 2 logarithm of the cells for each state; 0 for no table."""
        if steps < _LEAST_CELLS:
            return 0
        n_entries = len(self._targets)
        useful = max(_CELLS_PER_ENTRY * n_entries, _LEAST_CELLS)
        affordable = min(steps // _STEPS_PER_CELL, max(_CELLS_IN_CACHE, 2 * n_entries), _MOST_CELLS)
        cells = min(useful, affordable)
        return max((cells // (len(self._starts) - 1)).bit_length() - 1, 0)


def sample_paths(
    initial: Floats, starts: Ints, targets: Ints, weights: Floats, lengths: Ints, rng: np.random.Generator
) -> Ints:
    """`PathSampler.sample`, for a matrix that is sampled once."""
    return PathSampler(starts, targets, weights).sample(initial, lengths, rng)


def _draw(walk: _Walk, first: int, stop: int, state: int, rng: np.random.Generator) -> None:
    """Fill in some steps, which follow `state` unless a path opens there."""
    for start in range(first, stop, _STEPS_PER_BLOCK):
        state = _continue_paths(walk, start, state, rng.random(min(_STEPS_PER_BLOCK, stop - start)))


def _draw_in_pieces(walk: _Walk, source: np.random.PCG64) -> None:
    """Fill in all the steps, on several threads. Each step takes one number from the source."""
    paths = walk.paths
    saved = source.state

    def generator_at(step: int) -> np.random.Generator:
        copy = np.random.PCG64(0)
        copy.state = saved
        return np.random.Generator(copy.advance(step))

    def stop_of(first: int) -> int:
        return min(first + _STEPS_PER_PIECE, len(paths))

    guess = int(walk.first_states[0])
    firsts = range(0, len(paths), _STEPS_PER_PIECE)
    parallel_map(lambda first: _draw(walk, first, stop_of(first), guess, generator_at(first)), firsts)
    for first in firsts[1:]:
        rng = generator_at(first)
        start = first
        has_met = False
        while start < stop_of(first) and not has_met:
            stop = min(start + max(start - first, _STEPS_TO_MEET), stop_of(first))
            guessed = paths[stop - 1]
            _draw(walk, start, stop, int(paths[start - 1]), rng)
            has_met = paths[stop - 1] == guessed
            start = stop
    source.advance(len(paths))


@interpretable(steps=lambda initial, lengths, *_: 2 * len(initial) + 10 * len(lengths))
@kernel
def _open_paths(initial: Floats, lengths: Ints, uniforms: Floats, first_states: Ints, offsets: Ints) -> int:
    """Draw each path's first state and find where it starts, and return the steps in all. `initial` is overwritten."""
    for state in range(1, len(initial)):
        initial[state] += initial[state - 1]
    total = initial[-1]
    for state in range(len(initial)):
        initial[state] /= total
    offsets[0] = 0
    for path in range(len(lengths)):
        first_states[path] = _search(initial, 0, len(initial), uniforms[path], 0)
        offsets[path + 1] = offsets[path] + lengths[path]
    return int(offsets[-1])


@interpretable(steps=lambda starts, weights: len(weights))
@kernel
def _accumulate_rows(starts: Ints, weights: Floats) -> None:
    """Replace each row's weights by their running sums. The last takes what rounding leaves, as it is put past 1."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row] + 1, starts[row + 1]):
            weights[entry] += weights[entry - 1]
        weights[starts[row + 1] - 1] = np.inf


@interpretable(steps=lambda *arguments: 2 * len(arguments[-1]))
@kernel
def _fill_guide(starts: Ints, targets: Ints, cumulative: Floats, bits: int, guide: Array) -> int:
    """For each cell, where its one next state's cells start; or else -1 less its first entry's place in the row.

    Returns the number of cells that stay in their state.
    """
    n_staying = 0
    cell_width = 1 / (1 << bits)
    for state in range(len(starts) - 1):
        entry = starts[state]
        for cell in range(1 << bits):
            while cumulative[entry] <= cell * cell_width:
                entry += 1
            is_settled = cumulative[entry] >= (cell + 1) * cell_width
            guide[(state << bits) + cell] = targets[entry] << bits if is_settled else starts[state] - entry - 1
            n_staying += int(is_settled and targets[entry] == state)
    return n_staying


@interpretable(steps=lambda walk, first, state, uniforms: 4 * len(uniforms))
@kernel
def _continue_paths(walk: _Walk, first: int, state: int, uniforms: Floats) -> int:
    """Fill in a step for each uniform number, from step `first` on, which follows `state`. Returns the last."""
    starts, targets, cumulative, bits, guide, is_sticky, first_states, offsets, paths = walk
    sequence = _search(offsets, 1, len(offsets), first, 0) - 1
    n_cells = float(1 << bits)
    row = state << bits  # where the state's cells start
    t = first
    while t < first + len(uniforms):
        if t == offsets[sequence]:
            paths[t] = first_states[sequence]
            row = first_states[sequence] << bits
            t += 1
        stop = min(offsets[sequence + 1], first + len(uniforms))
        numbers = uniforms[t - first : stop - first]
        path = paths[t:stop]
        step = 0
        while step < len(path):
            if is_sticky:
                while step < len(path) - 1 and guide[np.uint64(row + int(numbers[np.uint64(step)] * n_cells))] == row:
                    path[np.uint64(step)] = row >> bits
                    step += 1
            uniform = numbers[np.uint64(step)]
            next_row = int(guide[np.uint64(row + int(uniform * n_cells))]) if bits else -1
            if next_row < 0:
                low = starts[row >> bits] - next_row - 1
                next_row = targets[_search(cumulative, low, starts[(row >> bits) + 1], uniform, bits)] << bits
            row = next_row
            path[np.uint64(step)] = row >> bits
            step += 1
        t = stop
        sequence += 1
    return row >> bits


@inline
def _search(cumulative: Array, low: int, stop: int, uniform: float, bits: int) -> int:
    """The first entry from `low` on whose running sum is over the uniform number. With a guide, it is likely near."""
    count = stop - low
    if bits:
        reach = 2
        while reach < count and cumulative[low + reach - 1] <= uniform:
            reach *= 4
        count = min(count, reach)
    while count > 1:
        half = count >> 1
        low += half if cumulative[np.uint64(low + half - 1)] <= uniform else 0
        count -= half
    return low
