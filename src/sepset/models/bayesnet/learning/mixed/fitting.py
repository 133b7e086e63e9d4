"""What `BayesNet.fit` does with numeric="gaussian", once the columns have become variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.roles.doubts import ALL_MEASURED
from sepset.engines.mixed.network import TableNode
from sepset.engines.structure.rules import all_parents, edges_of
from sepset.learning.em import EM
from sepset.models.bayesnet.learning.cases import by_name
from sepset.models.bayesnet.learning.columns import TableVariables
from sepset.models.bayesnet.learning.constraints import fixed_arcs, refuse_childless_hidden
from sepset.models.bayesnet.learning.mixed import doubts, results, targeting
from sepset.models.bayesnet.learning.mixed.families import as_rows, fit_regression, has_sparse_table
from sepset.models.bayesnet.learning.mixed.naming import named_node
from sepset.models.bayesnet.learning.mixed.newton import Prior, Rows, all_statistics
from sepset.models.bayesnet.learning.mixed.parameters import NodeLearner, with_some_variance
from sepset.models.bayesnet.learning.mixed.structure import MixedSearch
from sepset.models.bayesnet.learning.mixed.table import MixedTable
from sepset.models.bayesnet.learning.recipe import Learned, Recipe
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.searching import FoundGraph
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.bayesnet.regressions import Node
from sepset.models.factored.variables import Variables


class _Graph(NamedTuple):
    """A graph, and the search that found it."""

    found: FoundGraph
    search: MixedSearch


def may_have_regressions(variables: Variables, recipe: Recipe, cases: float) -> bool:
    """Whether some variable is a number, or has a given family for which a softmax may be better than a table."""
    if variables.numeric:
        return True
    if recipe.edges is None:
        return False
    families = enumerate(all_parents(fixed_arcs(variables, recipe)))
    return any(has_sparse_table(variables.cardinalities, child, parents, cases) for child, parents in families)


def fit(data: TrainingTable, columns: TableVariables, recipe: Recipe, rng: np.random.Generator, em: EM) -> NetworkFit:
    """The nodes of a new network, in the order of the columns."""
    variables = columns.variables.reordered(by_name(columns.variables.names))
    table = MixedTable.read(data, variables)
    doubts.refuse_extreme_scales(table)
    advice = "If it is one, name it as `missing`; if it was measured, name the column as `continuous`"
    if ALL_MEASURED not in recipe.missing:
        doubts.refuse_sentinels(table, variables.positions(recipe.continuous), advice)
    notes = [*columns.notes, *doubts.notes_on_idle_columns(table)]
    set_counts = data.set_counts(variables)
    always_set = () if set_counts is None else set_counts.always_set(variables)
    if set_counts is not None:
        notes += set_counts.notes(variables, "its node only describes the values that it was set to")
        table = _with_always_set_as_roots(table, recipe, always_set)
    if recipe.searches:
        found, search = _search(table, recipe, rng, em, always_set)
    else:
        found = FoundGraph(fixed_arcs(variables, recipe), Learned(recipe))
        search = None
    refuse_childless_hidden(found.arcs, variables, recipe)
    parents = all_parents(found.arcs)
    doubts.refuse_large_families(table, parents)
    notes += [] if search is None else search.notes()
    notes += [*found.notes, *doubts.check_families(table, parents, _may_be_collinear(variables, recipe))]

    guide = None if search is None else search.completions
    learned = NodeLearner(table, parents, em, rng, recipe.smoothing, recipe.prior_size).learn(guide)
    about = found.learned
    if search is not None:
        names = variables.names
        from_roots = [
            (names[parent], names[child]) for parent, child in edges_of(found.arcs) if names[parent] in always_set
        ]
        oriented = tuple(dict.fromkeys([*about.oriented, *from_roots]))
        about = replace(about, recipe=recipe, score=learned.score, oriented=oriented)
    nodes, notes_on_nodes = results.named_nodes(table, learned)
    return NetworkFit(
        cpts=[nodes[name] for name in columns.variables.names],
        learned=about,
        report=results.fit_report(learned, data.total_weight, [*notes, *notes_on_nodes]),
    )


def regressions_alone(data: TrainingTable, recipe: Recipe, children: Collection[Name]) -> dict[Name, Node] | None:
    """The nodes that `fit` would give some `children` of the recipe's edges, with no work on the others.

    That is possible if no cell is blank and each of them is a regression; else the result is None.
    """
    variables = data.variables(recipe).variables
    variables = variables.reordered(by_name(variables.names))
    table = MixedTable.read(data, variables)
    cases = table.in_memory()
    parents = all_parents(fixed_arcs(variables, recipe))
    wanted = sorted(variables.positions(list(children)))
    if cases.has_blanks() or any(variables.cardinalities[[*parents[child], child]].all() for child in wanted):
        return None
    doubts.refuse_extreme_scales(table)
    doubts.refuse_large_families(table, parents)
    doubts.check_families(table, parents, wanted)

    rows = as_rows(cases, variables.cardinalities)
    regressions = {}
    for child in wanted:
        node = fit_regression(rows, child, parents[child], is_shifted=None).node
        assert not isinstance(node, TableNode)
        regressions[child] = with_some_variance(node, is_for_em=False)
    statistics = all_statistics(Rows(cases.values(), cases.weights), regressions)
    nodes: dict[Name, Node] = {}
    for (child, node), of_rows in zip(regressions.items(), statistics, strict=True):
        information = of_rows.information + Prior.vague(node).information
        nodes[variables.names[child]] = named_node(node, child, variables, table.scales, of_rows.counts, information)
    return nodes


def _with_always_set_as_roots(table: MixedTable, recipe: Recipe, always_set: Sequence[Name]) -> MixedTable:
    """A regression needs some rows, so a variable that was set in all of them is fitted to its settings, alone."""
    positions = table.variables.positions(always_set)
    for parent, child in (*(recipe.edges or ()), *recipe.required):
        if table.variables.position(child) in positions:
            raise InputError(
                f"{child!r} was set in every row, so the effect of {parent!r} on it cannot be learned. "
                "Leave that edge out"
            )
    return table.as_observed(positions) if positions else table


def _search(table: MixedTable, recipe: Recipe, rng: np.random.Generator, em: EM, roots: Sequence[Name]) -> _Graph:
    """The best graph; or the best in which the target has no child, if that predicts the target far better."""
    into_roots = [(other, root) for root in roots for other in table.variables if other != root]
    search = MixedSearch(
        table, replace(recipe, forbidden=(*recipe.forbidden, *into_roots)), rng, em.callback, em.journal
    )
    arcs = search.best_graph()
    for_prediction = targeting.recipe_with_childless_target(recipe, table.variables, arcs)
    if for_prediction is not None:
        second = MixedSearch(table, for_prediction, rng, em.callback, em.journal)
        childless = second.best_graph()
        target = table.variables.position(recipe.target)
        complete = search.completions or table.in_memory()
        if targeting.predicts_better(complete, table.variables.cardinalities, target, childless, arcs):
            firm = childless.copy()
            firm[:, target] = False  # These point in by design, so only the user's own rules can make them causes.
            found = search.conclude(childless, firm, second.resample())
            note = (
                f"{recipe.target!r} is predicted far better as a child of its neighbours, so it was given no children"
            )
            return _Graph(found._replace(notes=(*found.notes, note)), second)
    return _Graph(search.conclude(arcs, arcs, search.resample()), search)


def _may_be_collinear(variables: Variables, recipe: Recipe) -> list[int]:
    """The children whose parents may be collinear. A climb adds no parent that the others determine."""
    if recipe.searches and recipe.method == "hill-climbing" and not recipe.average:
        return sorted({variables.position(child) for _, child in recipe.required})
    return list(range(len(variables)))
