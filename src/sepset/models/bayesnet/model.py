"""The Bayesian network: a directed acyclic graph with a distribution for each variable given its parents.

    P(x) = product over variables v of P(x_v | parents of v)

Its queries are those of any product of tables, and come from `models.factored`. `structure` adds what the graph
implies, and this module what is special to normalised tables, and the ways of learning a network from data.

Pearl, J. (1988). Probabilistic Reasoning in Intelligent Systems: Networks of Plausible Inference. Morgan Kaufmann.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.frames import Frame, TableLike
from sepset.core.immutable import FrozenDict
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.shards import PartitionedTable
from sepset.engines.factors import ancestral
from sepset.engines.factors.graph import FactorGraph, make_scopes, make_tables
from sepset.engines.mixed.network import MixedNetwork
from sepset.learning.journal import Journal
from sepset.models.bayesnet import predicting
from sepset.models.bayesnet.annotations import NO_ANNOTATIONS, Annotations
from sepset.models.bayesnet.causal.verbs import CausalQueries
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.editing.verbs import Editable
from sepset.models.bayesnet.filling import filled_columns
from sepset.models.bayesnet.learning import fitting, options, refitting
from sepset.models.bayesnet.learning.averaging import RESAMPLES
from sepset.models.bayesnet.learning.experiments import Experiments, column_of, masked_variables
from sepset.models.bayesnet.learning.options import optional
from sepset.models.bayesnet.learning.recipe import METHODS, NUMERIC, SCORES, Learned, Recipe, Refitted
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.shards import weights_column
from sepset.models.bayesnet.learning.tallies import row_weights
from sepset.models.bayesnet.lowered import LoweredQueries
from sepset.models.bayesnet.outliers import far_finding_notes
from sepset.models.bayesnet.regressions import Node
from sepset.models.bayesnet.sensitivity.verb import SensitivityQueries
from sepset.models.bayesnet.support import shares_by_row, unseen_row_notes
from sepset.models.bayesnet.validation import Validation
from sepset.models.evaluation import Predictions
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.variables import Variables
from sepset.models.numeric_predictions import LEVEL, NumericEvaluation, NumericPredictions

if TYPE_CHECKING:
    from sepset.models.bayesnet.editing.changes import Change, Changes
    from sepset.models.bayesnet.rows import RowQueries
    from sepset.models.factored.delegates import Queries
    from sepset.models.mrf.model import MRF

_Names: TypeAlias = Name | Iterable[Name]  # one variable, or several
_BlankMarks: TypeAlias = Name | float | Iterable[Name | float] | None


class BayesNet(Editable, CausalQueries, SensitivityQueries, LoweredQueries):
    """A Bayesian network over discrete and numeric variables.

    Its queries, such as `marginals` and `most_probable`, are those of `FactorModel`, which it shares with `MRF`.
    In a query, `do` sets variables by intervention: it cuts the arrows into them, so it says nothing about their
    causes. In a table of cases a blank is unobserved, and a column that names no variable is ignored.

    Args:
        cpts: A node for each variable, in any order: a `CPT`, a `Linear` or a `Softmax`.
        name: The network's name.
        missing: Values that stand for a blank in a table, such as -999.
        learned: For a learned network, the options of its fit and what the search found.
        report: How its last fit went.
        refitted: The options of its last `refit` or `update`, if it has had one.
        annotations: Its layout, titles and comments, which change no answer.
    """

    kind = "bayesnet"
    _rows_run_in_lanes = True

    name: str | None
    learned: Learned | None
    report: FitReport | None
    refitted: Refitted | None
    annotations: Annotations

    def __init__(
        self,
        cpts: Iterable[Node],
        *,
        name: str | None = None,
        missing: _BlankMarks = (),
        learned: Learned | None = None,
        report: FitReport | None = None,
        refitted: Refitted | None = None,
        annotations: Annotations = NO_ANNOTATIONS,
    ) -> None:
        nodes = list(cpts)
        is_mixed = not all(map(isinstance, nodes, repeat(CPT)))
        if not nodes or (is_mixed and not all(map(isinstance, nodes, repeat(Node)))):
            raise InputError(
                "a network needs a list of one CPT or more, or of Linear and Softmax nodes; "
                "a Decision or a Utility goes in an InfluenceDiagram"
            )
        order = names.check_names([node.name for node in nodes], len(nodes), "variable")
        nodes, parents = _linked(nodes)
        fields = self.__dict__  # Setting them through `Immutable` would take as long as all the checks.
        fields["nodes"] = fields["cpts"] = FrozenDict(zip(order, nodes))  # noqa: B905 - A keyword doubles its cost.
        if is_mixed:
            fields["is_mixed"] = True
            fields["cpts"] = FrozenDict((node.name, node) for node in nodes if isinstance(node, CPT))
        if any(map(attrgetter("noisy"), fields["cpts"].values())):
            fields["is_noisy"] = True
        fields["variables"] = _variables_of(order, nodes, missing)
        fields["dag"] = DAG(parents, order)
        fields["name"] = name
        fields["learned"] = learned
        fields["report"] = report
        fields["refitted"] = refitted
        fields["annotations"] = annotations

    def __repr__(self) -> str:
        return f"<BayesNet: {counted(len(self.variables), 'variable')}, {counted(len(self.edges), 'edge')}>"

    @cached_property
    def factor_graph(self) -> FactorGraph:  # type: ignore[override]
        """The tables as the engines take them. Factor v is that of variable v.

        If the network `is_noisy`, the helpers of its `lowering` follow its own variables.
        """
        self.require_tables("this")
        if self.is_noisy:
            return self.lowering.factor_graph()
        families = [[*parents, child] for child, parents in enumerate(self.dag.parents)]
        scopes = make_scopes(self.variables.cardinalities, families)
        values = np.concatenate([cpt.table for cpt in self.cpts.values()], axis=None)
        return FactorGraph(scopes, make_tables(scopes, log_of(values), values))

    @cached_property
    def arrays(self) -> MixedNetwork:
        """The nodes as the engines of mixed networks take them."""
        nodes = [node.arrays(parents) for node, parents in zip(self.nodes.values(), self.dag.parents, strict=True)]
        return MixedNetwork(nodes, self.variables.cardinalities, self.dag.parents, self.dag.order)

    def require_tables(self, what: str, advice: str = "") -> None:
        """Refuse, by their names, the nodes that are not CPTs. `what` is the thing that needs tables."""
        if self.is_mixed:
            others = [f"{name} ({type(node).__name__})" for name, node in self.nodes.items() if name not in self.cpts]
            message = f"{what} needs a table for every variable, and there is none for {names.listed(others)}"
            raise InputError(f"{message}; {advice}" if advice else message)

    @cached_property
    def queries(self) -> "Queries":
        """What answers the queries of a network with numeric or softmax nodes."""
        from sepset.models.bayesnet.queries import MixedQueries

        return self.lowered_mixed if self.is_noisy else MixedQueries(self.arrays, self.variables.names)

    def to_mrf(self) -> "MRF":
        """The same distribution, as a Markov random field on the moral graph."""
        from sepset.models.mrf.model import MRF

        self.require_tables("a Markov random field")
        return MRF.from_bayesnet(self)

    def _of_nodes(self, nodes: Iterable[Node]) -> Self:
        return type(self)(nodes, name=self.name, missing=self.variables.missing, annotations=self.annotations)

    # What an edit needs to know of a network.

    def changes(self) -> "Changes":
        """What works out an edit of this network."""
        from sepset.models.bayesnet.editing.changes import NetworkChanges

        return NetworkChanges(self)

    def _changed_by(self, change: "Change") -> Self:
        """It has no report, as no fit gave these nodes."""
        from sepset.models.bayesnet.editing.records import learned_after

        learned = learned_after(self.learned, self.refitted, change)
        missing = self.variables.missing
        return type(self)(
            change.nodes, name=self.name, missing=missing, learned=learned, annotations=change.annotations
        )

    # What the shared queries need to know of a network.

    def relevant_factors(self, wanted: Bools, forced: Sequence[int]) -> tuple[Bools, Bools]:
        """The tables and the variables that bear on the wanted variables.

        The table of a variable with no wanted descendant sums to 1, and is dropped. So is that of a `forced` one.
        """
        scopes = self.factor_graph.scopes
        own_count = len(self.variables)
        variables = np.zeros(len(scopes.offsets), bool)  # A helper bears only through its noisy node.
        variables[:own_count] = wanted[:own_count]
        tables = np.ones(len(variables), bool)
        for variable in forced:
            tables[variable] = False
        ancestral.mark_ancestors(scopes, variables, tables, np.empty(len(variables), np.int64))
        return tables, variables

    def sampling_order(self) -> list[int]:
        """The variables' positions, parents first."""
        return self.dag.order

    def resolve_evidence(self, evidence: object, likelihoods: object, do: object) -> Evidence:
        """A query's findings, by position. An intervention is refused where a learned arrow may be no cause."""
        resolved = Evidence.parse(self.variables, evidence, likelihoods, do)
        if self.learned is not None and (resolved.forced or resolved.forced_numbers):
            doubt = self.learned.doubtful_cause(self.names_at([*resolved.forced, *resolved.forced_numbers]))
            if doubt is not None:
                raise InputError(doubt)
        return resolved

    def caveats(self, asked: Sequence[int], evidence: Evidence) -> tuple[str, ...]:
        """A warning, if the answer rests mostly on parent combinations that the data never showed."""
        return unseen_row_notes(self, asked, evidence)

    def doubtful_findings(self, evidence: Evidence) -> tuple[str, ...]:
        """A warning for each number that lies far outside the training data."""
        return far_finding_notes(self, evidence)

    def _log_normaliser(self, max_memory: float) -> float:
        return 0.0

    def _approximate_normaliser(self, method: str, max_memory: float, options: dict[str, Any]) -> float:
        return 0.0

    def draw_states(self, count: int, rng: np.random.Generator, evidence: Evidence, max_memory: float) -> Ints:
        """With no evidence this is ancestral sampling, which needs no junction tree."""
        if evidence:
            return super().draw_states(count, rng, evidence, max_memory)
        fixed = evidence.fixed(len(self.factor_graph.scopes.offsets))
        parents_first = self.lowering.parents_first(self.dag.order) if self.is_noisy else self.dag.order
        order = np.array([v for v in parents_first if v not in evidence.forced], np.int64)
        return ancestral.draw(self.factor_graph, order, fixed, count, rng, len(self.variables))[0]

    def _row_weights(self, table: TableLike) -> Floats | float:
        frame = Frame(table)
        column = weights_column(self.learned, frame.names)
        return 1.0 if column is None else row_weights(frame, column)

    # Tables of cases.

    @cached_property
    def rows(self) -> "RowQueries":
        """What answers for the rows of a table, in a network with numeric nodes."""
        from sepset.models.bayesnet.rows import RowQueries

        return RowQueries(self)

    def predict_numbers(
        self,
        table: TableLike,
        variable: Name,
        *,
        level: float = LEVEL,
        unknown: str = "error",
        max_memory: float = MAX_MEMORY,
    ) -> NumericPredictions:
        """The posterior mean, sd and interval of a number in each row. The variable's own column is not used.

        The variable is a numeric one, or one that is cut into bins. `level` is the probability that an interval holds.
        """
        return predicting.predict_numbers(self, table, variable, level, unknown, max_memory)

    def unseen_shares(
        self, table: TableLike, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY
    ) -> Floats:
        """For each row, the share of its `predict_proba` that rests on parent combinations with no case in the data."""
        self.require_tables("`unseen_shares`")
        target = self.variables.position(variable)
        codes = self.variables.encode(table, skip_unknown=names.skips_unknown(unknown), ignored=[target])
        return shares_by_row(self, codes, target, max_memory)

    def fill(self, table: TableLike, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> Any:
        """The table with each blank given its own likeliest state, and that state's probability in a column `p_NAME`.

        A blank of a numeric variable gets its posterior mean, with its sd in a column `sd_NAME`. One among numbers that
        were cut into bins gets its bin's median. A variable with no column is added. The result is a frame of the
        table's own kind.
        """
        frame = Frame(table)
        return frame.with_columns(filled_columns(self, frame, names.skips_unknown(unknown), max_memory))

    def evaluate(
        self,
        table: TableLike,
        target: Name | None = None,
        *,
        folds: int | None = None,
        seed: int | None = 0,
        unknown: str = "error",
        callback: Callback = None,
    ) -> Predictions | NumericEvaluation:
        """How well one column is predicted from the rest of each row.

        A class gets `auc`, `accuracy`, `log_loss` and `calibration`. A number gets `rmse`, `mae`, `r2` and the
        `coverage` of its 95% intervals. A number that is cut into bins gets both.

        The result's `notes` say where the network may have learned from the rows that it is scored on.

        Args:
            table: The rows, with their true values.
            target: The variable to predict; by default, the `target` of the fit.
            folds: How many parts to cross-validate in. Each is predicted by a network that is learned from the rest,
                as this one was by its last `fit` or `refit`. With 0 the network is used as it stands. The default is
                10 on the table that it was learned from, and 0 on any other or after an `update`.
            seed: For dealing the rows to the folds.
            unknown: "missing" takes a value that is no state for a blank; "error" refuses it.
            callback: Is told of each fold.
        """
        validation = Validation(self, table, target, unknown)
        if folds is None:
            folds = validation.default_folds()
        if checks.whole_number(folds, "folds") == 0:
            return validation.as_it_stands()
        return validation.cross_validated(folds, seed, self._with_tables, callback)

    # Learning.

    @classmethod
    def fit(
        cls,
        table: TableLike | PartitionedTable,
        edges: Iterable[Sequence[Name]] | None = None,
        *,
        method: str = "hill-climbing",
        target: Name | None = None,
        score: str = "bic",
        required: Iterable[Sequence[Name]] = (),
        forbidden: Iterable[Sequence[Name]] = (),
        tiers: Iterable[_Names] = (),
        max_parents: int | None = None,
        tabu: int = Recipe.tabu,
        restarts: int = Recipe.restarts,
        alpha: float = Recipe.alpha,
        bootstrap: int = 0,
        average: bool = False,
        threshold: float | None = None,
        smoothing: float | None = None,
        prior_size: float | None = None,
        hidden: Mapping[Name, int] | None = None,
        max_iter: int = Recipe.max_iter,
        tol: float | None = Recipe.tol,
        columns: _Names | None = None,
        numeric: str = "bins",
        continuous: _Names = (),
        states: Mapping[Name, Iterable[Name]] | None = None,
        bins: int | Mapping[Name, int | Sequence[float]] | None = None,
        missing: _BlankMarks = (),
        weights: Name | ArrayLike | None = None,
        experiments: Experiments = None,
        seed: int | None = 0,
        callback: Callback = None,
        checkpoint: Journal | None = None,
    ) -> Self:
        """Learn a network from a table, blanks and all.

        Args:
            table: A pandas, Polars or Arrow frame, a dict of columns, or a `sepset.dask.Partitioned` table.
            edges: The whole graph, as (parent, child) pairs. By default the graph is learned too.
            method: How to learn the graph: "hill-climbing", "pc" or "chow-liu"; or with a `target`, the classifiers
                "naive-bayes" and "tan".
            target: The column to predict. Numbers are cut toward it, and `evaluate` knows it.
            score: What hill climbing raises: "bic" or "bdeu".
            required: Edges that the graph must have.
            forbidden: Edges that it must not have.
            tiers: Groups of variables, earliest first. No edge goes back to an earlier tier.
            max_parents: The most parents that a variable may have.
            tabu: For how many steps hill climbing may not undo a change, and goes on with no gain.
            restarts: How many times hill climbing shakes its best graph and climbs again.
            alpha: The level of the tests of "pc".
            bootstrap: The number of resamples from which each edge gets its `learned.strength`.
            average: Whether the graph is to be the average of the resamples' graphs, and not the best on all the rows.
                There are then 200 resamples, unless `bootstrap` says otherwise.
            threshold: The strength that an edge must pass to be in the average; by default, Scutari and Nagarajan's.
                It implies `average`.
            smoothing: A count to add to every cell; 0 gives maximum likelihood. By default a row with few cases leans
                on the table with fewer parents.
            prior_size: A BDeu prior for the tables and for that score, worth this many rows.
            hidden: The number of states of each variable that has no column.
            max_iter: The most iterations of EM, which runs where there are blanks.
            tol: EM stops at a gain under this for each row. With None it makes `max_iter` plain iterations.
            columns: The columns to use. By default, all but identifiers, dates and free text.
            numeric: What a numeric column becomes: "bins", or with "gaussian" a `Linear` node. A category with such a
                parent becomes a `Softmax`. A column with up to 12 values that recur is taken for a category.
            continuous: With "gaussian", the columns that are numbers however few their values.
            states: The states of some variables, whether or not the table shows them all.
            bins: The number of equal bins for numeric columns, or 0 to keep numbers as states; or by column, such a
                number or the cuts. By default the score chooses the cuts, together with the graph.
            missing: Values that stand for a blank, such as -999.
            weights: How many cases each row stands for: a column's name, or a number for each row.
            experiments: The name of a column that says which variables were set in each row, with commas between them
                and a blank for none; or a dict with a mask of rows for each variable. Such a row does not count for
                the node of a variable that was set, and counts for all the others.
            seed: For restarts, resamples and the starts of EM.
            callback: Is called with a `Progress` as the fit goes on.
            checkpoint: A `Checkpoint`, from which the same call goes on if it is interrupted. It records the runs of
                EM; a search on complete rows is made again.
        """
        bins_by_column = bins if isinstance(bins, Mapping) else None
        bins_for_all = None if isinstance(bins, Mapping) else bins
        weights_name = weights if isinstance(weights, str | int) else None
        is_averaged = options.as_flag(average, "average") or threshold is not None
        recipe = Recipe(
            edges=optional(options.as_edges, edges, "edges"),
            method=names.choose(method, METHODS, "method"),
            target=optional(names.as_name, target, "target"),
            score=names.choose(score, SCORES, "score"),
            required=options.as_edges(required, "required"),
            forbidden=options.as_edges(forbidden, "forbidden"),
            tiers=options.as_tiers(tiers),
            max_parents=optional(checks.whole_number, max_parents, "max_parents"),
            tabu=checks.whole_number(tabu, "tabu"),
            restarts=checks.whole_number(restarts, "restarts"),
            alpha=checks.positive(alpha, "alpha"),
            bootstrap=checks.whole_number(bootstrap, "bootstrap") or (RESAMPLES if is_averaged else 0),
            average=is_averaged,
            threshold=optional(options.as_share, threshold, "threshold"),
            smoothing=optional(checks.non_negative, smoothing, "smoothing"),
            prior_size=optional(checks.positive, prior_size, "prior_size"),
            hidden=options.by_variable(options.as_hidden_states, hidden, "hidden"),
            max_iter=checks.whole_number(max_iter, "max_iter"),
            tol=optional(checks.non_negative, tol, "tol"),
            columns=optional(options.as_names, columns, "columns"),
            numeric=names.choose(numeric, NUMERIC, "choice of `numeric`"),
            continuous=options.as_names(continuous, "continuous"),
            states=options.by_variable(options.as_names, states, "states"),
            bins=optional(options.as_bin_count, bins_for_all, "bins"),
            column_bins=options.by_variable(options.as_binning, bins_by_column, "bins"),
            missing=options.as_blank_marks(missing),
            weights=optional(names.as_name, weights_name, "weights"),
            experiments=column_of(experiments),
            masked=masked_variables(experiments),
            seed=optional(checks.whole_number, seed, "seed"),
        )
        options.refuse_conflicts(recipe)
        fit = fitting.fit(table, recipe, weights, callback, checkpoint, experiments)
        return cls(fit.cpts, missing=recipe.missing, learned=fit.learned, report=fit.counted_report())

    def refit(
        self,
        table: TableLike | PartitionedTable,
        *,
        freeze: _Names = (),
        smoothing: float | None = None,
        prior_size: float | None = None,
        weights: Name | ArrayLike | None = None,
        experiments: Experiments = None,
        max_iter: int = Recipe.max_iter,
        tol: float | None = Recipe.tol,
        unknown: str = "error",
        callback: Callback = None,
        checkpoint: Journal | None = None,
    ) -> Self:
        """A network with the same graph, and nodes learned anew by EM from these. Zeros in a table stay zero.

        Args:
            table: The rows. A variable with no column is hidden.
            freeze: The variables whose tables stay as they are.
            smoothing: As for `fit`.
            prior_size: As for `fit`.
            weights: As for `fit`. By default, the column that weighed that fit's rows, if this table has it too.
            experiments: As for `fit`. By default, the column that last marked experiments, if this table has it too.
            max_iter: As for `fit`.
            tol: As for `fit`.
            unknown: "missing" takes a value that is no state for a blank; "error" refuses it.
            callback: As for `fit`.
            checkpoint: As for `fit`.
        """
        refitted = Refitted(
            experiments=column_of(experiments),
            masked=masked_variables(experiments),
            frozen=self.names_at(self.variables.positions(freeze)),
            smoothing=optional(checks.non_negative, smoothing, "smoothing"),
            prior_size=optional(checks.positive, prior_size, "prior_size"),
            max_iter=checks.whole_number(max_iter, "max_iter"),
            tol=optional(checks.non_negative, tol, "tol"),
        )
        options.refuse_two_priors(smoothing, prior_size)
        skip_unknown = names.skips_unknown(unknown)
        fit = refitting.refit(
            self,
            table,
            refitted,
            weights,
            skip_unknown=skip_unknown,
            callback=callback,
            checkpoint=checkpoint,
            experiments=experiments,
        )
        return self._with_tables(fit, refitted)

    def update(
        self,
        table: TableLike | PartitionedTable,
        *,
        freeze: _Names = (),
        prior_size: float | None = None,
        weights: Name | ArrayLike | None = None,
        experiments: Experiments = None,
        unknown: str = "error",
        callback: Callback = None,
    ) -> Self:
        """A network whose tables have learned from these rows, on top of what they had learned already.

        Args:
            table: The further rows.
            freeze: The variables whose tables stay as they are.
            prior_size: How many rows the present tables are worth. Tables that were typed by hand need it.
            weights: As for `refit`.
            experiments: As for `refit`.
            unknown: As for `refit`.
            callback: As for `fit`.
        """
        refitted = Refitted(
            experiments=column_of(experiments),
            masked=masked_variables(experiments),
            is_update=True,
            frozen=self.names_at(self.variables.positions(freeze)),
            prior_size=optional(checks.positive, prior_size, "prior_size"),
            tol=Recipe.tol,
        )
        skip_unknown = names.skips_unknown(unknown)
        fit = refitting.refit(
            self, table, refitted, weights, skip_unknown=skip_unknown, callback=callback, experiments=experiments
        )
        return self._with_tables(fit, refitted)

    def _with_tables(self, fit: NetworkFit, refitted: Refitted | None = None) -> Self:
        """A network of these learned tables, with this one's name, annotations and marks for a blank."""
        report = fit.report
        if refitted is not None and not refitted.is_update:  # An update's likelihood is of its new rows alone.
            report = fit.counted_report(refitted.frozen)
        return type(self)(
            fit.cpts,
            name=self.name,
            missing=self.variables.missing,
            learned=fit.learned,
            report=report,
            refitted=refitted,
            annotations=self.annotations,
        )


def _variables_of(order: Sequence[Name], nodes: Sequence[Node], missing: _BlankMarks) -> Variables:
    states = []
    labels = {}
    bins = {}
    for node in nodes:
        states.append(node.states)
        if node.label:
            labels[node.name] = node.label
        if node.bins:
            bins[node.name] = node.bins
    has_no_marks = isinstance(missing, tuple) and not missing
    return Variables(order, states, labels, bins, () if has_no_marks else options.as_blank_marks(missing))


def _linked(nodes: Sequence[Node]) -> tuple[list[Node], list[list[int]]]:
    """The nodes, aligned with their parents' states, and the positions of each one's parents."""
    positions = {node.name: v for v, node in enumerate(nodes)}
    aligned = []
    all_parents = []
    for node in nodes:
        parents = []
        parent_states = []
        for parent in node.parents:
            if parent not in positions:
                raise InputError(f"for {node.name!r}, {names.unknown(parent, list(positions), 'parent')}")
            position = positions[parent]
            parents.append(position)
            parent_states.append(nodes[position].states)
        aligned.append(node.aligned(tuple(parent_states)) if parents else node)
        all_parents.append(parents)
    return aligned, all_parents
