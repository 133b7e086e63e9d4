"""The finite Markov chain: P(x_{t+1} = j | x_t = i) = transitions[i, j]."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sepset.core import checks, names
from sepset.core.arrays import Array, Bools, Floats, Ints, log_of
from sepset.core.errors import ImpossibleEvidence, InputError, TooLarge
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.report import FitReport
from sepset.core.sequences import Sequences, Source, as_sequences, spacing_notes
from sepset.core.shards import Spread, Stretch, Stretches
from sepset.engines.walk import powers
from sepset.engines.walk.sampling import sample_paths
from sepset.models.chain import learning, long_run, order_test, passage, paths, validation
from sepset.models.chain.histories import MAX_ORDER, History, any_past, state_after
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.results import Absorption, ChainForecast, ChainIntervals, CommunicatingClass, Mixing, OrderTest
from sepset.models.chain.structure import Structure
from sepset.models.shown import Shown


class MarkovChain(Immutable, Shown):
    """`transitions` is dense or SciPy sparse, with a row for each "from" state, unless `orientation="columns"`.

    Wherever a start or `initial` is asked for, give a state, a dict of state to probability, or a vector.
    Stationary laws, hitting probabilities and times keep their relative accuracy however small they are; a solve
    that cannot raises `CannotSolve`.

    In a fitted chain of higher order, each state is one of the `histories`, a run of the last few `symbols`. Paths,
    samples and forecasts are in symbols. As a target, a symbol stands for every state that ends in it.
    """

    kind = "chain"

    def __init__(
        self,
        transitions: Any,
        states: Iterable[Name] | None = None,
        initial: Any = None,
        *,
        orientation: str = "rows",
        histories: Sequence[Sequence[Name]] | None = None,
        counts: Any = None,
        source: Source | None = None,
        report: FitReport | None = None,
    ) -> None:
        self.transitions, self.states = validation.stochastic(transitions, states, orientation)
        self._chain = Structure(self.transitions)
        self.histories, self.symbols, self._shows = validation.histories(histories, self.states)
        self.order = 1 if self.histories is None else max(map(len, self.histories))
        self.process = SymbolProcess(self._chain, self._shows, len(self.symbols), self.order)
        self.initial = None if initial is None else checks.as_law(initial, self._position, len(self.states), "initial")
        self.counts = None if counts is None else validation.counts(counts, self.transitions)
        self.source, self.report = source, report

    def __repr__(self) -> str:
        return f"<MarkovChain: {counted(len(self.states), 'state')}>"

    @cached_property
    def _index(self) -> dict[Name, int]:
        return names.name_index(self.states)

    def _position(self, state: object) -> int:
        if self.states[:1] == (0,) and type(state) is int and self.states[state : state + 1] == (state,):
            return state  # Spares a large chain with no names from building its index.
        return names.position(state, self._index, self.states, "state")

    def _start(self, start: Any) -> Floats:
        if start is None and self.initial is None:
            raise InputError("the chain has no initial law, so a start is needed")
        return checks.as_law(self.initial if start is None else start, self._position, len(self.states), "start")

    def _set(self, states: Any) -> Bools:
        chosen = np.zeros(len(self.states), bool)
        chosen[[self._position(state) for state in names.one_or_many(states)]] = True
        return chosen | chosen[self._shows]

    def _targets(self, states: Any) -> Bools:
        if not (targets := self._set(states)).any():
            raise InputError("name at least one target state")
        return targets

    def _named(self, indices: Ints) -> tuple[Name, ...]:
        return tuple(map(self.states.__getitem__, indices.tolist()))

    # Steps and paths.

    def power(self, steps: int) -> Any:
        """The n-step matrix, dense or sparse as `transitions` is."""
        return powers.power(self.transitions, checks.whole_number(steps, "steps"))

    def distribution(self, steps: int, start: Any = None) -> Floats:
        """The law of the state after `steps` steps."""
        return powers.advance(self._start(start), self.transitions, checks.whole_number(steps, "steps"))

    def forecast(self, x: Any = None, steps: int = 10, *, start: Any = None, unknown: str = "error") -> ChainForecast:
        """The law of each of the next steps, after the path `x` or from a start."""
        if x is not None and start is not None:
            raise InputError("give a path to go on from or a start, not both")
        sources = [self.source]
        if x is None:
            now = self._start(start)
        else:
            data = as_sequences(x, self.source)
            sources.append(data.source)
            now = self._after(self._text(data, unknown))
        ahead = paths.laws_ahead(self._chain, self._shows, now, checks.whole_number(steps, "steps", 1))
        return ChainForecast(self.symbols, ahead[1:], ahead[0], spacing_notes(*sources))

    def _after(self, text: learning.Text) -> Floats:
        """P(the state at the end | the path).

        Only the steps that the end depends on are read, so a move never seen in training does no harm before them.
        """
        known, rest = paths.last_known_steps(text, self.order)
        state = known[-1]
        if self.histories is not None:
            run = tuple(self.symbols[code] for code in known)
            whole = len(known) + len(rest) == len(text.codes)
            state = state_after(run, whole, self._history_index, any_past(self.symbols))
        now = paths.distribution_after(self._chain, self._shows, state, rest)
        if not now.any():
            raise ImpossibleEvidence("the chain gives this path probability zero, so nothing can follow it")
        return now

    @cached_property
    def _history_index(self) -> dict[History, int]:
        return {history: state for state, history in enumerate(self.histories or ())}

    def _text(self, x: Any, unknown: str) -> learning.Text:
        data = as_sequences(x, self.source)
        return learning.encode(data, self.symbols, names.skips_unknown(unknown))

    def log_likelihoods(self, x: Any, *, unknown: str = "error") -> Floats:
        """log P of each path; given its first state, if there is no initial law. Missing steps are summed over."""
        first = None if self.initial is None else log_of(self.initial[: len(self.symbols)])
        return paths.log_likelihoods(self._chain, self._shows, first, self._text(x, unknown))

    def log_likelihood(self, x: Any, *, unknown: str = "error") -> float:
        """`log_likelihoods`, summed."""
        return float(self.log_likelihoods(x, unknown=unknown).sum())

    def sample(self, steps: int | Sequence[int], seed: int | None = None, *, start: Any = None) -> Any:
        """A path of `steps` states, or a `Sequences` for a list of lengths. With no start and no initial law, the
        first state is drawn from the stationary law if the chain is irreducible, and else evenly."""
        if start is None and self.initial is None:
            start = (
                self._chain.laws
                if len(self._chain.classes.closed) == 1
                else np.full(len(self.states), 1 / len(self.states))
            )
        lengths, rows = checks.sample_lengths(steps, 4), self._chain.rows
        links = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data
        path = names.decode(
            self._shows[sample_paths(self._start(start), *links, lengths, checks.generator(seed))], self.symbols
        )
        return Sequences(path, lengths) if isinstance(steps, Iterable) else path

    # Classification.

    def classes(self) -> list[CommunicatingClass]:
        """The communicating classes, in the order of their first states."""
        found = self.process.classes
        facts = enumerate(zip(found.closed.tolist(), found.periods.tolist(), strict=True))
        return [
            CommunicatingClass(self._named(found.members(n)), closed, period or None) for n, (closed, period) in facts
        ]

    def as_first_order(self) -> "MarkovChain":
        """The same matrix as a chain of order 1, in which each history is a plain state."""
        return self if self.order == 1 else MarkovChain(self.transitions, self.states, self.initial)

    @property
    def is_irreducible(self) -> bool:
        return self.process.is_irreducible

    @property
    def is_ergodic(self) -> bool:
        """Whether it is irreducible and aperiodic."""
        return self.is_irreducible and bool(self._chain.classes.periods[self._chain.ends[0]] == 1)

    @property
    def is_reversible(self) -> bool:
        """Whether some positive law has detailed balance: pi(i) P(i, j) = pi(j) P(j, i), to nine digits."""
        return self.process.is_reversible

    def first_positive_power(self) -> int | None:
        """The least n for which every entry of P^n is positive; None unless the chain is ergodic."""
        if self.is_ergodic and len(self.states) > powers.DENSE_SPECTRUM:
            raise TooLarge(f"the first positive power is found for up to {powers.DENSE_SPECTRUM:,} states")
        return long_run.first_positive_power(self.process) if self.is_ergodic else None

    def reversed(self) -> "MarkovChain":
        """The chain run backwards from its stationary law: P*(i, j) = pi(j) P(j, i) / pi(i)."""
        if self.order > 1:
            raise InputError(f"only a chain of order 1 can be reversed, and this has order {self.order}")
        if not self._chain.recurrent.all():
            raise InputError(
                f"{self.states[self._chain.recurrent.argmin()]!r} is transient, so the chain has no reverse"
            )
        if self.is_reversible:
            return MarkovChain(self.transitions, self.states)
        backwards = long_run.time_reversed(self._chain)
        return MarkovChain(backwards if sparse.issparse(self.transitions) else backwards.toarray(), self.states)

    # The long run.

    def stationary(self) -> Floats:
        """The one law with pi P = pi. Cost: 2 n^3 / 3 flops if dense."""
        long_run.require_one_end(
            self._chain, self.states, "it has many stationary laws; see stationary_distributions()"
        )
        return self.process.by_symbol(self._chain.laws.copy())

    def stationary_distributions(self) -> Floats:
        """One law for each recurrent class: (classes, states). Every stationary law is a mixture of them."""
        chain = self._chain
        checks.check_memory(9 * len(chain.ends) * chain.size, f"{len(chain.ends):,} stationary laws", checks.MAX_RESULT)
        return self.process.by_symbol((chain.classes.of == self.process.ends[:, None]) * chain.laws)

    def limit(self, start: Any = None, *, average: bool = False) -> Floats:
        """The limit of `distribution`; with no start, the one that all starts share. With `average`, the long-run
        share of time in each state, which a periodic chain has too."""
        by_state = long_run.limit(self._chain, self.states, None if start is None else self._start(start), average)
        return self.process.by_symbol(by_state)

    def eigenvalues(self, count: int = 6) -> Array:
        """The eigenvalues of largest modulus, largest first; right to six decimals, or `CannotSolve` is raised."""
        return long_run.eigenvalues(self._chain, checks.whole_number(count, "count", 1))

    def mixing(self, distance: float = 0.25) -> Mixing:
        """The spectral gap, and the steps until every start is within `distance` of the limit."""
        return long_run.mixing(self.process, long_run.limit(self._chain, self.states, None, False), distance)

    # Getting there. Each vector has an entry for each starting state.

    def hitting_probabilities(self, targets: Any, avoid: Any = None) -> Floats:
        """P(ever reaching a target), before any state in `avoid`; 1 on the targets themselves."""
        if (both := (wanted := self._targets(targets)) & (barred := self._set(avoid))).any():
            raise InputError(f"{self.states[both.argmax()]!r} is both a target and to be avoided")
        return passage.hitting_probabilities(self._chain, wanted, barred)

    def hitting_times(self, targets: Any, *, given_hit: bool = False) -> Floats:
        """The mean steps to reach a target; 0 on the targets, and infinite where that may never happen.

        With `given_hit`, the mean over the paths that do reach one; NaN where none does.
        """
        return (passage.times_given_hit if given_hit else passage.hitting_times)(self._chain, self._targets(targets))

    def return_times(self) -> Floats:
        """The mean steps to come back, 1 / pi; infinite for a transient state."""
        symbols, shares = self.process.recurrent_shares()
        times = np.full(len(self.symbols), np.inf)
        with np.errstate(divide="ignore", over="ignore"):
            times[symbols] = 1 / shares
        times[np.bincount(symbols, minlength=len(times)) > 1] = np.nan
        return times

    def expected_visits(self, start: Any = None) -> Floats:
        """The mean visits to each state, the start included: from a start, or (states, states) from each."""
        if start is not None:
            return self.process.by_symbol(passage.expected_visits(self._chain, self._start(start)[None])[0])
        checks.check_memory(40 * len(self.states) ** 2, "the visits from every state", advice="Give a start")
        return self.process.by_symbol(passage.expected_visits(self._chain, np.eye(len(self.states))))

    def absorption(self) -> Absorption:
        """Which recurrent class the chain ends in, and after how many steps."""
        found = passage.absorption(self._chain, self.process.ended())
        ends = tuple(self._named(self.process.symbols_of_end(end)) for end in self.process.ends)
        if len(set(ends)) < len(ends):
            ends = tuple(self._named(self._chain.members[end]) for end in self.process.ends)
        return Absorption(
            self.states, ends, found.probabilities, found.times, found.times_by_end, found.log_probabilities
        )

    def first_passage(self, targets: Any, steps: int, start: Any = None) -> Floats:
        """P(a target is first entered at step 1, 2, ...): (steps, states), or (steps,) from a start.

        From a target itself, that is the first return.
        """
        law = None if start is None else self._start(start)
        return passage.first_passage(self._chain, self._targets(targets), checks.whole_number(steps, "steps", 1), law)

    # Learning.

    @classmethod
    def fit(
        cls,
        sequences: Any,
        absorbing: Any = None,
        *,
        states: Iterable[Name] | None = None,
        order: int = 1,
        smoothing: float = 0.0,
        end: Name | None = None,
    ) -> Self:
        """Count the moves in one path or a `Sequences`. `smoothing` is added to every count.

        A state that is never left absorbs if it ends several sequences. So does any named in `absorbing`. Any other
        such state takes the overall frequencies of next states. `end` names an absorbing state that is put after each
        sequence that stops outside `absorbing`, for where stopping is itself an outcome.
        `states` sets the states and their order.

        Of 20 sequences or more, each is a case, followed from its start to its first absorbing state. Fewer, if none
        of their states absorbs, are windows on a process that goes on: their starts count as steps like any other.
        """
        data = Stretches.of(sequences)
        given = list(states) if states is not None else names.sorted_names(data.shards.sum(learning.symbols_in))
        known = names.check_names(given, len(given), "state")
        index = names.name_index(known)
        if not data.lengths.any():
            raise InputError("no step is followed by another, so there is no move to learn from")
        request = learning.Request(
            symbols=known,
            order=_check_order(order),
            stops=[names.position(state, index, known, "state") for state in names.one_or_many(absorbing)],
            end=None if end is None else names.as_name(end, "state"),
            cases=int(np.count_nonzero(data.lengths)) >= learning.MANY_SEQUENCES,
            compact=isinstance(sequences, Spread),
        )
        seen = data.shards.sum(learning.tally_stretch, request)
        fitted = learning.learn(seen, request, checks.non_negative(smoothing, "smoothing"))
        score = fitted.log_likelihood
        notes = (*fitted.notes, *spacing_notes(data.source))
        return cls(
            fitted.transitions,
            fitted.symbols if fitted.histories is None else validation.history_names(fitted.histories),
            fitted.initial,
            histories=fitted.histories,
            counts=fitted.counts,
            source=data.source,
            report=FitReport(score, score, (score,), 0, True, "counting is exact", fitted.steps, notes),
        )

    @staticmethod
    def test_order(sequences: Any, order: int = 1, *, absorbing: Any = None, end: Name | None = None) -> OrderTest:
        """Whether the last `order` steps are enough, against one more, for the transitions that `fit` counts."""
        data = as_sequences(sequences)
        known = learning.encode(data, None).symbols
        index = names.name_index(known)
        request = learning.Request(
            symbols=known,
            order=1,
            stops=[names.position(state, index, known, "state") for state in names.one_or_many(absorbing)],
            end=None if end is None else names.as_name(end, "state"),
            cases=int(np.count_nonzero(data.lengths)) >= learning.MANY_SEQUENCES,
            compact=False,
        )
        kept = learning.counted_transitions(learning.tally_stretch(Stretch(data), request), request, 0.0)
        return order_test.test_order(kept.text, kept.linked, _check_order(order))

    def intervals(self, level: float = 0.95) -> ChainIntervals:
        """Confidence intervals for a fitted chain: of each move seen, and of all others too in a small chain."""
        if self.counts is None:
            raise InputError("this chain was not fitted, so it has no counts to give intervals from")
        totals, small = self.counts.sum(axis=1), self.order == 1 and not sparse.issparse(self.counts)
        rows, columns = np.nonzero(np.outer(totals, np.ones(len(totals)))) if small else self.counts.nonzero()
        seen, ends = (
            self.counts[rows, columns],
            (names.decode(rows, self.states), names.decode(self._shows[columns], self.symbols)),
        )
        return ChainIntervals(level, *ends, seen, seen / totals[rows], *learning.wilson(seen, totals[rows], level))


def _check_order(order: int) -> int:
    if checks.whole_number(order, "order", 1) > MAX_ORDER:
        raise InputError(f"order is {order}; the limit is {MAX_ORDER}")
    return int(order)
