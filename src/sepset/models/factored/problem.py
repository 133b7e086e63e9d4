"""A query as the approximate methods see it: the factors that matter, with the evidence applied."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.engines.approximate.local import Local, given, localise, softened
from sepset.engines.factors.graph import FactorGraph
from sepset.models.factored.evidence import Evidence

if TYPE_CHECKING:
    from sepset.models.factored.model import FactorModel


@dataclass(frozen=True)
class Found:
    """What a method gives. `states` and `laws` are of the variables that are not held."""

    exact: bool
    converged: bool
    diagnostics: dict[str, Any]
    log_value: float | None = None  # log Z or its estimate or bound; or the score of `states`
    laws: Floats = field(default_factory=lambda: np.zeros(0))
    states: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def standing(self, method: str) -> dict[str, Any]:
        """The keywords by which an answer says how far to trust it."""
        return {
            "exact": bool(self.exact),
            "converged": bool(self.converged),
            "diagnostics": {"method": method} | self.diagnostics,
        }


_USES = {
    **dict.fromkeys(("bp", "meanfield", "gibbs", "weighting"), "probabilities"),
    **dict.fromkeys(("search", "mplp", "graphcut", "expansion"), "the best states"),
    "minibucket": "bounds on log Z and on the best states",
}


class Problem:
    """A variable that is observed, set, or of no bearing is *held*: it has one state and no factor."""

    def __init__(self, model: "FactorModel", evidence: Evidence, asked: Any, max_memory: float) -> None:
        self.model, self.evidence, self.max_memory = model, evidence, checks.positive(max_memory, "max_memory")
        self._asked = asked

    @cached_property
    def _bearing(self) -> tuple[Bools, Bools]:
        wanted = np.full(len(self.model.variables), self._asked is None)
        wanted[[*(self._asked or ()), *self.evidence.observed, *self.evidence.likelihoods]] = True
        active, present = self.model.relevant_factors(wanted, list(self.evidence.forced))
        return np.append(active, np.ones(len(self.evidence.likelihoods), bool)), present

    @cached_property
    def held(self) -> Ints:
        """Each held variable's state; -1 for the rest."""
        fixed = self.evidence.fixed(len(self.model.variables))
        return np.where((fixed < 0) & ~(self._bearing[1] & (self.model.variables.cardinalities > 1)), 0, fixed)

    @cached_property
    def graph(self) -> FactorGraph:
        return given(self.evidence.added_to(self.model.factor_graph), self.held, self._bearing[0])

    @cached_property
    def local(self) -> tuple[Local, float]:
        found = localise(self.graph)
        if found[1] == -np.inf:
            raise self.impossible()
        return found

    @cached_property
    def soft(self) -> tuple[FactorGraph, Local]:
        return (graph := softened(self.graph)), self.local[0]._replace(logs=graph.tables.logs)

    @property
    def has_zeros(self) -> bool:
        return self.soft[0] is not self.graph

    def score(self, states: Ints) -> float:
        return float(self.graph.log_scores(states[None])[0])

    def impossible(self) -> ImpossibleEvidence:
        findings = self.evidence.describe(self.model.variables)
        return ImpossibleEvidence(
            f"the model gives every assignment a weight of zero{f', given {findings}' if findings else ''}"
        )

    def describe(self, factor: int) -> str:
        """One of `graph`'s factors, in the model's words."""
        number = int(np.flatnonzero(self._bearing[0])[factor])
        scope = self.evidence.added_to(self.model.factor_graph).scopes.of(number)
        return f"the table over {names.listed([self.model.variables.names[v] for v in scope])}"

    def all_laws(self, laws: Floats) -> Floats:
        """From the states of the free variables to those of all."""
        full = np.zeros(self.model.variables.first_state[-1])
        full[np.repeat(self.held < 0, self.model.variables.cardinalities)] = laws[
            np.repeat(self.held < 0, self.graph.scopes.cardinalities)
        ]
        return full

    def solve(self, methods: Mapping[str, Any], method: str, options: Mapping[str, Any]) -> Found:
        """Run a method by name. Its keyword parameters are its options, and their defaults give their types."""
        if isinstance(method, str) and method not in methods and method in _USES:
            raise InputError(f"method {method!r} gives {_USES[method]}; here there are {names.listed(list(methods))}")
        run = methods[names.choose(method, ["exact", *methods], "method")]
        defaults = {
            name: each.default
            for name, each in inspect.signature(run).parameters.items()
            if each.default is not each.empty
        }
        checked = dict(options)
        for name, value in options.items():
            if name not in defaults:
                raise InputError(
                    f"method {method!r} has no option {name!r}; it takes {names.listed(list(defaults)) or 'none'}"
                )
            if isinstance(defaults[name], float):
                checks.non_negative(value, name)
            elif name != "seed":
                checked[name] = checks.whole_number(value, name, 1)
        found: Found = run(self, **checked)
        return found
