"""Classifying whole sequences, with one HMM for each class: P(class | x) is in proportion to P(class) P(x | class)."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, log_of
from sepset.core.axes import Axis
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import as_vector, is_table
from sepset.core.immutable import FrozenDict, Immutable
from sepset.core.indexes import has_labels
from sepset.core.labels import as_distribution, in_order
from sepset.core.names import Name
from sepset.core.objects import Index, as_array, pandas_index
from sepset.core.report import Callback
from sepset.core.sequences import SEVERAL, SequenceData, Sequences, Source, as_sequences, has_nested_steps
from sepset.core.shards import ShardedSequences, refuse_weightless
from sepset.distributions.choice import EmissionChoice
from sepset.distributions.sharing import SharedChoice
from sepset.learning.journal import Journal, journalled
from sepset.models.evaluation import Predictions
from sepset.models.hmm.construction import matched_to_states
from sepset.models.hmm.fitting.fitter import Fitter, StatesWanted
from sepset.models.hmm.fitting.screening import refuse_marks_for_blanks
from sepset.models.hmm.fitting.survey import Survey, digest
from sepset.models.hmm.model import HMM
from sepset.models.hmm.transform import TransformChoice
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.allowed import Pattern


class HMMClassifier(Immutable, Shown):
    """`models` maps each class to its HMM. `priors` are the classes' probabilities; by default, equal.

    Data is a `Sequences`, or an array of (sequences, steps, columns), or one sequence.
    """

    kind = "hmm-classifier"
    report = None

    def __init__(self, models: Mapping[Name, HMM], priors: ArrayLike | Mapping[Name, float] | None = None) -> None:
        count = checks.whole_number(len(models), "the number of classes", 1)
        self.classes = names.check_names(models, count, "class")
        self.models = FrozenDict(zip(self.classes, models.values(), strict=True))
        are_hmms = all(isinstance(model, HMM) for model in models.values())
        if not are_hmms or len({(model.columns, model.covariates) for model in models.values()}) > 1:
            raise InputError("each class needs an HMM, and all must read the same columns")
        first, *others = models.values()
        if any(model.transformer != first.transformer for model in others):
            raise InputError(
                "the classes' models must have the same transform, or their likelihoods cannot be compared"
            )
        if priors is None:
            priors = np.full(count, 1 / count)
        self.priors = as_distribution(priors, self.classes, "priors", "class")
        self.source = self.models[self.classes[0]].source

    def __repr__(self) -> str:
        return f"<HMMClassifier: {names.counted(len(self.classes), 'class')}>"

    @classmethod
    def fit(
        cls,
        x: SequenceData,
        classes: SequenceData,
        states: StatesWanted = 2,
        *,
        emissions: EmissionChoice = None,
        covariance: str = "diagonal",
        components: int | None = None,
        shared: SharedChoice = (),
        transform: TransformChoice = None,
        covariates: Name | Iterable[Name] = (),
        lags: int = 0,
        transition_covariates: Name | Iterable[Name] = (),
        pattern: "Pattern | None" = None,
        time: str = "discrete",
        exact: Name | Iterable[Name] = (),
        misreadings: "Pattern | None" = None,
        unit: str | None = None,
        durations: str | None = None,
        min_duration: int = 1,
        max_duration: int | None = None,
        initial: Name | ArrayLike | Mapping[Name, float] = "blended",
        sort_by: str | None = None,
        smoothing: float = 0.1,
        restarts: int = 10,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        seed: int | None = 0,
        callback: Callback = None,
        checkpoint: Journal | None = None,
        device: str = "cpu",
    ) -> Self:
        """Learn an HMM for each class. The priors are the classes' shares of the sequences, by their weights.

        `classes` has one for each sequence or each step. The keywords are those of `HMM.fit`; here the default
        `smoothing` keeps what a class never showed from ruling it out.
        """
        states, pattern, emissions = matched_to_states(states, pattern, emissions, time)
        fitter = Fitter.checked(
            emissions=emissions,
            covariance=covariance,
            components=components,
            shared=shared,
            transform=transform,
            covariates=covariates,
            lags=lags,
            transition_covariates=transition_covariates,
            pattern=pattern,
            states=states,
            time=time,
            exact=exact,
            misreadings=misreadings,
            unit=unit,
            durations=durations,
            min_duration=min_duration,
            max_duration=max_duration,
            initial=initial,
            sort_by=sort_by,
            smoothing=smoothing,
            restarts=restarts,
            max_iter=max_iter,
            tol=tol,
            seed=seed,
            callback=callback,
            checkpoint=checkpoint,
            device=device,
        )
        data = _as_batch(x)
        if not isinstance(x, Sequences) and len(data) == 1 and data.columns is None and data.steps.ndim == 2:
            raise InputError(f"the data has shape {data.steps.shape}, and is read as one sequence. {SEVERAL}")
        data, given_classes = _counted_sequences(data, classes)
        refuse_marks_for_blanks(data, fitter.form, time)
        whole = fitter.arrange(ShardedSequences.of(data))
        class_names, class_of_sequence = names.factorize(given_classes, "class")
        if class_of_sequence.min() < 0:
            raise InputError(f"sequence {data.names[class_of_sequence.argmin()]!r} has no class")

        survey = Survey.of(whole, fitter.form)  # Of all the classes, so that they share their symbols.
        models = {}
        with journalled(checkpoint, partial(digest, whole), class_of_sequence, states, fitter):
            for number, name in enumerate(class_names):
                members = data.selected(class_of_sequence == number)
                part = fitter.arrange(ShardedSequences.of(members))
                fitted, selection = fitter.fit(part, survey, states, stage=f"class {name}, ")
                models[name] = HMM.from_parameters(
                    fitted.parameters,
                    fitted.states,
                    part.source,
                    fitted.report,
                    selection,
                    fitted.sharing,
                    survey.transformer,
                )
        sizes = np.bincount(class_of_sequence, data.weights)
        return cls(models, sizes / sizes.sum())

    def log_likelihoods(self, x: SequenceData, *, unknown: str = "error") -> Floats:
        """log P(sequence | class): (sequences, classes)."""
        data = _as_batch(x, self.source)
        return np.column_stack([model.log_likelihoods(data, unknown=unknown) for model in self.models.values()])

    def predict_proba(self, x: SequenceData, *, unknown: str = "error") -> Floats:
        """P(class | sequence): (sequences, classes)."""
        data = _as_batch(x, self.source)
        log_joints = self.log_likelihoods(data, unknown=unknown) + log_of(self.priors)
        is_impossible = log_joints.max(axis=1) == -np.inf
        if is_impossible.any():
            name = data.names[is_impossible.argmax()]
            raise ImpossibleEvidence(f"every class gives sequence {name!r} probability zero")
        return np.exp(log_joints - np.logaddexp.reduce(log_joints, axis=1, keepdims=True))

    def predict(self, x: SequenceData, *, unknown: str = "error") -> Array:
        """The likeliest class of each sequence."""
        return names.decode(self.predict_proba(x, unknown=unknown).argmax(axis=1), self.classes)

    def evaluate(self, x: SequenceData, classes: SequenceData, *, unknown: str = "error") -> Predictions:
        """How well the predictions match the true `classes`."""
        data, given_classes = _counted_sequences(_as_batch(x, self.source), classes)
        true = names.encode(given_classes, self.classes, "class")
        if true.max(initial=-1) < 0:
            raise InputError("there is no true class to compare with")
        probabilities = self.predict_proba(data, unknown=unknown)
        weights = np.ones(len(true)) if data.weights is None else data.weights
        return Predictions.of(self.classes, true, probabilities, weights, "class", 0)


def _as_batch(x: SequenceData, source: Source | None = None) -> Sequences:
    """The data as sequences. A 3-D array, a list of tables and a ragged list can each only be several."""
    if isinstance(x, Iterator):
        x = list(x)
    if isinstance(x, list | tuple) and x and is_table(x[0]):
        return as_sequences(Sequences(x), source)
    data = as_sequences(x, source)
    if not isinstance(x, Sequences) and has_nested_steps(data.steps):
        return as_sequences(Sequences(x), source)
    return data


def sequence_classes(data: Sequences, given: SequenceData) -> Array:
    """The class of each sequence, from one for each; or from one for each step, as in a column of the source table."""
    if isinstance(given, Mapping):
        return as_array(in_order(given, data.names, "the classes"))
    if isinstance(given, Iterator):
        given = list(given)
    if not isinstance(given, Sequences):
        vector = as_vector(given)
        steps = len(data.values)
        if len(vector) == len(data) < steps:
            return _by_sequence(data, vector, pandas_index(given))
        if len(vector) != steps:
            raise InputError(f"there are {names.counted(len(data), 'sequence')}, and classes for {len(vector):,}")

    class_names, class_of_step = names.factorize(data.align(given, "classes"), "class")
    sequence_of_step = np.repeat(np.arange(len(data)), data.lengths)
    class_of_sequence = np.full(len(data), -1)
    np.maximum.at(class_of_sequence, sequence_of_step, class_of_step)
    disagrees = (class_of_step >= 0) & (class_of_step != class_of_sequence[sequence_of_step])
    if disagrees.any():
        raise data.explain(BadValue(int(disagrees.argmax()), "a sequence has one class, and this one has several"))
    return np.take(np.array([*class_names, None], object), class_of_sequence)


def _by_sequence(data: Sequences, classes: Array, index: Index) -> Array:
    """A class for each sequence, put in their order if they came with a pandas index of the sequences' names."""
    if not has_labels(index):
        return classes
    labels = tuple(", ".join(map(str, label)) if isinstance(label, tuple) else label for label in index.tolist())
    if not data.is_named and set(labels) != set(data.names):
        return classes
    order = Axis(labels, index.name).order(data.names, "the labels of the classes")
    return classes if order is None else classes[order]


def _counted_sequences(data: Sequences, classes: SequenceData) -> tuple[Sequences, Array]:
    """The sequences whose weight is not 0, and the class of each."""
    class_of_sequence = sequence_classes(data, classes)
    if data.weights is None:
        return data, class_of_sequence
    refuse_weightless(data.weights)
    return data.without_weightless(), class_of_sequence[data.weights > 0]
