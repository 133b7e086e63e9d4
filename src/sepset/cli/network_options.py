"""The options that the fits of a network and of a dynamic network share, and the parsing of their values."""

import re
from itertools import pairwise
from typing import Annotated, Any

from typer import Option

from sepset.cli import options
from sepset.core.errors import InputError

Continuous = Annotated[
    list[str] | None, Option(metavar="A,B", help="With gaussian, columns that are numbers however few their values.")
]
Score = Annotated[str | None, Option(metavar="bic|bdeu", help="What hill climbing raises. Default: bic.")]
Forbid = Annotated[list[str] | None, Option(metavar="A:B", help="Edges that must not.")]
MaxParents = Annotated[int | None, Option(metavar="N", help="The most parents of a variable.")]
Restarts = Annotated[int | None, Option(metavar="N", help="For hill climbing. Default: 40.")]
Bootstrap = Annotated[int | None, Option(metavar="N", help="Give each edge a strength, from N resamples.")]
Smoothing = Annotated[
    float | None, Option(metavar="COUNT", help="Add this to every count. Default: rows lean on fewer parents.")
]
MaxIter = Annotated[int | None, Option(metavar="N", help="The most iterations of EM. Default: 500.")]


def given_keywords(**keywords: object) -> dict[str, Any]:
    """Those that are not None, so that the others keep their defaults."""
    return {name: value for name, value in keywords.items() if value is not None}


def parse_edges(given: list[str] | None) -> list[tuple[str, str]]:
    """From items such as "a:b" or "a -> b -> c". Where there is an arrow, a name may hold a colon."""
    edges: list[tuple[str, str]] = []
    for item in options.split(given):
        path = re.split(r"\s*->\s*" if "->" in item else r"\s*:\s*", item)
        if len(path) < 2:
            raise InputError(f"{item!r} is no edge; write PARENT:CHILD")
        edges += pairwise(path)
    return edges


def parse_graph(given: list[str] | None) -> list[tuple[str, str]] | None:
    """All the edges of a graph, which may be 'none'; None if the option was not given."""
    if not given:
        return None
    return [] if given == ["none"] else parse_edges(given)


def parse_bins(given: list[str]) -> int | dict[str, int | list[float]]:
    """One count for all columns; or by column, a count or the cuts."""
    for_all = None
    by_column: dict[str, int | list[float]] = {}
    for item in given:
        column, _, text = item.rpartition("=")
        try:
            if not column:
                for_all = int(text)
            elif "," in text:
                by_column[column] = [float(cut) for cut in options.split([text])]
            else:
                by_column[column] = int(text)
        except ValueError:
            raise InputError(f"--bins takes a count, COLUMN=COUNT or COLUMN=CUT,CUT, and not {text!r}") from None
    if for_all is None:
        return by_column
    if by_column:
        raise InputError("give --bins one count for all columns, or else name each column")
    return for_all
