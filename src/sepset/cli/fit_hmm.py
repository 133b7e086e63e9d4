"""`sepset fit hmm`: learn a hidden Markov model, or a classifier that has one for each class."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sepset.cli import options, rate_options
from sepset.cli.loading import model_of_kind
from sepset.core.errors import InputError
from sepset.distributions.kinds import kind_modules

if TYPE_CHECKING:
    from sepset.cli.finishing import Extra
    from sepset.core.sequences import Sequences
    from sepset.formats.series.selection import ColumnSelection, Series
    from sepset.models.hmm.classifier import HMMClassifier
    from sepset.models.hmm.model import HMM

_EMISSIONS_HELP = (
    f"One of {', '.join(kind_modules())}. COLUMN=KIND is for one column, and KIND:N for a kind that takes a number of "
    "trials."
)
_COUNT_OR_RANGE = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:(?:\.\.|-)\s*(?P<last>\d{1,9})\s*)?")
_NUMBERS_AS_NAMES = re.compile(r"\d+(,\d+)+")
_SHARE = re.compile(r"\d*\.?\d+")


@dataclass(frozen=True)
class HmmForm:
    """The options that say what kind of HMM to fit."""

    emissions: Annotated[list[str] | None, Option(metavar="KIND", help=_EMISSIONS_HELP)] = None
    covariance: Annotated[str, Option(metavar="KIND", help="diagonal, full or shared.")] = "diagonal"
    components: Annotated[int | None, Option(metavar="N", help="Mix this many Gaussians in each state.")] = None
    shared: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Parameters that are equal in all states, such as variances; or COLUMN=NAME."),
    ] = None
    transform: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Model the changes of levels: log-return or difference; or COLUMN=KIND."),
    ] = None
    covariates: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that move the Gaussian means.")] = None
    lags: Annotated[int, Option(metavar="N", help="Earlier values that move the Gaussian means.")] = 0
    transition_covariates: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that move the transitions.")
    ] = None
    effect: rate_options.Effect = None
    pattern: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN",
            help="left-to-right, or the allowed transitions by row, as in 110,011,101. "
            "With --continuous, also pairs such as 'A>B,B>C'.",
        ),
    ] = None
    continuous: rate_options.Continuous = False
    exact: Annotated[
        list[str] | None, Option(metavar="A,B", help="States entered at just the time in the row, as death is.")
    ] = None
    misreadings: Annotated[
        list[str] | None, Option(metavar="'A>B,B>A'", help="Each true state with what it may be read as. Default: any.")
    ] = None
    unit: rate_options.Unit = None
    durations: Annotated[
        str | None,
        Option(metavar="KIND", help="Model how long states last: negative-binomial, poisson, geometric or free."),
    ] = None
    min_duration: Annotated[int, Option(metavar="STEPS", help="With --durations, the shortest stay.")] = 1
    max_duration: Annotated[
        int | None, Option(metavar="STEPS", help="With --durations, the longest stay. Default: no limit.")
    ] = None
    initial: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="The first state's distribution: blended, the default, which suits new data; free, the textbook "
            "maximum; or stationary. With --continuous, also a state, or A=0.9,B=0.1, to hold.",
        ),
    ] = None
    stationary: Annotated[bool, Option("--stationary", help="Short for --initial stationary.")] = False
    sort_by: Annotated[
        str | None, Option(metavar="KEY", help="mean or spread. Default: whichever separates the states more.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """The keywords of `HMM.fit`, but for `emissions`, which is settled as the data is read."""
        return {
            "covariance": self.covariance,
            "components": self.components,
            "shared": options.split(self.shared),
            "transform": _parse_transform(options.split(self.transform)),
            "covariates": options.split(self.covariates),
            "lags": self.lags,
            "transition_covariates": rate_options.chosen_rates(self.transition_covariates, self.effect),
            "pattern": rate_options.pattern(self.pattern),
            "time": "continuous" if self.continuous else "discrete",
            "exact": options.split(self.exact),
            "misreadings": rate_options.pattern(self.misreadings),
            "unit": self.unit,
            "durations": self.durations,
            "min_duration": self.min_duration,
            "max_duration": self.max_duration,
            "initial": self._initial(),
            "sort_by": self.sort_by,
        }

    def selection(self, asked: "ColumnSelection") -> "ColumnSelection":
        """What the user `asked` to read, with the kinds and the covariates of this form."""
        if self.effect and not self.continuous:
            raise InputError("--effect is for rates; add --continuous, or use --transition-covariates")
        of_transitions = rate_options.chosen_rates(self.transition_covariates, self.effect)
        covariates = [*options.split(self.covariates), *map(str, of_transitions)]
        wanted = replace(asked, kinds=_parse_emissions(options.split(self.emissions)), covariates=covariates)
        if not self.continuous:
            return wanted
        if asked.order in (None, "none") or asked.step is not None or asked.lines:
            raise InputError("--continuous needs the column of times, with --order, and takes no --step or --lines")
        return replace(wanted, any_gaps=True, markers=options.split(self.exact))

    def kinds(self, series: "Series") -> Sequence[str | None]:
        """Those of the emissions. In continuous time, the fit decides whether numbers are the states' names."""
        if not self.continuous or self.emissions:
            return series.kinds
        return [kind if kind == "categorical" else None for kind in series.kinds]

    @property
    def held(self) -> list[str]:
        """The parameters that the fit does not learn."""
        return [] if self.initial in (None, "blended", "free", "stationary") else ["initial"]

    def _initial(self) -> str | dict[str, float]:
        if not self.stationary:
            return options.state_or_distribution(self.initial) or "blended"
        if self.initial not in (None, "stationary"):
            raise InputError(f"--stationary and --initial {self.initial} cannot both hold")
        return "stationary"


