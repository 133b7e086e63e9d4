"""What a file of text holds, whatever its form."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sepset.core.errors import InputError

# Each form of file, and what a message calls it.
FORMS = {
    "conllu": "CoNLL-U",
    "columns": "a word on each line",
    "slashed": "word/TAG lines",
    "words": "words between spaces",
    "text": "plain text",
    "crfsuite": "CRFsuite's features",
    "table": "a table with a row for each word",
}

CorpusTags: TypeAlias = list[list[str | None]]  # for each word of each sentence; None where it is unknown


@dataclass
class Corpus:
    """The sentences of a file."""

    form: str  # one of `FORMS`
    sentences: list[list[Any]]  # lists of words; for CRFsuite's files, of dicts of features
    tags: CorpusTags | None
    lines: list[int]  # where each sentence starts, counted from 1
    texts: list[str] | None = None  # each line as it was typed, where a line is a sentence
    cells: list[list[str]] | None = None  # each word's whole row, where there are columns
    weights: list[float] | None = None  # how many times each sentence counts, where the file says
    notes: list[str] = field(default_factory=list)

    @property
    def holds_features(self) -> bool:
        """Whether its steps are features, and not words."""
        return self.form == "crfsuite"

    def tagged(self) -> CorpusTags:
        """The tags. A file that has none is refused."""
        if self.tags is None:
            raise InputError(f"the file was read as {FORMS[self.form]}, with no tags; name its form with --format")
        return self.tags
