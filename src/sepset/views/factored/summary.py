"""An answer, or the cost of one, in words and tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from sepset.core.arrays import Bools
from sepset.core.checks import in_bytes
from sepset.core.errors import TooLarge
from sepset.core.names import counted, listed
from sepset.models.factored.model import FactorModel
from sepset.models.factored.results import Answer, Assignment, Estimate, Joint, Marginals, Posterior
from sepset.models.mrf.model import Grid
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

_MAX_SHOWN = 200  # variables, or rows of a joint table
_BAR_LENGTH = 20  # characters, for a probability of 1


def summary(answer: Assignment | Joint | Marginals) -> Document:
    """Return an answer for people: a heading, how far to trust it, and its table."""
    if isinstance(answer, Assignment):
        title = "The likeliest states" if answer.exact else "The best states found"
        lines = _score_lines(answer)
        table = _assignment_table(answer)
    elif isinstance(answer, Joint):
        title = "Joint probabilities"
        lines = _evidence_lines(answer)
        table = _joint_table(answer)
    else:
        title = "Probabilities"
        lines = _evidence_lines(answer)
        table = Table("", ["variable", "state", "probability", ""], list(_marginal_rows(answer)))
    return Document().add(Heading(title + given_clause(answer)), *trust(answer), *lines, table)


def facts(answer: Assignment | Joint | Marginals) -> dict[str, object]:
    """Return an answer as plain values, for JSON."""
    values: dict[str, object] = {"exact": answer.exact, "converged": answer.converged, **answer.diagnostics}
    if answer.notes:
        values["notes"] = answer.notes
    if isinstance(answer, Assignment):
        values["assignment"] = answer.assignment
        values["log_score"] = answer.log_score
        values["log_posterior"] = _log_posterior(answer)
        return values

    if answer.model.is_normalised:
        values["log_evidence"] = answer.log_evidence
    else:
        values["log_partition"] = answer.log_partition
    if isinstance(answer, Joint):
        values["rows"] = answer.to_frame().to_dicts()
    else:
        values["marginals"] = dict(answer)
    return values


def cost(model: FactorModel) -> tuple[list[str], dict[str, object]]:
    """Return what exact inference takes: as sentences for people, and as values for JSON."""
    out_of_reach = ["Exact inference with nothing observed is out of reach; use an approximate method."]
    if isinstance(model, Grid) and model.is_far_too_wide:
        return out_of_reach, {}
    try:
        size = model.cost()
    except TooLarge:
        return out_of_reach, {}
    cliques = f"{counted(len(size.cliques), 'clique')} of width {size.width}"
    lines = [f"Exact inference: {cliques}, {size.cells:,.0f} cells, {in_bytes(size.memory)}."]
    if size.width > 1:
        lines.append(f"The largest clique is {listed(size.cliques[0])}.")
    return lines, {"cost": {"cells": size.cells, "memory": size.memory, "cliques": size.cliques, "width": size.width}}


def shown_name(model: FactorModel, variable: int) -> str:
    """Return a variable's name, with its label if that says more."""
    name = model.variables.names[variable]
    label = model.variables.labels.get(name, "")
    return f"{name} ({label})" if label and label != name else str(name)


def given_clause(answer: Answer) -> str:
    """Return the end of a title, such as " given rain=yes", or nothing if there are no findings."""
    findings = answer.evidence.describe(answer.model.variables)
    return f" given {findings}" if findings else ""


