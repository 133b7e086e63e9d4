"""The second step in reading a list of links: whether its first row is a title, a header or a link."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import TypeAlias

from sepset.core import cells as parser
from sepset.formats.graphs import headings

Row: TypeAlias = Sequence[str]

_MOST_TITLE_ROWS = 10
_FRACTION = re.compile(r"\d+/\d+")
_DIGITS = re.compile(r"\d+")
_BLANKS = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "?", "-")


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a fraction or a date."""
    return parser.is_value(cell) or _FRACTION.fullmatch(cell) is not None


def count_titles(rows: Sequence[Row]) -> int:
    """How many rows at the top are no part of the table. A row that may be a link is never one."""
    [(width, _)] = Counter(len(row) for row in rows[len(rows) // 2 :]).most_common(1)
    for index, row in enumerate(rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]):
        if not _is_title(row, rows[index + 1 :], width):
            return index
    return min(_MOST_TITLE_ROWS, len(rows) - 1)


def _is_title(row: Row, below: Sequence[Row], width: int) -> bool:
    filled = [cell for cell in row if cell]
    cells_below = set(chain.from_iterable(below))
    if headings.names_ends(row) and width - 1 <= len(row) <= width:
        return False
    for later, other in enumerate(below[:_MOST_TITLE_ROWS], start=1):
        if len(other) == width and _is_plainly_a_header(other, below[later:]):
            return len(row) != width or cells_below.isdisjoint(filled[:2])
    if not cells_below.isdisjoint(filled[:2]) or all(map(is_value, filled[:2])):
        return False
    if len(filled) == 1:
        return True
    # Several words may be nodes, unless the nodes are numbers. R's header lacks the cell above its row names.
    return len(row) not in (width - 1, width) and all(is_value(cell) for cell in below[-1][:2])


def _is_plainly_a_header(row: Row, below: Sequence[Row]) -> bool:
    return bool(below) and headings.names_ends(row) and not recurring(row, below)


def recurring(first: Row, below: Sequence[Row]) -> set[str]:
    """The cells of the first row that are found again, in a row that is not the same as a whole."""
    others = chain.from_iterable(row for row in below if row != first)
    return set(filter(None, first)).intersection(others)


def is_header(first: Row, below: Sequence[Row], recurs: Collection[str], *, spaced: bool) -> bool | None:
    """Whether the first row names the columns; None if it may as well be a link.

    `recurs` has those of its cells that are found again. `spaced` says that spaces or arrows separate the cells.
    """
    links = [row for row in below if row != first]
    if not links:
        return headings.names_ends(first)
    if len(first) > 2 and not first[0] and all(first[1:]):
        return True  # The blank stands above the rows' numbers.
    if len(first) == len(links[0]) - 1 and not recurs and not any(map(is_value, first)):
        return True
    above_values = [place for place, cell in enumerate(first) if _is_word(cell) and _holds_values(links, place)]
    if any(map(is_value, first[:2])):
        return _is_numbered_by_pandas(first, links)
    pairs = headings.named_pairs(first)
    measures = [first[place] for place in above_values if place >= 2 and first[place] not in recurs]
    if measures:
        # Between two known nodes, a word may as well be a mistyped weight.
        is_named = bool(pairs) or any(headings.says_weight(name) or headings.says_amount(name) for name in measures)
        return None if first[0] in recurs and first[1] in recurs and not is_named else True
    if pairs:
        recurring_names = sum(name in recurs for name in pairs[0])
        return None if recurring_names == 1 else recurring_names == 0
    if recurs:
        return False
    if above_values:
        return True
    return _is_header_above_words(first, below, spaced=spaced)


def _is_word(cell: str) -> bool:
    return cell not in _BLANKS and not is_value(cell)


def _holds_values(rows: Sequence[Row], place: int) -> bool:
    """Whether nine in ten of a column's filled cells are numbers or dates."""
    filled = [row[place] for row in rows if place < len(row) and row[place] not in _BLANKS]
    return bool(filled) and sum(map(is_value, filled)) >= 0.9 * len(filled)


def _is_numbered_by_pandas(first: Row, links: Sequence[Row]) -> bool:
    """pandas heads unnamed columns 0, 1, ... That shows only where no node is a number."""
    counts_from_zero = list(first) == [str(place) for place in range(len(first))]
    return counts_from_zero and not any(is_value(cell) for row in links for cell in row[:2])


def _is_header_above_words(first: Row, below: Sequence[Row], *, spaced: bool) -> bool | None:
    """For words above words, none of which is found again."""
    if first in below or len(set(first)) < len(first) or any(map(is_value, first)):
        return False
    nodes = Counter(cell for row in below for cell in row[:2])
    patterns = {_DIGITS.sub("0", node) for node in nodes}
    if all(_DIGITS.sub("0", cell) in patterns for cell in first[:2]):
        return False  # They are built like the nodes, as v1 is like v7.
    if len(first) > 1 and headings.are_first_and_second(first[0], first[1]):
        return True
    if first[0].startswith(("#", "%")) and not any(node.startswith(first[0][0]) for node in nodes):
        return None  # It may be a comment.
    # A list with spaces seldom has a header. But where most nodes have several links, a lone pair is odd.
    most_nodes_recur = 2 * sum(count > 1 for count in nodes.values()) > len(nodes)
    return False if spaced and not most_nodes_recur else None


def heads_a_matrix(rows: Sequence[Row]) -> bool:
    """Whether the names along the top come again down the side, with numbers between."""
    top, *body = rows
    side = [row[0] for row in body]
    if len(body) < 2 or len(set(side)) < len(side) or len(body[0]) < 3:
        return False
    names = top[len(top) - len(body[0]) + 1 :]
    if len(set(names) & set(side)) < max(2, len(side) - 1) or is_value(top[0]):  # One row may hold totals.
        return False
    return all(is_value(cell) or cell in _BLANKS for row in body for cell in row[1:])
