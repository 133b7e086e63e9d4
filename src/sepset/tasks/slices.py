"""The tables that the verbs of the command give for a dynamic network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from sepset.core.arrays import Array
from sepset.core.coded import Coded
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.formats.series.arriving import Row
from sepset.formats.series.selection import Series
from sepset.formats.tables.writer import beside
from sepset.models.dynamic.engine import Moments, Observations
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.results import Distributions
from sepset.models.dynamic.streaming import DynamicFilter, Number
from sepset.tasks.streaming import RowDecoder


def unsettled_variables(model: DynamicNet, data: Sequences, unknown: str) -> list[str]:
    """The variables that are hidden or have a blank; or all, if there is none such."""
    _, seen = model.encode(data, unknown)
    has_blanks = np.asarray((data.in_row_order(seen.codes) < 0).any(axis=0))
    has_blanks[model.slices.numeric] = np.isnan(data.in_row_order(seen.numbers)).any(axis=0)
    names = list(map(str, model.variables.names))
    return [name for name, is_wanted in zip(names, has_blanks, strict=True) if is_wanted] or names


def with_distributions(
    observed: Series, result: Distributions, level: float, path: Observations | None = None
) -> pl.DataFrame:
    """The input's rows, each with every variable's value and distribution.

    The value is that on the `path`, or else the likeliest state. Without a path, a number has its mean for a value.
    """
    model = result.model
    data = observed.data
    rows = observed.rows()
    taken = set(map(str.casefold, rows.columns))
    columns: dict[str, Array | Coded] = {}
    for variable, distribution in result.distributions.items():
        name = str(model.variables.names[variable])
        title = _title_of_value(name, taken)
        if not isinstance(distribution, Moments):
            codes = distribution.argmax(axis=1) if path is None else path.codes[:, variable]
            columns[title] = Coded(model.variables.states[variable], data.in_row_order(codes))
        elif path is not None:
            columns[title] = data.in_row_order(path.numbers[:, model.slices.numeric.index(variable)])
        alone = Distributions(model, {variable: distribution})
        columns |= {title: data.in_row_order(column) for title, column in alone.columns(level).items()}
    return beside(rows, make_frame(columns))


def with_predictions(observed: Series, columns: Mapping[str, Array]) -> pl.DataFrame:
    """The input's rows with each step's predictions. A sequence's first row has none."""
    in_rows = [
        pl.Series(title, observed.data.in_row_order(column), nan_to_null=True) for title, column in columns.items()
    ]
    return beside(observed.rows(), in_rows)


class SliceDecoder(RowDecoder[DynamicFilter, Mapping[Name, Any]]):
    """For a stream: each variable's likeliest state and probabilities, or its mean and standard deviation."""

    def _step(self, row: Row) -> tuple[float, Mapping[Name, Any] | None]:
        step = self.tracker.update(dict(zip(row.columns, row.values, strict=True)), row.key)
        return step.surprise, step.lagged

    def _answers(self, cells: Mapping[str, object], posterior: Mapping[Name, Any]) -> dict[str, object]:
        taken = set(map(str.casefold, cells))
        answers: dict[str, object] = {}
        for name, distribution in posterior.items():
            if isinstance(distribution, Number):
                answers |= {f"{name}_mean": distribution.mean, f"{name}_sd": distribution.variance**0.5}
                continue
            states = self.tracker.model.variables[name]
            answers[_title_of_value(name, taken)] = states[distribution.argmax()]
            answers |= {f"p_{name}_{state}": share for state, share in zip(states, distribution.tolist(), strict=True)}
        return answers


def _title_of_value(name: Name, taken: set[str]) -> str:
    """The variable's own name, unless that is among the input's columns, which are `taken` in lower case."""
    return f"{name}_likeliest" if str(name).casefold() in taken else str(name)
