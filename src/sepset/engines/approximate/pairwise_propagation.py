"""Loopy belief propagation on a pairwise field, with a variable in each lane.

The equations, the damping and Bethe's log Z are those of `belief_propagation`. An iteration updates the variables of
one colour after another (see `batches`). Those of a colour do not hear from one another, so threads can share them, and
the answer does not depend on how many there are.

Messages are kept in logs, so that a variable may have any number of them. Each is computed in plain arithmetic, from a
table and a reply that are both scaled to a largest entry of 1:

    message(x) = sum over y of table(x, y) reply(y)

That takes K squared operations for K states. A Potts table has one weight on its diagonal and one off it, and takes K.
The guard: an entry of a message that is so small that underflow could have touched it is computed again in logs.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import (
    LANES,
    Lanes,
    any_lane,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    prefetch,
    spread,
    store,
    where,
)
from sepset.core.threads import parallel_map
from sepset.engines.approximate.batches import EMPTY, HEAD, NO_VARIABLE, TAIL, Batches, Slots, make_batches, make_slots
from sepset.engines.approximate.local import Beliefs, add_in_logs
from sepset.engines.approximate.pairwise import PairwiseField, edge_score

_LEAST_SAFE = 1e-280  # A term that underflowed is under 1e-307, which is lost in rounding beside this.
_POTTS_CELLS = 2  # The first two cells of a Potts table are its two weights.
_STEPS_PER_STATE = 300  # of interpreted exponentials and logarithms
_SLOTS_AHEAD = 4  # are being fetched from memory
_MOST_CELLS_AHEAD = 16  # of a table. More would crowd the nearest cache.

# Empty lanes and the states that a variable lacks cost time and memory.
_MOST_PADDING = 64  # times the cells of the tables. One cell at a time, in logs, is about as slow.
_SMALL_MEMORY = 256e6  # bytes
_MOST_MEMORY_PADDING = 4  # the same, where the lanes would take more than that

# The rows of a task's tally.
_CHANGE, _LOG_Z = range(2)


class _Tables(NamedTuple):
    """The table of each slot, or the one that all share, as exp(shift) times weights that are at most 1."""

    weights: Floats  # (slots or 1, K * K or _POTTS_CELLS, LANES), with the head's state changing fastest
    shifts: Floats  # (slots or 1, LANES)


class _Messages(NamedTuple):
    """What the variables have heard and said. All but `beliefs` are logs."""

    unary: Floats  # (batches, K, LANES)
    received: Floats  # (slots, K, LANES), from the edge
    replies: Floats  # (slots + 1, K, LANES), to the edge. Empty lanes hear from the last, which stays 0.
    beliefs: Floats  # (batches, K, LANES)


def propagate_on_lanes(field: PairwiseField, *, damping: float, max_iter: int, tol: float) -> Beliefs | None:
    """Do as `propagate_beliefs` does; or return None, if the field would leave the lanes too empty.

    The marginals are (V, K), with zeros past each variable's own states.
    """
    batches = make_batches(field)
    cell_count = _POTTS_CELLS if _is_potts(field) else field.unary.shape[1] ** 2
    if not _fills_lanes(field, batches, cell_count):
        return None
    slots = make_slots(field, batches)
    table_count = 1 if _shares_one_table(field) else len(slots.edges)
    tables = _Tables(_lanes_array(table_count, cell_count), _lanes_array(table_count))
    messages = _empty_messages(batches, field.unary.shape[1])

    def prepare(run: tuple[int, int]) -> float:
        return _prepare_batches(field, batches, slots, tables, messages, *run)

    def update(run: tuple[int, int]) -> tuple[float, float]:
        return _update_batches(field, batches, slots, tables, messages, *run, damping, scratches[run], tallies[run])

    stages = batches.stages()
    scratches = {run: _lanes_array(4, field.unary.shape[1]) for runs in stages for run in runs}
    tallies = {run: np.empty((2, LANES)) for run in scratches}
    unary_shift = sum(shift for runs in stages for shift in parallel_map(prepare, runs))
    log_z = 0.0
    change = math.inf
    iterations = 0
    while iterations < max_iter and change > tol and log_z > -math.inf:
        results = [result for runs in stages for result in parallel_map(update, runs)]
        change = max(largest_change for largest_change, _ in results)
        log_z = unary_shift + sum(share for _, share in results)
        iterations += 1
    by_seat = messages.beliefs.transpose(0, 2, 1).reshape(-1, field.unary.shape[1])
    return Beliefs(by_seat.take(batches.seats, axis=0), log_z, iterations, change)


def _lanes_array(*shape: int) -> Floats:
    return aligned(math.prod(shape) * LANES).reshape(*shape, LANES)


def _is_potts(field: PairwiseField) -> bool:
    """Return whether all the edges share a table that has one value on its diagonal, and one off it."""
    state_count = field.unary.shape[1]
    if len(field.offsets) > 1 or len(field.logs) != state_count**2 or state_count == 1:
        return False
    potts = np.where(np.eye(state_count, dtype=bool), field.logs[0], field.logs[1])
    return bool((potts.reshape(-1) == field.logs).all())


def _shares_one_table(field: PairwiseField) -> bool:
    return len(field.offsets) == 1 and len(field.strengths) == 1


def _fills_lanes(field: PairwiseField, batches: Batches, cell_count: int) -> bool:
    """Return whether the padding leaves the lanes worth their time and memory."""
    state_count = field.unary.shape[1]
    lane_count = LANES * int(batches.first_slot[-1])
    doubles_per_lane = 2 * state_count + (0 if _shares_one_table(field) else cell_count)
    used_cells = 2 * len(field.tails) * state_count**2
    if field.cardinalities.min() < state_count:
        cardinalities = field.cardinalities.astype(np.int64)
        used_cells = 2 * int((cardinalities[field.tails] * cardinalities[field.heads]).sum())
    is_small = 8 * lane_count * doubles_per_lane <= _SMALL_MEMORY
    padding = lane_count * state_count**2 / used_cells
    return bool(padding <= (_MOST_PADDING if is_small else _MOST_MEMORY_PADDING))


def _empty_messages(batches: Batches, state_count: int) -> _Messages:
    slot_count = int(batches.first_slot[-1])
    messages = _Messages(
        unary=_lanes_array(len(batches.occupants), state_count),
        received=_lanes_array(slot_count, state_count),
        replies=_lanes_array(slot_count + 1, state_count),
        beliefs=_lanes_array(len(batches.occupants), state_count),
    )
    messages.replies[-1] = 0.0
    return messages


def _steps_of_a_sweep(field: PairwiseField, batches: Batches, *_: object) -> int:
    """Estimate the steps of an interpreted kernel that visits every batch and every slot."""
    state_count: int = field.unary.shape[1]
    visits = len(batches.occupants) + int(batches.first_slot[-1])
    return visits * state_count * (_STEPS_PER_STATE + LANES * state_count)


@interpretable(steps=_steps_of_a_sweep)
@kernel
def _prepare_batches(
    field: PairwiseField, batches: Batches, slots: Slots, tables: _Tables, messages: _Messages, start: int, stop: int
) -> float:
    """Write the tables of a run of batches, and the messages of variables that have heard nothing.

    Return the sum of the shifts that were taken out of the variables' own tables.
    """
    state_count = field.unary.shape[1]
    uniform = -math.log(state_count)
    shifts = spread(0.0)
    for batch in range(start, stop):
        for lane in range(LANES):
            variable = batches.occupants[batch, lane]
            for state in range(state_count):
                if variable != NO_VARIABLE:
                    messages.unary[batch, state, lane] = field.unary[variable, state]
                else:  # A single state of weight 1 adds nothing to log Z.
                    messages.unary[batch, state, lane] = 0.0 if state == 0 else -math.inf
        shifts += _scale(messages.unary[batch], messages.beliefs[batch])

        for slot in range(batches.first_slot[batch], batches.first_slot[batch + 1]):
            if slot < len(tables.weights):
                _fill_table(field, slots, tables, slot)
            for state in range(state_count):
                store(uniform, messages.received, slot, state)
                store(load(messages.unary, batch, state), messages.replies, slot, state)
    return lane_sum(shifts)


@inline
def _fill_table(field: PairwiseField, slots: Slots, tables: _Tables, slot: int) -> None:
    """Write the table of one slot. An empty lane gets that of edge 0."""
    state_count = field.unary.shape[1]
    table = tables.weights[slot]
    for lane in range(LANES):
        edge = int(np.int64(slots.edges[slot, lane]))
        cell = 0
        for tail_state in range(state_count):
            for head_state in range(min(state_count, len(table) - cell)):
                table[cell, lane] = _padded_score(field, edge, tail_state, head_state)
                cell += 1
    store(_scale(table, table), tables.shifts, slot)


@inline
def _padded_score(field: PairwiseField, edge: int, tail_state: int, head_state: int) -> float:
    """Return an edge's score. A state that a variable lacks has no weight of its own, and scores as its last does."""
    tail_state = min(tail_state, field.cardinalities[field.tails[edge]] - 1)
    head_state = min(head_state, field.cardinalities[field.heads[edge]] - 1)
    return edge_score(field, edge, tail_state, head_state)


