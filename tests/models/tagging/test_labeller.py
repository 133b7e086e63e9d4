"""What the tagger and the segmenter share: held-out text, unknown tags and refusals."""

import numpy as np
import pytest
from pytest import approx

import sepset as ss
from sepset import Segmenter, Tagger

WORDS = [["the", "dog", "runs"], ["a", "cat", "sleeps"]] * 3
TAGS = [["D", "N", "V"]] * 6
CUT = [["今天", "天气", "好"], ["我们", "去", "图书馆"]] * 3


def test_held_out_text_gets_the_users_features():
    held_out = ([["zz"]], [["D"]])
    tagger = Tagger.fit(WORDS, TAGS, features=lambda words, i: [f"at {i}"], held_out=held_out)
    assert any("at 0" in str(attribute) for attribute in tagger.crf.attributes)
    scores = tagger.named_trellis(["zz"]).trellis.scores.flat()[0, :3]
    assert tagger.report.held_out[-1] == approx(scores[tagger.labels.index("D")] - np.logaddexp.reduce(scores))
    assert repr(tagger) == "<Tagger: CRF, 3 labels>"


def test_a_segmenter_follows_held_out_text():
    report = Segmenter.fit(CUT, held_out=CUT[:2]).report
    assert len(report.held_out) == len(report.history)
    assert report.held_out[0] < report.held_out[-1] < 0


def test_an_hmm_counts_only_tagged_words():
    tagger = Tagger.fit(WORDS, [["D", None, None], *TAGS[1:]], "hmm")
    assert "2 words have no tag, and were not counted" in tagger.report.notes
    assert tagger.tag(WORDS) == TAGS


def test_the_sentence_that_no_tags_fit_is_named():
    tagger = Tagger.fit([["new", "york"]] * 3, [["B", "E"]] * 3)
    with pytest.raises(ss.ImpossibleEvidence, match="fits sentence 1"):
        tagger.tag([["new", "york"], ["york"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tagger.fit(WORDS, TAGS, "hmm").crf, "is an HMM, and has no CRF"),
        (lambda: Tagger.fit(WORDS, TAGS, "hmm").with_features(len), "not trained with features"),
        (lambda: Tagger.fit(WORDS, TAGS, "hmm", held_out=(WORDS, TAGS)), "learned by counting"),
        (lambda: Tagger.fit(WORDS, TAGS[1:]), "6 sentences and tags for 5"),
        (lambda: Tagger.fit(WORDS[:1], [["D", 1.5, "V"]]), "1.5 cannot be a tag"),
        (lambda: Tagger.fit("the dog", TAGS), "must be a list of sentences"),
        (lambda: Tagger.fit([["word"] * 20], [["N"]]), "word …"),
        (lambda: ss.explain(Tagger.fit(WORDS, TAGS, "hmm"), WORDS), "give one sentence"),
        (lambda: Segmenter.fit(CUT, "hmm").segment(CUT), "a string, or a list of strings"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()
