"""A fit's report, in sentences."""

from collections.abc import Iterable

from sepset.core.names import counted
from sepset.core.report import FitReport

_VISIBLE_DIFFERENCE = 5e-5  # between two log-likelihoods that are printed to four decimals


def sentence(text: str) -> str:
    """A note as a sentence, with a capital and a full stop."""
    return f"{text[:1].upper()}{text[1:]}."


def describe(report: FitReport | None, unit: str = "step") -> list[str]:
    """How well a model fits, whether the fit converged, and its notes. Nothing, if the model was not learned."""
    if report is None:
        return []
    score = f"Log-likelihood {report.log_likelihood:.4f} on {counted(report.steps, unit)}"
    if report.maximum_log_likelihood - report.log_likelihood >= _VISIBLE_DIFFERENCE:
        score += f", or {report.maximum_log_likelihood:.4f} at the maximum, with the initial distribution free"
    verdict = "Converged" if report.converged else "NOT converged"
    return [f"{score}. {verdict}: {report.reason}.", *notes(report.notes)]


def criteria(report: FitReport | None) -> list[str]:
    """A sentence with a fit's AIC and BIC; nothing if it has none."""
    if report is None or report.parameters is None:
        return []
    return [f"AIC {report.aic:.2f} and BIC {report.bic:.2f}, with {counted(report.parameters, 'free parameter')}."]


def criteria_facts(report: FitReport | None) -> dict[str, float]:
    """The same for JSON."""
    if report is None or report.parameters is None:
        return {}
    return {"aic": report.aic, "bic": report.bic}


def notes(given: Iterable[str]) -> list[str]:
    """Each note as a paragraph."""
    return [f"Note: {note}." for note in given]
