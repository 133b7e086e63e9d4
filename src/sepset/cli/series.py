"""The files of sequences that a verb reads for a fitted model."""

from sepset.cli import console
from sepset.formats.series.selection import ColumnSelection, Series
from sepset.formats.tables.reader import Reading
from sepset.tasks.reading import read_sequences


def read_and_remark(model: object, path: str, asked: ColumnSelection, reading: Reading) -> Series:
    """Read the sequences in a file as the model needs them, and remark on how the file was taken."""
    series = read_sequences(model, path, asked, reading)
    console.remark(series.notes)
    return series
