"""Training a CRF. As CRFsuite does, it minimises

    - sum over sequences of log P(y | x)  +  c1 |w|_1  +  c2 |w|^2

by L-BFGS, or by OWL-QN if c1 > 0. The first term and its gradient are in `gradient.py`, and the optimiser is
`sepset.learning.optimiser`. This module joins the two. On all but small data it saves work in two ways: attributes
that always occur together are trained as one (`sepset.engines.linear.twins`), and the optimiser is given an estimate of
the Hessian (`curvature.py`).
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core import checks, names
from sepset.core.allowance import compiling
from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport, Progress
from sepset.core.sequences.weights import total_steps, weighted_count, whole_if_possible
from sepset.core.shards import Shards
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.twins import Twins
from sepset.learning.heap import release_freed_memory
from sepset.learning.optimiser import Curvature, Minimum, minimise
from sepset.learning.search_points import LossFunction
from sepset.models.crf.curvature import HessianSample
from sepset.models.crf.examples import (
    CRFTrainingSet,
    Examples,
    HeldOutRows,
    LabelledRows,
    held_out_examples,
    labels_in,
    training_set,
)
from sepset.models.crf.experience import AttributeCounts, Experience
from sepset.models.crf.features import Attribute, AttributeChoice
from sepset.models.crf.gradient import ChainLoss
from sepset.models.crf.initial import InitialWeights, count_chain_features, initial_weights, supported_counts
from sepset.models.crf.support import PAIRS_SEEN, Support
from sepset.models.crf.weights import Weights
from sepset.models.devices import check_device
from sepset.models.labelling.labels import LabelPairs, check_labels

# From weights that are laid out for the data's attributes, to the values that training starts from.
WarmStart: TypeAlias = Callable[[Weights], Floats]

# With fewer features in all than this, neither merging twins nor estimating the Hessian would repay its cost.
_FEWEST_ENTRIES = 20_000
_FEWEST_ENTRIES_TO_RELEASE = 2_000_000  # With more, each stage gives back the memory that it has done with.
_FEWEST_WEIGHTS_TO_RELEASE = 700_000  # With more, so does each pass, which is then long enough to hide the cost.
_WEIGHTS_AT_ONCE = 1 << 16  # among which the steepest are sought
_ROUNDING = 1e-9  # of the diagonal, which keeps a block invertible however heavily its sequences are weighted
_LARGEST_BLOCK = 800  # weights, for which the estimate of the Hessian is kept whole


@dataclass(frozen=True)
class CRFSettings:
    """The penalties, and when to stop. They are as in `CRF.fit`."""

    c1: float
    c2: float
    max_iter: int
    tol: float
    callback: Callback = None
    support: Support = PAIRS_SEEN
    device: str = "cpu"

    def __post_init__(self) -> None:
        checks.non_negative(self.c1, "c1")
        checks.non_negative(self.c2, "c2")
        checks.non_negative(self.tol, "tol")
        checks.whole_number(self.max_iter, "max_iter")
        check_device(self.device)


class TrainedChain(NamedTuple):
    """What a `CRF` is made of, in the order of its constructor."""

    labels: tuple[Name, ...]
    attributes: list[Attribute]
    weights: Weights
    report: FitReport
    experience: Experience


class Optimised(NamedTuple):
    """The optimiser's result, and a held-out set's log-likelihood at each of its iterations."""

    minimum: Minimum
    held_out: tuple[float, ...]

    def report(self, steps: float, notes: Sequence[str]) -> FitReport:
        """The report of a fit on so many steps."""
        return self.minimum.report(whole_if_possible(steps), notes, self.held_out)


def optimise(
    loss: LossFunction,
    start: InitialWeights,
    settings: CRFSettings,
    held_out_loss: Callable[[Floats], float] | None = None,
    curvature: Callable[[Floats], Curvature] | None = None,
    first_values: Floats | None = None,
) -> Optimised:
    """Minimise a loss with its penalties. After each iteration, score the held-out set and tell the callback."""
    held_out_history: list[float] = []

    def watch(iteration: int, objective: float, values: Floats) -> None:
        held_out = None
        if held_out_loss is not None:
            held_out = -held_out_loss(values)
            held_out_history.append(held_out)
        if settings.callback is not None:
            settings.callback(Progress("training", iteration, objective, held_out))

    minimum = minimise(
        loss,
        start.scales,
        float(settings.c1),
        start.c2,
        settings.max_iter,
        settings.tol,
        watch,
        curvature,
        first_values,
    )
    return Optimised(minimum, tuple(held_out_history))


def train_chain(
    shards: Shards[LabelledRows],
    attributes: Collection[Attribute],
    settings: CRFSettings,
    *,
    held_out: HeldOutRows | None = None,
    labels: tuple[Name, ...] | None = None,
    transition_attributes: AttributeChoice = (),
    forbidden: LabelPairs = (),
    recognise_scheme: bool = True,
    start: WarmStart | None = None,
) -> TrainedChain:
    """Train a linear-chain CRF on features that are numbered in the order of `attributes`.

    By default, its labels are those in the data. Weights that end at 0 are dropped, and so are the attributes that have
    no others.
    """
    all_labels = labels or names.sorted_names(shards.sum(labels_in))
    if not all_labels:
        raise InputError("there is no labelled step to learn from")
    labels = check_labels(all_labels)
    training = training_set(shards, labels, forbidden, recognise_scheme=recognise_scheme)
    is_edge_attribute = mark_attributes(transition_attributes, attributes)
    followed = None if held_out is None else held_out_examples(held_out, labels, training.rules)
    weights, is_used, report, seen = _learn_weights(training, is_edge_attribute, settings, followed, start)
    experience = Experience(seen, report.steps, max(-report.log_likelihood, 0), settings.c1, settings.c2)
    if len(attributes) >= _FEWEST_WEIGHTS_TO_RELEASE:
        release_freed_memory()
    return TrainedChain(labels, list(compress(attributes, is_used.tolist())), weights, report, experience)


def mark_attributes(choice: AttributeChoice, attributes: Collection[Attribute]) -> Bools:
    """Whether each of `attributes` is chosen."""
    if callable(choice):
        return np.array([bool(choice(attribute)) for attribute in attributes], bool)
    chosen = dict.fromkeys(names.one_or_many(choice))
    if not chosen:
        return np.zeros(len(attributes), bool)
    is_chosen = np.fromiter(map(chosen.__contains__, attributes), bool, len(attributes))
    found = set(compress(attributes, is_chosen.tolist()))
    for attribute in chosen:
        if attribute not in found:
            raise InputError(names.unknown(attribute, list(attributes), "attribute"))
    return is_chosen


class _Learned(NamedTuple):
    """The weights that are not 0. They and `seen` are of the attributes that `is_used` marks, numbered afresh."""

    weights: Weights
    is_used: Bools
    report: FitReport
    seen: AttributeCounts


def _learn_weights(
    training: CRFTrainingSet,
    is_edge_attribute: Bools,
    settings: CRFSettings,
    held_out: Examples | None,
    warm_start: WarmStart | None,
) -> _Learned:
    examples, rules, notes = training
    steps, unlabelled, entries = examples.sum(count_steps)
    notes = [*notes, *notes_on_unlabelled(unlabelled, steps)]

    def end_stage() -> None:
        if entries >= _FEWEST_ENTRIES_TO_RELEASE:
            release_freed_memory()

    is_large = entries >= _FEWEST_ENTRIES
    end_stage()
    twins = Twins(np.arange(len(is_edge_attribute)))
    if is_large:
        twins = examples.sum(_find_twins, is_edge_attribute)
        end_stage()
        examples = examples.map(_merge_twins, twins)
    is_edge_group = np.bincount(twins.groups, is_edge_attribute) > 0

    twins = Twins(twins.groups.astype(np.int32))
    end_stage()
    counts = examples.sum(count_chain_features, is_edge_group, len(rules.first))
    counts = supported_counts(counts, settings.support, is_edge_group, len(rules.first))
    start = initial_weights(counts, rules, settings.c2, twins.sizes)
    seen_in_groups = AttributeCounts(counts.states.entries, counts.states.squares)
    del counts, is_edge_group  # The optimiser needs the room.
    if is_large:
        start = _lean(start, seen_in_groups.occurrences, entries)
    end_stage()
    shard_losses = examples.map(ChainLoss, start.weights, settings.device)
    end_stage()
    if unlabelled:
        require_possible_labels(shard_losses, start.weights.values)

    loss = partial(summed_loss, shard_losses, settings.support, start.weights)
    curvature = None
    if is_large:
        # A product with the block then costs a small part of a pass over the features.
        block_size = min(math.isqrt(entries // 2), _LARGEST_BLOCK)
        curvature = partial(_estimate_curvature, shard_losses, start.least_curvatures, block_size)

    held_out_loss = None if held_out is None else _held_out_loss(held_out, start.weights, twins, settings.device)
    first_values = None if warm_start is None else _merged_start(warm_start, start.weights, twins)
    optimised = optimise(loss, start, settings, held_out_loss, curvature, first_values)
    merged = start.weights
    del loss, curvature, held_out_loss, shard_losses, start, first_values
    end_stage()

    # Only the weights that are not 0 are shared out, as L1 may leave few.
    merged, is_used_group = merged.with_values(optimised.minimum.weights).without_zeros()
    is_used = is_used_group[twins.groups]
    groups = twins.groups[is_used]
    sharing = _Sharing.of(merged, Twins((np.cumsum(is_used_group) - 1)[groups]))
    weights = sharing.weights.with_values(sharing.share_out(merged.values))
    seen = AttributeCounts(seen_in_groups.occurrences[groups], seen_in_groups.squares[groups])
    return _Learned(weights, is_used, optimised.report(steps, notes), seen)


def _lean(start: InitialWeights, occurrences: Floats, entries: int) -> InitialWeights:
    """The same start in less memory. It has the dense rows that suit so many `entries`, shared as `occurrences` are."""
    layout = start.weights.state_layout
    unweighted = occurrences * (entries / occurrences.sum())
    state_layout = WeightLayout(layout.starts, layout.labels, layout.label_count, unweighted)
    weights = replace(start.weights, state_layout=state_layout, values=np.broadcast_to(0.0, len(start.scales)))
    return InitialWeights(weights, _roughly(start.scales), start.c2, _roughly(start.least_curvatures))


def _roughly(estimates: Floats) -> Array:
    """Many positive numbers that only steer the search, as float32 if that has the range."""
    limits = np.finfo(np.float32)
    fits = float(limits.tiny) < estimates.min() and estimates.max() < float(limits.max)
    return estimates.astype(np.float32) if fits and len(estimates) >= _FEWEST_WEIGHTS_TO_RELEASE else estimates


def notes_on_unlabelled(unlabelled: float, steps: float) -> list[str]:
    """What a report says of the steps that have no label, if there are any."""
    if not unlabelled:
        return []
    return [f"{names.in_figures(unlabelled)} of {names.in_figures(steps)} steps have no label, and were summed over"]


def require_possible_labels(shard_losses: Shards[ChainLoss], values: Floats) -> None:
    """Refuse partial labels that no labelling can complete."""
    if not np.isfinite(shard_losses.sum(ChainLoss.loss, values)):
        raise InputError("some training labels need a forbidden transition")


def summed_loss(
    shard_losses: Shards[ChainLoss], support: Support, weights: Weights, values: Floats, gradient: Floats
) -> float:
    """The loss of all the shards at `values`, which are laid out as `weights` are. It fills `gradient`."""
    with compiling():
        total_loss, total_gradient = shard_losses.sum(ChainLoss.loss_and_gradient, values)
    gradient[:] = total_gradient
    support.hold_still(weights, gradient)
    _release_if_many(values)
    return total_loss


def _release_if_many(values: Floats) -> None:
    if len(values) >= _FEWEST_WEIGHTS_TO_RELEASE:
        release_freed_memory()


def _held_out_loss(held_out: Examples, merged: Weights, twins: Twins, device: str) -> Callable[[Floats], float]:
    """The loss on a held-out set, from the values of the `merged` weights. Only its own attributes are laid out."""
    present, columns = np.unique(held_out.rows.columns, return_inverse=True)
    sharing = _Sharing.of(merged, twins, present)
    rows = held_out.rows._replace(columns=columns.astype(np.uint32))
    followed = ChainLoss(held_out._replace(rows=rows), sharing.weights, device)
    return lambda values: followed.loss(sharing.share_out(values))


def _merged_start(warm_start: WarmStart, merged: Weights, twins: Twins) -> Floats:
    """The first values of the `merged` weights: for each, the sum of its twins'."""
    sharing = _Sharing.of(merged, twins)
    return np.bincount(sharing.sources, warm_start(sharing.weights)).astype(float)