@inline
def _scale(logs: Floats, weights: Floats) -> Lanes:
    """Take each lane's largest log out of it, and return that. Write the exponentials of what is left to `weights`."""
    largest = spread(-math.inf)
    for row in range(len(logs)):
        largest = maximum(largest, load(logs, row))
    largest = where(largest == -math.inf, 0.0, largest)
    for row in range(len(logs)):
        shifted = load(logs, row) - largest
        store(shifted, logs, row)
        store(exp(shifted), weights, row)
    return largest


@inline
def _total(weights: Floats) -> Lanes:
    total = spread(0.0)
    for row in range(len(weights)):
        total += load(weights, row)
    return total


@inline
def _distance(a: Lanes, b: Lanes) -> Lanes:
    return maximum(a - b, b - a)


@interpretable(steps=_steps_of_a_sweep)
@kernel
def _update_batches(
    field: PairwiseField,
    batches: Batches,
    slots: Slots,
    tables: _Tables,
    messages: _Messages,
    start: int,
    stop: int,
    damping: float,
    scratch: Floats,
    tally: Floats,
) -> tuple[float, float]:
    """Update the messages into and then out of the batches from `start` up to `stop`.

    Return the largest change in a probability, and their share of Bethe's log Z: the log normaliser of each variable's
    belief, and that of each message to a tail. `scratch` is (4, K, LANES), and `tally` is (2, LANES).
    """
    store(0.0, tally, _CHANGE)
    store(0.0, tally, _LOG_Z)
    for batch in range(start, stop):
        first_slot = batches.first_slot[batch]
        stop_slot = batches.first_slot[batch + 1]
        for slot in range(first_slot, stop_slot):
            _prefetch_slot(slots, tables, messages, min(slot + _SLOTS_AHEAD, len(slots.ends) - 1))
            if not _receive(field, slots, tables, messages, slot, damping, scratch, tally):
                return 0.0, -math.inf
        if not _reply(messages, batch, first_slot, stop_slot, scratch, tally):
            return 0.0, -math.inf
    return lane_max(load(tally, _CHANGE)), lane_sum(load(tally, _LOG_Z))


