"""A fit's report, in sentences."""

from collections.abc import Iterable

from sepset.core.names import counted
from sepset.core.report import FitReport


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def describe(report: FitReport | None, unit: str = "step") -> list[str]:
    if report is None:
        return []
    verdict = "Converged" if report.converged else "NOT converged"
    return [
        f"Log-likelihood {report.log_likelihood:.4f} on {counted(report.steps, unit)}. {verdict}: {report.reason}.",
        *notes(report.notes),
    ]


def notes(given: Iterable[str]) -> list[str]:
    return [f"Note: {note}." for note in given]
