"""The built-in features of text.

A *view* is a function of one word, such as `suffix2`. A *template* joins up to three views of words near a step:
"lower[-1] suffix2" is the word before in lower case, and this word's last two letters. Each combination of values
that a template takes is an attribute, named like "lower[-1] suffix2=very ly".

A stored model relies on these definitions, so a view must never change what it computes; a model lists its own
templates. `collecting.py` finds the attributes of a training text, and `matching.py` finds them again in a new one.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from sepset.core.errors import InputError
from sepset.models.tagging.text import CHARACTER_CLASSES, WordView, as_value, shape

ExtraViews: TypeAlias = Mapping[str, WordView]  # those that a tagger or a segmenter supplies, by name

# The order of the templates decides the numbers of the attributes.
# fmt: off
WORD_TEMPLATES = (
    # The word itself.
    "bias", "word", "lower", "shape", "pattern", "length",
    "prefix1", "prefix2", "prefix3", "prefix4", "suffix1", "suffix2", "suffix3", "suffix4", "suffix5",
    # Its neighbours.
    "lower[-2]", "lower[-1]", "lower[+1]", "lower[+2]", "shape[-1]", "shape[+1]",
    "suffix1[-1]", "suffix1[+1]", "suffix2[+1]", "suffix3[-1]", "suffix3[+1]", "prefix1[+1]",
    "lower[-1] lower", "lower lower[+1]", "shape[-1] shape shape[+1]", "lower[-1] suffix2", "suffix2 lower[+1]",
    # The tags that they had in training.
    "known", "known[+1]", "known[+2]", "known known[+1]", "known[-1] known", "lower known[+1]", "known shape",
    # First and last letters, which say much in Chinese.
    "suffix1 suffix1[+1]", "suffix1[-1] suffix1", "prefix1[-1]", "suffix2[-1]", "prefix1 length", "suffix1 length",
    "suffix1 known", "prefix1 known",
)
LETTER_TEMPLATES = (
    # The letters near a step, alone and in pairs.
    "bias", "letter[-2]", "letter[-1]", "letter", "letter[+1]", "letter[+2]",
    "letter[-2] letter[-1]", "letter[-1] letter", "letter letter[+1]", "letter[+1] letter[+2]", "letter[-1] letter[+1]",
    # Their classes.
    "shape", "shape[-1] shape shape[+1]", "shape[-1] letter", "letter shape[+1]",
    # The known words that touch the step.
    "opens", "closes", "within", "opens closes within", "opens letter", "closes letter",
    "closes[-1] opens", "closes opens[+1]",
)
# fmt: on

EDGE = "\n"  # a view's value past the edge of a sentence
MOST_PARTS = 3  # of a template
_LONGEST_AFFIX = 5
_LONGEST_PATTERN = 6
_LONGEST_LENGTH = 12  # Any longer word counts as this long.
_TEMPLATE_PART = re.compile(r"(?P<view>[a-z]+\d*)(?:\[(?P<offset>[-+]\d)\])?")


_AFFIX_SIZES = range(1, _LONGEST_AFFIX + 1)
VIEWS = (
    *("bias", "word", "lower", "letter", "shape", "pattern", "length"),
    *(f"prefix{size}" for size in _AFFIX_SIZES),
    *(f"suffix{size}" for size in _AFFIX_SIZES),
)


def _affix_cutter(length: int) -> Callable[[str], tuple[str, ...]]:
    """What cuts the prefixes and the suffixes from a word of this length. One that it is too short for is ""."""
    prefixes = [slice(size if size <= length else 0) for size in _AFFIX_SIZES]
    suffixes = [slice(-size, None) if size <= length else slice(0) for size in _AFFIX_SIZES]
    return itemgetter(*prefixes, *suffixes)


_AFFIX_CUTTERS = [_affix_cutter(length) for length in range(_LONGEST_AFFIX + 1)]


def read_views(word: str) -> tuple[str, ...]:
    """A word's value in each of `VIEWS`."""
    lower = word.lower()
    letter = as_value(unicodedata.normalize("NFKC", word))  # That form of a lone accent opens with a space.
    pattern = word[:_LONGEST_PATTERN].translate(CHARACTER_CLASSES)
    length = str(len(word) if len(word) < _LONGEST_LENGTH else _LONGEST_LENGTH)
    affixes = _AFFIX_CUTTERS[len(lower) if len(lower) < _LONGEST_AFFIX else _LONGEST_AFFIX](lower)
    return ("1", word, lower, letter, shape(word), pattern, length, *affixes)


class TemplatePart(NamedTuple):
    """A view of the word that lies `offset` steps further on."""

    view: str
    offset: int


def parse(template: str, extra_names: Collection[str]) -> list[TemplatePart]:
    """The parts of a template, which may use the built-in views and those named."""
    refusal = f"{template!r} is not a feature template that this release knows"
    parts = []
    for written in template.split(" "):
        match = _TEMPLATE_PART.fullmatch(written)
        if match is None or (match["view"] not in VIEWS and match["view"] not in extra_names):
            raise InputError(refusal)
        parts.append(TemplatePart(match["view"], int(match["offset"] or 0)))
    if len(parts) > MOST_PARTS:
        raise InputError(refusal)
    return parts
