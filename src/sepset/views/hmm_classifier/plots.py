"""A classifier has no picture of its own: it is drawn by how well it does."""

from typing import NoReturn

from sepset.core.errors import InputError
from sepset.models.hmm.classifier import HMMClassifier


def plot(classifier: HMMClassifier, data: object) -> NoReturn:
    """Refuse, and say what can be plotted."""
    raise InputError("a classifier has no plot; plot what `evaluate` gives, or one of its `models`")
