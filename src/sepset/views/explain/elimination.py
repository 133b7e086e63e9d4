"""Variable elimination, factor by factor, read off the junction tree that answers the query."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import TooLarge
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Question
from sepset.views.document import Log, ends
from sepset.views.explain.parts import Blocks, factor_table, formula, logs, terms

_BUCKETS = 9


def eliminate(model: Any, evidence: Evidence, kept: list[int], spelt: Callable[[int], str], result: str) -> Blocks:
    """`spelt(f)` names a factor, and `result` the table over `kept` that is left at the end."""
    try:
        plan, active = model.junction.plan(Question(kept=kept), evidence, MAX_MEMORY / 4)
    except TooLarge:
        yield "The tables are too large to work through."
        return
    run, tree, graph = model._run(Question(kept=kept), evidence, MAX_MEMORY), plan.tree, model.factor_graph
    variables, factors, fixed = model.variables, len(active), np.maximum(evidence.fixed(len(model.variables)), 0)
    scopes = [each.tolist() for each in np.split(tree.axes, tree.first_axis[1:-1])]
    operands = [each.tolist() for each in np.split(tree.operands, tree.first_operand[1:-1])]
    messages = run.log_messages()

    def name(operand: int) -> str:
        return (
            spelt(operand)
            if operand < factors
            else f"τ{operand - factors + 1}({', '.join(map(str, model.names_at(scopes[operand - factors])))})"
        )

    def first_cell(operand: int, own: int) -> Floats:
        """Along the own variable, with the evidence as it is and all else in its first state."""
        scope = graph.scopes.of(operand).tolist() if operand < factors else scopes[operand - factors]
        table = (
            graph.log_table(operand)
            if operand < factors
            else messages[operand - factors].reshape(variables.cardinalities[scope])
        )
        return np.asarray(table[tuple(slice(None) if v == own else fixed[v] for v in scope)])

    if unused := int((~active).sum()):
        yield f"{unused:,} of the tables sum to 1 whatever else holds, and are dropped."
    yield (
        "In turn, the factors that hold one variable are multiplied, and it is summed out. Observed variables "
        "stay at their values."
    )
    for b in ends(len(scopes) - 1, _BUCKETS):
        if b is None:
            yield f"{len(scopes) - 1 - _BUCKETS:,} steps are left out."
            continue
        notation, values = terms([[name(each)] for each in operands[b]] or [[1]], " × ")
        yield formula(f"# = Σ_{{#}} {notation}", name(factors + b), str(variables.names[tree.own[b]]), *values)
        if b == 0 and 0 < len(operands[b]) <= 4:
            cells = np.column_stack([first_cell(each, tree.own[b]) for each in operands[b]])
            notation, values = terms([logs(*row) for row in cells])
            yield formula(
                f"τ1(#) = {notation} = #",
                ", ".join(str(variables.states[v][0]) for v in scopes[b]),
                *values,
                Log(messages[b][0]),
            )
        yield factor_table("", model, scopes[b], messages[b])
    notation, values = terms([[name(each)] for each in operands[-1]] or [[1]], " × ")
    yield formula(f"# = {notation}", result, *values)
    yield factor_table("", model, scopes[-1], messages[-1])
