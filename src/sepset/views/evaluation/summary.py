"""An evaluation, as a table."""

from typing import Any

from sepset.models.evaluation import Evaluation, Predictions
from sepset.views.document import Document, probabilities, rows_table


def facts(found: Evaluation) -> dict[str, Any]:
    overall = {name: getattr(found.overall, name) for name in ("precision", "recall", "f1")}
    detail = {
        "spans": found.spans,
        "rows": found.to_frame().to_dicts(),
        "labels": found.labels,
        "confusion": found.confusion,
    }
    if isinstance(found, Predictions):
        overall = {name: getattr(found, name) for name in ("log_loss", "baseline", "target", "folds")}
    return {"accuracy": found.accuracy} | overall | detail


def summary(found: Evaluation) -> Document:
    document, overall = (
        Document().add(f"Accuracy {found.accuracy:.2%} on {int(found.confusion.sum()):,} labels."),
        found.overall,
    )
    if isinstance(found, Predictions):
        how = (
            f"by {found.folds}-fold cross-validation: each row by a network learned without it"
            if found.folds
            else "by the model as it stands"
        )
        document = Document().add(f"Predicting {found.target!r} {how}.", *document.blocks)
        document.add(f"Always guessing the commonest would give {found.baseline:.2%}. Log loss {found.log_loss:.4f}.")
    if found.spans:
        scores = f"precision {overall.precision:.2%}, recall {overall.recall:.2%}, F1 {overall.f1:.2%}"
        document.add(f"Of {overall.true:,} whole spans: {scores}.")
    columns = found.columns()
    shown = [probabilities(each) if name in ("precision", "recall", "f1") else each for name, each in columns.items()]
    return document.add(rows_table("", list(columns), shown, 100)) if len(found.by_label) > 1 else document