def count_steps(examples: Examples) -> tuple[float, float, int]:
    """The number of steps and of those with no label, by their weights; and the number of features that are stored."""
    unlabelled = weighted_count(examples.path < 0, examples.step_weights)
    return total_steps(examples.lengths, examples.sequence_weights), unlabelled, len(examples.rows.columns)


def _find_twins(examples: Examples, is_edge_attribute: Bools) -> Twins:
    return Twins.find(examples.rows, stays_single=is_edge_attribute)


def _merge_twins(examples: Examples, twins: Twins) -> Examples:
    return examples._replace(rows=twins.merged(examples.rows))


class _Sharing(NamedTuple):
    """How the weights of groups of twins are shared out among the attributes."""

    weights: Weights  # of the attributes, all 0
    sources: Ints  # for each of those, the place of its group's weight
    shares: Floats  # and its share of that

    @classmethod
    def of(cls, merged: Weights, twins: Twins, attributes: Array | None = None) -> "_Sharing":
        """From the weights of the groups. It is for some `attributes`, which are numbered afresh; by default all."""
        groups = twins.groups if attributes is None else twins.groups[attributes]
        state_layout, state_sources = merged.state_layout.take(groups)
        edge_layout, edge_sources = merged.edge_layout.take(groups)
        edges_start = len(merged.state_layout)
        transitions = np.arange(edges_start + len(merged.edge_layout), len(merged.values))
        sources = np.concatenate([state_sources, edges_start + edge_sources, transitions])
        weights = Weights(state_layout, edge_layout, np.zeros(len(sources)), merged.rules)
        shares = np.ones(len(sources))  # An attribute with edge weights has no twin.
        shares[: len(state_layout)] = np.repeat(1 / twins.sizes[groups], np.diff(state_layout.starts))
        return cls(weights, sources, shares)

    def share_out(self, merged_values: Floats) -> Floats:
        """The values of the attributes' weights."""
        return merged_values[self.sources] * self.shares


