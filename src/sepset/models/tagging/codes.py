"""A text as integers, which is all that a trained scorer reads.

A scorer looks at each word through some *views*, such as its suffix, and has a *code* for each value that a view took
in training. A text is then a matrix with a row for each word and a column for each view. The rows of the words that the
model knows are worked out once, so only a new word costs any work on strings.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.engines.trellis import SequenceBatch
from sepset.models.tagging.text import as_type, view_of

UNKNOWN = 0  # the code of any value that was not met in training
_FEW_WORDS = 4

ViewFunction: TypeAlias = Callable[[str], str]  # from a word to a value


class Coder(NamedTuple):
    """Some views, and the codes of their values."""

    read: Callable[[str], Iterable[str]]  # from a word to its value in each view
    codes: Sequence[dict[str, int]]  # for each view

    def row(self, word: str) -> Iterator[int]:
        """One word's codes."""
        return map(dict.get, self.codes, self.read(as_type(word)), repeat(UNKNOWN))


def rows_of(row_of: Callable[[str], Iterable[int]], words: Collection[str]) -> Array:
    """The rows of one word or more, as a matrix."""
    return np.fromiter(chain.from_iterable(map(row_of, words)), np.int32).reshape(len(words), -1)


class CodeBook:
    """The rows that `row_of` gives, kept for some words. `numbers` has the row of each of those in `rows`."""

    def __init__(self, row_of: Callable[[str], Iterable[int]], words: Iterable[str]) -> None:
        self._row_of = row_of
        distinct = dict.fromkeys(chain(" ", words))  # With a space, it is never empty.
        self.numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        self.rows = rows_of(row_of, distinct)

    def look_up(self, words: list[str]) -> tuple[Array, list[int]]:
        """The rows of some words, and the places of those that are new, whose rows `fill_in` has yet to write."""
        numbers = list(map(self.numbers.get, words, repeat(-1)))
        new_places = [place for place, number in enumerate(numbers) if number < 0] if -1 in numbers else []
        return self.rows.take(np.array(numbers, np.int64), 0), new_places

    def fill_in(self, codes: Array, places: list[int], words: list[str]) -> None:
        """Write the rows of new words at their places. Of many, each distinct word's is worked out once."""
        if len(words) <= _FEW_WORDS:
            for place, word in zip(places, words, strict=True):
                codes[place] = list(self._row_of(word))
            return
        distinct, numbers = view_of(words)
        codes[places] = rows_of(self._row_of, distinct).take(numbers, 0)


class CodedText(NamedTuple):
    """Some sentences that are ready to be labelled."""

    codes: Array  # int32: (steps, views or more)
    lengths: Ints
    sentences: Callable[[], list[list[str]]]  # gives the steps as strings, which few callers need

    def batch(self, states: int) -> SequenceBatch:
        """Where each sentence lies, for a trellis with so many states."""
        return SequenceBatch(self.lengths, states)
