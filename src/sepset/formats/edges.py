"""Edge lists: a link on each line of a text file, or each row of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sepset.core.errors import BadValue, InputError
from sepset.core.names import listed
from sepset.formats import files
from sepset.formats.integer_edges import read_integer_pairs
from sepset.formats.tables import reader
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import Reading
from sepset.formats.tables.table import FileTable
from sepset.models.pagerank.graph import LinkGraph

# The names that a header may give to each column.
_END_NAME = "(link|node|page)?[ _]?({})[ _]?(node|page|url)?[ _]?(id)?"
_SOURCE_NAME = re.compile(_END_NAME.format("source|src|from|origin|start|citing|follower|sender"), re.I)
_TARGET_NAME = re.compile(
    _END_NAME.format("target|dst|dest|destination|to|end|cited|followee|receiver|recipient"), re.I
)
_NUMBERED_END_NAME = re.compile(r"(node|vertex|id|page|v)[ _]?[12ab]", re.I)
_WEIGHT_NAME = re.compile(r"weights?|w|counts?|n|value|clicks|strength|amount|freq(uency)?|p|prob(ability)?", re.I)
_ROW_NUMBER_NAMES = ("1", "rownames")  # A column with no name is called by its place.

_OPENING_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[#%][^\r\n]*\r?\n|\r?\n)*")  # with any byte order mark
_DECLARES_UNDIRECTED = re.compile(rb"#\s*Undirected graph")
_SPACED_COMMENT = re.compile(r"(?m)^[#%](?: .*)?$")
_LINE_WITH_WORDS = re.compile(r"(?m)^(?!#).*[^-\d\s.,;]")
_FRACTION = re.compile(r"0?\.\d+|\d+/\d+")
_JOINERS = ["-", "--", "<-", "<->", "\u2013"]

_HEADER_SEARCH_ROWS = 10
_LEAST_UNIX_TIME = 5e8  # in 1985
_NO_WEIGHTS = "none"


@dataclass(frozen=True)
class EdgeColumns:
    """The columns to use, where their names or places do not tell. `weight="none"` takes every link as 1."""

    source: str | None = None
    target: str | None = None
    weight: str | None = None


def read_edges(
    path: files.FilePath,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    *,
    undirected: bool | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> LinkGraph:
    """The graph in a SNAP list, or a CSV, TSV, Parquet or Excel table, gzipped or not.

    Args:
        path: The file.
        source: The column that links start at. By default the one named like "source", or else the first.
        target: The column that links end at. By default the one named like "target", or else the second.
        weight: The column of weights, or "none". By default the one named like "weight", or the third of three in a
            file with no header.
        undirected: Whether each link goes both ways. By default, only if a SNAP comment says so.
        header: Whether the first row names the columns. By default it is guessed.
        encoding: The text encoding. By default it is guessed.
    """
    return read_graph(path, EdgeColumns(source, target, weight), undirected, Reading(encoding, header=header), notes=[])


def read_graph(
    path: files.FilePath, asked: EdgeColumns, undirected: bool | None, reading: Reading, notes: list[str]
) -> LinkGraph:
    """`read_edges`, which also adds to `notes` what it guessed."""
    with files.about(path):
        data = files.read_bytes(path)
        if data.startswith(b"%%MatrixMarket"):
            raise InputError(
                "this is a Matrix Market file; read it with scipy.io.mmread and pass the matrix to pagerank"
            )
        if undirected is None:
            undirected = _DECLARES_UNDIRECTED.match(data) is not None
            if undirected:
                notes.append("the file says that the graph is undirected, so each link goes both ways")

        # The bytes are let go before the graph is built, which lowers the peak of memory.
        if asked == EdgeColumns() and reading == Reading():
            pairs = read_integer_pairs(data, _end_of_opening_comments(data))
            if pairs is not None:
                del data
                return LinkGraph(pairs[0], pairs[1], undirected=undirected)
        table = reader.from_binary(data, reading)
        if table is None:
            table = _text_table(files.decode_text(data, reading.encoding), asked, reading)
        del data
        graph = _graph_in(table, asked, undirected=undirected)
        notes.extend(table.notes)
        return graph


def names_ends(header: Sequence[str]) -> bool:
    """Whether a header names a source and a target."""
    return any(map(_SOURCE_NAME.fullmatch, header)) and any(map(_TARGET_NAME.fullmatch, header))


def _end_of_opening_comments(data: bytes) -> int:
    comments = _OPENING_COMMENTS.match(data)
    return 0 if comments is None else comments.end()


# From text to a table.


def _text_table(text: str, asked: EdgeColumns, reading: Reading) -> FileTable:
    """The table in a text file, whose first row may be a header or a link."""
    delimited = Delimited.sniff(_without_comments(text), spaces=True)
    if delimited.arrows and "<->" in text:  # Cut at its "->", it would leave a "<" on the first name.
        delimited = Delimited.sniff(_without_comments(text).replace("<->", " -- "), spaces=True)
    sample = [row for _, row in delimited.sample]
    if len(sample) > 1 and all(row[0].endswith(":") for row in sample):
        raise InputError("this lists each node's neighbours; write one link on each line, as in: a b")

    asked_columns = [name for name in (asked.source, asked.target, asked.weight) if name]
    known_header = _row_naming_ends(sample[:_HEADER_SEARCH_ROWS])
    reading = replace(reading, expected=[*asked_columns, *known_header])
    table = reader.from_text(delimited, reading, tabular=True)

    asked_by_name = any(not name.isdecimal() and name != _NO_WEIGHTS for name in asked_columns)
    header_is_certain = bool(reading.header or known_header or asked_by_name)
    if table.headed and not header_is_certain and _header_is_a_link(table, delimited):
        return reader.from_text(delimited, replace(reading, header=False), tabular=True)
    return table


def _without_comments(text: str) -> str:
    """The text with its comment lines emptied, so that the other lines keep their numbers."""
    # A hashtag can be a node, so a mark opens a comment only if a space follows it.
    if "# " in text or "% " in text:
        text = _SPACED_COMMENT.sub("", text)
    # Where all the nodes are numbers, any mark does.
    if "\n#" in text:
        _, _, after_first_line = text.partition("\n")
        if not _LINE_WITH_WORDS.search(after_first_line):
            text = re.sub(r"\n#.*", "\n", text)
    return text


def _row_naming_ends(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """The first row with two different names that the end of a link may have; empty if there is none."""
    patterns = (_SOURCE_NAME, _TARGET_NAME, _NUMBERED_END_NAME)
    for row in rows:
        end_names = {cell for cell in row if any(pattern.fullmatch(cell) for pattern in patterns)}
        if len(end_names) > 1:
            return row
    return []


def _header_is_a_link(table: FileTable, delimited: Delimited) -> bool:
    """Whether the row that the table reader took for a header is data. An error, if nothing tells."""
    first_name = table.columns[0]
    if first_name == "0" or _FRACTION.fullmatch(first_name):
        return True
    if any(map(table.is_numeric, table.columns)):
        return False

    # Words stand above words. They are a link if either is a node further down, or if only spaces part them.
    first_two = table.columns[:2]
    recurs = any(name in table.frame[column] for name in first_two for column in first_two)
    if recurs or delimited.spaced:
        return True
    raise InputError(f"{listed(table.columns)} may be a header or the first link; pass --header or --no-header")


# From a table to a graph.


class _LinkColumns(NamedTuple):
    """The columns of a table that hold its links."""

    source: str
    target: str
    weight: str | None


def _graph_in(table: FileTable, asked: EdgeColumns, *, undirected: bool) -> LinkGraph:
    try:
        if not (asked.source or asked.target):
            _refuse_other_shapes(table)
        columns = _choose_columns(table, asked)
        sources, targets = table.joint_identifiers(columns.source, columns.target)
        weights = None if columns.weight is None else table.numbers(columns.weight)
        return LinkGraph(sources, targets, weights, undirected=undirected)
    except BadValue as error:
        raise InputError(f"{table.place(error.step)}: {error.cause}") from None


def _choose_columns(table: FileTable, asked: EdgeColumns) -> _LinkColumns:
    """The columns that were asked for, or else those with fitting names, or else the first that are left."""
    source = _column_named(table, asked.source, _SOURCE_NAME)
    target = _column_named(table, asked.target, _TARGET_NAME)
    weight = None if asked.weight == _NO_WEIGHTS else _column_named(table, asked.weight, _WEIGHT_NAME)

    unused = [name for name in table.columns if name not in (source, target, weight)]
    if table.headed and len(unused) > 2 and unused[0] in _ROW_NUMBER_NAMES:
        del unused[0]
    if len(unused) < [source, target].count(None):
        raise InputError("a link needs two columns, its source and its target")
    if source is None:
        source = unused.pop(0)
    if target is None:
        target = unused.pop(0)

    if asked.weight is None and not table.headed and len(unused) == 1 and table.is_numeric(unused[0]):
        weight = unused.pop()
        if np.nanmin(table.numbers(weight), initial=np.inf) > _LEAST_UNIX_TIME:
            raise InputError("the third column may hold times or weights; pass --weight none or --weight 3")

    if weight or unused:
        weighting = f"weights from {weight!r}" if weight else "no weights; choose them with --weight"
        table.notes.append(f"links go from column {source!r} to {target!r}, with {weighting}")
    return _LinkColumns(source, target, weight)


def _column_named(table: FileTable, asked: str | None, pattern: re.Pattern[str]) -> str | None:
    """The column that was asked for, or else the first whose name fits the pattern."""
    if asked:
        return table.find(asked)
    return next(filter(pattern.fullmatch, table.columns), None)


def _refuse_other_shapes(table: FileTable) -> None:
    """Refuse a table whose first two columns are plainly not the ends of links."""
    width = len(table.columns)
    if width > 2 and table.frame[:, 1].cast(str).is_in(_JOINERS).all():
        raise InputError(
            "the second column only joins the names; pass --source 1 --target 3, and --undirected if links go both ways"
        )
    if _looks_like_a_matrix(table):
        raise InputError(
            "this looks like a matrix; pass --orientation rows or --orientation columns, for where links start"
        )
    if not table.headed and width > 3:
        raise InputError(
            f"the file has {width} columns and no header; pass --source 1 --target 2, or whichever they are"
        )


def _looks_like_a_matrix(table: FileTable) -> bool:
    height, width = table.frame.shape
    if height > width:
        return False
    side_repeats_top = table.frame[:, 0].cast(str).to_list() == table.columns[1:]
    if side_repeats_top:
        return True
    if height != width:
        return False
    if width > 3:
        return True
    # Two or three links may happen to be square, so there the numbers must be probabilities.
    if table.headed or not all(map(table.is_numeric, table.columns)):
        return False
    return all(0 <= table.numbers(name).max() <= 1 for name in table.columns)
