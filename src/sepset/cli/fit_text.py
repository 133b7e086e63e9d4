"""`sepset fit tagger` and `sepset fit segmenter`."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.loading import model_of_kind
from sepset.cli.template_options import TemplateOptions
from sepset.cli.word_options import NameOptions, WordOptions
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.formats.text.contents import Corpus
    from sepset.tasks.text import TextTask

_Model = TypeVar("_Model")

# New tags are taken for another column's if there are this many, on more than this share of the words.
_FEWEST_IN_A_TAG_SET = 3
_MOST_NEW = 0.9


@dataclass(frozen=True)
class TextTraining:
    """How a tagger or a segmenter is learned."""

    model: Annotated[
        str | None, Option(metavar="crf|hmm", help="The discriminative model, by default, or the generative one.")
    ] = None
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Go on training from this model, and keep what it knows.")
    ] = None
    forget: Annotated[
        bool, Option("--forget", help="With --start: learn from DATA alone, as a fresh fit does, but sooner.")
    ] = False
    dev: Annotated[str | None, Option(metavar="FILE", help="A held-out set for a CRF's training to follow.")] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="In a table: how many times each sentence counts.")
    ] = None
    c1: Annotated[float | None, Option(metavar="PENALTY", help="On |w|, which makes a CRF smaller.")] = None
    c2: Annotated[float | None, Option(metavar="PENALTY", help="On w squared.")] = None
    max_iter: Annotated[int | None, Option(metavar="N", help="The most iterations.")] = None
    tol: Annotated[float | None, Option(metavar="SHARE", help="Stop when ten iterations gain this little.")] = None

    def settings(self) -> dict[str, float]:
        """The optimiser's options that were given. Each model has its own defaults for the rest."""
        settings = {"c1": self.c1, "c2": self.c2, "max_iter": self.max_iter, "tol": self.tol}
        return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class TaggerServing:
    """How a tagger will read raw text, and whether its probabilities are calibrated."""

    segmenter: Annotated[
        str | None, Option(metavar="MODEL", help="Keep this segmenter in the tagger, to cut text that has no spaces.")
    ] = None
    characters: Annotated[
        bool, Option("--characters", help="Tag each character, with no segmenter. DATA may be in words.")
    ] = False
    no_calibration: Annotated[
        bool, Option("--no-calibration", help="Train sooner, and leave the probabilities too high.")
    ] = False

    def settings(self) -> dict[str, object]:
        """The options of `Tagger.fit` that were given."""

        settings: dict[str, object] = {}
        if self.segmenter is not None:
            if self.characters:
                raise InputError("a tagger of --characters takes no --segmenter; choose one of the two")
            settings["segmenter"] = model_of_kind(self.segmenter, "--segmenter", "segmenter")
        if self.characters:
            settings["characters"] = True
        if self.no_calibration:
            settings["calibrate"] = False
        return settings


@dataclass(frozen=True)
class _TextFitRequest:
    """What to learn from, how, and where the result goes."""

    data_path: str
    output: str | None
    training: TextTraining
    layout: options.Text
    plot: str | None
    as_json: bool
    encoding: str | None
    serving: TaggerServing = field(default_factory=TaggerServing)
    words: WordOptions = field(default_factory=WordOptions)
    names: NameOptions = field(default_factory=NameOptions)
    device: str = "cpu"


