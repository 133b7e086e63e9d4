"""A chain's transitions as a matrix, or as a list for each of many states; and as a diagram, if that is legible."""

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.views.explorer.layout import GraphLayout, lay_out, lay_out_downwards

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COLUMNS = 12  # of a matrix that fits a window
_MOST_ARROWS = 40  # With more, one cannot tell which arrow a number belongs to.
_NEARLY_ONE = 0.999
_ROUNDING = 1e-12
_DARK = 0.65  # the share of the heaviest weight from which a cell's text is white

# In pixels, as in chain.css. A name is set in letters of one width, so that its lines can be counted here.
_LETTER_WIDTH = 8
_LINE_HEIGHT = 17
_PADDING = 18
_BAR_AND_BORDERS = 34
_LEAST_LETTERS = 8  # on a line
_MOST_LETTERS = 20
_WIDEST_FIRST = 1240  # A wider diagram has to be scrolled, and so comes after the matrix.


class Weight(NamedTuple):
    """A cell of the matrix. Its text is blank where there is no transition."""

    target: str  # its column's heading
    text: str
    shade: str
    is_dark: bool


class Place(NamedTuple):
    """A state's box in the diagram, in pixels."""

    left: int
    top: int
    narrow_left: int
    narrow_top: int
    width: int
    height: int


class Diagram(NamedTuple):
    """The boxes, and the arrows between them."""

    layout: GraphLayout
    narrow_layout: GraphLayout  # for a phone
    places: list[Place]
    comes_first: bool


def matrix_of(headings: Sequence[str], weights: "csr_array", heaviest: float) -> list[list[Weight]]:
    """A row for each state that is left. Past `MOST_COLUMNS`, it has just the transitions there are, heaviest first."""

    def cell(target: str, weight: float) -> Weight:
        if not weight:
            return Weight(target, "", "0", is_dark=False)
        shade = weight / heaviest
        return Weight(target, _text(weight), f"{shade:.2f}", shade > _DARK)

    rows = []
    for row in weights.toarray():
        targets = np.arange(len(row))
        if len(row) > MOST_COLUMNS:
            targets = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
        rows.append([cell(headings[target], float(row[target])) for target in targets.tolist()])
    return rows


def diagram_of(names: Sequence[str], weights: "csr_array", heaviest: float) -> Diagram | None:
    """The diagram, with every transition; None if there are too many to follow."""
    if weights.nnz > _MOST_ARROWS:
        return None
    entries = weights.tocoo()
    edges = []
    for source, target, weight in zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True):
        if weight:
            settings = {"label": f" {_text(weight)} ", "penwidth": 0.7 + 2 * weight / heaviest}
            edges.append((source, target, settings))
    sizes = list(map(_box_size, names))
    layout = lay_out(sizes, edges, directed=True)
    narrow = lay_out_downwards(sizes, edges)
    boxes = zip(layout.corners, narrow.corners, sizes, strict=True)
    places = [Place(*corner, *narrow_corner, *size) for corner, narrow_corner, size in boxes]
    return Diagram(layout, narrow, places, layout.width <= _WIDEST_FIRST)


def _text(weight: float) -> str:
    """A weight to three digits, or to as many as tell it from 1."""
    text = f"{weight:.3g}"
    if text != "1" or not _NEARLY_ONE < weight < 1 - _ROUNDING:
        return text
    decimals = math.ceil(-math.log10(1 - weight))
    return f"{weight:.{decimals}f}"


def _box_size(name: str) -> tuple[int, int]:
    """A box that holds the whole name. A Chinese letter takes the room of two."""
    letters = sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in name)
    on_a_line = min(max(letters, _LEAST_LETTERS), _MOST_LETTERS)
    lines = 1 if letters <= _MOST_LETTERS else math.ceil(letters / (_MOST_LETTERS - 1))  # A wide letter may not fit.
    return on_a_line * _LETTER_WIDTH + _PADDING, lines * _LINE_HEIGHT + _BAR_AND_BORDERS
