"""The stored form of a classifier of sequences."""

from sepset.core.names import Name, check_names
from sepset.formats.stored import hmm
from sepset.formats.stored.common import Record, Vector, read_numbers
from sepset.models.hmm.classifier import HMMClassifier


class HMMClassifierRecord(Record, kw_only=True):
    """The classes, and in the same order their prior probabilities and their models."""

    classes: list[Name]
    priors: Vector
    models: list[hmm.HMMRecord]


RECORD = HMMClassifierRecord


def write(model: HMMClassifier) -> HMMClassifierRecord:
    """A classifier as its record."""
    models = [hmm.write(of_class) for of_class in model.models.values()]
    return HMMClassifierRecord(classes=list(model.classes), priors=model.priors.tolist(), models=models)


def read(record: HMMClassifierRecord) -> HMMClassifier:
    """The classifier in a record."""
    classes = check_names(record.classes, len(record.models), "class")
    models = [hmm.read(of_class, f"models[{number}].") for number, of_class in enumerate(record.models)]
    return HMMClassifier(dict(zip(classes, models, strict=True)), read_numbers(record.priors, "priors"))
