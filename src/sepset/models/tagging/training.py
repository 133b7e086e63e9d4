"""From a tagged corpus to a tagger's scorer and its tag dictionary."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.models.crf.training import CRFSettings
from sepset.models.tagging import dictionary
from sepset.models.tagging.characters import by_character
from sepset.models.tagging.discriminative import FeatureFunction, TaggedText, TextCRF
from sepset.models.tagging.gazetteers import Gazetteers
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import EarlierScorer, TextScorer, learn_scorer
from sepset.models.tagging.remembered import RememberedCounts
from sepset.models.tagging.templates import WORD_TEMPLATES, ExtraViews
from sepset.models.tagging.text import Sentences, SentenceTags, TokenisedText, as_lists, flat_tags
from sepset.models.tagging.weighting import SentenceWeights


class Recipe(NamedTuple):
    """How a tagger is learned, whichever text it is learned from."""

    model: str  # "crf" or "hmm"
    features: FeatureFunction | None
    gazetteers: Gazetteers
    settings: CRFSettings


def learn_tagger(
    text: TokenisedText,
    all_tags: Array,
    recipe: Recipe,
    held_out: tuple[TokenisedText, Array] | None = None,
    earlier: EarlierScorer | None = None,
    old_entries: Mapping[str, str] | None = None,
) -> tuple[TextScorer, dict[str, str]]:
    """A tagger's scorer and its tag dictionary, afresh or from earlier ones."""
    model, features, gazetteers, settings = recipe
    if gazetteers and model == TextHMM.method:
        raise InputError("an HMM has no features, so it takes no lists of names")
    entries = dict(old_entries or {})
    views: ExtraViews = {}
    if model == TextCRF.method:
        old_counts = None
        if old_entries and earlier is not None and isinstance(earlier.scorer, TextCRF):
            old_counts = RememberedCounts(old_entries, earlier.scorer.crf)
        new_entries, views = dictionary.learn(text, all_tags, old_counts)
        entries.update(new_entries)
    if earlier is not None and isinstance(earlier.scorer, TextCRF):
        templates = tuple(dict.fromkeys(earlier.scorer.templates + gazetteers.templates))
        earlier = earlier._replace(scorer=replace(earlier.scorer, templates=templates))

    followed = None
    if held_out is not None:
        other_text, other_tags = held_out
        followed = TaggedText(
            other_text, other_tags, {**dictionary.views(other_text, entries), **gazetteers.views(other_text)}
        )

    data = TaggedText(text, all_tags, {**views, **gazetteers.training_views(text, all_tags)})
    templates = WORD_TEMPLATES + gazetteers.templates
    scorer = learn_scorer(
        model, data, held_out=followed, templates=templates, features=features, settings=settings, earlier=earlier
    )
    return scorer, entries


def held_out_text(
    held_out: tuple[Sentences, SentenceTags] | None, *, characters: bool, labels: Collection[Name] = ()
) -> tuple[TokenisedText, Array] | None:
    """The `counted_text` of any held-out sentences and tags."""
    if held_out is None:
        return None
    if not isinstance(held_out, tuple | list) or len(held_out) != 2:
        raise InputError("held_out is a pair (sentences, tags)")
    return counted_text(*held_out, None, in_folds=False, characters=characters, labels=labels)


def counted_text(
    sentences: Sentences,
    tags: SentenceTags,
    weights: object,
    *,
    in_folds: bool,
    characters: bool = False,
    labels: Collection[Name] = (),
) -> tuple[TokenisedText, Array]:
    """The sentences that count, with their weights; and their tags, end to end.

    With `characters`, words are taken apart, and their tags are spread as those of a tagger with these `labels`.
    """
    word_lists = as_lists(sentences, "sentences")
    tag_lists = as_lists(tags, "tags")
    if characters:
        word_lists, tag_lists = by_character(word_lists, tag_lists, labels)
    text = TokenisedText(word_lists)
    all_tags = flat_tags(text.sentences, tag_lists)
    counted = SentenceWeights.of(sentences, len(text.sentences), weights)
    if counted.weights is None:
        return text, all_tags
    if in_folds:
        counted = counted.dealt()
    text = TokenisedText(counted.pick(text.sentences), counted.weights)
    return text, flat_tags(text.sentences, counted.pick(tag_lists))
