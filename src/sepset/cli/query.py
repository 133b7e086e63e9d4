"""`sepset query`."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    import polars as pl

    from sepset.cli.findings import QueryFindings
    from sepset.core.arrays import Floats
    from sepset.core.names import Name
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.factored.evidence import Evidence
    from sepset.models.protocols import TableModel

# The result files of the UAI competition. The extension of one chooses the question.
_UAI_LOG_Z = ".pr"
_UAI_MARGINALS = ".mar"
_UAI_BEST = ".map"


@dataclass(frozen=True)
class _QueryRequest:
    """What every kind of question has: the model, what is asked and known, and where the answer goes."""

    model: "TableModel"
    variables: list[str]
    known: "QueryFindings"
    method: options.Method
    output: str | None
    output_is_uai: bool
    plot: str | None
    as_json: bool

    @property
    def max_memory(self) -> float:
        """The limit in bytes."""
        return self.method.max_memory * options.BYTES_IN_A_GB

    @property
    def method_options(self) -> dict[str, object]:
        """The options that were given for an approximate method."""
        return {name: value for name, value in self.method.keywords().items() if name not in ("method", "max_memory")}


def command(
    model_path: options.Model,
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
    order: options.DecisionOrder = None,
    how: options.Method,
    output: options.Output = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    file: options.File,
) -> None:
    """Ask a network or a field for posteriors, the best explanation, log Z or independence.

    An influence diagram is asked as the network that it becomes under its best policy.

    -o also takes a name that ends in .PR, .MAR or .MAP, for the UAI competition's result files.
    """
    from sepset.cli import console, findings
    from sepset.formats import files
    from sepset.formats.tables import writer

    extension = files.extension(output or "")
    output_is_uai = extension in (_UAI_LOG_Z, _UAI_MARGINALS, _UAI_BEST)
    check_output = files.extension if output_is_uai else writer.check_extension
    inputs = [model_path, rows, known.evidence_file]
    console.check_outputs(inputs, (output, check_output), (plot, console.check_picture))

    best = best or extension == _UAI_BEST
    log_z = log_z or extension == _UAI_LOG_Z
    questions = [joint, best, log_z, bool(independent), bool(rows), extension == _UAI_MARGINALS]
    if questions.count(True) > 1 or (output_is_uai and variables):
        raise InputError(
            "choose one of --joint, --best, --log-z, --independent and --rows; a UAI result is of all variables"
        )
    if (joint or rows or independent) and how != options.Method(max_memory=how.max_memory):
        raise InputError("--joint, --rows and --independent take no --method")
    if given and not independent:
        raise InputError("--given goes with --independent; give evidence as -e VARIABLE=STATE")

    loaded = ModelFile.load(model_path).in_order(options.split(order))
    loaded.require("query", Ability.MODELS_TABLES, Ability.DECIDES)
    if rows or independent or log_z or output_is_uai:
        loaded.require("--rows, --independent, --log-z or a UAI result", Ability.MODELS_TABLES)
    if output_is_uai:
        loaded.model.require_tables("a UAI result file")
    asked = asked_variables(loaded.model, variables or [])
    if loaded.kind.can(Ability.DECIDES):
        from sepset.cli.following import under_best_policy

        for name in asked:
            loaded.model.position(name)  # It has the message for a utility.
        model, typed_findings = under_best_policy(loaded.model, known)
    else:
        model = loaded.model
        typed_findings = findings.known(model, known)
    request = _QueryRequest(
        model=model,
        variables=asked,
        known=typed_findings,
        method=how,
        output=output,
        output_is_uai=output_is_uai,
        plot=plot,
        as_json=as_json,
    )
    if independent:
        _independence(request, independent, options.split(given))
    elif rows:
        _predict_rows(request, rows, file, unknown)
    elif log_z:
        _log_z(request)
    elif joint:
        _joint(request)
    else:
        _marginals_or_best(request, best=best)


def asked_variables(model: "TableModel", arguments: list[str]) -> list[str]:
    """Return the names in the arguments. One that is not itself a variable may list several with commas."""
    asked = []
    for argument in arguments:
        asked += [argument] if argument in model.variables else options.split([argument])
    for name in asked:
        if any(sign in name for sign in "=<>") and name not in model.variables:
            raise InputError(f"each finding needs its own -e: write -e {name}")
    return asked


def _marginals_or_best(request: _QueryRequest, *, best: bool) -> None:
    from sepset.cli import finishing
    from sepset.formats.networks.uai import save_result
    from sepset.models.factored.options import is_exact

    # The command has the options of every method, and each query takes the keywords of only its own.
    if not request.model.is_mixed and not is_exact(request.method.method, request.method_options):
        from sepset.models.factored.approximate import methods

        method_table = methods.FOR_BEST_STATES if best else methods.FOR_MARGINALS
        methods.check_options(method_table, request.method.method, request.method_options)

    query = request.model.most_probable if best else request.model.marginals
    answer = query(request.variables or None, **request.known, **request.method.keywords())
    table_path = request.output
    if request.output is not None and request.output_is_uai:
        save_result(answer, request.output)
        table_path = None
    finishing.finish_answer(answer, table_path, request.as_json, request.plot)


def _joint(request: _QueryRequest) -> None:
    from sepset.cli import finishing

    answer = request.model.joint(request.variables, **request.known, max_memory=request.max_memory)
    finishing.finish_answer(answer, request.output, request.as_json, request.plot)


def _log_z(request: _QueryRequest) -> None:
    from sepset.cli import console
    from sepset.formats.networks.uai import save_result
    from sepset.views.document import Document
    from sepset.views.factored.summary import trust

    if request.variables or request.plot or (request.output and not request.output_is_uai):
        raise InputError("--log-z is one number, so it takes no variables or --plot, and -o only for a .PR file")
    model = request.model
    evidence = model.resolve_evidence(**request.known)
    log_z = model.estimate_log_partition(evidence, request.method.method, request.max_memory, request.method_options)
    if request.output is not None:
        save_result(log_z, request.output)
    if request.as_json:
        facts = {"log_partition": float(log_z), "exact": log_z.exact, "converged": log_z.converged}
        console.print_json({**facts, **log_z.diagnostics})
    else:
        name = "log P(evidence)" if model.is_normalised else "log Z"
        sentence = f"{name} = {log_z:.6f}; to base 10, {log_z / math.log(10):.6f}."
        console.print_document(Document().add(sentence, *trust(log_z)))


def _independence(request: _QueryRequest, sides: tuple[str, str], given: list[str]) -> None:
    from sepset.cli import console
    from sepset.views.document import Document
    from sepset.views.factored.independence import independence

    known = request.known
    if request.variables or request.plot or request.output or known["likelihoods"] or known["do"]:
        raise InputError("--independent takes only --given, -e and --json")
    evidence = request.model.resolve_evidence(**known)
    evidence.require_values(request.model.variables, "--independent")
    first, second = sides
    sentence, facts = independence(
        request.model, options.split([first]), options.split([second]), [*given, *known["evidence"]]
    )
    if request.as_json:
        console.print_json(facts)
    else:
        console.print_document(Document().add(sentence))


def _predict_rows(request: _QueryRequest, path: str, file: options.File, unknown: str) -> None:
    from sepset.cli import console, findings
    from sepset.formats.tables import writer

    known = request.known
    if not request.variables or request.plot or known["evidence"] or known["likelihoods"]:
        raise InputError("--rows needs the variables to predict, and takes no -e, --likelihood or --plot")
    forced = request.model.resolve_evidence(**known)
    predictions = []
    with findings.cases(request.model, path, file.reading()) as (table, cases):
        if known["do"]:
            request, cases = _under_intervention(request, cases, forced)
        for variable in request.variables:
            predictions += _predict_variable(request, cases, variable, unknown)
    console.print_rows(writer.beside(table.frame, predictions), request.output, request.as_json, echoes_input=True)


def _under_intervention(
    request: _QueryRequest, cases: "pl.DataFrame", known: "Evidence"
) -> "tuple[_QueryRequest, pl.DataFrame]":
    """The same question about the network and the rows that --do leaves. Only a network takes interventions."""
    from sepset.cli import console
    from sepset.core.names import listed
    from sepset.tasks.intervening import intervened

    variables = request.model.variables
    forced = {*known.forced, *known.forced_numbers}
    for name in request.variables:
        if variables.position(name) in forced:
            raise InputError(f"--do sets {name!r}, so there is nothing to predict of it")
    replaced = [column for variable, column in variables.match_columns(cases.columns).items() if variable in forced]
    if replaced:
        console.remark([f"--do sets {listed(replaced)} in every row, whatever the table has there"])
    net, cases = intervened(cast("BayesNet", request.model), cases, known)
    return replace(request, model=net), cases


def _predict_variable(request: _QueryRequest, cases: "pl.DataFrame", variable: str, unknown: str) -> "list[pl.Series]":
    """Return the columns that predict one variable, and remark on the rows for which that is mostly a guess."""
    from sepset.cli import console, findings
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.bayesnet.predicting import predict_column, stands_for_numbers

    model = request.model
    target = model.variables.position(variable)
    name = model.variables.names[target]
    states = model.variables[name]
    if not isinstance(model, BayesNet):
        probabilities = model.predict_proba(cases, name, unknown=unknown, max_memory=request.max_memory)
        return findings.predicted(name, states, probabilities)

    predicted = predict_column(model, cases, target, unknown, request.max_memory)
    console.remark(predicted.notes())
    if not model.is_mixed:
        _remark_on_guesses(model.unseen_shares(cases, name, unknown=unknown, max_memory=request.max_memory), name)
    columns = findings.predicted(name, states, predicted.probabilities) if states else []
    if stands_for_numbers(model, name):
        columns += findings.predicted_numbers(predicted.as_numbers(name), has_bins=bool(states))
    return columns


def _remark_on_guesses(unseen_shares: "Floats", name: "Name") -> None:
    from sepset.cli import console
    from sepset.models.bayesnet.support import MOSTLY

    guesses = int((unseen_shares > MOSTLY).sum())
    if guesses:
        rows = f"in {guesses:,} of {len(unseen_shares):,} rows"
        console.remark([f"{rows}, {name!r} rests mostly on parent combinations that were never seen in the data"])
