"""The memory of the passes over one stretch of up to S steps. `forward.py` says what X, P, O and V are."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.semi_markov.tables import in_whole_rows
from sepset.engines.trellis.semi_markov.wide import Wide
from sepset.engines.trellis.sparse.wide import EXPONENTS, MANTISSAS

# The fields of a step's record. A wide number takes two: its mantissa, and then its exponent.
PRODUCT = 0  # P
STOPPING = 2  # O
TAIL = 4  # V
ENTERING = 6  # the weight of beginning a stay at the next step
OPEN_STEPS = 8  # since the sequence began or the state last scored -inf, so that no stay is older
FIELDS = 9


class Workspace(NamedTuple):
    """H is the `history`: the columns before a stretch's first step, which its windows reach into."""

    scores: Floats  # (2, rows, K, LANES): a stretch of scores, and then their exponentials as wide numbers
    peaks: Floats  # (S,): each step's largest score, which is taken out
    entries: Floats  # (2, K, H + S): X
    records: Floats  # (1 + S, K, FIELDS): row 0 is that of the step before the stretch
    stopped: Floats  # (S, 2, padded K): P O, with the states side by side
    begun: Floats  # (K, H + S): the posterior that a stay began at each step, from the stays that stop later
    gamma: Floats  # (S, K)
    vectors: Floats  # (4, padded K): for use within a step
    # In the next two, a row of mantissas is followed by one of exponents.
    earlier: Floats  # (rows, K, 2 LANES): the part of each step's O that is from stays that began before its block
    block: Floats  # (K, 2 LANES): for each step of a block, its O so far; or on the way back, its Y
    scaled: Floats  # (H + 3 LANES,): for use within `blocks.py`


@inline
def recorded(records: Floats, row: int, field: int, k: int) -> Wide:
    """A wide number of state k's record."""
    return records[row, k, field], records[row, k, field + 1]


@inline
def record(value: Wide, records: Floats, row: int, field: int, k: int) -> None:
    """Put a wide number in state k's record."""
    records[row, k, field] = value[0]
    records[row, k, field + 1] = value[1]


@inline
def entry_at(entries: Floats, k: int, column: int) -> Wide:
    """X of state k."""
    return entries[MANTISSAS, k, column], entries[EXPONENTS, k, column]


@inline
def column_of(t: int, work: Workspace) -> int:
    """The column of a stretch's step t in `entries` and `begun`."""
    history: int = work.entries.shape[2] - len(work.peaks)
    return history + t


def history(longest: int) -> int:
    """The columns that a step may read before its own."""
    return in_whole_rows(longest)


def interpreted_steps(steps: int, work: Workspace) -> float:
    """The cost of a pass over a stretch, in the units of `core.allowance`, if it is not compiled."""
    states = work.records.shape[1]
    window_rows = min(steps, work.entries.shape[2] - len(work.peaks)) / LANES
    return float(steps * states * (100 + 5 * states + 15 * window_rows))


class _Loan(NamedTuple):
    buffer: Floats
    size: tuple[int, int, int]  # its steps, states and history
    work: Workspace


_idle: deque[_Loan] = deque()  # Threads share it: `pop` and `append` are atomic.


@contextmanager
def borrowed(steps: int, states: int, longest: int) -> Iterator[Workspace]:
    """A workspace for so many steps or more, in memory that is reused.

    Fresh pages would cost as much as the arithmetic done on them, and new views as much as a short sequence.
    """
    size = (in_whole_rows(steps), states, history(longest))
    try:
        loan = _idle.pop()
    except IndexError:
        loan = _lay_out(np.empty(0), *size)
    if loan.size[1:] != size[1:] or not size[0] <= loan.size[0] <= 2 * size[0]:
        loan = _lay_out(loan.buffer, *size)
    yield loan.work
    _idle.append(loan)


def _lay_out(buffer: Floats, steps: int, states: int, earlier_columns: int) -> _Loan:
    """A workspace in `buffer`, or in a new one if that is too small. Each array starts on a cache line."""
    rows = steps // LANES
    columns = earlier_columns + steps
    shapes = {
        "scores": (2, rows, states, LANES),
        "peaks": (steps,),
        "entries": (2, states, columns),
        "records": (steps + LANES, states, FIELDS),
        "stopped": (steps, 2, in_whole_rows(states)),
        "begun": (states, columns),
        "gamma": (steps, states),
        "vectors": (4, in_whole_rows(states)),
        "earlier": (rows, states, 2 * LANES),
        "block": (states, 2 * LANES),
        "scaled": (earlier_columns + 3 * LANES,),
    }
    cells = sum(map(prod, shapes.values()))
    if len(buffer) < cells:
        buffer = aligned(cells)
    arrays = {}
    first = 0
    for name, shape in shapes.items():
        arrays[name] = buffer[first : first + prod(shape)].reshape(shape)
        first += prod(shape)
    return _Loan(buffer, (steps, states, earlier_columns), Workspace(**arrays))
