"""`sepset decode`."""

from typing import Annotated

from typer import Option

from sepset.cli import options
from sepset.core.errors import InputError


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
    text: options.Text,
    file: options.File,
) -> None:
    """Give the hidden states, the tags, the words or the blanks filled, beside the input's own columns."""
    import sepset as ss
    from sepset.cli import console, series, show, texts
    from sepset.core.names import choose
    from sepset.formats import files
    from sepset.formats.tables import writer
    from sepset.views.hmm import rows, summary

    loaded = show.load(model, "decode", "hmm", "bayesnet", *texts.KINDS)
    if loaded.kind != "hmm" and (plot or segments or method != "viterbi" or columns != options.Columns()):
        raise InputError(f"--plot, --segments, --method and the choice of columns are for an HMM, not a {loaded.kind}")
    if loaded.kind == "bayesnet":
        from sepset.cli import findings

        console.check_outputs([model, data], (output, writer.check_extension))
        console.print_rows(findings.filled(loaded, data, file.reading(), unknown), output, json)
        return
    if loaded.kind != "hmm":
        console.check_outputs([model, data], (output, texts.check_output))
        texts.decode(loaded, data, text, file.encoding, output, json)
        return
    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    choose(method, ("viterbi", "posterior"), "method")
    with files.about(data):
        found = series.read_for(loaded, data, columns.selection(), file.reading())
        path = loaded.decode(found.data, method, unknown=unknown)
    if not path.possible:
        console.remark([summary.verdict(path).rstrip(".")])
    frame = rows.stays(path, found) if segments else rows.steps(path, found)
    facts = {"log_score": path.log_score, "log_posterior": path.log_posterior} if json else None
    console.save_picture(plot, lambda: ss.plot(path))
    console.print_rows(frame, output, json, facts)
