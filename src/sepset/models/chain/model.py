"""The finite Markov chain: P(x_{t+1} = j | x_t = i) = transitions[i, j]."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, labels, names
from sepset.core.arrays import Array, Bools, Floats, Ints, frozen, log_of
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.objects import plain_value
from sepset.core.report import FitReport
from sepset.core.sequences import SequenceData, Sequences, Source, as_sequences, spacing_notes
from sepset.core.shards import PartitionedTable, ShardedSequences
from sepset.engines.walk import powers
from sepset.engines.walk.matrices import Matrix
from sepset.models.chain import counting, learning, long_run, mixing, order_test, passage, paths, validation
from sepset.models.chain.coded import CodedSequences, encode, read
from sepset.models.chain.histories import History, any_past, state_after
from sepset.models.chain.intervals import wilson_intervals
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.results import Absorption, ChainForecast, ChainIntervals, CommunicatingClass, Mixing, OrderTest
from sepset.models.chain.structure import ChainStructure
from sepset.models.chain.validation import CheckedTransitions
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from scipy.sparse import sparray

Start: TypeAlias = Name | Mapping[Any, float] | ArrayLike  # a state, a dict of state to probability, or a vector
StateNames: TypeAlias = Name | Iterable[Name]  # one state, several, or True or False for each


class MarkovChain(Immutable, Shown):
    """A Markov chain on finitely many named states.

    Wherever a start is asked for, give a state, a dict of state to probability, or a vector. Stationary distributions,
    hitting probabilities and times keep their relative accuracy however small they are; a solve that cannot raises
    `CannotSolve`.

    In a fitted chain of higher order, each state is one of the `histories`, a run of the last few `symbols`. Paths,
    samples, forecasts and classes are in symbols. Arrays follow `states`, unless `by_symbol` sums them by the last
    symbol. As a target, a symbol stands for every state that ends in it. At order 1 the symbols are the states.

    Args:
        transitions: A square matrix of probabilities: dense, SciPy sparse, or a labelled frame.
        states: The names of the states. By default a frame's labels, or 0, 1, ...
        initial: The distribution of the first state, in any form that a start may take.
        orientation: "rows" if each row is a "from" state, or "columns" if each column is.
        histories: For a chain of higher order, the run of symbols that each state is. `fit` sets it.
        counts: How often each transition was seen. `fit` sets it.
        source: The columns that the training data came from. `fit` sets it.
        report: How the chain was learned. `fit` sets it.
    """

    kind = "chain"

    transitions: Matrix
    histories: tuple[History, ...] | None
    order: int
    initial: Floats | None
    counts: "Matrix | None"
    source: Source | None
    report: FitReport | None
    # The same chain in numbers, with what has been worked out about it so far. The views read these too.
    structure: ChainStructure
    process: SymbolProcess
    _names: Sequence[Name]  # The `states`, as a range if they are 0, 1, ... A long tuple takes time to make.

    def __init__(
        self,
        transitions: "ArrayLike | sparray | FrameLike",
        states: Iterable[Name] | None = None,
        initial: Start | None = None,
        *,
        orientation: str = "rows",
        histories: Sequence[Sequence[Name]] | None = None,
        counts: "ArrayLike | sparray | None" = None,
        source: Source | None = None,
        report: FitReport | None = None,
    ) -> None:
        checked = validation.check_transitions(transitions, states, orientation)
        self._hold_matrix(checked, histories)
        self._hold_fit(
            initial=None if initial is None else self._as_distribution(initial, "initial"),
            counts=None if counts is None else validation.check_counts(counts, checked.matrix, checked.states),
            source=source,
            report=report,
        )

    def _hold_matrix(self, checked: CheckedTransitions, histories: Sequence[Sequence[Name]] | None) -> None:
        structure = ChainStructure(_read_only(checked.matrix), checked.has_no_zero)
        if histories is None:
            process = SymbolProcess(structure, np.arange(structure.size), structure.size, 1)
        else:
            histories, n_symbols, symbol_of = validation.check_histories(histories, checked.states)
            process = SymbolProcess(structure, symbol_of, n_symbols, max(map(len, histories)))
        vars(self).update(
            transitions=checked.matrix,
            histories=histories,
            order=process.order,
            structure=structure,
            process=process,
            _names=checked.states,
        )

    def _hold_fit(
        self, initial: Floats | None, counts: "Matrix | None", source: Source | None, report: FitReport | None
    ) -> None:
        if initial is not None:
            frozen(initial)
        if isinstance(counts, np.ndarray):
            frozen(counts)
        vars(self).update(initial=initial, counts=counts, source=source, report=report)

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the states, in the order of the rows of `transitions`."""
        return self._state_tuple

    @property
    def symbols(self) -> tuple[Name, ...]:
        """What a path is made of. At order 1 they are the states."""
        return self._state_tuple if self.histories is None else self._symbol_tuple

    def __repr__(self) -> str:
        return f"<MarkovChain: {counted(self.structure.size, 'state')}>"

    def as_first_order(self) -> "MarkovChain":
        """The same matrix as a chain of order 1, in which each history is a plain state."""
        if self.order == 1:
            return self
        return MarkovChain(self.transitions, self.states, self.initial)

    # Steps and paths.

    def power(self, steps: int) -> Matrix:
        """The n-step transition matrix, dense or sparse as `transitions` is."""
        return powers.power(self.transitions, checks.whole_number(steps, "steps"))

    def distribution(self, steps: int, start: Start | None = None) -> Floats:
        """The distribution over `states` after so many steps from a start, or from `initial`."""
        return powers.advance(self._start(start), self.transitions, checks.whole_number(steps, "steps"))

    def forecast(
        self, x: SequenceData | None = None, steps: int = 10, *, start: Start | None = None, unknown: str = "error"
    ) -> ChainForecast:
        """The distribution of each of the next symbols.

        Args:
            x: The path so far. Only the steps that its final state depends on are read, so a transition that was
                never seen in training does no harm before them.
            steps: How many steps to look ahead.
            start: Where the chain is now, in place of a path. By default, `initial`.
            unknown: "error", or "missing" to take a symbol that the chain does not know as a missing step.
        """
        if x is not None and start is not None:
            raise InputError("give a path to go on from or a start, not both")
        sources = [self.source]
        steps = checks.whole_number(steps, "steps", 1)
        index = None
        if x is None:
            now = self._start(start)
        else:
            data = as_sequences(x, self.source)
            sources.append(data.source)
            index = data.index_ahead(steps)
            now = self._distribution_after(encode(data, self.symbols, skip_unknown=names.skips_unknown(unknown)))
        distributions = paths.symbol_distributions(self.process, now, steps)
        notes = spacing_notes(*sources)
        return ChainForecast(self.symbols, distributions[1:], now=distributions[0], notes=notes, index=index)

    def log_likelihoods(self, x: SequenceData, *, unknown: str = "error") -> Floats:
        """log P of each path; given its first state, if there is no initial distribution.

        Missing steps are summed over. With `unknown="missing"`, so are symbols that the chain does not know.
        """
        coded, _ = read(x, self.symbols, self.source, skip_unknown=names.skips_unknown(unknown))
        return paths.log_likelihoods(self.process, self._log_initial, coded)

    def log_likelihood(self, x: SequenceData, *, unknown: str = "error") -> float:
        """The sum of `log_likelihoods`."""
        return float(self.log_likelihoods(x, unknown=unknown).sum())

    @overload
    def sample(self, steps: int, seed: int | None = None, *, start: Start | None = None) -> Array: ...

    @overload
    def sample(self, steps: Sequence[int], seed: int | None = None, *, start: Start | None = None) -> Sequences: ...

    def sample(
        self, steps: int | Sequence[int], seed: int | None = None, *, start: Start | None = None
    ) -> Array | Sequences:
        """A random path of `steps` symbols, or a `Sequences` for a list of lengths.

        With no start and no initial distribution, the first state is drawn from the stationary distribution if the
        matrix is irreducible, and otherwise uniformly.
        """
        if start is None and self.initial is None:
            size = self.structure.size
            first = self.structure.stationary if self.structure.is_irreducible else np.full(size, 1 / size)
        else:
            first = self._start(start)
        lengths = checks.sample_lengths(steps, cells=4)
        codes = paths.sample_symbols(self.process, first, lengths, checks.generator(seed))
        symbols = codes if self._symbol_array is None else self._symbol_array[codes]
        if type(steps) is not int and isinstance(plain_value(steps), Iterable):
            return Sequences(symbols, lengths)
        return symbols

    # Classification.

    def classes(self) -> list[CommunicatingClass]:
        """The communicating classes, in the order of their first states."""
        classes = self.process.classes
        described = []
        for number, (closed, period) in enumerate(zip(classes.closed.tolist(), classes.periods.tolist(), strict=True)):
            described.append(CommunicatingClass(self._named(classes.members(number)), closed, period or None))
        return described

    @property
    def is_irreducible(self) -> bool:
        """Whether every symbol leads to every other."""
        return self.process.is_irreducible

    @property
    def is_ergodic(self) -> bool:
        """Whether it is irreducible and aperiodic."""
        if not self.is_irreducible:
            return False
        return bool(self.structure.classes.periods[self.structure.ends[0]] == 1)

    @property
    def is_reversible(self) -> bool:
        """Whether some positive distribution has detailed balance: pi(i) P(i, j) = pi(j) P(j, i), to nine digits.

        At a higher order, whether in the long run each run of symbols is as likely as its reverse.
        """
        return self.process.is_reversible

    def first_positive_power(self) -> int | None:
        """The least n at which every symbol can follow every state, so that P^n has no zero; None unless ergodic."""
        if not self.is_ergodic:
            return None
        return mixing.first_positive_power(self.process)

    def reversed(self) -> "MarkovChain":
        """The chain run backwards from its stationary distribution: P*(i, j) = pi(j) P(j, i) / pi(i)."""
        if self.order > 1:
            raise InputError(f"only a chain of order 1 can be reversed, and this has order {self.order}")
        if not self.structure.recurrent.all():
            transient = self.states[self.structure.recurrent.argmin()]
            raise InputError(f"{transient!r} is transient, so the chain has no reverse")
        if self.is_reversible:
            return MarkovChain(self.transitions, self.states)
        backwards = long_run.time_reversed(self.structure)
        is_dense = isinstance(self.transitions, np.ndarray)
        return MarkovChain(backwards.to_dense(self.structure.size) if is_dense else backwards.to_scipy(), self.states)

    # The long run. Each vector has an entry for each state; or with `by_symbol`, for each of `symbols`.

    def stationary(self, *, by_symbol: bool = False) -> Floats:
        """The one distribution with pi P = pi. Cost: 2 n^3 / 3 flops if dense."""
        long_run.require_one_end(
            self.structure, self._names, "it has many stationary distributions; see stationary_distributions()"
        )
        stationary = self.structure.stationary.copy()
        return self.process.by_symbol(stationary) if by_symbol else stationary

    def stationary_distributions(self, *, by_symbol: bool = False) -> Floats:
        """A row for each recurrent class. Every stationary distribution is a mixture of them."""
        ends = self.process.ends
        what = f"{len(ends):,} stationary distributions"
        checks.check_memory(9 * len(ends) * self.structure.size, what, checks.MAX_RESULT)
        in_class = self.structure.classes.of == ends[:, None]
        distributions = np.where(in_class, self.structure.stationary, 0.0)
        return self.process.by_symbol(distributions) if by_symbol else distributions

    def limit(self, start: Start | None = None, *, average: bool = False, by_symbol: bool = False) -> Floats:
        """The distribution that the chain tends to from a start; with none, the one that all starts share.

        With `average`, it is the long-run share of time, which a periodic chain has too.
        """
        if start is None:
            limit = long_run.common_limit(self.structure, self._names, average=average)
        else:
            limit = long_run.limit_from(self.structure, self._names, self._start(start), average=average)
        return self.process.by_symbol(limit) if by_symbol else limit

    def return_times(self, *, by_symbol: bool = False) -> Floats:
        """The mean steps to come back to each state, 1 / pi; infinite for a transient one.

        At a higher order, a symbol may be in several recurrent classes. It then has no one time, and gets NaN.
        """
        if not by_symbol:
            with np.errstate(divide="ignore", over="ignore"):
                return 1 / self.structure.stationary
        recurrent = self.process.recurrent_shares()
        times = np.full(len(self.symbols), np.inf)
        times[recurrent.symbols] = recurrent.return_times
        times[np.bincount(recurrent.symbols, minlength=len(times)) > 1] = np.nan
        return times

    def eigenvalues(self, count: int = 6) -> Array:
        """The eigenvalues of largest modulus, largest first; right to six decimals, or `CannotSolve` is raised."""
        return mixing.eigenvalues(self.structure, checks.whole_number(count, "count", 1))

    def mixing(self, distance: float = 0.25) -> Mixing:
        """The spectral gap, and the steps until every start is within `distance` of the limit, in total variation."""
        return mixing.measure(self.process, long_run.common_limit(self.structure, self._names), distance)

    # Getting there. Each vector has an entry for each starting state.

    def hitting_probabilities(self, targets: StateNames, avoid: StateNames | None = None) -> Floats:
        """P(ever reaching a target), before any state in `avoid`; 1 on the targets themselves."""
        wanted = self._targets(targets)
        barred = self._state_mask(avoid)
        both = wanted & barred
        if np.count_nonzero(both):
            raise InputError(f"{self.states[both.argmax()]!r} is both a target and to be avoided")
        return passage.hitting_probabilities(self.structure, wanted, barred)

    def hitting_times(self, targets: StateNames, *, given_hit: bool = False) -> Floats:
        """The mean steps to reach a target; 0 on the targets, and infinite where that may never happen.

        With `given_hit`, the mean over the paths that do reach one; NaN where none does.
        """
        if given_hit:
            return passage.times_given_hit(self.structure, self._targets(targets))
        return passage.hitting_times(self.structure, self._targets(targets))

    def first_passage(self, targets: StateNames, steps: int, start: Start | None = None) -> Floats:
        """P(a target is first entered at step 1, 2, ...): (steps, states), or (steps,) from a start.

        From a target itself, that is the first return.
        """
        distribution = None if start is None else self._start(start)
        wanted = self._targets(targets)
        return passage.first_passage(self.structure, wanted, checks.whole_number(steps, "steps", 1), distribution)

    def expected_visits(self, start: Start | None = None, *, by_symbol: bool = False) -> Floats:
        """The mean visits to each state or symbol, the start included: from a start, or a row from each state."""
        if start is None:
            checks.check_memory(40 * self.structure.size**2, "the visits from every state", advice="Give a start")
            visits = passage.expected_visits(self.structure, np.eye(self.structure.size))
        else:
            visits = passage.expected_visits(self.structure, self._start(start)[None])[0]
        return self.process.by_symbol(visits) if by_symbol else visits

    def absorption(self) -> Absorption:
        """Which recurrent class the chain ends in, and after how many steps."""
        tables = passage.absorption(self.structure, self.process.ended())
        ends = tuple(self._named(self.process.symbols_of_end(end)) for end in self.process.ends)
        if len(set(ends)) < len(ends):  # Two classes show the same symbols, so only their histories tell them apart.
            ends = tuple(self._named(self.structure.members[end]) for end in self.process.ends)
        return Absorption(
            states=self.states,
            ends=ends,
            probabilities=tables.probabilities,
            times=tables.times,
            times_by_end=tables.times_by_end,
            log_probabilities=tables.log_probabilities,
        )

    # Learning.

    @classmethod
    def fit(
        cls,
        sequences: SequenceData | PartitionedTable,
        absorbing: StateNames | None = None,
        *,
        states: Iterable[Name] | None = None,
        order: int = 1,
        smoothing: float = 0.0,
        end: Name | None = None,
    ) -> Self:
        """Learn a chain by counting transitions.

        A state that is never left absorbs if it ends several sequences or, with no smoothing, if it is only ever
        followed by itself. Any other state that nothing follows takes the overall frequencies of next states.

        Of 20 sequences or more, each is a case, followed from its start to its first absorbing state. Fewer, if none
        of their states absorbs, are windows on a process that goes on: their starts count as steps like any other.

        Args:
            sequences: One path, a `Sequences`, or a `sepset.dask.Partitioned` table.
            absorbing: States that absorb, whatever follows them in the data.
            states: The states, in their order. By default those of the data, sorted.
            order: How many past steps the next one depends on.
            smoothing: A count that is added to every transition's.
            end: An absorbing state to put after each sequence that stops in no other, for where stopping is itself an
                outcome. With `absorbing` too, the only other states that absorb are those that repeat to the end of
                several sequences.
        """
        order = validation.check_order(order)
        smoothing = validation.check_smoothing(smoothing)
        symbols = None
        if states is not None:
            given = list(states)
            symbols = names.check_names(given, len(given), "state")
        if isinstance(sequences, PartitionedTable):
            shards = ShardedSequences.of(sequences)
            source = shards.source
            learning.require_steps(shards.lengths)
            total, rules = counting.tally_shards(shards, symbols, absorbing, end, order)
            estimate = learning.estimate(total, rules, order, smoothing)
        else:
            coded, source = read(sequences, symbols)
            learning.require_steps(coded.lengths)
            rules = counting.CountingRules.of(coded.symbols, coded.lengths, absorbing, end)
            estimate = learning.estimate_in_memory(coded, rules, order, smoothing)
        report = FitReport(
            log_likelihood=estimate.log_likelihood,
            maximum_log_likelihood=estimate.log_likelihood,
            objective=estimate.log_likelihood,
            history=(estimate.log_likelihood,),
            iterations=0,
            converged=True,
            reason="counting is exact",
            steps=estimate.steps,
            notes=(*estimate.notes, *spacing_notes(source)),
        )
        self = cls.__new__(cls)  # What was counted needs no check, and no copy.
        self._hold_matrix(CheckedTransitions(estimate.transitions, estimate.states, None), estimate.histories)
        self._hold_fit(estimate.initial, estimate.counts, source, report)
        return self

    @staticmethod
    def test_order(
        sequences: SequenceData, order: int = 1, *, absorbing: StateNames | None = None, end: Name | None = None
    ) -> OrderTest:
        """Test whether the last `order` steps are enough, against one more.

        `absorbing` and `end` are as in `fit`, so that the test is on the transitions that the fit counts.
        """
        coded, _ = read(sequences)
        rules = counting.CountingRules.of(coded.symbols, coded.lengths, absorbing, end)
        # The test compares runs within sequences, so it needs none of the start marks of a higher order.
        order = validation.check_order(order)
        total = counting.tally(coded, rules, order + 1, mark_starts=False)
        return order_test.test_order(counting.select_transitions(total, rules), order)

    def intervals(self, level: float = 0.95) -> ChainIntervals:
        """Confidence intervals for a fitted chain: of each transition seen, and of the others too in a small chain."""
        if self.counts is None:
            raise InputError("this chain was not fitted, so it has no counts to give intervals from")
        totals = self.counts.sum(axis=1)
        if self.order == 1 and isinstance(self.counts, np.ndarray):
            rows, columns = np.nonzero(np.broadcast_to(totals[:, None], self.counts.shape))
        else:
            rows, columns = self.counts.nonzero()
        counts = self.counts[rows, columns]
        low, high = wilson_intervals(counts, totals[rows], level)
        return ChainIntervals(
            level=level,
            sources=names.decode(rows, self.states),
            targets=names.decode(self.process.symbol_of[columns], self.symbols),
            counts=counts,
            estimates=counts / totals[rows],
            low=low,
            high=high,
        )

    # Between the user's names and numbers.

    @cached_property
    def _state_tuple(self) -> tuple[Name, ...]:
        return tuple(self._names)

    @cached_property
    def _symbol_tuple(self) -> tuple[Name, ...]:
        return tuple(self._names[: self.process.n_symbols])

    @cached_property
    def _state_index(self) -> dict[Name, int]:
        return names.name_index(self.states)

    @cached_property
    def _symbol_array(self) -> Array | None:
        """The symbols as an array; None if they are 0, 1, ..."""
        codes = np.arange(len(self.symbols))
        symbols = names.decode(codes, self.symbols)
        return None if symbols is codes else symbols

    @cached_property
    def _log_initial(self) -> Floats | None:
        return None if self.initial is None else log_of(self.initial[: len(self.symbols)])

    @cached_property
    def _history_index(self) -> dict[History, int]:
        return {history: state for state, history in enumerate(self.histories or ())}

    def _position(self, state: object) -> int:
        """Where a state is in `states`."""
        if type(state) is int and 0 <= state < self.structure.size and self._names[state] == state:
            return state  # This spares a large chain with no names from building its index.
        return names.position(state, self._state_index, self.states, "state")

    def _named(self, positions: Ints) -> tuple[Name, ...]:
        if len(positions) == self.structure.size:  # They come in order.
            return self.states
        return tuple(map(self.states.__getitem__, positions.tolist()))

    def _as_distribution(self, given: Start, what: str) -> Floats:
        if type(given) is str or type(given) is int:
            distribution = np.zeros(self.structure.size)
            distribution[self._position(given)] = 1.0
            return frozen(distribution)
        return labels.as_distribution(given, self.states, what, find=self._position)

    def _start(self, start: Start | None) -> Floats:
        """A start as a distribution over the states; by default, `initial`."""
        if start is not None:
            return self._as_distribution(start, "start")
        if self.initial is None:
            raise InputError("the chain has no initial distribution, so a start is needed")
        return self.initial

    def _state_mask(self, states: StateNames | None) -> Bools:
        """The states that are named or marked True, and every history that ends in such a symbol."""
        given = names.one_or_many(states)
        named = np.zeros(self.structure.size, bool)
        if len(given) == self.structure.size and all(isinstance(item, bool | np.bool_) for item in given):
            marks = labels.labelled(states, "the mask")
            named[:] = given if marks is None else labels.in_order(marks, self.states, "the mask")
        else:
            for state in given:
                named[self._position(state)] = True
        return named if self.order == 1 else named | named[self.process.symbol_of]

    def _targets(self, states: StateNames) -> Bools:
        targets = self._state_mask(states)
        if not np.count_nonzero(targets):
            raise InputError("name at least one target state")
        return targets

    def _distribution_after(self, path: CodedSequences) -> Floats:
        """P(the state at the end | the path)."""
        ending = paths.ending_of(path, self.order)
        state = ending.known[-1]
        if self.histories is not None:
            run = tuple(self.symbols[code] for code in ending.known)
            state = state_after(run, self._history_index, any_past(self.symbols), opens_sequence=ending.is_whole_path)
        return paths.distribution_after(self.process, state, ending.rest)


def _read_only(matrix: Matrix) -> Matrix:
    frozen(matrix if isinstance(matrix, np.ndarray) else matrix.data)
    return matrix
