"""The stored form of a Bayesian network."""

import math
from typing import Any

import msgspec

from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.recipe import Learned, Refitted
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.bins import Bins


class VariableRecord(Record, kw_only=True):
    name: Name
    label: str | None = None
    states: list[Name]
    parents: list[Name] = []
    table: list[Any]
    bins: Bins | None = None
    experience: Any = None
    counts: list[Any] | None = None
    observed_counts: list[Any] | None = None
    backs_off: bool = False


class BayesNetRecord(Record, kw_only=True):
    name: str | None = None
    variables: list[VariableRecord]
    missing: list[Name | float] = []
    learned: dict[str, Any] | None = None
    refitted: dict[str, Any] | None = None
    report: common.ReportRecord | None = None


RECORD = BayesNetRecord


def write(model: BayesNet) -> BayesNetRecord:
    variables = [
        VariableRecord(
            name=cpt.name,
            label=cpt.label,
            states=list(cpt.states),
            parents=list(cpt.parents),
            table=cpt.table.tolist(),
            bins=cpt.bins,
            experience=None if cpt.experience is None else cpt.experience.tolist(),
            counts=None if cpt.counts is None else cpt.counts.tolist(),
            observed_counts=None if cpt.observed_counts is cpt.counts else cpt.observed_counts.tolist(),
            backs_off=cpt.backs_off,
        )
        for cpt in model.cpts.values()
    ]
    return BayesNetRecord(
        name=model.name,
        variables=variables,
        missing=list(model.variables.missing),
        learned=_write_learned(model.learned),
        refitted=model.refitted and {key: value for key, value in msgspec.to_builtins(model.refitted).items() if value is not None},
        report=common.write_report(model.report),
    )


def read(record: BayesNetRecord) -> BayesNet:
    states, cpts = {each.name: each.states for each in record.variables}, []
    for each in record.variables:
        table, above = (
            read_numbers(each.table, f"the table of {each.name!r}"),
            [states.get(p, []) for p in each.parents],
        )
        shape = (*map(len, above), len(each.states))
        if table.ndim == 2 and table.shape[1] == shape[-1] and table.size == math.prod(shape):
            table = table.reshape(shape)  # Typed as a plain list of rows, with the last parent changing fastest.
        cpts.append(
            CPT(
                each.name,
                each.states,
                table,
                each.parents,
                label=each.label,
                bins=each.bins,
                experience=each.experience,
                counts=each.counts,
                observed_counts=each.observed_counts,
                backs_off=each.backs_off,
                parent_states=above if table.shape == shape else None,
            )
        )
    return BayesNet(
        cpts,
        name=record.name,
        missing=record.missing,
        learned=_read_learned(record.learned),
        refitted=msgspec.convert(record.refitted, Refitted | None),
        report=common.read_report(record.report),
    )


def _write_learned(learned: Learned | None) -> dict[str, Any] | None:
    """TOML has no None, so an option that is None is left out."""
    if learned is None:
        return None
    fields = msgspec.to_builtins(learned)
    fields["recipe"] = {key: value for key, value in fields["recipe"].items() if value is not None}
    return {key: value for key, value in fields.items() if value is not None}


def _read_learned(fields: dict[str, Any] | None) -> Learned | None:
    if fields is not None and isinstance(fields.get("recipe"), dict):
        fields = fields | {"recipe": {"tol": None, "seed": None} | fields["recipe"]}
    return msgspec.convert(fields, Learned | None)
