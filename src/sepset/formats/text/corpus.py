"""Sentences from a file, in whichever of the usual forms it has."""

import re
from dataclasses import dataclass, field
from typing import Any

from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.formats import files
from sepset.formats.text import columns, crfsuite

FORMS = ("conllu", "columns", "slashed", "words", "text", "crfsuite")
_DESCRIBED = {
    "conllu": "CoNLL-U",
    "columns": "a word on each line",
    "slashed": "word/TAG lines",
    "words": "words between spaces",
    "text": "plain text",
    "crfsuite": "CRFsuite's features",
}
_SLASHED = re.compile(r"(.+)/([^/\s]+)")
# Links, abbreviations and numbers stay whole, and English clitics are split off, as treebanks have them.
_TOKEN = re.compile(
    r"https?://\S*[\w/]|[\w.+-]+@\w[\w.-]*\w|[@#]\w+|(?:[A-Za-z]\.){2,}|\b(?:Mr|Mrs|Ms|Dr|St|Prof|etc|vs)\.|\d+(?:[.,:/]\d+)+"
    r"|\w+?(?=n['\u2019]t\b)|n['\u2019]t\b|(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b|[\w\u0300-\u036f\u0900-\u0963]+|(\S)\1*"
)


@dataclass
class Corpus:
    """`sentences` are lists of words; for CRFsuite's files, of dicts of features."""

    form: str
    sentences: list[list[Any]]
    tags: list[list[str | None]] | None
    lines: list[int]  # where each sentence starts
    texts: list[str] | None = None  # each line as it was typed, where a line is a sentence
    cells: list[list[str]] | None = None  # each word's whole row, where there are columns
    notes: list[str] = field(default_factory=list)

    def tagged(self) -> list[list[str | None]]:
        if self.tags is None:
            raise InputError(f"the file was read as {_DESCRIBED[self.form]}, with no tags; name its form with --format")
        return self.tags


def _guess(lines: list[str], path: files.FilePath, plain: str) -> str:
    sample = [line for line in lines[:2000] if line.strip() and not line.startswith("# ")][:300]
    fields = [line.rstrip().split("\t") for line in sample]
    if files.extension(path) == ".conllu" or (
        fields and all(len(each) == 10 and each[0][:1].isdigit() for each in fields[:5])
    ):
        return "conllu"
    if sum(
        len(each) > 2 and sum("=" in cell or ":" in cell for cell in each[1:]) * 2 >= len(each) for each in fields
    ) * 2 > len(fields):
        return "crfsuite"
    words = [word for line in sample for word in line.split()]
    if (
        sum(_SLASHED.fullmatch(word) is not None for word in words) > 0.8 * len(words)
        and len(words) > sum(len(each) > 1 for each in fields) * 2
    ):
        return "slashed"
    widths = [len(line.split()) for line in sample]
    usual = max(set(widths), key=widths.count, default=0)
    last = {line.split()[-1] for line in sample}
    spaced = widths.count(usual) >= 0.9 * len(widths) and 1 < usual < 12 and len(last) <= 0.7 * len(sample)
    named = files.extension(path) in (".conll", ".iob", ".iob2", ".bio", ".bmes")
    return "columns" if named or spaced or sum(len(each) > 1 for each in fields) * 2 > len(fields) else plain


def read_corpus(
    path: files.FilePath,
    form: str | None = None,
    tag_column: str | None = None,
    encoding: str | None = None,
    plain: str = "text",
) -> Corpus:
    """`plain` is the form taken for a file with no tags: "text" is cut into words, and "words" only at spaces."""
    lines = files.read_text(path, encoding).split("\n")
    form = _guess(lines, path, plain) if form is None else choose(form, FORMS, "format")
    if tag_column is not None and form not in ("conllu", "columns"):
        raise InputError(f"the file was read as {_DESCRIBED[form]}, which has no columns to choose")
    if form in ("conllu", "columns"):
        found = columns.read(lines, form == "conllu", tag_column)
        corpus = Corpus(form, found.words, found.tags, found.lines, cells=found.cells, notes=found.notes)
    elif form == "crfsuite":
        corpus = Corpus(form, *crfsuite.read(lines))
    else:
        numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        texts = [lines[number - 1] for number in numbers]
        words = [[match[0] for match in _TOKEN.finditer(text)] if form == "text" else text.split() for text in texts]
        corpus = _unslashed(words, numbers) if form == "slashed" else Corpus(form, words, None, numbers, texts)
    if not corpus.sentences:
        raise InputError("the file has no sentence")
    return corpus


def _unslashed(sentences: list[list[str]], lines: list[int]) -> Corpus:
    words: list[list[str]] = []
    tags: list[list[str | None]] = []
    for number, (line, items) in enumerate(zip(lines, sentences, strict=True), 1):
        pairs = [_SLASHED.fullmatch(item) for item in items]
        if None in pairs:
            raise InputError(f"line {line}, sentence {number}: {items[pairs.index(None)]!r} has no /TAG")
        words.append([pair[1] for pair in pairs if pair])
        tags.append([None if pair[2] == "_" else pair[2] for pair in pairs if pair])
    return Corpus("slashed", words, tags, lines)
