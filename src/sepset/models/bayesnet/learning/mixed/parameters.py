"""Learning the nodes of a given graph, some of whose variables are numbers.

Complete rows in memory need one fit of each family. With blanks, EM runs first with every regression shifted, as
guessed cells cannot say which form is better. The forms are then chosen on rows that this network has completed, and
EM goes on. A large table in parts has its forms chosen on a sample, and the same EM takes the nodes to all its rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.report import Progress
from sepset.engines.mixed.network import LinearNode, TableNode
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE
from sepset.learning.em import EM
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.learning.cases import Cases, observed_counts
from sepset.models.bayesnet.learning.layout import TableLayout
from sepset.models.bayesnet.learning.mixed import families, newton, starts
from sepset.models.bayesnet.learning.mixed.completing import Approximations
from sepset.models.bayesnet.learning.mixed.newton import Prior, Regression, Statistics
from sepset.models.bayesnet.learning.mixed.problem import (
    Completions,
    MixedProblem,
    NodeParameters,
    TablePart,
    table_layout,
)
from sepset.models.bayesnet.learning.mixed.regimes import ShardCompleter
from sepset.models.bayesnet.learning.mixed.table import MixedCases, MixedTable
from sepset.models.bayesnet.learning.priors import TablePrior, one_case_a_row
from sepset.models.bayesnet.learning.tables import TableParameters

_STAGE = "parameters"
_HIDDEN_STARTS = 8  # With a hidden variable the likelihood has several peaks, so EM is tried from this many starts,
_TRIAL = Stopping(40, 1e-5)  # each for this long.
_DRAWS = 4  # completions of each row, on which the forms are chosen
_ROUND = Stopping(10, 1e-5)  # of EM on one sample of the blanks, where those are too many to sum over
_MOST_ROUNDS = 30
_SETTLED_GAIN = 1e-3  # for each row, in a round that has left the parameters where the sample was drawn
_SAMPLE_GROWTH = 4
_LARGEST_SAMPLE = 1024  # for each row
_QUADRATURE_ERROR = 1e-3  # the most that it is taken to be, in the log-likelihood of a row
_EXACT_VARIANCE = 1e-20  # in standard units, for a variable that its parents determine: its density stays finite


class LearnedNodes(NamedTuple):
    """The nodes that learning ended with, in standard units, and how it went."""

    problem: MixedProblem
    parameters: NodeParameters
    completions: Completions  # under those parameters
    log_likelihood: float  # in the table's own units
    history: tuple[float, ...]
    converged: bool
    reason: str
    statistics: tuple[Statistics, ...] = ()  # of the free regressions on those completions, if they are at hand

    @property
    def score(self) -> float:
        """The BIC."""
        layout = self.problem.tables.layout
        free = layout.sizes - np.diff(layout.first_row)
        for child, node in self.parameters.regressions.items():
            free[child] = len(node.intercepts) * (newton.coefficient_count(node) + isinstance(node, LinearNode))
        return self.log_likelihood - max(float(np.log(self.problem.size)), 0.0) / 2 * int(free.sum())

    def draws(self, count: int, rng: np.random.Generator) -> tuple[MixedCases, Ints]:
        """For a table in memory, `count` completions of each row that has blanks; see `Completer.draws`."""
        (drawn,) = self.problem.completers.gather(
            ShardCompleter.draws, self.problem.network(self.parameters), count, rng
        )
        return drawn


class NodeLearner:
    """Learns a node for each variable of `table`, given its `parents`. The last two options set the tables' prior."""

    def __init__(
        self,
        table: MixedTable,
        parents: Sequence[Sequence[int]],
        em: EM,
        rng: np.random.Generator,
        smoothing: float | None = None,
        prior_size: float | None = None,
    ) -> None:
        self._table = table
        self._sample = table.sample()
        self._parents = parents
        self._em = em
        self._rng = rng
        self._smoothing = smoothing
        self._prior_size = prior_size

    def learn(self, guide: MixedCases | None = None) -> LearnedNodes:
        """The nodes. `guide` has the same rows with their blanks well filled, if such are at hand."""
        table = self._table
        if not table.shards.sum(MixedCases.has_blanks):
            problem, start = self._prepare(table, self._sample.in_memory(), {})
            if not self._sample.is_sample:
                return fitted_at_once(self._em, problem, start)
        else:
            if guide is None:
                guide, _ = self._first_run().draws(_DRAWS, self._rng)
            problem, start = self._prepare(table, guide, {})
        return run_em(self._em, problem, start)

    def _first_run(self) -> LearnedNodes:
        """A brief run on the sample, from guesses. A hidden parent's children start with separate regressions."""
        cases = self._sample.in_memory()
        cardinalities = self._table.variables.cardinalities
        is_hidden = ~self._sample.has_values()
        forms = {child: not is_hidden[list(parents)].any() for child, parents in enumerate(self._parents)}
        count = _HIDDEN_STARTS if is_hidden.any() else 1
        best = None
        for number in range(1, count + 1):
            guesses = starts.guessed(cases, cardinalities, self._parents, self._rng)
            stage = f"start {number} of {count}"
            trial = run_em(self._em.for_trials(_TRIAL), *self._prepare(self._sample, guesses, forms), stage)
            if best is None or trial.history[-1] > best.history[-1]:
                best = trial
        assert best is not None
        return best

    def _prepare(
        self, table: MixedTable, filled: MixedCases, is_shifted: Mapping[int, bool]
    ) -> tuple[MixedProblem, NodeParameters]:
        """The problem of `table`, and a start that is fitted to `filled`. A form that is not given is chosen."""
        rows = families.as_rows(filled, table.variables.cardinalities)
        regressions: dict[int, Regression] = {}
        for child, parents in enumerate(self._parents):
            own_rows = families.rows_for_node(rows, filled, child)
            node = families.fit_family(own_rows, child, parents, is_shifted.get(child)).node
            if not isinstance(node, TableNode):
                regressions[child] = with_some_variance(node, filled is not self._sample.in_memory())
        layout = table_layout(table.variables, self._parents, regressions)
        is_regressed = np.array([child in regressions for child in range(len(self._parents))])
        tables = TablePart(table, layout, TablePrior.chosen(layout, self._smoothing, self._prior_size), is_regressed)
        start = NodeParameters(regressions, counted_tables(layout, filled))
        priors = {child: Prior.vague(node) for child, node in regressions.items()}
        return MixedProblem(table, tables, priors, start), start


