"""`sepset evaluate`: a model against the truth. `_EVALUATORS` gives the function for what each model can do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Option

from sepset import kinds
from sepset.cli import finishing, options
from sepset.cli.loading import ModelFile
from sepset.cli.word_options import NameOptions, WordOptions, with_lists
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    import polars as pl

    from sepset.formats.series.selection import Series
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.hmm.classifier import HMMClassifier
    from sepset.models.hmm.model import HMM
    from sepset.models.protocols import TextModel


@dataclass(frozen=True)
class _EvaluateRequest:
    """What to evaluate on, and how to read it."""

    data_path: str
    target: str | None
    folds: int | None
    columns: options.Columns
    unknown: str
    seed: int
    text: options.Text
    file: options.File


class _Evaluated(NamedTuple):
    """A result to print, and the rows that -o writes if they are not the result's own."""

    result: finishing.TabularResult
    rows: "pl.DataFrame | None" = None


def command(
    model_path: options.Model,
    data_path: Annotated[str, Argument(metavar="DATA", help="A file with the true labels; for an HMM, its data.")],
    *,
    output: options.Output = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="What to predict, or the true states or classes.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="N", help="For a network: cross-validate; 0 does not. Default: 10 on the table it was learned from."
        ),
    ] = None,
    columns: options.Columns,
    unknown: options.Unknown = "error",
    seed: options.Seed = 0,
    text: options.Text,
    words: WordOptions,
    names: NameOptions,
    plot: options.Plot = None,
    as_json: options.Json = False,
    file: options.File,
) -> None:
    """Compare a model's predictions with the truth. An HMM with no --target is checked by its pseudo-residuals.

    A dynamic network predicts each step from those before it.

    -o writes each row's prediction or residuals; for text, a row for each label.
    """
    from sepset.cli import console

    console.check_table_outputs([model_path, data_path, *words.paths, *names.paths], output, plot)
    loaded = ModelFile.load(model_path)
    evaluate = loaded.choose("evaluate", _EVALUATORS)
    if folds is not None:
        loaded.require("--folds", Ability.PREDICTS_COLUMNS)
    if words.paths:  # A tagger is evaluated on words that are cut already.
        loaded.require("evaluating with --words or --split", Ability.SEGMENTS_TEXT)
    request = _EvaluateRequest(data_path, target, folds, columns, unknown, seed, text, file)
    evaluated = evaluate(with_lists(loaded, words, names), request)
    finishing.finish_answer(evaluated.result, output, as_json, plot, evaluated.rows)


def _read_labelled(model: object, request: _EvaluateRequest) -> "Series":
    """The sequences in the file, with the --target column as their labels."""
    from sepset.cli import series

    selection = replace(request.columns.selection(), labels=request.target)
    return series.read_and_remark(model, request.data_path, selection, request.file.reading())


def _columns_cannot_be_chosen(model: object) -> InputError:
    return InputError(f"a {kinds.of(model).name} finds its own columns")


def _evaluate_states(model: "HMM", request: _EvaluateRequest) -> _Evaluated:
    """Compare the Viterbi path with the true states; or with none, check the model by its pseudo-residuals."""
    from sepset.formats import files
    from sepset.tasks import evaluating

    with files.about(request.data_path):
        observed = _read_labelled(model, request)
        if observed.labels is not None:
            return _Evaluated(evaluating.compare_states(model, observed.data, observed.labels, unknown=request.unknown))
        check = model.check(observed.data, request.seed, unknown=request.unknown)
        return _Evaluated(check, evaluating.with_residuals(observed, check.columns()))


def _evaluate_classes(model: "HMMClassifier", request: _EvaluateRequest) -> _Evaluated:
    """Compare each sequence's likeliest class with its true one."""
    from sepset.cli import findings
    from sepset.formats import files
    from sepset.formats.tables.writer import beside
    from sepset.tasks.tables import sequence_names

    with files.about(request.data_path):
        observed = _read_labelled(model, request)
        if observed.labels is None:
            raise InputError("name the column of true classes with --target")
        sequences = observed.data
        true_classes = sequences.like(sequences.align(observed.labels, "labels"))
        result = model.evaluate(sequences, true_classes, unknown=request.unknown)
    predictions = findings.predicted("class", model.classes, result.probabilities)
    return _Evaluated(result, beside(sequence_names(sequences.without_weightless()), predictions))


def _evaluate_column(model: "BayesNet", request: _EvaluateRequest) -> _Evaluated:
    """Predict one column of a table from the others."""
    from sepset.cli import console, findings
    from sepset.formats.tables.writer import beside
    from sepset.models.numeric_predictions import NumericEvaluation

    if request.columns.any_given:
        raise _columns_cannot_be_chosen(model)
    with (
        findings.cases(model, request.data_path, request.file.reading(), learns=True) as (table, cases),
        console.progress() as callback,
    ):
        result = model.evaluate(
            cases, request.target, folds=request.folds, seed=request.seed, unknown=request.unknown, callback=callback
        )
    if isinstance(result, NumericEvaluation):
        predictions = findings.predicted_numbers(result.predictions, has_bins=False)
    else:
        predictions = findings.predicted(result.target, result.labels, result.probabilities)
        if result.numbers is not None:
            predictions += findings.predicted_numbers(result.numbers.predictions, has_bins=True)
    return _Evaluated(result, beside(table.frame, predictions))


def _evaluate_slices(model: "DynamicNet", request: _EvaluateRequest) -> _Evaluated:
    """Predict each step from those before it."""
    from sepset.cli import slices
    from sepset.formats import files

    observed = slices.read(model, request.data_path, request.columns, request.file)
    with files.about(request.data_path):
        return _Evaluated(*slices.evaluate(model, observed, request.target, request.unknown))


def _evaluate_text(model: "TextModel", request: _EvaluateRequest) -> _Evaluated:
    """Compare a model's tags or words with those of a corpus."""
    from sepset.cli import texts

    if request.columns.any_given or request.target is not None:
        raise _columns_cannot_be_chosen(model)
    return _Evaluated(texts.evaluate(model, request.data_path, request.text, request.file.encoding))


_EVALUATORS: dict[Ability, Callable[..., _Evaluated]] = {
    Ability.HIDDEN_STATES: _evaluate_states,
    Ability.CLASSIFIES_SEQUENCES: _evaluate_classes,
    Ability.PREDICTS_COLUMNS: _evaluate_column,
    Ability.REPEATS_A_SLICE: _evaluate_slices,
    Ability.MODELS_TEXT: _evaluate_text,
}
