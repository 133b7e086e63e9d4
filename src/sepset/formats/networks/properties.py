"""Annotations as keys and texts, which is all that NET, XMLBIF and BIF have for them.

Each format has keys of its own for some things, such as a position or a comment, and a user's property stands under
its own key. Whatever is left, such as a colour or a text box, is packed under the key `sepset`. Other programs keep
that or pass over it, so a drawing loses nothing on its way through any of these formats.

    sepset = "{'fill':'ffcc00','size':[96,35]}"

That is JSON with its two sorts of quote exchanged, and with %-escapes for what some programs cannot read in a string.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar
from urllib.parse import quote, unquote

import msgspec

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.networks.text import lengths, spell_length
from sepset.formats.stored.annotations import as_fields, from_fields
from sepset.models.bayesnet.annotations import BLANK, NO_ANNOTATIONS, Annotation, Annotations

PACKED = "sepset"
POSITION = "position"
LABEL = "label"
REMEMBERED = "sepset_remembered"  # marks the arcs into a decision that were added for a program that forgets

_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEY_AND_TEXT = re.compile(r"(\w+)\s*=\s*(.*)", re.DOTALL)
_EXCHANGED_QUOTES = str.maketrans("'\"", "\"'")
_UNESCAPED = " '{}[]():,=/?!+*#@"

_Holder = TypeVar("_Holder", Annotation, Annotations)


class Dialect(NamedTuple):
    """What one format does with keys and texts."""

    comment: str  # the key of a comment
    is_reserved: Callable[[str], object]  # whether a key has a meaning there, and so is no user's
    holds: Callable[[str], object]  # whether a text comes back as it was written

    def is_free(self, key: str) -> bool:
        """Whether a key can be that of a user's property."""
        return key not in (PACKED, POSITION, LABEL, REMEMBERED, self.comment) and not self.is_reserved(key)


def of_node(annotation: Annotation, dialect: Dialect) -> dict[str, str]:
    """The keys and texts for a node's annotation. A position is written as JavaBayes and Weka write it."""
    if annotation is BLANK:
        return {}
    pairs = {}
    if annotation.position is not None:
        pairs[POSITION] = f"({', '.join(map(spell_length, annotation.position))})"
    return pairs | _pairs(replace(annotation, position=None), dialect)


def of_network(annotations: Annotations, dialect: Dialect) -> dict[str, str]:
    """Those for all that belongs to no node of the file."""
    if annotations is NO_ANNOTATIONS:
        return {}
    pairs = {}
    title = annotations.title
    if title and dialect.holds(title):
        pairs[LABEL] = title
        title = None
    of_totals = {name: annotation for name, annotation in annotations.nodes.items() if name in annotations.totals}
    return pairs | _pairs(replace(annotations, title=title, nodes=of_totals), dialect)


def _pairs(holder: Annotation | Annotations, dialect: Dialect) -> dict[str, str]:
    pairs = {}
    rest = as_fields(holder)
    if holder.comment and dialect.holds(holder.comment):
        pairs[dialect.comment] = rest.pop("comment")
    unheld = {}
    for key, text in rest.pop("properties", {}).items():
        if _KEY.fullmatch(key) and dialect.is_free(key) and dialect.holds(text):
            pairs[key] = text
        else:
            unheld[key] = text
    if unheld:
        rest["properties"] = unheld
    if rest:
        pairs[PACKED] = pack(rest)
    return pairs


def pack(value: object) -> str:
    """Plain values as a text that every format holds."""
    return quote(msgspec.json.encode(value).decode().translate(_EXCHANGED_QUOTES), _UNESCAPED)


def unpack(text: str) -> object:
    """The inverse of `pack`; None for a text that it did not write."""
    try:
        return msgspec.json.decode(unquote(text).translate(_EXCHANGED_QUOTES))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def keyed(statements: Iterable[str], dialect: Dialect) -> dict[str, str]:
    """Statements such as "key = text", by their keys. Those that have none are the lines of a comment."""
    pairs = {}
    remarks = []
    for statement in filter(None, statements):
        match = _KEY_AND_TEXT.fullmatch(statement)
        if match is None:
            remarks.append(statement)
        elif match[1] == dialect.comment:
            remarks.append(match[2])
        else:
            pairs[match[1]] = match[2]
    if any(remarks):
        pairs[dialect.comment] = "\n".join(filter(None, remarks))
    return pairs


def read_node(pairs: Mapping[str, str], dialect: Dialect) -> Annotation:
    """The inverse of `of_node`."""
    if not pairs:
        return BLANK
    place = lengths(pairs.get(POSITION, ""), 2)
    return replace(_read(pairs, dialect, Annotation), position=(place[0], place[1]) if place else None)


def read_network(pairs: Mapping[str, str], dialect: Dialect, nodes: Mapping[Name, Annotation]) -> Annotations:
    """The inverse of `of_network`, given the annotations of the file's nodes."""
    annotations = _read(pairs, dialect, Annotations)
    annotated = {name: annotation for name, annotation in nodes.items() if annotation != BLANK}
    return replace(annotations, title=pairs.get(LABEL) or annotations.title, nodes={**annotations.nodes, **annotated})


def _read(pairs: Mapping[str, str], dialect: Dialect, holder: type[_Holder]) -> _Holder:
    try:
        packed = from_fields(unpack(pairs[PACKED]), holder) if PACKED in pairs else holder()
    except InputError:  # A damaged drawing is no reason to refuse a network.
        packed = holder()
    properties = {key: text for key, text in pairs.items() if dialect.is_free(key)}
    comment = pairs.get(dialect.comment) or packed.comment
    return replace(packed, comment=comment, properties={**properties, **packed.properties})
