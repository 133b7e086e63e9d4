"""Sentences from a file, in whichever of the usual forms it has."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import regex

from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.formats import files
from sepset.formats.tables.reader import Reading, read_table
from sepset.formats.tables.table import FileTable
from sepset.formats.text import columns, crfsuite

FORMS = ("conllu", "columns", "slashed", "words", "text", "crfsuite", "table")
_DESCRIBED = {
    "conllu": "CoNLL-U",
    "columns": "a word on each line",
    "slashed": "word/TAG lines",
    "words": "words between spaces",
    "text": "plain text",
    "crfsuite": "CRFsuite's features",
    "table": "a table with a row for each word",
}
_SLASHED = re.compile(r"(.+)/([^/\s]+)")
# Links, abbreviations and numbers stay whole, and English clitics are split off, as treebanks have them.
_TOKEN = regex.compile(
    r"https?://\S*[\w/]|[\w.+-]+@\w[\w.-]*\w|[@#]\w+|(?:[A-Za-z]\.){2,}|\b(?:Mr|Mrs|Ms|Dr|St|Prof|etc|vs)\.|\d+(?:[.,:/]\d+)+"
    r"|\w+?(?=n['\u2019]t\b)|n['\u2019]t\b|(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b|(?:(?=[\w\p{N}])\X)+"
    r"|(?=\S)(\X)(?:\1(?![\p{GCB=Extend}\u200d]))*"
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


def _guess(lines: list[str], path: files.FilePath, plain: str, labels: Collection[object]) -> str:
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
        len(tags := [pair[2] for word in words if (pair := _SLASHED.fullmatch(word))]) > 0.8 * len(words)
        and len(words) > sum(len(each) > 1 for each in fields) * 2
        and (not labels or any(tag in labels for tag in tags))  # Input/output is two words.
    ):
        return "slashed"
    widths = [len(line.split()) for line in sample]
    usual = max(set(widths), key=widths.count, default=0)
    last = {line.split()[-1] for line in sample}
    spaced = widths.count(usual) >= 0.9 * len(widths) and 1 < usual < 12 and len(last) <= 0.7 * len(sample)
    # Words alone on their lines, in runs between empty lines.
    gaps = sum(not line.strip() for line in lines[: len(sample)])
    spaced |= set(widths) == {1} and 0 < 2 * gaps < len(sample) and bool(labels)
    named = files.extension(path) in (".conll", ".iob", ".iob2", ".bio", ".bmes")
    return "columns" if named or spaced or sum(len(each) > 1 for each in fields) * 2 > len(fields) else plain


def read_corpus(
    path: files.FilePath,
    form: str | None = None,
    tag_column: str | None = None,
    encoding: str | None = None,
    plain: str = "text",
    labels: Collection[object] = (),
) -> Corpus:
    """`plain` is the form taken for a file with no tags: "text" is cut into words, and "words" only at spaces.
    `labels` are the tags of the tagger that is to read it."""
    if form == "table" or (form is None and files.extension(path) in (".csv", ".xlsx", ".parquet")):
        return _from_table(read_table(path, Reading(encoding, missing=[])), tag_column)
    lines = files.read_text(path, encoding).split("\n")
    form = _guess(lines, path, plain, labels) if form is None else choose(form, FORMS, "format")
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


def _from_table(table: FileTable, tag_column: str | None) -> Corpus:
    """A sentence goes on while its cell is the same, or blank."""
    key, word, tag = (
        next((name for name in table.columns if re.fullmatch(pattern, name, re.I)), None)
        for pattern in ("sent.*", "word|token|form", "tag|label")
    )
    if key is None or word is None:
        raise InputError("a table of text needs the columns 'sentence' and 'word'; else name its form with --format")
    if (blank := table.text(word).is_null()).any():
        raise InputError(f"{table.place(int(blank.arg_max() or 0))} has no word")
    sizes = table.text(key).forward_fill().rle().struct.field("len").to_list()
    starts, tag = [0, *accumulate(sizes)], table.find(tag_column) if tag_column else tag

    def cut(name: str) -> list[list[Any]]:
        cells = table.text(name).to_list()
        return [cells[start:stop] for start, stop in pairwise(starts)]

    lines = starts[:-1] if table.lines is None else table.lines[starts[:-1]].tolist()
    return Corpus("table", cut(word), None if tag is None else cut(tag), lines, notes=table.notes)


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
