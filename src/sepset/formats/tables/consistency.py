"""Choosing among several separators that all occur, as semicolons and decimal commas do.

The right one cuts the text into rows of one width, and into cells that each look like something. So each is scored by

    pattern score = the mean, over the widths L that occur, of (rows of width L) * (L - 1) / L
    type score    = the share of the cells that are of a known type

and the greatest product wins. This is the data consistency measure of G. J. J. van den Burg, A. Nazábal and
C. Sutton, "Wrangling messy CSV files by detecting row and type patterns", Data Mining and Knowledge Discovery 33
(2019), 1799-1820.
"""

import re
from collections import Counter
from collections.abc import Sequence

import regex

from sepset.formats.tables import cells

_QUOTES = ('"', "'")
# Neither score is ever 0, so that the other can still decide.
_LEAST_SEPARATORS = 1e-3  # counted for a row of one cell
_LEAST_TYPE_SCORE = 1e-10

_WORD_CHARACTERS = r"\p{L}\p{N} _.()?!¿¡。\uff08\uff09\uff1f\uff01\-"
_DAY = r"\d{1,4}[-/. ]\d{1,2}[-/. ]\d{1,4}"
_CLOCK = r"\d?\d:\d\d(:\d\d)?"
_KNOWN_TEXT = regex.compile(
    "|".join(
        [
            rf"[{_WORD_CHARACTERS}]*",
            r"(?i:n/a)",
            rf"{_DAY}|({_DAY}[ T])?{_CLOCK}(Z|[-+]\d\d:?\d\d)?",
            r"[\w.+-]+@[\w-]+\.[\w.-]+",  # an e-mail address
            r"((https?|ftp)://)?([\w-]+\.)+[a-z]{2,}(/[\w/()~?=&%#.:-]*)?",  # a web address
            r"[~.]?(/[\w.-]+)+/?",  # a path
        ]
    )
)
_CURRENCY_OR_PERCENT = regex.compile(r"^\p{Sc}\s?|\s?%$")


def most_consistent(sample: str, separators: Sequence[str]) -> str:
    """The separator under which `sample` is most like a table. A tie goes to the last of `separators`."""
    quotes = [None, *(quote for quote in _QUOTES if quote in sample)]
    scores = {separator: max(_consistency(sample, separator, quote) for quote in quotes) for separator in separators}
    best = max(scores.values())
    winners = [separator for separator in separators if scores[separator] == best]
    return winners[0] if len(winners) == 1 else separators[-1]


def _consistency(sample: str, separator: str, quote: str | None) -> float:
    rows = _split(sample, separator, quote)
    rows_of_width = Counter(map(len, rows))
    pattern_score = sum(count * max(width - 1, _LEAST_SEPARATORS) / width for width, count in rows_of_width.items())
    pattern_score /= len(rows_of_width)
    is_known = [_is_of_known_type(cell, quote) for row in rows for cell in row]
    type_score = max(sum(is_known) / len(is_known), _LEAST_TYPE_SCORE)
    return pattern_score * type_score


def _split(sample: str, separator: str, quote: str | None) -> list[list[str]]:
    """The rows of `sample`, with the quotes left on their cells. A separator or a line end within quotes is text."""
    mark = re.escape(separator)
    if quote is None:
        cell_pattern = rf"[^{mark}\n]*+"
    else:
        cell_pattern = rf"(?:[^{mark}\n{quote}]++|{quote}[^{quote}]*+{quote}|{quote})*+"
    rows = []
    row = []
    for cell, end in re.findall(rf"({cell_pattern})([{mark}\n])", sample + "\n"):
        row.append(cell)
        if end == "\n":
            rows.append(row)
            row = []
    return rows


def _is_of_known_type(cell: str, quote: str | None) -> bool:
    """Whether a cell is wholly in quotes, or is empty, a number, a time, an address or plain words."""
    if len(cell) > 1 and cell[0] == cell[-1] == quote:
        return True
    cell = cell.strip()
    if _KNOWN_TEXT.fullmatch(cell):
        return True
    return cells.is_well_formed_number(_CURRENCY_OR_PERCENT.sub("", cell))
