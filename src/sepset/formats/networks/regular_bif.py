"""A quick way through a BIF file that is laid out as programs write them, with no Python step for a row or a number.

In such a file no name is in quotes, no variable has a label, and each table either has no parents or gives every row
once. Any other file is left to `bif.py`, and so is one with a mistake, since that reader can say where it is.
"""

import math
import re
from collections.abc import Iterable
from itertools import chain, product, repeat

import msgspec
import numpy as np

from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.sizes import MAX_CELLS, MAX_PARENTS
from sepset.models.bayesnet.table_cells import checked_together
from sepset.models.factored.variables import MAX_STATES

_NAME = r'[^\s{}()\[\];,|"]++'
_PROPERTIES = r'(?:property\ (?:[^;"]++|"(?:[^"\\]++|\\.)*+")*+;\s*+)*+'
_NETWORK = re.compile(rf'\s*+network\s++(?P<name>"[^"\n]*+"|{_NAME})\s*+\{{\s*+{_PROPERTIES}\}}\s*+')
# Each of these matches one block or, in its last group, all that is left of the text.
_VARIABLE = re.compile(
    rf"""variable \s++ ({_NAME}) \s*+ \{{ \s*+
         type \s++ discrete \s*+ \[ \s*+ ([0-9]++) \s*+ \] \s*+ \{{ ([^}}]*+) \}} \s*+ ; \s*+
         {_PROPERTIES} \}} \s*+
         | (.++)""",
    re.VERBOSE | re.DOTALL,
)
_TABLE = re.compile(
    rf"""probability \s*+ \( \s*+ ({_NAME}) \s*+
         (?: \) \s*+ \{{ \s*+ table \s ([^;]*+;) \s*+ | \| ([^)]++) \) \s*+ \{{ \s*+ \( ([^}}]*+) ) \}} \s*+
         | (.++)""",
    re.VERBOSE | re.DOTALL,
)
_PUNCTUATION = re.compile(r'[{();"]')
_ALL_BUT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"()")
_JSON_ROWS = msgspec.json.Decoder(list[list[float]])

_Names = tuple[str, ...]
_Family = tuple[_Names, tuple[_Names, ...] | None, int]  # a variable's parents, their states, and its block's number


class _Irregular(Exception):
    """The file needs the full reader."""


def read_regular(text: str) -> tuple[str, list[CPT]] | None:
    """The network's name and its tables, from a text with no comments; None unless it is regular and sound."""
    network = _NETWORK.match(text)
    if network is None:
        return None
    try:
        states, rest = _variables(text, network.end())
        cpts = _cpts(rest, states)
    except (_Irregular, KeyError):  # A KeyError is a name that is not declared, or a missing row or table.
        return None
    return network["name"].strip('"'), cpts


def _variables(text: str, position: int) -> tuple[dict[str, _Names], str]:
    """The states of each variable that is declared from `position` on, and the text after the last."""
    blocks = _VARIABLE.findall(text, position)
    if len(blocks) < 2:
        raise _Irregular
    rest = blocks.pop()[-1]
    states = {}
    by_listing: dict[str, _Names] = {}  # Many variables have the same states.
    for name, count, listing, _ in blocks:
        if listing not in by_listing:
            by_listing[listing] = _states(listing)
        states[name] = own = by_listing[listing]
        if count != f"{len(own)}":
            raise _Irregular
    declarations = text[: len(text) - len(rest)]
    if len(states) < len(blocks) or ("property" in declarations and "label" in declarations):
        raise _Irregular
    return states, rest


def _states(listing: str) -> _Names:
    states = _names(listing, MAX_STATES)
    if "" in states or _PUNCTUATION.search(listing) or (len(states) == 1 and len(listing.split()) > 1):
        raise _Irregular
    return states


def _names(listing: str, most: int) -> _Names:
    """The distinct names between commas."""
    if "," not in listing:
        return (listing.strip(),)
    names = tuple(map(str.strip, listing.split(",")))
    if not len(names) == len(set(names)) <= most:
        raise _Irregular
    return names


