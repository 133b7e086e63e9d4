"""The built-in features of text.

A *view* is a function of one word, such as `suffix2`. A *template* joins up to three views of words near a step:
"lower[-1] suffix2" is the word before in lower case, and this word's last two letters. Each combination of values
that a template takes is an attribute, named like "lower[-1] suffix2=very ly".

Views are computed once for each distinct word, and attribute names once for each distinct combination. A stored
model relies on these definitions, so a view must never change what it computes; a model lists its own templates.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.engines.linear.keys import CODES_PER_KEY, KeyTable
from sepset.engines.linear.rows import FeatureRows, rows_of_entries
from sepset.models.crf.features import Attribute, AttributeIndex, look_up, look_up_or_add
from sepset.models.tagging.text import CHARACTER_CLASSES, TokenisedText, WordView, shape, view_of

ExtraViews: TypeAlias = Mapping[str, WordView]  # those that a tagger or a segmenter supplies, by name

# The order of the templates decides the numbers of the attributes.
# fmt: off
WORD_TEMPLATES = (
    # The word itself.
    "bias", "word", "lower", "shape", "pattern", "length",
    "prefix1", "prefix2", "prefix3", "prefix4", "suffix1", "suffix2", "suffix3", "suffix4", "suffix5",
    # Its neighbours.
    "lower[-2]", "lower[-1]", "lower[+1]", "lower[+2]", "shape[-1]", "shape[+1]",
    "suffix1[-1]", "suffix1[+1]", "suffix2[+1]", "suffix3[-1]", "suffix3[+1]", "prefix1[+1]",
    "lower[-1] lower", "lower lower[+1]", "shape[-1] shape shape[+1]", "lower[-1] suffix2", "suffix2 lower[+1]",
    # The tags that they had in training.
    "known", "known[+1]", "known[+2]", "known known[+1]", "known[-1] known", "lower known[+1]", "known shape",
    # First and last letters, which say much in Chinese.
    "suffix1 suffix1[+1]", "suffix1[-1] suffix1", "prefix1[-1]", "suffix2[-1]", "prefix1 length", "suffix1 length",
    "suffix1 known", "prefix1 known",
)
LETTER_TEMPLATES = (
    # The letters near a step, alone and in pairs.
    "bias", "letter[-2]", "letter[-1]", "letter", "letter[+1]", "letter[+2]",
    "letter[-2] letter[-1]", "letter[-1] letter", "letter letter[+1]", "letter[+1] letter[+2]", "letter[-1] letter[+1]",
    # Their classes.
    "shape", "shape[-1] shape shape[+1]", "shape[-1] letter", "letter shape[+1]",
    # The known words that touch the step.
    "opens", "closes", "within", "opens closes within", "opens letter", "closes letter",
    "closes[-1] opens", "closes opens[+1]",
)
# fmt: on

EDGE = "\n"  # a view's value past the edge of a sentence
_EDGE_CODE = 0  # its code in a `TemplateMatcher`
_LONGEST_AFFIX = 5
_LONGEST_PATTERN = 6
_LONGEST_LENGTH = 12  # Any longer word counts as this long.
_LENGTH_NAMES = np.array([str(length) for length in range(_LONGEST_LENGTH + 1)], object)
_TEMPLATE_PART = re.compile(r"(?P<view>[a-z]+\d?)(?:\[(?P<offset>[-+]\d)\])?")


# Views. Each gives a value for every type of a text.


def _affixes(letters: slice, size: int, text: TokenisedText) -> list[str]:
    """The `letters` of each word in lower case, of which there must be `size`."""
    values = list(map(itemgetter(letters), text.lower_types))
    for too_short in np.flatnonzero(text.lower_lengths < size).tolist():
        values[too_short] = ""
    return values


def _lengths(text: TokenisedText) -> list[str]:
    lengths = np.fromiter(map(len, text.types), int)
    return list(_LENGTH_NAMES[np.minimum(lengths, _LONGEST_LENGTH)])


def _built_in_views() -> dict[str, Callable[[TokenisedText], list[str]]]:
    views: dict[str, Callable[[TokenisedText], list[str]]] = {
        "bias": lambda text: ["1"] * len(text.types),
        "word": lambda text: text.types,
        "lower": lambda text: text.lower_types,
        "letter": lambda text: [unicodedata.normalize("NFKC", word) for word in text.types],
        "shape": lambda text: list(map(shape, text.types)),
        "pattern": lambda text: [word[:_LONGEST_PATTERN].translate(CHARACTER_CLASSES) for word in text.types],
        "length": _lengths,
    }
    for size in range(1, _LONGEST_AFFIX + 1):
        views[f"prefix{size}"] = partial(_affixes, slice(size), size)
        views[f"suffix{size}"] = partial(_affixes, slice(-size, None), size)
    return views


_VIEWS = _built_in_views()


class TemplatePart(NamedTuple):
    """A view of the word that lies `offset` steps further on."""

    view: str
    offset: int


def parse(template: str, extra_names: Collection[str]) -> list[TemplatePart]:
    """The parts of a template, which may use the built-in views and those named."""
    refusal = f"{template!r} is not a feature template that this release knows"
    parts = []
    for written in template.split(" "):
        match = _TEMPLATE_PART.fullmatch(written)
        if match is None or (match["view"] not in _VIEWS and match["view"] not in extra_names):
            raise InputError(refusal)
        parts.append(TemplatePart(match["view"], int(match["offset"] or 0)))
    if len(parts) > CODES_PER_KEY:
        raise InputError(refusal)
    return parts


# In training, attributes are named.


def collect(
    text: TokenisedText, templates: Sequence[str], index: AttributeIndex, extra_views: ExtraViews
) -> FeatureRows:
    """The features of a training text. Their attributes are added to `index`."""
    views = dict(extra_views)
    attributes = np.empty((len(templates), len(text.tokens)), np.int32)
    for number, template in enumerate(templates):
        shifted_views = []
        for name, offset in parse(template, extra_views):
            if name not in views:
                values, code_of_type = view_of(_VIEWS[name](text))
                views[name] = WordView(values, code_of_type[text.tokens])
            values, codes = views[name]
            shifted_views.append(WordView([*values, EDGE], text.shifted(codes, offset, outside=len(values))))
        attributes[number] = _name_attributes(template, shifted_views, index)
    counts = np.full(len(text.tokens), len(templates))
    return rows_of_entries(counts, attributes.T.reshape(-1), np.zeros(0))


def _name_attributes(template: str, parts: list[WordView], index: AttributeIndex) -> Ints:
    """Each word's attribute under one template, given the view of each of its parts; -1 where it has no value."""
    sizes = [len(part.values) for part in parts]
    keys = np.ravel_multi_index([part.codes for part in parts], sizes)
    combinations, combination_of_word = np.unique(keys, return_inverse=True)

    values_by_part = []
    for part, codes in zip(parts, np.unravel_index(combinations, sizes), strict=True):
        values_by_part.append(np.array(part.values, object)[codes].tolist())
    joined = list(map(" ".join, zip(*values_by_part, strict=True)))

    has_value = np.array(joined, object) != ""
    attributes = np.full(len(joined), -1)
    attribute_names: list[Attribute] = [f"{template}={value}" for value in joined if value]
    attributes[has_value] = look_up_or_add(attribute_names, index)
    return np.asarray(attributes[combination_of_word])


