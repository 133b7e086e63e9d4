import pickle
import unicodedata

import numpy as np
import pytest
from pytest import approx

import sepset as ss
from sepset.formats.text.corpus import read_corpus
from sepset.models.evaluation import evaluate
from sepset.models.tagging import dictionary, templates
from sepset.models.tagging.text import Text

both = pytest.mark.parametrize("model", ["crf", "hmm"])


@pytest.fixture(scope="module")
def tagged(examples):
    corpus = read_corpus(examples / "tagged.txt")
    return corpus.sentences, corpus.tags


@both
def test_a_tagger_uses_context_and_suffixes_and_comes_back_whole(model, tagged, tmp_path):
    tagger = ss.Tagger.fit(*tagged, model)
    sentences = [["We", "will", "fish", "slowly", "."], [], ["The", "fish", "sings", "softly", "."]]
    expected = [["PRON", "AUX", "VERB", "ADV", "PUNCT"], [], ["DET", "NOUN", "VERB", "ADV", "PUNCT"]]
    ss.save(tagger, tmp_path / "t.json.gz")
    for each in (tagger, ss.load(tmp_path / "t.json.gz"), pickle.loads(pickle.dumps(tagger))):
        assert (each.tag(sentences), each.report) == (expected, tagger.report)
    assert tagger.tag([]) == []
    assert "Tagger" in str(tagger)


def test_the_matcher_finds_what_training_named(tagged):
    text, index = Text([*tagged[0], ["a b", "=", "天气", "x\ty"], ["I"]]), {}
    extra = dictionary.view(text, {"the": "DET"})
    named = templates.collect(text, templates.WORD_TEMPLATES, index, extra)
    matched = templates.Matcher(templates.WORD_TEMPLATES, list(index), list(extra))(text, extra)
    assert (named.starts.tolist(), named.columns.tolist()) == (matched.starts.tolist(), matched.columns.tolist())
    assert {"suffix2=ly", "lower[-1] lower=a small", "known=DET"} <= index.keys()


@both
def test_spans_are_never_broken(model):
    tagger = ss.Tagger.fit(
        [["New", "York", "is", "big"], ["in", "York"]] * 3, [["B-L", "I-L", "O", "O"], ["O", "B-L"]] * 3, model
    )
    rng = np.random.default_rng(0)
    for tags in tagger.tag([rng.choice(["York", "is", "New"], 4).tolist() for _ in range(100)]):
        assert "O I-L" not in " ".join(["O", *tags])


def test_a_users_features_are_needed_again_after_loading(tmp_path):
    def third(words, i):
        return {"third": i % 3 == 2}

    sentences, tags = [["x"] * n for n in range(8, 20)], [["ab"[i % 3 == 2] for i in range(n)] for n in range(8, 20)]
    ss.save(ss.Tagger.fit(sentences, tags, features=third), tmp_path / "t.json")
    with pytest.raises(ss.InputError, match="with_features"):
        ss.load(tmp_path / "t.json").tag(sentences)
    assert ss.load(tmp_path / "t.json").with_features(third).tag(sentences) == tags


@both
def test_the_segmenter_keeps_every_character(model, examples, tmp_path):
    ss.save(
        ss.Segmenter.fit(read_corpus(examples / "segmented.txt", plain="words").sentences, model), tmp_path / "s.json"
    )
    segmenter = ss.load(tmp_path / "s.json")
    assert segmenter.segment("今天天气很好。") == ["今天", "天气", "很", "好", "。"]
    texts = ["", " ", "我们用NumPy写3.14程序 \n公园e\u0301👩\u200d🎨", "学"]
    cut = segmenter.segment(texts)
    assert list(map("".join, cut)) == texts
    assert all(any(whole in word for word in cut[2]) for whole in ("NumPy", "3.14", "e\u0301", "👩\u200d🎨"))


