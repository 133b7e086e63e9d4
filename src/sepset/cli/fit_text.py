"""`sepset fit tagger` and `sepset fit segmenter`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError

Corpus = Annotated[str, Argument(metavar="DATA", help="CoNLL-U, CoNLL columns, word/TAG lines, or the like.")]


@dataclass(frozen=True)
class Training:
    """How a tagger or a segmenter is learned."""

    model: Annotated[str, Option(metavar="crf|hmm", help="The discriminative model, or the generative one.")] = "crf"
    dev: Annotated[str | None, Option(metavar="FILE", help="A held-out set for a CRF's training to follow.")] = None
    c1: Annotated[float | None, Option(metavar="PENALTY", help="On |w|, which makes a CRF smaller.")] = None
    c2: Annotated[float | None, Option(metavar="PENALTY", help="On w squared.")] = None
    max_iter: Annotated[int | None, Option(metavar="N", help="The most iterations.")] = None
    tol: Annotated[float | None, Option(metavar="SHARE", help="Stop when ten iterations gain this little.")] = None


def tagger(
    data: Corpus,
    *,
    output: options.SavedModel = None,
    training: Training,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """A tagger of words. From CRFsuite's feature files, a CRF on just those features."""
    _fit("tagger", data, output, training, text, plot, json, encoding)


def segmenter(
    data: Annotated[str, Argument(metavar="DATA", help="Sentences with spaces between words, or a CoNLL file.")],
    *,
    output: options.SavedModel = None,
    training: Training,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """A word segmenter, for text with no spaces."""
    _fit("segmenter", data, output, training, text, plot, json, encoding)


def _fit(
    kind: str,
    data: str,
    output: str | None,
    training: Training,
    text: options.Text,
    plot: str | None,
    json: bool,
    encoding: str | None,
) -> None:
    import sepset as ss
    from sepset.cli import console, show, texts
    from sepset.formats import files, models

    console.check_outputs(
        [data, training.dev], (output, partial(models.check_extension, kind=kind)), (plot, console.check_picture)
    )
    settings: dict[str, Any] = {
        name: value for name in ("c1", "c2", "max_iter", "tol") if (value := getattr(training, name)) is not None
    }
    if training.model == "hmm" and (settings or plot):
        raise InputError("an HMM is learned by counting, so it takes no --c1, --c2, --max-iter, --tol or --plot")
    corpus = texts.read(data, text, encoding, "words")
    kind = "crf" if corpus.form == "crfsuite" and (kind, training.model) == ("tagger", "crf") else kind
    if training.dev is not None:
        held_out = texts.examples(kind, texts.read(training.dev, text, encoding, "words"), training.dev)
        settings["held_out"] = held_out[0] if kind == "segmenter" else held_out
    examples = texts.examples(kind, corpus, data)
    with files.about(data), console.progress() as callback:
        if kind == "crf":
            model: Any = ss.CRF.fit(*examples, **settings, callback=callback)
        else:
            learner: Any = ss.Tagger if kind == "tagger" else ss.Segmenter
            model = learner.fit(*examples, training.model, **settings, callback=callback)
    show.finish_fit(model, output, json, plot)
