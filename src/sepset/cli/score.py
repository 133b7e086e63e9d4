"""`sepset score`."""

from typing import Any

from sepset.cli import options
from sepset.core.errors import InputError

_HINTS = {
    "hmm": "`sepset decode` names the step",
    "chain": "Fit with --smoothing to allow moves that were never seen",
    "bayesnet": "`sepset query --rows` names the cells that conflict",
    "mrf": "`sepset query --rows` names the cells that conflict",
}


def command(
    model: options.Model,
    data: options.Data,
    *,
    output: options.Output = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    json: options.Json = False,
    file: options.File,
) -> None:
    """Print the log-likelihood of data, in all and by sequence or row."""
    from sepset.cli import console, folders, series, show
    from sepset.core import names
    from sepset.core.frames import make_frame
    from sepset.formats import files
    from sepset.formats.tables import writer
    from sepset.views.document import Document, rows_table

    loaded = show.load(model, "score", "hmm", "chain", "bayesnet", "mrf")
    settings = {"unknown": unknown} | show.on_device(loaded, model, device)
    if folders.wanted(data, scheduler):
        with folders.for_model(data, scheduler, file, columns.selection()) as whole:
            total = whole.score(loaded, output, **settings)
        if json:
            console.print_json({"log_likelihood": total})
        else:
            console.print_document(Document().add(f"Log-likelihood {total:.4f}."))
        return
    console.check_outputs([model, data], (output, writer.check_extension))
    each: dict[str, Any]
    if loaded.kind in ("bayesnet", "mrf"):
        from sepset.cli import findings

        if columns != options.Columns():
            raise InputError("each row is scored by the columns that name its variables; no others can be chosen")
        with findings.cases(loaded, data, file.reading()) as (table, cases):
            scores = loaded.log_likelihoods(cases, unknown=unknown)
            total = loaded.total_log_likelihood(scores, cases)
        each = {"row": range(len(scores))} if table.lines is None else {"line": table.lines}
        unit, steps, rows = "row", len(scores), table.frame
    else:
        with files.about(data):
            sequences = series.read_for(loaded, data, columns.selection(), file.reading()).data
            scores = loaded.log_likelihoods(sequences, **settings)
        each = {"sequence": list(sequences.names), "steps": sequences.lengths}
        unit, steps, total = "step", len(sequences.steps), float(scores.sum())
        rows = writer.beside(series.named(sequences), make_frame({"steps": sequences.lengths}))
    each["log_likelihood"] = scores
    if output is not None:
        writer.write_table(writer.beside(rows, make_frame({"log_likelihood": scores})), output)
    if output == "-":
        return
    if json:
        records = [dict(zip(each, row, strict=True)) for row in zip(*each.values(), strict=True)]
        console.print_json(
            {"log_likelihood": total, f"{unit}_count" if unit == "row" else "steps": steps, "rows": records}
        )
        return
    document = Document().add(
        f"Log-likelihood {total:.4f} on {names.counted(steps, unit)}: {total / steps:.6g} a {unit}."
    )
    if total == float("-inf"):
        first = next(iter(each))
        document.add(
            f"The model gives probability zero to {first} {each[first][int(scores.argmin())]}. {_HINTS[loaded.kind]}."
        )
    if len(scores) > 1:
        document.add(rows_table("By row" if unit == "row" else "By sequence", list(each), list(each.values())))
    console.print_document(document)
