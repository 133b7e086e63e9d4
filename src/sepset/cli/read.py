"""`sepset read`."""

from typing import Annotated

from typer import Option

from sepset.cli import options


def command(
    data: options.Data,
    *,
    output: options.Output = None,
    links: Annotated[bool, Option("--links", help="Read the links of a graph, as rank does.")] = False,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Show how a data file is taken: its dialect, its columns and the rows left out. -o writes the clean table."""
    from sepset.cli import console
    from sepset.formats import inspection
    from sepset.formats.tables import writer
    from sepset.views import dispatch

    console.check_table_outputs([data], output)
    table = inspection.inspect(data, file.reading(), links=links)
    if output is not None:
        writer.write_table(table.to_frame(), output)
    if output == "-":
        console.remark([*table.notes, *table.questions])
    elif json:
        console.print_json(dispatch.facts(table))
    else:
        console.print_document(dispatch.summary(table))
