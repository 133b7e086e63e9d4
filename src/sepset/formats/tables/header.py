"""Finding a table's header, or that it has none, in its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from sepset.core.names import unused
from sepset.formats.tables.cells import BLANK_MARKS

_NUMBER = re.compile(r"[-+\u2212]?[$€£¥]?\s?((\d[\d.,' \xa0]*|[.,]\d+)([eE][-+]?\d+)?|inf|infinity)\s?[%€]?", re.I)
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?")
_MOST_TITLE_ROWS = 30
_YEAR = re.compile(r"(19|20)\d\d")
TOTALS = ("total", "totals", "grand total", "row sum", "sum", "summe", "somme", "totaux", "gesamt", "合计", "总计")
_MEANS = ("mean", "average", "moyenne", "mittelwert", "media", "平均", "平均值")
SUBTOTAL = r"(?i)^(sub-?total|sous-total|zwischensumme|小计)"
FOOTNOTE = r"(?i:sources?|notes?|quelle|fuente|数据来源|来源|备注|注) ?[:\uff1a]|[#*] "


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def find_header(rows: Sequence[Sequence[str]], tabular: bool, expected: Collection[str], spaced: bool) -> int | None:
    """The index of the header among the non-empty `rows`; those above it are titles.

    A row of words above numbers is a header, and so is one with an `expected` name. Above text, so is a row
    whose cells never recur in their columns, if the file is `tabular` by its name or has several columns.
    """
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    fullest = max(map(_filled, rows[len(rows) // 2 :]))
    wanted = {name.casefold() for name in expected}
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if _is_title(row, rows[index + 1 :], width, fullest, spaced):
            continue
        if wanted & {cell.casefold() for cell in row if not _is_value(cell)}:
            return index
        return index if _heads(row, rows[index + 1 :], tabular, width) else None
    return None


def _is_title(row: Sequence[str], below: Sequence[Sequence[str]], width: int, fullest: int, spaced: bool) -> bool:
    if len(below) < 2 or all(_is_value(cell) or not cell for cell in row):
        return False
    if len(below[0]) == len(row) and all(cell[:1] in "([" for cell in below[0]):
        return False  # The header, above its units.
    if fullest > 1 and _filled(row) == 1 and row[0] and (fullest > 2 or len(row) == 1 or not _is_value(below[0][-1])):
        return True
    if not any(map(_is_value, below[0])) and any(map(_is_value, below[-1])):
        # More words follow before the numbers begin. A row of units under the header is not the header.
        first_numbers = next(index for index, each in enumerate(below) if any(map(_is_value, each)))
        marks = all(cell in BLANK_MARKS or not cell for cell in below[0])
        return first_numbers <= 3 and not marks and (_filled(row) < fullest or fullest == 1 or len(row) != width)
    return len(row) != width and (spaced or len(row) < width - 1) and len(below[0]) == width


def _heads(row: Sequence[str], below: Sequence[Sequence[str]], tabular: bool, width: int) -> bool:
    if not below:
        return tabular and not any(map(_is_value, row)) and len(set(row)) == len(row)
    if len(row) == width - 1 and all(len(each) == width for each in below):
        row = ["", *row]  # R leaves out the header of its row names.
    if len(row) > 1 and tabular and len(set(row)) == len(row) and not any(map(_is_value, row)):
        # Where files were joined, the header comes again, and its cells come nowhere else.
        rest = [each for each in below if each != row]
        below = rest if rest and not set(row) & {cell for each in rest for cell in each} else below
    columns = [
        [each[d] for each in below if d < len(each) and each[d] not in ("", *BLANK_MARKS)] for d in range(len(row))
    ]
    numeric = [bool(column) and sum(map(_is_value, column)) * 2 > len(column) for column in columns]
    words = [bool(cell) and not _is_value(cell) and cell not in BLANK_MARKS for cell in row]
    if any(word and number for word, number in zip(words, numeric, strict=True)):
        return True
    named = [cell for cell in row if cell]
    if len(row) > 1 and named == [str(n) for n in range(len(named))] and (not row[0] or "." in below[0][-1]):
        return True  # pandas numbers unnamed columns.
    if not tabular and (len(row) == 1 or any(len(each) != len(row) for each in below)):
        return False
    pairs = list(zip(row, columns, strict=True))
    years = [bool(_YEAR.fullmatch(cell)) and not any(map(_YEAR.fullmatch, column)) for cell, column in pairs]
    if not all(word or year or not cell for word, year, cell in zip(words, years, row, strict=True)):
        return False
    # A column may be named as one of its values, as "smoker" is. The others that have few values then tell.
    new = [cell not in column for cell, column in pairs if len(set(column)) * 2 <= len(column)]
    return not any(cell in column for cell, column in pairs) or 2 * sum(new) >= len(new) > 0


def _mostly_values(rows: Sequence[Sequence[str]]) -> list[bool]:
    return [sum(map(_is_value, column)) * 2 > len(rows) for column in zip(*rows, strict=True)]


def is_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row under the header has no value, and units above numbers: several, or one in brackets."""
    above_numbers = [cell for cell, numeric in zip(row, _mostly_values(below), strict=True) if numeric]
    units = [cell for cell in above_numbers if cell and cell not in BLANK_MARKS]
    return not any(map(_is_value, row)) and (len(units) > 1 or any(cell[0] in "([" or cell == "-" for cell in units))


def is_totals(row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether the last row opens with a word such as Total, unlike any above it, and goes on with numbers."""
    first, *rest = filter(None, row)
    alone = not any(first in each for each in above)
    return first.casefold().rstrip(": ") in (*TOTALS, *_MEANS) and alone and bool(rest) and all(map(_is_value, rest))


def column_names(header: Sequence[str], width: int) -> list[str]:
    """Distinct names for `width` columns. One with no header is named by its number, from 1."""
    names: dict[str, None] = {}
    for number, cell in enumerate([""] * (width - len(header)) + list(header[:width]), 1):
        names[unused(cell or str(number), names)] = None
    return list(names)
