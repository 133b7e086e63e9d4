"""`sepset evaluate`."""

from typing import Annotated

from typer import Argument, Option

from sepset.cli import options


def command(
    model: options.Model,
    data: Annotated[str, Argument(metavar="DATA", help="A file with the true labels.")],
    *,
    output: options.Output = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="For a network: what to predict.")] = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="N", help="For a network: cross-validate; 0 does not. Default: 10 on the table it was learned from."
        ),
    ] = None,
    unknown: options.Unknown = "error",
    seed: options.Seed = 0,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Compare a model's labels with the true ones. For a network, -o writes each row's prediction."""
    from sepset.cli import console, findings, show, texts
    from sepset.formats import files
    from sepset.formats.tables import writer

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "evaluate", "bayesnet", *texts.KINDS)
    if target is not None or folds is not None:
        show.require(loaded, model, "--target or --folds", "bayesnet")
    if loaded.kind == "bayesnet":
        weights = loaded.learned and loaded.learned.recipe.weights
        with findings.cases(loaded, data, file.reading(), weights) as (table, cases), console.progress() as callback:
            found = loaded.evaluate(cases, target, folds=folds, seed=seed, unknown=unknown, callback=callback)
        rows = writer.beside(table.frame, findings.predicted(found.target, found.labels, found.probabilities))
        show.finish_answer(found, output, json, plot, rows)
        return
    examples = texts.examples(loaded.kind, texts.read(data, text, file.encoding, "words"), data)
    with files.about(data):
        found = loaded.evaluate(*examples)
    show.finish_answer(found, output, json, plot)
