"""Texts as arrays of code points: where their spaces are, which letters may not be parted, and cutting them up.

A *piece* is a run of letters between white space. A segmenter labels each piece as a sentence of its own.
"""

from collections.abc import Collection
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Ints
from sepset.core.graphemes import may_join
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.models.tagging.codes import CodeBook, Coder
from sepset.models.tagging.text import CHARACTER_CLASSES, TokenisedText

CODE_POINTS = 0x110000  # how many Unicode has
JOINED = 4  # in place of a step's label: it is in one word with the spaces and the step before it

# The kinds of letter. `_JOINING` is added for one that may share a grapheme with another.
_OTHER, _SPACE, _LATIN, _DIGIT, _DOT = range(5)
_JOINING = 8
_KIND_OF_CLASS = {"X": _LATIN, "x": _LATIN, "d": _DIGIT, ".": _DOT}
_PLACES, _OFFSETS, _IN_RUNS = range(3)  # the rows that `_find_pieces` writes
_KIND = -1  # the column of a letter's codes that has its kind

# Letters that most texts have, whatever a model has met: Latin-1, and general, Chinese and full-width punctuation.
_USUAL_LETTERS = "".join(
    map(chr, chain(range(0x100), range(0x2000, 0x2070), range(0x3000, 0x3040), range(0xFF00, 0xFF66)))
)
# Chinese ideographs and Hangul syllables. They have no case and no other form, and each is a grapheme.
_PLAIN_LETTERS = np.r_[0x4E00:0xA000, 0xAC00:0xD7A4].astype(np.uint32)


def code_points(text: str) -> Array:
    """A text's code points, as a uint32 array that can be written to."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def text_of(points: Array) -> str:
    """The text with these code points."""
    return str(points.data, "utf-32-le", "surrogatepass")


def kind_of(letter: str) -> int:
    """What decides whether a letter may be parted from its neighbours."""
    if letter.isspace():
        return _SPACE
    kind = _KIND_OF_CLASS.get(CHARACTER_CLASSES[ord(letter)], _OTHER)
    return kind + _JOINING if may_join(letter) else kind


class Pieces(NamedTuple):
    """The pieces of some texts, end to end. A step is one of their letters."""

    points: Array  # of each step
    codes: Array  # (steps, views + 1)
    places: Ints  # of each step in the texts, laid end to end
    offsets: Ints  # each piece's first step, and then the number of steps
    in_runs: Ints  # the steps that continue a number or a run of Latin letters
    may_join: bool  # whether any grapheme can have more than one code point

    def texts(self) -> list[str]:
        """Each piece as a string."""
        joined = text_of(self.points)
        return [joined[start:stop] for start, stop in pairwise(self.offsets.tolist())]


def _rows_with_kinds(coder: Coder, letters: Collection[str]) -> Array:
    kinds = np.fromiter(map(kind_of, letters), np.int32, len(letters))
    return np.concatenate([coder.rows(letters), kinds[:, None]], axis=1)


class LetterBook:
    """A `CodeBook` for letters, which finds them by their code points. Each one's row ends with its kind."""

    def __init__(self, coder: Coder) -> None:
        """It keeps the rows of the letters that `coder` has met and of those that are usual."""
        met = set("".join(chain.from_iterable(coder.codes)))
        # No view tells apart the ideographs and syllables that were never met, but for numerals. One stands for all.
        is_alike = ~np.char.isnumeric(_PLAIN_LETTERS.view("<U1")) & ~np.isin(_PLAIN_LETTERS, list(map(ord, met)))
        alike = _PLAIN_LETTERS[is_alike]
        stand_in = text_of(alike[:1])
        self._book = CodeBook(partial(_rows_with_kinds, coder), chain(_USUAL_LETTERS, met, stand_in))
        points = code_points("".join(self._book.numbers))
        highest = max(int(points.max()), int(_PLAIN_LETTERS[-1]))
        self._numbers = np.full(highest + 2, -1, np.int32)  # The last stands for all higher code points.
        self._numbers[alike] = self._book.numbers.get(stand_in, -1)
        self._numbers[points] = np.arange(len(points))

    def pieces(self, joined: str, text_offsets: Ints) -> Pieces:
        """The pieces of texts that lie end to end in `joined`."""
        points = code_points(joined)
        codes = np.empty((len(points), self._book.rows.shape[1]), np.int32)
        places = np.empty(len(points), np.int64)
        new_count = _look_up(points, self._numbers, self._book.rows, codes, places)
        if new_count:
            new_places = places[:new_count].tolist()
            self._book.fill_in(codes, new_places, [joined[place] for place in new_places])
        return _pieces(points, codes, text_offsets)


def steps_in_runs(text: TokenisedText) -> Ints:
    """The letters of a training text that continue a number or a run of Latin letters."""
    kinds = np.array([kind_of(letter[0]) for letter in text.types], np.int32)
    return _pieces(np.zeros(len(text.tokens), np.uint32), kinds[text.tokens, None], text.offsets).in_runs


