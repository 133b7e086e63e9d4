"""A policy that the user gives, as a *rule* for each decision: the probability of each option given what it knows."""

from collections.abc import Mapping

from sepset.core import names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.objects import plain_value
from sepset.models.bayesnet.cpt import CPT
from sepset.models.factored.evidence import Evidence
from sepset.models.influence.nodes import Decision
from sepset.models.influence.outcomes import certain_rule
from sepset.models.influence.policy import Policy
from sepset.models.influence.structure import Structure


def rules_of(diagram: Structure, policy: Mapping[Name, object], evidence: Evidence) -> dict[Name, CPT]:
    """The checked rule of every decision. One that the evidence fixes needs none, and follows none."""
    if not isinstance(policy, Mapping):
        raise InputError(f"a policy is a dict from each decision to an option or a rule, not a {type(policy).__name__}")
    positions = [diagram.decision_position(name) for name in policy]
    names.check_names(diagram.names_at(positions), len(positions), "decision in the policy")
    given = dict(zip(positions, policy.values(), strict=True))
    rules = {}
    lacking = []
    for variable in diagram.decision_positions:
        decision = diagram.decisions[diagram.variables.names[variable]]
        if variable in evidence.forced or len(decision.options) == 1:
            rules[decision.name] = certain_rule(decision.name, decision.options, evidence.forced.get(variable, 0))
        elif variable in given:
            rules[decision.name] = _checked(diagram, decision, _as_rule(diagram, decision, given[variable]))
        else:
            lacking.append(decision.name)
    if lacking:
        raise InputError(f"the policy has nothing for {names.listed(lacking)}; give each an option or a rule")
    return rules


def _as_rule(diagram: Structure, decision: Decision, given: object) -> CPT:
    if isinstance(given, Policy):
        return given.to_cpt()
    if isinstance(given, CPT):
        return given
    if isinstance(plain_value(given), str | int):
        option = diagram.variables.state(diagram.position(decision.name), given)
        return certain_rule(decision.name, decision.options, option)
    parent_states = [diagram.variables[parent] for parent in decision.parents]
    return CPT(decision.name, decision.options, given, decision.parents, parent_states=parent_states)  # type: ignore[arg-type]


def _checked(diagram: Structure, decision: Decision, rule: CPT) -> CPT:
    """The rule, if it is for this decision and depends only on what is known by then."""
    if rule.name != decision.name or set(rule.states) != set(decision.options):
        raise InputError(
            f"the rule for {decision.name!r} must have that name, and the states {names.listed(decision.options)}"
        )
    known = set(decision.parents)
    if not known.issuperset(rule.parents):
        known.update(diagram.known_at(decision.name))
    for parent in rule.parents:
        if parent not in known:
            raise InputError(f"the rule for {decision.name!r} depends on {parent!r}, which is not known by then")
    rule = rule.aligned(tuple(tuple(diagram.variables[parent]) for parent in rule.parents))
    if rule.states == decision.options:
        return rule
    table = rule.table[..., list(map(rule.states.index, decision.options))]
    return CPT(rule.name, decision.options, table, rule.parents, parent_states=rule.parent_states)
