"""The stored form of a Bayesian network. docs/model-files.md describes its keys."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.recipe import Learned, Refitted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.bins import Bins


class CPTRecord(Record, kw_only=True):
    """One `CPT`. Its arrays are lists, nested once for each parent, and are checked when the CPT is built."""

    name: Name
    label: str | None = None
    states: list[Name]
    parents: list[Name] = []
    table: list[Any]
    bins: Bins | None = None
    experience: Any = None  # a bare number, where there is no parent
    counts: list[Any] | None = None
    observed_counts: list[Any] | None = None
    backs_off: bool = False


class BayesNetRecord(Record, kw_only=True):
    """A whole network."""

    name: str | None = None
    variables: list[CPTRecord]
    missing: list[Name | float] = []
    learned: dict[str, Any] | None = None  # the fields of a `Learned`
    refitted: dict[str, Any] | None = None  # the fields of a `Refitted`
    report: common.ReportRecord | None = None


RECORD = BayesNetRecord


def write(model: BayesNet) -> BayesNetRecord:
    """The record of a network."""
    return BayesNetRecord(
        name=model.name,
        variables=[_write_variable(cpt) for cpt in model.cpts.values()],
        missing=list(model.variables.missing),
        learned=None if model.learned is None else _write_learned(model.learned),
        refitted=None if model.refitted is None else _without_none(msgspec.to_builtins(model.refitted)),
        report=common.write_report(model.report),
    )


def read(record: BayesNetRecord) -> BayesNet:
    """The network of a record."""
    states = {variable.name: variable.states for variable in record.variables}
    return BayesNet(
        [_read_variable(variable, states) for variable in record.variables],
        name=record.name,
        missing=record.missing,
        learned=None if record.learned is None else _read_learned(record.learned),
        refitted=None if record.refitted is None else msgspec.convert(record.refitted, Refitted),
        report=common.read_report(record.report),
    )


def _write_variable(cpt: CPT) -> CPTRecord:
    return CPTRecord(
        name=cpt.name,
        label=cpt.label,
        states=list(cpt.states),
        parents=list(cpt.parents),
        table=cpt.table.tolist(),
        bins=cpt.bins,
        experience=None if cpt.experience is None else cpt.experience.tolist(),
        counts=None if cpt.counts is None else cpt.counts.tolist(),
        observed_counts=None if cpt.observed_counts is None else cpt.observed_counts.tolist(),
        backs_off=cpt.backs_off,
    )


def _read_variable(record: CPTRecord, states: Mapping[Name, Sequence[Name]]) -> CPT:
    table = read_numbers(record.table, f"the table of {record.name!r}")
    parent_states = [states.get(parent, []) for parent in record.parents]  # The network names an unknown parent.
    shape = (*map(len, parent_states), len(record.states))
    if table.ndim == 2 and table.shape[1] == shape[-1] and table.size == math.prod(shape):
        table = table.reshape(shape)  # It was typed as a plain list of rows, with the last parent changing fastest.
    return CPT(
        record.name,
        record.states,
        table,
        record.parents,
        label=record.label,
        parent_states=parent_states if table.shape == shape else None,
        bins=record.bins,
        experience=record.experience,
        counts=record.counts,
        observed_counts=record.observed_counts,
        backs_off=record.backs_off,
    )


def _without_none(fields: Mapping[str, object]) -> dict[str, object]:
    """TOML has no None, so a field that is None is left out."""
    return {key: value for key, value in fields.items() if value is not None}


def _write_learned(learned: Learned) -> dict[str, object]:
    fields = msgspec.to_builtins(learned)
    fields["recipe"] = _without_none(fields["recipe"])
    return _without_none(fields)


def _read_learned(fields: Mapping[str, object]) -> Learned:
    recipe = fields.get("recipe")
    if isinstance(recipe, dict):
        # These two have other defaults, but were left out only if they were None.
        fields = {**fields, "recipe": {"tol": None, "seed": None, **recipe}}
    return msgspec.convert(fields, Learned)
