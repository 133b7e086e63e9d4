"""A tag for each word: parts of speech, or entities."""

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback
from sepset.engines.trellis import Trellis
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.models.crf.experience import check_forget
from sepset.models.crf.training import CRFSettings
from sepset.models.evaluation import Evaluation, evaluate
from sepset.models.labelling.decoding import best_path
from sepset.models.labelling.marks import SpanMarks
from sepset.models.labelling.posterior import ChainPosterior
from sepset.models.named_trellis import NamedTrellis
from sepset.models.tagging import dictionary
from sepset.models.tagging.calibration import Calibration
from sepset.models.tagging.characters import labels_inside_words, steps_after_spaces
from sepset.models.tagging.codes import CodeBook, CodedText
from sepset.models.tagging.discriminative import FeatureFunction
from sepset.models.tagging.gazetteers import Gazetteers, NameLists
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.inputs import TaggerInput, one_sentence, texts_or_sentences
from sepset.models.tagging.labeller import (
    EarlierScorer,
    Labeller,
    PreparedText,
    TextScorer,
    require_possible,
)
from sepset.models.tagging.misses import noting_misses
from sepset.models.tagging.reading import TextReader, check_cutting
from sepset.models.tagging.results import FoundSpans, Span, Tagging, spans_of
from sepset.models.tagging.segmenter import Segmenter
from sepset.models.tagging.text import Sentences, SentenceTags, as_lists, check_words, flat_tags
from sepset.models.tagging.training import Recipe, counted_text, held_out_text, learn_tagger
from sepset.models.tagging.trials import calibration_of

_C1 = 0.1  # the usual penalties
_C2 = 0.1
_FIRST_LIST_COLUMN = 1  # of a text's codes. The tag dictionary's view comes before those of the lists of names.