@inline
def _prefetch_slot(slots: Slots, tables: _Tables, messages: _Messages, slot: int) -> None:
    """Start fetching what a slot will need. In an image, what it hears lies side by side."""
    prefetch(slots.ends, slot)
    if len(tables.weights) > 1:
        prefetch(tables.shifts, slot)
        for cell in range(min(tables.weights.shape[1], _MOST_CELLS_AHEAD)):
            prefetch(tables.weights, slot, cell)
    for state in range(messages.received.shape[1]):
        prefetch(messages.received, slot, state)
        prefetch(messages.replies, slot, state)
        prefetch(messages.replies, slots.opposites[slot, LANES - 1] // LANES, state)


@inline
def _receive(
    field: PairwiseField,
    slots: Slots,
    tables: _Tables,
    messages: _Messages,
    slot: int,
    damping: float,
    scratch: Floats,
    tally: Floats,
) -> bool:
    """Update the messages that come in along one slot. Return False if one of them is all zeros."""
    heard_logs, heard, new_logs, new = scratch[0], scratch[1], scratch[2], scratch[3]
    table_number = min(slot, len(tables.weights) - 1)
    table = tables.weights[table_number]
    ends = load(slots.ends, slot)

    _gather(slots, messages.replies, slot, heard_logs)
    log_scale = _scale(heard_logs, heard) + load(tables.shifts, table_number)
    if len(table) == _POTTS_CELLS:
        _multiply_by_potts(table, heard, new)
    else:
        _multiply(table, ends, heard, new)
    least = spread(math.inf)
    for state in range(len(new)):
        least = minimum(least, load(new, state))
        store(log(load(new, state)), new_logs, state)
    if any_lane(least < _LEAST_SAFE):
        _redo_in_logs(field, slots, slot, tables.shifts[table_number], heard_logs, new, new_logs)
        log_scale += _scale(new_logs, new)

    total = _total(new)
    if any_lane(total == 0.0):
        return False
    log_total = log(total)
    inverse_total = 1.0 / total
    change = spread(0.0)
    for state in range(len(new)):
        old_log = load(messages.received, slot, state)
        new_log = load(new_logs, state) - log_total
        change = maximum(change, _distance(load(new, state) * inverse_total, exp(old_log)))
        damped = where(new_log == -math.inf, new_log, new_log + damping * (old_log - new_log))
        store(where(ends == EMPTY, 0.0, damped), messages.received, slot, state)
    store(maximum(load(tally, _CHANGE), where(ends == EMPTY, 0.0, change)), tally, _CHANGE)
    store(load(tally, _LOG_Z) + where(ends == TAIL, log_scale + log_total, 0.0), tally, _LOG_Z)
    return True


@inline
def _gather(slots: Slots, replies: Floats, slot: int, heard_logs: Floats) -> None:
    """Fetch the reply from the other end of each edge of a slot."""
    for lane in range(LANES):
        opposite = slots.opposites[slot, lane]
        other_slot = np.uint64(opposite // LANES)
        other_lane = np.uint64(opposite % LANES)
        for state in range(len(heard_logs)):
            heard_logs[state, lane] = replies[other_slot, state, other_lane]


@inline
def _multiply(table: Floats, ends: Lanes, heard: Floats, new: Floats) -> None:
    """Multiply by the table at a tail, and by its transpose at a head."""
    state_count = len(heard)
    for state in range(state_count):
        total = spread(0.0)
        for other in range(state_count):
            at_tail = load(table, state * state_count + other)
            at_head = load(table, other * state_count + state)
            total += where(ends == HEAD, at_head, at_tail) * load(heard, other)
        store(total, new, state)


@inline
def _multiply_by_potts(table: Floats, heard: Floats, new: Floats) -> None:
    """The other states' weight is that before plus that after. Subtracting from the total could lose all of it."""
    agreeing = load(table, 0)
    differing = load(table, 1)
    before = spread(0.0)
    for state in range(len(heard)):
        store(before, new, state)
        before += load(heard, state)
    after = spread(0.0)
    for state in range(len(heard) - 1, -1, -1):
        store(agreeing * load(heard, state) + differing * (load(new, state) + after), new, state)
        after += load(heard, state)


@subroutine
def _redo_in_logs(
    field: PairwiseField, slots: Slots, slot: int, shifts: Floats, heard_logs: Floats, new: Floats, new_logs: Floats
) -> None:
    """Write the exact log of each entry of a slot's `new` messages that is under _LEAST_SAFE."""
    for lane in range(LANES):
        edge = int(np.int64(slots.edges[slot, lane]))
        for state in range(len(new)):
            if new[state, lane] >= _LEAST_SAFE:
                continue
            largest = -math.inf
            total = 0.0  # in units of exp(largest)
            for other in range(len(new)):
                tail_state, head_state = (other, state) if slots.ends[slot, lane] == HEAD else (state, other)
                term = _padded_score(field, edge, tail_state, head_state) - shifts[lane] + heard_logs[other, lane]
                largest, total = add_in_logs(largest, total, term)
            new_logs[state, lane] = largest + math.log(total)


@inline
def _reply(messages: _Messages, batch: int, first_slot: int, stop_slot: int, scratch: Floats, tally: Floats) -> bool:
    """Update a batch's beliefs and its replies. Return False if a belief is all zeros.

    A reply is the product of the messages before its slot and of those after it, as a zero cannot be divided out.
    """
    logs, weights = scratch[0], scratch[1]
    for state in range(len(logs)):
        before = load(messages.unary, batch, state)
        for slot in range(first_slot, stop_slot):
            store(before, messages.replies, slot, state)
            before += load(messages.received, slot, state)
        store(before, logs, state)
    log_scale = _scale(logs, weights)
    total = _total(weights)
    if any_lane(total == 0.0):
        return False

    log_normaliser = log_scale + log(total)
    change = load(tally, _CHANGE)
    for state in range(len(logs)):
        belief = load(weights, state) / total
        change = maximum(change, _distance(belief, load(messages.beliefs, batch, state)))
        store(belief, messages.beliefs, batch, state)
        after = 0.0 - log_normaliser
        for slot in range(stop_slot - 1, first_slot - 1, -1):
            store(load(messages.replies, slot, state) + after, messages.replies, slot, state)
            after += load(messages.received, slot, state)
    store(change, tally, _CHANGE)
    store(load(tally, _LOG_Z) + log_normaliser, tally, _LOG_Z)
    return True
