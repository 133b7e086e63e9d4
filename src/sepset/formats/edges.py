"""Edge lists: a link on each line of a text file, or each row of a table."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.jit import kernel
from sepset.core.names import listed
from sepset.core.threads import parallel_map
from sepset.formats import files
from sepset.formats.tables import reader
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import Reading
from sepset.formats.tables.table import FileTable
from sepset.models.pagerank.graph import LinkGraph

_END = "(link|node|page)?[ _]?({})[ _]?(node|page|url)?[ _]?(id)?"
_SOURCE = re.compile(_END.format("source|src|from|origin|start|citing|follower|sender"), re.I)
_TARGET = re.compile(_END.format("target|dst|dest|destination|to|end|cited|followee|receiver|recipient"), re.I)
_PAIR = re.compile(r"(node|vertex|id|page|v)[ _]?[12ab]", re.I)
_WEIGHT = re.compile(r"weights?|w|counts?|n|value|clicks|strength|amount|freq(uency)?|p|prob(ability)?", re.I)
_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[#%][^\r\n]*\r?\n|\r?\n)*")
_FIRST_NUMBER = re.compile(rb"\d+([,;\t ])")
_PART = 1 << 20  # bytes
_PLAIN_HEADER = re.compile(rb"(?i)(source|src|from)[,;\t ](target|dst|to)\r?\n")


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

    The ends are the columns named like "source" and "target", or else the first two. The weight is a column named
    like "weight", or the third of three in a file with no header. A SNAP comment can declare the graph undirected.
    """
    return read_graph(path, EdgeColumns(source, target, weight), undirected, Reading(encoding, header=header), [])


def read_graph(
    path: files.FilePath, asked: EdgeColumns, undirected: bool | None, reading: Reading, notes: list[str]
) -> LinkGraph:
    with files.about(path):
        data = files.read_bytes(path)
        comments = _COMMENTS.match(data)
        assert comments is not None
        declared = undirected is None and re.match(rb"#\s*Undirected graph", comments[0]) is not None
        undirected = bool(undirected) or declared
        if declared:
            notes.append("the file says that the graph is undirected, so each link goes both ways")
        if data.startswith(b"%%MatrixMarket"):
            raise InputError(
                "this is a Matrix Market file; read it with scipy.io.mmread and pass the matrix to pagerank"
            )
        if (
            asked == EdgeColumns()
            and reading == Reading()
            and (pairs := _integer_pairs(data, comments.end())) is not None
        ):
            del data, comments
            return LinkGraph(pairs[0], pairs[1], undirected=undirected)
        table = reader.from_binary(data, reading) or _text_table(
            files.decode_text(data, reading.encoding), asked, reading
        )
        del data, comments
        try:
            graph = LinkGraph(*_columns(table, asked), undirected=undirected)
        except BadValue as error:
            raise InputError(f"{table.place(error.step)}: {error.cause}") from None
        notes += table.notes
        return graph


@kernel
def _scan(data: Array, separator: int, sources: Ints, targets: Ints) -> int:
    """The number of lines, if each is two plain integers; else -1. 007 is a name, and is left to the table reader."""
    lines = fields = digits = number = 0
    for at in range(len(data) + 1):
        byte = data[at] if at < len(data) else 10
        if 48 <= byte <= 57:
            if fields == 2 or digits == 18 or (digits == 1 and number == 0):
                return -1
            number, digits = 10 * number + byte - 48, digits + 1
        elif byte == 10 or byte == 13:
            if fields == 1 and digits and lines < len(targets):
                targets[lines], lines = number, lines + 1
            elif fields or digits:
                return -1
            fields = digits = number = 0
        elif fields == 0 and digits and lines < len(sources) and byte == separator:
            sources[lines], fields, digits, number = number, 1, 0, 0
        else:
            return -1
    return lines


def _integer_pairs(data: bytes, start: int) -> Ints | None:
    """The usual large file, read several times faster than as a table."""
    start = header.end() if (header := _PLAIN_HEADER.match(data, start)) else start
    if len(data) < 100_000 or not (first := _FIRST_NUMBER.match(data, start)):
        return None
    cuts = sorted({start, len(data), *(data.find(b"\n", at) + 1 or len(data) for at in range(start, len(data), _PART))})
    parts = [np.frombuffer(data, np.uint8)[a:b] for a, b in pairwise(cuts)]
    sizes = parallel_map(lambda part: np.count_nonzero(part == 10) + (part[-1] != 10), parts)
    room = np.split(pairs := np.empty((2, sum(sizes)), np.int64), np.cumsum(sizes)[:-1], axis=1)
    found = parallel_map(lambda n: _scan(parts[n], first[1][0], *room[n]), range(len(parts)))
    if min(found) < 0:
        return None
    return pairs if found == sizes else np.hstack([own[:, :lines] for own, lines in zip(room, found, strict=True)])


