"""An answer, or the cost of one, in words and tables."""

import math
from collections.abc import Iterator

from sepset.core.checks import in_bytes
from sepset.core.errors import TooLarge
from sepset.core.names import counted, listed
from sepset.models.factored.model import FactorModel
from sepset.models.factored.results import Answer, Assignment, Joint, Marginals, Posterior
from sepset.views.document import GAP, Document, Heading, Probability, Table, ends, number, probabilities, rows_table

_VARIABLES = 200
_BAR = 20


def shown_name(model: FactorModel, variable: int) -> str:
    """Its name, and its label if that says more."""
    name = model.variables.names[variable]
    label = model.variables.labels.get(name, "")
    return f"{name} ({label})" if label and label != name else str(name)


def given(answer: Answer) -> str:
    findings = answer.evidence.describe(answer.model.variables)
    return f" given {findings}" if findings else ""


def chance(log_probability: float) -> str:
    """A probability from its log, even where a double cannot hold it."""
    if log_probability > -700 or log_probability == -math.inf:
        return number(math.exp(min(log_probability, 700)))
    exponent, fraction = divmod(log_probability / math.log(10), 1)
    return f"{10**fraction:.5f}e{exponent:.0f}"


def summary(answer: Answer) -> Document:
    model = answer.model
    if isinstance(answer, Assignment):
        columns = [[shown_name(model, v) for v in answer.asked[:100_000]], [str(s) for s in answer.assignment.values()]]
        document = Document().add(Heading(f"The likeliest states{given(answer)}"), *_score(answer))
        return document.add(rows_table("", ["variable", "state"], columns, _VARIABLES))
    assert isinstance(answer, Posterior)
    document = Document().add(
        Heading(f"{'Joint probabilities' if isinstance(answer, Joint) else 'Probabilities'}{given(answer)}")
    )
    document.add(_standing(answer))
    if isinstance(answer, Joint):
        *names, last = answer.columns().items()
        cells = [*([str(state) for state in column] for _, column in names), probabilities(last[1])]
        return document.add(rows_table("", list(answer.columns()), cells, _VARIABLES))
    assert isinstance(answer, Marginals)
    return document.add(Table("", ["variable", "state", "probability", ""], list(_rows(answer))))


def _standing(answer: Posterior) -> str:
    log = answer.log_evidence
    return "Exact." + (
        f" P(evidence) = {chance(log)}; its log is {log:.6f}." if answer.evidence and log is not None else ""
    )


def _score(best: Assignment) -> Iterator[str]:
    yield f"Exact. The log of its probability, with the evidence, is {best.log_score:.6f}."
    try:
        yield f"Given the evidence, its probability is {chance(best.log_posterior)}."
    except TooLarge:
        return


def _rows(answer: Marginals) -> Iterator[list[object]]:
    known = answer.evidence.observed.keys() | answer.evidence.forced.keys()
    asked = (
        [v for v in answer.asked if v not in known]
        if isinstance(answer.asked, range) and known and len(known) < len(answer)
        else answer.asked
    )
    for index in ends(len(asked), _VARIABLES):
        if index is None:
            yield [GAP, f"{len(asked) - _VARIABLES:,} more; see -o", None, None]
            continue
        for row, (state, p) in enumerate(answer[answer.model.variables.names[asked[index]]].items()):
            yield [
                "" if row else shown_name(answer.model, asked[index]),
                str(state),
                Probability(p),
                "█" * round(p * _BAR),
            ]


def cost(model: FactorModel) -> tuple[list[str], dict[str, object]]:
    """What exact inference takes: for people, and for JSON."""
    try:
        found = model.cost()
    except TooLarge:
        return ["Exact inference with nothing observed is out of reach: a clique would have over 1e15 cells."], {}
    size = in_bytes(found.memory)
    cliques = f"{counted(len(found.cliques), 'clique')} of width {found.width}"
    lines = [f"Exact inference: {cliques}, {found.cells:,.0f} cells, {size}."]
    lines += [f"The largest clique is {listed(found.cliques[0])}."] if found.width > 1 else []
    return lines, {"cost": vars(found) | {"width": found.width}}


def facts(answer: Answer) -> dict[str, object]:
    found: dict[str, object] = {"exact": answer.exact, "converged": answer.converged, **answer.diagnostics}
    if isinstance(answer, Assignment):
        return found | {
            "assignment": answer.assignment,
            "log_score": answer.log_score,
            "log_posterior": answer.log_posterior,
        }
    assert isinstance(answer, Posterior)
    found["log_evidence"] = answer.log_evidence
    if isinstance(answer, Joint):
        return found | {"rows": answer.to_frame().to_dicts()}
    assert isinstance(answer, Marginals)
    return found | {"marginals": dict(answer)}
