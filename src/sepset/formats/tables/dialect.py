"""The first step in reading text: where its comments end, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from sepset.core import cells
from sepset.core.errors import InputError

SAMPLE_LINES = 300  # from which the dialect and the header are guessed
SEPARATORS = ("\t", ";", "|", ",")  # The likelier a mark is to stand within a cell, the later it comes.
SPACES = " "  # as a separator, any run of spaces and tabs
ARROWS = ">"  # as a separator, any match of `ARROW`
ARROW = re.compile(r" ?(?:--?>|=>|→| > ) ?")
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": SPACES, "arrow": ARROWS}

_SAMPLE_CHARACTERS = 100_000
_MOST_LINES_ABOVE_DECIMALS = 3  # for titles and a header
_REGULAR = 0.9  # of the lines of a table
_FEWEST_TELLING_LINES = 20
_EXCEL_DECLARATION = re.compile(r"sep=([,;|\t])[,;\t ]*(?=\n)")
# A mark that opens the first cell of a row, as in "#id,name" or "% up,day", opens no comment.
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:(?:#(?!\w*[,;\t])|%(?! ?\w*[,;\t])|//)[^\n]*)?\n)+")
_COMMENT_MARK = re.compile(r"^\s*(#+|%+|//)\s*+(?!of )")  # "# of kids" is a name.
_FILLED_LINE = re.compile(r"[^\n]*\S[^\n]*")
_QUOTED_OR_WORD = re.compile(r'"[^"]*"|[^ \t]+')


def named_separator(given: str) -> str:
    """The separator that a user gave, as its character or by its name."""
    separator = SEPARATOR_NAMES.get(given, given).replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\n\r':
        raise InputError(f"the separator is {given!r}; give one character, or one of {', '.join(SEPARATOR_NAMES)}")
    return separator


def declared_separator(text: str) -> tuple[str | None, str]:
    """The separator that a first line such as Excel's "sep=;" declares, if any, and the text with that line emptied."""
    declaration = _EXCEL_DECLARATION.match(text)
    if declaration is None:
        return None, text
    return declaration[1], text[declaration.end() :]


def leading_comments(text: str) -> tuple[list[str], str]:
    """The comments and empty lines at the top of `text`, and the rest. Cells such as #1 that recur below are data."""
    comments = _LEADING_COMMENTS.match(text)
    if comments is None:
        return [], text
    rest = text[comments.end() :]
    first_word = comments[0].split()[:1]
    could_be_a_cell = bool(first_word) and first_word[0].strip("#%/") != ""
    if could_be_a_cell and (not rest.strip() or first_word[0] in rest[:_SAMPLE_CHARACTERS].split()):
        return [], text
    return comments[0].split("\n")[:-1], rest


def header_among(comments: Sequence[str], rest: str, separator: str) -> tuple[int, str] | None:
    """The index and the text of the comment that names the columns, as NumPy's does; None if the rest has a header.

    Of several last comments that have the columns of the rest, it is the first. The others give their units.
    """
    rows = [split(line, separator) for line in sample_lines(rest)]
    if not rows or len(rows[0]) < 2 or separator == ARROWS:
        return None
    recurs = all(any(row[index : index + 1] == [cell] for row in rows[1:]) for index, cell in enumerate(rows[0]))
    if not any(map(cells.is_value, rows[0])) and not (recurs and separator != SPACES):
        return None
    header = None
    for index in reversed(range(len(comments))):
        text = _COMMENT_MARK.sub("", comments[index])
        names = split(text, separator)
        if len(names) == len(rows[0]) and not any(map(cells.is_value, names)):
            header = (index, text)
        elif header is not None or any(map(str.isalnum, text)):
            break
    return header


