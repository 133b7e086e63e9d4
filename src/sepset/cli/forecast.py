"""`sepset forecast`."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError


def command(
    model: options.Model,
    data: Annotated[str | None, Argument(metavar="[DATA]", help="The steps so far, to go on from.")] = None,
    *,
    output: options.Output = None,
    steps: Annotated[int, Option("--steps", "-n", metavar="N", min=1, help="How far ahead.")] = 10,
    level: Annotated[float, Option(metavar="SHARE", help="For an HMM: how much each interval covers.")] = 0.95,
    covariates: options.Covariates = None,
    start: options.Start = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Give the law of each of the next steps."""
    import polars as pl

    import sepset as ss
    from sepset.cli import console, series, show
    from sepset.core.sequences import spacing_notes
    from sepset.formats import files
    from sepset.formats.tables import writer

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "forecast", "chain", "hmm")
    if start is not None or covariates is not None:
        show.require(loaded, model, *(("--start", "chain") if start is not None else ("--covariates", "hmm")))
    settings: dict[str, Any] = {"steps": steps, "unknown": unknown, "start": options.law(start)}
    if loaded.kind == "hmm":
        settings = {
            "steps": steps,
            "unknown": unknown,
            "level": level,
            "covariates": series.covariates(loaded, covariates, file.reading()),
        }
    names: Sequence[Any] = [None]
    uneven: Sequence[str] = ()
    if data is None:
        if start is None and loaded.initial is None:
            raise InputError("the chain has no initial law; give --start STATE, or a file of the steps so far")
        forecasts = [loaded.forecast(**settings)]
    else:
        with files.about(data):
            sequences = series.read_for(loaded, data, columns.selection(), file.reading()).data
            loaded.log_likelihood(sequences, unknown=unknown)  # So that a bad value is named by its line.
            each = [sequences] if len(sequences) == 1 else sequences
            forecasts, names = [loaded.forecast(one, **settings) for one in each], sequences.names
            uneven = spacing_notes(sequences.source)
    console.remark(["means and intervals come from simulated paths"] * (not getattr(forecasts[0], "exact", True)))
    console.remark([*forecasts[0].notes, *uneven])
    frame = pl.concat(each.to_frame() for each in forecasts)
    if len(names) > 1:
        frame = writer.beside(series.named(sequences)[[n // steps for n in range(len(frame))]], frame)
        console.remark([f"the plot is of the first sequence, {names[0]!r}"] if plot else [])
    console.save_picture(plot, lambda: ss.plot(forecasts[0]))
    console.print_rows(frame, output, json)
