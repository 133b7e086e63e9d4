"""A random field in words and tables: its graph, the cost of querying it, and its factors."""

from collections.abc import Iterator
from itertools import islice, product

from sepset.core.names import counted
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF, Grid, Pairwise
from sepset.views import report
from sepset.views.document import GAP, Document, Heading, Table, matrix_table, number
from sepset.views.factored.summary import cost

_MAX_VARIABLES = 12  # for which the cliques and the factors are written out
_MAX_FACTORS = 32
_MAX_ROWS = 32  # of one factor


def facts(field: MRF) -> dict[str, object]:
    """Return what follows from a field's factors, as plain values for JSON."""
    _, cost_facts = cost(field)
    if len(field.variables) > _MAX_VARIABLES:
        return cost_facts
    return {"maximal_cliques": field.maximal_cliques(), **cost_facts}


def summary(field: MRF) -> Document:
    """Return a field for people: its size, its fit and its cost, and its factors if they are few."""
    size = f"{counted(len(field.variables), 'variable')} and {counted(len(field.factors), 'factor')}"
    cost_lines, _ = cost(field)
    document = Document().add(Heading(f"Markov random field with {size}"))
    document.add(*report.describe(field.report, "row"), *report.criteria(field.report), *cost_lines)
    if isinstance(field, Grid):
        height, width = field.variables.shape
        document.add(f"It is a grid of {height} x {width} pixels.", *_edge_weights(field))
    elif isinstance(field, Pairwise) and len(field.variables) > _MAX_VARIABLES:
        states = counted(len(field.variables.states[0]), "state")
        document.add(f"Each variable has {states}, and the graph has {counted(len(field.weights.tails), 'edge')}.")
        document.extend(_edge_weights(field))
    elif len(field.variables) > _MAX_VARIABLES:
        most_states = int(field.variables.cardinalities.max())
        document.add(f"Variables have up to {counted(most_states, 'state')}.")
    else:
        cliques = ["{" + ", ".join(map(str, clique)) + "}" for clique in field.maximal_cliques()]
        document.add(f"Maximal cliques: {' '.join(cliques)}")
        document.extend(_factor_table(field, factor) for factor in field.factors[:_MAX_FACTORS])
    return document


def _edge_weights(field: Pairwise) -> Iterator[Table | str]:
    """Show the table that the edges share, if they do, and the range of their strengths."""
    labels = field.variables.states[0]
    tables = field.weights.log_pairwise
    strengths = field.weights.strengths
    if tables.ndim == 2:
        yield matrix_table("Log weights of neighbours", labels, labels, tables)
    else:
        yield "Each edge has a table of its own."
    if strengths is not None and len(strengths):
        least = number(float(strengths.min()))
        most = number(float(strengths.max()))
        yield f"Each edge multiplies its log weights by a strength of its own, from {least} to {most}."


def _factor_table(field: MRF, factor: Factor) -> Table:
    """List a factor's entries, as logs if it was given in logs."""
    header = [*factor.variables, "log value" if factor.in_logs else "value"]
    entries = factor.given_table.reshape(-1)
    combinations = product(*(map(str, field.variables[name]) for name in factor.variables))
    rows: list[list[object]] = []
    for states, entry in islice(zip(combinations, entries, strict=True), _MAX_ROWS):
        rows.append([*states, entry])
    if len(entries) > _MAX_ROWS:
        rows.append([GAP] * len(header))
    return Table(f"Factor over {', '.join(map(str, factor.variables))}", header, rows)
