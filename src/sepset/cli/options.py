"""Arguments and options that mean the same in every verb."""

from typing import Annotated

from typer import Argument, Option

Model = Annotated[str, Argument(metavar="MODEL", help="A model file.", show_default=False)]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, Excel, plain values or FASTA, gzipped or not; - for standard input.",
        show_default=False,
    ),
]

Columns = Annotated[
    list[str] | None,
    Option(
        "--columns",
        "-c",
        metavar="A,B",
        help="The columns that hold the data. Default: all that look like data.",
    ),
]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="One sequence for each value of this column.")]
Order = Annotated[
    str | None, Option(metavar="COLUMN", help="Sort the steps by this column; 'none' keeps the file's order.")
]
Lines = Annotated[bool, Option("--lines", help="Each line of the file is one sequence.")]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False),
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="MARK", help="What stands for a blank, in place of NA, N/A, NaN, NULL and ?."),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, if it is read wrongly.")]
Unknown = Annotated[str, Option(metavar="error|missing", help="What to make of a symbol that the model does not know.")]

SavedModel = Annotated[
    str | None, Option("--output", "-o", metavar="MODEL", help="Save the model: .json, .toml or .json.gz.")
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write a table: .csv, .tsv, .parquet, .xlsx, .json or .jsonl."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of the random numbers.")]


def split(values: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and may list several with commas. Quotes keep a comma."""
    import csv

    rows = csv.reader(values or [], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
