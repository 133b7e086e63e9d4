"""A field's graph, the cost of querying it, and its factors."""

from itertools import islice, product
from typing import Any

from sepset.core.names import counted
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.grid import Grid
from sepset.models.mrf.model import MRF
from sepset.views import report
from sepset.views.document import GAP, Document, Heading, Table, matrix_table
from sepset.views.factored.summary import cost

_SMALL = 12  # The most variables for which everything is written out.
_ROWS = 32


def facts(field: MRF) -> dict[str, Any]:
    return ({"maximal_cliques": field.maximal_cliques()} if len(field.variables) <= _SMALL else {}) | cost(field)[1]


def summary(field: MRF) -> Document:
    size = f"{counted(len(field.variables), 'variable')} and {counted(len(field.factors), 'factor')}"
    document = Document().add(
        Heading(f"Markov random field with {size}"), *report.describe(field.report, "row"), *cost(field)[0]
    )
    if isinstance(field, Grid):
        states = field.variables.states[0]
        document.add("It is a grid of {} x {} pixels.".format(*field.log_unary.shape))
        return document.add(matrix_table("Log weights of neighbours", states, states, field.log_pairwise))
    if len(field.variables) > _SMALL:
        return document.add(f"Variables have up to {counted(int(field.variables.cardinalities.max()), 'state')}.")
    cliques = ("{" + ", ".join(map(str, clique)) + "}" for clique in field.maximal_cliques())
    return document.add(f"Maximal cliques: {' '.join(cliques)}").extend(
        _table(field, factor) for factor in field.factors[:_ROWS]
    )


def _table(field: MRF, factor: Factor) -> Table:
    keys = product(*(map(str, field.variables[name]) for name in factor.variables))
    weights = (factor.log_values if factor.in_logs else factor.values).reshape(-1)
    rows: list[list[object]] = [[*key, weight] for key, weight in islice(zip(keys, weights, strict=True), _ROWS)]
    rows += [[GAP] * len(rows[0])] * (len(rows) < len(weights))
    return Table(
        f"Factor over {', '.join(map(str, factor.variables))}",
        [*factor.variables, "log value" if factor.in_logs else "value"],
        rows,
    )
