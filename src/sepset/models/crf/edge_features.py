"""The features that bear on the transitions of some training steps.

Edge weights give each step a matrix of its own, which costs K^2 exponentials. But steps with the same edge features
are of one *kind*, and have the same matrix. Where the kinds are few, as when the feature is a part of speech, the
trellis is given one matrix for each kind and an index, and it sums xi by kind.
"""

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.models.crf.weights import MovingWeights

STEPS_PER_KIND = 16  # With fewer, a trellis reads an index more slowly than a matrix for each step.


def kinds_of_steps(rows: FeatureRows, layout: WeightLayout, most_kinds: int) -> Ints | None:
    """A number for each step, which two share only if they have the same entries with weights in `layout`.

    It is None if that would take more than `most_kinds` numbers.
    """
    has_weights = (np.diff(layout.starts) > 0)[rows.columns]
    entries = np.flatnonzero(has_weights)
    starts = np.searchsorted(entries, rows.starts)
    codes = rows.columns[entries].astype(np.int64)
    if len(rows.values):
        values, value_codes = np.unique(rows.values[entries], return_inverse=True)
        _, codes = np.unique(codes * len(values) + value_codes, return_inverse=True)

    # The steps are told apart by their first entries, then by their second, and so on.
    sizes = np.diff(starts)
    base = int(codes.max(initial=0)) + 2
    kinds = np.zeros(rows.step_count, np.int64)
    for place in range(sizes.max(initial=0)):
        keys = kinds * base
        keys[sizes > place] += 1 + codes[starts[:-1][sizes > place] + place]
        distinct, kinds = np.unique(keys, return_inverse=True)
        if len(distinct) > most_kinds:
            return None
    return kinds


class EdgeFeatures:
    """Those of some `steps`, with a row in `design` for each matrix. `index` is None if each step has its own."""

    def __init__(self, rows: FeatureRows, layout: WeightLayout, steps: Ints, kinds: Ints | None) -> None:
        self.index: Ints | None = None
        if kinds is not None:
            _, first_of_kind, index = np.unique(kinds[steps], return_index=True, return_inverse=True)
            if STEPS_PER_KIND * len(first_of_kind) <= len(steps):
                self.index = index
                steps = steps[first_of_kind]
        self.design = DesignMatrix(rows, layout, steps)
        self.matrix_count = len(steps)

    def matrices_of(self, steps: Ints) -> Ints:
        """The number of the matrix that leads into each of some steps."""
        return steps if self.index is None else self.index[steps]

    def matrices(self, weights: MovingWeights, transitions: Floats) -> Floats:
        """The transition scores, (matrices, K, K), given those that all steps share."""
        return weights.layout.edge_matrices(self.design.scores(weights.dense_edges, weights.edges), transitions)

    def add_counts(self, xi: Floats, sums: MovingWeights) -> None:
        """Add the counts of the edge features and of the plain transitions, given xi for each matrix."""
        sums.transitions += xi.sum(axis=0)
        self.design.add_gradient(sums.layout.edge_layout.pad(xi.reshape(len(xi), -1)), sums.dense_edges, sums.edges)
