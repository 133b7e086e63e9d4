"""A CRF's weights, and the trellis that they make of some features x. With K labels:

    state score(t, k)         = sum over attributes a of x(t, a) state weight(a, k)
    transition score(t, i, j) = transitions(i, j) + sum over attributes a of x(t, a) edge weight(a, i K + j)

An *edge* joins two steps, and in a chain has the features of the later one. Most chains have no edge weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.core.immutable import KeepsCaches
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.engines.linear.table import WeightTable
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.engines.trellis.forms import TransitionForms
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
class Weights(KeepsCaches):
    """All that a CRF has learned. `values` is the state weights, then the edge weights, then the K x K transitions."""

    state_layout: WeightLayout
    edge_layout: WeightLayout
    values: Floats
    rules: LabelRules

    @property
    def label_count(self) -> int:
        """K."""
        return self.state_layout.label_count

    @cached_property
    def has_edge_weights(self) -> bool:
        """Whether any transition's score depends on the input."""
        return len(self.edge_layout) > 0

    @cached_property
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
        return type(self)(self.state_layout, self.edge_layout, values, self.rules)

    @cached_property
    def dense(self) -> DenseWeights:
        """The dense rows of `values`."""
        parts = self.parts
        return DenseWeights(self.state_layout.to_dense(parts.states), self.edge_layout.to_dense(parts.edges))

    def transition_scores(self) -> Floats:
        """The (K, K) transitions, with -inf for those that are forbidden."""
        return np.where(self.rules.transitions, self.parts.transitions, -np.inf)

    @cached_property
    def _transition_forms(self) -> TransitionForms:
        return TransitionForms(self.transition_scores())

    @cached_property
    def _limits_ends(self) -> bool:
        return self.rules.limits_ends

    def check_size(self, step_count: int) -> None:
        """Refuse more steps than there is memory to score."""
        scores_per_step = self.state_layout.width
        if self.has_edge_weights:
            scores_per_step += self.edge_layout.width
        check_memory(_BYTES_PER_SCORE * step_count * scores_per_step, "the scores of these sequences")

    def trellis_of_scores(self, sequences: SequenceBatch, scores: Floats, edge_scores: Floats | None = None) -> Trellis:
        """The trellis with these state scores, which it takes over, and any scores of the edge weights."""
        if self._limits_ends:
            self.rules.forbid_ends(scores, sequences.offsets)
        forms = self._transition_forms
        if edge_scores is None:
            return Trellis.of_arrays(sequences, scores, forms.scores, forms)
        return Trellis.of_arrays(sequences, scores, self._as_matrices(edge_scores) + forms.scores)

    def _as_matrices(self, edge_scores: Floats) -> Floats:
        count = self.label_count
        return edge_scores[:, : count**2].reshape(-1, count, count)

    # In a query, the weights are kept and the features are new.

    @cached_property
    def state_table(self) -> WeightTable:
        """The state weights, arranged for queries."""
        return WeightTable.of(self.state_layout, self.parts.states)

    @cached_property
    def _edge_table(self) -> WeightTable:
        return WeightTable.of(self.edge_layout, self.parts.edges)

    def trellis_of_rows(self, rows: FeatureRows, sequences: SequenceBatch) -> Trellis:
        """The scores of every labelling of some sequences."""
        self.check_size(sequences.steps)
        edge_scores = self._edge_table.scores(rows) if self.has_edge_weights else None
        return self.trellis_of_scores(sequences, self.state_table.scores(rows), edge_scores)

    # In training, the features are kept and the weights are new.

    def batch(self, rows: FeatureRows, lengths: Ints) -> FeatureBatch:
        """Arrange the features of sequences of these lengths for `trellis`."""
        self.check_size(rows.step_count)
        edges = DesignMatrix(rows, self.edge_layout) if self.has_edge_weights else None
        return FeatureBatch(SequenceBatch(lengths, self.label_count), DesignMatrix(rows, self.state_layout), edges)

    def trellis(self, batch: FeatureBatch) -> Trellis:
        """The scores of every labelling of some sequences."""
        scores = batch.states.scores(self.dense.states, self.parts.states)
        edge_scores = None if batch.edges is None else batch.edges.scores(self.dense.edges, self.parts.edges)
        return self.trellis_of_scores(batch.sequences, scores, edge_scores)

    def edge_scores(self, edges: DesignMatrix) -> Floats:
        """What the edge weights add to the transitions: (edges, K, K)."""
        return self._as_matrices(edges.scores(self.dense.edges, self.parts.edges))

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
