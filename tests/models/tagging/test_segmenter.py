import unicodedata

import numpy as np
import pytest

import sepset as ss
from sepset.formats.text.corpus import read_corpus

both = pytest.mark.parametrize("model", ["crf", "hmm"])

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


@pytest.mark.parametrize("blank", [None, float("nan"), 25])
def test_a_cell_that_is_no_text_is_refused(blank):
    segmenter = ss.Segmenter.fit([["ab", "c"], ["c", "ab"]], "hmm")
    with pytest.raises(ss.InputError, match="segment takes a string"):
        segmenter.segment(blank)
    with pytest.raises(ss.InputError, match="segment_all takes a list of strings"):
        segmenter.segment_all(blank)


@pytest.mark.parametrize("accent", ["\xb4", "\xa8", "\uffe3", "\u309b"])
def test_a_corpus_may_have_a_lone_accent(accent):
    """The compatibility form of each has a space in it."""
    words = ["我们", accent, "很", "高兴"]
    assert ss.Segmenter.fit([words] * 5, c1=0).segment("".join(words)) == words
