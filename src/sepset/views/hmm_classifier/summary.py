"""A classifier of sequences as a table, with a row for each class's model."""

from typing import Any

from sepset.core.names import counted
from sepset.models.hmm.classifier import HMMClassifier
from sepset.models.hmm.model import HMM
from sepset.views.document import Document, Heading, probabilities, rows_table

_MOST_ROWS = 100


def facts(classifier: HMMClassifier) -> dict[str, Any]:
    """What follows from the parameters, for JSON: nothing that the model's file does not hold."""
    return {}


def summary(classifier: HMMClassifier) -> Document:
    """The notes of each class's fit, and then each class's prior and number of states."""
    models = classifier.models
    document = Document().add(
        Heading(f"Classifier of sequences, with an HMM for each of {counted(len(models), 'class')}")
    )
    for name, model in models.items():
        if model.report:
            document.extend(f"Note on {name}: {note}." for note in model.report.notes)

    columns = {
        "class": [str(name) for name in classifier.classes],
        "prior": probabilities(classifier.priors),
        "states": [len(model.states) for model in models.values()],
        "fit": [_outcome(model) for model in models.values()],
    }
    return document.add(rows_table("", list(columns), list(columns.values()), _MOST_ROWS))


def _outcome(model: HMM) -> str:
    if not model.report:
        return ""
    return "converged" if model.report.converged else "NOT converged"