def names_ends(header: list[str]) -> bool:
    """Whether a header names a source and a target."""
    return any(map(_SOURCE.fullmatch, header)) and any(map(_TARGET.fullmatch, header))


def _text_table(text: str, asked: EdgeColumns, reading: Reading) -> FileTable:
    # A hashtag can be a node, so further down only a mark with a space after it opens a comment.
    text = re.sub(r"(?m)^[#%](?: .*)?$", "", text) if "# " in text or "% " in text else text
    if "\n#" in text and not re.search(r"(?m)^(?!#).*[^-\d\s.,;]", text.partition("\n")[2]):  # Among numbers, any does.
        text = re.sub(r"\n#.*", "\n", text)
    cut = Delimited.sniff(text, spaces=True)
    if len(cut.sample) > 1 and all(row[0].endswith(":") for _, row in cut.sample):
        raise InputError("this lists each node's neighbours; write one link on each line, as in: a b")
    given = [name for name in (asked.source, asked.target, asked.weight) if name]
    expected = [
        cell
        for _, row in cut.sample[:10]
        for cell in row
        if any(each.fullmatch(cell) for each in (_SOURCE, _TARGET, _PAIR))
    ]
    named = next((row for _, row in cut.sample[:10] if len(set(row) & set(expected)) > 1), [])
    reading = replace(reading, expected=[*given, *named])
    table = reader.from_text(cut, True, reading)
    if not table.headed or reading.header or named or any(not name.isdecimal() and name != "none" for name in given):
        return table
    if table.columns[0] == "0" or re.fullmatch(r"0?\.\d+|\d+/\d+", table.columns[0]):  # A fraction is no name.
        return reader.from_text(cut, True, replace(reading, header=False))
    if any(map(table.is_numeric, table.columns)):
        return table
    # Words above words: a link, if either is a node further down.
    if any(name in table.frame[column] for name in table.columns[:2] for column in table.columns[:2]) or cut.spaced:
        return reader.from_text(cut, True, replace(reading, header=False))
    raise InputError(f"{listed(table.columns)} may be a header or the first link; pass --header or --no-header")


def _columns(table: FileTable, asked: EdgeColumns) -> tuple[Array, Array, Array | None]:
    def pick(name: str | None, pattern: re.Pattern[str]) -> str | None:
        return table.find(name) if name else next(filter(pattern.fullmatch, table.columns), None)

    _refuse_other_shapes(table, asked)
    source, target = pick(asked.source, _SOURCE), pick(asked.target, _TARGET)
    weight = None if asked.weight == "none" else pick(asked.weight, _WEIGHT)
    spare = [name for name in table.columns if name not in (source, target, weight)]
    spare = spare[1:] if table.headed and len(spare) > 2 and spare[0] in ("1", "rownames") else spare  # Row numbers.
    if len(spare) < (source is None) + (target is None):
        raise InputError("a link needs two columns, its source and its target")
    source, target = source or spare.pop(0), target or spare.pop(0)
    if asked.weight is None and not table.headed and len(spare) == 1 and table.is_numeric(spare[0]):
        weight = spare.pop()
        if np.nanmin(table.numbers(weight), initial=np.inf) > 5e8:
            raise InputError("the third column may hold times or weights; pass --weight none or --weight 3")
    if weight or spare:
        weights = f"weights from {weight!r}" if weight else "no weights; choose them with --weight"
        table.notes.append(f"links go from column {source!r} to {target!r}, with {weights}")
    return *table.joint_identifiers(source, target), table.numbers(weight) if weight else None


def _refuse_other_shapes(table: FileTable, asked: EdgeColumns) -> None:
    rows, width = table.frame.shape
    if asked.source or asked.target:
        return
    if width > 2 and table.frame[:, 1].cast(str).is_in(["-", "--", "<-", "<->", "\u2013"]).all():
        raise InputError(
            "the second column only joins the names; pass --source 1 --target 3, and --undirected if links go both ways"
        )
    first = table.frame[:, 0].cast(str).to_list() if rows <= width else []
    plain = not table.headed and rows == width and all(map(table.is_numeric, table.columns))
    if (
        (plain and all(0 <= table.numbers(name).max() <= 1 for name in table.columns))
        or first == table.columns[1:]
        or (rows == width > 3)
    ):
        raise InputError(
            "this looks like a matrix; pass --orientation rows or --orientation columns, for where links start"
        )
    if not table.headed and width > 3:
        raise InputError(
            f"the file has {width} columns and no header; pass --source 1 --target 2, or whichever they are"
        )
