"""`sepset decode`."""

from typing import Annotated

from typer import Option

from sepset.cli import options


def command(
    model: options.Model,
    data: options.Data,
    *,
    output: options.Output = None,
    method: Annotated[
        str,
        Option(metavar="NAME", help="viterbi: the likeliest path. posterior: the likeliest state at each step."),
    ] = "viterbi",
    segments: Annotated[bool, Option("--segments", help="One row for each stay in a state, not each step.")] = False,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Give the hidden state of each row and each state's probability, beside the input's own columns."""
    import sepset as ss
    from sepset.cli import console, series, show
    from sepset.core.names import choose
    from sepset.formats import files
    from sepset.formats.tables import writer
    from sepset.views.hmm import rows, summary

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    choose(method, ("viterbi", "posterior"), "method")
    loaded = show.load(model, "decode", "hmm")
    with files.about(data):
        found = series.read_for(loaded, data, columns.selection(), file.reading())
        path = loaded.decode(found.data, method, unknown=unknown)
    if not path.possible:
        console.remark([summary.verdict(path).rstrip(".")])
    frame = rows.stays(path, found) if segments else rows.steps(path, found)
    facts = {"log_score": path.log_score, "log_posterior": path.log_posterior} if json else None
    console.save_picture(plot, lambda: ss.plot(path))
    console.print_rows(frame, output, json, facts)
