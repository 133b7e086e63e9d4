"""The first step in reading text: what separates its cells, and where its comments end."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from sepset.formats.tables import cells
from sepset.formats.tables.consistency import most_consistent

SAMPLE_LINES = 200  # from which the dialect and the header are guessed
SEPARATORS = (",", ";", "\t", "|")
SPACES = " "  # as a separator, any run of spaces and tabs
ARROWS = ">"  # as a separator, any match of `ARROW`
ARROW = re.compile(r" ?(?:--?>|=>|→| > ) ?")

_SAMPLE_CHARACTERS = 20_000
_MOST_LINES_ABOVE_DECIMALS = 3  # for titles and a header
_EXCEL_DECLARATION = re.compile(r"sep=([,;|\t])[,;\t ]*(?=\n)")
# A "#" that opens the first cell of a row, as in "#id,name", opens no comment.
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:#(?!\w*[,;\t])[^\n]*)?\n)+")
_CELL_WITH_NUMBER = re.compile(r"(^|[,;\t|])[-.]?\d")
_COMMENT_MARK = re.compile(r"^#\s*+(?!of )")  # "# of kids" is a name.


def declared_separator(text: str) -> tuple[str | None, str]:
    """The separator that a first line such as Excel's "sep=;" declares, if any, and the text with that line emptied."""
    declaration = _EXCEL_DECLARATION.match(text)
    if declaration is None:
        return None, text
    return declaration[1], text[declaration.end() :]


def without_leading_comments(text: str) -> str:
    """`text` with the comments at its top emptied, so that lines keep their numbers. A header among them stays."""
    comments = _LEADING_COMMENTS.match(text)
    if comments is None:
        return text
    body = text[comments.end() :]
    lines = comments[0].split("\n")[:-1]
    last_comment = lines[-1].strip()
    first_row = body[:_SAMPLE_CHARACTERS].partition("\n")[0]
    header = _COMMENT_MARK.sub("", last_comment) if _comment_is_header(last_comment, first_row) else ""
    return "\n" * (len(lines) - 1) + header + "\n" + body


def _comment_is_header(comment: str, first_row: str) -> bool:
    """Whether a comment has the columns of a row of numbers under it. NumPy writes its header so."""
    same_columns = any(0 < comment.count(mark) == first_row.count(mark) for mark in SEPARATORS)
    return same_columns and _CELL_WITH_NUMBER.search(first_row) is not None


def guess_separator(text: str, *, spaces: bool) -> str:
    """One of `SEPARATORS`, `ARROWS` or `SPACES`. A single column gets a separator that it does not hold.

    With `spaces`, they separate cells if nothing else does; without, only if the lines show columns.
    """
    lines = _sample_lines(text)
    if _is_one_column_of_decimals(lines):
        return ";"  # It tells the parser of cells to expect decimal commas.
    candidates = [mark for mark in SEPARATORS if _in_half(lines, re.compile(re.escape(mark)).search)]
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        return most_consistent("\n".join(lines), candidates)
    if _in_half(lines, ARROW.search):
        return ARROWS
    if not _spaces_may_separate(lines, spaces=spaces) or _is_long_header_above_one_column(lines):
        return "\t"
    if _is_one_column_with_a_unit(lines):
        return ";"
    return SPACES


def guess_stream_separator(first_line: str, *, decimal: str | None, columns: int) -> str:
    """The separator of a stream that must hold so many `columns`. Only its first line can tell."""
    for mark in ("\t", ";", "|", ","):  # The likelier a mark is to stand within a cell, the later it comes.
        if mark in first_line and mark != decimal:
            return mark
    return " " if columns > 1 else "\t"


def _sample_lines(text: str) -> list[str]:
    """The first lines that are not empty."""
    lines = text.lstrip()[:_SAMPLE_CHARACTERS].split("\n")[:SAMPLE_LINES]
    if len(lines) > 2:
        lines.pop()  # It may have been cut short.
    return [line.strip(" ") for line in lines if line.strip()]


def _in_half(lines: Sequence[str], search: Callable[[str], re.Match[str] | None]) -> bool:
    """Whether `search` finds something in at least half of the lines."""
    matches = sum(search(line) is not None for line in lines)
    return matches > 0 and 2 * matches >= len(lines)


def _is_one_column_of_decimals(lines: Sequence[str]) -> bool:
    """Whether lines such as 1,5 are numbers. They could be pairs, but for a header or a line with no comma."""
    is_number = [cells.is_number_with_decimal_comma(line) or line in ("NA", "NaN", "?") for line in lines]
    if not any(is_number):
        return False
    start = is_number.index(True)
    body = lines[start:]
    if start > _MOST_LINES_ABOVE_DECIMALS or not all(is_number[start:]) or not any("," in line for line in body):
        return False
    if start > 0:
        header = lines[start - 1]
        return "," not in header
    # The second of a pair would not open with a 0, as in 1,05.
    return any("," not in line or re.search(r",0\d", line) for line in body)


def _spaces_may_separate(lines: Sequence[str], *, spaces: bool) -> bool:
    word_counts = {len(line.split()) for line in lines}
    if max(word_counts, default=1) == 1:
        return False
    return spaces or len(word_counts) == 1 or _has_columns_of_numbers(lines, at_least=2)


def _has_columns_of_numbers(lines: Sequence[str], *, at_least: int) -> bool:
    """Whether half of the lines have one count of words, of `at_least` so many, and the last line has a number."""
    width, count = Counter(len(line.split()) for line in lines).most_common(1)[0]
    return width >= at_least and 2 * count >= len(lines) and any(map(cells.is_plain_number, lines[-1].split()))


def _is_long_header_above_one_column(lines: Sequence[str]) -> bool:
    """Whether a header of several words, such as "wind speed", stands above single numbers."""
    word_counts_below = {len(line.split()) for line in lines[1:]}
    return word_counts_below == {1} and _has_columns_of_numbers(lines, at_least=1)


def _is_one_column_with_a_unit(lines: Sequence[str]) -> bool:
    """Whether each line under the first is a number and the same unit, as in "12 kg"."""
    if len(lines) <= 2:
        return False
    units = {line.partition(" ")[2] for line in lines[1:]}
    return len(units) == 1 and cells.is_number_with_unit(lines[1])
