"""`sepset fit bayesnet` and `sepset fit naive-bayes`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sepset.cli import network_options, options
from sepset.cli.loading import model_of_kind
from sepset.cli.network_options import given_keywords, parse_bins, parse_edges, parse_graph
from sepset.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from sepset.formats.tables.table import FileTable
    from sepset.models.bayesnet.model import BayesNet


@dataclass(frozen=True)
class TableOptions:
    """How a table's columns become a network's variables, and how its tables are learned."""

    columns: Annotated[
        list[str] | None, Option("--columns", "-c", metavar="A,B", help="Default: all but identifiers and free text.")
    ] = None
    numeric: Annotated[
        str | None,
        Option(metavar="bins|gaussian", help="Cut numbers into bins (the default), or keep them as linear Gaussians."),
    ] = None
    continuous: network_options.Continuous = None
    bins: Annotated[
        list[str] | None,
        Option(
            metavar="N|COLUMN=N|COLUMN=X,Y",
            help="Equal bins for numbers, 0 for none; or one column's cuts. Default: cuts chosen by the score.",
        ),
    ] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How many cases each row stands for; 'none' for one.")
    ] = None
    experiments: Annotated[
        str | None, Option(metavar="COLUMN", help="It names the variables that were set in each row; blank for none.")
    ] = None
    smoothing: network_options.Smoothing = None
    prior_size: Annotated[float | None, Option(metavar="ROWS", help="A BDeu prior, worth this many rows.")] = None
    max_iter: network_options.MaxIter = None
    checkpoint: options.Checkpoint = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `BayesNet.fit`."""
        import sepset as ss

        return given_keywords(
            columns=options.split(self.columns) if self.columns else None,
            numeric=self.numeric,
            continuous=options.split(self.continuous) if self.continuous else None,
            bins=parse_bins(self.bins) if self.bins else None,
            weights=self.weights,
            experiments=self.experiments,
            smoothing=self.smoothing,
            prior_size=self.prior_size,
            max_iter=self.max_iter,
            checkpoint=None if self.checkpoint is None else ss.Checkpoint(self.checkpoint),
        )

    def reads_as_numbers(self, column: str) -> bool:
        """Whether a column may be read as numbers. With no bins, its cells are states as they were typed."""
        if not self.bins or column.casefold() == (self.weights or "").casefold():
            return True
        bins = parse_bins(self.bins)
        if isinstance(bins, int):
            return bins != 0
        by_folded_name = {name.casefold(): binning for name, binning in bins.items()}
        return by_folded_name.get(column.casefold()) != 0


@dataclass(frozen=True)
class GraphOptions:
    """The graph, or how to search for one."""

    edges: Annotated[
        list[str] | None, Option(metavar="A:B,C:D", help="The whole graph, as parent:child; 'none' for no edges.")
    ] = None
    method: Annotated[str | None, Option(metavar="NAME", help="hill-climbing (the default), pc or chow-liu.")] = None
    score: network_options.Score = None
    require: Annotated[list[str] | None, Option(metavar="A:B", help="Edges that must be there.")] = None
    forbid: network_options.Forbid = None
    tier: Annotated[
        list[str] | None, Option(metavar="A,B", help="Repeat it, earliest first: no edge goes back to an earlier tier.")
    ] = None
    max_parents: network_options.MaxParents = None
    restarts: network_options.Restarts = None
    alpha: Annotated[float | None, Option(metavar="LEVEL", help="For the tests of pc. Default: 0.01.")] = None
    bootstrap: network_options.Bootstrap = None
    average: Annotated[
        bool, Option("--average", help="Keep the average of the resamples' graphs. Default: 200 resamples.")
    ] = False
    threshold: Annotated[
        float | None,
        Option(metavar="SHARE", help="Average, with the edges stronger than this. Default: Scutari and Nagarajan's."),
    ] = None
    hidden: Annotated[list[str] | None, Option(metavar="NAME=STATES", help="A variable with no column.")] = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `BayesNet.fit`."""
        return given_keywords(
            edges=parse_graph(self.edges),
            method=self.method,
            score=self.score,
            required=parse_edges(self.require),
            forbidden=parse_edges(self.forbid),
            tiers=[options.split([tier]) for tier in self.tier or []],
            max_parents=self.max_parents,
            restarts=self.restarts,
            alpha=self.alpha,
            bootstrap=self.bootstrap,
            average=self.average,
            threshold=self.threshold,
            hidden=options.weights(options.split(self.hidden)),
        )


@dataclass(frozen=True)
class EarlierNetwork:
    """A saved network whose tables are to be learned, in place of a new one."""

    start: Annotated[str | None, Option(metavar="MODEL", help="Keep this network's graph, and learn its tables.")] = (
        None
    )
    update: Annotated[str | None, Option(metavar="MODEL", help="Add the rows to what this network has learned.")] = None
    freeze: Annotated[list[str] | None, Option(metavar="VARIABLE", help="With either, tables to hold.")] = None
    unknown: options.Unknown = "error"


@dataclass(frozen=True)
class _TableSource:
    """Where the rows are, and how they are written."""

    path: str
    scheduler: str | None
    file: options.File


def bayesnet(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    graph: GraphOptions,
    tables: TableOptions,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict; `evaluate` then knows it.")
    ] = None,
    earlier: EarlierNetwork,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A Bayesian network, from a table of cases. Blanks are summed over, and numbers are binned or kept."""
    from sepset.cli import console, finishing
    from sepset.formats import models
    from sepset.views.bayesnet.brief import after_fit

    console.check_outputs([data], (output, models.check_extension), (plot, console.check_picture))
    source = _TableSource(data, scheduler, file)
    model_path = earlier.start or earlier.update
    if model_path is None:
        if earlier.freeze:
            raise InputError("--freeze holds tables of a network given with --start or --update")
        model = _fit(source, tables, target, graph.keywords() | {"seed": seed})
    else:
        _refuse_idle_options(earlier, graph, tables, target)
        model = _refit(model_of_kind(model_path, "--start or --update", "bayesnet"), source, earlier, tables)
    finishing.finish_fit(model, output, json, plot, summary=after_fit)


