"""Sentences as one flat list of numbered words, and the shapes of words."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.errors import InputError
from sepset.core.names import Name, counted
from sepset.core.sequences import Sequences
from sepset.models.crf.features import look_up_or_add

Sentences: TypeAlias = Iterable[Iterable[str]]  # each a list of words
SentenceTags: TypeAlias = Iterable[Iterable[Name | None]]  # a tag for each of their words; None where it is unknown

_WORDS_IN_A_MESSAGE = 6
_LONGEST_SHAPE = 8
_CLASS_OF_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "e"}


class WordView(NamedTuple):
    """Something that is read off each word of a text, such as its suffix."""

    values: list[str]  # the distinct values; "" stands for none
    codes: Ints  # each word's index among them


def view_of(values: list[str]) -> WordView:
    """The view of words that have these values."""
    index: dict[str, int] = {}
    codes = look_up_or_add(values, index)
    return WordView(list(index), codes)


class TokenisedText:
    """Some sentences, end to end. `types` are the distinct words, and `tokens` has each word's index among them.

    Whatever depends only on a word is computed once for each type.
    """

    def __init__(self, sentences: Sentences, weights: Floats | None = None) -> None:
        self.weights = weights  # how many times each sentence counts
        self.sentences: list[list[str]] = as_lists(sentences, "sentences")
        self.lengths = np.fromiter(map(len, self.sentences), np.int64, len(self.sentences))
        self.offsets = offsets_of(self.lengths)
        words = list(chain.from_iterable(self.sentences))
        check_words(words, self.lengths)
        distinct, self.tokens = view_of(words)
        self.types = list(map(as_type, distinct))

    @cached_property
    def sequences(self) -> Sequences:
        """Sequences of the same lengths, which say in a message where a word stands."""
        return _numbered(self.lengths).with_weights(self.weights)

    @cached_property
    def lower_types(self) -> list[str]:
        """Each type in lower case."""
        return list(map(str.lower, self.types))

    @cached_property
    def _words_before(self) -> Array:
        """For each word, how many come before it in its sentence, as far as any template looks."""
        return _capped(np.arange(len(self.tokens)) - np.repeat(self.offsets[:-1], self.lengths))

    @cached_property
    def _words_after(self) -> Array:
        return _capped(np.repeat(self.offsets[1:] - 1, self.lengths) - np.arange(len(self.tokens)))

    def shifted(self, values: Ints, offset: int, outside: int) -> Ints:
        """For each word, the value of the one `offset` further on; `outside` past the sentence's edge."""
        if offset == 0:
            return values
        words_that_way = self._words_after if offset > 0 else self._words_before
        return np.where(words_that_way >= abs(offset), np.roll(values, -offset), outside)


def _capped(counts: Ints) -> Array:
    return np.asarray(np.minimum(counts, np.iinfo(np.int8).max), np.int8)


def as_type(word: str) -> str:
    """A word in Unicode's composed form, and `as_value`."""
    return as_value(word if word.isascii() else unicodedata.normalize("NFC", word))


def as_value(text: str) -> str:
    """Text as a view may give it. A space parts the values in an attribute's name, so it becomes a no-break one."""
    return text.replace(" ", "\xa0")


def _numbered(lengths: Ints) -> Sequences:
    return Sequences(np.arange(lengths.sum()), lengths, names=range(len(lengths)))


def check_words(words: list[str], lengths: Ints) -> None:
    """Refuse any word that is not a string, in sentences of these lengths."""
    if not all(issubclass(word_class, str) for word_class in set(map(type, words))):
        step = next(step for step, word in enumerate(words) if not isinstance(word, str))
        raise InputError(f"{_numbered(lengths).place(step)}: a word is a string, not {words[step]!r}")


def flat_tags(sentences: list[list[str]], tags: SentenceTags) -> Array:
    """The tags end to end, if there is one for each word."""
    tag_lists = as_lists(tags, "tags")
    if len(tag_lists) != len(sentences):
        raise InputError(f"there are {counted(len(sentences), 'sentence')} and tags for {len(tag_lists):,}")
    for number, (words, sentence_tags) in enumerate(zip(sentences, tag_lists, strict=True)):
        if len(words) != len(sentence_tags):
            raise InputError(
                f"sentence {number} ({_opening(words)!r}) has {counted(len(words), 'word')} and "
                f"{counted(len(sentence_tags), 'tag')}"
            )
    return np.fromiter(chain.from_iterable(tag_lists), object, sum(map(len, sentences)))


def as_lists(given: object, what: str) -> list[list[Any]]:
    """A list of lists. A string is refused at either level, since it would pass for a list of letters."""
    if type(given) is list and set(map(type, given)) <= {list}:
        return given
    if isinstance(given, Sequences):
        return [sentence.tolist() for sentence in given]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list of sentences, each a list of strings; for one, pass [text.split()]")
    sentences = list(given)
    if any(isinstance(sentence, str) or not isinstance(sentence, Iterable) for sentence in sentences):
        raise InputError(
            f"{what} must be a list of sentences, each a list of strings, not a flat list; for one, pass [words]"
        )
    return [sentence if type(sentence) is list else list(sentence) for sentence in sentences]


def _opening(words: list[str]) -> str:
    """The start of a sentence, for a message."""
    opening = " ".join(words[:_WORDS_IN_A_MESSAGE])
    if len(words) > _WORDS_IN_A_MESSAGE:
        return f"{opening} …"
    return opening


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate`, filled as characters are met.

    X is a capital, x a small letter, d a digit, o a letter with no case, n such a letter that is a numeral, and e a
    symbol such as an emoji. Any other character stands for itself.
    """

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        category = unicodedata.category(character)
        if category == "Lo":
            self[code_point] = "n" if character.isnumeric() else "o"
        else:
            self[code_point] = _CLASS_OF_CATEGORY.get(category, character)
        return self[code_point]


CHARACTER_CLASSES = _CharacterClasses()


def shape(word: str) -> str:
    """Each run of capitals, small letters, digits or other scripts as one letter: "McCoy's" is "XxXx'x"."""
    if word.isascii() and word.isalpha():  # The commonest shapes need no table.
        if word.islower():
            return "x"
        if word[1:].islower():
            return "Xx"
        if word.isupper():
            return "X"
    classes = word.translate(CHARACTER_CLASSES)
    if len(classes) == 1:
        return classes
    return "".join([letter for letter, _ in groupby(classes)])[:_LONGEST_SHAPE]
