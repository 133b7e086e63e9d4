"""From a question to a planned junction tree, and its run. Plans are kept, so a like question skips the planning."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools
from sepset.core.checks import check_memory
from sepset.core.errors import TooLarge
from sepset.engines.factors.exact import Propagation
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.factors.ordering import ABSENT, KEEP, MAX, SUM
from sepset.engines.factors.plan import Plan, make_plan
from sepset.models.factored.evidence import Evidence

_PLANS_KEPT = 64
_ADVICE = (
    "Raise max_memory, or choose an approximate method: bp, gibbs, meanfield or weighting for marginals; "
    "minibucket for a bound on log Z; search, mplp, graphcut or expansion for the best assignment"
)


class Question(NamedTuple):
    """Variables by number. Those summed are wanted for their marginals; None is all of them."""

    summed: Sequence[int] | None = ()
    maximised: Sequence[int] = ()
    kept: Sequence[int] = ()


class Junction:
    """`relevant(wanted, forced)` says which factors, and which variables, bear on the wanted ones."""

    def __init__(self, graph: FactorGraph, relevant: Callable[[Bools, Sequence[int]], tuple[Bools, Bools]]) -> None:
        self.graph, self.relevant_factors = graph, relevant
        self._plans: dict[tuple[object, ...], tuple[Plan, Bools]] = {}

    def plan(self, question: Question, evidence: Evidence, max_memory: float, uses: float = 1.0) -> tuple[Plan, Bools]:
        """The plan, and its active factors. Raises `TooLarge` if it needs over `max_memory` bytes."""
        cardinalities = self.graph.scopes.cardinalities
        roles, wanted = np.full(len(cardinalities), SUM), np.full(len(cardinalities), question.summed is None)
        wanted[
            [*(question.summed or ()), *question.maximised, *question.kept, *evidence.observed, *evidence.likelihoods]
        ] = True
        if question.maximised:
            roles[list(question.maximised)] = MAX
        roles[(evidence.fixed(len(cardinalities)) >= 0) | (cardinalities == 1)] = ABSENT
        kept = [v for v in question.kept if roles[v] != ABSENT]
        roles[kept] = KEEP
        key = roles.tobytes(), wanted.tobytes(), uses > 1, *map(tuple, (kept, evidence.forced, evidence.likelihoods))
        if (found := self._plans.get(key)) is None:
            active, present = self.relevant_factors(wanted, list(evidence.forced))
            roles[~present] = ABSENT
            active = np.append(active, np.ones(len(evidence.likelihoods), bool))
            try:
                plan = make_plan(
                    evidence.added_to(self.graph).scopes, active, roles, np.array(kept, np.int64), max_memory, uses
                )
            except TooLarge as error:
                raise TooLarge(f"{error}. {_ADVICE}") from None
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            found = self._plans[key] = plan, active
        check_memory(found[0].memory, "the exact answer", max_memory, _ADVICE)
        return found

    def run(self, question: Question, evidence: Evidence, max_memory: float) -> Propagation:
        plan, active = self.plan(question, evidence, max_memory)
        return Propagation(
            evidence.added_to(self.graph),
            plan,
            active,
            np.maximum(evidence.fixed(len(self.graph.scopes.cardinalities)), 0),
        )
