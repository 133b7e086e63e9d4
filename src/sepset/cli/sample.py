"""`sepset sample`."""

from typing import Annotated

from typer import Option

from sepset.cli import options


def command(
    model: options.Model,
    *,
    output: options.Output = None,
    count: Annotated[
        int, Option("--count", "--steps", "-n", metavar="N", min=1, help="Steps in each sequence, or rows.")
    ] = 100,
    sequences: Annotated[int, Option(metavar="N", min=1, max=100_000_000, help="How many sequences.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Give a seed to get the same sample again.")] = None,
    start: options.Start = None,
    covariates: options.Covariates = None,
    known: options.Findings,
    method: Annotated[str, Option(metavar="exact|gibbs", help="For a network or a field.")] = "exact",
    plot: options.Plot = None,
    json: options.Json = False,
) -> None:
    """Simulate data from a model."""
    import sepset as ss
    from sepset.cli import console, show
    from sepset.core.frames import make_frame
    from sepset.core.names import choose
    from sepset.formats.tables import writer

    console.check_outputs([model], (output, writer.check_extension), (plot, console.check_picture))
    loaded = show.load(model, "sample", "hmm", "chain", "bayesnet", "mrf")
    if start is not None:
        show.require(loaded, model, "--start", "chain")
    if covariates is not None:
        show.require(loaded, model, "--covariates", "hmm")
    if sequences > 1:
        show.require(loaded, model, "--sequences", "hmm", "chain")
    if known != options.Findings() or method != "exact":
        show.require(loaded, model, "evidence or a method", "bayesnet", "mrf")
    if loaded.kind in ("bayesnet", "mrf"):
        from sepset.cli import findings

        arguments = findings.known(loaded, known)
        if choose(method, ("exact", "gibbs"), "method") == "gibbs":
            from sepset.views.factored.summary import trust

            draws = loaded.gibbs(count, seed, **arguments)
            console.remark(line.rstrip(".") for line in trust(draws))
            frame = draws.to_frame()
        else:
            frame, draws = loaded.sample(count, seed, **arguments), None
        console.remark(
            ["the plot shows the probabilities that the rows were drawn from"] * bool(plot and draws is None)
        )
        console.save_picture(plot, lambda: ss.plot(loaded.marginals(**arguments) if draws is None else draws))
        console.print_rows(frame, output, json)
        return
    if loaded.kind == "chain":
        values = loaded.sample([count] * sequences, seed, start=options.law(start))
        column = {str(loaded.source.columns[0]) if loaded.source else "value": values.steps}
        frame = make_frame(values.index_columns(column, loaded.source) | column)
    else:
        from sepset.cli import series

        given = series.covariates(loaded, covariates, options.File().reading())
        drawn = loaded.sample([count] * sequences, seed, covariates=given)
        values, frame = drawn.values, drawn.to_frame()
    console.save_picture(plot, lambda: ss.plot(loaded, values))
    console.print_rows(frame, output, json)
