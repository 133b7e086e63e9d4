"""`sepset query`."""

import math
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
    log_z: Annotated[bool, Option("--log-z", help="Only log Z; for a network, log P(evidence).")] = False,
    independent: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Whether the graph makes these independent; each may be a list."),
    ] = None,
    given: Annotated[list[str] | None, Option(metavar="C,D", help="With --independent, what is known.")] = None,
    rows: Annotated[str | None, Option(metavar="TABLE", help="Predict the variables for each row of a table.")] = None,
    unknown: options.Unknown = "error",
    how: options.Method,
    output: options.Output = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Ask a network or a field for posteriors, the best explanation, log Z or independence.

    -o also takes a name that ends in .PR, .MAR or .MAP, for the UAI competition's result files.
    """
    from sepset.cli import console, findings, show
    from sepset.formats import files
    from sepset.formats.networks.uai import save_result
    from sepset.formats.tables import writer

    task = {".pr": "log_z", ".mar": "marginals", ".map": "best"}.get(files.extension(output or ""))
    console.check_outputs(
        [model, rows, known.evidence_file],
        (output, str if task else writer.check_extension),
        (plot, console.check_picture),
    )
    best, log_z = best or task == "best", log_z or task == "log_z"
    if sum(map(bool, (joint, best, log_z, independent, rows, task == "marginals"))) > 1 or (task and variables):
        raise InputError(
            "choose one of --joint, --best, --log-z, --independent and --rows; a UAI result is of all variables"
        )
    if (joint or rows or independent) and how != options.Method(max_memory=how.max_memory):
        raise InputError("--joint, --rows and --independent are exact, and take no --method")
    if given and not independent:
        raise InputError("--given goes with --independent; give evidence as -e VARIABLE=STATE")
    loaded = show.load(model, "query", "bayesnet", "mrf")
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
                column for name in asked for column in _predictions(loaded, cases, name, unknown, how.max_memory * 1e9)
            ]
        console.print_rows(writer.beside(table.frame, added), output, json)
    elif log_z:
        if asked or plot or (output and not task):
            raise InputError("--log-z is one number, so it takes no variables or --plot, and -o only for a .PR file")
        _log_z(loaded, arguments, how, output, json)
    elif joint:
        show.finish_answer(loaded.joint(asked, **arguments, max_memory=how.max_memory * 1e9), output, json, plot)
    else:
        answer = (loaded.most_probable if best else loaded.marginals)(asked or None, **arguments, **how.keywords())
        if task and output:
            save_result(answer, output)
        show.finish_answer(answer, None if task else output, json, plot)


def _log_z(model: Any, known: dict[str, Any], how: options.Method, output: str | None, as_json: bool) -> None:
    from sepset.cli import console
    from sepset.formats.networks.uai import save_result
    from sepset.views.document import Document
    from sepset.views.factored.summary import trust

    keywords = how.keywords()
    found = model.approximate(
        model.resolve_evidence(*known.values()), keywords.pop("method"), keywords.pop("max_memory"), keywords
    )
    if output is not None:
        save_result(found, output)
    if as_json:
        console.print_json(
            {"log_partition": float(found), "exact": found.exact, "converged": found.converged, **found.diagnostics}
        )
    else:
        name = "log Z" if model.kind == "mrf" else "log P(evidence)"
        console.print_document(
            Document().add(f"{name} = {found:.6f}; to base 10, {found / math.log(10):.6f}.", *trust(found))
        )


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
    from sepset.cli import console, findings
    from sepset.models.bayesnet.support import MOSTLY

    name = model.variables.names[model.variables.position(variable)]
    chances = model.predict_proba(cases, name, unknown=unknown, max_memory=max_memory)
    if model.kind == "bayesnet":
        shares = model.unseen_shares(cases, name, unknown=unknown, max_memory=max_memory)
        if guessed := int((shares > MOSTLY).sum()):
            rows = f"in {guessed:,} of {len(shares):,} rows"
            console.remark([f"{rows}, {name!r} rests mostly on parent combinations that were never seen in the data"])
    return findings.predicted(name, model.variables[name], chances)
