"""The stored form of a random field: either its variables and factors, or the two arrays of a grid."""

from typing import Any

from sepset.core.errors import InputError
from sepset.core.names import Name, check_names
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers, write_numbers
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF, Grid


class FieldVariableRecord(Record, kw_only=True):
    """One variable of a field."""

    name: Name
    states: list[Name]


class FactorRecord(Record, kw_only=True):
    """One factor, with its table as nested lists in one of the three forms that `Factor` takes."""

    variables: list[Name]
    values: Any = None
    log_values: Any = None
    energies: Any = None


class GridRecord(Record, kw_only=True):
    """The arguments of `MRF.grid`."""

    states: list[Name] | None = None
    log_pairwise: list[Any]
    log_unary: list[Any]


class MRFRecord(Record, kw_only=True):
    """A field. A file that is typed by hand may give `variables` as a table from each name to its states."""

    variables: list[FieldVariableRecord] | dict[str, list[Name]] = []
    factors: list[FactorRecord] = []
    grid: GridRecord | None = None
    report: common.ReportRecord | None = None


RECORD = MRFRecord


def write(model: MRF) -> MRFRecord:
    """Return the record of a field."""
    if isinstance(model, Grid):
        grid = GridRecord(
            states=list(model.variables.states[0]),
            log_pairwise=write_numbers(model.log_pairwise),
            log_unary=write_numbers(model.log_unary),
        )
        return MRFRecord(grid=grid)
    return MRFRecord(
        variables=[FieldVariableRecord(name=name, states=list(states)) for name, states in model.variables.items()],
        factors=[_write_factor(factor) for factor in model.factors],
        report=common.write_report(model.report),
    )


def read(record: MRFRecord) -> MRF:
    """Build and check the field that a record holds."""
    if record.grid is not None:
        if record.variables or record.factors:
            raise InputError("a field has either a grid, or variables and factors")
        log_unary = read_numbers(record.grid.log_unary, "log_unary")
        log_pairwise = read_numbers(record.grid.log_pairwise, "log_pairwise")
        return Grid(log_unary, log_pairwise, record.grid.states)
    variables = _read_variables(record)
    factors = [_read_factor(factor, number) for number, factor in enumerate(record.factors)]
    return MRF(variables, factors, report=common.read_report(record.report))


def _write_factor(factor: Factor) -> FactorRecord:
    """Store a factor as logs only if it was given so, which brings its numbers back unchanged."""
    variables = list(factor.variables)
    if factor.in_logs:
        return FactorRecord(variables=variables, log_values=write_numbers(factor.log_values))
    return FactorRecord(variables=variables, values=write_numbers(factor.values))


def _read_variables(record: MRFRecord) -> dict[Name, list[Name]]:
    if isinstance(record.variables, dict):
        return dict(record.variables.items())
    # A name that is given twice must be caught before a dict hides it.
    names = check_names([variable.name for variable in record.variables], len(record.variables), "variable")
    return {name: variable.states for name, variable in zip(names, record.variables, strict=True)}


def _read_factor(record: FactorRecord, number: int) -> Factor:
    forms = {"values": record.values, "log_values": record.log_values, "energies": record.energies}
    tables = {form: read_numbers(table, f"factor {number}") for form, table in forms.items() if table is not None}
    return Factor(record.variables, **tables)
