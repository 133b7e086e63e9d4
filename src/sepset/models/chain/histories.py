"""A chain of order k as a chain of order 1, whose states are the runs of up to k symbols seen in the data.

The first states are the single symbols. The next state is the longest known run that ends the path so far, so a run
shorter than k has two uses: it opens a sequence, and it stands in after a longer run that was never seen.

The two need different counts. If visitors who land on "home" all leave, and those who reach it from an advert all
buy, pooling them would invent buyers. So a run that opens sequences has the counts of those openings alone. Where it
also occurs later on, a second state, named like "… > home", has the counts of all its occurrences, and stands in.

To count openings apart, a start mark is put before each sequence, as one more symbol. The run (mark, home) is then
"home" as an opening, and the run (home) is "home" anywhere.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.names import Name, unused

MAX_ORDER = 30
NO_RUN = -1

History: TypeAlias = tuple[Name, ...]


def history_name(history: History) -> Name:
    """The name of the state that a history is, such as "home > cart"."""
    if len(history) == 1:
        return history[0]
    return " > ".join(map(str, history))


def any_past(symbols: Sequence[Name]) -> str:
    """What opens the history of a state that stands in for longer runs."""
    return unused("…", set(map(str, symbols)))


class SymbolRuns(NamedTuple):
    """Runs of symbols, numbered by length, then by prefix, then by last symbol. Run s is the symbol s alone."""

    last: Ints  # the last symbol of each run
    prefix: Ints  # the run less its last symbol; `NO_RUN` for a single symbol
    suffix: Ints  # the run less its first symbol

    @property
    def size(self) -> int:
        """The number of runs."""
        return len(self.last)

    def spelt(self, symbols: Sequence[Name]) -> list[History]:
        """Each run as the names of its symbols."""
        histories: list[History] = []
        for last, prefix in zip(self.last.tolist(), self.prefix.tolist(), strict=True):
            before = () if prefix == NO_RUN else histories[prefix]
            histories.append((*before, symbols[last]))
        return histories

    def successors(self, runs: Ints, symbols: Ints) -> Ints:
        """The longest known run that ends each of `runs` followed by the matching one of `symbols`."""
        n_symbols = int(self.last.max()) + 1
        successors = symbols.astype(np.int64)  # Where no longer run is known, it is the symbol alone.
        if self.size == n_symbols:
            return successors

        keys = (self.prefix + 1) * n_symbols + self.last  # These rise, by the way that runs are numbered.
        pending = np.arange(len(runs))
        while len(pending):
            wanted = (runs + 1) * n_symbols + symbols[pending]
            places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            known = keys[places] == wanted
            successors[pending[known]] = places[known]
            # The others drop their first symbol, and try again.
            runs = self.suffix[runs]
            again = ~known & (runs != NO_RUN)
            pending = pending[again]
            runs = runs[again]
        return successors

    def opened_by(self, symbol: int) -> Bools:
        """Which runs begin with this symbol."""
        heads = np.arange(self.size)
        while (longer := self.prefix[heads] != NO_RUN).any():
            heads[longer] = self.prefix[heads[longer]]
        return np.asarray(heads == symbol)


def find_runs(codes: Ints, counted: Bools, order: int, absorbing: Bools) -> tuple[SymbolRuns, list[Ints]]:
    """The runs of up to `order` symbols in `codes`, and for each length the run that ends at each step, or `NO_RUN`.

    `counted[t]` says whether step t + 1 follows step t. `absorbing` has an entry for each symbol. No longer run ends
    in an absorbing symbol, since the past no longer matters there.
    """
    check_memory(8 * (order + 4) * len(codes), f"learning a chain of order {order}", MAX_RESULT)
    n_symbols = len(absorbing)
    lasts = [np.arange(n_symbols)]
    prefixes = [np.full(n_symbols, NO_RUN)]
    suffixes = [np.full(n_symbols, NO_RUN)]
    runs_by_length = [codes]  # A missing step has the code of no run.
    n_runs = n_symbols

    for _ in range(order - 1):
        shorter = runs_by_length[-1]
        steps = np.flatnonzero(counted & (shorter[:-1] != NO_RUN) & ~absorbing[codes[1:]]) + 1
        keys = shorter[steps - 1] * n_symbols + codes[steps]
        distinct, first_occurrences, kinds = np.unique(keys, return_index=True, return_inverse=True)
        lasts.append(distinct % n_symbols)
        prefixes.append(distinct // n_symbols)
        suffixes.append(shorter[steps[first_occurrences]])

        longer = np.full(len(codes), NO_RUN)
        longer[steps] = n_runs + kinds
        runs_by_length.append(longer)
        n_runs += len(distinct)
    return SymbolRuns(np.concatenate(lasts), np.concatenate(prefixes), np.concatenate(suffixes)), runs_by_length


class HistoryStates(NamedTuple):
    """Which runs are the chain's states."""

    run_of_state: Ints  # the run whose row each state takes
    state_of_run: Ints  # the state that a transition into each run enters
    histories: list[History] | None  # None at order 1


def as_states(runs: SymbolRuns, departures: Ints, symbols: Sequence[Name]) -> HistoryStates:
    """The states, from runs over the symbols and the start mark. `departures` is how often each run had a next step.

    An opening run takes the plain name and the place of the same run with no mark. That one goes to the opening run's
    place, where the mark is spelt "…", unless it only ever opened sequences.
    """
    start_mark = len(symbols)
    marked = runs.opened_by(start_mark)
    marked[start_mark] = False
    opening = np.flatnonzero(marked)
    anywhere = runs.suffix[opening]
    also_later = departures[anywhere] > departures[opening]

    run_in_place = np.arange(runs.size)
    run_in_place[anywhere] = opening
    run_in_place[opening] = anywhere

    place_of_run = np.arange(runs.size)
    place_of_run[opening] = anywhere
    place_of_run[anywhere[also_later]] = opening[also_later]

    kept = np.ones(runs.size, bool)
    kept[start_mark] = False
    kept[opening[~also_later]] = False
    state_of_place = np.cumsum(kept) - 1

    spelt = runs.spelt([*symbols, any_past(symbols)])
    histories = [spelt[place] for place in np.flatnonzero(kept).tolist()]
    return HistoryStates(run_in_place[kept], state_of_place[place_of_run], histories)


def state_after(path: History, states: Mapping[History, int], stand_in: str, *, opens_sequence: bool) -> int:
    """The state of the longest known run that ends `path`. `stand_in` is the chain's `any_past`."""
    if opens_sequence and path in states:
        return states[path]
    for start in range(len(path)):
        for history in ((stand_in, *path[start:]), path[start:]):
            if history in states:
                return states[history]
    raise KeyError(path)
