"""The stored form of a Bayesian network."""

import math
from typing import Any

from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Record, read_numbers
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet


class VariableRecord(Record, kw_only=True):
    name: Name
    label: str | None = None
    states: list[Name]
    parents: list[Name] = []
    table: list[Any]


class ModelRecord(Record, kw_only=True):
    name: str | None = None
    variables: list[VariableRecord]
    report: common.ReportRecord | None = None


def write(model: BayesNet) -> ModelRecord:
    variables = [
        VariableRecord(
            name=cpt.name, label=cpt.label, states=list(cpt.states), parents=list(cpt.parents), table=cpt.table.tolist()
        )
        for cpt in model.cpts.values()
    ]
    return ModelRecord(name=model.name, variables=variables, report=common.write_report(model.report))


def read(record: ModelRecord) -> BayesNet:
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
                parent_states=above if table.shape == shape else None,
            )
        )
    return BayesNet(cpts, name=record.name, report=common.read_report(record.report))
