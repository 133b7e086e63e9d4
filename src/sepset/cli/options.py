"""Arguments and options that mean the same in every verb, and the parsing of their values.

A dataclass here is a group of options, which a command takes as one parameter; see `groups.py`.
"""

import csv
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sepset.core.errors import InputError

if TYPE_CHECKING:
    from fractions import Fraction

    from sepset.core.names import Name
    from sepset.formats.series.selection import ColumnSelection
    from sepset.formats.tables.reader import Reading

# What is read.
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
    str | None, Option(metavar="rows|columns", help="The file is a matrix, and these are where transitions start.")
]
Covariates = Annotated[str | None, Option(metavar="FILE", help="For an HMM that has them: a row for each new step.")]
Start = Annotated[
    str | None, Option(metavar="STATE", help="A chain's first state, or a distribution such as a=0.3,b=0.7.")
]
Given = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="In continuous time: the subject's covariates, as in age=60,sex=F."),
]
At = Annotated[
    list[str] | None,
    Option("--at", metavar="T,U", help="In continuous time: the times, as in 1,5,10, or 0:10:0.5 for an even run."),
]
Unknown = Annotated[str, Option(metavar="error|missing", help="What to make of a symbol that the model does not know.")]

# Where and how the work is done.
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, to work on a folder of Parquet files.")
]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where an HMM, or a CRF on given features, runs.")]
Checkpoint = Annotated[str | None, Option(metavar="FILE", help="Keep progress here; the same command resumes.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of the random numbers.")]

# What is written.
SavedModel = Annotated[
    str | None, Option("--output", "-o", metavar="MODEL", help="Save the model: .json, .toml or .json.gz.")
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write a table: .csv, .tsv, .parquet, .xlsx, .json or .jsonl."),
]
DecisionOrder = Annotated[
    list[str] | None,
    Option("--order", metavar="A,B", help="For a diagram: its decisions, earliest first, if no path orders them."),
]
MaxMemory = Annotated[float, Option(metavar="GB", help="The most that an answer may take.")]
USUAL_GB = 4.0
BYTES_IN_A_GB = 1e9
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]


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
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How many times each sequence counts; 'none' if no column says.")
    ] = None

    @property
    def any_given(self) -> bool:
        """Whether any of these options was passed."""
        return self != Columns()

    def selection(self) -> "ColumnSelection":
        """These options as the reader of sequences takes them."""
        from sepset.formats.series.selection import ColumnSelection

        step = None if self.step is None else _step_size(self.step)
        return ColumnSelection(
            split(self.columns), split(self.by), self.order, step, lines=self.lines, weights=self.weights
        )


@dataclass(frozen=True)
class Outcomes:
    """The columns of a table with a whole path on each row, for where their names do not tell."""

    path: Annotated[str | None, Option(metavar="COLUMN", help="For attribution: paths such as 'a > b > c'.")] = None
    conversions: Annotated[str | None, Option(metavar="COLUMN", help="How many who took each path converted.")] = None
    failures: Annotated[str | None, Option(metavar="COLUMN", help="How many did not; or 'none'.")] = None
    value: Annotated[str | None, Option(metavar="COLUMN", help="What the conversions were worth; or 'none'.")] = None

    def added_to(self, selection: "ColumnSelection") -> "ColumnSelection":
        """A selection with these options too."""
        from sepset.core.roles.path_tables import PathColumns

        return replace(selection, outcomes=PathColumns(self.path, self.conversions, self.failures, self.value))


