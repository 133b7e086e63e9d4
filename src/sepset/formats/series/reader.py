"""Reading sequences from whatever kind of file holds them.

A long table has a step on each row. A wide table has a sequence on each row, under a header. Plain values have a
sequence on each line and no header.
"""

from dataclasses import replace

from sepset.core.errors import InputError
from sepset.formats import fasta, files
from sepset.formats.series import plain
from sepset.formats.series.columns import from_table, from_wide
from sepset.formats.series.selection import NAMES, ColumnSelection, Series
from sepset.formats.tables import arff
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import TABULAR, Reading, from_binary, from_text, locate_header


def read_series(path: files.FilePath, selection: ColumnSelection, reading: Reading) -> Series:
    """The sequences in a table, in plain values or in FASTA."""
    remembered = selection.source.columns if selection.source else ()
    expected = [str(name) for name in (*selection.named_columns, *remembered)]
    reading = replace(reading, expected=expected, values=set(map(str, selection.symbols)))

    content = files.read_bytes(path)
    table = from_binary(content, reading)
    if table is not None:
        return from_wide(table, selection) if selection.lines else from_table(table, selection)
    text = files.decode_text(content, reading.encoding)
    del content  # A large file is not held twice.
    if arff.is_arff(text):
        return from_table(arff.read(text, reading.missing), selection)
    if fasta.is_fasta(text):
        return _from_fasta(text, selection)
    tabular = files.extension(path) in TABULAR
    return _from_delimited(Delimited.sniff(text, spaces=not tabular), selection, reading, tabular=tabular)


def _from_fasta(text: str, selection: ColumnSelection) -> Series:
    if any(selection.named_columns):
        raise InputError("a FASTA file has no columns to choose; each record is a sequence")
    notes: list[str] = []
    records = fasta.read_fasta(text, notes)
    return Series(records, lambda: fasta.as_frame(records), [NAMES], notes=notes, timeline="position")


def _from_delimited(text: Delimited, selection: ColumnSelection, reading: Reading, *, tabular: bool) -> Series:
    """The sequences in a long table, a wide table or plain values."""
    names_columns = any(selection.named_columns)
    if text.arrows:  # Each line is a path.
        selection = replace(selection, lines=True, columns=())
        if tabular and _has_name_above_paths(text):
            reading = replace(reading, header=True)
    elif selection.lines and (selection.columns or reading.header):
        return from_wide(from_text(text, reading, tabular=tabular), selection)

    has_header = _has_header(text, reading, tabular=tabular)
    spelt = not names_columns and not reading.header and plain.lines_are_spelt(text, selection)
    may_be_plain = not has_header and not names_columns
    if spelt or selection.lines or (may_be_plain and plain.lines_are_sequences(text, selection)):
        table = plain.from_lines(text, reading, spelt=spelt)
        by = [plain.LINE_COLUMN] if plain.LINE_COLUMN in table.columns else []
        selection = replace(selection, columns=[plain.VALUE_COLUMN], by=by, source=None)
    else:
        table = from_text(text, reading, tabular=tabular)
    series = from_table(table, selection)
    if not table.headed and not names_columns:
        series.data.columns = None  # Made-up names are not worth remembering in a model.
    return series


def _has_name_above_paths(text: Delimited) -> bool:
    """Whether the first line is one word that is in none of the paths below it."""
    first, *paths = (row for _, row in text.sample)
    return len(first) == 1 and not any(first[0] in path for path in paths)


def _has_header(text: Delimited, reading: Reading, *, tabular: bool) -> bool:
    is_lone_word = [len(row) for _, row in text.sample] == [1]  # That is data, such as HHTH.
    if is_lone_word:
        return False
    header, _ = locate_header(text.sample, reading, tabular=tabular, spaced=text.spaced)
    return header is not None
