"""The working of a random field: its cliques, its potentials, its separations and its partition function."""

from functools import partial

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import TooLarge
from sepset.core.names import Name, counted
from sepset.models.factored.evidence import ByVariable
from sepset.models.mrf.model import MRF
from sepset.views.document import Heading, Log, ends, rows_table
from sepset.views.explain import arithmetic, exact
from sepset.views.explain.elimination import eliminate
from sepset.views.explain.messages import MAX_WORKING_MEMORY, joint_with_evidence
from sepset.views.explain.parts import CELLS, Blocks, factor_table, formula, logs, terms
from sepset.views.explain.paths import separation

_MAX_POTENTIALS = 8
_MAX_VARIABLES_FOR_CLIQUES = 2000
_MAX_ASSIGNMENTS = CELLS // 2  # that are listed one by one: as many as the table of a factor shows


def explain(
    field: MRF,
    evidence: ByVariable | None,
    variable: Name | None = None,
    between: object = None,
    given: object = None,
    fractions: bool = False,
) -> Blocks:
    """Work out Z given the evidence, and the marginal of `variable`; by default, of the first that is not observed.

    `between` and `given` choose the paths that are shown. By default, what is observed is given.
    """
    known = field.resolve_evidence(evidence, None, None)
    yield from _structure(field, fractions)
    yield from separation(field, between, list(field.names_at(known.observed)) if given is None else given)

    findings = known.describe(field.variables)
    yield Heading(f"Z, given {findings}" if findings else "Z")
    try:
        log_z = float(field.log_partition(evidence, max_memory=MAX_WORKING_MEMORY))
    except TooLarge:
        yield "The exact sum is too large to work through; `sepset query --log-z --method` has approximations."
        return
    fixed = known.fixed(len(field.variables))
    unobserved = np.flatnonzero(fixed < 0)
    log_assignment_count = np.log(field.variables.cardinalities[unobserved]).sum()
    are_few = 0 < log_assignment_count < np.log(_MAX_ASSIGNMENTS + 0.5)
    if len(field.factors) and are_few and not known.events:
        yield from _enumeration(field, fixed, unobserved, fractions)
    else:
        yield from eliminate(field, known, [], partial(_potential_name, field), "Z", fractions)
    total = joint_with_evidence(field, known, [], fractions).item() if fractions else Log(log_z)
    yield formula("Z = #,  log Z = #", total, log_z)

    if variable is not None:
        yield from _marginal(field, field.variables.position(variable), evidence, fractions)
    elif len(unobserved):
        yield from _marginal(field, int(unobserved[0]), evidence, fractions)


def _potential_name(field: MRF, factor: int) -> str:
    scope = field.names_at(field.factor_graph.scopes.of(factor))
    return f"φ{factor + 1}({', '.join(map(str, scope))})"


def _structure(field: MRF, fractions: bool) -> Blocks:
    """Show the definition, the maximal cliques and the potentials."""
    graph = field.factor_graph
    variable_count = len(field.variables)
    factor_count = len(field.factors)
    size = f"{counted(variable_count, 'variable')} and {counted(factor_count, 'potential')}"
    yield Heading(f"A Markov random field with {size}")
    yield formula("P(x) = Π_c φ_c(x_c) / Z,  Z = Σ_x Π_c φ_c(x_c)")
    if variable_count <= _MAX_VARIABLES_FOR_CLIQUES:
        cliques = [", ".join(map(str, clique)) for clique in field.maximal_cliques()]
        yield rows_table("Maximal cliques: each potential lies within one", [""], [cliques])
    else:
        yield f"The maximal cliques are left out above {_MAX_VARIABLES_FOR_CLIQUES:,} variables."
    for factor in ends(factor_count, _MAX_POTENTIALS):
        if factor is None:
            yield f"{factor_count - _MAX_POTENTIALS:,} potentials are left out."
        else:
            table = _potentials(graph.log_table(factor), fractions)
            yield factor_table(_potential_name(field, factor), field, graph.scopes.of(factor), table)


def _enumeration(field: MRF, fixed: Ints, unobserved: Ints, fractions: bool) -> Blocks:
    """Show the product of the potentials for every assignment of the `unobserved` variables, the first in full."""
    graph = field.factor_graph
    shape = field.variables.cardinalities[unobserved]
    assignments = np.tile(fixed, (shape.prod(), 1))
    assignments[:, unobserved] = np.indices(shape.tolist()).reshape(len(unobserved), -1).T

    potentials = _potentials(graph.tables.logs[graph.places(assignments)] + graph.tables.shifts, fractions)
    products = np.array([arithmetic.product(row) for row in potentials])
    notation, values = terms([logs(potential) for potential in potentials[0]], " × ")
    first_states = ", ".join(map(str, field.variables.state_array(assignments[0]).reshape(-1)))
    yield formula(f"Π_c φ_c(#) = {notation} = #", first_states, *values, *logs(products[0]))
    yield factor_table("The product for each assignment", field, unobserved.tolist(), products)


def _potentials(log_values: Floats, fractions: bool) -> Array:
    return exact.from_logs(log_values, "the potentials") if fractions else log_values


def _marginal(field: MRF, variable: int, evidence: ByVariable | None, fractions: bool) -> Blocks:
    name = field.variables.names[variable]
    field.marginals([name], evidence)  # It names the findings that conflict.
    known = field.resolve_evidence(evidence, None, None)
    try:
        shares = joint_with_evidence(field, known, [variable], fractions)
    except TooLarge:
        yield "The marginal is too large to work through; `sepset query` gives it."
        return
    total = arithmetic.total(shares)
    marginal = arithmetic.over(shares, total)
    states = list(map(str, field.variables[name]))
    yield Heading(f"The marginal of variable {name}")
    yield "A state's share of Z is the sum of the products that agree with it."
    event = f"{name}={states[0]} | evidence" if known else f"{name}={states[0]}"
    yield formula("P(#) = # / # = #", event, *logs(shares[0], total, marginal[0]))
    yield rows_table("", [name, "share of Z", "probability"], [states, logs(*shares), logs(*marginal)])
