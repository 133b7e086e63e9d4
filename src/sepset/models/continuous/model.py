"""The finite Markov chain in continuous time: P(x(t + h) = j | x(t) = i) = rates[i, j] h, for a short time h."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import SequenceData, Source, as_sequences
from sepset.core.shards import PartitionedTable, SequenceShard, ShardedSequences
from sepset.engines.walk.matrices import Matrix
from sepset.models.allowed import Exact, Pattern, exact_states
from sepset.models.chain.model import MarkovChain
from sepset.models.chain.naming import Start, StateNames
from sepset.models.chain.results import CommunicatingClass
from sepset.models.continuous import ahead, drawing, evolution, validation
from sepset.models.continuous.generator import Generator
from sepset.models.continuous.results import ContinuousAbsorption, ContinuousForecast, Histories
from sepset.models.forecasts import Forecasts
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from scipy.sparse import sparray

    from sepset.models.continuous.fitting.covariates import Covariates
    from sepset.models.continuous.fitting.estimate import Estimate
    from sepset.models.continuous.fitting.fitter import Fitted
    from sepset.models.continuous.fitting.intervals import RateIntervals
    from sepset.models.continuous.fitting.prevalence import Prevalence
    from sepset.models.continuous.fitting.scoring import Regression


class ContinuousChain(Immutable, Shown):
    """A Markov chain in continuous time, on finitely many named states.

    It stays in a state for an exponential time, and then jumps. Times are numbers, in the unit that the rates are in.
    Wherever a start is asked for, give a state, a dict of state to probability, or a vector. Probabilities and mean
    times keep their relative accuracy however small they are; a solve that cannot raises `CannotSolve`.

    Args:
        rates: A square matrix of the rate from each state to each other: dense, SciPy sparse, a labelled frame, or a
            dict such as `{"well": {"ill": 0.2}}`. Each entry of the diagonal is 0, or minus the rest of its row.
        states: The names of the states. By default the labels of the rates, or 0, 1, ...
        initial: The distribution of the state at time 0, in any form that a start may take.
        orientation: "rows" if each row is a "from" state, or "columns" if each column is.
        source: The columns that the training data came from. `fit` sets it.
        report: How the chain was learned. `fit` sets it.
        estimate: The pattern, the effects of covariates and the errors. `fit` sets it.
    """

    kind = "continuous-chain"

    rates: Matrix  # with rows that sum to 0
    initial: Floats | None
    source: Source | None
    report: FitReport | None
    estimate: "Estimate | None"
    # The same chain in numbers, with what has been worked out about it so far. The views read this too.
    generator: Generator

    def __init__(
        self,
        rates: "ArrayLike | sparray | FrameLike | Mapping[Any, Any]",
        states: Iterable[Name] | None = None,
        initial: Start | None = None,
        *,
        orientation: str = "rows",
        source: Source | None = None,
        report: FitReport | None = None,
        estimate: "Estimate | None" = None,
    ) -> None:
        checked = validation.check_rates(rates, states, orientation)
        self.rates = checked.matrix
        self.generator = Generator(checked.matrix, checked.states)
        self.initial = None if initial is None else self.generator.naming.distribution(initial, "initial")
        self.source = source
        self.report = report
        self.estimate = estimate
        if estimate is not None:
            estimate.check_against(checked.matrix)

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the states, in the order of the rows of `rates`."""
        return self.generator.naming.states

    def __repr__(self) -> str:
        return f"<ContinuousChain: {counted(self.generator.size, 'state')}>"

    def with_absorbing(self, states: StateNames) -> "ContinuousChain":
        """The chain that stops for good once it is in one of these states."""
        chain = self.generator
        return ContinuousChain(chain.stopped_at(chain.naming.targets(states)), chain.names_if_any, self.initial)

    # Where it is at a time.

    def transitions(self, t: ArrayLike) -> Floats:
        """P(t) = exp(rates t), always dense: (states, states) for one time, or (times, states, states) for many."""
        times = validation.check_times(t)
        return _one_or_many(evolution.transitions(self.generator, times.reshape(-1)), times)

    def distribution(self, t: ArrayLike, start: Start | None = None) -> Floats:
        """The distribution over `states` a time after a start, or after `initial`; a row for each of several times."""
        times = validation.check_times(t)
        return _one_or_many(evolution.distributions(self.generator, self._start(start), times.reshape(-1)), times)

    def forecast(
        self,
        x: SequenceData | None = None,
        at: ArrayLike | None = None,
        *,
        start: Start | None = None,
        covariates: Mapping[Name, object] | None = None,
        level: float = 0.95,
        unknown: str = "error",
    ) -> ContinuousForecast | Forecasts:
        """The distribution of the state at some times to come. For several subjects, each answer is a `Sequences`.

        Args:
            x: The visits so far. Only the last state that was seen matters.
            at: How far ahead to look, from the last row or from the start: one time, or several.
            start: Where the chain is now, in place of visits. By default, `initial`.
            covariates: Their values from now on. By default the last ones in the visits, or else the `baseline`.
            level: How much a fitted chain's confidence intervals cover.
            unknown: "error", or "missing" to take a state that the chain does not know as a blank.
        """
        if x is not None and start is not None:
            raise InputError("give visits to go on from or a start, not both")
        if at is None:
            raise InputError("a chain in continuous time has no steps; name the times to forecast, as in at=[1, 5, 10]")
        times = validation.check_times(at, "at").reshape(-1)
        skip_unknown = names.skips_unknown(unknown)
        values = dict(covariates or {})
        data = None if x is None else as_sequences(x, self.source)
        if data is not None and len(data) != 1:
            of_one = partial(self.forecast, at=at, covariates=covariates, level=level, unknown=unknown)
            return Forecasts.in_time(of_one, data)
        if data is None:
            now = self._start(start)
        elif self.baseline and data.columns is not None:
            from sepset.models.continuous.fitting.forecasting import last_values, subject_now

            now = subject_now(data, self._regression(None, None, unknown))
            values = last_values(data, list(self.baseline), values)
        else:
            now = ahead.distribution_after(self.generator, data, self.unit, skip_unknown=skip_unknown)

        chain = self.given(values)
        probabilities = evolution.distributions(chain.generator, now, times)
        forecast = ContinuousForecast(self.states, times, probabilities, now, chain.generator)
        if chain.estimate is None:
            return forecast
        from sepset.models.continuous.fitting.forecasting import with_intervals

        return with_intervals(forecast, chain.estimate, chain.estimate.rates_in(chain.rates), level, values)

    # Stays and jumps.

    def mean_stays(self) -> Floats:
        """The mean length of one stay in each state, which is infinite for a state that is never left."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self.generator.leaving

    def jump_chain(self) -> MarkovChain:
        """The chain of the states in the order that they are visited. One that is never left is followed by itself."""
        return MarkovChain(self.generator.jump_matrix(), self.generator.names_if_any, self.initial)

    def expected_times(
        self, start: Start | None = None, *, horizon: ArrayLike | None = None, discount: float = 0.0
    ) -> Floats:
        """The mean total time in each state: from a start, or a row from each state.

        Args:
            start: Where the chain is at time 0.
            horizon: The time at which counting stops; several add a first axis. With none and no discount, a
                transient state has its time before absorption, and a recurrent one that can be reached has infinity.
            discount: The rate at which later time counts for less: a moment at time s has the weight
                exp(-discount s). For 3.5% a year, give log(1.035).
        """
        first = None if start is None else self._start(start)
        discount = validation.check_discount(discount, self.generator.fastest)
        if horizon is None or (isinstance(horizon, float) and horizon == math.inf):
            return evolution.times_for_ever(self.generator, first, discount)
        horizons = validation.check_times(horizon, "horizon")
        return _one_or_many(evolution.times_until(self.generator, first, horizons.reshape(-1), discount), horizons)

    def expected_visits(
        self, start: Start | None = None, *, horizon: ArrayLike | None = None, discount: float = 0.0
    ) -> Floats:
        """The mean number of stays in each state, that at the start included. It takes what `expected_times` does."""
        times = self.expected_times(start, horizon=horizon, discount=discount)
        return evolution.entries(self.generator, None if start is None else self._start(start), times)

    # Simulation.

    def simulate(
        self, horizon: float | None = None, seed: int | None = None, *, start: Start | None = None, subjects: int = 1
    ) -> Histories:
        """Whole random histories: a row at time 0, one at each jump, and one at the horizon unless absorbed by then.

        With no horizon, each goes on until it is absorbed. With no start and no initial distribution, the first state
        is drawn from the stationary distribution if the chain is irreducible.
        """
        end = None if horizon is None or horizon == math.inf else checks.non_negative(horizon, "horizon")
        count = checks.whole_number(subjects, "subjects", 1)
        rows = drawing.histories(self.generator, self._start_of_sample(start), end, count, checks.generator(seed))
        return drawing.named(self.generator, rows, self.source, self.baseline, is_complete=True)

    @overload
    def sample(
        self,
        times: ArrayLike | Sequence[ArrayLike],
        seed: int | None = None,
        *,
        start: Start | None = None,
        subjects: int,
        exact: Exact | None = None,
    ) -> Histories: ...

    @overload
    def sample(
        self,
        times: ArrayLike | Sequence[ArrayLike],
        seed: int | None = None,
        *,
        start: Start | None = None,
        exact: Exact | None = None,
    ) -> Array | Histories: ...

    def sample(
        self,
        times: ArrayLike | Sequence[ArrayLike],
        seed: int | None = None,
        *,
        start: Start | None = None,
        subjects: int | None = None,
        exact: Exact | None = None,
    ) -> Array | Histories:
        """The states that visits find: an array for one vector of times, or `Sequences` for several subjects.

        Args:
            times: The rising times of the visits; or a list with such a vector for each subject.
            seed: Give one to get the same sample again.
            start: Where the chain is at time 0. The default is as for `simulate`.
            subjects: How many subjects are seen at the same `times`.
            exact: For several subjects, states whose entry is seen when it happens, as a death is. Each entry gets a
                row of its own, and no visit follows one that is never left. By default, those of the fit.
        """
        chain = self.generator
        schedule = drawing.check_schedule(times, subjects)
        is_exact = exact_states(exact, self.states)
        if exact is None and self.estimate is not None and not schedule.is_single:
            is_exact = self.estimate.pattern.exact
        if schedule.is_single and is_exact.any():
            raise InputError("exact entries have times of their own, which an array cannot hold; give subjects=1")
        rows = drawing.visits(chain, self._start_of_sample(start), schedule, is_exact, checks.generator(seed))
        if schedule.is_single:
            return chain.naming.symbols_at(rows.states)
        return drawing.named(chain, rows, self.source, self.baseline, is_complete=False)

    # Classification.

    def classes(self) -> list[CommunicatingClass]:
        """The communicating classes, in the order of their first states. In continuous time none has a period."""
        return [replace(each, period=None) for each in self.generator.uniformised.classes()]

    @property
    def is_irreducible(self) -> bool:
        """Whether every state leads to every other."""
        return self.generator.uniformised.is_irreducible

    @property
    def is_ergodic(self) -> bool:
        """Whether it is irreducible, since in continuous time no chain cycles."""
        return self.is_irreducible

    @property
    def is_reversible(self) -> bool:
        """Whether some positive distribution has detailed balance: pi(i) Q(i, j) = pi(j) Q(j, i), to nine digits."""
        return self.generator.uniformised.is_reversible

    def reversed(self) -> "ContinuousChain":
        """The chain run backwards from its stationary distribution: Q*(i, j) = pi(j) Q(j, i) / pi(i)."""
        chain = self.generator
        backwards = validation.between_states(chain.uniformised.reversed().transitions)
        return ContinuousChain(backwards * chain.clock, chain.names_if_any)

    # The long run.

    def stationary(self) -> Floats:
        """The one distribution with pi Q = 0. Cost: 2 n^3 / 3 flops if dense."""
        return self.generator.uniformised.stationary()

    def stationary_distributions(self) -> Floats:
        """A row for each recurrent class. Every stationary distribution is a mixture of them."""
        return self.generator.uniformised.stationary_distributions()

    def limit(self, start: Start | None = None) -> Floats:
        """The distribution that the chain tends to from a start; with none, the one that all starts share."""
        return self.generator.uniformised.limit(start)

    def return_times(self) -> Floats:
        """The mean time from one entry to a state until the next; infinite if it is transient, or is never left."""
        return self.generator.uniformised.return_times() * self.mean_stays()

    # Getting there. Each vector has an entry for each starting state.

    def hitting_probabilities(
        self, targets: StateNames, avoid: StateNames | None = None, *, within: ArrayLike | None = None
    ) -> Floats:
        """P(reaching a target), before any state in `avoid`: ever, or `within` a time; a row for each of several."""
        chain = self.generator
        if within is None:
            return chain.uniformised.hitting_probabilities(targets, avoid)
        times = validation.check_times(within, "within")
        wanted, barred = chain.naming.targets_and_barred(targets, avoid)
        return _one_or_many(evolution.hit_within(chain, wanted, barred, times.reshape(-1)), times)

    def hitting_times(self, targets: StateNames, *, given_hit: bool = False) -> Floats:
        """The mean time to reach a target; 0 on the targets, and infinite where that may never happen.

        With `given_hit`, the mean over the histories that do reach one; NaN where none does.
        """
        return self.generator.in_time(self.generator.uniformised.hitting_times(targets, given_hit=given_hit))

    def absorption(self) -> ContinuousAbsorption:
        """Which recurrent class the chain ends in, and after how long."""
        chain = self.generator
        in_ticks = chain.uniformised.absorption()
        return ContinuousAbsorption(
            states=in_ticks.states,
            ends=in_ticks.ends,
            probabilities=in_ticks.probabilities,
            times=chain.in_time(in_ticks.times),
            times_by_end=chain.in_time(in_ticks.times_by_end),
            log_probabilities=in_ticks.log_probabilities,
        )

    # Learning from visits. These import `fitting` when they are called, so that a chain built by hand starts sooner.

    @classmethod
    def fit(
        cls,
        data: SequenceData | PartitionedTable,
        pattern: Pattern | None = None,
        exact: Exact = (),
        covariates: "Covariates" = (),
        *,
        states: Iterable[Name] | None = None,
        categories: Name | Iterable[Name] = (),
        unit: str | None = None,
        max_iter: int = 200,
        tol: float = 1e-12,
        callback: Callback = None,
    ) -> "ContinuousChain":
        """The rates of greatest likelihood, given each subject's first state, by Newton's method.

        Args:
            data: A column of states and any covariates, with times and perhaps weights, as from
                `Sequences.from_table(table, ["state", "age"], by="patient", order="years")`. A state may be blank.
            pattern: The transitions that have a rate: pairs such as `"1>2,2>1"` or `[(1, 2), (2, 1)]`, or a matrix
                whose nonzero entries mark them. By default, each change that is seen between two visits.
            exact: States whose every entry is recorded when it happens, as a death is. For fully observed histories,
                give True. With no pattern, the exact states are never left, unless all states are exact.
            covariates: Columns that multiply every rate; or a dict from each to its own pattern, or to None for all. A
                value holds from its row until the next. The chain's `rates` are those at its `baseline`.
            states: The states, in order. By default those of the data, sorted.
            categories: Covariates whose numbers stand for categories. One that holds text is a category anyway.
            unit: The unit of time of the rates, from "seconds" to "years". For dates the default is "days".
            max_iter: The most steps to take.
            tol: Stop when less than this is left to gain, for each interval between visits.
            callback: Is called with a `Progress` after each step.
        """
        from sepset.models.continuous.fitting import fitter
        from sepset.models.continuous.fitting.search import Limits

        limits = Limits.checked(max_iter, tol, callback)
        fitted = fitter.fit(
            data,
            pattern,
            exact_in(data, exact),
            covariates,
            states=states,
            categories=categories,
            unit=unit,
            limits=limits,
        )
        return cls._of(fitted)

    def refit(
        self,
        data: SequenceData | PartitionedTable,
        *,
        freeze: str | Iterable[str] = (),
        exact: Exact | None = None,
        unit: str | None = None,
        max_iter: int = 200,
        tol: float = 1e-12,
        callback: Callback = None,
    ) -> "ContinuousChain":
        """`fit`, starting from this chain. A rate that its pattern lacks, or that was built as 0, stays 0.

        `freeze` holds any of "rates", "effects", a rate such as "1>2", or the effects of a covariate by its name.
        `exact` and `unit` are by default those of the fit.
        """
        from sepset.models.continuous.fitting import fitter
        from sepset.models.continuous.fitting.search import Limits

        limits = Limits.checked(max_iter, tol, callback)
        regression = self._regression(exact_in(data, exact), unit)
        return self._of(fitter.refit(data, regression, self.estimate, self.source, freeze, limits))

    def log_likelihood(
        self,
        data: SequenceData | PartitionedTable,
        *,
        exact: Exact | None = None,
        unit: str | None = None,
        unknown: str = "error",
    ) -> float:
        """The sum of `log_likelihoods`, by the subjects' weights."""
        from sepset.models.continuous.fitting.scoring import total_log_likelihood

        shards = ShardedSequences.of(data, source=self.source).shards
        return shards.sum(total_log_likelihood, self._regression(exact_in(data, exact), unit, unknown))

    def log_likelihoods(
        self, data: SequenceData, *, exact: Exact | None = None, unit: str | None = None, unknown: str = "error"
    ) -> Floats:
        """The log-likelihood of each subject's visits, given its first state. An exact entry counts by its density.

        `exact` and `unit` are as for `fit`, and by default those of the fit. With `unknown="missing"`, a state that the
        chain lacks is a blank. A change that the pattern rules out is refused, with its subject and its row.
        """
        from sepset.models.continuous.fitting.scoring import log_likelihoods

        shard = SequenceShard(as_sequences(data, self.source))
        return log_likelihoods(shard, self._regression(exact_in(data, exact), unit, unknown))

    def intervals(self, level: float = 0.95) -> "RateIntervals":
        """Standard errors and confidence intervals for a fitted chain's rates, hazard ratios and mean stays."""
        from sepset.models.continuous.fitting.intervals import intervals

        if self.estimate is None:
            raise InputError("this chain was not fitted, so it has no errors to give intervals from")
        return intervals(self.estimate, self.estimate.rates_in(self.rates), self.states, level)

    def prevalence(
        self,
        data: SequenceData | PartitionedTable,
        at: ArrayLike | None = None,
        *,
        exact: Exact | None = None,
        unit: str | None = None,
    ) -> "Prevalence":
        """The share of subjects in each state, as observed and as fitted, `at` some times after their first visits."""
        from sepset.models.continuous.fitting.prevalence import prevalence

        times = None if at is None else validation.check_times(at, "at").reshape(-1)
        regression = self._regression(exact_in(data, exact), unit)
        return prevalence(ShardedSequences.of(data, source=self.source).shards, regression, times)

    @property
    def baseline(self) -> dict[Name, float | Name]:
        """The value of each covariate at which `rates` hold, and so every answer that follows from them.

        After a fit, that is a category's first level, and 0 for a number whose range takes in 0. For any other number
        it is the mean, rounded, or the lower of only two values.
        """
        return {} if self.estimate is None else self.estimate.baseline

    @property
    def unit(self) -> str | None:
        """The unit of time of a fitted chain's rates, if it has a name."""
        return None if self.estimate is None else self.estimate.unit

    @property
    def n_parameters(self) -> int:
        """How many rates and effects were fitted; for a chain built by hand, how many rates it has."""
        if self.estimate is None:
            return int((self.rates > 0).sum())
        return self.estimate.n_parameters

    def given(self, covariates: Mapping[Name, object]) -> "ContinuousChain":
        """The chain for a subject with these covariates, which become its `baseline`. Any others stay as they are."""
        if not covariates:
            return self
        if self.estimate is None or not self.baseline:
            raise InputError("the chain has no covariates")
        rates, estimate = self.estimate.moved(self.estimate.rates_in(self.rates), covariates)
        matrix = estimate.pattern.generator(rates)
        return ContinuousChain(
            matrix, self.states, self.initial, source=self.source, report=self.report, estimate=estimate
        )

    @classmethod
    def _of(cls, fitted: "Fitted") -> "ContinuousChain":
        rates, states, initial, source, report, estimate = fitted
        return cls(rates, states, initial, source=source, report=report, estimate=estimate)

    def _regression(self, exact: Exact | None, unit: str | None, unknown: str = "error") -> "Regression":
        from sepset.models.continuous.fitting.using import as_regression

        regression = as_regression(self.rates, self.states, self.estimate, exact, unit)
        return regression._replace(layout=regression.layout._replace(skip_unknown=names.skips_unknown(unknown)))

    def _start(self, start: Start | None) -> Floats:
        """A start as a distribution over the states; by default, `initial`."""
        if start is not None:
            return self.generator.naming.distribution(start, "start")
        if self.initial is None:
            raise InputError("the chain has no initial distribution, so a start is needed")
        return self.initial

    def _start_of_sample(self, start: Start | None) -> Floats:
        if start is None and self.initial is None and self.is_irreducible:
            return self.stationary()
        return self._start(start)


def exact_in(data: object, exact: Exact | None) -> Exact | None:
    """The exact states that were given; or all, for what `simulate` returns."""
    return True if isinstance(data, Histories) and data.is_complete else exact


def _one_or_many(answers: Floats, times: Floats) -> Floats:
    """An answer for each time; or for a time that was a plain number, its answer alone."""
    return answers if times.ndim else np.asarray(answers[0])
