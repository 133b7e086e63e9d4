"""The stored form of a segmenter."""

from sepset.formats.stored import labeller
from sepset.formats.stored.common import Record
from sepset.models.tagging import lexicon
from sepset.models.tagging.segmenter import Segmenter


class SegmenterRecord(Record, kw_only=True):
    """A segmenter."""

    whole_runs: bool
    words: list[str]  # the lexicon
    model: labeller.ScorerRecord


RECORD = SegmenterRecord


def write(model: Segmenter) -> SegmenterRecord:
    """The record of a segmenter."""
    return SegmenterRecord(whole_runs=model.whole_runs, words=sorted(model.words), model=labeller.write(model.scorer))


def read(record: SegmenterRecord) -> Segmenter:
    """The segmenter of a record."""
    return Segmenter(labeller.read(record.model, lexicon.VIEWS), record.words, record.whole_runs)
