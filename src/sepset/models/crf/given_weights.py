"""A CRF's weights, from the dicts in which a user gives them to `CRF.from_weights`."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sepset.core import checks, names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.linear.layout import WeightLayout
from sepset.models.crf.features import Attribute, AttributeIndex
from sepset.models.crf.weights import Weights
from sepset.models.labelling.labels import LabelRules

NamedWeights: TypeAlias = Mapping[tuple[Any, ...], float]


def arrange_weights(
    labels: tuple[Name, ...], state: NamedWeights, transition: NamedWeights
) -> tuple[list[Attribute], Weights]:
    """The attributes that are named, in order of appearance, and the weights. A transition not given weighs 0."""
    count = len(labels)
    label_index = names.name_index(labels)
    attributes: AttributeIndex = {}

    def number_of(attribute: Attribute) -> int:
        return attributes.setdefault(attribute, len(attributes))

    def key_of(row: int, key_labels: Iterable[object]) -> int:
        """The number that has `row` and then the labels' codes as its digits, in base K."""
        key = row
        for label in key_labels:
            key = key * count + names.position(label, label_index, labels, "label")
        return key

    state_weights: dict[int, float] = {}
    for name, weight in state.items():
        _check_name(name, lengths=(2,))
        state_weights[key_of(number_of(name[0]), name[1:])] = weight

    edge_weights: dict[int, float] = {}
    transitions = [0.0] * count**2
    for name, weight in transition.items():
        _check_name(name, lengths=(2, 3))
        if len(name) == 3:
            edge_weights[key_of(number_of(name[0]), name[1:])] = weight
        else:
            transitions[key_of(0, name)] = weight

    state_keys = sorted(state_weights)
    edge_keys = sorted(edge_weights)
    in_order = [*map(state_weights.get, state_keys), *map(edge_weights.get, edge_keys), *transitions]
    values = checks.as_numbers(in_order, "a weight").copy()
    state_layout = WeightLayout.of_keys(np.array(state_keys, np.int64), len(attributes), count)
    edge_layout = WeightLayout.of_keys(np.array(edge_keys, np.int64), len(attributes), count**2)
    return list(attributes), Weights(state_layout, edge_layout, values, LabelRules.allowing_all(count))


def _check_name(name: object, lengths: tuple[int, ...]) -> None:
    if not isinstance(name, tuple) or len(name) not in lengths:
        raise InputError(f"{name!r} cannot name a weight; see the help of CRF.from_weights")
