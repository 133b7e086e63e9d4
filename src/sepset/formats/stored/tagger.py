"""The stored form of a tagger."""

from sepset.core.errors import InputError
from sepset.formats.stored import labeller
from sepset.formats.stored.common import Record
from sepset.models.tagging import dictionary
from sepset.models.tagging.tagger import Tagger


class TaggerRecord(Record, kw_only=True):
    """A tagger. `words` and `entries` are the two columns of its tag dictionary."""

    model: labeller.ScorerRecord
    words: list[str] = []
    entries: list[str] = []


RECORD = TaggerRecord


def write(model: Tagger) -> TaggerRecord:
    """The record of a tagger."""
    entries = model.tag_dictionary
    return TaggerRecord(model=labeller.write(model.scorer), words=list(entries), entries=list(entries.values()))


def read(record: TaggerRecord) -> Tagger:
    """The tagger of a record."""
    if len(record.words) != len(record.entries):
        raise InputError("words and entries must be of one length")
    scorer = labeller.read(record.model, (dictionary.VIEW,))
    return Tagger(scorer, dict(zip(record.words, record.entries, strict=True)))