def _estimate_curvature(
    shard_losses: Shards[ChainLoss], least_curvatures: Floats, block_size: int, values: Floats
) -> Curvature:
    """The Hessian at `values`. Its block has the weights that curve the most, but none that L1 holds at 0."""
    _release_if_many(values)
    samples = shard_losses.map(ChainLoss.hessian_sample, values)
    _release_if_many(values)
    diagonal = np.require(samples.sum(HessianSample.diagonal), requirements="W")  # A cluster's may be read-only.
    places = _steepest(diagonal, least_curvatures, values != 0, block_size)
    _release_if_many(values)
    block = np.require(samples.sum(HessianSample.block, places), requirements="W")
    block[np.diag_indices(len(places))] += least_curvatures[places] + _ROUNDING * diagonal[places]
    diagonal += least_curvatures
    del samples
    _release_if_many(values)
    return Curvature(diagonal, places, block)


def _steepest(diagonal: Floats, least_curvatures: Floats, is_free: Bools, count: int) -> Ints:
    """The places, in order, of at most so many free weights, which curve the most."""
    places = np.zeros(0, np.int64)
    for first in range(0, len(is_free), _WEIGHTS_AT_ONCE):
        places = np.append(places, first + np.flatnonzero(is_free[first : first + _WEIGHTS_AT_ONCE]))
        if len(places) > count:
            steepness = diagonal[places] / least_curvatures[places]
            places = places[np.argpartition(-steepness, count)[:count]]
    return np.sort(places)
