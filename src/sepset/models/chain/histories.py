"""A chain of order k as a chain of order 1, whose states are the runs of up to k symbols seen in the data.

The first states are the single symbols. The next state is the longest known run that ends the text so far, so a run
shorter than k has two uses: it opens a sequence, and it stands in after a longer run that was never seen.

The two need different counts. If visitors who land on "home" all leave, and those who reach it from an advert all
buy, pooling them would invent buyers. So a run that opens sequences has the counts of those openings alone. Where it
also occurs later on, a second state, named like "… > home", has the counts of all its occurrences, and stands in.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.names import Name, unused

JOINER = " > "
MAX_ORDER = 30

History = tuple[Name, ...]


def any_past(symbols: Sequence[Name]) -> str:
    """What opens the history of a state that stands in for longer runs."""
    return unused("…", set(map(str, symbols)))


class Runs(NamedTuple):
    """For each run, its last symbol, and the numbers of that run less its last or its first symbol."""

    last: Ints
    prefix: Ints  # -1 for a single symbol
    suffix: Ints

    def spelt(self, symbols: Sequence[Name]) -> list[History]:
        runs: list[History] = []
        for last, prefix in zip(self.last.tolist(), self.prefix.tolist(), strict=True):
            before = runs[prefix] if prefix >= 0 else ()
            runs.append((*before, symbols[last]))
        return runs

    def successors(self, states: Ints, symbols: Ints) -> Ints:
        """The run after each of `states`, on the matching symbol."""
        count = int(self.last.max()) + 1
        found = symbols.astype(np.int64)  # Where no longer run is known, the symbol is its own.
        if len(self.last) == count:
            return found
        keys = (self.prefix + 1) * count + self.last  # These rise, as runs are numbered by length and then prefix.
        waiting = np.arange(len(states))
        while len(waiting):
            wanted = (states + 1) * count + symbols[waiting]
            places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            known = keys[places] == wanted
            found[waiting[known]] = places[known]
            states = self.suffix[states]
            shorter = ~known & (states >= 0)
            waiting = waiting[shorter]
            states = states[shorter]
        return found

    def opened_by(self, symbol: int) -> Bools:
        """Which runs begin with this symbol."""
        first = np.arange(len(self.last))
        while (longer := self.prefix[first] >= 0).any():
            first[longer] = self.prefix[first[longer]]
        return np.asarray(first == symbol)


def find_runs(codes: Ints, linked: Bools, count: int, order: int, absorbing: Bools) -> tuple[Runs, list[Ints]]:
    """The runs in a text of symbols, and for each length the run that ends at each step, or -1.

    `linked[t]` says whether step t + 1 follows step t. No longer run ends in an absorbing symbol.
    """
    check_memory(8 * (order + 4) * len(codes), f"learning a chain of order {order}", MAX_RESULT)
    parts = [(np.arange(count), np.full(count, -1), np.full(count, -1))]
    ending = [codes]
    total = count
    for _ in range(order - 1):
        shorter = ending[-1]
        steps = np.flatnonzero(linked & (shorter[:-1] >= 0) & ~absorbing[codes[1:]]) + 1
        keys, first, which = np.unique(
            shorter[steps - 1] * count + codes[steps], return_index=True, return_inverse=True
        )
        parts.append((keys % count, keys // count, shorter[steps[first]]))
        longer = np.full(len(codes), -1)
        longer[steps] = total + which
        ending.append(longer)
        total += len(keys)
    return Runs(*(np.concatenate(each) for each in zip(*parts, strict=True))), ending


class States(NamedTuple):
    """Which runs are the chain's states."""

    runs: Ints  # for each state, the run whose row it takes
    of_run: Ints  # for each run, the state that a transition into it enters
    histories: list[History] | None  # None at order 1


def as_states(runs: Runs, followed: Ints, symbols: Sequence[Name]) -> States:
    """From runs over the symbols and one more, a mark that was put before each sequence.

    `followed` is how often each run had a next step. An opening run takes the plain name and the place of the same
    run with no mark. That one moves to the opening run's place, unless it only ever opened sequences.
    """
    mark = len(symbols)
    marked = runs.opened_by(mark)
    marked[mark] = False
    opening = np.flatnonzero(marked)
    anywhere = runs.suffix[opening]
    also_later = followed[anywhere] > followed[opening]

    place = np.arange(len(runs.last))
    place[opening] = anywhere
    place[anywhere[also_later]] = opening[also_later]
    occupant = np.arange(len(runs.last))
    occupant[anywhere] = opening
    occupant[opening] = anywhere
    kept = np.ones(len(runs.last), bool)
    kept[mark] = False
    kept[opening[~also_later]] = False

    spelt = runs.spelt([*symbols, any_past(symbols)])
    histories = [spelt[run] for run in np.flatnonzero(kept).tolist()]
    return States(occupant[kept], (np.cumsum(kept) - 1)[place], histories)


def state_after(path: History, whole: bool, states: Mapping[History, int], stand_in: str) -> int:
    """The state of the longest known run that ends `path`. `whole` says that nothing came before the path."""
    if whole and path in states:
        return states[path]
    for start in range(len(path)):
        for history in ((stand_in, *path[start:]), path[start:]):
            if history in states:
                return states[history]
    raise KeyError(path)
