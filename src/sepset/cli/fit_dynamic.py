"""`sepset fit dynamic`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sepset.cli import network_options, options
from sepset.cli.loading import model_of_kind
from sepset.cli.network_options import given_keywords, parse_bins, parse_edges, parse_graph
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.formats.series.selection import Series


@dataclass(frozen=True)
class SliceOptions:
    """The variables and the graph, or how to find them."""

    numeric: Annotated[
        str | None, Option(metavar="bins|gaussian", help="What becomes of a column of numbers. Default: bins.")
    ] = None
    continuous: network_options.Continuous = None
    bins: Annotated[
        list[str] | None,
        Option(metavar="N|COLUMN=N|COLUMN=X,Y", help="Equal bins, 0 for none; or one column's cuts. Default: chosen."),
    ] = None
    shared: Annotated[
        list[str] | None,
        Option(metavar="A,B|none", help="Variables with one value for a sequence. Default: those that never change."),
    ] = None
    hidden: Annotated[
        list[str] | None, Option(metavar="NAME=STATES", help="A variable with no column; NAME=number for a Gaussian.")
    ] = None
    edges: Annotated[
        list[str] | None, Option(metavar="A[t-1]:A,A:B", help="The whole graph, as parent:child; 'none' for no edges.")
    ] = None
    require: Annotated[list[str] | None, Option(metavar="A[t-1]:B", help="Edges that must be there.")] = None
    forbid: network_options.Forbid = None
    score: network_options.Score = None
    max_parents: network_options.MaxParents = None
    restarts: network_options.Restarts = None
    bootstrap: network_options.Bootstrap = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `DynamicNet.fit`."""
        shared = None
        if self.shared:
            shared = [] if self.shared == ["none"] else options.split(self.shared)
        return given_keywords(
            numeric=self.numeric,
            continuous=options.split(self.continuous),
            bins=parse_bins(self.bins) if self.bins else None,
            shared=shared,
            hidden=dict(map(_parse_hidden, options.split(self.hidden))),
            edges=parse_graph(self.edges),
            required=parse_edges(self.require),
            forbidden=parse_edges(self.forbid),
            score=self.score,
            max_parents=self.max_parents,
            restarts=self.restarts,
            bootstrap=self.bootstrap,
        )


@dataclass(frozen=True)
class ParameterOptions:
    """How the parameters are learned."""

    smoothing: network_options.Smoothing = None
    prior_size: Annotated[float | None, Option(metavar="STEPS", help="A BDeu prior, worth this many steps.")] = None
    max_iter: network_options.MaxIter = None
    checkpoint: options.Checkpoint = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `DynamicNet.fit` and `refit`."""
        import sepset as ss

        checkpoint = None if self.checkpoint is None else ss.Checkpoint(self.checkpoint)
        return given_keywords(
            smoothing=self.smoothing, prior_size=self.prior_size, max_iter=self.max_iter, checkpoint=checkpoint
        )


def command(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    columns: options.Columns,
    slices: SliceOptions,
    parameters: ParameterOptions,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Keep this network's graph, and learn its parameters.")
    ] = None,
    freeze: Annotated[list[str] | None, Option(metavar="VARIABLE", help="With --start, what to hold.")] = None,
    unknown: options.Unknown = "error",
    seed: options.Seed = 0,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A dynamic Bayesian network, from a table with a row for each step. A parent in the step before is NAME[t-1]."""
    from sepset.cli import console, finishing, folders, series
    from sepset.formats import files, models
    from sepset.models.dynamic.model import DynamicNet

    console.check_outputs([data], (output, models.check_extension), (plot, console.check_picture))
    if folders.wanted(data, None):
        raise InputError("a dynamic network is learned in memory, from one file, and not from a folder")
    if start is None and (freeze or unknown != "error"):
        raise InputError("--freeze and --unknown are for a network given with --start")
    if start is not None and slices != SliceOptions():
        raise InputError("--start keeps a network's variables and graph, and takes no options for those")
    earlier = None if start is None else model_of_kind(start, "--start", "dynamic")

    with files.about(data):
        if earlier is None:
            observed = _read(data, columns, file)
            keywords = slices.keywords() | parameters.keywords()
            with console.progress() as callback:
                named = observed.data.columns if columns.columns else None
                model = DynamicNet.fit(observed.data, columns=named, seed=seed, callback=callback, **keywords)
        else:
            observed = series.read_and_remark(earlier, data, columns.selection(), file.reading())
            keywords = parameters.keywords() | {"freeze": options.split(freeze), "unknown": unknown}
            with console.progress() as callback:
                model = earlier.refit(observed.data, callback=callback, **keywords)
    finishing.finish_fit(model, output, json, plot)


def _read(path: str, columns: options.Columns, file: options.File) -> "Series":
    from sepset.cli import console
    from sepset.formats.series.columns import from_table
    from sepset.formats.tables.reader import read_table

    if columns.lines:
        raise InputError("a dynamic network learns from a table with a row for each step, and has no use for --lines")
    selection = columns.selection()
    table = read_table(path, replace(file.reading(), expected=selection.named_columns))
    # The fit finds skipped times itself, so the reader's note that a long gap is one step would be wrong.
    observed = from_table(table, replace(selection, any_gaps=True))
    console.remark(observed.notes)
    return observed


def _parse_hidden(item: str) -> tuple[str, int | str]:
    name, _, size = item.rpartition("=")
    if not name or not (size.isdecimal() or size == "number"):
        raise InputError(f"--hidden takes NAME=STATES or NAME=number, as in regime=2, and not {item!r}")
    return name, int(size) if size.isdecimal() else size
