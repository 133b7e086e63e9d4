"""The kernels that read and cut a new text, against plain Python."""

import pickle
import re
from itertools import accumulate

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sepset as ss
from sepset.engines.linear.rows import rows_of_entries
from sepset.engines.trellis import infer
from sepset.models.crf.features import look_up
from sepset.models.tagging import dictionary, labeller, lexicon
from sepset.models.tagging.collecting import collect
from sepset.models.tagging.letters import LetterBook, kind_of
from sepset.models.tagging.text import CHARACTER_CLASSES, TokenisedText

both = pytest.mark.parametrize("model", ["crf", "hmm"])


def random_texts(rng, letters, count, longest):
    return ["".join(letters[n] for n in rng.integers(len(letters), size=rng.integers(longest))) for _ in range(count)]


def random_corpus(rng, sentences):
    """Common words take several tags, so that an HMM gives them states of their own."""
    words = [[f"{rng.choice(list('aAb'))}{rng.zipf(1.5)}" for _ in range(rng.integers(12))] for _ in range(sentences)]
    return words, [[int(word[1:]) % 2 + int(rng.integers(2)) for word in sentence] for sentence in words]


def longest_words(text, words):
    """For each view of the lexicon, its value at each letter."""
    sizes = np.zeros((3, len(text)), int)
    for size in range(2, 7):
        for start in range(len(text) - size + 1):
            if text[start : start + size] in words:
                sizes[0, start] = sizes[1, start + size - 1] = size
                sizes[2, start + 1 : start + size - 1] = size
    return sizes


@pytest.mark.parametrize("seed", range(5))
def test_the_lexicon_finds_the_longest_words_of_other_folds(seed):
    rng = np.random.default_rng(seed)
    sentences = [list(filter(None, random_texts(rng, "a天\U00020000", 4, 9))) for _ in range(35)]
    expected = []
    for number, sentence in enumerate(sentences):
        others = {word for n, other in enumerate(sentences) if n % 10 != number % 10 for word in other}
        expected.append(longest_words("".join(sentence), others))
    assert [view.codes.tolist() for view in lexicon.training_views(sentences).values()] == np.hstack(expected).tolist()


def test_pieces_and_runs_are_those_of_regular_expressions():
    texts = random_texts(np.random.default_rng(0), "aZ12.. \n天é٣", 500, 12)
    book = LetterBook(ss.Segmenter.fit([["天气", "好"]], "hmm").scorer.coder({}))
    pieces = book.pieces("".join(texts), np.array([0, *accumulate(map(len, texts))]))
    assert pieces.texts() == " ".join(texts).split()
    expected = []
    for piece, offset in zip(pieces.texts(), pieces.offsets.tolist(), strict=False):
        for run in re.finditer(r"[xX]{2,}|d+(?:\.d+)+|d{2,}", piece.translate(CHARACTER_CLASSES)):
            expected.extend(range(offset + run.start() + 1, offset + run.end()))
    assert pieces.in_runs.tolist() == expected


@both
def test_each_letter_has_its_own_codes_whether_or_not_they_are_kept(model):
    coder = ss.Segmenter.fit([["一天", "\uf900", "한국"], ["三", "ab", "丁"]] * 3, model).scorer.coder({})
    points = [*range(0x4DF0, 0x4F00), *range(0x9FF0, 0xA010), *range(0xD500, 0xD810), 0x8C48, 0xF900, 0x10FFFF]
    letters = list(map(chr, points))
    codes = LetterBook(coder).pieces("".join(letters), np.array([0, len(letters)])).codes
    assert codes.tolist() == [[*coder.rows([letter])[0], kind_of(letter)] for letter in letters]


def test_a_tagger_scores_new_text_as_training_would():
    rng = np.random.default_rng(1)
    tagger = ss.Tagger.fit(*random_corpus(rng, 60), max_iter=5)
    sentence = [word for words in random_corpus(rng, 50)[0] for word in words] + ["", "a b", "B1", "e\u0301"]
    text = TokenisedText([sentence])
    rows, attributes = collect(text, tagger.scorer.templates, dictionary.views(text, tagger.tag_dictionary))
    numbers = look_up(list(attributes), tagger.crf.attribute_index)
    rows = rows_of_entries(np.diff(rows.starts), numbers[rows.columns], rows.values)
    assert_allclose(tagger.named_trellis(sentence).trellis.scores.flat(), tagger.crf.weights.state_table.scores(rows))


def test_an_hmm_with_many_states_gives_the_best_path_through_them_all():
    rng = np.random.default_rng(2)
    tagger = ss.Tagger.fit(*random_corpus(rng, 3000), "hmm")
    assert len(tagger.scorer.states) > 4 * len(tagger.labels)
    sentences = list(filter(None, random_corpus(rng, 100)[0]))
    paths = [infer(tagger.named_trellis(sentence).trellis).viterbi().states[0] for sentence in sentences]
    assert tagger.tag(sentences) == [tagger.scorer.label_of_state[path].tolist() for path in paths]


@both
def test_many_texts_are_cut_as_each_is_alone(model, monkeypatch):
    monkeypatch.setattr(labeller, "_CELLS_PER_RUN", 0)
    monkeypatch.setattr(labeller, "_FEWEST_STEPS_PER_RUN", 50)
    rng = np.random.default_rng(3)
    segmenter = ss.Segmenter.fit([random_texts(rng, "今天气很好", 6, 4) for _ in range(30)], model)
    size = len(pickle.dumps(segmenter))
    texts = random_texts(rng, [*"今天气很好 \r\n\0\1ab1.\ud800", "e\u0301", "\u0301", "👩\u200d🎨"], 200, 15)
    words = segmenter.segment_all(iter(texts))
    assert words == list(map(segmenter.segment, texts))
    assert list(map("".join, words)) == texts
    assert all(word.isspace() or word.split() == [word] for sentence in words for word in sentence)
    assert len(pickle.dumps(segmenter)) < 1.1 * size
    assert segmenter.segment_all([]) == []
    with pytest.raises(ss.InputError, match="for one text, call segment"):
        segmenter.segment_all("今天")


@pytest.mark.parametrize("word", [7, None, ["a"]])
def test_a_word_that_is_no_string_is_named(word):
    with pytest.raises(ss.InputError, match="index 1 of sequence 1: a word is a string"):
        ss.Tagger.fit([["a"]], [["D"]], "hmm").tag([["a"], ["a", word]])
