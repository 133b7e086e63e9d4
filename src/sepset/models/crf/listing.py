"""A CRF's weights under the names of their attributes, for people to read."""

from collections.abc import Iterator, Sequence

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats
from sepset.core.names import Name
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.models.crf.chain import StepFeature
from sepset.models.crf.features import Attribute, spell
from sepset.models.crf.weights import Weights


def features_in_row(
    weights: Weights, attributes: Sequence[Attribute], rows: FeatureRows, step: int, *, is_chain: bool = True
) -> Iterator[StepFeature]:
    """The terms of one step's score, for a sequence whose features are already numbered."""
    state_layout = weights.state_layout
    edge_layout = weights.edge_layout
    for entry in range(rows.starts[step], rows.starts[step + 1]):
        attribute = int(rows.columns[entry])
        name = spell(attributes[attribute])
        value = float(rows.values[entry]) if len(rows.values) else 1.0
        for place in range(state_layout.starts[attribute], state_layout.starts[attribute + 1]):
            yield StepFeature(name, None, int(state_layout.labels[place]), value, float(weights.parts.states[place]))
        if is_chain and step == 0:  # No transition enters it.
            continue
        for place in range(edge_layout.starts[attribute], edge_layout.starts[attribute + 1]):
            previous, label = divmod(int(edge_layout.labels[place]), weights.label_count)
            yield StepFeature(name, previous, label, value, float(weights.parts.edges[place]))


def state_columns(weights: Weights, attributes: Sequence[Attribute], labels: Sequence[Name]) -> dict[str, object]:
    """The attribute, the label and the value of each state weight."""
    layout = weights.state_layout
    spelled = np.fromiter(map(spell, attributes), object, len(attributes))
    return {
        "attribute": spelled[layout.attributes].tolist(),
        "label": names.decode(layout.labels.astype(np.int64), labels),
        "weight": weights.parts.states,
    }


def strongest(
    layout: WeightLayout, values: Floats, attributes: Sequence[Attribute], label: int, count: int
) -> list[tuple[Attribute, float]]:
    """The `count` largest of the weights that `layout` gives to one label, each with its attribute."""
    count = checks.whole_number(count, "count")
    if not len(layout):
        return []
    (places,) = np.nonzero(layout.labels == label)
    by_size = np.argsort(-np.abs(values[places]), kind="stable")
    largest = places[by_size[:count]]
    numbers = np.searchsorted(layout.starts, largest, "right") - 1
    return list(zip([attributes[number] for number in numbers.tolist()], values[largest].tolist(), strict=True))
