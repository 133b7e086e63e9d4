"""A sequence's trellis, with the best path and the posteriors, and one step of a recursion at a time."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from sepset.core.errors import SepsetError
from sepset.formats import files
from sepset.formats.series.for_model import read_for
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.series.typed import as_typed, from_typed
from sepset.formats.tables.reader import TABULAR, Reading
from sepset.views.document import Log
from sepset.views.explain import recursions
from sepset.views.explorer.pages import percent, shown, whole
from sepset.views.unfolded import Unfolded, first_sequence, unfold

MOST_STEPS = 5000
_WINDOW, _STATES = 10, 12
_COLUMN, _ROW, _LEFT, _TOP = 104, 52, 120, 64
_MODES = {"posterior": "Posterior, γ", "forward": "Forward, α", "backward": "Backward, β", "viterbi": "Viterbi, δ"}


class TrellisPage:
    template = "trellis.html"

    def __init__(self, model: Any, data: Any) -> None:
        self._model = model
        if data is None and model.kind == "hmm" and not model.covariates:
            data = model.sample(8, seed=0).values
        self._first = "" if data is None else self._typed(data)
        self.context({}, None)  # Compile now, and not at the first click.

    def _typed(self, data: Any) -> str:
        if self._model.kind == "hmm":
            return as_typed(first_sequence(data, self._model.source).steps[: MOST_STEPS + 1])
        return data if isinstance(data, str) else " ".join(data)

    def _uploaded(self, upload: Any) -> str:
        content, ending = upload.read(), ".csv" * (files.extension(upload.name) in TABULAR)
        if self._model.kind != "hmm":
            return files.decode_text(content).strip().partition("\n")[0]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / f"upload{ending}").write_bytes(content)
            return self._typed(read_for(self._model, str(path), ColumnSelection(), Reading()).data)

    def context(self, form: Any, upload: Any) -> dict[str, Any]:
        mode = form.get("mode") if form.get("mode") in _MODES else "posterior"
        found = {
            "text": form.get("text", self._first),
            "modes": _MODES.items(),
            "mode": mode,
            "rows": 1 + 4 * (len(getattr(self._model, "columns", ())) > 1),
        }
        try:
            found["text"] = text = self._uploaded(upload) if upload else found["text"]
            steps = (
                from_typed(self._model, text)
                if self._model.kind == "hmm"
                else text.split()
                if self._model.kind == "tagger"
                else list("".join(text.split()))
            )
            if not len(steps):
                return found
            work = unfold(self._model, steps[:MOST_STEPS])
        except SepsetError as error:
            return found | {"error": shown(error)}
        step = whole(form, "go" if "go" in form else "step", 0, len(work.scores) - 1)
        return found | _drawn(work, mode, step) | {"cut": MOST_STEPS if len(steps) > MOST_STEPS else 0}


def _drawn(work: Unfolded, mode: str, step: int) -> dict[str, Any]:
    count, (delta, psi, path) = len(work.scores), work.viterbi
    first = min(step // _WINDOW * _WINDOW - (step >= _WINDOW), max(count - _WINDOW - 1, 0))
    window = range(first, min(first + _WINDOW + 1, count))
    weight = np.exp(work.gamma[window]).max(axis=0) + np.isin(np.arange(len(work.states)), path[window])
    states = np.sort(np.argsort(-weight, kind="stable")[:_STATES]).tolist()
    values = {"posterior": work.gamma, "forward": work.alpha, "backward": work.beta, "viterbi": delta}[mode]
    x, y = (
        {t: _LEFT + _COLUMN * (t - first) + 42 for t in window},
        {k: _TOP + _ROW * row + 18 for row, k in enumerate(states)},
    )

    def cell(t: int, k: int) -> dict[str, Any]:
        reached = mode == "posterior" or (t >= step if mode == "backward" else t <= step)
        share = float(np.exp(values[t, k] - (0 if mode == "posterior" else np.logaddexp.reduce(values[t])))) * reached
        text = percent(share) if mode == "posterior" else _short(values[t, k]) if reached else ""
        return {
            "x": x[t],
            "y": y[k],
            "share": f"{share:.3f}",
            "text": text,
            "dark": share > 0.6,
            "best": path[t] == k and traced,
        }

    def link(t: int, i: int, j: int, kind: str) -> tuple[int, int, int, int, str]:
        return x[t - 1] + 38, y[i], x[t] - 38, y[j], kind

    traced, now = mode != "viterbi" or step == count - 1, step + (mode == "backward")
    links = [
        link(now, i, j, "used")
        for i in states
        for j in states
        if mode != "posterior" and now in window[1:] and work.moves[now, i, j] > -np.inf
    ]
    if mode == "viterbi":
        links += [
            link(t, psi[t, j], j, "kept")
            for t in window[1:]
            for j in states
            if t <= step and psi[t, j] in y and delta[t, j] > -np.inf
        ]
    links += [link(t, path[t - 1], path[t], "best") for t in window[1:] if traced]
    return {
        "step": step,
        "before": max(step - 1, 0),
        "after": min(step + 1, count - 1),
        "count": count,
        "size": (_LEFT + _COLUMN * len(window), _TOP + _ROW * len(states)),
        "columns": [(x[t], t + 1, shown(work.label(t))[:14], t == step) for t in window],
        "labels": [(y[k], shown(work.states[k])[:15]) for k in states],
        "cells": [cell(t, k) for t in window for k in states],
        "links": links,
        "traced": traced,
        "formulas": [getattr(recursions, mode)(work, step, k).html() for k in states],
        "total": (str(Log(work.log_z)), str(Log(delta[-1].max() - work.log_z)), work.start is not None),
        "hidden": len(work.states) - len(states),
    }


def _short(log_value: float) -> str:
    digits, _, exponent = str(Log(log_value)).partition("e")
    return f"{float(digits):.3g}e{exponent}" if exponent else f"{float(digits):.5g}"
