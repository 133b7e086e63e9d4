"""The table in a list of links. Whether it has a header is settled here, and the reader of tables is told."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import counted, listed
from sepset.formats import files
from sepset.formats.graphs import first_row, lines
from sepset.formats.graphs.first_row import Row
from sepset.formats.tables import reader
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import Reading
from sepset.formats.tables.table import FileTable

LOOKS_LIKE_A_MATRIX = (
    "this looks like a matrix; pass --orientation rows or --orientation columns, for where links start. "
    "If it is a list of links, pass --source and --target"
)
_SAMPLE_ROWS = 200


def from_binary(data: bytes, reading: Reading, *, ends_are_given: bool) -> FileTable | None:
    """The table in Parquet or a workbook; None if `data` is neither."""
    grid = reader.from_binary(data, replace(reading, header=False))
    if grid is None or grid.headed:  # Parquet names its columns in any case.
        return grid

    def read(settled: Reading) -> FileTable:
        table = reader.from_binary(data, settled)
        assert table is not None
        return table

    rows = [[cell or "" for cell in row] for row in grid.frame.head(_SAMPLE_ROWS).cast(pl.String).rows()]
    titles = first_row.count_titles(rows)
    return _read_with_header_settled(rows[titles:], read, reading, spaced=False, ends_are_given=ends_are_given)


def from_text(data: bytes, extension: str, reading: Reading, *, ends_are_given: bool) -> FileTable:
    """The table in a text file."""
    text = files.decode_text(data, reading.encoding)
    if reading.separator is not None or reading.keep_rows:
        delimited = reader.as_delimited(text, extension, reading)
    else:
        delimited = lines.cut(reader.without_unwanted_lines(text, reading)[0], extension)
    rows = [row for _, row in delimited.sample]
    if not rows:
        raise InputError("the file has no links")
    if len(rows) > 1 and all(row[0].endswith(":") for row in rows):
        raise InputError("this lists each node's neighbours; write one link on each line, as in: a b")

    _refuse_runaway_quotes(delimited)

    titles = first_row.count_titles(rows) if len(rows[-1]) > 1 and not reading.keep_rows else 0
    if titles:
        first_line, _ = delimited.sample[titles]
        body = delimited.text.split("\n", first_line - 1)[-1]
        delimited = replace(delimited, text="\n" * (first_line - 1) + body)

    def read(settled: Reading) -> FileTable:
        return reader.from_text(delimited, settled, tabular=True)

    spaced = delimited.spaced
    table = _read_with_header_settled(rows[titles:], read, reading, spaced=spaced, ends_are_given=ends_are_given)
    if titles:
        table.notes.append(f"skipped {counted(titles, 'line')} of titles, from {' '.join(rows[0]).strip()!r} on")
    return table


def _refuse_runaway_quotes(delimited: Delimited) -> None:
    """Between tabs or spaces, a name may open with a quote by chance. It would swallow the links up to the next one."""
    if delimited.separator not in "\t " or '"' not in delimited.text:
        return
    for line, row in delimited.rows():
        if any("\n" in cell for cell in row[:2]):
            raise InputError(f"line {line}: a quote is opened, and not closed on that line")


def _read_with_header_settled(
    rows: Sequence[Row], read: Callable[[Reading], FileTable], reading: Reading, *, spaced: bool, ends_are_given: bool
) -> FileTable:
    """The table that opens with these `rows`."""
    first, *below = rows
    reading = replace(reading, words_are_names=True)
    if not ends_are_given and first_row.heads_a_matrix(rows):
        raise InputError(LOOKS_LIKE_A_MATRIX)
    with_header = replace(reading, header=True, expected=[*reading.expected, *filter(None, first)])
    without_header = replace(reading, header=False)
    if reading.header is not None:
        return read(with_header if reading.header else without_header)

    recurs = first_row.recurring(first, below)
    if first_row.is_header(first, below, recurs, spaced=spaced) is False:
        return read(without_header)

    # The first rows leave room for a header, but its cells may yet be nodes further down.
    table = read(with_header)
    recurs |= {cell for cell in first if cell and any(cell in column for column in table.frame.cast(pl.String))}
    verdict = first_row.is_header(first, below, recurs, spaced=spaced)
    if verdict is None:
        raise InputError(f"{listed(first)} may be a header or the first link; pass --header or --no-header")
    return table if verdict else read(without_header)
