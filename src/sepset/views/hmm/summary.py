"""An HMM or one of its results, as tables."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name, counted, listed
from sepset.distributions.base import Emission
from sepset.distributions.categorical import Categorical
from sepset.distributions.columnwise import Columnwise
from sepset.distributions.kinds.gaussian import Gaussian
from sepset.distributions.kinds.mixture import GaussianMixture
from sepset.distributions.kinds.poisson import Poisson
from sepset.distributions.kinds.regression import Regression
from sepset.models.hmm.checking import Check
from sepset.models.hmm.finishing import NEGLIGIBLE
from sepset.models.hmm.forecasting import Forecast
from sepset.models.hmm.intervals import Intervals, input_names
from sepset.models.hmm.model import HMM
from sepset.models.hmm.results import Path, Selection
from sepset.views import report
from sepset.views.document import Block, Document, Heading, Probability, matrix_table, probabilities, rows_table

_CORRELATIONS_SHOWN = 6


def as_shown(model: HMM, values: Floats) -> Floats:
    """Probabilities or rates of a model, with 0 for what EM left of those that its data did not support."""
    if model.selection is None or model.report is None:
        return values  # It may have been typed, or held as it was given.
    return np.where(values * model.report.steps < NEGLIGIBLE, 0.0, values)


def mean_stays(model: HMM) -> Floats:
    """1 / P(leave). The row's other entries are summed, as 1 - A(i, i) would lose a rare exit."""
    exits = np.where(np.eye(len(model.states), dtype=bool), 0, _transitions(model))
    with np.errstate(divide="ignore"):
        return np.asarray(1 / exits.sum(axis=1))


def _transitions(model: HMM) -> Floats:
    # With covariates, a transition that is rare at their centre may be common elsewhere.
    return model.transitions if model.effects else as_shown(model, model.transitions)


def _stay_cells(model: HMM) -> list[float | str]:
    return ["never left" if stay == np.inf else stay for stay in mean_stays(model).tolist()]


def facts(subject: Any) -> dict[str, Any]:
    if isinstance(subject, HMM):
        return {"mean_stay": mean_stays(subject)}
    if isinstance(subject, Check):
        by_state = {
            "states": subject.path.model.states,
            "shares": subject.shares,
            "mean_stay": mean_stays(subject.path.model),
        }
        return {
            "log_likelihood": subject.log_likelihood,
            "residuals": subject.tests(),
            "decoded_mean_stay": subject.mean_stays,
        } | by_state
    return {"rows": subject.to_frame().to_dicts()}


def summary(subject: Any) -> Document:
    views: dict[type, Any] = {
        Path: _path,
        Check: _check,
        Forecast: _forecast,
        Intervals: _intervals,
        Selection: _selection,
    }
    document: Document = views.get(type(subject), _model)(subject)
    return document


def _selection(found: Selection) -> Document:
    document, best = Document(), next(each for each in found.candidates if each.states == found.chosen)
    if len(found.candidates) == 1:
        document.add(f"AIC {best.aic:.2f} and BIC {best.bic:.2f}, with {counted(best.parameters, 'free parameter')}.")
        if best.held_out is not None:
            document.add(f"Held-out log-likelihood {best.held_out:.4f}.")
        if best.reached:
            document.add(f"{best.reached} of {counted(best.restarts, 'start')} reached this optimum.")
        elif best.restarts:
            document.add(
                f"A further search found this optimum, which none of {counted(best.restarts, 'start')} reached."
            )
        return document
    columns = found.columns()
    shown = {
        name.replace("_", " "): columns[name]
        for name in ("states", "log_likelihood", "parameters", "aic", "bic", "held_out")
        if name in columns
    }
    shown["starts at the optimum"] = [f"{each.reached} of {each.restarts}" for each in found.candidates]
    marks = ((each is best, each.collapsed, not each.converged) for each in found.candidates)
    shown[""] = [", ".join(compress(("kept", "a state collapsed", "not converged"), each)) for each in marks]
    header = [name.upper() if name in ("aic", "bic") else name for name in shown]
    return document.add(rows_table("The number of states, chosen by BIC", header, list(shown.values())))


def _intervals(found: Intervals) -> Document:
    header = ["parameter", "state", "of", "estimate", "standard error", "low", "high", ""]
    rows = [row._replace(state="all" if row.state is None else str(row.state)) for row in found.rows]
    return Document().add(
        rows_table(f"Estimates, with {100 * found.level:g}% intervals", header, list(zip(*rows, strict=True)), 400)
    )


def _forecast(found: Forecast) -> Document:
    frame, how = found.to_frame(), "" if found.exact else ", from simulated paths"
    columns = [probabilities(each) if each.name.startswith("p_") else each for each in frame]
    table = rows_table(f"Forecast, with {100 * found.level:g}% intervals{how}", frame.columns, columns)
    return Document().add(table, *report.notes(found.notes))


