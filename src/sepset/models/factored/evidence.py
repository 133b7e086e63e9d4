"""What is known when a query is asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.errors import InputError
from sepset.core.frames import in_order
from sepset.engines.factors.graph import FactorGraph, make_graph
from sepset.models.factored.variables import Variables, is_marked


@dataclass(frozen=True)
class Evidence:
    """By the variables' numbers."""

    observed: dict[int, int]
    likelihoods: dict[int, Floats]
    forced: dict[int, int]  # by an intervention

    @classmethod
    def parse(
        cls, variables: Variables, observed: Any = None, likelihoods: Any = None, forced: Any = None
    ) -> "Evidence":
        seen, soft, done = (_by_number(variables, each) for each in (observed, likelihoods, forced))
        found = cls(
            {v: variables.state(v, state) for v, state in seen.items()},
            {v: _likelihood(variables, v, weights) for v, weights in soft.items()},
            {v: variables.state(v, state) for v, state in done.items()},
        )
        if both := found.forced.keys() & found.observed.keys():
            raise InputError(f"{variables.names[min(both)]!r} is both observed and set by `do`; choose one")
        return found

    def __bool__(self) -> bool:
        return bool(self.observed or self.likelihoods)

    def at_most_certain(self, log_evidence: float) -> float:
        """A ratio of two estimates may pass 1, which only a likelihood's weights truly can."""
        return log_evidence if self.likelihoods else min(log_evidence, 0.0)

    def fixed(self, size: int) -> Ints:
        """Each variable's state, or -1."""
        states = np.full(size, -1)
        for variable, state in (self.observed | self.forced).items():
            states[variable] = state
        return states

    def added_to(self, graph: FactorGraph) -> FactorGraph:
        """`graph` with a factor for each likelihood."""
        if not self.likelihoods:
            return graph
        scopes, tables = [[v] for v in self.likelihoods], [log_of(each) for each in self.likelihoods.values()]
        return graph.joined(make_graph(graph.scopes.cardinalities, scopes, tables))

    def describe(self, variables: Variables) -> str:
        def pair(variable: int, state: int) -> str:
            name, value = variables.names[variable], str(variables.states[variable][state])
            return f"{name} {value}" if value.startswith(("<", ">")) else f"{name}={value}"

        parts = [f"do({pair(*each)})" for each in self.forced.items()] + [pair(*each) for each in self.observed.items()]
        parts += [f"a likelihood on {variables.names[v]}" for v in self.likelihoods]
        return ", ".join(parts[:12]) + (f" and {len(parts) - 12:,} more" if len(parts) > 12 else "")


def _by_number(variables: Variables, given: Any) -> dict[int, Any]:
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise InputError(f"evidence is a dict from variable to state, not a {type(given).__name__}")
    pairs = list(given.items())
    numbers = variables.positions([name for name, _ in pairs])
    return {v: value for v, (_, value) in zip(numbers, pairs, strict=True) if not _is_blank(variables, value)}


def _is_blank(variables: Variables, value: Any) -> bool:
    return names.is_missing(value) or bool(
        variables.missing and not np.ndim(value) and value.__hash__ and is_marked([value], variables.missing)[0]
    )


def _likelihood(variables: Variables, variable: int, given: Any) -> Floats:
    """A weight for each state, as a list or a dict."""
    what, states = f"the likelihood of {variables.names[variable]!r}", variables.states[variable]
    given = in_order(given, states)
    if isinstance(given, Mapping):
        by_state = {variables.state(variable, state): weight for state, weight in given.items()}
        given = [by_state[state] for state in sorted(by_state)]
    weights = checks.as_numbers(given, what, [1])
    if len(weights) != len(states) or weights.min() < 0:
        raise InputError(f"{what} needs a weight of 0 or more for each of {names.listed(states)}")
    return weights
