"""A short sequence as someone types it: steps between spaces or commas, or a step on each line."""

import csv
import io
from collections.abc import Container

import numpy as np

from sepset.core.arrays import Array
from sepset.core.cells import BLANK_MARKS
from sepset.core.errors import InputError
from sepset.core.names import Name, counted, is_missing
from sepset.core.sequences import Sequences
from sepset.formats.series.model_input import input_of
from sepset.formats.tables.dialect import split

NO_STEPS = "there are no steps; give a sequence"


def from_typed(model: object, text: str) -> Array:
    """The steps for an HMM or a chain, as (steps, columns) strings with None for blanks. The model checks them."""
    taken = input_of(model)
    symbols = set(map(str, taken.all_symbols))
    rows = [_cells_of(line.strip(), symbols) for line in text.splitlines() if line.strip()]
    cells = [cell for row in rows for cell in row]
    if taken.width > 1:
        for number, row in enumerate(rows, 1):
            if len(row) != taken.width:
                raise InputError(f"line {number} needs {counted(taken.width, 'value')}, with commas between them")
    elif len(cells) == 1 and cells[0] not in symbols and set(cells[0]) <= symbols:
        cells = list(cells[0])  # The letters of one word, as in ACGT.
    blanks = {"", *BLANK_MARKS} - symbols
    steps = np.array([None if cell in blanks else cell for cell in cells], object)
    return steps.reshape(-1, taken.width)


def _cells_of(line: str, symbols: Container[str]) -> list[str]:
    line = line.replace("\t", ",")
    if line in symbols:  # A symbol may hold spaces or commas.
        return [line]
    try:
        return split(line, "," if "," in line else " ")
    except csv.Error as error:
        raise InputError(f"the sequence cannot be read: {error}") from None


def one_sequence(steps: Array, columns: tuple[Name, ...] | None = None) -> Sequences:
    """A sequence whose messages count its steps from 1, as someone who typed it would."""
    if not len(steps):
        raise InputError(NO_STEPS)
    by_column = dict(enumerate(steps.reshape(len(steps), -1).T))
    sequence = Sequences.from_table(by_column, lines=lambda step: f"step {step + 1}")
    sequence.columns = columns
    return sequence.as_measured()


def as_typed(steps: Array) -> str:
    """Steps as text that `from_typed` reads back: one line for one column, and else a line for each step."""
    rows = steps.reshape(len(steps), -1).tolist()
    rows = [["?" if is_missing(cell) else cell for cell in row] for row in rows]
    if len(rows[0]) > 1:
        return _as_csv(rows)
    line = _as_csv([[row[0] for row in rows]])
    needs_commas = " " in line or '"' in line
    return line if needs_commas else line.replace(",", " ")


def _as_csv(rows: list[list[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().strip()
