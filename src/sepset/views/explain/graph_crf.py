"""The working for a CRF over a graph, which is that of the random field that one input makes of it."""

from collections.abc import Iterable, Sequence

from sepset.core.errors import InputError
from sepset.core.names import Name, counted
from sepset.models.crf.chain import StepFeature
from sepset.models.crf.graph import FeatureGraph, GraphCRF
from sepset.models.mrf.model import MRF
from sepset.views.document import Heading, Log, matrix_table
from sepset.views.explain import mrf
from sepset.views.explain.crf import features_table, strongest_first
from sepset.views.explain.parts import Blocks, formula, terms


def explain(model: GraphCRF, graph: FeatureGraph | None, variable: Name | None = None) -> Blocks:
    """The potentials of one graph, Z, and the marginal of the node `variable`."""
    if not isinstance(graph, FeatureGraph):
        raise InputError("a graph CRF is explained on one input; give a FeatureGraph, in Python")
    size = f"{counted(len(graph.nodes.steps), 'node')} and {counted(len(graph.edges), 'edge')}"
    yield Heading(f"A graph CRF with {counted(len(model.labels), 'label')}, on {size}")
    yield formula("P(y | x) = Π_v exp s_v(y_v) Π_{uv} exp m_{uv}(y_u, y_v) / Z(x)")
    yield "Each score s and m is a sum of weights times features. Their exponentials are the potentials of a field."
    field = model.field(graph)
    of_node, of_edge = model.features(graph)
    yield from _node_scores(model, of_node(0), field)
    if len(graph.edges):
        yield from _edge_scores(model, graph, of_edge(0), field)
    yield from mrf.explain(field, None, variable)


def _node_scores(model: GraphCRF, features: Iterable[StepFeature], field: MRF) -> Blocks:
    """The features of the first node, and its potential for one label."""
    labels = list(map(str, model.labels))
    fired = strongest_first(feature for feature in features if feature.previous_label is None)
    yield features_table("The features of node 0", fired, labels)
    label = fired[0].label if fired else 0
    notation, values = terms([(feature.weight, feature.value) for feature in fired if feature.label == label])
    potential = Log(field.factor_graph.log_table(0)[label])
    yield formula(f"φ_1(#) = exp({notation or '0'}) = #", labels[label], *values, potential)


def _edge_scores(model: GraphCRF, graph: FeatureGraph, features: Iterable[StepFeature], field: MRF) -> Blocks:
    """The weights of the first edge, and its potential for one pair of labels."""
    labels = list(map(str, model.labels))
    constants = model.weights.parts.transitions
    yield matrix_table("The weights that every edge has, from row to column", labels, labels, constants)
    fired = strongest_first(feature for feature in features if feature.previous_label is not None)
    first, second = graph.edges[0]
    yield features_table(f"The features of the edge from {first} to {second}", fired, labels)

    products: list[Sequence[object]] = [[constants[0, 0]]]
    products += [(feature.weight, feature.value) for feature in fired if feature.previous_label == feature.label == 0]
    notation, values = terms(products)
    if not model.directed:
        yield "The edges have no direction, so a pair of labels takes the weights of both its orders."
        notation = f"2 × ({notation})"
    factor = len(graph.nodes.steps)  # The nodes' potentials come first.
    potential = Log(field.factor_graph.log_table(factor)[0, 0])
    yield formula(f"φ_{{{factor + 1}}}(#, #) = exp({notation}) = #", labels[0], labels[0], *values, potential)
