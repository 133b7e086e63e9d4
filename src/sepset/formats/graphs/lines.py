"""The first step in reading a list of links: which lines are comments, and what separates the cells.

A graph gives evidence that other tables do not. Under the right separator, the same nodes turn up in two columns.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from sepset.formats.graphs.headings import names_ends
from sepset.formats.tables.delimited import Delimited

_SPACES = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = ("\t", ";", "|", ",", _SPACES)  # The likelier a mark is to stand within a name, the later it comes.
_SEPARATOR_OF_EXTENSION = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_SAMPLE_LINES = 200
_HEADER_LINES = 10
_LONGEST_SAMPLED_LINE = 100_000  # characters

_LINE = re.compile(r"(?m)^[ \t]*+\S[^\n]*")
_MARKED_LINE = re.compile(r"(?m)^[ \t]*+[#%][^\n]*")
_MARKS = "#% \t"
_OPENS_AS_COMMENT = re.compile(r"[ \t]*[#%]([ #%]|$)")  # A hashtag or an escape such as %C3 has none of these next.
_CLOSING_COMMENT = re.compile(r"(?<=\S)[ \t]++# [^\n]*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_ARROW = re.compile(r"(?<![<-])--?>|(?<!<)=>|→| > ")
_WEIGHTED_ARROW = re.compile(rf"\s*\S+\s*(?:{_ARROW.pattern})\s*\S+\s+[\d.]+\s*")
_BRACKETED_LINE = re.compile(
    r"(?m)^[ \t]*+[(\[]++([^\n()\[\]]*,[^\n()\[\]]*)[)\]]++,?[ \t]*$"
)  # as a program prints a pair
_MARKDOWN_RULE = re.compile(r"(?m)^[ |:]*+--[-:]*+ *+\|[- |:]*+$")
_EXCEL_DECLARATION = re.compile(r"sep=.")
_LINE_WITHOUT_TAB = re.compile(r"(?m)^[^\t\n ]++ [^\t\n]*+$")
# NetworkX's write_edgelist ends each line with a dict of the edge's attributes.
_ATTRIBUTES = re.compile(r"(?m)(?<=[ \t,])\{(?:'[^\n]*)?\}$")
_WEIGHT_ATTRIBUTE = re.compile(r"'weight': (?:np\.\w+\()?([^,)}]+)")


class _Evidence(NamedTuple):
    """How well a separator cuts the first lines. The fields are in the order of their force."""

    is_declared: bool  # whether every line fits, and the extension or the header speaks for it
    shares_nodes: bool  # whether the first two columns have a value in common
    fitting_lines: int  # that have the commonest width


def cut(text: str, extension: str) -> Delimited:
    """The text with its separator, and with its comments emptied so that the other lines keep their numbers."""
    text = _without_decoration(text)
    sample = _sample(text)
    separator = _best_separator(sample, extension)
    if _are_parted_by_arrows(sample, separator):
        text = _without_comments(text, [_ARROW.sub("\t", line) for line in sample], "\t")
        if all(map(_WEIGHTED_ARROW.fullmatch, sample)):
            return Delimited(_single_spaced(_ARROW.sub(" ", text)), _SPACES, spaced=True)
        return Delimited(_ARROW.sub("\t", text), "\t", spaced=True)
    if separator is None or _EXCEL_DECLARATION.match(text):
        return Delimited.sniff(_without_comments(text, sample, separator or _SPACES), spaces=True)

    text = _without_comments(text, sample, separator)
    if separator == "|":
        text = _MARKDOWN_RULE.sub("", text)
    if separator == _SPACES:
        return Delimited(_single_spaced(text), _SPACES, spaced=True)
    if separator == "\t" and " " in text and not any(" " in line for line in sample):
        text = _LINE_WITHOUT_TAB.sub(lambda line: "\t".join(line[0].split()), text)
    return Delimited(text, separator)


def _without_decoration(text: str) -> str:
    """The text without what programs print around a link: brackets, and attributes other than its weight."""
    sample = _sample(text)
    if any(map(_ATTRIBUTES.search, sample)):
        return _ATTRIBUTES.sub(_weight_among_attributes, text)
    if sample and all(map(_BRACKETED_LINE.fullmatch, sample)):
        return _BRACKETED_LINE.sub(r"\1", text)
    if sample and all("<->" in line for line in sample):
        return text.replace("<->", " -- ")
    return text


def _weight_among_attributes(attributes: re.Match[str]) -> str:
    weight = _WEIGHT_ATTRIBUTE.search(attributes[0])
    return "1" if weight is None else weight[1]


def _sample(text: str) -> list[str]:
    """The first lines that have no mark of a comment. If there are none, those that may open with a hashtag."""
    lines = (match[0][:_LONGEST_SAMPLED_LINE] for match in _LINE.finditer(text))
    opening = list(islice((line for line in lines if not _OPENS_AS_COMMENT.match(line)), _SAMPLE_LINES))
    return [line for line in opening if not _MARKED_LINE.match(line)] or opening


def _cells(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        line = _CLOSING_COMMENT.sub("", line).replace("\t", " ").strip()
    row = next(csv.reader([line[:_LONGEST_SAMPLED_LINE]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _commonest_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells among the rows with several, and how many rows have it."""
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    return widths.most_common(1)[0] if widths else (0, 0)


