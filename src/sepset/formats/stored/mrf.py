"""The stored form of a random field: its variables and factors, or the arrays of a grid or of a field of pairs."""

from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name, check_names
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers, write_numbers
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF, Grid, Pairwise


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


class DirectionsRecord(Record, kw_only=True):
    """A strength or a table for each edge of a grid. Either direction may have one for all its edges."""

    down: Any
    right: Any


class GridRecord(Record, kw_only=True):
    """The arguments of `MRF.grid`."""

    states: list[Name] | None = None
    log_pairwise: list[Any] | DirectionsRecord | None = None
    strength: common.Number | DirectionsRecord | None = None
    log_unary: list[Any]


class PairwiseRecord(Record, kw_only=True):
    """The arguments of `MRF.pairwise`."""

    states: list[Name] | None = None
    log_pairwise: list[Any] | None = None
    strength: common.Number | common.Vector | None = None
    edges: list[tuple[int, int]]
    log_unary: list[Any]


class MRFRecord(Record, kw_only=True):
    """A field. A file that is typed by hand may give `variables` as a table from each name to its states."""

    variables: list[FieldVariableRecord] | dict[str, list[Name]] = []
    factors: list[FactorRecord] = []
    grid: GridRecord | None = None
    pairwise: PairwiseRecord | None = None
    report: common.ReportRecord | None = None


RECORD = MRFRecord


def write(model: MRF) -> MRFRecord:
    """Return the record of a field."""
    if isinstance(model, Grid):
        grid = GridRecord(
            states=list(model.variables.states[0]),
            log_pairwise=_write_by_edge(model.log_pairwise),
            strength=_write_by_edge(model.strength),
            log_unary=write_numbers(model.log_unary),
        )
        return MRFRecord(grid=grid)
    if isinstance(model, Pairwise):
        pairwise = PairwiseRecord(
            states=list(model.variables.states[0]),
            log_pairwise=_write_by_edge(model.log_pairwise),
            strength=_write_by_edge(model.strength),
            edges=np.column_stack([model.weights.tails, model.weights.heads]).tolist(),
            log_unary=write_numbers(model.log_unary),
        )
        return MRFRecord(pairwise=pairwise)
    return MRFRecord(
        variables=[FieldVariableRecord(name=name, states=list(states)) for name, states in model.variables.items()],
        factors=[_write_factor(factor) for factor in model.factors],
        report=common.write_report(model.report),
    )


def read(record: MRFRecord) -> MRF:
    """Build and check the field that a record holds."""
    grid = record.grid
    pairwise = record.pairwise
    forms = [grid is not None, pairwise is not None, bool(record.variables or record.factors)]
    if sum(forms) > 1:
        raise InputError("a field has either a grid, or variables and factors, or pairwise")
    if grid is not None:
        return MRF.grid(
            read_numbers(grid.log_unary, "log_unary"),
            _read_by_edge(grid.log_pairwise, "log_pairwise"),
            strength=_read_by_edge(grid.strength, "strength"),
            states=grid.states,
        )
    if pairwise is not None:
        return MRF.pairwise(
            read_numbers(pairwise.log_unary, "log_unary"),
            np.array(pairwise.edges),
            _read_by_edge(pairwise.log_pairwise, "log_pairwise"),
            strength=_read_by_edge(pairwise.strength, "strength"),
            states=pairwise.states,
        )
    variables = _read_variables(record)
    factors = [_read_factor(factor, number) for number, factor in enumerate(record.factors)]
    return MRF(variables, factors, report=common.read_report(record.report))


def _write_by_edge(values: Floats | tuple[Floats, Floats] | None) -> Any:
    if isinstance(values, tuple):
        down, right = values
        return DirectionsRecord(down=write_numbers(down), right=write_numbers(right))
    return None if values is None else write_numbers(values)


def _read_by_edge(stored: object, what: str) -> Any:
    if isinstance(stored, DirectionsRecord):
        return read_numbers(stored.down, f"{what}.down"), read_numbers(stored.right, f"{what}.right")
    return None if stored is None else read_numbers(stored, what)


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