def with_some_variance(node: Regression, is_for_em: bool) -> Regression:
    """The node with no variance of 0. EM needs more, as it can hardly move what a variance near 0 ties together."""
    if not isinstance(node, LinearNode):
        return node
    least = LEAST_VARIANCE if is_for_em else _EXACT_VARIANCE
    if min(node.variances.tolist()) >= least:
        return node
    return replace(node, variances=np.maximum(node.variances, least))


def counted_tables(layout: TableLayout, filled: MixedCases, is_possible: Bools | bool = True) -> TableParameters:
    """Tables to start from, in which only the impossible cells are 0."""
    counts: Floats = observed_counts(Cases(filled.codes, filled.weights, filled.is_set), layout.scopes)
    counts += one_case_a_row(layout)
    counts = np.where(is_possible, counts, 0.0)
    return TableParameters(layout.normalised(counts, counts))


def fitted_at_once(em: EM, problem: MixedProblem, start: NodeParameters) -> LearnedNodes:
    """For complete rows, to all of which the regressions of `start` were fitted. Only the tables are left to do."""
    tables = problem.tables
    parameters = start
    if not tables.observed_counts[start.tables.probabilities == 0].any():  # Else the rows are impossible, and stay so.
        parameters = start._replace(tables=tables.problem.m_step(start.tables, tables.observed_counts))

    # The losses of the free regressions come with their other statistics, so the E-step is spared them.
    frozen = {child: node for child, node in start.regressions.items() if child not in problem.priors}
    log_likelihood, completions = problem.e_step(parameters._replace(regressions=frozen))
    free = problem.free(parameters)
    statistics = completions.rows.sum(newton.all_statistics, free)
    for node, of_rows in zip(free.values(), statistics, strict=True):
        log_likelihood += newton.log_likelihood(node, of_rows.counts, of_rows.losses)
    objective = log_likelihood + problem.log_prior(parameters)
    if em.callback is not None:
        em.callback(Progress(_STAGE, 0, objective))
    reason = "no cell is blank, so each node is fitted directly"
    return LearnedNodes(problem, parameters, completions, log_likelihood, (objective,), True, reason, statistics)


def run_em(em: EM, problem: MixedProblem, start: NodeParameters, stage: str = _STAGE) -> LearnedNodes:
    """EM from `start`."""
    if approximations(problem).by_sampling:
        problem, start = _settle_sample(em, problem, start, stage)
    run = em.run(problem, start, stage)
    completions = run.statistics
    if completions is None or len(run.history) > em.stopping.max_iter:  # The last iterate may have had no E-step.
        _, completions = problem.e_step(run.parameters)
    converged, reason = run.converged, run.reason
    fall = run.history[-2] - run.history[-1] if len(run.history) > 1 else 0.0
    if not converged and 0 < fall < _QUADRATURE_ERROR * problem.size and approximations(problem).by_quadrature:
        # The points move with the parameters, so near the peak the quadrature's error outweighs the gain.
        converged, reason = True, "the gain fell below the error of the quadrature"
    return LearnedNodes(problem, run.parameters, completions, run.log_likelihood, run.history, converged, reason)


def _settle_sample(
    em: EM, problem: MixedProblem, start: NodeParameters, stage: str
) -> tuple[MixedProblem, NodeParameters]:
    """Monte Carlo EM: the blanks are drawn afresh as the parameters move, and more often if few of the draws count.

    Wei, G. C. G. and Tanner, M. A. (1990). A Monte Carlo implementation of the EM algorithm and the poor man's data
    augmentation algorithms. Journal of the American Statistical Association 85, 699-704.
    """
    parameters = start
    for number in range(1, _MOST_ROUNDS + 1):
        run = em.for_trials(_ROUND).run(problem, parameters, f"{stage}, sample {number}")
        parameters = run.parameters
        sample_size = problem.sample_size
        is_moving = run.objective - run.history[0] > _SETTLED_GAIN * problem.size
        if not is_moving:
            if sample_size >= _LARGEST_SAMPLE or problem.is_well_sampled(parameters):
                break
            sample_size *= _SAMPLE_GROWTH
        problem = problem.redrawn(parameters, sample_size)
    return problem, parameters


def approximations(problem: MixedProblem) -> Approximations:
    """How many rows have an E-step that is not exact."""
    return problem.completers.sum(ShardCompleter.approximations)
