"""The product of features x and weights w, and its transpose.

    score(t, k)        = sum over attributes a of x(t, a) w(a, k)
    d loss / d w(a, k) = sum over steps t of x(t, a) slope(t, k),   where slope = d loss / d score

Only the pairs (a, k) of a `WeightLayout` have a weight. The entries of x are split once, into those whose attribute
has a dense row of weights and those whose weights are listed, so that neither product has to tell them apart.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lines import LINE, add_line, load_line, prefetch_line, store_line, zero_line
from sepset.core.threads import parallel_map
from sepset.engines.linear.layout import MOST_NARROW_ROWS, WeightLayout
from sepset.engines.linear.rows import FeatureRows, stack_rows

_PREFETCH_DISTANCE = 16  # entries; dense rows are read in no order, so each is asked for this far ahead
_STEPS_IN_CACHE = 64  # whose scores stay in the nearest cache between their dense and their listed entries
_STEPS_PER_TASK = 9000  # for one thread at a time


class _SplitRows(NamedTuple):
    """The features of a run of steps."""

    steps: slice
    dense: FeatureRows  # whose columns are dense rows
    listed: FeatureRows  # with an entry for each weight that is listed; its columns are places in the weights
    cells: Array  # for each entry of `listed`, its cell in the flat scores of its `_STEPS_IN_CACHE` steps


class DesignMatrix:
    """Some steps' features, arranged for one layout of weights.

    Scores and slopes have the shape (steps, layout.width), with the spare columns at 0.
    """

    def __init__(self, rows: FeatureRows, layout: WeightLayout, steps: Ints | None = None) -> None:
        """It has these `steps` of the rows, in this order; by default all."""
        chosen = np.arange(rows.step_count) if steps is None else steps
        self._shape = (len(chosen), layout.width)
        first_steps = range(0, len(chosen), _STEPS_PER_TASK)
        self._runs = parallel_map(lambda first_step: _split_run(rows, layout, chosen, first_step), first_steps)

    def entries_at(self, steps: Ints) -> tuple[FeatureRows, FeatureRows]:
        """The entries of some steps, which are in order: those with dense rows, and those that are listed.

        The columns of the first are dense rows, and those of the second are places in the weights.
        """
        dense = []
        listed = []
        for run in self._runs:
            start, stop = np.searchsorted(steps, [run.steps.start, run.steps.stop])
            steps_in_run = steps[start:stop] - run.steps.start
            taken = run.dense.take(steps_in_run)
            dense.append(taken._replace(columns=taken.columns.astype(np.uint32)))
            listed.append(run.listed.take(steps_in_run))
        return stack_rows(dense), stack_rows(listed)

    def scores(self, dense_weights: Floats, weights: Floats, room: Floats | None = None) -> Floats:
        """x w, given the vector of weights and its dense rows. It takes the first rows of `room`, if that is given."""
        scores = np.empty(self._shape) if room is None else room[: self._shape[0]]

        def score_run(run: _SplitRows) -> None:
            _score(run.dense, run.listed, run.cells, dense_weights, weights, scores[run.steps])

        parallel_map(score_run, self._runs)
        return scores

    def add_gradient(self, slopes: Floats, dense_gradient: Floats, gradient: Floats) -> None:
        """Add x' slopes: to `dense_gradient` for the attributes that have dense rows, and else to `gradient`."""
        for run in self._runs:
            _add_gradient(run.dense, run.listed, run.cells, slopes[run.steps], dense_gradient, gradient)


def _split_run(rows: FeatureRows, layout: WeightLayout, steps: Ints, first_step: int) -> _SplitRows:
    stop = first_step + _STEPS_PER_TASK
    dense, listed = _split(rows, steps[first_step:stop], layout.starts, layout.dense_rows)
    # These arrays are most of training's memory, so they have two bytes for an entry where that is enough.
    if layout.dense_shape[0] <= MOST_NARROW_ROWS:
        dense = dense._replace(columns=dense.columns.astype(np.uint16))
    first_cells = np.arange(listed.step_count, dtype=np.uint32) % _STEPS_IN_CACHE * np.uint32(layout.width)
    cells = np.repeat(first_cells, np.diff(listed.starts)) + layout.labels[listed.columns]
    if _STEPS_IN_CACHE * layout.width <= np.iinfo(np.uint16).max:
        cells = cells.astype(np.uint16)
    return _SplitRows(slice(first_step, stop), dense, listed, cells)