def trust(answer: Answer | Estimate) -> list[str]:
    """Say whether an answer is exact; and if it is not, whether it converged, with its diagnostics."""
    if isinstance(answer, Answer) and answer.notes:
        return [f"The arithmetic is exact, but {note}." for note in answer.notes]
    figures = dict(answer.diagnostics)
    method = figures.pop("method", None)
    if answer.exact:
        return [f"Exact, by {method}." if method else "Exact."]

    not_mixing = figures.pop("not_mixing", None)
    bound = figures.pop("log_partition_is", None)
    parts = [f"{name.replace('_', ' ')} {number(value)}" for name, value in figures.items()]
    if method != "minibucket":  # That one does not iterate.
        parts.insert(0, "converged" if answer.converged else "NOT converged")
    lines = [f"Approximate, by {method}: {'; '.join(parts)}."]
    if not_mixing:
        lines.append(f"Do not trust it: {not_mixing}.")
    if bound:
        lines.append(f"The log is {bound}.")
    return lines


def _evidence_lines(answer: Posterior) -> list[str]:
    """Give P(evidence) for a network, or log Z for a field, if it is known."""
    sign = "=" if answer.exact else "≈"
    if not answer.model.is_normalised:
        if answer.log_partition is None:
            return []
        return [f"log Z {sign} {answer.log_partition:.6f}."]
    if not answer.evidence or answer.log_evidence is None:
        return []
    return [f"P(evidence) {sign} {Log(answer.log_evidence)}; its log is {answer.log_evidence:.6f}."]


def _log_posterior(best: Assignment) -> float | None:
    """Return log P(assignment | evidence), unless an approximate method was chosen to avoid the exact sum it takes."""
    if best.diagnostics:
        return None
    try:
        return best.log_posterior
    except TooLarge:
        return None


def _score_lines(best: Assignment) -> list[str]:
    what = "probability, with the evidence," if best.model.is_normalised else "weight"
    lines = [f"The log of its {what} is {best.log_score:.6f}."]
    log_posterior = _log_posterior(best)
    if log_posterior is not None:
        lines.append(f"Given the evidence, its probability is {Log(log_posterior)}.")
    return lines


def answered(answer: Answer) -> Bools:
    """Mark the variables that were asked for or are known. What an answer holds for any other means nothing."""
    count = len(answer.model.variables)
    if len(answer.asked) == count:
        return np.ones(count, bool)
    marks = np.zeros(count, bool)
    marks[[*answer.asked, *answer.evidence.known]] = True
    return marks


def _assignment_table(best: Assignment) -> Table:
    """List each variable's state; or for an image, how many pixels have each label."""
    model = best.model
    if isinstance(model, Grid) and len(best.asked) > _MAX_SHOWN:
        labels = model.variables.states[0]
        counts = np.bincount(best.indices[answered(best)], minlength=len(labels))
        return rows_table("", ["label", "pixels"], [labels, counts])
    variables = [shown_name(model, variable) for variable in best.asked]
    states = [str(state) for state in best.assignment.values()]
    return rows_table("", ["variable", "state"], [variables, states], _MAX_SHOWN)


def _joint_table(joint: Joint) -> Table:
    columns = joint.columns()
    *state_columns, probability_column = columns.values()
    states = [[str(state) for state in column] for column in state_columns]
    return rows_table("", list(columns), [*states, probabilities(probability_column)], _MAX_SHOWN)


def _listed_variables(answer: Marginals) -> Sequence[int]:
    """Return the variables that were asked for. If that was all, by default, those that are known are left out."""
    known = answer.evidence.known
    asked_by_default = isinstance(answer.asked, range)
    if asked_by_default and 0 < len(known) < len(answer):
        return [variable for variable in answer.asked if variable not in known]
    return answer.asked


def _marginal_rows(answer: Marginals) -> Iterator[list[object]]:
    variables = _listed_variables(answer)
    for index in ends(len(variables), _MAX_SHOWN):
        if index is None:
            yield [GAP, f"{len(variables) - _MAX_SHOWN:,} more; see -o", None, None]
            continue
        variable = variables[index]
        heading = shown_name(answer.model, variable)
        for state, probability in answer[answer.model.variables.names[variable]].items():
            yield [heading, str(state), Probability(probability), "█" * round(probability * _BAR_LENGTH)]
            heading = ""
