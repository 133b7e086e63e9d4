"""`sepset fit hmm`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from sepset.cli import options
from sepset.core.errors import InputError


def command(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    states: Annotated[
        str | None,
        Option("--states", "-k", metavar="N|A,B", help="How many states, or names from lowest mean up. Default: 2."),
    ] = None,
    columns: options.Columns,
    labels: Annotated[str | None, Option(metavar="COLUMN", help="Known states; blank where unknown.")] = None,
    emissions: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="gaussian, poisson or categorical; COLUMN=KIND for one column."),
    ] = None,
    covariance: Annotated[str, Option(metavar="KIND", help="diagonal, full or shared.")] = "diagonal",
    smoothing: Annotated[float, Option(metavar="COUNT", help="Add this to every count in a probability table.")] = 0.0,
    restarts: Annotated[int, Option(metavar="N", help="How many starts to try.")] = 10,
    max_iter: Annotated[int, Option(metavar="N", help="The most iterations.")] = 1000,
    tol: Annotated[float, Option(metavar="GAIN", help="Stop at this gain in log-likelihood a step.")] = 1e-8,
    start: Annotated[str | None, Option(metavar="MODEL", help="Start from this model; its zeros stay.")] = None,
    freeze: Annotated[list[str] | None, Option(metavar="NAME", help="With --start, parameters to hold.")] = None,
    seed: options.Seed = 0,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A hidden Markov model. Numbers are Gaussian and text is categorical, unless --emissions says otherwise."""
    import sepset as ss
    from sepset.cli import console, series, show
    from sepset.formats import files, models
    from sepset.formats.series.reader import read_series

    console.check_outputs([data], (output, partial(models.check_extension, kind="hmm")), (plot, console.check_picture))
    if start and (states or emissions or covariance != "diagonal"):
        raise InputError("--start sets the states, the emissions and the covariance, so they cannot be given too")
    if freeze and not start:
        raise InputError("--freeze holds parameters of a model given with --start")
    kinds = _kinds(options.split(emissions))
    asked, reading = (
        replace(columns.selection(), labels=labels),
        file.reading(),
    )
    first = None if start is None else show.load(start, "--start", "hmm")
    with files.about(data), console.progress() as callback:
        if first is not None:
            found = series.read_for(first, data, asked, reading)
            model = first.refit(
                found.data,
                labels=found.labels,
                freeze=options.split(freeze),
                smoothing=smoothing,
                max_iter=max_iter,
                tol=tol,
                callback=callback,
            )
        else:
            found = read_series(data, replace(asked, kinds=kinds), reading)
            console.remark(found.notes)
            model = ss.HMM.fit(
                found.data,
                _states(states),
                labels=found.labels,
                emissions=found.kinds,
                covariance=covariance,
                smoothing=smoothing,
                restarts=restarts,
                max_iter=max_iter,
                tol=tol,
                seed=seed,
                callback=callback,
            )
    show.finish_fit(model, output, json, plot, found.data)


def _states(text: str | None) -> int | list[str] | None:
    if text is None or "," in text:
        return None if text is None else options.split([text])
    if not text.strip().isdecimal():
        raise InputError(f"--states is {text!r}; give a count such as 3, or names such as low,high")
    return int(text)


def _kinds(given: list[str]) -> list[str] | dict[str, str]:
    from sepset.core.names import choose
    from sepset.models.hmm.emissions.choice import KINDS

    pairs = [each.rpartition("=") for each in given]
    kinds = [choose(kind.strip().lower(), KINDS, "emission") for _, _, kind in pairs]
    if len({bool(column) for column, _, _ in pairs}) > 1:
        raise InputError("in --emissions, name the column of every kind (count=poisson), or of none")
    return {pair[0]: kind for pair, kind in zip(pairs, kinds, strict=True)} if pairs and pairs[0][0] else kinds
