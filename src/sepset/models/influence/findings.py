"""Which evidence has a meaning in an influence diagram.

Every finding is known to every decision that is still open. A decision that is given a state is *fixed*: it was taken
or is forced, and says nothing of what it observed. A finding that an open decision could influence has no meaning, for
the policy would then be chosen to make the finding informative, and not to do well. Nor has one that
follows from a fixed decision while an earlier decision is open: it could be seen only after both were taken.
"""

from sepset.core import names
from sepset.core.errors import InputError
from sepset.models.factored.evidence import NO_EVIDENCE, ByVariable, Evidence
from sepset.models.influence.structure import Structure


def parse(
    diagram: Structure, evidence: ByVariable | None, likelihoods: ByVariable | None, do: ByVariable | None
) -> Evidence:
    """A user's findings, by position. The fixed decisions are among the `forced`, however they were given."""
    if evidence is None and likelihoods is None and do is None:
        return NO_EVIDENCE
    try:
        parsed = Evidence.parse(diagram.variables, evidence, likelihoods, do)
    except InputError:
        for given in (evidence, likelihoods, do):
            if given is not None and hasattr(given, "items"):
                for name, _ in given.items():
                    diagram.position(name)  # It has the better message for a utility.
        raise
    decisions = set(diagram.decision_positions)
    if weighed := decisions.intersection(parsed.likelihoods):
        name = diagram.variables.names[min(weighed)]
        raise InputError(f"{name!r} is a decision, so it takes one option, and no set or likelihood")
    observed = {variable: state for variable, state in parsed.observed.items() if variable not in decisions}
    fixed = {variable: state for variable, state in parsed.observed.items() if variable in decisions}
    return parsed._replace(observed=observed, forced=fixed | parsed.forced)


def refuse_hindsight(diagram: Structure, evidence: Evidence) -> None:
    """Refuse a finding that can be seen only after a decision that is still open."""
    states = diagram.variables.states
    constants = {variable for variable in range(len(states)) if len(states[variable]) == 1}
    decisions = [decision for decision in diagram.decision_positions if decision not in constants]
    still_open = [decision for decision in decisions if decision not in evidence.forced]
    if not still_open:
        return
    to_come = set(decisions[decisions.index(still_open[0]) :])
    cut = constants.union(decisions, evidence.forced)
    if to_come.isdisjoint(diagram.dag.ancestors(evidence.informed, cut)):
        return
    for variable in evidence.informed:
        causes = to_come & diagram.dag.ancestors([variable], cut)
        if causes:
            latest = max(causes, key=diagram.timeline.__getitem__)
            needed = [decision for decision in still_open if diagram.timeline[decision] <= diagram.timeline[latest]]
            finding, cause = diagram.names_at([variable, latest])
            raise InputError(
                f"{finding!r} follows from {cause!r}, so it is known only once that and all earlier decisions are "
                f"taken; add to the evidence what was chosen for {names.listed(diagram.names_at(needed))}"
            )
