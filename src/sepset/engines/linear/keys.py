"""A table from integer keys to numbers, for kernels to search.

Small keys index an array. The rest are hashed, with open addressing and linear probing, in slots that are under half
full.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable

ABSENT = -1  # the number of a key that is not there

_MIXER = np.uint64(0x2545F4914F6CDD1D)  # Multiplying by a large odd number carries every bit into the high ones.
_NOT_NEGATIVE = (1 << 63) - 1
_KEY = 0
_NUMBER = 1


class KeyTable(NamedTuple):
    """Keys and numbers are never negative."""

    direct: Array  # int32: the number of each key from 0 up to its length
    slots: Ints  # (a power of two, 2): a key and its number

    @classmethod
    def of(cls, keys: Ints, numbers: Ints, direct_size: int) -> "KeyTable":
        """The table in which each key stands for its entry of `numbers`. Keys under `direct_size` are not hashed."""
        is_direct = keys < direct_size
        direct = np.full(direct_size, ABSENT, np.int32)
        direct[keys[is_direct]] = numbers[is_direct]
        hashed_keys = keys[~is_direct]
        slots = np.full((2 << len(hashed_keys).bit_length(), 2), ABSENT, np.int64)
        _insert(slots, hashed_keys, numbers[~is_direct])
        return cls(direct, slots)


@inline
def scramble(value: int) -> int:
    """A hash that is not negative, whose high bits depend on all of `value`. Only an unsigned product may overflow."""
    return int(np.int64(np.multiply(np.uint64(value & _NOT_NEGATIVE), _MIXER) >> np.uint64(1)))


@inline
def _find_slot(slots: Ints, key: int) -> int:
    """The slot where a key is, or would go."""
    mask = len(slots) - 1
    slot = scramble(key) >> 32 & mask
    # An empty slot's key is negative, so one test sees both that and a match.
    while slots[slot, _KEY] ^ key > 0:
        slot = (slot + 1) & mask
    return slot


@inline
def find(table: KeyTable, key: int) -> int:
    """The number of a key, or `ABSENT`."""
    if key < len(table.direct):
        return int(table.direct[np.uint64(key)])
    return int(table.slots[_find_slot(table.slots, key), _NUMBER])


@interpretable(steps=lambda slots, keys, numbers: 10 * len(keys))
@kernel
def _insert(slots: Ints, keys: Ints, numbers: Ints) -> None:
    for entry in range(len(keys)):
        slot = _find_slot(slots, keys[entry])
        slots[slot, _KEY] = keys[entry]
        slots[slot, _NUMBER] = numbers[entry]
