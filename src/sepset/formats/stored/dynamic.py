"""The stored form of a dynamic network. docs/model-files.md describes its keys."""

from typing import Any

from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.annotations import read_annotations, write_annotations
from sepset.formats.stored.bayesnet import read_learned, write_learned
from sepset.formats.stored.common import Record
from sepset.formats.stored.nodes import NodeRecord, read_node, states_of, write_node
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.slices import split_lag


class DynamicRecord(Record, kw_only=True):
    """A whole network."""

    name: str | None = None
    shared: list[NodeRecord] = []
    first: list[NodeRecord] = []
    variables: list[NodeRecord]  # the repeating slice
    last: list[NodeRecord] = []
    missing: list[Name | float] = []
    notes: list[str] = []
    source: common.SourceRecord | None = None
    learned: dict[str, Any] | None = None  # the fields of a `Learned`
    report: common.ReportRecord | None = None
    annotations: dict[str, Any] = {}


RECORD = DynamicRecord


def write(model: DynamicNet) -> DynamicRecord:
    """The record of a network."""
    slices = model.slices
    return DynamicRecord(
        name=model.name,
        shared=list(map(write_node, slices.shared)),
        first=list(map(write_node, slices.first)),
        variables=list(map(write_node, slices.repeating)),
        last=list(map(write_node, slices.last)),
        missing=list(model.variables.missing),
        notes=list(model.notes),
        source=common.write_source(model.source),
        learned=None if model.learned is None else write_learned(model.learned),
        report=common.write_report(model.report),
        annotations=write_annotations(model.annotations, {**model.shared, **model.nodes, **model.last}),
    )


def read(record: DynamicRecord) -> DynamicNet:
    """The network of a record. A node of the first slice may leave out its states."""
    states = states_of([*record.shared, *record.variables, *record.last])
    by_text = {str(name): own for name, own in states.items()}
    groups = (record.variables, record.first, record.shared, record.last)
    for node in (node for group in groups for node in group):
        for parent in (*node.parents, *node.given, *node.slopes, *node.shifts):
            name, lag = split_lag(parent)
            if lag and name in by_text:
                states[parent] = by_text[name]
    for node in record.first:
        if node.states is None and states.get(node.name):
            node.states = list(states[node.name])

    repeating, first, shared, last = ([read_node(node, states) for node in group] for group in groups)
    return DynamicNet(
        repeating,
        first,
        shared,
        last,
        name=record.name,
        missing=record.missing,
        notes=record.notes,
        source=common.read_source(record.source),
        learned=None if record.learned is None else read_learned(record.learned),
        report=common.read_report(record.report),
        annotations=read_annotations(record.annotations, {node.name: node for node in (*shared, *repeating, *last)}),
    )
