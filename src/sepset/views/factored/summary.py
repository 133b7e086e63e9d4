"""An answer, or the cost of one, in words and tables."""

from collections.abc import Iterator

import numpy as np

from sepset.core.checks import in_bytes
from sepset.core.errors import TooLarge
from sepset.core.names import counted, listed
from sepset.models.factored.model import FactorModel
from sepset.models.factored.results import Answer, Assignment, Estimate, Joint, Marginals, Posterior
from sepset.models.mrf.grid import Grid
from sepset.views.document import (
    GAP,
    Document,
    Heading,
    Log,
    Probability,
    Table,
    ends,
    number,
    probabilities,
    rows_table,
)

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


def summary(answer: Answer) -> Document:
    model = answer.model
    if isinstance(answer, Assignment):
        document = Document().add(
            Heading(f"The {'likeliest states' if answer.exact else 'best states found'}{given(answer)}"),
            *_score(answer),
        )
        if isinstance(model, Grid) and len(answer.asked) > _VARIABLES:
            counts = np.bincount(answer.indices, minlength=len(model.variables.states[0]))
            return document.add(rows_table("", ["label", "pixels"], [model.variables.states[0], counts]))
        columns = [[shown_name(model, v) for v in answer.asked], [str(s) for s in answer.assignment.values()]]
        return document.add(rows_table("", ["variable", "state"], columns, _VARIABLES))
    assert isinstance(answer, Posterior)
    document = Document().add(
        Heading(f"{'Joint probabilities' if isinstance(answer, Joint) else 'Probabilities'}{given(answer)}")
    )
    document.add(*trust(answer), *_totals(answer))
    if isinstance(answer, Joint):
        *names, last = answer.columns().items()
        cells = [*([str(state) for state in column] for _, column in names), probabilities(last[1])]
        return document.add(rows_table("", list(answer.columns()), cells, _VARIABLES))
    assert isinstance(answer, Marginals)
    return document.add(Table("", ["variable", "state", "probability", ""], list(_rows(answer))))


def trust(answer: Answer | Estimate) -> list[str]:
    """Whether it is exact; and if not, whether it converged, and its diagnostics."""
    found = dict(answer.diagnostics)
    method, stuck, bound = (found.pop(key, None) for key in ("method", "not_mixing", "log_partition_is"))
    if isinstance(answer, Answer) and answer.notes:
        return [f"The arithmetic is exact, but {note}." for note in answer.notes]
    if answer.exact:
        return [f"Exact{f', by {method}' if method else ''}."]
    figures = "; ".join(f"{key.replace('_', ' ')} {number(value)}" for key, value in found.items())
    verdict = "" if method == "minibucket" else "converged; " if answer.converged else "NOT converged; "
    lines = [f"Approximate, by {method}: {verdict}{figures}."]
    return lines + [f"Do not trust it: {stuck}."] * bool(stuck) + [f"The log is {bound}."] * bool(bound)


def _totals(answer: Posterior) -> list[str]:
    about = "=" if answer.exact else "≈"
    if answer.model.kind == "mrf":
        return [] if answer.log_partition is None else [f"log Z {about} {answer.log_partition:.6f}."]
    log = answer.log_evidence
    return [f"P(evidence) {about} {Log(log)}; its log is {log:.6f}."] if answer.evidence and log is not None else []


def _log_posterior(best: Assignment) -> float | None:
    """It takes an exact sum, which an approximate method was chosen to avoid."""
    try:
        return None if best.diagnostics else best.log_posterior
    except TooLarge:
        return None


def _score(best: Assignment) -> Iterator[str]:
    yield from trust(best)
    what = "weight" if best.model.kind == "mrf" else "probability, with the evidence,"
    yield f"The log of its {what} is {best.log_score:.6f}."
    if (log := _log_posterior(best)) is not None:
        yield f"Given the evidence, its probability is {Log(log)}."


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
        return ["Exact inference with nothing observed is out of reach; use an approximate method."], {}
    size = in_bytes(found.memory)
    cliques = f"{counted(len(found.cliques), 'clique')} of width {found.width}"
    lines = [f"Exact inference: {cliques}, {found.cells:,.0f} cells, {size}."]
    lines += [f"The largest clique is {listed(found.cliques[0])}."] if found.width > 1 else []
    return lines, {"cost": vars(found) | {"width": found.width}}


def facts(answer: Answer) -> dict[str, object]:
    found: dict[str, object] = {"exact": answer.exact, "converged": answer.converged, **answer.diagnostics}
    if answer.notes:
        found["notes"] = answer.notes
    if isinstance(answer, Assignment):
        return found | {
            "assignment": answer.assignment,
            "log_score": answer.log_score,
            "log_posterior": _log_posterior(answer),
        }
    assert isinstance(answer, Posterior)
    found |= (
        {"log_partition": answer.log_partition} if answer.model.kind == "mrf" else {"log_evidence": answer.log_evidence}
    )
    if isinstance(answer, Joint):
        return found | {"rows": answer.to_frame().to_dicts()}
    assert isinstance(answer, Marginals)
    return found | {"marginals": dict(answer)}
