"""Which weights a CRF is given before training, and the scale on which the optimiser moves each.

There is a weight for each attribute and label that are seen together, and for every pair of labels. A weight's scale
is about 1 / sqrt(the objective's curvature along it), which is why features may be of any size.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.core.jit import allocating_kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.models.crf.examples import Examples
from sepset.models.crf.support import Support
from sepset.models.crf.weights import Weights
from sepset.models.labelling.labels import LabelRules

# A pair seen n times curves the loss by far less than n once the model fits. This times sqrt(n) does well on text.
_CURVATURE_FACTOR = 0.1
# A rare attribute hardly curves the loss alone, but moves with the others of its step, which together do this much.
_LEAST_CURVATURE_FACTOR = 2.0
_LEAST_MEAN_SQUARE = 1e-200  # of an attribute's values, so that its scale is finite even with no penalty
_BYTES_PER_WEIGHT = 240  # in training, mostly for the optimiser's history


class PairCounts(NamedTuple):
    """How often attributes and labels are seen together. Those of two shards add up, which joins the lists."""

    keys: list[Ints]  # for each shard, attribute * labels + label of the pairs seen, sorted
    counts: list[Array]  # beside `keys`
    entries: Floats  # for each attribute, how many values it has
    squares: Floats  # and the sum of their squares


class FeatureCounts(NamedTuple):
    """What decides the weights and their scales. Those of two shards add up."""

    states: PairCounts
    edges: PairCounts
    transitions: Array  # (K * K,)


def count_chain_features(examples: Examples, is_edge_attribute: Bools, label_count: int) -> FeatureCounts:
    """`count_features` for chains, in which an edge has the features of the step that it enters."""
    rows, lengths, path, _ = examples
    previous = np.roll(path, 1)
    first_steps = offsets_of(lengths)[:-1][lengths > 0]
    previous[first_steps] = -1
    edge_labels = label_pairs(previous, path, label_count)
    return count_features(rows, path, rows, edge_labels, is_edge_attribute, label_count, examples.step_weights)


def label_pairs(first: Ints, second: Ints, label_count: int) -> Ints:
    """The label of each edge, first * K + second; -1 where either end's is unknown."""
    return np.where((first >= 0) & (second >= 0), first * label_count + second, -1)


def count_features(
    rows: FeatureRows,
    path: Ints,
    edge_rows: FeatureRows,
    edge_labels: Ints,
    is_edge_attribute: Bools,
    label_count: int,
    weights: Floats | None = None,
) -> FeatureCounts:
    """Count the pairs at some steps and edges. Only an attribute that `is_edge_attribute` marks pairs with an edge.

    `weights` are for a chain, which has an edge into each step.
    """
    attribute_count = len(is_edge_attribute)
    states = _count_pairs(rows, path, label_count, weights, np.ones(attribute_count, bool))
    if is_edge_attribute.any():
        edges = _count_pairs(edge_rows, edge_labels, label_count**2, weights, is_edge_attribute)
    else:
        nothing = np.zeros(0, np.int64)
        edges = PairCounts([nothing], [nothing], np.zeros(attribute_count), np.zeros(attribute_count))
    transitions = np.bincount(edge_labels + 1, weights, label_count**2 + 1)[1:]  # The first bin takes the unknown.
    return FeatureCounts(states, edges, transitions)


def _count_pairs(
    rows: FeatureRows, labels: Ints, label_count: int, weights: Floats | None, is_wanted: Bools
) -> PairCounts:
    """The pairs of the wanted attributes. No array is made that has a cell for each entry of the rows."""
    step_weights = np.ones(rows.step_count) if weights is None else np.array(weights, float)
    entries, squares = _attribute_totals(rows, step_weights, len(is_wanted))
    labelled = np.flatnonzero(labels >= 0)
    steps = labelled[np.argsort(labels[labelled], kind="stable")]
    keys, counts = _pairs_by_label(rows, steps, labels[steps].astype(np.int64), label_count, step_weights, is_wanted)
    return PairCounts([keys], [counts], entries, squares)