@dataclass(frozen=True)
class HmmSearch:
    """The options that say how Baum-Welch runs."""

    smoothing: Annotated[
        float | None, Option(metavar="COUNT", help="Add this to every count in a probability table.")
    ] = None
    restarts: Annotated[int, Option(metavar="N", help="How many starts to try.")] = 10
    max_iter: Annotated[int, Option(metavar="N", help="The most iterations.")] = 1000
    tol: Annotated[float, Option(metavar="GAIN", help="Stop at this gain in log-likelihood a step.")] = 1e-8
    start: Annotated[str | None, Option(metavar="MODEL", help="Start from this model; its zeros stay.")] = None
    freeze: Annotated[list[str] | None, Option(metavar="NAME", help="With --start, parameters to hold.")] = None
    checkpoint: options.Checkpoint = None
    seed: options.Seed = 0
    device: options.Device = "cpu"

    def keywords(self) -> dict[str, Any]:
        """The keywords of `refit` if there is a model to start from, and otherwise those of `fit`."""
        import sepset as ss

        keywords: dict[str, Any] = {"max_iter": self.max_iter, "tol": self.tol, "device": self.device}
        if self.smoothing is not None:  # A classifier's default differs from an HMM's.
            keywords["smoothing"] = self.smoothing
        if self.checkpoint is not None:
            keywords["checkpoint"] = ss.Checkpoint(self.checkpoint)
        if self.start is None:
            return keywords | {"restarts": self.restarts, "seed": self.seed}
        return keywords | {"freeze": options.split(self.freeze)}


