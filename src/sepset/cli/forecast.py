"""`sepset forecast`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability

_DEFAULT_STEPS = 10


def command(
    model_path: options.Model,
    data_path: Annotated[str | None, Argument(metavar="[DATA]", help="The steps so far, to go on from.")] = None,
    *,
    output: options.Output = None,
    steps: Annotated[
        int | None, Option("--steps", "-n", metavar="N", min=1, help="How far ahead. Default: 10.")
    ] = None,
    at: options.At = None,
    level: Annotated[float, Option(metavar="SHARE", help="How much each interval covers.")] = 0.95,
    covariates: options.Covariates = None,
    given: options.Given = None,
    start: options.Start = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    plot: options.Plot = None,
    as_json: options.Json = False,
    file: options.File,
) -> None:
    """Give the distribution of each of the next steps, or at times to come."""
    from sepset.cli import console, series
    from sepset.formats import files
    from sepset.tasks.reading import read_covariates
    from sepset.views import dispatch

    console.check_table_outputs([model_path, data_path, covariates], output, plot)
    loaded = ModelFile.load(model_path)
    loaded.require(
        "forecast", Ability.HIDDEN_STATES, Ability.OBSERVED_STATES, Ability.OBSERVED_IN_TIME, Ability.REPEATS_A_SLICE
    )
    if start is not None and not loaded.is_in_continuous_time:
        loaded.require("--start", Ability.OBSERVED_STATES, Ability.OBSERVED_IN_TIME)
    if covariates is not None:
        loaded.require("--covariates", Ability.HIDDEN_STATES, Ability.REPEATS_A_SLICE)
    if given and (covariates is not None or not loaded.is_in_continuous_time):
        loaded.require("--given", Ability.OBSERVED_IN_TIME)

    model = loaded.model
    forecast = partial(model.forecast, unknown=unknown, **_how_far(loaded, steps, options.times(at)))
    if loaded.kind.can(Ability.HIDDEN_STATES):
        forecast = partial(forecast, level=level, covariates=read_covariates(model, covariates, file.reading()))
    if start is not None:
        forecast = partial(forecast, start=options.state_or_distribution(start))
    if loaded.is_in_continuous_time and covariates is None:
        forecast = partial(forecast, level=level, covariates=options.covariate_values(given))

    if loaded.kind.can(Ability.REPEATS_A_SLICE):
        from sepset.cli import slices

        ahead = slices.forecast(
            model,
            data_path,
            covariates,
            columns,
            file,
            steps=steps,
            default_steps=_DEFAULT_STEPS,
            level=level,
            unknown=unknown,
        )
    elif data_path is None:
        if start is None and model.initial is None:
            raise InputError("the chain has no initial distribution; give --start STATE, or a file of the steps so far")
        ahead = forecast()
    else:
        with files.about(data_path):
            observed = series.read_and_remark(model, data_path, columns.selection(), file.reading())
            if at is None or observed.data.times is not None:
                model.log_likelihoods(observed.data, unknown=unknown)  # This names the line of any bad value.
            ahead = forecast(observed.data)

    each = getattr(ahead, "by_sequence", [ahead])
    if not getattr(each[0], "exact", True):
        console.remark(["means and intervals come from simulated paths"])
    console.remark(ahead.notes)
    if plot and len(each) > 1:
        console.remark([f"the plot is of the first sequence, {ahead.data.names[0]!r}"])
    console.save_picture(plot, lambda: dispatch.plot(ahead))
    console.print_rows(ahead.to_frame(), output, as_json)


def _how_far(loaded: ModelFile, steps: int | None, times: list[float] | None) -> dict[str, object]:
    """The keyword that tells the model's `forecast` how far ahead to look."""
    if not loaded.is_in_continuous_time:
        if times is not None:
            loaded.require("--at", Ability.OBSERVED_IN_TIME)
        return {"steps": steps or _DEFAULT_STEPS}
    if times is None or steps is not None:
        raise InputError(f"{loaded.path} is in continuous time and has no steps; name the times, as in --at 1,5,10")
    return {"at": times}