def _best_separator(sample: Sequence[str], extension: str) -> str | None:
    """None if no separator gives half of the lines one width. A tie goes to the first of `_SEPARATORS`."""
    evidence = {}
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in sample]
        width, fitting_lines = _commonest_width(rows)
        if not width or 2 * fitting_lines < len(rows):
            continue
        links = [row for row in rows if len(row) == width]
        if all(row[0].endswith((",", ";")) for row in links):
            continue  # It only pads the true separator.
        is_named = separator == _SEPARATOR_OF_EXTENSION.get(extension) or any(map(names_ends, links[:_HEADER_LINES]))
        evidence[separator] = _Evidence(is_named and fitting_lines == len(rows), _share_nodes(links), fitting_lines)
    return max(evidence, key=evidence.__getitem__, default=None)


def _are_parted_by_arrows(sample: Sequence[str], separator: str | None) -> bool:
    """Whether most lines have an arrow, which is no part of a name between other separators."""
    if 2 * sum(_ARROW.search(line) is not None for line in sample) <= len(sample):
        return False
    if separator in (None, _SPACES):
        return True
    return _share_nodes([[cell.strip() for cell in _ARROW.split(line)] for line in sample])


def _share_nodes(rows: Sequence[Sequence[str]]) -> bool:
    links = [row for row in rows if len(row) > 1]
    return not {row[0] for row in links}.isdisjoint(row[1] for row in links)


def _single_spaced(text: str) -> str:
    """The text with one space between cells. With quotes, the runs are left for the reader of rows to pass over."""
    if " # " in text or "\t# " in text:
        text = _CLOSING_COMMENT.sub("", text)
    spaced = pl.Series([text.replace("\t", " ")]).str.replace_all(r"(?m)^ +| +$", "")
    if '"' not in text:
        spaced = spaced.str.replace_all("  +", " ")
    return str(spaced.item())


def _without_comments(text: str, sample: Sequence[str], separator: str) -> str:
    """A line that opens with # or % is a comment, unless it may be a link or is the header."""
    if "#" not in text and "%" not in text:
        return text
    rows = [_cells(line, separator) for line in sample]
    width, _ = _commonest_width(rows)
    known_cells = set(chain.from_iterable(rows))
    nodes_are_numbers = all(_NUMBER.fullmatch(cell) for row in rows[1:] or rows for cell in row[:2])
    has_header = any(map(names_ends, rows[:_HEADER_LINES]))
    first_row_at = text.find(f"\n{sample[0]}") if sample else -1

    def kept(line: re.Match[str]) -> str:
        if line.end() == first_row_at and not has_header:
            unmarked = line[0].lstrip(_MARKS)
            header = _cells(unmarked, separator)
            if len(header) == width and names_ends(header):
                return unmarked
        cells = _cells(line[0], separator)
        if len(cells) != width:
            return ""
        if cells[0] in known_cells or (line.end() == first_row_at and cells[0] == "#" and separator != _SPACES):
            return line[0]
        return "" if nodes_are_numbers or _OPENS_AS_COMMENT.match(line[0]) else line[0]

    return _MARKED_LINE.sub(kept, text)
