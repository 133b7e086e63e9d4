"""A trellis as a table: a window of steps, the states that matter there, and the lines between its columns.

The browser sizes the rows and the columns, so no name or number is ever cut or overlapped. A line is given by the rows
that it joins.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.cells import as_number
from sepset.core.errors import TooLarge
from sepset.core.names import printable
from sepset.views.document import Log, number
from sepset.views.explain import recursions
from sepset.views.explain.working import TrellisWorking
from sepset.views.explorer.answers import Answer
from sepset.views.explorer.pages import percent
from sepset.views.explorer.stepping import window

STRIDE = 8  # steps from one window to the next
# A narrower screen has a smaller window. Each stride divides the last, so that each window lies within the last.
_NARROW_STRIDES = {"not-on-tablets": 4, "not-on-phones": 2}

_FORMULAS = {
    "posterior": recursions.posterior_cell,
    "forward": recursions.forward_cell,
    "backward": recursions.backward_cell,
    "viterbi": recursions.viterbi_cell,
}
_USUAL_ROWS = 12
_MOST_ROWS = 100
_MOST_VALUES = 4  # in a caption
_LONGEST_NUMBER = 13  # characters; a longer run of digits in a caption is a name
_LEAST_IN_FULL = 0.001  # Between these, a cell's number has five digits, as in the textbooks; and else three.
_MOST_IN_FULL = 99_999
_DARK = 0.65  # the share from which a cell's text is white


class _Cell(NamedTuple):
    text: str
    share: str  # of its column, which is how dark it is
    is_dark: bool
    is_best: bool


class _Line(NamedTuple):
    source: int  # a row
    target: int
    style: str


class _Column(NamedTuple):
    step: int  # from 1
    time: str
    values: list[tuple[str, bool]]  # each with whether it must stay on one line
    is_present: bool
    hidden_on: str  # classes of the style sheet
    lines_hidden_on: str
    lines: list[_Line]  # into it


class TrellisGrid:
    """The posteriors, or a recursion that has been carried as far as `step`."""

    def __init__(self, answer: Answer, mode: str, step: int, *, shows_all: bool) -> None:
        self._answer = answer
        self._mode = mode
        self._step = step
        self._count = len(answer.path)
        # The window holds the step that the present one is worked out from.
        self._anchor = step if mode == "backward" else max(step - 1, 0)
        self._steps = window(self._anchor, self._count, STRIDE)
        # Viterbi knows its path only once it has come to the end.
        self._shows_path = mode != "viterbi" or step == self._count - 1

        self._names = answer.states
        self._path = answer.path
        posteriors = answer.posteriors[self._steps]
        self._has_other_rows = mode != "posterior" and bool(answer.working_note)
        if self._has_other_rows:
            self._names = [printable(state) for state in answer.working.states]
            self._path = answer.working.viterbi.path
            posteriors = np.exp(answer.working.gamma[self._steps])
        self._states = _weightiest(posteriors, self._path[self._steps], _MOST_ROWS if shows_all else _USUAL_ROWS)
        self._row = {state: row for row, state in enumerate(self._states)}

    def context(self) -> dict[str, Any]:
        """What the template draws."""
        columns = [self._column(t) for t in self._steps]
        cells = zip(*map(self._cells, self._steps), strict=True)
        rows = [list(zip(columns, row, strict=True)) for row in cells]
        return {
            "columns": columns,
            "rows": list(zip([self._names[state] for state in self._states], rows, strict=True)),
            "shows_path": self._shows_path,
            "formulas": self._formulas(),
            "state_count": len(self._names),
            "has_many_states": len(self._names) > _USUAL_ROWS,
            "rows_on_request": min(len(self._names), _MOST_ROWS),
            "working_note": self._answer.working_note if self._has_other_rows else "",
        }

    @property
    def _work(self) -> TrellisWorking:
        return self._answer.working

    def _column(self, t: int) -> _Column:
        values, time = self._answer.caption(t)
        if len(values) > _MOST_VALUES:
            values = [*values[: _MOST_VALUES - 1], f"and {len(values) - _MOST_VALUES + 1} more"]
        return _Column(
            step=t + 1,
            time=time,
            values=[(value, bool(np.isfinite(as_number(value))) and len(value) <= _LONGEST_NUMBER) for value in values],
            is_present=t == self._step,
            hidden_on=self._screens_without(t, t),
            lines_hidden_on=self._screens_without(t - 1, t),
            lines=[*self._lines_in_use(t), *self._back_pointers(t), *self._best_path(t)] if t > self._steps[0] else [],
        )

    def _screens_without(self, first: int, last: int) -> str:
        windows = {name: window(self._anchor, self._count, stride) for name, stride in _NARROW_STRIDES.items()}
        return " ".join(name for name, steps in windows.items() if first not in steps or last not in steps)

    def _cells(self, t: int) -> list[_Cell]:
        if self._mode == "posterior":
            shares = self._answer.posteriors[t, self._states]
            texts = list(map(percent, shares.tolist()))
        elif self._has_reached(t):
            logs = self._recursion()[t]
            shares = np.exp(logs[self._states] - np.logaddexp.reduce(logs))
            adds_scores = self._mode == "viterbi" and not self._work.is_hmm
            texts = list(map(number if adds_scores else short_number, logs[self._states].tolist()))
        else:
            shares = np.zeros(len(self._states))
            texts = [""] * len(self._states)
        best = self._path[t] if self._shows_path else None
        return [
            _Cell(text, f"{share:.3f}", share > _DARK, state == best)
            for state, text, share in zip(self._states, texts, shares.tolist(), strict=True)
        ]

    def _recursion(self) -> Floats:
        if self._mode == "forward":
            return self._work.alpha
        if self._mode == "backward":
            return self._work.beta
        return self._work.viterbi.delta

    def _has_reached(self, t: int) -> bool:
        return t >= self._step if self._mode == "backward" else t <= self._step

    def _formulas(self) -> list[str]:
        """The present step's cells, worked out, as HTML."""
        if self._mode == "posterior" and self._answer.working_note:
            return []
        try:
            return [_FORMULAS[self._mode](self._work, self._step, state).html() for state in self._states]
        except TooLarge:  # The posteriors need no working.
            return []

    def _lines_in_use(self, t: int) -> Iterator[_Line]:
        """The transitions into step t, if the present step of the recursion reads them."""
        read = self._step + 1 if self._mode == "backward" else self._step
        if self._mode == "posterior" or t != read or len(self._states) > _USUAL_ROWS:
            return
        is_allowed = self._work.transitions[t][np.ix_(self._states, self._states)] > -np.inf
        for source, target in np.argwhere(is_allowed).tolist():
            yield _Line(source, target, "used")

    def _back_pointers(self, t: int) -> Iterator[_Line]:
        if self._mode != "viterbi" or t > self._step:
            return
        delta, psi, _ = self._work.viterbi
        for target in self._states:
            if psi[t, target] in self._row and delta[t, target] > -np.inf:
                yield _Line(self._row[psi[t, target]], self._row[target], "kept")

    def _best_path(self, t: int) -> Iterator[_Line]:
        if self._shows_path:
            yield _Line(self._row[self._path[t - 1]], self._row[self._path[t]], "best")


def _weightiest(posteriors: Floats, path: Ints, most: int) -> list[int]:
    """The states on the path and then the likeliest others, in the model's order."""
    importance = posteriors.max(axis=0)
    importance[path] += 2
    return sorted(np.argsort(-importance, kind="stable")[:most].tolist())


def short_number(log_value: float) -> str:
    """A number, from its log, to a few digits. Its exponent is kept whole."""
    digits, _, exponent = str(Log(log_value)).partition("e")
    if not exponent:
        value = float(digits)
        return f"{value:.5g}" if _LEAST_IN_FULL <= value < _MOST_IN_FULL else f"{value:.3g}"
    mantissa = f"{float(digits):.3g}"
    if mantissa == "10":
        return f"1e{int(exponent) + 1:+03d}"
    return f"{mantissa}e{exponent}"