def command(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    states: Annotated[
        str | None,
        Option(
            "--states",
            "-k",
            metavar="N|M..N|A,B",
            help="How many states; a range, to choose by BIC; or names, from the lowest mean or spread up. Default: 2.",
        ),
    ] = None,
    columns: options.Columns,
    labels: Annotated[str | None, Option(metavar="COLUMN", help="Known states; blank where unknown.")] = None,
    true_readings: Annotated[
        str | None, Option(metavar="COLUMN", help="With --continuous: 1 in the rows that were read without error.")
    ] = None,
    classes: Annotated[str | None, Option(metavar="COLUMN", help="Each sequence's class: fit a classifier.")] = None,
    form: HmmForm,
    held_out: Annotated[
        str | None, Option(metavar="SHARE|FILE", help="Also score data that was not fitted, such as 0.2 of it.")
    ] = None,
    intervals: Annotated[bool, Option("--intervals", help="Give standard errors and 95% intervals.")] = False,
    search: HmmSearch,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A hidden Markov model. Numbers are Gaussian and text is categorical, unless --emissions says otherwise."""
    from sepset.cli import console, finishing, folders
    from sepset.formats import models

    console.check_outputs([data], (output, partial(models.check_extension, kind="hmm")), (plot, console.check_picture))
    if search.start and (states or form != HmmForm() or held_out or classes):
        raise InputError("--start sets the states and the kind of model, so those cannot be given too")
    if search.freeze and not search.start:
        raise InputError("--freeze holds parameters of a model given with --start")
    if classes and (labels or held_out or intervals or plot):
        raise InputError(
            "--classes takes no --labels, --held-out, --intervals or --plot; `evaluate` checks a classifier"
        )

    if true_readings and (labels or classes or not form.continuous):
        raise InputError("--true-readings needs --continuous, and stands in place of --labels")

    selection = replace(columns.selection(), labels=labels or classes or true_readings)
    start = None if search.start is None else model_of_kind(search.start, "--start", "hmm")
    keywords = search.keywords()
    source = _TrainingInput(data, scheduler, file)
    if source.partitioned:
        folders.refuse(classes=classes, intervals=intervals, plot=plot, **{"true-readings": true_readings})

    with source.opened(), console.progress() as callback:
        keywords["callback"] = callback
        if start is not None:
            series = source.read_for(start, selection)
            model = start.refit(series.data, labels=series.labels, **keywords)
        else:
            keywords |= form.keywords()
            selection = form.selection(selection)
            series = source.read(selection)
            keywords["emissions"] = form.kinds(series)
            if true_readings:
                series = _with_readings_as_labels(series, true_readings)
            if classes:
                model = _fit_classifier(series, states, keywords)
            else:
                model = _fit_hmm(series, states, source.read_held_out(held_out, selection, series), keywords)

    extra = _intervals(model, series, options.split(search.freeze) + form.held) if intervals else None
    finishing.finish_fit(model, output, json, plot, series.data, extra)


class _TrainingInput:
    """The data to learn from: a file that is read into memory, or partitions that stay on disk or on a cluster."""

    def __init__(self, path: str, scheduler: str | None, file: options.File) -> None:
        from sepset.cli import folders

        self.partitioned = folders.wanted(path, scheduler)
        self._path = path
        self._scheduler = scheduler
        self._file = file
        self._resources = ExitStack()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Within this, partitions that were read stay open, and an error about a file's data names the file."""
        from sepset.formats import files

        with self._resources:
            if not self.partitioned:
                self._resources.enter_context(files.about(self._path))
            yield

    def read(self, selection: "ColumnSelection") -> "Series":
        """The selected columns, for a fit from scratch."""
        from sepset.cli import console, folders
        from sepset.formats.series.reader import read_series

        if self.partitioned:
            return self._resources.enter_context(folders.series(self._path, self._scheduler, self._file, selection))
        series = read_series(self._path, selection, self._file.reading())
        console.remark(series.notes)
        return series

    def read_for(self, model: "HMM", selection: "ColumnSelection") -> "Series":
        """The columns that a model takes, for a fit that starts from it."""
        from sepset.cli import series
        from sepset.formats.series import for_model

        if self.partitioned:
            return self.read(for_model.selection(model, selection))
        return series.read_and_remark(model, self._path, selection, self._file.reading())

    def read_held_out(
        self, given: str | None, selection: "ColumnSelection", training: "Series"
    ) -> "Sequences | float | None":
        """What --held-out names: a share of the training data, or another file, which is read by the same columns."""
        from sepset.core.shards import ShardedSequences
        from sepset.formats import files
        from sepset.formats.series.reader import read_series

        if given is None:
            return None
        if _SHARE.fullmatch(given):
            return float(given)
        source = ShardedSequences.of(training.data).source
        columns = [] if source is None else [str(name) for name in source.columns]
        same_columns = replace(selection, columns=columns, kinds=training.kinds, labels=None)
        with files.about(given):
            return read_series(given, same_columns, self._file.reading()).data


def _with_readings_as_labels(series: "Series", column: str) -> "Series":
    """The series, whose labels only flag some rows, with the first column's readings as the labels of those."""
    import numpy as np

    assert series.labels is not None
    flags = np.char.lower(series.labels.astype(str))
    is_true = np.isin(flags, ["1", "true", "yes"])
    is_other = ~is_true & ~np.isin(flags, ["0", "false", "no", "none"])
    if is_other.any():
        raise InputError(f"column {column!r} has {flags[is_other][0].item()!r}; --true-readings takes 1, 0 or a blank")
    readings = series.data.values.reshape(len(flags), -1)[:, 0]
    return replace(series, labels=np.where(is_true, readings.astype(object), np.array(None)))


def _fit_hmm(
    series: "Series", states: str | None, held_out: "Sequences | float | None", keywords: dict[str, Any]
) -> "HMM":
    import sepset as ss

    return ss.HMM.fit(series.data, _parse_states(states), labels=series.labels, held_out=held_out, **keywords)


def _fit_classifier(series: "Series", states: str | None, keywords: dict[str, Any]) -> "HMMClassifier":
    """A classifier, from a series whose labels are the classes."""
    import sepset as ss

    class_by_step = series.data.like(series.data.align(series.labels, "classes"))
    return ss.HMMClassifier.fit(series.data, class_by_step, _parse_states(states), **keywords)


def _intervals(model: "HMM", series: "Series", frozen: list[str]) -> "Extra":
    """The standard errors and intervals, to be printed after the model."""
    from sepset.cli.finishing import Extra
    from sepset.views import dispatch

    intervals = model.intervals(series.data, labels=series.labels, freeze=frozen)
    return Extra({"intervals": dispatch.facts(intervals)["rows"]}, dispatch.summary(intervals).blocks)


def _parse_states(text: str | None) -> int | range | list[str] | None:
    """--states as a count, a range of counts, or names."""
    from sepset.cli import console

    if text is None:
        return None
    if "," in text:
        if _NUMBERS_AS_NAMES.fullmatch(text):
            console.remark([f"{text} are taken as names; to compare numbers of states, write a range such as 2..4"])
        return options.split([text])

    counts = _COUNT_OR_RANGE.fullmatch(text)
    if counts is None:
        raise InputError(
            f"--states is {text!r}; give a count such as 3, a range such as 2..5, or names such as low,high"
        )
    first = int(counts["first"])
    return first if counts["last"] is None else range(first, int(counts["last"]) + 1)


def _parse_transform(given: list[str]) -> str | dict[str, str] | None:
    """--transform as one kind for all columns, or as kinds by the names of columns."""
    if not given:
        return None
    by_column = {}
    for item in given:
        column, _, kind = item.rpartition("=")
        by_column[column] = kind
    if "" not in by_column:
        return by_column
    if len(given) > 1:
        raise InputError("in --transform, give one kind, or name the column of each (price=log-return)")
    return given[0]


def _parse_emissions(given: list[str]) -> list[str] | dict[str, str]:
    """--emissions as kinds in the order of the columns, or as kinds by the names of columns."""
    from sepset.distributions.registry import kind_named

    columns = []
    kinds = []
    for item in given:
        column, _, kind = item.rpartition("=")
        columns.append(column)
        kinds.append(kind_named(kind))
    if not any(columns):
        return kinds
    if not all(columns):
        raise InputError("in --emissions, name the column of every kind (count=poisson), or of none")
    return dict(zip(columns, kinds, strict=True))
