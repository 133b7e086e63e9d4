"""The stored form of what is inside a tagger or a segmenter."""

from scipy import sparse

from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import common, crf
from sepset.formats.stored.common import Record
from sepset.formats.stored.crf import CRFRecord
from sepset.models.crf.model import check_labels
from sepset.models.tagging.discriminative import TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.templates import parse


class CRFLabellerRecord(Record, kw_only=True, tag_field="kind", tag="crf"):
    templates: list[str]
    needs_features: bool = False
    crf: CRFRecord


class HMMLabellerRecord(Record, kw_only=True, tag_field="kind", tag="hmm"):
    labels: list[Name]
    forbidden: crf.RulesRecord
    words: list[str]
    own: int
    counts: crf.PairsRecord
    moves: list[list[float]]
    report: common.ReportRecord | None = None


def write(model: TextCRF | TextHMM) -> CRFLabellerRecord | HMMLabellerRecord:
    if isinstance(model, TextCRF):
        return CRFLabellerRecord(
            templates=list(model.templates), needs_features=model.needs_features, crf=crf.write(model.crf)
        )
    return HMMLabellerRecord(
        labels=list(model.labels),
        forbidden=crf.write_rules(model.rules, model.labels),
        words=list(model.words),
        own=model.own,
        counts=crf.write_pairs(model.counts.indptr, model.counts.indices, model.counts.data),
        moves=model.moves.tolist(),
        report=common.write_report(model.report),
    )


def read(record: CRFLabellerRecord | HMMLabellerRecord, extra: tuple[str, ...]) -> TextCRF | TextHMM:
    if isinstance(record, CRFLabellerRecord):
        if not [parse(template, extra) for template in record.templates]:
            raise InputError("the model lists no template")
        return TextCRF(crf.read(record.crf), tuple(record.templates), extra, record.needs_features)
    labels = check_labels(record.labels)
    pairs, values = crf.read_pairs(record.counts, len(record.words), len(labels))
    if not 0 <= record.own <= len(record.words) == len(set(record.words)):
        raise InputError("no word may be listed twice, and `own` must count some of them")
    counts = sparse.csr_array((values.copy(), pairs.labels.astype(int), pairs.first), (len(record.words), len(labels)))
    moves, rules = as_numbers(record.moves, "moves", [2]), crf.read_rules(record.forbidden, labels)
    return TextHMM(labels, record.words, record.own, counts, moves, rules, common.read_report(record.report))
