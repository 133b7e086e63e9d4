"""A table's columns as numbers, and its rows as the cases of a network with numeric variables."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import BadValue
from sepset.core.frames import Frame
from sepset.core.names import Name
from sepset.models.factored.variables import Variables, as_numbers, is_marked


def read_numbers(
    frame: Frame, column: Name, blank_marks: Sequence[Name | float], may_be_unknown: Bools | bool
) -> Floats:
    """A column as numbers, with NaN for a blank. In the rows that `may_be_unknown`, so is what is no number."""
    cells = frame[column]
    if cells.dtype.kind in "biuf":
        numbers = cells.astype(float, copy=False)
        if blank_marks:
            numbers = np.where(np.isin(numbers, as_numbers(blank_marks)), np.nan, numbers)
        is_wrong = np.isinf(numbers)
    else:
        values, value_of_row = frame.factorized(column)
        is_blank = is_marked(values, blank_marks)
        distinct = np.where(is_blank, np.nan, as_numbers(values))
        # A row with no value has the index -1, which picks what is appended.
        numbers = np.append(distinct, np.nan)[value_of_row]
        is_wrong = np.append(~is_blank & ~np.isfinite(distinct), False)[value_of_row]
    if not np.count_nonzero(is_wrong):
        return numbers
    refused = is_wrong & ~np.asarray(may_be_unknown)
    if np.count_nonzero(refused):
        row = int(refused.argmax())
        advice = "To take it as a blank, name it in `missing` in a fit, or elsewhere set `unknown` to missing"
        raise BadValue(row, f"in column {column!r}, {str(cells[row])!r} is not a finite number. {advice}")
    return np.where(is_wrong, np.nan, numbers)


def encode_cases(variables: Variables, frame: Frame, skip_unknown: bool, ignored: Sequence[int] = ()) -> Floats:
    """A table as (rows, V) numbers and numbers of states, with NaN for a blank. The rules are `Variables.encode`'s."""
    matched = {v: column for v, column in variables.match_columns(frame.names).items() if v not in ignored}
    categories = {v: column for v, column in matched.items() if variables.states[v]}
    columns = np.full((len(variables), frame.height), np.nan)
    if categories:
        codes = variables.encode_columns(frame, categories, skip_unknown).T
        np.copyto(columns, codes, where=codes >= 0)
    for v, column in matched.items():
        if v not in categories:
            columns[v] = read_numbers(frame, column, variables.missing, skip_unknown)
    return np.ascontiguousarray(columns.T)
