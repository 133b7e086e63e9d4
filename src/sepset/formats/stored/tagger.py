"""The stored form of a tagger."""

from sepset.core.errors import InputError
from sepset.formats.stored import labeller
from sepset.formats.stored.common import Record
from sepset.models.tagging.dictionary import VIEW
from sepset.models.tagging.tagger import Tagger


class TaggerRecord(Record, kw_only=True):
    model: labeller.CRFLabellerRecord | labeller.HMMLabellerRecord
    words: list[str] = []
    entries: list[str] = []  # the tags that each of `words` had in training


RECORD = TaggerRecord


def write(model: Tagger) -> TaggerRecord:
    return TaggerRecord(
        model=labeller.write(model._model), words=list(model._entries), entries=list(model._entries.values())
    )


def read(record: TaggerRecord) -> Tagger:
    if len(record.words) != len(record.entries):
        raise InputError("words and entries must be of one length")
    return Tagger(labeller.read(record.model, (VIEW,)), dict(zip(record.words, record.entries, strict=True)))