def tagger(
    data: Annotated[str, Argument(metavar="DATA", help="CoNLL-U, CoNLL columns, word/TAG lines, or the like.")],
    *,
    output: options.SavedModel = None,
    training: TextTraining,
    serving: TaggerServing,
    names: NameOptions,
    crfpp: TemplateOptions,
    device: options.Device = "cpu",
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """A tagger of words. From CRFsuite's feature files or a CRF++ template, a CRF on just those features."""
    from sepset.tasks.text import FeatureTask, TaggingTask

    request = _TextFitRequest(
        data, output, training, text, plot, json, encoding, serving=serving, names=names, device=device
    )
    _check(request, "tagger")
    template_task = crfpp.task(training.model, training.start, output)
    if template_task is not None:
        _fit(template_task, _read(data, request, training.weights, template_task.usual_form), request)
        return
    if training.start is not None:
        _refit(training.start, request, "tagger", "crf")
        return
    corpus = _read(data, request, training.weights)
    if corpus.holds_features and training.model in (None, "crf"):
        _fit(FeatureTask(), corpus, request)
    else:
        _fit(TaggingTask(), corpus, request)


def segmenter(
    data: Annotated[str, Argument(metavar="DATA", help="Sentences with spaces between words, or a CoNLL file.")],
    *,
    output: options.SavedModel = None,
    training: TextTraining,
    words: WordOptions,
    text: options.Text,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """A word segmenter, for text with no spaces."""
    from sepset.tasks.text import SegmentingTask

    request = _TextFitRequest(data, output, training, text, plot, json, encoding, words=words)
    _check(request, "segmenter")
    if training.start is not None:
        _refit(training.start, request, "segmenter")
        return
    _fit(SegmentingTask(), _read(data, request, training.weights), request)


def _check(request: _TextFitRequest, kind: str) -> None:
    """Refuse, before any work, outputs that cannot be written and options that do not apply."""
    from sepset.cli import console
    from sepset.formats import models

    training = request.training
    check_model_name = partial(models.check_extension, kind=kind)
    inputs = [request.data_path, request.serving.segmenter, training.dev, *request.words.paths, *request.names.paths]
    console.check_outputs(inputs, (request.output, check_model_name), (request.plot, console.check_picture))
    if training.forget and training.start is None:
        raise InputError("--forget sets aside what was learned by a model given with --start")
    _check_method(training.model, request)


def _check_method(method: str | None, request: _TextFitRequest) -> None:
    if method == "hmm" and (request.training.settings() or request.plot):
        raise InputError("an HMM is learned by counting, so it takes no --c1, --c2, --max-iter, --tol or --plot")


def _read(path: str, request: _TextFitRequest, weights: str | None = None, usual_form: str | None = None) -> "Corpus":
    from sepset.cli import texts

    return texts.read(path, request.layout, request.encoding, usual_form or "words", weights=weights)


def _refit(path: str, request: _TextFitRequest, *kind_names: str) -> None:
    """Go on training from the model in a file, which must be of one of these kinds."""
    from sepset.formats import files
    from sepset.tasks.text import task_for

    training = request.training
    start = model_of_kind(path, "--start", *kind_names)
    task = task_for(start)
    method = task.method_of(start)
    if training.model not in (None, method):
        raise InputError(f"--start sets the kind of model, and {path} holds one of --model {method}")
    _check_method(method, request)
    corpus = _read(request.data_path, request, training.weights, task.usual_form)
    if request.layout.tag_column is None and not training.forget:
        with files.about(request.data_path):
            _refuse_other_tag_set(corpus, task.expected_tags(start))
    _fit(task, corpus, request, start)


def _refuse_other_tag_set(corpus: "Corpus", known: Collection[str]) -> None:
    """Refuse a column of tags that was guessed, if it seems not to be the one that the model learned from."""
    from sepset.core.names import listed

    if not known or corpus.form not in ("conllu", "columns"):
        return
    counts = Counter(tag for tags in corpus.tags or [] for tag in tags if tag is not None)
    new_tags = [tag for tag, _ in counts.most_common() if tag not in known]
    if len(new_tags) >= _FEWEST_IN_A_TAG_SET and sum(counts[tag] for tag in new_tags) > _MOST_NEW * counts.total():
        raise InputError(
            f"nearly all its tags, such as {listed(new_tags[:_FEWEST_IN_A_TAG_SET])}, are new to the model. Name the "
            "column that has the model's tags with --tag-column; or name this one, if it is meant"
        )


def _fit(task: "TextTask[_Model]", corpus: "Corpus", request: _TextFitRequest, start: _Model | None = None) -> None:
    """Learn a model, afresh or from another, and save, draw and print it."""
    from sepset.cli import console, finishing
    from sepset.formats import files
    from sepset.models.devices import check_device
    from sepset.tasks.text import TextLearning

    training = request.training
    serving = request.serving.settings()
    if request.names.paths:
        serving["names"] = request.names.read()
    if request.words.paths:
        serving["dictionary"] = request.words.read()
    if serving and task.usual_form is not None:
        raise InputError(
            "--segmenter, --characters, --names and --no-calibration are not for a CRF on features or a template"
        )
    settings = training.settings() | serving
    if request.device != "cpu":
        if task.usual_form is None:
            raise InputError("--device is for a CRF on features or a --template; a tagger of words learns on the cpu")
        check_device(request.device)
        settings["device"] = request.device
    held_out = None
    if training.dev is not None:
        held_out_corpus = _read(training.dev, request, usual_form=task.usual_form)
        with files.about(training.dev):
            held_out = task.examples(held_out_corpus)
    with files.about(request.data_path):
        examples = task.examples(corpus)
        with console.progress() as callback:
            learning = TextLearning(training.model or "crf", settings, held_out, callback)
            if start is None:
                model = task.fit(examples, learning)
            else:
                model = task.refit(start, examples, learning, forget=training.forget)
    finishing.finish_fit(model, request.output, request.as_json, request.plot)
