"""A CRF's weights, from the dicts or frames in which a user gives them to `CRF.from_weights`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike, as_vector
from sepset.core.labels import labelled
from sepset.core.names import Name
from sepset.core.objects import pandas_index
from sepset.engines.linear.layout import WeightLayout
from sepset.models.crf.features import Attribute, AttributeIndex
from sepset.models.crf.weights import Weights
from sepset.models.labelling.labels import LabelRules

NamedWeights: TypeAlias = Mapping[Any, Any] | FrameLike | ArrayLike


def arrange_weights(labels: tuple[Name, ...], state: object, transition: object) -> tuple[list[Attribute], Weights]:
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
    for name, weight in _named_weights(state, "state", [None, labels]):
        _check_name(name, lengths=(2,))
        state_weights[key_of(number_of(name[0]), name[1:])] = weight

    edge_weights: dict[int, float] = {}
    transitions = [0.0] * count**2
    for name, weight in _named_weights(transition, "transition", [labels, labels]):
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


def _named_weights(given: object, what: str, axis_names: list[tuple[Name, ...] | None]) -> Iterable[tuple[Any, Any]]:
    """Each weight under the tuple that names it: from a dict or a series with such keys, or from a labelled matrix.

    An axis of a matrix that has no labels of its own takes its `axis_names`, or else is numbered.
    """
    what = f"the {what} weights"
    index = pandas_index(given)
    if index is not None and np.ndim(given) == 1:  # type: ignore[arg-type]
        return zip(index.tolist(), as_vector(given).tolist(), strict=True)
    if isinstance(given, Mapping) and not any(isinstance(value, Mapping) for value in given.values()):
        return given.items()
    if isinstance(given, Mapping):
        return _weights_in_rows(given, what)

    table = labelled(given, what, absent=0.0) or Labelled(checks.as_numbers(given, what, [2]), (Axis(), Axis()))
    if len(table.axes) != len(axis_names):
        raise InputError(f"{what} must be a dict or a matrix; see the help of CRF.from_weights")
    keys: list[Iterable[object]] = []
    for axis, size, known in zip(table.axes, table.cells.shape, axis_names, strict=True):
        if axis.labels is None and known is not None:
            if size != len(known):
                raise InputError(f"{what} have shape {table.cells.shape}, and there are {len(known):,} labels")
            axis.order(known, f"the labels of {what}")
        keys.append(axis.labels or known or range(size))
    return zip(product(*keys), table.cells.reshape(-1).tolist(), strict=True)


def _weights_in_rows(rows: Mapping[Any, Any], what: str) -> Iterator[tuple[Any, Any]]:
    """`_named_weights` of a dict of dicts, whose inner keys are labels."""
    for name, row in rows.items():
        if not isinstance(row, Mapping):
            raise InputError(f"{what} mix dicts with numbers, as at {name!r}")
        for label, weight in row.items():
            yield (name, label), weight


def _check_name(name: object, lengths: tuple[int, ...]) -> None:
    if not isinstance(name, tuple) or len(name) not in lengths:
        raise InputError(f"{name!r} cannot name a weight; see the help of CRF.from_weights")
