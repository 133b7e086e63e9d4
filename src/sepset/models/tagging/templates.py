"""The built-in features. A *view* is a function of one word, and a *template* joins views of words near a step.

Views are computed once for each distinct word, and attribute names once for each distinct combination. A stored
model relies on these definitions, so a view must never change what it computes; a model lists its own templates.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.engines.linear.design import Rows
from sepset.engines.linear.keys import KeyTable
from sepset.models.crf.features import Attribute, as_rows, look_up
from sepset.models.tagging.text import CLASSES, Text, shape

# A view's distinct values, where "" is none, and each word's index among them.
Column = tuple[list[str], Ints]

_AFFIXES: dict[str, slice] = {f"prefix{n}": slice(n) for n in range(1, 6)} | {
    f"suffix{n}": slice(-n, None) for n in range(1, 6)
}
_VIEWS: dict[str, Callable[[str], str]] = {
    "word": str,
    "shape": shape,
    "pattern": lambda word: word[:6].translate(CLASSES),
    "letter": lambda word: unicodedata.normalize("NFKC", word),
    "bias": lambda word: "1",
}
_LENGTHS = np.array(list(map(str, range(13))), object)
_EDGE = "\n"  # a view's value past the edge of a sentence
_MOST_PARTS = 3
_PART = re.compile(r"([a-z]+\d?)(?:\[([-+]\d)\])?")

WORD_TEMPLATES = (
    *("bias", "word", "lower", "shape", "pattern", "length"),
    *("prefix1", "prefix2", "prefix3", "prefix4", "suffix1", "suffix2", "suffix3", "suffix4", "suffix5"),
    *("lower[-2]", "lower[-1]", "lower[+1]", "lower[+2]", "shape[-1]", "shape[+1]"),
    *("suffix1[-1]", "suffix1[+1]", "suffix2[+1]", "suffix3[-1]", "suffix3[+1]", "prefix1[+1]"),
    *("lower[-1] lower", "lower lower[+1]", "shape[-1] shape shape[+1]", "lower[-1] suffix2", "suffix2 lower[+1]"),
    *("known", "known[+1]", "known[+2]", "known known[+1]", "known[-1] known", "lower known[+1]", "known shape"),
    *("suffix1 suffix1[+1]", "suffix1[-1] suffix1", "prefix1[-1]", "suffix2[-1]", "prefix1 length", "suffix1 length"),
    *("suffix1 known", "prefix1 known"),
)
LETTER_TEMPLATES = (
    *("bias", "letter[-2]", "letter[-1]", "letter", "letter[+1]", "letter[+2]"),
    *(
        "letter[-2] letter[-1]",
        "letter[-1] letter",
        "letter letter[+1]",
        "letter[+1] letter[+2]",
        "letter[-1] letter[+1]",
    ),
    *("shape", "shape[-1] shape shape[+1]", "shape[-1] letter", "letter shape[+1]"),
    *(
        "opens",
        "closes",
        "within",
        "opens closes within",
        "opens letter",
        "closes letter",
        "closes[-1] opens",
        "closes opens[+1]",
    ),
)


def parse(template: str, extra: Sequence[str]) -> list[tuple[str, int]]:
    parts = [_PART.fullmatch(part) for part in template.split(" ")]
    if len(parts) > _MOST_PARTS or not all(
        part and (part[1] in _VIEWS or part[1] in _AFFIXES or part[1] in ("lower", "length", *extra)) for part in parts
    ):
        raise InputError(f"{template!r} is not a feature template that this release knows")
    return [(part[1], int(part[2] or 0)) for part in parts if part]


def as_column(values: list[str]) -> Column:
    codes = look_up(values, index := dict[Any, int](), True)
    return list(index), codes


def _view(name: str, text: Text) -> list[str]:
    """For each distinct word."""
    lower, sizes = text.lower
    if name in _AFFIXES:
        values = list(map(itemgetter(_AFFIXES[name]), lower))
        for short in np.flatnonzero(sizes < int(name[-1])).tolist():
            values[short] = ""
        return values
    if name == "length":
        return list(_LENGTHS[np.minimum(np.fromiter(map(len, text.types), int), len(_LENGTHS) - 1)])
    return lower if name == "lower" else text.types if name == "word" else list(map(_VIEWS[name], text.types))


def collect(text: Text, templates: Sequence[str], index: dict[Attribute, int], extra: Mapping[str, Column]) -> Rows:
    """The attributes of a training text, named like "suffix2=ly", which are added to `index`."""
    views = dict(extra)
    found = np.empty((len(templates), len(text.tokens)), np.int32)
    for row, template in zip(found, templates, strict=True):
        columns = []
        for name, offset in parse(template, list(extra)):
            if name not in views:
                values, codes = as_column(_view(name, text))
                views[name] = values, codes[text.tokens]
            values, codes = views[name]
            columns.append((np.array([*values, _EDGE], object), text.shifted(codes, offset, len(values))))
        sizes = [len(each) for each, _ in columns]
        keys, which = np.unique(np.ravel_multi_index([codes for _, codes in columns], sizes), return_inverse=True)
        parts = [each[own].tolist() for (each, _), own in zip(columns, np.unravel_index(keys, sizes), strict=True)]
        spelt = list(map(" ".join, zip(*parts, strict=True)))
        numbers, filled = np.full(len(spelt), -1), np.array(spelt, object) != ""
        numbers[filled] = look_up([f"{template}={value}" for value in spelt if value], index, True)
        row[:] = numbers[which]
    return as_rows(np.full(len(text.tokens), len(templates)), found.T.reshape(-1), np.zeros(0))


class Matcher:
    """Finds in a new text the attributes that `collect` named. Each view's value is looked up once a distinct word,
    and from there on all is arithmetic."""

    def __init__(self, templates: Sequence[str], attributes: Sequence[Attribute], extra: Sequence[str]) -> None:
        self._parts = [parse(template, extra) for template in templates]
        self._values: dict[str, dict[Any, int]] = {name: {_EDGE: 0} for parts in self._parts for name, _ in parts}
        grouped: dict[str, list[tuple[int, str]]] = {template: [] for template in templates}
        for number, attribute in enumerate(attributes):
            if isinstance(attribute, str):
                template, _, value = attribute.partition("=")
                grouped.get(template, []).append((number, value))
        keys, numbers = [], []
        for place, (template, parts) in enumerate(zip(templates, self._parts, strict=True)):
            values = " ".join(value for _, value in grouped[template]).split(" ") if grouped[template] else []
            if len(values) != len(parts) * len(grouped[template]):
                raise InputError(f"an attribute of the template {template!r} does not have {len(parts)} values")
            codes = [look_up(values[d :: len(parts)], self._values[name], True) for d, (name, _) in enumerate(parts)]
            keys.append(
                np.column_stack([np.full(len(codes[0]), place), *codes, *[0 * codes[0]] * (_MOST_PARTS - len(parts))])
            )
            numbers += [number for number, _ in grouped[template]]
        self._table = KeyTable(np.concatenate(keys), np.array(numbers, np.int64))

    def __call__(self, text: Text, extra: Mapping[str, Column]) -> Rows:
        views = {}
        for name, known in self._values.items():
            values, codes = extra[name] if name in extra else (_view(name, text), text.tokens)
            views[name] = look_up(values, known, False)[codes]
        needed = list(dict.fromkeys(part for parts in self._parts for part in parts))
        columns = np.zeros((len(needed) + 1, len(text.tokens)), np.int32)
        for column, (name, offset) in zip(columns, needed, strict=False):
            column[:] = text.shifted(views[name], offset, 0)
        recipes = [[*map(needed.index, parts), *[len(needed)] * (_MOST_PARTS - len(parts))] for parts in self._parts]
        return self._table.match(columns, np.array(recipes, np.int64))
