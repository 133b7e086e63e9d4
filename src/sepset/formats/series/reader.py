"""Reading sequences from whatever kind of file holds them."""

from dataclasses import replace

from sepset.core.errors import InputError
from sepset.formats import fasta, files
from sepset.formats.series.columns import from_table, from_wide
from sepset.formats.series.plain import from_lines, lines_are_sequences, lines_are_spelt
from sepset.formats.series.selection import NAMES, ColumnSelection, Series
from sepset.formats.tables import arff, reader
from sepset.formats.tables.delimited import Delimited
from sepset.formats.tables.reader import Reading


def read_series(path: files.FilePath, selection: ColumnSelection, reading: Reading) -> Series:
    named = [*selection.columns, *selection.by, selection.order, selection.labels, *selection.covariates]
    remembered = selection.source.columns if selection.source else ()
    reading = replace(
        reading,
        expected=[str(name) for name in (*named, *remembered) if name is not None],
        values=set(map(str, selection.symbols)),
    )
    content = files.read_bytes(path)
    if (table := reader.from_binary(content, reading)) is not None:
        return from_wide(table, selection) if selection.lines else from_table(table, selection)
    text = files.decode_text(content, reading.encoding)
    del content
    if arff.is_arff(text):
        return from_table(arff.read(text, reading.missing), selection)
    if fasta.is_fasta(text):
        return _from_fasta(text, selection, any(named))
    tabular = files.extension(path) in reader.TABULAR
    cut = Delimited.sniff(text, spaces=not tabular)
    if cut.arrows:  # Paths, perhaps under a name for their column.
        first, *rest = (row for _, row in cut.sample)
        headed = tabular and len(first) == 1 and not any(first[0] in row for row in rest)
        reading, selection = (
            replace(reading, header=headed or reading.header),
            replace(selection, lines=True, columns=()),
        )
    elif selection.lines and (selection.columns or reading.header):
        return from_wide(reader.from_text(cut, tabular, reading), selection)
    lone_word = [len(row) for _, row in cut.sample] == [1]
    header = None if lone_word else reader.locate_header(cut.sample, tabular, reading, cut.spaced)[0]
    spelt = not (any(named) or reading.header) and lines_are_spelt(cut, selection)
    if spelt or selection.lines or (header is None and not any(named) and lines_are_sequences(cut, selection)):
        table = from_lines(cut, reading, spelt)
        by = ["line"] if "line" in table.columns else []
        series = from_table(table, replace(selection, columns=["value"], by=by, source=None))
    else:
        series = from_table(table := reader.from_text(cut, tabular, reading), selection)
    if not table.headed and not any(named):
        series.data.columns = None  # Made-up names are not worth remembering in a model.
    return series


def _from_fasta(text: str, selection: ColumnSelection, named: bool) -> Series:
    if named:
        raise InputError("a FASTA file has no columns to choose; each record is a sequence")
    notes: list[str] = []
    records = fasta.read_fasta(text, notes)
    return Series(records, lambda: fasta.as_frame(records), [NAMES], notes=notes, timeline="position")
