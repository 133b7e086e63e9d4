from pathlib import Path

import polars as pl
import pytest

from sepset.formats.text.corpus import read_corpus

ROW = "\t_" * 6
CONLLU = (
    f"# text = I'm #1\n1-2\tI'm\t_\t_{ROW}\n1\tI\t_\tP{ROW}\n2\t#\t_\tS{ROW}\n2.1\tx\t_\tX{ROW}\n\n1\ta/b\t_\tP{ROW}\n"
)


@pytest.mark.parametrize(
    "text",
    [
        CONLLU,
        "I\tP\n#\tS\n\t\na/b\tP\n",
        "-DOCSTART- -X- O\r\n\r\nI x P\r\n# y S\r\n\r\n\r\na/b z P",
        "# id = 1\n1\tI\tP\t-\n2\t#\tS\t-\n\n1\ta/b\tP\t-\n",
        "I/P #/S\n\na/b/P\n",
    ],
)
def test_forms_of_one_corpus(tmp_path, text):
    (tmp_path / "c.txt").write_bytes(text.encode())
    corpus = read_corpus(tmp_path / "c.txt")
    assert (corpus.sentences, corpus.tags) == ([["I", "#"], ["a/b"]], [["P", "S"], ["P"]])


def test_plain_text_is_cut_into_words(tmp_path):
    (tmp_path / "c.txt").write_text("Dr. Lee doesn't pay $3.50 (in the U.S.)...\n")
    assert read_corpus(tmp_path / "c.txt").sentences == ["Dr. Lee does n't pay $ 3.50 ( in the U.S. ) ...".split()]  # noqa: SIM905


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