def guess_separator(text: str, *, spaces: bool, promised: str | None = None) -> str:
    """One of `SEPARATORS`, `ARROWS` or `SPACES`. A single column gets a separator that it does not hold.

    The one that the file's extension has `promised` is taken if it is there. Otherwise it is the one that cuts the most
    lines, the header among them, to one width. Without `spaces`, those separate cells only if the lines show columns.
    """
    lines = sample_lines(text)
    body = lines[len(lines) // 2 :]
    if _is_one_column_of_decimals(lines):
        return ";"  # It tells the parser of cells to expect decimal commas.
    marks = [mark for mark in SEPARATORS if _in_half(body, re.compile(re.escape(mark)))]
    if promised in marks:
        return promised
    if promised is not None and lines:  # A header with none of the marks stands above one column.
        marks = [mark for mark in marks if mark in lines[0]]
    if marks:
        best = max(marks, key=lambda mark: _agreeing_lines(lines, mark))
        return SPACES if spaces and _spaces_cut_better(lines, best) else best
    if _in_half(lines, ARROW) and not _are_comparisons(lines):
        return ARROWS
    return SPACES if _spaces_separate(lines, spaces=spaces) else "\t"


def guess_stream_separator(first_line: str, *, decimal: str | None, columns: int) -> str:
    """The separator of a stream that must hold so many `columns`. Only its first line can tell."""
    for mark in SEPARATORS:
        if mark in first_line and mark != decimal:
            return mark
    return SPACES if columns > 1 else "\t"


def split(line: str, separator: str) -> list[str]:
    """The cells of a single line, with no spaces around them."""
    if separator == SPACES:
        return [word.strip('"') for word in _QUOTED_OR_WORD.findall(line)]
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def sample_lines(text: str) -> list[str]:
    """The first lines that are not empty; of long ones, only a few."""
    lines: list[str] = []
    for line in islice(_FILLED_LINE.finditer(text), SAMPLE_LINES):
        if line.start() > _SAMPLE_CHARACTERS and len(lines) > 2:
            break
        lines.append(line[0].strip(" "))
    return lines


def _in_half(lines: Sequence[str], pattern: re.Pattern[str]) -> bool:
    matches = sum(pattern.search(line) is not None for line in lines)
    return matches > 0 and 2 * matches >= len(lines)


def _agreeing_lines(lines: Sequence[str], separator: str) -> int:
    """How many lines have the number of cells that is commonest in the lower half, if that is over one."""
    widths = [len(split(line, separator)) for line in lines]
    width, _ = Counter(widths[len(widths) // 2 :]).most_common(1)[0]
    return widths.count(width) if width > 1 else 0


def _spaces_cut_better(lines: Sequence[str], mark: str) -> bool:
    """Whether a mark only stands among spaces, as a tab may, or within cells, as a decimal comma does."""
    by_spaces = _agreeing_lines(lines, SPACES)
    by_mark = _agreeing_lines(lines, mark)
    if mark == "\t" or (mark == "," and ", " not in lines[-1] and _is_numbers(lines[-1])):
        return by_spaces > by_mark
    return by_mark < _REGULAR * len(lines) < by_spaces and len(lines) > _FEWEST_TELLING_LINES


def _is_numbers(line: str) -> bool:
    return all(map(cells.is_value, line.split()))


def _is_one_column_of_decimals(lines: Sequence[str]) -> bool:
    """Whether lines such as 1,5 are numbers. They could be pairs, but for a header or a line with no comma."""
    is_number = [cells.as_amount(line, ",") is not None or line in cells.BLANK_MARKS for line in lines]
    if not any(is_number):
        return False
    start = is_number.index(True)
    body = lines[start:]
    if start > _MOST_LINES_ABOVE_DECIMALS or not all(is_number[start:]) or not any("," in line for line in body):
        return False
    if start > 0:
        return "," not in lines[start - 1]
    # The second of a pair would not open with a 0, as in 1,05.
    return any("," not in line or re.search(r",0\d", line) for line in body)


def _are_comparisons(lines: Sequence[str]) -> bool:
    """Whether each arrow stands between a word and a number, as in "BMI > 25", and so joins no steps."""
    sides = [ARROW.split(line) for line in lines if ARROW.search(line)]
    return all(len(pair) == 2 and not pair[0][:1].isdigit() and pair[1][:1].isdigit() for pair in sides)


def _spaces_separate(lines: Sequence[str], *, spaces: bool) -> bool:
    """Whether spaces stand between cells, and not within the cells of a single column."""
    rows = [split(line, SPACES) for line in lines]
    body = rows[len(rows) // 2 :]
    if max(map(len, rows), default=1) == 1:
        return False
    if all(cells.as_lone_amount(line) and not _is_numbers(line) for line in lines[len(lines) // 2 :]):
        return False  # Each line is an amount with its unit.
    if all(len(row) == 1 and cells.is_value(row[0]) for row in rows[1:]) and len(rows) > 1:
        return False  # A header of several words, such as "wind speed", stands above single numbers.
    first, *below = rows
    is_name_of_one_column = len(first) == 1 and len(below) > 2 and not any(first[0] in row for row in below)
    if is_name_of_one_column and not cells.is_value(first[0]):
        is_stamp = len(body[-1]) == 2 and ":" in body[-1][1]
        lines_recur = 2 * len(set(lines)) <= len(lines) + 1
        if is_stamp or (lines_recur and max(map(len, below)) <= 3 and not _is_numbers(lines[-1])):
            return False
    if spaces:
        return True
    width, count = Counter(map(len, body)).most_common(1)[0]
    has_columns_of_numbers = width > 1 and 2 * count >= len(body) and sum(map(cells.is_value, body[-1])) > 1
    return has_columns_of_numbers or len(set(map(len, rows))) == 1
