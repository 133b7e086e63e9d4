"""An estimate of the Hessian of a linear-chain CRF's loss, with which L-BFGS needs about half as many iterations.

The Hessian is the covariance of the features' counts F(x, Y). Once the model fits, Y is nearly always the likeliest
labelling y, or a *detour* y' that leaves it for a step or a few. So the Hessian is about

    the sum over detours of P(y') d d',    where d = F(x, y') - F(x, y),

and a sample of the detours stands for them all. Common features are far from independent: adding one number to all the
transitions, or to an attribute's weight for every label, changes no probability. Scaling each weight alone makes such
directions very slow. But each d is a difference of two labellings, so this estimate is flat just where the loss is. It
is kept whole for the weights that curve the most, and as a diagonal for the rest.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.core.jit import allocating_kernel, inline
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import FeatureRows
from sepset.models.crf.edge_features import EdgeFeatures
from sepset.models.crf.initial import label_pairs
from sepset.models.crf.weights import Weights
from sepset.models.labelling.labels import LabelRules

_STEPS_PER_DETOUR = 8
_REACH = 2  # the most steps on either side that a detour changes to keep to the rules
_WINDOW = 2 * (_REACH + 1) + 1  # steps, of which the first and the last are as in the likeliest labelling
_OUTSIDE = -1  # the label of a step that lies outside the sequence
_NO_FEATURES = FeatureRows(np.zeros(2, np.int64), np.zeros(0, np.uint32), np.zeros(0))  # one empty row


class _Changes(NamedTuple):
    """The steps, or the edges, to which some detours give another label. That of an edge is i K + j."""

    starts: Ints  # (N + 1,): where the changes of each detour start
    gained: Array  # the label in y'
    lost: Array  # the label in y
    rows: Array  # the step's row in `dense` and `listed`
    dense: FeatureRows  # as `DesignMatrix.entries_at` gives them
    listed: FeatureRows


class Detours(NamedTuple):
    """N detours, each as what it changes in the likeliest labelling."""

    masses: Floats  # (N,): the probability that each stands for
    steps: _Changes
    edges: _Changes


def draw_detours(
    gamma: Floats,
    states: DesignMatrix,
    edges: EdgeFeatures | None,
    lengths: Ints,
    step_weights: Floats,
    rules: LabelRules,
) -> Detours:
    """Detours of some sequences, drawn by their marginals `gamma`: (steps, K).

    `states` has their features for the state weights, and `edges` for any edge weights. Each detour is drawn in a
    window of steps, at whose ends it has joined the likeliest labelling.
    """
    likeliest = gamma.argmax(axis=1)
    doubts = (1 - gamma[np.arange(len(gamma)), likeliest]).clip(0) * step_weights
    centres, masses = _sample_evenly(doubts, len(gamma) // _STEPS_PER_DETOUR + 1)

    middle = _WINDOW // 2
    window = centres[:, None] + np.arange(-middle, middle + 1)
    sequence_of_step = np.repeat(np.arange(len(lengths)), lengths)
    clipped = window.clip(0, len(gamma) - 1)
    is_inside = (window == clipped) & (sequence_of_step[clipped] == sequence_of_step[centres, None])
    usual = np.where(is_inside, likeliest[clipped], _OUTSIDE)

    taken = usual.copy()
    taken[:, middle] = _draw_other_labels(gamma[centres], likeliest[centres])
    for distance in range(1, _REACH + 1):
        _make_legal(taken, middle + distance, middle + distance - 1, rules.transitions, gamma, clipped)
        _make_legal(taken, middle - distance, middle - distance + 1, rules.transitions.T, gamma, clipped)

    count = gamma.shape[1]
    taken_pairs = label_pairs(taken[:, :-1], taken[:, 1:], count)
    usual_pairs = label_pairs(usual[:, :-1], usual[:, 1:], count)
    entered = clipped[:, 1:]
    if edges is None:
        of_edges = _changes(taken_pairs, usual_pairs, entered, None)
    else:
        of_edges = _changes(taken_pairs, usual_pairs, edges.matrices_of(entered), edges.design)
    return Detours(masses, _changes(taken, usual, window, states), of_edges)


def _changes(taken: Ints, usual: Ints, design_rows: Ints, design: DesignMatrix | None) -> _Changes:
    """Where the labels that are `taken` in some windows are not the `usual` ones. Each has a row in `design`."""
    is_changed = taken != usual
    starts = offsets_of(is_changed.sum(axis=1))
    gained = taken[is_changed].astype(np.int32)
    lost = usual[is_changed].astype(np.int32)
    if design is None:
        return _Changes(starts, gained, lost, np.zeros_like(lost), _NO_FEATURES, _NO_FEATURES)
    changed_rows, rows = np.unique(design_rows[is_changed], return_inverse=True)
    return _Changes(starts, gained, lost, rows.astype(np.int32), *design.entries_at(changed_rows))


def _sample_evenly(masses: Floats, count: int) -> tuple[Ints, Floats]:
    """The entries under `count` points that are spread evenly along their masses, and the mass that each stands for."""
    spacing = masses.sum() / count
    if spacing == 0:
        return np.zeros(0, np.int64), np.zeros(0)
    points = np.diff(np.round(np.cumsum(masses) / spacing), prepend=0)
    chosen = np.flatnonzero(points)
    return chosen, points[chosen] * spacing


def _draw_other_labels(gamma: Floats, likeliest: Ints) -> Ints:
    """For each row of `gamma`, a label that is drawn from those but the likeliest."""
    is_other = np.arange(gamma.shape[1]) != likeliest[:, None]
    cumulative = np.cumsum(gamma * is_other, axis=1)
    thresholds = np.random.default_rng(0).random(len(gamma)) * cumulative[:, -1]
    return np.asarray((cumulative > thresholds[:, None]).argmax(axis=1))


def _make_legal(taken: Ints, column: int, inner: int, may_follow: Bools, gamma: Floats, steps: Ints) -> None:
    """Where a column of labels may not stand beside the `inner` one, give it the likeliest label that may."""
    is_illegal = (taken[:, column] != _OUTSIDE) & ~may_follow[taken[:, inner], taken[:, column]]
    is_allowed = may_follow[taken[is_illegal, inner]]
    taken[is_illegal, column] = np.where(is_allowed, gamma[steps[is_illegal, column]], -1.0).argmax(axis=1)


class _Places(NamedTuple):
    """Where the state weights, or the edge weights, lie."""

    first: int  # the place of the first among all the weights
    labels: Array  # of each
    dense_spans: Ints  # where those of each dense row start and stop

    @classmethod
    def of(cls, layout: WeightLayout, first: int) -> "_Places":
        dense_attributes = np.flatnonzero(layout.dense_rows >= 0)
        spans = np.column_stack([layout.starts[dense_attributes], layout.starts[dense_attributes + 1]])
        return cls(first, layout.labels, spans)


class HessianSample(NamedTuple):
    """The detours of one shard. What it gives for two shards adds up."""

    detours: list[Detours]
    weights: Weights

    def diagonal(self) -> Floats:
        """The estimate's diagonal."""
        diagonal = np.zeros(len(self.weights.values))
        self._add_sums(np.zeros(0, np.int64), diagonal)
        return diagonal

    def block(self, places: Ints) -> Floats:
        """The estimate's rows and columns for some weights."""
        return self._add_sums(places, diagonal=np.zeros(0))

    def _add_sums(self, places: Ints, diagonal: Floats) -> Floats:
        """Add to `diagonal`, unless that is empty, and return the block."""
        states = _Places.of(self.weights.state_layout, first=0)
        edges = _Places.of(self.weights.edge_layout, first=len(states.labels))
        size = len(self.weights.values)
        row_in_block = np.full(size, -1, np.int16)  # A block with more rows would not fit in memory.
        row_in_block[places] = np.arange(len(places))
        block = np.zeros((len(places), len(places)))
        difference = np.zeros(size)
        for detours in self.detours:
            _add_squares(detours, states, edges, row_in_block, difference, diagonal, block)
        return block


