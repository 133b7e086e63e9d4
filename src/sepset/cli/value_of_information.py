"""`sepset value-of-information`."""

from typing import Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability


def command(
    model_path: options.Model,
    targets: Annotated[
        list[str] | None, Argument(metavar="[TARGET]...", help="What you want to know about, or the decision.")
    ] = None,
    *,
    known: options.Findings,
    candidates: Annotated[
        list[str] | None, Option(metavar="A,B", help="What could be observed. Default: all that have a cost, or all.")
    ] = None,
    cost: Annotated[
        list[str] | None,
        Option("--cost", "-c", metavar="VARIABLE=COST", help="What observing a variable costs. Repeat it."),
    ] = None,
    order: options.DecisionOrder = None,
    unit: Annotated[str | None, Option(metavar="bits|nats", help="For a network or a field. Default: bits.")] = None,
    samples: Annotated[int | None, Option(metavar="N", help="Where a network with numbers has to be sampled.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For those samples.")] = None,
    max_memory: options.MaxMemory = options.USUAL_GB,
    output: options.Output = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Rank what to observe next: by what it would tell about a target, or what it is worth to a decision."""
    from sepset.cli import console, findings, finishing
    from sepset.cli.query import asked_variables

    console.check_table_outputs([model_path, known.evidence_file], output, plot)
    loaded = ModelFile.load(model_path).in_order(options.split(order))
    loaded.require("value-of-information", Ability.MODELS_TABLES, Ability.DECIDES)
    model = loaded.model
    asked = asked_variables(model, targets or [])
    settings: dict[str, object] = {"unit": unit, "samples": samples, "seed": seed}
    settings = {name: value for name, value in settings.items() if value is not None}
    for name in settings:
        loaded.require(f"--{name}", Ability.MODELS_TABLES)
    if loaded.kind.can(Ability.DECIDES) and len(asked) > 1:
        raise InputError("name one decision, before which to observe; what could be observed goes in --candidates")
    values = model.value_of_information(
        asked if len(asked) > 1 else next(iter(asked), None),
        **findings.known(model, known),
        candidates=None if candidates is None else asked_variables(model, candidates),
        costs=_costs(cost),
        max_memory=max_memory * options.BYTES_IN_A_GB,
        **settings,
    )
    finishing.finish_answer(values, output, as_json, plot)


def _costs(items: list[str] | None) -> dict[str, float] | None:
    """Parse each VARIABLE=COST. One item may list several, with commas."""
    if not items:
        return None
    costs = {}
    for item in items:
        pairs = item.split(",") if item.count("=") > 1 else [item]  # A name may hold a comma.
        for pair in pairs:
            name, _, amount = pair.rpartition("=")
            name = name.strip()
            try:
                cost = float(amount)
            except ValueError:
                name = ""
            if not name:
                raise InputError(f"--cost takes a variable and a number, as in --cost Xray=40, not {pair!r}")
            if name in costs:
                raise InputError(f"--cost names {name!r} twice")
            costs[name] = cost
    return costs
