"""Finding the view of a model or a result. Only that kind's code is imported."""

from importlib import import_module
from typing import Any

from sepset.core.errors import InputError
from sepset.models.shown import Shown
from sepset.views.document import Document

_PACKAGES = dict.fromkeys(("tagger", "segmenter", "graph-crf"), "crf")


def _view(subject: object, module: str) -> Any:
    if not isinstance(subject, Shown):
        raise InputError(f"a {type(subject).__name__} has no summary or plot; give another model, or a result")
    return import_module(f"sepset.views.{_PACKAGES.get(subject.kind, subject.kind).replace('-', '_')}.{module}")


def summary(subject: object) -> Document:
    document: Document = _view(subject, "summary").summary(subject)
    return document


def facts(model: object) -> dict[str, Any]:
    """What follows from a model's parameters, as plain values for JSON."""
    found: dict[str, Any] = _view(model, "summary").facts(model)
    return found


def plot(subject: object, data: Any = None) -> Any:
    """A picture of a model, of a model with data, or of a result. It shows in a notebook, and has `savefig`."""
    return _view(subject, "plots").plot(subject, data)
