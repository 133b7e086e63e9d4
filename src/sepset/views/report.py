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
    score = f"Log-likelihood {report.log_likelihood:.4f} on {counted(report.steps, unit)}"
    if report.maximum_log_likelihood - report.log_likelihood >= 5e-5:
        score += f", or {report.maximum_log_likelihood:.4f} at the maximum, with the initial distribution free"
    return [
        f"{score}. {verdict}: {report.reason}.",
        *notes(report.notes),
    ]


def notes(given: Iterable[str]) -> list[str]:
    return [f"Note: {note}." for note in given]
