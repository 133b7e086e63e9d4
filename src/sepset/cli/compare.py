"""`sepset compare`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import model_of_kind
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.core.frames import TableLike
    from sepset.core.names import Name
    from sepset.models.bayesnet.comparing import Comparison
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.factored.variables import Variables
    from sepset.models.influence.model import InfluenceDiagram

_KINDS = ("bayesnet", "influence")


def command(
    first_path: Annotated[str, Argument(metavar="FIRST", help="A network, a diagram, or a table of edges.")],
    second_path: Annotated[
        str | None, Argument(metavar="[SECOND]", help="Another, or a table of edges with the columns from and to.")
    ] = None,
    edges: Annotated[
        list[str] | None, Option(metavar="A:B,C:D", help="The second graph, as parent:child; 'none' for no edges.")
    ] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write a row for each edge.")] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """The edges added, lost and turned from one network to another, and the distance between their classes."""
    from sepset.cli import console, finishing
    from sepset.cli.network_options import parse_graph

    if (second_path is None) == (not edges):
        raise InputError("give the second graph once: as a file, or with --edges")
    console.check_table_outputs([first_path, second_path], output, plot)
    if second_path is None:
        first = model_of_kind(first_path, "compare", *_KINDS)
        comparison = first.compare(parse_graph(edges))
    elif not _is_table(first_path):
        comparison = _compared(first_path, second_path)
    elif not _is_table(second_path):
        comparison = _compared(second_path, first_path).reversed()
    else:
        raise InputError("one of the two graphs must be a model file; both of these are tables")
    finishing.finish_answer(comparison, output, as_json, plot)


def _is_table(path: str) -> bool:
    from sepset.formats import files, models

    return files.extension(path) in (*models.MATRICES, ".parquet")


def _compared(network_path: str, other_path: str) -> "Comparison":
    from sepset.formats import files

    net: BayesNet | InfluenceDiagram = model_of_kind(network_path, "compare", *_KINDS)
    if not _is_table(other_path):
        return net.compare(model_of_kind(other_path, "compare", *_KINDS))
    with files.about(other_path):
        return net.compare(_edges_in(other_path, net.changes().variables))


def _edges_in(path: str, variables: "Variables") -> "TableLike | list[tuple[Name, ...]]":
    """The columns of a table of edges, or its rows if it has no header."""
    from sepset.formats.tables.reader import Reading, read_table

    table = read_table(path, Reading())
    columns = {name: table.values(name, variables.names, measured=False).to_list() for name in table.columns}
    if len(columns) == 2 and any(variables.find(name) is not None for name in columns):
        # What was taken for a header is the first edge.
        return [tuple(columns), *zip(*columns.values(), strict=True)]
    return columns
