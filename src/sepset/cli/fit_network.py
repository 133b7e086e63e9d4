"""`sepset fit bayesnet` and `sepset fit naive-bayes`."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

from typer import Option

from sepset.cli import options
from sepset.core.errors import InputError

_TARGET = Annotated[str | None, Option(metavar="COLUMN", help="The column to predict; `evaluate` then knows it.")]


@dataclass(frozen=True)
class Tables:
    """From a table's columns to a network's tables."""

    columns: Annotated[
        list[str] | None, Option("--columns", "-c", metavar="A,B", help="Default: all but identifiers and free text.")
    ] = None
    bins: Annotated[
        list[str] | None,
        Option(
            metavar="N|COLUMN=N|COLUMN=X,Y",
            help="Equal bins for numbers, 0 for none; or one column's cuts. Default: cuts chosen by the score.",
        ),
    ] = None
    weights: Annotated[str | None, Option(metavar="COLUMN", help="How many cases each row stands for.")] = None
    smoothing: Annotated[
        float | None, Option(metavar="COUNT", help="Add this to every count. Default: rows lean on fewer parents.")
    ] = None
    prior_size: Annotated[float | None, Option(metavar="ROWS", help="A BDeu prior, worth this many rows.")] = None
    max_iter: Annotated[int | None, Option(metavar="N", help="The most iterations of EM. Default: 500.")] = None

    def keywords(self) -> dict[str, Any]:
        found = {name: value for name, value in vars(self).items() if value is not None}
        return found | ({"columns": options.split(self.columns)} if self.columns else {}) | _bins(self.bins or [])


@dataclass(frozen=True)
class Structure:
    edges: Annotated[
        list[str] | None, Option(metavar="A:B,C:D", help="The whole graph, as parent:child; 'none' for no edges.")
    ] = None
    method: Annotated[str | None, Option(metavar="NAME", help="hill-climbing (the default), pc or chow-liu.")] = None
    score: Annotated[str | None, Option(metavar="bic|bdeu", help="What hill climbing raises. Default: bic.")] = None
    require: Annotated[list[str] | None, Option(metavar="A:B", help="Edges that must be there.")] = None
    forbid: Annotated[list[str] | None, Option(metavar="A:B", help="Edges that must not.")] = None
    tier: Annotated[
        list[str] | None, Option(metavar="A,B", help="Repeat it, earliest first: no edge goes back to an earlier tier.")
    ] = None
    max_parents: Annotated[int | None, Option(metavar="N", help="The most parents of a variable.")] = None
    restarts: Annotated[int | None, Option(metavar="N", help="For hill climbing. Default: 40.")] = None
    alpha: Annotated[float | None, Option(metavar="LEVEL", help="For the tests of pc. Default: 0.01.")] = None
    bootstrap: Annotated[int | None, Option(metavar="N", help="Give each edge a strength, from N resamples.")] = None
    hidden: Annotated[list[str] | None, Option(metavar="NAME=STATES", help="A variable with no column.")] = None

    def keywords(self) -> dict[str, Any]:
        found: dict[str, Any] = vars(self) | {
            "edges": self.edges and ([] if self.edges == ["none"] else _edges(self.edges))
        }
        found |= {"required": _edges(found.pop("require")), "forbidden": _edges(found.pop("forbid"))}
        found |= {"tiers": [options.split([tier]) for tier in found.pop("tier") or []]}
        found["hidden"] = options.weights(options.split(self.hidden))
        return {name: value for name, value in found.items() if value is not None}


def _edges(given: list[str] | None) -> list[tuple[str, str]]:
    paths = [re.split(r"\s*->\s*" if "->" in item else r"\s*:\s*", item) for item in options.split(given)]
    if lone := [path[0] for path in paths if len(path) < 2]:
        raise InputError(f"{lone[0]!r} is no edge; write PARENT:CHILD")
    return [pair for path in paths for pair in pairwise(path)]


def _bins(given: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, _, text in (item.rpartition("=") for item in given):
        try:
            found[name] = [float(cut) for cut in options.split([text])] if "," in text and name else int(text)
        except ValueError:
            raise InputError(f"--bins takes a count, COLUMN=COUNT or COLUMN=CUT,CUT, and not {text!r}") from None
    if "" in found and len(found) > 1:
        raise InputError("give --bins one count for all columns, or else name each column")
    return {"bins": found.get("", found)} if found else {}


def bayesnet(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    structure: Structure,
    tables: Tables,
    target: _TARGET = None,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Keep this network's graph, and learn its tables.")
    ] = None,
    update: Annotated[
        str | None, Option(metavar="MODEL", help="Add the rows to what this network has learned.")
    ] = None,
    freeze: Annotated[list[str] | None, Option(metavar="VARIABLE", help="With either, tables to hold.")] = None,
    unknown: options.Unknown = "error",
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A Bayesian network, from a table of cases. Blanks are summed over, and numbers are cut into bins."""
    from sepset.cli import console, findings, folders, show
    from sepset.formats import models

    console.check_outputs([data], (output, models.check_extension), (plot, console.check_picture))
    if (first := start or update) is None:
        if freeze:
            raise InputError("--freeze holds tables of a network given with --start or --update")
        model = _fit(data, scheduler, file, structure.keywords() | tables.keywords() | {"target": target, "seed": seed})
    else:
        settings = tables.keywords()
        idle = settings.keys() & {"columns", "bins", *(("smoothing", "max_iter") if update else ())}
        if (start and update) or structure != Structure() or target or idle:
            raise InputError(
                "--start and --update each keep a network's variables and graph, and take no options for those"
            )
        old = show.load(first, "--start or --update", "bayesnet")
        with ExitStack() as stack, console.progress() as callback:
            if folders.wanted(data, scheduler):
                cases = stack.enter_context(folders.table(data, scheduler, file))
            else:
                cases = stack.enter_context(findings.cases(old, data, file.reading(), tables.weights))[1]
            learn = old.refit if start else old.update
            model = learn(cases, freeze=options.split(freeze), unknown=unknown, callback=callback, **settings)
    show.finish_fit(model, output, json, plot)


