"""A network's factorisation, its paths, one query by elimination, and which findings mattered."""

import math
from typing import Any

import numpy as np

from sepset.core.names import Name, counted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.evidence import Evidence
from sepset.views.document import Heading, Log, matrix_table, rows_table
from sepset.views.explain.elimination import eliminate
from sepset.views.explain.parts import Blocks, formula, terms
from sepset.views.explain.paths import separation

_FINDINGS = 60


def explain(
    net: BayesNet, evidence: Any, variable: Name | None = None, between: Any = None, given: Any = None
) -> Blocks:
    known, cpts = net.resolve_evidence(evidence, None, None), [net.cpts[name] for name in net.names_at(net.dag.order)]
    yield Heading(f"A Bayesian network with {counted(len(cpts), 'variable')}")
    yield formula("P(x) = Π_v P(x_v | parents(v))")
    yield (
        net.factorization()
        if len(cpts) <= 40
        else f"{' '.join(cpt.term for cpt in cpts[:20])} and {len(cpts) - 20:,} more."
    )
    yield "Each row of a table sums to 1, so it has one free parameter fewer than the variable has states."
    columns = [
        [cpt.term for cpt in cpts],
        [cpt.table.size // len(cpt.states) for cpt in cpts],
        [len(cpt.states) - 1 for cpt in cpts],
    ]
    yield rows_table(
        "", ["table", "rows", "free in each", "free parameters"], [*columns, [cpt.free_parameters for cpt in cpts]]
    )
    notation, values = terms([[len(cpt.states)] for cpt in cpts], " × ")
    joint = net.joint_parameters if net.joint_parameters < 1e9 else Log(math.log(net.joint_parameters))
    yield f"In all there are {counted(net.free_parameters, 'free parameter')}. The full joint table would have:"
    yield formula(f"{notation} - 1 = #", *values, joint)
    yield from separation(net, between, net.names_at(known.observed) if given is None else given)
    free = [v for v in net.dag.order if v not in known.observed]
    if variable is None and not free:
        yield f"Every variable is observed, with probability {Log(net.log_evidence(evidence))}."
        return
    v = free[0 if known else -1] if variable is None else net.variables.position(variable)
    name, findings = net.variables.names[v], known.describe(net.variables)
    post, tables = net.marginals([name], evidence), list(net.cpts.values())
    yield Heading(f"P({name}{' | ' * bool(findings)}{findings}), by elimination")
    yield from eliminate(net, known, [v], lambda f: tables[f].term, f"P({name}{', evidence' * bool(findings)})")
    yield from [
        f"Its sum is P(evidence) = {Log(post.log_evidence or 0)}. Dividing by that gives the posterior."
    ] * bool(known)
    yield matrix_table("", [name], net.variables[name], post.vector(name)[None])
    yield from _influence(net, known, name, post.vector(name))


def _influence(net: BayesNet, known: Evidence, name: Name, law: Any) -> Blocks:
    findings = {net.variables.names[v]: net.variables.states[v][x] for v, x in known.observed.items()}
    tried = [each for each in findings if each != name][:_FINDINGS]
    if not tried:
        return
    yield Heading("Which findings moved it most")
    yield (
        "Each row is the posterior with one finding left out. Its distance from the full one is half the summed "
        "differences."
    )
    yield from [f"Only the first {_FINDINGS} findings are tried."] * (len(findings) > _FINDINGS + 1)
    subsets = [{key: state for key, state in findings.items() if key != each} for each in tried]
    laws = np.array([net.marginals([name], each).vector(name) for each in [*subsets, {}]])
    distances = np.abs(laws - law).sum(axis=1).round(14) / 2
    order = [*np.argsort(-distances[:-1], kind="stable").tolist(), len(tried)]
    rows = [f"without {tried[n]}={findings[tried[n]]}" if n < len(tried) else "with no evidence" for n in order]
    yield matrix_table("", rows, [*net.variables[name], "distance"], np.column_stack([laws, distances])[order])
