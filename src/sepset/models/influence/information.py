"""The value of information in an influence diagram: what it is worth to know a chance variable before a decision.

    value(X) = the maximum expected utility with an arc from X to the decision, less that without the arc

This is the expected value of perfect information on X. An imperfect test is a child of X, and has a value of its own.
It costs one solve for each candidate.

Howard, R. A. (1966). Information value theory. IEEE Transactions on Systems Science and Cybernetics 2(1), 22-26.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import make_frame
from sepset.core.immutable import FrozenDict
from sepset.core.names import Name
from sepset.models.factored.information.candidates import checked_candidates, for_ranking
from sepset.models.influence.nodes import Decision
from sepset.models.influence.solution import Solution
from sepset.models.shown import Plotted

_ROUNDING = 2.0**-46  # of a difference of two expected utilities, as a share of the total utility's usual size


@dataclass(frozen=True, eq=False, repr=False)
class ObservationValues(Plotted, Mapping[Name, float]):
    """What observing each chance variable before a decision is worth, in the utilities' unit, with the best first.

    It is a mapping from a candidate's name to that value, which is the most that one should pay. With `costs`, the best
    is the one whose value is farthest above its cost.
    """

    kind = "influence"
    exact = True

    decision: Name
    baseline: Solution  # with no more observed
    worth: Mapping[Name, float]
    costs: Mapping[Name, float] | None
    left_out: Mapping[Name, str]  # the reason, for each chance variable that cannot be observed then, or already is

    def __repr__(self) -> str:
        return str(self)

    def __getitem__(self, candidate: Name) -> float:
        return self.worth[self._own_name(candidate)]

    def __contains__(self, candidate: object) -> bool:
        variables = self.baseline.diagram.variables
        number = variables.find(candidate)
        return number is not None and variables.names[number] in self.worth

    def __iter__(self) -> Iterator[Name]:
        return iter(self.worth)

    def __len__(self) -> int:
        return len(self.worth)

    def _own_name(self, candidate: Name) -> Name:
        diagram = self.baseline.diagram
        name = diagram.variables.names[diagram.position(candidate)]
        if name not in self.worth:
            raise InputError(f"{name!r} is not ranked: {self.left_out.get(name, 'it was not among the candidates')}")
        return name

    @property
    def expected_utility(self) -> float:
        """That of the best policy with no more observed."""
        return self.baseline.expected_utility

    @cached_property
    def net_values(self) -> Mapping[Name, float]:
        """Each candidate's value, less its cost."""
        costs = self.costs or {}
        return FrozenDict((name, value - costs.get(name, 0.0)) for name, value in self.worth.items())

    @property
    def best(self) -> Name | None:
        """What to observe; None if nothing is worth more than it costs."""
        return next((name for name, value in self.net_values.items() if value > 0), None)

    def solution(self, observed: Name | Iterable[Name]) -> Solution:
        """The best policy if one candidate, or several, are observed before the decision. No cost is taken off."""
        own_names = [self._own_name(name) for name in names.one_or_many(observed)]
        return _informed(self.baseline, self.decision, own_names)

    def together(self, observed: Iterable[Name] | None = None) -> float:
        """The value of observing several candidates; by default, all. It may be more or less than their sum."""
        return _gain(self.baseline, self.solution(list(self) if observed is None else observed))

    def to_frame(self, kind: str = "polars") -> Any:
        """Return a "polars", "pandas" or "pyarrow" frame, with a row for each candidate, best first."""
        values = np.array(list(self.worth.values()), float)
        columns: dict[str, Array] = {"variable": np.array(list(self.worth), object), "value": values}
        columns["expected_utility"] = self.expected_utility + values
        if self.costs is not None:
            columns["cost"] = np.array(list(self.costs.values()), float)
            columns["net_value"] = np.array(list(self.net_values.values()), float)
        return make_frame(columns, kind)


def rank(baseline: Solution, decision: Name | None, candidates: object, costs: object) -> ObservationValues:
    """`InfluenceDiagram.value_of_information`, given the solution under the same findings."""
    diagram = baseline.diagram
    variables = diagram.variables
    chosen = _checked_decision(baseline, decision)
    named, prices = checked_candidates(variables, candidates, costs)
    for name in diagram.names_at(named or ()):
        if name in diagram.decisions:
            raise InputError(f"{name!r} is a decision; a candidate for observing is a chance node")
    if named is None:
        named = [variable for variable, name in enumerate(variables.names) if name not in diagram.decisions]

    reasons = _reasons_to_leave_out(baseline, chosen)
    bearing = _bearing_on_utility(baseline, chosen)
    worth = dict.fromkeys(sorted(set(named).difference(reasons)), 0.0)
    for variable in bearing.intersection(worth):
        worth[variable] = _gain(baseline, _informed(baseline, chosen, [variables.names[variable]]))

    def net_loss(variable: int) -> float:
        cost = 0.0 if prices is None else prices[variable]
        return cost - for_ranking(worth[variable])

    ranked = sorted(worth, key=net_loss)
    return ObservationValues(
        decision=chosen,
        baseline=baseline,
        worth=FrozenDict((variables.names[variable], worth[variable]) for variable in ranked),
        costs=None if prices is None else FrozenDict((variables.names[v], prices[v]) for v in ranked),
        left_out=FrozenDict((variables.names[v], reasons[v]) for v in named if v in reasons),
    )


