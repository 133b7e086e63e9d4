"""A hash table from keys to attributes, which finds a text's features without building their names.

A key is four integers: the number of a template, and the codes of the three values that it joins. The table has open
addressing with linear probing, and is under half full.
"""

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import inline, kernel
from sepset.core.threads import parallel_map
from sepset.engines.linear.rows import FeatureRows

CODES_PER_KEY = 3
_ATTRIBUTE = 4  # A slot holds a key, and then in this column its attribute, which is -1 if the slot is empty.
_STEPS_PER_TASK = 4096  # for one thread at a time


class KeyTable:
    """The table in which each row of `keys`, (attributes, 4), stands for its entry of `attributes`."""

    def __init__(self, keys: Ints, attributes: Ints) -> None:
        capacity = 2 << len(keys).bit_length()  # a power of two, so that a mask takes the place of a division
        self._slots = np.full((capacity, _ATTRIBUTE + 1), -1, np.int32)
        _insert(self._slots, keys, attributes)

    def match(self, codes: Array, sources: Ints) -> FeatureRows:
        """The attributes of each step.

        `codes` is int32, with a column for each step, and -1 for an unknown value. Template n takes its three codes
        from the rows `sources[n]`.
        """
        step_count = codes.shape[1]
        starts = np.zeros(step_count + 1, np.int64)

        def match_run(first_step: int) -> Array:
            stops = starts[first_step + 1 : first_step + 1 + _STEPS_PER_TASK]
            by_template = np.empty((len(stops), len(sources)), np.int32)
            packed = by_template.reshape(-1).view(np.uint32)  # Packing never overtakes reading, so they share memory.
            size = _match(self._slots, codes, sources, first_step, stops, by_template, packed)
            return packed[:size]

        first_steps = range(0, step_count, _STEPS_PER_TASK)
        runs = parallel_map(match_run, first_steps)

        # Each run has counted its entries from 0.
        entries_before = 0
        for first_step, run in zip(first_steps, runs, strict=True):
            starts[first_step + 1 : first_step + 1 + _STEPS_PER_TASK] += entries_before
            entries_before += len(run)
        attributes = np.concatenate([np.zeros(0, np.uint32), *runs])
        return FeatureRows(starts, attributes, np.zeros(0))


@inline
def _holds_other_key(slots: Array, slot: int, template: int, first: int, second: int, third: int) -> bool:
    """Whether a slot's key differs from this one. Joining the differences by bits needs only one branch."""
    difference = (slots[slot, 0] ^ template) | (slots[slot, 1] ^ first)
    difference |= (slots[slot, 2] ^ second) | (slots[slot, 3] ^ third)
    return bool(difference)


@inline
def _find_slot(slots: Array, template: int, first: int, second: int, third: int) -> int:
    """The slot where a key is, or would go."""
    mask = len(slots) - 1
    # Multiplying by large odd numbers mixes every part of the key into the high bits.
    # The casts matter only with the compiler off, where NumPy's 32-bit integers would overflow.
    mixed = (int(first) * 0x9E3779B1 + int(second)) * 0x85EBCA77 + int(third) * 256 + int(template)
    slot = (mixed * 0x2545F4914F6CDD1D >> 33) & mask
    while slots[slot, _ATTRIBUTE] >= 0 and _holds_other_key(slots, slot, template, first, second, third):
        slot = (slot + 1) & mask
    return slot


@kernel
def _insert(slots: Array, keys: Ints, attributes: Ints) -> None:
    for key in range(len(keys)):
        slot = _find_slot(slots, keys[key, 0], keys[key, 1], keys[key, 2], keys[key, 3])
        for column in range(_ATTRIBUTE):
            slots[slot, column] = keys[key, column]
        slots[slot, _ATTRIBUTE] = attributes[key]


@kernel
def _match(
    slots: Array, codes: Array, sources: Ints, first_step: int, stops: Ints, by_template: Array, packed: Array
) -> int:
    """Write the attributes of a run of steps to `packed`, and where each step's end to `stops`. Returns their number.

    It takes a template at a time, so that its codes are read in order and its common keys stay in cache.
    """
    for template in range(len(sources)):
        first_codes = codes[sources[template, 0], first_step:]
        second_codes = codes[sources[template, 1], first_step:]
        third_codes = codes[sources[template, 2], first_step:]
        for t in range(len(stops)):
            first = first_codes[t]
            second = second_codes[t]
            third = third_codes[t]
            if first | second | third >= 0:  # None is -1.
                by_template[t, template] = slots[_find_slot(slots, template, first, second, third), _ATTRIBUTE]
            else:
                by_template[t, template] = -1

    size = 0
    for t in range(len(stops)):
        for attribute in by_template[t]:
            # A -1 is written too, and then written over, which is cheaper than a branch that cannot be predicted.
            packed[size] = attribute
            size += attribute >= 0
        stops[t] = size
    return size
