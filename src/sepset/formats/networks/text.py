"""Numbers in and out of text, and the line at which a file goes wrong."""

import re
from typing import NamedTuple

import msgspec
import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.models.bayesnet.annotations import MAX_PIXELS

QUOTED_LENGTH = 40  # the most characters of a file that a message shows

_JSON_NUMBERS = msgspec.json.Decoder(list[float])
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BETWEEN_LENGTHS = str.maketrans("(),", "   ")


def parse_numbers(text: str) -> Floats:
    """Numbers between spaces or commas."""
    spaced = text.replace(",", " ")
    is_evenly_spaced = "\n" not in spaced and "  " not in spaced and "\t" not in spaced
    listing = spaced.strip().replace(" ", ",") if is_evenly_spaced else ",".join(spaced.split())
    try:  # JSON's numbers are parsed three times as fast, and to the same bits.
        numbers = _JSON_NUMBERS.decode(f"[{listing}]")
        return np.fromiter(numbers, np.float64, len(numbers))
    except (msgspec.DecodeError, UnicodeError):
        pass
    try:
        return np.array(spaced.split(), np.float64)
    except ValueError as error:
        _, _, word = str(error).partition(": ")  # NumPy's message ends with the word that it could not read.
        raise InputError(f"{word[:QUOTED_LENGTH]} is not a number") from None


def lengths(text: str, count: int) -> list[float] | None:
    """So many numbers of pixels, from a text such as "(20, 110)"; None if it has anything else."""
    try:
        numbers = list(map(float, text.translate(_BETWEEN_LENGTHS).split()))
    except ValueError:
        return None
    fit_a_canvas = all(abs(number) <= MAX_PIXELS / 4 for number in numbers)  # So do their sums and differences.
    return numbers if len(numbers) == count and fit_a_canvas else None


def whole_numbers(text: str, count: int) -> list[int] | None:
    """`lengths`, rounded."""
    numbers = lengths(text, count)
    return None if numbers is None else list(map(round, numbers))


def spell_length(length: float) -> str:
    """A number of pixels, with no point if it is whole."""
    return repr(length).removesuffix(".0")


def is_printable(text: str) -> bool:
    """Whether a text has no control characters but tabs and the ends of lines."""
    return not _UNPRINTABLE.search(text)


def printable(text: str) -> str:
    """A text with a space for each character that XML cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


def spell_numbers(values: Floats, separator: str = " ") -> str:
    """Finite numbers, each in the fewest digits that read back to the same bits."""
    return as_json(values.ravel())[1:-1].replace(",", separator)


def spell_rows(table: Floats, separator: str = " ") -> list[str]:
    """`spell_numbers` of each row along a table's last axis."""
    return as_json(table.reshape(-1, table.shape[-1]))[2:-2].replace(",", separator).split(f"]{separator}[")


def as_json(values: Floats) -> str:
    """Finite numbers in nested brackets, with no spaces. JSON's writer spells them far sooner than `repr`."""
    return msgspec.json.encode(values.tolist()).decode()


def error_at(text: str, position: int, message: object) -> InputError:
    """An error that opens with the line of a position in a file's text."""
    line = text.count("\n", 0, position) + 1
    return InputError(f"line {line}: {message}")


class AtLine(NamedTuple):
    """A context that puts the line of a position in front of any `InputError`. It may be entered again."""

    text: str
    position: int

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise error_at(self.text, self.position, error) from None


def unexpected(text: str, position: int, wanted: str) -> InputError:
    """The error for a file that has something else than `wanted` after this position."""
    rest = text[position:].lstrip()
    found = repr(rest[:QUOTED_LENGTH].partition("\n")[0]) if rest else "the end of the file"
    return error_at(text, len(text) - len(rest), f"expected {wanted}, but found {found}")
