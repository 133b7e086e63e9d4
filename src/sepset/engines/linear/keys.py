"""A hash table from (template, three codes) to an attribute, and the features that it finds in columns of codes."""

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import inline, kernel
from sepset.core.threads import parallel_map
from sepset.engines.linear.design import Rows

_STEPS = 4096  # for one thread at a time


@inline
def _slot(slots: Array, template: int, a: int, b: int, c: int) -> int:
    """Where the key is, or would go. A slot holds the key and then the attribute, which is -1 if it is empty."""
    slot = (((a * 0x9E3779B1 + b) * 0x85EBCA77 + c * 256 + template) * 0x2545F4914F6CDD1D >> 33) & (len(slots) - 1)
    while slots[slot, 4] >= 0 and (slots[slot, 0] ^ template) | (slots[slot, 1] ^ a) | (slots[slot, 2] ^ b) | (
        slots[slot, 3] ^ c
    ):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _fill(slots: Array, keys: Ints, attributes: Ints) -> None:
    for n in range(len(keys)):
        slot = _slot(slots, keys[n, 0], keys[n, 1], keys[n, 2], keys[n, 3])
        for d in range(4):
            slots[slot, d] = keys[n, d]
        slots[slot, 4] = attributes[n]


@kernel
def _match(slots: Array, columns: Array, recipes: Ints, start: int, counts: Ints, found: Array, out: Array) -> int:
    """A template at a time, so that its columns are read in order and its common keys stay in cache."""
    for template in range(len(recipes)):
        first, second = columns[recipes[template, 0], start:], columns[recipes[template, 1], start:]
        third = columns[recipes[template, 2], start:]
        for t in range(len(counts)):
            a, b, c = first[t], second[t], third[t]
            found[t, template] = slots[_slot(slots, template, a, b, c), 4] if a | b | c >= 0 else -1
    size = 0
    for t in range(len(counts)):
        for attribute in found[t]:
            out[size] = attribute
            size += attribute >= 0
        counts[t] = size
    return size


class KeyTable:
    def __init__(self, keys: Ints, attributes: Ints) -> None:
        self._slots = np.full((2 << len(keys).bit_length(), 5), -1, np.int32)
        _fill(self._slots, keys, attributes)

    def match(self, columns: Array, recipes: Ints) -> Rows:
        """Template n reads the `recipes[n]` rows of (any, steps) int32 `columns`, in which -1 is an unknown value."""
        starts = np.zeros(columns.shape[1] + 1, np.int64)

        def run(start: int) -> Array:
            counts = starts[start + 1 : start + 1 + _STEPS]
            out = (found := np.empty((len(counts), len(recipes)), np.int32)).reshape(-1).view(np.uint32)
            return out[: _match(self._slots, columns, recipes, start, counts, found, out)]

        parts, before = parallel_map(run, range(0, columns.shape[1], _STEPS)), 0
        for number, part in enumerate(parts):
            starts[number * _STEPS + 1 : (number + 1) * _STEPS + 1] += before
            before += len(part)
        return Rows(starts, np.concatenate([np.zeros(0, np.uint32), *parts]), np.zeros(0))
