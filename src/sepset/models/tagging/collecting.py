"""Finding the attributes that some templates take in a training text.

A large text has millions, of which training keeps a small part. So each is held as one number, whose digits are the
codes of its values, and its name is spelled out only when it is asked for.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Ints, offsets_of
from sepset.engines.linear.rows import FeatureRows
from sepset.models.crf.features import Attribute, AttributeIndex, look_up_or_add
from sepset.models.tagging.templates import EDGE, VIEWS, ExtraViews, TemplatePart, parse, read_views
from sepset.models.tagging.text import TokenisedText, WordView

_AT_ONCE = 1 << 13  # words or names, which bounds what is held only for a moment
_NO_ATTRIBUTE = np.iinfo(np.uint32).max


class _Combinations(NamedTuple):
    """Some combinations of values under one template."""

    template: str
    values: list[Array]  # for each part, its view's values as objects
    keys: Array  # for each combination

    def names(self) -> Iterator[str]:
        """The attribute that each combination makes."""
        sizes = list(map(len, self.values))
        opening = f"{self.template}="
        for first in range(0, len(self.keys), _AT_ONCE):
            digits = np.unravel_index(self.keys[first : first + _AT_ONCE], sizes)
            by_part = [values[codes].tolist() for values, codes in zip(self.values, digits, strict=True)]
            yield from map(opening.__add__, map(" ".join, zip(*by_part, strict=True)))


class TextAttributes(Collection[Attribute]):
    """The attributes of a text, in the order of their numbers: those of the templates, and then the user's `own`."""

    def __init__(self) -> None:
        self.by_template: list[_Combinations] = []
        self.own: AttributeIndex = {}

    def __len__(self) -> int:
        return sum(len(combinations.keys) for combinations in self.by_template) + len(self.own)

    def __iter__(self) -> Iterator[Attribute]:
        return chain(*(combinations.names() for combinations in self.by_template), self.own)

    def __contains__(self, attribute: object) -> bool:
        return any(attribute == other for other in self)


class _View(NamedTuple):
    """A view whose values include `EDGE`."""

    values: Array  # as objects
    codes: Ints  # for each word; or if `is_by_type`, for each distinct word
    is_by_type: bool
    edge_code: int

    @classmethod
    def of(cls, view: WordView, *, is_by_type: bool) -> "_View":
        values = view.values if EDGE in view.values else [*view.values, EDGE]
        return cls(np.array(values, object), view.codes, is_by_type, values.index(EDGE))

    def seen_from(self, text: TokenisedText, offset: int) -> Ints:
        """For each word, the code of the one `offset` further on."""
        codes = self.codes[text.tokens] if self.is_by_type else self.codes
        return text.shifted(codes, offset, outside=self.edge_code)


def collect(
    text: TokenisedText, templates: Sequence[str], extra_views: ExtraViews
) -> tuple[FeatureRows, TextAttributes]:
    """The features of a training text, and their attributes."""
    parsed = {template: parse(template, extra_views) for template in templates}
    wanted = {part.view for parts in parsed.values() for part in parts}
    views = _built_in_views(text.types, wanted - set(extra_views))
    views |= {name: _View.of(view, is_by_type=False) for name, view in extra_views.items()}

    attributes = TextAttributes()
    numbers = np.empty((len(parsed), len(text.tokens)), np.uint32)
    for row, (template, parts) in enumerate(parsed.items()):
        combinations, number_of_word = _combinations(text, template, parts, views)
        numbers[row] = np.where(number_of_word >= 0, len(attributes) + number_of_word, _NO_ATTRIBUTE)
        attributes.by_template.append(combinations)
    return _by_word(numbers), attributes


def _built_in_views(types: list[str], names: Collection[str]) -> dict[str, _View]:
    """Some of `VIEWS`, of the distinct words."""
    indexes: dict[str, dict[str, int]] = {name: {} for name in names}
    codes = {name: np.empty(len(types), np.int64) for name in names}
    for first in range(0, len(types), _AT_ONCE):
        by_view = zip(*map(read_views, types[first : first + _AT_ONCE]), strict=True)
        for name, values in zip(VIEWS, by_view, strict=True):
            if name in names:
                codes[name][first : first + _AT_ONCE] = look_up_or_add(values, indexes[name])
    return {name: _View.of(WordView(list(indexes[name]), codes[name]), is_by_type=True) for name in names}


def _combinations(
    text: TokenisedText, template: str, parts: list[TemplatePart], views: dict[str, _View]
) -> tuple[_Combinations, Ints]:
    """The combinations that make attributes, and the place among them of each word's; -1 where it has no value."""
    part_views = [views[part.view] for part in parts]
    sizes = [len(view.values) for view in part_views]
    word_keys = np.ravel_multi_index([views[name].seen_from(text, offset) for name, offset in parts], sizes)
    keys, place_of_word = np.unique(word_keys, return_inverse=True)
    if math.prod(sizes) <= np.iinfo(np.int32).max:
        keys = keys.astype(np.int32)
    found = _Combinations(template, [view.values for view in part_views], keys)

    if len(parts) == 1:
        has_value = found.values[0][keys] != ""
        places = np.where(has_value, np.cumsum(has_value) - 1, -1)
        return found._replace(keys=keys[has_value]), places[place_of_word]
    return found, place_of_word


def _by_word(numbers: Array) -> FeatureRows:
    """The rows of the words, from their attributes under each template: (templates, words)."""
    counts = np.zeros(numbers.shape[1], np.int64)
    for under_template in numbers:
        counts += under_template != _NO_ATTRIBUTE
    starts = offsets_of(counts)
    columns = np.empty(starts[-1], np.uint32)
    for first in range(0, len(counts), _AT_ONCE):
        some = numbers[:, first : first + _AT_ONCE].T
        columns[starts[first] : starts[first + len(some)]] = some[some != _NO_ATTRIBUTE]
    return FeatureRows(starts, columns, np.zeros(0))
