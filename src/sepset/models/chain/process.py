"""The sequence of symbols that a chain shows, and its classes.

A chain of order k is held as a chain of order 1 whose states are histories. The classes of that matrix are not those
of the process. A history shorter than k only opens a sequence, so it is transient in the matrix, though its symbol
may come back for ever. Questions about the long run are therefore answered for symbols:

- Each recurrent class of histories is a recurrent class of the process, and holds the symbols that it shows. Two such
  classes may share a symbol, as "abab..." and "aaaa..." do.
- A symbol is transient if no recurrent class shows it.
- The process has ended in a recurrent class once it can reach no other, and can show no symbol from outside it.

At order 1 each state is its own symbol, and these are the usual definitions.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, distinct_rows, offsets_of
from sepset.core.checks import check_memory
from sepset.engines.graphs.classes import classify
from sepset.engines.graphs.rows import CompressedRows
from sepset.engines.walk.reversibility import BALANCE_TOLERANCE
from sepset.models.chain.structure import ChainStructure

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SymbolClasses(NamedTuple):
    """The communicating classes of the process, in the order of their first symbols."""

    symbols: Ints  # the members of all the classes, end to end
    offsets: Ints  # (classes + 1,): where each class starts in `symbols`
    closed: Bools  # (classes,)
    periods: Ints  # (classes,): 0 where there is no cycle
    of_state: Ints  # (states,): the class that each state of the matrix belongs to

    def members(self, number: int) -> Ints:
        """The symbols of one class."""
        return self.symbols[self.offsets[number] : self.offsets[number + 1]]


class RecurrentShares(NamedTuple):
    """An entry for each symbol of each recurrent class, sorted by symbol."""

    symbols: Ints
    shares: Floats  # of the time, within that class

    @property
    def return_times(self) -> Floats:
        """The mean steps between two occurrences, which is 1 / share (Kac's lemma)."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self.shares


class SymbolProcess:
    """A chain seen through the symbol that each state shows. The first `n_symbols` states are the symbols alone."""

    def __init__(self, structure: ChainStructure, symbol_of: Ints, n_symbols: int, order: int) -> None:
        self.structure = structure
        self.symbol_of = symbol_of
        self.n_symbols = n_symbols
        self.order = order

    def by_symbol(self, by_state: Floats) -> Floats:
        """A vector or a matrix with its last axis summed over the states that show each symbol."""
        if self.order == 1:
            return by_state
        if by_state.ndim == 1:
            return np.bincount(self.symbol_of, by_state, self.n_symbols).astype(np.float64, copy=False)
        return np.asarray(by_state @ self._indicator)

    @cached_property
    def _indicator(self) -> "csr_array":
        """(states, symbols), with 1 where the state shows the symbol."""
        from scipy import sparse

        size = self.structure.size
        return sparse.csr_array((np.ones(size), (np.arange(size), self.symbol_of)), (size, self.n_symbols))

    @cached_property
    def recurrent(self) -> Bools:
        """For each symbol, whether a recurrent class shows it."""
        recurrent = np.zeros(self.n_symbols, bool)
        recurrent[self.symbol_of[self.structure.recurrent]] = True
        return recurrent

    @cached_property
    def is_irreducible(self) -> bool:
        """Whether every start leads to one recurrent class, which shows every symbol."""
        if self.order == 1:
            return self.structure.is_irreducible
        return len(self.structure.ends) == 1 and bool(self.recurrent.all())

    @cached_property
    def classes(self) -> SymbolClasses:
        """The recurrent classes of the matrix, and the transient symbols grouped by which lead to each other."""
        structure = self.structure
        of_matrix = structure.classes
        if self.order == 1:
            members, offsets = structure.by_class
            return SymbolClasses(members, offsets, of_matrix.closed, of_matrix.periods, of_matrix.of)

        members_by_class = [self.symbols_of_end(end) for end in structure.ends.tolist()]
        periods = of_matrix.periods[structure.ends].tolist()
        transient = np.flatnonzero(~self.recurrent)
        if len(transient):
            symbol_graph = (self._indicator.T @ structure.rows @ self._indicator).tocsr()
            groups = classify(CompressedRows.of(symbol_graph[transient][:, transient].sorted_indices()))
            by_group = transient[np.argsort(groups.of, kind="stable")]
            members_by_class += np.split(by_group, np.cumsum(np.bincount(groups.of))[:-1])
            periods += groups.periods.tolist()
        return self._numbered(members_by_class, np.array(periods))

    def _numbered(self, members_by_class: list[Ints], periods: Ints) -> SymbolClasses:
        """Classes that are listed with the recurrent ones first, put in the order of their first symbols."""
        structure = self.structure
        order = np.argsort([members[0] for members in members_by_class], kind="stable")
        numbers = np.argsort(order)
        sizes = np.array([len(members_by_class[listed]) for listed in order])
        symbols = np.concatenate([members_by_class[listed] for listed in order])

        # A transient history is counted with its symbol.
        class_of_symbol = np.empty(self.n_symbols, np.int64)
        class_of_symbol[symbols] = np.repeat(np.arange(len(order)), sizes)
        of_state = class_of_symbol[self.symbol_of]
        end_numbers = np.searchsorted(structure.ends, structure.classes.of[structure.recurrent])
        of_state[structure.recurrent] = numbers[end_numbers]

        closed = order < len(structure.ends)
        return SymbolClasses(symbols, offsets_of(sizes), closed, periods[order], of_state)

    def symbols_of_end(self, end: int) -> Ints:
        """The symbols that one recurrent class of the matrix shows."""
        members = self.structure.members[end]
        if self.order == 1:
            return members
        return np.unique(self.symbol_of[members])

    @cached_property
    def ends(self) -> Ints:
        """The recurrent classes of the matrix, in the order that they have among `classes`."""
        ends = self.structure.ends
        if self.order == 1:
            return ends
        first_states = [self.structure.members[end][0] for end in ends.tolist()]
        return ends[np.argsort(self.classes.of_state[first_states])]

    def ended(self) -> Bools:
        """(states, ends): whether the process has ended in that recurrent class once it is in that state."""
        structure = self.structure
        check_memory(
            56 * structure.size * len(self.ends), f"a table of {structure.size:,} states by {len(self.ends):,} ends"
        )
        ended: Bools = structure.classes.of[:, None] == self.ends
        if self.order == 1:
            return ended
        for column, end in enumerate(self.ends.tolist()):
            shows_another_symbol = ~np.isin(self.symbol_of, self.symbols_of_end(end))
            in_another_end = structure.recurrent & ~ended[:, column]
            ended[:, column] = ~structure.reaching(shows_another_symbol | in_another_end)
        return ended

    def recurrent_shares(self) -> RecurrentShares:
        """The stationary probability of each symbol within each recurrent class that shows it."""
        structure = self.structure
        states = np.flatnonzero(structure.recurrent)
        if self.order == 1:
            return RecurrentShares(states, structure.stationary[states])
        n_classes = len(structure.classes.closed)
        keys = self.symbol_of[states] * n_classes + structure.classes.of[states]
        distinct, entry_of_state = np.unique(keys, return_inverse=True)
        shares = np.bincount(entry_of_state, structure.stationary[states]).astype(float)
        return RecurrentShares(distinct // n_classes, shares)

    @cached_property
    def is_reversible(self) -> bool:
        """Whether no symbol is transient, and in the long run each run of symbols is as likely as its reverse.

        Runs of up to `order` + 1 symbols decide it. The short ones are tried first, as they are fewer.
        """
        structure = self.structure
        if self.order == 1:
            return structure.is_reversible
        if not self.recurrent.all():
            return False
        states = np.flatnonzero(structure.recurrent)
        runs = _WeightedRuns(self.symbol_of[states, None], states, structure.stationary[states])
        for _ in range(self.order):
            runs = self._extended(runs)
            if not self._as_likely_reversed(runs):
                return False
        return True

    def _extended(self, runs: "_WeightedRuns") -> "_WeightedRuns":
        """The runs that are one step longer."""
        rows = self.structure.rows
        count = int(np.diff(rows.indptr)[runs.states].sum())
        check_memory(64 * count * (runs.symbols.shape[1] + 3), "comparing this chain's runs with their reverses")
        onward = rows[runs.states].tocoo()
        states = onward.col.astype(np.int64)
        symbols = np.column_stack([runs.symbols[onward.row], self.symbol_of[states]])
        chosen, kinds = distinct_rows(np.column_stack([symbols, states]))
        probabilities = np.bincount(kinds, runs.probabilities[onward.row] * onward.data).astype(float)
        return _WeightedRuns(symbols[chosen], states[chosen], probabilities)

    def _as_likely_reversed(self, runs: "_WeightedRuns") -> bool:
        """Whether each run has the probability of its reverse, within each recurrent class."""
        classes = self.structure.classes.of[runs.states]
        forwards = np.column_stack([classes, runs.symbols])
        backwards = np.column_stack([classes, runs.symbols[:, ::-1]])
        chosen, kinds = distinct_rows(np.vstack([forwards, backwards]))
        forward_kinds, backward_kinds = np.split(kinds, 2)
        forward_totals = np.bincount(forward_kinds, runs.probabilities, len(chosen))
        backward_totals = np.bincount(backward_kinds, runs.probabilities, len(chosen))
        return bool(np.allclose(forward_totals, backward_totals, rtol=BALANCE_TOLERANCE, atol=0))


class _WeightedRuns(NamedTuple):
    """Runs of symbols in a stationary process, each with the state that it ends in."""

    symbols: Ints  # (runs, length)
    states: Ints
    probabilities: Floats
