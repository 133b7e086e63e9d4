"""A chain of order k as a chain of order 1, whose states are the runs of up to k symbols seen in the data.

The first states are the single symbols. A run shorter than k serves at the start of a sequence, and after a longer
run that was never seen. The next state is the longest known run that ends the text so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.names import Name

JOINER = " > "
MAX_ORDER = 30


class Runs(NamedTuple):
    """For each state, its run's last symbol, and the states of that run less its last or its first symbol."""

    last: Ints
    prefix: Ints  # -1 for a single symbol
    suffix: Ints

    def spelt(self, symbols: Sequence[Name]) -> list[tuple[Name, ...]]:
        runs: list[tuple[Name, ...]] = []
        for last, prefix in zip(self.last.tolist(), self.prefix.tolist(), strict=True):
            runs.append((*(runs[prefix] if prefix >= 0 else ()), symbols[last]))
        return runs

    def successors(self, states: Ints, symbols: Ints) -> Ints:
        """The state after each of `states`, on the matching symbol."""
        count = int(self.last.max()) + 1
        keys = (self.prefix + 1) * count + self.last  # These rise, as runs are numbered by length and then prefix.
        # Where no longer run is known, the symbol is its own state.
        found, waiting = symbols.astype(np.int64), np.arange(len(states) if len(keys) > count else 0)
        while len(waiting):
            wanted = (states + 1) * count + symbols[waiting]
            places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            known, states = keys[places] == wanted, self.suffix[states]
            found[waiting[known]] = places[known]
            waiting, states = waiting[shorter := ~known & (states >= 0)], states[shorter]
        return found


def find_runs(codes: Ints, linked: Bools, count: int, order: int, absorbing: Bools) -> tuple[Runs, list[Ints]]:
    """The runs in a text of symbols, and for each length the state that ends at each step, or -1.

    `linked[t]` says whether step t + 1 follows step t. No longer run ends in an absorbing symbol.
    """
    check_memory(8 * (order + 4) * len(codes), f"learning a chain of order {order}", MAX_RESULT)
    parts, ending, total = [(np.arange(count), np.full(count, -1), np.full(count, -1))], [codes], count
    for _ in range(order - 1):
        steps = np.flatnonzero(linked & (ending[-1][:-1] >= 0) & ~absorbing[codes[1:]]) + 1
        keys, first, which = np.unique(
            ending[-1][steps - 1] * count + codes[steps], return_index=True, return_inverse=True
        )
        parts.append((keys % count, keys // count, ending[-1][steps[first]]))
        ending.append(np.full(len(codes), -1))
        ending[-1][steps], total = total + which, total + len(keys)
    return Runs(*(np.concatenate(each) for each in zip(*parts, strict=True))), ending
