"""The explorer's page for a network or a field: each posterior given the findings, and what to observe next."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from sepset.core.errors import SepsetError, TooLarge
from sepset.core.names import Name, printable
from sepset.formats.typed_findings import Finding
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.information.results import InformationValues
from sepset.models.factored.model import FactorModel
from sepset.models.factored.results import Assignment, Marginals
from sepset.views.document import Log
from sepset.views.explorer.findings import Typed, own_name
from sepset.views.explorer.graph_page import REMEMBERED, GraphPage, Particulars
from sepset.views.explorer.ranking import Ranking, ranking_of


class _Best(NamedTuple):
    """The most probable explanation, as the page shows it."""

    sentence: str
    by_node: dict[Name, dict[str, object]]


class NetworkPage(GraphPage[Marginals]):
    """Its state has the findings, the arrangement, the `target` of what to observe next, and the switch `best`."""

    template = "network.html"

    def __init__(self, model: FactorModel, evidence: object) -> None:
        self._model = model
        super().__init__(model, model.variables, evidence)
        self._ranked = lru_cache(REMEMBERED)(self._rank)
        self._explained = lru_cache(REMEMBERED)(self._explain)
        if not model.is_mixed:
            with suppress(TooLarge):  # This compiles before the first click.
                self._explained(self._findings.opening)

    def _ask(self, evidence: dict[Name, Finding]) -> tuple[Marginals, Marginals]:
        posterior = self._model.marginals(evidence=evidence)
        return posterior, posterior

    def _tag(self, name: Name) -> str:
        node = self._model.nodes[name] if isinstance(self._model, BayesNet) else None
        if not isinstance(node, CPT) or node.noisy is None:
            return ""
        return "noisy-OR" if len(node.states) == 2 else "noisy-MAX"

    def _particulars(self, form: Mapping[str, str], typed: Typed, answer: Marginals) -> Particulars:
        messages: list[str] = []
        wants_best = (form.get("best") == "1") != ("switch_best" in form)
        best = self._best(typed, messages) if wants_best else None
        target = self._target(form, messages)
        context = {
            "status": _status(answer),
            "best": best and best.sentence,
            "target": "" if target is None else str(target),
            "targets": [(str(name), label) for name, label in self._labels.items()],
            "ranking": None if target is None else self._ranked(typed, target),
        }
        state = [("best", "1" if best else ""), ("target", "" if target is None else str(target))]
        return Particulars(dict(context), state, messages, best.by_node if best else {})

    def _best(self, typed: Typed, messages: list[str]) -> _Best | None:
        try:
            return self._explained(typed)
        except TooLarge:
            messages.append("The likeliest states are out of exact reach; `sepset query` can search for good ones.")
        except SepsetError as error:
            messages.append(f"There is no best explanation to show: {printable(error)}.")
        return None

    def _explain(self, typed: Typed) -> _Best:
        best = self._model.most_probable(evidence=self._findings.evidence(typed))
        by_node: dict[Name, dict[str, object]] = {}
        for name, value in best.assignment.items():
            by_node[name] = {"best": str(value) if self._model.variables[name] else f"{value:.6g}"}
        return _Best(_best_sentence(best), by_node)

    def _target(self, form: Mapping[str, str], messages: list[str]) -> Name | None:
        if not form.get("target"):
            return None
        target = own_name(self._model.variables, form["target"])
        if target is None:
            messages.append(f"The target {form['target']!r} was left out, as the model has no such variable.")
        return target

    def _rank(self, typed: Typed, target: Name) -> Ranking:
        evidence = self._findings.evidence(typed)
        if self._model.variables.position(target) in self._inferred(typed).posterior.evidence.known:
            return Ranking([], f"{self._labels[target]} is observed, so there is nothing to learn about it.")
        try:
            values = self._model.value_of_information(target, evidence)
        except SepsetError as error:
            return Ranking([], f"Nothing could be ranked: {printable(error)}.")
        return ranking_of(values, self._labels, _in_bits, _remark(values))


def _status(posterior: Marginals) -> list[str]:
    """The probability of the evidence, and any reason not to trust the numbers."""
    sentences = []
    if posterior.evidence and posterior.log_evidence is not None:
        measure = "The density of the evidence is" if posterior.evidence.numbers else "P(evidence) ="
        sentences.append(f"{measure} {Log(posterior.log_evidence)}.")
    if not posterior.converged:
        sentences.append("These numbers come from sampling that has NOT converged, so do not trust them.")
    elif not posterior.exact:
        sentences.append("These numbers are approximate, by sampling.")
    return sentences + [f"Note that {printable(note)}." for note in posterior.notes]


def _best_sentence(best: Assignment) -> str:
    has_numbers = not all(best.model.variables.states[variable] for variable in best.asked)
    what = "values" if has_numbers else "states"
    if not best.exact:
        return f"The likeliest {what} that a search found are marked ★."
    measure = "density" if has_numbers else "probability"
    return f"The likeliest {what} together, marked ★, have {measure} {Log(best.log_posterior)}."


def _in_bits(information: float) -> str:
    return f"{information:.3g} bits" if math.isfinite(information) else "tells it exactly"


def _remark(values: InformationValues) -> str:
    if values.best is None:
        return "Nothing that is left to observe would tell anything about it."
    remark = "Each figure is the mutual information with the target"
    if values.entropy is not None:
        remark += f", whose entropy is {values.entropy:.3g} bits"
    if not values.converged:
        return f"{remark}. The sampling behind them has NOT converged."
    return f"{remark}." if values.exact else f"{remark}. They are approximate."
