"""A square matrix as a spreadsheet saves it: with or without names along its top and its side."""

import re
from collections import Counter

import numpy as np
import polars as pl
from scipy import sparse

from sepset.core.arrays import Floats
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name, counted, listed
from sepset.formats import files
from sepset.formats.edges import EdgeColumns, names_ends, read_graph
from sepset.formats.tables import cells, reader, workbook
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.header import TOTALS
from sepset.models.chain.model import MarkovChain

_NUMBER = re.compile(r"[-+\u2212]?[\d.,]+([eE][-+]?\d+)?\s?(%|/\s?[\d.,]+)?|[-\u2013]?")

_Rows = list[tuple[int, list[str]]]


def read_chain(path: files.FilePath, orientation: str | None, reading: reader.Reading) -> MarkovChain:
    """From a matrix, or a table of from, to and a count or probability. In that, a state never left absorbs."""
    with files.about(path):
        rows = _rows(path, reading)
        if not any(names_ends(row) for _, row in rows[:3]):
            return MarkovChain(*as_matrix(rows), orientation=orientation or "rows")
    graph = read_graph(path, EdgeColumns(), False, reading, [])
    given = graph._links.matrix()
    # Counts are made into shares. Probabilities must sum to 1 as they stand, or a forgotten row would go unseen.
    links = given if (given.data % 1).any() and given.max() <= 1 else graph.link_matrix()
    matrix = links + sparse.diags_array((np.diff(links.indptr) == 0).astype(float))
    with files.about(path):
        return MarkovChain(matrix if len(graph.nodes) > 1000 else matrix.toarray(), graph.nodes)


def is_edge_list(path: files.FilePath, reading: reader.Reading) -> bool:
    """Whether a table has two columns and too many rows to be a matrix."""
    with files.about(path):
        rows = _rows(path, reading)
    return len(rows) > 3 and all(len(row) == 2 for _, row in rows[-3:])


def read_matrix(path: files.FilePath, reading: reader.Reading) -> tuple[Floats, list[Name] | None]:
    """The numbers and the names. Fractions and percentages are numbers, and a blank or a dash is 0."""
    return as_matrix(_rows(path, reading))


def _rows(path: files.FilePath, reading: reader.Reading) -> _Rows:
    data = files.read_bytes(path)
    if workbook.is_workbook(data):
        grid = workbook.read_sheet(data, [])
        rows = [(line, [(cell or "").strip() for cell in row]) for line, row in enumerate(grid.rows(), 1)]
    else:
        text = re.sub(r"(?m)^[ \t]*\[+|\]+,?[ \t]*$", "", files.decode_text(data, reading.encoding))
        rows = list(Delimited.sniff(text, spaces=True).rows())
    return [(line, row) for line, row in rows if any(row)]


def as_matrix(rows: _Rows) -> tuple[Floats, list[Name] | None]:
    rows = _trimmed(rows)
    side = sum(_NUMBER.fullmatch(row[0]) is None for _, row in rows[-2:]) > 0
    width = Counter(len(row) for _, row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    top = rows[0][1]
    worded = any(_NUMBER.fullmatch(cell) is None for cell in top[1:] or top)
    # Names that are numbers show in the shape, or in a top that repeats the side.
    numbered = (
        len(rows) > 2 and [row[0] for _, row in rows[1:]] == top[-(len(rows) - 1) :] and not _is_share(top[0], top)
    )
    side = side or numbered
    headed = worded or numbered or len(rows) == width - side + 1
    body = rows[headed:]
    for line, row in body:
        if len(row) != width:
            raise InputError(f"line {line} has {counted(len(row), 'cell')}, but the other rows have {width}")
    named = [row[0] for _, row in body] if side and headed else []
    if named and set(named) < set(across_top := top[side - width :]):
        lacking = listed([name for name in across_top if name not in named])
        raise InputError(f"there is no row for {lacking}; a state that is never left has 1 in its own column")
    if len(body) != width - side or not body:
        shape = f"{counted(len(body), 'row')} of {counted(width - side, 'number')}"
        raise InputError(f"a matrix must be square, but this has {shape}. For a file of data, use `sepset fit`")
    numbers = _numbers([(line, row[side:]) for line, row in body])
    down, across = [row[0] for _, row in body] if side else None, top[-len(body) :] if headed else None
    if down and across and down != across:
        places = {name.casefold(): d for d, name in enumerate(across)}
        if sorted(places) != sorted(name.casefold() for name in down):
            raise InputError(f"the rows are named {listed(down)}, but the columns {listed(across)}")
        numbers = numbers[:, [places[name.casefold()] for name in down]]
    labels = down or across
    return numbers, None if labels is None else cells.as_names(pl.Series(labels)).tolist()


def _is_share(corner: str, top: list[str]) -> bool:
    """Whether a top row that repeats the side is just a symmetric matrix's first row."""
    return (
        bool(corner)
        and _NUMBER.fullmatch(corner) is not None
        and (len(set(top)) < len(top) or not all(map(str.isdecimal, top)))
    )


def _trimmed(rows: _Rows) -> _Rows:
    """Without titles, empty columns at either side, and totals."""
    if not rows:
        raise InputError("the file has no data")
    while len(rows) > 2 and _is_title(rows[0][1], rows[1][1], rows[-1][1]):
        rows = rows[1:]
    first = min(next(d for d, cell in enumerate(row) if cell) for _, row in rows)
    last = max(len(row) - next(d for d, cell in enumerate(reversed(row)) if cell) for _, row in rows)
    rows = [(line, row[first:last]) for line, row in rows]
    if len(rows) > 2 and rows[-1][1][0].casefold() in TOTALS:
        rows = rows[:-1]
    return (
        [(line, row[:-1]) for line, row in rows]
        if len(rows[0][1]) > 2 and rows[0][1][-1].casefold() in TOTALS
        else rows
    )


def _is_title(row: list[str], below: list[str], last: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    if any(_NUMBER.fullmatch(cell) for cell in filled) and len(last) - 1 <= len(row) <= len(last):
        return False
    words_below = not any(_NUMBER.fullmatch(cell) for cell in below if cell)
    return words_below or len(filled) == 1 or not len(last) - 1 <= len(row) <= len(last)


def _numbers(rows: _Rows) -> Floats:
    text = pl.Series([cell for _, row in rows for cell in row]).str.replace(r"^[-\u{2013}]?$", "0")
    parts = text.str.strip_suffix("%").str.splitn("/", 2).struct.unnest()
    marks = cells.Marks("," if text.str.contains(",", literal=True).any() else ".")
    try:
        top, bottom = (cells.as_numbers(part.str.strip_chars().fill_null("1"), marks) for part in parts)
        if (wrong := ~np.isfinite(top) | (bottom == 0)).any():
            raise BadValue(int(wrong.argmax()), f"{text[int(wrong.argmax())]!r} is not a number")
    except BadValue as error:
        raise InputError(f"line {rows[error.step // len(rows)][0]}: {error.cause.partition(';')[0]}") from None
    return np.asarray(top / bottom / np.where(text.str.ends_with("%").to_numpy(), 100, 1)).reshape(len(rows), -1)
