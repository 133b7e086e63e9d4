"""Sentences as one flat list of words, and the shapes of words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from sepset.core.arrays import Array, Ints, offsets_of
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.core.sequences import Sequences
from sepset.models.crf.features import look_up

_REPEATS = re.compile(r"(.)\1+", re.DOTALL)


def as_lists(given: Any, what: str) -> list[list[Any]]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list of sentences, each a list of strings; for one, pass [text.split()]")
    lists = list(given)
    if any(isinstance(each, str) or not isinstance(each, Iterable) for each in lists):
        raise InputError(
            f"{what} must be a list of sentences, each a list of strings, not a flat list; for one, pass [words]"
        )
    return [each if type(each) is list else list(each) for each in lists]


class Text:
    """`types` are the distinct words, and `tokens` each word's index among them."""

    def __init__(self, sentences: Any) -> None:
        self.sentences = as_lists(sentences, "sentences")
        self.lengths = np.fromiter(map(len, self.sentences), np.int64, len(self.sentences))
        self.offsets, words = offsets_of(self.lengths), list(chain.from_iterable(self.sentences))
        if not all(issubclass(kind, str) for kind in set(map(type, words))):
            step = next(t for t, word in enumerate(words) if not isinstance(word, str))
            raise InputError(f"{self.frame.place(step)}: a word is a string, not {words[step]!r}")
        self.tokens = look_up(words, distinct := dict[Any, int](), True)
        # A space parts the values in a feature's name, so one inside a word is made unbreakable.
        self.types = [
            (word if word.isascii() else unicodedata.normalize("NFC", word)).replace(" ", "\xa0") for word in distinct
        ]

    @cached_property
    def frame(self) -> Sequences:
        return Sequences(np.arange(self.offsets[-1]), self.lengths, names=range(len(self.lengths)))

    @cached_property
    def lower(self) -> tuple[list[str], Ints]:
        """Each type in lower case, and the length of that."""
        words = list(map(str.lower, self.types))
        return words, np.fromiter(map(len, words), np.int64, len(words))

    @cached_property
    def _room(self) -> tuple[Ints, Ints]:
        before = np.arange(len(self.tokens)) - np.repeat(self.offsets[:-1], self.lengths)
        return before, np.repeat(self.lengths, self.lengths) - 1 - before

    def shifted(self, values: Ints, offset: int, outside: int) -> Ints:
        """For each word, the value of the one `offset` further on; `outside` past the sentence's edge."""
        return np.where(self._room[offset > 0] >= abs(offset), np.roll(values, -offset), outside) if offset else values

    def flat_tags(self, tags: Any) -> Array:
        lists = as_lists(tags, "tags")
        if len(lists) != len(self.lengths):
            raise InputError(f"there are {counted(len(self.lengths), 'sentence')} and tags for {len(lists):,}")
        for number, (words, own) in enumerate(zip(self.sentences, lists, strict=True)):
            if len(words) != len(own):
                opening = " ".join(words[:6]) + " …" * (len(words) > 6)
                raise InputError(
                    f"sentence {number} ({opening!r}) has {counted(len(words), 'word')} and {counted(len(own), 'tag')}"
                )
        return np.fromiter(chain.from_iterable(lists), object, len(self.tokens))

    def split(self, values: Array) -> list[list[Any]]:
        flat, edges = values.tolist(), self.offsets.tolist()
        return [flat[start:stop] for start, stop in pairwise(edges)]


class _Classes(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        category = unicodedata.category(letter)
        kind = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "Lo": "n" if letter.isnumeric() else "o"}.get(
            category, letter
        )
        self[code] = "e" if category == "So" else kind
        return self[code]


CLASSES = _Classes()


def shape(word: str) -> str:
    """Each run of capitals, small letters, digits or other scripts as one letter: "McCoy's" is "XxXx'x"."""
    if word.isascii() and word.isalpha():
        if word.islower():
            return "x"
        if word[1:].islower():
            return "Xx"
        if word.isupper():
            return "X"
    return _REPEATS.sub(r"\1", word.translate(CLASSES))[:8]
