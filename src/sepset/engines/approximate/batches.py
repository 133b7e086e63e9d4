"""The variables of a pairwise field in *batches*, a variable to a lane, so that a batch is updated all at once.

The graph is coloured, and a batch holds variables of one colour, no two of which are neighbours. A grid takes two
colours, as a chessboard does. A batch has a *slot* for each edge of its variable with the most, so variables are
sorted by their numbers of edges, and few lanes of a slot are empty.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES
from sepset.engines.approximate.pairwise import PairwiseField, steps_of_a_pass

# Which end of its edge the variable in a lane of a slot is.
TAIL, EMPTY, HEAD = 1.0, 0.0, -1.0

NO_VARIABLE = -1

_SLOTS_PER_TASK = 1 << 10  # Handing a task to a thread costs little beside this many.


class Batches(NamedTuple):
    """Where each variable lies. Its *seat* is its batch times LANES, plus its lane."""

    seats: Ints  # (V,)
    occupants: Ints  # (batches, LANES): the variable in each seat, or NO_VARIABLE
    first_batch: Ints  # (colours + 1,): where the batches of each colour start
    first_slot: Ints  # (batches + 1,): where the slots of each batch start

    def stages(self) -> list[list[tuple[int, int]]]:
        """Return runs of batches, as their starts and stops, in stages. The runs of a stage may go side by side."""
        stages: list[list[tuple[int, int]]] = []
        starts = self.first_batch.tolist()
        sizes = np.diff(self.first_slot[self.first_batch]).tolist()
        for (start, stop), slot_count in zip(pairwise(starts), sizes, strict=True):
            task_count = min(slot_count // _SLOTS_PER_TASK, stop - start)
            if task_count > 1:
                cuts = [start + (stop - start) * task // task_count for task in range(task_count + 1)]
                stages.append(list(pairwise(cuts)))
            elif stages and len(stages[-1]) == 1:  # A run goes in order, so it may hold several small colours.
                earlier_start, _ = stages[-1][0]
                stages[-1] = [(earlier_start, stop)]
            else:
                stages.append([(start, stop)])
        return stages


class Slots(NamedTuple):
    """The edge in each lane of each slot. All are (slots, LANES)."""

    edges: Array  # uint32
    ends: Floats  # TAIL, HEAD or EMPTY
    opposites: Array  # uint32: where the edge's other end is, as its slot times LANES, plus its lane


def make_batches(field: PairwiseField) -> Batches:
    """Colour the variables, and deal those of each colour to batches."""
    variable_count = len(field.unary)
    degrees = np.zeros(variable_count, np.int64)
    colours = np.empty(variable_count, np.int64)
    latest_edges, taken_by = np.full((2, variable_count), -1)
    _colour(field, degrees, colours, latest_edges, np.empty(len(field.tails), np.int64), taken_by)

    keys = (colours + 1) * (degrees.max() + 1) - degrees
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # Short keys sort in linear time.
    sizes = np.bincount(colours)
    first_batch = offsets_of((sizes + LANES - 1) // LANES)
    empty_seats_before = LANES * first_batch - offsets_of(sizes)
    seats_in_order = np.arange(variable_count) + np.repeat(empty_seats_before[:-1], sizes)
    seats = np.empty(variable_count, np.int64)
    seats[order] = seats_in_order
    occupants = np.full((first_batch[-1], LANES), NO_VARIABLE)
    occupants.reshape(-1)[seats_in_order] = order
    return Batches(seats, occupants, first_batch, offsets_of(degrees[occupants[:, 0]]))


@interpretable(steps=steps_of_a_pass)
@kernel
def _colour(
    field: PairwiseField, degrees: Ints, colours: Ints, latest_edges: Ints, earlier_edges: Ints, taken_by: Ints
) -> None:
    """Count each variable's edges, and give each in turn the least colour that no earlier neighbour has.

    The last three arrays are scratch. The first two of them link each variable's edges to earlier ones into a list.
    """
    for edge in range(len(field.tails)):
        degrees[field.tails[edge]] += 1
        degrees[field.heads[edge]] += 1
        later = max(field.tails[edge], field.heads[edge])
        earlier_edges[edge] = latest_edges[later]
        latest_edges[later] = edge

    for variable in range(len(colours)):
        edge = latest_edges[variable]
        while edge >= 0:
            neighbour = min(field.tails[edge], field.heads[edge])
            taken_by[colours[neighbour]] = variable
            edge = earlier_edges[edge]
        colour = 0
        while taken_by[colour] == variable:
            colour += 1
        colours[variable] = colour


def make_slots(field: PairwiseField, batches: Batches) -> Slots:
    """Put each edge in a slot at each of its ends. An empty lane lies opposite the slot after the last."""
    slot_count = int(batches.first_slot[-1])
    shape = (slot_count, LANES)
    slots = Slots(np.zeros(shape, np.uint32), np.full(shape, EMPTY), np.full(shape, slot_count * LANES, np.uint32))
    next_places = (batches.first_slot[:-1, None] * LANES + np.arange(LANES)).reshape(-1)[batches.seats]
    _fill_slots(field, next_places, *(array.reshape(-1) for array in slots))
    return slots


@interpretable(steps=steps_of_a_pass)
@kernel
def _fill_slots(field: PairwiseField, next_places: Ints, edges: Array, ends: Floats, opposites: Array) -> None:
    """Fill the flattened arrays of `Slots`. `next_places` has the first free place in them of each variable."""
    for edge in range(len(field.tails)):
        at_tail = next_places[field.tails[edge]]
        at_head = next_places[field.heads[edge]]
        next_places[field.tails[edge]] += LANES
        next_places[field.heads[edge]] += LANES
        edges[at_tail] = edge
        edges[at_head] = edge
        ends[at_tail] = TAIL
        ends[at_head] = HEAD
        opposites[at_tail] = at_head
        opposites[at_head] = at_tail
