"""Pajek's networks: *Vertices, and then any of *Arcs, *Edges, *Arcslist, *Edgeslist and *Matrix.

Vertices count from 1. An arc has a direction and an edge has none, and one file may hold both. Coordinates, colours
and times are passed over. See V. Batagelj and A. Mrvar, "Pajek: Reference Manual".
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import InputError
from sepset.formats.graphs.declarations import check_node_count
from sepset.formats.graphs.labels import labelled_nodes
from sepset.models.pagerank.edge_lists import EdgeList

_HEADING = re.compile(r"(?m)^[ \t]*\*(?P<keyword>[A-Za-z]+)(?P<rest>[^\n]*)")
_SIZES = re.compile(r"\s+(?P<all>\d{1,30})(?:\s+(?P<first_mode>\d{1,30}))?\s*(?:%.*)?", re.ASCII)
_VERTEX = r'^(?P<number>\S+)(?:\s+(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+)))?'
# A link may open with the number of its relation, as in "2: 1 3". After its ends comes a weight, or a word.
_LINK = r'^(?:\d+:\s*)?(?P<source>\S+)(?:\s+(?P<target>\S+))?(?:\s+(?P<weight>[^\sA-Za-z\["%]\S*))?'
_LINK_SECTIONS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
# In a project file, these hold a value for each vertex under a *Vertices of their own.
_VALUE_SECTIONS = ("partition", "vector", "permutation", "cluster", "hierarchy")


class _Section(NamedTuple):
    """A heading, and what stands under it."""

    keyword: str  # in lower case
    rest: str  # of the heading's line
    line: int
    body: pl.DataFrame  # the "line" and the "text" of each line that is neither empty nor a comment


class _Links(NamedTuple):
    """The links of one section, between vertices that count from 0."""

    sources: Ints
    targets: Ints
    weights: Floats
    both_ways: bool


def read(text: str, notes: list[str]) -> tuple[EdgeList, Bools]:
    """The links, and whether each goes both ways."""
    vertices, *link_sections = _network_sections(text)
    sizes = _SIZES.fullmatch(vertices.rest)
    if sizes is None:
        raise InputError(f"line {vertices.line}: *Vertices must be followed by their number")
    size = int(sizes["all"])
    first_mode = int(sizes["first_mode"] or 0)  # of a two-mode network, whose links join these vertices to the rest
    check_node_count(size, links=len(text))

    parts = [_Links(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), both_ways=False)]
    for section in link_sections:
        if section.keyword == "matrix":
            parts.append(_matrix(section, size, first_mode))
        elif section.keyword.endswith("list"):
            parts.append(_neighbour_lists(section, size))
        else:
            parts.append(_pairs(section, size))
    relations = {section.rest.split('"')[0].strip() for section in link_sections if ":" in section.rest}
    if len(relations) > 1:
        notes.append(f"the file has {len(relations)} relations, whose links are ranked together")

    sources = np.concatenate([part.sources for part in parts])
    targets = np.concatenate([part.targets for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    both_ways = np.concatenate([np.full(len(part.sources), part.both_ways) for part in parts])
    check_node_count(size, len(sources) + len(vertices.body))
    return EdgeList(labelled_nodes(*_numbers_and_labels(vertices, size), notes), sources, targets, weights), both_ways


def _network_sections(text: str) -> list[_Section]:
    """The *Vertices of the file's one network, and then its sections of links."""
    kept: list[_Section] = []
    among_values = False
    for section in _sections(text):
        if section.keyword == "network" or section.keyword in _VALUE_SECTIONS:
            among_values = section.keyword in _VALUE_SECTIONS
        elif section.keyword == "vertices":
            if among_values:
                continue
            if kept:
                raise InputError(f"line {section.line} opens a second network; save each in a file of its own")
            kept.append(section)
        elif section.keyword in _LINK_SECTIONS and kept:
            kept.append(section)
        else:
            raise InputError(
                f"line {section.line}: expected *Vertices, and then *Arcs, *Edges, *Arcslist, *Edgeslist or *Matrix"
            )
    if not kept:
        raise InputError("this Pajek file has no *Vertices")
    return kept


