"""Finding in a new text the attributes that `collecting.collect` named, by arithmetic on the codes of its words.

A template's *key* at a step has the codes of its parts as digits, and each template has a range of keys to itself. One
table then gives every attribute, and no name is ever built.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.jit import allocating_kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.linear.keys import KeyTable, find
from sepset.engines.linear.rows import FeatureRows, rows_of_entries
from sepset.engines.linear.table import WeightTable, score_step
from sepset.models.crf.features import Attribute, look_up_or_add
from sepset.models.tagging.codes import Coder, ViewFunction
from sepset.models.tagging.templates import EDGE, MOST_PARTS, VIEWS, TemplatePart, parse, read_views

_NEVER_A_VALUE = " "  # It holds the code `UNKNOWN`, as a space parts the values in a name.
_EDGE_CODE = 1
_MOST_DIRECT_KEYS = 1 << 17  # A template with no more keys than this has a cell for each, and is not hashed.
_MOST_KEYS = 1 << 62
_STEPS_PER_BLOCK = 100
_NO_VALUES = np.zeros(0)

# The columns of `_Templates.digits`. After the first key come the parts, then what each one's code is multiplied by.
_FIRST_KEY = 0
_PARTS = 1
_FACTORS = _PARTS + MOST_PARTS


class _Templates(NamedTuple):
    """The templates, as a kernel reads them."""

    parts: Ints  # (distinct parts, 2): the view and the offset of each
    digits: Ints  # (templates, 1 + 2 MOST_PARTS). A part that a template lacks has a factor of 0.
    attributes: KeyTable


class TemplateMatcher:
    """`value_codes` has the code of each value of each view, and the columns of a text's codes follow its order."""

    def __init__(self, templates: Sequence[str], attributes: Sequence[Attribute], extra_names: Collection[str]) -> None:
        parsed = {template: parse(template, extra_names) for template in templates}
        distinct_parts = list(dict.fromkeys(part for parts in parsed.values() for part in parts))
        view_names = list(dict.fromkeys([*extra_names, *(part.view for part in distinct_parts)]))
        self.value_codes = {name: {_NEVER_A_VALUE: 0, EDGE: _EDGE_CODE} for name in view_names}

        by_template = _attributes_by_template(templates, attributes)
        codes = {name: self._code_values(name, parsed[name], list(by_template[name].values())) for name in parsed}
        shapes = {name: [len(self.value_codes[part.view]) for part in parts] for name, parts in parsed.items()}
        first_keys, direct_size = _deal_keys({name: math.prod(shape) for name, shape in shapes.items()})

        digits = np.zeros((len(templates), _FACTORS + MOST_PARTS), np.int64)
        keys = []
        numbers: list[int] = []
        for row, template in zip(digits, templates, strict=True):
            shape = shapes[template]
            factors = [math.prod(shape[:place]) for place in range(len(shape))]
            row[_FIRST_KEY] = first_keys[template]
            row[_PARTS : _PARTS + len(shape)] = [distinct_parts.index(part) for part in parsed[template]]
            row[_FACTORS : _FACTORS + len(shape)] = factors
            keys.append(first_keys[template] + np.dot(factors, codes[template]))
            numbers += by_template[template]
        table = KeyTable.of(np.concatenate(keys), np.array(numbers, np.int64), direct_size)
        parts = np.array([(view_names.index(view), offset) for view, offset in distinct_parts], np.int64)
        self._templates = _Templates(parts, digits, table)

    def _code_values(self, template: str, parts: list[TemplatePart], joined_values: list[str]) -> Ints:
        """The codes of one template's attributes, (parts, attributes), given what follows the "=" in each name."""
        values = " ".join(joined_values).split(" ") if joined_values else []
        if len(values) != len(parts) * len(joined_values):
            raise InputError(f"an attribute of the template {template!r} does not have {len(parts)} values")
        codes = np.empty((len(parts), len(joined_values)), np.int64)
        for place, part in enumerate(parts):
            codes[place] = look_up_or_add(values[place :: len(parts)], self.value_codes[part.view])
        return codes

    def coder(self, supplied: Mapping[str, ViewFunction]) -> Coder:
        """The views in order. One that is neither built in nor `supplied` has its column written by the caller."""
        built_in = [VIEWS.index(name) for name in self.value_codes if name in VIEWS]
        pick = _picker(built_in)
        extras = [supplied.get(name, _no_value) for name in self.value_codes if name not in VIEWS]

        def read(word: str) -> list[str]:
            values = []
            for view in extras:  # A comprehension would add a tenth to the cost of a new word.
                values.append(view(word))
            values += pick(read_views(word))
            return values

        return Coder(read, list(self.value_codes.values()))

    def rows(self, codes: Array, offsets: Ints) -> FeatureRows:
        """The features of some sentences. A combination that has no attribute is left out."""
        attributes = np.empty((len(codes), len(self._templates.digits)), np.int32)
        _match(self._templates, codes, offsets, attributes)
        return rows_of_entries(np.full(len(codes), attributes.shape[1]), attributes.reshape(-1), _NO_VALUES)

    def scores(self, codes: Array, offsets: Ints, weights: WeightTable) -> Floats:
        """`weights.scores(self.rows(codes, offsets))`, with no matrix between."""
        scores = weights.empty_scores(len(codes))
        _score(self._templates, codes, offsets, weights, scores)
        return scores


