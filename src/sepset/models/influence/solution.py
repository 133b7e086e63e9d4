"""The best policy of an influence diagram, with all that follows from it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import names
from sepset.core.errors import ImpossibleEvidence, InputError, TooLarge
from sepset.core.frames import make_frame
from sepset.core.immutable import FrozenDict
from sepset.core.names import Name
from sepset.engines.decisions.expectation import UTILITY, WEIGHT
from sepset.engines.decisions.induction import Results, TooManySituations, induce
from sepset.models.bayesnet.cpt import CPT
from sepset.models.factored.evidence import Evidence
from sepset.models.influence.outcomes import Outcomes
from sepset.models.influence.policy import Policy
from sepset.models.unknown_key import UnknownKey

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.influence.model import InfluenceDiagram

_COLUMNS = ("decision", "situation", "option", "value", "best", "probability", "status")
_MOST_FINDINGS_TRIED = 100  # in the search for those that conflict


class Solution(Outcomes):
    """The policy with the highest expected utility, given the evidence. `policy["Drill"]` is one decision's table."""

    _results: Results

    def __init__(self, diagram: "InfluenceDiagram", evidence: Evidence, max_memory: float) -> None:
        layout = diagram.layout_for(evidence)
        try:
            results = induce(layout.arrays, layout.query(evidence), max_memory, layout.sweep)
        except TooManySituations as error:
            observations = diagram.names_at(sorted(error.observations, key=diagram.timeline.__getitem__))
            raise TooLarge(
                f"{error}: the best choice at {diagram.variables.names[error.decision]!r} depends on all of "
                f"{names.listed(observations)}. Let it know less, or raise max_memory"
            ) from None
        except TooLarge as error:
            raise TooLarge(f"{error}. Raise max_memory") from None
        if not results.cells.item(-1, WEIGHT):
            findings = _conflict(diagram, evidence, max_memory).describe(diagram.variables)
            raise ImpossibleEvidence(f"the evidence has probability zero: the diagram rules out {findings}")

        fields = self.__dict__  # Setting them through `Immutable` would take longer than a small diagram's solve.
        fields["diagram"] = diagram
        fields["evidence"] = evidence
        fields["max_memory"] = max_memory
        fields["expected_utility"] = results.cells.item(-1, UTILITY)
        fields["_start"] = results.cells
        fields["_results"] = results

    @cached_property
    def policy(self) -> Mapping[Name, Policy]:
        """The table of each decision, earliest first."""
        return Policies(self, self._results)

    @cached_property
    def rules(self) -> Mapping[Name, CPT]:  # type: ignore[override]
        """For each decision, the table that gives its first best option probability 1."""
        return FrozenDict((name, policy.to_cpt()) for name, policy in self.policy.items())

    def _network_for_changes(self) -> "BayesNet":
        """A change may lead to a situation that cannot arise at present, so each of those gets a sound choice too."""
        from sepset.models.bayesnet.model import BayesNet
        from sepset.models.influence.surprises import rule_with_fallback, with_small_errors

        has_zeros = any(cpt.noisy is not None or not cpt.table.all() for cpt in self.diagram.cpts.values())
        if not has_zeros or all(policy.is_possible.all() for policy in self.policy.values()):
            return self.to_bayesnet()
        erring = type(self.diagram)(with_small_errors(self.diagram.nodes.values()))
        fallbacks = Solution(erring, self.evidence, self.max_memory).policy
        rules = {name: rule_with_fallback(policy, fallbacks[name]) for name, policy in self.policy.items()}
        return BayesNet([rules.get(name, node) for name, node in self.to_bayesnet().nodes.items()])

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each option in each situation that can arise, at each decision.

        The columns are `decision`, `situation`, `option`, `value`, `best`, `probability` and `status`.
        """
        columns: dict[str, list[object]] = {title: [] for title in _COLUMNS}
        for name, policy in self.policy.items():
            conditions = [
                [f"{parent}={state}" for state in states]
                for parent, states in zip(policy.parents, policy.parent_states, strict=True)
            ]
            texts = np.array(list(map(", ".join, product(*conditions))), object)
            has_value = ~np.ma.getmaskarray(policy.values)
            situations, options = np.nonzero(has_value.reshape(len(policy), -1))
            columns["decision"] += [str(name)] * len(options)
            columns["situation"] += texts[situations].tolist()
            columns["option"] += np.array(list(map(str, policy.options)), object)[options].tolist()
            columns["value"] += policy.values[has_value].tolist()
            columns["best"] += policy.is_best[has_value].tolist()
            columns["probability"] += policy.probabilities.reshape(-1)[situations].tolist()
            columns["status"] += policy.statuses.reshape(-1)[situations].tolist()
        return make_frame(columns, kind)


def _conflict(diagram: "InfluenceDiagram", evidence: Evidence, max_memory: float) -> Evidence:
    """Impossible evidence, less each finding that it is still impossible without."""
    if len(evidence.informed) > _MOST_FINDINGS_TRIED:
        return evidence
    for variable in evidence.informed:
        fewer = evidence.without(variable)
        layout = diagram.layout_for(fewer)
        with suppress(TooLarge):
            if not induce(layout.chance_part(), layout.query(fewer), max_memory, layout.sweep).cells[-1, WEIGHT]:
                evidence = fewer
    return evidence


class Policies(Mapping[Name, Policy]):
    """Each decision's `Policy`, which is arranged when it is first asked for."""

    def __init__(self, solution: Solution, results: Results) -> None:
        self._solution = solution
        self._results = results
        self._ranks = {name: rank for rank, name in enumerate(solution.diagram.decision_order)}
        self._made: dict[Name, Policy] = {}

    def __getitem__(self, name: Name) -> Policy:
        if name not in self._ranks:
            diagram = self._solution.diagram
            try:
                name = diagram.variables.names[diagram.decision_position(name)]
            except InputError as error:
                raise UnknownKey(str(error)) from None
        if name not in self._made:
            self._made[name] = Policy(self._solution, self._results, self._ranks[name])
        return self._made[name]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._ranks)

    def __len__(self) -> int:
        return len(self._ranks)

    def __repr__(self) -> str:
        return repr(dict(self))