def _check(found: Check) -> Document:
    model, tests = found.path.model, found.tests()
    columns = [list(map(str, model.states)), probabilities(found.shares), _stay_cells(model), found.mean_stays]
    document = Document().add(
        f"Log-likelihood {found.log_likelihood:.4f} on {counted(len(found.path.indices), 'step')}.",
        rows_table("States", ["", "share of time", "mean stay", "on the likeliest path"], columns),
    )
    columns = [probabilities(each) if name.startswith("p_") else each for name, each in tests.items()]
    document.add(rows_table("Pseudo-residuals", ["", "mean", "sd", "p, if normal", "p, if independent"], columns))
    return document.add(
        "A right model gives mean 0 and sd 1. A small p says that it has missed the shape, or the memory."
    )


def _model(model: HMM) -> Document:
    states, each = model.states, list(model.emissions.leaves(model.columns))
    kinds = "; ".join(f"{listed(columns)} as {type(part).__name__}" for part, columns in each)
    document = Document().add(
        Heading(f"Hidden Markov model with {counted(len(states), 'state')}"), f"Emissions: {kinds}."
    )
    document.extend(report.describe(model.report))
    document.extend(_selection(model.selection).blocks if model.selection and model.emissions.estimates() else [])
    document.add(
        rows_table(
            "States",
            ["", "stationary" if model.is_stationary else "initial", "mean stay"],
            [states, probabilities(as_shown(model, model.initial)), _stay_cells(model)],
        )
    )
    document.add(matrix_table("Transitions, from row to column", states, states, _transitions(model), Probability))
    if model.effects is not None:
        named = [model.covariates[c] for c in model.effects.covariates]
        pairs = zip(named, model.effects.centre, strict=True)
        document.add(f"Those are at {', '.join(f'{name}={at:.6g}' for name, at in pairs)}.")
        for name, slopes in zip(named, np.moveaxis(model.effects.slopes, 2, 0), strict=True):
            document.add(
                matrix_table(f"Change in the log odds of each move, for a unit of {name}", states, states, slopes)
            )
    return document.extend(emission_tables(model))


def emission_tables(model: HMM) -> Iterator[Block | str]:
    for part, columns in model.emissions.leaves(model.columns):
        yield from (
            [_regression(model, part, columns[0])] if isinstance(part, Regression) else _emission(model, part, columns)
        )


def _regression(model: HMM, part: Regression, column: Name) -> Block:
    values = np.column_stack([part.intercepts, part.slopes, np.broadcast_to(np.sqrt(part.variances), part.n_states)])
    return matrix_table(f"Regression of {column}", model.states, ["intercept", *input_names(model, part), "sd"], values)


def _emission(model: HMM, emission: Emission, columns: list[Name]) -> Iterator[Block | str]:
    states = model.states
    if isinstance(emission, Categorical):
        table = as_shown(model, emission.table)
        yield matrix_table(f"Probabilities of {columns[0]}", states, emission.symbols, table, Probability)
    elif isinstance(emission, Poisson):
        yield matrix_table("Rates", states, columns, as_shown(model, emission.rates).reshape(len(states), -1))
    elif isinstance(emission, Gaussian):
        means, spreads = (
            emission.means.reshape(len(states), -1),
            np.sqrt(emission.variances).reshape(len(states), -1),
        )
        if len(columns) == 1:
            yield rows_table(f"Law of {columns[0]}", ["", "mean", "sd"], [states, means[:, 0], spreads[:, 0]])
            return
        yield matrix_table("Means", states, columns, means)
        yield matrix_table("Standard deviations", states, columns, spreads)
        if emission.covariance != "diagonal":
            shared = emission.covariance == "shared"
            correlations = emission.covariances / spreads[:, :, None] / spreads[:, None, :]
            for state, matrix in zip(states[: 1 if shared else _CORRELATIONS_SHOWN], correlations, strict=False):
                yield matrix_table("Correlations" + ("" if shared else f" in state {state}"), columns, columns, matrix)
    elif isinstance(emission, GaussianMixture):
        rows = [f"{state}, component {m}" for state in states for m in range(emission.weights.shape[1])]
        parts = [
            each.reshape(len(rows), -1)
            for each in (as_shown(model, emission.weights), emission.means, np.sqrt(emission.variances))
        ]
        header = ["weight", *(f"{what} {name}" for what in ("mean", "sd") for name in columns)]
        yield matrix_table("Mixtures", rows, header, np.hstack(parts))
    elif isinstance(emission, Columnwise):
        parameters = [
            as_shown(model, values) if link == "probability" else values
            for values, link in emission.estimates().values()
        ]
        for d, name in enumerate(columns):
            values = np.column_stack([each.reshape(len(states), -1)[:, d] for each in parameters])
            yield matrix_table(f"Law of {name}", states, emission.parameters, values)
    else:
        yield repr(emission)


def verdict(path: Path) -> str:
    if not path.possible:
        return "Each state is the likeliest at its own step, but as a whole this path has probability zero."
    return f"log P(path, data) = {path.log_score:.4f}; log P(path | data) = {path.log_posterior:.4f}."


def _path(path: Path) -> Document:
    segments = path.segments()
    title = f"{path.method.title()} path of {counted(len(path.indices), 'step')}"
    return Document().add(Heading(title), verdict(path), rows_table("Stays", segments.columns, segments.get_columns()))
