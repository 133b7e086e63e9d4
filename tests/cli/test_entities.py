import json
from pathlib import Path

import polars as pl
import pytest

import sepset as ss

TEXTS = "  Ada Lovelace lives in  New York.\r\n\r\nIt rains.\r\n👍 Grace flew to Paris.\r\n"


@pytest.fixture
def tagger(sepset, examples):
    sepset("fit tagger", examples / "entities.txt", "-o t.json")
    return ss.load("t.json")


def test_spans_as_a_table(sepset, tagger):
    lines = TEXTS.splitlines()
    sepset("decode t.json - --spans -o out.parquet", stdin=TEXTS)
    sepset("decode t.json - --spans -o out.jsonl", stdin=TEXTS)
    rows = pl.read_parquet("out.parquet")
    assert rows.equals(pl.read_ndjson("out.jsonl"))
    assert rows["text"].to_list() == ["Ada Lovelace", "New York", "Grace", "Paris"]
    assert rows.drop("sentence", "line").rows() == [span for spans in tagger.spans(lines) for span in spans]
    assert rows["line"].to_list() == [1, 1, 4, 4]
    assert sepset("decode t.json - --spans", stdin="It rains.").out == ",".join(rows.columns) + "\n"


def test_a_text_beside_a_tab_is_not_taken_for_a_word(sepset, tagger):
    lines = ["1\tAda Lovelace lives in New York.", "2\tGrace flew to Paris."]
    sentences = sepset("decode t.json - --spans --json", stdin="\n".join(lines)).json["sentences"]
    assert [sentence["text"] for sentence in sentences] == lines
    assert sentences[1]["spans"][-1]["text"] == "Paris"
    [tagged] = sepset("decode t.json - --json", stdin="Isle of the Dead\tB-LOC\n").json["sentences"]
    assert tagged["words"] == ["Isle of the Dead"]


def test_a_segmenter_keeps_apart_the_texts_beside_tabs(sepset, examples):
    sepset("fit segmenter", examples / "segmented.txt", "-o s.json")
    lines = sepset("decode s.json -", stdin="1\t我们今天去公园看朋友\n2\t明天天气不好我们不去\n").out.splitlines()
    assert [line.split()[0] for line in lines] == ["1", "2"]


def test_everything_as_json(sepset, tagger):
    asked = "decode t.json - --spans --probabilities --best 2"
    sentences = sepset(asked, "--json", stdin=TEXTS).json["sentences"]
    assert sentences == list(map(json.loads, sepset(asked, "--json-lines", stdin=TEXTS).out.splitlines()))
    last = sentences[-1]
    assert last["spans"] == [span._asdict() for span in tagger.spans(last["text"])]
    assert [list(row.values()) for row in last["probabilities"]] == tagger.probabilities(last["text"]).tolist()
    assert last["best"] == [tagging._asdict() for tagging in tagger.best_tags(last["text"], 2)]


def test_probabilities_and_taggings_as_tables(sepset, tagger, examples):
    sepset("decode t.json", examples / "entities.txt", "--probabilities -o p.csv")
    rows = pl.read_csv("p.csv").to_dicts()
    assert all(row["probability"] == row[f"p_tag_{row['given_tag']}"] for row in rows)
    sepset("decode t.json - --best 2 -o b.csv", stdin="It rains.")
    best = pl.read_csv("b.csv")
    assert best["rank"].to_list() == [1, 2]
    assert best["tagging"][0] == "It/O rains/O ./O"


@pytest.mark.parametrize("option", ["--segmenter s.json", "--characters"])
def test_chinese_from_raw_text(sepset, examples, option):
    data = examples / "entities-zh.txt"
    sepset("fit segmenter", data, "-o s.json")
    sepset("fit tagger", data, option, "-o t.json")
    Path("s.json").unlink()
    [sentence] = sepset("decode t.json - --spans --json", stdin="李明在北京工作。").json["sentences"]
    assert [(span["text"], span["start"]) for span in sentence["spans"]] == [("李明", 0), ("北京", 3)]
    assert sepset("evaluate t.json", data, "--json").json["f1"] == 1
    sepset("decode t.json", data, "-o out.csv")
    rows = pl.read_csv("out.csv")
    assert rows["tag"].equals(rows["given_tag"])


@pytest.mark.parametrize("form", ["text", "words"])
def test_every_answer_ends_a_word_of_characters_at_a_space(sepset, form):
    tagger = ss.Tagger.fit([["我", "在", "北京"], ["上海", "大"]], [["r", "p", "ns"], ["ns", "a"]], characters=True)
    ss.save(tagger, "t.json")
    asked = f"decode t.json - --format {form} --spans --probabilities --best 1 --json"
    [sentence] = sepset(asked, stdin="在北 京").json["sentences"]
    assert sentence["spans"][-1]["text"] == "京"
    assert sentence["tags"] == sentence["best"][0]["tags"] == tagger.tag("在北 京") != tagger.tag("在北京")
    assert sentence["probabilities"][2]["E-ns"] == 0


def test_refusals(sepset, tagger, examples):
    sepset("fit tagger", examples / "tagged.txt", "-o pos.json")
    sepset("decode pos.json - --spans", stdin="A dog.").refused("mark spans")
    sepset("decode t.json - --spans --best 2", stdin="A dog.").refused("--json")
    sepset("decode t.json - --best 0", stdin="A dog.").refused("--best")
    sepset("decode t.json - --spans -o out.conll", stdin="A dog.").refused("conll")
    sepset("decode", examples / "boxes.toml", "- --spans", stdin="red").refused("--spans")
    sepset("fit tagger", examples / "tagged.txt", "--segmenter t.json").refused("--segmenter")
    sepset("fit tagger", examples / "tagged.txt", "--start t.json --characters").refused("--characters")


def test_a_tagger_of_characters_is_evaluated_on_the_words_that_it_learned_from(sepset):
    Path("words.txt").write_text("我/PRON 喜欢/VERB 北京/PROPN\n他们/PRON 喜欢/VERB 上海/PROPN\n" * 3, "utf-8")
    sepset("fit tagger words.txt --characters -o t.json")
    assert sepset("evaluate t.json words.txt --json").json["accuracy"] == 1


def test_labels_that_are_numbers_are_found_in_a_file(sepset):
    ss.save(ss.Tagger.fit([["a", "b"]] * 5, [[1, 2]] * 5), "t.json")
    ss.save(ss.CRF.fit([[["a"], ["b"]]] * 5, [[1, 2]] * 5), "crf.json")
    Path("words.conll").write_text("a\t1\nb\t2\n\na\t1\nb\t1\n")
    Path("features.txt").write_text("1\ta\n2\tb\n\n1\ta\n1\tb\n")
    assert sepset("evaluate t.json words.conll --json").json["accuracy"] == 0.75
    assert sepset("evaluate crf.json features.txt --json").json["accuracy"] == 0.75
    sepset("fit tagger words.conll --start t.json -o more.json")
    assert ss.load("more.json").labels == (1, 2)