class Tagger(Labeller):
    """A model that gives each word a tag. Make one with `fit`.

    Sentences are lists of words, and come in a list. BIO and BMES tags are never put in an illegal order.
    `tag_dictionary` has the usual tags of each word in training, which a CRF takes as a feature.

    A query also takes raw text, or a list of texts, which `tokenize` cuts: by the `segmenter` if there is one, into
    characters if `characters`, and otherwise as the training corpus was cut. `calibration` has what turns its scores
    into probabilities, and `gazetteers` has its lists of names.
    """

    kind = "tagger"

    def __init__(
        self,
        scorer: TextScorer,
        tag_dictionary: Mapping[str, str],
        *,
        segmenter: Segmenter | None = None,
        characters: bool = False,
        calibration: Calibration | None = None,
        gazetteers: Gazetteers | None = None,
    ) -> None:
        super().__init__(scorer)
        check_cutting(segmenter, characters)
        self.tag_dictionary: Mapping[str, str] = dict(tag_dictionary)
        self.segmenter = segmenter
        self.characters = characters
        self.calibration = calibration or Calibration()
        self.gazetteers = gazetteers or Gazetteers()

    @classmethod
    def fit(
        cls,
        sentences: Sentences,
        tags: SentenceTags,
        model: str = "crf",
        *,
        weights: ArrayLike | None = None,
        features: FeatureFunction | None = None,
        names: NameLists | None = None,
        segmenter: Segmenter | None = None,
        characters: bool = False,
        calibrate: bool = True,
        c1: float = _C1,
        c2: float = _C2,
        held_out: tuple[Sentences, SentenceTags] | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        callback: Callback = None,
    ) -> Self:
        """Learn from sentences and their tags. A tag of None is unknown.

        `model` is "crf", or "hmm", which is learned by counting and takes no features, penalties or held-out set.

        - `weights`: how many times each sentence counts. Sentences that are a `Sequences` may bring their own.
        - `features`: a function of `(words, i)` that gives a list of strings or a dict, which is added to the
          built-in features of word i.
        - `names`: lists of names, such as `{"city": ["New York", "Oslo"]}`. A CRF learns what it means for a word to be
          in a name of each list. They are saved with it, and `with_names` adds to them.
        - `segmenter`: what is to cut raw text into words, for a language with no spaces. It is saved with the tagger.
        - `characters`: whether to tag each character, so that no segmenter is needed. The sentences may be in words.
          Tags that mark no spans, such as parts of speech, then make each word a span.
        - `calibrate`: whether to make the probabilities as high as the accuracy on new text, by learning again with
          some of the sentences held out. It changes no tag.
        - `c1`: the L1 penalty, which sets weights to 0 and so makes the model smaller.
        - `c2`: the L2 penalty.
        - `held_out`: a pair (sentences, tags) whose log-likelihood the report follows. If it is large enough, the
          probabilities are calibrated on it.
        - `max_iter`: the most iterations.
        - `tol`: it has converged when ten iterations lower the objective by under this share of itself.
        - `callback`: called with a `Progress` after each iteration.
        """
        settings = CRFSettings(c1, c2, max_iter, tol, callback)
        check_cutting(segmenter, characters)
        text, all_tags = counted_text(sentences, tags, weights, in_folds=True, characters=characters)
        followed = held_out_text(held_out, characters=characters)
        recipe = Recipe(model, features, Gazetteers().extended(names), settings)
        learned = learn_tagger(text, all_tags, recipe, followed)
        make = partial(cls, segmenter=segmenter, characters=characters, gazetteers=recipe.gazetteers)
        if not calibrate:
            return make(*learned)
        return make(*learned, calibration=calibration_of(make(*learned), make, recipe, (text, all_tags), followed))

    def refit(
        self,
        sentences: Sentences,
        tags: SentenceTags,
        *,
        forget: bool = False,
        weights: ArrayLike | None = None,
        features: FeatureFunction | None = None,
        names: NameLists | None = None,
        calibrate: bool = True,
        c1: float | None = None,
        c2: float | None = None,
        held_out: tuple[Sentences, SentenceTags] | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        callback: Callback = None,
    ) -> Self:
        """A new tagger that has learned from these sentences too, which may bring new words and new tags.

        The old sentences are not needed. A CRF moves each weight the less, the more was seen of its attribute, and an
        HMM adds to its counts. The options are those of `fit`, and:

        - `forget`: learn from these sentences alone. That gives what `fit` would, sooner if they hold the old ones.
        - `features`: by default, the function that this tagger has. Another takes its place, so it should give the
          old attributes as well as its new ones.
        - `names`: more names for its lists, or new lists.
        - `calibrate`: whether to calibrate again, which it does on a `held_out` set, or on these sentences if it
          forgets the old ones or was never calibrated. Otherwise it keeps its calibration, as it does its segmenter.
        - `c1`, `c2`: by default, those that this tagger was trained with.
        """
        earlier = EarlierScorer(self.scorer, check_forget(forget))
        settings = CRFSettings(*earlier.penalties(c1, c2, (_C1, _C2)), max_iter, tol, callback)
        features = earlier.features(features)
        old_entries = {} if forget else self.tag_dictionary
        text, all_tags = counted_text(
            sentences, tags, weights, in_folds=True, characters=self.characters, labels=self.labels
        )
        followed = held_out_text(held_out, characters=self.characters, labels=self.labels)
        recipe = Recipe(self.model, features, self.gazetteers.extended(names), settings)
        learned = learn_tagger(text, all_tags, recipe, followed, earlier, old_entries)
        make = partial(type(self), segmenter=self.segmenter, characters=self.characters, gazetteers=recipe.gazetteers)

        calibration = Calibration() if forget else self.calibration
        if calibrate and (calibration == Calibration() or followed is not None):
            tried = make(*learned, calibration=calibration)
            calibration = calibration_of(tried, make, recipe, (text, all_tags), followed)
        tagger = make(*learned, calibration=calibration)
        if forget:
            return tagger
        return noting_misses(tagger, text.sentences, all_tags, flat_tags(text.sentences, tagger.tag(text.sentences)))

    def remarks(self) -> list[str]:
        """How it reads raw text, and how it is calibrated."""
        remarks = []
        if self.segmenter is not None:
            remarks.append("It cuts raw text with a segmenter of its own.")
        if self.characters:
            remarks.append("It tags each character.")
        return [*remarks, self.calibration.describe()]

    def with_segmenter(self, segmenter: Segmenter | None) -> Self:
        """The same tagger, with another segmenter to cut its raw text, or with none."""
        check_cutting(segmenter, self.characters)
        result = copy.copy(self)
        vars(result)["segmenter"] = segmenter  # `Immutable` refuses a plain assignment.
        return result

    def with_names(self, names: NameLists) -> Self:
        """The same tagger, with more names in the lists that it was trained with. It needs no more training."""
        gazetteers = self.gazetteers.extended(names)
        if len(gazetteers) > len(self.gazetteers):
            raise InputError(
                f"the tagger has learned nothing of a list {list(gazetteers)[len(self.gazetteers)]!r}; its lists are: "
                f"{self.gazetteers.describe()}. Give a new list to fit or refit, as `names` or by --names"
            )
        result = copy.copy(self)
        vars(result).update(vars(self), gazetteers=gazetteers)  # Its tables serve both.
        return result

    # Queries

    @overload
    def tag(self, sentences: str, *, raw: bool = False) -> list[Any]: ...

    @overload
    def tag(self, sentences: Iterable[str] | Sentences, *, raw: bool = False) -> list[list[Any]]: ...

    def tag(self, sentences: TaggerInput, *, raw: bool = False) -> list[Any]:
        """The likeliest tags of each sentence.

        `sentences` is a list of sentences that are lists of words, or a list of texts. One text, given alone, gets its
        answer alone. A text's tags are those of the words that `tokenize` gives.

        A list of strings that could be one sentence's words is refused, unless `raw` says that each is a text.
        """
        texts, words = self._reader.read(sentences, raw)
        prepared = self._prepare_cut(words, texts)
        tags: list[Any] = self._best_tags(prepared).tolist()
        if len(prepared.text.lengths) == 1:
            return tags if isinstance(sentences, str) else [tags]
        bounds = accumulate(prepared.text.lengths.tolist(), initial=0)
        return [tags[start:stop] for start, stop in pairwise(bounds)]

    @overload
    def spans(self, sentences: str, *, raw: bool = False) -> list[Span]: ...  # type: ignore[overload-overlap]

    @overload
    def spans(self, sentences: Iterable[str] | Sentences, *, raw: bool = False) -> list[list[Span]]: ...

    def spans(self, sentences: TaggerInput, *, raw: bool = False) -> list[Span] | list[list[Span]]:
        """The spans that the likeliest tags mark in each sentence, in order. The arguments are as in `tag`.

        A span's probability is that of all the taggings in which just those words are a span with that label.
        """
        texts, words = self._reader.read(sentences, raw)
        found = self.spans_in(words, texts)
        return found[0] if isinstance(sentences, str) else found

    def spans_in(self, sentences: list[list[str]], texts: list[str] | None = None) -> list[list[Span]]:
        """`spans`, for sentences that are in words already, with offsets into the `texts` that those were cut from."""
        marks = self._marks
        if marks is None:
            raise InputError(
                f"the tags {names.listed(self.labels)} mark no spans, as B-PER, I-PER and O would; for the tag of each "
                "word and its probability, see `tag` and `probabilities`"
            )
        sentences = as_lists(sentences, "sentences")
        if texts is not None and len(texts) != len(sentences):
            raise InputError(f"each sentence must have a text, and there are {len(texts):,} for {len(sentences):,}")
        by_run = self._by_label_run(self._prepare_cut(sentences, texts), partial(self._find_spans, marks))
        return spans_of(by_run, marks.names, sentences, texts, self._reader.separator)

    @overload
    def probabilities(self, sentences: str, *, raw: bool = False) -> Floats: ...  # type: ignore[overload-overlap]

    @overload
    def probabilities(self, sentences: Iterable[str] | Sentences, *, raw: bool = False) -> list[Floats]: ...

    def probabilities(self, sentences: TaggerInput, *, raw: bool = False) -> Floats | list[Floats]:
        """For each sentence, the probability of each tag at each word: words x `labels`. The rest is as in `tag`."""
        texts, words = self._reader.read(sentences, raw)
        tables = list(chain.from_iterable(self._by_label_run(self._prepare_cut(words, texts), self._marginals)))
        return tables[0] if isinstance(sentences, str) else tables

    def best_tags(self, sentence: str | Iterable[str], count: int) -> list[Tagging]:
        """The `count` likeliest taggings of one text, or one list of words, best first; fewer if there are no more."""
        count = checks.whole_number(count, "count", 1)
        words, texts = self._one_input(sentence)
        if not words:
            return [Tagging([], 1.0)]
        trellis, best = self._calibrated(words, texts)
        if len(words) * math.log(len(self.labels)) < math.log(count):
            count = len(self.labels) ** len(words)
        paths, path_scores = ReferenceInference(trellis).n_best(count)
        log_probabilities = path_scores[:, 0] - ChainPosterior.of(trellis).log_partitions[0]
        # Of taggings that tie for the best, the first is the one that `tag` gives.
        is_best = (paths == best).all(axis=1)
        paths[is_best] = paths[0]
        paths[0] = best
        exists = log_probabilities > -np.inf
        probabilities = np.exp(np.minimum(log_probabilities[exists], 0))
        return list(map(Tagging, self._label_array[paths[exists]].tolist(), probabilities.tolist()))

    def evaluate(self, sentences: Sentences, tags: SentenceTags) -> Evaluation:
        """Accuracy, and precision, recall and F1 by label: of whole spans, if the tags mark spans."""
        text, true = counted_text(sentences, tags, None, in_folds=False, characters=self.characters, labels=self.labels)
        predicted = self._best_tags(self._prepare(text.sentences))
        return evaluate(true, predicted, text.offsets, self.labels, text.sequences.step_weights)

    def label_trellis(self, sentences: list[list[str]]) -> Trellis:
        """The scores of every tagging of some sentences, before they are calibrated."""
        return self._label_trellis(self._prepare(sentences))

    def named_label_trellis(self, sentence: str | Iterable[str]) -> NamedTrellis:
        """The calibrated scores of one text, or one list of words, from which its `probabilities` come."""
        words, texts = self._one_input(sentence)
        trellis, _ = self._calibrated(words, texts)
        return NamedTrellis(trellis, words, self.labels)

    def _one_input(self, sentence: str | Iterable[str]) -> tuple[list[str], list[str] | None]:
        given = sentence if isinstance(sentence, str) else [one_sentence(sentence)]
        texts, [words] = self._reader.read(given, raw=True)
        return words, texts

    def _calibrated(self, words: list[str], texts: list[str] | None) -> tuple[Trellis, Ints]:
        """One sentence's calibrated trellis, and its best path."""
        trellis = self._label_trellis(self._prepare_cut([words], texts))
        best, scores = best_path(trellis)
        require_possible(scores)
        return self.calibration.apply(trellis, best, self._marks), best

    def _find_spans(self, marks: SpanMarks, trellis: Trellis, first_number: int) -> FoundSpans:
        path, scores = best_path(trellis)
        require_possible(scores, first_number)
        posterior = ChainPosterior.of(self.calibration.apply(trellis, path, marks))
        return FoundSpans(first_number, *posterior.spans(path, marks))

    def _marginals(self, trellis: Trellis, first_number: int) -> list[Floats]:
        path = best_path(trellis)[0] if self.calibration.has_bonus else None
        posterior = ChainPosterior.of(self.calibration.apply(trellis, path, self._marks))
        require_possible(posterior.log_partitions.tolist(), first_number)
        gamma = posterior.marginals()
        return [gamma[start:stop] for start, stop in pairwise(posterior.offsets.tolist())]

    @cached_property
    def _marks(self) -> SpanMarks | None:
        return SpanMarks.of(self.labels)

    @property
    def marks_spans(self) -> bool:
        """Whether its tags mark spans, as those of BIO, IOB1, BIOES, BILOU and BMES do."""
        return self._marks is not None

    # Raw text

    @overload
    def tokenize(self, text: str) -> list[str]: ...  # type: ignore[overload-overlap]

    @overload
    def tokenize(self, text: Iterable[str]) -> list[list[str]]: ...

    def tokenize(self, text: str | Iterable[str]) -> list[str] | list[list[str]]:
        """The words that the queries make of a text, or of each of a list of texts. White space is left out."""
        texts, _ = texts_or_sentences(text, self._reader.knows, raw=True)
        if texts is None:
            raise InputError("tokenize takes a string, or a list of strings")
        words = self._reader.cut(texts)
        return words[0] if isinstance(text, str) else words

    @property
    def tags_characters(self) -> bool:
        """Whether it was told to tag characters, or learned from text with one Chinese or Japanese letter a word."""
        return self._reader.takes_characters

    def text_of(self, words: Iterable[str]) -> str:
        """What a sentence that is given as words stands for, and what its spans' offsets are in."""
        return self._reader.separator.join(words)

    def steps_of(self, text: str) -> list[str]:
        """The words of one typed sentence."""
        return self.tokenize(text)

    @cached_property
    def _reader(self) -> TextReader:
        vocabulary: Collection[str] = self.tag_dictionary
        if isinstance(self.scorer, TextHMM):
            vocabulary = frozenset(map(str.lower, self.scorer.words))
        return TextReader(vocabulary, self.segmenter, self.characters)

    # From words to codes

    def _prepare_sentence(self, words: list[str]) -> PreparedText:
        _, sentences = self._reader.read([words], raw=False)
        return self._prepare(sentences)

    def _prepare_typed(self, sentence: str | Sequence[str]) -> PreparedText:
        if isinstance(sentence, str) and self.characters:
            return self._prepare_cut([self.tokenize(sentence)], [sentence])
        return super()._prepare_typed(sentence)

    @cached_property
    def _barred_labels(self) -> tuple[Name, ...]:
        return labels_inside_words(self.labels) if self.characters else ()

    def _prepare_cut(self, sentences: list[list[str]], texts: list[str] | None) -> PreparedText:
        """Sentences, and any texts that they were cut from. Where characters make up words, a space ends one."""
        prepared = self._prepare(sentences)
        if texts is None or not self._barred_labels:
            return prepared
        return prepared._replace(barred_steps=steps_after_spaces(sentences, texts))

    @cached_property
    def _code_book(self) -> CodeBook:
        coder = self.scorer.coder({dictionary.VIEW: dictionary.view(self.tag_dictionary)})
        words = chain(self.scorer.known_words(), self.tag_dictionary, map(str.capitalize, self.tag_dictionary))
        return CodeBook(coder.rows, words)

    def _prepare(self, lists: list[list[str]]) -> PreparedText:
        lengths = np.array(list(map(len, lists)), np.int64)
        words = list(chain.from_iterable(lists))
        try:
            codes, new_places = self._code_book.look_up(words)
        except TypeError:  # A word cannot be hashed.
            check_words(words, lengths)
            raise
        if new_places:
            new_words = [words[place] for place in new_places]
            if set(map(type, new_words)) != {str} or not "".join(new_words).isascii():
                check_words(words, lengths)
                self._reader.refuse_clauses(words, new_words)
            self._code_book.fill_in(codes, new_places, new_words)
        if self.gazetteers.lists:
            self.gazetteers.write_views(words, lengths, self._codes_of_marks, codes, _FIRST_LIST_COLUMN)
        return PreparedText(CodedText(codes, lengths, lambda: lists))

    @cached_property
    def _codes_of_marks(self) -> Ints:
        return self.gazetteers.codes_of_marks(self.scorer.coder({}).codes[_FIRST_LIST_COLUMN:])

    @cached_property
    def _label_array(self) -> Array:
        return names.decode(np.arange(len(self.labels)), self.labels)

    def _best_tags(self, prepared: PreparedText) -> Array:
        return self._label_array[self._best_labels(prepared)]