@dataclass(frozen=True)
class File:
    """How a data file is written, for where that cannot be told."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False)
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="MARK", help="What stands for a blank, in place of NA, NULL and ?; '' for nothing."),
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None
    encoding: Encoding = None
    separator: Annotated[
        str | None, Option(metavar="MARK", help="A character, or comma, semicolon, tab, bar, space or arrow.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME|N", help="The sheet of a workbook.")] = None
    dates: Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="The order of day, month and year.")] = None
    skip_rows: Annotated[int | None, Option(metavar="N", min=0, help="Leave out this many lines at the top.")] = None
    drop_lines: Annotated[list[str] | None, Option(metavar="N,N-M", help="Leave out these lines.")] = None
    keep_rows: Annotated[
        bool | None, Option("--keep-rows", help="Take every row as data, even totals and empty ones.")
    ] = None

    def reading(self) -> "Reading":
        """These options as the reader of tables takes them."""
        from sepset.formats.tables.reading import Reading

        return Reading(
            encoding=self.encoding,
            missing=self.missing,
            header=self.header,
            decimal=self.decimal,
            separator=self.separator,
            sheet=self.sheet,
            dates=self.dates,
            skip_rows=self.skip_rows or 0,
            drop_lines=_line_numbers(split(self.drop_lines)),
            keep_rows=bool(self.keep_rows),
        )


@dataclass(frozen=True)
class Findings:
    """What is known about a network or a field."""

    evidence: Annotated[
        list[str] | None,
        Option(
            "--evidence", "-e", metavar="VARIABLE=STATE", help="What was observed; also 'age>60' or 'a=x|y'. Repeat it."
        ),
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
            help="exact; bp, meanfield, gibbs, weighting, annealing; minibucket; search, mplp, graphcut, expansion.",
        ),
    ] = "auto"
    max_memory: MaxMemory = USUAL_GB
    max_iter: Annotated[int | None, Option(metavar="N", help="For bp, meanfield, mplp and expansion.")] = None
    damping: Annotated[float | None, Option(metavar="SHARE", help="For bp.")] = None
    samples: Annotated[int | None, Option(metavar="N", help="For gibbs, in each chain; weighting; annealing.")] = None
    moves: Annotated[int | None, Option(metavar="N", help="For search.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="For the methods that draw at random.")] = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as the keywords of a query. Those count memory in bytes."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        given["max_memory"] = self.max_memory * BYTES_IN_A_GB
        return given


@dataclass(frozen=True)
class Text:
    """How a file of text is laid out, for where that cannot be told."""

    format: Annotated[
        str | None,
        Option(metavar="FORM", help="For text: conllu, columns, slashed, words, text, table, crfsuite or crfpp."),
    ] = None
    tag_column: Annotated[str | None, Option(metavar="N|NAME", help="For text: such as 3, or xpos in CoNLL-U.")] = None


_SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_STEP_SIZE = re.compile(r"(?P<number>\d{1,6}(?:\.\d+)?) ?(?P<unit>ms|s|min|h|d|w)?")
_LINE_BREAK = re.compile(r"[\r\n]")
_LINE_SPAN = re.compile(r"(?P<first>[1-9]\d{0,11})(-(?P<last>\d{1,12}))?")
_MOST_DROPPED_LINES = 1_000_000
_MOST_TIMES_IN_A_RUN = 1_000_000
_WEIGHTED_NAME = re.compile(r"(?P<name>.+?)\s*=\s*(?P<number>-?\d*\.?\d+(?:e-?\d+)?)(?:/(?P<divisor>[1-9]\d*))?")


def _step_size(text: str) -> float | timedelta:
    """The value of --step: a plain number, or with a unit a length of time."""
    size = _STEP_SIZE.fullmatch(text.strip().lower())
    if size is None or float(size["number"]) == 0:
        raise InputError(
            f"--step is {text!r}; give a positive number, with ms, s, min, h, d or w if the times are dates"
        )
    number = float(size["number"])
    if size["unit"] is None:
        return number
    return number * timedelta(seconds=_SECONDS_IN[size["unit"]])


def _line_numbers(items: list[str]) -> frozenset[int]:
    """The value of --drop-lines: numbers from 1, and ranges of them."""
    numbers: set[int] = set()
    for item in items:
        span = _LINE_SPAN.fullmatch(item)
        lines = range(0) if span is None else range(int(span["first"]), int(span["last"] or span["first"]) + 1)
        if not 0 < len(lines) <= _MOST_DROPPED_LINES:
            raise InputError(f"--drop-lines takes lines such as 3,7-9, up to {_MOST_DROPPED_LINES:,}, and not {item!r}")
        numbers.update(lines)
    return frozenset(numbers)


def split(values: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and may list several with commas or on lines.

    Quotes keep a comma.
    """
    lines = [line for value in values or [] for line in _LINE_BREAK.split(value)]
    rows = csv.reader(lines, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def times(values: list[str] | None) -> list[float] | None:
    """The value of --at: numbers, fractions, and runs as FIRST:LAST or FIRST:LAST:STEP, which include their ends."""
    if values is None:
        return None
    from sepset.cli.numbers import exact_number

    found: list[float] = []
    for item in split(values) or [""]:
        try:
            found += _run_of_times(*map(exact_number, item.split(":")))
        except (ValueError, TypeError, ArithmeticError):
            raise InputError(
                f"--at has {item!r}; give times from 0 up, as in 1,5,10, or a rising run of at most "
                f"{_MOST_TIMES_IN_A_RUN:,}, as in 0:10:0.5"
            ) from None
    return found


def _run_of_times(first: "Fraction", last: "Fraction | None" = None, step: "Fraction | int" = 1) -> list[float]:
    count = 1 if last is None else (last - first) // step + 1
    if first < 0 or step <= 0 or not 0 < count <= _MOST_TIMES_IN_A_RUN:
        raise ValueError(count)
    return [float(first + number * step) for number in range(count)]


def weights(items: list[str], names: Container[object] = ()) -> dict[str, float]:
    """NAME=NUMBER pairs, where a number may be a fraction.

    A name alone weighs 1, and so does one of `names` that holds an equals sign.
    """
    by_name = {}
    for item in items:
        pair = _WEIGHTED_NAME.fullmatch(item)
        if pair is None or item in names:
            by_name[item] = 1.0
        else:
            by_name[pair["name"]] = float(pair["number"]) / float(pair["divisor"] or 1)
    return by_name


def covariate_values(items: list[str] | None) -> dict["Name", object]:
    """The value of --given."""
    values: dict[Name, object] = {}
    for item in split(items):
        name, sign, value = item.partition("=")
        if not sign or name.strip() in values:
            raise InputError(f"--given has {item!r}; give each covariate one value, as in age=60,sex=F")
        values[name.strip()] = value.strip()
    return values


def state_or_distribution(text: str | None) -> str | dict[str, float] | None:
    """The value of --start: one state, or a probability for each of several."""
    if text is not None and "=" in text:
        return weights(split([text]))
    return text