def _cpts(text: str, states: dict[str, _Names]) -> list[CPT]:
    """Each variable's CPT, from a text that has nothing but their probability blocks."""
    brackets = text.encode("utf-8", "replace").translate(None, _ALL_BUT_BRACKETS)
    if brackets != b"()" * (len(brackets) // 2):
        raise _Irregular

    families: dict[str, _Family] = {}
    shapes: list[tuple[int, ...]] = []
    rows: list[str] = []  # the text of each row's numbers, with a table's last parent changing fastest
    widths = []  # how many numbers each of them should have
    for child, only_row, listing, body, _ in _TABLE.findall(text):
        width = len(states[child])  # Text that is no block has no child.
        if not listing:
            families[child] = ((), None, len(shapes))
            shapes.append((width,))
            rows.append(only_row)
            widths.append(width)
            continue
        pieces = body.replace(")", "(").split("(")
        if "," in listing:
            parents = _names(listing, MAX_PARENTS)
            parent_states = tuple(map(states.__getitem__, parents))
            shape = (*map(len, parent_states), width)
            row_count = math.prod(shape) // width
        else:
            parents = (listing.strip(),)
            parent_states = (states[parents[0]],)
            row_count = len(parent_states[0])
            shape = (row_count, width)
        if len(pieces) != 2 * row_count:
            raise _Irregular
        is_in_order = len(parents) == 1 and tuple(pieces[::2]) == parent_states[0]
        rows += pieces[1::2] if is_in_order else _rows_in_order(pieces, parent_states)
        widths += [width] * row_count
        families[child] = (parents, parent_states, len(shapes))
        shapes.append(shape)
    cell_count = sum(widths)
    if not len(shapes) == len(families) == len(states) or cell_count > MAX_CELLS:
        raise _Irregular

    numbers = _numbers(rows)
    if list(map(len, numbers)) != widths:
        raise _Irregular
    tables = checked_together(np.fromiter(chain.from_iterable(numbers), np.float64, cell_count), shapes)
    if tables is None:
        raise _Irregular
    cpts = []
    for name, own_states in states.items():
        parents, of_parents, block = families[name]
        cpts.append(CPT.of_checked(name, own_states, tables[block], parents, parent_states=of_parents))
    return cpts


def _rows_in_order(pieces: list[str], parent_states: tuple[_Names, ...]) -> Iterable[str]:
    """The rows of a block's labels and rows in turn, such as "no, no", " 0.9, 0.1; ", "yes, no", " 0.2, 0.8;"."""
    labels = pieces[::2]
    if pieces[0].startswith(" "):  # as pgmpy writes them
        labels = list(map(str.strip, labels))
    by_label = dict(zip(labels, pieces[1::2]))  # noqa: B905 - A keyword doubles the cost of a short zip.
    return map(by_label.__getitem__, map(", ".join, product(*parent_states)))


def _numbers(rows: list[str]) -> list[list[float]]:
    """The numbers of rows such as " 0.9, 0.1; ", which are made into JSON and parsed together."""
    listing = "[".join(rows)
    if "]" in listing:
        raise _Irregular
    numbers = _from_json(listing)
    if numbers is None and all(map(str.endswith, map(str.rstrip, rows), repeat(";"))):
        spaced = " ".join(listing.replace(",", " ").split())  # Some programs put only spaces between numbers.
        numbers = _from_json(spaced.replace(" [", "[").replace("[ ", "[").replace(" ;", ";").replace(" ", ","))
    if numbers is None:
        raise _Irregular
    return numbers


def _from_json(listing: str) -> list[list[float]] | None:
    try:
        return _JSON_ROWS.decode(f"[[{listing.replace(';', '],')}[]]")[:-1]  # The empty row follows the last comma.
    except (msgspec.DecodeError, UnicodeError):
        return None
