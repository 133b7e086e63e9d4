"""`sepset score`."""

from sepset.cli import options


def command(
    model: options.Model,
    data: options.Data,
    *,
    output: options.Output = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    json: options.Json = False,
    file: options.File,
) -> None:
    """Print the log-likelihood of data, in all and by sequence."""
    from sepset.cli import console, series, show
    from sepset.core import names
    from sepset.core.frames import make_frame
    from sepset.formats import files
    from sepset.formats.tables import writer
    from sepset.views.document import Document, rows_table

    console.check_outputs([model, data], (output, writer.check_extension))
    loaded = show.load(model, "score", "hmm", "chain")
    with files.about(data):
        asked = columns.selection()
        sequences = series.read_for(loaded, data, asked, file.reading()).data
        scores = loaded.log_likelihoods(sequences, unknown=unknown)
    each = {"sequence": list(sequences.names), "steps": sequences.lengths, "log_likelihood": scores}
    total, steps = float(scores.sum()), len(sequences.steps)
    if output is not None:
        writer.write_table(make_frame(each), output)
    if output == "-":
        return
    if json:
        rows = [dict(zip(each, row, strict=True)) for row in zip(*each.values(), strict=True)]
        console.print_json({"log_likelihood": total, "steps": steps, "rows": rows})
        return
    document = Document().add(
        f"Log-likelihood {total:.4f} on {names.counted(steps, 'step')}: {total / steps:.6g} a step."
    )
    if total == float("-inf"):
        hint = (
            "`sepset decode` names the step" if loaded.kind == "hmm" else "Fit with --smoothing to allow unseen moves"
        )
        document.add(f"The model gives this data probability zero. {hint}.")
    if len(sequences) > 1:
        document.add(rows_table("By sequence", list(each), list(each.values())))
    console.print_document(document)
