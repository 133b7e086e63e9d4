"""The page of a model that labels each step: its answer as text, and then its trellis, a step at a time.

Its settings are the `mode`, and whether `all` the states are shown. The action `recursion` starts a mode afresh.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from sepset.core.errors import TooLarge
from sepset.core.names import choose, printable
from sepset.views.explorer.answers import Answer, Pieces, answer_context
from sepset.views.explorer.sequence_page import SequencePage
from sepset.views.explorer.stepping import step_after, stepper
from sepset.views.explorer.trellis_grid import STRIDE, TrellisGrid

_Item = TypeVar("_Item")

_MODES = {"posterior": "Posterior, γ", "forward": "Forward, α", "backward": "Backward, β", "viterbi": "Viterbi, δ"}
_PIECES_SHOWN = 50


class TrellisPage(SequencePage[_Item, Answer]):
    """For an HMM, a CRF, a tagger or a segmenter."""

    template = "trellis.html"

    def settings(self, form: Mapping[str, str]) -> list[tuple[str, object]]:
        """See `trellis_settings`."""
        return trellis_settings(form)

    def view(self, answer: Answer, form: Mapping[str, str], is_new: bool) -> dict[str, Any]:
        """See `trellis_view`."""
        return trellis_view(answer, form, is_new)


def trellis_settings(form: Mapping[str, str]) -> list[tuple[str, object]]:
    """The mode, and whether all the states are shown."""
    settings: list[tuple[str, object]] = [("mode", _mode(form))]
    if form.get("all"):
        settings.append(("all", 1))
    return settings


def trellis_view(answer: Answer, form: Mapping[str, str], is_new: bool) -> dict[str, Any]:
    """The answer, and the trellis around the present step."""
    mode = _mode(form)
    shows_all = bool(form.get("all"))
    count = len(answer.path)
    runs_backward = mode == "backward"
    restarts = is_new or form.get("recursion", "posterior") != "posterior"
    step = step_after(form, count, first=count - 1 if runs_backward else 0, restarts=restarts)
    view = stepper(step, count, STRIDE, runs_backward=runs_backward) | {
        "answer": answer,
        **answer_context(answer.text),
        "pieces": [_around(pieces, step) for pieces in answer.pieces],
        "modes": _MODES.items(),
        "mode": mode,
        "shows_all": shows_all,
    }
    try:
        return view | TrellisGrid(answer, mode, step, shows_all=shows_all).context()
    except TooLarge as error:
        return view | {"no_trellis": f"This recursion is not shown: {printable(error)}."}


def _mode(form: Mapping[str, str]) -> str:
    return choose(form.get("recursion", form.get("mode", "posterior")), list(_MODES), "mode")


def _around(pieces: Pieces, step: int) -> dict[str, Any]:
    """The page of pieces that a step is in, with the steps at which the pages before and after it start."""
    count = len(pieces.starts)
    present = int(np.searchsorted(pieces.starts, step, "right")) - 1
    first = max(present, 0) // _PIECES_SHOWN * _PIECES_SHOWN
    stop = min(first + _PIECES_SHOWN, count)
    return {
        "title": pieces.title,
        "shown": [pieces.at(index) for index in range(first, stop)],
        "count": count,
        "first": first + 1,
        "last": stop,
        "earlier": int(pieces.starts[first - _PIECES_SHOWN]) + 1 if first else 0,
        "later": int(pieces.starts[stop]) + 1 if stop < count else 0,
    }
