"""A query as the approximate methods see it, and what they give back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import ImpossibleEvidence
from sepset.engines.approximate.gibbs import Sampler, sampler_of
from sepset.engines.approximate.local import LocalGraph, apply_evidence, log_constant, make_local_graph, soften_zeros
from sepset.engines.approximate.pairwise import PairwiseField, as_pairwise, with_findings
from sepset.engines.factors import ancestral
from sepset.engines.factors.graph import FactorGraph
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.results import AnswerQuality

if TYPE_CHECKING:
    from sepset.models.factored.product import ProductOfTables


@dataclass(frozen=True, kw_only=True)
class Approximation:
    """What a method found, on the `graph` of a `Problem`. The parts that it does not give are None or empty."""

    exact: bool
    converged: bool
    diagnostics: dict[str, Any]
    log_value: float | None = None  # log Z, or an estimate of it or a bound on it; or the log score of `states`
    marginals: Floats = field(default_factory=lambda: np.zeros(0))  # end to end
    states: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # one assignment, or (draws, V)

    def quality(self, method: str) -> AnswerQuality:
        """Return how far to trust it, with the name of its method."""
        diagnostics = {"method": method} | self.diagnostics
        return AnswerQuality(exact=bool(self.exact), converged=bool(self.converged), diagnostics=diagnostics)


class Problem:
    """The factors that bear on the `asked` variables, with the evidence applied. None asks about all.

    A variable that is observed, is set, or has no bearing is *held*: it keeps its number, and has one state and no
    factor. Each form of the graph is made only if a method asks for it.
    """

    def __init__(
        self, model: "ProductOfTables", evidence: Evidence, asked: Sequence[int] | None, max_memory: float
    ) -> None:
        self.model = model
        self.evidence = evidence
        self.max_memory = checks.positive(max_memory, "max_memory")
        self._asked = asked

    @cached_property
    def _relevant(self) -> tuple[Bools, Bools]:
        """The factors that bear on the question, those of the likelihoods included, and the variables that do."""
        active, present = self._relevant_factors()
        return self.evidence.with_likelihoods_active(active), present

    def _relevant_factors(self) -> tuple[Bools, Bools]:
        wanted = np.full(len(self.model.variables), self._asked is None)
        wanted[[*(self._asked or ()), *self.evidence.informed]] = True
        return self.model.relevant_factors(wanted, list(self.evidence.forced))

    @cached_property
    def factors(self) -> FactorGraph:
        """The model's factors, and then those of the likelihoods."""
        return self.evidence.added_to(self.model.factor_graph)

    @cached_property
    def held(self) -> Ints:
        """The state of each held variable, and -1 for the others."""
        _, present = self._relevant
        certain = self.evidence.certain(self.model.variables.cardinalities)
        return np.where((certain < 0) & ~present, 0, certain)

    @cached_property
    def cardinalities(self) -> Ints:
        """The number of states of each variable in `graph`."""
        return np.where(self.held < 0, self.model.variables.cardinalities, 1)

    @cached_property
    def graph(self) -> FactorGraph:
        """The relevant factors, over the variables that are not held."""
        active, _ = self._relevant
        return apply_evidence(self.factors, self.held, active)

    @cached_property
    def log_constant(self) -> float:
        """The log weight that `local` leaves out, which is to be added to any score or log Z found on it."""
        return log_constant(self.graph)

    @cached_property
    def local(self) -> LocalGraph:
        """`graph` as message passing and sampling take it. Raises `ImpossibleEvidence` if a constant factor is 0."""
        if self.log_constant == -np.inf:
            raise self.impossible()
        return make_local_graph(self.graph)

    @cached_property
    def softened_graph(self) -> FactorGraph:
        """`graph` with a tiny weight in place of each zero, for searches."""
        return soften_zeros(self.graph)

    @cached_property
    def softened_local(self) -> LocalGraph:
        """`local` with a tiny weight in place of each zero."""
        return self.local._replace(logs=self.softened_graph.tables.logs)

    @cached_property
    def pairwise(self) -> tuple[PairwiseField, float] | None:
        """The problem as a field of pairs, and the log weight that this leaves out; None if a factor is wider.

        If the model has such a field, then no factor graph is built, and a held variable keeps its states and edges.
        """
        pairs = self.model.pairwise_field()
        if pairs is not None:
            if self.evidence:
                pairs = with_findings(pairs, self.evidence.observed, self.evidence.likelihoods)
            return pairs, 0.0
        if self.graph.scopes.arities.max(initial=0) > 2:
            return None
        if self.log_constant == -np.inf:
            raise self.impossible()
        return as_pairwise(self.graph), self.log_constant

    def log_score(self, states: Ints) -> float:
        """Return the log weight of one assignment."""
        return float(self.graph.log_scores(states[None])[0])

    def sampler(self) -> Sampler:
        """Return what moves a Gibbs chain."""
        return sampler_of(self.graph, self.local)

    def own_start(self, rng: np.random.Generator) -> Ints | None:
        """Return a possible assignment for a chain to start from, if `graph` alone cannot tell what is possible."""
        return None

    def own_trap(self) -> str | None:
        """Say what keeps a chain from mixing, if `graph` does not show it."""
        return None

    def weighted_draws(self, order: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Return draws of a network's variables in this `order`, and the log weight that the held ones give each."""
        return ancestral.draw(self.model.factor_graph, order, self.held, count, rng)

    def expand_marginals(self, marginals: Floats) -> Floats:
        """Lay out marginals on `graph` by the states of the model, with zeros for the held variables."""
        is_free = self.held < 0
        if is_free.all():
            return marginals
        variables = self.model.variables
        expanded = np.zeros(variables.first_state[-1])
        free_marginals = marginals[np.repeat(is_free, self.cardinalities)]
        expanded[np.repeat(is_free, variables.cardinalities)] = free_marginals
        return expanded

    def describe_factor(self, factor: int) -> str:
        """Name one of the factors of `graph` by the model's variables."""
        active, _ = self._relevant
        number_in_model = int(np.flatnonzero(active)[factor])
        scope = self.factors.scopes.of(number_in_model)
        return f"the table over {names.listed(self.model.names_at(scope))}"

    def impossible(self) -> ImpossibleEvidence:
        """Return the error for when a method has proved that no assignment has any weight."""
        message = "the model gives every assignment a weight of zero"
        findings = self.evidence.describe(self.model.variables)
        if findings:
            message += f", given {findings}"
        return ImpossibleEvidence(message)
