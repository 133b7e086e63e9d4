"""The finite Markov chain: P(x_{t+1} = j | x_t = i) = transitions[i, j]."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, frozen, log_of
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike
from sepset.core.future import future_of
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.objects import plain_value
from sepset.core.report import FitReport
from sepset.core.sequences import SequenceData, Sequences, Source, as_sequences, spacing_notes
from sepset.core.sequences.weights import weighted_sum
from sepset.core.shards import PartitionedTable
from sepset.engines.walk import powers
from sepset.engines.walk.matrices import Matrix
from sepset.models.chain import describing, fitting, long_run, mixing, passage, paths, removal, validation
from sepset.models.chain.coded import counted_part, encode, read
from sepset.models.chain.histories import History
from sepset.models.chain.metropolis import MetropolisRule
from sepset.models.chain.naming import Naming, Start, StateNames
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.results import (
    Absorption,
    ChainForecast,
    ChainIntervals,
    CommunicatingClass,
    Mixing,
    OrderTest,
    RemovalEffects,
)
from sepset.models.chain.structure import ChainStructure
from sepset.models.chain.validation import CheckedTransitions
from sepset.models.forecasts import Forecasts
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from scipy.sparse import sparray

__all__ = ["MarkovChain", "Start", "StateNames"]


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
    orientation = "rows"  # how its matrix was given, which is how `explain` shows it
    metropolis_rule: MetropolisRule | None = None  # the target and the proposal, if `metropolis` built it
    # The same chain in numbers, with what has been worked out about it so far. The views read these too.
    structure: ChainStructure
    process: SymbolProcess
    _naming: Naming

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
        self.orientation = orientation
        self._hold_matrix(checked, histories)
        self._hold_fit(
            initial=None if initial is None else self._naming.distribution(initial, "initial"),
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
            _naming=Naming(checked.states, histories, process),
        )

    def _hold_fit(
        self, initial: Floats | None, counts: "Matrix | None", source: Source | None, report: FitReport | None
    ) -> None:
        if initial is not None:
            frozen(initial)
        if isinstance(counts, np.ndarray):
            frozen(counts)
        vars(self).update(initial=initial, counts=counts, source=source, report=report)

    @classmethod
    def metropolis(
        cls,
        target: ArrayLike | Mapping[Name, float],
        proposal: "MarkovChain | ArrayLike | sparray | FrameLike",
        states: Iterable[Name] | None = None,
        initial: Start | None = None,
        *,
        orientation: str = "rows",
    ) -> Self:
        """The Metropolis-Hastings chain, which is reversible and has `target` as a stationary distribution.

        A move from i to j is proposed with probability Q(i, j), and accepted with the probability
        min(1, pi(j) Q(j, i) / (pi(i) Q(i, j))). So a move that cannot be proposed back is never made. If the others do
        not join all the states that the target allows, the chain has further stationary distributions, and its summary
        says so.

        Args:
            target: A weight from 0 up for each state, in any scale: a vector, a dict or a labelled series.
            proposal: A chain, or a matrix in any form that a chain takes. A sparse one gives a sparse chain.
            states: The names of the states. By default those of the proposal, or else of the target.
            initial: The distribution of the first state.
            orientation: "rows" if each row of the proposal is a "from" state, or "columns" if each column is.
        """
        if isinstance(proposal, MarkovChain):
            if proposal.order > 1:
                raise InputError("a proposal must be a chain of order 1")
            if proposal.states != tuple(range(proposal.structure.size)):
                if states is not None:
                    raise InputError("the proposal is a chain that names its states, so `states` cannot be given too")
                states = proposal.states
            proposal = proposal.transitions
        rule, state_names = MetropolisRule.checked(target, proposal, states, orientation)
        self = cls(rule.transitions(state_names), state_names, initial)
        vars(self).update(metropolis_rule=rule, orientation=orientation)
        return self

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the states, in the order of the rows of `transitions`."""
        return self._naming.states

    @property
    def symbols(self) -> tuple[Name, ...]:
        """What a path is made of. At order 1 they are the states."""
        return self._naming.symbols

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
    ) -> ChainForecast | Forecasts:
        """The distribution of each of the next symbols. For several paths, each answer is a `Sequences`.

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
        future = None
        if x is None:
            now = self._start(start)
        else:
            data = as_sequences(x, self.source)
            path = encode(data, self.symbols, skip_unknown=names.skips_unknown(unknown))
            if len(data) != 1:
                return Forecasts.in_steps(partial(self.forecast, steps=steps, unknown=unknown), data)
            sources.append(data.source)
            future = future_of(data, steps)
            ending = paths.ending_of(path, self.order)
            now = paths.distribution_after(self.process, self._naming.state_settled_by(ending), ending.rest)
        distributions = paths.symbol_distributions(self.process, now, steps)
        notes = spacing_notes(*sources)
        return ChainForecast(self.symbols, distributions[1:], now=distributions[0], notes=notes, future=future)

    def log_likelihoods(self, x: SequenceData, *, unknown: str = "error") -> Floats:
        """log P of each path; given its first state, if there is no initial distribution.

        Missing steps are summed over. With `unknown="missing"`, so are symbols that the chain does not know.
        """
        coded, _ = read(x, self.symbols, self.source, skip_unknown=names.skips_unknown(unknown))
        return paths.log_likelihoods(self.process, self._log_initial, coded)

    def log_likelihood(self, x: SequenceData, *, unknown: str = "error") -> float:
        """The sum of `log_likelihoods`, by the sequences' weights."""
        coded, _ = read(counted_part(x), self.symbols, self.source, skip_unknown=names.skips_unknown(unknown))
        return weighted_sum(paths.log_likelihoods(self.process, self._log_initial, coded), coded.weights)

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
        has_no_start = start is None and self.initial is None
        first = paths.default_start(self.structure) if has_no_start else self._start(start)
        lengths = checks.sample_lengths(steps, cells=4)
        codes = paths.sample_symbols(self.process, first, lengths, checks.generator(seed))
        symbols = self._naming.symbols_at(codes)
        if type(steps) is not int and isinstance(plain_value(steps), Iterable):
            return Sequences(symbols, lengths)
        return symbols

    # Classification.

    def classes(self) -> list[CommunicatingClass]:
        """The communicating classes, in the order of their first states."""
        return describing.classes(self.process, self._naming)

    @property
    def is_irreducible(self) -> bool:
        """Whether every symbol leads to every other."""
        return self.process.is_irreducible

    @property
    def is_ergodic(self) -> bool:
        """Whether it is irreducible and aperiodic."""
        return self.is_irreducible and bool(self.structure.classes.periods[self.structure.ends[0]] == 1)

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
        return MarkovChain(long_run.reversed_matrix(self.process, self._naming.as_given), self.states)

    # The long run. Each vector has an entry for each state; or with `by_symbol`, for each of `symbols`.

    def stationary(self, *, by_symbol: bool = False) -> Floats:
        """The one distribution with pi P = pi. Cost: 2 n^3 / 3 flops if dense."""
        long_run.require_one_end(
            self.structure,
            self._naming.as_given,
            "it has many stationary distributions; see stationary_distributions()",
        )
        stationary = self.structure.stationary.copy()
        return self.process.by_symbol(stationary) if by_symbol else stationary

    def stationary_distributions(self, *, by_symbol: bool = False) -> Floats:
        """A row for each recurrent class. Every stationary distribution is a mixture of them."""
        distributions = long_run.stationary_distributions(self.process)
        return self.process.by_symbol(distributions) if by_symbol else distributions

    def limit(self, start: Start | None = None, *, average: bool = False, by_symbol: bool = False) -> Floats:
        """The distribution that the chain tends to from a start; with none, the one that all starts share.

        With `average`, it is the long-run share of time, which a periodic chain has too.
        """
        if start is None:
            limit = long_run.common_limit(self.structure, self._naming.as_given, average=average)
        else:
            limit = long_run.limit_from(self.structure, self._naming.as_given, self._start(start), average=average)
        return self.process.by_symbol(limit) if by_symbol else limit

    def return_times(self, *, by_symbol: bool = False) -> Floats:
        """The mean steps to come back to each state, 1 / pi; infinite for a transient one.

        At a higher order, a symbol may be in several recurrent classes. It then has no one time, and gets NaN.
        """
        if by_symbol:
            return long_run.return_times_of_symbols(self.process)
        return long_run.return_times(self.structure)

    def eigenvalues(self, count: int = 6) -> Array:
        """The eigenvalues of largest modulus, largest first; right to six decimals, or `CannotSolve` is raised."""
        return mixing.eigenvalues(self.structure, checks.whole_number(count, "count", 1))

    def mixing(self, distance: float = 0.25) -> Mixing:
        """The spectral gap, and the steps until every start is within `distance` of the limit, in total variation."""
        return mixing.measure(self.process, long_run.common_limit(self.structure, self._naming.as_given), distance)

    # Getting there. Each vector has an entry for each starting state.

    def hitting_probabilities(self, targets: StateNames, avoid: StateNames | None = None) -> Floats:
        """P(ever reaching a target), before any state in `avoid`; 1 on the targets themselves."""
        wanted, barred = self._naming.targets_and_barred(targets, avoid)
        return passage.hitting_probabilities(self.structure, wanted, barred)

    def hitting_times(self, targets: StateNames, *, given_hit: bool = False) -> Floats:
        """The mean steps to reach a target; 0 on the targets, and infinite where that may never happen.

        With `given_hit`, the mean over the paths that do reach one; NaN where none does.
        """
        if given_hit:
            return passage.times_given_hit(self.structure, self._naming.targets(targets))
        return passage.hitting_times(self.structure, self._naming.targets(targets))

    def first_passage(self, targets: StateNames, steps: int, start: Start | None = None) -> Floats:
        """P(a target is first entered at step 1, 2, ...): (steps, states), or (steps,) from a start.

        From a target itself, that is the first return.
        """
        distribution = None if start is None else self._start(start)
        wanted = self._naming.targets(targets)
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
        return describing.absorption(self.process, self._naming)

    def removal_effects(
        self, target: StateNames, *, start: Start | None = None, among: StateNames | None = None
    ) -> RemovalEffects:
        """For each symbol, the share of the chance of reaching `target` that is lost if paths through it fail.

        At a higher order, a symbol is removed from every history that holds it. The effects are exact, and scaled to
        sum to 1 they share out the credit for reaching the target.

        Args:
            target: The state or states to reach, such as a conversion.
            start: Where paths start. By default, `initial`.
            among: The symbols to try removing. By default all but the target, and the ends that never lead to it.
        """
        wanted = self._naming.targets(target)
        chosen = None if among is None else self._naming.mask(among)
        found = removal.removal_effects(self.process, self.histories, self._start(start), wanted, chosen)
        return describing.removal_effects(self._naming, self.counts, wanted, found)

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

        A sequence with a weight counts as so many copies of it.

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
        estimate, source = fitting.estimate_chain(sequences, absorbing, states, order, smoothing, end)
        self = cls.__new__(cls)  # What was counted needs no check, and no copy.
        self._hold_matrix(CheckedTransitions(estimate.transitions, estimate.states, None), estimate.histories)
        self._hold_fit(estimate.initial, estimate.counts, source, fitting.report_on(estimate, source))
        return self

    @staticmethod
    def test_order(
        sequences: SequenceData, order: int = 1, *, absorbing: StateNames | None = None, end: Name | None = None
    ) -> OrderTest:
        """Test whether the last `order` steps are enough, against one more.

        `absorbing` and `end` are as in `fit`, so that the test is on the transitions that the fit counts.
        """
        return fitting.test_order(sequences, order, absorbing, end)

    def intervals(self, level: float = 0.95) -> ChainIntervals:
        """Confidence intervals for a fitted chain: of each transition seen, and of the others too in a small chain."""
        if self.counts is None:
            raise InputError("this chain was not fitted, so it has no counts to give intervals from")
        return describing.intervals(self.process, self._naming, self.counts, level)

    @cached_property
    def _log_initial(self) -> Floats | None:
        return None if self.initial is None else log_of(self.initial[: len(self.symbols)])

    def _start(self, start: Start | None) -> Floats:
        """A start as a distribution over the states; by default, `initial`."""
        if start is not None:
            return self._naming.distribution(start, "start")
        if self.initial is None:
            raise InputError("the chain has no initial distribution, so a start is needed")
        return self.initial


def _read_only(matrix: Matrix) -> Matrix:
    frozen(matrix if isinstance(matrix, np.ndarray) else matrix.data)
    return matrix
