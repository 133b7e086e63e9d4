"""`sepset query`."""

from typing import Annotated, Any

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError


def command(
    model: options.Model,
    variables: Annotated[
        list[str] | None, Argument(metavar="[VARIABLE]...", help="What to ask about. Default: all.")
    ] = None,
    *,
    known: options.Findings,
    joint: Annotated[bool, Option("--joint", help="One table over the variables together.")] = False,
    best: Annotated[bool, Option("--best", help="Their likeliest states together: the best explanation.")] = False,
    independent: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Whether the graph makes these independent; each may be a list."),
    ] = None,
    given: Annotated[list[str] | None, Option(metavar="C,D", help="With --independent, what is known.")] = None,
    rows: Annotated[str | None, Option(metavar="TABLE", help="Predict the variables for each row of a table.")] = None,
    unknown: options.Unknown = "error",
    max_memory: options.MaxMemory = 4.0,
    output: options.Output = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Ask a network for posteriors, the best explanation, or independence."""
    from sepset.cli import console, findings, show
    from sepset.formats.tables import writer

    console.check_outputs(
        [model, rows, known.evidence_file], (output, writer.check_extension), (plot, console.check_picture)
    )
    if sum(map(bool, (joint, best, independent, rows))) > 1:
        raise InputError("choose one of --joint, --best, --independent and --rows")
    if given and not independent:
        raise InputError("--given goes with --independent; give evidence as -e VARIABLE=STATE")
    loaded = show.load(model, "query", "bayesnet")
    asked = [
        each for name in variables or [] for each in ([name] if name in loaded.variables else options.split([name]))
    ]
    if strays := [name for name in asked if "=" in name and name not in loaded.variables]:
        raise InputError(f"each finding needs its own -e: write -e {strays[0]}")
    arguments = findings.known(loaded, known)
    if independent:
        if asked or plot or output or arguments["likelihoods"] or arguments["do"]:
            raise InputError("--independent takes only --given, -e and --json")
        _independence(loaded, independent, [*options.split(given), *arguments["evidence"]], json)
    elif rows:
        if not asked or plot or any(arguments.values()):
            raise InputError("--rows needs the variables to predict, and takes no -e, --likelihood, --do or --plot")
        with findings.cases(loaded, rows, file.reading()) as (table, cases):
            added = [
                column for name in asked for column in _predictions(loaded, cases, name, unknown, max_memory * 1e9)
            ]
        console.print_rows(writer.beside(table.frame, added), output, json)
    else:
        ask = loaded.joint if joint else loaded.most_probable if best else loaded.marginals
        answer = ask(asked or None, **arguments, max_memory=max_memory * 1e9)
        show.finish_answer(answer, output, json, plot)


def _independence(model: Any, sides: tuple[str, str], given: list[str], as_json: bool) -> None:
    from sepset.cli import console
    from sepset.views.bayesnet.summary import independence
    from sepset.views.document import Document

    sentence, facts = independence(model, options.split([sides[0]]), options.split([sides[1]]), given)
    if as_json:
        console.print_json(facts)
    else:
        console.print_document(Document().add(sentence))


def _predictions(model: Any, cases: Any, variable: str, unknown: str, max_memory: float) -> list[Any]:
    import polars as pl

    name, states = model.variables.names[model.variables.position(variable)], model.variables[variable]
    laws = model.predict_proba(cases, name, unknown=unknown, max_memory=max_memory)
    likeliest = pl.Series(f"predicted_{name}", list(map(str, states))).gather(laws.argmax(axis=1))
    return [likeliest, *(pl.Series(f"p_{name}_{state}", law) for state, law in zip(states, laws.T, strict=True))]
