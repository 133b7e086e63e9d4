"""CoNLL-U and other CoNLL files: a word on each line, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from sepset.core.errors import InputError
from sepset.core.names import choose, counted
from sepset.core.spaces import split_at_spaces
from sepset.formats.text.contents import Corpus, CorpusTags
from sepset.models.labelling.schemes import scheme_of

CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_HEADER = re.compile(r"(?i)(word|token|form)( (tag|label|pos|upos|chunk|ner))+")
_SAMPLE_LINES = 1000  # from which the separator is told
_UNKNOWN_TAGS = ("_", "")

_NumberedRows: TypeAlias = list[tuple[int, list[str]]]  # one sentence: the line and the cells of each word


def read_conllu(lines: list[str], tag_column: str | None) -> Corpus:
    """The sentences of a CoNLL-U file. The tag is UPOS, unless `tag_column` has another's name or number."""
    width = len(CONLLU_COLUMNS)
    all_sentences = _read_rows(lines, rows_are_numbered=True)
    _check_widths(all_sentences, width)
    sentences = []
    for rows in all_sentences:
        # Ranges such as 3-4 and empty nodes such as 8.1 are not words.
        words = [(line, cells) for line, cells in rows if cells[0].isdecimal()]
        if words:
            sentences.append(words)

    if tag_column is not None and tag_column.isdecimal():
        tag_index = _numbered_column(tag_column, width)
    else:
        tag_name = choose((tag_column or "upos").lower(), CONLLU_COLUMNS, "column")
        tag_index = CONLLU_COLUMNS.index(tag_name)
    return _corpus("conllu", sentences, CONLLU_COLUMNS.index("form"), tag_index)


def read_columns(lines: list[str], tag_column: str | None) -> Corpus:
    """The sentences of a file with any columns. The words are in the first, or the second if the first counts them."""
    sentences = _read_rows(lines, rows_are_numbered=False)
    width = _commonest(len(cells) for rows in sentences for _, cells in rows)
    _check_widths(sentences, width)
    word_index = 1 if width > 1 and all(map(_opens_with_positions, sentences)) else 0

    if tag_column is None:
        tag_index = _guess_tag_column(sentences, range(word_index + 1, width))
    else:
        tag_index = _numbered_column(tag_column, width)
    corpus = _corpus("columns", sentences, word_index, tag_index)
    if tag_index is not None and width > 2:
        corpus.notes.append(
            f"words are from column {word_index + 1}, and tags from column {tag_index + 1}; choose with --tag-column"
        )
    return corpus


def _read_rows(lines: list[str], *, rows_are_numbered: bool) -> list[_NumberedRows]:
    """The rows of each sentence, without comments or a header. Cells are between tabs, if most lines have those."""
    sample = [line for line in lines[:_SAMPLE_LINES] if line.strip() and line[0] != "#"]
    is_tabbed = sum("\t" in line.strip() for line in sample) > len(sample) / 2
    usual_width = _commonest(len(split_at_spaces(line.rstrip())) for line in sample) if sample else 1

    def is_comment(cells: list[str], *, opens_sentence: bool) -> bool:
        """For a line that starts with #. A word can be a hashtag, so a comment is what does not have the columns."""
        if rows_are_numbered:
            return True
        if is_tabbed:
            opens_with_phrase = cells[0].rstrip().startswith("# ")
            return len(cells) == 1 or (opens_sentence and opens_with_phrase)
        return len(cells) != usual_width or (opens_sentence and "=" in cells)

    rows: _NumberedRows = []
    sentences = [rows]
    for number, line in enumerate(lines, 1):
        if not line or line.isspace() or line.startswith("-DOCSTART-"):
            if rows:
                rows = []
                sentences.append(rows)
            continue
        cells = line.rstrip().split("\t") if is_tabbed else split_at_spaces(line.rstrip())
        if line[0] != "#" or not is_comment(cells, opens_sentence=not rows):
            rows.append((number, cells))

    _drop_header(sentences[0])
    sentences = [rows for rows in sentences if rows]
    if not sentences:
        raise InputError("the file has no sentence")
    return sentences


def _drop_header(rows: _NumberedRows) -> None:
    """Remove the first row, if it only names the columns."""
    if not rows:
        return
    _, cells = rows[0]
    if _HEADER.fullmatch(" ".join(cells)):
        del rows[0]


def _commonest(widths: Iterable[int]) -> int:
    [(width, _)] = Counter(widths).most_common(1)
    return width


def _check_widths(sentences: list[_NumberedRows], width: int) -> None:
    for number, rows in enumerate(sentences, 1):
        for line, cells in rows:
            if len(cells) != width:
                raise InputError(
                    f"line {line}, in sentence {number}: {counted(len(cells), 'column')}; the others have {width}"
                )


def _opens_with_positions(rows: _NumberedRows) -> bool:
    """Whether a sentence's first column is whole numbers, from 0 or 1."""
    _, first_cells = rows[0]
    return first_cells[0] in ("0", "1") and all(cells[0].isdecimal() for _, cells in rows)


def _numbered_column(asked: str, width: int) -> int:
    """The index of the column that a user gave by its number, counted from 1."""
    if not asked.isdecimal():
        choose(asked.lower(), [str(number) for number in range(1, width + 1)], "column")
    if not 1 <= int(asked) <= width:
        raise InputError(f"there is no column {asked}; the file has {width}, counted from 1")
    return int(asked) - 1


def _guess_tag_column(sentences: list[_NumberedRows], candidates: range) -> int | None:
    """The last column that marks spans; else the last that varies; else the last."""
    marking_spans = []
    varying = []
    for column in candidates:
        distinct = {cells[column].strip() for rows in sentences for _, cells in rows}
        labels = sorted(distinct - {*_UNKNOWN_TAGS, "-"})
        if labels == ["O"] or scheme_of(labels) is not None:
            marking_spans.append(column)
        if len(labels) > 1:
            varying.append(column)
    return max(marking_spans or varying or candidates, default=None)


def _corpus(form: str, sentences: list[_NumberedRows], word_index: int, tag_index: int | None) -> Corpus:
    words = []
    first_lines = []
    for rows in sentences:
        first_line, _ = rows[0]
        first_lines.append(first_line)
        # A word that is all white space is kept as it is.
        words.append([cells[word_index].strip() or cells[word_index] for _, cells in rows])
    tags = None if tag_index is None else _tags(sentences, tag_index)
    all_cells = [cells for rows in sentences for _, cells in rows]
    return Corpus(form, words, tags, first_lines, cells=all_cells)


def _tags(sentences: list[_NumberedRows], column: int) -> CorpusTags:
    tags: CorpusTags = []
    for rows in sentences:
        written = [cells[column].strip() for _, cells in rows]
        tags.append([None if tag in _UNKNOWN_TAGS else tag for tag in written])
    return tags
