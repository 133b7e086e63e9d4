"""The nodes of a graph, with which the learning of parameters starts.

The first slice has the edges of the repeating one, less those from the step before. A table starts even. The other
nodes are fitted as those of a `BayesNet` are, which is final where no cell is blank.

A regression of the first slice has one case for each sequence, and may have too few to fit. So all the steps join
in, with the weight of a few cases between them, as `tables.py` describes for a table.
"""

from collections.abc import Collection, Sequence

import numpy as np

from sepset.core.names import Name
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.recipe import Recipe
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.bayesnet.regressions import Node
from sepset.models.bayesnet.sizes import check_size
from sepset.models.dynamic.learning.graph import SliceGraph, learn_network
from sepset.models.dynamic.learning.steps import Steps, WeightedTable
from sepset.models.dynamic.slices import Slices, split_lag

_IMAGINED_CASES = 5  # for a regression of the first slice, besides two for each parent


def starting_slices(
    steps: Steps, graph: SliceGraph, missing: Sequence[Name | float], apart: Collection[Name] = ()
) -> Slices:
    """Those with an earlier parent have a node for the first slice, and so do those named in `apart`.

    If any variable is a number, `steps` must have a column for each.
    """
    columns = graph.columns
    lagged = [name for name in columns.varying if name in apart or _present_parents(graph, name) != graph.parents(name)]
    if not columns.has_numbers:
        repeating = [_even_table(graph, name, graph.parents(name)) for name in columns.varying]
        first = [_even_table(graph, name, _present_parents(graph, name)) for name in lagged]
        shared = [_even_table(graph, name, graph.parents(name)) for name in columns.shared]
        return Slices(repeating, first, shared, missing=missing)

    every_step = steps.every_step([*columns.shared, *columns.varying])
    nodes = _fitted(every_step, graph, [name for name in columns.varying if name not in lagged])
    nodes |= _fitted(steps.subjects(columns.shared), graph, columns.shared)
    first_nodes = {}
    if lagged:
        nodes |= _fitted(steps.pairs(columns.shared, columns.varying), graph, lagged)
        most_parents = max(len(_present_parents(graph, name)) for name in lagged)
        imagined = min(_IMAGINED_CASES + 2 * most_parents, every_step.weights.sum())
        weights = every_step.weights * imagined / every_step.weights.sum()
        weights[steps.starts] += steps.weights
        first_nodes = _fitted(every_step._replace(weights=weights), graph, lagged)
    return Slices(
        [nodes[name] for name in columns.varying],
        first_nodes.values(),
        [nodes[name] for name in columns.shared],
        missing=missing,
    )


def _present_parents(graph: SliceGraph, child: Name) -> list[Name]:
    return [parent for parent in graph.parents(child) if not split_lag(parent)[1]]


def _even_table(graph: SliceGraph, name: Name, parents: Sequence[Name]) -> CPT:
    variables = graph.columns.variables
    shape = [len(variables[split_lag(member)[0]]) for member in (*parents, name)]
    check_size(name, shape)
    return CPT(name, variables[name], np.full(shape, 1 / shape[-1]), parents, bins=variables.bins.get(name))


def _fitted(table: WeightedTable, graph: SliceGraph, children: Collection[Name]) -> dict[Name, Node]:
    """The nodes of some `children`, each with those of its parents that the table has."""
    if not children:
        return {}
    edges = tuple(edge for edge in graph.edges if edge[1] in children and edge[0] in table.columns)
    members = {*children, *(parent for parent, _ in edges)}
    used = table._replace(columns={name: column for name, column in table.columns.items() if name in members})
    recipe = graph.columns.recipe_for(used, Recipe(edges=edges))
    if recipe.continuous:
        from sepset.models.bayesnet.learning.mixed.fitting import regressions_alone

        regressions = regressions_alone(TrainingTable(used.columns, used.weights), recipe, children)
        if regressions is not None:
            return regressions
    fit = learn_network(used, graph.columns, Recipe(edges=edges), None)
    nodes: dict[Name, Node] = {}
    for node in fit.cpts:
        if node.name in children:
            nodes[node.name] = _even_table(graph, node.name, node.parents) if isinstance(node, CPT) else node
    return nodes