def _sections(text: str) -> Iterator[_Section]:
    headings = list(_HEADING.finditer(text))
    stops = [heading.start() for heading in headings[1:]] + [len(text)]
    line = 1
    counted_to = 0
    for heading, stop in zip(headings, stops, strict=False):
        line += text.count("\n", counted_to, heading.start())
        counted_to = heading.start()
        lines = pl.Series("text", [text[heading.end() : stop]]).str.split("\n").explode().str.strip_chars()
        body = lines.to_frame().with_row_index("line", offset=line)
        has_content = (pl.col("text") != "") & ~pl.col("text").str.starts_with("%")
        yield _Section(heading["keyword"].lower(), heading["rest"], line, body.filter(has_content))


def _numbers_and_labels(vertices: _Section, size: int) -> tuple[pl.Series, pl.Series]:
    """Each vertex's number, and its label or null."""
    parts = vertices.body["text"].str.extract_groups(_VERTEX).struct.unnest()
    places = _places(parts["number"], vertices.body["line"], size)
    is_repeat = ~parts["number"].is_first_distinct()
    if is_repeat.any():
        raise InputError(f"line {vertices.body['line'].filter(is_repeat)[0]} lists a vertex for the second time")
    labels = pl.repeat(None, size, dtype=pl.String, eager=True)
    if len(places):
        labels = labels.scatter(places, parts["quoted"].fill_null(parts["bare"]))
    return pl.int_range(1, size + 1, eager=True).cast(pl.String), labels


def _pairs(section: _Section, size: int) -> _Links:
    """*Arcs or *Edges: a link on each line."""
    lines = section.body["line"]
    parts = section.body["text"].str.extract_groups(_LINK).struct.unnest()
    sources = _places(parts["source"], lines, size)
    targets = _places(parts["target"], lines, size)
    weights = _numbers(parts["weight"].fill_null("1"), lines)
    return _Links(sources, targets, weights, both_ways=section.keyword == "edges")


def _neighbour_lists(section: _Section, size: int) -> _Links:
    """*Arcslist or *Edgeslist: a vertex on each line, and then its neighbours. A minus sign only styles a link."""
    words = pl.col("text").str.extract_all(r"\S+")
    lists = section.body.select("line", source=words.list.first(), target=words.list.slice(1))
    links = lists.filter(pl.col("target").list.len() > 0).explode("target")
    sources = _places(links["source"].str.strip_prefix("-"), links["line"], size)
    targets = _places(links["target"].str.strip_prefix("-"), links["line"], size)
    return _Links(sources, targets, np.ones(len(links)), both_ways=section.keyword == "edgeslist")


def _matrix(section: _Section, size: int, first_mode: int) -> _Links:
    """*Matrix. In a two-mode network its rows are one mode and its columns the other, and it holds edges."""
    height = first_mode or size
    width = size - first_mode
    entries = section.body.select("line", pl.col("text").str.extract_all(r"\S+")).explode("text")
    if len(entries) != height * width or width <= 0:
        raise InputError(f"line {section.line}: the matrix has {len(entries):,} entries, not {height:,} x {width:,}")
    matrix = _numbers(entries["text"], entries["line"]).reshape(height, width)
    rows, columns = np.nonzero(matrix)
    return _Links(rows, first_mode + columns, matrix[rows, columns], both_ways=first_mode > 0)


def _places(words: pl.Series, lines: pl.Series, size: int) -> Ints:
    """Vertices' numbers, less 1."""
    numbers = words.cast(pl.Int64, strict=False)
    is_wrong = ~numbers.is_between(1, size).fill_null(False)
    if is_wrong.any():
        word = words.filter(is_wrong)[0]
        found = "an end of the link is missing" if word is None else f"{word!r} is not a vertex"
        raise InputError(f"line {lines.filter(is_wrong)[0]}: {found}; the vertices are numbered from 1 to {size:,}")
    return np.asarray(numbers.to_numpy() - 1, np.int64)


def _numbers(words: pl.Series, lines: pl.Series) -> Floats:
    numbers = words.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        is_wrong = numbers.is_null()
        raise InputError(f"line {lines.filter(is_wrong)[0]}: {words.filter(is_wrong)[0]!r} is not a number")
    return numbers.to_numpy()
