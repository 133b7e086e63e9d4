"""A CRF over the built-in features of text, and the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.sequences import Sequences
from sepset.engines.linear.design import Rows
from sepset.engines.trellis import Trellis
from sepset.models.crf import features as encoding
from sepset.models.crf.features import Attribute
from sepset.models.crf.model import CRF
from sepset.models.tagging import templates as built_in
from sepset.models.tagging.text import Text

# From a sentence and a position in it to a list of strings or a dict.
FeatureFunction: TypeAlias = Callable[[Any, int], Any]


def with_own(
    rows: Rows, text: Text, own: FeatureFunction | None, index: Callable[[], dict[Attribute, int]], grow: bool
) -> Rows:
    """`rows`, and the user's features too, whose attributes are set apart under "own"."""
    if own is None:
        return rows
    steps = ({"own": own(sentence, i)} for sentence in text.sentences for i in range(len(sentence)))
    data = Sequences(np.fromiter(steps, object, len(text.tokens)), text.lengths)
    return encoding.side_by_side(rows, encoding.encode(data, index(), grow))


@dataclass(frozen=True)
class TextCRF:
    crf: CRF
    templates: tuple[str, ...]
    extra: tuple[str, ...]  # the views that the tagger or the segmenter supplies
    needs_features: bool = False  # whether it was trained with a user's function
    features: FeatureFunction | None = None

    @property
    def labels(self) -> tuple[Name, ...]:
        return self.crf.labels

    @property
    def report(self) -> FitReport | None:
        return self.crf.report

    @cached_property
    def matcher(self) -> built_in.Matcher:
        return built_in.Matcher(self.templates, self.crf.attributes, self.extra)

    @property
    def states(self) -> tuple[Name, ...]:
        return self.labels

    def lattice(self, text: Text, extra: Mapping[str, built_in.Column]) -> Trellis:
        return self.crf._score_rows(self.rows(text, extra), text.lengths)

    def rows(self, text: Text, extra: Mapping[str, built_in.Column]) -> Rows:
        if self.needs_features and self.features is None:
            raise InputError(
                "this model was trained with features of your own; in Python, give them back by with_features"
            )
        return with_own(self.matcher(text, extra), text, self.features, lambda: self.crf._index, False)
