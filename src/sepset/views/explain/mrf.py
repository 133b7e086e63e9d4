"""A field's cliques, potentials and partition function."""

from typing import Any

import numpy as np

from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import TooLarge
from sepset.core.names import Name, counted
from sepset.models.mrf.model import MRF
from sepset.views.document import Heading, Log, ends, matrix_table, rows_table
from sepset.views.explain.elimination import eliminate
from sepset.views.explain.parts import CELLS, Blocks, factor_table, formula, logs, terms
from sepset.views.explain.paths import separation

_FACTORS = 8
_CLIQUES = 2000  # variables


def explain(field: MRF, evidence: Any, variable: Name | None = None, between: Any = None, given: Any = None) -> Blocks:
    known, graph, size = field.resolve_evidence(evidence, None, None), field.factor_graph, len(field.variables)
    count = len(graph.scopes.offsets)

    def spelt(factor: int) -> str:
        return f"φ{factor + 1}({', '.join(map(str, field.names_at(graph.scopes.of(factor))))})"

    yield Heading(f"A Markov random field with {counted(size, 'variable')} and {counted(count, 'potential')}")
    yield formula("P(x) = Π_c φ_c(x_c) / Z,  Z = Σ_x Π_c φ_c(x_c)")
    if size <= _CLIQUES:
        yield rows_table(
            "Maximal cliques: each potential lies within one",
            [""],
            [[", ".join(map(str, each)) for each in field.maximal_cliques()]],
        )
    else:
        yield f"The maximal cliques are left out above {_CLIQUES:,} variables."
    for f in ends(count, _FACTORS):
        yield (
            f"{count - _FACTORS:,} potentials are left out."
            if f is None
            else factor_table(spelt(f), field, graph.scopes.of(f), graph.log_table(f))
        )
    yield from separation(field, between, field.names_at(known.observed) if given is None else given)
    findings, fixed = known.describe(field.variables), known.fixed(size)
    yield Heading(f"Z, given {findings}" if findings else "Z")
    try:
        log_z = float(field.log_partition(evidence, max_memory=MAX_MEMORY / 4))
    except TooLarge:
        yield "The exact sum is too large to work through; `sepset query --log-z --method` has approximations."
        return
    free = np.flatnonzero(fixed < 0)
    if count and 0 < np.log(field.variables.cardinalities[free]).sum() < np.log(CELLS / 2 + 0.5):
        every = np.tile(fixed, (field.variables.cardinalities[free].prod(), 1))
        every[:, free] = np.indices(field.variables.cardinalities[free].tolist()).reshape(len(free), -1).T
        notation, values = terms(
            [logs(each) for each in graph.tables.logs[graph.places(every[:1])[0]] + graph.tables.shifts], " × "
        )
        yield formula(
            f"Π_c φ_c(#) = {notation} = #",
            ", ".join(str(own[x]) for own, x in zip(field.variables.states, every[0], strict=True)),
            *values,
            Log(graph.log_scores(every[:1])[0]),
        )
        yield factor_table("The product for each assignment", field, free.tolist(), graph.log_scores(every))
    else:
        yield from eliminate(field, known, [], spelt, "Z")
    yield formula("Z = #,  log Z = #", Log(log_z), log_z)
    if variable is not None or len(free):
        name = field.variables.names[free[0] if variable is None else field.variables.position(variable)]
        yield matrix_table(
            "Its share of Z is each state's probability",
            [name],
            field.variables[name],
            field.marginals([name], evidence).vector(name)[None],
        )
