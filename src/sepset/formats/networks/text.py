"""Numbers in and out of text, and the line at which a file goes wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError

QUOTED_LENGTH = 40  # the most characters of a file that a message shows


def parse_numbers(text: str) -> Floats:
    """Numbers between spaces or commas."""
    words = text.replace(",", " ").split()
    try:
        return np.array(words, np.float64)
    except ValueError as error:
        _, _, word = str(error).partition(": ")  # NumPy's message ends with the word that it could not read.
        raise InputError(f"{word[:QUOTED_LENGTH]} is not a number") from None


def spell_numbers(values: Floats, separator: str = " ") -> str:
    """Each number in the fewest digits that read back to the same bits."""
    return separator.join(map(repr, values.reshape(-1).tolist()))


def error_at(text: str, position: int, message: object) -> InputError:
    """An error that opens with the line of a position in a file's text."""
    line = text.count("\n", 0, position) + 1
    return InputError(f"line {line}: {message}")


@contextmanager
def at_line(text: str, position: int) -> Iterator[None]:
    """Put the line of a position in front of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise error_at(text, position, error) from None


def unexpected(text: str, position: int, wanted: str) -> InputError:
    """The error for a file that has something else than `wanted` after this position."""
    rest = text[position:].lstrip()
    found = repr(rest[:QUOTED_LENGTH].partition("\n")[0]) if rest else "the end of the file"
    return error_at(text, len(text) - len(rest), f"expected {wanted}, but found {found}")
