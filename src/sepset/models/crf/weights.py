"""A CRF's weights, and the trellis that they make of some features x. With K labels:

    state score(t, k)         = sum over attributes a of x(t, a) state weight(a, k)
    transition score(t, i, j) = transitions(i, j) + sum over attributes a of x(t, a) edge weight(a, i K + j)

An *edge* joins two steps, and in a chain has the features of the later one. Most chains have no edge weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, offsets_of
from sepset.core.checks import check_memory
from sepset.core.immutable import KeepsCaches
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

    def transition_scores(self) -> Floats:
        """The (K, K) transitions, with -inf for those that are forbidden."""
        return np.where(self.rules.transitions, self.parts.transitions, -np.inf)

    @cached_property
    def transition_forms(self) -> TransitionForms:
        """The `transition_scores`, with what the back ends have made of them."""
        return TransitionForms(self.transition_scores())

    @cached_property
    def limits_ends(self) -> bool:
        """Whether some label may not come first or last."""
        return self.rules.limits_ends

    def check_size(self, step_count: int) -> None:
        """Refuse more steps than there is memory to score."""
        scores_per_step = self.state_layout.width
        if self.has_edge_weights:
            scores_per_step += self.edge_layout.width
        check_memory(_BYTES_PER_SCORE * step_count * scores_per_step, "the scores of these sequences")

    @cached_property
    def state_table(self) -> WeightTable:
        """The state weights, arranged for queries."""
        return WeightTable.of(self.state_layout, self.parts.states)

    @cached_property
    def edge_table(self) -> WeightTable:
        """The edge weights, arranged for queries."""
        return WeightTable.of(self.edge_layout, self.parts.edges)

    def trellis_of_rows(self, rows: FeatureRows, sequences: SequenceBatch) -> Trellis:
        """The scores of every labelling of some sequences."""
        self.check_size(sequences.steps)
        trellis = self.trellis_of_scores(sequences, self.state_table.scores(rows))
        if not self.has_edge_weights:
            return trellis
        transitions = self.edge_matrices(self.edge_table.scores(rows), trellis.transitions)
        return Trellis(trellis.start, transitions, trellis.scores)

    def trellis_of_scores(self, sequences: SequenceBatch, scores: Floats) -> Trellis:
        """The trellis with these state scores, which it takes over, and with no edge weights."""
        if self.limits_ends:
            self.rules.forbid_ends(scores, sequences.offsets)
        forms = self.transition_forms
        return Trellis.of_arrays(sequences, scores, forms.scores, forms)

    def edge_matrices(self, edge_scores: Floats, transitions: Floats) -> Floats:
        """The matrix of each edge, (edges, K, K): the padded scores of its weights, added to the `transitions`."""
        count = self.label_count
        return np.add(edge_scores[:, : count**2], transitions.reshape(-1)).reshape(-1, count, count)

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


class MovingWeights:
    """A vector in the layout of some `Weights`, with its dense rows, for training to write again and again."""

    def __init__(self, layout: Weights) -> None:
        self.layout = layout
        self.vector = np.zeros(len(layout.values))
        self.states, self.edges, self.transitions = layout.split(self.vector)
        self.dense_states = layout.state_layout.dense_zeros()
        self.dense_edges = layout.edge_layout.dense_zeros()

    def __reduce__(self) -> tuple[type[Self], tuple[Weights]]:
        """A pickle would part the views from the vector, and its values are only scratch."""
        return type(self), (self.layout,)

    @property
    def size_in_bytes(self) -> int:
        """The memory that it takes."""
        return self.vector.nbytes + self.dense_states.nbytes + self.dense_edges.nbytes

    def assign(self, values: Floats) -> None:
        """Take these values, in the dense rows and as the vector, which need not be a copy."""
        self.vector = np.require(values, np.float64, ["C", "W"])
        self.states, self.edges, self.transitions = self.layout.split(self.vector)
        self.layout.state_layout.copy_to_dense(self.states, self.dense_states)
        self.layout.edge_layout.copy_to_dense(self.edges, self.dense_edges)

    def clear(self) -> None:
        """Start a sum again from 0."""
        self.dense_states.fill(0)
        self.dense_edges.fill(0)
        self.vector.fill(0)

    def collect(self) -> Floats:
        """Bring what was added to the dense rows into the vector, and return that."""
        self.layout.state_layout.copy_from_dense(self.dense_states, self.states)
        self.layout.edge_layout.copy_from_dense(self.dense_edges, self.edges)
        return self.vector
