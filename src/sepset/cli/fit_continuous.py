"""`sepset fit chain --continuous`."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepset.cli import options, rate_options
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.core.names import Name
    from sepset.core.sequences import Source
    from sepset.formats.series.selection import Series


@dataclass(frozen=True)
class Rates:
    """What a chain in continuous time is fitted with."""

    continuous: rate_options.Continuous = False
    pattern: Annotated[
        list[str] | None,
        Option(metavar="'A>B,B>C'", help="The transitions that have a rate. Default: each change that is seen."),
    ] = None
    exact: Annotated[
        list[str] | None,
        Option(metavar="A,B|all", help="States entered at just the time in the row, as death is; all, for histories."),
    ] = None
    covariates: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that multiply every rate, each by a hazard ratio.")
    ] = None
    effect: rate_options.Effect = None
    categories: Annotated[
        list[str] | None, Option(metavar="A,B", help="Covariates whose numbers stand for categories.")
    ] = None
    states: Annotated[
        list[str] | None,
        Option("--states", "-k", metavar="A,B", help="The states, in order. Default: those of the data, sorted."),
    ] = None
    unit: rate_options.Unit = None

    def refuse_without_continuous(self) -> None:
        """Refuse any of these options, in a fit that counts steps."""
        for name, value in vars(self).items():
            if value:
                raise InputError(f"--{name} is for a chain in continuous time; add --continuous")

    def chosen_rates(self) -> dict["Name", str | None]:
        """Each covariate, with the transitions that it acts on, or None for all."""
        chosen = rate_options.chosen_rates(self.covariates, self.effect)
        for column in options.split(self.categories):
            if column.casefold() not in (str(name).casefold() for name in chosen):
                chosen[column] = None
        return chosen


def refuse(of_steps: Mapping[str, object]) -> None:
    """Refuse any of these options that was passed, since it is for a chain that counts steps."""
    for name, value in of_steps.items():
        if value:
            advice = "; a state is never left if --pattern gives no way out of it" if name == "absorbing" else ""
            raise InputError(f"--{name.replace('_', '-')} does not go with --continuous{advice}")


def pointer(series: "Series", source: "Source | None") -> list[str]:
    """For a chain that counted rows whose times are uneven, a remark on how to fit rates."""
    from sepset.formats.series.uneven import uneven_clock

    if source is None:
        return []
    column = source.uneven_times
    if column is None and source.by and source.order is None and series.timeline is None:
        column = uneven_clock(series, source)
    if column is None:
        return []
    order = "" if source.order else f" --order {shlex.quote(str(column))}"
    return [
        f"the times in {column!r} are uneven, so this chain's steps are rows. For rates, and forecasts in real time, "
        f"fit with --continuous{order}"
    ]


def run(
    data: str,
    rates: Rates,
    *,
    columns: options.Columns,
    file: options.File,
    scheduler: str | None,
    output: str | None,
    plot: str | None,
    as_json: bool,
) -> None:
    """Fit, save and print the chain. Its plot is of fitted against observed prevalence."""
    from sepset.cli import console, finishing, folders
    from sepset.formats import files, models
    from sepset.formats.series import visits
    from sepset.formats.series.reader import read_series
    from sepset.models.continuous.model import ContinuousChain

    check_model_file = partial(models.check_extension, kind=ContinuousChain.kind)
    console.check_outputs([data], (output, check_model_file), (plot, console.check_picture))
    covariates = rates.chosen_rates()
    categories = options.split(rates.categories)
    selection = visits.for_fit(columns.selection(), list(map(str, covariates)), categories)
    fit = partial(
        ContinuousChain.fit,
        pattern=rate_options.pattern(rates.pattern),
        exact=options.split(rates.exact),
        covariates=covariates,
        states=options.split(rates.states) or None,
        categories=categories,
        unit=rates.unit,
    )

    if folders.wanted(data, scheduler):
        with folders.series(data, scheduler, file, selection) as partitioned:
            finishing.finish_fit(fit(partitioned.data), output, as_json, plot, partitioned.data)
        return

    with files.about(data):
        series = read_series(data, selection, file.reading())
        console.remark(series.notes)
        model = fit(series.data)
    finishing.finish_fit(model, output, as_json, plot, series.data)
