"""`sepset effect`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import model_of_kind
from sepset.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from sepset.core.names import Name
    from sepset.formats.tables.table import FileTable
    from sepset.models.bayesnet.causal.results import AdjustmentSets
    from sepset.models.bayesnet.model import BayesNet

_THREE_NAMES = "give a model or a table, the treatment and the outcome; only --sets with --edges needs no file"


@dataclass(frozen=True)
class Graph:
    """What the user knows of the causes."""

    edges: Annotated[
        list[str] | None, Option(metavar="A:B,C:D", help="The whole graph, as parent:child, in place of a model's.")
    ] = None
    confounders: Annotated[
        list[str] | None, Option(metavar="A,B", help="The graph in short: the common causes of the two; or 'none'.")
    ] = None
    hidden: Annotated[list[str] | None, Option(metavar="A,B", help="Variables that are not observed.")] = None

    def edge_list(self, treatment: str, outcome: str) -> "Sequence[tuple[Name, Name]] | None":
        """The user's own graph, if there is one."""
        from sepset.cli.network_options import parse_edges
        from sepset.models.bayesnet.causal.question import confounded_edges

        if self.edges and self.confounders:
            raise InputError("give the graph with --edges or with --confounders, and not with both")
        if self.confounders:
            return confounded_edges(treatment, outcome, _names(self.confounders))
        return parse_edges(self.edges) if self.edges else None


@dataclass(frozen=True)
class Estimation:
    """What is compared, and how it is estimated."""

    values: Annotated[
        list[str] | None,
        Option(metavar="FROM,TO", help="The treatment's settings, baseline first. Default: all states, or a slope."),
    ] = None
    state: Annotated[str | None, Option(metavar="NAME", help="The outcome's state, whose probability changes.")] = None
    evidence: Annotated[
        list[str] | None,
        Option("--evidence", "-e", metavar="VARIABLE=STATE", help="The cases to average over; also 'age>60'."),
    ] = None
    adjust: Annotated[
        list[str] | None, Option(metavar="A,B", help="What to adjust for, or 'none'. Default: the optimal set.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How many cases each row stands for; 'none' for one.")
    ] = None
    weights_are: Annotated[
        str | None, Option(metavar="counts|survey", help="Whether the weights count cases, or each row is one case.")
    ] = None
    experiments: Annotated[
        str | None, Option(metavar="COLUMN", help="Names the variables that were set in each row.")
    ] = None
    blanks: Annotated[
        str, Option(metavar="weight|drop", help="Let complete rows stand for those with blanks, or drop those.")
    ] = "weight"
    unknown: options.Unknown = "error"
    level: Annotated[float, Option(metavar="SHARE", help="The level of the interval.")] = 0.95
    resamples: Annotated[int, Option(metavar="N", help="The size of the bootstrap.")] = 2000
    seed: options.Seed = 0

    @property
    def weights_column(self) -> str | None:
        """The column that --weights names, if it names one."""
        from sepset.core.roles.doubts import NO_WEIGHTS

        return None if self.weights == NO_WEIGHTS else self.weights


