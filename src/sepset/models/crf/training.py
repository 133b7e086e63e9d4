"""Training a CRF. As CRFsuite does, it minimises

    - sum over sequences of log P(y | x)  +  c1 |w|_1  +  c2 |w|^2

by L-BFGS, or by OWL-QN if c1 > 0. The first term and its gradient are in `gradient.py`, and the optimiser is
`sepset.learning.optimiser`. This module only joins the two.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport, Progress
from sepset.core.shards import Shards
from sepset.learning.optimiser import LossFunction, Minimum, minimise
from sepset.models.crf.examples import (
    CRFTrainingSet,
    Examples,
    HeldOutRows,
    LabelledRows,
    held_out_examples,
    labels_in,
    training_set,
)
from sepset.models.crf.features import Attribute, AttributeIndex
from sepset.models.crf.gradient import ChainLoss
from sepset.models.crf.initial import count_chain_features, initial_weights
from sepset.models.crf.weights import Weights
from sepset.models.labelling.labels import LabelPairs, check_labels

# Some attributes: a list of them, or a function that says whether one is wanted.
AttributeChoice: TypeAlias = Collection[Attribute] | Callable[[Attribute], bool]


@dataclass(frozen=True)
class CRFSettings:
    """The penalties, and when to stop. They are as in `CRF.fit`."""

    c1: float
    c2: float
    max_iter: int
    tol: float
    callback: Callback = None

    def __post_init__(self) -> None:
        checks.non_negative(self.c1, "c1")
        checks.non_negative(self.c2, "c2")
        checks.non_negative(self.tol, "tol")
        checks.whole_number(self.max_iter, "max_iter")


class TrainedChain(NamedTuple):
    """What a `CRF` is made of, in the order of its constructor."""

    labels: tuple[Name, ...]
    attributes: list[Attribute]
    weights: Weights
    report: FitReport


class Optimised(NamedTuple):
    """The optimiser's result, and a held-out set's log-likelihood at each of its iterations."""

    minimum: Minimum
    held_out: tuple[float, ...]

    def report(self, steps: int, notes: Sequence[str]) -> FitReport:
        """The report of a fit on so many steps."""
        minimum = self.minimum
        return FitReport(
            log_likelihood=-minimum.loss,
            objective=minimum.history[-1],
            history=minimum.history,
            iterations=len(minimum.history) - 1,
            converged=minimum.converged,
            reason=minimum.reason,
            steps=steps,
            notes=tuple(notes),
            held_out=self.held_out,
        )


def optimise(
    loss: LossFunction, scales: Floats, settings: CRFSettings, held_out_loss: Callable[[Floats], float] | None = None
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

    minimum = minimise(loss, scales, float(settings.c1), float(settings.c2), settings.max_iter, settings.tol, watch)
    return Optimised(minimum, tuple(held_out_history))


def train_chain(
    shards: Shards[LabelledRows],
    index: AttributeIndex,
    settings: CRFSettings,
    *,
    held_out: HeldOutRows | None = None,
    labels: tuple[Name, ...] | None = None,
    transition_attributes: AttributeChoice = (),
    forbidden: LabelPairs = (),
    recognise_scheme: bool = True,
) -> TrainedChain:
    """Train a linear-chain CRF on features that `index` has numbered. By default, its labels are those in the data.

    Weights that end at 0 are dropped, and so are the attributes that have no others.
    """
    all_labels = labels or names.sorted_names(shards.sum(labels_in))
    if not all_labels:
        raise InputError("there is no labelled step to learn from")
    labels = check_labels(all_labels)
    training = training_set(shards, labels, forbidden, recognise_scheme=recognise_scheme)
    is_edge_attribute = _mark_attributes(transition_attributes, index)
    followed = None if held_out is None else held_out_examples(held_out, labels, training.rules)
    weights, report = _learn_weights(training, is_edge_attribute, settings, followed)

    weights, is_used = weights.without_zeros()
    attributes = list(index)
    used_attributes = [attributes[number] for number in np.flatnonzero(is_used).tolist()]
    return TrainedChain(labels, used_attributes, weights, report)


def _mark_attributes(choice: AttributeChoice, index: AttributeIndex) -> Bools:
    """Whether each attribute of `index` is chosen."""
    if callable(choice):
        return np.array([bool(choice(attribute)) for attribute in index], bool)
    is_chosen = np.zeros(len(index), bool)
    for attribute in names.one_or_many(choice):
        if attribute not in index:
            raise InputError(names.unknown(attribute, list(index), "attribute"))
        is_chosen[index[attribute]] = True
    return is_chosen


def _learn_weights(
    training: CRFTrainingSet, is_edge_attribute: Bools, settings: CRFSettings, held_out: Examples | None
) -> tuple[Weights, FitReport]:
    examples, rules, notes = training
    steps, unlabelled = examples.sum(_count_steps)
    if unlabelled:
        notes = [*notes, f"{unlabelled:,} of {steps:,} steps have no label, and were summed over"]

    counts = examples.sum(count_chain_features, is_edge_attribute, len(rules.first))
    initial, scales = initial_weights(counts, rules, settings.c2)
    shard_losses = examples.map(ChainLoss, initial)
    held_out_loss = None if held_out is None else ChainLoss(held_out, initial).loss
    if not np.isfinite(shard_losses.sum(ChainLoss.loss, initial.values)):
        raise InputError("some training labels need a forbidden transition")

    def loss(values: Floats, gradient: Floats) -> float:
        total_loss, total_gradient = shard_losses.sum(ChainLoss.loss_and_gradient, values)
        gradient[:] = total_gradient
        return total_loss

    optimised = optimise(loss, scales, settings, held_out_loss)
    return initial.with_values(optimised.minimum.weights), optimised.report(steps, notes)


def _count_steps(examples: Examples) -> tuple[int, int]:
    """The number of steps, and of those with no label."""
    return len(examples.path), int((examples.path < 0).sum())
