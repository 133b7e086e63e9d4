"""Files with a sentence on each line: plain text, words between spaces, or word/TAG."""

import re

import regex

from sepset.core.errors import InputError
from sepset.formats.text.contents import Corpus, CorpusTags

SLASHED_WORD = re.compile(r"(?P<word>.+)/(?P<tag>[^/\s]+)")

# The first of these that matches is the next word. They cut English as treebanks do. \X is one grapheme.
_WORD_PATTERNS = (
    r"https?://\S*[\w/]",  # a link
    r"[\w.+-]+@\w[\w.-]*\w",  # an e-mail address
    r"[@#]\w+",  # a handle or a hashtag
    r"(?:[A-Za-z]\.){2,}",  # initials, such as U.S.
    r"\b(?:Mr|Mrs|Ms|Dr|St|Prof|etc|vs)\.",
    r"\d+(?:[.,:/]\d+)+",  # a number, a time or a date
    r"\w+?(?=n['\u2019]t\b)",  # the "does" of "doesn't"
    r"n['\u2019]t\b",
    r"(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b",  # the other clitics
    r"(?:(?=[\w\p{N}])\X)+",  # letters and digits
    r"(?=\S)(\X)(?:\1(?![\p{GCB=Extend}\u200d]))*",  # any other grapheme, with its exact repeats, such as ...
)
_WORD = regex.compile("|".join(_WORD_PATTERNS))


def _filled_lines(lines: list[str]) -> tuple[list[int], list[str]]:
    """The numbers of the lines that are not empty, and those lines."""
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    return numbers, [lines[number - 1] for number in numbers]


def read_plain_text(lines: list[str]) -> Corpus:
    """Sentences that are still to be cut into words and punctuation."""
    numbers, texts = _filled_lines(lines)
    sentences = [[match[0] for match in _WORD.finditer(text)] for text in texts]
    return Corpus("text", sentences, None, numbers, texts)


def read_words(lines: list[str]) -> Corpus:
    """Sentences with white space between their words."""
    numbers, texts = _filled_lines(lines)
    return Corpus("words", [text.split() for text in texts], None, numbers, texts)


def read_slashed(lines: list[str]) -> Corpus:
    """Sentences of word/TAG. The last slash parts the two, and a tag of _ is unknown."""
    numbers, texts = _filled_lines(lines)
    sentences = []
    tags: CorpusTags = []
    for sentence, (line, text) in enumerate(zip(numbers, texts, strict=True), 1):
        matches = []
        for item in text.split():
            match = SLASHED_WORD.fullmatch(item)
            if match is None:
                raise InputError(f"line {line}, sentence {sentence}: {item!r} has no /TAG")
            matches.append(match)
        sentences.append([match["word"] for match in matches])
        tags.append([None if match["tag"] == "_" else match["tag"] for match in matches])
    return Corpus("slashed", sentences, tags, numbers)
