"""The families that a climb has scored, in a hash table that compiled code can read and add to.

A climb meets the same families again and again, and each is counted only the first time. A family is an array of its
parents, in rising order, and then its child.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline
from sepset.engines.structure.counting import CountingScratch, SparseCases, new_scratch
from sepset.engines.structure.rules import all_parents
from sepset.engines.structure.scores import MOST_COUNTS, Criterion, FamilyScorer

_FAMILIES_PER_VARIABLE = 64  # that there is room for. A table that fills up is emptied, which costs only time.
_MOST_GAINS = 1 << 25  # of all the families together
_EMPTY = -1  # a slot with no entry
_HASH_MULTIPLIER = 40_503  # 2^16 over the golden ratio, and odd


class Families(NamedTuple):
    """The rows, how they are scored, and one thread's table of what it has scored."""

    cases: SparseCases
    criterion: Criterion
    terms: Floats  # as `FamilyScorer` has them

    slots: Ints  # each an entry or _EMPTY, with linear probing. Its length is a power of 2.
    entry_count: Ints  # (1,)
    keys: Ints  # (entries, the most parents + 2): the length of each entry's family, and then the family
    scores: Floats  # (entries,)
    gains: Floats  # (entries, V)

    counts: Floats  # scratch, for `count_family`
    counting: CountingScratch
    sums: Floats  # scratch, for `score_counts`


def new_families(scorer: FamilyScorer, start: Bools, most_parents: int) -> Families:
    """An empty table, with room to count any family that a climb from `start` can reach."""
    cardinalities = scorer.cardinalities.tolist()
    size = len(cardinalities)
    width = sum(cardinalities) + 1
    entries = min(_FAMILIES_PER_VARIABLE * size, _MOST_GAINS // size)

    # A parent is added only after a whole pass, whose counts are more than the cells of the larger family.
    largest_pass = min(MOST_COUNTS, math.prod(cardinalities) * width)
    cells_at_start = [
        math.prod(cardinalities[v] for v in (*parents, child)) for child, parents in enumerate(all_parents(start))
    ]
    return Families(
        cases=scorer.cases,
        criterion=scorer.criterion,
        terms=scorer.terms,
        slots=np.full(2 << entries.bit_length(), _EMPTY),
        entry_count=np.zeros(1, np.int64),
        keys=np.empty((entries, most_parents + 2), np.int64),
        scores=np.empty(entries),
        gains=np.empty((entries, size)),
        counts=np.empty(max(largest_pass, max(cardinalities) * width, *cells_at_start)),
        counting=new_scratch(),
        sums=np.empty((2, width)),
    )


def with_own_memory(families: Families) -> Families:
    """A table for another thread, which starts with the same entries."""
    copy = families._replace(
        slots=families.slots.copy(),
        entry_count=families.entry_count.copy(),
        keys=np.empty_like(families.keys),
        scores=families.scores.copy(),
        gains=np.empty_like(families.gains),
        counts=np.empty_like(families.counts),
        counting=new_scratch(),
        sums=np.empty_like(families.sums),
    )
    used = slice(families.entry_count[0])
    copy.keys[used] = families.keys[used]
    copy.gains[used] = families.gains[used]
    return copy


@inline
def find_entry(families: Families, family: Ints) -> tuple[int, bool]:
    """Return a family's entry, which is good until the next call, and whether it is new. The caller fills a new one."""
    if families.entry_count[0] == len(families.scores):
        families.entry_count[0] = 0
        for slot in range(len(families.slots)):
            families.slots[slot] = _EMPTY

    mask = len(families.slots) - 1
    slot = 0
    for variable in family:
        slot = (slot + variable + 1) * _HASH_MULTIPLIER & mask
    while families.slots[slot] != _EMPTY:
        if _is_key_of(families.keys[families.slots[slot]], family):
            return int(families.slots[slot]), False
        slot = (slot + 1) & mask

    entry = int(families.entry_count[0])
    families.entry_count[0] = entry + 1
    families.slots[slot] = entry
    families.keys[entry, 0] = len(family)
    for i in range(len(family)):
        families.keys[entry, i + 1] = family[i]
    return entry, True


@inline
def _is_key_of(key: Ints, family: Ints) -> bool:
    is_equal = key[0] == len(family)
    for i in range(len(family)):
        is_equal = is_equal and key[i + 1] == family[i]
    return bool(is_equal)


@inline
def room_to_count(families: Families, family: Ints) -> tuple[int, int]:
    """Return the length of the `counts`, and the `width`, that `count_family` takes for a family."""
    cases = families.cases
    cells = 1
    for variable in family:
        cells *= cases.first_state[variable + 1] - cases.first_state[variable]
    width = cases.first_state[-1] + 1
    if cells * width > MOST_COUNTS and len(family) > 1:
        width = 1
    return int(cells * width), int(width)
