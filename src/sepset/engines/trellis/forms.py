"""Transitions that a model keeps, so that a back end prepares them once and not in every call."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from sepset.core.arrays import Floats

_Form = TypeVar("_Form")


class TransitionForms:
    """Transition scores that never change, with each form that a back end has made of them.

    A model makes one, and gives it to each of its trellises:

        Trellis(start, forms.scores, step_scores, forms=forms)

    Threads may share it; at worst two of them make the same form. A copy or a pickle starts with no forms.
    """

    def __init__(self, scores: Floats) -> None:
        self.scores = scores
        self._forms: dict[object, Any] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[Floats]]:
        return type(self), (self.scores,)

    def made_by(self, prepare: Callable[[Floats], _Form]) -> _Form:
        """`prepare(scores)`, which is called the first time only."""
        form: _Form | None = self._forms.get(prepare)
        if form is None:
            form = self._forms[prepare] = prepare(self.scores)
        return form
