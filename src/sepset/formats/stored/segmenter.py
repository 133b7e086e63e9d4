"""The stored form of a segmenter."""

from sepset.formats.stored import labeller
from sepset.formats.stored.common import Record
from sepset.models.tagging.lexicon import VIEWS
from sepset.models.tagging.segmenter import Segmenter


class SegmenterRecord(Record, kw_only=True):
    whole_runs: bool
    words: list[str]
    model: labeller.CRFLabellerRecord | labeller.HMMLabellerRecord


RECORD = SegmenterRecord


def write(model: Segmenter) -> SegmenterRecord:
    return SegmenterRecord(whole_runs=model.whole_runs, words=sorted(model.words), model=labeller.write(model._model))


def read(record: SegmenterRecord) -> Segmenter:
    return Segmenter(labeller.read(record.model, VIEWS), record.words, record.whole_runs)
