"""Trying a tagger on text that it has not seen, to find its calibration. `calibration.py` has the method."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol, TypeAlias

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.trellis import Trellis
from sepset.models.labelling.marks import SpanMarks
from sepset.models.tagging.calibration import Calibration, Sample, Trial, calibrated, fold_count, folds
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import TextScorer
from sepset.models.tagging.text import TokenisedText
from sepset.models.tagging.training import Recipe, counted_text, learn_tagger

_FOLD_TOLERANCE = 0.03  # Training any further changes no temperature.


class Triable(Protocol):
    """What a trial needs of a `Tagger`."""

    labels: tuple[Name, ...]
    scorer: TextScorer
    calibration: Calibration

    def label_trellis(self, sentences: list[list[str]]) -> Trellis:
        """The scores of every tagging of some sentences."""


MakeTagger: TypeAlias = Callable[[TextScorer, dict[str, str]], Triable]  # from what `learn_tagger` gives


def calibration_of(
    tagger: Triable,
    make: MakeTagger,
    recipe: Recipe,
    corpus: tuple[TokenisedText, Array],
    held_out: tuple[TokenisedText, Array] | None,
) -> Calibration:
    """By the user's held-out text, if that tells enough; or else the one that it has; or else by folds."""
    text, tags = corpus
    scores_per_word = tagger.scorer.label_cells_per_step
    if held_out is not None:
        other_text, other_tags = held_out
        unseen = Sample.distinct(other_text.sentences, other_tags, other_text.weights).without(text.sentences)
        unseen = unseen.thinned(scores_per_word)
        if unseen.lengths.any():
            trial = Trial(tagger.label_trellis(unseen.sentences), tagger.labels, unseen)
            if trial.is_telling:
                return calibrated([trial])
    if tagger.calibration != Calibration():
        return tagger.calibration
    sample = Sample.distinct(text.sentences, tags, text.weights)
    is_counted = recipe.model == TextHMM.method
    count = fold_count(int(sample.lengths.sum()), SpanMarks.of(tagger.labels), is_counted=is_counted)
    return calibrated(_trials(make, recipe, folds(sample, count, scores_per_word)))


def _trials(make: MakeTagger, recipe: Recipe, splits: Iterable[tuple[Sample, Sample]]) -> Iterator[Trial]:
    """For each fold in turn, how a tagger of this recipe does on sentences that it has not seen.

    Each has a tag dictionary of its own, since the whole corpus's would give away the tags that are held out.
    """
    settings = replace(recipe.settings, tol=max(recipe.settings.tol, _FOLD_TOLERANCE), callback=None)
    for training, held_out in splits:
        weights = None if (training.weights == 1).all() else training.weights
        try:
            text, tags = counted_text(training.sentences, training.tags, weights, in_folds=True)
            tagger = make(*learn_tagger(text, tags, recipe._replace(settings=settings)))
            trellis = tagger.label_trellis(held_out.sentences)
        except InputError:  # The whole corpus was sound, but a part of it may have no tag to learn from.
            continue
        yield Trial(trellis, tagger.labels, held_out)