def test_span_scores():
    true, predicted = (np.array(each.split(), object) for each in ("B-a I-a O B-b B-a", "B-a O O B-b I-a"))
    found = evaluate(true, predicted, np.array([0, 4, 5]))
    assert (found.accuracy, found.by_label, found.f1) == (0.6, {"a": (1, 2, 2), "b": (1, 1, 1)}, approx(2 / 3))


@pytest.mark.parametrize(
    ("sentences", "tags", "message"),
    [
        (["the", "dog"], ["D", "N"], "not a flat list"),
        ([["a"], ["the", "dog"]], [["D"], ["D"]], r"sentence 1 \('the dog'\) has 2 words and 1 tag"),
        ([["a", 7]], [["D", "N"]], "a word is a string"),
        ([], [], "no tagged word"),
    ],
)
def test_mistakes(sentences, tags, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Tagger.fit(sentences, tags)


def test_accuracy_on_public_corpora(public):
    def corpus(name):
        found = read_corpus(public(f"tagging/{name}"))
        return found.sentences, found.tags

    english = corpus("en_ewt-ud-train.conllu.gz"), corpus("en_ewt-ud-test.conllu.gz")
    chinese = corpus("zh_gsdsimp-ud-train.iob2.gz"), corpus("zh_gsdsimp-ud-test.iob2")
    sizes = [sum(map(len, each[0])) for each in (*english, *chinese, corpus("wnut17train.conll.gz"))]
    assert sizes == [204_577, 25_094, 98_616, 12_012, 62_730]
    assert ss.Tagger.fit(*english[0], "hmm").evaluate(*english[1]).accuracy > 0.925
    assert ss.Tagger.fit(*english[0]).evaluate(*english[1]).accuracy > 0.951
    assert ss.Segmenter.fit(chinese[0][0]).evaluate(chinese[1][0]).f1 > 0.927
    assert ss.Tagger.fit(*chinese[0]).evaluate(*chinese[1]).f1 > 0.655


GRAPHEMES = [
    "\U0001f1e8\U0001f1f3",  # a flag
    "\U0001f1eb\U0001f1f7",
    "\u1112\u1161\u11ab",  # a Hangul syllable, decomposed
    "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",  # Scotland's flag
    "1\ufe0f\u20e3",  # a keycap
    "\U0001f44d\U0001f3fd",
    "\u0e19\u0e33",  # Thai, with a vowel that is no combining mark
    "\uff76\uff9e",  # half-width katakana, voiced
]


@both
def test_r8_no_cut_falls_inside_a_grapheme(model):
    eager = ss.Segmenter.fit([list("我们的天"), list("他在这里")] * 5, model)
    words = eager.segment("我".join(GRAPHEMES) + GRAPHEMES[0] + GRAPHEMES[1])
    assert "".join(words) == "我".join(GRAPHEMES) + GRAPHEMES[0] + GRAPHEMES[1]
    ends = set(np.cumsum([len(word) for word in words]).tolist())
    units = [unit for each in GRAPHEMES for unit in (each, "我")][:-1] + GRAPHEMES[:2]
    assert len(ends) >= 5 and ends <= set(np.cumsum([len(unit) for unit in units]).tolist())


@both
def test_decomposed_text_is_cut_as_composed_text_is(model):
    segmenter = ss.Segmenter.fit([["한국", "사람", "은"], ["나", "는", "학생"]] * 5, model)
    typed = unicodedata.normalize("NFD", "나는한국사람")
    assert segmenter.segment(typed) == [unicodedata.normalize("NFD", word) for word in ("나", "는", "한국", "사람")]


def test_plain_text_keeps_its_graphemes_and_marks(tmp_path):
    words = [GRAPHEMES[0], GRAPHEMES[1], "\U0001f44d", GRAPHEMES[5], "\u0643\u064e\u062a\u064e\u0628", "!"]
    (tmp_path / "c.txt").write_text("".join(words), "utf-8")
    assert read_corpus(tmp_path / "c.txt").sentences == [words]
