"""`sepset explain`."""

from typing import Annotated, Any

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError

Subject = Annotated[str | None, Argument(metavar="[DATA]", help="A file with a sequence, a sentence or a path.")]
Typed = Annotated[str | None, Option("--on", metavar="TEXT", help="Or that itself, as in --on 'red white red'.")]
Evidence = Annotated[
    list[str] | None,
    Option("--evidence", "-e", metavar="VARIABLE=STATE", help="For a network or a field: what was observed."),
]


def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A model file, or an edge list for PageRank.")],
    data: Subject = None,
    *,
    typed: Typed = None,
    evidence: Evidence = None,
    variable: Annotated[str | None, Option(metavar="NAME", help="The variable whose posterior is worked out.")] = None,
    between: Annotated[tuple[str, str] | None, Option(metavar="A B", help="Show the paths between these.")] = None,
    given: Annotated[list[str] | None, Option(metavar="C,D", help="For the paths. Default: the evidence.")] = None,
    steps: Annotated[int | None, Option("--steps", "-n", metavar="N", help="For a chain: the power to show.")] = None,
    start: options.Start = None,
    damping: Annotated[float | None, Option(metavar="D", help="Explain PageRank, with this damping.")] = None,
    orientation: options.Orientation = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write .md, .tex, .html or .txt.")
    ] = None,
    form: Annotated[str, Option("--as", metavar="FORMAT", help="Print text, markdown, latex or html.")] = "text",
    columns: options.Columns,
    file: options.File,
) -> None:
    """Show the working: each formula, its first step with the numbers put in, and the tables."""
    import sepset as ss
    from sepset.cli import console
    from sepset.formats import files
    from sepset.views.explain.explanation import format_of

    console.check_outputs([model, data], (None if output == "-" else output, format_of))
    loaded = _load(model, orientation, damping is not None, file)
    settings: dict[str, Any] = {
        "variable": variable,
        "given": given and options.split(given),
        "steps": steps,
        "start": options.law(start),
        "damping": damping,
    }
    settings["between"] = between and [options.split([side]) for side in between]
    found = ss.explain(
        loaded,
        subject(loaded, data, typed, evidence, columns, file),
        **{key: value for key, value in settings.items() if value is not None},
    )
    if output not in (None, "-"):
        found.save(output or "")
    elif form == "text":
        console.print_document(found)
    else:
        with files.writing("-") as stream:
            stream.write(found.render(form).encode())


def _load(path: str, orientation: str | None, ranked: bool, file: options.File) -> Any:
    """A table that is no chain's matrix is an edge list."""
    import sepset as ss
    from sepset.cli import console
    from sepset.formats import files, matrix, models
    from sepset.formats.edges import EdgeColumns, read_graph

    if ranked and orientation is not None:
        with files.about(path):
            numbers, nodes = matrix.read_matrix(path, file.reading())
            return ss.LinkGraph(numbers, nodes=nodes, orientation=orientation)
    if not ranked and not (files.extension(path) in models.MATRICES and matrix.is_edge_list(path, file.reading())):
        return ss.load(path, orientation=orientation, encoding=file.encoding)
    graph = read_graph(path, EdgeColumns(None, None, None), None, file.reading(), notes := list[str]())
    console.remark(notes)
    return graph


def subject(
    model: Any,
    path: str | None,
    typed: str | None,
    evidence: list[str] | None,
    columns: options.Columns,
    file: options.File,
) -> Any:
    """The data that a model is explained or explored on, from wherever it was given."""
    from sepset.cli import findings, series, texts
    from sepset.formats import files
    from sepset.formats.series.typed import from_typed

    kind = getattr(model, "kind", "link graph")
    if kind in ("bayesnet", "mrf") and typed is None:
        return findings.known(model, options.Findings(evidence, evidence_file=path))["evidence"]
    if evidence or (path is not None and typed is not None) or kind in ("bayesnet", "mrf"):
        raise InputError("a network or a field takes -e; any other model takes a file or --on")
    if kind in ("hmm", "chain") and path is not None:
        with files.about(path):
            return series.read_for(model, path, columns.selection(), file.reading()).data
    if kind in texts.KINDS and path is not None:
        return texts.read(path, options.Text(), file.encoding, "text").sentences[0]
    if kind == "crf" and typed is not None:
        return [step.split(",") for step in typed.split()]
    return from_typed(model, typed) if kind in ("hmm", "chain") and typed is not None else typed or path
