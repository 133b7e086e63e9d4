"""The stored form of a classifier of sequences."""

from sepset.core.names import Name, check_names
from sepset.formats.stored import hmm
from sepset.formats.stored.common import Record, Vector, read_numbers
from sepset.models.hmm.classifier import HMMClassifier


class HMMClassifierRecord(Record, kw_only=True):
    classes: list[Name]
    priors: Vector
    models: list[hmm.HMMRecord]


RECORD = HMMClassifierRecord


def write(model: HMMClassifier) -> HMMClassifierRecord:
    return HMMClassifierRecord(
        classes=list(model.classes), priors=model.priors.tolist(), models=list(map(hmm.write, model.models.values()))
    )


def read(record: HMMClassifierRecord) -> HMMClassifier:
    classes = check_names(record.classes, len(record.models), "class")
    return HMMClassifier(
        dict(zip(classes, map(hmm.read, record.models), strict=True)), read_numbers(record.priors, "priors")
    )
