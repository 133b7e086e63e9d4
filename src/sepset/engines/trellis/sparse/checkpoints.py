"""Cutting a batch's steps into segments, and going back over them in little memory.

A *run* is one long sequence, or as many successive short ones as fit in a segment. A *task* is some successive runs,
and the unit of work for a thread. All of this depends on the data alone, so the number of threads changes no result.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.sparse.scratch import Scratch

_SEGMENT_CELLS = 1 << 16  # steps x states: enough work to hide the calls from Python, in arrays that stay in cache
_MOST_TASKS = 16


class Segment(NamedTuple):
    """Some successive steps of a batch."""

    first: int
    stop: int
    is_first: Bools  # whether each of its steps, and the one after them, starts a sequence or ends the batch

    @property
    def steps(self) -> slice:
        return slice(self.first, self.stop)

    @property
    def rows(self) -> int:
        return self.stop - self.first


Run: TypeAlias = list[Segment]
Advance: TypeAlias = Callable[[Segment, Floats], None]


def segment_rows(batch: SequenceBatch) -> int:
    """The most steps in a segment. With many states it is about sqrt(T) / 2, which takes the least memory in all."""
    if batch.steps * batch.states <= _SEGMENT_CELLS:
        return max(batch.steps, 1)
    longest = int(batch.lengths.max())
    rows = max(_SEGMENT_CELLS // batch.states, math.isqrt(longest // 4), 1)
    whole_lanes = -(-rows // LANES) * LANES  # Emissions score `LANES` steps at a time.
    return min(whole_lanes, batch.steps)


def plan_tasks(batch: SequenceBatch, rows: int) -> list[list[Run]]:
    """The runs of a batch in tasks, for segments of so many steps. Within a run, all but the last are full."""
    offsets = batch.offsets
    is_first = np.zeros(batch.steps + 1, bool)
    is_first[offsets] = True
    if 0 < batch.steps <= rows:
        return [[[Segment(0, batch.steps, is_first)]]]

    tasks: dict[int, list[Run]] = {}
    first = 0
    while first < batch.steps:
        stop = int(offsets[offsets.searchsorted(first + rows, "right") - 1])
        if stop == first:  # The next sequence needs several segments.
            stop = int(offsets[offsets.searchsorted(first, "right")])
        run = []
        for start in range(first, stop, rows):
            end = min(start + rows, stop)
            run.append(Segment(start, end, is_first[start : end + 1]))
        tasks.setdefault(first * _MOST_TASKS // batch.steps, []).append(run)
        first = stop
    return list(tasks.values())


def last_to_first(runs: list[Run], table: Floats, advance: Advance, scratch: Scratch) -> Iterator[Segment]:
    """Each run's segments from its last to its first, while `table` holds a recursion's row for each of their steps.

    `advance(segment, table)` must go on from the table's last row. It fills a row for each step; or, given a table of
    one row, keeps only the last. A first pass in that way leaves a checkpoint at the start of each segment.
    """
    checkpoints = scratch.take(max(map(len, runs)), *table.shape[1:])
    for run in runs:
        for number, segment in enumerate(run[:-1]):
            checkpoints[number + 1] = checkpoints[number]
            advance(segment, checkpoints[number + 1 : number + 2])
        for number in reversed(range(len(run))):
            if number > 0:
                table[-1] = checkpoints[number]
            advance(run[number], table)
            yield run[number]
