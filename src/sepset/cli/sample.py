"""`sepset sample`."""

from typing import Annotated

from typer import Option

from sepset.cli import options


def command(
    model: options.Model,
    output: options.Output = None,
    count: Annotated[int, Option("--steps", "-n", metavar="N", min=1, help="The length of each sequence.")] = 100,
    sequences: Annotated[int, Option(metavar="N", min=1, max=100_000_000, help="How many sequences.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Give a seed to get the same sample again.")] = None,
    plot: options.Plot = None,
    json: options.Json = False,
) -> None:
    """Simulate data from a model."""
    import sepset as ss
    from sepset.cli import console, show
    from sepset.formats.tables import writer

    console.check_outputs([model], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "sample", "hmm")
    drawn = loaded.sample(count if sequences == 1 else [count] * sequences, seed)
    console.print_rows(drawn.to_frame(), output, json)
    console.save_picture(plot, lambda: ss.plot(loaded, drawn.values))
