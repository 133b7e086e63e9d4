"""A row for each class's model."""

from typing import Any

from sepset.core.names import counted
from sepset.models.hmm.classifier import HMMClassifier
from sepset.views.document import Document, Heading, probabilities, rows_table


def facts(classifier: HMMClassifier) -> dict[str, Any]:
    return {}


def summary(classifier: HMMClassifier) -> Document:
    models = classifier.models.values()
    fits = ["" if not each.report else "converged" if each.report.converged else "NOT converged" for each in models]
    columns = [
        list(map(str, classifier.classes)),
        probabilities(classifier.priors),
        [len(each.states) for each in models],
        fits,
    ]
    notes = (
        f"Note on {name}: {note}."
        for name, each in classifier.models.items()
        if each.report
        for note in each.report.notes
    )
    title = Heading(f"Classifier of sequences, with an HMM for each of {counted(len(models), 'class')}")
    return Document().add(title, *notes, rows_table("", ["class", "prior", "states", "fit"], columns, 100))
