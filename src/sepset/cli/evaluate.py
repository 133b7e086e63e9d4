"""`sepset evaluate`."""

from typing import Annotated

from typer import Argument

from sepset.cli import options


def command(
    model: options.Model,
    data: Annotated[str, Argument(metavar="DATA", help="A file with the true labels.")],
    *,
    output: options.Output = None,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Compare a model's labels with the true ones."""
    from sepset.cli import console, show, texts
    from sepset.formats import files
    from sepset.formats.tables import writer

    console.check_outputs([model, data], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "evaluate", *texts.KINDS)
    examples = texts.examples(loaded.kind, texts.read(data, text, encoding, "words"), data)
    with files.about(data):
        found = loaded.evaluate(*examples)
    show.finish_answer(found, output, json, plot)
