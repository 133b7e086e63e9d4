"""A network worked through: its factorisation, its paths, one query by elimination, and which findings mattered."""

import math
from collections.abc import Iterable, Mapping, Sequence

from sepset.core.arrays import log_of
from sepset.core.names import Name, counted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.evidence import ByVariable, Evidence
from sepset.views.bayesnet.noisy import short_term
from sepset.views.document import Heading, Log, cell_text, matrix_table, rows_table
from sepset.views.explain import arithmetic, exact, mixed, noisy
from sepset.views.explain.bayes_rule import bayes_rule
from sepset.views.explain.elimination import eliminate
from sepset.views.explain.influence import findings_by_name, influence_of_findings
from sepset.views.explain.messages import joint_with_evidence
from sepset.views.explain.nodes import given_tables
from sepset.views.explain.parts import Blocks, formula, logs, terms
from sepset.views.explain.paths import separation

_MOST_TERMS_IN_FULL = 40  # of the factorisation
_TERMS_OF_A_LONGER_ONE = 20
_LARGEST_IN_DIGITS = 1e15  # A larger number is printed from its logarithm, as it may be past the range of a double.


def explain(
    net: BayesNet,
    evidence: ByVariable | None,
    variable: Name | None = None,
    between: Sequence[Name | Sequence[Name]] | None = None,
    given: Name | Iterable[Name] | None = None,
    fractions: bool = False,
) -> Blocks:
    """Explain the posterior of `variable`, and the paths `between` two variables or sets.

    The paths are blocked or opened by `given`, which by default are the variables of the evidence.
    """
    known = net.resolve_evidence(evidence, None, None)
    if fractions and net.is_mixed:
        exact.refuse("the network has numeric variables")
    if fractions and noisy.is_wide(net):
        exact.refuse("its noisy nodes are too wide to be written out as tables")
    yield from mixed.factorisation(net) if net.is_mixed else _factorisation(net)
    if given is None:
        observed = net.names_at([*known.observed, *known.numbers])
        yield from separation(net, between, observed, narrowed=[*known.ranges, *known.events])
    else:
        yield from separation(net, between, given)

    unobserved = [v for v in net.dag.order if v not in known.observed and v not in known.numbers]
    if variable is not None:
        asked = net.variables.position(variable)
    elif unobserved:
        # A cause of the evidence is the most telling. Failing that, the last effect has the most to sum out.
        causes = net.dag.ancestors(list(known.informed))
        asked = next((v for v in unobserved if v in causes), unobserved[-1])
    else:
        measure = "density" if known.numbers else "probability"
        total = (
            joint_with_evidence(_as_tables(net), known, [], fractions).item()
            if fractions
            else Log(net.log_evidence(evidence))
        )
        yield f"Every variable is observed, with {measure} {cell_text(total)}."
        return
    if net.is_mixed:
        yield from mixed.query(net, asked, findings_by_name(net, evidence), known)
    else:
        yield from _query(net, asked, findings_by_name(net, evidence), known, fractions)


def _as_tables(net: BayesNet) -> BayesNet:
    return net.with_small_tables("the working", "ask `marginals`")


def _factorisation(net: BayesNet) -> Blocks:
    """The product of tables, and how few parameters it has beside the full joint table."""
    cpts = [net.cpts[name] for name in net.names_at(net.dag.order)]
    factors = [short_term(cpt) for cpt in cpts]
    yield Heading(f"A Bayesian network with {counted(len(cpts), 'variable')}")
    yield formula("P(x) = Π_v P(x_v | parents(v))")
    if len(cpts) <= _MOST_TERMS_IN_FULL:
        yield " ".join(factors)
    else:
        yield f"{' '.join(factors[:_TERMS_OF_A_LONGER_ONE])} and {len(cpts) - _TERMS_OF_A_LONGER_ONE:,} more."

    yield "Each row of a table sums to 1, so it has one free parameter fewer than the variable has states."
    free_in_a_row = [len(cpt.states) - 1 for cpt in cpts]
    free = [cpt.free_parameters for cpt in cpts]
    rows = [math.prod(cpt.shape[:-1]) if cpt.noisy is None else cpt.noisy.free_rows for cpt in cpts]
    if net.is_noisy:
        yield "A noisy node has a row for its leak, and one for each state but the first of each of its causes."
    yield rows_table("", ["table", "rows", "free in each", "free parameters"], [factors, rows, free_in_a_row, free])

    yield f"In all there are {counted(net.free_parameters, 'free parameter')}. The full joint table would have:"
    notation, cardinalities = terms([[len(cpt.states)] for cpt in cpts], " × ")
    joint = net.joint_parameters
    yield formula(f"{notation} - 1 = #", *cardinalities, joint if joint < _LARGEST_IN_DIGITS else Log(math.log(joint)))


def _query(net: BayesNet, asked: int, evidence: Mapping[Name, object], known: Evidence, fractions: bool) -> Blocks:
    """One posterior by variable elimination. `known` is the evidence, resolved."""
    name = net.variables.names[asked]
    answer = net.marginals([name], evidence)
    posterior = answer.vector(name)
    findings = known.describe(net.variables)
    if findings:
        wanted = f"P({name} | {findings})"
        eliminated_to = f"P({name}, evidence)"
    else:
        wanted = f"P({name})"
        eliminated_to = wanted

    bearing = net.dag.ancestors([asked, *known.informed])
    cpts = [net.cpts[other] for other in net.names_at([v for v in net.dag.order if v in bearing])]
    if noisy.is_wide(net):
        yield Heading(f"{wanted}, by Bayes' rule")
        yield from given_tables(net.variables, [cpt for cpt in cpts if cpt.noisy is None])
        yield from noisy.working(net, asked, known)
        yield from bayes_rule(net, name, evidence)
    else:
        tabulated = _as_tables(net)
        factors = [cpt.term for cpt in net.cpts.values()]
        yield Heading(f"{wanted}, by elimination")
        yield from noisy.rules(net, cpts, fractions)
        yield from given_tables(net.variables, [tabulated.cpts[cpt.name] for cpt in cpts], fractions)
        yield from eliminate(tabulated, known, [asked], factors.__getitem__, eliminated_to, fractions)
        joint = log_of(posterior) + (answer.log_evidence or 0)
        if fractions:
            joint = joint_with_evidence(tabulated, known, [asked], fractions)
            posterior = joint / joint.sum()
        if known:
            total = arithmetic.total(joint)
            yield f"Its sum is P(evidence) = {cell_text(*logs(total))}. Dividing by that gives the posterior."
            first = f"{name}={net.variables[name][0]} | evidence"
            yield formula("P(#) = # / # = #", first, *logs(joint[0], total), posterior[0])
    yield matrix_table("", [name], net.variables[name], posterior[None])
    yield from influence_of_findings(net, evidence, name)
