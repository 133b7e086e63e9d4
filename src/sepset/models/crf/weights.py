"""A CRF's weights, and the trellis that they make of some features x. With K labels:

    state score(t, k)         = sum over attributes a of x(t, a) state weight(a, k)
    transition score(t, i, j) = transitions(i, j) + sum over attributes a of x(t, a) edge weight(a, i K + j)

An *edge* joins two steps, and in a chain has the features of the later one. Most chains have no edge weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.labelling.labels import LabelRules

_BYTES_PER_SCORE = 16  # the score, and its posterior probability


class WeightParts(NamedTuple):
    """Views of a vector of weights, or of a gradient."""

    states: Floats
    edges: Floats
    transitions: Floats  # (K, K)


class DenseWeights(NamedTuple):
    """The dense rows of the state weights and of the edge weights; see `WeightLayout`."""

    states: Floats
    edges: Floats


class FeatureBatch(NamedTuple):
    """Some sequences' features, arranged for one layout of weights. It serves for any values of those."""

    sequences: SequenceBatch
    states: DesignMatrix
    edges: DesignMatrix | None  # None if there are no edge weights


@dataclass(frozen=True)
class Weights:
    """All that a CRF has learned. `values` is the state weights, then the edge weights, then the K x K transitions."""

    state_layout: WeightLayout
    edge_layout: WeightLayout
    values: Floats
    rules: LabelRules

    @property
    def label_count(self) -> int:
        """K."""
        return self.state_layout.label_count

    @property
    def has_edge_weights(self) -> bool:
        """Whether any transition's score depends on the input."""
        return len(self.edge_layout) > 0

    @property
    def parts(self) -> WeightParts:
        """The three parts of `values`."""
        return self.split(self.values)

    def split(self, vector: Floats) -> WeightParts:
        """The three parts of any vector that is laid out as `values` is."""
        edges_start = len(self.state_layout)
        edges_stop = edges_start + len(self.edge_layout)
        transitions = vector[edges_stop:].reshape(self.label_count, -1)
        return WeightParts(vector[:edges_start], vector[edges_start:edges_stop], transitions)

    def with_values(self, values: Floats) -> Self:
        """Other weights in the same layout."""
        return replace(self, values=values)

    @cached_property
    def dense(self) -> DenseWeights:
        """The dense rows of `values`."""
        parts = self.parts
        return DenseWeights(self.state_layout.to_dense(parts.states), self.edge_layout.to_dense(parts.edges))

    def transition_scores(self) -> Floats:
        """The (K, K) transitions, with -inf for those that are forbidden."""
        return np.where(self.rules.transitions, self.parts.transitions, -np.inf)

    def batch(self, rows: FeatureRows, lengths: Ints) -> FeatureBatch:
        """Arrange the features of sequences of these lengths for `trellis`."""
        scores_per_step = self.state_layout.width
        if self.has_edge_weights:
            scores_per_step += self.edge_layout.width
        check_memory(_BYTES_PER_SCORE * int(lengths.sum()) * scores_per_step, "the scores of these sequences")
        edges = DesignMatrix(rows, self.edge_layout) if self.has_edge_weights else None
        return FeatureBatch(SequenceBatch(lengths, self.label_count), DesignMatrix(rows, self.state_layout), edges)

    def trellis(self, batch: FeatureBatch) -> Trellis:
        """The scores of every labelling of some sequences."""
        scores = batch.states.scores(self.dense.states, self.parts.states)
        self.rules.forbid_ends(scores, batch.sequences.offsets)
        transitions = self.transition_scores()
        if batch.edges is not None:
            transitions = self.edge_scores(batch.edges) + transitions
        return Trellis.of_arrays(batch.sequences, scores, transitions)

    def edge_scores(self, edges: DesignMatrix) -> Floats:
        """What the edge weights add to the transitions: (edges, K, K)."""
        count = self.label_count
        padded = edges.scores(self.dense.edges, self.parts.edges)
        return padded[:, : count**2].reshape(-1, count, count)

    def without_zeros(self) -> tuple["Weights", Bools]:
        """The same model with no state or edge weight of 0, and which attributes it still has.

        Those are numbered afresh, in the same order.
        """
        parts = self.parts
        keeps_state = parts.states != 0
        keeps_edge = parts.edges != 0
        state_sizes = np.diff(offsets_of(keeps_state)[self.state_layout.starts])
        edge_sizes = np.diff(offsets_of(keeps_edge)[self.edge_layout.starts])
        is_used = (state_sizes + edge_sizes) > 0

        count = self.label_count
        state_layout = WeightLayout(offsets_of(state_sizes[is_used]), self.state_layout.labels[keeps_state], count)
        edge_layout = WeightLayout(offsets_of(edge_sizes[is_used]), self.edge_layout.labels[keeps_edge], count**2)
        values = np.concatenate([parts.states[keeps_state], parts.edges[keeps_edge], parts.transitions.reshape(-1)])
        return Weights(state_layout, edge_layout, values, self.rules), is_used
