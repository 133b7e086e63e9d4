import pickle

import numpy as np
import pytest

import sepset as ss
from sepset.formats.text.corpus import read_corpus
from sepset.models.tagging import collecting, dictionary, templates
from sepset.models.tagging.matching import TemplateMatcher
from sepset.models.tagging.text import TokenisedText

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
    text = TokenisedText([*tagged[0], ["a b", "=", "天气", "x\ty"], ["I"], ["a", "\n"]])
    extra = dictionary.views(text, {"the": "DET"})
    named, index = collecting.collect(text, templates.WORD_TEMPLATES, extra)
    matcher = TemplateMatcher(templates.WORD_TEMPLATES, list(index), list(extra))
    coder = matcher.coder({dictionary.VIEW: dictionary.view({"the": "DET"})})
    matched = matcher.rows(coder.rows(text.types)[text.tokens], text.offsets)
    assert (named.starts.tolist(), named.columns.tolist()) == (matched.starts.tolist(), matched.columns.tolist())
    assert {"suffix2=ly", "lower[-1] lower=a small", "known=DET"} <= set(index)
    assert len(set(index)) == len(index)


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


def test_a_tag_may_hold_a_space(tmp_path):
    sentences = [["Ada", "sings"], ["the", "bird", "sings"]] * 10
    tags = [["proper noun", "verb"], ["definite article", "noun", "verb"]] * 10
    tagger = ss.Tagger.fit(sentences, tags, c1=0)
    assert "known=proper\xa0noun" in tagger.crf.attributes
    ss.save(tagger.refit(sentences, tags), tmp_path / "t.json")
    assert ss.load(tmp_path / "t.json").tag(sentences) == tagger.tag(sentences) == tags


def test_a_tag_of_nan_is_unknown_to_the_dictionary_too():
    sentences = [["the", "dog"], ["a", "cat"]] * 3
    with_nan, with_none = (ss.Tagger.fit(sentences, [["D", blank], ["D", "N"]] * 3) for blank in (np.nan, None))
    assert with_nan.tag_dictionary == with_none.tag_dictionary == {"the": "D", "a": "D", "cat": "N"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"held_out": [["a"], ["b"], ["c"]]}, r"held_out is a pair \(sentences, tags\)"),
        ({"held_out": 0.2}, "held_out is a pair"),
        ({"features": ["suffix"]}, "features must be a function"),
        ({"tags": [[["D"]]]}, "holds a list where one value should be"),
    ],
)
def test_options_of_the_wrong_form(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Tagger.fit(**{"sentences": [["a"]], "tags": [["D"]], **options})
