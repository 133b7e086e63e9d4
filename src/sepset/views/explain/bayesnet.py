"""A network worked through: its factorisation, its paths, one query by elimination, and which findings mattered."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name, counted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.evidence import Evidence
from sepset.views.document import Heading, Log, matrix_table, rows_table
from sepset.views.explain.elimination import eliminate
from sepset.views.explain.parts import Blocks, formula, terms
from sepset.views.explain.paths import separation

_MOST_TERMS_IN_FULL = 40  # of the factorisation
_TERMS_OF_A_LONGER_ONE = 20
_LARGEST_IN_DIGITS = 1e9  # A larger number is printed from its logarithm, as it may be past the range of a double.
_MOST_FINDINGS = 60  # that are each left out in turn, at the cost of a query


def explain(
    net: BayesNet,
    evidence: Mapping[Name, Name | float] | None,
    variable: Name | None = None,
    between: Sequence[Name | Sequence[Name]] | None = None,
    given: Name | Iterable[Name] | None = None,
) -> Blocks:
    """Explain the posterior of `variable`, and the paths `between` two variables or sets.

    The paths are blocked or opened by `given`, which by default are the variables of the evidence.
    """
    known = net.resolve_evidence(evidence, None, None)
    yield from _factorisation(net)
    if given is None:
        given = net.names_at(known.observed)
    yield from separation(net, between, given)

    unobserved = [v for v in net.dag.order if v not in known.observed]
    if variable is not None:
        asked = net.variables.position(variable)
    elif unobserved:
        # With evidence, a cause is the more telling. With none, the last effect has the most to sum out.
        asked = unobserved[0] if known else unobserved[-1]
    else:
        yield f"Every variable is observed, with probability {Log(net.log_evidence(evidence))}."
        return
    yield from _query(net, asked, evidence, known)


def _factorisation(net: BayesNet) -> Blocks:
    """The product of tables, and how few parameters it has beside the full joint table."""
    cpts = [net.cpts[name] for name in net.names_at(net.dag.order)]
    factors = [cpt.term for cpt in cpts]
    yield Heading(f"A Bayesian network with {counted(len(cpts), 'variable')}")
    yield formula("P(x) = Π_v P(x_v | parents(v))")
    if len(cpts) <= _MOST_TERMS_IN_FULL:
        yield net.factorization()
    else:
        yield f"{' '.join(factors[:_TERMS_OF_A_LONGER_ONE])} and {len(cpts) - _TERMS_OF_A_LONGER_ONE:,} more."

    yield "Each row of a table sums to 1, so it has one free parameter fewer than the variable has states."
    rows = [cpt.table.size // len(cpt.states) for cpt in cpts]
    free_in_a_row = [len(cpt.states) - 1 for cpt in cpts]
    free = [cpt.free_parameters for cpt in cpts]
    yield rows_table("", ["table", "rows", "free in each", "free parameters"], [factors, rows, free_in_a_row, free])

    yield f"In all there are {counted(net.free_parameters, 'free parameter')}. The full joint table would have:"
    notation, cardinalities = terms([[len(cpt.states)] for cpt in cpts], " × ")
    joint = net.joint_parameters
    yield formula(f"{notation} - 1 = #", *cardinalities, joint if joint < _LARGEST_IN_DIGITS else Log(math.log(joint)))


def _query(net: BayesNet, asked: int, evidence: Mapping[Name, Name | float] | None, known: Evidence) -> Blocks:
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

    yield Heading(f"{wanted}, by elimination")
    factors = [cpt.term for cpt in net.cpts.values()]
    yield from eliminate(net, known, [asked], factors.__getitem__, eliminated_to)
    if known:
        yield f"Its sum is P(evidence) = {Log(answer.log_evidence or 0)}. Dividing by that gives the posterior."
    yield matrix_table("", [name], net.variables[name], posterior[None])
    yield from _influence_of_findings(net, known, name, posterior)


def _influence_of_findings(net: BayesNet, known: Evidence, name: Name, posterior: Floats) -> Blocks:
    """The posterior without each finding, ranked by its total variation distance from the full one."""
    variables = net.variables
    findings = {variables.names[v]: variables.states[v][state] for v, state in known.observed.items()}
    others = [observed for observed in findings if observed != name]
    tried = others[:_MOST_FINDINGS]
    if not tried:
        return
    yield Heading("Which findings moved it most")
    yield (
        "Each row is the posterior with one finding left out. Its distance from the full one is half the summed "
        "differences."
    )
    if len(tried) < len(others):
        yield f"Only the first {_MOST_FINDINGS} findings are tried."

    labels = []
    posteriors = []
    for left_out in tried:
        rest = {observed: state for observed, state in findings.items() if observed != left_out}
        labels.append(f"without {left_out}={findings[left_out]}")
        posteriors.append(net.marginals([name], rest).vector(name))
    labels.append("with no evidence")
    posteriors.append(net.marginals([name]).vector(name))

    distances = np.abs(np.array(posteriors) - posterior).sum(axis=1).round(14) / 2  # Rounding error prints as 0.
    furthest_first = np.argsort(-distances[:-1], kind="stable").tolist()
    order = [*furthest_first, len(tried)]
    cells = np.column_stack([np.array(posteriors), distances])
    yield matrix_table("", [labels[row] for row in order], [*variables[name], "distance"], cells[order])
