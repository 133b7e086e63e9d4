"""`sepset decode`."""

from typing import Annotated

from typer import Option

from sepset.cli import options
from sepset.cli.stream import Live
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
    best: Annotated[int | None, Option(metavar="N", help="Add the N likeliest paths of one sequence.")] = None,
    draws: Annotated[int | None, Option(metavar="N", help="Add N paths drawn from the posterior.")] = None,
    segmenter: Annotated[
        str | None, Option(metavar="MODEL", help="For a tagger: first cut text that has no spaces with this model.")
    ] = None,
    seed: options.Seed = 0,
    live: Live,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    plot: options.Plot = None,
    json: options.Json = False,
    text: options.Text,
    file: options.File,
) -> None:
    """Give the hidden states, the tags, the words or the blanks filled, beside the input's own columns."""
    import sepset as ss
    from sepset.cli import console, findings, folders, series, show, stream, texts
    from sepset.core.names import choose
    from sepset.formats import files
    from sepset.formats.tables import writer
    from sepset.views.hmm import rows, summary

    if live != Live():
        if output or plot or segments or best or draws or method != "viterbi" or not live.stream:
            raise InputError(
                "--lag and --resume go with --stream, which prints as it goes, and has only the past to go on"
            )
        if scheduler or device != "cpu":
            raise InputError("--stream takes one step at a time, on this machine's cpu")
        stream.run(model, data, live, columns, unknown, json, file)
        return
    loaded = show.load(model, "decode", "hmm", "hmm-classifier", "bayesnet", *texts.KINDS)
    if plot or segments or best or draws or method != "viterbi":
        show.require(loaded, model, "each of --plot, --segments, --method, --best and --draws", "hmm")
    if segmenter is not None:
        show.require(loaded, model, "--segmenter", "tagger")
    if columns != options.Columns():
        show.require(loaded, model, "a choice of columns", "hmm", "hmm-classifier")
    settings = {"unknown": unknown} | show.on_device(loaded, model, device)
    if folders.wanted(data, scheduler):
        show.require(loaded, model, "a folder", "hmm", "bayesnet")
        folders.refuse(plot=plot, segments=segments, best=best, draws=draws, json=json)
        if output is None:
            raise InputError("a folder is decoded into a new folder; name it with -o")
        with folders.for_model(data, scheduler, file, columns.selection()) as whole:
            whole.decode(loaded, output, **settings, **({"method": method} if loaded.kind == "hmm" else {}))
        return
    if device != "cpu" and (best or draws):
        raise InputError("--best and --draws run on the cpu alone")
    if loaded.kind == "bayesnet":
        console.check_outputs([model, data], (output, writer.check_extension))
        console.print_rows(findings.filled(loaded, data, file.reading(), unknown), output, json)
        return
    if loaded.kind in texts.KINDS:
        console.check_outputs([model, data, segmenter], (output, texts.check_output))
        cutter = None if segmenter is None else show.load(segmenter, "--segmenter", "segmenter")
        texts.decode(loaded, data, text, file.encoding, output, json, cutter)
        return
    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    choose(method, ("viterbi", "posterior"), "method")
    with files.about(data):
        found = series.read_for(loaded, data, columns.selection(), file.reading())
        if loaded.kind == "hmm-classifier":
            predictions = findings.predicted("class", loaded.classes, loaded.predict_proba(found.data, unknown=unknown))
            console.print_rows(writer.beside(series.named(found.data), predictions), output, json)
            return
        path = loaded.decode(found.data, method, **settings)
        ranked = [] if best is None else loaded.best_paths(found.data, best, unknown=unknown)
        drawn = [] if draws is None else loaded.sample_paths(found.data, draws, seed, unknown=unknown)
    if segments and (ranked or drawn):
        raise InputError("--segments is of one path, and takes no --best or --draws")
    console.remark(f"best_{n} has log P(path | data) = {each.log_posterior:.4f}" for n, each in enumerate(ranked, 1))
    if not path.possible:
        console.remark([summary.verdict(path).rstrip(".")])
    frame = rows.stays(path, found) if segments else rows.steps(path, found)
    frame = writer.beside(frame, [*rows.alternatives(ranked, "best"), *rows.alternatives(drawn, "draw")])
    facts = {"log_score": path.log_score, "log_posterior": path.log_posterior} if json else None
    console.save_picture(plot, lambda: ss.plot(path))
    console.print_rows(frame, output, json, facts)
