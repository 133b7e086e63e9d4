"""CoNLL-U and other CoNLL files: a word on each line, and an empty line after each sentence."""

import re
from collections import Counter
from typing import NamedTuple

from sepset.core.errors import InputError
from sepset.core.names import choose, counted
from sepset.models.crf.schemes import scheme_of

CONLLU = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_HEADER = re.compile(r"(?i)(word|token|form)( (tag|label|pos|upos|chunk|ner))+")

_Sentence = list[tuple[int, list[str]]]


class Columns(NamedTuple):
    words: list[list[str]]
    tags: list[list[str | None]] | None
    lines: list[int]
    cells: list[list[str]]
    notes: list[str]


def _sentences(lines: list[str]) -> list[_Sentence]:
    sample = [line for line in lines[:1000] if line.strip() and line[0] != "#"]
    tabbed = sum("\t" in line.strip() for line in sample) * 2 > len(sample)
    width = Counter(len(line.split()) for line in sample).most_common(1)[0][0] if sample else 1
    sentences: list[_Sentence] = [[]]
    for number, line in enumerate(lines, 1):
        if not line or line.isspace() or line.startswith("-DOCSTART-"):
            sentences += [[]] * bool(sentences[-1])
            continue
        cells = line.rstrip().split("\t") if tabbed else line.split()
        # A word can be a hashtag or a # sign, so a comment is what does not have the columns.
        if line[0] != "#" or (
            len(cells) > 1 if tabbed else len(cells) == width and (sentences[-1] or "=" not in cells)
        ):
            sentences[-1].append((number, cells))
    return [sentence for sentence in sentences if sentence]


def read(lines: list[str], conllu: bool, tag_column: str | None) -> Columns:
    sentences = _sentences(lines)
    if sentences and _HEADER.fullmatch(" ".join(sentences[0][0][1])):
        sentences = [each for each in (sentences[0][1:], *sentences[1:]) if each]
    if not sentences:
        raise InputError("the file has no sentence")
    width = (
        len(CONLLU)
        if conllu
        else Counter(len(cells) for sentence in sentences for _, cells in sentence).most_common(1)[0][0]
    )
    for number, sentence in enumerate(sentences, 1):
        for line, cells in sentence:
            if len(cells) != width:
                raise InputError(
                    f"line {line}, in sentence {number}: {counted(len(cells), 'column')}; the others have {width}"
                )
    if conllu:  # Ranges such as 3-4 and empty nodes such as 8.1 are not words.
        sentences = [kept for sentence in sentences if (kept := [row for row in sentence if row[1][0].isdecimal()])]
    rows = [cells for sentence in sentences for _, cells in sentence]
    counts = sum(
        sentence[0][1][0] in ("0", "1") and all(cells[0].isdecimal() for _, cells in sentence) for sentence in sentences
    )
    word = int(conllu or (width > 1 and counts == len(sentences)))
    tag, notes = _tag_column(rows, word, conllu, tag_column), []
    if tag is not None and not conllu and width > 2:
        notes.append(f"words are from column {word + 1}, and tags from column {tag + 1}; choose with --tag-column")
    words = [[cells[word].strip() or cells[word] for _, cells in sentence] for sentence in sentences]
    tags = (
        None
        if tag is None
        else [
            [None if (cell := cells[tag].strip()) in ("_", "") else cell for _, cells in sentence]
            for sentence in sentences
        ]
    )
    return Columns(words, tags, [sentence[0][0] for sentence in sentences], rows, notes)


def _tag_column(rows: list[list[str]], word: int, conllu: bool, asked: str | None) -> int | None:
    """As asked; else UPOS; else the last column that marks spans; else the last that varies."""
    width = len(rows[0]) if rows else 0
    if asked is not None and asked.isdecimal():
        if not 1 <= int(asked) <= width:
            raise InputError(f"there is no column {asked}; the file has {width}, counted from 1")
        return int(asked) - 1
    if conllu or asked is not None:
        return CONLLU.index(
            choose((asked or "upos").lower(), CONLLU if conllu else list(map(str, range(1, width + 1))), "column")
        )
    values = {d: sorted({row[d].strip() for row in rows} - {"_", "", "-"}) for d in range(word + 1, width)}
    spans = [d for d, labels in values.items() if labels == ["O"] or scheme_of(labels)]
    return max(spans or [d for d, labels in values.items() if len(labels) > 1] or values, default=None)
