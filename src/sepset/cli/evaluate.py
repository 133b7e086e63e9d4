"""`sepset evaluate`."""

from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError


def command(
    model: options.Model,
    data: Annotated[str, Argument(metavar="DATA", help="A file with the true labels; for an HMM, its data.")],
    *,
    output: options.Output = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="What to predict, or the true states or classes.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="N", help="For a network: cross-validate; 0 does not. Default: 10 on the table it was learned from."
        ),
    ] = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    seed: options.Seed = 0,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Compare a model's labels with the true ones. An HMM with no --target is checked by its pseudo-residuals.

    -o writes each row's prediction or residuals; for text, a row for each label.
    """
    from sepset.cli import console, findings, series, show, texts
    from sepset.formats import files
    from sepset.formats.tables import writer

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "evaluate", "bayesnet", "hmm", "hmm-classifier", *texts.KINDS)
    if folds is not None:
        show.require(loaded, model, "--folds", "bayesnet")
    if loaded.kind in ("hmm", "hmm-classifier"):
        with files.about(data):
            found, rows = _sequences(
                loaded,
                series.read_for(loaded, data, replace(columns.selection(), labels=target), file.reading()),
                seed,
                unknown,
            )
        show.finish_answer(found, output, json, plot, rows)
        return
    if columns != options.Columns() or (target is not None and loaded.kind != "bayesnet"):
        raise InputError(f"a {loaded.kind} finds its own columns")
    if loaded.kind == "bayesnet":
        with findings.cases(loaded, data, file.reading()) as (table, cases), console.progress() as callback:
            found = loaded.evaluate(cases, target, folds=folds, seed=seed, unknown=unknown, callback=callback)
        rows = writer.beside(table.frame, findings.predicted(found.target, found.labels, found.probabilities))
        show.finish_answer(found, output, json, plot, rows)
        return
    examples = texts.examples(loaded.kind, texts.read(data, text, file.encoding, "words"), data)
    with files.about(data):
        tags = [tag for sentence in examples[1] for tag in sentence if tag is not None] if len(examples) > 1 else []
        if len(strange := [tag for tag in tags if tag not in loaded.labels]) > len(tags) / 2:
            raise InputError(f"most tags, such as {strange[0]!r}, are not the model's; choose theirs with --tag-column")
        found = loaded.evaluate(*examples)
    show.finish_answer(found, output, json, plot)


def _sequences(model: Any, found: Any, seed: int, unknown: str) -> tuple[Any, Any]:
    """The result, and its rows."""
    import polars as pl

    from sepset.cli import findings, series
    from sepset.formats.tables.writer import beside
    from sepset.models.evaluation import evaluate

    if found.labels is None:
        if model.kind != "hmm":
            raise InputError("name the column of true classes with --target")
        check = model.check(found.data, seed, unknown=unknown)
        return check, beside(found.rows(), (pl.Series(*each, nan_to_null=True) for each in check.columns().items()))
    true = found.data.align(found.labels, "labels")
    if model.kind == "hmm":
        if not {str(label) for label in set(true.tolist())} & set(map(str, model.states)):
            raise InputError(f"no label names a state; the states are {', '.join(map(repr, model.states))}")
        return evaluate(true, model.decode(found.data, unknown=unknown).states.steps, None, model.states), None
    result = model.evaluate(found.data, found.data.like(true), unknown=unknown)
    return result, beside(series.named(found.data), findings.predicted("class", model.classes, result.probabilities))