# In tagging, they are found by their codes.


class TemplateMatcher:
    """Finds in a new text the attributes that `collect` named.

    Each view's value is looked up once for a distinct word, and from there on all is arithmetic.
    """

    def __init__(self, templates: Sequence[str], attributes: Sequence[Attribute], extra_names: Collection[str]) -> None:
        parsed = [parse(template, extra_names) for template in templates]
        self._distinct_parts = list(dict.fromkeys(part for parts in parsed for part in parts))
        self._value_codes = {part.view: {EDGE: _EDGE_CODE} for part in self._distinct_parts}

        # `match` has a row of codes for each distinct part, and then one of zeros, which pads a short template.
        self._sources = np.full((len(templates), CODES_PER_KEY), len(self._distinct_parts), np.int64)
        for number, parts in enumerate(parsed):
            self._sources[number, : len(parts)] = [self._distinct_parts.index(part) for part in parts]

        by_template = _attributes_by_template(templates, attributes)
        keys = []
        attribute_numbers: list[int] = []
        for number, (template, parts) in enumerate(zip(templates, parsed, strict=True)):
            values_by_attribute = by_template[template]
            keys.append(self._keys(number, template, parts, list(values_by_attribute.values())))
            attribute_numbers += values_by_attribute
        self._table = KeyTable(np.concatenate(keys), np.array(attribute_numbers, np.int64))

    def _keys(self, number: int, template: str, parts: list[TemplatePart], joined_values: list[str]) -> Ints:
        """The keys of one template's attributes, given what follows the "=" in each name."""
        values = " ".join(joined_values).split(" ") if joined_values else []
        if len(values) != len(parts) * len(joined_values):
            raise InputError(f"an attribute of the template {template!r} does not have {len(parts)} values")
        keys = np.zeros((len(joined_values), 1 + CODES_PER_KEY), np.int64)
        keys[:, 0] = number
        for place, part in enumerate(parts):
            keys[:, 1 + place] = look_up_or_add(values[place :: len(parts)], self._value_codes[part.view])
        return keys

    def match(self, text: TokenisedText, extra_views: ExtraViews) -> FeatureRows:
        """The features of a text. A combination that has no attribute is left out."""
        codes_by_view = {}
        for name, value_codes in self._value_codes.items():
            view = extra_views[name] if name in extra_views else WordView(_VIEWS[name](text), text.tokens)
            codes_by_view[name] = look_up(view.values, value_codes)[view.codes]
        codes = np.zeros((len(self._distinct_parts) + 1, len(text.tokens)), np.int32)
        for row, (name, offset) in enumerate(self._distinct_parts):
            codes[row] = text.shifted(codes_by_view[name], offset, _EDGE_CODE)
        return self._table.match(codes, self._sources)


def _attributes_by_template(templates: Sequence[str], attributes: Sequence[Attribute]) -> dict[str, dict[int, str]]:
    """For each template, the numbers of its attributes, each with what follows the "=" in its name."""
    by_template: dict[str, dict[int, str]] = {template: {} for template in templates}
    for number, attribute in enumerate(attributes):
        if isinstance(attribute, str):  # A user's own attributes are tuples.
            template, _, values = attribute.partition("=")
            if template in by_template:
                by_template[template][number] = values
    return by_template
