"""A product of tables, and the steps of its queries, with variables and states by number."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.junction_tree import maximal_cliques
from sepset.engines.factors.propagation import Propagation
from sepset.models.factored.conflicts import conflicting_findings
from sepset.models.factored.evidence import NO_EVIDENCE, Evidence
from sepset.models.factored.junction import EVERY_MARGINAL, ONLY_LOG_Z, JunctionTrees, Question
from sepset.models.factored.listings import Listings, allows_a_listing
from sepset.models.factored.options import is_exact
from sepset.models.factored.results import Cost, Estimate
from sepset.models.factored.variables import Variables
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.engines.approximate.pairwise import PairwiseField
    from sepset.models.factored.approximate.methods import MethodTable
    from sepset.models.factored.approximate.problem import Approximation, Problem
    from sepset.models.factored.delegates import Queries


class ProductOfTables(Immutable, Shown, ABC):
    """What `FactorModel` answers with, once it has checked a user's question. A subclass changes some of the steps."""

    variables: Variables
    factor_graph: FactorGraph

    is_directed: ClassVar[bool] = True  # whether its edges are arrows
    is_normalised: ClassVar[bool] = True  # whether Z is known to be 1, so that a weight is a probability
    is_mixed = False  # whether it has a node that is no table, so that its `queries` answer for it

    # The steps of the queries.

    def _cost_of_tables(self, evidence: Evidence) -> Cost:
        self._refuse_if_hopeless(evidence, math.inf)
        plan, _ = self.junction.plan(EVERY_MARGINAL, evidence, math.inf)
        cardinalities = self.variables.cardinalities
        cliques = sorted(maximal_cliques(plan.tree), key=lambda clique: -cardinalities[clique].prod(dtype=float))
        named_cliques = tuple(self.names_at(sorted(clique)) for clique in cliques)
        return Cost(float(plan.cells.sum()), plan.memory, named_cliques)

    @cached_property
    def junction(self) -> JunctionTrees:
        """The junction trees of this model, which are planned as queries come."""
        return JunctionTrees(self.factor_graph, self.relevant_factors)

    @cached_property
    def listings(self) -> Listings:
        """The junction trees of this model's small queries."""
        return Listings(self.factor_graph, self.variables.first_state, is_network=self.is_directed)

    def names_at(self, variables: Iterable[int]) -> tuple[Name, ...]:
        """Return the names of the variables with these numbers."""
        return tuple(map(self.variables.names.__getitem__, variables))

    def propagate(self, question: Question, evidence: Evidence, max_memory: float) -> Propagation:
        """Run the collect pass of the junction tree. Raises `ImpossibleEvidence` if nothing has any weight."""
        self._refuse_if_hopeless(evidence, max_memory)
        propagation = self.junction.run(question, evidence, checks.positive(max_memory, "max_memory"))
        if propagation.log_z == -np.inf:
            raise self._impossible(evidence, max_memory)
        return propagation

    def estimate_log_partition(
        self, evidence: Evidence, method: str, max_memory: float, options: dict[str, Any]
    ) -> Estimate:
        """Return the log of the summed weight of all that agrees with the evidence, by any method that gives it."""
        if self.is_mixed:
            from sepset.models.factored import mixed

            return mixed.log_evidence(self, evidence, method, options, max_memory)
        if is_exact(method, options):
            return Estimate(self._log_partition(evidence, max_memory))

        from sepset.models.factored.approximate import methods

        try:
            result = self._approximate(methods.FOR_LOG_Z, method, options, evidence, (), max_memory)
        except ImpossibleEvidence:
            return Estimate(-np.inf)
        return Estimate(result.log_value or 0.0, **result.quality(method))

    def _posteriors(self, wanted: Sequence[int] | None, evidence: Evidence, max_memory: float) -> tuple[float, Floats]:
        """Return log Z given the evidence, and the exact marginals of the `wanted` variables, among all end to end."""
        self._refuse_if_hopeless(evidence, max_memory)
        if allows_a_listing(max_memory):
            found = self.listings.posteriors(wanted, evidence)
            if found is not None and found[0] > -math.inf:
                return found
        return self._planned_posteriors(wanted, evidence, max_memory)

    def _planned_posteriors(
        self, wanted: Sequence[int] | None, evidence: Evidence, max_memory: float
    ) -> tuple[float, Floats]:
        """Do the work of `_posteriors` for a query that is too large for a listing."""
        if wanted is None or len(wanted) != 1:
            propagation = self.propagate(Question(marginals_of=wanted), evidence, max_memory)
            return propagation.log_z, self._normalised(propagation.marginals(), evidence)

        # One variable is eliminated last, which spares the distribute pass.
        log_z, table = self._joint_table(wanted, evidence, max_memory)
        first_state = self.variables.first_state
        probabilities = np.zeros(first_state[-1])
        probabilities[first_state[wanted[0]] : first_state[wanted[0] + 1]] = table
        return log_z, probabilities

    def _best_states(self, asked: Sequence[int], evidence: Evidence, max_memory: float) -> tuple[Ints, float]:
        """Return the exact best states of the `asked` variables, among those of all, and their log score."""
        propagation = self.propagate(Question(maximised=asked), evidence, max_memory)
        return propagation.best(), propagation.log_z

    def _approximate(
        self,
        choices: "MethodTable",
        method: str,
        options: Mapping[str, object],
        evidence: Evidence,
        asked: Sequence[int] | None,
        max_memory: float,
    ) -> "Approximation":
        """Run the one of `choices` that has this name."""
        from sepset.models.factored.approximate import methods
        from sepset.models.factored.approximate.problem import Problem

        return methods.solve(Problem(self, evidence, asked, max_memory), choices, method, options)

    def _problem_for_gibbs(self, evidence: Evidence) -> "Problem":
        from sepset.models.factored.approximate.problem import Problem

        return Problem(self, evidence, None, MAX_MEMORY)

    def _joint_table(self, asked: Sequence[int], evidence: Evidence, max_memory: float) -> tuple[float, Floats]:
        """Return log Z given the evidence, and the posterior of the `asked` variables, with an axis for each."""
        propagation = self.propagate(Question(kept=asked), evidence, max_memory)
        weights = propagation.table()
        total = float(weights.sum())
        # The junction tree has no axis for a variable whose state is certain. Its other states get zeros.
        certain = evidence.observed | evidence.forced
        possible = tuple(certain.get(variable, slice(None)) for variable in asked)
        table = np.zeros([len(self.variables.states[variable]) for variable in asked])
        table[possible] = (weights / total).reshape(table[possible].shape)
        return propagation.log_z + math.log(total), table

    def _log_partition(self, evidence: Evidence, max_memory: float) -> float:
        self._refuse_if_hopeless(evidence, max_memory)
        if allows_a_listing(max_memory):
            found = self.listings.posteriors((), evidence)
            if found is not None:
                return found[0]
        return self.junction.run(ONLY_LOG_Z, evidence, max_memory).log_z

    def _impossible(self, evidence: Evidence, max_memory: float) -> ImpossibleEvidence:
        """Return the error for evidence of probability zero, which names the findings that conflict."""
        conflict = conflicting_findings(self.junction, evidence, max_memory)
        if not conflict:
            return self._all_zero(max_memory)
        findings = conflict.describe(self.variables)
        return ImpossibleEvidence(f"the evidence has probability zero: the model rules out {findings}")

    def _normalised(self, weights: Floats, evidence: Evidence) -> Floats:
        """Turn each variable's weights, end to end, into its distribution. One whose state is certain has none yet."""
        cardinalities = self.variables.cardinalities
        first_state = self.variables.first_state[:-1]
        certain = evidence.certain(cardinalities)
        weights[(first_state + certain)[certain >= 0]] = 1
        # A variable with no bearing on the question has only zeros, and keeps them.
        totals = np.maximum(np.add.reduceat(weights, first_state), 1e-300)
        return np.asarray(weights / np.repeat(totals, cardinalities))

    # What a network and a field do differently.

    @abstractmethod
    def edge_positions(self) -> list[tuple[int, int]]:
        """Return the edges of the graph, by the variables' numbers."""

    @property
    def queries(self) -> "Queries":
        """What answers the queries of a model that `is_mixed`."""
        raise NotImplementedError

    def resolve_evidence(self, evidence: object, likelihoods: object, do: object) -> Evidence:
        """Check a user's findings, and number their variables and states."""
        return Evidence.parse(self.variables, evidence, likelihoods, do)

    def relevant_factors(self, wanted: Bools, forced: Sequence[int]) -> tuple[Bools, Bools]:
        """Mark the factors, and the variables, that bear on the `wanted` variables. By default, all do."""
        return np.ones(len(self.factor_graph.scopes.offsets), bool), np.ones(len(wanted), bool)

    def connected_variables(self, targets: Sequence[int], evidence: Evidence) -> Collection[int]:
        """Return the variables that may depend on the targets, given the findings. By default, all may."""
        return range(len(self.variables))

    def caveats(self, asked: Sequence[int], evidence: Evidence) -> tuple[str, ...]:
        """Return what weakens an answer about the `asked` variables, apart from its method."""
        return ()

    def doubtful_findings(self, evidence: Evidence) -> tuple[str, ...]:
        """Return what weakens any answer that is given these findings."""
        return ()

    def require_tables(self, what: str, advice: str = "") -> None:
        """Refuse, by their names, the variables that have no table. `what` is the thing that needs tables."""
        return

    def pairwise_field(self) -> "PairwiseField | None":
        """Return the model as a field of pairs, if that can be had without building its factor graph."""
        return None

    def sampling_order(self) -> list[int]:
        """Return the variables with parents before their children."""
        raise InputError("likelihood weighting draws parents first, so it is for Bayesian networks only")

    def _refuse_if_hopeless(self, evidence: Evidence, max_memory: float) -> None:
        """Raise `TooLarge` if the model's form alone shows that no junction tree can fit. By default it does not."""
        return

    def _log_normaliser(self, max_memory: float) -> float:
        """Return log Z with no evidence."""
        return self._log_partition(NO_EVIDENCE, max_memory)

    def _approximate_normaliser(self, method: str, max_memory: float, options: dict[str, Any]) -> float:
        """Return log Z with no evidence, by an approximate method."""
        return self.estimate_log_partition(NO_EVIDENCE, method, max_memory, options)

    def draw_states(self, count: int, rng: np.random.Generator, evidence: Evidence, max_memory: float) -> Ints:
        """Return exact draws of all the variables: (count, V)."""
        return self.propagate(EVERY_MARGINAL, evidence, max_memory).sample(count, rng)

    def _all_zero(self, max_memory: float) -> ImpossibleEvidence:
        """Return the error for a model in which no assignment has any weight."""
        return ImpossibleEvidence("the model gives every assignment a weight of zero")
