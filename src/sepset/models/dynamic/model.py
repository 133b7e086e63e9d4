"""The dynamic Bayesian network.

    P(shared, x_0, ..., x_T) = P(shared) P(x_0 | shared) product over t > 0 of P(x_t | x_{t-1}, shared)

Each of those terms is a product of nodes, as in a Bayesian network.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.frames import side_by_side
from sepset.core.immutable import FrozenDict, Immutable, KeepsCaches
from sepset.core.names import Name, counted
from sepset.core.objects import plain_value
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import SequenceData, Sequences, Source
from sepset.core.sequences.weights import weighted_sum
from sepset.learning.journal import Journal
from sepset.models.bayesnet.annotations import NO_ANNOTATIONS, Annotations
from sepset.models.bayesnet.learning import options
from sepset.models.bayesnet.learning.options import as_blank_marks, optional
from sepset.models.bayesnet.learning.recipe import NUMERIC, SCORES, Learned, Recipe, Refitted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.dynamic.checking import OneStepAhead, one_step_ahead
from sepset.models.dynamic.choosing import engine_for
from sepset.models.dynamic.engine import Engine, Observations
from sepset.models.dynamic.forecasting import Forecaster
from sepset.models.dynamic.information import at_latest_step, blanks_besides
from sepset.models.dynamic.learning import fitting
from sepset.models.dynamic.learning.hidden import as_hidden_size
from sepset.models.dynamic.numeric.matrices import Block, state_space_nodes
from sepset.models.dynamic.observations import always_observed, encode, naming_steps
from sepset.models.dynamic.results import DistributionsOnDemand, Forecast, Path, Posteriors, Sample, Values, check_level
from sepset.models.dynamic.slices import Node, Slices
from sepset.models.dynamic.streaming import DynamicFilter
from sepset.models.dynamic.unrolling import unroll
from sepset.models.factored.evidence import ByVariable
from sepset.models.factored.variables import VariableNames
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.factored.information.results import InformationValues


class DynamicNet(KeepsCaches, Immutable, Shown):
    """A Bayesian network that repeats through time.

    Its data is a table with a row for each step, or a `Sequences` of such tables. A blank is unobserved, a variable
    with no column is hidden, and a column that names no variable is ignored. Every verb takes time linear in the steps.

    Args:
        nodes: The repeating slice: a `CPT`, `Linear` or `Softmax` for each variable. A parent in the step before is
            named like "Rain[t-1]", and one further back like "Rain[t-2]".
        first: The nodes of the first step. A variable with no parent in an earlier step needs none. One that reaches
            back several steps may have several, and each takes over at the first step that has all its parents.
        shared: Variables with one value for a whole sequence, which any node may have as parents.
        last: Variables with one value, whose parents are in the sequence's last step.
        name: The network's name.
        missing: Values that stand for a blank in a table, such as -999.
        source: For a learned network, how its table was split into sequences and sorted.
        learned: For a learned network, the options of its fit and what the search found.
        report: How its last fit went.
        notes: What a reader of another program's file had to change or leave out.
        annotations: Its layout, titles and comments, which change no answer.
    """

    kind = "dynamic"

    def __init__(
        self,
        nodes: Iterable[Node],
        first: Iterable[Node] = (),
        shared: Iterable[Node] = (),
        last: Iterable[Node] = (),
        *,
        name: str | None = None,
        missing: Name | float | Iterable[Name | float] | None = (),
        source: Source | None = None,
        learned: Learned | None = None,
        report: FitReport | None = None,
        notes: Iterable[str] = (),
        annotations: Annotations = NO_ANNOTATIONS,
    ) -> None:
        self.slices = slices = Slices(nodes, first, shared, last, as_blank_marks(missing))
        self.variables = slices.variables
        self.nodes = FrozenDict((node.name, node) for node in slices.repeating)
        self.first = FrozenDict(
            (family.node.name, family.node) for family in slices.families_at(0) if family.variable in slices.in_slice
        )
        self.shared = FrozenDict((node.name, node) for node in slices.shared)
        self.last = FrozenDict((node.name, node) for node in slices.last)
        self.name = name
        self.source = source
        self.learned = learned
        self.report = report
        self.notes = tuple(notes)
        self.annotations = annotations

    @classmethod
    def state_space(
        cls,
        transition: ArrayLike,
        observation: ArrayLike,
        state_noise: ArrayLike,
        observation_noise: ArrayLike,
        *,
        initial_mean: ArrayLike,
        initial_covariance: ArrayLike,
        state_offset: ArrayLike = 0.0,
        observation_offset: ArrayLike = 0.0,
        hidden: Name | Iterable[Name] | None = None,
        observed: Name | Iterable[Name] | None = None,
    ) -> Self:
        """The linear-Gaussian state-space model x[t] = A x[t-1] + noise, y[t] = C x[t] + noise.

        An entry of 0 makes no arc. Each covariance is a matrix, a variance for each variable, or one for all.

        Args:
            transition: A, with a row for each hidden variable at this step, and a column for each at the step before.
            observation: C, with a row for each observed variable.
            state_noise: The covariance of the noise in x.
            observation_noise: The covariance of the noise in y.
            initial_mean: That of x at the first step, before its reading.
            initial_covariance: Likewise.
            state_offset: A constant that each later step adds to x.
            observation_offset: A constant that is added to y.
            hidden: The names of x. By default "x", or "x1", "x2" and so on.
            observed: The names of y, which are those of the data's columns. By default "y", or "y1", "y2" and so on.
        """
        moving = Block(transition, state_offset, state_noise, ("transition", "state_offset", "state_noise"))
        titles = ("observation", "observation_offset", "observation_noise")
        reading = Block(observation, observation_offset, observation_noise, titles)
        return cls(*state_space_nodes(moving, reading, initial_mean, initial_covariance, hidden, observed))

    def __repr__(self) -> str:
        return f"<DynamicNet: {counted(len(self.variables), 'variable')}, {counted(len(self.edges), 'edge')}>"

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child) of the shared, repeating and last nodes, such as ("Rain[t-1]", "Rain")."""
        nodes = (*self.slices.shared, *self.slices.repeating, *self.slices.last)
        return [(parent, node.name) for node in nodes for parent in node.parents]

    @cached_property
    def engine(self) -> Engine:
        """What answers its questions, on encoded data."""
        return engine_for(self.slices)

    def encode(self, table: SequenceData | None, unknown: str = "error") -> tuple[Sequences, Observations]:
        """The data's sequences, and its values as the engine takes them. Each verb starts here."""
        skip_unknown = names.skips_unknown(unknown)
        if isinstance(table, Values):
            if table.model is self:
                return table.data, table.filled.copied()
            table = _as_data(table)
        return encode(self.slices, table, self.source, skip_unknown)

    def log_likelihoods(self, table: SequenceData, *, unknown: str = "error") -> Floats:
        """The log-likelihood of each sequence; -inf where it is impossible."""
        data, observations = self.encode(table, unknown)
        with naming_steps(data):
            return self.engine.log_likelihoods(observations)

    def log_likelihood(self, table: SequenceData, *, unknown: str = "error") -> float:
        """The log-likelihood, summed over sequences by their weights."""
        if isinstance(table, Sequences):
            table = table.without_weightless()
        data, observations = self.encode(table, unknown)
        with naming_steps(data):
            return weighted_sum(self.engine.log_likelihoods(observations), data.weights)

    def filter(self, table: SequenceData, variables: VariableNames = None, *, unknown: str = "error") -> Posteriors:
        """The distribution of some `variables`, by default all, at each step given the steps up to it."""
        return self._posteriors("filter", table, variables, unknown)

    def smooth(self, table: SequenceData, variables: VariableNames = None, *, unknown: str = "error") -> Posteriors:
        """The distribution of some `variables`, by default all, at each step given its whole sequence."""
        return self._posteriors("smooth", table, variables, unknown)

    def _posteriors(self, method: str, table: SequenceData, variables: VariableNames, unknown: str) -> Posteriors:
        data, observations = self.encode(table, unknown)
        wanted = self._wanted(variables, 0)
        seen = always_observed(self.slices, observations)
        unseen = [variable for variable in wanted if variable not in seen]
        self._require_memory(unseen, len(observations.codes))
        run = self.engine.filter if method == "filter" else self.engine.smooth
        with naming_steps(data):
            found = run(observations, unseen)
        distributions = DistributionsOnDemand(
            wanted, found.distributions, observations.codes, self.variables.cardinalities
        )
        return Posteriors(self, distributions, method, found.log_likelihoods, data, observations, _is_several(table))

    def _wanted(self, variables: VariableNames, steps: int) -> list[int]:
        """The numbers of some variables, if their distributions at so many steps fit in memory."""
        wanted = list(range(len(self.variables))) if variables is None else self.variables.positions(variables)
        self._require_memory(wanted, steps)
        return wanted

    def _require_memory(self, wanted: Sequence[int], steps: int) -> None:
        cells = sum(len(self.variables.states[variable]) or 2 for variable in wanted)
        checks.check_memory(8 * steps * cells, f"the distributions at {steps:,} steps", checks.MAX_RESULT)

    def forecast(
        self,
        table: SequenceData | None = None,
        steps: int = 10,
        variables: VariableNames = None,
        *,
        given: SequenceData | None = None,
        level: float = 0.95,
        unknown: str = "error",
    ) -> Forecast:
        """The distribution of some `variables`, by default all, at the next steps of each sequence.

        `given` is a table of what is known of those steps, such as planned inputs, with a row for each. A step's
        forecast is given the rows up to its own. For several sequences, each answer is a `Sequences`.
        """
        steps = checks.whole_number(steps, "steps", 1)
        check_level(level)
        wanted = self._wanted(variables, steps)
        data, past = self.encode(table, unknown)
        if not len(data):
            raise InputError("there is no sequence to forecast; pass None to forecast from the start")
        self._require_memory(wanted, steps * len(data))
        return Forecaster(self, steps, wanted, given, level, unknown).of_each(data, past)

    def decode(self, table: SequenceData, *, unknown: str = "error") -> Path:
        """The likeliest values of all the hidden variables and blanks together."""
        data, observations = self.encode(table, unknown)
        with naming_steps(data):
            filled, log_scores = self.engine.decode(observations)
        return Path(self, filled, data, _is_several(table), weighted_sum(log_scores, data.weights), observations)

    def stream(self, lag: int = 0, variables: VariableNames = None, *, unknown: str = "error") -> DynamicFilter:
        """A filter that takes one step at a time. With a `lag`, it also smooths the step that many before."""
        steps_kept = checks.whole_number(lag, "lag") + 1
        return DynamicFilter(self, self._wanted(variables, steps_kept), lag, unknown)

    def unroll(self, steps: int) -> BayesNet:
        """The Bayesian network of so many steps, in which "Rain" at step 3, counted from 0, is "Rain_3"."""
        return unroll(self.slices, checks.whole_number(steps, "steps", 1), self.name)

    def sample(self, steps: int | Sequence[int], seed: int | None = None) -> Sample:
        """Simulate one sequence of `steps` steps, or one for each length in a list."""
        lengths = checks.sample_lengths(steps, len(self.variables) + 2)
        drawn = self.engine.sample(lengths, checks.generator(seed))
        data = Sequences(np.arange(len(drawn.codes)), lengths)
        return Sample(self, drawn, data, isinstance(plain_value(steps), Iterable))

    def evaluate(
        self, table: SequenceData, variables: VariableNames = None, *, level: float = 0.95, unknown: str = "error"
    ) -> OneStepAhead:
        """Predict each step from those before it, and score that for some `variables`, by default all seen."""
        wanted = None if variables is None else self.variables.positions(variables)
        data, observations = self.encode(table, unknown)
        self._wanted(variables, len(observations.codes))
        with naming_steps(data):
            return one_step_ahead(self, data, observations, wanted, check_level(level))

    def value_of_information(
        self,
        target: VariableNames,
        table: SequenceData | None = None,
        *,
        candidates: VariableNames = None,
        costs: ByVariable | None = None,
        unit: str = "bits",
        max_memory: float = checks.MAX_MEMORY,
        unknown: str = "error",
    ) -> "InformationValues":
        """Rank what is blank in the last row of one sequence by what it would tell about `target` at that step.

        With no table, that is the first step. The other options are as for `BayesNet.value_of_information`, which
        answers on the network unrolled over the sequence. A candidate at an earlier step is named like "Rain[t-1]".
        """
        data, observations = self.encode(table, unknown)
        if len(data) != 1:
            raise InputError(f"value_of_information takes one sequence at a time, and there are {len(data):,}")
        targets = [self.variables.names[variable] for variable in self.variables.positions(target)]
        net, evidence = at_latest_step(self.slices, observations)
        if candidates is None and costs is None:
            candidates = blanks_besides(self.slices, targets, evidence)
        return net.value_of_information(
            targets, evidence, candidates=candidates, costs=costs, unit=unit, max_memory=max_memory
        )

    # Learning.

    @classmethod
    def fit(
        cls,
        sequences: SequenceData,
        edges: Iterable[Sequence[Name]] | None = None,
        *,
        required: Iterable[Sequence[Name]] = (),
        forbidden: Iterable[Sequence[Name]] = (),
        max_parents: int | None = None,
        score: str = "bic",
        restarts: int = Recipe.restarts,
        bootstrap: int = 0,
        shared: VariableNames = None,
        hidden: Mapping[Name, int | str] | None = None,
        numeric: str = "bins",
        continuous: VariableNames = (),
        columns: VariableNames = None,
        states: Mapping[Name, Iterable[Name]] | None = None,
        bins: int | Mapping[Name, int | Sequence[float]] | None = None,
        missing: Name | float | Iterable[Name | float] | None = (),
        smoothing: float | None = None,
        prior_size: float | None = None,
        weights: Name | Sequence[float] | None = None,
        max_iter: int = Recipe.max_iter,
        tol: float | None = Recipe.tol,
        seed: int | None = 0,
        callback: Callback = None,
        checkpoint: Journal | None = None,
    ) -> Self:
        """Learn a dynamic network, blanks and all. The options that `BayesNet.fit` has too mean the same there.

        Args:
            sequences: A table with a row for each step, or a `Sequences` of tables, as `Sequences.from_table` makes.
            edges: The whole graph, as (parent, child) pairs, with "Rain[t-1]" for a parent in the step before. By
                default the graph is learned too, by hill climbing.
            required: Edges that the graph must have.
            forbidden: Edges that it must not have.
            max_parents: The most parents that a variable may have, in both steps together.
            score: What hill climbing raises: "bic" or "bdeu".
            restarts: How many times it shakes its best graph and climbs again.
            bootstrap: The number of resamples from which each edge gets its `learned.strength`.
            shared: The variables that have one value for a whole sequence. By default, among several sequences, the
                columns that change within none.
            hidden: For each variable that has no column, its number of states, or "number" for a Gaussian. Unless the
                edges say otherwise, it follows its own past, and is a parent of every column that changes.
            numeric: What a numeric column becomes: "bins", the same in both slices, or with "gaussian" a `Linear` node.
            continuous: With "gaussian", the columns that are numbers however few their values.
            columns: The columns to use. By default, all but identifiers, dates and free text.
            states: The states of some variables, whether or not the data shows them all.
            bins: The number of equal bins for numeric columns, or by column such a number or the cuts.
            missing: Values that stand for a blank, such as -999.
            smoothing: A count to add to every cell; 0 gives maximum likelihood. By default a row with few cases leans
                on the table with fewer parents, and the first slice on all the steps.
            prior_size: A BDeu prior for the tables and for that score, worth this many steps.
            weights: How many times each sequence counts: a column's name, or a number for each sequence.
            max_iter: The most iterations of EM, which runs where there are blanks or hidden variables.
            tol: EM stops at a gain under this for each step. With None it makes `max_iter` plain iterations.
            seed: For restarts, resamples and the starts of EM.
            callback: Is called with a `Progress` as the fit goes on.
            checkpoint: A `Checkpoint`, from which the same call goes on if it is interrupted.
        """
        bins_by_column = bins if isinstance(bins, Mapping) else None
        bins_for_all = None if isinstance(bins, Mapping) else bins
        recipe = Recipe(
            edges=optional(options.as_edges, edges, "edges"),
            required=options.as_edges(required, "required"),
            forbidden=options.as_edges(forbidden, "forbidden"),
            max_parents=optional(checks.whole_number, max_parents, "max_parents"),
            score=names.choose(score, SCORES, "score"),
            restarts=checks.whole_number(restarts, "restarts"),
            bootstrap=checks.whole_number(bootstrap, "bootstrap"),
            hidden=options.by_variable(as_hidden_size, hidden, "hidden"),
            numeric=names.choose(numeric, NUMERIC, "choice of `numeric`"),
            continuous=options.as_names(continuous, "continuous"),
            columns=optional(options.as_names, columns, "columns"),
            states=options.by_variable(options.as_names, states, "states"),
            bins=optional(options.as_bin_count, bins_for_all, "bins"),
            column_bins=options.by_variable(options.as_binning, bins_by_column, "bins"),
            missing=as_blank_marks(missing),
            smoothing=optional(checks.non_negative, smoothing, "smoothing"),
            prior_size=optional(checks.positive, prior_size, "prior_size"),
            max_iter=checks.whole_number(max_iter, "max_iter"),
            tol=optional(checks.non_negative, tol, "tol"),
            seed=optional(checks.whole_number, seed, "seed"),
        )
        options.refuse_conflicts(recipe)
        data = fitting.weighted(_as_data(sequences) if isinstance(sequences, Values) else sequences, weights)
        times: list[Name] = []
        if not isinstance(sequences, Sequences | Values):
            data, times = fitting.as_one_sequence(data, recipe)
        recipe = fitting.with_declared_states(recipe, sequences, times)
        fit = fitting.fit(data, recipe, optional(options.as_names, shared, "shared"), callback, checkpoint)
        if times:
            note = f"left out {names.listed(times)}, which date the rows; choose with `columns`"
            fit = fit._replace(report=replace(fit.report, notes=(note, *fit.report.notes)))
        return cls._of_fit(fit, None, fit.learned, NO_ANNOTATIONS)

    def refit(
        self,
        sequences: SequenceData,
        *,
        freeze: Name | Iterable[Name] | Mapping[Name, Name | Iterable[Name]] = (),
        smoothing: float | None = None,
        prior_size: float | None = None,
        max_iter: int = Recipe.max_iter,
        tol: float | None = Recipe.tol,
        unknown: str = "error",
        callback: Callback = None,
        checkpoint: Journal | None = None,
    ) -> Self:
        """A network with the same graph, and parameters learned anew by EM from these. Zeros in a table stay zero.

        Args:
            sequences: The data, with its weights if it has any. A variable with no column is hidden.
            freeze: What stays as it is: variables, in both slices; "first", for the first slice; and "intercept",
                "slopes", "shifts" or "variance", in every `Linear` node. A dict gives such words for each variable.
            smoothing: As for `fit`.
            prior_size: As for `fit`.
            max_iter: As for `fit`.
            tol: As for `fit`.
            unknown: "missing" takes a value that is no state for a blank; "error" refuses it.
            callback: As for `fit`.
            checkpoint: As for `fit`.
        """
        refitted = Refitted(
            smoothing=optional(checks.non_negative, smoothing, "smoothing"),
            prior_size=optional(checks.positive, prior_size, "prior_size"),
            max_iter=checks.whole_number(max_iter, "max_iter"),
            tol=optional(checks.non_negative, tol, "tol"),
        )
        options.refuse_two_priors(smoothing, prior_size)
        if isinstance(sequences, Sequences):
            sequences = sequences.without_weightless()
        data, observations = self.encode(sequences, unknown)
        fit = fitting.refit(self.slices, data, observations, refitted, freeze, callback, checkpoint)
        return self._of_fit(fit, self.name, self.learned, self.annotations)

    @classmethod
    def _of_fit(
        cls, fit: fitting.DynamicFit, name: str | None, learned: Learned | None, annotations: Annotations
    ) -> Self:
        slices = fit.slices
        return cls(
            slices.repeating,
            slices.first,
            slices.shared,
            slices.last,
            name=name,
            missing=slices.variables.missing,
            source=fit.source,
            learned=learned,
            report=fit.report,
            annotations=annotations,
        )


def _is_several(table: object) -> bool:
    return isinstance(table, Sequences) or (isinstance(table, Values) and table.as_sequences)


def _as_data(values: Values) -> SequenceData:
    """A sample or a path, as the table or the sequences of its values."""
    if not values.as_sequences:
        return dict(values)
    return values.data.like(side_by_side([column.steps for column in values.values()]), tuple(values))
