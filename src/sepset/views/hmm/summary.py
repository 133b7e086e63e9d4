"""An HMM or a path, as tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name, counted, listed
from sepset.models.hmm.emissions.base import Emission
from sepset.models.hmm.emissions.categorical import Categorical
from sepset.models.hmm.emissions.gaussian import Gaussian
from sepset.models.hmm.emissions.independent import Independent
from sepset.models.hmm.emissions.poisson import Poisson
from sepset.models.hmm.model import HMM
from sepset.models.hmm.results import Path
from sepset.views import report
from sepset.views.document import Block, Document, Heading, Probability, matrix_table, probabilities, rows_table

_CORRELATIONS_SHOWN = 6


def parts(emission: Emission, columns: Sequence[Name]) -> Iterator[tuple[Emission, list[Name]]]:
    """Each plain emission, with the names of its columns."""
    if isinstance(emission, Independent):
        for part, own in zip(emission.parts, emission.columns, strict=True):
            yield from parts(part, [columns[d] for d in own])
    else:
        yield emission, list(columns)


def mean_stays(model: HMM) -> Floats:
    """1 / P(leave). The row's other entries are summed, as 1 - A(i, i) would lose a rare exit."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / np.where(np.eye(len(model.states), dtype=bool), 0, model.transitions).sum(axis=1))


def facts(model: HMM) -> dict[str, Any]:
    return {"mean_stay": mean_stays(model)}


def summary(subject: HMM | Path) -> Document:
    return _path(subject) if isinstance(subject, Path) else _model(subject)


def _model(model: HMM) -> Document:
    states, each = model.states, list(parts(model.emissions, model.columns))
    kinds = "; ".join(f"{listed(columns)} as {type(part).__name__}" for part, columns in each)
    document = Document().add(
        Heading(f"Hidden Markov model with {counted(len(states), 'state')}"), f"Emissions: {kinds}."
    )
    document.extend(report.describe(model.report))
    document.add(
        rows_table("States", ["", "initial", "mean stay"], [states, probabilities(model.initial), mean_stays(model)])
    )
    document.add(matrix_table("Transitions, from row to column", states, states, model.transitions, Probability))
    for part, columns in each:
        document.extend(_emission(part, columns, states))
    return document


def _emission(emission: Emission, columns: list[Name], states: Sequence[Name]) -> Iterator[Block | str]:
    if isinstance(emission, Categorical):
        yield matrix_table(f"Probabilities of {columns[0]}", states, emission.symbols, emission.table, Probability)
    elif isinstance(emission, Poisson):
        yield matrix_table("Rates", states, columns, emission.rates.reshape(len(states), -1))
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
