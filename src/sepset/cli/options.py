"""Arguments and options that mean the same in every verb."""

import csv
import inspect
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, is_dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sepset.core import interrupts
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.formats.series.selection import ColumnSelection
    from sepset.formats.tables.reader import Reading

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}

Model = Annotated[str, Argument(metavar="MODEL", help="A model file.", show_default=False)]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=(
            "CSV, TSV, Parquet, Excel, ARFF, plain values or FASTA, gzipped or not; a folder of Parquet; - for "
            "standard input."
        ),
        show_default=False,
    ),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding.")]
Orientation = Annotated[
    str | None, Option(metavar="rows|columns", help="The file is a matrix, and these are where moves start.")
]
Covariates = Annotated[str | None, Option(metavar="FILE", help="For an HMM that has them: a row for each new step.")]
Start = Annotated[str | None, Option(metavar="STATE", help="A chain's first state, or a law such as a=0.3,b=0.7.")]


@dataclass(frozen=True)
class Columns:
    """Which columns of a table make the sequences."""

    columns: Annotated[
        list[str] | None, Option("--columns", "-c", metavar="A,B", help="The data. Default: all that look like data.")
    ] = None
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="One sequence for each value of this column.")] = None
    order: Annotated[
        str | None, Option(metavar="COLUMN", help="Sort by this column; 'none' keeps the file's order.")
    ] = None
    step: Annotated[
        str | None,
        Option(metavar="SIZE", help="With --order, a step such as 1, 15min or 7d; a skipped one is missing."),
    ] = None
    lines: Annotated[bool, Option("--lines", help="Each line of the file is one sequence.")] = False

    def selection(self) -> "ColumnSelection":
        from sepset.formats.series.selection import ColumnSelection

        return ColumnSelection(split(self.columns), split(self.by), self.order, _step(self.step), lines=self.lines)


@dataclass(frozen=True)
class File:
    """How a data file is written, for where that cannot be told."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False)
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="MARK", help="What stands for a blank, in place of NA, N/A, NaN, NULL and ?.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None
    encoding: Encoding = None

    def reading(self) -> "Reading":
        from sepset.formats.tables.reader import Reading

        return Reading(self.encoding, self.missing, self.header, self.decimal)


Unknown = Annotated[str, Option(metavar="error|missing", help="What to make of a symbol that the model does not know.")]

SavedModel = Annotated[
    str | None, Option("--output", "-o", metavar="MODEL", help="Save the model: .json, .toml or .json.gz.")
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write a table: .csv, .tsv, .parquet, .xlsx, .json or .jsonl."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, to work on a folder of Parquet files.")
]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where an HMM's passes run.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of the random numbers.")]


@dataclass(frozen=True)
class Findings:
    """What is known about a network or a field."""

    evidence: Annotated[
        list[str] | None,
        Option("--evidence", "-e", metavar="VARIABLE=STATE", help="What was observed; repeat it for more."),
    ] = None
    likelihood: Annotated[
        list[str] | None, Option(metavar="VARIABLE=W,W", help="Uncertain evidence: a weight for each state.")
    ] = None
    do: Annotated[list[str] | None, Option(metavar="VARIABLE=STATE", help="What is set by intervention.")] = None
    evidence_file: Annotated[str | None, Option(metavar="FILE", help="Evidence in the UAI format.")] = None


@dataclass(frozen=True)
class Method:
    """How a query is answered. Each approximate method takes some of the settings."""

    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="exact; bp, meanfield, gibbs, weighting; minibucket; search, mplp, graphcut, expansion.",
        ),
    ] = "exact"
    max_memory: Annotated[float, Option(metavar="GB", help="The most that an answer may take.")] = 4.0
    max_iter: Annotated[int | None, Option(metavar="N", help="For bp, meanfield, mplp and expansion.")] = None
    damping: Annotated[float | None, Option(metavar="SHARE", help="For bp.")] = None
    samples: Annotated[int | None, Option(metavar="N", help="For gibbs, in each chain, and for weighting.")] = None
    moves: Annotated[int | None, Option(metavar="N", help="For search.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="For the methods that draw at random.")] = None

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None} | {
            "max_memory": self.max_memory * 1e9
        }


@dataclass(frozen=True)
class Text:
    """How a file of text is laid out, for where that cannot be told."""

    format: Annotated[
        str | None, Option(metavar="FORM", help="For text: conllu, columns, slashed, words, text, table or crfsuite.")
    ] = None
    tag_column: Annotated[str | None, Option(metavar="N|NAME", help="For text: such as 3, or xpos in CoNLL-U.")] = None


def _step(text: str | None) -> float | timedelta | None:
    if text is None:
        return None
    if not (size := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(ms|s|min|h|d|w|)", text.strip().lower())) or not float(
        size[1]
    ):
        raise InputError(
            f"--step is {text!r}; give a positive number, with ms, s, min, h, d or w if the times are dates"
        )
    return float(size[1]) * timedelta(seconds=_SECONDS[size[2]]) if size[2] else float(size[1])


def split(values: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and may list several with commas. Quotes keep a comma."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def weights(items: list[str], names: Container[object] = ()) -> dict[str, float]:
    """NAME=NUMBER pairs. A name alone weighs 1, and so does one of `names` that holds an equals sign."""
    found = {}
    for item in items:
        pair = None if item in names else re.fullmatch(r"(.+?)\s*=\s*(-?\d*\.?\d+(?:e-?\d+)?)(?:/([1-9]\d*))?", item)
        found[pair[1] if pair else item] = float(pair[2]) / float(pair[3] or 1) if pair else 1.0
    return found


def law(text: str | None) -> str | dict[str, float] | None:
    return weights(split([text])) if text and "=" in text else text


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each parameter that is a dataclass spelt out as that class's options."""
    parameters = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)}
    members = {name: inspect.signature(parameters[name].annotation).parameters for name in groups}
    flat = [each for name, own in parameters.items() for each in members.get(name, {name: own}).values()]

    def call(**given: Any) -> None:
        built = {name: parameters[name].annotation(*map(given.pop, members[name])) for name in groups}
        with interrupts.fatal():
            command(**given, **built)

    call.__doc__, call.__annotations__ = command.__doc__, {each.name: each.annotation for each in flat}
    vars(call)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    return call
