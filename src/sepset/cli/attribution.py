"""What `sepset fit chain` makes of a table of paths and their conversions."""

from typing import TYPE_CHECKING

from sepset.cli import console, finishing
from sepset.formats import models
from sepset.formats.tables.writer import write_table
from sepset.views import dispatch

if TYPE_CHECKING:
    from sepset.models.chain.attribution import Attribution


def finish(
    attribution: "Attribution",
    extra: finishing.Extra,
    output: str | None,
    credit: str | None,
    as_json: bool,
    plot: str | None,
) -> None:
    """Save the chain, and write, draw and print the credit. JSON has the chain too."""
    if output is not None:
        console.remark(models.save(attribution.chain, output))
    if credit is not None:
        write_table(attribution.to_frame(), credit)
    console.save_picture(plot, lambda: dispatch.plot(attribution))
    if "-" in (output, credit):
        return
    if as_json:
        finishing.print_model(
            attribution.chain, as_json, extra.joined(finishing.Extra(dispatch.facts(attribution), []))
        )
    else:
        console.print_document(dispatch.summary(attribution).extend(extra.blocks))