@interpretable(steps=lambda rows, chosen, *_: 10 * len(rows.columns) * len(chosen) / max(rows.step_count, 1))
@allocating_kernel
def _split(rows: FeatureRows, chosen: Ints, weight_starts: Ints, dense_rows: Ints) -> tuple[FeatureRows, FeatureRows]:
    """The `dense` and `listed` of a `_SplitRows`. One pass counts their entries, and a second fills them in."""
    steps = len(chosen)
    has_values = len(rows.values) > 0
    dense_count = 0
    listed_count = 0
    for step in chosen:
        for attribute in rows.columns[rows.starts[step] : rows.starts[step + 1]]:
            # These are sums and not an `if`, since the processor cannot predict which attributes are dense.
            dense_count += dense_rows[attribute] >= 0
            listed_count += (dense_rows[attribute] < 0) * (weight_starts[attribute + 1] - weight_starts[attribute])

    dense_values = np.empty(dense_count if has_values else 0)
    listed_values = np.empty(listed_count if has_values else 0)
    dense = FeatureRows(np.zeros(steps + 1, np.int64), np.empty(dense_count, np.uint32), dense_values)
    listed = FeatureRows(np.zeros(steps + 1, np.int64), np.empty(listed_count, np.uint32), listed_values)

    dense_count = 0
    listed_count = 0
    for t, step in enumerate(chosen):
        for entry in range(rows.starts[step], rows.starts[step + 1]):
            attribute = rows.columns[entry]
            if dense_rows[attribute] >= 0:
                dense.columns[dense_count] = dense_rows[attribute]
                if has_values:
                    dense.values[dense_count] = rows.values[entry]
                dense_count += 1
                continue
            for weight in range(weight_starts[attribute], weight_starts[attribute + 1]):
                listed.columns[listed_count] = weight
                if has_values:
                    listed.values[listed_count] = rows.values[entry]
                listed_count += 1
        dense.starts[t + 1] = dense_count
        listed.starts[t + 1] = listed_count
    return dense, listed


@inline
def _entries(rows: FeatureRows, start: int, stop: int) -> range:
    """The entries of some steps. They are unsigned, which spares each use a test for a negative index."""
    return range(np.uint64(rows.starts[start]), np.uint64(rows.starts[stop]))


@inline
def _prefetch_row(dense: FeatureRows, entry: int, matrix: Floats, first: int, second: int, third: int) -> None:
    """Ask the cache for three lines of the row of `matrix` that a later entry will need."""
    later: int = min(int(np.int64(entry)) + _PREFETCH_DISTANCE, len(dense.columns) - 1)
    row = dense.columns[np.uint64(later)]
    prefetch_line(matrix, row, first)
    prefetch_line(matrix, row, second)
    prefetch_line(matrix, row, third)


@allocating_kernel
def _score(
    dense: FeatureRows, listed: FeatureRows, cells: Array, dense_weights: Floats, weights: Floats, scores: Floats
) -> None:
    """Fill `scores` with x w."""
    flat_scores = scores.reshape(-1)
    last = scores.shape[1] - LINE
    for start in range(0, len(scores), _STEPS_IN_CACHE):
        stop = min(start + _STEPS_IN_CACHE, len(scores))
        # Three lines of sums are made at a time. Past the last line, that one is repeated.
        for first in range(0, last + 1, 3 * LINE):
            second = min(first + LINE, last)
            third = min(second + LINE, last)
            for t in range(start, stop):
                first_sum = second_sum = third_sum = zero_line()
                for entry in _entries(dense, t, t + 1):
                    _prefetch_row(dense, entry, dense_weights, first, second, third)
                    row = dense.columns[entry]
                    value = dense.values[entry] if len(dense.values) else 1.0
                    first_sum = add_line(first_sum, load_line(dense_weights, row, first), value)
                    second_sum = add_line(second_sum, load_line(dense_weights, row, second), value)
                    third_sum = add_line(third_sum, load_line(dense_weights, row, third), value)
                store_line(first_sum, scores, t, first)
                store_line(second_sum, scores, t, second)
                store_line(third_sum, scores, t, third)
        own_scores = flat_scores[start * scores.shape[1] :]
        for entry in _entries(listed, start, stop):
            value = listed.values[entry] if len(listed.values) else 1.0
            own_scores[cells[entry]] += weights[listed.columns[entry]] * value


@allocating_kernel
def _add_gradient(
    dense: FeatureRows, listed: FeatureRows, cells: Array, slopes: Floats, dense_gradient: Floats, gradient: Floats
) -> None:
    """Add x' slopes."""
    flat_slopes = slopes.reshape(-1)
    last = slopes.shape[1] - LINE
    for start in range(0, len(slopes), _STEPS_IN_CACHE):
        stop = min(start + _STEPS_IN_CACHE, len(slopes))
        # All three lines are read before any is written, so one that is repeated is added to only once.
        for first in range(0, last + 1, 3 * LINE):
            second = min(first + LINE, last)
            third = min(second + LINE, last)
            for t in range(start, stop):
                first_slopes = load_line(slopes, t, first)
                second_slopes = load_line(slopes, t, second)
                third_slopes = load_line(slopes, t, third)
                for entry in _entries(dense, t, t + 1):
                    _prefetch_row(dense, entry, dense_gradient, first, second, third)
                    row = dense.columns[entry]
                    value = dense.values[entry] if len(dense.values) else 1.0
                    first_sum = add_line(load_line(dense_gradient, row, first), first_slopes, value)
                    second_sum = add_line(load_line(dense_gradient, row, second), second_slopes, value)
                    third_sum = add_line(load_line(dense_gradient, row, third), third_slopes, value)
                    store_line(first_sum, dense_gradient, row, first)
                    store_line(second_sum, dense_gradient, row, second)
                    store_line(third_sum, dense_gradient, row, third)
        own_slopes = flat_slopes[start * slopes.shape[1] :]
        for entry in _entries(listed, start, stop):
            value = listed.values[entry] if len(listed.values) else 1.0
            gradient[listed.columns[entry]] += own_slopes[cells[entry]] * value
