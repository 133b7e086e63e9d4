"""`sepset convert`."""

from typing import Annotated

from typer import Argument, Option

from sepset.cli import options


def command(
    model: options.Model,
    target: Annotated[
        str, Argument(metavar="NEW", help="The new file: .json, .toml, .bif, .xmlbif, .net, .xdsl or .uai.")
    ],
    rename: Annotated[
        bool, Option("--rename", help="Change the names that the format cannot hold, and list them.")
    ] = False,
    steps: Annotated[
        int | None, Option("--steps", "-n", metavar="N", min=1, help="Unroll an HMM into a network of this many steps.")
    ] = None,
    evidence: Annotated[
        list[str] | None,
        Option("--evidence", "-e", metavar="VARIABLE=STATE", help="Also write these as NEW.evid, for UAI."),
    ] = None,
    orientation: options.Orientation = None,
    encoding: options.Encoding = None,
) -> None:
    """Save a model in another format."""
    import sepset as ss
    from sepset.cli import console, findings, show
    from sepset.formats import models

    console.check_outputs([model], (target, models.check_extension))
    loaded = ss.load(model, orientation=orientation, encoding=encoding)
    if steps is not None:
        show.require(loaded, model, "--steps", "hmm")
        loaded = loaded.to_bayesnet(steps)
    if evidence:
        show.require(loaded, model, "--evidence", "bayesnet", "mrf")
        loaded.resolve_evidence(found := findings.states(loaded, evidence), None, None)
    console.remark(ss.save(loaded, target, rename=rename))
    if evidence:
        ss.save_evidence(found, loaded, f"{target}.evid")