def naive_bayes(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict. Default: the last.")] = None,
    tree: Annotated[bool, Option("--tree", help="Tree-augmented: each column may depend on one other too.")] = False,
    tables: Tables,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A classifier: a network in which one column is the parent of all the others."""
    from sepset.cli import console, show
    from sepset.formats import models

    console.check_outputs([data], (output, models.check_extension), (plot, console.check_picture))
    model = _fit(
        data, scheduler, file, tables.keywords() | {"target": target, "method": "tan" if tree else "naive-bayes"}
    )
    show.finish_fit(model, output, json, plot)


def _fit(path: str, scheduler: str | None, file: options.File, keywords: dict[str, Any]) -> Any:
    import polars as pl

    import sepset as ss
    from sepset.cli import console, findings, folders
    from sepset.formats import files
    from sepset.formats.tables.reader import read_table
    from sepset.formats.tables.roles import dates_rows
    from sepset.models.bayesnet.learning.recipe import CLASSIFIERS

    if folders.wanted(path, scheduler):
        with folders.table(path, scheduler, file) as whole, console.progress() as callback:
            if keywords["target"] is None and keywords.get("method") in CLASSIFIERS:
                raise InputError("name the column to predict with --target")
            return ss.BayesNet.fit(whole, callback=callback, **keywords)
    with files.about(path):
        named = [name for name in (keywords["target"], keywords.get("weights"), *keywords.get("columns", ())) if name]
        table = read_table(path, replace(file.reading(), expected=named))
        if keywords["target"] is None and keywords.get("method") in CLASSIFIERS:
            keywords["target"] = table.columns[-1]
            table.notes.append(f"the target is {table.columns[-1]!r}, the last column; choose another with --target")
        wanted = [*dict.fromkeys(map(table.find, named))] if "columns" in keywords else table.columns
        dated = [
            name for name in wanted if name not in named and not table.is_numeric(name) and dates_rows(table, name)
        ]
        table.notes += [f"left out {name!r} (dates); choose with --columns" for name in dated]
        values = pl.DataFrame(
            [table.values(name, (), _measured(name, keywords)) for name in wanted if name not in dated]
        )
        console.remark(table.notes)
        table.frame = table.frame.clear()  # The text takes far more memory than all that follows.
        with findings.by_line(table), console.progress() as callback:
            return ss.BayesNet.fit(values, missing=file.missing, callback=callback, **keywords)


def _measured(column: str, keywords: dict[str, Any]) -> bool:
    """Whether a column may be read as numbers. With no bins, its cells are states as they were typed."""
    bins = keywords.get("bins")
    if isinstance(bins, dict):
        bins = {name.casefold(): count for name, count in bins.items()}.get(column.casefold())
    return bins != 0 or column.casefold() == keywords.get("weights", "").casefold()
