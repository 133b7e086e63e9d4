"""Between the regressions that are learned, in standard units, and the named nodes of a network, in the table's."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.engines.mixed.network import LinearNode, SoftmaxNode
from sepset.models.bayesnet.learning.mixed.newton import Regression, term_count
from sepset.models.bayesnet.learning.mixed.table import Scales
from sepset.models.bayesnet.regressions import Information, Linear, Softmax
from sepset.models.factored.variables import Variables


def in_standard_units(node: Regression, child: int, scales: Scales) -> Regression:
    """A regression on numbers in their own units, as one on the standardised numbers."""
    centres, of_parents = _of_parents(node, scales)
    intercepts = node.intercepts + (node.slopes * centres).sum(axis=1) - scales.centres[child]
    factor = 1 / scales.scales[child]
    return _with_terms(node, intercepts * factor, node.slopes * of_parents * factor, factor)


def in_own_units(node: Regression, child: int, scales: Scales) -> Regression:
    """The inverse of `in_standard_units`."""
    centres, of_parents = _of_parents(node, scales)
    factor = scales.scales[child]
    slopes = node.slopes * factor / of_parents
    intercepts = node.intercepts * factor - (slopes * centres).sum(axis=1) + scales.centres[child]
    return _with_terms(node, intercepts, slopes, factor)


def _of_parents(node: Regression, scales: Scales) -> tuple[Floats, Floats]:
    """The centres and the scales of the numeric parents, shaped to broadcast with the slopes."""
    parents = np.array(node.numeric_parents, np.int64, ndmin=2)
    if not isinstance(node, LinearNode):
        parents = parents[..., None]
    return scales.centres[parents], scales.scales[parents]


def _with_terms(node: Regression, intercepts: Floats, slopes: Floats, factor: float) -> Regression:
    """The node with these terms, and its others as for a multiple of its child. A category's factor is 1."""
    predictor = (node.given, node.sizes, node.numeric_parents, node.shifted_by, intercepts, slopes)
    if isinstance(node, LinearNode):
        return LinearNode(*predictor, tuple(shift * factor for shift in node.shifts), node.variances * factor**2)
    return SoftmaxNode(*predictor, node.shifts)


def standard_information(node: Regression, kept: Information, scales: Scales) -> Floats:
    """(J, n, n): the information that a learned node keeps, for the design of a table with other scales."""
    parents = list(node.numeric_parents)
    slope_terms = np.arange(1, 1 + len(parents))
    to_new = np.eye(term_count(node))
    to_new[slope_terms, slope_terms] = kept.scales / scales.scales[parents]
    to_new[slope_terms, 0] = (kept.centres - scales.centres[parents]) / scales.scales[parents]
    size = kept.matrices.shape[-1]
    for_each_state = np.kron(np.eye(size // len(to_new)), to_new)
    return np.asarray(for_each_state @ kept.matrices.reshape(len(node.intercepts), size, size) @ for_each_state.T)


def named_node(
    standard: Regression,
    child: int,
    variables: Variables,
    scales: Scales,
    counts: Floats,
    information: Floats,
) -> Linear | Softmax:
    """A learned regression as a node of a network, with the cases behind it, so that an update can add to them."""
    node = in_own_units(standard, child, scales)
    names = variables.names
    name = names[child]
    parents = [names[parent] for parent in (*node.given, *node.shifted_by, *node.numeric_parents)]
    centres = scales.centres.take(node.numeric_parents)
    matrices = information.reshape(node.sizes + information.shape[1:])
    kept = Information(centres, scales.scales.take(node.numeric_parents), matrices)
    if isinstance(node, LinearNode):
        low = scales.lows.item(child)
        high = scales.highs.item(child)
        seen_range = (low, high) if low <= high else None
        return Linear.of_learned(name, node, parents, variables.labels.get(name), seen_range, counts, kept)

    shape = node.sizes + node.intercepts.shape[1:]
    intercepts = node.intercepts.reshape(shape)
    slopes = {names[parent]: node.slopes[:, place].reshape(shape) for place, parent in enumerate(node.numeric_parents)}
    shifts = {names[parent]: shift for parent, shift in zip(node.shifted_by, node.shifts, strict=True)}
    given = parents[: len(node.given)]
    return Softmax(
        name,
        variables.states[child],
        intercepts,
        slopes,
        given,
        shifts=shifts,
        label=variables.labels.get(name),
        bins=variables.bins.get(name),
        experience=counts.reshape(node.sizes),
        information=kept,
    )
