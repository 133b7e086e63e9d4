from pathlib import Path

import polars as pl
import pytest

import sepset as ss
from sepset.formats.text.corpus import read_corpus


def test_tagging_end_to_end(sepset, examples):
    data = examples / "tagged.txt"
    assert "Held-out log-likelihood" in sepset("fit tagger", data, "--dev", data, "-o t.json.gz --plot t.png").out
    assert (
        sepset("decode t.json.gz -", stdin="The dog sings loudly.\n").out
        == "The/DET dog/NOUN sings/VERB loudly/ADV ./PUNCT\n"
    )
    assert sepset("evaluate t.json.gz", data, "--json --plot c.png -o e.csv").json["accuracy"] == 1
    sepset("decode t.json.gz", data, "-o out.conll")
    assert read_corpus("out.conll").tags == read_corpus(data).tags
    sepset("decode t.json.gz out.conll -o out.csv")
    assert pl.read_csv("out.csv").row(0) == (1, "The", "DET", "DET")


def test_segmenting_end_to_end(sepset, examples):
    sepset("fit segmenter", examples / "segmented.txt", "-o s.json")
    assert sepset("decode s.json -", stdin="今天天气很好。\n我们去公园\n").out == "今天 天气 很 好 。\n我们 去 公园\n"
    assert sepset("evaluate s.json", examples / "segmented.txt", "--json").json["f1"] == 1


def test_crfsuite_files(sepset):
    Path("f.txt").write_text("A\tw=x\tn\\:m:2.5\nB\tw=y\tlen=1\n\nB\tw=y\tp=0\n")
    shown = sepset("fit tagger f.txt --c2 0.01 -o m.json --json").json
    assert (shown["kind"], shown["strongest"]["A"][0][0]) == ("crf", "n:m")
    assert sepset("decode m.json f.txt").out == "A\nB\n\nB\n\n"
    assert sepset("evaluate m.json f.txt --json").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\tX\nb\tY\n\nc\tX\nd\ne\tY\n", ["line 5", "sentence 2"]),
        ("a/X b/Y c/X d/Y e/X\nf/X g h/Y\n", ["line 2", "sentence 2", "'g' has no /TAG"]),
        ("just some words\nand some more of them\n", ["no tags"]),
    ],
)
def test_mistakes(sepset, text, words):
    Path("c.txt").write_text(text)
    sepset("fit tagger c.txt -o m.json").refused("c.txt", *words)


@pytest.mark.parametrize("model", ["crf", "hmm"])
def test_r9_text_with_no_spaces_is_cut_or_refused(sepset, model):
    tagged = "我/O 住/O 在/O 北京/B-LOC 。/O\n他/O 喜欢/O 上海/B-LOC 。/O\n" * 5
    Path("tagged.txt").write_text(tagged, "utf-8")
    Path("raw.txt").write_text("我住在上海。\n", "utf-8")
    sepset("fit tagger tagged.txt -o t.json --model", model)
    sepset("fit segmenter tagged.txt -o s.json")
    sepset("decode t.json raw.txt").refused("no spaces", "--segmenter")
    wanted = "我/O 住/O 在/O 上海/B-LOC 。/O\n"
    assert sepset("decode t.json raw.txt --segmenter s.json").out == wanted
    assert sepset("decode t.json -", stdin="我 住 在 上海 。\n").out == wanted
    with pytest.raises(ss.InputError, match="not been cut into words"):
        ss.load("t.json").tag([["他喜欢住在北京和上海", "。"]])

    Path("letters.txt").write_text("我/O 住/O 在/O 上/B-LOC 海/I-LOC 。/O\n" * 5, "utf-8")
    sepset("fit tagger letters.txt -o c.json --model", model)
    assert sepset("decode c.json raw.txt").out == "我/O 住/O 在/O 上/B-LOC 海/I-LOC 。/O\n"
