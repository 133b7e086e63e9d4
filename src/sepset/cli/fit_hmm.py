"""`sepset fit hmm`."""

import re
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sepset.cli import options
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.formats.series.selection import ColumnSelection, Series


@dataclass(frozen=True)
class Form:
    """What kind of HMM to fit."""

    emissions: Annotated[
        list[str] | None,
        Option(
            metavar="KIND",
            help="gaussian, categorical, poisson, negative-binomial, bernoulli, student-t, gamma, von-mises "
            "or mixture; COLUMN=KIND for one column.",
        ),
    ] = None
    covariance: Annotated[str, Option(metavar="KIND", help="diagonal, full or shared.")] = "diagonal"
    components: Annotated[int | None, Option(metavar="N", help="Mix this many Gaussians in each state.")] = None
    covariates: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that move the Gaussian means.")] = None
    lags: Annotated[int, Option(metavar="N", help="Earlier values that move the Gaussian means.")] = 0
    transition_covariates: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that move the transitions.")
    ] = None
    pattern: Annotated[
        str | None, Option(metavar="PATTERN", help="left-to-right, or the allowed moves by row, as in 110,011,101.")
    ] = None
    initial: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="The first state's distribution: blended, the default, which suits new data; free, the textbook "
            "maximum; or stationary.",
        ),
    ] = None
    stationary: Annotated[bool, Option("--stationary", help="Short for --initial stationary.")] = False
    sort_by: Annotated[
        str | None, Option(metavar="KEY", help="mean or spread. Default: whichever separates the states more.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        if self.stationary and self.initial not in (None, "stationary"):
            raise InputError(f"--stationary and --initial {self.initial} cannot both hold")
        rows = options.split([self.pattern]) if self.pattern and re.fullmatch("[01, ]+", self.pattern) else None
        return {
            "covariance": self.covariance,
            "components": self.components,
            "covariates": options.split(self.covariates),
            "lags": self.lags,
            "transition_covariates": options.split(self.transition_covariates),
            "pattern": self.pattern if rows is None else [list(map(int, row.replace(" ", ""))) for row in rows],
            "initial": "stationary" if self.stationary else self.initial or "blended",
            "sort_by": self.sort_by,
        }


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
    classes: Annotated[str | None, Option(metavar="COLUMN", help="Each sequence's class: fit a classifier.")] = None,
    form: Form,
    held_out: Annotated[
        str | None, Option(metavar="SHARE|FILE", help="Also score data that was not fitted, such as 0.2 of it.")
    ] = None,
    intervals: Annotated[bool, Option("--intervals", help="Give standard errors and 95% intervals.")] = False,
    smoothing: Annotated[
        float | None, Option(metavar="COUNT", help="Add this to every count in a probability table.")
    ] = None,
    restarts: Annotated[int, Option(metavar="N", help="How many starts to try.")] = 10,
    max_iter: Annotated[int, Option(metavar="N", help="The most iterations.")] = 1000,
    tol: Annotated[float, Option(metavar="GAIN", help="Stop at this gain in log-likelihood a step.")] = 1e-8,
    start: Annotated[str | None, Option(metavar="MODEL", help="Start from this model; its zeros stay.")] = None,
    freeze: Annotated[list[str] | None, Option(metavar="NAME", help="With --start, parameters to hold.")] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="Keep progress here; the same command resumes.")
    ] = None,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    plot: options.Plot = None,
    json: options.Json = False,
    file: options.File,
) -> None:
    """A hidden Markov model. Numbers are Gaussian and text is categorical, unless --emissions says otherwise."""
    import sepset as ss
    from sepset.cli import console, folders, series, show
    from sepset.formats import files, models
    from sepset.formats.series import for_model
    from sepset.formats.series.reader import read_series
    from sepset.views import dispatch

    console.check_outputs([data], (output, partial(models.check_extension, kind="hmm")), (plot, console.check_picture))
    if start and (states or form != Form() or held_out or classes):
        raise InputError("--start sets the states and the kind of model, so those cannot be given too")
    if freeze and not start:
        raise InputError("--freeze holds parameters of a model given with --start")
    if classes and (labels or held_out or intervals or plot):
        raise InputError(
            "--classes takes no --labels, --held-out, --intervals or --plot; `evaluate` checks a classifier"
        )
    asked, reading = replace(columns.selection(), labels=labels or classes), file.reading()
    first = None if start is None else show.load(start, "--start", "hmm")
    settings: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "device": device} | (
        {"smoothing": smoothing} if smoothing is not None else {}
    )
    settings["checkpoint"] = None if checkpoint is None else ss.Checkpoint(checkpoint)
    if spread := folders.wanted(data, scheduler):
        folders.refuse(classes=classes, intervals=intervals, plot=plot)
    with ExitStack() as stack, nullcontext() if spread else files.about(data), console.progress() as callback:

        def read(selection: "ColumnSelection") -> "Series":
            if spread:
                return stack.enter_context(folders.series(data, scheduler, file, selection))
            console.remark((found := read_series(data, selection, reading)).notes)
            return found

        if first is not None:
            found = read(for_model.selection(first, asked)) if spread else series.read_for(first, data, asked, reading)
            model = first.refit(
                found.data, labels=found.labels, freeze=options.split(freeze), callback=callback, **settings
            )
        else:
            settings |= form.keywords() | {"restarts": restarts, "seed": seed, "callback": callback}
            inputs = settings["covariates"] + settings["transition_covariates"]
            asked = replace(asked, kinds=_kinds(options.split(form.emissions)), covariates=inputs)
            settings["emissions"] = (found := read(asked)).kinds
            if states and re.fullmatch(r"\d+(,\d+)+", states):
                console.remark(
                    [f"{states} are taken as names; to compare numbers of states, write a range such as 2..4"]
                )
            if classes:
                model = ss.HMMClassifier.fit(
                    found.data, found.data.like(found.data.align(found.labels, "classes")), _states(states), **settings
                )
            else:
                source = found.data.stretches().source if spread else found.data.source  # type: ignore[attr-defined]
                other = _held_out(held_out, replace(asked, labels=None, kinds=found.kinds, source=source), reading)
                model = ss.HMM.fit(found.data, _states(states), labels=found.labels, held_out=other, **settings)
    extra = None
    if intervals:
        table = model.intervals(found.data, labels=found.labels, freeze=options.split(freeze))
        extra = show.Extra({"intervals": dispatch.facts(table)["rows"]}, dispatch.summary(table).blocks)
    show.finish_fit(model, output, json, plot, found.data, extra)


