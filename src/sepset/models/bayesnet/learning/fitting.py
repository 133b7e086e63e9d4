"""What `BayesNet.fit` does: make variables of the columns, find the graph and the bins, and learn the tables."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Bools
from sepset.core.errors import InputError
from sepset.core.frames import TableLike, find_column
from sepset.core.report import Callback
from sepset.core.roles.doubts import refuse_unnamed_sentinel
from sepset.core.shards import PartitionedTable
from sepset.engines.structure.rules import all_parents
from sepset.learning.em import EM
from sepset.learning.journal import Journal, journalled
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.learning import results
from sepset.models.bayesnet.learning.cases import CaseCounter, by_name
from sepset.models.bayesnet.learning.columns import TableVariables
from sepset.models.bayesnet.learning.constraints import fixed_arcs, refuse_childless_hidden
from sepset.models.bayesnet.learning.cutting import CutSearch
from sepset.models.bayesnet.learning.experiments import Experiments
from sepset.models.bayesnet.learning.layout import TableLayout
from sepset.models.bayesnet.learning.priors import TablePrior, one_case_a_row
from sepset.models.bayesnet.learning.recipe import Learned, Recipe
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.searching import FoundGraph
from sepset.models.bayesnet.learning.shards import ShardedCases, TrainingTable
from sepset.models.bayesnet.learning.structure import StructureSearch
from sepset.models.bayesnet.learning.tables import TableParameters, TablesProblem, count_once, initial_tables, run_em
from sepset.models.bayesnet.learning.tallies import Weights
from sepset.models.factored.variables import Variables, as_numbers

_HIDDEN_STARTS = 8  # With a hidden variable the likelihood has several peaks, so EM is tried from this many starts,
_TRIAL = Stopping(40, 1e-5)  # each for this long.


class _ChosenGraph(NamedTuple):
    """A graph, the variables with their final bins, and the rows as those encode them."""

    found: FoundGraph
    variables: Variables
    cases: ShardedCases
    search: StructureSearch | None = None  # that found it


def fit(
    table: TableLike | PartitionedTable,
    recipe: Recipe,
    weights: Weights,
    callback: Callback = None,
    checkpoint: Journal | None = None,
    experiments: Experiments = None,
) -> NetworkFit:
    """The nodes of a new network, in the order of the columns."""
    if checkpoint is not None and recipe.seed is None:
        raise InputError("a fit can go on from a checkpoint only if it makes the same draws again; give it a seed")
    data = TrainingTable(table, weights, experiments=experiments)
    columns = data.variables(recipe)
    _refuse_marks_for_blanks(columns, recipe)
    if recipe.searches and data.is_in_parts:
        raise InputError("a structure is searched for in memory. Give the edges; a sample of the rows can find them")

    rng = checks.generator(recipe.seed)
    em = EM(Stopping(recipe.max_iter, recipe.tol), callback, checkpoint)
    with journalled(checkpoint, partial(data.digest, columns.variables), recipe, dict(columns.variables)):
        if recipe.numeric == "gaussian":
            from sepset.models.bayesnet.learning.mixed import fitting as mixed

            if mixed.may_have_regressions(columns.variables, recipe, data.total_weight):
                return mixed.fit(data, columns, recipe, rng, em)
        graph = _choose_graph(data, columns, recipe, rng, em)
        return _learn_tables(graph, columns, recipe, data, rng, em)


def _refuse_marks_for_blanks(columns: TableVariables, recipe: Recipe) -> None:
    """A number such as -999 would join the lowest bin. A column whose bins were asked for by name is trusted."""
    trusted = {find_column(name, columns.variables.names) for name, _ in recipe.column_bins}
    for name in columns.variables.bins:
        if name not in trusted:
            to_cut = columns.to_cut.get(name)
            numbers = as_numbers(columns.tallies[name].values) if to_cut is None else to_cut.values
            refuse_unnamed_sentinel(name, numbers, recipe.missing)


def _choose_graph(
    data: TrainingTable, columns: TableVariables, recipe: Recipe, rng: np.random.Generator, em: EM
) -> _ChosenGraph:
    variables = columns.variables.reordered(by_name(columns.variables.names))
    cut_search = None
    start = None
    if columns.to_cut:
        cut_search = CutSearch(data, columns, variables, recipe)
        start = cut_search.choose_cuts(em.callback, em.journal)

    if not recipe.searches:
        arcs = fixed_arcs(variables, recipe)
        refuse_childless_hidden(arcs, variables, recipe)
        if cut_search is not None:
            cut_search.settle_bins(arcs)
            variables = cut_search.variables()
        return _ChosenGraph(FoundGraph(arcs, Learned(recipe)), variables, data.cases(variables))

    if cut_search is not None:
        variables = cut_search.variables()
    cases = data.cases(variables)
    search = StructureSearch(cases.in_memory(), variables, recipe, rng, em.callback, em.journal)
    arcs = search.best_graph(start)
    if cut_search is None:
        graph = _ChosenGraph(search.conclude(arcs, arcs, search.resample()), variables, cases, search)
    else:
        graph = _finish_with_cuts(data, arcs, search, cut_search, recipe)
    refuse_childless_hidden(graph.found.arcs, variables, recipe)
    return graph


def _finish_with_cuts(
    data: TrainingTable, arcs: Bools, search: StructureSearch, cut_search: CutSearch, recipe: Recipe
) -> _ChosenGraph:
    """Settle the doubtful edges and the bins of a graph that was searched for over numeric columns."""
    judge = cut_search.edge_judge()
    weak = judge.weak_edges(arcs)
    firm = arcs & ~weak
    if recipe.method == "hill-climbing":
        votes = search.resample(partial(judge.amend_resample, firm, weak))
        arcs = judge.with_doubtful_edges(arcs)
    else:
        votes = search.resample()
    found = search.conclude(arcs, firm, votes)
    cut_search.settle_bins(found.arcs)
    variables = cut_search.variables()
    return _ChosenGraph(found, variables, data.cases(variables), search)


def _learn_tables(
    graph: _ChosenGraph, columns: TableVariables, recipe: Recipe, data: TrainingTable, rng: np.random.Generator, em: EM
) -> NetworkFit:
    layout = TableLayout(graph.variables, all_parents(graph.found.arcs))
    counters = graph.cases.counters(layout.scopes)
    totals = counters.sum(CaseCounter.totals)
    prior = TablePrior.chosen(layout, recipe.smoothing, recipe.prior_size)
    imagined = prior.imagined_cases(layout, totals.observed_counts)
    problem = TablesProblem(layout, counters, totals.weight, imagined)

    if totals.incomplete_rows:
        start_count = _HIDDEN_STARTS if recipe.hidden else 1
        starts = [initial_tables(layout, totals.observed_counts, rng) for _ in range(start_count)]
        tables = run_em(em, problem, em.best_start(problem, starts, _TRIAL))
    else:
        even_rows = TableParameters(one_case_a_row(layout))
        tables = count_once(em, problem, even_rows, totals.observed_counts)

    cpts = {cpt.name: cpt for cpt in results.learned_cpts(layout, tables, prior, imagined, totals.observed_counts)}
    score = None if graph.search is None else graph.search.score(layout, tables)
    set_counts = data.set_counts(columns.variables)
    notes = [
        *columns.notes,
        *([] if set_counts is None else set_counts.notes(columns.variables, "its table is the prior alone")),
        *graph.found.notes,
        *graph.cases.notes_on_blanks(),
        *results.notes_on_unseen_rows(layout, totals.observed_counts, tables.counts),
    ]
    return NetworkFit(
        cpts=[cpts[name] for name in columns.variables.names],
        learned=replace(graph.found.learned, score=score),
        report=results.fit_report(tables, data.total_weight, notes),
    )
