"""The stored form of the scorer inside a tagger or a segmenter."""

from typing import TypeAlias

from sepset.core.checks import as_numbers
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import common, crf
from sepset.formats.stored.common import Record
from sepset.formats.stored.crf import CRFRecord
from sepset.models.labelling.labels import check_labels
from sepset.models.tagging import templates
from sepset.models.tagging.discriminative import TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import TextScorer


class CRFLabellerRecord(Record, kw_only=True, tag_field="kind", tag="crf"):
    """A `TextCRF`."""

    templates: list[str]
    needs_features: bool = False  # whether it was trained with a user's function
    crf: CRFRecord


class HMMLabellerRecord(Record, kw_only=True, tag_field="kind", tag="hmm"):
    """A `TextHMM`."""

    labels: list[Name]
    forbidden: crf.RulesRecord
    words: list[str]
    own: int  # how many of the first words are lexicalised
    counts: crf.PairsRecord  # of tags, with a row for each word
    moves: list[list[float]]  # the counts of transitions
    report: common.ReportRecord | None = None


ScorerRecord: TypeAlias = CRFLabellerRecord | HMMLabellerRecord


def write(scorer: TextScorer) -> ScorerRecord:
    """The record of a scorer."""
    if isinstance(scorer, TextCRF):
        return CRFLabellerRecord(
            templates=list(scorer.templates), needs_features=scorer.needs_features, crf=crf.write(scorer.crf)
        )
    tag_counts = scorer.tag_counts
    return HMMLabellerRecord(
        labels=list(scorer.labels),
        forbidden=crf.write_rules(scorer.rules, scorer.labels),
        words=list(scorer.words),
        own=scorer.lexicalised_count,
        counts=crf.write_pairs(tag_counts.indptr, tag_counts.indices, tag_counts.data),
        moves=scorer.transition_counts.tolist(),
        report=common.write_report(scorer.report),
    )


def read(record: ScorerRecord, extra_names: tuple[str, ...]) -> TextScorer:
    """The scorer of a record. `extra_names` are the views that the tagger or the segmenter will supply."""
    if isinstance(record, CRFLabellerRecord):
        return _read_crf(record, extra_names)
    return _read_hmm(record)


def _read_crf(record: CRFLabellerRecord, extra_names: tuple[str, ...]) -> TextCRF:
    if not record.templates:
        raise InputError("the model lists no template")
    for template in record.templates:
        templates.parse(template, extra_names)  # An unknown one is refused on loading, and not at first use.
    return TextCRF(crf.read(record.crf), tuple(record.templates), extra_names, record.needs_features)


def _read_hmm(record: HMMLabellerRecord) -> TextHMM:
    from scipy import sparse  # A CRF loads without it.

    labels = check_labels(record.labels)
    word_count = len(record.words)
    layout, counts = crf.read_pairs(record.counts, word_count, len(labels))
    if len(set(record.words)) < word_count or not 0 <= record.own <= word_count:
        raise InputError("no word may be listed twice, and `own` must count some of them")
    tag_counts = sparse.csr_array((counts.copy(), layout.labels.astype(int), layout.starts), (word_count, len(labels)))
    transition_counts = as_numbers(record.moves, "moves", [2])
    rules = crf.read_rules(record.forbidden, labels)
    report = common.read_report(record.report)
    return TextHMM(labels, record.words, record.own, tag_counts, transition_counts, rules, report)
