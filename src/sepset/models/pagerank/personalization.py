"""Where the surfer's jumps land, from each of the forms in which a user may say so."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.frames import frame_kind
from sepset.core.objects import pandas_index
from sepset.models.pagerank.nodes import Node, NodeIndex, as_ends

# A node, a list of nodes, a dict or a pandas series of node to weight, or a float or a boolean for each node.
Personalization: TypeAlias = Node | Iterable[Node] | Mapping[Any, float] | Iterable[float]


def jump_distribution(given: Personalization, nodes: Sequence[Node], index: NodeIndex) -> Floats:
    """(nodes,): the probability that a jump lands on each node."""
    if type(given) is str or type(given) is int:
        distribution = np.zeros(len(nodes))
        distribution[index.position(given)] = 1.0
        return distribution
    weights = _jump_weights(given, nodes, index)
    if len(weights) != len(nodes) or weights.min() < 0 or not weights.any():
        raise InputError(f"personalization needs nodes, or {len(nodes):,} weights; none negative, and not all 0")
    scaled = weights / weights.max()  # so that the sum cannot overflow
    return np.asarray(scaled / scaled.sum())


def _jump_weights(given: Personalization, nodes: Sequence[Node], index: NodeIndex) -> Floats:
    if isinstance(given, str) or not isinstance(given, Iterable) or index.has(given):
        return _weights_on([given], [1], nodes, index)
    if frame_kind(given) and hasattr(given, "columns"):
        raise InputError("personalization is a table; give a dict, or a pandas series of weights indexed by node")
    if isinstance(given, np.ma.MaskedArray):
        given = given.filled(0) if given.dtype.kind in "bf" else given.compressed()
    if isinstance(given, np.ndarray) and given.ndim != 1:
        raise InputError(f"personalization must be a vector, but the shape is {given.shape}")

    # A dict or a pandas series of anything but numbers is a list of nodes, as NetworkX's views of its nodes are.
    if isinstance(given, Mapping):
        has_weights = not all(isinstance(value, Mapping) for value in given.values())
    else:
        has_weights = pandas_index(given) is not None and all(map(_is_number, given))
    if has_weights and hasattr(given, "items"):
        pairs = list(given.items())
        return _weights_on([node for node, _ in pairs], [weight for _, weight in pairs], nodes, index)

    items = as_ends(given if hasattr(given, "__array__") else list(given)).tolist()
    if _are_weights(items, nodes, index):
        return checks.as_numbers(items, "personalization")
    return _weights_on(items, [1] * len(items), nodes, index)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def _are_weights(items: Sequence[object], nodes: Sequence[Node], index: NodeIndex) -> bool:
    """Whether a list has a weight for each node, and is no list of nodes. One float or boolean shows that."""
    if not items or not all(map(_is_number, items)):
        return False
    if any(isinstance(item, bool | np.bool_) for item in items):
        return True
    has_one_for_each = len(items) == len(nodes)
    if not any(isinstance(item, float | np.floating) for item in items):
        return has_one_for_each and not any(map(_is_number, nodes)) and index.find(items[0]) is None

    may_be_nodes = all(map(index.has, items)) and any(isinstance(node, float) for node in nodes)
    if may_be_nodes and has_one_for_each:
        raise InputError("personalization may be a list of nodes or a weight for each; give a dict of node to weight")
    return not may_be_nodes


def _weights_on(chosen: Sequence[object], weights: Sequence[object], nodes: Sequence[Node], index: NodeIndex) -> Floats:
    """A vector over all the nodes, with these weights on the chosen ones."""
    positions = [index.position(node) for node in chosen]
    if len(set(positions)) < len(positions):
        raise InputError("personalization names a node twice; give weights as a dict, or as floats")
    vector = np.zeros(len(nodes))
    if positions:
        vector[positions] = checks.as_numbers(weights, "personalization", [1])
    return vector
