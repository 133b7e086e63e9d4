"""The stored form of a random field: its variables and factors, or a grid's two arrays."""

from typing import Any

from sepset.core.errors import InputError
from sepset.core.names import Name, check_names
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers, write_numbers
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.grid import Grid
from sepset.models.mrf.model import MRF


class VariableRecord(Record, kw_only=True):
    name: Name
    states: list[Name]


class FactorRecord(Record, kw_only=True):
    variables: list[Name]
    values: Any = None
    log_values: Any = None
    energies: Any = None


class GridRecord(Record, kw_only=True):
    states: list[Name] | None = None
    log_pairwise: list[Any]
    log_unary: list[Any]


class MRFRecord(Record, kw_only=True):
    variables: list[VariableRecord] | dict[str, list[Name]] = []
    factors: list[FactorRecord] = []
    grid: GridRecord | None = None
    report: common.ReportRecord | None = None


RECORD = MRFRecord


def write(model: MRF) -> MRFRecord:
    if isinstance(model, Grid):
        arrays = {name: write_numbers(getattr(model, name)) for name in ("log_pairwise", "log_unary")}
        return MRFRecord(grid=GridRecord(states=list(model.variables.states[0]), **arrays))
    factors = []
    for factor in model.factors:
        form = "log_values" if factor.in_logs else "values"
        factors.append(FactorRecord(variables=list(factor.variables), **{form: write_numbers(getattr(factor, form))}))
    variables = [VariableRecord(name=name, states=list(states)) for name, states in model.variables.items()]
    return MRFRecord(variables=variables, factors=factors, report=common.write_report(model.report))


def read(record: MRFRecord) -> MRF:
    if (grid := record.grid) is not None:
        if record.variables or record.factors:
            raise InputError("a field has either a grid, or variables and factors")
        return Grid(
            read_numbers(grid.log_unary, "log_unary"), read_numbers(grid.log_pairwise, "log_pairwise"), grid.states
        )
    variables: Any = record.variables
    if isinstance(variables, list):
        variables = dict(
            zip(
                check_names([each.name for each in variables], len(variables), "variable"),
                (each.states for each in variables),
                strict=True,
            )
        )
    factors = []
    for number, each in enumerate(record.factors):
        given = {
            form: table for form in ("values", "log_values", "energies") if (table := getattr(each, form)) is not None
        }
        factors.append(
            Factor(each.variables, **{form: read_numbers(table, f"factor {number}") for form, table in given.items()})
        )
    return MRF(variables, factors, report=common.read_report(record.report))