def _pieces(points: Array, codes: Array, text_offsets: Ints) -> Pieces:
    """The pieces of some texts. They take over `points` and `codes`."""
    found = np.empty((3, len(points) + 1), np.int64)
    steps, pieces, run_steps, joins = _find_pieces(text_offsets, points, codes, found)
    offsets = found[_OFFSETS, : pieces + 1]
    return Pieces(points[:steps], codes[:steps], found[_PLACES, :steps], offsets, found[_IN_RUNS, :run_steps], joins)


@interpretable(steps=lambda points, numbers, rows, codes, new_places: codes.size)
@kernel
def _look_up(points: Array, numbers: Array, rows: Array, codes: Array, new_places: Ints) -> int:
    """Copy the row of each known letter to `codes`, and list the places of the rest. Returns how many those are."""
    new_count = 0
    for place in range(len(points)):
        number = numbers[min(int(points[place]), len(numbers) - 1)]
        if number < 0:
            new_places[new_count] = place
            new_count += 1
            continue
        for column in range(codes.shape[1]):
            codes[place, column] = rows[number, column]
    return new_count


@inline
def _continues_run(codes: Array, first: int, stop: int, step: int) -> bool:
    """Whether a step of a piece continues Latin letters or a number, in which a dot may stand between two digits."""
    kind = codes[step, _KIND] % _JOINING
    before = codes[step - 1, _KIND] % _JOINING
    if kind == _LATIN:
        return bool(before == _LATIN)
    if kind == _DOT:
        return bool(before == _DIGIT and step + 1 < stop and codes[step + 1, _KIND] % _JOINING == _DIGIT)
    if kind == _DIGIT and before == _DOT:
        return bool(step - 2 >= first and codes[step - 2, _KIND] % _JOINING == _DIGIT)
    return bool(kind == _DIGIT and before == _DIGIT)


@interpretable(steps=lambda text_offsets, points, codes, *others: 20 * len(points))
@kernel
def _find_pieces(text_offsets: Ints, points: Array, codes: Array, found: Ints) -> tuple[int, int, int, bool]:
    """Drop the spaces from `points` and `codes`, and write the other arrays of `Pieces` to the rows of `found`.

    Returns the numbers of steps, of pieces and of steps in runs, and whether any letter may join another.
    """
    places = found[_PLACES]
    offsets = found[_OFFSETS]
    in_runs = found[_IN_RUNS]
    steps = pieces = run_steps = 0
    joins = False
    for text in range(len(text_offsets) - 1):
        opens_piece = True
        for place in range(text_offsets[text], text_offsets[text + 1]):
            if codes[place, _KIND] == _SPACE:
                opens_piece = True
                continue
            if opens_piece:
                offsets[pieces] = steps
                pieces += 1
                opens_piece = False
            joins |= codes[place, _KIND] >= _JOINING
            places[steps] = place
            if steps < place:
                points[steps] = points[place]
                for column in range(codes.shape[1]):
                    codes[steps, column] = codes[place, column]
            steps += 1
    offsets[pieces] = steps

    for piece in range(pieces):
        for step in range(offsets[piece] + 1, offsets[piece + 1]):
            if _continues_run(codes, offsets[piece], offsets[piece + 1], step):
                in_runs[run_steps] = step
                run_steps += 1
    return steps, pieces, run_steps, joins


def cut(joined: str, text_offsets: Ints, places: Ints, labels: Ints, opens_word: Bools) -> list[list[str]]:
    """The words of each text in `joined`, whose steps lie at `places`. A run of white space is a word too.

    Python makes many short strings fastest by `split`, so a kernel puts separators between the words and the texts.
    """
    separator, text_separator = _absent_letters(joined)
    marked = np.empty(2 * len(joined) + len(text_offsets), np.uint32)
    size = _mark(
        code_points(joined), text_offsets, places, labels, opens_word, ord(separator), ord(text_separator), marked
    )
    return [text.split(separator) if text else [] for text in text_of(marked[: size - 1]).split(text_separator)]


def _absent_letters(text: str) -> tuple[str, str]:
    """Two letters that a text does not have."""
    if "\0" not in text and "\1" not in text:
        return "\0", "\1"
    present = set(text)
    absent = (letter for letter in map(chr, range(CODE_POINTS)) if letter not in present)
    return next(absent), next(absent)


@interpretable(steps=lambda points, *others: 5 * len(points))
@kernel
def _mark(
    points: Array,
    text_offsets: Ints,
    places: Ints,
    labels: Ints,
    opens_word: Bools,
    separator: int,
    text_separator: int,
    marked: Array,
) -> int:
    """Copy `points` to `marked`, with one separator between words, and the other after each text. Returns its size."""
    size = step = 0
    for text in range(len(text_offsets) - 1):
        follows_letter = False
        for place in range(text_offsets[text], text_offsets[text + 1]):
            is_letter = step < len(places) and places[step] == place
            is_joined = step < len(places) and labels[step] == JOINED
            opens = follows_letter & (not is_joined)
            if is_letter:
                opens = (not is_joined) and opens_word[labels[step]] | (not follows_letter)
                step += 1
            # A separator is always written, and perhaps written over, as a branch on it could not be predicted.
            marked[size] = separator
            size += opens & (place > text_offsets[text])
            marked[size] = points[place]
            size += 1
            follows_letter = is_letter
        marked[size] = text_separator
        size += 1
    return size
