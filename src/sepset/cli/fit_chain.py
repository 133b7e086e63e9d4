"""`sepset fit chain`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from sepset.cli import fit_continuous, options
from sepset.core.errors import InputError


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
    outcomes: options.Outcomes,
    credit: Annotated[str | None, Option(metavar="FILE", help="For attribution: write each channel's credit.")] = None,
    rates: fit_continuous.Rates,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A Markov chain, from sequences of states or a table of events. From paths and their conversions, attribution."""
    import sepset as ss
    from sepset.cli import attribution, console, finishing, folders
    from sepset.formats import files, models
    from sepset.formats.series.reader import read_series
    from sepset.formats.series.selection import NAMES
    from sepset.formats.tables import writer
    from sepset.views.document import Paragraph

    if rates.continuous:
        of_steps = {"absorbing": absorbing, "end": end, "memory": memory != 1, "smoothing": smoothing, "credit": credit}
        fit_continuous.refuse(of_steps | vars(outcomes))
        fit_continuous.run(
            data, rates, columns=columns, file=file, scheduler=scheduler, output=output, plot=plot, as_json=json
        )
        return

    rates.refuse_without_continuous()
    check_model_file = partial(models.check_extension, kind="chain")
    console.check_outputs(
        [data], (output, check_model_file), (credit, writer.check_extension), (plot, console.check_picture)
    )
    # A chain reads one column of names, and events with the same time keep the file's order.
    selection = replace(outcomes.added_to(columns.selection()), kinds=[NAMES], ties="keep", single=True)
    absorbing_states = options.split(absorbing)
    fit = partial(ss.MarkovChain.fit, absorbing=absorbing_states, order=memory, smoothing=smoothing, end=end)

    with ExitStack() as stack:
        if folders.wanted(data, scheduler):
            series = stack.enter_context(folders.series(data, scheduler, file, selection))
        else:
            stack.enter_context(files.about(data))
            series = read_series(data, selection, file.reading())
            console.remark(series.notes)
        if series.paths is None:
            if credit is not None:
                raise InputError("--credit is for a table of paths and their conversions")
            model = fit(series.data)
            console.remark(fit_continuous.pointer(series, model.source))
        elif absorbing or end:
            raise InputError("a table of conversions says how each path ends, so it takes no --absorbing or --end")
        else:
            credited = ss.Attribution.of_table(series.paths, memory, smoothing)
            absorbing_states = series.paths.outcomes

    extra = finishing.Extra({}, [])
    if isinstance(series.data, ss.Sequences):  # The test needs the data in memory, so a table in parts goes without.
        test = ss.MarkovChain.test_order(series.data, memory, absorbing=absorbing_states, end=end)
        extra = finishing.Extra({"order_test": vars(test)}, [Paragraph(f"Test of order: {test}.")])
    if series.paths is None:
        finishing.finish_fit(model, output, json, plot, extra=extra)
    else:
        attribution.finish(credited, extra, output, credit, json, plot)
