"""A quick way through a BIF file that is laid out as programs write them, with no Python step for a row or a number.

In such a file no name is in quotes, no variable has a label, and each table either has no parents or gives every row
once. Any other file is left to `bif.py`, and so is one with a mistake, since that reader can say where it is.
"""

import math
import re
from itertools import chain, product, repeat

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.formats.networks.text import parse_numbers
from sepset.models.bayesnet.cpt import CPT, MAX_CELLS, MAX_PARENTS, checked_together
from sepset.models.factored.variables import MAX_STATES

_NAME = r'[^\s{}()\[\];,|"]++'
_PROPERTIES = r'(?:property\ [^;"]*+;\s*+)*+'
_NETWORK = re.compile(rf'\s*+network\s++(?P<name>"[^"\n]*+"|{_NAME})\s*+\{{\s*+{_PROPERTIES}\}}')
_VARIABLE = re.compile(
    rf"""\s*+ variable \s++ ({_NAME}) \s*+ \{{ \s*+
         type \s++ discrete \s*+ \[ \s*+ ([1-9][0-9]{{0,4}}) \s*+ \] \s*+ \{{ ([^{{}}();"]*+) \}} \s*+ ; \s*+
         {_PROPERTIES} \}}""",
    re.VERBOSE,
)
_TABLE = re.compile(
    rf"""\s*+ probability \s*+ \( \s*+ ({_NAME}) \s*+
         (?: \) \s*+ \{{ \s*+ table \s ([^;]*+;) \s*+ | \| ([^)]*+) \) \s*+ \{{ ([^}}]*+) ) \}}""",
    re.VERBOSE,
)
_ALL_BUT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"()")
_END_OF_ROW = -1  # No probability is this, so it shows where each row ends when all are parsed as one list.


class _Irregular(Exception):
    """The file needs the full reader."""


def read_regular(text: str) -> tuple[str, list[CPT]] | None:
    """The network's name and its tables, from a text with no comments; None unless it is regular and sound."""
    network = _NETWORK.match(text)
    if network is None:
        return None
    try:
        states, position = _variables(text, network.end())
        parents, rows = _tables(text, position, states)
        shapes = [(*map(len, map(states.__getitem__, parents[name])), len(own)) for name, own in states.items()]
        tables = checked_together(_numbers([rows[name] for name in states], shapes), shapes)
    except (_Irregular, KeyError, InputError):  # A KeyError is a name that is not declared, or a missing row or table.
        return None
    if tables is None:
        return None
    cpts = list(map(CPT.of_checked, states, states.values(), tables, map(parents.__getitem__, states)))
    return network["name"].strip().strip('"'), cpts


def _variables(text: str, position: int) -> tuple[dict[str, tuple[str, ...]], int]:
    """The states of each variable that is declared from `position` on, and the position after the last."""
    states = {}
    while block := _VARIABLE.match(text, position):
        name, count, listing = block.groups()
        own = tuple(map(str.strip, listing.split(",")))
        is_sound = len(own) == len(set(own)) == int(count) <= MAX_STATES and all(own)
        if not is_sound or name in states or (len(own) == 1 and len(listing.split()) > 1):
            raise _Irregular
        states[name] = own
        position = block.end()
    if not states or ("label" in text[:position] and "property" in text[:position]):
        raise _Irregular
    return states, position


def _tables(
    text: str, position: int, states: dict[str, tuple[str, ...]]
) -> tuple[dict[str, tuple[str, ...]], dict[str, list[str]]]:
    """Each variable's parents, and the text of each of its rows, with the last parent changing fastest."""
    parents: dict[str, tuple[str, ...]] = {}
    rows = {}
    while block := _TABLE.match(text, position):
        child, only_row, listing, body = block.groups()
        if child in parents:
            raise _Irregular
        if listing is None:
            parents[child] = ()
            rows[child] = [only_row]
        else:
            parents[child] = of_child = tuple(map(str.strip, listing.split(",")))
            if not len(of_child) == len(set(of_child)) <= MAX_PARENTS:
                raise _Irregular
            rows[child] = _rows_in_order(body, list(map(states.__getitem__, of_child)))
        position = block.end()
    if len(parents) != len(states) or text[position:].strip():
        raise _Irregular
    return parents, rows


def _rows_in_order(body: str, parent_states: list[tuple[str, ...]]) -> list[str]:
    """The numbers of each row of a block such as "(no, no) 0.9, 0.1; (yes, no) 0.2, 0.8; ...", as text."""
    pieces = body.replace(")", "(").split("(")
    labels = pieces[1::2]
    if pieces[0].strip() or len(pieces) != 2 * math.prod(map(len, parent_states)) + 1:
        raise _Irregular
    brackets = body.encode(errors="replace").translate(None, _ALL_BUT_BRACKETS)
    if brackets != b"()" * len(labels):
        raise _Irregular
    if labels[0].startswith(" "):  # as pgmpy writes them
        labels = list(map(str.strip, labels))
    by_label = dict(zip(labels, pieces[2::2], strict=False))
    return list(map(by_label.__getitem__, map(", ".join, product(*parent_states))))


def _numbers(rows_by_table: list[list[str]], shapes: list[tuple[int, ...]]) -> Floats:
    """The cells of all the tables, end to end, if each row has as many as it should."""
    rows = list(chain.from_iterable(rows_by_table))
    listing = "".join(rows)
    if not all(map(str.endswith, map(str.rstrip, rows), repeat(";"))) or listing.count(";") != len(rows):
        raise _Irregular
    numbers = parse_numbers(listing.replace(";", f" {_END_OF_ROW} "))
    is_cell = numbers != _END_OF_ROW
    widths_with_ends = np.array([shape[-1] + 1 for shape in shapes]).repeat(list(map(len, rows_by_table)))
    ends = widths_with_ends.cumsum() - 1
    if len(numbers) != ends[-1] + 1 or len(numbers) > MAX_CELLS or is_cell[ends].any():
        raise _Irregular
    cells: Floats = numbers[is_cell]
    if len(cells) + len(rows) != len(numbers):
        raise _Irregular
    return cells
