"""A text as integers, which is all that a trained scorer reads.

A scorer looks at each word through some *views*, such as its suffix, and has a *code* for each value that a view took
in training. A text is then a matrix with a row for each word and a column for each view. The rows of the words that the
model knows are worked out once, so only a new word costs any work on strings.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.engines.trellis import SequenceBatch
from sepset.models.tagging.text import as_type

UNKNOWN = 0  # the code of any value that was not met in training

ViewFunction: TypeAlias = Callable[[str, str], str]  # from a word, and that word in lower case, to a value


class CodedView(NamedTuple):
    """A view, and the codes of its values."""

    read: ViewFunction
    codes: Mapping[str, int]


def codes_of_word(views: Sequence[CodedView], word: str) -> list[int]:
    """One word's row."""
    word = as_type(word)
    lower = word.lower()
    return [codes.get(read(word, lower), UNKNOWN) for read, codes in views]


def rows_of_words(row_of: Callable[[str], list[int]], words: Iterable[str], width: int) -> Array:
    """The rows of some words, as a matrix."""
    return np.fromiter(chain.from_iterable(map(row_of, words)), np.int32).reshape(-1, width)


class CodeBook:
    """The rows that `row_of` gives, kept for some words. `numbers` has the row of each of those in `rows`."""

    def __init__(self, row_of: Callable[[str], list[int]], words: Iterable[str]) -> None:
        self._row_of = row_of
        distinct = dict.fromkeys(chain(" ", words))  # With a space, it is never empty.
        self.numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        self.rows = rows_of_words(row_of, distinct, width=len(row_of(" ")))

    def look_up(self, words: list[str]) -> tuple[Array, list[int]]:
        """The rows of some words, and the places of those that are new. `fill_in` has yet to write theirs."""
        numbers = np.fromiter(map(self.numbers.get, words, repeat(-1)), np.int64, len(words))
        return self.rows.take(numbers, axis=0), (numbers < 0).nonzero()[0].tolist()

    def fill_in(self, codes: Array, places: Sequence[int], new_words: Sequence[str]) -> None:
        """Write the rows of new words at their places. Each distinct word's is worked out once."""
        first_places: dict[str, int] = {}
        for place, word in zip(places, new_words, strict=True):
            first_place = first_places.setdefault(word, place)
            codes[place] = self._row_of(word) if first_place == place else codes[first_place]


class CodedText(NamedTuple):
    """Some sentences that are ready to be labelled."""

    codes: Array  # int32: (steps, views or more)
    lengths: Ints
    sentences: Callable[[], list[list[str]]]  # gives the steps as strings, which few callers need

    def batch(self, states: int) -> SequenceBatch:
        """Where each sentence lies, for a trellis with so many states."""
        return SequenceBatch(self.lengths, states)
