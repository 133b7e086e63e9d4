"""A trellis as the explorer's page draws it: a window of steps, and the states that matter there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import printable
from sepset.views.document import Log
from sepset.views.explain import recursions
from sepset.views.explain.working import TrellisWorking
from sepset.views.explorer.pages import percent

MODES = {"posterior": "Posterior, γ", "forward": "Forward, α", "backward": "Backward, β", "viterbi": "Viterbi, δ"}
_FORMULAS = {
    "posterior": recursions.posterior_cell,
    "forward": recursions.forward_cell,
    "backward": recursions.backward_cell,
    "viterbi": recursions.viterbi_cell,
}
_WINDOW = 10  # steps
_MOST_STATES = 12
_DARK = 0.6  # the share from which a cell's text is white

# In pixels.
_COLUMN_WIDTH = 104
_ROW_HEIGHT = 52
_LEFT_MARGIN = 120
_TOP_MARGIN = 64
_CELL_CENTRE = (42, 18)
_CELL_HALF_WIDTH = 38


class _Line(NamedTuple):
    """A transition, from the right of one cell to the left of another."""

    x1: int
    y1: int
    x2: int
    y2: int
    style: str


class TrellisDrawing:
    """One of `MODES`, with its recursion carried as far as `step`."""

    def __init__(self, work: TrellisWorking, mode: str, step: int) -> None:
        self._work = work
        self._mode = mode
        self._step = step
        # Viterbi knows its path only once it has come to the end.
        self._shows_path = mode != "viterbi" or step == work.steps - 1

        first = step // _WINDOW * _WINDOW
        if first > 0:
            first -= 1  # The step before the window feeds its first.
        first = min(first, max(work.steps - _WINDOW - 1, 0))
        self._steps = range(first, min(first + _WINDOW + 1, work.steps))

        is_on_path = np.isin(np.arange(len(work.states)), work.viterbi.path[self._steps])
        importance = np.exp(work.gamma[self._steps]).max(axis=0) + is_on_path
        self._states = np.sort(np.argsort(-importance, kind="stable")[:_MOST_STATES]).tolist()

        self._x = {t: _LEFT_MARGIN + _COLUMN_WIDTH * (t - first) + _CELL_CENTRE[0] for t in self._steps}
        self._y = {k: _TOP_MARGIN + _ROW_HEIGHT * row + _CELL_CENTRE[1] for row, k in enumerate(self._states)}

    def context(self) -> dict[str, Any]:
        """What the template draws."""
        work = self._work
        step = self._step
        width = _LEFT_MARGIN + _COLUMN_WIDTH * len(self._steps)
        height = _TOP_MARGIN + _ROW_HEIGHT * len(self._states)
        best_path_posterior = work.viterbi.delta[-1].max() - work.log_z
        return {
            "step": step,
            "before": max(step - 1, 0),
            "after": min(step + 1, work.steps - 1),
            "count": work.steps,
            "size": (width, height),
            "columns": [(self._x[t], t + 1, printable(work.label(t))[:14], t == step) for t in self._steps],
            "labels": [(self._y[k], printable(work.states[k])[:15]) for k in self._states],
            "cells": [self._cell(t, k) for t in self._steps for k in self._states],
            "links": [*self._lines_in_use(), *self._back_pointers(), *self._best_path()],
            "traced": self._shows_path,
            "formulas": [_FORMULAS[self._mode](work, step, k).html() for k in self._states],
            "total": (str(Log(work.log_z)), str(Log(best_path_posterior)), work.is_hmm),
            "hidden": len(work.states) - len(self._states),
        }

    def _cell(self, t: int, k: int) -> dict[str, Any]:
        share = 0.0
        text = ""
        if self._mode == "posterior":
            share = float(np.exp(self._work.gamma[t, k]))
            text = percent(share)
        elif self._has_reached(t):
            values = self._recursion()[t]
            share = float(np.exp(values[k] - np.logaddexp.reduce(values)))
            text = _short(values[k])
        return {
            "x": self._x[t],
            "y": self._y[k],
            "share": f"{share:.3f}",
            "text": text,
            "dark": share > _DARK,
            "best": self._shows_path and self._work.viterbi.path[t] == k,
        }

    def _recursion(self) -> Floats:
        if self._mode == "forward":
            return self._work.alpha
        if self._mode == "backward":
            return self._work.beta
        return self._work.viterbi.delta

    def _has_reached(self, t: int) -> bool:
        return t >= self._step if self._mode == "backward" else t <= self._step

    def _line(self, t: int, source: int, target: int, style: str) -> _Line:
        """The transition into step t."""
        x1 = self._x[t - 1] + _CELL_HALF_WIDTH
        x2 = self._x[t] - _CELL_HALF_WIDTH
        return _Line(x1, self._y[source], x2, self._y[target], style)

    def _lines_in_use(self) -> Iterator[_Line]:
        """The transitions that the present step of the recursion reads."""
        t = self._step + 1 if self._mode == "backward" else self._step
        if self._mode == "posterior" or t not in self._steps[1:]:
            return
        for source in self._states:
            for target in self._states:
                if self._work.transitions[t, source, target] > -np.inf:
                    yield self._line(t, source, target, "used")

    def _back_pointers(self) -> Iterator[_Line]:
        if self._mode != "viterbi":
            return
        delta, psi, _ = self._work.viterbi
        for t in self._steps[1:]:
            for target in self._states:
                if t <= self._step and psi[t, target] in self._y and delta[t, target] > -np.inf:
                    yield self._line(t, psi[t, target], target, "kept")

    def _best_path(self) -> Iterator[_Line]:
        if self._shows_path:
            path = self._work.viterbi.path
            for t in self._steps[1:]:
                yield self._line(t, path[t - 1], path[t], "best")


def _short(log_value: float) -> str:
    """A number, from its log, in as few characters as a cell holds."""
    digits, _, exponent = str(Log(log_value)).partition("e")
    if exponent:
        return f"{float(digits):.3g}e{exponent}"
    return f"{float(digits):.5g}"
