"""The parts of the schema that all kinds of model share."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.sequences import Source

FORMAT = 1

# A string is a fraction such as "1/3", or "-inf", which JSON has no number for.
Number: TypeAlias = float | str
Vector: TypeAlias = list[Number]
Matrix: TypeAlias = list[Vector]


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key is an error, never ignored."""


def as_number(value: Any) -> float:
    """A number, or text such as "0.5", "1/3", "80%" or "-inf"."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(value)
    top, slash, bottom = value.replace("%", "/100").partition("/") if isinstance(value, str) else (value, "", "")
    return float(top) / float(bottom) if slash else float(top)


def read_numbers(values: Any, what: str) -> Floats:
    """Nested lists of `Number` as an array."""
    try:
        array = np.array(values)
        if array.dtype.kind in "if":
            return array.astype(np.float64)
        cells = np.array(values, object)
    except ValueError:
        lengths = [len(row) if isinstance(row, list) else 1 for row in values]
        odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        where = "" if odd is None else f": row 0 has {lengths[0]} entries and row {odd} has {lengths[odd]}"
        raise InputError(f"the rows of {what} differ in length{where}") from None
    numbers = np.empty(cells.shape)
    for index in np.ndindex(cells.shape):
        try:
            numbers[index] = as_number(cells[index])
        except (ValueError, ZeroDivisionError, OverflowError):
            raise InputError(
                f'{what}{list(index) or ""} is {cells[index]!r}; write a number such as 0.25 or "1/4"'
            ) from None
    return numbers


def write_numbers(values: Floats | Sequence[float] | float) -> Any:
    """An array as nested lists of `Number`. The shortest decimal that reads back to the same bits is written."""
    array = np.asarray(values, np.float64)
    if np.isfinite(array).all():
        return array.tolist()
    cells = array.astype(object)
    cells[~np.isfinite(array)] = [str(value) for value in array[~np.isfinite(array)]]
    return cells.tolist()


class SourceRecord(Record, kw_only=True):
    columns: list[Name]
    by: list[Name] = []
    order: Name | None = None
    step: float | timedelta | None = None
    ties: Literal["error", "keep"] = "error"
    uneven_times: Name | None = None


def write_source(source: Source | None) -> SourceRecord | None:
    return None if source is None else msgspec.convert(vars(source), SourceRecord)


def read_source(record: SourceRecord | None) -> Source | None:
    if record is None:
        return None
    return Source(tuple(record.columns), tuple(record.by), record.order, record.step, record.ties, record.uneven_times)


class ReportRecord(Record, kw_only=True):
    log_likelihood: Number
    objective: Number
    iterations: int
    converged: bool
    reason: str
    steps: int
    notes: list[str] = []
    history: Vector
    held_out: Vector = []
    maximum_log_likelihood: Number | None = None  # if it is not `log_likelihood`


def write_report(report: FitReport | None) -> ReportRecord | None:
    if report is None:
        return None
    numbers = {
        name: write_numbers(getattr(report, name)) for name in ("log_likelihood", "objective", "history", "held_out")
    }
    maximum = report.maximum_log_likelihood
    numbers["maximum_log_likelihood"] = None if maximum == report.log_likelihood else write_numbers(maximum)
    return msgspec.convert(vars(report) | numbers, ReportRecord)


def read_report(record: ReportRecord | None) -> FitReport | None:
    if record is None:
        return None
    log_likelihood, objective, *history = read_numbers(
        [record.log_likelihood, record.objective, *record.history], "the report"
    ).tolist()
    maximum = record.maximum_log_likelihood
    outcome = record.iterations, record.converged, record.reason, record.steps
    return FitReport(
        log_likelihood,
        objective,
        tuple(history),
        *outcome,
        tuple(record.notes),
        tuple(read_numbers(record.held_out, "the report").tolist()),
        log_likelihood if maximum is None else float(read_numbers(maximum, "the report")),
    )


def read_law(given: Any) -> Any:
    """Numbers, in a list or by state; a name stays as it is."""
    if isinstance(given, dict):
        return dict(zip(given, read_numbers(list(given.values()), "initial"), strict=True))
    return read_numbers(given, "initial") if isinstance(given, list) else given