@inline
def _add_term(difference: Floats, touched: Ints, count: int, place: int, value: float) -> int:
    """Add to one entry of d, and list its place. Returns the number that are listed."""
    difference[place] += value
    touched[count] = place
    return count + 1


@inline
def _longest_row(rows: FeatureRows) -> int:
    longest = 0
    for step in range(len(rows.starts) - 1):
        longest = max(longest, rows.starts[step + 1] - rows.starts[step])
    return longest


@inline
def _add_features(
    changes: _Changes, change: int, places: _Places, difference: Floats, touched: Ints, count: int
) -> int:
    """Add to d the features of one change: for the label that it gains, and against the one that it loses."""
    _, gained, lost, rows, dense, listed = changes
    row = rows[change]
    for entry in range(dense.starts[row], dense.starts[row + 1]):
        value = dense.values[entry] if len(dense.values) else 1.0
        first, stop = places.dense_spans[dense.columns[entry]]
        for place in range(first, stop):
            if places.labels[place] == gained[change]:
                count = _add_term(difference, touched, count, places.first + place, value)
            elif places.labels[place] == lost[change]:
                count = _add_term(difference, touched, count, places.first + place, -value)
    for entry in range(listed.starts[row], listed.starts[row + 1]):
        value = listed.values[entry] if len(listed.values) else 1.0
        place = int(listed.columns[entry])
        if places.labels[place] == gained[change]:
            count = _add_term(difference, touched, count, places.first + place, value)
        elif places.labels[place] == lost[change]:
            count = _add_term(difference, touched, count, places.first + place, -value)
    return count


