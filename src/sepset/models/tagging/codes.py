"""A text as integers, which is all that a trained scorer reads.

A scorer looks at each word through some *views*, such as its suffix, and has a *code* for each value that a view took
in training. A text is then a matrix with a row for each word and a column for each view. The rows of the words that the
model knows are worked out once, so only a new word costs any work on strings.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, cycle, repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.engines.trellis import SequenceBatch
from sepset.models.tagging.text import as_type, view_of

UNKNOWN = 0  # the code of any value that was not met in training
_FEW_WORDS = 32  # Among so few new words, too few recur to be worth looking for.

ViewFunction: TypeAlias = Callable[[str], str]  # from a word to a value


class Coder(NamedTuple):
    """Some views, and the codes of their values."""

    read: Callable[[str], Iterable[str]]  # from a word to its value in each view
    codes: Sequence[dict[str, int]]  # for each view

    def rows(self, words: Collection[str]) -> Array:
        """The codes of some words: (words, views)."""
        values = chain.from_iterable(map(self.read, map(as_type, words)))
        codes = map(dict.get, cycle(self.codes), values, repeat(UNKNOWN))
        return np.fromiter(codes, np.int32, len(words) * len(self.codes)).reshape(len(words), len(self.codes))


class CodeBook:
    """The rows that `rows_of` gives, kept for some words. `numbers` has the row of each of those in `rows`."""

    def __init__(self, rows_of: Callable[[Collection[str]], Array], words: Iterable[str]) -> None:
        self._rows_of = rows_of
        distinct = dict.fromkeys(chain(" ", words))  # With a space, it is never empty.
        self.numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        self.rows = rows_of(distinct)

    def look_up(self, words: list[str]) -> tuple[Array, list[int]]:
        """The rows of some words, and the places of those that are new, whose rows `fill_in` has yet to write."""
        numbers = list(map(self.numbers.get, words, repeat(-1)))
        new_places = [place for place, number in enumerate(numbers) if number < 0] if -1 in numbers else []
        return self.rows.take(np.array(numbers, np.int64), 0), new_places

    def fill_in(self, codes: Array, places: list[int], words: list[str]) -> None:
        """Write the rows of new words at their places. Of many, each distinct word's is worked out once."""
        if len(words) <= _FEW_WORDS:
            codes[places] = self._rows_of(words)
            return
        distinct, numbers = view_of(words)
        codes[places] = self._rows_of(distinct).take(numbers, 0)


class CodedText(NamedTuple):
    """Some sentences that are ready to be labelled."""

    codes: Array  # int32: (steps, views or more)
    lengths: Ints
    sentences: Callable[[], list[list[str]]]  # gives the steps as strings, which few callers need

    def batch(self, states: int) -> SequenceBatch:
        """Where each sentence lies, for a trellis with so many states."""
        return SequenceBatch(self.lengths, states)
