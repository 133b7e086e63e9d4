"""A CRF over the built-in features of text, and any of the user's own."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints, offsets_of
from sepset.core.errors import InputError
from sepset.core.immutable import KeepsCaches
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.sequences import Sequences
from sepset.engines.linear.rows import FeatureRows, merge_rows, rows_of_entries
from sepset.engines.trellis import Trellis
from sepset.models.crf.chain import StepFeatures
from sepset.models.crf.examples import HandedOver, HeldOutRows, LabelledRows
from sepset.models.crf.features import Attribute, AttributeIndex, encode
from sepset.models.crf.listing import features_in_row
from sepset.models.crf.model import CRF
from sepset.models.crf.refitting import EarlierChain, refit_chain
from sepset.models.crf.training import CRFSettings, train_chain
from sepset.models.tagging.codes import CodedText, Coder, ViewFunction
from sepset.models.tagging.collecting import TextAttributes, collect
from sepset.models.tagging.matching import TemplateMatcher
from sepset.models.tagging.templates import ExtraViews
from sepset.models.tagging.text import TokenisedText

# From a sentence and a position in it to a list of strings or a dict.
FeatureFunction: TypeAlias = Callable[[list[str], int], object]

_USERS_KEY = "own"  # The user's attributes open with this, which sets them apart. Model files hold it.


class TaggedText(NamedTuple):
    """A text to learn from."""

    text: TokenisedText
    tags: Array  # for each word; None where it is unknown
    views: ExtraViews


@dataclass(frozen=True)
class TextCRF(KeepsCaches):
    """The scorer that is a CRF."""

    method: ClassVar[str] = "crf"

    crf: CRF
    templates: tuple[str, ...]
    extra_names: tuple[str, ...]  # of the views that the tagger or the segmenter supplies
    needs_features: bool = False  # whether it was trained with a user's function
    features: FeatureFunction | None = None

    @classmethod
    def fit(
        cls,
        data: TaggedText,
        held_out: TaggedText | None,
        labels: tuple[Name, ...],
        templates: Sequence[str],
        features: FeatureFunction | None,
        settings: CRFSettings,
        earlier: EarlierChain | None = None,
    ) -> Self:
        """Train, afresh or from an `earlier` CRF, on what the templates and the user's function find in `data`."""
        if features is not None and not callable(features):
            raise InputError(f"features must be a function of a sentence and a position in it, not {features!r}")
        extra_names = tuple(data.views)
        rows, found = _found_in(data, templates, features)
        shards = HandedOver(LabelledRows(rows, data.text.sequences, data.tags))
        del rows  # Training lets go of them once it has arranged them.

        attributes: Collection[Attribute] = found
        followed = None
        if held_out is not None:
            if earlier is not None:
                attributes = _numbered(found)
                earlier.add_attributes(attributes)
            held_out_rows = _renumbered(*_found_in(held_out, templates, features), attributes)
            followed = HeldOutRows(held_out_rows, held_out.text.sequences, held_out.tags)

        train = train_chain if earlier is None else partial(refit_chain, earlier)
        crf = CRF(*train(shards, attributes, settings, held_out=followed, labels=labels))
        return cls(crf, tuple(templates), extra_names, needs_features=features is not None, features=features)

    @property
    def labels(self) -> tuple[Name, ...]:
        """The tags."""
        return self.crf.labels

    @property
    def states(self) -> tuple[Name, ...]:
        """The states of its trellis, which are just the tags."""
        return self.labels

    @cached_property
    def label_of_state(self) -> Ints:
        """The code of each state's tag."""
        return np.arange(len(self.labels))

    @property
    def report(self) -> FitReport | None:
        """How it was trained."""
        return self.crf.report

    @property
    def reads_only_codes(self) -> bool:
        """Whether it never asks a text for its words as strings."""
        return self.features is None

    @property
    def cells_per_step(self) -> int:
        """The size of one step in `decoding_trellis`."""
        return len(self.labels)

    label_cells_per_step = cells_per_step

    def coder(self, supplied: Mapping[str, ViewFunction]) -> Coder:
        """The views whose codes it reads. Those of `extra_names` come first."""
        return self._matcher.coder(supplied)

    def known_words(self) -> Iterable[str]:
        """The words that its attributes name."""
        return self._matcher.value_codes.get("word", ())

    def trellis(self, text: CodedText) -> Trellis:
        """The scores of every tagging of a text."""
        weights = self.crf.weights
        batch = text.batch(len(self.labels))
        if self.needs_features or weights.has_edge_weights:
            return weights.trellis_of_rows(self._rows(text), batch)
        weights.check_size(batch.steps)
        return weights.trellis_of_scores(batch, self._matcher.scores(text.codes, batch.offsets, weights.state_table))

    decoding_trellis = trellis
    label_trellis = trellis

    def step_features(self, text: CodedText) -> StepFeatures:
        """The terms of each step's score in a text of one sentence."""
        return partial(features_in_row, self.crf.weights, self.crf.attributes, self._rows(text))

    @cached_property
    def _matcher(self) -> TemplateMatcher:
        return TemplateMatcher(self.templates, self.crf.attributes, self.extra_names)

    def _rows(self, text: CodedText) -> FeatureRows:
        if self.needs_features and self.features is None:
            raise InputError(
                "this model was trained with features of your own; in Python, give them back by with_features"
            )
        rows = self._matcher.rows(text.codes, offsets_of(text.lengths))
        if self.features is None:
            return rows
        return merge_rows(rows, _users_rows(text.sentences(), self.features, self.crf.attribute_index, grow=False))


def _found_in(
    data: TaggedText, templates: Sequence[str], features: FeatureFunction | None
) -> tuple[FeatureRows, TextAttributes]:
    """What the templates and the user's function find in a text."""
    rows, attributes = collect(data.text, templates, data.views)
    if features is not None:
        first_own = np.uint32(len(attributes))
        own_rows = _users_rows(data.text.sentences, features, attributes.own, grow=True)
        rows = merge_rows(rows, own_rows._replace(columns=own_rows.columns + first_own))
    return rows, attributes


def _numbered(attributes: Collection[Attribute]) -> AttributeIndex:
    return dict(zip(attributes, range(len(attributes)), strict=True))


def _renumbered(rows: FeatureRows, own: Collection[Attribute], others: Collection[Attribute]) -> FeatureRows:
    """Rows over their `own` attributes as rows over `others`, which may be many. Any that those lack is dropped."""
    own_numbers = np.fromiter(map(_numbered(own).get, others, repeat(-1)), np.int64, len(others))
    shared = np.flatnonzero(own_numbers >= 0)
    numbers = np.full(len(own), -1, np.int32)
    numbers[own_numbers[shared]] = shared
    return rows_of_entries(np.diff(rows.starts), numbers[rows.columns], rows.values)


def _users_rows(
    sentences: list[list[str]], features: FeatureFunction, index: AttributeIndex, *, grow: bool
) -> FeatureRows:
    """What the user's function gives for each word, encoded."""
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    steps = ({_USERS_KEY: features(sentence, place)} for sentence in sentences for place in range(len(sentence)))
    return encode(Sequences(np.fromiter(steps, object, lengths.sum()), lengths), index, grow=grow)
