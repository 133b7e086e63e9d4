"""How the links at each state are laid across the vector lanes.

A link is *owned* by one of its two ends: by its target in a forward pass, and by its source in a backward one. Each
group of `LANES` successive states has a few slots, and lane c of a slot holds a link that the group's state c owns, or
nothing. Here is a group of four lanes in a left-to-right model, where state 5 can also be entered from state 90:

    owners     4   5   6   7
    a run      3   4   5   6       the other ends are successive states
    a run      4   5   6   7
    gathered   -  90   -   -

A *hub* owns far more links than its neighbours, so its slots would be nearly empty. It gets a group to itself, after
all the plain groups, in which every lane is its own.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, aligned, offsets_of
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES, Lanes, gather, load_run

_GATHERED = -1
_FEWEST_IN_A_RUN = LANES // 4  # A gather costs several times what a run does, so a run pays even when mostly empty.


def padded_width(states: int) -> int:
    """The cells in a row that has one for each state: `states`, rounded up to whole groups."""
    return -(-states // LANES) * LANES


class Slots(NamedTuple):
    """The S slots of all groups."""

    first_slot: Ints  # (groups + 1,): where each group's slots start
    run_starts: Ints  # (S,): the other end for the first lane of a run; -1 for a slot that is gathered
    others: Array  # (S, LANES): the other end of each link; 0 in an empty lane
    hubs: Ints  # the state that owns each of the last groups
    places: Ints  # (L,): where each link stands among the S x LANES cells

    @property
    def gathered(self) -> int:
        """How many of the slots are not runs."""
        return int(np.count_nonzero(self.run_starts == _GATHERED))

    def filled(self, scores: Floats) -> Floats:
        """A score for each link in its cell, (S x LANES,), with -inf in the empty ones."""
        cells = aligned(self.others.size)
        cells[:] = -np.inf
        cells[self.places] = scores
        return cells


@inline
def other_ends(row: Floats, slots: Slots, slot: int) -> Lanes:
    """The cells of `row`, which has one for each state, at the other ends of a slot's links."""
    start = slots.run_starts[slot]
    if start == _GATHERED:
        return gather(row, slots.others, slot)
    return load_run(row, start)


def slots_of(owners: Ints, others: Ints, states: int) -> Slots:
    """For links with these two ends. Cost: L log L."""
    width = padded_width(states)
    hubs = _hubs(owners, width)
    groups, lanes = _groups_and_lanes(owners, hubs, width)

    # The links of a group lie on one diagonal if their other ends are the same distance from their lanes.
    starts = others - lanes
    diagonals = groups * (width + LANES) + (starts + LANES)
    _, diagonal_of_link, sizes = np.unique(diagonals, return_inverse=True, return_counts=True)
    is_within_row = (starts >= 0) & (starts + LANES <= width)
    is_in_run = is_within_row & (sizes[diagonal_of_link] >= _FEWEST_IN_A_RUN)

    # Within its group, a run is known by its start. The other links of each lane fill the gathered slots in turn.
    slot_names = starts.copy()
    is_left = ~is_in_run
    slot_names[is_left] = width + _ranks(groups[is_left] * LANES + lanes[is_left])
    stride = int(slot_names.max(initial=0)) + 1
    keys, slot_of_link = np.unique(groups * stride + slot_names, return_inverse=True)
    group_of_slot, name_of_slot = np.divmod(keys, stride)

    places = slot_of_link * LANES + lanes
    other_of_cell = np.zeros(len(keys) * LANES, np.int32)
    other_of_cell[places] = others
    return Slots(
        first_slot=offsets_of(np.bincount(group_of_slot, minlength=width // LANES + len(hubs))),
        run_starts=np.where(name_of_slot < width, name_of_slot, _GATHERED),
        others=other_of_cell.reshape(-1, LANES),
        hubs=hubs,
        places=places,
    )


def _hubs(owners: Ints, width: int) -> Ints:
    """The states that own enough links to fill a slot, beyond twice the mean of their group."""
    counts = np.bincount(owners, minlength=width).reshape(-1, LANES)
    return np.flatnonzero(counts >= LANES + 2 * counts.mean(axis=1, keepdims=True))


def _groups_and_lanes(owners: Ints, hubs: Ints, width: int) -> tuple[Ints, Ints]:
    """Where each link lies. Those of a hub are dealt round the lanes of its own group."""
    groups, lanes = np.divmod(owners, LANES)
    if len(hubs):
        is_of_hub = np.isin(owners, hubs)
        hub_numbers = np.searchsorted(hubs, owners[is_of_hub])
        groups[is_of_hub] = width // LANES + hub_numbers
        lanes[is_of_hub] = _ranks(hub_numbers) % LANES
    return groups, lanes


def _ranks(keys: Ints) -> Ints:
    """How many of the entries before each are equal to it."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - offsets_of(np.bincount(keys))[keys[order]]
    return ranks
