"""The stored form of a linear-chain CRF."""

import numpy as np

from sepset.core.arrays import Array, Floats, offsets_of
from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.names import Name, name_index, position
from sepset.engines.linear.design import Pairs
from sepset.formats.stored import common
from sepset.formats.stored.common import Record
from sepset.models.crf.chain import allowed_moves
from sepset.models.crf.model import CRF, check_labels
from sepset.models.crf.schemes import Rules
from sepset.models.crf.weights import Weights


class PairsRecord(Record, kw_only=True):
    """Attribute a has the next `counts[a]` of `labels` and `weights`."""

    counts: list[int]
    labels: list[int]
    weights: list[float]


class RulesRecord(Record, kw_only=True):
    first: list[Name] = []
    moves: list[tuple[Name, Name]] = []
    last: list[Name] = []


class CRFRecord(Record, kw_only=True):
    labels: list[Name]
    transitions: list[list[float]]
    forbidden: RulesRecord
    attributes: list[Name | tuple[Name, ...]]
    states: PairsRecord
    moves: PairsRecord | None = None
    report: common.ReportRecord | None = None


RECORD = CRFRecord


def write_rules(rules: Rules, labels: tuple[Name, ...]) -> RulesRecord:
    first, last = ([labels[k] for k in np.flatnonzero(~each).tolist()] for each in (rules.first, rules.last))
    return RulesRecord(
        first=first, moves=[(labels[i], labels[j]) for i, j in np.argwhere(~rules.moves).tolist()], last=last
    )


def read_rules(record: RulesRecord, labels: tuple[Name, ...]) -> Rules:
    index, numbers = name_index(labels), np.arange(len(labels))
    first, last = (
        ~np.isin(numbers, [position(label, index, labels, "label") for label in each])
        for each in (record.first, record.last)
    )
    return Rules(first, allowed_moves(labels, record.moves), last)


def write_pairs(first: Array, labels: Array, values: Floats) -> PairsRecord:
    return PairsRecord(counts=np.diff(first).tolist(), labels=labels.tolist(), weights=values.tolist())


def read_pairs(record: PairsRecord, rows: int, count: int) -> tuple[Pairs, Floats]:
    fits = len(record.counts) == rows and sum(record.counts) == len(record.labels) == len(record.weights)
    if (
        not fits
        or min(record.counts, default=0) < 0
        or not 0 <= min(record.labels, default=0) <= max(record.labels, default=0) < count
    ):
        raise InputError("the counts, labels and weights do not fit one another")
    return Pairs(offsets_of(np.array(record.counts, np.int64)), np.array(record.labels, np.int64), count), as_numbers(
        record.weights, "weights"
    )


def write(model: CRF) -> CRFRecord:
    weights = model._weights
    states, moves, transitions = weights.parts(weights.values)
    return CRFRecord(
        labels=list(model.labels),
        transitions=transitions.tolist(),
        forbidden=write_rules(weights.rules, model.labels),
        attributes=list(model.attributes),
        states=write_pairs(weights.states.first, weights.states.labels, states),
        moves=write_pairs(weights.moves.first, weights.moves.labels, moves) if len(moves) else None,
        report=common.write_report(model.report),
    )


def read(record: CRFRecord) -> CRF:
    labels, size = check_labels(record.labels), len(record.attributes)
    count, transitions = len(labels), as_numbers(record.transitions, "transitions", [2])
    if transitions.shape != (count, count) or len(set(record.attributes)) < size:
        raise InputError(f"transitions must be {count} x {count}, and no attribute may be listed twice")
    states = read_pairs(record.states, size, count)
    moves = read_pairs(record.moves or PairsRecord(counts=[0] * size, labels=[], weights=[]), size, count**2)
    values = np.concatenate([states[1], moves[1], transitions.reshape(-1)])
    if np.abs(values).max() > 1e200:
        raise InputError(f"a weight is {np.abs(values).max():g} in size; the limit is 1e200")
    return CRF(
        labels,
        record.attributes,
        Weights(states[0], moves[0], values, read_rules(record.forbidden, labels)),
        common.read_report(record.report),
    )