def command(
    source: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A network; or with --edges or --confounders, the data, which --sets can do without.",
            show_default=False,
        ),
    ],
    treatment: Annotated[str, Argument(metavar="TREATMENT", help="The variable to set.", show_default=False)],
    outcome: Annotated[
        str | None, Argument(metavar="OUTCOME", help="The variable that it may change.", show_default=False)
    ] = None,
    *,
    data: Annotated[
        str | None, Option(metavar="TABLE", help="Estimate from these rows. Default: the network's own effect.")
    ] = None,
    graph: Graph,
    how: Estimation,
    sets: Annotated[bool, Option("--sets", help="List the adjustment sets, and estimate nothing.")] = False,
    limit: Annotated[int, Option(metavar="N", help="With --sets, the most minimal sets to list.")] = 100,
    output: options.Output = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    file: options.File,
) -> None:
    """The average effect of setting one variable on another, with a bootstrap interval; or what to adjust for."""
    from sepset.cli import console, findings, finishing

    console.check_table_outputs([source, data], output, plot)
    if sets and (how != Estimation() or plot):
        raise InputError("--sets asks only about the graph, so it takes no --plot and no options of an estimate")
    if outcome is None:
        if not sets or data is not None or _holds_a_model(source):
            raise InputError(_THREE_NAMES)
        # With no file, the two words are the treatment and the outcome.
        finishing.finish_answer(_sets_of_bare_graph(graph, source, treatment, limit), output, as_json, plot)
        return
    edges = graph.edge_list(treatment, outcome)
    hidden = options.split(graph.hidden)
    named = [treatment, outcome, *(str(name) for edge in edges or () for name in edge if name not in hidden)]
    if _holds_a_model(source):
        net = model_of_kind(source, "effect", "bayesnet")
        if edges is None or data is None or all(name in net.variables for name in named):
            opened = _network_and_table(net, data, how, file)
        else:
            opened = _table_alone(data, named, how, file)
    elif edges is not None and data is None:
        opened = _table_alone(source, named, how, file)
    else:
        raise InputError(
            f"{source} is no model file. To work from a table alone, say what causes what with --confounders or "
            "--edges, and leave out --data"
        )

    with opened as (net, rows):
        if sets:
            found = net.adjustment_sets(treatment, outcome, hidden=hidden, data=rows, edges=edges, limit=limit)
        else:
            effect = net.effect(
                treatment,
                outcome,
                rows,
                values=options.split(how.values) if how.values else None,
                state=how.state,
                evidence=findings.known(net, options.Findings(how.evidence))["evidence"],
                hidden=hidden,
                edges=edges,
                adjust=_names(how.adjust) if how.adjust else None,
                weights=how.weights,
                weights_are=how.weights_are,
                experiments=how.experiments,
                blanks=how.blanks,
                unknown=how.unknown,
                level=how.level,
                resamples=how.resamples,
                seed=how.seed,
            )
    finishing.finish_answer(found if sets else effect, output, as_json, plot)


def _sets_of_bare_graph(graph: Graph, treatment: str, outcome: str, limit: int) -> "AdjustmentSets":
    from sepset.models.bayesnet.bare_graph import adjustment_sets

    edges = graph.edge_list(treatment, outcome)
    if edges is None:
        raise InputError(_THREE_NAMES)
    return adjustment_sets(edges, treatment, outcome, hidden=options.split(graph.hidden), limit=limit)


def _names(given: list[str]) -> list[str]:
    return [] if given == ["none"] else options.split(given)


def _holds_a_model(path: str) -> bool:
    from sepset.formats import models

    try:
        models.check_extension(path)
    except InputError:
        return False
    return True


def _refuse_unnamed_counts(table: "FileTable", rows: "pl.DataFrame", how: Estimation) -> None:
    """Refuse to leave out of the `rows` a column of the file that seems to count cases."""
    from sepset.core.roles.doubts import refuse_frequencies
    from sepset.models.bayesnet.causal.weights import MOST_CELLS

    if how.weights is None and len(rows) <= MOST_CELLS:
        refuse_frequencies([table.column(name) for name in table.columns], named=rows.columns)


@contextmanager
def _network_and_table(
    net: "BayesNet", data: str | None, how: Estimation, file: options.File
) -> Iterator[tuple["BayesNet", "pl.DataFrame | None"]]:
    from sepset.cli import findings

    if data is None:
        yield net, None
    else:
        with findings.cases(net, data, file.reading(), how.weights_column, how.experiments, learns=True) as opened:
            table, rows = opened
            _refuse_unnamed_counts(table, rows, how)
            yield net, rows


@contextmanager
def _table_alone(
    path: str, named: list[str], how: Estimation, file: options.File
) -> Iterator[tuple["BayesNet", "pl.DataFrame | None"]]:
    """The named columns of a table, with a network that has their variables and no edges."""
    import polars as pl

    from sepset.cli import console, findings
    from sepset.formats import files
    from sepset.formats.tables.reader import read_table
    from sepset.models.bayesnet.learning.columns import EQUAL_BINS
    from sepset.models.bayesnet.model import BayesNet

    with files.about(path):
        table = read_table(path, replace(file.reading(), expected=named))
        try:
            variables = list(dict.fromkeys(map(table.find, named)))
        except InputError as error:
            raise InputError(f"{error}. A variable that was never measured must be named with --hidden") from None
        wanted = dict.fromkeys(
            variables if how.weights_column is None else [*variables, table.find(how.weights_column)]
        )
        columns = [table.values(name) for name in wanted]
        if how.experiments is not None:
            columns.append(findings.marks_of_experiments(table, table.find(how.experiments), variables))
        rows = pl.DataFrame(columns)
        _refuse_unnamed_counts(table, rows, how)
        console.remark(table.notes)
        with findings.by_line(table):
            yield BayesNet.fit(rows, [], columns=variables, weights=how.weights, bins=EQUAL_BINS), rows
