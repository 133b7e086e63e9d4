"""What `decode`, `forecast`, `sample` and `evaluate` do for a dynamic network, once their options are checked."""

from typing import TYPE_CHECKING

from sepset.cli import console, options, series
from sepset.core.names import choose
from sepset.formats import files
from sepset.tasks import slices
from sepset.views import dispatch

if TYPE_CHECKING:
    import polars as pl

    from sepset.formats.series.selection import Series
    from sepset.models.dynamic.checking import OneStepAhead
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.dynamic.results import Forecast

_METHODS = ("viterbi", "posterior", "filter")
_LEVEL = 0.95  # of the intervals of `decode`


def read(model: "DynamicNet", path: str, columns: options.Columns, file: options.File) -> "Series":
    """The sequences in a file, with its name in any message."""
    with files.about(path):
        return series.read_and_remark(model, path, columns.selection(), file.reading())


def decode(
    model: "DynamicNet", observed: "Series", *, method: str, unknown: str, plot: str | None
) -> tuple["pl.DataFrame", dict[str, object]]:
    """The input's rows with the value and the distribution of whatever they leave open, and the facts for JSON."""
    choose(method, _METHODS, "method")
    wanted = slices.unsettled_variables(model, observed.data, unknown)
    infer = model.filter if method == "filter" else model.smooth
    posteriors = infer(observed.data, wanted, unknown=unknown)
    facts = dispatch.facts(posteriors)
    path = None
    if method == "viterbi":
        path = model.decode(observed.data, unknown=unknown)
        facts |= dispatch.facts(path)
    console.remark(getattr(posteriors, "notes", ()))
    console.save_picture(plot, lambda: dispatch.plot(infer(observed.data, unknown=unknown)))
    return slices.with_distributions(observed, posteriors, _LEVEL, None if path is None else path.filled), facts


def forecast(
    model: "DynamicNet",
    data_path: str | None,
    plan_path: str | None,
    columns: options.Columns,
    file: options.File,
    *,
    steps: int | None,
    default_steps: int,
    level: float,
    unknown: str,
) -> "Forecast":
    """A forecast of each sequence in a file, or from the start. A plan has a row for each step ahead."""
    plan = None if plan_path is None else read(model, plan_path, options.Columns(by=["none"], order="none"), file).data
    steps = steps or (default_steps if plan is None else len(plan.steps))
    if data_path is None:
        return model.forecast(None, steps, given=plan, level=level, unknown=unknown)
    histories = read(model, data_path, columns, file).data
    with files.about(data_path):
        model.log_likelihoods(histories, unknown=unknown)  # This names the line of any bad value in the file.
        return model.forecast(histories, steps, given=plan, level=level, unknown=unknown)


def evaluate(
    model: "DynamicNet", observed: "Series", target: str | None, unknown: str
) -> tuple["OneStepAhead", "pl.DataFrame"]:
    """The scores of predicting each step from those before it, and the input's rows with those predictions."""
    result = model.evaluate(observed.data, options.split([target]) if target else None, unknown=unknown)
    return result, slices.with_predictions(observed, result.columns(result.level))
