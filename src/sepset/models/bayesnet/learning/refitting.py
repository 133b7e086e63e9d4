"""What `BayesNet.refit` and `update` do: learn new tables for a network, and keep its variables, graph and zeros.

The two differ only in their prior. That of an update holds all that the tables have learned so far.
"""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.frames import TableLike
from sepset.core.names import listed
from sepset.core.report import Callback
from sepset.core.shards import PartitionedTable
from sepset.learning.em import EM
from sepset.learning.journal import Journal, journalled
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.learning import results
from sepset.models.bayesnet.learning.cases import CaseCounter
from sepset.models.bayesnet.learning.experiments import Experiments
from sepset.models.bayesnet.learning.layout import TableLayout
from sepset.models.bayesnet.learning.priors import TablePrior
from sepset.models.bayesnet.learning.recipe import Refitted
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.shards import ShardedCases, TrainingTable
from sepset.models.bayesnet.learning.tables import TableParameters, TablesProblem, count_once, run_em
from sepset.models.bayesnet.learning.tallies import Weights
from sepset.models.factored.variables import Variables

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


def refit(
    net: "BayesNet",
    table: TableLike | PartitionedTable,
    options: Refitted,
    weights: Weights,
    *,
    skip_unknown: bool,
    callback: Callback = None,
    checkpoint: Journal | None = None,
    experiments: Experiments = None,
) -> NetworkFit:
    """New tables for `net`, by EM from its own."""
    data = TrainingTable(table, weights, net.learned, experiments, net.refitted)
    em = EM(Stopping(options.max_iter, options.tol), callback, checkpoint)
    set_counts = data.set_counts(net.variables)
    if set_counts is None:
        return _refit(net, data, options, em, skip_unknown=skip_unknown)
    notes = set_counts.notes(net.variables, "its node stays as it was", apart_from=options.frozen)
    frozen = dict.fromkeys([*options.frozen, *set_counts.always_set(net.variables)])
    fit = _refit(net, data, replace(options, frozen=tuple(frozen)), em, skip_unknown=skip_unknown)
    return fit._replace(report=replace(fit.report, notes=(*notes, *fit.report.notes)))


def _refit(net: "BayesNet", data: TrainingTable, options: Refitted, em: EM, *, skip_unknown: bool) -> NetworkFit:
    if net.is_noisy:
        from sepset.models.bayesnet.learning import idle_causes, noisy

        relearn = noisy.refit_with_regressions if net.is_mixed else noisy.refit
        start_net = idle_causes.with_idle_causes_started(net, options.frozen)
        return relearn(start_net, data, options, em, skip_unknown=skip_unknown)
    if net.is_mixed:
        from sepset.models.bayesnet.learning.mixed import refitting as mixed

        return mixed.refit(net, data, options, em, skip_unknown=skip_unknown)

    variables = net.variables
    layout = TableLayout(variables, net.dag.parents)
    prior = _prior(net, layout, options)
    frozen = variables.positions(options.frozen)
    is_frozen = np.zeros(len(variables), bool)
    is_frozen[frozen] = True
    start = TableParameters(net.factor_graph.tables.values)

    cases = data.cases_from(variables, variables.match_columns(data.names), skip_unknown=skip_unknown)
    counters = cases.counters(layout.scopes)
    totals = counters.sum(CaseCounter.totals)
    imagined = np.where(start.probabilities > 0, prior.imagined_cases(layout, totals.observed_counts), 0.0)
    problem = TablesProblem(layout, counters, totals.weight, imagined + prior.earlier_counts, is_frozen)

    with journalled(em.journal, partial(data.digest, variables), options, variables, net.edges, start, prior):
        if totals.incomplete_rows:
            tables = run_em(em, problem, start)
        else:
            tables = count_once(em, problem, start, totals.observed_counts)
    if tables.log_likelihood == -math.inf:
        data.raise_at_impossible_row(net)

    cpts = results.learned_cpts(layout, tables, prior, imagined, totals.observed_counts)
    for v in frozen:
        cpts[v] = net.cpts[variables.names[v]]
    # No row of a frozen table is a guess, so each of its cells counts as seen.
    seen = totals.observed_counts + prior.earlier_counts + layout.cells_of(is_frozen)
    notes = [
        *_notes_on_hidden(variables, cases),
        *cases.notes_on_blanks(),
        *results.notes_on_unseen_rows(layout, seen, tables.counts),
    ]
    return NetworkFit(cpts, net.learned, results.fit_report(tables, data.total_weight, notes))


def _prior(net: "BayesNet", layout: TableLayout, options: Refitted) -> TablePrior:
    if not options.is_update:
        return TablePrior.chosen(layout, options.smoothing, options.prior_size)
    cpts = list(net.cpts.values())
    if options.prior_size is None:
        return TablePrior.from_experience(cpts, options.frozen)
    return TablePrior.from_tables(cpts, options.prior_size)


def _notes_on_hidden(variables: Variables, cases: ShardedCases) -> list[str]:
    with_values = set(cases.variables_with_values().tolist())
    hidden = [name for v, name in enumerate(variables.names) if v not in with_values]
    return [f"with no values, and so hidden: {listed(hidden)}"] if hidden else []