def supported_counts(
    seen: FeatureCounts, support: Support, is_edge_attribute: Bools, label_count: int
) -> FeatureCounts:
    """The counts of the pairs that are to have a weight, from those of the pairs that were seen."""
    states = seen.states
    edges = seen.edges
    if support.all_pairs:
        weight_count = (len(is_edge_attribute) + int(is_edge_attribute.sum()) * label_count) * label_count
        advice = "Leave out the rare features, by a least count of 2 or more"
        check_memory(_BYTES_PER_WEIGHT * weight_count, "training a weight for all pairs", advice=advice)
        states = _with_all_labels(states, states.entries > 0, label_count)
        edges = _with_all_labels(edges, is_edge_attribute, label_count**2)
    if support.edges_alone and is_edge_attribute.any():
        are_kept = [~is_edge_attribute[keys // label_count] for keys in states.keys]
        states = states._replace(
            keys=[keys[is_kept] for keys, is_kept in zip(states.keys, are_kept, strict=True)],
            counts=[counts[is_kept] for counts, is_kept in zip(states.counts, are_kept, strict=True)],
        )
    return seen._replace(states=states, edges=edges)


def _with_all_labels(pairs: PairCounts, is_wanted: Bools, label_count: int) -> PairCounts:
    keys = (np.flatnonzero(is_wanted)[:, None] * label_count + np.arange(label_count)).reshape(-1)
    return pairs._replace(keys=[*pairs.keys, keys], counts=[*pairs.counts, np.zeros(len(keys))])


@interpretable(steps=lambda rows, *_: 2 * len(rows.columns))
@allocating_kernel
def _attribute_totals(rows: FeatureRows, step_weights: Floats, attribute_count: int) -> tuple[Floats, Floats]:
    """How many values each attribute has, and the sum of their squares."""
    entries = np.zeros(attribute_count)
    squares = np.zeros(attribute_count if len(rows.values) else 0)
    for step, weight in enumerate(step_weights):
        for entry in range(rows.starts[step], rows.starts[step + 1]):
            entries[rows.columns[entry]] += weight
            if len(rows.values):
                squares[rows.columns[entry]] += weight * rows.values[entry] ** 2
    return entries, squares if len(rows.values) else entries


@interpretable(
    steps=lambda rows, steps, labels, label_count, weights, is_wanted: 6 * len(rows.columns) + len(is_wanted)
)
@allocating_kernel
def _pairs_by_label(
    rows: FeatureRows, steps: Ints, labels: Ints, label_count: int, step_weights: Floats, is_wanted: Bools
) -> tuple[Ints, Floats]:
    """The sorted keys and the counts of the pairs at some steps, which are in the order of their `labels`.

    In that order, a pair is new just when its attribute last had another label. One pass counts each attribute's
    pairs, and a second fills them in.
    """
    last_label = np.full(len(is_wanted), -1)
    ends = np.zeros(len(is_wanted), np.int64)  # of each attribute's pairs so far
    for step, label in zip(steps, labels):  # noqa: B905 - Numba's `zip` has no `strict`.
        for attribute in rows.columns[rows.starts[step] : rows.starts[step + 1]]:
            ends[attribute] += is_wanted[attribute] & (last_label[attribute] != label)
            last_label[attribute] = label

    pair_count = 0
    for attribute in range(len(ends)):
        size = ends[attribute]
        ends[attribute] = pair_count
        pair_count += size
        last_label[attribute] = -1

    keys = np.empty(pair_count, np.int64)
    counts = np.zeros(pair_count)
    for step, label in zip(steps, labels):  # noqa: B905
        for attribute in rows.columns[rows.starts[step] : rows.starts[step + 1]]:
            if not is_wanted[attribute]:
                continue
            if last_label[attribute] != label:
                last_label[attribute] = label
                keys[ends[attribute]] = attribute * label_count + label
                ends[attribute] += 1
            counts[ends[attribute] - 1] += step_weights[step]
    return keys, counts


class InitialWeights(NamedTuple):
    """Weights of 0, and what the optimiser needs to know of each."""

    weights: Weights
    scales: Floats
    c2: Floats  # its L2 penalty
    least_curvatures: Floats  # what is added to an estimate of the loss's curvature along it


def initial_weights(counts: FeatureCounts, rules: LabelRules, c2: float, twins: Ints | None = None) -> InitialWeights:
    """Weights for the pairs that were seen. `twins` has the number of attributes that each one stands for."""
    label_count = len(rules.first)
    state_layout, state_counts, state_squares = _pairs_seen(counts.states, label_count)
    edge_layout, edge_counts, edge_squares = _pairs_seen(counts.edges, label_count**2)
    pair_counts = np.concatenate([state_counts, edge_counts, np.maximum(counts.transitions, 1)])
    mean_squares = np.concatenate([state_squares, edge_squares, np.ones(label_count**2)])
    copies = np.ones(len(pair_counts))
    if twins is not None:
        copies[: len(state_layout)] = twins[state_layout.attributes]

    # Dividing by the copies makes a weight move as far as the twins that it stands for would in all.
    curvatures = (_CURVATURE_FACTOR * np.sqrt(pair_counts) * mean_squares + 2 * c2) / copies
    least_curvatures = (_LEAST_CURVATURE_FACTOR * mean_squares + 2 * c2) / copies
    weights = Weights(state_layout, edge_layout, np.zeros(len(copies)), rules)
    return InitialWeights(weights, 1 / np.sqrt(curvatures), c2 / copies, least_curvatures)


def _pairs_seen(pairs: PairCounts, label_count: int) -> tuple[WeightLayout, Floats, Floats]:
    """The layout of the pairs seen in any shard, and for each, its count and its attribute's mean square."""
    if len(pairs.keys) == 1:
        keys = pairs.keys[0]
        counts = np.asarray(pairs.counts[0], float)
    else:
        keys, positions = np.unique(np.concatenate(pairs.keys), return_inverse=True)
        counts = np.bincount(positions, np.concatenate(pairs.counts)).astype(float)
    mean_squares = np.maximum(pairs.squares / np.where(pairs.entries > 0, pairs.entries, 1), _LEAST_MEAN_SQUARE)
    layout = WeightLayout.of_keys(keys, len(pairs.entries), label_count)
    return layout, counts, mean_squares[keys // label_count]
