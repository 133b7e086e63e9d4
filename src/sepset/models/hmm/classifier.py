"""Classifying whole sequences, with one HMM for each class: P(class | x) is in proportion to P(class) P(x | class)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import as_vector, in_order
from sepset.core.immutable import FrozenDict, Immutable
from sepset.core.names import Name
from sepset.core.sequences import Sequences, as_sequences
from sepset.models.evaluation import Predictions
from sepset.models.hmm.fitting import fitter_for, journalled
from sepset.models.hmm.model import HMM
from sepset.models.shown import Shown


def sequence_classes(data: Sequences, given: Any) -> Array:
    """From a class for each sequence; or for each step, as in a column of the source table."""
    if not isinstance(given, Sequences) and len(flat := as_vector(given)) == len(data) and len(data) < len(data.values):
        return flat
    if not isinstance(given, Sequences) and len(as_vector(given)) != len(data.values):
        raise InputError(f"there are {names.counted(len(data), 'sequence')}, and classes for {len(as_vector(given)):,}")
    flat, owner = data.align(given, "classes"), np.repeat(np.arange(len(data)), data.lengths)
    seen, codes = names.factorize(flat, "class")
    found = np.full(len(data), -1)
    np.maximum.at(found, owner, codes)
    if (mixed := (codes >= 0) & (codes != found[owner])).any():
        raise data.explain(BadValue(int(mixed.argmax()), "a sequence has one class, and this one has several"))
    return np.take(np.array([*seen, None], object), found)


class HMMClassifier(Immutable, Shown):
    """`models` maps each class to its HMM. `priors` are the classes' probabilities; by default, equal."""

    kind, report = "hmm-classifier", None

    def __init__(self, models: Mapping[Name, HMM], priors: Any = None) -> None:
        self.classes = names.check_names(models, checks.whole_number(len(models), "the number of classes", 1), "class")
        self.models = FrozenDict(zip(self.classes, models.values(), strict=True))
        if (
            not all(isinstance(model, HMM) for model in models.values())
            or len({(m.columns, m.covariates) for m in models.values()}) > 1
        ):
            raise InputError("each class needs an HMM, and all must read the same columns")
        given = np.full(len(models), 1 / len(models)) if priors is None else in_order(priors, self.classes)
        self.priors = checks.as_law(given, self.classes.index, len(models), "priors")
        self.source = self.models[self.classes[0]].source

    def __repr__(self) -> str:
        return f"<HMMClassifier: {names.counted(len(self.classes), 'class')}>"

    @classmethod
    def fit(cls, x: Any, classes: Any, states: Any = 2, *, smoothing: float = 0.1, **options: Any) -> Self:
        """`classes` has one for each sequence or each step. The options are those of `HMM.fit`; `smoothing` keeps
        what a class never showed from ruling it out. The priors are the classes' shares of the sequences."""
        fitter = fitter_for(smoothing=smoothing, **options)
        data = as_sequences(x)
        whole = fitter.training(data)
        found, codes = names.factorize(sequence_classes(data, classes), "class")
        if not len(codes) or codes.min() < 0:
            raise InputError(
                f"sequence {data.names[codes.argmin()]!r} has no class" if len(codes) else "there is no data"
            )
        models, survey = {}, whole.survey(fitter.shape)  # Of all the classes, so that they share their symbols.
        with journalled(fitter.journal, whole, codes, states, fitter):
            for number, name in enumerate(found):
                own = fitter.training(_part(data, np.flatnonzero(codes == number)))
                fitted, selection = fitter.choose(own, survey, states, stage=f"class {name}, ")
                models[name] = HMM.of(fitted.parameters, fitted.states, own.source, fitted.report, selection)
        return cls(models, np.bincount(codes) / len(codes))

    def log_likelihoods(self, x: Any, *, unknown: str = "error") -> Floats:
        """log P(sequence | class): (sequences, classes)."""
        data = as_sequences(x, self.source)
        return np.column_stack([model.log_likelihoods(data, unknown=unknown) for model in self.models.values()])

    def predict_proba(self, x: Any, *, unknown: str = "error") -> Floats:
        """P(class | sequence): (sequences, classes)."""
        logs = self.log_likelihoods(data := as_sequences(x, self.source), unknown=unknown) + log_of(self.priors)
        if (none := logs.max(axis=1) == -np.inf).any():
            raise ImpossibleEvidence(f"every class gives sequence {data.names[none.argmax()]!r} probability zero")
        return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))

    def predict(self, x: Any, *, unknown: str = "error") -> Array:
        return names.decode(self.predict_proba(x, unknown=unknown).argmax(axis=1), self.classes)

    def evaluate(self, x: Any, classes: Any, *, unknown: str = "error") -> Predictions:
        true = names.encode(sequence_classes(data := as_sequences(x, self.source), classes), self.classes, "class")
        if true.max(initial=-1) < 0:
            raise InputError("there is no true class to compare with")
        return Predictions.of(
            self.classes, true, self.predict_proba(data, unknown=unknown), np.ones(len(true)), "class", 0
        )


def _part(data: Sequences, chosen: Ints) -> Sequences:
    part = Sequences(
        np.concatenate([data[index] for index in chosen.tolist()]),
        data.lengths[chosen],
        names=[data.names[index] for index in chosen],
    )
    return part.like(part.steps, data.columns)
