"""What learning with numbers hands back to `BayesNet`: the named nodes, and a report on what the data did not show."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name, counted, listed
from sepset.core.report import FitReport
from sepset.core.shards import add
from sepset.engines.mixed.network import LinearNode, SoftmaxNode
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE
from sepset.models.bayesnet.learning import results
from sepset.models.bayesnet.learning.mixed import doubts, naming, newton
from sepset.models.bayesnet.learning.mixed.newton import Regression, Statistics
from sepset.models.bayesnet.learning.mixed.parameters import LearnedNodes, approximations
from sepset.models.bayesnet.learning.mixed.table import MixedTable
from sepset.models.bayesnet.learning.tables import LearnedTables
from sepset.models.bayesnet.regressions import Node

_STEEP = 25.0  # a softmax's slope, in log odds for a standard deviation, that only its prior holds back


def named_nodes(table: MixedTable, learned: LearnedNodes) -> tuple[dict[Name, Node], list[str]]:
    """Each variable's node, and notes on them. A frozen regression is left for the caller to put back."""
    doubts.refuse_poor_sample(table, learned)
    problem = learned.problem
    part = problem.tables
    tables = _as_tables(learned)
    cpts = results.learned_cpts(part.layout, tables, part.prior, part.imagined, part.observed_counts)
    nodes: dict[Name, Node] = {cpt.name: cpt for cpt in cpts}
    seen = part.observed_counts + part.prior.earlier_counts
    notes = [*_notes_on_blanks(table, learned), *results.notes_on_unseen_rows(part.layout, seen, tables.counts)]

    notes += _notes_on_unseen_states(table, learned, seen + tables.counts)

    free = problem.free(learned.parameters)
    all_statistics = learned.statistics or learned.completions.rows.sum(newton.all_statistics, free)
    for (child, node), of_rows in zip(free.items(), all_statistics, strict=True):
        totals = add(of_rows, problem.priors[child].at(node))
        named = naming.named_node(node, child, table.variables, table.scales, totals.counts, totals.information)
        nodes[named.name] = named
        notes += _notes_on_node(table, child, node, totals)
    return nodes, notes


def fit_report(learned: LearnedNodes, rows: float, notes: Sequence[str]) -> FitReport:
    """The report of a fit to a table with so many rows."""
    return results.fit_report(_as_tables(learned), rows, notes)


def _as_tables(learned: LearnedNodes) -> LearnedTables:
    probabilities, counts = learned.parameters.tables
    if counts is None:  # No M-step was made.
        counts = learned.completions.counts
    return LearnedTables(
        probabilities, counts, learned.log_likelihood, learned.history, learned.converged, learned.reason
    )


def _notes_on_blanks(table: MixedTable, learned: LearnedNodes) -> list[str]:
    cells, rows = table.blank_counts()
    notes = results.notes_on_blanks(cells, rows)
    by_quadrature, by_sampling = approximations(learned.problem)
    if by_quadrature:
        notes.append(
            f"in {counted(by_quadrature, 'row')} a softmax has a blank numeric parent; that is integrated over by "
            "quadrature, so the fit and its log-likelihood are approximate"
        )
    if by_sampling:
        notes.append(
            f"in {counted(by_sampling, 'row')} the blank categories have too many combinations to sum over; "
            f"{learned.problem.sample_size:,} were sampled for each, so the fit and its log-likelihood are approximate"
        )
    return notes


def _notes_on_unseen_states(table: MixedTable, learned: LearnedNodes, counts: Floats) -> list[str]:
    """The states of a regression's parents that no row shows. `counts` is laid out as the tables are."""
    regressions = learned.problem.free(learned.parameters).values()
    by_variable = learned.problem.tables.layout.split(counts)
    unseen = []
    for v in sorted({parent for node in regressions for parent in (*node.given, *node.shifted_by)}):
        states = table.variables.states[v]
        cases = by_variable[v].reshape(-1, len(states)).sum(axis=0)
        unseen += [f"{table.variables.names[v]}={states[state]}" for state in np.flatnonzero(cases == 0).tolist()]
    return [f"never seen, so that their effects are only guessed: {listed(unseen)}"] if unseen else []


def _notes_on_node(table: MixedTable, child: int, node: Regression, totals: Statistics) -> list[str]:
    names = table.variables.names
    name = names[child]
    notes = []
    if isinstance(node, LinearNode) and (node.variances <= LEAST_VARIANCE).any():
        parents = [names[parent] for parent in (*node.given, *node.shifted_by, *node.numeric_parents)]
        if parents and table.scales.lows[child] < table.scales.highs[child]:
            notes.append(f"{name!r} is collinear with {listed(parents)}, which leave it next to no variance")
        else:
            notes.append(f"{name!r} is constant, so it has no variance, and no slope on it can be learned")
    if isinstance(node, SoftmaxNode) and np.abs(node.slopes).max(initial=0) > _STEEP:
        parents = [names[parent] for parent in node.numeric_parents]
        notes.append(
            f"{listed(parents)} all but separate the states of {name!r}, so the size of its slopes means little"
        )
    if starved := int(np.count_nonzero(~newton.is_fed(node, totals))):
        combinations = f"{counted(starved, 'combination')} of {listed([names[parent] for parent in node.given])}"
        notes.append(f"for {name!r}, {combinations} had too few rows for a regression, and borrowed from the others")
    return notes