@allocating_kernel
def _add_squares(
    detours: Detours,
    state_places: _Places,
    edge_places: _Places,
    row_in_block: Array,
    difference: Floats,
    diagonal: Floats,
    block: Floats,
) -> None:
    """Add each detour's mass times d d' to `diagonal`, and to `block` for the weights that have a row in it.

    `difference` is all 0, and is left so.
    """
    _, steps, edges = detours
    first_transition = edge_places.first + len(edge_places.labels)
    of_a_step = _longest_row(steps.dense) + _longest_row(steps.listed)
    of_an_edge = _longest_row(edges.dense) + _longest_row(edges.listed) + 1
    touched = np.empty(2 * _WINDOW * (of_a_step + of_an_edge), np.int64)
    block_rows = np.empty(len(block), np.uint32)
    block_values = np.empty(len(block))

    for detour in range(len(detours.masses)):
        count = 0
        for change in range(steps.starts[detour], steps.starts[detour + 1]):
            count = _add_features(steps, change, state_places, difference, touched, count)
        for change in range(edges.starts[detour], edges.starts[detour + 1]):
            count = _add_term(difference, touched, count, first_transition + edges.gained[change], 1.0)
            count = _add_term(difference, touched, count, first_transition + edges.lost[change], -1.0)
            count = _add_features(edges, change, edge_places, difference, touched, count)

        # Each entry is cleared as it is read, so a place that is listed twice counts once.
        mass = detours.masses[detour]
        in_block = 0
        for place in touched[:count]:
            value = difference[place]
            difference[place] = 0.0
            if len(diagonal):
                diagonal[place] += mass * value * value
            if value != 0 and row_in_block[place] >= 0:
                block_rows[in_block] = row_in_block[place]
                block_values[in_block] = value
                in_block += 1
        for i in range(in_block):
            for j in range(in_block):
                block[block_rows[i], block_rows[j]] += mass * block_values[i] * block_values[j]
