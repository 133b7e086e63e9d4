"""Reading text for a tagger, a segmenter or a CRF, and writing what they make of it."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.cli import console, options
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.graphemes import UNSPACED_LETTER, graphemes
from sepset.core.names import choose
from sepset.core.sequences import Sequences
from sepset.formats import files
from sepset.formats.tables import writer
from sepset.formats.text.corpus import Corpus, read_corpus
from sepset.views.document import Document

if TYPE_CHECKING:
    from sepset.models.tagging.segmenter import Segmenter
    from sepset.models.tagging.tagger import Tagger

_LETTERS_TO_A_SPACE = 8  # Text that is cut into words has a space at least this often.
KINDS = ("tagger", "segmenter", "crf")
_AS_TEXT = (".txt", ".conll")


def read(path: str, given: options.Text, encoding: str | None, plain: str, labels: Any = ()) -> Corpus:
    with files.about(path):
        corpus = read_corpus(path, given.format, given.tag_column, encoding, plain, labels)
    console.remark(corpus.notes)
    return corpus


def examples(kind: str, corpus: Corpus, path: str) -> tuple[Any, ...]:
    """What `fit` and `evaluate` take for this kind of model."""
    with files.about(path):
        _check_form(kind, corpus)
        if kind == "segmenter" and max(map(len, corpus.sentences)) == 1:
            raise InputError("no sentence has two words; put spaces between the words")
        if kind == "segmenter":
            return (_joined_by_tags(corpus),)
        return (
            (Sequences(corpus.sentences), Sequences(corpus.tagged()))
            if kind == "crf"
            else (corpus.sentences, corpus.tagged())
        )


def _joined_by_tags(corpus: Corpus) -> list[list[str]]:
    """The words; or, where the file has a letter a row with its place in a word, the words that those make."""
    tags = set(chain.from_iterable(corpus.tags or []))
    if not tags or not tags <= set("BMESIbmesi") or max(map(len, chain.from_iterable(corpus.sentences))) > 1:
        return corpus.sentences
    pairs = (zip(letters, own, strict=True) for letters, own in zip(corpus.sentences, corpus.tagged(), strict=True))
    return ["".join(" " * (str(tag) in "BSbs") + letter for letter, tag in sentence).split() for sentence in pairs]


def _check_form(kind: str, corpus: Corpus) -> None:
    if (kind == "crf") != (corpus.form == "crfsuite"):
        wanted = (
            "CRFsuite's features, which the file does not look like"
            if kind == "crf"
            else "words, and the file looks like CRFsuite's features"
        )
        raise InputError(f"this model takes {wanted}; name its form with --format")


def check_output(path: str) -> None:
    if path != "-" and files.extension(path) not in _AS_TEXT:
        choose(files.extension(path), (*writer.EXTENSIONS, ".conll"), "ending of a file's name")


def _without_spaces(cut: list[list[str]]) -> list[list[str]]:
    return [[word for word in sentence if not word.isspace()] for sentence in cut]


def _words_to_tag(tagger: "Tagger", corpus: Corpus, segmenter: "Segmenter | None") -> list[list[str]]:
    """Plain text in a script with no spaces is cut as the tagger needs it, or refused."""
    if segmenter is not None:
        if corpus.texts is None:
            raise InputError("--segmenter cuts plain text, and this file is already in words; or pass --format text")
        return _without_spaces(segmenter.segment(corpus.texts))
    if corpus.form != "text" or corpus.texts is None:
        return corpus.sentences
    if tagger.tags_characters:
        return _without_spaces([graphemes(text) for text in corpus.texts])
    if _lacks_spaces(corpus):
        raise InputError(
            "the text has no spaces between its words, and a tagger takes words. Pass --segmenter MODEL, from "
            "`sepset fit segmenter`; or --format words, if it is cut already"
        )
    return corpus.sentences


def _lacks_spaces(corpus: Corpus) -> bool:
    """Whether most letters are of a script with no spaces, and those seldom have a space after them."""
    sample = "\n".join((corpus.texts or [])[:2000])
    unspaced = [match.end() for match in UNSPACED_LETTER.finditer(sample)]
    spaces_after = sum(sample[end : end + 1] in (" ", "\t", "\u3000") for end in unspaced)
    return len(unspaced) > sum(map(str.isalpha, sample)) / 2 and spaces_after < len(unspaced) / _LETTERS_TO_A_SPACE


def decode(
    model: Any,
    path: str,
    given: options.Text,
    encoding: str | None,
    output: str | None,
    as_json: bool,
    segmenter: "Segmenter | None",
) -> None:
    corpus = read(path, given, encoding, "text", set(map(str, model.labels)) if model.kind == "tagger" else ())
    with files.about(path):
        _check_form(model.kind, corpus)
        words, tags = corpus.sentences, None
        if model.kind == "segmenter":
            words = _without_spaces(model.segment(corpus.texts or list(map("".join, corpus.sentences))))
        elif model.kind == "tagger":
            words = _words_to_tag(model, corpus, segmenter)
            tags = model.tag(words)
        else:
            tags = [each.tolist() for each in model.decode(Sequences(words)).states]
    columns = {} if model.kind == "crf" else {"word": words}
    columns |= {} if tags is None else {"tag": tags}
    if as_json and output is None:
        console.print_json(
            {
                "sentences": [
                    {f"{name}s": each for name, each in zip(columns, own, strict=True)}
                    for own in zip(*columns.values(), strict=True)
                ]
            }
        )
    elif output is None or output == "-" or files.extension(output) in _AS_TEXT:
        _write_text(corpus, columns, output)
    else:
        lengths = [len(sentence) for sentence in words]
        table: dict[str, Any] = {"sentence": np.repeat(np.arange(1, len(words) + 1), lengths)}
        table |= {name: list(chain.from_iterable(each)) for name, each in columns.items()}
        if tags is not None and corpus.tags is not None:
            table["given_tag"] = list(chain.from_iterable(corpus.tags))
        writer.write_table(make_frame(table), output)


def _write_text(corpus: Corpus, columns: dict[str, Any], output: str | None) -> None:
    """A sentence a line, as word/TAG; or in columns, beside the input's own, if it had those or .conll is asked for."""
    sentences = [list(zip(*own, strict=True)) for own in zip(*columns.values(), strict=True)]
    wanted = files.extension(output or "")
    if (
        wanted == ".conll"
        or "word" not in columns
        or (corpus.cells is not None and "tag" in columns and wanted != ".txt")
    ):
        given = iter(corpus.cells) if corpus.cells is not None and "tag" in columns else None
        lines = [
            row
            for sentence in sentences
            for row in (*([*next(given), item[-1]] if given else item for item in sentence), [])
        ]
        text = ["\t".join(map(str, row)) for row in lines]
    else:
        text = [" ".join("/".join(map(str, item)) for item in sentence) for sentence in sentences]
        if corpus.texts is not None:  # Empty lines stay, so that the output lines up with the input.
            placed = dict(zip(corpus.lines, text, strict=True))
            text = [placed.get(line, "") for line in range(1, corpus.lines[-1] + 1)]
    if output is None and console.is_terminal():
        console.print_document(Document().extend(line.replace("\t", "  ") for line in text))
        return
    with files.writing(output or "-") as stream:
        stream.write(("\n".join(text) + "\n").encode())