def _held_out(given: str | None, asked: Any, reading: Any) -> Any:
    from sepset.formats import files
    from sepset.formats.series.reader import read_series

    if given is None or re.fullmatch(r"\d*\.?\d+", given):
        return given and float(given)
    with files.about(given):
        return read_series(
            given, replace(asked, columns=asked.source.columns if asked.source else (), source=None), reading
        ).data


def _states(text: str | None) -> Any:
    if text is None or "," in text:
        return None if text is None else options.split([text])
    if not (counts := re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:\.\.|-)\s*(\d{1,9})\s*)?", text)):
        raise InputError(
            f"--states is {text!r}; give a count such as 3, a range such as 2..5, or names such as low,high"
        )
    return range(int(counts[1]), int(counts[2]) + 1) if counts[2] else int(counts[1])


def _kinds(given: list[str]) -> list[str] | dict[str, str]:
    from sepset.distributions.choice import kind_named

    pairs = [each.rpartition("=") for each in given]
    kinds = [kind_named(kind) for _, _, kind in pairs]
    if len({bool(column) for column, _, _ in pairs}) > 1:
        raise InputError("in --emissions, name the column of every kind (count=poisson), or of none")
    return {pair[0]: kind for pair, kind in zip(pairs, kinds, strict=True)} if pairs and pairs[0][0] else kinds