def naive_bayes(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict. Default: the last.")] = None,
    tree: Annotated[bool, Option("--tree", help="Tree-augmented: each column may depend on one other too.")] = False,
    tables: TableOptions,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A classifier: a network in which one column is the parent of all the others."""
    from sepset.cli import console, finishing
    from sepset.formats import models

    console.check_outputs([data], (output, models.check_extension), (plot, console.check_picture))
    method = "tan" if tree else "naive-bayes"
    model = _fit(_TableSource(data, scheduler, file), tables, target, {"method": method})
    finishing.finish_fit(model, output, json, plot)


def _fit(source: _TableSource, tables: TableOptions, target: str | None, graph: Mapping[str, Any]) -> "BayesNet":
    """A new network. `graph` has the keywords of `BayesNet.fit` that choose its structure."""
    from sepset.cli import console, findings, folders
    from sepset.core.roles.doubts import NO_WEIGHTS
    from sepset.formats import files
    from sepset.formats.tables.reader import read_table
    from sepset.models.bayesnet.learning.recipe import CLASSIFIERS
    from sepset.models.bayesnet.model import BayesNet

    keywords = {**graph, **tables.keywords()}
    lacks_target = target is None and graph.get("method") in CLASSIFIERS
    if folders.wanted(source.path, source.scheduler):
        with folders.table(source.path, source.scheduler, source.file) as rows, console.progress() as callback:
            if lacks_target:
                raise InputError("name the column to predict with --target")
            return BayesNet.fit(rows, target=target, callback=callback, **keywords)

    with files.about(source.path):
        weights = None if tables.weights == NO_WEIGHTS else tables.weights
        named = [name for name in (target, weights, tables.experiments, *options.split(tables.columns)) if name]
        table = read_table(source.path, replace(source.file.reading(), expected=named))
        if lacks_target:
            marker = None if tables.experiments is None else table.find(tables.experiments)
            target = next((name for name in reversed(table.columns) if name != marker), marker)
            table.notes.append(f"the target is {target!r}, the last column; choose another with --target")
        values = _columns_to_learn_from(table, named, tables)
        console.remark(table.notes)
        table.frame = table.frame.clear()  # The text takes far more memory than all that follows.
        with findings.by_line(table), console.progress() as callback:
            return BayesNet.fit(values, target=target, missing=source.file.missing, callback=callback, **keywords)


def _columns_to_learn_from(table: "FileTable", named: list[str], tables: TableOptions) -> "pl.DataFrame":
    """The `named` columns, with --columns; or else all but those of times, which get a note."""
    import polars as pl

    from sepset.cli import findings
    from sepset.core.roles.columns import Content

    named = [table.find(name) for name in named]
    wanted = dict.fromkeys(named if tables.columns else table.columns)
    columns = []
    for name in wanted:
        if tables.experiments is not None and name == table.find(tables.experiments):
            columns.append(findings.marks_of_experiments(table, name, wanted))
        # Times are known here, as the order of day and month may have been given, and 01.2024 is still text.
        elif name not in named and table.may_hold_times(name) and table.column(name).content is Content.TIMES:
            table.notes.append(f"left out {name!r} (times); choose with --columns")
        else:
            columns.append(table.values(name, (), tables.reads_as_numbers(name)))
    return pl.DataFrame(columns)


def _refit(net: "BayesNet", source: _TableSource, earlier: EarlierNetwork, tables: TableOptions) -> "BayesNet":
    """The network with new tables, for --start or --update."""
    from sepset.cli import console, findings, folders

    keywords = tables.keywords() | given_keywords(freeze=options.split(earlier.freeze), unknown=earlier.unknown)
    with ExitStack() as stack, console.progress() as callback:
        if folders.wanted(source.path, source.scheduler):
            rows = stack.enter_context(folders.table(source.path, source.scheduler, source.file))
        else:
            reading = source.file.reading()
            cases = findings.cases(net, source.path, reading, tables.weights, tables.experiments, learns=True)
            _, rows = stack.enter_context(cases)
        if earlier.start:
            return net.refit(rows, callback=callback, **keywords)
        return net.update(rows, callback=callback, **keywords)


def _refuse_idle_options(
    earlier: EarlierNetwork, graph: GraphOptions, tables: TableOptions, target: str | None
) -> None:
    """Refuse the options that --start or --update would have to ignore."""
    shapes_variables = tables.columns or tables.bins or tables.numeric or tables.continuous
    shapes_network = graph != GraphOptions() or target or shapes_variables
    sets_update = earlier.update and (tables.smoothing is not None or tables.max_iter is not None)
    if (earlier.start and earlier.update) or shapes_network or sets_update:
        raise InputError(
            "--start and --update each keep a network's variables and graph, and take no options for those"
        )
    if earlier.update and tables.checkpoint is not None:
        raise InputError("--checkpoint is for a new network or for --start, and does not go with --update")