def _checked_decision(baseline: Solution, decision: Name | None) -> Name:
    """The name of a decision that is still open; by default, the first."""
    diagram = baseline.diagram
    still_open = [variable for variable in diagram.decision_positions if variable not in baseline.evidence.forced]
    if decision is None:
        if not still_open:
            raise InputError("no decision is still open, so no observation could change anything")
        return diagram.variables.names[still_open[0]]
    if hasattr(decision, "items"):
        raise InputError("the first argument is the decision; findings are passed as evidence={...}")
    if diagram.variables.find(decision) not in diagram.decision_positions and decision in diagram.variables:
        raise InputError(
            f"{decision!r} is a chance node. In a diagram, information has its value for a decision: name one of "
            f"{names.listed(list(diagram.decisions))} or none, and give what could be observed as the candidates"
        )
    variable = diagram.decision_position(decision)
    if variable not in still_open:
        raise InputError(f"{decision!r} is fixed by the findings, so no observation could change it")
    return diagram.variables.names[variable]


def _reasons_to_leave_out(baseline: Solution, decision: Name) -> dict[int, str]:
    """Why each of some variables cannot be newly observed before the decision."""
    diagram = baseline.diagram
    position = diagram.decision_position(decision)
    reasons = {}
    later = set(diagram.decision_positions[diagram.decision_positions.index(position) :])
    causes = {variable: variable for variable in later}  # the latest of those that each variable follows from
    ranks = {variable: rank for rank, variable in enumerate(diagram.decision_positions)}
    for variable in diagram.dag.order:
        inherited = [causes[parent] for parent in diagram.dag.parents[variable] if parent in causes]
        if inherited and variable not in later:
            causes[variable] = max(inherited, key=ranks.__getitem__)
            cause = diagram.variables.names[causes[variable]]
            which = "the decision" if causes[variable] == position else "the later decision"
            reasons[variable] = f"{which} {cause} influences it, so it cannot be known beforehand"
    for name in diagram.known_at(decision):
        reasons[diagram.position(name)] = f"it is already known when {decision} is decided"
    return reasons | dict.fromkeys(baseline.evidence.known, "it is already known")


def _bearing_on_utility(baseline: Solution, decision: Name) -> set[int]:
    """The variables that some path joins to a utility which the decision, or a later one, can influence."""
    diagram = baseline.diagram
    influenced = diagram.dag.descendants([diagram.decision_position(decision)])
    reached = {parent for parents in diagram.utility_parents if influenced.intersection(parents) for parent in parents}
    # An open path goes up from such a parent, or from something that is known, and then down.
    known = [*baseline.evidence.informed, *diagram.decision_positions]
    return diagram.dag.descendants(diagram.dag.ancestors([*reached, *known])) if reached else set()


def _informed(baseline: Solution, decision: Name, observed: Sequence[Name]) -> Solution:
    """The solution with an arc from each of `observed` to the decision."""
    diagram = baseline.diagram
    node = diagram.decisions[decision]
    parents: Collection[Name] = dict.fromkeys([*node.parents, *observed])
    nodes = {**diagram.nodes, decision: Decision(decision, node.options, list(parents), label=node.label)}
    informed = type(diagram)(nodes.values(), diagram.name, annotations=diagram.annotations)
    try:
        return Solution(informed, baseline.evidence, baseline.max_memory)
    except TooLarge as error:
        raise TooLarge(f"with {names.listed(observed)} known to {decision!r}, {error}") from None


def _gain(baseline: Solution, informed: Solution) -> float:
    """What the better informed policy gains. It is exactly 0 where the difference is only rounding."""
    gain = informed.expected_utility - baseline.expected_utility
    if gain <= 0:
        return 0.0
    bound = sum(float(np.abs(utility.table).max()) for utility in baseline.diagram.utilities.values())
    if gain > _ROUNDING * bound:
        return gain
    # The bound may be that of a huge penalty which no policy incurs, so it is the utilities as earned that decide.
    size = sum(map(abs, baseline.expected_utilities.values()))
    with suppress(TooLarge):  # The variance may take far more than the mean.
        size += baseline.sd
    return gain if gain > _ROUNDING * size else 0.0
