"""The parts of the schema that all kinds of model share: numbers, the source of the data, and the fit's report."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name, as_name
from sepset.core.report import FitReport
from sepset.core.sequences import Source

FORMAT = 1  # the version of the schema that this release reads and writes

# A string is a fraction such as "1/3", or "-inf", which JSON has no number for.
Number: TypeAlias = float | str
Vector: TypeAlias = list[Number]
Matrix: TypeAlias = list[Vector]


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The base of everything that a model file holds. A misspelt key is an error, and is never ignored."""


def as_number(value: object) -> float:
    """A number, or text such as "0.5", "1/3", "80%" or "-inf". Anything else raises an arithmetic or value error."""
    if isinstance(value, str):
        numerator, slash, denominator = value.replace("%", "/100").partition("/")
        return float(numerator) / float(denominator) if slash else float(numerator)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(value)
    return float(value)


def read_numbers(values: object, what: str) -> Floats:
    """Nested lists of `Number` as an array. `what` names them in a message."""
    try:
        array = np.array(values)
    except ValueError:
        raise InputError(f"the rows of {what} differ in length{_first_odd_row(values)}") from None
    if array.dtype.kind in "if":
        return array.astype(np.float64)

    cells = np.array(values, object)
    numbers = np.empty(cells.shape)
    for index in np.ndindex(cells.shape):
        try:
            numbers[index] = as_number(cells[index])
        except (ValueError, ZeroDivisionError, OverflowError):
            place = f"{what}{list(index)}" if index else what
            raise InputError(f'{place} is {cells[index]!r}; write a number such as 0.25 or "1/4"') from None
    return numbers


def _first_odd_row(rows: object) -> str:
    """The end of a message that names the first row of another length. It is empty if the fault lies deeper."""
    if isinstance(rows, list):
        lengths = [len(row) if isinstance(row, list) else 1 for row in rows]
        for row, length in enumerate(lengths):
            if length != lengths[0]:
                return f": row 0 has {lengths[0]} entries and row {row} has {length}"
    return ""


def write_numbers(values: Floats | Sequence[float] | float) -> Any:
    """An array as nested lists of `Number`. The shortest decimal that reads back to the same bits is written."""
    array = np.asarray(values, np.float64)
    not_finite = ~np.isfinite(array)
    if not not_finite.any():
        return array.tolist()
    cells = array.astype(object)
    cells[not_finite] = [str(value) for value in array[not_finite]]
    return cells.tolist()


def write_key(key: object) -> Name | None:
    """The key of one of a filter's sequences, as a file can hold it."""
    return None if key is None else as_name(key, "saved key")


def read_initial(given: object) -> Any:
    """A stored initial distribution: numbers in a list or by state. A name, such as a state's, stays as it is."""
    if isinstance(given, dict):
        probabilities = read_numbers(list(given.values()), "initial")
        return dict(zip(given, probabilities, strict=True))
    if isinstance(given, list):
        return read_numbers(given, "initial")
    return given


class SourceRecord(Record, kw_only=True):
    """The stored form of a `Source`: the columns of the table that a model was learned from."""

    columns: list[Name]
    by: list[Name] = []
    order: Name | None = None
    step: float | timedelta | None = None
    ties: Literal["error", "keep"] = "error"
    uneven_times: Name | None = None
    weights: Name | None = None


def write_source(source: Source | None) -> SourceRecord | None:
    """A model's source as its record, if it has one."""
    if source is None:
        return None
    return msgspec.convert(vars(source), SourceRecord)


def read_source(record: SourceRecord | None) -> Source | None:
    """The source in a record, if there is one."""
    if record is None:
        return None
    return Source(
        columns=tuple(record.columns),
        by=tuple(record.by),
        order=record.order,
        step=record.step,
        ties=record.ties,
        uneven_times=record.uneven_times,
        weights=record.weights,
    )


class ReportRecord(Record, kw_only=True):
    """The stored form of a `FitReport`."""

    log_likelihood: Number
    objective: Number
    iterations: int
    converged: bool
    reason: str
    steps: int | float
    notes: list[str] = []
    history: Vector
    held_out: Vector = []
    maximum_log_likelihood: Number | None = None  # if it is not `log_likelihood`
    parameters: Annotated[int, msgspec.Meta(ge=0, le=sys.maxsize)] | None = None


def write_report(report: FitReport | None) -> ReportRecord | None:
    """A model's report as its record, if it has one."""
    if report is None:
        return None
    maximum = None
    if report.maximum_log_likelihood != report.log_likelihood:
        maximum = write_numbers(report.maximum_log_likelihood)
    numbers = {
        "log_likelihood": write_numbers(report.log_likelihood),
        "objective": write_numbers(report.objective),
        "history": write_numbers(report.history),
        "held_out": write_numbers(report.held_out),
        "maximum_log_likelihood": maximum,
    }
    return msgspec.convert(vars(report) | numbers, ReportRecord)


def read_report(record: ReportRecord | None) -> FitReport | None:
    """The report in a record, if there is one."""
    if record is None:
        return None
    maximum = record.maximum_log_likelihood
    if maximum is None:
        maximum = record.log_likelihood
    return FitReport(
        log_likelihood=float(read_numbers(record.log_likelihood, "the report's log_likelihood")),
        objective=float(read_numbers(record.objective, "the report's objective")),
        history=tuple(read_numbers(record.history, "the report's history").tolist()),
        iterations=record.iterations,
        converged=record.converged,
        reason=record.reason,
        steps=record.steps,
        notes=tuple(record.notes),
        held_out=tuple(read_numbers(record.held_out, "the report's held_out").tolist()),
        maximum_log_likelihood=float(read_numbers(maximum, "the report's maximum_log_likelihood")),
        parameters=record.parameters,
    )
