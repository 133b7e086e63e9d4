"""`sepset rank`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sepset.cli import options

if TYPE_CHECKING:
    from sepset.models.pagerank.ranks import Ranks


def command(
    edges: Annotated[
        str,
        Argument(
            metavar="EDGES",
            help="A list of links in text, Parquet or Excel; or a "
            "Matrix Market, Pajek, GML, GraphML or GEXF file; - for standard input.",
        ),
    ],
    *,
    output: options.Output = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="How many nodes. Default: 10 for people, all in a file or JSON.")
    ] = None,
    damping: Annotated[float, Option(metavar="D", help="The probability of following a link, from 0 to 1.")] = 0.85,
    personalize: Annotated[
        list[str] | None, Option(metavar="A,B", help="Jump only to these nodes; NODE=WEIGHT weighs them.")
    ] = None,
    undirected: Annotated[
        bool | None, Option("--undirected/--directed", help="Whether links go both ways.", show_default=False)
    ] = None,
    source: Annotated[str | None, Option(metavar="COLUMN", help="Where each link starts.")] = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="Where each link ends.")] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each link's weight, or 'none'.")] = None,
    orientation: options.Orientation = None,
    tol: Annotated[float, Option(metavar="ERROR", help="A bound on the sum of the scores' errors.")] = 1e-10,
    iterations: Annotated[int | None, Option(metavar="N", help="Take this many plain steps instead.")] = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """Rank the nodes of a graph by PageRank."""
    import sepset as ss
    from sepset.cli import console
    from sepset.formats.graphs.reader import EdgeColumns, read_graph
    from sepset.formats.tables import writer
    from sepset.views.pagerank.summary import DEFAULT_ROWS, summary

    console.check_outputs([edges], (output, writer.check_extension), (plot, console.check_picture))
    notes: list[str] = []
    graph = read_graph(edges, EdgeColumns(source, target, weight), undirected, file.reading(), notes, orientation)
    console.remark(notes)

    personalization = None
    if personalize:
        personalization = options.weights(options.split(personalize), set(graph.nodes))
    ranks = ss.pagerank(graph, damping, personalization, tol, iterations=iterations)

    if plot is not None:
        _save_plot(ranks, plot, top)
    if output is not None or json:
        facts = {"damping": damping, "error_bound": ranks.error_bound, "residual": ranks.residual}
        console.print_rows(ranks.to_frame()[:top], output, json, facts)
    if output != "-" and not json:
        console.print_document(summary(ranks, top or DEFAULT_ROWS))


def _save_plot(ranks: "Ranks", path: str, top: int | None) -> None:
    from sepset.cli import console
    from sepset.views.pagerank import plots

    console.save_picture(path, lambda: plots.plot(ranks, data=None, count=top or plots.DEFAULT_BARS))
