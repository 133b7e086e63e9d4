"""What the verbs share for a tagger, a segmenter or a CRF: reading a corpus, and printing what is made of it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from sepset.cli import console, options
from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.formats import files
from sepset.formats.tables import part_writer, writer
from sepset.formats.text.contents import Corpus
from sepset.formats.text.corpus import read_examples, read_parts
from sepset.formats.text.passages import in_batches
from sepset.formats.text.writing import TEXT_EXTENSIONS, DecodedCorpus
from sepset.models.evaluation import Evaluation, combined
from sepset.tasks.evaluating import check_tag_set
from sepset.tasks.text import task_for
from sepset.views.document import Document

if TYPE_CHECKING:
    from sepset.models.protocols import TextModel
    from sepset.models.tagging.segmenter import Segmenter


def read(
    path: str,
    layout: options.Text,
    encoding: str | None,
    plain: str,
    labels: Collection[str] = (),
    weights: str | None = None,
) -> Corpus:
    """Read a corpus, and print the reader's notes. The last three are as in `read_examples`."""
    with files.about(path):
        corpus = read_examples(path, layout.format, layout.tag_column, encoding, plain, labels, weights)
    console.remark(corpus.notes)
    return corpus


def read_for(
    model: "TextModel", path: str, layout: options.Text, encoding: str | None, plain: str, weights: str | None = None
) -> Corpus:
    """`read`, for a model that may itself say what form its files have."""
    task = task_for(model)
    if task.usual_form is None:
        return read(path, layout, encoding, plain, weights=weights)
    return read(path, layout, encoding, task.usual_form, task.expected_tags(model), weights)


def read_in_parts(
    path: str, layout: options.Text, encoding: str | None, plain: str, labels: Collection[str] = ()
) -> Iterator[Corpus]:
    """`read`, a part of the file at a time. The caller names the file in any error."""
    for part in read_parts(path, layout.format, layout.tag_column, encoding, plain, labels):
        console.remark(part.notes)
        yield part


def check_output(path: str) -> None:
    """Refuse a name for `decode`'s output that is neither a text's nor a table's."""
    if path != "-" and files.extension(path) not in TEXT_EXTENSIONS:
        choose(files.extension(path), (*writer.EXTENSIONS, ".conll"), "ending of a file's name")


def decoded_parts(
    model: "TextModel",
    path: str,
    layout: options.Text,
    encoding: str | None,
    segmenter: "Segmenter | None",
    device: str,
) -> Iterator[DecodedCorpus]:
    """Tag or segment a file a part at a time."""
    task = task_for(model, device)
    with files.about(path):
        for part in read_in_parts(path, layout, encoding, task.usual_form or "text", task.expected_tags(model)):
            task.check_form(part)
            with part.placing_errors():
                decoded = task.decode(model, part, segmenter)
            yield decoded


def evaluate(model: "TextModel", path: str, layout: options.Text, encoding: str | None) -> Evaluation:
    """Compare a model's tags or words with those of a file, a part at a time."""
    task = task_for(model)
    labels = () if task.usual_form is None else task.expected_tags(model)
    total = None
    with files.about(path):
        parts = read_in_parts(path, layout, encoding, task.usual_form or "words", labels)
        for batch in in_batches(parts, keep_cells=task.usual_form == "crfpp"):  # A template reads any of them.
            examples = task.examples(batch)
            if examples.tags and all(tag is None for tags in examples.tags for tag in tags):
                continue
            check_tag_set(examples.tags, task.expected_tags(model))
            evaluation = task.evaluate(model, examples)
            total = evaluation if total is None else combined(total, evaluation)
        if total is None:
            raise InputError("there is no true label to compare with")
    return total


def print_sentences(parts: Iterable[Mapping[str, object]]) -> None:
    """Print one object of JSON, with the "sentences" of all the parts."""
    sentences = (console.encode_json(part["sentences"]) for part in parts)
    with files.writing("-") as stream:
        part_writer.write_json_list(sentences, stream, b'{"sentences":', b"}")


def write_decoded(parts: Iterable[DecodedCorpus], output: str | None, as_json: bool) -> None:
    """Give out each part as it comes. A file is replaced only once all have been written."""
    if as_json and output is None:
        print_sentences(part.to_json() for part in parts)
    elif output is None and console.is_terminal():
        for part in parts:
            console.print_document(Document().extend(line.replace("\t", "  ") for line in part.to_lines("")))
    elif output is None or output == "-" or files.extension(output) in TEXT_EXTENSIONS:
        _write_text(parts, output or "-")
    else:
        part_writer.write_parts((part.to_frame() for part in parts), output)


def _write_text(parts: Iterable[DecodedCorpus], output: str) -> None:
    with files.writing(output) as stream:
        for part in parts:
            lines = part.to_lines(files.extension(output))
            stream.write("\n".join([*lines, ""]).encode())
            if files.is_standard_stream(output):
                stream.flush()  # Whatever reads it may be waiting for this answer before it sends another line.