def _picker(places: list[int]) -> Callable[[Sequence[str]], Sequence[str]]:
    """What takes the values at some places. `itemgetter` is quicker, but gives a sequence only for two or more."""
    if len(places) > 1:
        return itemgetter(*places)
    return lambda values: [values[place] for place in places]


def _no_value(word: str) -> str:
    return _NEVER_A_VALUE


def _attributes_by_template(templates: Sequence[str], attributes: Sequence[Attribute]) -> dict[str, dict[int, str]]:
    """For each template, the numbers of its attributes, each with what follows the "=" in its name."""
    by_template: dict[str, dict[int, str]] = {template: {} for template in templates}
    for number, attribute in enumerate(attributes):
        if isinstance(attribute, str):  # A user's own attributes are tuples.
            template, _, values = attribute.partition("=")
            if template in by_template:
                by_template[template][number] = values
    return by_template


def _deal_keys(key_counts: dict[str, int]) -> tuple[dict[str, int], int]:
    """The first key of each template, with the smallest first; and how many keys the direct ones have in all."""
    first_keys = {}
    total = direct_size = 0
    for template in sorted(key_counts, key=key_counts.__getitem__):
        first_keys[template] = total
        total += key_counts[template]
        if key_counts[template] <= _MOST_DIRECT_KEYS:
            direct_size = total
    if total > _MOST_KEYS:
        raise InputError("the templates join views with too many values to be numbered")
    return first_keys, direct_size


class _Block(NamedTuple):
    """Room to match some consecutive steps, a template at a time. Each array has a column for each step."""

    reach: Ints  # (2, B): the least and the greatest offset that stay inside the step's sentence
    part_codes: Array  # (distinct parts, B)
    attributes: Array  # (templates, B): each template's attribute, or -1


@allocating_kernel
def _block_for(templates: _Templates, step_count: int) -> _Block:
    size = min(step_count, _STEPS_PER_BLOCK)
    part_codes = np.empty((len(templates.parts), size), np.uint32)
    attributes = np.empty((len(templates.digits), size), np.int32)
    return _Block(np.empty((2, size), np.int64), part_codes, attributes)


@subroutine
def _match_block(templates: _Templates, codes: Array, offsets: Ints, first: int, sentence: int, block: _Block) -> int:
    """Fill a block from step `first` on, which lies in `sentence` or a later one. Returns its last sentence."""
    size = min(len(codes) - first, _STEPS_PER_BLOCK)
    for t in range(size):
        while offsets[sentence + 1] <= first + t:
            sentence += 1
        block.reach[0, t] = offsets[sentence] - (first + t)
        block.reach[1, t] = offsets[sentence + 1] - 1 - (first + t)

    for part in range(len(templates.parts)):
        view = np.uint64(templates.parts[part, 0])
        offset = templates.parts[part, 1]
        for t in range(size):
            is_inside = block.reach[0, t] <= offset <= block.reach[1, t]
            block.part_codes[part, t] = codes[np.uint64(first + t + offset), view] if is_inside else _EDGE_CODE

    for template in range(len(templates.digits)):
        first_key, part_0, part_1, part_2, factor_0, factor_1, factor_2 = templates.digits[template]
        codes_0 = block.part_codes[part_0]
        codes_1 = block.part_codes[part_1]
        codes_2 = block.part_codes[part_2]
        for t in range(size):
            key = first_key + factor_0 * codes_0[t] + factor_1 * codes_1[t] + factor_2 * codes_2[t]
            block.attributes[template, t] = find(templates.attributes, key)
    return sentence


def _work(templates: _Templates, codes: Array, *others: object) -> float:
    return 50 * len(codes) * len(templates.digits)


@interpretable(steps=_work)
@allocating_kernel
def _match(templates: _Templates, codes: Array, offsets: Ints, attributes: Array) -> None:
    block = _block_for(templates, len(codes))
    sentence = 0
    for first in range(0, len(codes), _STEPS_PER_BLOCK):
        sentence = _match_block(templates, codes, offsets, first, sentence, block)
        for t in range(min(len(codes) - first, _STEPS_PER_BLOCK)):
            for template in range(len(templates.digits)):
                attributes[first + t, template] = block.attributes[template, t]


@interpretable(steps=_work)
@allocating_kernel
def _score(templates: _Templates, codes: Array, offsets: Ints, weights: WeightTable, scores: Floats) -> None:
    block = _block_for(templates, len(codes))
    no_values = np.empty(0)
    sentence = 0
    for first in range(0, len(codes), _STEPS_PER_BLOCK):
        sentence = _match_block(templates, codes, offsets, first, sentence, block)
        for t in range(min(len(codes) - first, _STEPS_PER_BLOCK)):
            score_step(weights, block.attributes[:, t], no_values, scores[first + t])
