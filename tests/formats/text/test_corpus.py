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


def test_plain_text_keeps_its_graphemes_and_marks(tmp_path):
    flags = ["\U0001f1e8\U0001f1f3", "\U0001f1eb\U0001f1f7"]
    thumbs = ["\U0001f44d", "\U0001f44d\U0001f3fd"]
    words = [*flags, *thumbs, "\u0643\u064e\u062a\u064e\u0628", "!"]
    (tmp_path / "c.txt").write_text("".join(words), "utf-8")
    assert read_corpus(tmp_path / "c.txt").sentences == [words]
