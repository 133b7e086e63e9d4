"""`sepset solve`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    from sepset.models.influence.policy import Policy
    from sepset.models.influence.solution import Solution


def command(
    model_path: Annotated[str, Argument(metavar="MODEL", help="An influence diagram.")],
    decision: Annotated[
        str | None, Argument(metavar="[DECISION]", help="Give only this decision's table, in full.")
    ] = None,
    *,
    known: options.Findings,
    order: options.DecisionOrder = None,
    outcomes: Annotated[bool, Option("--outcomes", help="Give only the distribution of the total utility.")] = False,
    max_memory: options.MaxMemory = options.USUAL_GB,
    output: options.Output = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Find an influence diagram's best policy, its expected utility, each option's value, and the risk.

    A decision that is already taken is given as evidence, as in -e Test=yes.
    """
    from sepset.cli import console, findings, finishing

    console.check_table_outputs([model_path, known.evidence_file], output, plot)
    if decision is not None and outcomes:
        raise InputError("choose one of a DECISION and --outcomes")
    loaded = ModelFile.load(model_path).in_order(options.split(order))
    loaded.require("solve", Ability.DECIDES)
    diagram = loaded.model
    if decision is not None and "=" in decision and decision not in diagram.variables:
        raise InputError(f"each finding needs its own -e: write -e {decision}")
    solution = diagram.solve(**findings.known(diagram, known), max_memory=max_memory * options.BYTES_IN_A_GB)
    if outcomes:
        _print_outcomes(solution, output, as_json, plot)
    elif decision is None:
        finishing.finish_answer(solution, output, as_json, plot)
    elif output is None and not as_json:
        _print_in_full(solution.policy[decision], plot)
    else:
        finishing.finish_answer(solution.policy[decision], output, as_json, plot)


def _print_outcomes(solution: "Solution", output: str | None, as_json: bool, plot: str | None) -> None:
    from sepset.cli import console
    from sepset.views import dispatch
    from sepset.views.influence.risk import trust

    distribution = solution.distribution()
    if not distribution.exact:
        console.remark([trust(distribution).rstrip(".")])
    console.save_picture(plot, lambda: dispatch.plot(solution))
    facts = {"expected_utility": distribution.mean, "sd": distribution.sd, "exact": distribution.exact}
    console.print_rows(distribution.to_frame(), output, as_json, facts)


def _print_in_full(policy: "Policy", plot: str | None) -> None:
    from sepset.cli import console
    from sepset.views import dispatch
    from sepset.views.document import Document
    from sepset.views.influence.solutions import policy_blocks

    console.save_picture(plot, lambda: dispatch.plot(policy))
    console.print_document(Document().extend(policy_blocks(policy, None)))
