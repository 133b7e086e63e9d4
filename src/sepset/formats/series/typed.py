"""A short sequence as someone types it: steps between spaces or commas, or a step a line."""

import csv
import io
import re
from typing import Any

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import counted, is_missing
from sepset.formats.tables.cells import BLANK_MARKS


def from_typed(model: Any, text: str) -> Array:
    """For an HMM or a chain: (steps, columns) objects, which the model then checks."""
    if model.kind == "chain":
        width, known = 1, set(map(str, model.symbols))
    else:
        leaves = model.emissions.leaves(model.columns)
        width, known = (
            len(model.columns) + len(model.covariates),
            {str(s) for part, _ in leaves for s in getattr(part, "symbols", ())},
        )
    lines = [line.strip() for line in text.strip().splitlines() if line.strip()]
    try:
        rows = [
            next(csv.reader([line], delimiter="," if "," in line else " ", skipinitialspace=True))
            if line not in known
            else [line]
            for line in (re.sub(r"\t", ",", line) for line in lines)
        ]
    except csv.Error as error:
        raise InputError(f"the sequence cannot be read: {error}") from None
    cells = [cell.strip() for row in rows for cell in row]
    if width == 1 and len(cells) == 1 and cells[0] not in known and set(cells[0]) <= known:
        cells = list(cells[0])  # Letters, as in ACGT.
    if width > 1 and (ragged := [number for number, row in enumerate(rows, 1) if len(row) != width]):
        raise InputError(f"line {ragged[0]} needs {counted(width, 'value')}, with commas between them")
    blank = {"", *BLANK_MARKS} - known
    return np.array([None if cell in blank else cell for cell in cells], object).reshape(-1, width)


def as_typed(steps: Array) -> str:
    rows = [["?" if is_missing(cell) else cell for cell in row] for row in steps.reshape(len(steps), -1).tolist()]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        rows if len(rows[0]) > 1 else [[row[0] for row in rows]]
    )
    plain = text.getvalue().strip()
    return plain if len(rows[0]) > 1 or " " in plain or '"' in plain else plain.replace(",", " ")
