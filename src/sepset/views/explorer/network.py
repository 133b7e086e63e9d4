"""A network or a field: click a state to observe it."""

from typing import Any

import numpy as np

from sepset.core.errors import ImpossibleEvidence, InputError, TooLarge
from sepset.models.factored.model import FactorModel
from sepset.views.document import Log
from sepset.views.explorer.layout import lay_out
from sepset.views.explorer.pages import HEAD, ROW, percent, shown

MOST_VARIABLES, MOST_STATES = 300, 3000
_WIDTH = 190


class NetworkPage:
    template = "network.html"

    def __init__(self, model: FactorModel, evidence: Any) -> None:
        variables = model.variables
        if len(variables) > MOST_VARIABLES or variables.first_state[-1] > MOST_STATES:
            raise TooLarge(
                f"the page takes up to {MOST_VARIABLES} variables and {MOST_STATES:,} states; use `sepset query`"
            )
        self._model, self._first = model, model.resolve_evidence(evidence, None, None).observed
        self._labels = [shown(variables.labels.get(name, name)) for name in variables.names]
        sizes = [(_WIDTH, HEAD + ROW * len(states) + 4) for states in variables.states]
        self._layout = lay_out(sizes, ((a, b, {}) for a, b in model.edge_positions()), model.kind == "bayesnet")
        self._large = self._layout.width > 1600 or self._layout.height > 1200  # Its first screen could be empty.
        self._prior = model.marginals().probabilities
        model.most_probable(evidence=self.names_at(self._first))  # Compile now, and not at the first click.

    def names_at(self, findings: dict[int, int]) -> dict[Any, Any]:
        return {self._model.variables.names[v]: self._model.variables.states[v][x] for v, x in findings.items()}

    def _finding(self, text: str) -> tuple[int, int]:
        v, _, x = text.partition(":")
        if not (
            v.isdecimal()
            and x.isdecimal()
            and len(text) < 20
            and int(v) < len(self._labels)
            and int(x) < self._model.variables.cardinalities[int(v)]
        ):
            raise InputError("no such state; reload the page")
        return int(v), int(x)

    def context(self, form: Any, upload: Any) -> dict[str, Any]:
        model, states, error = self._model, self._model.variables.states, ""
        before = dict(map(self._finding, form.getlist("e"))) if form else self._first
        findings = {} if "clear" in form else dict(before)
        if "click" in form:
            v, x = self._finding(form["click"])
            findings = {u: y for u, y in findings.items() if u != v} | ({} if before.get(v) == x else {v: x})
        try:
            post = model.marginals(evidence=self.names_at(findings))
        except ImpossibleEvidence as impossible:
            findings, error = before, f"That was not applied, as {shown(impossible)}."
            post = model.marginals(evidence=self.names_at(findings))
        wants_best = (form.get("best") or form.get("was_best")) == "1"
        best = model.most_probable(evidence=self.names_at(findings)) if wants_best else None
        laws, first = post.probabilities, model.variables.first_state
        moved = np.add.reduceat(np.abs(laws - self._prior), first[:-1]) / 2
        moved[list(findings)] = 0

        def node(v: int) -> dict[str, Any]:
            rows = [
                (
                    f"{v}:{x}",
                    shown(state),
                    f"{100 * p:.1f}",
                    percent(p),
                    findings.get(v) == x,
                    best is not None and best.indices[v] == x,
                )
                for x, (state, p) in enumerate(zip(states[v], laws[first[v] : first[v + 1]].tolist(), strict=True))
            ]
            return {
                "label": self._labels[v],
                "corner": self._layout.corners[v],
                "observed": v in findings,
                "rows": rows,
            }

        def shift(v: int) -> str:
            at = first[v] + int(np.argmax((laws - self._prior)[first[v] : first[v + 1]]))
            return (
                f"{self._labels[v]}={shown(states[v][at - first[v]])} {percent(self._prior[at])} → {percent(laws[at])}"
            )

        return {
            "layout": self._layout,
            "listed": (form.get("listed") or form.get("was_listed")) == "1" if form else self._large,
            "nodes": [node(v) for v in sorted(range(len(states)), key=self._layout.corners.__getitem__)],
            "findings": [(f"{v}:{x}", f"{self._labels[v]}={shown(states[v][x])}") for v, x in findings.items()],
            "chance": str(Log(post.log_evidence or 0)),
            "moved": [shift(v) for v in np.argsort(-moved)[:3].tolist() if moved[v] > 0.005],
            "best": best and str(Log(best.log_posterior)),
            "error": error,
        }
