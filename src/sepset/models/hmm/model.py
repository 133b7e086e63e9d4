"""The hidden Markov model: P(x, z) = pi(z_0) prod_t A(z_{t-1}, z_t) prod_t p(x_t | z_t)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Floats, Ints
from sepset.core.codebook import Codebook
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike
from sepset.core.future import future_of
from sepset.core.labels import in_order
from sepset.core.names import Name, counted
from sepset.core.objects import as_array, plain_value
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import (
    SequenceData,
    Sequences,
    Source,
    as_given,
    as_sequences,
    refuse_sentinels,
    without_weightless,
)
from sepset.core.sequences.weights import total_steps, weighted_count
from sepset.core.shards import PartitionedTable, ShardedSequences
from sepset.distributions.base import Emission, Sharing
from sepset.distributions.choice import EmissionChoice
from sepset.distributions.sharing import SharedChoice, checked_sharing, held_once, sharing_in_words
from sepset.learning.em import EM
from sepset.learning.journal import Journal, journalled
from sepset.learning.stopping import Stopping
from sepset.models.hmm import naming, simulation
from sepset.models.hmm.baum_welch import e_step
from sepset.models.hmm.checking import Check, pseudo_residuals
from sepset.models.hmm.construction import (
    checked_chain,
    checked_source,
    given_sharing,
    learned_chain,
    matched_to_states,
    with_durations,
)
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.fitting import screening
from sepset.models.hmm.fitting.fitter import Fitter, HeldOut, StatesWanted
from sepset.models.hmm.fitting.refitting import refit
from sepset.models.hmm.fitting.survey import Survey, digest
from sepset.models.hmm.forecasting import Forecast, HMMForecasts, forecast
from sepset.models.hmm.intervals import Intervals, intervals
from sepset.models.hmm.mean_stays import mean_stays
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.readings import without_true_readings
from sepset.models.hmm.results import Path, Sample, Selection
from sepset.models.hmm.state_queries import StateQueries
from sepset.models.hmm.streaming import Filter
from sepset.models.hmm.transform import Transform, TransformChoice, symbolic_columns
from sepset.models.hmm.transitions.stationary import StationaryTransitions
from sepset.models.named_trellis import NamedTrellis, first_sequence

if TYPE_CHECKING:
    from hmmlearn.base import BaseHMM

    from sepset.models.allowed import Pattern
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.continuous.fitting.covariates import Covariates
    from sepset.models.continuous.fitting.prevalence import Prevalence
    from sepset.models.continuous.model import ContinuousChain
    from sepset.models.hmm.durations.public import Durations


class HMM(StateQueries):
    """A Markov chain over K hidden states, each with a distribution for what is seen.

    `initial` is (K,), a state, a dict, or "stationary". `transitions` is (K, K), with a row for each "from" state, and
    may be a SciPy sparse matrix; `effects` make them depend on covariates, which follow the modelled columns in the
    data. Data is one sequence (a list, an array, a string or a table) or a `Sequences`, and per-step results come back
    in the same form. None and NaN are missing; so is a symbol that the model does not know, with `unknown="missing"`.

    `shared` names the parameters that a refit keeps equal across states. With a `transform`, data holds levels, and
    the emissions and every likelihood are of their changes. Both are as in `fit`.

    With `durations` it is semi-Markov: they say how long a state lasts, and `transitions`, whose diagonal is zero, say
    which comes next.

    A model in continuous time comes from `from_rates` or `fit(time="continuous")`. It has `rates`, and its
    `transitions` are those over one unit of time.

    Labelled parameters are matched to `states` by name. With no `states`, their labels are the names.

    Every query costs O(steps K^2) time; or O(steps L), if only a few of the transitions, L, are possible.
    """

    kind = "hmm"

    def __init__(
        self,
        initial: ArrayLike | Mapping[Name, float],
        transitions: ArrayLike | FrameLike,
        emissions: Emission,
        states: Iterable[Name] | None = None,
        *,
        effects: TransitionEffects | None = None,
        durations: "Durations | None" = None,
        shared: SharedChoice = (),
        transform: TransformChoice = None,
        source: Source | None = None,
        report: FitReport | None = None,
        selection: Selection | None = None,
    ) -> None:
        if not isinstance(emissions, Emission):
            raise InputError("emissions must be a Categorical, a Gaussian, a Poisson or another Emission")
        has_durations = durations is not None
        state_names, chain = checked_chain(
            initial, transitions, effects, states, emissions, has_durations=has_durations
        )
        if has_durations:
            chain = with_durations(chain, durations, state_names)
        self._keep(Parameters(chain, emissions), state_names, source, report, selection)
        self.sharing = given_sharing(shared, self.emissions, self.columns)
        self.transformer: Transform | None = None if transform is None else self._checked_transform(transform)

    def _checked_transform(self, choice: str | Mapping[Name, str]) -> Transform:
        return Transform.checked(choice, self.columns, symbolic_columns(self.emissions))

    def _keep(
        self,
        parameters: Parameters,
        states: tuple[Name, ...],
        source: Source | None,
        report: FitReport | None,
        selection: Selection | None,
    ) -> None:
        """Set every attribute, from a chain and names that have been checked."""
        chain = parameters.chain
        emissions = parameters.emissions.for_states(states)
        self.states = states
        self.initial = chain.initial
        self.transitions: Any = chain.shown_matrix()  # an array, or a `csr_array` if it came sparse
        self.rates = chain.rates
        self.unit = chain.time_unit
        self.exact = tuple(states[state] for state in chain.exact.nonzero()[0])
        self.is_stationary = isinstance(chain, StationaryTransitions)
        self.effects = chain.effects
        self.durations = chain.durations_for(states)
        self.emissions = emissions
        self.parameters = Parameters(chain, emissions)
        source = checked_source(source, emissions, self.parameters.n_covariates)
        self.source = source
        self.report = report
        self.selection = selection
        self.columns = naming.column_names(source, emissions.n_columns)
        self.covariates = naming.covariate_names(source, emissions.n_columns, self.parameters.n_covariates)

    @classmethod
    def from_parameters(
        cls,
        parameters: Parameters,
        states: Iterable[Name],
        source: Source | None,
        report: FitReport,
        selection: Selection | None = None,
        sharing: Sharing | None = None,
        transformer: Transform | None = None,
    ) -> Self:
        """A model with the numbers that a learner found."""
        state_names, chain = learned_chain(parameters, states)
        model = object.__new__(cls)
        model._keep(Parameters(chain, parameters.emissions), state_names, source, report, selection)
        vars(model).update(sharing=sharing or {}, transformer=transformer)
        return model

    @classmethod
    def from_rates(
        cls,
        initial: Name | ArrayLike | Mapping[Name, float],
        rates: ArrayLike | FrameLike | Mapping[Any, Any],
        emissions: Emission,
        states: Iterable[Name] | None = None,
        *,
        exact: Name | Iterable[Name] = (),
        effects: TransitionEffects | None = None,
        unit: str | None = None,
        shared: SharedChoice = (),
        source: Source | None = None,
        report: FitReport | None = None,
        selection: Selection | None = None,
    ) -> Self:
        """A model in continuous time, with `rates` as for a `ContinuousChain`. `initial` holds at each first row.

        The slopes of `effects` are log hazard ratios. `exact` and `unit` are as in `fit`.
        """
        from sepset.models.hmm.continuous.construction import chain_of_rates  # Models in steps need not import it.

        state_names, chain = chain_of_rates(initial, rates, emissions, states, exact, effects, unit)
        model = object.__new__(cls)
        model._keep(Parameters(chain.finished(), emissions), state_names, source, report, selection)
        vars(model).update(sharing=given_sharing(shared, model.emissions, model.columns), transformer=None)
        return model

    @classmethod
    def from_hmmlearn(cls, model: "BaseHMM") -> Self:
        """The same model as a fitted GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM."""
        from sepset.models.hmm.converting import emissions_of

        emissions = emissions_of(model)
        return cls(model.startprob_, model.transmat_, emissions)

    def __repr__(self) -> str:
        durations = "" if self.durations is None else f", {self.durations.family} durations"
        time = "" if self.rates is None else " in continuous time"
        return (
            f"<HMM{time}: {counted(len(self.states), 'state')}, {type(self.emissions).__name__} emissions{durations}>"
        )

    @cached_property
    def _state_codebook(self) -> Codebook:
        return Codebook(self.states, "state")

    @property
    def shared(self) -> tuple[str, ...]:
        """The parameters that are equal across states, each as "name" or "column=name"."""
        words = sharing_in_words(self.sharing, self.emissions, self.columns) + held_once(self.emissions)
        return tuple(dict.fromkeys(words))

    @property
    def transform(self) -> str | dict[Name, str] | None:
        """What is modelled in place of the data's levels: "log-return" or "difference", or one of those by column."""
        if self.transformer is None:
            return None
        return self.transformer.as_choice(self.columns, symbolic_columns(self.emissions))

    def modelled_title(self, column: Name) -> str:
        """What tables call a column as the emissions see it: its name, or one such as "price_log_return"."""
        return str(column) if self.transformer is None else self.transformer.title(self.columns.index(column), column)

    def transitions_at(self, covariates: ArrayLike | Mapping[Name, float]) -> Any:
        """The matrix for a transition into a step with these covariates: a row, or a dict by name."""
        if self.effects is None:
            return self.transitions
        row = as_array([plain_value(in_order(covariates, self.covariates, "the covariates"))]).reshape(1, -1)
        return self.parameters.chain.matrix_at(simulation.given_covariates(row, self.covariates, 1)[0])

    def mean_stays(self) -> Floats:
        """The mean length of a stay in each state, in steps or in time; infinite for a state that is never left.

        Any covariates are at their centre.
        """
        return mean_stays(self)

    def named_trellis(self, x: SequenceData, unknown: str = "error") -> NamedTrellis:
        """The scores of the first sequence, as `explain` shows them."""
        query = self.prepare(first_sequence(x, self.source), unknown)
        named = NamedTrellis(query.trellis(), self.as_modelled(query.data).steps, self.states, is_generative=True)
        if self.durations is None:
            return named
        from sepset.models.hmm.transitions.clocked import named_by_phase

        return named_by_phase(named, self.parameters.chain.over_phases)

    def _path(
        self,
        x: SequenceData,
        data: Sequences,
        indices: Ints,
        log_score: float,
        method: str,
        unknown: str,
        device: str = "cpu",
    ) -> Path:
        states = as_given(x, data, self._state_codebook.decode(indices))
        return Path(states, float(log_score), method, self, data, indices, unknown, device)

    def sample(
        self,
        steps: int | Sequence[int] | None = None,
        seed: int | None = None,
        *,
        times: ArrayLike | Sequence[ArrayLike] | None = None,
        subjects: int | None = None,
        covariates: SequenceData | None = None,
        first_level: float | None = None,
    ) -> Sample:
        """Simulate one sequence of `steps` steps, or one for each length in a list.

        A model with `covariates` needs a row of them for each step, and they come back as the last columns. One
        with a transform gives levels, from a `first_level` that is by default 100 for log-returns and 0 for
        differences; the sample's `changes` has what was drawn.

        A model in continuous time takes the `times` of visits in place of steps: one vector, which so many `subjects`
        share, or a vector for each. Its covariates may have a row for each subject.
        """
        if self.rates is not None or times is not None or subjects is not None:
            from sepset.models.hmm.continuous.simulation import sample_at

            return sample_at(self, steps, times, subjects, covariates, checks.generator(seed))
        if steps is None:
            raise InputError("give the number of steps to sample")
        lengths = checks.sample_lengths(steps, 3 * self.emissions.width + 2)
        values, path = simulation.draw(self.parameters, lengths, checks.generator(seed), covariates, self.covariates)
        states = self._state_codebook.decode(path)
        values, changes = simulation.as_levels(values, lengths, self.transformer, self.columns, first_level)
        if isinstance(steps, int) or not isinstance(plain_value(steps), Iterable):
            return Sample(values, states, self._source_of_samples, changes)
        return Sample(Sequences(values, lengths), Sequences(states, lengths), self._source_of_samples, changes)

    @cached_property
    def _source_of_samples(self) -> Source:
        return self.source or Source((*self.columns, *self.covariates))

    # Checking it, and using it.

    def check(self, x: SequenceData, seed: int | None = 0, *, unknown: str = "error") -> Check:
        """Pseudo-residuals and their tests, and each state's share of the time and mean stay."""
        query = self.prepare(as_sequences(x, self.source).without_weightless(), unknown)
        if not len(query.data.steps):
            raise InputError("there is no data to check")
        residuals = pseudo_residuals(query, checks.generator(seed))
        log_likelihood, counts = e_step(query.observations, self.parameters)
        return Check(
            path=self.decode(query.data, unknown=unknown),
            log_likelihood=log_likelihood,
            steps=weighted_count(query.observations.has_value(), query.observations.step_weights),
            shares=counts.transitions.occupancy / total_steps(query.data.lengths, query.data.weights),
            residuals=query.data.like(residuals, self.columns),
        )

    def intervals(
        self,
        x: SequenceData,
        level: float = 0.95,
        *,
        labels: SequenceData | None = None,
        freeze: str | Iterable[str] = (),
        unknown: str = "error",
    ) -> Intervals:
        """Standard errors and confidence intervals. Give the data, `labels` and `freeze` that the fit had."""
        data = as_sequences(x, self.source)
        if labels is not None:
            data, labels = without_weightless(data, labels)
        query = self.prepare(data.without_weightless(), unknown, labels)
        query.require_possible(query.infer().log_partition())
        observations = without_true_readings(query.observations, self.parameters, self.states, query.data)
        return intervals(self, observations, level, naming.frozen_names(freeze, self.parameters.freezable))

    def forecast(
        self,
        x: SequenceData | None = None,
        steps: int = 10,
        *,
        at: ArrayLike | None = None,
        start: object = None,
        level: float = 0.95,
        covariates: SequenceData | None = None,
        seed: int | None = 0,
        unknown: str = "error",
    ) -> Forecast | HMMForecasts:
        """The distribution of the next steps of each sequence. For several, each answer is a `Sequences`.

        Their `covariates`, unless given, stay at their last values. A model in continuous time has no steps: `at` says
        how far past the last row to look, or past a `start`, which is a state or a distribution in place of `x`.
        """
        query = self.prepare([] if x is None else x, unknown)
        if len(query.data) != 1:
            of_one = partial(
                self.forecast,
                steps=steps,
                at=at,
                start=start,
                level=level,
                covariates=covariates,
                seed=seed,
                unknown=unknown,
            )
            of_each = HMMForecasts.in_steps if self.rates is None else HMMForecasts.in_time
            return of_each(of_one, query.data)
        if self.rates is not None or at is not None or start is not None:
            from sepset.models.hmm.continuous.forecasting import forecast_at

            return forecast_at(self, query, at, level, covariates, start)
        seed = None if seed is None else checks.whole_number(seed, "seed")
        steps = checks.whole_number(steps, "steps", 1)
        ahead = forecast(self, query, self._shortcut.last_filtered(query), steps, level, covariates, seed)
        future = future_of(query.data, steps)
        return ahead if future is None else replace(ahead, future=future)

    def stream(self, lag: int = 0, *, unknown: str = "error") -> Filter:
        """A filter that takes one step at a time. With a `lag`, it also smooths the step that many before."""
        return Filter(self, lag, unknown)

    def to_chain(self, covariates: SequenceData | None = None) -> "ContinuousChain":
        """The hidden chain of a model in continuous time, for P(t), hitting times and the like.

        `covariates` are a dict by name, or a row. By default they are at their centre, as for `rates`.
        """
        from sepset.models.hmm.continuous.analysis import hidden_chain

        return hidden_chain(self, covariates)

    def prevalence(self, x: SequenceData, at: ArrayLike | None = None) -> "Prevalence":
        """In continuous time, the fitted and observed shares `at` some times after each subject's first visit.

        They are of the readings, if those name the states; otherwise the observed ones follow the likeliest path.
        """
        from sepset.models.hmm.continuous.analysis import prevalence

        return prevalence(self, x, at)

    def to_bayesnet(self, steps: int) -> "BayesNet":
        """The model unrolled, with variables "state_0", "symbol_0", "state_1", ... Emissions must be categorical."""
        from sepset.models.hmm.unrolling import unroll  # Networks take long to import.

        if self.durations is not None:
            raise InputError("an HMM with durations cannot become a Bayesian network: its states are no Markov chain")
        return unroll(self.parameters, self.states, steps)

    # Learning.

    @classmethod
    def fit(
        cls,
        x: SequenceData | PartitionedTable,
        states: StatesWanted = None,
        *,
        labels: SequenceData | None = None,
        held_out: HeldOut = None,
        emissions: EmissionChoice = None,
        covariance: str = "diagonal",
        components: int | None = None,
        shared: SharedChoice = (),
        transform: TransformChoice = None,
        covariates: Name | Iterable[Name] = (),
        lags: int = 0,
        transition_covariates: "Covariates" = (),
        pattern: "Pattern | None" = None,
        time: str = "discrete",
        exact: Name | Iterable[Name] = (),
        misreadings: "Pattern | None" = None,
        unit: str | None = None,
        durations: str | None = None,
        min_duration: int = 1,
        max_duration: int | None = None,
        initial: Name | ArrayLike | Mapping[Name, float] = "blended",
        sort_by: str | None = None,
        smoothing: float = 0.0,
        restarts: int = 10,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        seed: int | None = 0,
        callback: Callback = None,
        checkpoint: Journal | None = None,
        device: str = "cpu",
    ) -> Self:
        """Learn a model: by counting if every step has a label, else by Baum-Welch from several starts.

        - `states` is a count, names, or a `range` of counts, of which the best by BIC is kept. By default they are the
          labels' names, or 2.
        - `labels` has the state of each step, or None where that is not known.
        - `held_out` is other data, or a share of this, to score each count of states on.
        - `emissions` is a kind, or one for each column as a list or a dict. By default numbers are "gaussian" and text
          is "categorical".
        - `covariance` is "diagonal", "full" or "shared". `components` makes each state a mixture of so many Gaussians.
        - `shared` names parameters of the emissions that are equal in all states, such as ["slopes", "variances"]. For
          one column of several, give "column=name", or a dict of names by column.
        - `transform` is "log-return" or "difference", for all columns of numbers or as a dict by column. The model is
          then of the changes, and it takes levels wherever it takes data. Covariates stay as they are.
        - `covariates` and `lags` move Gaussian means, and `transition_covariates` the transitions.
        - `pattern` is "left-to-right", or a matrix with 0 for each transition that is ruled out. A sparse one gives a
          sparse model.
        - `durations` makes it semi-Markov, with "negative-binomial", "poisson", "geometric" or "free" stays of at least
          `min_duration` steps. `max_duration` rules out longer ones; by default none is ruled out.
        - `time="continuous"` learns `rates`, from the times that order the rows; dates are counted in `unit`, by
          default days. `pattern` may then be pairs, as "well>ill,ill>dead", and `initial` a state or a distribution
          to hold. The `exact` states, such as death, are entered at the time of their row. Where the readings are the
          states' own names, `misreadings` are the pairs "true>read" that may occur, and a labelled row has none.
        - `initial`: "blended" counts one more sequence, which starts where the chain spends its time, so that new
          data may start in any state. "free" is the textbook maximum, and "stationary" follows the transitions.
        - `sort_by` is "mean" or "spread", lowest first. By default it is whichever does more to separate the states.
        - `smoothing` is added to every count in a probability table.
        - `restarts` is the number of starts, and `seed` decides them.
        - `max_iter` caps a run's iterations, and `tol` is the least gain in log-likelihood for each step of data.
        - `callback` gets a `Progress` after each iteration. `checkpoint` is a `Checkpoint` to go on from.
        - `device` is "cpu" or "cuda".
        """
        states, pattern, emissions = matched_to_states(plain_value(states), pattern, emissions, time)
        held_out = plain_value(held_out)
        fitter = Fitter.checked(
            emissions=emissions,
            covariance=covariance,
            components=components,
            shared=shared,
            transform=transform,
            covariates=covariates,
            lags=lags,
            transition_covariates=transition_covariates,
            pattern=pattern,
            states=states,
            time=time,
            exact=exact,
            misreadings=misreadings,
            unit=unit,
            durations=durations,
            min_duration=min_duration,
            max_duration=max_duration,
            initial=initial,
            sort_by=sort_by,
            smoothing=smoothing,
            restarts=restarts,
            max_iter=max_iter,
            tol=tol,
            seed=seed,
            callback=callback,
            checkpoint=checkpoint,
            device=device,
        )
        notes: list[str] = []
        is_arranged = isinstance(x, PartitionedTable | Sequences)  # The user has said what the sequences are.
        if not is_arranged:
            x, notes = screening.screened(as_sequences(x), fitter.form, states)
        if isinstance(x, Sequences):
            screening.refuse_marks_for_blanks(x, fitter.form, time)
        data = fitter.arrange(ShardedSequences.of(x, labels))

        held_out_share = held_out if isinstance(held_out, float) else None
        with journalled(checkpoint, partial(digest, data), states, held_out_share, fitter):
            survey = Survey.of(data, fitter.form)
            fitted, selection = fitter.fit(data, survey, states, held_out)
        report = replace(fitted.report, notes=(*notes, *fitted.report.notes))
        return cls.from_parameters(
            fitted.parameters, fitted.states, data.source, report, selection, fitted.sharing, survey.transformer
        )

    def refit(
        self,
        x: SequenceData | PartitionedTable,
        *,
        labels: SequenceData | None = None,
        freeze: str | Iterable[str] = (),
        shared: SharedChoice = None,
        smoothing: float = 0.0,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        unknown: str = "error",
        callback: Callback = None,
        checkpoint: Journal | None = None,
        device: str = "cpu",
    ) -> Self:
        """Baum-Welch from this model. States keep their order and names, and zeros stay zero.

        `freeze` holds any of "initial", "transitions", "durations" and "emissions", or an emission's own parameters,
        such as "means". With `tol=None`, exactly `max_iter` plain iterations are run. What the model shares stays
        shared, unless `shared` says otherwise. The rest are as for `fit`.
        """
        em = EM(Stopping.checked(max_iter, tol), callback, checkpoint)
        frozen = naming.frozen_names(freeze, self.parameters.freezable)
        if not isinstance(x, PartitionedTable):
            x = as_sequences(x, self.source)
            refuse_sentinels(x, self._measured_places, codes_deaths=self.parameters.chain.is_timed)
        data = ShardedSequences.of(x, labels, self.source)
        if self.transformer is not None:
            data = self.transformer.of_shards(data)
        sharing = self.sharing if shared is None else checked_sharing(shared, self.emissions, self.columns)
        parameters, report = refit(self.parameters, self.states, data, em, frozen, sharing, smoothing, unknown, device)
        source = data.source or self.source
        return self.from_parameters(parameters, self.states, source, report, None, sharing, self.transformer)
