"""`sepset forecast`."""

from typing import Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError


def command(
    model: options.Model,
    data: Annotated[str | None, Argument(metavar="[DATA]", help="The steps so far, to go on from.")] = None,
    *,
    output: options.Output = None,
    steps: Annotated[int, Option("--steps", "-n", metavar="N", min=1, help="How far ahead.")] = 10,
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
    from sepset.formats import files
    from sepset.formats.tables import writer

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "forecast", "chain")
    if data is None:
        if start is None and loaded.initial is None:
            raise InputError("the chain has no initial law; give --start STATE, or a file of the steps so far")
        forecasts, names = [loaded.forecast(steps=steps, start=options.law(start))], [None]
    else:
        with files.about(data):
            sequences = series.read_for(loaded, data, columns.selection(), file.reading()).data
            forecasts = [loaded.forecast(each, steps, start=start, unknown=unknown) for each in sequences]
        names = list(sequences.names)  # type: ignore[arg-type]
    frame = pl.concat(each.to_frame() for each in forecasts)
    if len(names) > 1:
        frame = frame.insert_column(0, pl.Series("sequence", [name for name in names for _ in range(steps)]))
        console.remark([f"the plot is of the first sequence, {names[0]!r}"] if plot else [])
    console.save_picture(plot, lambda: ss.plot(forecasts[0]))
    console.print_rows(frame, output, json)
