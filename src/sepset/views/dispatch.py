"""The summary, facts and plot of any model or result, by the views that its entry in `sepset.kinds` names."""

from typing import Any

from sepset import kinds
from sepset.core.errors import InputError
from sepset.models.shown import Shown
from sepset.views.document import Document


def _no_view(subject: object) -> InputError:
    return InputError(f"a {type(subject).__name__} has no summary or plot; give another model, or a result")


def _kind_shown(subject: object) -> kinds.Kind:
    if not isinstance(subject, Shown):
        raise _no_view(subject)
    return kinds.named(subject.kind)


def _summary_module(subject: object) -> Any:
    reference = _kind_shown(subject).summary
    if reference is None:
        raise _no_view(subject)
    return kinds.resolve(reference)


def summary(subject: object) -> Document:
    """What a model or a result prints as."""
    document: Document = _summary_module(subject).summary(subject)
    return document


def facts(subject: object) -> dict[str, Any]:
    """A result, or what follows from a model's parameters, as plain values for JSON."""
    values: dict[str, Any] = _summary_module(subject).facts(subject)
    return values


def plot(subject: object, data: object = None) -> Any:
    """A picture of a model, of a model with data, or of a result. It shows in a notebook, and has `savefig`."""
    reference = _kind_shown(subject).plots
    if reference is None:
        raise InputError(f"a {type(subject).__name__} has no plot")
    return kinds.resolve(reference).plot(subject, data)
