"""`sepset fit chain`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from sepset.cli import options


def command(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    columns: options.Columns,
    absorbing: Annotated[list[str] | None, Option(metavar="A,B", help="States that are never left.")] = None,
    end: Annotated[
        str | None, Option(metavar="NAME", help="A state to put after each sequence that just stops.")
    ] = None,
    memory: Annotated[int, Option(metavar="N", help="The chain's order: how many past steps matter.")] = 1,
    smoothing: Annotated[float, Option(metavar="COUNT", help="Add this to every count.")] = 0.0,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A Markov chain, from sequences of states or a table of events."""
    import sepset as ss
    from sepset.cli import console, folders, show
    from sepset.formats import files, models
    from sepset.formats.series.reader import read_series
    from sepset.formats.series.selection import NAMES
    from sepset.views.document import Paragraph

    check_model_file = partial(models.check_extension, kind="chain")
    console.check_outputs([data], (output, check_model_file), (plot, console.check_picture))
    # A chain reads one column of names, and events with the same time keep the file's order.
    selection = replace(columns.selection(), kinds=[NAMES], ties="keep", single=True)
    absorbing_states = options.split(absorbing)
    fit = partial(ss.MarkovChain.fit, absorbing=absorbing_states, order=memory, smoothing=smoothing, end=end)

    if folders.wanted(data, scheduler):
        # The test of order needs the data in memory, so a table in parts goes without it.
        with folders.series(data, scheduler, file, selection) as partitioned:
            show.finish_fit(fit(partitioned.data), output, json, plot)
        return

    with files.about(data):
        series = read_series(data, selection, file.reading())
        console.remark(series.notes)
        model = fit(series.data)
    test = ss.MarkovChain.test_order(series.data, memory, absorbing=absorbing_states, end=end)
    extra = show.Extra({"order_test": vars(test)}, [Paragraph(f"Test of order: {test}.")])
    show.finish_fit(model, output, json, plot, extra=extra)
